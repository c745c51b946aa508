//! Sessions and their runs. Each live one is bound to one connection.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Row, params};
use shoal_wire::limits::LABEL_BYTES_MAX;
use shoal_wire::sessions::{
    Attach, Attached, Author, DescribeProject, Detach, Project, Report, SessionInfo, SessionState, Workspace,
};
use shoal_wire::{Code, Refusal};

use crate::connection::Connection;
use crate::ownership::Owned;
use crate::refusal::{Result, check_id};
use crate::router::{Request, Router};
use crate::store::upkeep::ROWS_PER_JOB;
use crate::store::{self, Db, Json};
use crate::writer::Writer;
use crate::{claims, clock, failpoints, files, identity, peers};

const OFFLINE_LISTED_MAX: usize = 10;

/// Parents are named by clients, so a chain of them could be a loop.
const LINEAGE_MAX: usize = 32;

/// A live run of a session.
pub struct Session {
    pub id: String,
    pub incarnation: u64,
    pub workspace: Workspace,
    pub connection: Arc<Connection>,
    info: Mutex<SessionInfo>,
    _root: Arc<Owned>,
}

impl Session {
    pub fn info(&self) -> SessionInfo {
        self.info.lock().clone()
    }

    pub fn author(&self) -> Author {
        Author { session: self.id.clone(), title: self.info.lock().title.clone() }
    }
}

#[derive(Default)]
pub struct Sessions {
    live: Mutex<HashMap<String, Arc<Session>>>,
}

impl Sessions {
    pub fn get(&self, id: &str) -> Option<Arc<Session>> {
        self.live.lock().get(id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Session>> {
        self.live.lock().values().cloned().collect()
    }

    /// The session that a call names, if the call came on its connection.
    pub fn caller(&self, connection: &Arc<Connection>, id: &str) -> Result<Arc<Session>> {
        self.get(id).filter(|session| Arc::ptr_eq(&session.connection, connection)).ok_or_else(|| stale(id))
    }

    /// The session's id, then those of the sessions that it works for.
    pub fn lineage(&self, session: &Session) -> Vec<String> {
        let first = session.info.lock().parent.clone();
        let parents = std::iter::successors(first, |id| self.get(id)?.info.lock().parent.clone());
        std::iter::once(session.id.clone()).chain(parents).take(LINEAGE_MAX).collect()
    }
}

/// Refuses a run that a newer one has replaced. Call it in the transaction that acts for the run.
pub fn check_incarnation(db: &Db, session: &str, incarnation: u64) -> store::Result<()> {
    let current = db.first("SELECT incarnation FROM sessions WHERE id = ?", [session], |row| row.get(0))?;
    let is_current = current == Some(incarnation) || failpoints::skips("check_incarnation");
    if is_current { Ok(()) } else { Err(stale(session).into()) }
}

fn stale(id: &str) -> Refusal {
    Refusal::new(
        Code::StaleInstance,
        format!("this run of session {id:.200} has ended, or a newer one replaced it"),
    )
}

pub fn register(router: &mut Router) {
    router.on(attach);
    router.on(detach);
    router.on(report);
    router.on(describe_project);
}

async fn attach(Request { writer, connection, body, .. }: Request<Attach>) -> Result<Attached> {
    let Attach { session: id, kind, directory, parent, title, incarnation: carried, run } = body;
    run.iter().try_for_each(|run| check_id("a run's name", run))?;
    check_id("a session's id", &id)?;
    parent.iter().try_for_each(|parent| check_id("a parent's id", parent))?;
    let locate = move || {
        let workspace = identity::workspace_of(&directory)?;
        Ok((writer.ownership.own_root(&workspace.root)?, workspace))
    };
    let (root, workspace) = writer.offload(locate).await?;
    let (title, state) = (title.map(shorten), SessionState::Idle);
    let info = SessionInfo { id, kind, title, parent, state, last_turn: None, workspace: workspace.clone() };
    let asking = connection.clone();
    let begin = move |db: &Db| match asking.is_closed() {
        // Its client may have asked again since, and this must not replace the run that it got then.
        true => Err(stale(&info.id).into()),
        false => begin_run(db, info, carried, run),
    };
    let (incarnation, info) = writer.store.transact(begin).await?;

    let session = Arc::new(Session {
        id: info.id.clone(),
        incarnation,
        workspace: workspace.clone(),
        connection,
        info: Mutex::new(info),
        _root: root,
    });
    bind(writer, &session)?;
    if carried.is_some() {
        peers::renew_wakes(writer, &session.id).await?;
    }
    writer.session_attached(&session).await?;
    Ok(Attached { incarnation, workspace })
}

pub fn shorten(mut title: String) -> String {
    title.truncate(title.floor_char_boundary(LABEL_BYTES_MAX));
    title
}

fn begin_run(
    db: &Db,
    mut info: SessionInfo,
    carried: Option<u64>,
    run: Option<String>,
) -> store::Result<(u64, SessionInfo)> {
    // A run that stayed silent for all of `history_days` may have been pruned while it was cut off.
    let sql =
        "SELECT 1 FROM writer WHERE pruned_event > 0 AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = ?)";
    if let Some(incarnation) = carried
        && db.first(sql, [&info.id], |_| Ok(()))?.is_none()
    {
        check_incarnation(db, &info.id, incarnation)?;
    }
    let Workspace { project_id, workspace_id, root } = &info.workspace;
    let stored = db.first(
        "INSERT INTO sessions (id, incarnation, kind, parent, title, project, workspace, root, seen_at, title_key, run)
         VALUES (?1, coalesce(?9, 1), ?2, ?3, ?4, ?5, ?6, ?7, ?8, title_key(?4), ?10)
         ON CONFLICT DO UPDATE SET incarnation = incarnation + (?9 IS NULL AND NOT coalesce(run = ?10, 0)),
             run = ?10, kind = ?2, parent = ?3,
             title = coalesce(?4, title), title_key = title_key(coalesce(?4, title)),
             project = ?5, workspace = ?6, root = ?7, seen_at = ?8, archived = 0
         RETURNING incarnation, title, last_turn",
        params![
            info.id,
            Json(info.kind),
            info.parent,
            info.title,
            project_id,
            workspace_id,
            root,
            clock::unix_ms(),
            carried,
            run
        ],
        |row| Ok((row.get(0)?, row.get(1)?, Json::optional_at(row, 2)?)),
    )?;
    let incarnation;
    (incarnation, info.title, info.last_turn) = stored.expect("an upsert returns its row");
    Ok((incarnation, info))
}

fn bind(writer: &'static Writer, session: &Arc<Session>) -> Result<()> {
    match writer.sessions.get(&session.id) {
        Some(other) if other.incarnation > session.incarnation => return Err(stale(&session.id)),
        Some(other) if other.incarnation < session.incarnation => end(writer, &other),
        // Its client gave this request up, and has asked again on a later connection.
        Some(same_run) if same_run.connection.number > session.connection.number => {
            return Err(stale(&session.id));
        }
        // Its client has left the earlier connection, though the writer has yet to hear of that.
        Some(same_run) if same_run.connection.number < session.connection.number => end(writer, &same_run),
        Some(same_run) => session.info.lock().state = same_run.info().state,
        None => {}
    }
    if session.connection.is_closed() {
        return Err(stale(&session.id));
    }
    writer.sessions.live.lock().insert(session.id.clone(), session.clone());
    Ok(())
}

fn end(writer: &'static Writer, session: &Session) {
    writer.sessions.live.lock().remove(&session.id);
    writer.session_ended(session);
    let (id, now) = (session.id.clone(), clock::unix_ms());
    writer.store.note(move |db| db.run("UPDATE sessions SET seen_at = ? WHERE id = ?", params![now, id]));
}

pub fn disconnect(writer: &'static Writer, connection: &Arc<Connection>) {
    let bound =
        writer.sessions.all().into_iter().filter(|session| Arc::ptr_eq(&session.connection, connection));
    bound.for_each(|session| end(writer, &session));
}

async fn detach(Request { writer, connection, body, .. }: Request<Detach>) -> Result<()> {
    end(writer, &*writer.sessions.caller(&connection, &body.session)?);
    Ok(())
}

async fn report(Request { writer, connection, body, .. }: Request<Report>) -> Result<()> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    let before = session.info();
    let now = SessionInfo {
        state: body.state.unwrap_or(before.state),
        last_turn: body.last_turn.or(before.last_turn),
        title: body.title.map(shorten).or_else(|| before.title.clone()),
        ..before.clone()
    };
    *session.info.lock() = now.clone();
    let changed = (now.state, now.last_turn, &now.title) != (before.state, before.last_turn, &before.title);
    let stored = |info: SessionInfo| (info.title, info.last_turn, info.state == SessionState::Archived);
    let now = stored(now);
    if now != stored(before) {
        let (title, last_turn, archived) = now;
        writer.store.note(move |db| {
            let sql =
                "UPDATE sessions SET title = ?1, title_key = title_key(?1), last_turn = ?2, archived = ?3
                       WHERE id = ?4";
            db.run(sql, params![title, last_turn.map(Json), archived, body.session])
        });
    }
    if changed {
        peers::record_state(writer, &session.id);
    }
    if let Some(state) = body.state {
        writer.session_reported(&session, state);
    }
    Ok(())
}

async fn describe_project(Request { writer, body, .. }: Request<DescribeProject>) -> Result<Project> {
    let workspace = writer.offload(move || identity::workspace_of(&body.directory)).await?;
    let project = workspace.project_id.clone();
    let sessions = writer.store.read(move |db| recent(db, writer, &project)).await?;
    let held = files::held_in(writer, workspace.clone()).await?;
    Ok(Project { claims: claims::list(writer, &workspace), held, sessions, workspace })
}

const SELECT_STORED: &str =
    "SELECT id, kind, title, parent, archived, last_turn, project, workspace, root FROM sessions";

/// Every attached session of the project, then the few agents that went offline last. Each restore, undo and
/// preview was a session too, but never one that anybody will look for.
pub fn recent(db: &Db, writer: &Writer, project: &str) -> store::Result<Vec<SessionInfo>> {
    let live = writer.sessions.all().into_iter().filter(|other| other.workspace.project_id == project);
    let mut sessions: Vec<_> = live.map(|session| session.info()).collect();
    sessions.sort_by(|one, other| one.id.cmp(&other.id));

    let sql =
        format!("{SELECT_STORED} WHERE project = ? AND kind != '\"local\"' ORDER BY seen_at DESC LIMIT ?");
    let mut stored = db.all(&sql, params![project, sessions.len() + OFFLINE_LISTED_MAX], offline_session)?;
    stored.retain(|stored| sessions.binary_search_by(|live| live.id.cmp(&stored.id)).is_err());
    sessions.extend(stored.into_iter().take(OFFLINE_LISTED_MAX));
    Ok(sessions)
}

/// A session as it is when it is not live.
pub fn stored(db: &Db, id: &str) -> store::Result<Option<SessionInfo>> {
    db.first(&format!("{SELECT_STORED} WHERE id = ?"), [id], offline_session)
}

fn offline_session(row: &Row) -> rusqlite::Result<SessionInfo> {
    Ok(SessionInfo {
        id: row.get(0)?,
        kind: Json::at(row, 1)?,
        title: row.get(2)?,
        parent: row.get(3)?,
        state: if row.get(4)? { SessionState::Archived } else { SessionState::Offline },
        last_turn: Json::optional_at(row, 5)?,
        workspace: Workspace { project_id: row.get(6)?, workspace_id: row.get(7)?, root: row.get(8)? },
    })
}

/// Drops some sessions that nothing names any more, and tells whether there may be more. A person's dsh
/// sessions stay, as they do in dsh, since mail can still be sent to them.
pub fn prune(db: &Db, writer: &Writer, cutoff_unix_ms: u64) -> store::Result<bool> {
    let live: Vec<_> = writer.sessions.all().iter().map(|session| session.id.clone()).collect();
    let sql = "DELETE FROM sessions WHERE id IN (
                   SELECT id FROM sessions AS old WHERE seen_at < ? AND (kind != '\"dsh\"' OR parent IS NOT NULL)
                   AND id NOT IN (SELECT value FROM json_each(?))
                   AND NOT EXISTS (SELECT 1 FROM events WHERE session = old.id)
                   AND NOT EXISTS (SELECT 1 FROM operations WHERE session = old.id)
                   AND NOT EXISTS (SELECT 1 FROM messages WHERE recipient = old.id)
                   LIMIT ?
               ) RETURNING id";
    let asked = params![cutoff_unix_ms, Json(live), ROWS_PER_JOB];
    let dropped: Vec<String> = db.all(sql, asked, |row| row.get(0))?;
    for id in &dropped {
        db.run("DELETE FROM mailboxes WHERE address = ? AND forgotten = 0", [id])?;
    }
    Ok(dropped.len() == ROWS_PER_JOB)
}

/// A session's name as history shows it, whether or not it is live.
pub fn stored_author(db: &Db, session: String) -> store::Result<Author> {
    let title = db.first("SELECT title FROM sessions WHERE id = ?", [&session], |row| row.get(0))?;
    Ok(Author { session, title: title.flatten() })
}
