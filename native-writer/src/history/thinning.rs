//! One file's share of history: measuring it, and dropping some. A file may have most of the store's rows, so
//! all of it goes in short jobs, between which the file may change.

use std::collections::{BTreeMap, HashSet};

use shoal_wire::Hash;

use super::retention::{CHANGE_BYTES, delete_events};
use crate::refusal::Result;
use crate::store::upkeep::{self, ROWS_PER_JOB};
use crate::store::{self, Db, hash_at};
use crate::writer::Writer;
use crate::{failpoints, files};

/// Reading a row is several times quicker than deleting one.
const READ_PER_JOB: usize = 4 * ROWS_PER_JOB;

struct Recorded {
    event: u64,
    session: Option<String>,
    sides: [Option<Hash>; 2],
}

struct Version {
    id: u64,
    hash: Hash,
    bytes: u64,
}

fn changes_after(db: &Db, path: &str, event: u64, limit: usize) -> store::Result<Vec<Recorded>> {
    let sql = "SELECT events.id, session, before, after
               FROM events INDEXED BY events_by_path CROSS JOIN changes ON changes.id = change
               WHERE events.path = ? AND events.id > ? ORDER BY events.id LIMIT ?";
    db.all(sql, (path, event, limit), |row| {
        Ok(Recorded { event: row.get(0)?, session: row.get(1)?, sides: [hash_at(row, 2)?, hash_at(row, 3)?] })
    })
}

/// Oldest first. Gives the last one's event.
fn each_change(writer: &Writer, path: &str, mut visit: impl FnMut(Recorded)) -> Result<u64> {
    let mut last = 0;
    loop {
        let path = path.to_owned();
        let changes = upkeep::read(writer, move |db| changes_after(db, &path, last, READ_PER_JOB))?;
        let is_all = changes.len() < READ_PER_JOB;
        last = changes.last().map_or(last, |change| change.event);
        changes.into_iter().for_each(&mut visit);
        if is_all {
            return Ok(last);
        }
    }
}

fn each_version(writer: &Writer, path: &str, mut visit: impl FnMut(Version)) -> Result<()> {
    let mut next = Some(Vec::new());
    while let Some(after) = next {
        let sql = "SELECT id, hash, coalesce(copy_bytes, length(bytes)) FROM versions
                   WHERE path = ? AND hash > ? ORDER BY hash LIMIT ?";
        let asked = (path.to_owned(), after, READ_PER_JOB);
        let versions = upkeep::read(writer, |db| {
            db.all(sql, asked, |row| {
                Ok(Version { id: row.get(0)?, hash: Hash(row.get(1)?), bytes: row.get(2)? })
            })
        })?;
        next = versions.get(READ_PER_JOB - 1).map(|last| last.hash.0.to_vec());
        versions.into_iter().for_each(&mut visit);
    }
    Ok(())
}

pub fn bytes_of(writer: &Writer, path: &str) -> Result<u64> {
    let mut bytes = 0;
    each_change(writer, path, |_| bytes += CHANGE_BYTES)?;
    each_version(writer, path, |version| bytes += version.bytes)?;
    Ok(bytes)
}

/// Drops the oldest quarter of a file's changes, but no session's newest, and no more than would surely free
/// `excess_bytes`. Returns how many went.
pub fn thin_out(writer: &Writer, path: &str, excess_bytes: u64) -> Result<usize> {
    let (mut newest, mut spare) = (BTreeMap::new(), Vec::new());
    each_change(writer, path, |change| spare.extend(newest.insert(change.session, change.event)))?;
    spare.sort_unstable();
    spare.truncate(spare.len().div_ceil(4).min(excess_bytes.div_ceil(CHANGE_BYTES) as usize));
    for events in spare.chunks(ROWS_PER_JOB).map(<[u64]>::to_vec) {
        upkeep::change(writer, move |db| delete_events(db, &events))?;
    }
    collect_garbage(writer, path)?;
    Ok(spare.len())
}

/// Deletes the path's versions that no change or open operation needs, directly or as a base.
pub fn collect_garbage(writer: &Writer, path: &str) -> Result<()> {
    let mut named = HashSet::new();
    let mut seen = each_change(writer, path, |change| named.extend(change.sides.into_iter().flatten()))?;
    let mut unnamed = Vec::new();
    each_version(writer, path, |version| {
        unnamed.extend(Some(version).filter(|it| !named.contains(&it.hash)))
    })?;
    drop(named);
    failpoints::pass("prune.collecting");
    // A version is newer than its base, so taking them from the end frees each base before its turn.
    unnamed.sort_unstable_by_key(|version| version.id);
    while !unnamed.is_empty() {
        let count = upkeep::rows_that_fit(unnamed.iter().rev().map(|version| version.bytes));
        let (path, versions) = (path.to_owned(), unnamed.split_off(unnamed.len() - count));
        let since = upkeep::change(writer, move |db| delete_unneeded(db, &path, seen, &versions))?;
        seen = since.last().map_or(seen, |change| change.event);
        unnamed.retain(|version| since.iter().all(|change| !change.sides.contains(&Some(version.hash))));
    }
    Ok(())
}

/// No change up to the event `seen` names these versions. Gives the changes since.
fn delete_unneeded(db: &Db, path: &str, seen: u64, versions: &[Version]) -> store::Result<Vec<Recorded>> {
    let since = changes_after(db, path, seen, i64::MAX as usize)?;
    let open = files::versions_in_use(db)?.into_iter().filter(|change| change.path == path);
    let sides = open.map(|change| [change.before, change.after]).chain(since.iter().map(|it| it.sides));
    let named: HashSet<Hash> = sides.flatten().flatten().collect();
    for Version { id, hash, .. } in versions.iter().rev().filter(|version| !named.contains(&version.hash)) {
        let sql = "DELETE FROM versions WHERE id = ?1 AND path = ?2 AND hash = ?3
                   AND NOT EXISTS (SELECT 1 FROM versions WHERE base = ?1)";
        db.run(sql, (id, path, hash.0))?;
    }
    Ok(since)
}
