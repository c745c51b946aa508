//! A file whose turn a session has, and which no claim or hold keeps from it. Only this can be changed.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use shoal_wire::claims::Fence;
use shoal_wire::files::{FileState, Publication};
use shoal_wire::limits::FILE_BYTES_MAX;
use shoal_wire::{Code, Hash, Refusal};

use super::content::{Content, Edit, file_holds};
use super::delta::{self, DELTA_WORTH_BYTES};
use super::turns::Turn;
use super::{Answer, Target, holds, is_ignored};
use crate::connection::Bytes;
use crate::identity::key;
use crate::os::{Directory, Kind, Stat};
use crate::refusal::{Result, at_path, refuse};
use crate::sessions::Session;
use crate::writer::Writer;
use crate::{claims, history};

pub struct Locked {
    pub writer: &'static Writer,
    pub session: Arc<Session>,
    pub target: Target,
    fence: Option<Fence>,
    /// A version that a stale answer may describe the file by.
    pub client_has: Option<Hash>,
    /// What the file holds now, for the cache: some content, and an edit still to be applied to it.
    latest: Option<(Stat, Content, Option<Arc<Edit>>)>,
    pub turn: Turn,
    /// A displaced file's blocks are freed when it is closed. That is slow, so it comes after the reply.
    pub spent: Vec<File>,
}

/// A regular file as it was found.
pub struct Present {
    pub file: File,
    pub stat: Stat,
    pub content: Content,
}

impl Locked {
    pub fn one(
        writer: &'static Writer,
        session: &Arc<Session>,
        target: Target,
        fence: Option<Fence>,
    ) -> Result<Self> {
        holds::retry(writer, &target.path)?;
        Self::take(writer, session, target, fence)
    }

    pub fn two(
        writer: &'static Writer,
        session: &Arc<Session>,
        one: (Target, Option<Fence>),
        other: (Target, Option<Fence>),
    ) -> Result<(Self, Self)> {
        let order = key(&one.0.path).cmp(&key(&other.0.path));
        if order.is_eq() {
            return refuse(Code::InvalidArgument, format!("both paths name {}", one.0.path));
        }
        holds::retry(writer, &one.0.path)?;
        holds::retry(writer, &other.0.path)?;
        let take = |(target, fence)| Self::take(writer, session, target, fence);
        if order.is_lt() {
            Ok((take(one)?, take(other)?))
        } else {
            let other = take(other)?;
            Ok((take(one)?, other))
        }
    }

    fn take(
        writer: &'static Writer,
        session: &Arc<Session>,
        target: Target,
        fence: Option<Fence>,
    ) -> Result<Self> {
        let turn = writer.files.turns.take(&target.path, Some(&session.id))?;
        writer.files.holds.check(&target.path)?;
        claims::check(writer, session, &target.path, fence)?;
        Ok(Self {
            writer,
            session: session.clone(),
            target,
            fence,
            client_has: None,
            latest: None,
            turn,
            spent: Vec::new(),
        })
    }

    /// Opens the file, refusing one that Shoal must not change.
    ///
    /// Cached content with the hash `presumed` is taken on the word of the metadata, so the caller must compare
    /// it with the file before relying on it.
    pub fn read(&mut self, directory: &Directory, presumed: Option<Hash>) -> Result<Option<Present>> {
        let Self { target, latest, writer, .. } = self;
        let (path, name) = (&target.path, target.name());
        let failed = at_path(path);
        let cached =
            latest.take().map(|(stat, content, _)| (stat, content)).or_else(|| writer.files.cache.take(path));
        let Some(entry) = directory.stat_entry(name).map_err(failed)? else { return Ok(None) };
        check_kind(path, &entry)?;
        if entry.is_read_only() || !directory.may_write(name).map_err(failed)? {
            return refuse(Code::PathNotAllowed, format!("{path} is read-only"));
        }
        let file = directory.open_file(name).map_err(failed)?;
        let stat = Stat::of_file(&file).map_err(failed)?;
        check_kind(path, &stat)?;
        let content = match cached {
            Some((known, content)) if known == stat && presumed == Some(content.hash) => content,
            Some((_, content)) if file_holds(&file, &[&content.bytes]).map_err(failed)? => content,
            Some((_, earlier)) => Content::read(&file, &stat).map_err(failed)?.following(&earlier),
            None => Content::read(&file, &stat).map_err(failed)?,
        };
        *latest = Some((stat, content.clone(), None));
        Ok(Some(Present { file, stat, content }))
    }

    /// Whether the path still leads to `directory` and there to the file that was read, or to none.
    /// Claims are checked again too, since staging takes time.
    pub fn is_still(&self, directory: &Directory, expected: Option<&Stat>) -> Result<bool> {
        let Target { path, .. } = &self.target;
        claims::check(self.writer, &self.session, path, self.fence)?;
        let opened = directory.stat().map_err(at_path(path))?;
        let now = Directory::open(self.target.parent()).and_then(|now| now.stat()).map_err(at_path(path));
        if let Err(fault @ Refusal { code: Code::StorageError, .. }) = now {
            return Err(fault);
        }
        if !now.is_ok_and(|now| now.is_same_file(&opened)) {
            return refuse(
                Code::PathNotAllowed,
                format!("a directory above {path} was moved during the change"),
            );
        }
        Ok(directory.stat_entry(self.target.name()).map_err(at_path(path))?.as_ref() == expected)
    }

    /// Notes for the cache that `edit` turned what was read into a file with this metadata and hash.
    pub fn edited(&mut self, stat: Option<Stat>, edit: Arc<Edit>, hash: Hash) {
        let bytes = self.latest.take().map(|(_, old, _)| old.bytes).unwrap_or_default();
        self.latest = stat.map(|stat| (stat, Content { bytes, hash, origin: None }, Some(edit)));
    }

    pub fn removed(&mut self) {
        self.latest = None;
    }

    /// The file as it is now, and what history knows of it. `presumed` is as for [`Self::read`].
    pub fn describe(&mut self, presumed: Option<Hash>) -> Result<(FileState, Option<Bytes>)> {
        let path = self.target.path.clone();
        let recent = self.writer.store.read(move |db| history::recent(db, &path));
        let present =
            self.target.open_parent()?.map(|directory| self.read(&directory, presumed)).transpose()?;
        let content = present.flatten().map(|present| present.content);
        let ignored =
            self.target.checkout.as_ref().is_some_and(|it| is_ignored(it, Path::new(&self.target.path)));
        let state = FileState {
            hash: content.as_ref().map(|it| it.hash),
            ignored,
            recent: recent.wait()?,
            splices: None,
        };
        Ok((state, content.map(|it| it.bytes)))
    }

    pub fn stale(&mut self) -> Result<Answer> {
        self.stale_as(None)
    }

    /// As [`Self::stale`], for a file that has just been read and found to have this hash.
    pub fn stale_as(&mut self, found: Option<Hash>) -> Result<Answer> {
        let (mut state, mut bytes) = self.describe(found)?;
        if let Some(Edit { splices, inserted }) = bytes.as_ref().and_then(|_| self.edit_for_client()) {
            (state.splices, bytes) = (Some(splices), Some(Arc::new(inserted)));
        }
        self.turn.keep_for(&self.session.id);
        Ok((Publication::Stale(state), bytes))
    }

    /// What turns the client's version into the one that was just read, if that is known and small.
    fn edit_for_client(&self) -> Option<Edit> {
        let (known, (_, content, _)) = (self.client_has?, self.latest.as_ref()?);
        if content.bytes.len() < DELTA_WORTH_BYTES {
            return None;
        }
        let stored = content.origin.as_ref().map_or(content.hash, |(earlier, _)| *earlier);
        let mut edits = Vec::new();
        if stored != known {
            let path = self.target.path.clone();
            let read = self.writer.store.read(move |db| history::splices_between(db, &path, known, stored));
            edits = read.wait().ok()??;
        }
        edits.extend(content.origin.iter().map(|(_, edit)| edit.splices.clone()));
        delta::composed(&edits, &content.bytes)
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        let Some((stat, mut content, edit)) = self.latest.take() else { return };
        if let Some(edit) = edit {
            let (edit, old) = (Arc::unwrap_or_clone(edit), Arc::unwrap_or_clone(content.bytes));
            content.bytes = Arc::new(if old.is_empty() {
                edit.inserted
            } else {
                edit.apply(old).expect("it was published")
            });
        }
        self.writer.files.cache.put(&self.target.path, stat, content);
    }
}

fn check_kind(path: &str, stat: &Stat) -> Result<()> {
    let what = match stat.kind {
        Kind::File => return check_size(path, stat.size),
        Kind::Directory => "a directory",
        Kind::Link => "a symbolic link that leads nowhere",
        Kind::Special => "a pipe, socket or device",
    };
    refuse(Code::FsNotRegularFile, format!("{path} is {what}, not a regular file"))
}

pub fn check_size(path: &str, bytes: u64) -> Result<()> {
    if bytes > FILE_BYTES_MAX as u64 {
        let cause = format!("{path} at {bytes} bytes is over the limit of {} MiB", FILE_BYTES_MAX >> 20);
        return refuse(Code::PayloadTooLarge, cause);
    }
    Ok(())
}
