//! A file's bytes, edits to them, and a small cache that spares a busy file a read and a hash for each edit.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use shoal_wire::limits::FILE_BYTES_MAX;
use shoal_wire::{Hash, Splice};

use super::delta::{self, DELTA_WORTH_BYTES};
use crate::clock;
use crate::connection::Bytes;
use crate::os::{self, Stat};

const CACHED_FILES_MAX: usize = 64;
const CACHED_BYTES_MAX: usize = FILE_BYTES_MAX;
const CACHE_IDLE: Duration = Duration::from_secs(30);

/// Small enough to stay in the processor's cache.
const COMPARE_BYTES: usize = 64 << 10;

/// The disk starts on each run of this size while the next is being copied.
const WRITE_BYTES: usize = 512 << 10;

#[derive(Clone)]
pub struct Content {
    pub bytes: Bytes,
    pub hash: Hash,
    /// An earlier version, and the edit by which something outside Shoal made this one of it.
    pub origin: Option<(Hash, Arc<Edit>)>,
}

impl Content {
    /// Reads a file that was just opened.
    pub fn read(file: &File, stat: &Stat) -> io::Result<Self> {
        let mut bytes = Vec::with_capacity(FILE_BYTES_MAX.min(stat.size as usize));
        file.take(FILE_BYTES_MAX as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > FILE_BYTES_MAX {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(Self { hash: Hash::of(&bytes), bytes: Arc::new(bytes), origin: None })
    }

    pub fn following(self, earlier: &Self) -> Self {
        let edit =
            (self.bytes.len() >= DELTA_WORTH_BYTES).then(|| delta::between(&earlier.bytes, &self.bytes));
        Self { origin: edit.flatten().map(|edit| (earlier.hash, Arc::new(edit))), ..self }
    }
}

/// Whether the file holds exactly these runs of bytes.
pub fn file_holds(file: &File, pieces: &[&[u8]]) -> io::Result<bool> {
    let mut buffer = [0; COMPARE_BYTES];
    let mut offset = 0;
    for mut piece in pieces.iter().copied() {
        while !piece.is_empty() {
            let read = os::read_at(file, &mut buffer[..piece.len().min(COMPARE_BYTES)], offset)?;
            if read == 0 || piece.split_off(..read) != Some(&buffer[..read]) {
                return Ok(false);
            }
            offset += read as u64;
        }
    }
    Ok(os::read_at(file, &mut buffer[..1], offset)? == 0)
}

/// Fills a new file. Flushing it is the caller's job.
pub fn write_pieces(file: &File, pieces: &[&[u8]]) -> io::Result<()> {
    let (mut run, mut offset) = (Vec::new(), 0);
    for mut piece in pieces.iter().copied() {
        while !piece.is_empty() {
            let (fitting, rest) = piece.split_at(piece.len().min(WRITE_BYTES - offset % WRITE_BYTES));
            run.push(IoSlice::new(fitting));
            (piece, offset) = (rest, offset + fitting.len());
            if offset.is_multiple_of(WRITE_BYTES) {
                write_all(file, &mut run)?;
                run.clear();
                os::start_writeback(file, offset - WRITE_BYTES..offset);
            }
        }
    }
    write_all(file, &mut run)
}

fn write_all(mut file: &File, mut slices: &mut [IoSlice]) -> io::Result<()> {
    while !slices.is_empty() {
        match file.write_vectored(slices)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => IoSlice::advance_slices(&mut slices, written),
        }
    }
    Ok(())
}

pub fn hash_pieces(pieces: &[&[u8]]) -> Hash {
    let mut hasher = blake3::Hasher::new();
    pieces.iter().for_each(|piece| _ = hasher.update(piece));
    Hash(hasher.finalize().into())
}

/// Whether the pieces add up to `old` again.
pub fn pieces_equal(pieces: &[&[u8]], mut old: &[u8]) -> bool {
    let same = |piece: &&[u8]| {
        old.split_off(..piece.len()).is_some_and(|run| std::ptr::eq(run, *piece) || run == *piece)
    };
    pieces.iter().all(same) && old.is_empty()
}

/// Splices and their new bytes.
#[derive(Clone)]
pub struct Edit {
    pub splices: Vec<Splice>,
    pub inserted: Vec<u8>,
}

impl Edit {
    pub fn pieces<'a>(&'a self, old: &'a [u8]) -> Option<Vec<&'a [u8]>> {
        Splice::pieces(&self.splices, old, &self.inserted)
    }

    /// `None`: it does not fit those bytes.
    pub fn apply(&self, mut bytes: Vec<u8>) -> Option<Vec<u8>> {
        let pieces = self.pieces(&bytes)?;
        let [Splice { at, removed, inserted }] = self.splices[..] else { return Some(pieces.concat()) };
        // The usual edit needs no second buffer.
        let (old_length, new_length) = (bytes.len(), bytes.len() - removed + inserted);
        bytes.resize(old_length.max(new_length), 0);
        if removed != inserted {
            bytes.copy_within(at + removed..old_length, at + inserted);
        }
        bytes[at..at + inserted].copy_from_slice(&self.inserted);
        bytes.truncate(new_length);
        Some(bytes)
    }
}

#[derive(Default)]
pub struct Cache {
    inner: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    oldest_first: VecDeque<(String, Stat, Content)>,
    /// Set while a task waits to empty the cache.
    used_at: Option<Instant>,
}

impl Cache {
    /// The file's last known content, and its metadata at that time.
    pub fn take(&self, path: &str) -> Option<(Stat, Content)> {
        let entries = &mut self.inner.lock().oldest_first;
        let (_, stat, content) = entries.remove(entries.iter().position(|(cached, ..)| cached == path)?)?;
        Some((stat, content))
    }

    /// Call it in the turn that took the path's entry.
    pub fn put(&'static self, path: &str, stat: Stat, content: Content) {
        let mut inner = self.inner.lock();
        let entries = &mut inner.oldest_first;
        entries.push_back((path.into(), stat, content));
        let mut bytes: usize = entries.iter().map(|(.., content)| content.bytes.len()).sum();
        while bytes > CACHED_BYTES_MAX || entries.len() > CACHED_FILES_MAX {
            bytes -= entries.pop_front().map_or(0, |(.., content)| content.bytes.len());
        }
        if inner.used_at.replace(clock::now()).is_none() {
            tokio::spawn(self.empty_when_idle());
        }
    }

    async fn empty_when_idle(&self) {
        while let Some(due) = self.empty_if_idle() {
            clock::sleep_until(due).await;
        }
    }

    fn empty_if_idle(&self) -> Option<Instant> {
        let mut inner = self.inner.lock();
        let due = inner.used_at.map(|used_at| used_at + CACHE_IDLE).filter(|due| clock::now() < *due);
        if due.is_none() {
            *inner = Entries::default();
        }
        due
    }
}
