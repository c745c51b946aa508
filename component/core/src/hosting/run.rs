//! One task in this host: opening its session, sending it once, and following the log to its end.
//!
//! A task that an earlier host or instance dispatched is followed by the same code. Opening its session takes
//! dsh's own lock on it, which proves that nothing else is running it.

use std::cell::{Cell, RefCell};
use std::pin::pin;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{Either, select};
use shoal_wire::delegation::host::{Assignment, Dispatch, Input, ReportTask};
use shoal_wire::delegation::{Control, Output, Prompt, PromptKind, Selection, Status};
use shoal_wire::{Call, Code, Refusal};

use super::transcript::Transcript;
use super::verdict::{self, Circumstances, check_permissions, is_busy};
use crate::api::hosting::{self as api, Action, NewSession, Opening, Sight};
use crate::failure::Result;
use crate::runtime::{CallError, Signal};
use crate::{Client, quote};

const PERMISSIONS: &str = "workspace-write";
const RETRY_MS: u64 = 1_000;

/// With the text, a task's prompts must fit one frame.
const PROMPTS_MAX: usize = 16;
const PROMPT_BYTES_MAX: usize = 512 << 10;

pub struct Run {
    pub assignment: RefCell<Assignment>,
    pub stirred: Signal,
    attempt: String,
    assigned: Cell<bool>,
    /// The writer may have recorded the dispatch.
    dispatched: Cell<bool>,
    in_own_turn: Cell<bool>,
    inputs: RefCell<Vec<(Input, oneshot::Sender<Result<()>>)>>,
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
    fn current(&self) -> Result<Assignment> {
        let withdrawn = || Refusal::new(Code::RunDenied, "the task is not this host's any more");
        self.assigned.get().then(|| self.assignment.borrow().clone()).ok_or_else(withdrawn)
    }
}

/// The model does not see a message's source, so the text says who speaks.
fn attributed(task: &Assignment, text: &str) -> String {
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
        let turn = self.hosting.opening.lock().await;
        let opened = self.open_in_host(opening).await?;
        drop(turn);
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

    /// Waits out a turn that the person began, and gives the log's length.
    async fn await_readiness(&self, run: &Run) -> Result<u64> {
        let Assignment { session_id: session, fresh, .. } = run.current()?;
        loop {
            let mut resting = pin!(self.await_rest(&session));
            while let Either::Left(_) = select(run.stirred.next(), &mut resting).await {
                run.current()?;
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
    async fn insist<C: Call>(&self, call: &C) -> Result<C::Reply> {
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

    async fn follow(&self, run: &Run, mut cursor: u64, mut known: Circumstances) -> Result<()> {
        let Assignment { run_id, session_id: session, mut generation, .. } = run.current()?;
        let mut transcript = Transcript::new(run_id.clone());
        let (mut resting, mut rested_at, mut reported) = (None, None, None);
        loop {
            let stirred = run.stirred.next();
            let mut sight = self.look(&session, Some(cursor)).await?;
            let task = run.current()?;
            cursor = sight.end;
            sight.entries.drain(..).for_each(|entry| transcript.read(entry));
            run.in_own_turn.set(!transcript.in_foreign_turn());
            let working = sight.running || sight.subagents;
            let at_rest = rested_at == Some(sight.end) && !sight.running;
            let waiting = sight.inbox.iter().filter(|message| transcript.owns(message));
            let waiting: Vec<_> = waiting.map(|message| message.id.clone()).collect();
            (known.stopping, known.input_waits) = (task.stopping, !waiting.is_empty());
            known.subagents_lost &= !sight.subagents;
            let (status, error) = if at_rest {
                verdict::at_rest(&transcript, known)
            } else {
                verdict::while_working(&transcript, known)
            };

            let taken_over = task.control == Control::User || task.generation > generation;
            if known.input_waits && (task.stopping || taken_over || status.is_final()) {
                known.withdrawn |= !status.is_final();
                self.direct(Action::Withdraw((session.clone(), waiting))).await?;
                if !status.is_final() {
                    continue;
                }
            }
            generation = generation.max(task.generation);
            if task.stopping && working && !transcript.in_foreign_turn() {
                known.halted = true;
                self.direct(Action::Halt(session.clone())).await?;
            }
            if status == Status::Running && !run.inputs.borrow().is_empty() {
                for (input, done) in run.inputs.take() {
                    generation = generation.max(input.generation);
                    let _ = done.send(self.deliver_input(&task, input, &sight, &transcript).await);
                }
                continue;
            }
            run.inputs.take();

            // Between a turn's end and the word that all is at rest, there is nothing worth telling.
            if working || at_rest {
                let report = progress_report(&run_id, (status, error), &transcript, &sight, known);
                if reported.as_ref() != Some(&report) {
                    self.insist(&report).await?;
                    reported = Some(report);
                }
            }
            if status.is_final() {
                return Ok(());
            }
            if at_rest {
                stirred.await;
                continue;
            }
            let rest = resting.get_or_insert_with(|| self.await_rest(&session).boxed_local());
            if let Either::Left((end, _)) = select(rest, stirred).await {
                (resting, rested_at) = (None, Some(end?));
            }
        }
    }

    async fn deliver_input(
        &self,
        task: &Assignment,
        input: Input,
        sight: &Sight,
        transcript: &Transcript,
    ) -> Result<()> {
        if input.generation < task.generation {
            return Err(Refusal::new(Code::UserControl, "the person took the session over"));
        }
        if task.stopping {
            return Err(no_active_task());
        }
        check_permissions(sight)?;
        let message = api::Input {
            id: input.message_id,
            text: attributed(task, &input.text),
            client: task.client.clone(),
            request_id: input.request_id,
            steer: input.steer && !transcript.in_foreign_turn(),
        };
        let delivered = self.direct(Action::Deliver((task.session_id.clone(), message))).await;
        delivered.map(drop).map_err(|refusal| Refusal::new(Code::OutcomeUnknown, refusal.cause))
    }
}

fn progress_report(
    run_id: &str,
    (status, error): verdict::Verdict,
    transcript: &Transcript,
    sight: &Sight,
    known: Circumstances,
) -> ReportTask {
    let mut room = PROMPT_BYTES_MAX;
    let relayed = |prompt: &api::Prompt| Prompt {
        id: prompt.id.clone(),
        kind: match prompt.kind {
            api::PromptKind::Approval => PromptKind::Approval,
            api::PromptKind::Question => PromptKind::Question,
        },
        created_at: prompt.created_at,
        detail: room.checked_sub(prompt.detail.len()).map(|left| {
            room = left;
            prompt.detail.clone()
        }),
    };
    let own = sight.prompts.iter().filter(|_| transcript.in_own_turn());
    let prompts: Vec<_> = own.take(PROMPTS_MAX).map(relayed).collect();
    let status = match prompts.first().map(|prompt| prompt.kind) {
        Some(PromptKind::Approval) if status == Status::Running => Status::WaitingApproval,
        Some(PromptKind::Question) if status == Status::Running => Status::WaitingInput,
        _ => status,
    };
    let Transcript { truncated, last_seq, .. } = *transcript;
    let subagents = sight.subagents || known.subagents_lost;
    let output = Output { text: transcript.text.clone(), truncated, last_seq, prompts, subagents };
    ReportTask { run_id: run_id.into(), status, error, output: Some(output) }
}

/// What to record of a task that this host could not see through, if anything.
fn failure_report(run: &Run, task: &Assignment, refusal: &Refusal) -> Option<ReportTask> {
    let status = match refusal.code {
        Code::BrokerClosed | Code::RunDenied => return None,
        Code::SessionBusy if task.standing_in => return None,
        Code::SessionNotFound if task.stopping => Status::Cancelled,
        _ if run.dispatched.get() => Status::Unknown,
        Code::ResourceDenied | Code::UserControl => Status::Cancelled,
        _ => Status::Failed,
    };
    Some(ReportTask { run_id: task.run_id.clone(), status, error: Some(refusal.to_string()), output: None })
}
