//! Finds a session by its id or its title.

use rusqlite::Params;
use shoal_wire::peers::{Lookup, Mode, Target};
use shoal_wire::sessions::{SessionInfo, SessionKind, SessionState};
use shoal_wire::{Code, Refusal};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::{Mailbox, Sight};
use crate::refusal::Result;
use crate::router::{Request, Router};
use crate::sessions;
use crate::store::{self, Db, Json};
use crate::writer::Writer;

const NEAREST_MAX: usize = 3;
const CANDIDATES_MAX: usize = 10;

/// How many of the sessions that ran last are compared with a name that matches none.
const COMPARED_MAX: usize = 200;

/// Names are compared for nearness, and shown, up to this length.
const NAME_CHARS_MAX: usize = 120;

const LATEST_CONVERSATIONS: &str = "AND kind != ?2 AND parent IS NULL ORDER BY seen_at DESC";

struct Named {
    id: String,
    title: Option<String>,
}

pub fn register(router: &mut Router) {
    router.on(lookup);
}

async fn lookup(Request { writer, connection, body, .. }: Request<Lookup>) -> Result<SessionInfo> {
    let project = match &body.viewer {
        Some(viewer) => Some(Sight::of(writer, &connection, viewer).await?.workspace.project_id),
        None => None,
    };
    writer.store.read(move |db| find(db, writer, project.as_deref(), &body.target)).await
}

/// The session as it is now, live or stored.
pub fn by_id(db: &Db, writer: &Writer, id: &str) -> store::Result<Option<SessionInfo>> {
    let info = match writer.sessions.get(id) {
        Some(live) => Some(live.info()),
        None => sessions::stored(db, id)?,
    };
    let Some(info) = info.filter(|info| info.kind != SessionKind::Local) else { return Ok(None) };
    let state = match info.state {
        SessionState::Offline | SessionState::Idle if writer.hosts.is_waking(id) => SessionState::Waking,
        _ if Mailbox::load(db, id)?.archived => SessionState::Archived,
        state => state,
    };
    Ok(Some(SessionInfo { state, ..info }))
}

/// An id names a session anywhere. A title does so only in `project`, if there is one.
pub fn find(db: &Db, writer: &Writer, project: Option<&str>, target: &Target) -> store::Result<SessionInfo> {
    let Target { reference, mode } = target;
    if *mode != Mode::Name
        && let Some(info) = by_id(db, writer, reference)?
    {
        return Ok(info);
    }
    let scope = if project.is_some() { "project = ?1" } else { "?1 IS NULL" };
    let mut titled = Vec::new();
    if *mode != Mode::Id {
        let rest =
            format!("INDEXED BY sessions_by_title WHERE {scope} AND title_key = ?3 {LATEST_CONVERSATIONS}");
        titled = select(db, &rest, (project, Json(SessionKind::Local), title_key(reference)))?;
    }
    let wanted = without_case(reference);
    let has_accents_right =
        |it: &Named| it.title.as_deref().is_some_and(|title| without_case(title) == wanted);
    if titled.iter().any(has_accents_right) {
        titled.retain(has_accents_right);
    }
    let mut matches = Vec::new();
    for Named { id, .. } in &titled {
        matches.extend(by_id(db, writer, id)?);
    }
    if matches.iter().any(|info| info.state != SessionState::Archived) {
        matches.retain(|info| info.state != SessionState::Archived);
    }
    match matches.len() {
        0 => {
            let rest = format!("WHERE {scope} {LATEST_CONVERSATIONS} LIMIT ?3");
            Err(missing(target, &select(db, &rest, (project, Json(SessionKind::Local), COMPARED_MAX))?)
                .into())
        }
        1 => Ok(matches.remove(0)),
        _ => {
            let ids: Vec<_> =
                matches.iter().take(CANDIDATES_MAX).map(|it| it.id.escape_debug().to_string()).collect();
            let cause =
                format!("the title {:?} is ambiguous: {}. Use an id", clip(reference), ids.join(", "));
            Err(Refusal::new(Code::InvalidArgument, cause).into())
        }
    }
}

/// `rest` is what follows `FROM sessions`.
fn select(db: &Db, rest: &str, params: impl Params) -> store::Result<Vec<Named>> {
    let sql = format!("SELECT id, title FROM sessions {rest}");
    db.all(&sql, params, |row| Ok(Named { id: row.get(0)?, title: row.get(1)? }))
}

fn without_case(name: &str) -> String {
    name.trim().to_lowercase().nfd().collect()
}

/// Without case and accents.
pub fn title_key(name: &str) -> String {
    without_case(name).chars().filter(|character| !is_combining_mark(*character)).collect()
}

fn clip(name: &str) -> String {
    name.chars().take(NAME_CHARS_MAX).collect()
}

fn missing(Target { reference, mode }: &Target, named: &[Named]) -> Refusal {
    let reference = clip(reference);
    let (by_id, by_name) =
        (format!("no session with id {reference:?}"), format!("no session named {reference:?}"));
    let mut cause = match mode {
        Mode::Id => by_id,
        Mode::Name => by_name,
        Mode::Auto => format!("{by_id}, and {by_name}"),
    };
    let wanted = title_key(&reference);
    let nearness = |name: &String| strsim::jaro(&title_key(&clip(name)), &wanted);
    let mut scored: Vec<_> = named
        .iter()
        .map(|it| (it.title.iter().chain([&it.id]).map(nearness).fold(0.0, f64::max), it))
        .collect();
    scored.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let describe = |(_, Named { id, title }): &(f64, &Named)| match title {
        Some(title) => format!("{} ({:?})", id.escape_debug(), clip(title)),
        None => id.escape_debug().to_string(),
    };
    if !scored.is_empty() {
        cause += &format!(
            ". Nearest: {}",
            scored.iter().take(NEAREST_MAX).map(describe).collect::<Vec<_>>().join(", ")
        );
    }
    Refusal::new(Code::SessionNotFound, cause)
}
