//! Everything that handlers share, and the points at which one subject hears of another.

use std::sync::Arc;
use std::time::Duration;

use shoal_wire::history::{Change, ClaimEnd};
use shoal_wire::sessions::SessionState;
use shoal_wire::{Code, Refusal};
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::timeout;

use crate::claims::{self, Claims};
use crate::config::Config;
use crate::delegation::Delegation;
use crate::feed::Snapshots;
use crate::files::Files;
use crate::history::{self, History};
use crate::ownership::Ownership;
use crate::peers::{self, Hosts};
use crate::play::{self, Play};
use crate::refusal::{Result, refuse};
use crate::sessions::{Session, Sessions};
use crate::state_dir::StateDir;
use crate::store::Store;
use crate::{failpoints, mail};

/// How long a stopping writer waits for accepted work. What is left, the next writer recovers.
const DRAIN_WORK: Duration = Duration::from_secs(30);

/// How long it then waits for clients to read their answers.
const DRAIN_ANSWERS: Duration = Duration::from_secs(2);

/// A stopping writer waits until these are dropped.
pub type Unfinished = watch::Receiver<()>;

#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    UntilStopped,
    UntilIdle,
}

pub struct Writer {
    pub version: String,
    pub lifetime: Lifetime,
    pub state: StateDir,
    pub config: Config,
    pub epoch: u64,
    pub store: Store,
    pub ownership: Ownership,
    pub sessions: Sessions,
    pub files: Files,
    pub claims: Claims,
    pub delegation: Delegation,
    pub history: History,
    pub play: Play,
    pub hosts: Hosts,
    pub snapshots: Snapshots,
    /// How many admitted connections there are.
    pub clients: watch::Sender<usize>,
    /// Rings as work is accepted.
    pub working: Notify,
    stopping: watch::Sender<bool>,
    work: watch::Sender<()>,
    answers: watch::Sender<()>,
}

impl Writer {
    /// The writer lives as long as the process.
    pub fn open(state: StateDir, lifetime: Lifetime) -> Result<&'static Self, String> {
        let config = Config::load(state.path())?;
        let ownership = Ownership::open(state.path())?;
        let (store, run) = Store::open(state.path())?;
        Ok(Box::leak(Box::new(Self {
            history: History::open(&store, state.path()).map_err(|refusal| refusal.cause)?,
            files: Files::new(&run),
            sessions: Sessions::default(),
            claims: Claims::default(),
            delegation: Delegation::default(),
            play: Play::default(),
            hosts: Hosts::default(),
            snapshots: Snapshots::default(),
            clients: watch::Sender::new(0),
            working: Notify::new(),
            stopping: watch::Sender::new(false),
            work: watch::Sender::new(()),
            answers: watch::Sender::new(()),
            epoch: run.epoch,
            version: failpoints::version(),
            lifetime,
            state,
            config,
            store,
            ownership,
        })))
    }

    /// A session was bound to a connection, and is about to be told so.
    pub async fn session_attached(&'static self, session: &Arc<Session>) -> Result<()> {
        peers::record_state(self, &session.id);
        mail::announce_queue(self, session).await?;
        play::rejoin(self, session).await
    }

    pub fn session_reported(&'static self, session: &Session, state: SessionState) {
        if matches!(state, SessionState::Idle | SessionState::Offline | SessionState::Archived) {
            claims::end_all(self, &session.id, ClaimEnd::OwnerDone);
        }
    }

    /// A session's run ended: it detached, its connection closed, or a newer run replaced it.
    pub fn session_ended(&'static self, session: &Session) {
        claims::end_all(self, &session.id, ClaimEnd::OwnerDone);
        self.claims.forget(&session.id);
        self.files.turns.pass_all(&session.id);
        self.play.leave(&session.id);
        peers::ended(self, session);
    }

    /// A session's change is on disk, and its record is queued in the store.
    pub fn change_committed(&'static self, session: &str, change: &Change) {
        self.play.enter(session, change);
        peers::tell_of_change(self, session, change);
        history::prune_if_due(self);
    }

    /// Runs work that blocks on a thread of its own.
    pub fn offload<T: Send + 'static, W: FnOnce() -> Result<T> + Send + 'static>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T>> + use<T, W> {
        self.offload_then(|| (work(), || ()))
    }

    /// As [`Self::offload`], for work that leaves something to do after its result is on its way.
    pub fn offload_then<T, A, W>(&self, work: W) -> impl Future<Output = Result<T>> + use<T, A, W>
    where
        T: Send + 'static,
        A: FnOnce(),
        W: FnOnce() -> (Result<T>, A) + Send + 'static,
    {
        let (done, result) = oneshot::channel();
        let unfinished = self.work.subscribe();
        tokio::task::spawn_blocking(move || {
            let (result, afterwards) = work();
            let _ = done.send(result);
            afterwards();
            drop(unfinished);
        });
        async { result.await.map_err(|_| Refusal::new(Code::OutcomeUnknown, "the writer failed midway"))? }
    }

    pub fn accept_work(&self) -> Result<Unfinished> {
        if *self.stopping.borrow() {
            return refuse(Code::CoordinatorUnavailable, "the writer is stopping");
        }
        self.working.notify_one();
        Ok(self.work.subscribe())
    }

    pub fn owe_answer(&self) -> Unfinished {
        self.answers.subscribe()
    }

    pub fn stop(&self) {
        self.stopping.send_replace(true);
    }

    /// A handler that waits without bound must also wait for this.
    pub async fn stopping(&self) {
        let _ = self.stopping.subscribe().wait_for(|stopping| *stopping).await;
    }

    pub async fn drain(&self) {
        self.stop();
        let _ = timeout(DRAIN_WORK, self.work.closed()).await;
        let _ = timeout(DRAIN_ANSWERS, self.answers.closed()).await;
        self.store.close().await;
    }

    pub fn is_drained(&self) -> bool {
        self.work.is_closed()
    }
}
