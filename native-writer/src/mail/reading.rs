//! Reading mail again, and marking it handled.

use shoal_wire::limits::LABEL_BYTES_MAX;
use shoal_wire::mail::{
    Handle, Handling, ListMail, RECORDS_MAX, ReadMail, Record, Selection, TEXT_BYTES_MAX,
};
use shoal_wire::{Code, Refusal};

use super::admission::mark_offered;
use super::grants;
use super::message::{Message, OLDEST_WAITING, command_line};
use crate::peers::{Mailbox, Sight};
use crate::refusal::{Result, refuse};
use crate::router::{Request, Router};
use crate::sessions;
use crate::store::{self, Db};

pub fn register(router: &mut Router) {
    router.on(list);
    router.on(read);
    router.on(handle);
}

/// The same for a message that does not exist and for one that is another's.
fn unknown() -> store::Error {
    Refusal::new(Code::SessionNotFound, "you have no message with that id").into()
}

/// The stretch of a message that the viewer may have.
fn show(
    db: &Db,
    sight: &Sight,
    message: &Message,
    start: usize,
    bytes: usize,
    offer: bool,
) -> store::Result<Record> {
    let mut end = start.saturating_add(bytes);
    if let Some(session) = sight.session.as_deref().filter(|session| *session == message.recipient) {
        // Mail that the wake budget holds back must not come in by another door.
        let held_back = offer && Mailbox::load(db, session)?.muted;
        end = end.min(if held_back { message.admitted } else { message.readable_by(session) });
        if offer && message.open && end > message.admitted {
            mark_offered(db, message)?;
        }
    }
    message.record(db, start, end)
}

async fn list(Request { writer, connection, body, .. }: Request<ListMail>) -> Result<Vec<Record>> {
    let sight = Sight::of(writer, &connection, &body.viewer).await?;
    let address = sight.session.clone().unwrap_or_else(|| command_line(&sight.workspace.project_id));
    let rest = match body.selection {
        Selection::Newest => "WHERE recipient = ? ORDER BY seq DESC LIMIT ?",
        Selection::Waiting => OLDEST_WAITING,
        Selection::Unresolved => {
            "WHERE recipient = ? AND handling = '\"acknowledged\"' ORDER BY seq DESC LIMIT ?"
        }
    };
    let job = move |db: &Db| {
        grants::enforce(db)?;
        let (mut records, mut room) = (Vec::new(), TEXT_BYTES_MAX);
        for message in Message::select(db, rest, (address, body.limit.min(RECORDS_MAX)))? {
            let Some(left) = room.checked_sub(message.bytes.min(body.text_bytes)) else { break };
            room = left;
            records.push(show(db, &sight, &message, 0, body.text_bytes, body.offer)?);
        }
        if body.selection != Selection::Waiting {
            records.reverse();
        }
        Ok(records)
    };
    writer.store.defer(job).await
}

async fn read(Request { writer, connection, body, .. }: Request<ReadMail>) -> Result<Record> {
    let sight = Sight::of(writer, &connection, &body.viewer).await?;
    let job = move |db: &Db| {
        grants::enforce(db)?;
        let is_visible = |message: &Message| match &sight.session {
            Some(session) => message.is_between(session),
            None => message.touches(&sight.workspace.project_id),
        };
        let message = Message::find(db, &body.message)?.filter(is_visible).ok_or_else(unknown)?;
        show(db, &sight, &message, body.start, body.text_bytes.min(TEXT_BYTES_MAX), body.offer)
    };
    writer.store.defer(job).await
}

async fn handle(Request { writer, connection, body, .. }: Request<Handle>) -> Result<Record> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    let resolution = body.resolution.filter(|text| !text.trim().is_empty());
    if resolution.is_some() != (body.handling == Handling::Resolved) {
        return refuse(Code::InvalidArgument, "resolving needs a resolution, and nothing else takes one");
    }
    if resolution.as_ref().is_some_and(|text| text.len() > LABEL_BYTES_MAX) {
        return refuse(
            Code::PayloadTooLarge,
            format!("a resolution may have at most {LABEL_BYTES_MAX} bytes"),
        );
    }
    let job = move |db: &Db| {
        sessions::check_incarnation(db, &session.id, session.incarnation)?;
        let found = Message::find(db, &body.message)?.filter(|message| message.is_between(&session.id));
        let mut message = found.ok_or_else(unknown)?;
        if message.recipient != session.id {
            refuse(Code::PermissionRequired, "only its recipient may mark a message handled")?;
        }
        if body.handling > message.handling {
            (message.handling, message.resolution) = (body.handling, resolution);
            message.save(db)?;
        }
        Ok(message.with_text(0, String::new()))
    };
    writer.store.transact(job).await
}
