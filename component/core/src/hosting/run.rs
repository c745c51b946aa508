//! One task in this host: opening its session, and sending it once.
//!
//! A task that an earlier host or instance dispatched is followed by the same code. Opening its session takes
//! dsh's own lock on it, which proves that nothing else is running it.

use std::cell::{Cell, RefCell};
use std::pin::pin;

use futures::channel::oneshot;
use futures::future::{Either, select};
use shoal_wire::delegation::host::{Assignment, Dispatch, Input, ReportTask};
use shoal_wire::delegation::{Selection, Status};
use shoal_wire::{Call, Code, Refusal};

use super::verdict::{Circumstances, check_permissions, is_busy};
use crate::api::hosting::{self as api, Action, NewSession, Opened, Opening};
use crate::failure::Result;
use crate::runtime::{CallError, Signal};
use crate::{Client, quote};

const PERMISSIONS: &str = "workspace-write";
const RETRY_MS: u64 = 1_000;

/// A host that is exiting holds its sessions for up to five seconds after its connection has closed.
const HANDOVER_TRIES: u32 = 6;

pub struct Run {
    pub assignment: RefCell<Assignment>,
    pub stirred: Signal,
    attempt: String,
    assigned: Cell<bool>,
    /// The writer may have recorded the dispatch.
    dispatched: Cell<bool>,
    pub(super) in_own_turn: Cell<bool>,
    pub(super) inputs: RefCell<Vec<(Input, oneshot::Sender<Result<()>>)>>,
}

pub fn no_active_task() -> Refusal {
    Refusal::new(Code::NoActiveTask, "the task is no longer executing")
}

impl Run {
    pub fn new(assignment: Assignment, attempt: String) -> Self {
        Self {
            dispatched: assignment.from_seq.is_some().into(),
            assignment: assignment.into(),
            stirred: Signal::default(),
            attempt,
            assigned: true.into(),
            in_own_turn: true.into(),
            inputs: RefCell::default(),
        }
    }

    pub fn reassign(&self, assignment: Option<&Assignment>) {
        self.assigned.set(assignment.is_some());
        if let Some(assignment) = assignment {
            self.assignment.replace(assignment.clone());
        }
        self.stirred.raise();
    }

    pub fn relays(&self) -> bool {
        self.assignment.borrow().relay && self.dispatched.get() && self.in_own_turn.get()
    }

    pub async fn add_input(&self, input: Input) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        self.inputs.borrow_mut().push((input, done));
        self.stirred.raise();
        outcome.await.map_err(|_| no_active_task())?
    }

    /// The task as it now stands, unless it has ceased to be this host's.
    pub(super) fn current(&self) -> Result<Assignment> {
        let withdrawn = || Refusal::new(Code::RunDenied, "the task is not this host's any more");
        self.assigned.get().then(|| self.assignment.borrow().clone()).ok_or_else(withdrawn)
    }
}

/// The model does not see a message's source, so the text says who speaks.
pub(super) fn attributed(task: &Assignment, text: &str) -> String {
    let client = quote::label(&task.client_label);
    format!(
        "[From {client}, an outside agent that the person lets delegate to you. It cannot approve anything.]\n{text}"
    )
}

impl Client {
    pub(super) async fn see_through(&self, run: &Run) {
        let result = self.carry_out(run).await;
        let task = run.assignment.borrow().clone();
        let report = result.err().and_then(|refusal| failure_report(run, &task, &refusal));
        if let Some(report) = &report {
            let _ = self.insist(report).await;
        }
        self.hosting.runs.borrow_mut().remove(&task.run_id);
        run.inputs.take();
        let _turn = self.hosting.opening.lock().await;
        self.let_go_in_host(&task.session_id).await;
    }

    async fn carry_out(&self, run: &Run) -> Result<()> {
        let task = run.current()?;
        let Selection { provider, model, reasoning_effort } = task.resources.selection.clone();
        let selection = api::Selection { provider, model, reasoning_effort };
        let create = task.fresh.then(|| NewSession {
            directory: task.resources.workspace.clone(),
            preset: task.resources.preset.clone(),
            title: task.session_title.clone(),
            permissions: PERMISSIONS.into(),
        });
        let opening =
            Opening { session: task.session_id.clone(), create, selection: Some(selection.clone()) };
        let opened = self.take_session(run, opening).await?;
        if let Some(from_seq) = task.from_seq {
            return self
                .follow(run, from_seq, Circumstances { subagents_lost: task.subagents, ..<_>::default() })
                .await;
        }
        if opened.preset != task.resources.preset {
            return Err(Refusal::new(Code::SessionConfigurationLocked, "the session has another preset now"));
        }
        let from_seq = self.await_readiness(run).await?;
        self.direct(Action::Select((task.session_id.clone(), selection))).await?;
        let dispatch = Dispatch { run_id: task.run_id.clone(), attempt: run.attempt.clone(), from_seq };
        let text = attributed(&task, &self.insist(&dispatch).await?);
        run.dispatched.set(true);
        let input = api::Input {
            id: task.run_id,
            text,
            client: task.client,
            request_id: task.request_id,
            steer: false,
        };
        // If the host does not confirm it, the log decides.
        let witnessed = self.direct(Action::Deliver((task.session_id, input))).await.is_ok();
        self.follow(run, from_seq, Circumstances { witnessed, ..<_>::default() }).await
    }

    async fn take_session(&self, run: &Run, opening: Opening) -> Result<Opened> {
        let mut tries = 0;
        loop {
            let (standing_in, turn) = (run.current()?.standing_in, self.hosting.opening.lock().await);
            tries += 1;
            match self.open_in_host(opening.clone()).await {
                Err(refusal)
                    if refusal.code == Code::SessionBusy && standing_in && tries < HANDOVER_TRIES =>
                {
                    drop(turn)
                }
                opened => return opened,
            }
            self.clock.sleep(RETRY_MS).await;
        }
    }

    /// Waits out a turn that the person began, and gives the log's length.
    async fn await_readiness(&self, run: &Run) -> Result<u64> {
        let Assignment { session_id: session, fresh, .. } = run.current()?;
        loop {
            let mut resting = pin!(self.await_rest(&session));
            loop {
                let stirred = run.stirred.next();
                run.current()?;
                if let Either::Right((rested, _)) = select(stirred, &mut resting).await {
                    rested?;
                    break;
                }
            }
            let sight = self.look(&session, None).await?;
            if sight.running {
                continue;
            }
            if is_busy(&sight) {
                return Err(Refusal::new(Code::SessionBusy, "the session has pending input"));
            }
            return check_permissions(&sight).map(|()| sight.end).map_err(|refusal| match fresh {
                true => Refusal::new(
                    Code::HostIncompatible,
                    format!("dsh's {PERMISSIONS} is weakened: {}", refusal.cause),
                ),
                false => refusal,
            });
        }
    }

    /// Repeats a call until the writer has decided on it.
    pub(super) async fn insist<C: Call>(&self, call: &C) -> Result<C::Reply> {
        loop {
            match self.call_as_host(call).await {
                Err(CallError::Refused(refusal))
                    if !matches!(refusal.code, Code::CoordinatorUnavailable | Code::StorageError) =>
                {
                    return Err(refusal);
                }
                Err(_) => drop(self.clock.within(RETRY_MS, self.hosting.changed.next()).await),
                Ok(reply) => return Ok(reply),
            }
        }
    }
}

/// What to record of a task that this host could not see through, if anything.
fn failure_report(run: &Run, task: &Assignment, refusal: &Refusal) -> Option<ReportTask> {
    let status = match refusal.code {
        Code::BrokerClosed | Code::RunDenied => return None,
        // The host that sent it may still be running it.
        Code::SessionBusy if task.standing_in && run.dispatched.get() => return None,
        Code::SessionNotFound if task.stopping => Status::Cancelled,
        _ if run.dispatched.get() => Status::Unknown,
        Code::ResourceDenied | Code::UserControl => Status::Cancelled,
        _ => Status::Failed,
    };
    Some(ReportTask { run_id: task.run_id.clone(), status, error: Some(refusal.to_string()), output: None })
}
