//! Things for the host to do. It fetches them one at a time, and reports the outcome of some.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};

use futures::channel::oneshot;

use super::Signal;

pub struct Errands<Errand, Outcome> {
    unfetched: RefCell<VecDeque<Errand>>,
    given: Signal,
    last_id: Cell<u32>,
    awaited: RefCell<BTreeMap<u32, oneshot::Sender<Outcome>>>,
}

impl<Errand, Outcome> Default for Errands<Errand, Outcome> {
    fn default() -> Self {
        Self {
            unfetched: RefCell::default(),
            given: Signal::default(),
            last_id: 0.into(),
            awaited: RefCell::default(),
        }
    }
}

impl<Errand, Outcome> Errands<Errand, Outcome> {
    pub fn give(&self, errand: Errand) {
        self.unfetched.borrow_mut().push_back(errand);
        self.given.raise();
    }

    /// Gives an errand with the id under which its outcome is reported, and waits for that.
    pub async fn ask(&self, errand: impl FnOnce(u32) -> Errand) -> Outcome {
        let id = self.last_id.replace(self.last_id.get().wrapping_add(1));
        let (waiter, outcome) = oneshot::channel();
        self.awaited.borrow_mut().insert(id, waiter);
        self.give(errand(id));
        outcome.await.expect("a waiter is dropped only with its outcome")
    }

    pub async fn next(&self) -> Errand {
        loop {
            if let Some(errand) = self.unfetched.borrow_mut().pop_front() {
                return errand;
            }
            self.given.next().await;
        }
    }

    pub fn report(&self, id: u32, outcome: Outcome) {
        if let Some(waiter) = self.awaited.borrow_mut().remove(&id) {
            let _ = waiter.send(outcome);
        }
    }
}
