//! Drops old mail that nobody is still owed: it is out of its queue, and not acknowledged without a resolution.

use crate::store::{Db, Result};

/// Mail may take this share of `history_limit_bytes`.
const SHARE_DIVISOR: u64 = 4;

/// About what a message's rows and indexes take beside its body.
const MESSAGE_BYTES: u64 = 1_000;

const ROWS_PER_JOB: usize = 1_000;

/// Drops some of what is too old or too much, and tells whether there may be more.
pub fn prune(db: &Db, cutoff_unix_ms: u64, history_limit_bytes: u64) -> Result<bool> {
    let sql = "SELECT seq FROM (
                   SELECT seq, at, sum(bytes + ?1) OVER (ORDER BY seq DESC) AS total FROM messages WHERE NOT open
               ) WHERE at < ?2 OR total > ?3 LIMIT 1";
    let bounds = (MESSAGE_BYTES, cutoff_unix_ms, history_limit_bytes / SHARE_DIVISOR);
    let Some(newest) = db.first(sql, bounds, |row| row.get::<_, u64>(0))? else { return Ok(false) };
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
