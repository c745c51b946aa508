//! What a run did: counts always, and a line for each event if it is traced.

use std::collections::BTreeMap;
use std::fmt::{Arguments, Write};

use crate::{machine, now, scheduler};

#[derive(Default)]
pub struct Record {
    pub counts: BTreeMap<String, u64>,
    pub trace: Option<String>,
}

impl Record {
    pub(crate) fn new(traced: bool) -> Self {
        Self { counts: BTreeMap::new(), trace: traced.then(String::new) }
    }
}

/// Its arguments are evaluated only in a traced run, so they must change nothing.
#[macro_export]
macro_rules! trace {
    ($($format:tt)*) => {
        if $crate::trace::is_on() {
            $crate::trace::write(format_args!($($format)*));
        }
    };
}

pub fn is_on() -> bool {
    machine().record.borrow().trace.is_some()
}

pub fn write(event: Arguments) {
    let (seconds, who) = (now().as_secs_f64(), scheduler::whoami());
    if let Some(trace) = &mut machine().record.borrow_mut().trace {
        let _ = writeln!(trace, "{seconds:11.6} {who:<14} {event}");
    }
}

pub fn count(what: &str) {
    let counts = &mut machine().record.borrow_mut().counts;
    match counts.get_mut(what) {
        Some(count) => *count += 1,
        None => drop(counts.insert(what.into(), 1)),
    }
}
