//! `session_list`, `session_announce` and `session_wait`.

use serde::Deserialize;
use shoal_wire::peers::{Announce, ListPeers};

use super::{Invoked, Tool, invalid};
use crate::api::sessions::SessionKind;
use crate::failure::Result;
use crate::mail::describe_peer;

const PEERS_PER_PAGE: usize = 20;
const WAIT_SECONDS_DEFAULT: f64 = 60.0;
const WAIT_SECONDS_MAX: f64 = 600.0;

/// Leaves an outside agent's whole call, with the mail that rides on it, within 50 seconds.
const OUTSIDE_WAIT_SECONDS_MAX: f64 = 43.0;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionList {
    #[serde(default)]
    include_offline: bool,
    cursor: Option<String>,
}

impl Tool for SessionList {
    const NAME: &str = "session_list";
    const DESCRIPTION: &str =
        "List this project's sessions: id, title, state, summary, claims and files lately changed.";
    const PARAMETERS: &str =
        r#"{"type":"object","properties":{"include_offline":{"type":"boolean"},"cursor":{"type":"string"}}}"#;

    async fn run(self, Invoked { client, call, cancel, .. }: Invoked) -> Result<String> {
        let session = client.sessions.get(&call.session)?;
        let Self { include_offline, cursor } = self;
        let list = ListPeers { session: call.session, include_offline, cursor, limit: PEERS_PER_PAGE };
        let listed = cancel.guard(client.ask_as(&session, &list)).await??.reply;
        let mut lines: Vec<_> = listed.peers.iter().map(|peer| describe_peer(peer, &session)).collect();
        lines.extend(listed.next.map(|cursor| format!("More with cursor {cursor:?}.")));
        Ok(if lines.is_empty() { "No sessions.".into() } else { lines.join("\n") })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionAnnounce {
    summary: String,
}

impl Tool for SessionAnnounce {
    const NAME: &str = "session_announce";
    const DESCRIPTION: &str =
        "Say in one short line what you are working on. Peers see it in session_list; nobody is interrupted.";
    const PARAMETERS: &str =
        r#"{"type":"object","properties":{"summary":{"type":"string"}},"required":["summary"]}"#;

    async fn run(self, Invoked { client, call, .. }: Invoked) -> Result<String> {
        let session = client.sessions.get(&call.session)?;
        client.ask_as(&session, &Announce { session: call.session, summary: self.summary }).await?;
        Ok("Announced.".into())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionWait {
    seconds: Option<f64>,
}

impl Tool for SessionWait {
    const NAME: &str = "session_wait";
    const DESCRIPTION: &str = "Pause until mail comes, a peer needs a file that you claimed, or seconds pass \
                               (default 60, at most 600). Your claims are kept.";
    const PARAMETERS: &str = r#"{"type":"object","properties":{"seconds":{"type":"number"}}}"#;

    async fn run(self, Invoked { client, call, cancel, .. }: Invoked) -> Result<String> {
        let session = client.sessions.get(&call.session)?;
        let seconds = match (self.seconds.unwrap_or(WAIT_SECONDS_DEFAULT), session.info.kind) {
            (seconds @ 0.0..=WAIT_SECONDS_MAX, SessionKind::Dsh) => seconds,
            (seconds @ 0.0..=WAIT_SECONDS_MAX, _) => seconds.min(OUTSIDE_WAIT_SECONDS_MAX),
            (seconds, _) => {
                return Err(invalid(format!("seconds is {seconds}; it takes 0 to {WAIT_SECONDS_MAX}")));
            }
        };
        cancel.guard(client.attach(&session)).await??;
        cancel.guard(client.wait(&session, seconds)).await
    }
}
