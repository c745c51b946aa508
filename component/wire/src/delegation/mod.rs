//! Tasks that outside agents hand to a dsh host. There are three parties, each with its own calls: a
//! [`client`] with a token, the [`person`], and the [`host`] that runs the tasks.

pub mod client;
pub mod host;
pub mod person;

use serde::{Deserialize, Serialize};

use crate::{Code, Hash, Push, Refusal, call};

/// What a client may use. Nothing is granted by default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    pub id: String,
    pub label: String,
    /// Real paths.
    pub workspaces: Vec<String>,
    pub presets: Vec<String>,
    /// Each is `provider/model`.
    pub models: Vec<String>,
    /// It may pass on the person's answers to approvals and questions.
    pub parent_interactions: bool,
}

impl Policy {
    pub fn check(&self, Resources { workspace, preset, selection }: &Resources) -> Result<(), Refusal> {
        let (code, what) = if !self.workspaces.contains(workspace) {
            (Code::WorkspaceDenied, "workspace")
        } else if !self.presets.contains(preset) {
            (Code::PresetDenied, "preset")
        } else if !self.models.contains(&selection.grant()) {
            (Code::ModelDenied, "model")
        } else {
            return Ok(());
        };
        Err(Refusal::new(code, format!("that {what} is not granted to the client {}", self.id)))
    }

    /// For what a session uses already.
    pub fn check_existing(&self, resources: &Resources) -> Result<(), Refusal> {
        self.check(resources).map_err(|refusal| Refusal::new(Code::ResourceDenied, refusal.cause))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Selection {
    pub provider: String,
    pub model: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<String>,
}

impl Selection {
    pub fn grant(&self) -> String {
        format!("{}/{}", self.provider, self.model)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    /// A real path.
    pub workspace: String,
    pub preset: String,
    pub selection: Selection,
}

/// How clients name a directory. It is the same in every host.
pub fn workspace_id(real_path: &str) -> String {
    format!("workspace-{:.16}", Hash::of(real_path.as_bytes()).to_string())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    Agent,
    User,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Preparing,
    Queued,
    Running,
    WaitingApproval,
    WaitingInput,
    /// It may have run, or be running. It holds its directory's queue, and is never sent again.
    Unknown,
    Completed,
    Failed,
    Cancelled,
    Blocked,
}

impl Status {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled | Self::Blocked)
    }

    pub fn is_executing(self) -> bool {
        matches!(self, Self::Running | Self::WaitingApproval | Self::WaitingInput)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PromptKind {
    Approval,
    Question,
}

/// An approval or a question that waits for the person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prompt {
    /// The host's own in its reports; a request id in what clients are told.
    pub id: String,
    pub kind: PromptKind,
    pub created_at: u64,
    /// A JSON object. `None` if it is too large to relay.
    pub detail: Option<String>,
}

/// What the host's log shows of a task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub text: String,
    pub truncated: bool,
    pub last_seq: Option<u64>,
    pub prompts: Vec<Prompt>,
    /// Subagents were at work.
    pub subagents: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub run_id: String,
    pub session_id: String,
    pub status: Status,
    pub control: Control,
    pub title: String,
    pub resources: Resources,
    pub output: Output,
    pub error: Option<String>,
    pub parent_interactions: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DelegatedSession {
    pub session_id: String,
    pub client: String,
    pub title: String,
    pub resources: Resources,
    pub control: Control,
    /// Its newest task, and how that stands.
    pub last_run: Option<(String, Status)>,
}

/// Asks for one [`Changed`], at the next change. The reply names the present state.
#[derive(Debug, Serialize, Deserialize)]
pub struct Watch {}
call!(Watch, "delegation.watch", String);

/// A client, a host, a delegated session or a task has changed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Changed {}

impl Push for Changed {
    const TOPIC: &'static str = "delegation.changed";
}
