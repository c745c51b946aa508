//! The person's calls: who may delegate, and control of the sessions that they use.

use serde::{Deserialize, Serialize};

use super::host::Catalog;
use super::{DelegatedSession, Policy};
use crate::call;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClientRecord {
    #[serde(flatten)]
    pub policy: Policy,
    pub connection_file: String,
}

/// Creates a client or edits one. A field left out keeps its value. A new grant must name something that
/// exists; presets and models are checked only while a host runs.
#[derive(Debug, Serialize, Deserialize)]
pub struct SaveClient {
    pub id: String,
    pub create: bool,
    pub label: Option<String>,
    pub workspaces: Option<Vec<String>>,
    pub presets: Option<Vec<String>>,
    pub models: Option<Vec<String>>,
    pub parent_interactions: Option<bool>,
}
call!(SaveClient, "client.save", ClientRecord);

#[derive(Debug, Serialize, Deserialize)]
pub struct ListClients {}
call!(ListClients, "client.list", Vec<ClientRecord>);

/// Replaces the token, and ends remote access.
#[derive(Debug, Serialize, Deserialize)]
pub struct RotateClient {
    pub id: String,
}
call!(RotateClient, "client.rotate", ClientRecord);

/// Its sessions, tasks and audit records stay.
#[derive(Debug, Serialize, Deserialize)]
pub struct RemoveClient {
    pub id: String,
}
call!(RemoveClient, "client.remove", ());

/// Makes the client's remote file, never over an existing one, and gives its path.
#[derive(Debug, Serialize, Deserialize)]
pub struct AllowRemote {
    pub id: String,
    pub host: String,
}
call!(AllowRemote, "client.remote", String);

/// What the host that takes new tasks offers.
#[derive(Debug, Serialize, Deserialize)]
pub struct HostCatalog {}
call!(HostCatalog, "host.catalog", Catalog);

/// Every client, and each former one that has sessions.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListDelegated {}
call!(ListDelegated, "delegation.sessions", Vec<ClientSessions>);

#[derive(Debug, Serialize, Deserialize)]
pub struct ClientSessions {
    pub id: String,
    pub label: String,
    pub former: bool,
    /// The newest first.
    pub sessions: Vec<DelegatedSession>,
}

/// The sessions whose task is not over, in the order of each directory's queue.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListOpenTasks {}
call!(ListOpenTasks, "delegation.open", Vec<DelegatedSession>);

#[derive(Debug, Serialize, Deserialize)]
pub struct Intervene {
    pub session: String,
    pub intervention: Intervention,
}
call!(Intervene, "delegation.intervene", ());

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intervention {
    Takeover,
    Release,
    Stop,
    /// A stop that takes the person's word for the end of the task, if it has no host, or is still unknown
    /// after an earlier stop.
    Abandon,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Adopt {
    pub session: String,
    pub client: String,
}
call!(Adopt, "delegation.adopt", ());

/// The newest records, oldest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReadAudit {
    pub limit: u32,
}
call!(ReadAudit, "delegation.audit", Vec<AuditRecord>);

#[derive(Debug, Serialize, Deserialize)]
pub struct AuditRecord {
    pub at: u64,
    pub client: String,
    pub action: String,
    pub detail: String,
}
