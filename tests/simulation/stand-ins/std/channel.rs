//! `std::sync::mpsc`. The real channel carries the values, and only the waiting is simulated.

use std::sync::Arc;
use std::sync::mpsc as real;
pub use std::sync::mpsc::{RecvError, RecvTimeoutError, SendError, TryRecvError};
use std::time::Duration;

use shoal_simulation_machine::{Signal, block_on, preempt, within};

pub struct Sender<T>(real::Sender<T>, Arc<Signal>);

pub struct Receiver<T>(real::Receiver<T>, Arc<Signal>);

pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let ((sender, receiver), changed) = (real::channel(), Arc::<Signal>::default());
    (Sender(sender, changed.clone()), Receiver(receiver, changed))
}

impl<T> Sender<T> {
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        preempt();
        self.1.raise();
        self.0.send(value)
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), self.1.clone())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.1.raise();
    }
}

impl<T> Receiver<T> {
    fn next(&self) -> impl Future<Output = Result<T, RecvError>> {
        self.1.until(|| match self.0.try_recv() {
            Err(TryRecvError::Empty) => None,
            ended => Some(ended.map_err(|_| RecvError)),
        })
    }

    pub fn recv(&self) -> Result<T, RecvError> {
        block_on(self.next())
    }

    pub fn recv_timeout(&self, limit: Duration) -> Result<T, RecvTimeoutError> {
        Ok(block_on(within(limit, self.next())).ok_or(RecvTimeoutError::Timeout)??)
    }

    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.0.try_recv()
    }

    pub fn try_iter(&self) -> real::TryIter<'_, T> {
        self.0.try_iter()
    }
}
