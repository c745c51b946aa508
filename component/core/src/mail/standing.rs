//! Tells the writer what decides whether a session may be woken.

use std::cell::{Cell, RefCell};

use shoal_wire::peers::{self as wire, PersonAct};

use super::Briefing;
use crate::Client;
use crate::api::mail::{Access, News};
use crate::sessions::Session;

#[derive(Default)]
pub struct Standing {
    known: RefCell<wire::Standing>,
    /// The writer has not heard it as it is now.
    untold: Cell<bool>,
}

impl Standing {
    pub fn is_used(&self) -> bool {
        self.known.borrow().used
    }
}

impl Client {
    pub fn observe_mail(&self, session: &str, news: News) {
        let Ok(session) = self.sessions.get(session) else { return };
        {
            let mut known = session.standing.known.borrow_mut();
            match news {
                News::Called(tool) => return session.waker.note_call(&tool),
                News::Compacted => return session.briefing.set(Briefing::Recap),
                News::Used if known.used => return,
                News::Used => known.used = true,
                News::Prompted => {
                    known.act = Some(PersonAct::Prompted);
                    session.waker.note_prompt();
                }
                News::Stopped => known.act = Some(PersonAct::Stopped),
                News::Permitted(Access::ReadOnly) => known.access = wire::Access::ReadOnly,
                News::Permitted(Access::Workspace) => known.access = wire::Access::Workspace,
                News::Permitted(Access::Full) => known.access = wire::Access::Full,
            }
        }
        session.standing.untold.set(true);
        self.spawn(async move |client| client.tell_standing(&session).await);
    }

    pub(super) async fn tell_standing(&self, session: &Session) {
        let Standing { known, untold } = &session.standing;
        if !self.is_attached(session) || !untold.replace(false) {
            return;
        }
        let act = known.borrow_mut().act.take();
        let (session, home) = (session.id().into(), self.home());
        let standing = wire::Standing { session, home, act, ..known.borrow().clone() };
        if self.link.exchange(&standing, &[]).await.is_err() {
            let newer = &mut known.borrow_mut().act;
            *newer = newer.or(act);
            untold.set(true);
        }
    }
}
