//! Events after a cursor, and a push when there are more.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rusqlite::Params;
use shoal_wire::Code;
use shoal_wire::feed::{Filter, Follow, Followed, ITEMS_PER_PAGE_MAX, Stirred};
use shoal_wire::history::{Event, EventKind};

use super::Seal;
use crate::connection::Connection;
use crate::history;
use crate::identity::{self, is_within};
use crate::peers::Sight;
use crate::refusal::{Result, refuse};
use crate::router::Request;
use crate::store::{self, Db};
use crate::writer::Writer;

/// By project: who has read all of its events. It is a static because every job that records an event has only
/// the database at hand.
static CAUGHT_UP: Mutex<BTreeMap<String, Vec<Weak<Connection>>>> = Mutex::new(BTreeMap::new());

/// Call as an event is recorded. A follower's next read queues behind the job that records it.
pub fn stir(project: &str) {
    let followers = CAUGHT_UP.lock().remove(project).unwrap_or_default();
    followers.iter().filter_map(Weak::upgrade).for_each(|follower| follower.push(&Stirred {}));
}

fn await_next(project: &str, connection: &Arc<Connection>) {
    let (mut caught_up, follower) = (CAUGHT_UP.lock(), Arc::downgrade(connection));
    let followers = caught_up.entry(project.into()).or_default();
    followers.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&follower));
    followers.push(follower);
}

/// `rest` is what follows `WHERE`.
pub fn select(db: &Db, rest: &str, params: impl Params) -> store::Result<Vec<Event>> {
    db.all(
        &format!("{} FROM events {} WHERE {rest}", history::SELECT, history::AUTHORS),
        params,
        history::event,
    )
}

/// Gives the filter with its path resolved.
pub async fn establish(writer: &Writer, filter: Filter) -> Result<Filter> {
    match filter.path.clone() {
        Some(path) => {
            Ok(Filter { path: Some(writer.offload(move || identity::resolve(&path)).await?), ..filter })
        }
        None => Ok(filter),
    }
}

pub fn is_shown(event: &Event, sight: &Sight, filter: &Filter) -> bool {
    let recipient = match &event.kind {
        EventKind::Mailed { to, .. } | EventKind::Delivery { to, .. } => Some(to),
        _ => None,
    };
    let involves = |session: &String| {
        recipient == Some(session) || event.author.as_ref().is_some_and(|it| it.session == *session)
    };
    (recipient.is_none() || sight.session.as_ref().is_none_or(involves))
        && filter.session.as_ref().is_none_or(involves)
        && filter.topics.as_ref().is_none_or(|topics| topics.contains(&event.kind.topic()))
        && filter.path.as_ref().is_none_or(|root| event.kind.path().is_some_and(|path| is_within(path, root)))
}

pub async fn follow(Request { writer, connection, body, .. }: Request<Follow>) -> Result<Followed> {
    let sight = Sight::of(writer, &connection, &body.viewer).await?;
    let filter = establish(writer, body.filter).await?;
    let job = move |db: &Db| {
        let (project, seal) = (&sight.workspace.project_id, Seal::new(db, &sight, &filter)?);
        let newest = history::newest_event(db)?;
        let after = body.cursor.as_deref().map_or(Ok(newest), |cursor| seal.open_number(cursor))?;
        if db.first("SELECT pruned_event FROM writer", [], |row| row.get(0))? > Some(after) || after > newest
        {
            refuse(Code::ResyncRequired, "events after this cursor are no longer kept; take a new snapshot")?;
        }
        let rest = "events.project = ? AND events.id > ? ORDER BY events.id LIMIT ?";
        let mut events = select(db, rest, (project, after, ITEMS_PER_PAGE_MAX))?;
        let full = events.last().filter(|_| events.len() == ITEMS_PER_PAGE_MAX).map(|last| last.id);
        if full.is_none() {
            await_next(project, &connection);
        }
        events.retain(|event| is_shown(event, &sight, &filter));
        let watermark = full.unwrap_or(newest);
        Ok(Followed { events, watermark, cursor: seal.close(watermark), more: full.is_some() })
    };
    writer.store.read(job).await
}
