//! Makes up for a wake that a slow or failing writer wasted, so that no idle session sleeps on its mail.

use std::cell::Cell;
use std::rc::Rc;

use shoal_wire::mail::Record;
use shoal_wire::peers::RenewWakes;
use shoal_wire::{Code, Refusal};

use crate::Client;
use crate::api::sessions::SessionKind;
use crate::failure::Result;
use crate::sessions::Session;

const RETRY_MS_FIRST: u64 = 250;
const RETRY_MS_MAX: u64 = 30_000;

#[derive(Default)]
pub struct Missed {
    /// Mail may be waiting that should have reached the session, or woken it.
    is_owed: Cell<bool>,
    is_retrying: Cell<bool>,
}

impl Client {
    /// What a step asked for has come, perhaps after the step stopped waiting.
    pub(crate) fn note_offer(&self, session: &Session, offer: &Result<Vec<Record>>, is_late: bool) {
        match offer {
            // The offer may have been made, and lost with the connection.
            Err(refusal) if refusal.code == Code::CoordinatorUnavailable => self.note_missed(session),
            Err(refusal) => self.note_refusal(session, refusal),
            // An unattached session is offered nothing, whatever waits.
            Ok(_) if !is_late && self.is_attached(session) => session.missed.is_owed.set(false),
            Ok(records) if !records.is_empty() => self.note_missed(session),
            Ok(_) => {}
        }
    }

    /// Any other refusal would only be repeated, and a new connection renews wakes by itself.
    pub(crate) fn note_refusal(&self, session: &Session, refusal: &Refusal) {
        if matches!(refusal.code, Code::StorageError | Code::OutcomeUnknown) {
            self.note_missed(session);
        }
    }

    fn note_missed(&self, session: &Session) {
        let Ok(session) = self.sessions.get(session.id()) else { return };
        session.missed.is_owed.set(session.info.kind == SessionKind::Dsh);
        if session.missed.is_owed.get() && !session.missed.is_retrying.replace(true) {
            self.spawn(async move |client| {
                client.retry_wakes(&session).await;
                session.missed.is_retrying.set(false);
            });
        }
    }

    async fn retry_wakes(&self, session: &Rc<Session>) {
        let mut pause_ms = RETRY_MS_FIRST;
        while session.missed.is_owed.get() {
            self.clock.sleep(pause_ms).await;
            pause_ms = RETRY_MS_MAX.min(pause_ms * 2);
            if !self.sessions.get(session.id()).is_ok_and(|open| Rc::ptr_eq(&open, session)) {
                return;
            }
            // Starting a writer is left to real work.
            if self.is_at_rest(session)
                && self.link.connection().is_some()
                && session.missed.is_owed.take()
                && let Err(refusal) = self.renew_wakes(session).await
            {
                session.missed.is_owed.set(refusal.code != Code::StaleInstance);
            }
        }
    }

    async fn renew_wakes(&self, session: &Session) -> Result<()> {
        self.attach(session).await?;
        // Mail that was offered to a step which had stopped waiting wakes nobody.
        self.settle_receipts(session, true).await?;
        Ok(self.link.exchange(&RenewWakes { session: session.id().into() }, &[]).await.map(drop)?)
    }
}
