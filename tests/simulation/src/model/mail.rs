//! What each session's log must hold.

use shoal_core::api::steps::{Admission, Receipt};
use shoal_simulation_machine::{fail, trace};

use super::{Attempt, Effect, Id, Model, Verdict, check_order};

/// The mail in a session's own log, which outlives its host.
#[derive(Default)]
pub struct Inbox {
    parts: Vec<(Id, Receipt)>,
    /// How many of the parts a crash cannot take.
    flushed: usize,
}

impl Inbox {
    pub fn flush(&mut self) {
        self.flushed = self.parts.len();
    }

    pub fn receipts(&self) -> Vec<Receipt> {
        self.parts.iter().map(|(_, receipt)| receipt.clone()).collect()
    }

    fn last_part(&self, message: &str) -> Option<&(Id, Receipt)> {
        self.parts.iter().rfind(|(_, receipt)| receipt.message == message)
    }

    fn has_whole(&self, id: Id, bytes: usize) -> bool {
        self.parts.iter().any(|(of, receipt)| *of == id && receipt.end as usize == bytes)
    }
}

impl Model {
    /// Mail from before a run need not wake it.
    pub fn begin_run(&mut self, session: usize, loses_unflushed: bool) {
        let inbox = &mut self.inboxes[session];
        if loses_unflushed {
            inbox.parts.truncate(inbox.flushed);
        }
        inbox.flush();
        for attempt in &mut self.attempts {
            attempt.wakes &= !matches!(attempt.effect, Effect::Send { to, .. } if to == session);
        }
    }

    /// Adds a batch to the log, unflushed.
    pub fn admit(&mut self, session: usize, Admission { mail, letters, .. }: &Admission) {
        let mut bodies = mail.lines().filter_map(|line| line.strip_prefix("> "));
        for receipt in letters.iter().map(|letter| &letter.receipt) {
            let (body, inbox) = (bodies.next().unwrap_or_default(), &self.inboxes[session]);
            let earlier = inbox.last_part(&receipt.message).map(|(id, earlier)| (*id, earlier.end));
            let first = || self.attempts.iter().position(|attempt| body.starts_with(&attempt.token));
            let Some((id, through)) = earlier.or_else(|| first().map(|id| (id, 0))) else {
                fail(format!("lost: s{session} got {receipt:?} without its beginning"));
            };
            let Attempt { token, effect, .. } = &self.attempts[id];
            trace!("ADMITTED {token}: {receipt:?}");
            if receipt.start != through {
                let kind = if receipt.start < through { "doubled" } else { "lost" };
                fail(format!("{kind}: s{session} had {token} up to byte {through}, and got {receipt:?}"));
            }
            let is_as_sent = matches!(*effect, Effect::Send { to, bytes } if to == session
                && Self::body(token, bytes).get(receipt.start as usize..receipt.end as usize) == Some(body));
            if !is_as_sent {
                fail(format!("garbled: s{session} got {body:?} of {token}"));
            }
            trace::count(if through == 0 { "mail: admitted" } else { "mail: a later part admitted" });
            self.inboxes[session].parts.push((id, receipt.clone()));
        }
        self.check_inbox(session, false);
    }

    pub fn body(token: &str, bytes: usize) -> String {
        format!("{token:.<bytes$}")
    }

    /// Acknowledged messages that the session has yet to get in full.
    pub fn mail_due(&self, session: usize) -> impl Iterator<Item = &Attempt> {
        let is_due = move |(id, attempt): &(Id, &Attempt)| match attempt.effect {
            Effect::Send { to, bytes } if to == session => !self.inboxes[to].has_whole(*id, bytes),
            _ => false,
        };
        let undelivered = self.attempts.iter().enumerate().filter(is_due).map(|(_, attempt)| attempt);
        undelivered.filter(|attempt| attempt.verdict == Verdict::Applied)
    }

    pub fn check_inbox(&self, session: usize, is_final: bool) {
        let place = format!("the log of s{session}");
        let beginnings = self.inboxes[session].parts.iter().filter(|(_, receipt)| receipt.start == 0);
        let messages: Vec<_> = beginnings.map(|(id, _)| &self.attempts[*id]).collect();
        for message in &messages {
            message.expect(messages.iter().filter(|other| other.token == message.token).count(), &place);
        }
        check_order(&messages, &place);
        let is_overdue = |due: &&Attempt| is_final || messages.iter().any(|message| due.precedes(message));
        self.mail_due(session).filter(is_overdue).for_each(|due| due.expect(0, &place));
    }
}
