//! Mutations that were cut short. Their files are held until evidence or a person settles them.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use shoal_wire::Code;
use shoal_wire::files::{Committed, Outcome};
use shoal_wire::history::EventKind;

use super::evidence::{self, Observed, Verdict};
use super::journal::{self, Entry, Plan};
use super::target::split;
use super::turns::Turn;
use super::{exchange, staging};
use crate::history::{self, Sighting};
use crate::identity::key;
use crate::os::Directory;
use crate::refusal::{Result, refuse};
use crate::writer::Writer;
use crate::{clock, failpoints, log};

#[derive(Clone)]
pub struct Hold {
    pub entry: Arc<Entry>,
    pub reason: String,
    /// The evidence was read and proves nothing. Otherwise it is yet to be read, or a fault kept it from being.
    pub needs_person: bool,
}

/// By each path's key. Only one who has a path's turn changes its hold.
#[derive(Default)]
pub struct Holds(Mutex<BTreeMap<String, Hold>>);

impl Holds {
    pub fn get(&self, path: &str) -> Option<Hold> {
        self.0.lock().get(&*key(path)).cloned()
    }

    pub fn all(&self) -> Vec<Hold> {
        let holds = self.0.lock();
        holds
            .iter()
            .filter(|(path, hold)| **path == key(&hold.entry.first().path))
            .map(|(_, it)| it.clone())
            .collect()
    }

    pub fn check(&self, path: &str) -> Result<()> {
        match self.get(path) {
            Some(hold) => refuse(Code::ResourceRecovering, format!("{path} is held: {}", hold.reason)),
            None => Ok(()),
        }
    }

    fn insert(&self, hold: Hold) {
        log::note(format_args!("holding {}: {}", hold.entry.first().path, hold.reason));
        self.0.lock().extend(hold.entry.changes().map(|change| (key(&change.path).into(), hold.clone())));
    }

    fn remove(&self, entry: &Entry) {
        log::note(format_args!("settled {}", entry.first().path));
        self.0.lock().retain(|_, hold| hold.entry.key != entry.key);
    }
}

pub fn hold_for_retry(writer: &Writer, entry: Arc<Entry>, reason: &str) {
    writer.files.holds.insert(Hold { entry, reason: reason.into(), needs_person: false });
}

/// Holds the files of all that earlier runs left open, and starts settling each on its own.
pub fn recover(writer: &'static Writer) -> Result<()> {
    let mut in_use = HashSet::new();
    for (entry, reason) in writer.store.read(journal::open_entries).wait()? {
        let (path, needs_person) = (entry.first().path.clone(), reason.is_some());
        in_use.extend(entry.intent.plan.staging().filter(|_| !needs_person).map(String::from));
        let reason = reason.unwrap_or_else(|| "the writer stopped while changing it".into());
        writer.files.holds.insert(Hold { entry: Arc::new(entry), reason, needs_person });
        drop(writer.offload(move || retry(writer, &path)));
    }
    drop(writer.offload(move || staging::sweep(writer, &in_use)));
    Ok(())
}

/// Settles the path's hold if the evidence now allows. The caller must have no turn.
pub fn retry(writer: &'static Writer, path: &str) -> Result<()> {
    let is_open = |hold: &Hold| !hold.needs_person;
    let Some(Hold { entry, .. }) = writer.files.holds.get(path).filter(is_open) else { return Ok(()) };
    let _turns = take_turns(writer, &entry)?;
    if writer.files.holds.get(path).filter(is_open).is_some_and(|hold| hold.entry.key == entry.key)
        && let Err(error) = settle(writer, &entry)
    {
        hold_for_retry(writer, entry, &format!("a change to it cannot be confirmed yet: {error}"));
    }
    Ok(())
}

pub fn take_turns(writer: &'static Writer, entry: &Entry) -> Result<Vec<Turn>> {
    let mut paths: Vec<_> = entry.changes().map(|change| &change.path).collect();
    paths.sort_by_key(|path| key(path));
    paths.into_iter().map(|path| writer.files.turns.take(path, None)).collect()
}

fn settle(writer: &'static Writer, entry: &Arc<Entry>) -> io::Result<()> {
    failpoints::at("recovery.examine")?;
    mend_exchange(entry)?;
    let verdict = evidence::examine(entry)?;
    if matches!(verdict, Verdict::Applied | Verdict::NotApplied) {
        // What was just seen may so far be only in memory.
        entry.changes().rev().try_for_each(|change| sync_if_present(&change.path))?;
    }
    failpoints::at("recovery.record")?;
    match verdict {
        Verdict::Applied => entry.commit(writer),
        Verdict::NotApplied => entry.abort(writer),
        Verdict::Unknown(reason) => {
            let reason = match &entry.first().renamed_to {
                Some(target) => format!("{reason}, so its target, {target}, is held too"),
                None => reason.into(),
            };
            return hold_for_person(writer, entry, reason, None).map_err(io::Error::other);
        }
        Verdict::Displaced(save) => {
            let reason = "another program saved it during the change, and that save is now in history".into();
            return hold_for_person(writer, entry, reason, Some(save)).map_err(io::Error::other);
        }
    }
    writer.files.holds.remove(entry);
    // The evidence goes once the record is durable. Failing that, the next writer's sweep removes it.
    if writer.store.transact(|_| Ok(())).wait().is_ok() {
        discard_staging(entry);
    }
    Ok(())
}

fn mend_exchange(entry: &Entry) -> io::Result<()> {
    let (parent, name) = split(&entry.first().path);
    match (&entry.intent.plan, Directory::open(parent)) {
        (Plan::Replace { staging, staged, .. }, Ok(directory)) => {
            exchange::mend(&directory, staging, name, *staged)
        }
        // Reading the evidence meets the same error.
        _ => Ok(()),
    }
}

fn sync_if_present(path: &str) -> io::Result<()> {
    match Directory::open(split(path).0) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        opened => opened?.sync(),
    }
}

fn hold_for_person(
    writer: &'static Writer,
    entry: &Entry,
    reason: String,
    save: Option<Observed>,
) -> Result<()> {
    let (mut entry, outcome) = (entry.clone(), Outcome::NeedsRecovery { reason: reason.clone() });
    let (project, first) = entry.intent.changes[0].clone();
    let save =
        save.map(|save| Sighting::new(writer, &project, &first.path, Some((save.content, save.stat.mode))));
    let told = reason.clone();
    let held = writer.store.transact(move |db| {
        entry.intent.displaced = save.map(|save| save.record(db, writer, first.before)).transpose()?;
        for (project, change) in &entry.intent.changes {
            let kind = EventKind::Held { path: change.path.clone(), reason: told.clone() };
            history::record(
                db,
                project,
                Some(&entry.key.session),
                Some(&change.path),
                clock::unix_ms(),
                &kind,
            )?;
        }
        entry.conclude(db, &outcome).map(|()| entry)
    });
    let entry = Arc::new(held.wait()?);
    discard_staging(&entry);
    writer.files.holds.insert(Hold { entry, reason, needs_person: true });
    Ok(())
}

fn discard_staging(entry: &Entry) {
    let Some(name) = entry.intent.plan.staging() else { return };
    let _ = failpoints::at("recovery.clean_up")
        .and_then(|()| Directory::open(split(&entry.first().path).0))
        .and_then(|directory| {
            staging::discard(&directory, &exchange::aside(name))?;
            staging::discard(&directory, name)
        });
}

/// Ends a hold on a person's word, given the files as they are. The caller has their turns.
pub fn release(
    writer: &'static Writer,
    entry: &Arc<Entry>,
    found: Vec<Sighting>,
    by: String,
    kinds: Vec<EventKind>,
) -> Result<()> {
    let held = entry.clone();
    let released = writer.store.transact(move |db| {
        let mut as_intended = true;
        for ((found, kind), change) in found.iter().zip(&kinds).zip(held.changes()) {
            as_intended &= found.hash() == change.after;
            let last = history::last_hash(db, &change.path)?.unwrap_or(change.before);
            if found.hash() != last {
                found.record(db, writer, last)?;
            }
            history::record(db, &found.project, Some(&by), Some(&change.path), clock::unix_ms(), kind)?;
        }
        let committed = Outcome::Committed(Committed { change: None, ..held.committed() });
        held.conclude(db, if as_intended { &committed } else { &Outcome::Aborted })
    });
    released.wait()?;
    writer.files.holds.remove(entry);
    Ok(())
}
