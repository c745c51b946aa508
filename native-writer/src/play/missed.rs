//! What happened to a session's work while no run of it was looking.

use shoal_wire::history::{Cause, Change, Work};
use shoal_wire::play::{ListMissed, MarkTold};

use super::table::FILES_MAX;
use crate::history;
use crate::refusal::Result;
use crate::router::Request;
use crate::store::Db;

const CHANGES_PER_FILE_MAX: usize = 100;

pub async fn list(Request { writer, connection, body, .. }: Request<ListMissed>) -> Result<Vec<Change>> {
    let author = writer.sessions.caller(&connection, &body.session)?.author();
    let files = writer.play.files_of(&author.session);
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let sql = "SELECT kind, session IS NULL FROM changes JOIN events ON events.id = event
               WHERE changes.path = ? AND changes.id > ? AND event > (SELECT told_through FROM sessions WHERE id = ?)
               ORDER BY changes.id DESC LIMIT ?";
    let read = move |db: &Db| {
        let mut missed = Vec::new();
        for (&change, path) in &files {
            let asked = (&**path, change, &author.session, CHANGES_PER_FILE_MAX);
            let newer: Vec<(Change, bool)> =
                db.all(sql, asked, |row| Ok((history::change_at(row, 0)?, row.get(1)?)))?;
            // Whoever restored the file has dealt with what came before.
            let open = newer.into_iter().take_while(|(it, _)| !matches!(it.cause, Cause::Restore(_)));
            for (outside, _) in open.filter(|(_, is_outside)| *is_outside) {
                missed.push(Change { affected: vec![Work { author: author.clone(), change }], ..outside });
            }
        }
        missed.sort_by_key(|change| change.id);
        missed.truncate(FILES_MAX);
        Ok(missed)
    };
    writer.store.read(read).await
}

pub async fn mark_told(Request { writer, connection, body, .. }: Request<MarkTold>) -> Result<()> {
    writer.sessions.caller(&connection, &body.session)?;
    let sql = "UPDATE sessions SET told_through = max(told_through, ?) WHERE id = ?";
    writer.store.defer(move |db| db.run(sql, (body.through, body.session)).map(drop)).await
}
