//! Counts the steps of SQLite's machine. Tests judge by them what a call costs, since time would vary.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rusqlite::{Statement, StatementStatus};
use shoal_wire::failpoints::{Effort, TakeEffort};

use crate::refusal::Result;
use crate::router::Request;

static TOTAL: AtomicU64 = AtomicU64::new(0);
static THIS_JOB: AtomicU64 = AtomicU64::new(0);
static LONGEST_JOB: AtomicU64 = AtomicU64::new(0);

pub fn begin_job() {
    THIS_JOB.store(0, Relaxed);
}

pub fn count(statement: &Statement) {
    let steps = statement.reset_status(StatementStatus::VmStep) as u64;
    TOTAL.fetch_add(steps, Relaxed);
    LONGEST_JOB.fetch_max(THIS_JOB.fetch_add(steps, Relaxed) + steps, Relaxed);
}

pub async fn take(Request { writer, .. }: Request<TakeEffort>) -> Result<Effort> {
    let take =
        |_: &_| Ok(Effort { steps: TOTAL.swap(0, Relaxed), longest_job: LONGEST_JOB.swap(0, Relaxed) });
    writer.store.read(take).await
}
