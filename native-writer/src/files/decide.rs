//! Showing a person what is held, and carrying out what they decide.

use std::sync::Arc;

use shoal_wire::files::{OperationId, Publication, Publish, Remove};
use shoal_wire::history::{Cause, EventKind};
use shoal_wire::recovery::{Choice, Decide, Held, HeldFile, ListHeld, ReadHeld};
use shoal_wire::sessions::Workspace;
use shoal_wire::{Code, Splice};

use super::holds::{self, Hold};
use super::{Kept, observe};
use crate::claims;
use crate::connection::Bytes;
use crate::history::Sighting;
use crate::identity::{self, is_within};
use crate::refusal::{Result, at_path, refuse};
use crate::router::Request;
use crate::sessions::{self, Session};
use crate::writer::Writer;

pub async fn list(Request { writer, body, .. }: Request<ListHeld>) -> Result<Vec<Held>> {
    held_in(writer, writer.offload(move || identity::workspace_of(&body.directory)).await?).await
}

pub async fn held_in(writer: &'static Writer, workspace: Workspace) -> Result<Vec<Held>> {
    let mut holds = writer.files.holds.all();
    holds.retain(|hold| {
        let mut changes = hold.entry.intent.changes.iter();
        changes.any(|(project, it)| *project == workspace.project_id || is_within(&it.path, &workspace.root))
    });
    if holds.is_empty() {
        return Ok(Vec::new());
    }
    writer.offload(move || holds.into_iter().map(|hold| describe(writer, hold)).collect()).await
}

fn describe(writer: &Writer, Hold { entry, reason, .. }: Hold) -> Result<Held> {
    let files = entry.changes().map(|change| {
        // One file that cannot be read must not hide the others. A decision on it is refused with the cause.
        let now = observe(&change.path).ok().flatten().map(|found| found.content.hash);
        HeldFile { path: change.path.clone(), before: change.before, intended: change.after, now }
    });
    let session = entry.key.session.clone();
    Ok(Held {
        author: writer.store.read(move |db| sessions::stored_author(db, session)).wait()?,
        operation: entry.key.operation.clone(),
        at_unix_ms: entry.at,
        reason,
        files: files.collect(),
        displaced: entry.intent.displaced,
    })
}

pub async fn read(Request { writer, body, .. }: Request<ReadHeld>) -> Result<(bool, Option<Bytes>)> {
    let ReadHeld { path, choice } = body;
    let hold = writer.files.holds.get(&path);
    let Some(change) = hold.and_then(|hold| hold.entry.changes().find(|change| change.path == path).cloned())
    else {
        return refuse(Code::InvalidArgument, format!("{path:.1000} is not held"));
    };
    let bytes = if choice == Choice::Keep {
        writer.offload(move || observe(&path).map_err(at_path(&path))).await?.map(|found| found.content.bytes)
    } else {
        let hash = if choice == Choice::Before { change.before } else { change.after };
        let load = move |db: &_| hash.map(|hash| writer.history.load(db, &path, hash)).transpose();
        writer.store.read(load).await?.map(Bytes::from)
    };
    Ok((bytes.is_some(), bytes))
}

pub async fn decide(Request { writer, connection, body, .. }: Request<Decide>) -> Result<Vec<u64>> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    let carry_out = move || {
        let mut rewrites = record_decision(writer, &session, &body)?;
        // A rename's content gets its new name before it loses the old.
        rewrites.sort_by_key(|rewrite| rewrite.wanted.is_none());
        let changes = rewrites.into_iter().map(|rewrite| rewrite.apply(writer, &session, body.umask));
        changes.filter_map(Result::transpose).collect()
    };
    writer.offload(carry_out).await
}

struct Rewrite {
    found: Sighting,
    wanted: Option<Vec<u8>>,
}

fn record_decision(writer: &'static Writer, session: &Session, decision: &Decide) -> Result<Vec<Rewrite>> {
    let path = decision.seen.first().map_or("", |file| &file.path);
    holds::retry(writer, path)?;
    let not_held = || refuse(Code::InvalidArgument, format!("{path:.1000} is not held"));
    let Some(Hold { entry, .. }) = writer.files.holds.get(path) else { return not_held() };
    let _turns = holds::take_turns(writer, &entry)?;
    match writer.files.holds.get(path).filter(|hold| hold.entry.key == entry.key) {
        None => return not_held(),
        Some(hold) if !hold.needs_person => writer.files.holds.check(path)?,
        Some(_) => {}
    }

    let (mut found, mut kinds, mut rewrites) = (Vec::new(), Vec::new(), Vec::new());
    for (project, change) in &entry.intent.changes {
        let path = &change.path;
        let content = observe(path).map_err(at_path(path))?.map(|it| (it.content, it.stat.mode));
        let sighting = Sighting::new(writer, project, path, content);
        let now = HeldFile {
            path: path.clone(),
            before: change.before,
            intended: change.after,
            now: sighting.hash(),
        };
        if !decision.seen.contains(&now) {
            return refuse(Code::VersionConflict, format!("{path} changed after its evidence was shown"));
        }
        let wanted = match decision.choice {
            Choice::Keep => now.now,
            Choice::Before => now.before,
            Choice::Intended => now.intended,
        };
        if wanted != now.now {
            claims::check(writer, session, path, None)?;
            let load = move |db: &_| wanted.map(|hash| writer.history.load(db, &now.path, hash)).transpose();
            rewrites.push(Rewrite { found: sighting.clone(), wanted: writer.store.read(load).wait()? });
        }
        kinds.push(EventKind::Decided { path: path.clone(), choice: decision.choice });
        found.push(sighting);
    }
    holds::release(writer, &entry, found, session.id.clone(), kinds)?;
    Ok(rewrites)
}

impl Rewrite {
    fn apply(self, writer: &'static Writer, session: &Arc<Session>, umask: u32) -> Result<Option<u64>> {
        let Self { found, wanted } = self;
        let operation = OperationId { call: "recover".into(), part: format!("{:016x}", crate::os::random()) };
        let (id, path, expected, cause) =
            (session.id.clone(), found.path.clone(), found.hash(), Cause::Recovery);
        let kept = &mut Kept::new();
        let (publication, _) = match (wanted, expected) {
            (Some(bytes), _) => {
                let removed = found.content.as_ref().map_or(0, |(content, _)| content.bytes.len());
                let splices = vec![Splice { at: 0, removed, inserted: bytes.len() }];
                let body = Publish {
                    session: id,
                    operation,
                    path,
                    expected,
                    splices,
                    umask,
                    fence: None,
                    cause,
                    branch: None,
                    takes_splices: false,
                };
                super::publish(writer, session, body, bytes, kept)?
            }
            (None, Some(expected)) => {
                let body = Remove { session: id, operation, path, expected, fence: None, cause };
                super::remove(writer, session, body, Vec::new(), kept)?
            }
            (None, None) => return Ok(None),
        };
        match publication {
            Publication::Committed(committed) => Ok(committed.change),
            Publication::Stale(_) => {
                refuse(Code::VersionConflict, format!("{} changed again, and was left", found.path))
            }
        }
    }
}
