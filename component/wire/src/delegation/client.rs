//! A delegating client's calls. Its token alone says who it is, anew at every call.

use serde::{Deserialize, Serialize};

use super::host::{Catalog, HostInfo, SessionFacts};
use super::{DelegatedSession, Policy, Prompt, Resources, Task};
use crate::{Hash, call};

/// The file in which a client's token is kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionFile {
    pub client: String,
    pub token: String,
    pub state_dir: String,
}

/// The file that lets a client be served over HTTP. Its name is the connection file's with this extension.
pub const REMOTE_EXTENSION: &str = "remote.json";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteFile {
    pub host: String,
    pub bearer: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Identify {
    pub token: String,
}
call!(Identify, "client.identify", (Policy, Option<HostInfo>));

/// Asks the host that would take a task, in a new session or in this one, what it offers now.
#[derive(Debug, Serialize, Deserialize)]
pub struct Survey {
    pub token: String,
    pub session: Option<String>,
}
call!(Survey, "client.survey", Offer);

#[derive(Debug, Serialize, Deserialize)]
pub struct Offer {
    pub policy: Policy,
    /// The granted workspaces that exist.
    pub workspaces: Vec<String>,
    pub host: HostInfo,
    pub catalog: Catalog,
    /// The session, if the host has made it yet.
    pub session: Option<SessionFacts>,
}

/// Names one request of a client, and tells a repeat from another request under the same id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequestKey {
    pub id: String,
    pub digest: Hash,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StartTask {
    pub token: String,
    pub request: RequestKey,
    pub text: String,
    pub title: String,
    pub resources: Resources,
    pub session: Option<String>,
    /// Where a new session goes.
    pub host: HostInfo,
}
call!(StartTask, "task.start", Task);

/// The task that this request started, if any.
#[derive(Debug, Serialize, Deserialize)]
pub struct FindTask {
    pub token: String,
    pub request: RequestKey,
}
call!(FindTask, "task.find", Option<Task>);

#[derive(Debug, Serialize, Deserialize)]
pub struct GetTask {
    pub token: String,
    pub run_id: String,
}
call!(GetTask, "task.get", Task);

#[derive(Debug, Serialize, Deserialize)]
pub struct CancelTask {
    pub token: String,
    pub run_id: String,
}
call!(CancelTask, "task.cancel", ());

/// The newest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListOwnSessions {
    pub token: String,
}
call!(ListOwnSessions, "client.sessions", Vec<DelegatedSession>);

/// Extra input for the task that a session is executing. It is recorded, then forwarded once.
#[derive(Debug, Serialize, Deserialize)]
pub struct SendInput {
    pub token: String,
    pub request: RequestKey,
    pub session: String,
    pub text: String,
    pub steer: bool,
}
call!(SendInput, "task.input", InputReceipt);

#[derive(Debug, Serialize, Deserialize)]
pub struct InputReceipt {
    pub message_id: String,
    /// Otherwise nobody knows.
    pub accepted: bool,
}

/// The prompts that the client may answer, and their session. With a `request_id`: that one, or why not.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListPrompts {
    pub token: String,
    pub run_id: String,
    pub request_id: Option<String>,
}
call!(ListPrompts, "task.prompts", (String, Vec<Prompt>));

/// It is recorded, then forwarded once.
#[derive(Debug, Serialize, Deserialize)]
pub struct AnswerPrompt {
    pub token: String,
    pub run_id: String,
    pub request_id: String,
    pub user_reply: String,
    /// JSON, as the host takes it.
    pub answer: String,
}
call!(AnswerPrompt, "task.answer", ());
