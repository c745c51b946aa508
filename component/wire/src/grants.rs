//! A person's leave for sessions to mail each other, across projects or under `explicit_only`.

use serde::{Deserialize, Serialize};

use crate::call;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Both ways between the projects that hold two directories, which may be the same.
    Projects { one: String, other: String },
    /// Both ways between two sessions.
    Pair { one: String, other: String },
    /// One message: that with this key, or else the next.
    Message { from: String, to: String, key: Option<String> },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CreateGrant {
    pub scope: Scope,
    pub lasts_ms: Option<u64>,
}
call!(CreateGrant, "grant.create", Grant);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub id: u64,
    pub scope: Scope,
    pub state: GrantState,
    pub expires_unix_ms: Option<u64>,
    /// Its one message has been sent.
    pub used: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GrantState {
    Active,
    /// It admits no new mail, but some that was offered under it may yet enter a context.
    Revoking,
    /// By hand, or it expired. Nothing more enters any context under it.
    Revoked,
}

/// Ends a grant, and rejects the mail that waits under it. A repeat only reports the state.
#[derive(Debug, Serialize, Deserialize)]
pub struct Revoke {
    pub grant: u64,
}
call!(Revoke, "grant.revoke", Grant);

/// The newest grants that touch the project that holds a directory, those in force first.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListGrants {
    pub directory: String,
}
call!(ListGrants, "grant.list", Vec<Grant>);
