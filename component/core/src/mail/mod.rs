//! Mail and peers, as sessions and plugins meet them.

mod bridge;
mod briefing;
pub mod frame;
mod inbox;
mod missed;
mod orders;
mod resume;
mod send;
mod standing;
mod touches;
mod wake;

use std::cell::RefCell;
use std::collections::BTreeSet;

use shoal_wire::claims::Blocked;
use shoal_wire::feed::Stirred;
use shoal_wire::mail::{MailWaiting, Queue, RECORDS_MAX, Receipt};
use shoal_wire::peers::{Resume, Touched};

pub use briefing::{Briefing, describe_peer};
pub use inbox::Inbox;
pub use missed::Missed;
pub use send::describe_sent;
pub use standing::Standing;
pub use touches::Touches;
pub use wake::Waker;

use crate::Client;
use crate::api::mail::{Host, Order};
use crate::runtime::{Errands, Pushed, Signal};
use crate::sessions::Session;

const LISTED_DEFAULT: usize = 20;

/// How many messages to list for a caller that asked for this many.
pub fn listed(limit: Option<f64>) -> usize {
    limit.map_or(LISTED_DEFAULT, |limit| (limit as usize).clamp(1, RECORDS_MAX))
}

#[derive(Default)]
pub struct Mail {
    /// `None` in a host that takes no orders.
    host: RefCell<Option<Host>>,
    orders: Errands<Order, bool>,
    records: bridge::Records,
    /// The sessions that the host has been told to resume.
    resuming: RefCell<BTreeSet<String>>,
    /// Raised when a project that is being followed has a new event.
    pub stirred: Signal,
    /// What `shoal inbox` is about to print.
    pub shown: RefCell<Vec<Receipt>>,
}

impl Client {
    pub(crate) fn handle_mail_push(&self, pushed: &Pushed) {
        if let Some(MailWaiting { session, wakes, record }) = pushed.read() {
            let Ok(session) = self.sessions.get(&session) else { return };
            session.inbox.learn(Queue { waiting: true, wakes });
            let missed_some = record.is_none() && session.inbox.agrees_with_log();
            record.into_iter().for_each(|record| self.publish(record.into()));
            self.spawn(async move |client| {
                client.wake_if_due(&session).await;
                if missed_some {
                    client.load_records(&session).await;
                }
            });
        } else if let Some(touched) = pushed.read::<Touched>() {
            if let Ok(session) = self.sessions.get(&touched.session) {
                session.touches.note_change(touched);
            }
        } else if let Some(blocked) = pushed.read::<Blocked>() {
            if let Ok(session) = self.sessions.get(&blocked.session) {
                session.waker.blocked.replace(Some(blocked));
                session.inbox.changed.raise();
            }
        } else if let Some(Resume { session }) = pushed.read() {
            self.resume(session);
        } else if pushed.read::<Stirred>().is_some() {
            self.mail.stirred.raise();
        }
    }

    /// Tells a new connection what the session could not tell the last.
    pub(crate) fn catch_up(&self, session: &Session) {
        let Ok(session) = self.sessions.get(session.id()) else { return };
        self.spawn(async move |client| {
            client.tell_standing(&session).await;
            if let Err(refusal) = client.settle_receipts(&session, false).await {
                client.note_refusal(&session, &refusal);
            }
            // The writer tells of waiting mail just before the session learns that it is attached.
            if session.inbox.queue().wakes {
                client.wake_if_due(&session).await;
            }
        });
    }
}
