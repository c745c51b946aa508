//! A file's versions: whole ones, and chains of edits on them.

use std::fs::File;
use std::io::Read;

use rusqlite::params;
use shoal_wire::{Code, Hash, Refusal, Splice};

use super::History;
use super::copies::COPY_WORTH_BYTES;
use crate::failpoints;
use crate::files::{Content, Edit};
use crate::store::{Db, Json, Result};

/// Bounds the work of rebuilding a version. A whole copy is stored this rarely, so edits hardly pay for it.
const CHAIN_DEPTH_MAX: u64 = 500;

/// A chain may also hold no more than the file does, or this for a small one. Its oldest link lasts as long
/// as its newest, so this bounds what pruning cannot free.
const CHAIN_BYTES_MIN: usize = 16 << 10;

const SPLICE_BYTES: usize = 48;

/// A client that is further behind than this many edits is sent the whole file.
const CATCH_UP_MAX: usize = 64;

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
    /// Keeps a version that was found in the file.
    pub fn keep_found(&self, db: &Db, path: &str, content: &Content) -> Result<()> {
        let Content { bytes, hash, origin } = content;
        match origin {
            _ if failpoints::skips("history") || find(db, path, *hash)?.is_some() => Ok(()),
            Some((base, edit)) if self.try_chain(db, path, (*base, bytes.len()), edit, *hash)? => Ok(()),
            _ => self.keep_whole(db, path, *hash, &[bytes]),
        }
    }

    pub fn keep_whole(&self, db: &Db, path: &str, hash: Hash, pieces: &[&[u8]]) -> Result<()> {
        if failpoints::skips("history") || find(db, path, hash)?.is_some() {
            return Ok(());
        }
        let size: usize = pieces.iter().map(|piece| piece.len()).sum();
        self.schedule.count(size);
        let is_large = size >= COPY_WORTH_BYTES || failpoints::skips("small_versions");
        let (copy, bytes) =
            if is_large { (Some(self.copies.write(pieces)?), Vec::new()) } else { (None, pieces.concat()) };
        db.run(
            "INSERT INTO versions (path, hash, depth, chain_bytes, bytes, copy, copy_bytes) VALUES (?, ?, 0, 0, ?, ?, ?)",
            params![path, hash.0, bytes, copy, is_large.then_some(size)],
        )
        .map(drop)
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
        let Some(base) = base else { return self.keep_whole(db, path, hash, &[&edit.inserted]) };
        if self.try_chain(db, path, (base.hash, base.bytes.len()), edit, hash)? {
            return Ok(());
        }
        self.keep_whole(db, path, hash, &edit.pieces(&base.bytes).ok_or_else(|| damaged(path))?)
    }

    /// Keeps a version as an edit, unless its base is not kept or has a chain too long for a file of that size.
    fn try_chain(
        &self,
        db: &Db,
        path: &str,
        (base, file_bytes): (Hash, usize),
        edit: &Edit,
        hash: Hash,
    ) -> Result<bool> {
        let cost = edit.inserted.len() + edit.splices.len() * SPLICE_BYTES;
        let has_room = |link: &Link| {
            link.depth < CHAIN_DEPTH_MAX && link.chain_bytes + cost <= file_bytes.max(CHAIN_BYTES_MIN)
        };
        let Some(link) = find(db, path, base)?.filter(has_room) else { return Ok(false) };
        self.schedule.count(cost);
        db.run(
            "INSERT INTO versions (path, hash, base, depth, chain_bytes, splices, bytes) VALUES (?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT DO NOTHING",
            params![path, hash.0, link.id, link.depth + 1, link.chain_bytes + cost, Json(&edit.splices), edit.inserted],
        )
        .map(|_| true)
    }

    pub fn chain(&self, db: &Db, path: &str, hash: Hash) -> Result<Chain> {
        let mut id = find(db, path, hash)?.ok_or_else(|| damaged(path))?.id;
        let mut newest_first = Vec::new();
        for _ in 0..=CHAIN_DEPTH_MAX {
            let row =
                db.first("SELECT base, splices, bytes, copy FROM versions WHERE id = ?", [id], |row| {
                    let link = row.get::<_, Option<u64>>(0)?.zip(Json::optional_at(row, 1)?);
                    Ok((link, row.get(2)?, row.get::<_, Option<String>>(3)?))
                })?;
            match row.ok_or_else(|| damaged(path))? {
                (None, whole, copy) => {
                    let copy = copy.map(|name| self.copies.open(&name)).transpose()?;
                    return Ok(Chain { path: path.into(), hash, whole, copy, newest_first });
                }
                (Some((base, splices)), inserted, _) => {
                    newest_first.push(Edit { splices, inserted });
                    id = base;
                }
            }
        }
        Err(damaged(path).into())
    }

    pub fn load(&self, db: &Db, path: &str, hash: Hash) -> Result<Vec<u8>> {
        Ok(self.chain(db, path, hash)?.rebuild()?)
    }
}

/// The splices of each edit that led from one version to another, oldest first, if they are stored so.
pub fn splices_between(db: &Db, path: &str, from: Hash, to: Hash) -> Result<Option<Vec<Vec<Splice>>>> {
    let Some((from, to)) = find(db, path, from)?.zip(find(db, path, to)?) else { return Ok(None) };
    let (mut id, mut edits) = (to.id, Vec::new());
    while id != from.id {
        let sql = "SELECT base, splices FROM versions WHERE id = ? AND base IS NOT NULL";
        let link = db.first(sql, [id], |row| Ok((row.get(0)?, Json::at(row, 1)?)))?;
        let Some((base, splices)) = link.filter(|_| edits.len() < CATCH_UP_MAX) else { return Ok(None) };
        edits.insert(0, splices);
        id = base;
    }
    Ok(Some(edits))
}

/// A version as stored. Rebuilding it needs no database.
pub struct Chain {
    path: String,
    hash: Hash,
    whole: Vec<u8>,
    /// Holds the whole version in its place, if that is large.
    copy: Option<File>,
    newest_first: Vec<Edit>,
}

impl Chain {
    pub fn rebuild(mut self) -> std::result::Result<Vec<u8>, Refusal> {
        if let Some(mut copy) = self.copy {
            copy.read_to_end(&mut self.whole).map_err(|_| damaged(&self.path))?;
        }
        let rebuilt = self.newest_first.iter().rev().try_fold(self.whole, |bytes, edit| edit.apply(bytes));
        rebuilt.filter(|bytes| Hash::of(bytes) == self.hash).ok_or_else(|| damaged(&self.path))
    }
}

fn damaged(path: &str) -> Refusal {
    Refusal::new(Code::StorageError, format!("a stored version of {path} is missing or damaged"))
}
