//! Offers to a recipient's run, and its receipts.

use std::collections::HashMap;

use shoal_wire::Code;
use shoal_wire::mail::{
    Confirm, Fetch, MailWaiting, MarkRead, Offer, Queue, RECORDS_MAX, Receipt, Reconcile, Reconciled,
    TEXT_BYTES_MAX,
};
use shoal_wire::sessions::SessionKind;

use super::grants;
use super::message::{Message, OLDEST_WAITING, command_line};
use crate::peers::Mailbox;
use crate::refusal::{Result, refuse};
use crate::router::{Request, Router};
use crate::sessions::{self, Session};
use crate::store::{self, Db};
use crate::writer::Writer;
use crate::{failpoints, identity};

pub fn register(router: &mut Router) {
    router.on(fetch);
    router.on(confirm);
    router.on(reconcile);
    router.on(mark_read);
}

fn queue(db: &Db, session: &str) -> store::Result<Queue> {
    let sql = "SELECT waiting > 0, EXISTS (
                   SELECT 1 FROM messages WHERE recipient = ?1 AND open AND seq > rung_through AND wake > 0
               ) FROM mailboxes WHERE address = ?1";
    let read = |row: &rusqlite::Row| Ok(Queue { waiting: row.get(0)?, wakes: row.get(1)? });
    Ok(db.first(sql, [session], read)?.unwrap_or_default())
}

/// Tells a session that has just attached of the mail that it has, since it may have missed the pushes.
pub async fn announce_queue(writer: &Writer, session: &Session) -> Result<()> {
    let id = session.id.clone();
    let Queue { waiting, wakes } = writer.store.read(move |db| queue(db, &id)).await?;
    if waiting {
        session.connection.push(&MailWaiting { session: session.id.clone(), wakes, record: None });
    }
    Ok(())
}

/// Runs a job for the session's present run. Only a session whose log can set a receipt right again is spared
/// the flush.
async fn for_run<T: Send + 'static>(
    writer: &Writer,
    session: &Session,
    job: impl FnOnce(&Db, &str) -> store::Result<T> + Send + 'static,
) -> Result<T> {
    let (id, incarnation) = (session.id.clone(), session.incarnation);
    let job = move |db: &Db| sessions::check_incarnation(db, &id, incarnation).and_then(|()| job(db, &id));
    match session.info().kind {
        SessionKind::Dsh => writer.store.defer(job).await,
        SessionKind::Peer | SessionKind::Local => writer.store.transact(job).await,
    }
}

/// Takes one receipt, and tells whether it was news.
fn take(db: &Db, recipient: &str, receipt: &Receipt) -> store::Result<bool> {
    let found = Message::find(db, &receipt.message)?.filter(|message| message.recipient == recipient);
    let Some(mut message) = found.filter(|it| receipt.start <= it.admitted && receipt.end <= it.bytes) else {
        return Ok(false);
    };
    let told_of_cut = message.ended.is_some() && message.open && receipt.start == receipt.end;
    if receipt.end <= message.admitted && !told_of_cut {
        return Ok(false);
    }
    message.admitted = message.admitted.max(receipt.end);
    message.open = message.admitted < message.bytes && !told_of_cut;
    message.offered = false;
    if receipt.unlogged {
        db.run("UPDATE messages SET unlogged = 1 WHERE seq = ?", [message.seq])?;
    }
    message.save(db).map(|()| true)
}

fn settle(db: &Db, session: &str, receipts: &[Receipt], withdraw: bool) -> store::Result<()> {
    let mut progressed = false;
    for receipt in receipts {
        progressed |= take(db, session, receipt)?;
    }
    if progressed {
        // What is left of the queue may prolong the turn. Without progress that would be a loop.
        db.run("UPDATE mailboxes SET rung_through = 0 WHERE address = ?", [session])?;
    }
    if withdraw { withdraw_offers(db, session) } else { grants::enforce(db) }
}

fn withdraw_offers(db: &Db, session: &str) -> store::Result<()> {
    db.run("UPDATE messages SET offered = 0 WHERE recipient = ? AND offered", [session])?;
    grants::enforce(db)
}

pub fn mark_offered(db: &Db, message: &Message) -> store::Result<()> {
    db.run("UPDATE messages SET offered = 1 WHERE seq = ?", [message.seq]).map(drop)
}

async fn fetch(Request { writer, connection, body, .. }: Request<Fetch>) -> Result<Offer> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    let offer = for_run(writer, &session, move |db, id| {
        settle(db, id, &body.receipts, true)?;
        let limit = if Mailbox::load(db, id)?.muted { 0 } else { RECORDS_MAX };
        let mut room = body.text_bytes.min(TEXT_BYTES_MAX);
        let mut records = Vec::new();
        for message in Message::select(db, OLDEST_WAITING, (id, limit))? {
            let end = message.readable_by(id);
            let record = message.record(db, message.admitted, end.min(message.admitted + room))?;
            let is_whole = message.admitted + record.text.len() == end;
            if is_whole || !record.text.is_empty() {
                mark_offered(db, &message)?;
                room -= record.text.len();
                records.push(record);
            }
            if !is_whole {
                break;
            }
        }
        Ok(Offer { records, queue: queue(db, id)? })
    });
    offer.await.inspect(|_| failpoints::pass("mail.offered"))
}

async fn confirm(Request { writer, connection, body, .. }: Request<Confirm>) -> Result<Queue> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    let job =
        move |db: &Db, id: &str| settle(db, id, &body.receipts, body.withdraw).and_then(|()| queue(db, id));
    failpoints::pass("mail.confirming");
    for_run(writer, &session, job).await.inspect(|_| failpoints::pass("mail.confirmed"))
}

async fn reconcile(Request { writer, connection, body, tail }: Request<Reconcile>) -> Result<Reconciled> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    let Ok(receipts) = serde_json::from_slice::<Vec<Receipt>>(&tail) else {
        return refuse(Code::InvalidArgument, "the tail is not a list of receipts");
    };
    let mut logged: HashMap<String, usize> = HashMap::new();
    let mut cuts = Vec::new();
    for receipt in receipts {
        let through = logged.entry(receipt.message.clone()).or_default();
        if receipt.start <= *through {
            *through = receipt.end.max(*through);
        }
        cuts.extend(Some(receipt).filter(|receipt| receipt.start == receipt.end));
    }
    for_run(writer, &session, move |db, id| {
        let sql = "SELECT id, admitted, unlogged FROM messages WHERE recipient = ?";
        let known: Vec<(String, usize, bool)> =
            db.all(sql, [id], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
        for (message, admitted, unlogged) in known {
            let through = logged.remove(&message).unwrap_or(0);
            if through > admitted && !failpoints::skips("mail.reconcile") {
                take(db, id, &Receipt { message, start: 0, end: through, unlogged })?;
            } else if through < admitted && !unlogged {
                put_back(db, &message, through)?;
            }
        }
        for cut in &cuts {
            take(db, id, cut)?;
        }
        withdraw_offers(db, id)?;
        let lost = Mailbox::load(db, id)?.forgotten.saturating_sub(logged.len() as u64);
        if lost > 0 {
            db.run("UPDATE mailboxes SET forgotten = forgotten - ? WHERE address = ?", (lost, id))?;
        }
        Ok(Reconciled { queue: queue(db, id)?, lost })
    })
    .await
}

/// The session's log was restored from a copy that ends before the rest of this message.
fn put_back(db: &Db, id: &str, admitted: usize) -> store::Result<()> {
    let Some(message) = Message::find(db, id)? else { return Ok(()) };
    Message { admitted, open: admitted > 0 || message.ended.is_none(), ..message }.save(db)
}

async fn mark_read(Request { writer, body, .. }: Request<MarkRead>) -> Result<()> {
    let workspace = writer.offload(move || identity::workspace_of(&body.directory)).await?;
    let address = command_line(&workspace.project_id);
    writer.store.transact(move |db| settle(db, &address, &body.receipts, false)).await
}
