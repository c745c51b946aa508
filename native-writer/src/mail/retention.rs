//! Drops old mail that nobody is still owed: it is out of its queue, and not acknowledged without a resolution.

use crate::store::{Db, Result};

/// Mail may take this share of `history_limit_bytes`.
const SHARE_DIVISOR: u64 = 4;

/// About what a message's rows and indexes take beside its body.
const MESSAGE_BYTES: u64 = 1_000;

const ROWS_PER_JOB: usize = 1_000;

/// The newest message that is too old, or has too much after it.
pub fn newest_spare(db: &Db, cutoff_unix_ms: u64, history_limit_bytes: u64) -> Result<Option<u64>> {
    let sql = "SELECT seq FROM (
                   SELECT seq, at, sum(bytes + ?1) OVER (ORDER BY seq DESC) AS total FROM messages WHERE NOT open
               ) WHERE at < ?2 OR total > ?3 LIMIT 1";
    db.first(sql, (MESSAGE_BYTES, cutoff_unix_ms, history_limit_bytes / SHARE_DIVISOR), |row| row.get(0))
}

/// Drops some of the mail up to that one, and tells whether there may be more.
pub fn prune(db: &Db, newest: u64) -> Result<bool> {
    let sql = "DELETE FROM messages WHERE seq IN (
                   SELECT seq FROM messages WHERE seq <= ? AND NOT open AND handling != '\"acknowledged\"' LIMIT ?
               ) RETURNING recipient, admitted > 0 AND NOT unlogged";
    let dropped: Vec<(String, bool)> =
        db.all(sql, (newest, ROWS_PER_JOB), |row| Ok((row.get(0)?, row.get(1)?)))?;
    for (recipient, _) in dropped.iter().filter(|(_, logged)| *logged) {
        db.run("UPDATE mailboxes SET forgotten = forgotten + 1 WHERE address = ?", [recipient])?;
    }
    Ok(dropped.len() == ROWS_PER_JOB)
}
