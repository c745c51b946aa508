//! The database. One thread owns it and runs jobs in the order queued, so a job sees all that were queued
//! before it. A job is queued when its method is called; its [`Pending`] may be awaited or waited for.

mod committer;
#[cfg(feature = "failpoints")]
pub mod effort;
mod schema;
pub mod upkeep;
mod values;

use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll};

use rusqlite::{Connection, OptionalExtension, Params, Row, Statement};
use shoal_wire::{Code, Refusal};
use tokio::sync::oneshot;

use committer::{Job, Message, Mode};
pub use schema::{Run, open_untouched};
pub use values::{Json, hash_at};

/// Why a job failed. Either way its own changes are rolled back.
#[derive(Debug)]
pub enum Error {
    Refused(Refusal),
    Sql(rusqlite::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sql(error)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => refusal,
            Error::Sql(error) => {
                Refusal::new(Code::StorageError, format!("Shoal's database failed: {error}"))
            }
        }
    }
}

/// The connection as jobs see it. Statements are prepared once.
pub struct Db(Connection);

impl Db {
    /// Returns how many rows changed.
    pub fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.with(sql, |statement| statement.execute(params))
    }

    /// Returns the new row's id.
    pub fn insert(&self, sql: &str, params: impl Params) -> Result<u64> {
        self.with(sql, |statement| statement.insert(params)).map(|id| id as u64)
    }

    pub fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.with(sql, |statement| statement.query_row(params, read).optional())
    }

    pub fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.with(sql, |statement| statement.query_map(params, read)?.collect())
    }

    fn with<T>(&self, sql: &str, run: impl FnOnce(&mut Statement) -> rusqlite::Result<T>) -> Result<T> {
        let mut statement = self.0.prepare_cached(sql)?;
        let result = run(&mut statement);
        #[cfg(feature = "failpoints")]
        effort::count(&statement);
        Ok(result?)
    }

    /// For a pragma, which may act when it is prepared, and once for each row that it gives.
    pub fn pragma(&self, sql: &str) -> Result<()> {
        Ok(self.0.prepare(sql)?.query_map([], |_| Ok(()))?.collect::<rusqlite::Result<()>>()?)
    }
}

pub struct Store {
    queue: mpsc::Sender<Message>,
}

impl Store {
    /// Opens or creates the database, and begins a new epoch.
    pub fn open(state_dir: &Path) -> std::result::Result<(Self, Run), String> {
        let (connection, run) = schema::open(state_dir)?;
        let (queue, messages) = mpsc::channel();
        std::thread::spawn(move || committer::run(Db(connection), messages));
        Ok((Self { queue }, run))
    }

    /// Commits and flushes, together with whatever else is queued.
    pub fn transact<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        self.submit(Mode::Flushed, job)
    }

    /// Commits without waiting for a flush, which follows shortly. It survives a kill, but not yet a power loss.
    pub fn defer<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        self.submit(Mode::Deferred, job)
    }

    /// As [`Self::defer`], for a record that nobody waits for. It commits with the next job, or in a moment.
    pub fn note<T: Send + 'static>(&self, job: impl FnOnce(&Db) -> Result<T> + Send + 'static) {
        self.submit(Mode::Noted, job);
    }

    /// As [`Self::note`], for a fact that is already true: if storage fails, the job runs again ahead of every
    /// later commit until it lands.
    pub fn insist(&self, job: impl Fn(&Db) -> Result<()> + Send + Sync + 'static) {
        let job = Arc::new(job);
        self.submit(Mode::Insisted(job.clone()), move |db| job(db));
    }

    /// Waits until all that is queued has been tried.
    pub fn catch_up(&self) {
        let _ = self.read(|_| Ok(())).wait();
    }

    /// Runs outside any transaction.
    pub fn read<T: Send + 'static>(&self, job: impl FnOnce(&Db) -> Result<T> + Send + 'static) -> Pending<T> {
        self.submit(Mode::Read, job)
    }

    /// Finishes what is queued. Later jobs fail.
    pub async fn close(&self) {
        let (closed, wait) = oneshot::channel();
        let _ = self.queue.send(Message::Close(closed));
        let _ = wait.await;
    }

    fn submit<T: Send + 'static>(
        &self,
        mode: Mode,
        work: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (reply, result) = oneshot::channel();
        let _ =
            self.queue.send(Message::Job(mode, Box::new(Queued { work: Some(work), result: None, reply })));
        Pending(result)
    }
}

struct Queued<W, T> {
    work: Option<W>,
    result: Option<T>,
    reply: oneshot::Sender<std::result::Result<T, Refusal>>,
}

impl<T: Send, W: FnOnce(&Db) -> Result<T> + Send> Job for Queued<W, T> {
    fn run(&mut self, db: &Db) -> Result<()> {
        #[cfg(feature = "failpoints")]
        effort::begin_job();
        self.result = Some(self.work.take().expect("a job runs once")(db)?);
        Ok(())
    }

    fn answer(self: Box<Self>, verdict: std::result::Result<(), Refusal>) {
        let Self { result, reply, .. } = *self;
        let _ = reply.send(verdict.map(|()| result.expect("it ran")));
    }
}

/// The result of a queued job.
pub struct Pending<T>(oneshot::Receiver<std::result::Result<T, Refusal>>);

impl<T> Pending<T> {
    /// For threads that may block.
    pub fn wait(self) -> std::result::Result<T, Refusal> {
        self.0.blocking_recv().unwrap_or_else(closed)
    }
}

impl<T> Future for Pending<T> {
    type Output = std::result::Result<T, Refusal>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(|result| result.unwrap_or_else(closed))
    }
}

fn closed<T>(_: oneshot::error::RecvError) -> std::result::Result<T, Refusal> {
    Err(Refusal::new(Code::StorageError, "Shoal's database is closed"))
}
