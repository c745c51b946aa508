//! Why a request was refused.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::claims::ClaimInfo;

/// A stable error code. Those that begin with `Fs` are dsh's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    InvalidArgument,
    PayloadTooLarge,
    SessionNotFound,
    CrossProjectDenied,
    PermissionRequired,
    MailboxFull,
    ResyncRequired,
    ContextConflict,
    StaleInstance,
    IdempotencyConflict,
    FileBusy,
    StaleFencingToken,
    ReadRequired,
    VersionConflict,
    OperationAborted,
    OutcomeUnknown,
    ResourceRecovering,
    PathNotAllowed,
    UnsupportedAtomicOperation,
    UnmediatedWriteDenied,
    CoordinatorUnavailable,
    StorageError,
    Unauthorized,
    HostIncompatible,
    ClientDenied,
    WorkspaceDenied,
    PresetDenied,
    ModelDenied,
    ResourceDenied,
    ReasoningInvalid,
    InvalidWorkspace,
    InvalidPreset,
    InvalidModel,
    InvalidMessage,
    RunDenied,
    SessionDenied,
    UserControl,
    SessionBusy,
    SessionConfigurationLocked,
    ModelChangeUnavailable,
    NoActiveTask,
    UnsafeSessionPermissions,
    ParentInteractionsDisabled,
    InteractionRunInactive,
    InteractionExpired,
    InteractionAlreadySubmitted,
    InteractionKindMismatch,
    InteractionInvalidResponse,
    InteractionSubmissionFailed,
    InteractionCapacity,
    ClientExists,
    UnknownResource,
    AlreadyOwned,
    HostUnavailable,
    BrokerClosed,
    RequestFailed,
    FsAmbiguousEdit,
    FsEditNotFound,
    FsNotFound,
    FsNotObserved,
    FsNotRegularFile,
    FsNotText,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A refusal: a code for programs, and the cause in one plain clause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{code}: {cause}")]
pub struct Refusal {
    pub code: Code,
    pub cause: String,
    /// With `FILE_BUSY`: the claim in the way. There is none if another write took too long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim: Option<Box<ClaimInfo>>,
}

impl Refusal {
    pub fn new(code: Code, cause: impl Into<String>) -> Self {
        Self { code, cause: cause.into(), claim: None }
    }
}
