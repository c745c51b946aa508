//! The calls of a host that takes tasks, and the writer's questions to it.

use serde::{Deserialize, Serialize};

use super::{Control, Output, Resources, Selection, Status};
use crate::{Push, Refusal, call};

/// Offers this connection's host for tasks, until the connection ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostInfo {
    /// The same for as long as the host runs.
    pub id: String,
    /// Where it stores sessions. A host with the same home and profile stands in for one that is gone.
    pub home: String,
    pub profile: Profile,
    pub pid: u32,
}
call!(HostInfo, "host.register", ());

/// In the order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Profile {
    Web,
    Sdk,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Catalog {
    pub workspaces: Vec<KnownWorkspace>,
    pub presets: Vec<Preset>,
    pub models: Vec<Model>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KnownWorkspace {
    pub path: String,
    pub title: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preset {
    pub id: String,
    pub label: String,
    pub default: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    pub provider: String,
    pub model: String,
    pub label: String,
    pub reasoning_efforts: Vec<String>,
    pub default: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_reasoning_effort: Option<String>,
}

impl Model {
    pub fn grant(&self) -> String {
        format!("{}/{}", self.provider, self.model)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionFacts {
    pub title: Option<String>,
    pub directory: String,
    pub preset: String,
    pub selection: Selection,
    /// A turn is running, or input waits.
    pub busy: bool,
}

/// The first open task of each directory, where that is this host's to run.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListAssignments {}
call!(ListAssignments, "host.assignments", Vec<Assignment>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub run_id: String,
    pub request_id: String,
    pub client: String,
    pub client_label: String,
    pub session_id: String,
    pub session_title: String,
    pub resources: Resources,
    /// No task has been sent to the session, so it may not exist yet.
    pub fresh: bool,
    /// The session was last in another host, which may only be reconnecting.
    pub standing_in: bool,
    /// Once it has been dispatched: where its part of the session's log begins.
    pub from_seq: Option<u64>,
    pub stopping: bool,
    pub control: Control,
    /// Rises whenever the control changes.
    pub generation: u64,
    pub relay: bool,
    /// As last reported.
    pub subagents: bool,
}

/// Records that the task is about to be sent, and gives its text. Only one `attempt` ever succeeds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Dispatch {
    pub run_id: String,
    pub attempt: String,
    pub from_seq: u64,
}
call!(Dispatch, "host.dispatch", String);

/// A final status is flushed, and never changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReportTask {
    pub run_id: String,
    pub status: Status,
    pub error: Option<String>,
    /// `None` if the host could not read the log. What it reported before then stays.
    pub output: Option<Output>,
}
call!(ReportTask, "host.report", ());

/// Sent once, and answered with [`Respond`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Ask {
    pub id: u64,
    pub question: Question,
}

impl Push for Ask {
    const TOPIC: &'static str = "host.ask";
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Catalog,
    Inspect(String),
    /// Stops whatever runs in this session.
    Halt(String),
    Deliver(Input),
    Answer {
        session: String,
        prompt: String,
        answer: String,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Input {
    pub run_id: String,
    pub request_id: String,
    /// It begins with the `run_id`.
    pub message_id: String,
    /// Of the control under which it was accepted.
    pub generation: u64,
    pub text: String,
    pub steer: bool,
}

/// Any refusal but `OUTCOME_UNKNOWN` means that nothing was done.
#[derive(Debug, Serialize, Deserialize)]
pub struct Respond {
    pub id: u64,
    pub response: Result<Response, Refusal>,
}
call!(Respond, "host.respond", ());

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    Done,
    Catalog(Catalog),
    Session(SessionFacts),
}
