//! Large whole versions, each in a file of its own. SQLite would write one twice, a page at a time.
//!
//! A copy is durable before its row commits, and is removed only once the row's deletion is. No name is used twice.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use shoal_wire::{Code, Refusal};

use crate::files::write_pieces;
use crate::os::{self, Access, Directory};
use crate::refusal::Result;
use crate::store::{self, Db, upkeep};
use crate::writer::Writer;
use crate::{failpoints, log};

/// A smaller version is not worth two more flushes.
pub const COPY_WORTH_BYTES: usize = 512 << 10;

const DIRECTORY: &str = "versions";
const NAME_DIGITS: usize = 16;

pub struct Copies {
    state_dir: PathBuf,
    is_directory_durable: AtomicBool,
}

impl Copies {
    pub fn new(state_dir: &Path) -> Self {
        Self { state_dir: state_dir.into(), is_directory_durable: false.into() }
    }

    fn path(&self) -> PathBuf {
        self.state_dir.join(DIRECTORY)
    }

    /// Gives its name. Call it in the job that inserts its row, so that no sweep comes between the two.
    pub fn write(&self, pieces: &[&[u8]]) -> Result<String> {
        let name = format!("{:0NAME_DIGITS$x}", os::random());
        let directory = self.directory().map_err(|error| self.fault(&error))?;
        let write = || {
            let file = directory.create_file(&name, Access::Private)?;
            write_pieces(&file, pieces)?;
            if !failpoints::skips("sync_copy") {
                file.sync_all()?;
            }
            directory.sync()
        };
        if let Err(error) = write() {
            // The disk may be full.
            let _ = directory.remove(&name);
            return Err(self.fault(&error));
        }
        Ok(name)
    }

    fn directory(&self) -> io::Result<Directory> {
        let parent = Directory::open(&self.state_dir)?;
        let directory = parent.ensure_child(Path::new(DIRECTORY), 0o077)?;
        if !self.is_directory_durable.load(Relaxed) {
            parent.sync()?;
            self.is_directory_durable.store(true, Relaxed);
        }
        Ok(directory)
    }

    pub fn open(&self, name: &str) -> Result<File> {
        File::open(self.path().join(name)).map_err(|error| self.fault(&error))
    }

    fn names(&self) -> io::Result<BTreeSet<String>> {
        match fs::read_dir(self.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeSet::new()),
            entries => entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect(),
        }
    }

    /// Gives the files that no row names. Versions that rest on a missing file go, so that no new one is built on them.
    fn match_rows(&self, db: &Db) -> store::Result<BTreeSet<String>> {
        let mut strays = self.names().map_err(|error| self.fault(&error))?;
        let sql = "SELECT id, copy FROM versions WHERE copy IS NOT NULL";
        for (id, name) in db.all(sql, [], |row| <(u64, String)>::try_from(row))? {
            if !strays.remove(&name) {
                log::note(format_args!("history has lost {DIRECTORY}/{name}"));
                let sql = "WITH RECURSIVE lost (id) AS (
                               SELECT ? UNION SELECT versions.id FROM versions JOIN lost ON base = lost.id
                           ) DELETE FROM versions WHERE id IN lost";
                db.run(sql, [id])?;
            }
        }
        // What a file manager or a backup leaves here is not Shoal's to remove.
        strays
            .retain(|name| name.len() == NAME_DIGITS && name.bytes().all(|digit| digit.is_ascii_hexdigit()));
        Ok(strays)
    }

    fn fault(&self, error: &io::Error) -> Refusal {
        Refusal::new(
            Code::StorageError,
            format!("Shoal's history failed in {}: {error}", self.path().display()),
        )
    }
}

pub fn total_bytes(db: &Db) -> store::Result<u64> {
    let sql = "SELECT coalesce(sum(copy_bytes), 0) FROM versions WHERE copy IS NOT NULL";
    Ok(db.first(sql, [], |row| row.get(0))?.unwrap_or(0))
}

/// Removes the copies whose rows were deleted or never committed.
pub fn sweep(writer: &'static Writer) -> Result<()> {
    let copies = &writer.history.copies;
    let strays = upkeep::change(writer, |db| copies.match_rows(db))?;
    if strays.is_empty() {
        return Ok(());
    }
    writer.store.transact(|_| Ok(())).wait()?;
    let remove = || {
        let directory = Directory::open(&copies.path())?;
        let removals = strays.iter().filter_map(|name| directory.remove(name).err());
        // If one is missing, another sweep came first.
        let fault = removals.filter(|error| error.kind() != ErrorKind::NotFound).reduce(|first, _| first);
        directory.sync().and(fault.map_or(Ok(()), Err))
    };
    remove().map_err(|error| copies.fault(&error))
}
