//! What became of an operation. Each id has one outcome, for good.

use rusqlite::params;
use shoal_wire::files::{ListOperations, Operation, OperationId, Outcome, Publication, Settle};
use shoal_wire::{Code, Hash, Refusal};

use super::journal::{Key, Order};
use super::{Answer, Kept, holds};
use crate::clock;
use crate::refusal::{Result, check_operation, refuse};
use crate::router::Request;
use crate::store::{self, Db, Json, hash_at};
use crate::writer::Writer;

struct Record {
    digest: Option<Hash>,
    path: Option<String>,
    outcome: Option<Outcome>,
}

fn find(db: &Db, key: &Key) -> store::Result<Option<Record>> {
    let sql = "SELECT digest, path, outcome FROM operations WHERE session = ? AND call = ? AND part = ?";
    db.first(sql, key.columns(), |row| {
        Ok(Record { digest: hash_at(row, 0)?, path: row.get(1)?, outcome: Json::optional_at(row, 2)? })
    })
}

/// Attempts a mutation, unless its id has been seen: then the first result stands.
///
/// The journal lets no id in twice, so an attempt that commits was the first and needs no look-up.
pub fn once(
    writer: &'static Writer,
    order: &Order,
    kept: &mut Kept,
    attempt: impl FnOnce(&mut Kept) -> Result<Answer>,
) -> Result<Answer> {
    let answer = attempt(kept);
    if matches!(answer, Ok((Publication::Committed(_), _))) {
        return answer;
    }
    kept.clear();
    if order.is_journaled() {
        return answer;
    }
    let key = order.key.clone();
    let unknown = |refusal: Refusal| Refusal::new(Code::OutcomeUnknown, refusal.cause);
    let Some(record) = writer.store.read(move |db| find(db, &key)).wait().map_err(unknown)? else {
        return answer;
    };
    writer.files.turns.pass_all(&order.key.session);
    if record.digest.is_some_and(|digest| digest != order.digest) {
        return refuse(Code::IdempotencyConflict, "this operation's id was used for another request");
    }
    match await_outcome(writer, &order.key, record) {
        Ok(Outcome::Committed(committed)) => Ok((Publication::Committed(committed), None)),
        Ok(Outcome::Aborted) => refuse(Code::OperationAborted, "this operation had no effect and never will"),
        Ok(Outcome::NeedsRecovery { reason }) => refuse(Code::OutcomeUnknown, reason),
        Err(refusal) => Err(unknown(refusal)),
    }
}

/// Waits for the operation if it is in flight, and gives recovery a chance if it was cut short.
fn await_outcome(writer: &'static Writer, key: &Key, record: Record) -> Result<Outcome> {
    let path = record.path.unwrap_or_default();
    // Recovery records an outcome just before it updates the hold, and nobody should hear of one without the other.
    if let Some(outcome) = record.outcome.filter(|_| writer.files.holds.get(&path).is_none()) {
        return Ok(outcome);
    }
    // One in flight has the file's turn, and queues its outcome before giving that up.
    while writer.files.turns.take(&path, None).is_err() {
        writer.accept_work()?;
    }
    holds::retry(writer, &path)?;
    if let Some(hold) = writer.files.holds.get(&path).filter(|hold| hold.entry.key == *key) {
        return Ok(Outcome::NeedsRecovery { reason: hold.reason });
    }
    let key = key.clone();
    let outcome = writer.store.transact(move |db| find(db, &key)).wait()?.and_then(|record| record.outcome);
    outcome.map_or_else(|| refuse(Code::StorageError, "the operation's outcome was not recorded"), Ok)
}

pub async fn settle(Request { writer, connection, body, .. }: Request<Settle>) -> Result<Outcome> {
    let incarnation = writer.sessions.caller(&connection, &body.session)?.incarnation;
    check_operation(&body.operation)?;
    let key = Key { session: body.session, operation: body.operation };
    let barred = key.clone();
    // Taking the id is what stops a request that is still on its way, or waiting for its file.
    let record = writer.store.transact(move |db| {
        let [session, call, part] = barred.columns();
        db.run(
            "INSERT INTO operations (session, call, part, incarnation, at, outcome) VALUES (?, ?, ?, ?, ?, ?)
             ON CONFLICT DO NOTHING",
            params![session, call, part, incarnation, clock::unix_ms(), Json(Outcome::Aborted)],
        )?;
        Ok(find(db, &barred)?.expect("it is there now"))
    });
    writer.offload(move || await_outcome(writer, &key, record.wait()?)).await
}

pub async fn list_operations(
    Request { writer, connection, body, .. }: Request<ListOperations>,
) -> Result<Vec<Operation>> {
    let incarnation = writer.sessions.caller(&connection, &body.session)?.incarnation;
    let ListOperations { session, call } = body;
    let asked = (session.clone(), call.clone(), incarnation);
    let sql = "SELECT part, path, outcome FROM operations WHERE session = ? AND call = ? AND incarnation < ? ORDER BY at";
    let records = writer.store.read(move |db| {
        db.all(sql, asked, |row| {
            Ok((row.get(0)?, Record { digest: None, path: row.get(1)?, outcome: Json::optional_at(row, 2)? }))
        })
    });
    let describe = move |(part, record): (String, Record)| {
        let key = Key { session: session.clone(), operation: OperationId { call: call.clone(), part } };
        Ok(Operation {
            path: record.path.clone(),
            outcome: await_outcome(writer, &key, record)?,
            id: key.operation,
        })
    };
    writer.offload(move || records.wait()?.into_iter().map(describe).collect()).await
}
