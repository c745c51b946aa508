//! Keeps writers with different state directories off each other's checkouts.
//!
//! All of a user's writers lock ranges of one file. Each directory maps to a span of it. A writer locks the whole
//! span of a root that it owns, and its own byte in the span of every directory above. So two writers clash
//! exactly when one's root is, or lies under, the other's.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use shoal_wire::{Code, Hash};

use crate::identity;
use crate::os::{self, Pinned, RangeLocks, Stat};
use crate::refusal::{Result, at_path, refuse};

/// Together they fit a file offset. Two directories or two writers that collide are refused, never both let in.
const SPAN_NUMBER_BITS: u32 = 40;
const SPAN_BYTES: u64 = 1 << 22;

pub fn place() -> PathBuf {
    os::per_user_place("shoal-checkouts")
}

pub struct Ownership {
    place: PathBuf,
    locks: RangeLocks,
    own_byte: u64,
    /// How many [`Owned`] values need each span: its own byte, and all of it.
    needs: Mutex<HashMap<Span, [usize; 2]>>,
    roots: Mutex<HashMap<Span, Weak<Owned>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Span(u64);

#[derive(Clone, Copy)]
enum Extent {
    OwnByte,
    Whole,
}

impl Span {
    /// Of a directory, or with `rest` of a name below it.
    fn of(directory: &Stat, rest: &Path) -> Self {
        let numbers = [directory.device, directory.id.inode].map(u64::to_le_bytes);
        let rest = rest.to_string_lossy();
        let Hash(hash) = Hash::of(&[numbers.as_flattened(), identity::key(&rest).as_bytes()].concat());
        Self(u64::from_le_bytes(*hash.first_chunk().expect("a hash is longer")) >> (64 - SPAN_NUMBER_BITS))
    }

    fn bytes(self) -> Range<u64> {
        self.0 * SPAN_BYTES..(self.0 + 1) * SPAN_BYTES
    }
}

/// A root, or one loose file, that no other writer can touch until this is dropped.
pub struct Owned {
    ownership: &'static Ownership,
    spans: Vec<(Span, Extent)>,
    pins: Vec<Pinned>,
}

impl Ownership {
    pub fn open(state_dir: &Path) -> Result<Self, String> {
        let place = place();
        os::ensure_private_directory(&place)?;
        let open = || {
            let place = os::real_path(&place)?;
            let locks = RangeLocks::open(&place.join("checkouts.lock"))?;
            // The note only improves another writer's refusal, so a full disk may lose it.
            let _ = leave_note(&place, state_dir);
            let own_byte = os::random() % SPAN_BYTES;
            io::Result::Ok(Self { place, locks, own_byte, needs: Mutex::default(), roots: Mutex::default() })
        };
        open().map_err(|error| format!("cannot use {}: {error}", place.display()))
    }

    pub fn place(&self) -> &Path {
        &self.place
    }

    pub fn own_root(&'static self, root: &str) -> Result<Arc<Owned>> {
        let stat = Stat::of_path(Path::new(root)).and_then(|stat| stat.ok_or(io::ErrorKind::NotFound.into()));
        let span = Span::of(&stat.map_err(at_path(root))?, Path::new(""));
        let known = self.roots.lock().get(&span).and_then(Weak::upgrade);
        if let Some(owned) = known {
            return Ok(owned);
        }
        let owned = self.own(root, Path::new(root))?;
        let mut roots = self.roots.lock();
        roots.retain(|_, owned| owned.strong_count() > 0);
        roots.insert(span, Arc::downgrade(&owned));
        Ok(owned)
    }

    /// Owns `path`, which is `directory` or a name below it, and nothing else in that directory.
    pub fn own(&'static self, path: &str, directory: &Path) -> Result<Arc<Owned>> {
        let rest = Path::new(path).strip_prefix(directory).expect("it is an ancestor");
        let mut owned = Owned { ownership: self, spans: Vec::new(), pins: Vec::new() };
        for ancestor in directory.ancestors() {
            let pin = Pinned::open(ancestor).map_err(at_path(path))?;
            let stat = pin.stat().map_err(at_path(path))?;
            owned.pins.push(pin);
            // The byte first, since it may outlast the whole span and not every system can split a lock.
            owned.take(path, Span::of(&stat, Path::new("")), Extent::OwnByte)?;
            if ancestor == directory {
                owned.take(path, Span::of(&stat, rest), Extent::Whole)?;
            }
        }
        Ok(Arc::new(owned))
    }

    /// Gives everything up, ahead of the process's exit.
    pub fn resign(&self) {
        self.locks.unlock(0..SPAN_BYTES << SPAN_NUMBER_BITS);
        let _ = fs::remove_file(self.place.join(std::process::id().to_string()));
    }

    fn own_byte(&self, span: Span) -> Range<u64> {
        let at = span.bytes().start + self.own_byte;
        at..at + 1
    }
}

impl Owned {
    fn take(&mut self, path: &str, span: Span, extent: Extent) -> Result<()> {
        let ownership = self.ownership;
        let range = match extent {
            Extent::OwnByte => ownership.own_byte(span),
            Extent::Whole => span.bytes(),
        };
        let mut needs = ownership.needs.lock();
        if let Err(process) = ownership.locks.try_lock(range).map_err(at_path(path))? {
            let note = process.and_then(|it| fs::read_to_string(ownership.place.join(it.to_string())).ok());
            let state_dir = note.as_deref().unwrap_or("another state directory");
            let process = process.map(|it| format!(" (process {it})")).unwrap_or_default();
            let cause = format!(
                "{path} is in use by the writer of {state_dir}{process}; \
                 set SHOAL_HOME to that directory, or end its sessions"
            );
            return refuse(Code::CoordinatorUnavailable, cause);
        }
        needs.entry(span).or_default()[extent as usize] += 1;
        self.spans.push((span, extent));
        Ok(())
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let Ownership { locks, needs, .. } = self.ownership;
        let mut needs = needs.lock();
        for &(span, extent) in &self.spans {
            let counts = needs.get_mut(&span).expect("it was counted");
            counts[extent as usize] -= 1;
            match *counts {
                [0, 0] => {
                    locks.unlock(span.bytes());
                    needs.remove(&span);
                }
                [_, 0] => {
                    let kept = self.ownership.own_byte(span);
                    locks.unlock(span.bytes().start..kept.start);
                    locks.unlock(kept.end..span.bytes().end);
                }
                _ => {}
            }
        }
    }
}

/// Says which state directory this process serves, and clears the notes of writers that were killed.
fn leave_note(place: &Path, state_dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(place)?.flatten() {
        let process = entry.file_name().to_str().and_then(|name| name.parse().ok());
        if process.is_some_and(|process| !os::process_exists(process)) {
            let _ = fs::remove_file(entry.path());
        }
    }
    let mut note =
        os::private_file().write(true).truncate(true).open(place.join(std::process::id().to_string()))?;
    note.write_all(state_dir.to_string_lossy().as_bytes())
}
