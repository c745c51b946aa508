//! Mail for trusted plugins. Some of their calls cannot wait, so the latest records are kept here.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use shoal_wire::Code;
use shoal_wire::mail::{
    Fate, ListMail, RECORDS_MAX, Receipt, Record, Selection, Send, SendAs, TEXT_BYTES_MAX,
};
use shoal_wire::peers::{Introduce, Lookup, Mode, Target, Viewer};
use shoal_wire::sessions::{SessionInfo, SessionState};

use super::listed;
use super::send::describe_fate;
use crate::Client;
use crate::api::mail::{Delivery, LookupMode, MailRecord, Order, Parcel, Presence};
use crate::api::runtime::Ticket;
use crate::api::sessions::SessionKind;
use crate::failure::Result;
use crate::sessions::Session;

const KEPT_MAX: usize = 2_000;
const KEPT_BYTES_MAX: usize = 8 << 20;

pub struct Kept {
    /// Shoal's id. The record has the transport's, if there is one.
    pub message: String,
    pub record: MailRecord,
    /// Plugins have been told of it.
    pub published: bool,
}

impl From<Record> for Kept {
    fn from(Record { id, at_unix_ms, envelope, text, .. }: Record) -> Self {
        let record = MailRecord {
            id: envelope.external_id.unwrap_or_else(|| id.clone()),
            sender: envelope.from.name,
            recipient: envelope.to,
            text,
            created_at: at_unix_ms,
            transport: envelope.from.transport,
        };
        Self { message: id, record, published: false }
    }
}

impl Kept {
    /// Ids count up, and so grow longer.
    fn order(&self) -> (usize, &str) {
        (self.message.len(), &self.message)
    }
}

#[derive(Default)]
pub struct Records {
    /// In the order of acceptance.
    kept: RefCell<VecDeque<Kept>>,
    bytes: Cell<usize>,
}

impl Records {
    /// False if it had been published already. A resumed session's mail is loaded before its send returns.
    fn keep(&self, new: Kept) -> bool {
        let mut kept = self.kept.borrow_mut();
        let at = match kept.binary_search_by(|old| old.order().cmp(&new.order())) {
            Ok(at) if kept[at].published => return false,
            Ok(at) => {
                kept[at].published = new.published;
                return true;
            }
            Err(at) => at,
        };
        self.bytes.update(|bytes| bytes + new.record.text.len());
        kept.insert(at, new);
        while (kept.len() > KEPT_MAX || self.bytes.get() > KEPT_BYTES_MAX)
            && let Some(oldest) = kept.pop_front()
        {
            self.bytes.update(|bytes| bytes - oldest.record.text.len());
        }
        true
    }
}

impl Client {
    /// Tells plugins of a message once, though its sender and its recipient may both be here.
    pub(super) fn publish(&self, kept: Kept) {
        let record = kept.record.clone();
        if self.takes_orders() && self.mail.records.keep(Kept { published: true, ..kept }) {
            self.order(Order::Publish(record));
        }
    }

    /// Learns the mail that the session got while this instance was not listening.
    pub(super) async fn load_records(&self, session: &Session) {
        let list = ListMail {
            viewer: Viewer::Session(session.id().into()),
            selection: Selection::Newest,
            limit: RECORDS_MAX,
            text_bytes: TEXT_BYTES_MAX,
            offer: false,
        };
        if self.is_attached(session)
            && let Ok(answer) = self.link.exchange(&list, &[]).await
        {
            for record in answer.reply.into_iter().filter(|record| record.text.len() == record.bytes) {
                self.mail.records.keep(record.into());
            }
        }
    }

    pub fn records(&self, session: &str, limit: Option<f64>, take: bool) -> Vec<MailRecord> {
        let kept = self.mail.records.kept.borrow();
        let own = kept.iter().rev().filter(|kept| kept.record.recipient == session);
        let mut newest: Vec<_> = own.take(listed(limit)).collect();
        newest.reverse();
        if let Some(session) = self.sessions.get(session).ok().filter(|_| take) {
            let receipt = |kept: &&Kept| Receipt {
                message: kept.message.clone(),
                start: 0,
                end: kept.record.text.len(),
                unlogged: true,
            };
            session.inbox.owe(newest.iter().map(receipt));
            self.spawn(async move |client| drop(client.settle_receipts(&session, false).await));
        }
        newest.into_iter().map(|kept| kept.record.clone()).collect()
    }

    pub fn conversations(&self) -> Vec<String> {
        let host = self.mail.host.borrow();
        let is_listed = |session: &Session| {
            let archived = host.as_ref().is_some_and(|host| host.archived.contains(&session.info.id));
            session.info.kind == SessionKind::Dsh
                && session.info.parent.is_none()
                && session.standing.is_used()
                && !archived
        };
        self.sessions
            .all()
            .iter()
            .filter(|session| is_listed(session))
            .map(|session| session.id().into())
            .collect()
    }

    async fn look_up(&self, reference: String, mode: Mode) -> Result<SessionInfo> {
        Ok(self.call(&Lookup { viewer: None, target: Target { reference, mode } }).await?.reply)
    }

    pub fn presence_of(&self, session: String) -> Ticket {
        self.start(async move |client, cancel| {
            match cancel.guard(client.look_up(session, Mode::Id)).await? {
                Ok(found) => Ok(match found.state {
                    SessionState::Waking => Presence::Waking,
                    SessionState::Archived => Presence::Archived,
                    SessionState::Idle => Presence::Idle,
                    SessionState::Running | SessionState::Waiting => Presence::Running,
                    SessionState::Offline => Presence::Offline,
                }),
                Err(refusal) if refusal.code == Code::SessionNotFound => Ok(Presence::Missing),
                Err(refusal) => Err(refusal),
            }
        })
    }

    pub fn resolve(&self, reference: String, mode: LookupMode) -> Ticket {
        let mode = match mode {
            LookupMode::Auto => Mode::Auto,
            LookupMode::Id => Mode::Id,
            LookupMode::Name => Mode::Name,
        };
        self.start(async move |client, cancel| Ok(cancel.guard(client.look_up(reference, mode)).await??.id))
    }

    pub fn introduce(&self, session: String, directory: String, title: Option<String>) -> Ticket {
        self.start(async move |client, _| {
            client.call(&Introduce { session, directory, title, home: client.home() }).await?;
            Ok(())
        })
    }

    pub fn deliver(&self, Parcel { id, sender, recipient, text, transport }: Parcel) -> Ticket {
        let send = Send {
            key: id.as_ref().map_or_else(|| self.fresh_key(), |id| format!("key:{id}")),
            from: SendAs::Transport { name: sender, transport, id: id.clone() },
            to: Target { reference: recipient, mode: Mode::Id },
            text,
            wake: true,
            in_reply_to: None,
            related_paths: Vec::new(),
        };
        self.start(async move |client, cancel| {
            let sent = cancel.guard(client.post(None, &send)).await??;
            let asleep = sent
                .iter()
                .find(|sent| matches!(sent.fate, Fate::Asleep(_)))
                .map(|sent| describe_fate(&sent.fate));
            let message_id = id.or(sent.into_iter().next().map(|sent| sent.message)).unwrap_or_default();
            Ok(Delivery { message_id, asleep })
        })
    }
}
