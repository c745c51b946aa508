//! Files that are held because a mutation's outcome cannot be proved.

use serde::{Deserialize, Serialize};

use crate::files::OperationId;
use crate::sessions::Author;
use crate::{Hash, call};

/// Lists what is held in the project that holds a directory, or below that directory's root.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListHeld {
    pub directory: String,
}
call!(ListHeld, "recovery.list", Vec<Held>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Held {
    pub author: Author,
    pub operation: OperationId,
    pub at_unix_ms: u64,
    pub reason: String,
    /// One file, or a rename's source and target.
    pub files: Vec<HeldFile>,
    /// The change in history whose `after` is someone else's save that the mutation pushed aside.
    pub displaced: Option<u64>,
}

/// Each hash is `None` for no file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldFile {
    pub path: String,
    pub before: Option<Hash>,
    pub intended: Option<Hash>,
    pub now: Option<Hash>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    /// Leave what is there.
    Keep,
    /// Put back what was there before the mutation.
    Before,
    /// Put in place what the mutation meant to leave.
    Intended,
}

/// Tells whether a choice would leave a file at a held path, and gives that file's bytes in the tail.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReadHeld {
    pub path: String,
    pub choice: Choice,
}
call!(ReadHeld, "recovery.read", bool);

/// Records a person's decision, ends the hold, and carries the decision out as ordinary changes of `session`,
/// whose ids it lists. The held operation counts as committed if the files were as it intended, else aborted.
#[derive(Debug, Serialize, Deserialize)]
pub struct Decide {
    pub session: String,
    /// [`Held::files`], as the person saw them. If a file has changed since: `VERSION_CONFLICT`.
    pub seen: Vec<HeldFile>,
    pub choice: Choice,
    pub umask: u32,
}
call!(Decide, "recovery.decide", Vec<u64>);
