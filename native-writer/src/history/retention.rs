//! Keeping history within its age and size. Work is set off by use, never by a timer, and goes in small jobs.

use std::collections::{BTreeSet, BinaryHeap};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use shoal_wire::history::Forget;

use super::log::AT_OR_BELOW;
use super::versions::collect_garbage;
use crate::refusal::Result;
use crate::router::Request;
use crate::store::{self, Db};
use crate::writer::Writer;
use crate::{clock, failpoints, identity, mail, sessions};

const DAY_MS: u64 = 86_400_000;
const PRUNE_EVERY_MS: u64 = DAY_MS / 24;

/// Pruning runs when this share of the limit has been added, and leaves as much free.
const SLACK_DIVISOR: u64 = 8;

/// About what a change's rows and their indexes take.
const CHANGE_BYTES: u64 = 1_000;

const ROWS_PER_JOB: usize = 1_000;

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
        let pruned = prune_by_age(writer).and_then(|()| prune_by_size(writer)).and_then(|()| shrink(writer));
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

fn job<T: Send + 'static>(
    writer: &Writer,
    work: impl FnOnce(&Db) -> store::Result<T> + Send + 'static,
) -> Result<T> {
    writer.accept_work()?;
    writer.store.defer(work).wait()
}

fn prune_by_age(writer: &'static Writer) -> Result<()> {
    let cutoff = clock::unix_ms().saturating_sub(writer.config.history_days * DAY_MS);
    let limit = writer.config.history_limit_bytes;
    if let Some(newest) = job(writer, move |db| mail::newest_spare(db, cutoff, limit))? {
        while job(writer, move |db| mail::prune(db, newest))? {}
    }
    let mut touched = BTreeSet::new();
    loop {
        let paths = job(writer, move |db| {
            let sql = "SELECT id, change, path FROM (SELECT * FROM events ORDER BY id LIMIT ?) WHERE at < ?";
            let expired =
                db.all(sql, (ROWS_PER_JOB, cutoff), |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
            let delete = |(event, change, path): (u64, Option<u64>, Option<String>)| {
                delete_event(db, event, change).map(|()| change.and(path))
            };
            expired.into_iter().map(delete).collect::<store::Result<Vec<_>>>()
        })?;
        if paths.is_empty() {
            break;
        }
        touched.extend(paths.into_iter().flatten());
    }
    // An aborted operation has versions but no change.
    let sql = "DELETE FROM operations WHERE at < ? AND intent IS NULL RETURNING path";
    let paths: Vec<Option<String>> = job(writer, move |db| db.all(sql, [cutoff], |row| row.get(0)))?;
    touched.extend(paths.into_iter().flatten());
    while job(writer, move |db| sessions::prune(db, writer, cutoff))? {}
    touched.into_iter().try_for_each(|path| job(writer, move |db| collect_garbage(db, &path)))
}

fn delete_event(db: &Db, event: u64, change: Option<u64>) -> store::Result<()> {
    db.run("UPDATE writer SET pruned_event = max(pruned_event, ?)", [event])?;
    db.run("DELETE FROM changes WHERE id = ?", [change])?;
    db.run("DELETE FROM events WHERE id = ?", [event]).map(drop)
}

fn prune_by_size(writer: &Writer) -> Result<()> {
    let limit = writer.config.history_limit_bytes;
    let goal = limit - limit / SLACK_DIVISOR;
    let mut largest: BinaryHeap<(u64, String)> = job(writer, move |db| {
        let file_bytes =
            db.first("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", [], |row| {
                row.get(0)
            })?;
        if file_bytes <= Some(goal) {
            return Ok(Vec::new());
        }
        let paths: Vec<String> = db.all("SELECT DISTINCT path FROM versions", [], |row| row.get(0))?;
        Ok(paths)
    })?
    .into_iter()
    .map(|path| job(writer, move |db| Ok((bytes_of(db, &path)?, path))))
    .collect::<Result<_>>()?;

    let mut total: u64 = largest.iter().map(|(bytes, _)| bytes).sum();
    while total > goal
        && let Some((bytes, path)) = largest.pop()
    {
        let (dropped, left, path) =
            job(writer, move |db| Ok((thin_out(db, &path)?, bytes_of(db, &path)?, path)))?;
        total = total - bytes + left;
        if dropped > 0 {
            largest.push((left, path));
        }
    }
    Ok(())
}

fn bytes_of(db: &Db, path: &str) -> store::Result<u64> {
    let sql = "SELECT coalesce(sum(length(bytes)), 0) + ?2 * (SELECT count(*) FROM changes WHERE path = ?1)
               FROM versions WHERE path = ?1";
    Ok(db.first(sql, (path, CHANGE_BYTES), |row| row.get(0))?.unwrap_or(0))
}

/// Drops the oldest quarter of a file's changes, but no session's newest, and returns how many went.
fn thin_out(db: &Db, path: &str) -> store::Result<usize> {
    let sql = "SELECT id, change FROM events WHERE path = ?1 AND change IS NOT NULL AND id NOT IN (
                   SELECT max(id) FROM events WHERE path = ?1 AND change IS NOT NULL GROUP BY session
               ) ORDER BY id";
    let mut spare: Vec<(u64, u64)> = db.all(sql, [path], |row| Ok((row.get(0)?, row.get(1)?)))?;
    spare.truncate(spare.len().div_ceil(4).min(ROWS_PER_JOB));
    spare.iter().try_for_each(|(event, change)| delete_event(db, *event, Some(*change)))?;
    collect_garbage(db, path)?;
    Ok(spare.len())
}

/// Gives free pages back to the filesystem.
fn shrink(writer: &Writer) -> Result<()> {
    let free_pages =
        |db: &Db| db.first("SELECT * FROM pragma_freelist_count", [], |row| row.get::<_, u64>(0));
    while writer.store.read(free_pages).wait()? > Some(0) {
        job(writer, |db| db.pragma("PRAGMA incremental_vacuum(1000)"))?;
    }
    Ok(())
}

pub async fn forget(Request { writer, body, .. }: Request<Forget>) -> Result<u64> {
    let erase = move || {
        let root = identity::resolve(&body.path)?;
        writer.files.holds.check(&root)?;
        writer.play.forget(&root);
        let erased = writer.store.transact(move |db| {
            let changes = db.run(&format!("DELETE FROM changes WHERE {AT_OR_BELOW}"), [&root])?;
            db.run(&format!("DELETE FROM events WHERE {AT_OR_BELOW}"), [&root])?;
            let sql = format!("SELECT DISTINCT path FROM versions WHERE {AT_OR_BELOW}");
            let paths: Vec<String> = db.all(&sql, [&root], |row| row.get(0))?;
            paths.iter().try_for_each(|path| collect_garbage(db, path))?;
            Ok(changes as u64)
        });
        let changes = erased.wait()?;
        shrink(writer)?;
        // Deleted rows are overwritten, but the log still has older copies of their pages.
        writer.store.read(|db| db.pragma("PRAGMA wal_checkpoint(TRUNCATE)")).wait()?;
        Ok(changes)
    };
    writer.offload(erase).await
}
