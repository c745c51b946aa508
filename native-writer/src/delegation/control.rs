//! The person's control of delegated sessions.

use rusqlite::params;
use shoal_wire::delegation::host::{HostInfo, Question, SessionFacts};
use shoal_wire::delegation::person::{
    Adopt, ClientSessions, Intervene, Intervention, ListDelegated, ListOpenTasks,
};
use shoal_wire::delegation::{DelegatedSession, Resources, Status};
use shoal_wire::{Code, Refusal};

use super::clients::real_directory;
use super::hosts::unavailable;
use super::records::{Client, Run, Session};
use super::{audit, change, read};
use crate::refusal::Result;
use crate::router::{Request, Router};
use crate::store::{self, Db, Json};
use crate::writer::Writer;

pub fn register(router: &mut Router) {
    router.on(list);
    router.on(list_open);
    router.on(intervene);
    router.on(adopt);
}

async fn list(Request { writer, .. }: Request<ListDelegated>) -> Result<Vec<ClientSessions>> {
    read(writer, |db, roster| {
        let mut groups = Vec::new();
        for client in Client::select(db, "true ORDER BY token_hash IS NULL, id, key", [])? {
            let (sessions, former) = (client.sessions(db, roster)?, client.removed);
            if !former || !sessions.is_empty() {
                groups.push(ClientSessions {
                    id: client.policy.id,
                    label: client.policy.label,
                    former,
                    sessions,
                });
            }
        }
        Ok(groups)
    })
    .await
}

async fn list_open(Request { writer, .. }: Request<ListOpenTasks>) -> Result<Vec<DelegatedSession>> {
    read(writer, |db, roster| {
        let describe =
            |task: Run| task.session(db)?.describe(db, roster, &Client::with_key(db, task.client)?);
        Run::select(db, "open ORDER BY directory, number", [])?.into_iter().map(describe).collect()
    })
    .await
}

async fn intervene(Request { writer, body, .. }: Request<Intervene>) -> Result<()> {
    let Intervene { session: id, intervention } = body;
    let halt = Question::Halt(id.clone());
    let to_halt = change(writer, move |db, roster| {
        let unknown =
            || Refusal::new(Code::SessionNotFound, "no such session is delegated; see `shoal task list`");
        let session = Session::find(db, &id)?.ok_or_else(unknown)?;
        let client = Client::with_key(db, session.client)?.policy.id;
        audit(db, &client, &format!("{intervention:?}").to_lowercase(), &id)?;
        let host = roster.serving(&session.host).cloned();
        match (intervention, session.open_task(db)?) {
            (Intervention::Takeover, Some(task)) if task.from_seq.is_none() => {
                task.stop(db, "the person took the session over before it was sent")?;
            }
            (Intervention::Abandon, Some(task))
                if host.is_none()
                    || (task.stopping && task.shown_status(db, roster, &session)? == Status::Unknown) =>
            {
                task.finish(db, Status::Cancelled, Some("the person gave it up; no host confirmed its end"))?;
            }
            (Intervention::Stop | Intervention::Abandon, Some(task)) => {
                task.stop(db, "the person stopped it before it was sent")?;
            }
            _ => {}
        }
        if matches!(intervention, Intervention::Stop | Intervention::Abandon) {
            return Ok(host);
        }
        db.run(
            "UPDATE delegated_sessions SET taken_over = ?1, generation = generation + 1
             WHERE id = ?2 AND taken_over != ?1",
            params![intervention == Intervention::Takeover, id],
        )?;
        Ok(None)
    })
    .await?;
    match to_halt {
        Some(host) => writer.delegation.hosts.ask(&host, halt).await.map(drop),
        None => Ok(()),
    }
}

async fn adopt(Request { writer, body, .. }: Request<Adopt>) -> Result<()> {
    let Adopt { session: id, client } = body;
    let (session, named) = (id.clone(), client.clone());
    read(writer, move |db, _| Client::required(db, &named).and_then(|_| check_unowned(db, &session))).await?;
    let (host, SessionFacts { title, directory, preset, selection, .. }) = locate(writer, &id).await?;
    let workspace = writer.offload(move || real_directory(&directory)).await?;
    let resources = Resources { workspace, preset, selection };
    change(writer, move |db, _| {
        let client = Client::required(db, &client)?;
        check_unowned(db, &id)?;
        client.policy.check_existing(&resources)?;
        db.run(
            "INSERT OR REPLACE INTO delegated_sessions (id, client, title, resources, host, fresh)
             VALUES (?1, ?2, coalesce(?3, ?1), ?4, ?5, 0)",
            params![id, client.key, title, Json(resources), Json(host)],
        )?;
        audit(db, &client.policy.id, "adopt", &id)
    })
    .await
}

fn check_unowned(db: &Db, id: &str) -> store::Result<()> {
    let Some(session) = Session::find(db, id)? else { return Ok(()) };
    let owner = Client::with_key(db, session.client)?;
    if owner.removed && session.open_task(db)?.is_none() {
        return Ok(());
    }
    Err(Refusal::new(Code::AlreadyOwned, format!("the session belongs to the client {}", owner.policy.id))
        .into())
}

/// The host that has the session open, or else the first that can open it.
async fn locate(writer: &Writer, session: &str) -> Result<(HostInfo, SessionFacts)> {
    let hosts = &writer.delegation.hosts;
    let live = writer.sessions.get(session).and_then(|session| hosts.on(&session.connection).ok());
    let mut refusal = unavailable();
    for host in live.map_or_else(|| hosts.roster().0, |host| vec![host]) {
        match hosts.inspect(&host, session).await {
            Ok(facts) => return Ok((host, facts)),
            Err(why) => refusal = why,
        }
    }
    Err(refusal)
}
