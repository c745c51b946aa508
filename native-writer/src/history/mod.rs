//! The log of events, and the versions of files that its changes name.

mod copies;
mod log;
mod retention;
mod selection;
mod thinning;
mod versions;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rusqlite::params;
use shoal_wire::Hash;
use shoal_wire::files::ChangeInfo;
use shoal_wire::history::{Cause, Change, EventKind, Work};
use shoal_wire::sessions::Author;

pub use copies::sweep as sweep_copies;
pub use log::{AUTHORS, SELECT, event};
pub use retention::{count_growth, prune_if_due};
pub use versions::splices_between;

use crate::files::{self, Content};
use crate::router::Router;
use crate::store::{Db, Json, Result, Store, hash_at};
use crate::writer::Writer;
use crate::{clock, feed, refusal};

const RECENT_MAX: usize = 32;

pub struct History {
    last_change: AtomicU64,
    schedule: retention::Schedule,
    copies: copies::Copies,
}

impl History {
    pub fn open(store: &Store, state_dir: &Path) -> refusal::Result<Self> {
        let last_change = store.read(|db| {
            let recorded =
                db.first("SELECT seq FROM sqlite_sequence WHERE name = 'changes'", [], |row| row.get(0))?;
            Ok(files::versions_in_use(db)?.iter().map(|change| change.id).chain(recorded).max().unwrap_or(0))
        });
        let copies = copies::Copies::new(state_dir);
        Ok(Self { last_change: last_change.wait()?.into(), schedule: Default::default(), copies })
    }

    /// A change has its id from its intent on, so that the reply need not wait for its record.
    pub fn next_change(&self) -> u64 {
        self.last_change.fetch_add(1, Ordering::Relaxed) + 1
    }
}

pub fn register(router: &mut Router) {
    router.on(log::log);
    router.on_with_tail(log::read_change);
    router.on(retention::forget);
}

/// Appends an event to the log, and returns its id.
pub fn record(
    db: &Db,
    project: &str,
    session: Option<&str>,
    path: Option<&str>,
    at: u64,
    kind: &EventKind,
) -> Result<u64> {
    let change = if let EventKind::Changed(change) = kind { Some(change.id) } else { None };
    let sql =
        "INSERT INTO events (at, project, session, path, change, kind, topic) VALUES (?, ?, ?, ?, ?, ?, ?)";
    feed::stir(project);
    db.insert(sql, params![at, project, session, path, change, Json(kind), Json(kind.topic())])
}

pub fn newest_event(db: &Db) -> Result<u64> {
    Ok(db.first("SELECT seq FROM sqlite_sequence WHERE name = 'events'", [], |row| row.get(0))?.unwrap_or(0))
}

/// Every change to a file, by anyone, is recorded here. Its versions must have been kept.
pub fn record_change(db: &Db, project: &str, session: Option<&str>, at: u64, change: &Change) -> Result<()> {
    // The benchmark leaves history out, to measure what it costs.
    if crate::failpoints::skips("history") {
        return Ok(());
    }
    let event = record(db, project, session, Some(&change.path), at, &EventKind::Changed(change.clone()))?;
    let (before, after) = (change.before.map(|hash| hash.0), change.after.map(|hash| hash.0));
    let sql = "INSERT INTO changes (id, event, path, before, after) VALUES (?, ?, ?, ?, ?)";
    db.run(sql, params![change.id, event, change.path, before, after]).map(drop)
}

/// A change that has no id yet.
pub fn plain_change(path: &str, before: Option<Hash>, after: Option<Hash>, mode: Option<u32>) -> Change {
    let (path, cause, affected) = (path.into(), Cause::Ordinary, Vec::new());
    Change { id: 0, path, before, after, mode, renamed_to: None, renamed_from: None, cause, affected }
}

/// The change in a column that holds the `kind` of a change's event.
pub fn change_at(row: &rusqlite::Row, column: usize) -> rusqlite::Result<Change> {
    match Json::at(row, column)? {
        EventKind::Changed(change) => Ok(change),
        _ => Err(rusqlite::Error::InvalidColumnIndex(column)),
    }
}

/// What the file's newest change left. The outer `None`: it has no history.
pub fn last_hash(db: &Db, path: &str) -> Result<Option<Option<Hash>>> {
    db.first("SELECT after FROM changes WHERE path = ? ORDER BY id DESC LIMIT 1", [path], |row| {
        hash_at(row, 0)
    })
}

pub fn last_mode(db: &Db, path: &str) -> Result<Option<u32>> {
    let sql = "SELECT kind ->> '$.changed.mode' AS mode FROM events
               WHERE path = ? AND mode IS NOT NULL ORDER BY id DESC LIMIT 1";
    db.first(sql, [path], |row| row.get(0))
}

/// Sessions' latest changes to a file, newest first.
pub fn recent(db: &Db, path: &str) -> Result<Vec<ChangeInfo>> {
    let sql = "SELECT events.kind, session, title
               FROM events INDEXED BY events_by_path JOIN sessions ON sessions.id = session
               WHERE path = ? AND change IS NOT NULL ORDER BY events.id DESC LIMIT ?";
    db.all(sql, params![path, RECENT_MAX], |row| {
        let Change { id, before, after, renamed_to, .. } = change_at(row, 0)?;
        Ok(ChangeInfo {
            id,
            author: Author { session: row.get(1)?, title: row.get(2)? },
            before,
            after,
            renamed_to,
        })
    })
}

/// A file as it was found, which may not be as history last knew it.
#[derive(Clone)]
pub struct Sighting {
    pub project: String,
    pub path: String,
    /// With its mode.
    pub content: Option<(Content, u32)>,
    affected: Vec<Work>,
}

impl Sighting {
    pub fn new(writer: &Writer, project: &str, path: &str, content: Option<(Content, u32)>) -> Self {
        let affected = writer.play.affected(&writer.sessions, path, content.as_ref().map(|(it, _)| it.hash));
        Self { project: project.into(), path: path.into(), content, affected }
    }

    pub fn hash(&self) -> Option<Hash> {
        self.content.as_ref().map(|(content, _)| content.hash)
    }

    /// Keeps the content, and records an outside change if history says that the file holds something else.
    pub fn keep(&self, db: &Db, writer: &Writer) -> Result<()> {
        match last_hash(db, &self.path)? {
            Some(last) if last != self.hash() => self.record(db, writer, last).map(drop),
            _ => self.keep_content(db, writer),
        }
    }

    /// Records that something outside Shoal turned `before` into this, and returns the change's id.
    pub fn record(&self, db: &Db, writer: &Writer, before: Option<Hash>) -> Result<u64> {
        self.keep_content(db, writer)?;
        let plain =
            plain_change(&self.path, before, self.hash(), self.content.as_ref().map(|(_, mode)| *mode));
        let change = Change { id: writer.history.next_change(), affected: self.affected.clone(), ..plain };
        record_change(db, &self.project, None, clock::unix_ms(), &change)?;
        Ok(change.id)
    }

    fn keep_content(&self, db: &Db, writer: &Writer) -> Result<()> {
        let Some((content, _)) = &self.content else { return Ok(()) };
        writer.history.keep_found(db, &self.path, content)
    }
}
