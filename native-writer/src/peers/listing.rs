//! Who is in a project, and what each is doing.

use shoal_wire::claims::ClaimInfo;
use shoal_wire::peers::{ListPeers, PEERS_PER_PAGE_MAX, Peer, Peers, Viewer};
use shoal_wire::sessions::{SessionInfo, SessionKind, SessionState};

use super::lookup::by_id;
use super::{Mailbox, Sight};
use crate::claims;
use crate::feed::Seal;
use crate::refusal::Result;
use crate::router::{Request, Router};
use crate::store::{self, Db};
use crate::writer::Writer;

const PATHS_SHOWN_MAX: usize = 5;

/// How far back in a session's events its latest files are looked for.
const EVENTS_SEARCHED_MAX: usize = 200;

pub fn register(router: &mut Router) {
    router.on(list);
}

/// Whether listings show it. The others can still be reached by id.
fn is_listed(db: &Db, info: &SessionInfo) -> store::Result<bool> {
    Ok(info.parent.is_none()
        && (info.kind == SessionKind::Peer || Mailbox::load(db, &info.id)?.ran_at.is_some()))
}

/// Sorted by id.
pub fn live_conversations(db: &Db, writer: &Writer, project: &str) -> store::Result<Vec<SessionInfo>> {
    let mut live = Vec::new();
    for session in writer.sessions.all().iter().filter(|session| session.workspace.project_id == project) {
        if let Some(info) = by_id(db, writer, &session.id)?
            && info.state != SessionState::Archived
            && is_listed(db, &info)?
        {
            live.push(info);
        }
    }
    live.sort_by(|one, other| one.id.cmp(&other.id));
    Ok(live)
}

pub fn describe(
    db: &Db,
    writer: &Writer,
    sight: &Sight,
    claims: &[ClaimInfo],
    info: SessionInfo,
) -> store::Result<Peer> {
    let mailbox = Mailbox::load(db, &info.id)?;
    let held = claims.iter().filter(|claim| claim.holder.session == info.id);
    let sql = "SELECT path FROM (SELECT id, path, change, project FROM events WHERE session = ? ORDER BY id DESC LIMIT ?)
               WHERE change IS NOT NULL AND project = ? GROUP BY path ORDER BY max(id) DESC LIMIT ?";
    let searched = (&info.id, EVENTS_SEARCHED_MAX, &sight.workspace.project_id, PATHS_SHOWN_MAX);
    let may_know = sight.session.as_ref().is_none_or(|viewer| *viewer == info.id);
    Ok(Peer {
        claims: held.take(PATHS_SHOWN_MAX).map(|claim| claim.path.clone()).collect(),
        changed: db.all(sql, searched, |row| row.get(0))?,
        cut_off: mailbox.cut_off,
        waiting_mail: if may_know { mailbox.waiting } else { 0 },
        wake_budget_spent: may_know && mailbox.waiting > 0 && mailbox.wakes >= writer.config.wake_budget,
        summary: mailbox.summary,
        info: SessionInfo { state: by_id(db, writer, &info.id)?.map_or(info.state, |now| now.state), ..info },
    })
}

/// The first `count` that are listed, after this id.
fn conversations_after(
    db: &Db,
    writer: &Writer,
    project: &str,
    after: &str,
    count: usize,
) -> store::Result<Vec<SessionInfo>> {
    let sql = "SELECT id FROM sessions WHERE project = ? AND id > ? AND parent IS NULL ORDER BY id LIMIT 1";
    let (mut found, mut last) = (Vec::new(), after.to_owned());
    while found.len() < count
        && let Some(id) = db.first(sql, (project, &last), |row| row.get::<_, String>(0))?
    {
        if let Some(info) = by_id(db, writer, &id)?
            && is_listed(db, &info)?
        {
            found.push(info);
        }
        last = id;
    }
    Ok(found)
}

async fn list(Request { writer, connection, body, .. }: Request<ListPeers>) -> Result<Peers> {
    let sight = Sight::of(writer, &connection, &Viewer::Session(body.session)).await?;
    let claims = claims::list(writer, &sight.workspace);
    let limit = body.limit.clamp(1, PEERS_PER_PAGE_MAX);
    let job = move |db: &Db| {
        let (project, seal) = (&sight.workspace.project_id, Seal::new(db, &sight, &body.include_offline)?);
        let after = body.cursor.as_deref().map(|cursor| seal.open(cursor)).transpose()?.unwrap_or_default();
        let mut found = match body.include_offline {
            true => conversations_after(db, writer, project, after, limit + 1)?,
            false => live_conversations(db, writer, project)?,
        };
        found.retain(|info| info.id.as_str() > after);
        let next = (found.len() > limit).then(|| seal.close(&found[limit - 1].id));
        let peers = found.into_iter().take(limit).map(|info| describe(db, writer, &sight, &claims, info));
        Ok(Peers { peers: peers.collect::<store::Result<_>>()?, next })
    };
    writer.store.read(job).await
}
