//! Gets one mutation to the writer, and learns its outcome even if the reply is lost.

use shoal_wire::files::{ListOperations, Operation, OperationId, Outcome, Publication, Settle};
use shoal_wire::mail::Send;
use shoal_wire::{Call, Code, Refusal};

use crate::api::files::{Mutation, Target};
use crate::api::runtime::Ticket;
use crate::api::sessions;
use crate::failure::Result;
use crate::runtime::{Answer, CallError};
use crate::sessions::{Session, part_suffix};
use crate::{Client, claims, quote, tools};

/// Work whose outcome the model does not know.
#[derive(Clone, PartialEq)]
pub enum Unsettled {
    /// A mutation that was sent, but never answered.
    Sent { operation: OperationId, display_path: String },
    /// A tool call that an earlier run left without a result.
    Dangling { position: u64, call_id: String, tool: String, arguments: String, made_unix_ms: u64 },
    /// A message that was sent, but never answered.
    Mail(Box<Send>),
    /// The outcome of any of those, which is known but has not reached the model.
    Untold(String),
}

impl Session {
    /// The outcomes that the model is now being told.
    pub fn take_outcomes(&self) -> Vec<String> {
        let mut outcomes = Vec::new();
        self.unsettled.borrow_mut().retain(|one| {
            let Unsettled::Untold(text) = one else { return true };
            outcomes.push(text.clone());
            false
        });
        outcomes
    }
}

/// The tools that have no effect but through the writer's journal.
const JOURNALED_TOOLS: [&str; 3] = ["apply_file_change", "edit", "write"];

/// The least that `history_days` can be.
const SURELY_KEPT_MS: u64 = 86_400_000;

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
            Err(CallError::Refused(refusal)) if refusal.code == Code::OutcomeUnknown => refusal.cause,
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
                session
                    .unsettled
                    .borrow_mut()
                    .push(Unsettled::Sent { operation: operation.clone(), display_path });
                Err(Refusal::new(Code::OutcomeUnknown, text))
            }
        }
    }

    async fn settle(&self, session: &Session, operation: &OperationId) -> Result<Outcome> {
        let settle = Settle { session: session.info.id.clone(), operation: operation.clone() };
        Ok(self.ask_as(session, &settle).await?.reply)
    }

    /// Learns the outcomes that the session lost sight of. Each stays unsettled until its model is told.
    pub(crate) async fn settle_open(&self, session: &Session) -> Result<()> {
        let open = session.unsettled.borrow().clone();
        for unsettled in open {
            let news = match &unsettled {
                Unsettled::Sent { operation, display_path } => {
                    Some(describe(&self.settle(session, operation).await?, display_path))
                }
                Unsettled::Dangling { position, call_id, tool, arguments, made_unix_ms } => {
                    let call = sessions::Call {
                        session: session.id().into(),
                        position: *position,
                        id: call_id.clone(),
                        by_program: false,
                    };
                    self.account(session, &call, tool, arguments, *made_unix_ms).await?
                }
                Unsettled::Mail(send) => Some(self.account_for_send(session, Send::clone(send)).await?),
                Unsettled::Untold(_) => continue,
            };
            let mut all = session.unsettled.borrow_mut();
            if let Some(at) = all.iter().position(|one| *one == unsettled) {
                all.splice(at..=at, news.map(Unsettled::Untold));
            }
        }
        Ok(())
    }

    /// Refuses a send or mutation that the model chose without knowing how an earlier one ended.
    pub(crate) async fn require_settled(&self, session: &Session) -> Result<()> {
        self.settle_open(session).await?;
        let news = session.take_outcomes();
        if news.is_empty() {
            return Ok(());
        }
        let text = format!(
            "this call was not run, because an earlier one has just been settled. {}",
            news.join(" ")
        );
        Err(Refusal::new(Code::OperationAborted, text))
    }

    async fn operations_of(&self, session: &Session, position: u64) -> Result<Vec<Operation>> {
        let list = ListOperations { session: session.info.id.clone(), call: session.call_key(position) };
        Ok(self.ask_as(session, &list).await?.reply)
    }

    pub fn account_for(
        &self,
        call: sessions::Call,
        tool: String,
        arguments: String,
        made_unix_ms: u64,
    ) -> Ticket {
        self.start(async move |client, _| {
            let session = client.sessions.get(&call.session)?;
            let account = client.account(&session, &call, &tool, &arguments, made_unix_ms).await;
            if account.is_err() {
                let dangling = Unsettled::Dangling {
                    position: call.position,
                    call_id: call.id,
                    tool,
                    arguments,
                    made_unix_ms,
                };
                session.unsettled.borrow_mut().push(dangling);
            }
            Ok(account?.unwrap_or_default())
        })
    }

    async fn account(
        &self,
        session: &Session,
        call: &sessions::Call,
        tool: &str,
        arguments: &str,
        made_unix_ms: u64,
    ) -> Result<Option<String>> {
        if let Some(account) = tools::account_for_send(self, session, call, tool, arguments).await? {
            return Ok(Some(account));
        }
        let operations = self.operations_of(session, call.position).await?;
        // An aborted mutation is often just the first attempt at one that landed.
        let effective = operations.iter().filter(|operation| operation.outcome != Outcome::Aborted);
        let outcomes =
            quote::list(effective.filter_map(|one| Some(describe(&one.outcome, one.path.as_ref()?))), " ");
        let interrupted = format!("Your {} call was interrupted.", quote::inline(tool));
        Ok(match (JOURNALED_TOOLS.contains(&tool), outcomes.is_empty()) {
            (true, true) if self.clock.unix_ms().saturating_sub(made_unix_ms) > SURELY_KEPT_MS => {
                Some(format!(
                    "{interrupted} Shoal has no record that it was applied, but one so old may have been pruned. Read \
                 the file before you repeat it."
                ))
            }
            (true, true) => {
                Some(format!("{interrupted} It was not applied, and never will be. It is safe to repeat."))
            }
            (true, false) => Some(format!("{interrupted} {outcomes}")),
            (false, true) => None,
            (false, false) => Some(format!("{interrupted} {outcomes} What else it did is unknown.")),
        })
    }

    pub fn resume_mutation(&self, call: sessions::Call, target: Target) -> Ticket {
        self.start(async move |client, _| {
            let session = client.sessions.get(&call.session)?;
            let operations = client.operations_of(&session, call.position).await.map_err(
                |Refusal { cause, .. }| {
                    Refusal::new(
                        Code::OutcomeUnknown,
                        format!("{cause}. Read the file to see if the change was applied."),
                    )
                },
            )?;
            let outcome = (operations.into_iter())
                .filter(|one| {
                    one.id.part.ends_with(&part_suffix(&call)) && one.path.as_ref() == Some(&target.path)
                })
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
    let cause = match (&refusal.claim, refusal.cause.strip_prefix(&target.path)) {
        (Some(claim), _) => {
            format!("there is a claim on {}", claims::describe(claim, &quote::inline(&claim.path)))
        }
        (None, Some(rest)) if rest.starts_with(' ') => format!("it{rest}"),
        (None, Some(rest)) if rest.starts_with(": ") => rest[2..].into(),
        (None, _) => refusal.cause,
    };
    Refusal::new(refusal.code, format!("cannot change \"{path}\": {cause}"))
}
