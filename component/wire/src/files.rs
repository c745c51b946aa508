//! Changing files. Paths are absolute; the writer resolves each to the one resource that it names.

use serde::{Deserialize, Serialize};

use crate::claims::Fence;
use crate::history::Cause;
use crate::sessions::Author;
use crate::{Hash, Splice, call};

/// Names one mutation of one session, for good.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OperationId {
    /// The model's tool call that led to it.
    pub call: String,
    /// Tells apart the mutations of that call.
    pub part: String,
}

/// Creates or replaces a file if it holds what the client expects. The tail has the splices' new bytes.
///
/// A repeat of a committed operation gets the first result, and of an aborted one `OPERATION_ABORTED`.
/// A refusal other than `OUTCOME_UNKNOWN` means that the file is untouched.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Publish {
    pub session: String,
    pub operation: OperationId,
    pub path: String,
    /// `None`: the file must not exist.
    pub expected: Option<Hash>,
    pub splices: Vec<Splice>,
    /// The client's, for a new file and its parents.
    pub umask: u32,
    /// Of the session's claim that covers the path, if it has one.
    #[serde(default)]
    pub fence: Option<Fence>,
    /// Unless it is ordinary, a file that it creates gets the mode that history last saw there.
    #[serde(default)]
    pub cause: Cause,
    /// The branch that the session takes its checkout to be on. Any other gets `VERSION_CONFLICT`.
    #[serde(default)]
    pub branch: Option<String>,
    /// The client has the expected bytes, so a stale answer may use [`FileState::splices`].
    #[serde(default)]
    pub takes_splices: bool,
}
call!(Publish, "file.publish", Publication);

/// Deletes a file under the rules of [`Publish`]. A symbolic link is refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Remove {
    pub session: String,
    pub operation: OperationId,
    pub path: String,
    pub expected: Hash,
    #[serde(default)]
    pub fence: Option<Fence>,
    #[serde(default)]
    pub cause: Cause,
}
call!(Remove, "file.remove", Publication);

/// Moves a file to a free name on its filesystem, under the rules of [`Remove`]. A taken name gets
/// `VERSION_CONFLICT`. The reply describes the creation of `target`; if it is stale, the file at `path`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rename {
    pub session: String,
    pub operation: OperationId,
    pub path: String,
    pub target: String,
    pub expected: Hash,
    /// The client's, for the target's new parents.
    pub umask: u32,
    #[serde(default)]
    pub fence: Option<Fence>,
    #[serde(default)]
    pub target_fence: Option<Fence>,
}
call!(Rename, "file.rename", Publication);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Publication {
    Committed(Committed),
    /// Nothing was written; the tail holds the file's bytes. The client tries again under another id.
    /// So that it cannot be overtaken for ever, it keeps the file's turn until it does, or sends
    /// [`PassTurn`], or a short time passes.
    Stale(FileState),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Committed {
    /// `None`: the file already held these bytes, and nothing was recorded.
    pub change: Option<u64>,
    /// `None`: the file is gone.
    pub hash: Option<Hash>,
}

/// Gives up a turn kept after [`Publication::Stale`].
#[derive(Debug, Serialize, Deserialize)]
pub struct PassTurn {
    pub session: String,
    pub path: String,
}
call!(PassTurn, "file.pass_turn", ());

/// Reads a file that the session means to change, between publications, and refuses a target that
/// [`Publish`] would refuse. The tail of the reply holds its bytes, unless they hash to `known`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Inspect {
    pub session: String,
    pub path: String,
    pub known: Option<Hash>,
}
call!(Inspect, "file.inspect", FileState);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileState {
    /// `None`: there is no file.
    pub hash: Option<Hash>,
    /// Git ignores it, so it may hold secrets.
    pub ignored: bool,
    /// Its latest changes through Shoal, newest first. Where their hashes do not chain, something else wrote.
    pub recent: Vec<ChangeInfo>,
    /// If present, the tail has only the new bytes of these splices, which make the file of the expected version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub splices: Option<Vec<Splice>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangeInfo {
    pub id: u64,
    pub author: Author,
    pub before: Option<Hash>,
    pub after: Option<Hash>,
    /// Where the file went, if this change renamed it.
    pub renamed_to: Option<String>,
}

/// Asks what became of an operation whose reply was lost. It waits for one in flight, and makes sure that one
/// not yet seen never runs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Settle {
    pub session: String,
    pub operation: OperationId,
}
call!(Settle, "operation.settle", Outcome);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Committed(Committed),
    Aborted,
    /// It cannot be proved either way, and the file is held.
    NeedsRecovery {
        reason: String,
    },
}

/// Lists the mutations that earlier runs of the session began for one tool call, once each has settled.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListOperations {
    pub session: String,
    pub call: String,
}
call!(ListOperations, "operation.list", Vec<Operation>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operation {
    pub id: OperationId,
    /// `None` if it was settled before the writer ever saw it.
    pub path: Option<String>,
    pub outcome: Outcome,
}
