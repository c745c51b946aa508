//! A file's exact bytes, shared.

use std::cell::{OnceCell, RefCell};
use std::fmt;
use std::rc::{Rc, Weak};

use memchr::{memchr, memchr_iter};
use shoal_wire::Hash;

pub(crate) const BOM: &[u8] = "\u{feff}".as_bytes();

/// How far the host looks for a NUL before it calls a file text.
const BINARY_SAMPLE_BYTES: usize = 8192;

/// One version of a text file. Cloning shares the bytes.
#[derive(Clone)]
pub struct Text(Rc<Shared>);

struct Shared {
    bytes: Vec<u8>,
    hash: OnceCell<Hash>,
    has_cr: OnceCell<bool>,
    /// Lives only while a diff uses it: it can be four times the size of the text.
    line_ends: RefCell<Weak<Vec<u32>>>,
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
        if let Err(error) = str::from_utf8(bytes) {
            let line = memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() + 1;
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
            line_ends: RefCell::default(),
        }))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    pub fn hash(&self) -> Hash {
        *self.0.hash.get_or_init(|| Hash::of(self.as_bytes()))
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

    /// The offset just past each newline, and past a last line that has none.
    pub(crate) fn line_ends(&self) -> Rc<Vec<u32>> {
        let mut shared = self.0.line_ends.borrow_mut();
        shared.upgrade().unwrap_or_else(|| {
            let count = memchr_iter(b'\n', self.as_bytes()).count();
            let mut ends = Vec::with_capacity(count + 1);
            // A search costs more than it skips where lines are very short.
            if count > self.len() / 8 {
                ends.extend(
                    (1..).zip(self.as_bytes()).filter(|(_, byte)| **byte == b'\n').map(|(end, _)| end),
                );
            } else {
                ends.extend(memchr_iter(b'\n', self.as_bytes()).map(|at| at as u32 + 1));
            }
            if self.as_bytes().last().is_some_and(|&last| last != b'\n') {
                ends.push(self.len() as u32);
            }
            let ends = Rc::new(ends);
            *shared = Rc::downgrade(&ends);
            ends
        })
    }

    /// Spares a scan of this text, which is made of parts of `source` and of `inserted`.
    pub(crate) fn inherit(&self, source: &Self, inserted: &[u8]) {
        if source.0.has_cr.get() == Some(&false) {
            self.0.has_cr.get_or_init(|| memchr(b'\r', inserted).is_some());
        }
    }

    /// Equal for clones, and different for any two other live texts.
    pub(crate) fn identity(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0) || memchr::arch::all::is_equal(self.as_bytes(), other.as_bytes())
    }
}

impl Eq for Text {}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Text({} bytes)", self.len())
    }
}

pub(crate) fn display(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace("\r\n", "\n")
}
