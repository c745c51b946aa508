//! Changing files. `docs/recovery.md` walks through the steps and what a crash leaves at each.

mod content;
mod decide;
mod delta;
mod evidence;
mod exchange;
mod holds;
mod ignored;
mod journal;
mod locked;
mod publish;
mod relocate;
mod settle;
mod staging;
mod target;
mod turns;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use shoal_wire::files::{FileState, Inspect, PassTurn, Publication, Publish, Remove, Rename};
use shoal_wire::limits::SPLICES_MAX;
use shoal_wire::{Call, Code};

pub use content::{Content, Edit, write_pieces};
pub use decide::held_in;
pub use evidence::observe;
pub use holds::recover;
pub use ignored::is_ignored;
pub use journal::versions_in_use;
pub use target::Target;

use crate::connection::Bytes;
use crate::refusal::{Result, refuse};
use crate::router::{Request, Router};
use crate::sessions::Session;
use crate::store::Run;
use crate::writer::Writer;
use crate::{failpoints, identity, os};
use journal::Order;
use locked::Locked;

pub struct Files {
    pub turns: turns::Turns,
    pub holds: holds::Holds,
    cache: content::Cache,
    staging: staging::Names,
}

impl Files {
    pub fn new(run: &Run) -> Self {
        let staging = staging::Names::new(run);
        Self { turns: Default::default(), holds: Default::default(), cache: Default::default(), staging }
    }
}

/// A woken thread often waits for the processor of the one that woke it, so slow work that can wait does.
const REPLY_HEAD_START: Duration = Duration::from_millis(1);

type Answer = (Publication, Option<Bytes>);

pub fn register(router: &mut Router) {
    router.on_with_tail(|request| mutate(request, |body: &Publish| &body.session, publish));
    router.on_with_tail(|request| mutate(request, |body: &Remove| &body.session, remove));
    router.on_with_tail(|request| mutate(request, |body: &Rename| &body.session, rename));
    router.on_with_tail(inspect);
    router.on(pass_turn);
    router.on(settle::settle);
    router.on(settle::list_operations);
    router.on(decide::list);
    router.on_with_tail(decide::read);
    router.on(decide::decide);
}

/// Whatever a mutation puts here keeps its turn until the answer is on its way.
type Kept = Vec<Locked>;

type Mutation<C> = fn(&'static Writer, &Arc<Session>, C, Vec<u8>, &mut Kept) -> Result<Answer>;

async fn mutate<C: Call + Send>(
    Request { writer, connection, body, tail }: Request<C>,
    session_of: fn(&C) -> &String,
    carry_out: Mutation<C>,
) -> Result<Answer> {
    let session = writer.sessions.caller(&connection, session_of(&body))?;
    let work = move || {
        let mut kept = Kept::new();
        let answer = carry_out(writer, &session, body, tail, &mut kept);
        failpoints::pass("reply");
        (answer, || let_go(kept))
    };
    writer.offload_then(work).await
}

fn let_go(kept: Kept) {
    let spent: Vec<_> = kept.into_iter().flat_map(|mut file| std::mem::take(&mut file.spent)).collect();
    if !spent.is_empty() {
        std::thread::sleep(REPLY_HEAD_START);
    }
}

fn publish(
    writer: &'static Writer,
    session: &Arc<Session>,
    body: Publish,
    inserted: Vec<u8>,
    kept: &mut Kept,
) -> Result<Answer> {
    if body.splices.len() > SPLICES_MAX {
        return refuse(Code::PayloadTooLarge, format!("a change may have at most {SPLICES_MAX} splices"));
    }
    let request = (Publish::METHOD, &body.path, body.expected, &body.splices);
    let order = Order::new(session, &body.operation, body.cause, &request, &inserted)?;
    settle::once(writer, &order, kept, |kept| {
        let target = Target::locate(writer, session, &body.path)?;
        check_branch(session, &target, body.branch)?;
        let file = kept.push_mut(Locked::one(writer, session, target, body.fence)?);
        let edit = content::Edit { splices: body.splices, inserted };
        file.client_has = body.expected.filter(|_| body.takes_splices);
        publish::publish(file, &order, body.expected, Arc::new(edit), body.umask)
    })
}

fn check_branch(session: &Session, target: &Target, expected: Option<String>) -> Result<()> {
    let root = &session.workspace.root;
    let Some(expected) = expected.filter(|_| identity::is_within(&target.path, root)) else { return Ok(()) };
    match identity::Checkout::holding(Path::new(root)).and_then(|checkout| checkout.branch()) {
        Some(branch) if branch != expected => {
            refuse(Code::VersionConflict, format!("the branch was switched from {expected:?} to {branch:?}"))
        }
        _ => Ok(()),
    }
}

fn remove(
    writer: &'static Writer,
    session: &Arc<Session>,
    body: Remove,
    _: Vec<u8>,
    kept: &mut Kept,
) -> Result<Answer> {
    let request = (Remove::METHOD, &body.path, body.expected);
    let order = Order::new(session, &body.operation, body.cause, &request, &[])?;
    settle::once(writer, &order, kept, |kept| {
        let target = locate_entry(writer, session, &body.path)?;
        relocate::remove(
            kept.push_mut(Locked::one(writer, session, target, body.fence)?),
            &order,
            body.expected,
        )
    })
}

fn rename(
    writer: &'static Writer,
    session: &Arc<Session>,
    body: Rename,
    _: Vec<u8>,
    kept: &mut Kept,
) -> Result<Answer> {
    let request = (Rename::METHOD, &body.path, &body.target, body.expected);
    let order = Order::new(session, &body.operation, Default::default(), &request, &[])?;
    settle::once(writer, &order, kept, |_| {
        let from = (locate_entry(writer, session, &body.path)?, body.fence);
        let to = (locate_entry(writer, session, &body.target)?, body.target_fence);
        let (mut from, to) = Locked::two(writer, session, from, to)?;
        relocate::rename(&mut from, &to, &order, body.expected, body.umask)
    })
}

/// For deleting and renaming, where acting on a link's target would surprise the caller.
fn locate_entry(writer: &'static Writer, session: &Session, path: &str) -> Result<Target> {
    let target = Target::locate(writer, session, path)?;
    if matches!(os::Stat::of_path(Path::new(path)), Ok(Some(os::Stat { kind: os::Kind::Link, .. }))) {
        let cause = format!("{path} is a symbolic link, and only files can be deleted or renamed");
        return refuse(Code::UnsupportedAtomicOperation, cause);
    }
    Ok(target)
}

async fn inspect(
    Request { writer, connection, body, .. }: Request<Inspect>,
) -> Result<(FileState, Option<Bytes>)> {
    let session = writer.sessions.caller(&connection, &body.session)?;
    let look = move || {
        let mut file = Locked::one(writer, &session, Target::locate(writer, &session, &body.path)?, None)?;
        file.turn.keep_if_was_kept();
        let (state, bytes) = file.describe(None)?;
        let bytes = bytes.filter(|_| state.hash != body.known);
        Ok((state, bytes))
    };
    writer.offload(look).await
}

async fn pass_turn(Request { writer, connection, body, .. }: Request<PassTurn>) -> Result<()> {
    writer.sessions.caller(&connection, &body.session)?;
    let path = writer.offload(move || identity::resolve(&body.path)).await?;
    writer.files.turns.pass(&path, &body.session);
    Ok(())
}
