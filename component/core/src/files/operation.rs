//! Gets one mutation to the writer, and learns its outcome even if the reply is lost.

use shoal_wire::files::{ListOperations, OperationId, Outcome, Publication, Settle};
use shoal_wire::{Call, Code, Refusal};

use crate::api::files::{Mutation, Target};
use crate::api::runtime::Ticket;
use crate::api::sessions;
use crate::failure::Result;
use crate::runtime::{Answer, CallError};
use crate::sessions::{Session, part_suffix};
use crate::{Client, quote};

/// A mutation that was sent, but whose outcome the model was told is unknown.
#[derive(Clone)]
pub struct Unsettled {
    operation: OperationId,
    display_path: String,
}

/// What a model is told of a mutation that it lost sight of.
pub fn describe(outcome: &Outcome, path: &str) -> String {
    let path = quote::inline(path);
    match outcome {
        Outcome::Committed(_) => format!("Your change to \"{path}\" was applied. Do not repeat it."),
        Outcome::Aborted => format!("Your change to \"{path}\" was not applied, and never will be."),
        Outcome::NeedsRecovery { reason } => format!(
            "It cannot be proved whether your change to \"{path}\" was applied: {}. The file is held. Do not \
             repeat the change; ask the person to run `shoal recover`.",
            quote::inline(reason)
        ),
    }
}

impl Client {
    /// Sends a mutation. `None` means that it had no effect and never will, so a new id may try again.
    pub(crate) async fn submit<C: Call<Reply = Publication>>(
        &self,
        session: &Session,
        operation: &OperationId,
        target: &Target,
        request: &C,
        tail: &[u8],
    ) -> Result<Option<Answer<Publication>>> {
        let cause = match self.call_as(session, request, tail).await {
            Ok(answer) => return Ok(Some(answer)),
            Err(CallError::Lost(cause)) => cause,
            // The writer is stopping; the next one will take it.
            Err(CallError::Refused(refusal)) if refusal.code == Code::CoordinatorUnavailable => {
                self.link.closed().await;
                return Ok(None);
            }
            Err(error) => return Err(cannot_change(target, error.into())),
        };
        match self.settle(session, operation).await {
            Ok(Outcome::Aborted) => Ok(None),
            Ok(Outcome::Committed(committed)) => {
                Ok(Some(Answer { reply: Publication::Committed(committed), tail: Vec::new() }))
            }
            Ok(held) => Err(Refusal::new(Code::OutcomeUnknown, describe(&held, &target.display_path))),
            Err(failure) => {
                let display_path = target.display_path.clone();
                let text = format!(
                    "the change to \"{}\" was sent, but no answer came ({cause}), and {}. It may have been \
                     applied. Do not repeat it: you will be told as soon as that is known.",
                    quote::inline(&display_path),
                    failure.cause
                );
                session.unsettled.borrow_mut().push(Unsettled { operation: operation.clone(), display_path });
                Err(Refusal::new(Code::OutcomeUnknown, text))
            }
        }
    }

    async fn settle(&self, session: &Session, operation: &OperationId) -> Result<Outcome> {
        let settle = Settle { session: session.info.id.clone(), operation: operation.clone() };
        Ok(self.ask_as(session, &settle).await?.reply)
    }

    /// Settles what the session lost sight of, and gives what its model must now be told.
    pub(crate) async fn settle_open(&self, session: &Session) -> Result<Vec<String>> {
        let open = session.unsettled.borrow().clone();
        let mut news = Vec::new();
        for unsettled in &open {
            news.push(describe(&self.settle(session, &unsettled.operation).await?, &unsettled.display_path));
        }
        session.unsettled.borrow_mut().retain(|one| open.iter().all(|told| told.operation != one.operation));
        Ok(news)
    }

    /// Refuses a send or mutation that the model chose without knowing how an earlier one ended.
    pub(crate) async fn require_settled(&self, session: &Session) -> Result<()> {
        let news = self.settle_open(session).await?;
        if news.is_empty() {
            return Ok(());
        }
        let text = format!("this call was not run, because an earlier one has just been settled. {}", news.join(" "));
        Err(Refusal::new(Code::OperationAborted, text))
    }

    pub fn resume_mutation(&self, call: sessions::Call, target: Target) -> Ticket {
        self.start(async move |client, _| {
            let session = client.sessions.get(&call.session)?;
            let list = ListOperations { session: call.session.clone(), call: session.call_key(call.position) };
            let operations = client.ask_as(&session, &list).await.map_err(|error| {
                let cause = Refusal::from(error).cause;
                Refusal::new(Code::OutcomeUnknown, format!("{cause}. Read the file to see if the change was applied."))
            })?;
            let outcome = (operations.reply.into_iter())
                .filter(|one| one.id.part.ends_with(&part_suffix(&call)) && one.path.as_ref() == Some(&target.path))
                .map(|one| one.outcome)
                .find(|outcome| *outcome != Outcome::Aborted)
                .unwrap_or(Outcome::Aborted);
            let text = format!(
                "Shoal had to restart. {} Read the file again before you change it.",
                describe(&outcome, &target.display_path)
            );
            match outcome {
                Outcome::Committed(_) => {
                    Ok(Mutation { before: Some(String::new()), after: String::new(), note: Some(text) })
                }
                Outcome::Aborted => Err(Refusal::new(Code::OperationAborted, text)),
                Outcome::NeedsRecovery { .. } => Err(Refusal::new(Code::OutcomeUnknown, text)),
            }
        })
    }
}

pub fn cannot_change(target: &Target, refusal: Refusal) -> Refusal {
    let path = quote::inline(&target.display_path);
    Refusal::new(refusal.code, format!("cannot change \"{path}\": {}", refusal.cause))
}
