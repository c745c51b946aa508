//! Who is calling: projects, workspaces, sessions and their runs.

use serde::{Deserialize, Serialize};

use crate::call;
use crate::claims::ClaimInfo;
use crate::recovery::Held;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionKind {
    Dsh,
    /// An outside agent.
    Peer,
    /// A person at the command line, or a plugin that acts for no session.
    Local,
}

/// Binds a session to this connection. Calls that name the session on any other get `STALE_INSTANCE`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attach {
    pub session: String,
    pub kind: SessionKind,
    /// The absolute directory that the session started in.
    pub directory: String,
    /// The session that this subagent works for.
    pub parent: Option<String>,
    pub title: Option<String>,
    /// `None` begins a new run, which replaces any other. `Some` carries that run over to a new connection,
    /// unless a newer one has begun.
    pub incarnation: Option<u64>,
    /// Unique to this run. A request that comes twice, in any order, then begins it once.
    #[serde(default)]
    pub run: Option<String>,
}
call!(Attach, "session.attach", Attached);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attached {
    pub incarnation: u64,
    pub workspace: Workspace,
}

/// One checkout, or one plain directory. The worktrees of a repository share a `project_id`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workspace {
    pub project_id: String,
    pub workspace_id: String,
    pub root: String,
}

/// Ends the session's run. Closing the connection does the same for all of its sessions.
#[derive(Debug, Serialize, Deserialize)]
pub struct Detach {
    pub session: String,
}
call!(Detach, "session.detach", ());

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    Waking,
    Running,
    /// For a person.
    Waiting,
    Idle,
    Offline,
    Archived,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnEnd {
    Completed,
    Failed,
    Interrupted,
}

/// Tells what a session is doing. A field left out keeps its value. It waits for no flush.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub session: String,
    pub state: Option<SessionState>,
    pub last_turn: Option<TurnEnd>,
    pub title: Option<String>,
}
call!(Report, "session.report", ());

/// A session as others may name it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Author {
    pub session: String,
    pub title: Option<String>,
}

/// Describes the project that holds a directory. It takes no ownership of it.
#[derive(Debug, Serialize, Deserialize)]
pub struct DescribeProject {
    pub directory: String,
}
call!(DescribeProject, "project.describe", Project);

#[derive(Debug, Serialize, Deserialize)]
pub struct Project {
    pub workspace: Workspace,
    /// Every attached session, then the few that went offline last.
    pub sessions: Vec<SessionInfo>,
    #[serde(default)]
    pub claims: Vec<ClaimInfo>,
    #[serde(default)]
    pub held: Vec<Held>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionInfo {
    pub id: String,
    pub kind: SessionKind,
    pub title: Option<String>,
    pub parent: Option<String>,
    pub state: SessionState,
    pub last_turn: Option<TurnEnd>,
    pub workspace: Workspace,
}
