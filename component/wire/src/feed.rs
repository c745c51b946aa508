//! A project at one moment, and the events that follow it.
//!
//! A cursor is good only for the viewer and the filter that it was made for.

use serde::{Deserialize, Serialize};

use crate::claims::ClaimInfo;
use crate::files::Outcome;
use crate::history::Event;
use crate::mail::Record;
use crate::peers::{Peer, Viewer};
use crate::recovery::Held;
use crate::sessions::{Author, Workspace};
use crate::{Push, call};

pub const ITEMS_PER_PAGE_MAX: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    File,
    Conflict,
    Claim,
    Mail,
    /// The states of mail. The log leaves these out, and those of sessions.
    Delivery,
    Session,
}

/// An event must match all that is given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter {
    pub topics: Option<Vec<Topic>>,
    /// Absolute: a file, or a directory for all below it.
    pub path: Option<String>,
    pub session: Option<String>,
}

/// Takes a snapshot, or with `page` goes on with one. Only the latest few are kept: `RESYNC_REQUIRED`.
#[derive(Debug, Serialize, Deserialize)]
pub struct TakeSnapshot {
    pub viewer: Viewer,
    /// For its events and its cursor.
    pub filter: Filter,
    pub page: Option<String>,
    pub limit: usize,
}
call!(TakeSnapshot, "feed.snapshot", Snapshot);

/// Each list goes on from page to page.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub workspace: Workspace,
    /// The newest event that it reflects, and the cursor for those that follow.
    pub watermark: u64,
    pub cursor: String,
    /// Every live session, then the few that went offline last.
    pub sessions: Vec<Peer>,
    pub claims: Vec<ClaimInfo>,
    pub held: Vec<Held>,
    /// The newest of each, oldest first. Mail has only the start of its text.
    pub mail: Vec<Record>,
    pub conflicts: Vec<Event>,
    pub events: Vec<Event>,
    /// How much unread mail the command line has, if the viewer is the person.
    pub inbox: u64,
    pub next: Option<String>,
}

/// Gives the events after a cursor, or with none, the cursor of this moment. One that is too old gets
/// `RESYNC_REQUIRED`. Unless there is `more`, [`Stirred`] is pushed at the project's next event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Follow {
    pub viewer: Viewer,
    pub filter: Filter,
    pub cursor: Option<String>,
}
call!(Follow, "feed.follow", Followed);

#[derive(Debug, Serialize, Deserialize)]
pub struct Followed {
    pub events: Vec<Event>,
    pub watermark: u64,
    pub cursor: String,
    pub more: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Stirred {}

impl Push for Stirred {
    const TOPIC: &'static str = "feed.stirred";
}

/// Records that a session's change was turned away because it overlapped another.
#[derive(Debug, Serialize, Deserialize)]
pub struct NoteConflict {
    pub session: String,
    pub path: String,
    pub with: Option<Author>,
}
call!(NoteConflict, "feed.note_conflict", ());

/// The mutations of one tool call as they stand now. It settles none.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListMutations {
    pub session: String,
    pub call: String,
}
call!(ListMutations, "feed.mutations", Vec<MutationStatus>);

#[derive(Debug, Serialize, Deserialize)]
pub struct MutationStatus {
    pub path: Option<String>,
    /// `None` while it is prepared.
    pub outcome: Option<Outcome>,
}
