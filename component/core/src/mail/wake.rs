//! Starting, prolonging and continuing a turn for mail. The writer says whether that is allowed.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::channel::oneshot;
use shoal_wire::claims::Blocked;
use shoal_wire::peers::{Rouse, Roused};

use super::resume::Tenure;
use crate::api::mail::Order;
use crate::api::runtime::Ticket;
use crate::api::sessions::SessionKind;
use crate::client::BRIEF_MS;
use crate::failure::Result;
use crate::sessions::Session;
use crate::{Client, quote};

const BUDGET_SPENT: &str = "Peers have kept you going as often as wake_budget allows, so their mail is held until \
    the person speaks. Send no more replies: finish your own work and end your turn.";

#[derive(Default)]
pub struct Waker {
    /// The host has been told to start a turn, which has not yet ended.
    rung: Cell<bool>,
    /// How many verdicts the writer has yet to give.
    asking: Cell<u32>,
    /// The writer holds peers' mail back.
    muted: Cell<bool>,
    step: Cell<Step>,
    pub(super) tenure: Cell<Tenure>,
    /// The latest peer that one of its claims turned away.
    pub(super) blocked: RefCell<Option<Blocked>>,
}

/// What the model's present step has been about.
#[derive(Clone, Copy, Default, PartialEq)]
enum Step {
    #[default]
    OwnWork,
    GotMail,
    /// It got mail, sent some, and did nothing else. Without more mail, its turn would end.
    OnlyAnswered,
}

impl Waker {
    pub fn note_step(&self, has_mail: bool) {
        self.step.set(if has_mail { Step::GotMail } else { Step::OwnWork });
        self.muted.update(|muted| muted && !has_mail);
    }

    pub(super) fn note_call(&self, tool: &str) {
        self.step.update(|step| match tool {
            "session_send" if step == Step::GotMail => Step::OnlyAnswered,
            "session_send" | "session_messages" | "session_list" | "session_announce" => step,
            _ => Step::OwnWork,
        });
    }

    pub(super) fn note_prompt(&self) {
        self.tenure.set(Tenure::Person);
        self.step.take();
        self.muted.take();
    }

    pub(super) fn is_asking(&self) -> bool {
        self.asking.get() > 0
    }
}

impl Client {
    /// The writer says yes only once, so a yes that comes after its turn has stopped waiting starts another.
    async fn rouse(&self, session: &Rc<Session>, from_wait: bool) -> Roused {
        let (session, (done, verdict)) = (session.clone(), oneshot::channel());
        session.waker.asking.update(|asking| asking + 1);
        self.spawn(async move |client| {
            let roused = client.ask_to_rouse(&session, from_wait).await;
            let roused = roused.inspect_err(|it| client.note_refusal(&session, it)).unwrap_or(Roused::No);
            session.waker.asking.update(|asking| asking - 1);
            session.waker.muted.update(|muted| muted || roused == Roused::BudgetSpent);
            if done.send(roused) == Err(Roused::Yes) && !from_wait {
                client.ring(&session);
            } else if roused != Roused::Yes && client.is_done_with(&session) {
                client.order(Order::LetGo(session.id().into()));
            }
        });
        verdict.await.unwrap_or(Roused::No)
    }

    async fn ask_to_rouse(&self, session: &Session, from_wait: bool) -> Result<Roused> {
        let settled = self.settle_receipts(session, false).await?;
        let queue = session.inbox.queue();
        if !settled || !(queue.wakes || from_wait && queue.waiting) {
            return Ok(Roused::No);
        }
        session.inbox.forget_wakes();
        let rouse = Rouse { session: session.id().into(), from_wait };
        Ok(self.link.exchange(&rouse, &[]).await?.reply)
    }

    pub fn prolongs(&self, session: String) -> Ticket {
        self.start(async move |client, _| {
            let session = client.sessions.get(&session)?;
            Ok(client.clock.within(BRIEF_MS, client.rouse(&session, false)).await == Some(Roused::Yes))
        })
    }

    /// Mail that follows a step of mere answering prolongs the turn, so it is paid for as if it had ended a wait.
    pub(crate) async fn pay_for_exchange(&self, session: &Rc<Session>) {
        if session.waker.step.take() == Step::OnlyAnswered
            && self.rouse(session, true).await == Roused::BudgetSpent
        {
            session.notices.borrow_mut().push(BUDGET_SPENT.into());
        }
    }

    fn ring(&self, session: &Session) {
        session.waker.rung.set(true);
        self.order(Order::Ring(session.id().into()));
    }

    pub(super) fn is_at_rest(&self, session: &Session) -> bool {
        let waker = &session.waker;
        let in_transit =
            self.mail.resuming.borrow().contains(session.id()) || waker.tenure.get() == Tenure::Leaving;
        session.info.kind == SessionKind::Dsh && !(session.is_running() || waker.rung.get() || in_transit)
    }

    pub(super) async fn wake_if_due(&self, session: &Rc<Session>) {
        if self.is_at_rest(session)
            && self.rouse(session, false).await == Roused::Yes
            && !session.is_running()
        {
            self.ring(session);
        }
    }

    /// The session has no turn: mail may start one, or else one that Shoal resumed is let go.
    pub(crate) fn came_to_rest(&self, session: Rc<Session>) {
        session.waker.rung.set(false);
        session.waker.step.take();
        session.waker.blocked.take();
        session.touches.clear();
        self.spawn(async move |client| client.wake_if_due(&session).await);
    }

    /// Waits for a reason to go on, and says what it was.
    pub(crate) async fn wait(&self, session: &Rc<Session>, seconds: f64) -> String {
        match self.clock.within((seconds * 1000.0) as u64, self.await_reason(session)).await {
            Some(reason) => reason,
            None if session.waker.muted.get() => format!("Nothing came in {seconds} s. {BUDGET_SPENT}"),
            None => format!("Nothing came in {seconds} s."),
        }
    }

    async fn await_reason(&self, session: &Rc<Session>) -> String {
        loop {
            let changed = session.inbox.changed.next();
            let blocked =
                session.waker.blocked.take().filter(|it| session.claims.fence_for(&it.path).is_some());
            if let Some(Blocked { path, peer, .. }) = blocked {
                let (peer, path) = (quote::author(&peer), session.shorten(&path));
                return format!("Your claim on {path} turned away {peer}. Release it as soon as you can.");
            }
            match self.rouse(session, true).await {
                Roused::Yes => return "Mail has come. It follows.".into(),
                Roused::BudgetSpent => return BUDGET_SPENT.into(),
                Roused::No => changed.await,
            }
        }
    }
}
