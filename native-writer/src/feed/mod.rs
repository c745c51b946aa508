//! Snapshots, and the stream of events that follows one.

mod cursor;
mod snapshot;
mod stream;

use shoal_wire::feed::{ListMutations, MutationStatus, NoteConflict};
use shoal_wire::history::EventKind;

pub use cursor::Seal;
pub use snapshot::Snapshots;
pub use stream::stir;

use crate::identity::Checkout;
use crate::refusal::Result;
use crate::router::{Request, Router};
use crate::store::Json;
use crate::{clock, history, identity};

const MUTATIONS_LISTED_MAX: usize = 1_000;

pub fn register(router: &mut Router) {
    router.on(snapshot::take);
    router.on(stream::follow);
    router.on(note_conflict);
    router.on(list_mutations);
}

async fn note_conflict(Request { writer, connection, body, .. }: Request<NoteConflict>) -> Result<()> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    let record = move || {
        let path = identity::resolve(&body.path)?;
        let workspace =
            Checkout::holding(path.as_ref()).map_or_else(|| session.workspace.clone(), |it| it.workspace());
        let kind = EventKind::Conflict { path: path.clone(), with: body.with };
        let (project, at) = (workspace.project_id, clock::unix_ms());
        writer
            .store
            .defer(move |db| history::record(db, &project, Some(&session.id), Some(&path), at, &kind))
            .wait()
    };
    writer.offload(record).await.map(drop)
}

async fn list_mutations(
    Request { writer, connection, body, .. }: Request<ListMutations>,
) -> Result<Vec<MutationStatus>> {
    writer.sessions.caller(&connection, &body.session)?;
    let sql = "SELECT path, outcome FROM operations WHERE session = ? AND call = ? ORDER BY at LIMIT ?";
    let read =
        |row: &rusqlite::Row| Ok(MutationStatus { path: row.get(0)?, outcome: Json::optional_at(row, 1)? });
    writer.store.read(move |db| db.all(sql, (body.session, body.call, MUTATIONS_LISTED_MAX), read)).await
}
