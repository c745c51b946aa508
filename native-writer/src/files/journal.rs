//! The record of a mutation: a durable intent before the file is touched, and an outcome after.
//!
//! The steps are types: [`prepare`] gives a [`Prepared`], which alone can become [`Switched`], which alone can
//! commit.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};
use shoal_wire::files::{Committed, OperationId, Outcome};
use shoal_wire::history::{Cause, Change};
use shoal_wire::{Code, Hash, Refusal};

use super::content::Content;
use super::holds;
use super::locked::{Locked, Present};
use crate::history::{self, Sighting};
use crate::os::FileId;
use crate::refusal::{Result, at_path, check_operation, refuse};
use crate::sessions::{self, Session};
use crate::store::{self, Db, Json, Pending};
use crate::writer::Writer;
use crate::{clock, failpoints};

#[derive(Clone, PartialEq)]
pub struct Key {
    pub session: String,
    pub operation: OperationId,
}

impl Key {
    pub fn columns(&self) -> [&str; 3] {
        [&self.session, &self.operation.call, &self.operation.part]
    }
}

/// A client's request for one mutation.
#[derive(Clone)]
pub struct Order {
    pub key: Key,
    incarnation: u64,
    /// Tells a repeat from another request under the same id.
    pub digest: Hash,
    pub cause: Cause,
    journaled: Arc<AtomicBool>,
}

impl Order {
    pub fn new(
        session: &Session,
        operation: &OperationId,
        cause: Cause,
        request: &impl Serialize,
        tail: &[u8],
    ) -> Result<Self> {
        check_operation(operation)?;
        let request = serde_json::to_vec(request).expect("wire types serialize");
        let key = Key { session: session.id.clone(), operation: operation.clone() };
        let digest = super::content::hash_pieces(&[&request, tail]);
        Ok(Self { key, incarnation: session.incarnation, digest, cause, journaled: Arc::default() })
    }

    /// Whether the journal took the id from this very request.
    pub fn is_journaled(&self) -> bool {
        self.journaled.load(Ordering::Acquire)
    }

    /// A change to `path`, which gets its id when it is journaled.
    pub fn change(&self, path: &str, before: Option<Hash>, after: Option<Hash>, mode: u32) -> Change {
        Change { cause: self.cause, ..history::plain_change(path, before, after, Some(mode)) }
    }

    fn insert(
        &self,
        db: &Db,
        path: &str,
        intent: Option<&Intent>,
        outcome: Option<&Outcome>,
    ) -> store::Result<u64> {
        sessions::check_incarnation(db, &self.key.session, self.incarnation)?;
        let ([session, call, part], at) = (self.key.columns(), clock::unix_ms());
        let inserted = db.run(
            "INSERT INTO operations (session, call, part, incarnation, at, digest, path, intent, outcome)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            params![
                session,
                call,
                part,
                self.incarnation,
                at,
                self.digest.0,
                path,
                intent.map(Json),
                outcome.map(Json)
            ],
        )?;
        if inserted == 0 {
            return Err(Refusal::new(Code::IdempotencyConflict, "this operation's id has been used").into());
        }
        self.journaled.store(true, Ordering::Release);
        Ok(at)
    }
}

/// What a mutation is about to do, with the identities by which recovery can tell whether it did.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Plan {
    Create { staging: String, staged: FileId },
    Replace { staging: String, staged: FileId, old: FileId },
    Remove { staging: String, old: FileId },
    Rename { old: FileId },
}

impl Plan {
    /// A name in the directory of the first change.
    pub fn staging(&self) -> Option<&str> {
        match self {
            Self::Create { staging, .. } | Self::Replace { staging, .. } | Self::Remove { staging, .. } => {
                Some(staging)
            }
            Self::Rename { .. } => None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Intent {
    pub plan: Plan,
    /// Each with its project. There is one, or a rename's two.
    pub changes: Vec<(String, Change)>,
    /// The outside change that keeps a save which this mutation pushed aside.
    pub displaced: Option<u64>,
    /// The staged file was whole and in place, so any other content in it is a save, not a torn write.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_in_place: bool,
}

/// An operation that is prepared or held.
#[derive(Clone)]
pub struct Entry {
    pub key: Key,
    pub at: u64,
    pub intent: Intent,
}

impl Entry {
    pub fn changes(&self) -> impl DoubleEndedIterator<Item = &Change> {
        self.intent.changes.iter().map(|(_, change)| change)
    }

    pub fn first(&self) -> &Change {
        &self.intent.changes[0].1
    }

    pub fn committed(&self) -> Committed {
        let last = self.changes().next_back().expect("there is a change");
        Committed { change: Some(last.id), hash: last.after }
    }

    /// Stores the outcome. Only a held operation keeps its intent.
    pub fn conclude(&self, db: &Db, outcome: &Outcome) -> store::Result<()> {
        let intent = matches!(outcome, Outcome::NeedsRecovery { .. }).then_some(Json(&self.intent));
        let [session, call, part] = self.key.columns();
        let sql = "UPDATE operations SET outcome = ?, intent = ? WHERE session = ? AND call = ? AND part = ?";
        db.run(sql, params![Json(outcome), intent, session, call, part]).map(drop)
    }

    /// The changes are on disk.
    pub fn commit(self: &Arc<Self>, writer: &'static Writer) {
        let entry = self.clone();
        writer.store.insist(move |db| {
            for (project, change) in &entry.intent.changes {
                history::record_change(db, project, Some(&entry.key.session), entry.at, change)?;
            }
            entry.conclude(db, &Outcome::Committed(entry.committed()))
        });
        self.changes().for_each(|change| writer.change_committed(&self.key.session, change));
    }

    /// The files are untouched.
    pub fn abort(self: &Arc<Self>, writer: &Writer) {
        let entry = self.clone();
        writer.store.insist(move |db| entry.conclude(db, &Outcome::Aborted));
    }
}

/// Each with the reason that it is held, if it is.
pub fn open_entries(db: &Db) -> store::Result<Vec<(Entry, Option<String>)>> {
    let read = |row: &Row| {
        let key =
            Key { session: row.get(0)?, operation: OperationId { call: row.get(1)?, part: row.get(2)? } };
        let reason = match Json::optional_at(row, 5)? {
            Some(Outcome::NeedsRecovery { reason }) => Some(reason),
            _ => None,
        };
        Ok((Entry { key, at: row.get(3)?, intent: Json::at(row, 4)? }, reason))
    };
    db.all(
        "SELECT session, call, part, at, intent, outcome FROM operations WHERE intent IS NOT NULL",
        [],
        read,
    )
}

/// The changes of open operations, whose ids are taken and whose versions history must keep.
pub fn versions_in_use(db: &Db) -> store::Result<Vec<Change>> {
    Ok(open_entries(db)?.into_iter().flat_map(|(entry, _)| entry.intent.changes).map(|(_, it)| it).collect())
}

/// Records that the file already held what was asked for.
pub fn commit_unchanged(file: &Locked, order: &Order, hash: Hash) -> Result<Committed> {
    let (order, path) = (order.clone(), file.target.path.clone());
    let committed = Committed { change: None, hash: Some(hash) };
    let outcome = Outcome::Committed(committed.clone());
    file.writer.store.transact(move |db| order.insert(db, &path, None, Some(&outcome))).wait()?;
    Ok(committed)
}

/// One file's part in a mutation.
pub struct Step {
    found: Sighting,
    change: Change,
}

impl Step {
    pub fn new(file: &Locked, old: Option<&Present>, change: Change) -> Self {
        let content: Option<(Content, u32)> = old.map(|old| (old.content.clone(), old.stat.mode));
        Self { found: Sighting::new(file.writer, &file.target.project, &file.target.path, content), change }
    }
}

/// Queues the intent, with the versions that make the mutation restorable. `keep_new` stores the new ones.
pub fn prepare(
    writer: &'static Writer,
    order: &Order,
    plan: Plan,
    steps: Vec<Step>,
    keep_new: impl FnOnce(&Db) -> store::Result<()> + Send + 'static,
) -> Preparing {
    let order = order.clone();
    let journaled = writer.store.transact(move |db| {
        let mut changes = Vec::new();
        for Step { found, change } in steps {
            found.keep(db, writer)?;
            changes.push((found.project, Change { id: writer.history.next_change(), ..change }));
        }
        keep_new(db)?;
        let intent = Intent { plan, changes, displaced: None, was_in_place: false };
        let at = order.insert(db, &intent.changes[0].1.path, Some(&intent), None)?;
        Ok(Entry { key: order.key, at, intent })
    });
    Preparing { writer, journaled }
}

pub struct Preparing {
    writer: &'static Writer,
    journaled: Pending<Entry>,
}

impl Preparing {
    pub fn wait(self) -> Result<Prepared> {
        // A full disk needs back at once what the intent's copies took.
        let entry =
            Arc::new(self.journaled.wait().inspect_err(|_| drop(history::sweep_copies(self.writer)))?);
        failpoints::pass("journaled");
        Ok(Prepared { writer: self.writer, entry })
    }
}

/// The intent is durable, and the files are untouched.
pub struct Prepared {
    writer: &'static Writer,
    entry: Arc<Entry>,
}

/// The files have changed, but that is neither checked nor durable.
pub struct Switched(Prepared);

impl Prepared {
    pub fn abort(self) {
        self.entry.abort(self.writer);
        // The staging file is evidence until this is recorded. If it cannot be now, it will be.
        self.writer.store.catch_up();
    }

    /// Makes the one atomic change, if the files are `as_read`. `None`: they were not, and it is aborted.
    pub fn switch(
        self,
        as_read: impl Fn() -> Result<bool>,
        act: impl FnOnce() -> io::Result<()>,
    ) -> Result<Option<Switched>> {
        let untouched = match as_read() {
            Ok(true) => match failpoints::at("switch").and_then(|()| act()) {
                Ok(()) => return Ok(Some(Switched(self))),
                Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => {
                    Ok(None)
                }
                Err(error) if as_read() == Ok(true) => Err(at_path(&self.entry.first().path)(error)),
                Err(error) => return self.doubt(&error),
            },
            Ok(false) => Ok(None),
            Err(refusal) => Err(refusal),
        };
        self.abort();
        untouched
    }

    fn doubt<T>(self, error: &io::Error) -> Result<T> {
        let reason =
            format!("{} may have changed, but that cannot be confirmed: {error}", self.entry.first().path);
        holds::hold_for_retry(self.writer, self.entry, &reason);
        refuse(Code::OutcomeUnknown, reason)
    }
}

impl Switched {
    /// Call it before the staged file goes back under the staging name, where recovery would discard it.
    pub fn note_was_in_place(&mut self) -> io::Result<()> {
        let Self(Prepared { writer, entry }) = self;
        Arc::make_mut(entry).intent.was_in_place = true;
        let entry = entry.clone();
        let noted = writer.store.transact(move |db| {
            let [session, call, part] = entry.key.columns();
            let sql = "UPDATE operations SET intent = ? WHERE session = ? AND call = ? AND part = ?";
            db.run(sql, params![Json(&entry.intent), session, call, part])
        });
        noted.wait().map(drop).map_err(io::Error::other)
    }

    /// `check_and_sync` looks at what was displaced, takes the change back if that is not what was read, and
    /// makes the result durable. It returns whether the change stands; if not, this returns `None`.
    /// The outcome's record is queued, not waited for.
    pub fn confirm(
        mut self,
        check_and_sync: impl FnOnce(&mut Self) -> io::Result<bool>,
    ) -> Result<Option<Committed>> {
        let stands = failpoints::at("check").and_then(|()| check_and_sync(&mut self));
        let Self(prepared) = self;
        failpoints::pass("record");
        match stands {
            Ok(true) => {
                prepared.entry.commit(prepared.writer);
                Ok(Some(prepared.entry.committed()))
            }
            Ok(false) => {
                prepared.abort();
                Ok(None)
            }
            Err(error) => prepared.doubt(&error),
        }
    }
}
