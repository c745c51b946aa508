//! Opening the database: checks that change nothing, then migrations, then a new epoch.

use std::error::Error;
use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use rusqlite::Connection;
use rusqlite::config::DbConfig::{SQLITE_DBCONFIG_ENABLE_QPSG, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE};
use rusqlite::functions::FunctionFlags;

use super::Db;
use crate::os;

/// Migration `n` takes the schema from version `n - 1` to `n`. A released one never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("../../migrations/001_files.sql"),
    include_str!("../../migrations/002_delegation.sql"),
    include_str!("../../migrations/003_mail.sql"),
    include_str!("../../migrations/004_scale.sql"),
    include_str!("../../migrations/005_told.sql"),
    include_str!("../../migrations/006_runs.sql"),
    include_str!("../../migrations/007_copies.sql"),
];

const DATABASE: &str = "shoal.db";

/// Repeats the epoch outside the database, to reveal one that was put back from an older copy.
const EPOCH_WITNESS: &str = "epoch";

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Shol");

/// Reading all of a larger one would hold up every start. Its damage is reported where it is met.
const CHECKED_BYTES_MAX: u64 = 64 << 20;

/// The log starts over when it reaches this size.
const LOG_BYTES: u64 = 2 << 20;

/// This start of the writer.
pub struct Run {
    pub epoch: u64,
    /// The same for every start on this database, and for no other.
    pub token: String,
}

pub fn open(state_dir: &Path) -> Result<(Connection, Run), String> {
    try_open(state_dir).map_err(|cause| cannot_use(state_dir, &*cause))
}

/// Opens the database, if there is one, with the checks of a start and none of its changes.
pub fn open_untouched(state_dir: &Path) -> Result<Option<Db>, String> {
    let opened = state_dir.join(DATABASE).exists().then(|| open_checked(state_dir)).transpose();
    Ok(opened.map_err(|cause| cannot_use(state_dir, &*cause))?.map(|(db, _)| Db(db)))
}

fn cannot_use(state_dir: &Path, cause: &dyn Error) -> String {
    format!("cannot use {}: {cause}", state_dir.join(DATABASE).display())
}

/// Also returns the schema's version.
fn open_checked(state_dir: &Path) -> Result<(Connection, usize), Box<dyn Error>> {
    let path = state_dir.join(DATABASE);
    // SQLite gives its log the database's mode.
    let bytes = os::private_file().write(true).open(&path)?.metadata()?.len();
    let db = Connection::open(&path)?;
    db.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    let version = check(&db, bytes).map_err(|cause| {
        format!("{cause}; nothing was changed. To start afresh, move {} aside", state_dir.display())
    })?;
    check_epoch(&db, version, &state_dir.join(EPOCH_WITNESS))?;
    Ok((db, version))
}

fn try_open(state_dir: &Path) -> Result<(Connection, Run), Box<dyn Error>> {
    let (mut db, version) = open_checked(state_dir)?;
    db.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;

    if version == 0 {
        db.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    }
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA temp_store = MEMORY; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;",
    )?;
    let page_bytes: u64 = db.pragma_query_value(None, "page_size", |row| row.get(0))?;
    db.pragma_update(None, "wal_autocheckpoint", LOG_BYTES / page_bytes * 15 / 16)?;
    db.pragma_update(None, "journal_size_limit", 4 * LOG_BYTES)?;
    db.set_prepared_statement_cache_capacity(256);
    // Otherwise SQLite plans a statement anew for each value of a limit, or of a term in a partial index.
    db.set_db_config(SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    db.create_scalar_function("title_key", 1, FunctionFlags::SQLITE_DETERMINISTIC, |call| {
        Ok(call.get::<Option<String>>(0)?.as_deref().map(crate::peers::title_key))
    })?;

    let transaction = db.transaction()?;
    for (done, migration) in MIGRATIONS.iter().enumerate().skip(version) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", done + 1)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    let run =
        transaction.query_row("UPDATE writer SET epoch = epoch + 1 RETURNING epoch, token", [], |row| {
            Ok(Run { epoch: row.get(0)?, token: row.get(1)? })
        })?;
    // Only speed depends on it, and a nearly full disk must not keep the writer from starting.
    let _ = write_out_log(&state_dir.join(format!("{DATABASE}-wal")));
    transaction.commit()?;
    // SQLite flushes the log's name too, but ignores a failure. A power cut would then take every commit.
    if cfg!(unix) {
        fs::File::open(state_dir)?.sync_all()?;
    }
    os::private_file()
        .write(true)
        .open(state_dir.join(EPOCH_WITNESS))?
        .write_all(&run.epoch.to_le_bytes())?;
    Ok((db, run))
}

/// Returns the schema's version.
fn check(db: &Connection, bytes: u64) -> Result<usize, Box<dyn Error>> {
    let version: usize = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let application: i32 = db.pragma_query_value(None, "application_id", |row| row.get(0))?;
    let tables: u64 = db.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get(0))?;
    if (version, tables) != (0, 0) && (application != APPLICATION_ID || version == 0) {
        return Err("it is not Shoal's database".into());
    }
    if version > MIGRATIONS.len() {
        let known = MIGRATIONS.len();
        return Err(
            format!("its version is {version} and this Shoal knows up to {known}, so upgrade Shoal").into()
        );
    }
    if bytes <= CHECKED_BYTES_MAX {
        let finding: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if finding != "ok" {
            return Err(format!("it is damaged ({finding})").into());
        }
    }
    Ok(version)
}

fn check_epoch(db: &Connection, version: usize, witness: &Path) -> Result<(), Box<dyn Error>> {
    let seen = fs::read(witness).ok().and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_le_bytes);
    let stored =
        if version == 0 { 0 } else { db.query_row("SELECT epoch FROM writer", [], |row| row.get(0))? };
    if stored < seen {
        let witness = witness.display();
        let cause =
            format!("it was rolled back from epoch {seen} to {stored}; to use it anyway, remove {witness}");
        return Err(cause.into());
    }
    Ok(())
}

/// A flush that overwrites costs half as much as one that appends. SQLite ignores what follows its last frame.
fn write_out_log(path: &Path) -> io::Result<()> {
    let mut log = fs::OpenOptions::new().append(true).open(path)?;
    let missing = LOG_BYTES.saturating_sub(log.metadata()?.len());
    io::copy(&mut io::repeat(0).take(missing), &mut log).map(drop)
}
