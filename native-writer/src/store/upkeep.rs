//! Long work in short jobs, between which every other call gets its turn.

use super::{Db, Result};
use crate::refusal;
use crate::writer::Writer;

/// Either takes a few milliseconds to delete.
pub const ROWS_PER_JOB: usize = 128;
const BYTES_PER_JOB: u64 = 1 << 20;

/// Runs one job that changes the store, unless the writer is stopping.
pub fn change<T: Send + 'static>(
    writer: &Writer,
    job: impl FnOnce(&Db) -> Result<T> + Send + 'static,
) -> refusal::Result<T> {
    writer.accept_work()?;
    writer.store.defer(job).wait()
}

pub fn read<T: Send + 'static>(
    writer: &Writer,
    job: impl FnOnce(&Db) -> Result<T> + Send + 'static,
) -> refusal::Result<T> {
    writer.accept_work()?;
    writer.store.read(job).wait()
}

/// How many rows of these sizes one job deletes: at least the first.
pub fn rows_that_fit(sizes: impl IntoIterator<Item = u64>) -> usize {
    let mut total = 0;
    let has_room = |bytes: &u64| {
        total += bytes;
        total - bytes < BYTES_PER_JOB
    };
    sizes.into_iter().take(ROWS_PER_JOB).take_while(has_room).count()
}

pub fn database_bytes(db: &Db) -> Result<u64> {
    let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    Ok(db.first(sql, [], |row| row.get(0))?.unwrap_or(0))
}

/// Gives free pages back to the filesystem.
pub fn shrink(writer: &Writer) -> refusal::Result<()> {
    let free_pages =
        |db: &Db| db.first("SELECT * FROM pragma_freelist_count", [], |row| row.get::<_, u64>(0));
    while read(writer, free_pages)? > Some(0) {
        change(writer, |db| db.pragma(&format!("PRAGMA incremental_vacuum({ROWS_PER_JOB})")))?;
    }
    Ok(())
}
