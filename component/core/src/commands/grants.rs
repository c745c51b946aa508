//! `shoal grant` and `shoal revoke`.

use shoal_wire::feed::{Filter, Follow, Topic};
use shoal_wire::grants::{CreateGrant, Grant, GrantState, ListGrants, Revoke, Scope};
use shoal_wire::peers::{Lookup, Mode, Target, Viewer};

use super::paint::{json, word};
use crate::api::commands::{Invocation, Style};
use crate::api::mail_commands::GrantScope;
use crate::api::runtime::Ticket;
use crate::failure::Result;
use crate::{Client, quote};

/// A running recipient confirms within moments; one that has died does so only when it is resumed.
const BARRIER_WAIT_MS: u64 = 3_000;

impl Client {
    pub fn grant(&self, invocation: Invocation, scope: GrantScope, lasts_ms: Option<u64>) -> Ticket {
        self.start(async move |client, _| {
            let id_of = async |reference| -> Result<String> {
                let viewer = Some(Viewer::Person(invocation.directory.clone()));
                Ok(client
                    .call(&Lookup { viewer, target: Target { reference, mode: Mode::Auto } })
                    .await?
                    .reply
                    .id)
            };
            let scope = match scope {
                GrantScope::Project(other) => {
                    Scope::Projects { one: invocation.directory.clone(), other: invocation.resolve(&other) }
                }
                GrantScope::Pair((one, other)) => {
                    Scope::Pair { one: id_of(one).await?, other: id_of(other).await? }
                }
                GrantScope::Message((from, to)) => {
                    Scope::Message { from: id_of(from).await?, to: id_of(to).await?, key: None }
                }
            };
            let grant = client.call(&CreateGrant { scope, lasts_ms }).await?.reply;
            Ok(client.show_grant(&grant, invocation.style))
        })
    }

    pub fn list_grants(&self, invocation: Invocation) -> Ticket {
        self.start(async move |client, _| {
            let grants = client.call(&ListGrants { directory: invocation.directory }).await?.reply;
            Ok(match invocation.style {
                Style::Json => json(&grants),
                _ if grants.is_empty() => "There are no grants here.\n".into(),
                style => grants.iter().map(|grant| client.show_grant(grant, style)).collect(),
            })
        })
    }

    pub fn revoke(&self, invocation: Invocation, grant: u64) -> Ticket {
        self.start(async move |client, _| {
            let filter = Filter { topics: Some(vec![Topic::Delivery]), ..Filter::default() };
            let mut follow = Follow { viewer: Viewer::Person(invocation.directory), filter, cursor: None };
            client.read_events(&mut follow).await?;
            let deadline = client.clock.now_ms() + BARRIER_WAIT_MS;
            loop {
                let grant = client.call(&Revoke { grant }).await?.reply;
                let left = deadline.saturating_sub(client.clock.now_ms());
                if grant.state == GrantState::Revoked || left == 0 {
                    return Ok(client.show_grant(&grant, invocation.style));
                }
                client.await_events(&mut follow, Some(left)).await?;
            }
        })
    }

    fn show_grant(&self, grant: &Grant, style: Style) -> String {
        if style == Style::Json {
            return json(grant);
        }
        let covers = match &grant.scope {
            Scope::Projects { one, other } if one == other => format!("mail within {one}"),
            Scope::Projects { one, other } => format!("mail between {one} and {other}"),
            Scope::Pair { one, other } => format!("mail between {one} and {other}"),
            Scope::Message { from, to, .. } => format!("one message from {from} to {to}"),
        };
        let more = match (grant.state, grant.expires_unix_ms) {
            (GrantState::Revoking, _) => {
                ". Mail was on its way into a session, which has yet to say whether it got in".into()
            }
            _ if grant.used => ", which has been sent".into(),
            (GrantState::Active, Some(at)) => {
                format!(", for {} more minutes", at.saturating_sub(self.clock.unix_ms()).div_ceil(60_000))
            }
            _ => String::new(),
        };
        format!("Grant {} is {}: {}{more}.\n", grant.id, word(&grant.state), quote::inline(&covers))
    }
}
