//! The `commands` interface: what a person asks for.

mod delegation;
mod diff;
mod grants;
mod log;
mod mail;
pub mod paint;
mod recover;
mod repair;
mod status;

use std::path::Path;

use shoal_wire::claims::BreakClaim;
use shoal_wire::handshake::Stop;
use shoal_wire::history::Forget;

pub use delegation::mcp_server;

use crate::Client;
use crate::api::commands::{Holder, Invocation};
use crate::api::runtime::{IfAbsent, Ticket};
use crate::api::sessions::{Call, SessionInfo, SessionKind};
use crate::runtime::CallError;
use crate::{claims, paths, quote};

/// Begins the id of each session under which a command changes files.
pub const PERSON_SESSION_PREFIX: &str = "command-";

impl Invocation {
    fn resolve(&self, path: &str) -> String {
        paths::join(Path::new(&self.directory), path).display().to_string()
    }

    fn shorten(&self, path: &str) -> String {
        quote::path_from(&self.directory, path)
    }
}

/// Such as "1 file" or "3 files".
fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

impl Client {
    /// Runs a command's changes as a session of their own, so that they can be undone as one.
    pub(crate) async fn as_person<T>(
        &self,
        invocation: &Invocation,
        work: impl AsyncFnOnce(&Call) -> T,
    ) -> T {
        let unique = shoal_wire::Hash::of(self.unique_name().as_bytes());
        let id = format!("{PERSON_SESSION_PREFIX}{:.10}", unique.to_string());
        let directory = invocation.directory.clone();
        let kind = SessionKind::Local;
        self.register(SessionInfo {
            id: id.clone(),
            kind,
            created_at: 0,
            directory,
            parent: None,
            title: None,
        });
        let result =
            work(&Call { session: id.clone(), position: 0, id: String::new(), by_program: false }).await;
        self.close(&id);
        result
    }

    pub fn release(&self, invocation: Invocation, holder: Holder) -> Ticket {
        self.start(async move |client, _| {
            let (request, afterwards) = match holder {
                Holder::Path(path) => (BreakClaim::Path(invocation.resolve(&path)), ""),
                Holder::Session(id) => (
                    BreakClaim::Session(id),
                    "Its work no longer holds back git commands, and stays in history.\n",
                ),
            };
            let broken = client.call(&request).await?.reply;
            let lines = broken
                .iter()
                .map(|claim| format!("  {}\n", claims::describe(claim, &invocation.shorten(&claim.path))));
            Ok(format!("Broke {}.\n{}{afterwards}", count(broken.len(), "claim"), lines.collect::<String>()))
        })
    }

    pub fn forget(&self, invocation: Invocation, path: String) -> Ticket {
        self.start(async move |client, _| {
            let forgotten = client.call(&Forget { path: invocation.resolve(&path) }).await?.reply;
            Ok(format!("Erased {} of {} from history.\n", count(forgotten, "change"), quote::inline(&path)))
        })
    }

    pub fn stop(&self) -> Ticket {
        self.start(async |client, _| {
            if !client.link.connect(IfAbsent::GiveUp).await {
                return Ok("No writer is running.\n".to_owned());
            }
            let writer = client.link.ready(IfAbsent::GiveUp).await?;
            match client.link.exchange(&Stop {}, &[]).await {
                Ok(_) | Err(CallError::Lost(_)) => client.link.closed().await,
                Err(error) => return Err(error.into()),
            }
            Ok(format!("Stopped the writer (pid {}). The next change starts it again.\n", writer.pid))
        })
    }
}
