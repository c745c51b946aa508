//! A client's calls that start, read and cancel tasks.

use rusqlite::params;
use shoal_wire::delegation::client::{
    CancelTask, FindTask, GetTask, Identify, ListOwnSessions, Offer, RequestKey, StartTask, Survey,
};
use shoal_wire::delegation::host::HostInfo;
use shoal_wire::delegation::{DelegatedSession, Policy, Status, Task};
use shoal_wire::{Code, Hash, Refusal};

use super::clients::real_directory;
use super::hosts::unavailable;
use super::records::{Client, Run, Session};
use super::{audit, change, random_id, read};
use crate::history;
use crate::refusal::{Result, refuse};
use crate::router::{Request, Router};
use crate::store::{self, Db, Json};

const OPEN_TASKS_PER_CLIENT_MAX: usize = 100;

pub fn register(router: &mut Router) {
    router.on(identify);
    router.on(survey);
    router.on(start);
    router.on(find);
    router.on(get);
    router.on(cancel);
    router.on(list_sessions);
}

async fn identify(Request { writer, body, .. }: Request<Identify>) -> Result<(Policy, Option<HostInfo>)> {
    read(writer, move |db, roster| {
        Ok((Client::with_token(db, &body.token)?.policy, roster.preferred().ok().cloned()))
    })
    .await
}

async fn survey(Request { writer, body, .. }: Request<Survey>) -> Result<Offer> {
    let (policy, host, made) = read(writer, move |db, roster| {
        let client = Client::with_token(db, &body.token)?;
        let session = body.session.map(|id| continuable(db, &client, &id)).transpose()?;
        let host = match &session {
            Some(session) => roster.serving(&session.host).ok_or_else(unavailable)?,
            None => roster.preferred()?,
        };
        Ok((client.policy, host.clone(), session.filter(|session| !session.fresh)))
    })
    .await?;
    let hosts = &writer.delegation.hosts;
    let catalog = hosts.catalog(&host).await?;
    let session = match made {
        Some(session) => Some(hosts.inspect(&host, &session.id).await?),
        None => None,
    };
    let granted = policy.workspaces.clone();
    let workspaces =
        writer.offload(|| Ok(granted.into_iter().filter(|path| is_intact(path)).collect())).await?;
    Ok(Offer { policy, workspaces, host, catalog, session })
}

/// Whether a granted path is still a directory, and no link has taken its place.
pub fn is_intact(workspace: &str) -> bool {
    real_directory(workspace).is_ok_and(|real| real == workspace)
}

fn continuable(db: &Db, client: &Client, id: &str) -> store::Result<Session> {
    let session = client.session(db, id)?;
    session.check_control()?;
    if let Some(task) = session.open_task(db)? {
        return Err(
            Refusal::new(Code::SessionBusy, format!("the session's task {} is not over", task.id)).into()
        );
    }
    Ok(session)
}

pub fn check_repeat(request: &RequestKey, first: Hash) -> Result<()> {
    if request.digest != first {
        return refuse(Code::IdempotencyConflict, "that requestId was used with other parameters");
    }
    Ok(())
}

fn started_by(db: &Db, client: &Client, request: &RequestKey) -> store::Result<Option<Run>> {
    let task = Run::select(db, "client = ? AND request = ?", params![client.key, request.id])?.pop();
    task.iter().try_for_each(|task| check_repeat(request, task.digest))?;
    let sql = "SELECT 1 FROM spent_requests WHERE client = ? AND request = ?";
    if db.first(sql, params![client.key, request.id], |_| Ok(()))?.is_some() {
        let cause =
            "that requestId started a task which ended long ago and is no longer kept; nothing was started";
        return Err(Refusal::new(Code::IdempotencyConflict, cause).into());
    }
    Ok(task)
}

async fn find(Request { writer, body, .. }: Request<FindTask>) -> Result<Option<Task>> {
    read(writer, move |db, roster| {
        let client = Client::with_token(db, &body.token)?;
        started_by(db, &client, &body.request)?.map(|task| task.describe(db, roster, &client)).transpose()
    })
    .await
}

async fn start(Request { writer, body, .. }: Request<StartTask>) -> Result<Task> {
    history::prune_if_due(writer);
    change(writer, move |db, roster| {
        let client = Client::with_token(db, &body.token)?;
        let task = match started_by(db, &client, &body.request)? {
            Some(task) => task,
            None => client.task(db, &enqueue(db, &client, body)?)?,
        };
        task.describe(db, roster, &client)
    })
    .await
}

fn enqueue(db: &Db, client: &Client, task: StartTask) -> store::Result<String> {
    let StartTask { request, text, title, resources, session, host, .. } = task;
    client.policy.check(&resources)?;
    if client.open_tasks(db)?.len() >= OPEN_TASKS_PER_CLIENT_MAX {
        let cause =
            format!("this client has {OPEN_TASKS_PER_CLIENT_MAX} open tasks; wait for one or cancel one");
        return Err(Refusal::new(Code::RequestFailed, cause).into());
    }
    let id = random_id("run");
    let session = match session {
        Some(session) => {
            let had = continuable(db, client, &session)?.resources;
            if (&had.workspace, &had.preset) != (&resources.workspace, &resources.preset) {
                let cause = "a session keeps its workspace and preset; leave out sessionId to start another";
                return Err(Refusal::new(Code::SessionConfigurationLocked, cause).into());
            }
            db.run("UPDATE delegated_sessions SET last_run = ? WHERE id = ?", [&id, &session])?;
            session
        }
        None => {
            let (session, title) = (random_id("session"), format!("[{}] {title}", client.policy.label));
            db.run(
                "INSERT INTO delegated_sessions (id, client, title, resources, host, fresh, last_run)
                 VALUES (?, ?, ?, ?, ?, 1, ?)",
                params![session, client.key, title, Json(&resources), Json(host), id],
            )?;
            session
        }
    };
    db.run(
        "INSERT INTO tasks (id, client, request, digest, session, directory, title, resources, status, text)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            id,
            client.key,
            request.id,
            request.digest.0,
            session,
            resources.workspace,
            title,
            Json(&resources),
            Json(Status::Preparing),
            text
        ],
    )?;
    audit(db, &client.policy.id, "task-accepted", &format!("{id} in {session}: {title}"))?;
    Ok(id)
}

async fn get(Request { writer, body, .. }: Request<GetTask>) -> Result<Task> {
    read(writer, move |db, roster| {
        let client = Client::with_token(db, &body.token)?;
        client.task(db, &body.run_id)?.describe(db, roster, &client)
    })
    .await
}

async fn cancel(Request { writer, body, .. }: Request<CancelTask>) -> Result<()> {
    change(writer, move |db, _| {
        let client = Client::with_token(db, &body.token)?;
        let task = client.task(db, &body.run_id)?;
        task.session(db)?.check_control()?;
        audit(db, &client.policy.id, "cancel-asked", &task.id)?;
        task.stop(db, "the client cancelled it before it was sent")
    })
    .await
}

async fn list_sessions(
    Request { writer, body, .. }: Request<ListOwnSessions>,
) -> Result<Vec<DelegatedSession>> {
    read(writer, move |db, roster| Client::with_token(db, &body.token)?.sessions(db, roster)).await
}
