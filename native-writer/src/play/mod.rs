//! Files in play, and noticing what happens to them outside Shoal.

mod git;
mod missed;
mod table;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use shoal_wire::Code;
use shoal_wire::history::{Change, Work};
use shoal_wire::play::{InPlay, ListPlay, Survey, Surveyed};
use shoal_wire::sessions::SessionState;

pub use table::Play;

use crate::files;
use crate::history::{self, Sighting, newest_event};
use crate::identity::{Checkout, is_within};
use crate::os::Stat;
use crate::refusal::{Result, refuse};
use crate::router::{Request, Router};
use crate::sessions::Session;
use crate::store::{self, Db};
use crate::writer::Writer;
use table::{FILES_MAX, Watched};

/// How far back in a session's events its files are looked for.
const REJOIN_EVENTS_MAX: usize = 20 * FILES_MAX;

/// A file may change again within one tick of its filesystem's clock and keep its timestamps.
const FINE_TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(2);

pub fn register(router: &mut Router) {
    router.on(survey);
    router.on(list);
    router.on(missed::list);
    router.on(missed::mark_told);
}

/// Puts the files that the session changed before this connection back in play.
pub async fn rejoin(writer: &Writer, session: &Arc<Session>) -> Result<()> {
    let sql = "SELECT kind, max(id) AS newest FROM (
                   SELECT id, path, kind FROM events WHERE session = ?1 AND path IS NOT NULL AND change IS NOT NULL
                   AND id > (SELECT released_at_event FROM sessions WHERE id = ?1) ORDER BY id DESC LIMIT ?2
               ) GROUP BY path ORDER BY newest DESC LIMIT ?3";
    let asked = (session.id.clone(), REJOIN_EVENTS_MAX, FILES_MAX);
    let earlier = writer.store.read(|db| db.all(sql, asked, |row| history::change_at(row, 0))).await?;
    if writer.sessions.get(&session.id).is_some() {
        writer.play.join(&session.id, &earlier);
    }
    Ok(())
}

/// Takes all that the session has done so far out of play.
pub async fn release(writer: &Writer, session: &str) -> Result<()> {
    let id = session.to_owned();
    let mark =
        |db: &Db| db.run("UPDATE sessions SET released_at_event = ? WHERE id = ?", (newest_event(db)?, id));
    if writer.store.transact(mark).await? == 0 {
        return refuse(Code::SessionNotFound, format!("no session with id \"{session:.200}\""));
    }
    if writer.play.leave(session) {
        writer.play.join(session, &[]);
    }
    Ok(())
}

async fn survey(Request { writer, connection, body, .. }: Request<Survey>) -> Result<Surveyed> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    let look = move || {
        let root = &session.workspace.root;
        let watched = writer.play.watched(root, &session.id);
        // The store answers while the files are looked at, and is asked again only if one of them has changed.
        let found = writer.store.read(move |db| outside_changes(db, body.since));
        let branch = Checkout::holding(Path::new(root)).and_then(|checkout| checkout.branch());
        let suspects: Vec<_> = watched.iter().filter(|file| !looks_as_known(file)).collect();
        let (mut outside, mut newest_event) = found.wait()?;
        if !suspects.is_empty() {
            suspects.into_iter().try_for_each(|file| examine(writer, &session, file))?;
            let since = body.since.or(Some(newest_event));
            (outside, newest_event) = writer.store.read(move |db| outside_changes(db, since)).wait()?;
        }
        outside.retain(|change| {
            let mut authors = change.affected.iter().map(|work| &work.author.session);
            authors.any(|author| *author == session.id || is_within(&change.path, root))
        });
        outside.drain(..outside.len().saturating_sub(FILES_MAX));
        Ok(Surveyed { outside, newest_event, branch })
    };
    writer.offload(look).await
}

/// Those after an event, or with none, after now; and the newest event.
fn outside_changes(db: &Db, since: Option<u64>) -> store::Result<(Vec<Change>, u64)> {
    let newest = newest_event(db)?;
    let sql = "SELECT kind FROM events WHERE session IS NULL AND id > ? AND change IS NOT NULL ORDER BY id";
    Ok((db.all(sql, [since.unwrap_or(newest).min(newest)], |row| history::change_at(row, 0))?, newest))
}

fn looks_as_known(Watched { path, known }: &Watched) -> bool {
    match (known, Stat::of_path(Path::new(&**path))) {
        (Some((None, _)), Ok(None)) => true,
        (Some((_, Some(vouching))), Ok(Some(now))) => *vouching == now,
        _ => false,
    }
}

/// Reads the file, and has history keep it if it changed. One that is being changed, held or unreadable is left
/// for a later survey.
fn examine(writer: &'static Writer, session: &Session, Watched { path, known }: &Watched) -> Result<()> {
    let Some(_turn) = writer.files.turns.try_take(path) else { return Ok(()) };
    let started = SystemTime::now();
    let (None, Ok(found)) = (writer.files.holds.get(path), files::observe(path)) else { return Ok(()) };
    let hash = found.as_ref().map(|found| found.content.hash);
    let stat = found.as_ref().map(|found| found.stat).filter(|stat| has_settled(stat, started));
    if known.is_none_or(|(known, _)| known != hash) {
        let project = Checkout::holding(Path::new(&**path))
            .map_or_else(|| session.workspace.clone(), |it| it.workspace())
            .project_id;
        let sighting =
            Sighting::new(writer, &project, path, found.map(|found| (found.content, found.stat.mode)));
        let keep = move |db: &Db| match history::last_hash(db, &sighting.path)? {
            Some(last) if last != hash => sighting.record(db, writer, last).map(drop),
            _ => Ok(()),
        };
        writer.store.defer(keep).wait()?;
        history::prune_if_due(writer);
    }
    writer.play.saw(path, hash, stat);
    Ok(())
}

/// Whether any change after `now` must show in the file's timestamps.
fn has_settled(stat: &Stat, now: SystemTime) -> bool {
    let changed = Duration::from_nanos(stat.changed_ns.try_into().unwrap_or(0));
    UNIX_EPOCH + changed + if changed.subsec_nanos() == 0 { COARSE_TICK } else { FINE_TICK } < now
}

async fn list(Request { writer, connection, body, .. }: Request<ListPlay>) -> Result<Vec<InPlay>> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    writer.offload(move || Ok(work_of_others(writer, &session))).await
}

fn work_of_others(writer: &Writer, session: &Session) -> Vec<InPlay> {
    let root = &session.workspace.root;
    let lineage = writer.sessions.lineage(session);
    let is_peer = |other: &Arc<Session>| {
        !lineage.contains(&other.id) && !writer.sessions.lineage(other).contains(&session.id)
    };
    let checkout = Checkout::holding(Path::new(root));
    let index = std::cell::LazyCell::new(|| checkout.as_ref().and_then(git::Index::read));
    let mut listed = Vec::new();
    for Watched { path, .. } in writer.play.watched(root, &session.id) {
        let shares = writer.play.shares(&path).into_iter();
        let peers: Vec<_> = shares
            .filter_map(|share| Some((writer.sessions.get(&share.session).filter(is_peer)?, share)))
            .collect();
        let file = Path::new(&*path);
        // Git commands here do not reach into a nested checkout.
        let is_here = || Checkout::holding(file).is_none_or(|holder| holder.root == Path::new(root));
        if peers.is_empty() || !is_within(&path, root) || !is_here() {
            continue;
        }
        let relative = path[root.len()..].trim_start_matches('/');
        let committed = index.as_ref().zip(files::observe(&path).ok()).is_some_and(|(index, found)| {
            index.has_committed(relative, found.as_ref().map(|found| &found.content.bytes[..]))
        });
        let tracked = index.as_ref().is_some_and(|index| index.tracks(relative));
        let ignored = !tracked && checkout.as_ref().is_some_and(|checkout| files::is_ignored(checkout, file));
        listed.extend(peers.into_iter().map(|(peer, share)| InPlay {
            path: path.to_string(),
            work: Work { author: peer.author(), change: share.change },
            running: matches!(peer.info().state, SessionState::Running | SessionState::Waiting),
            committed,
            tracked,
            ignored,
        }));
    }
    listed
}
