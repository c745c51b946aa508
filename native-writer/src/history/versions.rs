//! A file's versions: whole ones, and chains of edits on them.

use rusqlite::params;
use shoal_wire::{Code, Hash, Refusal};

use super::History;
use crate::failpoints;
use crate::files::{Content, Edit};
use crate::store::{Db, Json, Result};

/// Bounds the work of rebuilding a version. A whole copy is stored this rarely, so edits hardly pay for it.
const CHAIN_DEPTH_MAX: u64 = 500;

/// A chain may also hold no more than the file does, or this for a small one. Its oldest link lasts as long
/// as its newest, so this bounds what pruning cannot free.
const CHAIN_BYTES_MIN: usize = 16 << 10;

const SPLICE_BYTES: usize = 48;

struct Link {
    id: u64,
    depth: u64,
    chain_bytes: usize,
}

fn find(db: &Db, path: &str, hash: Hash) -> Result<Option<Link>> {
    db.first(
        "SELECT id, depth, chain_bytes FROM versions WHERE path = ? AND hash = ?",
        (path, hash.0),
        |row| Ok(Link { id: row.get(0)?, depth: row.get(1)?, chain_bytes: row.get(2)? }),
    )
}

impl History {
    pub fn keep_whole(&self, db: &Db, path: &str, hash: Hash, bytes: &[u8]) -> Result<()> {
        if !failpoints::skips("history") && find(db, path, hash)?.is_none() {
            self.schedule.count(bytes.len());
            let sql = "INSERT INTO versions (path, hash, depth, chain_bytes, bytes) VALUES (?, ?, 0, 0, ?)";
            db.run(sql, params![path, hash.0, bytes])?;
        }
        Ok(())
    }

    /// Keeps the version with `hash`, which `edit` makes of `base`.
    pub fn keep_edited(
        &self,
        db: &Db,
        path: &str,
        base: Option<&Content>,
        edit: &Edit,
        hash: Hash,
    ) -> Result<()> {
        if failpoints::skips("history") {
            return Ok(());
        }
        let Some(base) = base else { return self.keep_whole(db, path, hash, &edit.inserted) };
        let cost = edit.inserted.len() + edit.splices.len() * SPLICE_BYTES;
        let has_room = |link: &Link| {
            link.depth < CHAIN_DEPTH_MAX && link.chain_bytes + cost <= base.bytes.len().max(CHAIN_BYTES_MIN)
        };
        let Some(link) = find(db, path, base.hash)?.filter(has_room) else {
            return self.keep_whole(
                db,
                path,
                hash,
                &edit.pieces(&base.bytes).ok_or_else(|| damaged(path))?.concat(),
            );
        };
        self.schedule.count(cost);
        db.run(
            "INSERT INTO versions (path, hash, base, depth, chain_bytes, splices, bytes) VALUES (?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT DO NOTHING",
            params![path, hash.0, link.id, link.depth + 1, link.chain_bytes + cost, Json(&edit.splices), edit.inserted],
        )
        .map(drop)
    }
}

/// A version as stored. Rebuilding it needs no database.
pub struct Chain {
    path: String,
    hash: Hash,
    whole: Vec<u8>,
    newest_first: Vec<Edit>,
}

impl Chain {
    pub fn read(db: &Db, path: &str, hash: Hash) -> Result<Self> {
        let mut id = find(db, path, hash)?.ok_or_else(|| damaged(path))?.id;
        let mut newest_first = Vec::new();
        for _ in 0..=CHAIN_DEPTH_MAX {
            let row = db.first("SELECT base, splices, bytes FROM versions WHERE id = ?", [id], |row| {
                Ok((row.get::<_, Option<u64>>(0)?.zip(Json::optional_at(row, 1)?), row.get(2)?))
            })?;
            match row.ok_or_else(|| damaged(path))? {
                (None, whole) => return Ok(Self { path: path.into(), hash, whole, newest_first }),
                (Some((base, splices)), inserted) => {
                    newest_first.push(Edit { splices, inserted });
                    id = base;
                }
            }
        }
        Err(damaged(path).into())
    }

    pub fn rebuild(self) -> std::result::Result<Vec<u8>, Refusal> {
        let rebuilt = self.newest_first.iter().rev().try_fold(self.whole, |bytes, edit| edit.apply(bytes));
        rebuilt.filter(|bytes| Hash::of(bytes) == self.hash).ok_or_else(|| damaged(&self.path))
    }
}

pub fn load(db: &Db, path: &str, hash: Hash) -> Result<Vec<u8>> {
    Ok(Chain::read(db, path, hash)?.rebuild()?)
}

fn damaged(path: &str) -> Refusal {
    Refusal::new(Code::StorageError, format!("a stored version of {path} is missing or damaged"))
}
