//! Runs `async` work inside `poll`, and keeps each result until the host takes it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::pin;
use std::rc::Rc;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::executor::{LocalPool, LocalSpawner};
use futures::future::{Either, Shared, select};
use futures::task::LocalSpawnExt;
use shoal_wire::{Code, Refusal};

use super::Effects;
use crate::api::runtime::{Effect, Ticket};
use crate::failure::Result;

/// Tells work that its caller no longer wants it.
#[derive(Clone)]
pub struct Cancel(Shared<oneshot::Receiver<()>>);

impl Cancel {
    /// Runs `work` until it ends or is cancelled. Use it only for work that can be dropped at any point.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        match select(self.0.clone(), pin!(work)).await {
            Either::Left(_) => Err(Refusal::new(Code::OperationAborted, "the call was cancelled")),
            Either::Right((value, _)) => Ok(value),
        }
    }
}

enum Slot {
    /// Dropping the sender cancels.
    Running(Option<oneshot::Sender<()>>),
    Finished(Box<dyn Any>),
}

pub struct Tasks {
    pool: RefCell<LocalPool>,
    spawner: LocalSpawner,
    slots: Rc<RefCell<BTreeMap<Ticket, Slot>>>,
    last_ticket: Cell<Ticket>,
    effects: Effects,
}

impl Tasks {
    pub fn new(effects: Effects) -> Self {
        let pool = LocalPool::new();
        let spawner = pool.spawner();
        Self { pool: pool.into(), spawner, slots: Rc::default(), last_ticket: Cell::new(0), effects }
    }

    /// Starts work that nobody waits for.
    pub fn spawn(&self, work: impl Future<Output = ()> + 'static) {
        self.spawner.spawn_local(work).expect("the pool lives as long as its spawner");
    }

    pub fn start<T: 'static>(&self, work: impl AsyncFnOnce(Cancel) -> Result<T> + 'static) -> Ticket {
        let ticket = self.last_ticket.get().wrapping_add(1);
        self.last_ticket.set(ticket);
        let (wanted, cancelled) = oneshot::channel();
        self.slots.borrow_mut().insert(ticket, Slot::Running(Some(wanted)));
        let (slots, effects) = (self.slots.clone(), self.effects.clone());
        self.spawn(async move {
            let result = work(Cancel(cancelled.shared())).await;
            slots.borrow_mut().insert(ticket, Slot::Finished(Box::new(result)));
            effects.push(Effect::Finished(ticket));
        });
        ticket
    }

    pub fn cancel(&self, ticket: Ticket) {
        if let Some(Slot::Running(wanted)) = self.slots.borrow_mut().get_mut(&ticket) {
            wanted.take();
        }
    }

    pub fn take<T: 'static>(&self, ticket: Ticket) -> Result<T> {
        let Some(Slot::Finished(result)) = self.slots.borrow_mut().remove(&ticket) else {
            panic!("ticket {ticket} has no result");
        };
        *result.downcast().expect("the result is taken as the type that it has")
    }

    pub fn run(&self) {
        self.pool.borrow_mut().run_until_stalled();
    }
}
