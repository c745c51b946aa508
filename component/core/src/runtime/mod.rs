//! The machinery under the logic: effects, time, tasks and the connection to the writer.

mod clock;
mod errands;
mod link;
mod signal;
mod tasks;

use std::cell::RefCell;
use std::rc::Rc;

pub use clock::Clock;
pub use errands::Errands;
pub use link::{Answer, CallError, Link, Pushed};
pub use signal::Signal;
pub use tasks::{Cancel, Tasks};

use crate::api::runtime::Effect;

/// What the host has yet to be asked to do.
#[derive(Clone, Default)]
pub struct Effects(Rc<RefCell<Vec<Effect>>>);

impl Effects {
    pub fn push(&self, effect: Effect) {
        self.0.borrow_mut().push(effect);
    }

    pub fn take(&self) -> Vec<Effect> {
        self.0.take()
    }
}
