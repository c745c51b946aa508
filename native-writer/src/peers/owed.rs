//! Wakes that a crash, a lost connection or a closing session got in the way of.

use super::Mailbox;
use crate::clock;
use crate::refusal::Result;
use crate::store::{self, Db};
use crate::writer::Writer;

/// No sender waits longer than this for an answer.
const OWED_MS_MAX: u64 = 600_000;

/// Sessions with mail that has had no chance to wake them, and their homes. Mail from before a session's latest
/// run does not count, so none is resumed over and over.
const OWED: &str = "SELECT address, home FROM mailboxes JOIN sessions ON sessions.id = address
    WHERE waiting > 0 AND home IS NOT NULL AND archived_in IS NULL AND parent IS NULL AND NOT muted AND EXISTS (
        SELECT 1 FROM messages INDEXED BY queues
        WHERE recipient = address AND open AND seq > rung_through AND wake > 0 AND ended IS NULL
        AND at BETWEEN max(seen_at, ?1) AND ?2
    )";

fn find(db: &Db, column: &str, value: &str) -> store::Result<Vec<(String, String)>> {
    let now = clock::unix_ms();
    let asked = (now.saturating_sub(OWED_MS_MAX), now, value);
    db.all(&format!("{OWED} AND {column} = ?3"), asked, |row| Ok((row.get(0)?, row.get(1)?)))
}

fn resume(
    writer: &'static Writer,
    owed: impl Future<Output = Result<Vec<(String, String)>>> + Send + 'static,
) {
    tokio::spawn(async move {
        for (session, home) in owed.await.unwrap_or_default() {
            if writer.sessions.get(&session).is_none() {
                let _ = writer.hosts.resume(writer, &session, &home).await;
            }
        }
    });
}

/// A host has come, perhaps back to a writer that died between a send and its waking.
pub fn resume_in(writer: &'static Writer, home: String) {
    resume(writer, writer.store.defer(move |db| find(db, "home", &home)));
}

/// A run is over. If it was idle, mail that came as it ended begins the next. Any other mail waits for the next,
/// and does not start that one's first turn.
pub fn resume_or_silence(writer: &'static Writer, session: String, was_idle: bool) {
    let job = move |db: &Db| {
        let owed = if was_idle { find(db, "address", &session)? } else { Vec::new() };
        if owed.is_empty() {
            Mailbox::silence(db, &session)?;
        }
        Ok(owed)
    };
    resume(writer, writer.store.defer(job));
}

/// A run goes on over a new connection. A push or a verdict may have been lost with the last one.
pub async fn renew(writer: &Writer, session: &str) -> Result<()> {
    let sql = "UPDATE mailboxes SET rung_through = 0 WHERE address = ? AND waiting > 0 AND NOT stopped";
    let session = session.to_owned();
    writer.store.defer(move |db| db.run(sql, [session]).map(drop)).await
}
