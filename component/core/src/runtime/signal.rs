//! Wakes whatever waits for something to change.

use std::cell::RefCell;

use futures::FutureExt;
use futures::channel::oneshot;

#[derive(Default)]
pub struct Signal(RefCell<Vec<oneshot::Sender<()>>>);

impl Signal {
    /// Ends at the first `raise` after this call, so ask for it before looking at what may change.
    pub fn next(&self) -> impl Future<Output = ()> + Unpin + use<> {
        let (waiter, raised) = oneshot::channel();
        let mut waiters = self.0.borrow_mut();
        waiters.retain(|waiter| !waiter.is_canceled());
        waiters.push(waiter);
        raised.map(drop)
    }

    pub fn raise(&self) {
        self.0.take();
    }
}
