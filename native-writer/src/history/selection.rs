//! Chooses the events of one page of the log, with work that does not grow with the store.

use std::ops::Range;

use shoal_wire::history::{Log, Page};

use crate::store::{Db, Result};

/// A directory's page is first looked for among this many of the nearest events for each that it needs.
const NEARBY_FACTOR: usize = 8;

/// Matches `path` against `?1` and everything [`below`] it.
pub const AT_OR_BELOW: &str =
    "(path = ?1 OR (path > rtrim(?1, '/') || '/' AND path < rtrim(?1, '/') || '0'))";

pub enum Scope {
    Project(String),
    Session(String),
    /// A file, or a directory for all below it.
    Path(String),
}

/// The paths below a directory lie between these two. `0` is the character after `/`.
pub fn below(directory: &str) -> (String, String) {
    let directory = directory.trim_end_matches('/');
    (format!("{directory}/"), format!("{directory}0"))
}

pub struct Selection<'a> {
    db: &'a Db,
    log: &'a Log,
    order: &'static str,
    /// One more than the page holds, which shows whether another follows.
    count: usize,
    ids: Range<u64>,
}

impl<'a> Selection<'a> {
    pub fn new(db: &'a Db, log: &'a Log) -> Self {
        const END: u64 = i64::MAX as u64;
        let (order, ids) = match log.page {
            Page::Newest => ("DESC", 0..END),
            Page::Before(id) => ("DESC", 0..id.min(END)),
            Page::After(id) => ("ASC", id.min(END - 1) + 1..END),
        };
        Self { db, log, order, count: log.limit + 1, ids }
    }

    /// In the order of the page.
    pub fn choose(&self, scope: &Scope) -> Result<Vec<u64>> {
        let (index, condition, key) = match (scope, self.log.changes_only) {
            (Scope::Path(root), _) => return self.at_or_below(root),
            (Scope::Project(id), false) => ("events_by_project", "project = ?1", id),
            (Scope::Project(id), true) => ("changes_by_project", "project = ?1", id),
            (Scope::Session(id), false) => ("events_by_session", "session = ?1", id),
            (Scope::Session(id), true) => ("file_events_by_session", "session = ?1 AND path IS NOT NULL", id),
        };
        self.matching(index, condition, key, &self.ids)
    }

    fn filter(&self) -> String {
        let session = if self.log.session.is_some() { "session = ?2" } else { "?2 IS NULL" };
        let change = if self.log.changes_only { "AND change IS NOT NULL" } else { "" };
        format!("{session} {change} AND id >= ?3 AND id < ?4")
    }

    fn matching(&self, index: &str, scope: &str, key: &str, ids: &Range<u64>) -> Result<Vec<u64>> {
        let sql = format!(
            "SELECT id FROM events INDEXED BY {index} WHERE {scope} AND {}
             AND topic NOT IN ('\"delivery\"', '\"session\"') ORDER BY id {} LIMIT ?5",
            self.filter(),
            self.order
        );
        self.db.all(&sql, (key, &self.log.session, ids.start, ids.end, self.count), |row| row.get(0))
    }

    /// The ids from the start of the page through this one.
    fn through(&self, id: u64) -> Range<u64> {
        if matches!(self.log.page, Page::After(_)) { self.ids.start..id + 1 } else { id..self.ids.end }
    }

    /// No index has a directory's events in order. A busy directory has them nearby; for a quiet one, those of
    /// its files are merged.
    fn at_or_below(&self, root: &str) -> Result<Vec<u64>> {
        let (start, end) = below(root);
        let next_path = |after: &str| {
            let sql = "SELECT path FROM events WHERE path > ? AND path < ? ORDER BY path LIMIT 1";
            self.db.first(sql, (after, &end), |row| row.get::<_, String>(0))
        };
        if (self.log.session.is_some() || next_path(&start)?.is_some())
            && let Some(chosen) = self.nearby(root)?
        {
            return Ok(chosen);
        }
        let of_file = |path: &str, ids| self.matching("events_by_path", "path = ?1", path, &ids);
        let (mut chosen, mut last) = (of_file(root, self.ids.clone())?, start);
        while let Some(path) = next_path(&last)? {
            let contested =
                chosen.get(self.count - 1).map_or_else(|| self.ids.clone(), |&id| self.through(id));
            chosen.extend(of_file(&path, contested)?);
            chosen.sort_by_key(|id| id.abs_diff(self.origin()));
            chosen.truncate(self.count);
            last = path;
        }
        Ok(chosen)
    }

    fn origin(&self) -> u64 {
        if matches!(self.log.page, Page::After(_)) { self.ids.start } else { self.ids.end }
    }

    /// `None`: the nearest events do not settle the page.
    fn nearby(&self, root: &str) -> Result<Option<Vec<u64>>> {
        let index = if self.log.session.is_some() { "file_events_by_session" } else { "file_events" };
        let sql = format!(
            "SELECT id FROM events INDEXED BY {index} WHERE path IS NOT NULL AND {}
             ORDER BY id {} LIMIT 1 OFFSET ?1",
            self.filter(),
            self.order
        );
        let asked = (NEARBY_FACTOR * self.count, &self.log.session, self.ids.start, self.ids.end);
        let furthest = self.db.first(&sql, asked, |row| row.get(0))?;
        let ids = furthest.map_or_else(|| self.ids.clone(), |id| self.through(id));
        let chosen = self.matching(index, &format!("path IS NOT NULL AND {AT_OR_BELOW}"), root, &ids)?;
        Ok(Some(chosen).filter(|chosen| furthest.is_none() || chosen.len() == self.count))
    }
}
