//! When mail may wake a session, and what that costs.

use shoal_wire::delegation::Status;
use shoal_wire::mail::{Asleep, Fate};
use shoal_wire::peers::{RenewWakes, Rouse, Roused};
use shoal_wire::sessions::{SessionInfo, SessionKind, SessionState};

use super::Mailbox;
use crate::refusal::Result;
use crate::router::{Request, Router};
use crate::store::{self, Db, Json};
use crate::writer::Writer;
use crate::{clock, failpoints, mail, sessions};

const DORMANT_AFTER_MS: u64 = 86_400_000;

pub fn register(router: &mut Router) {
    router.on(rouse);
    router.on(renew);
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wake {
    None,
    /// It spends the wake budget.
    Paid,
    Free,
}

/// What one message does to its recipient.
pub struct Waking {
    pub wake: Wake,
    fate: Fate,
    /// The home whose hosts must first resume it.
    resume_in: Option<String>,
}

/// The wake rule: why a model's send may not wake this session. Every reason stands in this list.
fn objection(
    db: &Db,
    writer: &Writer,
    to: &SessionInfo,
    mailbox: &Mailbox,
    sender_access: u8,
) -> store::Result<Option<Asleep>> {
    let dormant = |ran_at| !is_at_work(to) && clock::unix_ms().saturating_sub(ran_at) > DORMANT_AFTER_MS;
    let reasons = [
        (mailbox.stopped, Asleep::Stopped),
        (mailbox.ran_at.is_some_and(dormant), Asleep::Dormant),
        (is_between_tasks(db, &to.id)?, Asleep::Delegated),
        (mailbox.access > sender_access, Asleep::WiderAccess),
        (mailbox.wakes >= writer.config.wake_budget, Asleep::BudgetSpent),
    ];
    Ok(reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason)))
}

/// One that its person has taken over is an ordinary session again.
fn is_between_tasks(db: &Db, session: &str) -> store::Result<bool> {
    let sql = "SELECT 1 FROM delegated_sessions WHERE id = ? AND NOT taken_over AND NOT EXISTS (
                   SELECT 1 FROM tasks
                   WHERE tasks.id = last_run AND open AND attempt IS NOT NULL AND NOT stopping AND status != ?
               )";
    Ok(db.first(sql, (session, Json(Status::Unknown)), |_| Ok(()))?.is_some())
}

fn is_at_work(info: &SessionInfo) -> bool {
    matches!(info.state, SessionState::Running | SessionState::Waiting)
}

impl Waking {
    /// `to` is `None` for the command line, and `sender_access` for all senders but models.
    pub fn decide(
        db: &Db,
        writer: &Writer,
        to: Option<&SessionInfo>,
        mailbox: &Mailbox,
        sender_access: Option<u8>,
        asked: bool,
    ) -> store::Result<Self> {
        let Some(to) = to.filter(|to| to.kind == SessionKind::Dsh) else {
            return Ok(Self { wake: Wake::None, fate: Fate::Asleep(Asleep::Outside), resume_in: None });
        };
        if mailbox.muted && sender_access.is_none() {
            db.run("UPDATE mailboxes SET muted = 0 WHERE address = ?", [&to.id])?;
        }
        let is_stored = writer.sessions.get(&to.id).is_none();
        let resume_in = mailbox.home.clone().filter(|_| is_stored && to.parent.is_none());
        let reason = match sender_access {
            _ if !asked => Some(Asleep::Unasked),
            Some(access) => objection(db, writer, to, mailbox, access)?,
            None => None,
        };
        let reason = reason.or((is_stored && resume_in.is_none()).then_some(Asleep::NoHost));
        let wake = match (&reason, sender_access) {
            (Some(_), _) => Wake::None,
            (None, Some(_)) => Wake::Paid,
            (None, None) => Wake::Free,
        };
        let fate = match reason {
            _ if mailbox.muted && sender_access.is_some() => Fate::Asleep(Asleep::BudgetSpent),
            _ if is_at_work(to) => Fate::Running,
            reason => reason.map_or(Fate::Woken, Fate::Asleep),
        };
        Ok(Self { wake, resume_in: resume_in.filter(|_| wake != Wake::None), fate })
    }

    /// Call once the message is committed. A live session wakes itself when it hears of its mail.
    pub async fn carry_out(self, writer: &'static Writer, session: &str) -> Fate {
        let Some(home) = self.resume_in else { return self.fate };
        writer.hosts.resume(writer, session, &home).await.map_or_else(Fate::Asleep, |()| self.fate)
    }
}

async fn rouse(Request { writer, connection, body, .. }: Request<Rouse>) -> Result<Roused> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    let job = move |db: &Db| {
        let id = &session.id;
        sessions::check_incarnation(db, id, session.incarnation)?;
        let mailbox = Mailbox::load(db, id)?;
        // A wait is ended by any mail, and for free by any that is not a model's.
        let has = |free: bool| {
            let sql = "SELECT 1 FROM messages INDEXED BY queues WHERE recipient = ?1 AND open AND seq > ?2
                       AND iif(?3, NOT ?4 OR sender IS NULL, wake > ?4) AND NOT offered AND ended IS NULL";
            let after = if body.from_wait { 0 } else { mailbox.rung_through };
            db.first(sql, (id, after, body.from_wait, free), |_| Ok(())).map(|found| found.is_some())
        };
        if mailbox.archived || mailbox.muted || !has(false)? {
            return Ok(Roused::No);
        }
        // An outside agent has no person whose input Shoal could see.
        if session.info().kind == SessionKind::Dsh && !has(true)? {
            let spent = mailbox.wakes >= writer.config.wake_budget;
            if spent && body.from_wait {
                db.run("UPDATE mailboxes SET muted = 1 WHERE address = ?", [id])?;
                return Ok(Roused::BudgetSpent);
            }
            // These two can come about after the send.
            if spent || !body.from_wait && (mailbox.stopped || is_between_tasks(db, id)?) {
                return Mailbox::silence(db, id).map(|()| Roused::No);
            }
            db.run("UPDATE mailboxes SET wakes = wakes + 1 WHERE address = ?", [id])?;
        }
        Mailbox::silence(db, id).map(|()| Roused::Yes)
    };
    writer.store.defer(job).await
}

async fn renew(Request { writer, connection, body, .. }: Request<RenewWakes>) -> Result<()> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    if !failpoints::skips("renew_wakes") {
        super::renew_wakes(writer, &session.id).await?;
    }
    mail::announce_queue(writer, &session).await
}
