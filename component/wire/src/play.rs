//! Files in play: those that live sessions have changed, which a shell or an editor could take from them.

use serde::{Deserialize, Serialize};

use crate::call;
use crate::history::{Change, Work};

/// Looks at the files in play in the session's workspace, and at its own elsewhere. What changed outside Shoal
/// goes into history as a change with no author.
#[derive(Debug, Serialize, Deserialize)]
pub struct Survey {
    pub session: String,
    /// An earlier reply's `newest_event`. `None` asks only for what this call finds.
    pub since: Option<u64>,
}
call!(Survey, "play.survey", Surveyed);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Surveyed {
    /// Outside changes to files in play, whoever found them, oldest first. See [`Change::affected`].
    pub outside: Vec<Change>,
    pub newest_event: u64,
    /// The branch's short name, or the commit if HEAD is detached. `None` outside Git.
    pub branch: Option<String>,
}

/// Lists the outside changes since the session's newest change to each of its files that it has not been told of,
/// as when it was offline. Each names the session as affected.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListMissed {
    pub session: String,
}
call!(ListMissed, "play.list_missed", Vec<Change>);

/// The session has been told of the outside changes up to this event. It waits for no flush.
#[derive(Debug, Serialize, Deserialize)]
pub struct MarkTold {
    pub session: String,
    pub through: u64,
}
call!(MarkTold, "play.mark_told", ());

/// Lists the work in the session's workspace of other live sessions, leaving out those that it works for
/// and those that work for it.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListPlay {
    pub session: String,
}
call!(ListPlay, "play.list", Vec<InPlay>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InPlay {
    pub path: String,
    pub work: Work,
    /// Its author is in the middle of a turn.
    pub running: bool,
    /// The file as it is now is known to be in a commit, so Git has nothing here to discard.
    pub committed: bool,
    /// Git's index lists it.
    pub tracked: bool,
    pub ignored: bool,
}
