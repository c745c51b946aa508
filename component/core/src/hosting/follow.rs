//! Follows a dispatched task through its session's log to its end, and acts on stops, takeovers and input.

use futures::FutureExt;
use futures::future::{Either, select};
use shoal_wire::delegation::host::{Assignment, Input, ReportTask};
use shoal_wire::delegation::{Control, Output, Prompt, PromptKind, Status};
use shoal_wire::{Code, Refusal};

use super::run::{Run, attributed, no_active_task};
use super::transcript::Transcript;
use super::verdict::{self, Circumstances, check_permissions};
use crate::Client;
use crate::api::hosting::{self as api, Action, Sight};
use crate::failure::Result;

/// With the text, a task's prompts must fit one frame.
const PROMPTS_MAX: usize = 16;
const PROMPT_BYTES_MAX: usize = 512 << 10;

impl Client {
    pub(super) async fn follow(&self, run: &Run, mut cursor: u64, mut known: Circumstances) -> Result<()> {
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
