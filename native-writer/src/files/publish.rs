//! Creating and replacing: stage the new file beside the intent, exchange, check what was displaced, sync.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use shoal_wire::files::{Committed, Publication};
use shoal_wire::history::Cause;
use shoal_wire::{Code, Hash};

use super::Answer;
use super::content::{Edit, file_holds, hash_pieces, pieces_equal, write_pieces};
use super::exchange::exchange;
use super::journal::{self, Order, Plan, Prepared, Step};
use super::locked::{Locked, Present, check_size};
use super::staging::Staging;
use crate::os::{self, Access, Directory, Kind, Stat};
use crate::refusal::{Result, at_path, refuse};
use crate::{failpoints, history};

/// From this size on, a pass over the content takes longer than starting a thread for it.
const THREAD_WORTH_BYTES: usize = 256 << 10;

pub fn publish(
    file: &mut Locked,
    order: &Order,
    expected: Option<Hash>,
    edit: Arc<Edit>,
    umask: u32,
) -> Result<Answer> {
    let directory = file.target.open_parent()?;
    let old = directory.as_ref().map(|directory| file.read(directory, expected)).transpose()?.flatten();
    if old.as_ref().map(|old| old.content.hash) != expected && !failpoints::skips("check_hash") {
        return file.stale_as(old.map(|old| old.content.hash));
    }
    let path = &file.target.path;
    let Some(pieces) = edit.pieces(old.as_ref().map_or(&[], |old| &old.content.bytes)) else {
        return refuse(Code::InvalidArgument, format!("the splices do not fit {path}"));
    };
    let size = pieces.iter().map(|piece| piece.len()).sum();
    check_size(path, size as u64)?;
    if let Some(old) = old.as_ref().filter(|old| pieces_equal(&pieces, &old.content.bytes)) {
        if !file_holds(&old.file, &pieces).map_err(at_path(path))? {
            return file.stale();
        }
        return Ok((Publication::Committed(journal::commit_unchanged(file, order, old.content.hash)?), None));
    }

    let directory = directory.map_or_else(|| file.target.make_parent(umask), Ok)?;
    let access = if old.is_some() { Access::Private } else { access_for_new(file, order, umask)? };
    let staging = Staging::reserve(file.writer, &directory, &file.target)?;
    let draft =
        Draft { file, directory: &directory, staging: &staging.name, old: old.as_ref(), pieces, size };
    let published = draft.stage(order, &edit, access).and_then(Staged::publish);
    let Some(Published { committed, stat, displaced }) = staging.finish(published)? else {
        return file.stale();
    };

    file.spent.extend(displaced.into_iter().chain(old.map(|old| old.file)));
    file.edited(stat, edit, committed.hash.expect("a file was published"));
    Ok((Publication::Committed(committed), None))
}

fn access_for_new(file: &Locked, order: &Order, umask: u32) -> Result<Access> {
    if matches!(order.cause, Cause::Ordinary | Cause::Merged) {
        return Ok(Access::Umask(umask));
    }
    let path = file.target.path.clone();
    let mode = file.writer.store.read(move |db| history::last_mode(db, &path)).wait()?;
    Ok(mode.map_or(Access::Umask(umask), Access::Exactly))
}

struct Draft<'a> {
    file: &'a Locked,
    directory: &'a Directory,
    staging: &'a str,
    old: Option<&'a Present>,
    pieces: Vec<&'a [u8]>,
    size: usize,
}

/// The new file and the intent are both durable.
struct Staged<'a> {
    draft: Draft<'a>,
    new: File,
    prepared: Prepared,
}

struct Published {
    committed: Committed,
    stat: Option<Stat>,
    displaced: Option<File>,
}

impl<'a> Draft<'a> {
    fn stage(self, order: &Order, edit: &Arc<Edit>, access: Access) -> Result<Staged<'a>> {
        let path = &self.file.target.path;
        let create = || {
            failpoints::at("stage")?;
            let new = self.directory.create_file(self.staging, access)?;
            io::Result::Ok((Stat::of_file(&new)?, new))
        };
        let (fresh, new) = create().map_err(|error| {
            at_path(path)(io::Error::new(
                error.kind(),
                format!("cannot make a file in its directory: {error}"),
            ))
        })?;
        let (preparing, filled) = self.beside(|| self.journal(order, edit, &fresh), || self.fill(&new));
        let prepared = preparing.wait()?;
        if let Err(error) = filled {
            prepared.abort();
            return Err(at_path(path)(error));
        }
        Ok(Staged { draft: self, new, prepared })
    }

    /// Runs both: at once if the file is large, else in turn.
    fn beside<A: Send, B>(&self, one: impl FnOnce() -> A + Send, other: impl FnOnce() -> B) -> (A, B) {
        if self.size < THREAD_WORTH_BYTES {
            return (one(), other());
        }
        std::thread::scope(|scope| {
            let one = scope.spawn(one);
            let other = other();
            (one.join().expect("it does not panic"), other)
        })
    }

    fn journal(&self, order: &Order, edit: &Arc<Edit>, fresh: &Stat) -> journal::Preparing {
        let Locked { writer, ref target, .. } = *self.file;
        let (staging, staged, hash) = (self.staging.to_owned(), fresh.id, hash_pieces(&self.pieces));
        let (plan, mode) = match self.old {
            Some(old) => (Plan::Replace { staging, staged, old: old.stat.id }, old.stat.mode),
            None => (Plan::Create { staging, staged }, fresh.mode),
        };
        let base = self.old.map(|old| old.content.clone());
        let change = order.change(&target.path, base.as_ref().map(|base| base.hash), Some(hash), mode);
        let (path, edit) = (target.path.clone(), edit.clone());
        let steps = vec![Step::new(self.file, self.old, change)];
        journal::prepare(writer, order, plan, steps, move |db| {
            writer.history.keep_edited(db, &path, base.as_ref(), &edit, hash)
        })
    }

    fn fill(&self, new: &File) -> io::Result<()> {
        failpoints::at("write")?;
        write_pieces(new, &self.pieces)?;
        if let Some(old) = self.old {
            os::copy_metadata(&old.file, &old.stat, new)?;
        }
        failpoints::at("sync_file")?;
        if failpoints::skips("sync_file") { Ok(()) } else { new.sync_all() }
    }
}

impl Staged<'_> {
    /// `None`: someone else changed the file, and what they wrote is in place.
    fn publish(self) -> Result<Option<Published>> {
        let Self { draft, new, prepared } = self;
        let Draft { file, directory, old, .. } = draft;
        let exchanged = Cell::new(false);
        let as_read = || file.is_still(directory, old.map(|old| &old.stat));
        let Some(switched) = prepared.switch(as_read, || draft.switch().map(|how| exchanged.set(how)))?
        else {
            return Ok(None);
        };
        let stat = Stat::of_file(&new).ok();
        let mut displaced = None;
        let confirmed = switched.confirm(|switched| {
            let Some(old) = old.filter(|_| exchanged.get()) else { return directory.sync().map(|()| true) };
            let (intact, synced) =
                draft.beside(|| open_if_intact(directory, draft.staging, old), || directory.sync());
            displaced = intact?;
            if displaced.is_some() {
                return synced.map(|()| true);
            }
            switched.note_was_in_place()?;
            draft.take_back(&new)?;
            directory.sync().map(|()| false)
        })?;
        Ok(confirmed.map(|committed| Published { committed, stat, displaced }))
    }
}

impl Draft<'_> {
    /// Returns whether the old file is now under the staging name.
    fn switch(&self) -> io::Result<bool> {
        let Self { directory, staging, .. } = *self;
        let name = self.file.target.name();
        let unsupported = |error: &io::Error| error.kind() == ErrorKind::Unsupported;
        let Some(old) = self.old else {
            return match directory.move_to_free(staging, directory, name) {
                Err(error) if unsupported(&error) => directory.link(staging, name).map(|()| false),
                moved => moved.map(|()| false),
            };
        };
        match exchange(directory, staging, name) {
            // With no exchange, the best that can be done is to look at the last moment.
            Err(error) if unsupported(&error) => match open_if_intact(directory, name, old)? {
                Some(_) => directory.move_over(staging, name).map(|()| false),
                None => Err(ErrorKind::AlreadyExists.into()),
            },
            exchanged => exchanged.map(|()| true),
        }
    }

    /// Puts an outside save back in its place.
    fn take_back(&self, new: &File) -> io::Result<()> {
        let Self { directory, staging, .. } = *self;
        let name = self.file.target.name();
        failpoints::at("take_back")?;
        exchange(directory, staging, name)?;
        failpoints::at("taken_back")?;
        let ours = Stat::of_file(new)?;
        if directory.stat_entry(staging)?.is_some_and(|back| back.is_same_file(&ours))
            && file_holds(new, &self.pieces)?
        {
            return Ok(());
        }
        // A second save came meanwhile. It belongs in place, and recovery keeps the first.
        exchange(directory, staging, name)?;
        Err(io::Error::other("it was saved twice by another program during the change"))
    }
}

/// Opens the entry, if it has the content and permissions that `old` was read with.
pub fn open_if_intact(directory: &Directory, name: &str, old: &Present) -> io::Result<Option<File>> {
    let looks_alike = |stat: Stat| stat.kind == Kind::File && stat.has_same_access(&old.stat);
    if !directory.stat_entry(name)?.is_some_and(looks_alike) {
        return Ok(None);
    }
    let file = directory.open_file(name)?;
    Ok(file_holds(&file, &[&old.content.bytes])?.then_some(file))
}
