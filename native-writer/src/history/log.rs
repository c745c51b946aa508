//! Reading history.

use std::sync::Arc;

use rusqlite::Row;
use shoal_wire::history::{Event, EventKind, Events, Log, Page, ReadChange, Side};
use shoal_wire::limits::{EVENTS_PER_PAGE_MAX, HEADER_BYTES_MAX};
use shoal_wire::sessions::Author;
use shoal_wire::{Code, Refusal};

use super::selection::{Scope, Selection};
use super::versions::Chain;
use crate::connection::Bytes;
use crate::identity;
use crate::refusal::{Result, refuse};
use crate::router::Request;
use crate::store::{self, Db, Json};

pub const SELECT: &str = "SELECT events.id, at, session, title, events.kind";
pub const AUTHORS: &str = "LEFT JOIN sessions ON sessions.id = session";

pub fn event(row: &Row) -> rusqlite::Result<Event> {
    let title = row.get(3)?;
    let author = row.get::<_, Option<String>>(2)?.map(|session| Author { session, title });
    Ok(Event { id: row.get(0)?, at_unix_ms: row.get(1)?, author, kind: Json::at(row, 4)? })
}

pub async fn log(Request { writer, body, .. }: Request<Log>) -> Result<Events> {
    if !(1..=EVENTS_PER_PAGE_MAX).contains(&body.limit) {
        return refuse(Code::InvalidArgument, format!("a page has 1 to {EVENTS_PER_PAGE_MAX} events"));
    }
    let look_up = move || {
        let scope = match (&body.path, &body.session) {
            (Some(path), _) => Scope::Path(identity::resolve(path)?),
            (None, Some(session)) => Scope::Session(session.clone()),
            (None, None) => Scope::Project(identity::workspace_of(&body.directory)?.project_id),
        };
        writer.store.read(move |db| page(db, &scope, &body)).wait()
    };
    writer.offload(look_up).await
}

fn page(db: &Db, scope: &Scope, log: &Log) -> store::Result<Events> {
    let sql = format!("{SELECT} FROM events {AUTHORS} WHERE events.id = ?");
    let load = |id: u64| db.first(&sql, [id], event).transpose();
    let mut events: Vec<_> =
        Selection::new(db, log).choose(scope)?.into_iter().filter_map(load).collect::<store::Result<_>>()?;

    let mut room = HEADER_BYTES_MAX / 2;
    let fits = |event: &&Event| {
        let had_room = room > 0;
        room = room.saturating_sub(serde_json::to_vec(event).map_or(0, |json| json.len()));
        had_room
    };
    let count = events.iter().take(log.limit).take_while(fits).count();
    let has_more = count < events.len();
    events.truncate(count);
    let next = events.last().filter(|_| has_more).map(|last| match log.page {
        Page::After(_) => Page::After(last.id),
        Page::Newest | Page::Before(_) => Page::Before(last.id),
    });
    Ok(Events { events, next })
}

pub async fn read_change(
    Request { writer, body, .. }: Request<ReadChange>,
) -> Result<(Event, Option<Bytes>)> {
    let ReadChange { change: id, side } = body;
    let stored = writer.store.read(move |db| {
        let sql =
            format!("{SELECT} FROM changes JOIN events ON events.id = event {AUTHORS} WHERE changes.id = ?");
        let unknown = || Refusal::new(Code::InvalidArgument, format!("history has no change {id}"));
        let event = db.first(&sql, [id.min(i64::MAX as u64)], event)?.ok_or_else(unknown)?;
        let EventKind::Changed(change) = &event.kind else { return Err(unknown().into()) };
        let hash = if side == Side::Before { change.before } else { change.after };
        let chain = hash.map(|hash| writer.history.chain(db, &change.path, hash)).transpose()?;
        Ok((event, chain))
    });
    let (event, chain) = stored.await?;
    Ok((event, writer.offload(|| chain.map(Chain::rebuild).transpose()).await?.map(Arc::new)))
}
