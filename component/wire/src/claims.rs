//! Holding files and directories against other sessions' changes.
//!
//! Claims live in the writer's memory. One ends when it is released or broken, when its life runs out, when
//! its owner reports that it is idle, when its owner's run ends, and when the writer does.

use serde::{Deserialize, Serialize};

use crate::files::OperationId;
use crate::sessions::Author;
use crate::{Push, call};

/// Names one grant. A later grant always compares greater, also across restarts of the writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fence {
    pub epoch: u64,
    pub counter: u64,
}

/// A claim as others see it. It covers its path and everything below it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaimInfo {
    pub path: String,
    pub holder: Author,
    pub purpose: Option<String>,
}

/// Claims all of the absolute paths or none. They need not exist. A repeat of a granted operation gets the
/// first result, and no longer life. Claiming one's own path again supersedes its earlier fence.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub session: String,
    pub operation: OperationId,
    pub paths: Vec<String>,
    pub purpose: Option<String>,
}
call!(Claim, "claim.take", Claimed);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claimed {
    Granted {
        /// The real paths, in the order asked.
        paths: Vec<String>,
        fence: Fence,
        /// How long they last without a [`Renew`].
        ttl_ms: u64,
    },
    /// The claims in the way.
    Busy(Vec<ClaimInfo>),
}

/// Gives the session's live claims a new life, and lists their paths. Claims in a standoff, where each
/// holder has been turned away by the next, are listed but left to run out.
#[derive(Debug, Serialize, Deserialize)]
pub struct Renew {
    pub session: String,
}
call!(Renew, "claim.renew", Vec<String>);

/// Ends the session's own claims at or below `paths`, or all of them, and lists those that ended.
/// A repeat gets the first result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Release {
    pub session: String,
    pub operation: OperationId,
    pub paths: Option<Vec<String>>,
}
call!(Release, "claim.release", Vec<String>);

/// A person ends claims, whoever holds them.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BreakClaim {
    /// Those that cover the path or lie below it.
    Path(String),
    /// All of the session's. Its files also leave [play](crate::play).
    Session(String),
}
call!(BreakClaim, "claim.break", Vec<ClaimInfo>);

/// Lists the claims that bind the session: those of its project, or in or above its workspace, that neither it
/// nor a session that it works for holds. It is answered from memory.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListClaims {
    pub session: String,
}
call!(ListClaims, "claim.list", Vec<ClaimInfo>);

/// Tells `session` that its claim on `path` turned `peer` away.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocked {
    pub session: String,
    pub path: String,
    pub peer: Author,
}

impl Push for Blocked {
    const TOPIC: &'static str = "claim.blocked";
}
