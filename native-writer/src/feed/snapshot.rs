//! A project at one moment. It is taken whole, within fixed bounds, and paged from memory.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use shoal_wire::Code;
use shoal_wire::feed::{Filter, ITEMS_PER_PAGE_MAX, Snapshot, TakeSnapshot};
use shoal_wire::history::Event;

use super::Seal;
use super::stream::{establish, is_shown, select};
use crate::peers::{self, Mailbox, Sight};
use crate::refusal::{Result, refuse};
use crate::router::Request;
use crate::store::Db;
use crate::writer::Writer;
use crate::{claims, files, history, mail, sessions};

const EVENTS_MAX: usize = 100;
const CONFLICTS_MAX: usize = 10;
const MESSAGES_MAX: usize = 50;
const PREVIEW_BYTES: usize = 500;
const KEPT_MAX: usize = 32;

/// Those that have pages left, newest first, each under a name that no other start of the writer gives.
#[derive(Default)]
pub struct Snapshots(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    count: u64,
    kept: VecDeque<(String, Arc<Snapshot>)>,
}

impl Snapshots {
    fn keep(&self, epoch: u64, snapshot: Arc<Snapshot>) -> String {
        let Kept { count, kept } = &mut *self.0.lock();
        *count += 1;
        let name = format!("{epoch}-{count}");
        kept.push_front((name.clone(), snapshot));
        kept.truncate(KEPT_MAX);
        name
    }

    fn find(&self, name: &str) -> Option<Arc<Snapshot>> {
        self.0.lock().kept.iter().find(|(kept, _)| kept == name).map(|(_, snapshot)| snapshot.clone())
    }
}

pub async fn take(Request { writer, connection, body, .. }: Request<TakeSnapshot>) -> Result<Snapshot> {
    let sight = Sight::of(writer, &connection, &body.viewer).await?;
    let filter = establish(writer, body.filter).await?;
    let bound = (sight.clone(), filter.clone());
    let seal = writer.store.read(move |db| Seal::new(db, &bound.0, &bound.1)).await?;
    let (name, whole, skip) = match &body.page {
        None => (None, Arc::new(capture(writer, sight, filter).await?), 0),
        Some(page) => {
            let (name, skip) = seal.open(page)?.split_once('+').unwrap_or_default();
            // Its cursor shows whose it is, whatever the page claims.
            let kept = writer.snapshots.find(name).filter(|kept| seal.open(&kept.cursor).is_ok());
            let (Some(whole), Ok(skip)) = (kept, skip.parse()) else {
                return refuse(Code::ResyncRequired, "this snapshot is no longer kept; take a new one");
            };
            (Some(name.to_owned()), whole, skip)
        }
    };
    let mut window = Window { skip, room: body.limit.clamp(1, ITEMS_PER_PAGE_MAX), taken: 0, more: false };
    let mut page = Snapshot {
        workspace: whole.workspace.clone(),
        watermark: whole.watermark,
        cursor: whole.cursor.clone(),
        sessions: window.cut(&whole.sessions),
        claims: window.cut(&whole.claims),
        held: window.cut(&whole.held),
        mail: window.cut(&whole.mail),
        conflicts: window.cut(&whole.conflicts),
        events: window.cut(&whole.events),
        inbox: whole.inbox,
        next: None,
    };
    if window.more {
        let name = name.unwrap_or_else(|| writer.snapshots.keep(writer.epoch, whole));
        page.next = Some(seal.close(format_args!("{name}+{}", skip + window.taken)));
    }
    Ok(page)
}

/// One page's share of several lists in a row.
struct Window {
    skip: usize,
    room: usize,
    taken: usize,
    more: bool,
}

impl Window {
    fn cut<T: Clone>(&mut self, list: &[T]) -> Vec<T> {
        let rest = &list[self.skip.min(list.len())..];
        let part = &rest[..rest.len().min(self.room - self.taken)];
        self.skip = self.skip.saturating_sub(list.len());
        self.taken += part.len();
        self.more |= part.len() < rest.len();
        part.to_vec()
    }
}

/// What lives in memory is read after the watermark, so a change in between is in both, never in neither.
async fn capture(writer: &'static Writer, sight: Sight, filter: Filter) -> Result<Snapshot> {
    let workspace = sight.workspace.clone();
    let job = move |db: &Db| {
        let (watermark, project) = (history::newest_event(db)?, &sight.workspace.project_id);
        let claims = claims::list(writer, &sight.workspace);
        let describe = |info| peers::describe(db, writer, &sight, &claims, info);
        let sessions =
            sessions::recent(db, writer, project)?.into_iter().map(describe).collect::<Result<_, _>>()?;
        let newest = |condition: &str, limit: usize| {
            let rest = format!("events.project = ? {condition} ORDER BY events.id DESC LIMIT ?");
            let shown = |events: Vec<Event>| {
                events.into_iter().rev().filter(|it| is_shown(it, &sight, &filter)).collect()
            };
            select(db, &rest, (project, limit)).map(shown)
        };
        let (mail, inbox) = match &sight.session {
            Some(session) => (mail::newest_to(db, session, MESSAGES_MAX, PREVIEW_BYTES)?, 0),
            None => (
                mail::newest_in_project(db, project, MESSAGES_MAX, PREVIEW_BYTES)?,
                Mailbox::load(db, &mail::command_line(project))?.waiting,
            ),
        };
        Ok(Snapshot {
            workspace: sight.workspace.clone(),
            watermark,
            cursor: Seal::new(db, &sight, &filter)?.close(watermark),
            sessions,
            conflicts: newest("AND topic = '\"conflict\"'", CONFLICTS_MAX)?,
            events: newest("", EVENTS_MAX)?,
            claims,
            held: Vec::new(),
            mail,
            inbox,
            next: None,
        })
    };
    let snapshot = writer.store.read(job).await?;
    Ok(Snapshot { held: files::held_in(writer, workspace).await?, ..snapshot })
}
