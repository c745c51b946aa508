//! Group commit: all that queued up during one commit goes into the next, each job under a savepoint.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rusqlite::ErrorCode;
use shoal_wire::{Code, Refusal};
use tokio::sync::oneshot;

use super::{Db, Error, Result};
use crate::failpoints;

/// How long a deferred commit may wait for a later one's flush before it gets its own. It is short, so
/// that the next edit's flush does not have these pages to write too.
const FLUSH_DELAY: Duration = Duration::from_millis(4);

/// How long records that nobody waits for are held back. A reply and its reader then have the processor first.
const LINGER: Duration = Duration::from_millis(1);

pub trait Job: Send {
    fn run(&mut self, db: &Db) -> Result<()>;
    fn answer(self: Box<Self>, verdict: std::result::Result<(), Refusal>);
}

type Repeatable = Arc<dyn Fn(&Db) -> Result<()> + Send + Sync>;

pub enum Mode {
    Flushed,
    Deferred,
    Noted,
    Insisted(Repeatable),
    Read,
}

pub enum Message {
    Job(Mode, Box<dyn Job>),
    Close(oneshot::Sender<()>),
}

struct Committer {
    db: Db,
    /// Insisted jobs that storage has failed so far.
    owed: Vec<Repeatable>,
    /// Whether SQLite is set to flush each commit.
    flushing: bool,
    flush_due: Option<Instant>,
    /// A flush was missed, so the next must write even if its jobs change nothing.
    flush_missed: bool,
    /// The log may end in a commit whose flush failed, which a crash would bring back. The next overwrites it.
    in_doubt: bool,
}

pub fn run(db: Db, messages: Receiver<Message>) {
    let mut committer = Committer {
        db,
        owed: Vec::new(),
        flushing: true,
        flush_due: None,
        flush_missed: false,
        in_doubt: false,
    };
    let mut closed = None;
    while closed.is_none() {
        let first = match committer.flush_due {
            Some(due) => messages.recv_timeout(due.saturating_duration_since(Instant::now())),
            None => messages.recv().map_err(Into::into),
        };
        if matches!(first, Err(RecvTimeoutError::Disconnected)) {
            break;
        }
        let (mut writes, mut reads) = (Vec::new(), Vec::new());
        for message in first.map(|first| gather(first, &messages)).unwrap_or_default() {
            match message {
                Message::Job(Mode::Read, job) => reads.push(job),
                Message::Job(mode, job) => writes.push((mode, job)),
                Message::Close(done) => closed = Some(done),
            }
        }
        let overdue = committer.flush_due.take_if(|due| *due <= Instant::now()).is_some();
        let last_chance = closed.is_some() && !committer.owed.is_empty();
        if overdue || last_chance || !writes.is_empty() {
            committer.commit(writes, overdue);
        }
        for mut job in reads {
            let verdict = job.run(&committer.db);
            job.answer(verdict.map_err(Into::into));
        }
    }
    // Closing checkpoints the log, which flushes it.
    drop(committer);
    drop(closed);
}

fn gather(first: Message, messages: &Receiver<Message>) -> Vec<Message> {
    let (mut batch, due) = (vec![first], Instant::now() + LINGER);
    while let Some(Message::Job(Mode::Noted | Mode::Insisted(_), _)) = batch.last()
        && let Some(left) = due.checked_duration_since(Instant::now())
        && let Ok(next) = messages.recv_timeout(left)
    {
        batch.push(next);
    }
    batch.extend(messages.try_iter());
    batch
}

impl Committer {
    fn commit(&mut self, mut jobs: Vec<(Mode, Box<dyn Job>)>, overdue: bool) {
        self.flush_missed |= overdue;
        let flush = overdue || self.in_doubt || jobs.iter().any(|(mode, _)| matches!(mode, Mode::Flushed));
        match self.try_commit(&mut jobs, flush) {
            Ok(verdicts) => {
                jobs.into_iter().zip(verdicts).for_each(|((_, job), verdict)| job.answer(verdict));
            }
            Err(error) => {
                let refusal = self.retract(error);
                for (mode, job) in jobs {
                    if let Mode::Insisted(again) = mode {
                        self.owed.push(again);
                    }
                    job.answer(Err(refusal.clone()));
                }
            }
        }
    }

    /// Makes sure that a failed commit stays undone, or says that it may not.
    fn retract(&mut self, error: Error) -> Refusal {
        // It fails only if SQLite has rolled back already.
        let roll_back = |db: &Db| drop(db.run("ROLLBACK", []));
        roll_back(&self.db);
        if is_failed_flush(&error) && !failpoints::skips("store.retract") {
            (self.in_doubt, self.flush_missed) = (true, true);
            if self.try_commit(&mut [], true).is_err() {
                roll_back(&self.db);
                return Refusal { code: Code::OutcomeUnknown, ..error.into() };
            }
        }
        error.into()
    }

    fn try_commit(
        &mut self,
        jobs: &mut [(Mode, Box<dyn Job>)],
        flush: bool,
    ) -> Result<Vec<std::result::Result<(), Refusal>>> {
        self.set_flushing(flush && !failpoints::skips("store.flush"))?;
        let db = &self.db;
        let changes_before = db.0.total_changes();
        db.run("BEGIN", [])?;
        for job in &self.owed {
            if let Err(refusal) = isolate(db, |db| job(db))? {
                crate::log::note(format_args!("a record was dropped: {refusal}"));
            }
        }
        let verdicts =
            jobs.iter_mut().map(|(_, job)| isolate(db, |db| job.run(db))).collect::<Result<Vec<_>>>()?;
        // SQLite flushes only a commit that changes something, and a flushed job may vouch for a deferred one.
        if flush && (self.flush_missed || self.flush_due.is_some()) {
            let surely_changed =
                verdicts.iter().all(|ok| ok.is_ok()) && db.0.total_changes() != changes_before;
            if !surely_changed {
                db.run("UPDATE writer SET flushes = flushes + 1", [])?;
            }
        }
        failpoints::at("store.commit")
            .map_err(|error| Refusal::new(Code::StorageError, error.to_string()))?;
        db.run("COMMIT", [])?;
        self.owed.clear();
        if flush {
            (self.flush_due, self.flush_missed, self.in_doubt) = (None, false, false);
        } else if db.0.total_changes() != changes_before {
            self.flush_due.get_or_insert_with(|| Instant::now() + FLUSH_DELAY);
        }
        Ok(verdicts)
    }

    fn set_flushing(&mut self, flushing: bool) -> Result<()> {
        if self.flushing != flushing {
            self.db.pragma(if flushing {
                "PRAGMA synchronous = FULL"
            } else {
                "PRAGMA synchronous = NORMAL"
            })?;
            self.flushing = flushing;
        }
        Ok(())
    }
}

/// The outer error ends the whole transaction; the inner one is the job's own.
fn isolate(db: &Db, job: impl FnOnce(&Db) -> Result<()>) -> Result<std::result::Result<(), Refusal>> {
    db.run("SAVEPOINT job", [])?;
    let verdict = match job(db) {
        Ok(()) => Ok(()),
        Err(error) if db.0.is_autocommit() || is_storage_fault(&error) => return Err(error),
        Err(error) => {
            db.run("ROLLBACK TO job", [])?;
            Err(error.into())
        }
    };
    db.run("RELEASE job", [])?;
    Ok(verdict)
}

fn is_failed_flush(error: &Error) -> bool {
    let Error::Sql(error) = error else { return false };
    error.sqlite_error().is_some_and(|error| error.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_FSYNC)
}

fn is_storage_fault(error: &Error) -> bool {
    use ErrorCode::{CannotOpen, DiskFull, OutOfMemory, ReadOnly, SystemIoFailure};
    let Error::Sql(error) = error else { return false };
    matches!(
        error.sqlite_error_code(),
        Some(DiskFull | SystemIoFailure | ReadOnly | CannotOpen | OutOfMemory)
    )
}
