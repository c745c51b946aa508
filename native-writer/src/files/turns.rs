//! One at a time for each file, in order of arrival.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use shoal_wire::Code;

use crate::identity::key;
use crate::refusal::{Result, refuse};
use crate::{clock, failpoints};

const WAIT_MAX: Duration = Duration::from_secs(10);

/// How long a session that was told "stale" has to come back.
const KEPT_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Turns {
    lines: Mutex<HashMap<String, Line>>,
}

#[derive(Default)]
struct Line {
    taken: bool,
    /// The session that goes next, and until when.
    kept: Option<(String, Instant)>,
    waiting: VecDeque<Arc<Condvar>>,
}

impl Line {
    fn wake(&self) {
        self.waiting.iter().for_each(|waiter| _ = waiter.notify_one());
    }

    fn keeper(&self, now: Instant) -> Option<&(String, Instant)> {
        self.kept.as_ref().filter(|(_, until)| now < *until)
    }

    fn is_unused(&self, now: Instant) -> bool {
        !self.taken && self.waiting.is_empty() && self.keeper(now).is_none()
    }
}

/// The right to look at and change one file.
pub struct Turn {
    turns: &'static Turns,
    key: String,
    was_kept: Option<(String, Instant)>,
    keep: Option<(String, Instant)>,
}

impl Turns {
    /// Waits a bounded time. To take several, go in the order of their keys.
    pub fn take(&'static self, path: &str, session: Option<&str>) -> Result<Turn> {
        let (deadline, key) = (clock::now() + WAIT_MAX, key(path));
        let me = Arc::new(Condvar::new());
        let mut lines = self.lines.lock();
        lines.entry(key.to_string()).or_default().waiting.push_back(me.clone());
        loop {
            let now = clock::now();
            let line = lines.get_mut(&*key).expect("a line lasts while anyone waits in it");
            let is_next = match line.keeper(now) {
                Some((keeper, _)) => Some(keeper.as_str()) == session,
                None => line.waiting.front().is_some_and(|first| Arc::ptr_eq(first, &me)),
            };
            let granted = is_next && !line.taken;
            if granted || now >= deadline {
                line.waiting.retain(|other| !Arc::ptr_eq(other, &me));
                if granted {
                    line.taken = true;
                    return Ok(Turn { turns: self, key: key.into(), was_kept: line.kept.take(), keep: None });
                }
                line.wake();
                return refuse(Code::FileBusy, format!("another change to {path} is taking too long"));
            }
            let until = line.keeper(now).map_or(deadline, |(_, until)| deadline.min(*until));
            failpoints::notice("wait_for_turn");
            me.wait_for(&mut lines, until - now);
        }
    }

    /// Takes the turn only if no change is under way. It may go ahead of those who wait, so be brief.
    pub fn try_take(&'static self, path: &str) -> Option<Turn> {
        let mut lines = self.lines.lock();
        let line = lines.entry(key(path).into()).or_default();
        (!std::mem::replace(&mut line.taken, true)).then(|| Turn {
            turns: self,
            key: key(path).into(),
            was_kept: None,
            keep: None,
        })
    }

    pub fn pass(&self, path: &str, session: &str) {
        let passed = key(path);
        self.pass_where(session, |kept| kept == passed);
    }

    pub fn pass_all(&self, session: &str) {
        self.pass_where(session, |_| true);
    }

    fn pass_where(&self, session: &str, chosen: impl Fn(&str) -> bool) {
        let now = clock::now();
        self.lines.lock().retain(|path, line| {
            if line.kept.take_if(|(keeper, _)| keeper == session && chosen(path)).is_some() {
                line.wake();
            }
            !line.is_unused(now)
        });
    }

    #[cfg(feature = "failpoints")]
    pub fn wake_waiters(&self) {
        self.lines.lock().values().for_each(Line::wake);
    }
}

impl Turn {
    /// Lets the session go next, if it comes back soon. It holds from now, so that it can be passed at once.
    pub fn keep_for(&mut self, session: &str) {
        let mut lines = self.turns.lines.lock();
        lines.get_mut(&self.key).expect("it is taken").kept =
            Some((session.into(), clock::now() + failpoints::duration("keep_turn", KEPT_FOR)));
    }

    /// For a mere look, which should neither use up a kept turn nor prolong it.
    pub fn keep_if_was_kept(&mut self) {
        self.keep = self.was_kept.take();
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut lines = self.turns.lines.lock();
        let line = lines.get_mut(&self.key).expect("it is taken");
        line.taken = false;
        line.kept = self.keep.take().or(line.kept.take());
        line.wake();
        if line.is_unused(clock::now()) {
            lines.remove(&self.key);
        }
    }
}
