//! Tasks that outside agents hand to a dsh host: who may, in what order, and that each is sent at most once.

mod clients;
mod control;
mod dispatch;
mod hosts;
mod inputs;
mod prompts;
mod records;
mod retention;
mod tasks;

use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::params;
use shoal_wire::delegation::person::{AuditRecord, ReadAudit};
use shoal_wire::delegation::{Changed, Watch};

use crate::connection::Connection;
use crate::refusal::Result;
use crate::router::{Request, Router};
use crate::store::{self, Db};
use crate::writer::Writer;
use crate::{clock, os};
use hosts::{Hosts, Roster};
pub use retention::prune;

const AUDIT_PAGE_MAX: u32 = 200;

#[derive(Default)]
pub struct Delegation {
    hosts: Hosts,
    watch: Mutex<Watchers>,
    /// Held while a client's record and its files change together.
    settings: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Watchers {
    revision: u64,
    waiting: Vec<Arc<Connection>>,
}

pub fn register(router: &mut Router) {
    router.on(watch);
    router.on(read_audit);
    clients::register(router);
    control::register(router);
    dispatch::register(router);
    hosts::register(router);
    inputs::register(router);
    prompts::register(router);
    tasks::register(router);
}

pub fn disconnect(writer: &Writer, connection: &Arc<Connection>) {
    writer.delegation.watch.lock().waiting.retain(|other| !Arc::ptr_eq(other, connection));
    if writer.delegation.hosts.remove(connection) {
        announce_change(writer);
    }
}

fn announce_change(writer: &Writer) {
    let mut watch = writer.delegation.watch.lock();
    watch.revision += 1;
    watch.waiting.drain(..).for_each(|connection| connection.push(&Changed {}));
}

async fn watch(Request { writer, connection, .. }: Request<Watch>) -> Result<String> {
    let mut watch = writer.delegation.watch.lock();
    if !watch.waiting.iter().any(|other| Arc::ptr_eq(other, &connection)) {
        watch.waiting.push(connection);
    }
    Ok(format!("{}.{}", writer.epoch, watch.revision))
}

async fn read<T: Send + 'static>(
    writer: &Writer,
    job: impl FnOnce(&Db, &Roster) -> store::Result<T> + Send + 'static,
) -> Result<T> {
    let roster = writer.delegation.hosts.roster();
    writer.store.read(move |db| job(db, &roster)).await
}

/// Commits and flushes, then tells the watchers.
async fn change<T: Send + 'static>(
    writer: &Writer,
    job: impl FnOnce(&Db, &Roster) -> store::Result<T> + Send + 'static,
) -> Result<T> {
    let roster = writer.delegation.hosts.roster();
    let result = writer.store.transact(move |db| job(db, &roster)).await?;
    announce_change(writer);
    Ok(result)
}

fn audit(db: &Db, client: &str, action: &str, detail: &str) -> store::Result<()> {
    let sql = "INSERT INTO delegation_audit (at, client, action, detail) VALUES (?, ?, ?, ?)";
    db.run(sql, params![clock::unix_ms(), client, action, detail]).map(drop)
}

async fn read_audit(Request { writer, body, .. }: Request<ReadAudit>) -> Result<Vec<AuditRecord>> {
    let sql = "SELECT at, client, action, substr(detail, 1, 3000) FROM
                   (SELECT * FROM delegation_audit ORDER BY number DESC LIMIT ?) ORDER BY number";
    read(writer, move |db, _| {
        db.all(sql, [body.limit.min(AUDIT_PAGE_MAX)], |row| {
            Ok(AuditRecord { at: row.get(0)?, client: row.get(1)?, action: row.get(2)?, detail: row.get(3)? })
        })
    })
    .await
}

fn random_id(kind: &str) -> String {
    format!("{kind}-{:016x}{:016x}", os::random(), os::random())
}
