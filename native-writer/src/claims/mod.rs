//! Explicit claims. They live in memory, and expire when they are next looked at, so they need no timer.

mod table;

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use shoal_wire::claims::{Blocked, BreakClaim, Claim, ClaimInfo, Claimed, Fence, ListClaims, Release, Renew};
use shoal_wire::files::OperationId;
use shoal_wire::history::{ClaimEnd, EventKind};
use shoal_wire::limits::{CLAIM_PATHS_MAX, LABEL_BYTES_MAX};
use shoal_wire::sessions::Workspace;
use shoal_wire::{Code, Hash, Refusal};

use crate::files::Target;
use crate::identity::{self, is_within};
use crate::os::{Kind, Stat};
use crate::refusal::{Result, check_operation, refuse};
use crate::router::{Request, Router};
use crate::sessions::Session;
use crate::writer::Writer;
use crate::{clock, failpoints, history, play};
use table::{Lease, Table};

const LEASES_PER_SESSION_MAX: usize = 1_000;

/// A client retries only its latest calls.
const REMEMBERED_MAX: usize = 256;

#[derive(Default)]
pub struct Claims(Mutex<State>);

#[derive(Default)]
struct State {
    table: Table,
    grants: u64,
    remembered: HashMap<String, VecDeque<(OperationId, Hash, Remembered)>>,
}

#[derive(Clone)]
enum Remembered {
    Claim(Claimed),
    Release(Vec<String>),
}

impl Claims {
    pub fn forget(&self, session: &str) {
        self.0.lock().remembered.remove(session);
    }
}

impl State {
    fn recall(&self, session: &str, operation: &OperationId, digest: Hash) -> Result<Option<Remembered>> {
        match self.remembered.get(session).and_then(|all| all.iter().find(|(id, ..)| id == operation)) {
            Some((_, first, _)) if *first != digest => {
                refuse(Code::IdempotencyConflict, "this operation's id was used for another request")
            }
            found => Ok(found.map(|(.., reply)| reply.clone())),
        }
    }

    fn remember(&mut self, session: &str, operation: OperationId, digest: Hash, reply: Remembered) {
        let all = self.remembered.entry(session.into()).or_default();
        all.push_front((operation, digest, reply));
        all.truncate(REMEMBERED_MAX);
    }
}

pub fn register(router: &mut Router) {
    router.on(claim);
    router.on(renew);
    router.on(release);
    router.on(break_claim);
    router.on(list_binding);
}

/// The state, with only live leases in it.
fn current(writer: &Writer) -> MutexGuard<'_, State> {
    let mut state = writer.claims.0.lock();
    record_ends(writer, state.table.remove_expired(clock::now()), ClaimEnd::Expired);
    state
}

fn record(writer: &Writer, lease: &Lease, kind: EventKind) {
    let (project, path) = (lease.target.project.clone(), lease.target.path.clone());
    let (session, at) = (lease.owner.id.clone(), clock::unix_ms());
    writer.store.note(move |db| history::record(db, &project, Some(&session), Some(&path), at, &kind));
}

fn record_ends(writer: &Writer, ended: Vec<Lease>, how: ClaimEnd) -> Vec<ClaimInfo> {
    let record = |lease: Lease| {
        record(writer, &lease, EventKind::Released { path: lease.target.path.clone(), how });
        lease.info()
    };
    ended.into_iter().map(record).collect()
}

pub fn end_all(writer: &Writer, session: &str, how: ClaimEnd) -> Vec<ClaimInfo> {
    record_ends(writer, current(writer).table.remove(|lease| lease.owner.id == session), how)
}

/// The claims of the workspace's project, and those in or above the workspace.
pub fn list(writer: &Writer, workspace: &Workspace) -> Vec<ClaimInfo> {
    let is_near = |Lease { target, .. }: &&Lease| {
        target.project == workspace.project_id
            || is_within(&target.path, &workspace.root)
            || is_within(&workspace.root, &target.path)
    };
    current(writer).table.all().filter(is_near).map(Lease::info).collect()
}

/// Refuses a change to the path if the fence is not live, or a claim that the session is not under covers it.
pub fn check(writer: &Writer, session: &Session, path: &str, fence: Option<Fence>) -> Result<()> {
    let lineage = writer.sessions.lineage(session);
    let mut state = current(writer);
    let (own, others): (Vec<_>, Vec<_>) =
        state.table.covering(path).partition(|it| lineage.contains(&it.owner.id));
    let is_dead = |fence| own.iter().all(|lease| lease.fence != fence);
    if fence.is_some_and(is_dead) && !failpoints::skips("check_fence") {
        return refuse(Code::StaleFencingToken, format!("the claim on {path} has ended or was superseded"));
    }
    if let Some(claim) = others.first().map(|lease| lease.info()) {
        turn_away(writer, &mut state.table, session, &claim);
        let cause = format!("{} is claimed by session {}", claim.path, claim.holder.session);
        return Err(Refusal { claim: Some(claim.into()), ..Refusal::new(Code::FileBusy, cause) });
    }
    let anchors: Vec<_> = own.iter().map(|lease| lease.anchor.clone()).collect();
    drop(state);
    for (directory, granted) in anchors {
        if !Stat::of_path(&directory).ok().flatten().is_some_and(|now| now.is_same_file(&granted)) {
            let cause = format!("{} was moved or replaced after it was claimed", directory.display());
            return refuse(Code::StaleFencingToken, cause);
        }
    }
    Ok(())
}

fn turn_away(writer: &Writer, table: &mut Table, peer: &Session, claim: &ClaimInfo) {
    table.note_wanted(claim, &peer.id);
    if let Some(holder) = writer.sessions.get(&claim.holder.session) {
        holder.connection.push(&Blocked {
            session: holder.id.clone(),
            path: claim.path.clone(),
            peer: peer.author(),
        });
    }
}

/// Whatever the letter case, where that does not count.
fn may_be_within(path: &str, ancestor: &str) -> bool {
    is_within(&identity::key(path), &identity::key(ancestor))
}

fn expiry(writer: &Writer) -> Instant {
    clock::now() + Duration::from_millis(writer.config.lease_ttl_ms)
}

fn digest(request: &impl serde::Serialize) -> Hash {
    Hash::of(&serde_json::to_vec(request).expect("wire types serialize"))
}

fn check_paths(paths: &[String]) -> Result<()> {
    if !(1..=CLAIM_PATHS_MAX).contains(&paths.len()) {
        return refuse(Code::InvalidArgument, format!("name 1 to {CLAIM_PATHS_MAX} paths"));
    }
    Ok(())
}

async fn claim(Request { writer, connection, body, .. }: Request<Claim>) -> Result<Claimed> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    check_operation(&body.operation)?;
    check_paths(&body.paths)?;
    if body.purpose.as_ref().is_some_and(|purpose| purpose.len() > LABEL_BYTES_MAX) {
        return refuse(Code::PayloadTooLarge, format!("a purpose may have at most {LABEL_BYTES_MAX} bytes"));
    }
    let paths = body.paths.clone();
    let located =
        writer.offload(move || paths.iter().map(|path| locate(writer, &session, path)).collect()).await?;
    // The run may have ended meanwhile, and then nothing would end its claims.
    grant(writer, &writer.sessions.caller(&connection, &body.session)?, body, located)
}

type Located = (Target, (Box<Path>, Stat));

fn locate(writer: &'static Writer, session: &Session, path: &str) -> Result<Located> {
    let target = Target::locate(writer, session, path)?;
    let directory =
        |path: &Path| Some((path.into(), Stat::of_path(path).ok()?.filter(|it| it.kind == Kind::Directory)?));
    match target.parent().ancestors().find_map(directory) {
        Some(anchor) => Ok((target, anchor)),
        None => refuse(Code::PathNotAllowed, format!("no directory above {} can be read", target.path)),
    }
}

fn grant(writer: &Writer, session: &Arc<Session>, request: Claim, located: Vec<Located>) -> Result<Claimed> {
    let (lineage, digest) = (writer.sessions.lineage(session), digest(&request));
    let mut state = current(writer);
    if let Some(Remembered::Claim(first)) = state.recall(&session.id, &request.operation, digest)? {
        return Ok(first);
    }
    let mut seen = HashSet::new();
    let overlapping = located.iter().flat_map(|(target, _)| state.table.overlapping(&target.path));
    let in_the_way = overlapping
        .filter(|it| !lineage.contains(&it.owner.id) && seen.insert((it.fence.counter, &it.target.path)));
    let busy: Vec<_> = in_the_way.take(CLAIM_PATHS_MAX).map(Lease::info).collect();
    if !busy.is_empty() {
        busy.iter().for_each(|claim| turn_away(writer, &mut state.table, session, claim));
        return Ok(Claimed::Busy(busy));
    }
    if state.table.all().filter(|lease| lease.owner.id == session.id).count() + located.len()
        > LEASES_PER_SESSION_MAX
    {
        return refuse(
            Code::PayloadTooLarge,
            format!("a session may hold {LEASES_PER_SESSION_MAX} claims at most"),
        );
    }

    state.grants += 1;
    let (fence, expires) = (Fence { epoch: writer.epoch, counter: state.grants }, expiry(writer));
    let paths = located.iter().map(|(target, _)| target.path.clone()).collect();
    for (target, anchor) in located {
        let (owner, purpose) = (session.clone(), request.purpose.clone());
        let claimed = EventKind::Claimed { path: target.path.clone(), purpose: purpose.clone() };
        let lease = Lease { target, owner, purpose, fence, expires, anchor, wanted_by: HashSet::new() };
        record(writer, &lease, claimed);
        state.table.insert(lease);
    }
    let granted = Claimed::Granted { paths, fence, ttl_ms: writer.config.lease_ttl_ms };
    state.remember(&session.id, request.operation, digest, Remembered::Claim(granted.clone()));
    Ok(granted)
}

async fn renew(Request { writer, connection, body, .. }: Request<Renew>) -> Result<Vec<String>> {
    writer.sessions.caller(&connection, &body.session)?;
    Ok(current(writer).table.renew(&body.session, expiry(writer)))
}

async fn release(Request { writer, connection, body, .. }: Request<Release>) -> Result<Vec<String>> {
    check_operation(&body.operation)?;
    let digest = digest(&body);
    let roots: Option<Vec<String>> = match body.paths {
        Some(paths) => {
            check_paths(&paths)?;
            // A claim's own path is real already, which spares the usual release a trip to another thread.
            Some(if paths.iter().all(|path| current(writer).table.is_claimed(path)) {
                paths
            } else {
                writer.offload(move || paths.iter().map(|path| identity::resolve(path)).collect()).await?
            })
        }
        None => None,
    };
    let session = writer.sessions.caller(&connection, &body.session)?;
    let mut state = current(writer);
    if let Some(Remembered::Release(first)) = state.recall(&session.id, &body.operation, digest)? {
        return Ok(first);
    }
    let is_named = |lease: &Lease| {
        roots.as_ref().is_none_or(|roots| roots.iter().any(|root| may_be_within(&lease.target.path, root)))
    };
    let ended = state.table.remove(|lease| lease.owner.id == session.id && is_named(lease));
    let paths: Vec<_> =
        record_ends(writer, ended, ClaimEnd::Released).into_iter().map(|it| it.path).collect();
    state.remember(&session.id, body.operation, digest, Remembered::Release(paths.clone()));
    Ok(paths)
}

async fn break_claim(Request { writer, body, .. }: Request<BreakClaim>) -> Result<Vec<ClaimInfo>> {
    match body {
        BreakClaim::Path(path) => {
            let path = writer.offload(move || identity::resolve(&path)).await?;
            let overlaps = |Lease { target, .. }: &Lease| {
                may_be_within(&path, &target.path) || may_be_within(&target.path, &path)
            };
            Ok(record_ends(writer, current(writer).table.remove(overlaps), ClaimEnd::Broken))
        }
        BreakClaim::Session(session) => {
            play::release(writer, &session).await?;
            Ok(end_all(writer, &session, ClaimEnd::Broken))
        }
    }
}

async fn list_binding(
    Request { writer, connection, body, .. }: Request<ListClaims>,
) -> Result<Vec<ClaimInfo>> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    let lineage = writer.sessions.lineage(&session);
    let mut claims = list(writer, &session.workspace);
    claims.retain(|claim| !lineage.contains(&claim.holder.session));
    Ok(claims)
}
