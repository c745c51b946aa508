//! Starting, prolonging and continuing a turn for mail. The writer says whether that is allowed.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::channel::oneshot;
use shoal_wire::claims::Blocked;
use shoal_wire::peers::{self as wire, PersonAct, Resumed, Rouse, Roused, Serve, Standing};

use super::Briefing;
use crate::api::mail::{Access, Host, News, Order};
use crate::api::runtime::Ticket;
use crate::api::sessions::SessionKind;
use crate::client::BRIEF_MS;
use crate::sessions::Session;
use crate::{Client, quote};

#[derive(Default)]
pub struct Waker {
    standing: RefCell<Standing>,
    /// The writer has not heard the standing as it is now.
    untold: Cell<bool>,
    /// The host has been told to start a turn, which has not yet ended.
    rung: Cell<bool>,
    /// Shoal resumed the session, and its person has not taken it up.
    borrowed: Cell<bool>,
    /// The latest peer that one of its claims turned away.
    pub blocked: RefCell<Option<Blocked>>,
}

impl Waker {
    pub fn is_used(&self) -> bool {
        self.standing.borrow().used
    }
}

impl Client {
    pub fn describe_host(&self, host: Host) {
        if host.resumes {
            self.keep_attached();
        }
        self.mail.host.replace(Some(host));
        self.spawn(async |client| client.serve().await);
    }

    /// Offers the present connection for resuming stored sessions.
    pub(crate) async fn serve(&self) {
        let host =
            self.mail.host.borrow().clone().filter(|host| host.resumes && self.link.connection().is_some());
        if let Some(Host { home, archived, .. }) = host {
            // A connection that is lost is offered again when it is back.
            let _ = self.link.exchange(&Serve { home, archived }, &[]).await;
        }
    }

    pub(super) fn home(&self) -> Option<String> {
        self.mail.host.borrow().as_ref().map(|host| host.home.clone())
    }

    pub fn observe_mail(&self, session: &str, news: News) {
        let Ok(session) = self.sessions.get(session) else { return };
        {
            let mut standing = session.waker.standing.borrow_mut();
            match news {
                News::Compacted => return session.briefing.set(Briefing::Recap),
                News::Used if standing.used => return,
                News::Used => standing.used = true,
                News::Prompted => {
                    standing.act = Some(PersonAct::Prompted);
                    session.waker.borrowed.set(false);
                }
                News::Stopped => standing.act = Some(PersonAct::Stopped),
                News::Permitted(Access::ReadOnly) => standing.access = wire::Access::ReadOnly,
                News::Permitted(Access::Workspace) => standing.access = wire::Access::Workspace,
                News::Permitted(Access::Full) => standing.access = wire::Access::Full,
            }
        }
        session.waker.untold.set(true);
        self.spawn(async move |client| client.tell_standing(&session).await);
    }

    pub(super) async fn tell_standing(&self, session: &Session) {
        let waker = &session.waker;
        if !self.is_attached(session) || !waker.untold.replace(false) {
            return;
        }
        let act = waker.standing.borrow_mut().act.take();
        let known = waker.standing.borrow().clone();
        let standing = Standing { session: session.id().into(), home: self.home(), act, ..known };
        if self.link.exchange(&standing, &[]).await.is_err() {
            let newer = &mut waker.standing.borrow_mut().act;
            *newer = newer.or(act);
            waker.untold.set(true);
        }
    }

    /// The writer says yes only once, so a yes that comes after its turn has stopped waiting starts another.
    async fn rouse(&self, session: &Rc<Session>, from_wait: bool) -> Roused {
        let (session, (done, verdict)) = (session.clone(), oneshot::channel());
        self.spawn(async move |client| {
            let roused = client.ask_to_rouse(&session, from_wait).await.unwrap_or(Roused::No);
            if done.send(roused) == Err(Roused::Yes) && !from_wait {
                client.ring(&session);
            }
        });
        verdict.await.unwrap_or(Roused::No)
    }

    async fn ask_to_rouse(&self, session: &Session, from_wait: bool) -> Option<Roused> {
        let settled = self.settle_receipts(session, false).await.ok()?;
        let queue = session.inbox.queue();
        if !settled || !(queue.wakes || from_wait && queue.waiting) {
            return None;
        }
        session.inbox.forget_wakes();
        let rouse = Rouse { session: session.id().into(), from_wait };
        self.link.exchange(&rouse, &[]).await.ok().map(|answer| answer.reply)
    }

    pub fn prolongs(&self, session: String) -> Ticket {
        self.start(async move |client, _| {
            let session = client.sessions.get(&session)?;
            Ok(client.clock.within(BRIEF_MS, client.rouse(&session, false)).await == Some(Roused::Yes))
        })
    }

    fn ring(&self, session: &Session) {
        session.waker.rung.set(true);
        self.order(Order::Ring(session.id().into()));
    }

    fn is_at_rest(&self, session: &Session) -> bool {
        let resuming = self.mail.resuming.borrow().iter().any(|id| id == session.id());
        session.info.kind == SessionKind::Dsh
            && !(session.is_running() || session.waker.rung.get() || resuming)
    }

    pub(super) async fn wake_if_due(&self, session: &Rc<Session>) {
        if self.is_at_rest(session)
            && self.rouse(session, false).await == Roused::Yes
            && !session.is_running()
        {
            self.ring(session);
        }
    }

    /// The session has no turn: mail may start one, or else one that Shoal resumed is done.
    pub(crate) fn came_to_rest(&self, session: Rc<Session>) {
        session.waker.rung.set(false);
        session.waker.blocked.take();
        session.touches.clear();
        self.spawn(async move |client| {
            client.wake_if_due(&session).await;
            if client.is_at_rest(&session) && session.waker.borrowed.get() {
                client.order(Order::LetGo(session.id().into()));
            }
        });
    }

    pub(super) fn resume(&self, session: String) {
        if self.sessions.get(&session).is_ok() {
            return self.resumed(session, None);
        }
        if !self.mail.resuming.borrow().contains(&session) {
            self.mail.resuming.borrow_mut().push(session.clone());
            self.order(Order::Resume(session));
        }
    }

    pub fn resumed(&self, id: String, failure: Option<String>) {
        let ordered = self.mail.resuming.borrow_mut().extract_if(.., |other| *other == id).count() > 0;
        if let Ok(session) = self.sessions.get(&id)
            && ordered
        {
            session.waker.borrowed.set(failure.is_none());
            self.came_to_rest(session);
        }
        self.spawn(async move |client| {
            drop(client.link.exchange(&Resumed { session: id, failure }, &[]).await)
        });
    }

    /// Ends when there is a reason to go on, and gives it.
    pub(crate) async fn await_reason(&self, session: &Rc<Session>) -> String {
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
                Roused::BudgetSpent => {
                    return "Peers have woken you as often as wake_budget allows, so their mail is held until the \
                            person speaks. Send no more replies: finish your own work and end your turn."
                        .into();
                }
                Roused::No => changed.await,
            }
        }
    }
}
