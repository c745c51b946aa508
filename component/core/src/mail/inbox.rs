//! A session's side of admission. Mail is fetched only when a push has said that there is some.

use std::cell::{Cell, RefCell};

use futures::lock::Mutex;
use shoal_wire::Code;
use shoal_wire::mail::{Confirm, Fetch, Queue, Receipt, Reconcile, Record};

use crate::Client;
use crate::api::runtime::Ticket;
use crate::api::sessions::SessionKind;
use crate::api::steps;
use crate::failure::Result;
use crate::runtime::Signal;
use crate::sessions::Session;

#[derive(Default)]
pub struct Inbox {
    /// It may claim too much, never too little.
    queue: Cell<Queue>,
    log: RefCell<Log>,
    /// Receipts that the writer may not have.
    owed: RefCell<Vec<Receipt>>,
    /// The writer may count something as on offer.
    offered: Cell<bool>,
    /// The session is done with that offer, and the writer has yet to be told.
    declined: Cell<bool>,
    /// One call at a time, so that no offer is made of mail whose receipt is on its way.
    turn: Mutex<()>,
    pub changed: Signal,
}

#[derive(Default)]
enum Log {
    #[default]
    Unread,
    Read(Vec<Receipt>),
    Agreed,
}

impl From<steps::Receipt> for Receipt {
    fn from(steps::Receipt { message, start, end }: steps::Receipt) -> Self {
        Self { message, start: start as usize, end: end as usize, unlogged: false }
    }
}

impl Inbox {
    pub fn queue(&self) -> Queue {
        self.queue.get()
    }

    pub fn learn(&self, news: Queue) {
        self.add(news);
        self.changed.raise();
    }

    fn add(&self, news: Queue) {
        let known = self.queue.get();
        self.queue.set(Queue { waiting: known.waiting || news.waiting, wakes: known.wakes || news.wakes });
    }

    pub fn forget_wakes(&self) {
        self.queue.set(Queue { wakes: false, ..self.queue.get() });
    }

    pub fn agrees_with_log(&self) -> bool {
        matches!(*self.log.borrow(), Log::Agreed)
    }

    pub fn owe(&self, receipts: impl IntoIterator<Item = Receipt>) {
        self.owed.borrow_mut().extend(receipts);
    }

    pub fn note_offer(&self) {
        self.offered.set(true);
        self.declined.set(false);
    }

    /// Makes a call that takes the owed receipts and tells the queue afresh. What is pushed meanwhile is newer.
    async fn hand_over<T>(&self, call: impl AsyncFnOnce(Vec<Receipt>) -> Result<(T, Queue)>) -> Result<T> {
        let (receipts, before) = (self.owed.borrow().clone(), self.queue.take());
        let count = receipts.len();
        // A failure is no news: a waiter that it woke would try again at once, and for ever.
        let (value, queue) = call(receipts).await.inspect_err(|_| self.add(before))?;
        self.owed.borrow_mut().drain(..count);
        self.learn(queue);
        Ok(value)
    }
}

impl Client {
    pub fn recall(&self, session: String, receipts: Vec<steps::Receipt>) -> Ticket {
        self.start(async move |client, _| {
            let session = client.sessions.get(&session)?;
            session.inbox.log.replace(Log::Read(receipts.into_iter().map(Receipt::from).collect()));
            let settle = async move |client: Self| {
                let settled = client.settle_receipts(&session, false).await;
                client.load_records(&session).await;
                client.wake_if_due(&session).await;
                settled
            };
            client.briefly(settle).await.transpose().map(drop)
        })
    }

    pub fn confirm(&self, session: String, receipts: Vec<steps::Receipt>, withdraw: bool) -> Ticket {
        let found = self.sessions.get(&session);
        // At once, so that a step which begins now hands them over first.
        found.iter().for_each(|session| session.inbox.owe(receipts.iter().cloned().map(Receipt::from)));
        self.start(async move |client, _| {
            let session = found?;
            let settle = async move |client: Self| {
                let settled = client.settle_receipts(&session, withdraw).await;
                client.wake_if_due(&session).await;
                settled
            };
            client.briefly(settle).await.transpose().map(drop)
        })
    }

    /// Gives the writer what it lacks, if there is a connection. False if the session may have no mail yet.
    pub(crate) async fn settle_receipts(&self, session: &Session, withdraw: bool) -> Result<bool> {
        let inbox = &session.inbox;
        let _turn = inbox.turn.lock().await;
        inbox.declined.update(|declined| declined || withdraw);
        if !self.reconcile(session).await? {
            return Ok(false);
        }
        let withdraw = inbox.declined.get() && inbox.offered.get();
        if withdraw || !inbox.owed.borrow().is_empty() {
            let confirm = async |receipts| {
                let confirm = Confirm { session: session.id().into(), receipts, withdraw };
                Ok(((), self.ask_as(session, &confirm).await?.reply))
            };
            inbox.hand_over(confirm).await?;
            inbox.offered.set(inbox.offered.get() && !withdraw);
        }
        Ok(true)
    }

    /// What is next in the session's queue.
    pub(crate) async fn fetch_mail(&self, session: &Session, text_bytes: usize) -> Result<Vec<Record>> {
        let inbox = &session.inbox;
        let _turn = inbox.turn.lock().await;
        if !self.reconcile(session).await? || !inbox.queue().waiting {
            return Ok(Vec::new());
        }
        inbox.note_offer();
        let fetch = async |receipts| {
            let fetch = Fetch { session: session.id().into(), receipts, text_bytes };
            let offer = self.ask_as(session, &fetch).await?.reply;
            Ok((offer.records, offer.queue))
        };
        inbox.hand_over(fetch).await
    }

    /// Whether the session is attached, and the writer agrees with its log if it has one.
    async fn reconcile(&self, session: &Session) -> Result<bool> {
        let logged = match &*session.inbox.log.borrow() {
            _ if !self.is_attached(session) => return Ok(false),
            Log::Unread => return Ok(session.info.kind != SessionKind::Dsh),
            Log::Agreed => return Ok(true),
            Log::Read(receipts) => serde_json::to_vec(receipts).expect("wire types serialize"),
        };
        let reconciled =
            self.call_as(session, &Reconcile { session: session.id().into() }, &logged).await?.reply;
        session.inbox.log.replace(Log::Agreed);
        session.inbox.learn(reconciled.queue);
        if reconciled.lost > 0 {
            session.notices.borrow_mut().push(format!(
                "{}: this conversation was restored from an older copy, and lacks {} of its messages \
                 that Shoal no longer keeps. Before you go on, tell the person, who can restore a newer copy or \
                 have them sent again.",
                Code::ContextConflict,
                reconciled.lost
            ));
        }
        Ok(true)
    }
}
