//! A host's calls: what it is to run, the record before it does, and what came of it.

use rusqlite::params;
use shoal_wire::delegation::host::{Assignment, Dispatch, HostInfo, ListAssignments, ReportTask};
use shoal_wire::{Code, Refusal};

use super::hosts::Roster;
use super::records::{Client, Run};
use super::tasks::is_intact;
use super::{announce_change, audit, change, read};
use crate::failpoints;
use crate::refusal::{Result, refuse};
use crate::router::{Request, Router};
use crate::store::{self, Db, Json};

pub fn register(router: &mut Router) {
    router.on(list_assignments);
    router.on(dispatch);
    router.on(report);
}

async fn list_assignments(
    Request { writer, connection, .. }: Request<ListAssignments>,
) -> Result<Vec<Assignment>> {
    let host = writer.delegation.hosts.on(&connection)?;
    read(writer, move |db, roster| {
        let mut assignments = Vec::new();
        for task in
            Run::select(db, "number IN (SELECT min(number) FROM tasks WHERE open GROUP BY directory)", [])?
        {
            let session = task.session(db)?;
            if roster.serving(&session.host) != Some(&host) {
                continue;
            }
            let policy = Client::with_key(db, task.client)?.policy;
            assignments.push(Assignment {
                subagents: task.output(db)?.subagents,
                control: session.control(),
                run_id: task.id,
                request_id: task.request,
                client: policy.id,
                client_label: policy.label,
                session_id: session.id,
                session_title: session.title,
                resources: task.resources,
                fresh: session.fresh,
                standing_in: session.host != host,
                from_seq: task.from_seq,
                stopping: task.stopping,
                generation: session.generation,
                relay: policy.parent_interactions,
            });
        }
        Ok(assignments)
    })
    .await
}

fn assigned(db: &Db, roster: &Roster, host: &HostInfo, id: &str) -> store::Result<Run> {
    if let Some(task) = Run::select(db, "id = ? AND open", [id])?.pop()
        && task.is_first_in_queue(db)?
        && roster.serving(&task.session(db)?.host) == Some(host)
    {
        return Ok(task);
    }
    Err(not_assigned().into())
}

fn not_assigned() -> Refusal {
    Refusal::new(Code::RunDenied, "the task is over, or is not this host's to run")
}

async fn dispatch(Request { writer, connection, body, .. }: Request<Dispatch>) -> Result<String> {
    let host = writer.delegation.hosts.on(&connection)?;
    let (asking, id) = (host.clone(), body.run_id.clone());
    let workspace =
        read(writer, move |db, roster| assigned(db, roster, &asking, &id)).await?.resources.workspace;
    if !writer.offload(move || Ok(is_intact(&workspace))).await? {
        return refuse(Code::InvalidWorkspace, "the workspace is no longer the directory that was granted");
    }
    let text = change(writer, move |db, roster| {
        let task = assigned(db, roster, &host, &body.run_id)?;
        let policy = Client::with_key(db, task.client)?.policy;
        policy.check_existing(&task.resources)?;
        task.session(db)?.check_control()?;
        if task.attempt.as_ref().is_some_and(|first| *first != body.attempt) {
            return Err(not_assigned().into());
        }
        db.run(
            "UPDATE delegated_sessions SET fresh = 0, host = ?, resources = ? WHERE id = ?",
            params![Json(host), Json(&task.resources), task.session],
        )?;
        audit(db, &policy.id, "task-dispatched", &task.id)?;
        let sql = "UPDATE tasks SET attempt = ?, from_seq = ? WHERE id = ? RETURNING text";
        let text = db.first(sql, params![body.attempt, body.from_seq, task.id], |row| row.get(0))?;
        Ok(text.expect("the task was just read"))
    })
    .await?;
    failpoints::pass("task.dispatched");
    Ok(text)
}

async fn report(Request { writer, connection, body, .. }: Request<ReportTask>) -> Result<()> {
    let hosts = &writer.delegation.hosts;
    let (host, roster, is_final) = (hosts.on(&connection)?, hosts.roster(), body.status.is_final());
    let record = move |db: &Db| {
        let ReportTask { run_id, status, error, output } = body;
        let task = assigned(db, &roster, &host, &run_id)?;
        // A host that keeps failing alike must not be told to try again by its own report.
        if output.is_none() && (task.status, &task.error) == (status, &error) {
            return Ok(false);
        }
        if let Some(output) = output {
            db.run("UPDATE tasks SET output = ? WHERE id = ?", params![Json(output), run_id])?;
            db.run("UPDATE delegated_sessions SET host = ? WHERE id = ?", params![Json(host), task.session])?;
        }
        if is_final {
            task.finish(db, status, error.as_deref())?;
        } else {
            db.run(
                "UPDATE tasks SET status = ?, error = ? WHERE id = ?",
                params![Json(status), error, run_id],
            )?;
        }
        Ok(true)
    };
    if (if is_final { writer.store.transact(record) } else { writer.store.defer(record) }).await? {
        announce_change(writer);
    }
    Ok(())
}
