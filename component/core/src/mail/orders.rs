//! What the host has yet to be asked to do, and its answers.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};

use futures::channel::oneshot;

use crate::Client;
use crate::api::mail::{Order, Question};
use crate::api::runtime::Ticket;
use crate::api::sessions::Call;
use crate::runtime::Signal;

#[derive(Default)]
pub struct Orders {
    waiting: RefCell<VecDeque<Order>>,
    given: Signal,
    questions: RefCell<BTreeMap<u32, oneshot::Sender<bool>>>,
    last_question: Cell<u32>,
}

impl Client {
    pub(super) fn order(&self, order: Order) {
        if self.mail.host.borrow().is_some() {
            self.mail.orders.waiting.borrow_mut().push_back(order);
            self.mail.orders.given.raise();
        }
    }

    pub fn next_order(&self) -> Ticket {
        self.start(async |client, cancel| {
            let orders = &client.mail.orders;
            loop {
                if let Some(order) = orders.waiting.borrow_mut().pop_front() {
                    return Ok(order);
                }
                cancel.guard(orders.given.next()).await?;
            }
        })
    }

    /// Whether the person approves. In a host that takes no orders there is nobody to ask.
    pub(super) async fn ask_person(&self, call: &Call, reason: String) -> bool {
        if self.mail.host.borrow().is_none() {
            return false;
        }
        let (orders, (answer, answered)) = (&self.mail.orders, oneshot::channel());
        let id = orders.last_question.get().wrapping_add(1);
        orders.last_question.set(id);
        orders.questions.borrow_mut().insert(id, answer);
        self.order(Order::Ask(Question { id, call: call.clone(), reason }));
        answered.await.unwrap_or(false)
    }

    pub fn answer(&self, question: u32, approved: bool) {
        if let Some(answer) = self.mail.orders.questions.borrow_mut().remove(&question) {
            let _ = answer.send(approved);
        }
    }
}
