//! Gets a message to the writer once, and says what became of it.

use shoal_wire::grants::{CreateGrant, Scope};
use shoal_wire::mail::{Asleep, COMMAND_LINE, EVERYONE, Fate, FindSend, LOCAL, Send, SendAs, Sent};
use shoal_wire::peers::{Lookup, Viewer};
use shoal_wire::sessions::Author;
use shoal_wire::{Code, Refusal};

use super::bridge::Kept;
use crate::api::mail::MailRecord;
use crate::api::sessions::Call;
use crate::failure::Result;
use crate::files::Unsettled;
use crate::runtime::{CallError, Cancel};
use crate::sessions::Session;
use crate::{Client, quote};

/// One for the send, and one for a writer that died or stopped under it. The key makes the second harmless.
const ATTEMPTS_MAX: usize = 2;

pub fn describe_fate(fate: &Fate) -> String {
    let reason = match fate {
        Fate::Running => return "It is running, and gets it at its next step.".into(),
        Fate::Woken => return "It was woken.".into(),
        Fate::Repeated => return "This was sent before, and is not sent again.".into(),
        Fate::Asleep(Asleep::Outside) => return "It is queued until the recipient next looks.".into(),
        Fate::Asleep(Asleep::Unasked) => "no waking was asked for",
        Fate::Asleep(Asleep::BudgetSpent) => "its wake_budget is spent until its person speaks",
        Fate::Asleep(Asleep::Stopped) => "its person stopped it",
        Fate::Asleep(Asleep::Dormant) => "it last ran over a day ago",
        Fate::Asleep(Asleep::Delegated) => "it is delegated, and outside its task",
        Fate::Asleep(Asleep::WiderAccess) => "it has wider permissions than you",
        Fate::Asleep(Asleep::NoHost) => {
            "it could not be resumed: no host for it is running, so an agent resolver is unavailable"
        }
        Fate::Asleep(Asleep::ResumeFailed(cause)) => {
            &format!("it could not be resumed: {}", quote::label(cause))
        }
    };
    format!("It is queued, and the recipient stays asleep: {reason}.")
}

pub fn describe_sent(results: &[Sent]) -> String {
    let line = |sent: &Sent| {
        format!("Sent {} to {}. {}", sent.message, quote::inline(&sent.to), describe_fate(&sent.fate))
    };
    quote::list(results.iter().map(line), "\n")
}

impl Client {
    /// A key that no other send has.
    pub(crate) fn fresh_key(&self) -> String {
        format!("once:{}", self.unique_name())
    }

    /// Any refusal but `OUTCOME_UNKNOWN` and `STORAGE_ERROR` means that nothing was sent.
    pub(crate) async fn post(&self, session: Option<&Session>, send: &Send) -> Result<Vec<Sent>> {
        let mut lost = None;
        for _ in 0..ATTEMPTS_MAX {
            let answer = match session {
                Some(session) => self.call_as(session, send, &[]).await,
                None => self.call(send).await,
            };
            match answer {
                Ok(answer) => {
                    self.publish_sent(send, &answer.reply);
                    return Ok(answer.reply);
                }
                Err(CallError::Lost(cause)) => lost = Some(cause),
                Err(error) if lost.is_none() => return Err(error.into()),
                Err(_) => break,
            }
        }
        let cause =
            format!("no answer came ({}), so the message may have been sent", lost.unwrap_or_default());
        Err(Refusal::new(Code::OutcomeUnknown, cause))
    }

    fn publish_sent(&self, send: &Send, results: &[Sent]) {
        let (sender, transport, id) = match &send.from {
            SendAs::Session(session) => (session.as_str(), LOCAL, None),
            SendAs::Person(_) => (COMMAND_LINE, LOCAL, None),
            SendAs::Transport { name, transport, id } => (name.as_str(), transport.as_str(), id.as_ref()),
        };
        for Sent { message, to, at_unix_ms, .. } in results.iter().filter(|sent| sent.fate != Fate::Repeated)
        {
            let record = MailRecord {
                id: id.unwrap_or(message).clone(),
                sender: sender.into(),
                recipient: to.clone(),
                text: send.text.clone(),
                created_at: *at_unix_ms,
                transport: transport.into(),
            };
            self.publish(Kept { message: message.clone(), record, published: false });
        }
    }

    /// A model's send. If it needs a grant, the person is asked for one that covers it alone.
    pub(crate) async fn send_for(
        &self,
        session: &Session,
        call: &Call,
        send: Send,
        cancel: &Cancel,
    ) -> Result<String> {
        self.require_settled(session).await?;
        let sent = match self.post_or_remember(session, &send, cancel).await {
            Err(refusal) if refusal.code == Code::PermissionRequired && send.to.reference != EVERYONE => {
                if !cancel.guard(self.seek_grant(session, call, &send)).await?? {
                    return Err(refusal);
                }
                self.post_or_remember(session, &send, cancel).await
            }
            sent => sent,
        };
        Ok(describe_sent(&sent?))
    }

    async fn post_or_remember(&self, session: &Session, send: &Send, cancel: &Cancel) -> Result<Vec<Sent>> {
        let cause = match cancel.guard(self.post(Some(session), send)).await {
            Ok(Err(refusal)) if refusal.code != Code::OutcomeUnknown => return Err(refusal),
            Ok(Ok(sent)) => return Ok(sent),
            Ok(Err(refusal)) | Err(refusal) => refusal.cause,
        };
        session.unsettled.borrow_mut().push(Unsettled::Mail(Box::new(send.clone())));
        Err(Refusal::new(
            Code::OutcomeUnknown,
            format!("{cause}. Do not repeat it: you will be told whether it went."),
        ))
    }

    async fn seek_grant(&self, session: &Session, call: &Call, send: &Send) -> Result<bool> {
        let lookup = Lookup { viewer: Some(Viewer::Session(session.id().into())), target: send.to.clone() };
        let found = self.ask_as(session, &lookup).await?.reply;
        let to = Author { session: found.id, title: found.title };
        let reason = format!("Send this one message to {}: {}", quote::author(&to), quote::label(&send.text));
        if !self.ask_person(call, reason).await {
            return Ok(false);
        }
        let scope = Scope::Message { from: session.id().into(), to: to.session, key: Some(send.key.clone()) };
        self.ask_as(session, &CreateGrant { scope, lasts_ms: None }).await?;
        Ok(true)
    }

    /// What a model is told of a send that it lost sight of.
    pub(crate) async fn account_for_send(&self, session: &Session, send: Send) -> Result<String> {
        let to = quote::label(&send.to.reference);
        match self.ask_as(session, &FindSend(send)).await {
            Ok(found) if found.reply.is_empty() => {
                Ok(format!("Your message to {to} was not sent, and never will be. It is safe to repeat."))
            }
            Ok(found) => {
                let ids = quote::list(found.reply.into_iter().map(|sent| sent.message), ", ");
                Ok(format!("Your message to {to} was sent, as {ids}. Do not repeat it."))
            }
            Err(CallError::Refused(refusal)) if refusal.code == Code::IdempotencyConflict => Ok(format!(
                "Your message to {to} was not sent: its idempotency_key belongs to another message."
            )),
            Err(CallError::Refused(refusal)) if refusal.code == Code::PayloadTooLarge => {
                Ok(format!("Your message to {to} was not sent: it is too large."))
            }
            Err(error) => Err(error.into()),
        }
    }
}
