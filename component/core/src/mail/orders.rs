//! What the host is asked to do for mail, and its answers.

use crate::Client;
use crate::api::mail::{Order, Question};
use crate::api::runtime::Ticket;
use crate::api::sessions::Call;

impl Client {
    pub(super) fn takes_orders(&self) -> bool {
        self.mail.host.borrow().is_some()
    }

    pub(super) fn order(&self, order: Order) {
        if self.takes_orders() {
            self.mail.orders.give(order);
        }
    }

    pub fn next_order(&self) -> Ticket {
        self.start(async |client, cancel| cancel.guard(client.mail.orders.next()).await)
    }

    /// Whether the person approves. In a host that takes no orders there is nobody to ask.
    pub(super) async fn ask_person(&self, call: &Call, reason: String) -> bool {
        let question = |id| Order::Ask(Question { id, call: call.clone(), reason });
        self.takes_orders() && self.mail.orders.ask(question).await
    }

    pub fn answer(&self, question: u32, approved: bool) {
        self.mail.orders.report(question, approved);
    }
}
