//! A file's exact bytes, shared.

use std::cell::{OnceCell, RefCell};
use std::fmt;
use std::rc::Rc;

use memchr::memchr;
use shoal_wire::{Hash, Splice, common_prefix};

use crate::LINES_MAX;
use crate::index::{count_newlines, tally};

pub(crate) const BOM: &[u8] = "\u{feff}".as_bytes();

/// How far the host looks for a NUL before it calls a file text.
const BINARY_SAMPLE_BYTES: usize = 8192;

/// About a millisecond of hashing.
const HASH_SLICE_BYTES: usize = 1 << 20;

/// One version of a text file. Cloning shares the bytes.
#[derive(Clone)]
pub struct Text(Rc<Shared>);

struct Shared {
    bytes: Vec<u8>,
    hash: OnceCell<Hash>,
    /// What [`Text::hash_slice`] has taken in so far.
    hasher: RefCell<Option<Box<blake3::Hasher>>>,
    has_cr: OnceCell<bool>,
    tally: OnceCell<Box<[u32]>>,
}

/// Why the host's `read` would refuse a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotText {
    #[error("UTF-16 text")]
    Utf16,
    #[error("binary file")]
    Binary,
    #[error("invalid UTF-8 text at line {line}")]
    InvalidUtf8 { line: usize },
}

impl Text {
    pub fn new(bytes: Vec<u8>) -> Result<Self, NotText> {
        let text = Self::derived(bytes);
        text.check().map(|()| text)
    }

    /// Any bytes, for history, which compares them by lines and shows them to no model.
    pub fn unchecked(bytes: Vec<u8>) -> Self {
        Self::derived(bytes)
    }

    pub fn check(&self) -> Result<(), NotText> {
        let bytes = self.as_bytes();
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err(NotText::Utf16);
        }
        if memchr(0, &bytes[..bytes.len().min(BINARY_SAMPLE_BYTES)]).is_some() {
            return Err(NotText::Binary);
        }
        if let Err(error) = utf8(bytes) {
            let line = count_newlines(&bytes[..error.valid_up_to()]) + 1;
            return Err(NotText::InvalidUtf8 { line });
        }
        Ok(())
    }

    /// Wraps bytes that were put together from other text, and so need no check.
    pub(crate) fn derived(bytes: Vec<u8>) -> Self {
        Self(Rc::new(Shared {
            bytes,
            hash: OnceCell::new(),
            has_cr: OnceCell::new(),
            hasher: RefCell::default(),
            tally: OnceCell::new(),
        }))
    }

    /// The version that splices make of this one, unchecked. `None`: they do not fit.
    pub fn spliced(&self, splices: &[Splice], inserted: &[u8]) -> Option<Self> {
        let after = Self::derived(Splice::pieces(splices, self.as_bytes(), inserted)?.concat());
        // This spares a scan.
        if self.0.has_cr.get() == Some(&false) {
            after.0.has_cr.get_or_init(|| memchr(b'\r', inserted).is_some());
        }
        Some(after)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    pub fn hash(&self) -> Hash {
        loop {
            if let Some(hash) = self.hash_slice() {
                return hash;
            }
        }
    }

    /// Does a little of the work of [`Self::hash`], and gives the hash once it is all done.
    pub fn hash_slice(&self) -> Option<Hash> {
        if self.0.hash.get().is_none() {
            let mut hasher = self.0.hasher.take().unwrap_or_default();
            let rest = &self.as_bytes()[hasher.count() as usize..];
            hasher.update(&rest[..rest.len().min(HASH_SLICE_BYTES)]);
            if rest.len() > HASH_SLICE_BYTES {
                self.0.hasher.replace(Some(hasher));
            } else {
                self.assume_hash(Hash(hasher.finalize().into()));
            }
        }
        self.0.hash.get().copied()
    }

    /// Takes a hash that was computed elsewhere.
    pub fn assume_hash(&self, hash: Hash) {
        self.0.hash.get_or_init(|| hash);
    }

    /// The text as the host shows it: no BOM, and CRLF as LF.
    pub fn display(&self) -> String {
        display(self.body())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.bytes.len()
    }

    pub(crate) fn bom(&self) -> &'static [u8] {
        if self.as_bytes().starts_with(BOM) { BOM } else { b"" }
    }

    pub(crate) fn body(&self) -> &[u8] {
        &self.as_bytes()[self.bom().len()..]
    }

    pub(crate) fn lacks_final_newline(&self) -> bool {
        self.body().last().is_some_and(|&last| last != b'\n')
    }

    pub(crate) fn has_cr(&self) -> bool {
        *self.0.has_cr.get_or_init(|| memchr(b'\r', self.as_bytes()).is_some())
    }

    #[inline]
    pub(crate) fn tally(&self) -> &[u32] {
        self.0.tally.get_or_init(|| tally(self.as_bytes()))
    }

    pub(crate) fn newlines(&self) -> usize {
        self.tally().last().map_or(0, |&total| total as usize)
    }

    pub(crate) fn is_long(&self) -> bool {
        self.len() > LINES_MAX && self.newlines() > LINES_MAX
    }

    /// Equal for clones, and different for any two other live texts.
    pub(crate) fn identity(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::derived(text.into())
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
            || (self.len() == other.len() && common_prefix(self.as_bytes(), other.as_bytes()) == self.len())
    }
}

impl Eq for Text {}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Text({} bytes)", self.len())
    }
}

/// As [`str::from_utf8`], but several times as fast.
pub fn utf8(bytes: &[u8]) -> Result<&str, simdutf8::compat::Utf8Error> {
    simdutf8::compat::from_utf8(bytes)
}

pub(crate) fn display(bytes: &[u8]) -> String {
    match utf8(bytes) {
        Ok(text) if memchr(b'\r', bytes).is_none() => text.into(),
        _ => String::from_utf8_lossy(&with_bare_newlines(bytes)).into(),
    }
}

/// The bytes with each CRLF as LF.
pub(crate) fn with_bare_newlines(bytes: &[u8]) -> Vec<u8> {
    let (mut bare, mut length) = (bytes.to_vec(), 0);
    // Without a branch, this takes as long for the shortest lines as for any.
    for pair in bytes.windows(2) {
        bare[length] = pair[0];
        length += usize::from((pair[0] != b'\r') | (pair[1] != b'\n'));
    }
    bare.truncate(length);
    bare.extend(bytes.last());
    bare
}
