//! Has the host do something, and waits for the outcome.

use shoal_wire::{Code, Refusal};

use crate::Client;
use crate::api::hosting::{Action, Directive, Opened, Opening, Outcome, Sight};
use crate::api::runtime::{Failure, Ticket};
use crate::failure::Result;

pub fn closing() -> Refusal {
    Refusal::new(Code::BrokerClosed, "dsh is closing")
}

pub fn unexpected() -> Refusal {
    Refusal::new(Code::HostIncompatible, "the plugin gave an outcome of the wrong kind")
}

impl Client {
    pub fn next_directive(&self) -> Ticket {
        self.start(async |client, cancel| cancel.guard(client.hosting.directives.next()).await)
    }

    pub fn complete(&self, id: u32, outcome: Result<Outcome, Failure>) {
        let refusal = |Failure { code, message }| {
            Refusal::new(serde_json::from_str(&format!("{code:?}")).unwrap_or(Code::RequestFailed), message)
        };
        self.hosting.directives.report(id, outcome.map_err(refusal));
    }

    pub(super) async fn direct(&self, action: Action) -> Result<Outcome> {
        if self.hosting.closing.get() {
            return Err(closing());
        }
        self.hosting.directives.ask(|id| Directive { id, action }).await
    }

    pub(super) async fn open_in_host(&self, opening: Opening) -> Result<Opened> {
        match self.direct(Action::Open(opening)).await? {
            Outcome::Opened(opened) => Ok(opened),
            _ => Err(unexpected()),
        }
    }

    pub(super) async fn look(&self, session: &str, from_seq: Option<u64>) -> Result<Sight> {
        match self.direct(Action::Look((session.into(), from_seq))).await? {
            Outcome::Sight(sight) => Ok(sight),
            _ => Err(unexpected()),
        }
    }

    pub(super) async fn await_rest(&self, session: &str) -> Result<u64> {
        match self.direct(Action::AwaitRest(session.into())).await? {
            Outcome::Rested(end) => Ok(end),
            _ => Err(unexpected()),
        }
    }

    /// Unless a task needs the session. Call it while holding `opening`.
    pub(super) async fn let_go_in_host(&self, session: &str) {
        if self.hosting.runs_in(session).is_empty() {
            // A session that stays open does no harm.
            let _ = self.direct(Action::LetGo(session.into())).await;
        }
    }
}
