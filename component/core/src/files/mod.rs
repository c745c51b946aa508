//! The `files` interface: what sessions have read, and their changes.

mod authors;
mod mutate;
mod operation;
mod publish;
mod reads;
mod terms;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use futures::lock::{Mutex, OwnedMutexGuard};
use shoal_views::Views;

pub use operation::Unsettled;
pub use publish::{Action, Current, Decision, FileTurn};
use reads::CallReads;

#[derive(Default)]
pub struct Files {
    pub views: RefCell<Views>,
    /// By session and position.
    calls: RefCell<BTreeMap<(String, u64), CallReads>>,
    turns: RefCell<BTreeMap<String, Arc<Mutex<()>>>>,
}

impl Files {
    /// Lets one mutation of a path run at a time in this instance, since each moves the views that the next
    /// is planned on.
    pub async fn turn(&self, path: &str) -> OwnedMutexGuard<()> {
        let turn = {
            let mut turns = self.turns.borrow_mut();
            turns.retain(|_, turn| Arc::strong_count(turn) > 1);
            turns.entry(path.into()).or_default().clone()
        };
        turn.lock_owned().await
    }

    /// Waits for every mutation that has begun.
    pub async fn drained(&self) {
        let paths: Vec<String> = self.turns.borrow().keys().cloned().collect();
        for path in paths {
            self.turn(&path).await;
        }
    }

    pub fn forget_session(&self, session: &str) {
        self.views.borrow_mut().end_reader(session);
    }
}
