//! Drops old mail that nobody is still owed: it is out of its queue, and not acknowledged without a resolution.

use crate::refusal::Result;
use crate::store::upkeep::{self, ROWS_PER_JOB};
use crate::store::{self, Db};
use crate::writer::Writer;

/// Mail may take this share of `history_limit_bytes`.
const SHARE_DIVISOR: u64 = 4;

/// About what a message's rows and indexes take beside its body.
const MESSAGE_BYTES: u64 = 1_000;

pub fn prune(writer: &Writer, cutoff_unix_ms: u64) -> Result<()> {
    let excess = newest_in_excess(writer)?;
    let mut next = Some(0);
    while let Some(after) = next {
        next = upkeep::change(writer, move |db| drop_some(db, after, cutoff_unix_ms, excess))?;
    }
    Ok(())
}

/// The newest message that has too much after it.
fn newest_in_excess(writer: &Writer) -> Result<Option<u64>> {
    let share = writer.config.history_limit_bytes / SHARE_DIVISOR;
    let at_most = upkeep::read(writer, |db| {
        let sql = "SELECT coalesce((SELECT max(seq) FROM messages) - (SELECT min(seq) FROM messages) + 1, 0)";
        let count: u64 = db.first(sql, [], |row| row.get(0))?.unwrap_or(0);
        Ok(count * MESSAGE_BYTES + upkeep::database_bytes(db)?)
    })?;
    let (mut before, mut total) = (Some(i64::MAX as u64).filter(|_| at_most > share), 0);
    while let Some(seq) = before.take() {
        let sql = "SELECT seq, iif(open, 0, bytes + ?) FROM messages WHERE seq < ? ORDER BY seq DESC LIMIT ?";
        let sizes = move |db: &Db| {
            db.all(sql, (MESSAGE_BYTES, seq, ROWS_PER_JOB), |row| Ok((row.get(0)?, row.get::<_, u64>(1)?)))
        };
        for (seq, bytes) in upkeep::read(writer, sizes)? {
            (before, total) = (Some(seq), total + bytes);
            if total > share {
                return Ok(before);
            }
        }
    }
    Ok(None)
}

/// Looks at the oldest messages after this one. Gives the last that it dealt with, if any was due.
fn drop_some(db: &Db, after: u64, cutoff_unix_ms: u64, excess: Option<u64>) -> store::Result<Option<u64>> {
    let sql =
        "SELECT seq, bytes FROM (SELECT seq, at, bytes FROM messages WHERE seq > ? ORDER BY seq LIMIT ?)
               WHERE at < ? OR seq <= ? ORDER BY seq";
    let mut due: Vec<(u64, u64)> =
        db.all(sql, (after, ROWS_PER_JOB, cutoff_unix_ms, excess), |row| Ok((row.get(0)?, row.get(1)?)))?;
    due.truncate(upkeep::rows_that_fit(due.iter().map(|(_, bytes)| *bytes)));
    for (seq, _) in &due {
        let sql = "DELETE FROM messages WHERE seq = ? AND NOT open AND handling != '\"acknowledged\"'
                   RETURNING recipient, admitted > 0 AND NOT unlogged";
        let dropped = db.first(sql, [seq], |row| Ok((row.get::<_, String>(0)?, row.get(1)?)))?;
        if let Some((recipient, true)) = dropped {
            db.run("UPDATE mailboxes SET forgotten = forgotten + 1 WHERE address = ?", [recipient])?;
        }
    }
    Ok(due.last().map(|(seq, _)| *seq))
}
