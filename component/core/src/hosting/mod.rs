//! The `hosting` interface: runs the tasks that the writer assigns to this host.

mod directives;
mod follow;
mod questions;
mod run;
mod transcript;
mod verdict;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use futures::lock::Mutex;
use shoal_wire::Call;
use shoal_wire::delegation::host::{Ask, HostInfo, ListAssignments, Profile};
use shoal_wire::delegation::{Changed, Watch};

use crate::Client;
use crate::api::hosting as api;
use crate::api::runtime::IfAbsent;
use crate::failure::Result;
use crate::runtime::{CallError, Errands, Pushed, Signal};
use run::Run;

#[derive(Default)]
pub struct Hosting {
    /// Fires when the writer's records of delegation may have changed.
    pub changed: Signal,
    host: RefCell<Option<HostInfo>>,
    /// The connection on which the writer knows this host.
    registered: Cell<Option<u64>>,
    closing: Cell<bool>,
    directives: Errands<api::Directive, Result<api::Outcome>>,
    runs: RefCell<BTreeMap<String, Rc<Run>>>,
    /// Keeps the opening of a session apart from letting it go.
    opening: Mutex<()>,
}

impl Hosting {
    fn runs_in(&self, session: &str) -> Vec<Rc<Run>> {
        self.runs
            .borrow()
            .values()
            .filter(|run| run.assignment.borrow().session_id == session)
            .cloned()
            .collect()
    }
}

impl Client {
    pub fn begin_hosting(&self, api::HostInfo { id, home, profile, pid }: api::HostInfo) {
        let profile = match profile {
            api::Profile::Web => Profile::Web,
            api::Profile::Sdk => Profile::Sdk,
        };
        self.hosting.closing.set(false);
        self.hosting.registered.set(None);
        if self.hosting.host.replace(Some(HostInfo { id, home, profile, pid })).is_some() {
            return self.hosting.changed.raise();
        }
        self.keep_attached();
        self.spawn(async |client| {
            loop {
                let changed = client.hosting.changed.next();
                if client.link.connection().is_some() && !client.hosting.closing.get() {
                    // A lost connection is followed by another, which fires the signal.
                    let _ = client.take_assignments().await;
                }
                changed.await;
            }
        });
    }

    pub fn end_hosting(&self) {
        self.hosting.closing.set(true);
    }

    pub fn stir(&self, session: &str) {
        self.hosting.runs_in(session).iter().for_each(|run| run.stirred.raise());
    }

    pub fn relays(&self, session: &str) -> bool {
        self.hosting.runs_in(session).iter().any(|run| run.relays())
    }

    pub(crate) fn handle_delegation_push(&self, pushed: &Pushed) {
        if pushed.read::<Changed>().is_some() {
            self.hosting.changed.raise();
        } else if let Some(ask) = pushed.read::<Ask>() {
            self.spawn(async |client| client.respond(ask).await);
        }
    }

    async fn take_assignments(&self) -> Result<()> {
        self.call_as_host(&Watch {}).await?;
        let assignments = self.call_as_host(&ListAssignments {}).await?;
        let mut runs = self.hosting.runs.borrow_mut();
        for (id, run) in runs.iter() {
            run.reassign(assignments.iter().find(|assignment| assignment.run_id == *id));
        }
        for assignment in assignments {
            runs.entry(assignment.run_id.clone()).or_insert_with(|| {
                let run = Rc::new(Run::new(assignment, self.unique_name()));
                let running = run.clone();
                self.spawn(async move |client| client.see_through(&running).await);
                run
            });
        }
        Ok(())
    }

    async fn call_as_host<C: Call>(&self, call: &C) -> Result<C::Reply, CallError> {
        if self.shutting_down.get() {
            return Err(CallError::Unsent("this process is shutting down".into()));
        }
        self.link.ready(IfAbsent::Start).await?;
        let connection = self.link.connection();
        if self.hosting.registered.get() != connection {
            let host = self.hosting.host.borrow().clone().expect("hosting has begun");
            self.link.exchange(&host, &[]).await?;
            self.hosting.registered.set(connection);
        }
        Ok(self.link.exchange(call, &[]).await?.reply)
    }
}
