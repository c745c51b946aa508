//! What sessions say of themselves, and what others hear of them.

use shoal_wire::Code;
use shoal_wire::history::{Change, EventKind};
use shoal_wire::limits::LABEL_BYTES_MAX;
use shoal_wire::peers::{Announce, Introduce, PersonAct, Standing, Touched};
use shoal_wire::sessions::{SessionKind, SessionState, Workspace};

use super::lookup::by_id;
use super::{Mailbox, owed};
use crate::refusal::{Result, check_id, refuse};
use crate::router::{Request, Router};
use crate::sessions::{self, Session};
use crate::store::{Db, Json};
use crate::writer::Writer;
use crate::{clock, history, identity};

pub fn register(router: &mut Router) {
    router.on(announce);
    router.on(introduce);
    router.on(standing);
}

/// Records an event with the state that the session has now.
pub fn record_state(writer: &'static Writer, session: &str) {
    let (id, live) = (session.to_owned(), writer.sessions.get(session).map(|live| live.info()));
    if live.as_ref().is_some_and(|info| info.kind == SessionKind::Local) {
        return;
    }
    writer.store.note(move |db| {
        let Some(now) = by_id(db, writer, &id)? else { return Ok(()) };
        // It may have moved on while this job waited, and each of its states must be told.
        let then = live.filter(|_| !matches!(now.state, SessionState::Archived | SessionState::Waking));
        let (info, at) = (then.unwrap_or(now), clock::unix_ms());
        if matches!(info.state, SessionState::Running | SessionState::Waiting) {
            Mailbox::create(db, &id)?;
            db.run("UPDATE mailboxes SET ran_at = ?, cut_off = 0 WHERE address = ?", (at, &id))?;
        }
        let kind = EventKind::Session { state: info.state, last_turn: info.last_turn };
        history::record(db, &info.workspace.project_id, Some(&id), None, at, &kind).map(drop)
    });
}

/// A run is over.
pub fn ended(writer: &'static Writer, session: &Session) {
    let (id, info) = (session.id.clone(), session.info());
    if info.kind == SessionKind::Local {
        return;
    }
    let cut_off =
        session.connection.is_closed() && info.kind == SessionKind::Dsh && info.state != SessionState::Idle;
    owed::resume_or_silence(writer, id.clone(), info.state == SessionState::Idle);
    if cut_off {
        writer.store.note(move |db| db.run("UPDATE mailboxes SET cut_off = 1 WHERE address = ?", [id]));
    }
    record_state(writer, &session.id);
}

/// Tells the project's sessions at work of a change, apart from the author's own parents and subagents.
pub fn tell_of_change(writer: &Writer, author: &str, change: &Change) {
    let Some(author) = writer.sessions.get(author) else { return };
    let family = writer.sessions.lineage(&author).pop();
    for session in writer.sessions.all() {
        if session.workspace.project_id != author.workspace.project_id || session.id == author.id {
            continue;
        }
        let info = session.info();
        let listens = info.kind == SessionKind::Peer || info.state != SessionState::Idle;
        if listens && writer.sessions.lineage(&session).pop() != family {
            let (path, author) = (change.path.clone(), author.author());
            session.connection.push(&Touched { session: info.id, path, change: change.id, author });
        }
    }
}

async fn announce(Request { writer, connection, body, .. }: Request<Announce>) -> Result<()> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    if body.summary.len() > LABEL_BYTES_MAX {
        return refuse(Code::PayloadTooLarge, format!("a summary may have at most {LABEL_BYTES_MAX} bytes"));
    }
    let job = move |db: &Db| {
        let (id, summary) = (&session.id, body.summary);
        sessions::check_incarnation(db, id, session.incarnation)?;
        Mailbox::create(db, id)?;
        db.run("UPDATE mailboxes SET summary = nullif(?, '') WHERE address = ?", (summary.trim(), id))?;
        let kind = EventKind::Announced { summary };
        history::record(db, &session.workspace.project_id, Some(id), None, clock::unix_ms(), &kind).map(drop)
    };
    writer.store.defer(job).await
}

async fn standing(Request { writer, connection, body, .. }: Request<Standing>) -> Result<()> {
    let Standing { session: id, access, home, used, act } = body;
    writer.sessions.caller(&connection, &id)?;
    let job = move |db: &Db| {
        Mailbox::create(db, &id)?;
        let sql = "UPDATE mailboxes SET access = ?, home = ?, ran_at = coalesce(ran_at, ?) WHERE address = ?";
        db.run(sql, (access as u8, home, used.then(clock::unix_ms), &id))?;
        match act {
            Some(PersonAct::Prompted) => {
                db.run("UPDATE mailboxes SET stopped = 0, wakes = 0, muted = 0 WHERE address = ?", [&id])?;
            }
            Some(PersonAct::Stopped) => {
                db.run("UPDATE mailboxes SET stopped = 1 WHERE address = ?", [&id])?;
                Mailbox::silence(db, &id)?;
            }
            None => {}
        }
        Ok(())
    };
    writer.store.defer(job).await
}

async fn introduce(Request { writer, body, .. }: Request<Introduce>) -> Result<()> {
    let Introduce { session: id, directory, title, home } = body;
    check_id("a session's id", &id)?;
    let Workspace { project_id, workspace_id, root } =
        writer.offload(move || identity::workspace_of(&directory)).await?;
    let job = move |db: &Db| {
        let sql = "INSERT INTO sessions (id, incarnation, kind, title, project, workspace, root, seen_at, title_key)
                   VALUES (?1, 0, ?2, ?3, ?4, ?5, ?6, 0, title_key(?3)) ON CONFLICT DO NOTHING";
        if db.run(
            sql,
            (&id, Json(SessionKind::Dsh), title.map(sessions::shorten), project_id, workspace_id, root),
        )? > 0
        {
            Mailbox::create(db, &id)?;
            // When it last ran is unknown, so no model may wake it.
            db.run("UPDATE mailboxes SET home = ?, ran_at = 0 WHERE address = ?", (home, &id))?;
        }
        Ok(())
    };
    writer.store.defer(job).await
}
