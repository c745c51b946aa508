//! Finding sessions, and waking them.

use serde::{Deserialize, Serialize};

use crate::sessions::{Author, SessionInfo};
use crate::{Push, call};

pub const PEERS_PER_PAGE_MAX: usize = 100;

/// For whom something is read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Viewer {
    /// A session on this connection. It sees its project, but of mail only its own.
    Session(String),
    /// The person, who sees all of the project that holds this directory.
    Person(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// An id, or else a title.
    #[default]
    Auto,
    Id,
    Name,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub reference: String,
    pub mode: Mode,
}

/// A session as listings show it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Peer {
    #[serde(flatten)]
    pub info: SessionInfo,
    pub summary: Option<String>,
    /// The first few paths that it holds, and those that it changed last.
    pub claims: Vec<String>,
    pub changed: Vec<String>,
    /// Its connection was lost in the middle of a turn.
    pub cut_off: bool,
    /// Only the person and the session itself are told these two.
    pub waiting_mail: u64,
    pub wake_budget_spent: bool,
}

/// Lists the project's conversations and outside agents by id: no subagents, and none that never ran.
/// The viewer is among them.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListPeers {
    pub session: String,
    pub include_offline: bool,
    pub cursor: Option<String>,
    pub limit: usize,
}
call!(ListPeers, "peers.list", Peers);

#[derive(Debug, Serialize, Deserialize)]
pub struct Peers {
    pub peers: Vec<Peer>,
    pub next: Option<String>,
}

/// Finds a session as a send would. Titles are looked for in the viewer's project, or with none, everywhere.
#[derive(Debug, Serialize, Deserialize)]
pub struct Lookup {
    pub viewer: Option<Viewer>,
    pub target: Target,
}
call!(Lookup, "peers.lookup", SessionInfo);

#[derive(Debug, Serialize, Deserialize)]
pub struct Announce {
    pub session: String,
    pub summary: String,
}
call!(Announce, "peers.announce", ());

/// What a session's tools may do, narrowest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    ReadOnly,
    #[default]
    Workspace,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PersonAct {
    /// It renews the wake budget.
    Prompted,
    Stopped,
}

/// Tells what decides whether a session may be woken. It waits for no flush.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Standing {
    pub session: String,
    pub access: Access,
    /// Names the hosts that could resume it. See [`Serve`].
    pub home: Option<String>,
    /// It has a conversation, if only an inherited one.
    pub used: bool,
    /// What its person last did, if that is news.
    pub act: Option<PersonAct>,
}
call!(Standing, "peers.standing", ());

/// Asks whether waiting mail may start or prolong a turn, or end a wait. A yes spends the wake budget.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rouse {
    pub session: String,
    /// Any mail ends a wait, even that which wakes nobody.
    pub from_wait: bool,
}
call!(Rouse, "peers.rouse", Roused);

/// Gives waiting mail another chance to wake a session that a slow or failing writer kept from it. The queue is
/// then pushed.
#[derive(Debug, Serialize, Deserialize)]
pub struct RenewWakes {
    pub session: String,
}
call!(RenewWakes, "peers.renew_wakes", ());

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Roused {
    Yes,
    No,
    /// Told once to a wait. Peers' mail is now held back until the person speaks.
    BudgetSpent,
}

/// This connection can resume the stored sessions of `home`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Serve {
    pub home: String,
    /// All that are archived there.
    pub archived: Vec<String>,
}
call!(Serve, "peers.serve", ());

/// Asks a host to resume a session, and then to answer with [`Resumed`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Resume {
    pub session: String,
}

impl Push for Resume {
    const TOPIC: &'static str = "peers.resume";
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Resumed {
    pub session: String,
    pub failure: Option<String>,
}
call!(Resumed, "peers.resumed", ());

/// Makes known a stored session that never ran with Shoal. One that is known already stays as it is.
#[derive(Debug, Serialize, Deserialize)]
pub struct Introduce {
    pub session: String,
    pub directory: String,
    pub title: Option<String>,
    pub home: Option<String>,
}
call!(Introduce, "peers.introduce", ());

/// Tells a session at work that a peer changed a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Touched {
    pub session: String,
    pub path: String,
    pub change: u64,
    pub author: Author,
}

impl Push for Touched {
    const TOPIC: &'static str = "peers.touched";
}
