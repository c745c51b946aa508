//! Keeping history within its age and size. Work is set off by use, never by a timer, and goes in small jobs.

use std::collections::{BTreeSet, BinaryHeap};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use shoal_wire::history::Forget;

use super::selection::{AT_OR_BELOW, below};
use super::thinning::{bytes_of, collect_garbage, thin_out};
use super::{copies, last_hash, newest_event};
use crate::refusal::Result;
use crate::router::Request;
use crate::store::upkeep::{self, ROWS_PER_JOB, shrink};
use crate::store::{self, Db};
use crate::writer::Writer;
use crate::{clock, delegation, failpoints, identity, mail, sessions};

const DAY_MS: u64 = 86_400_000;
const PRUNE_EVERY_MS: u64 = DAY_MS / 24;

/// Pruning runs when this share of the limit has been added, and leaves as much free.
const SLACK_DIVISOR: u64 = 8;

/// About what a change's rows and their indexes take.
pub const CHANGE_BYTES: u64 = 1_000;

#[derive(Default)]
pub struct Schedule {
    added_bytes: AtomicU64,
    pruned_at: AtomicU64,
    running: AtomicBool,
}

impl Schedule {
    pub fn count(&self, bytes: usize) {
        self.added_bytes.fetch_add(bytes as u64 + CHANGE_BYTES, Relaxed);
    }

    fn is_due(&self, limit_bytes: u64) -> bool {
        self.added_bytes.load(Relaxed) >= limit_bytes / SLACK_DIVISOR
            || self.pruned_at.load(Relaxed).abs_diff(clock::unix_ms()) >= PRUNE_EVERY_MS
    }
}

/// For what is stored beside the versions of files.
pub fn count_growth(writer: &'static Writer, bytes: usize) {
    writer.history.schedule.count(bytes);
    prune_if_due(writer);
}

pub fn prune_if_due(writer: &'static Writer) {
    let schedule = &writer.history.schedule;
    if !schedule.is_due(writer.config.history_limit_bytes) || schedule.running.swap(true, Relaxed) {
        return;
    }
    schedule.added_bytes.store(0, Relaxed);
    schedule.pruned_at.store(clock::unix_ms(), Relaxed);
    drop(writer.offload(move || {
        failpoints::pass("prune");
        let pruned = prune_by_age(writer).and_then(|()| prune_by_size(writer));
        let pruned = pruned.and_then(|()| shrink(writer)).and_then(|()| copies::sweep(writer));
        if let (Err(refusal), Ok(_)) = (pruned, writer.accept_work()) {
            crate::log::note(format_args!("history was not pruned: {refusal}"));
        }
        failpoints::notice("pruned");
        schedule.running.store(false, Relaxed);
        // What was added meanwhile found it running.
        prune_if_due(writer);
        Ok(())
    }));
}

fn prune_by_age(writer: &'static Writer) -> Result<()> {
    let cutoff = clock::unix_ms().saturating_sub(writer.config.history_days * DAY_MS);
    mail::prune(writer, cutoff)?;
    delegation::prune(writer, cutoff)?;
    let (mut touched, mut any_expired) = (BTreeSet::new(), false);
    while let Some(paths) = upkeep::change(writer, move |db| expire_events(db, cutoff))? {
        touched.extend(paths);
        any_expired = true;
    }
    // An index of operations by age would slow every edit, so they are all looked at, but only when some of the
    // events around them have expired.
    let mut next = any_expired.then(Default::default);
    while let Some(after) = next {
        let paths;
        (paths, next) = upkeep::change(writer, move |db| expire_operations(db, after, cutoff))?;
        // An aborted operation has versions but no change.
        touched.extend(paths);
    }
    while upkeep::change(writer, move |db| sessions::prune(db, writer, cutoff))? {}
    touched.iter().try_for_each(|path| collect_garbage(writer, path))?;
    if any_expired { collect_orphans(writer) } else { Ok(()) }
}

/// A writer that ended while it pruned may have left a file with versions, and no change to lead to them.
fn collect_orphans(writer: &Writer) -> Result<()> {
    each_file(writer, String::new(), None, |path| {
        let asked = path.to_owned();
        match upkeep::read(writer, move |db| last_hash(db, &asked))? {
            Some(_) => Ok(()),
            None => collect_garbage(writer, path),
        }
    })
}

/// Deletes some, and gives the paths of the changes among them. `None`: there were none.
fn expire_events(db: &Db, cutoff: u64) -> store::Result<Option<Vec<String>>> {
    let sql = "SELECT id, iif(change, path, NULL) FROM (SELECT id, at, change, path FROM events ORDER BY id LIMIT ?)
               WHERE at < ?";
    let expired: Vec<(u64, Option<String>)> =
        db.all(sql, (ROWS_PER_JOB, cutoff), |row| Ok((row.get(0)?, row.get(1)?)))?;
    let (events, paths): (Vec<_>, Vec<_>) = expired.into_iter().unzip();
    delete_events(db, &events)?;
    Ok((!events.is_empty()).then(|| paths.into_iter().flatten().collect()))
}

type OperationKey = (String, String, String);

/// Deletes the expired among the next few. Gives their paths, and where to go on.
fn expire_operations(
    db: &Db,
    (session, call, part): OperationKey,
    cutoff: u64,
) -> store::Result<(Vec<String>, Option<OperationKey>)> {
    let sql = "SELECT session, call, part, at < ? AND intent IS NULL, path FROM operations
               WHERE (session, call, part) > (?, ?, ?) ORDER BY session, call, part LIMIT ?";
    let found: Vec<(OperationKey, bool, Option<String>)> =
        db.all(sql, (cutoff, session, call, part, ROWS_PER_JOB), |row| {
            Ok(((row.get(0)?, row.get(1)?, row.get(2)?), row.get(3)?, row.get(4)?))
        })?;
    let (next, mut paths) = (found.last().map(|(key, ..)| key.clone()), Vec::new());
    for (key, _, path) in found.into_iter().filter(|(_, expired, _)| *expired) {
        db.run("DELETE FROM operations WHERE session = ? AND call = ? AND part = ?", key)?;
        paths.extend(path);
    }
    Ok((paths, next))
}

/// For pruning. A follower that has not read them will be told that it missed something.
pub fn delete_events(db: &Db, events: &[u64]) -> store::Result<()> {
    db.run("UPDATE writer SET pruned_event = ?1 WHERE pruned_event < ?1", [events.iter().max()])?;
    events.iter().try_for_each(|event| erase_event(db, *event).map(drop))
}

/// Gives how many changes went with it.
fn erase_event(db: &Db, event: u64) -> store::Result<usize> {
    let changes =
        db.run("DELETE FROM changes WHERE id = (SELECT change FROM events WHERE id = ?)", [event])?;
    db.run("DELETE FROM events WHERE id = ?", [event]).map(|_| changes)
}

/// Each path that has versions and lies after `start`, and before `end` if there is one.
fn each_file(
    writer: &Writer,
    mut start: String,
    end: Option<&str>,
    mut visit: impl FnMut(&str) -> Result<()>,
) -> Result<()> {
    let next = |after: String| {
        let sql = "SELECT path FROM versions WHERE path > ? ORDER BY path LIMIT 1";
        upkeep::read(writer, |db| db.first(sql, [after], |row| row.get::<_, String>(0)))
    };
    while let Some(path) = next(start)?.filter(|path| end.is_none_or(|end| path.as_str() < end)) {
        visit(&path)?;
        start = path;
    }
    Ok(())
}

fn prune_by_size(writer: &Writer) -> Result<()> {
    let limit = writer.config.history_limit_bytes;
    let goal = limit - limit / SLACK_DIVISOR;
    if upkeep::read(writer, |db| Ok(upkeep::database_bytes(db)? + copies::total_bytes(db)?))? <= goal {
        return Ok(());
    }
    let mut largest = BinaryHeap::new();
    each_file(writer, String::new(), None, |path| {
        bytes_of(writer, path).map(|bytes| largest.push((bytes, path.to_owned())))
    })?;
    let mut total: u64 = largest.iter().map(|(bytes, _)| bytes).sum();
    while total > goal
        && let Some((bytes, path)) = largest.pop()
    {
        let (dropped, left) = (thin_out(writer, &path, total - goal)?, bytes_of(writer, &path)?);
        total = total - bytes + left;
        if dropped > 0 {
            largest.push((left, path));
        }
    }
    Ok(())
}

pub async fn forget(Request { writer, body, .. }: Request<Forget>) -> Result<u64> {
    let erase = move || {
        let root = identity::resolve(&body.path)?;
        writer.files.holds.check(&root)?;
        writer.play.forget(&root);
        // As a write, it comes after the records that are still in the queue.
        let (newest, mut changes) = (upkeep::change(writer, newest_event)?, 0);
        let erase_some = |root: String| {
            upkeep::change(writer, move |db| {
                let sql = format!("SELECT id FROM events WHERE {AT_OR_BELOW} AND +id <= ?2 LIMIT ?3");
                let events: Vec<u64> = db.all(&sql, (root, newest, ROWS_PER_JOB), |row| row.get(0))?;
                events.into_iter().map(|event| erase_event(db, event)).collect::<store::Result<Vec<_>>>()
            })
        };
        while let erased @ [_, ..] = &erase_some(root.clone())?[..] {
            changes += erased.iter().sum::<usize>();
        }
        let (start, end) = below(&root);
        collect_garbage(writer, &root)?;
        each_file(writer, start, Some(&end), |path| collect_garbage(writer, path))?;
        shrink(writer)?;
        writer.store.transact(|_| Ok(())).wait()?;
        // Deleted rows are overwritten, but the log still has older copies of their pages.
        writer.store.read(|db| db.pragma("PRAGMA wal_checkpoint(TRUNCATE)")).wait()?;
        copies::sweep(writer)?;
        Ok(changes as u64)
    };
    writer.offload(erase).await
}
