//! The hosts that take tasks, and questions to them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use shoal_wire::delegation::host::{Ask, Catalog, HostInfo, Question, Respond, Response, SessionFacts};
use shoal_wire::delegation::person::HostCatalog;
use shoal_wire::{Code, Refusal};
use tokio::sync::oneshot;

use super::announce_change;
use crate::connection::Connection;
use crate::refusal::{Result, refuse};
use crate::router::{Request, Router};
use crate::writer::Writer;
use crate::{clock, os};

/// Two questions in a row still end before a client gives up on its call.
const RESPONSE_TIME_MAX: Duration = Duration::from_secs(12);

#[derive(Default)]
pub struct Hosts {
    registered: Mutex<Vec<(HostInfo, Arc<Connection>)>>,
    asked: Mutex<HashMap<u64, oneshot::Sender<Result<Response>>>>,
}

/// The hosts at one instant, the preferred first.
pub struct Roster(pub Vec<HostInfo>);

impl Roster {
    pub fn has(&self, host: &HostInfo) -> bool {
        self.0.iter().any(|other| other.id == host.id)
    }

    /// The host of a session that was last in `last`.
    pub fn serving(&self, last: &HostInfo) -> Option<&HostInfo> {
        let alike = || self.0.iter().find(|host| host.home == last.home && host.profile == last.profile);
        self.0.iter().find(|host| host.id == last.id).or_else(alike)
    }

    pub fn preferred(&self) -> Result<&HostInfo> {
        self.0.first().ok_or_else(unavailable)
    }
}

pub fn unavailable() -> Refusal {
    Refusal::new(
        Code::HostUnavailable,
        "no dsh that can take this is running; start `dsh web` with Shoal installed",
    )
}

impl Hosts {
    pub fn roster(&self) -> Roster {
        Roster(self.registered.lock().iter().map(|(host, _)| host.clone()).collect())
    }

    pub fn on(&self, connection: &Arc<Connection>) -> Result<HostInfo> {
        let registered = self.registered.lock();
        let found = registered.iter().find(|(_, other)| Arc::ptr_eq(other, connection));
        let unknown = || Refusal::new(Code::StaleInstance, "this connection is not a host's");
        found.map(|(host, _)| host.clone()).ok_or_else(unknown)
    }

    pub fn remove(&self, connection: &Arc<Connection>) -> bool {
        self.registered.lock().extract_if(.., |(_, other)| Arc::ptr_eq(other, connection)).count() > 0
    }

    /// Asks once. `OUTCOME_UNKNOWN` means that the host may have acted.
    pub async fn ask(&self, host: &HostInfo, question: Question) -> Result<Response> {
        let found = self.registered.lock().iter().find(|(other, _)| other.id == host.id).cloned();
        let (_, connection) = found.ok_or_else(unavailable)?;
        let (id, (respond, response)) = (os::random(), oneshot::channel());
        self.asked.lock().insert(id, respond);
        connection.push(&Ask { id, question });
        let response = tokio::select! {
            biased;
            response = response => response.ok(),
            () = connection.unheard() => None,
            () = clock::sleep_until(clock::now() + RESPONSE_TIME_MAX) => None,
        };
        self.asked.lock().remove(&id);
        response.unwrap_or_else(|| refuse(Code::OutcomeUnknown, "the host did not answer"))
    }

    pub async fn catalog(&self, host: &HostInfo) -> Result<Catalog> {
        match self.ask(host, Question::Catalog).await.map_err(harmless)? {
            Response::Catalog(catalog) => Ok(catalog),
            _ => refuse(Code::HostIncompatible, "the host gave no catalog"),
        }
    }

    pub async fn inspect(&self, host: &HostInfo, session: &str) -> Result<SessionFacts> {
        match self.ask(host, Question::Inspect(session.into())).await.map_err(harmless)? {
            Response::Session(facts) => Ok(facts),
            _ => refuse(Code::HostIncompatible, "the host did not describe the session"),
        }
    }
}

/// For a question that changes nothing, silence is only absence.
fn harmless(refusal: Refusal) -> Refusal {
    match refusal.code {
        Code::OutcomeUnknown => Refusal::new(Code::HostUnavailable, refusal.cause),
        _ => refusal,
    }
}

pub fn register(router: &mut Router) {
    router.on(enlist);
    router.on(respond);
    router.on(host_catalog);
}

async fn enlist(Request { writer, connection, body, .. }: Request<HostInfo>) -> Result<()> {
    if !connection.is_closed() {
        let mut registered = writer.delegation.hosts.registered.lock();
        registered.retain(|(host, other)| host.id != body.id && !Arc::ptr_eq(other, &connection));
        registered.push((body, connection));
        registered.sort_by_key(|(host, _)| host.profile);
    }
    announce_change(writer);
    Ok(())
}

async fn respond(Request { writer, body, .. }: Request<Respond>) -> Result<()> {
    if let Some(asker) = writer.delegation.hosts.asked.lock().remove(&body.id) {
        let _ = asker.send(body.response);
    }
    Ok(())
}

async fn host_catalog(Request { writer, .. }: Request<HostCatalog>) -> Result<Catalog> {
    preferred_catalog(writer).await
}

pub async fn preferred_catalog(writer: &Writer) -> Result<Catalog> {
    let hosts = &writer.delegation.hosts;
    hosts.catalog(hosts.roster().preferred()?).await
}
