//! Temporary names beside a target: first for the new content, then for the file that it displaced.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use shoal_wire::Code;
use shoal_wire::limits::FILE_BYTES_MAX;

use super::Target;
use crate::failpoints;
use crate::os::{Directory, Kind};
use crate::refusal::Result;
use crate::store::Run;
use crate::writer::Writer;

pub struct Names {
    /// Begins every name that any writer on this database makes.
    prefix: String,
    /// Begins those of this run.
    own_prefix: String,
    next: AtomicU64,
    /// Directories that this run has put on record.
    noted: Mutex<HashSet<String>>,
}

impl Names {
    pub fn new(run: &Run) -> Self {
        let prefix = format!(".shoal-{}-", run.token);
        Self {
            own_prefix: format!("{prefix}{}-", run.epoch),
            prefix,
            next: 0.into(),
            noted: Mutex::default(),
        }
    }
}

/// A fresh name. Whatever it names is removed on drop, unless recovery needs it.
pub struct Staging<'a> {
    directory: &'a Directory,
    pub name: String,
    is_evidence: bool,
}

impl<'a> Staging<'a> {
    pub fn reserve(writer: &Writer, directory: &'a Directory, target: &Target) -> Result<Self> {
        let names = &writer.files.staging;
        let parent = target.parent().to_string_lossy();
        // A kill before the intent commits would otherwise leave a file that nothing points to.
        if !names.noted.lock().contains(&*parent) {
            let row = (parent.to_string(), writer.epoch);
            writer
                .store
                .defer(move |db| db.run("REPLACE INTO staging_directories VALUES (?, ?)", row))
                .wait()?;
            names.noted.lock().insert(parent.into_owned());
        }
        let name = format!("{}{}.tmp", names.own_prefix, names.next.fetch_add(1, Ordering::Relaxed));
        Ok(Self { directory, name, is_evidence: false })
    }

    /// Ends the name's use, given how its mutation went.
    pub fn finish<T>(mut self, outcome: Result<T>) -> Result<T> {
        self.is_evidence = outcome.as_ref().is_err_and(|refusal| refusal.code == Code::OutcomeUnknown);
        outcome
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        if !self.is_evidence {
            // A failure changes no result, and the next writer's sweep tries again.
            let _ = failpoints::at("clean_up").and_then(|()| self.directory.remove(&self.name));
        }
    }
}

/// Removes a staging file that has served. Anything too odd for history to have kept stays.
pub fn discard(directory: &Directory, name: &str) -> std::io::Result<()> {
    match directory.stat_entry(name)? {
        Some(stat) if stat.kind == Kind::File && stat.size <= FILE_BYTES_MAX as u64 => directory.remove(name),
        _ => Ok(()),
    }
}

/// Removes the staging files of earlier runs, except those `in_use` by open operations.
pub fn sweep(writer: &Writer, in_use: &HashSet<String>) -> Result<()> {
    let Names { prefix, own_prefix, .. } = &writer.files.staging;
    let noted = writer.store.read(|db| db.all("SELECT path FROM staging_directories", [], |row| row.get(0)));
    let noted: Vec<String> = noted.wait()?;
    for path in noted {
        let sweep = || {
            let mut is_clear = true;
            for entry in std::fs::read_dir(&path)? {
                let name = entry?.file_name().to_string_lossy().into_owned();
                if in_use.iter().any(|used| name.starts_with(used)) {
                    is_clear = false;
                } else if name.starts_with(prefix) && !name.starts_with(own_prefix) {
                    let directory = Directory::open(Path::new(&path))?;
                    discard(&directory, &name)?;
                    directory.sync()?;
                }
            }
            std::io::Result::Ok(is_clear)
        };
        if sweep().unwrap_or_else(|_| !Path::new(&path).is_dir()) {
            let row = (path, writer.epoch);
            writer
                .store
                .note(|db| db.run("DELETE FROM staging_directories WHERE path = ? AND epoch < ?", row));
        }
    }
    Ok(())
}
