//! Time as the host last told it, and waiting for it.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;

use futures::channel::oneshot;
use futures::future::{Either, select};

use crate::api::runtime::Instant;

#[derive(Clone, Default)]
pub struct Clock(Rc<RefCell<State>>);

#[derive(Default)]
struct State {
    monotonic_ms: u64,
    unix_ms: u64,
    sleepers: Vec<(u64, oneshot::Sender<()>)>,
    /// When the host has been asked to poll.
    requested: Option<u64>,
}

impl Clock {
    pub fn now_ms(&self) -> u64 {
        self.0.borrow().monotonic_ms
    }

    pub fn unix_ms(&self) -> u64 {
        self.0.borrow().unix_ms
    }

    pub fn advance(&self, now: Instant) {
        let state = &mut *self.0.borrow_mut();
        (state.monotonic_ms, state.unix_ms) = (now.monotonic_ms, now.unix_ms);
        state.requested.take_if(|at| *at <= now.monotonic_ms);
        // Dropping a sender wakes its sleeper.
        state.sleepers.retain(|(at, sleeper)| *at > now.monotonic_ms && !sleeper.is_canceled());
    }

    /// When the host must poll next, unless it has already been asked to by then.
    pub fn next_request(&self) -> Option<u64> {
        let state = &mut *self.0.borrow_mut();
        let waiting = state.sleepers.iter().filter(|(_, sleeper)| !sleeper.is_canceled());
        let earliest = waiting.map(|(at, _)| *at).min()?;
        if state.requested.is_some_and(|at| at <= earliest) {
            return None;
        }
        state.requested = Some(earliest);
        state.requested
    }

    pub async fn sleep(&self, ms: u64) {
        let (sleeper, woken) = oneshot::channel();
        let at = self.now_ms().saturating_add(ms);
        self.0.borrow_mut().sleepers.push((at, sleeper));
        let _ = woken.await;
    }

    /// The work's result, or `None` if it takes longer than `ms`; it is then dropped.
    pub async fn within<T>(&self, ms: u64, work: impl Future<Output = T>) -> Option<T> {
        match select(pin!(work), pin!(self.sleep(ms))).await {
            Either::Left((value, _)) => Some(value),
            Either::Right(_) => None,
        }
    }
}
