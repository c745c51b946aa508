//! Extra input for a task that is executing.

use rusqlite::params;
use shoal_wire::delegation::client::{InputReceipt, SendInput};
use shoal_wire::delegation::host::{HostInfo, Input, Question};
use shoal_wire::{Code, Hash, Refusal};

use super::hosts::Roster;
use super::records::Client;
use super::tasks::check_repeat;
use super::{audit, change, random_id};
use crate::refusal::Result;
use crate::router::{Request, Router};
use crate::store::{self, Db};

enum Recorded {
    Before(InputReceipt),
    Now { client: u64, host: HostInfo, input: Input },
}

pub fn register(router: &mut Router) {
    router.on(send);
}

async fn send(Request { writer, body, .. }: Request<SendInput>) -> Result<InputReceipt> {
    let (client, host, input) = match change(writer, |db, roster| record(db, roster, body)).await? {
        Recorded::Before(receipt) => return Ok(receipt),
        Recorded::Now { client, host, input } => (client, host, input),
    };
    let (request, message_id) = (input.request_id.clone(), input.message_id.clone());
    let outcome = writer.delegation.hosts.ask(&host, Question::Deliver(input)).await;
    let sql = match &outcome {
        Ok(_) => "UPDATE task_inputs SET accepted = 1 WHERE client = ? AND request = ?",
        Err(refusal) if refusal.code == Code::OutcomeUnknown => {
            return Ok(InputReceipt { message_id, accepted: false });
        }
        Err(_) => "DELETE FROM task_inputs WHERE client = ? AND request = ?",
    };
    // If this is lost, the input reads as unknown, which is safe.
    let _ = writer.store.defer(move |db| db.run(sql, params![client, request])).await;
    outcome.map(|_| InputReceipt { message_id, accepted: true })
}

fn record(db: &Db, roster: &Roster, call: SendInput) -> store::Result<Recorded> {
    let SendInput { token, request, session, text, steer } = call;
    let client = Client::with_token(db, &token)?;
    let sql = "SELECT digest, message, accepted FROM task_inputs WHERE client = ? AND request = ?";
    let before = db.first(sql, params![client.key, request.id], |row| {
        Ok((Hash(row.get(0)?), InputReceipt { message_id: row.get(1)?, accepted: row.get(2)? }))
    })?;
    if let Some((digest, receipt)) = before {
        check_repeat(&request, digest)?;
        return Ok(Recorded::Before(receipt));
    }
    let session = client.session(db, &session)?;
    session.check_control()?;
    client.policy.check_existing(&session.resources)?;
    let executing = session.open_task(db)?.filter(|task| task.status.is_executing() && !task.stopping);
    let Some(task) = executing.filter(|_| roster.has(&session.host)) else {
        let cause = "no task is executing in that session; start one with dsh_start_task";
        return Err(Refusal::new(Code::NoActiveTask, cause).into());
    };
    let message_id = format!("{}.{}", task.id, random_id("input"));
    let sql = "INSERT INTO task_inputs (client, request, digest, message) VALUES (?, ?, ?, ?)";
    db.run(sql, params![client.key, request.id, request.digest.0, message_id])?;
    audit(db, &client.policy.id, "input-sent", &message_id)?;
    let generation = session.generation;
    let input = Input { run_id: task.id, request_id: request.id, message_id, generation, text, steer };
    Ok(Recorded::Now { client: client.key, host: session.host, input })
}
