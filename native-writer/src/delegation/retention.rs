//! Drops the tasks that ended long ago, and old audit records.

use super::AUDIT_PAGE_MAX;
use crate::refusal::Result;
use crate::store::upkeep::{self, ROWS_PER_JOB};
use crate::store::{self, Db};
use crate::writer::Writer;

/// A task's output may have hundreds of kilobytes.
const TASKS_PER_JOB: usize = 16;

pub fn prune(writer: &Writer, cutoff_unix_ms: u64) -> Result<()> {
    while upkeep::change(writer, move |db| drop_tasks(db, cutoff_unix_ms))? > 0 {}
    while upkeep::change(writer, move |db| drop_audit_records(db, cutoff_unix_ms))? > 0 {}
    Ok(())
}

fn drop_tasks(db: &Db, cutoff_unix_ms: u64) -> store::Result<usize> {
    let sql = "SELECT id FROM tasks WHERE ended_at < ? LIMIT ?";
    let ended: Vec<String> = db.all(sql, (cutoff_unix_ms, TASKS_PER_JOB), |row| row.get(0))?;
    for id in &ended {
        db.run("INSERT INTO spent_requests SELECT client, request FROM tasks WHERE id = ?", [id])?;
        db.run("DELETE FROM prompt_replies WHERE task = ?", [id])?;
        db.run("DELETE FROM tasks WHERE id = ?", [id])?;
    }
    Ok(ended.len())
}

/// Those that `shoal task log` can show stay, however old.
fn drop_audit_records(db: &Db, cutoff_unix_ms: u64) -> store::Result<usize> {
    let sql = "DELETE FROM delegation_audit
               WHERE number IN (SELECT number FROM delegation_audit ORDER BY number LIMIT ?)
               AND at < ? AND +number <= (SELECT max(number) FROM delegation_audit) - ?";
    db.run(sql, (ROWS_PER_JOB, cutoff_unix_ms, AUDIT_PAGE_MAX))
}
