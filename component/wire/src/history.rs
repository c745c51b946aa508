//! What happened in a project, and every version of a file that Shoal published or displaced.

use serde::{Deserialize, Serialize};

use crate::feed::Topic;
use crate::mail::{Delivery, Handling, Sender};
use crate::recovery::Choice;
use crate::sessions::{Author, SessionState, TurnEnd};
use crate::{Hash, call};

/// Why a change was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    #[default]
    Ordinary,
    /// An ordinary change that was merged with others which its author had not seen.
    Merged,
    /// It reapplies this change.
    Restore(u64),
    /// It takes this change out.
    Undo(u64),
    /// A person's decision on a held file.
    Recovery,
}

/// One file going from one content to another. A rename is two: a deletion, then a creation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// Rises with each change to a file. It is not an event's id.
    pub id: u64,
    pub path: String,
    /// `None`: there was no file.
    pub before: Option<Hash>,
    /// `None`: the file is gone.
    pub after: Option<Hash>,
    /// The file's permission bits, if known.
    pub mode: Option<u32>,
    pub renamed_to: Option<String>,
    pub renamed_from: Option<String>,
    pub cause: Cause,
    /// Of an outside change: the live sessions whose work was in the file.
    pub affected: Vec<Work>,
}

/// A session's newest change to a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub author: Author,
    pub change: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Rises in the order that events were recorded.
    pub id: u64,
    pub at_unix_ms: u64,
    /// `None`: no session did it.
    pub author: Option<Author>,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Changed(Change),
    Claimed {
        path: String,
        purpose: Option<String>,
    },
    /// The event's author is the one who held it.
    Released {
        path: String,
        how: ClaimEnd,
    },
    Held {
        path: String,
        reason: String,
    },
    Decided {
        path: String,
        choice: Choice,
    },
    /// The author's change was turned away because it overlapped another's.
    Conflict {
        path: String,
        with: Option<Author>,
    },
    /// The event has an author if a session sent it.
    Mailed {
        message: String,
        from: Sender,
        to: String,
        bytes: usize,
        preview: String,
    },
    /// A message's states moved. The event's author is that of its [`Self::Mailed`].
    Delivery {
        message: String,
        to: String,
        delivery: Delivery,
        handling: Handling,
    },
    /// The author's state or title changed.
    Session {
        state: SessionState,
        last_turn: Option<TurnEnd>,
    },
    Announced {
        summary: String,
    },
}

impl EventKind {
    pub fn topic(&self) -> Topic {
        match self {
            Self::Changed(_) | Self::Held { .. } | Self::Decided { .. } => Topic::File,
            Self::Claimed { .. } | Self::Released { .. } => Topic::Claim,
            Self::Conflict { .. } => Topic::Conflict,
            Self::Mailed { .. } => Topic::Mail,
            Self::Delivery { .. } => Topic::Delivery,
            Self::Session { .. } | Self::Announced { .. } => Topic::Session,
        }
    }

    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Changed(Change { path, .. })
            | Self::Claimed { path, .. }
            | Self::Released { path, .. }
            | Self::Held { path, .. }
            | Self::Decided { path, .. }
            | Self::Conflict { path, .. } => Some(path),
            Self::Mailed { .. } | Self::Delivery { .. } | Self::Session { .. } | Self::Announced { .. } => {
                None
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimEnd {
    Released,
    /// Its owner's turn or run ended.
    OwnerDone,
    Expired,
    Broken,
}

/// One page of events. Without `path` and `session` they are those of the project that holds `directory`.
/// A file or a session has one history, so with either the page holds its events in whichever project.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Log {
    pub directory: String,
    /// Absolute: a file, or a directory for all below it.
    pub path: Option<String>,
    pub session: Option<String>,
    /// Only [`EventKind::Changed`].
    pub changes_only: bool,
    pub page: Page,
    /// At most [`EVENTS_PER_PAGE_MAX`](crate::limits::EVENTS_PER_PAGE_MAX).
    pub limit: usize,
}
call!(Log, "history.log", Events);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Page {
    /// Newest first.
    #[default]
    Newest,
    /// Those older than this event, newest first.
    Before(u64),
    /// Those newer than this event, oldest first. `After(0)` starts at the beginning.
    After(u64),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Events {
    pub events: Vec<Event>,
    /// The page that follows, if there are more events now.
    pub next: Option<Page>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Before,
    After,
}

/// Gives a change's event, and in the tail the bytes of one side: none if there was no file on that side.
/// A change that history does not hold gets `INVALID_ARGUMENT`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReadChange {
    pub change: u64,
    pub side: Side,
}
call!(ReadChange, "history.read", Event);

/// Erases the history of a file, or of all below a directory, and counts the changes that went.
#[derive(Debug, Serialize, Deserialize)]
pub struct Forget {
    pub path: String,
}
call!(Forget, "history.forget", u64);
