//! What befalls the writer's system calls: each takes time, may be watched for, and may be made to fail.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use crate::{Result, Signal, machine, random, spend, trace};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Stat,
    /// Opening too.
    Read,
    /// Creating too.
    Write,
    Flush,
    /// Linking and unlinking too.
    Rename,
    Send,
}

/// The next `left` calls of these kinds fail.
pub struct Errors {
    pub calls: Vec<Call>,
    pub errno: i32,
    pub left: usize,
}

#[derive(Default)]
pub(crate) struct State {
    made: [Cell<usize>; Call::Send as usize + 1],
    entered: Signal,
    errors: RefCell<Option<Errors>>,
    stall: Cell<Duration>,
}

pub fn set_errors(errors: Option<Errors>) {
    machine().calls.errors.replace(errors);
}

/// Makes the next call take this much longer, while the other threads of its process go on.
pub fn stall_next(duration: Duration) {
    machine().calls.stall.set(duration);
}

/// Ends as a thread enters the `count`th call from now of these kinds, before that call has any effect.
pub fn reached(kinds: &[Call], count: usize) -> impl Future<Output = ()> {
    let state = &machine().calls;
    let made = || kinds.iter().map(|kind| state.made[*kind as usize].get()).sum::<usize>();
    let goal = made() + count;
    state.entered.until(move || (made() >= goal).then_some(()))
}

pub(crate) fn enter(call: Call) -> Result<()> {
    let state = &machine().calls;
    state.made[call as usize].update(|made| made + 1);
    state.entered.raise();
    spend(random::duration(Duration::from_micros(if call == Call::Flush { 4_000 } else { 30 })));
    if !state.stall.get().is_zero() {
        spend(state.stall.take());
    }
    match &mut *state.errors.borrow_mut() {
        Some(Errors { calls, errno, left: left @ 1.. }) if calls.contains(&call) => {
            *left -= 1;
            trace::count(&format!("fault: a failed call: {call:?}"));
            trace!("{call:?} fails with errno {errno}");
            Err(*errno)
        }
        _ => Ok(()),
    }
}
