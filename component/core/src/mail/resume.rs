//! Resuming a stored session for its mail, and letting it go again.

use shoal_wire::peers::{Resumed, Serve};

use crate::Client;
use crate::api::mail::{Host, Order};
use crate::sessions::Session;

/// On whose account a session is open.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tenure {
    #[default]
    Person,
    /// Shoal resumed it, and its person has not taken it up.
    Borrowed,
    /// The host is closing it. The writer resumes it again for mail that comes meanwhile.
    Leaving,
}

impl Client {
    pub fn describe_host(&self, host: Host) {
        if host.resumes {
            self.keep_attached();
        }
        self.mail.host.replace(Some(host));
        self.spawn(async |client| client.offer_to_resume().await);
    }

    pub(crate) async fn offer_to_resume(&self) {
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

    pub(super) fn resume(&self, session: String) {
        if self.shutting_down.get() {
            self.resumed(session, Some("its host is shutting down".into()));
        } else if self.sessions.get(&session).is_ok() && !self.mail.resuming.borrow().contains(&session) {
            self.resumed(session, None);
        } else if self.mail.resuming.borrow_mut().insert(session.clone()) {
            self.order(Order::Resume(session));
        }
    }

    pub fn resumed(&self, id: String, failure: Option<String>) {
        let ordered = self.mail.resuming.borrow_mut().remove(&id);
        if let Ok(session) = self.sessions.get(&id)
            && ordered
        {
            session.waker.tenure.set(if failure.is_none() { Tenure::Borrowed } else { Tenure::Person });
            self.came_to_rest(session);
        }
        self.spawn(async move |client| {
            drop(client.link.exchange(&Resumed { session: id, failure }, &[]).await)
        });
    }

    /// Whether Shoal resumed the session, and has no more use for it.
    pub(super) fn is_done_with(&self, session: &Session) -> bool {
        let waker = &session.waker;
        waker.tenure.get() == Tenure::Borrowed && self.is_at_rest(session) && !waker.is_asking()
    }

    pub fn may_let_go(&self, session: &str) -> bool {
        let done = self.sessions.get(session).ok().filter(|session| self.is_done_with(session));
        done.inspect(|session| session.waker.tenure.set(Tenure::Leaving)).is_some()
    }
}
