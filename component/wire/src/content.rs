//! How file content is named and changed.

use std::fmt;
use std::iter::zip;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const WORD_BYTES: usize = size_of::<u128>();

/// The BLAKE3 hash of a file's bytes. Hexadecimal on the wire.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hash(pub [u8; 32]);

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(f)
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Hash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Hash {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let hash = blake3::Hash::from_hex(String::deserialize(deserializer)?).map_err(de::Error::custom)?;
        Ok(Self(hash.into()))
    }
}

/// How many bytes the two begin with alike. It compares words, since WASI's `memcmp` takes a byte at a time.
#[inline]
pub fn common_prefix(one: &[u8], other: &[u8]) -> usize {
    let words = zip(one.as_chunks().0, other.as_chunks().0).take_while(same_word).count() * WORD_BYTES;
    words + zip(&one[words..], &other[words..]).take_while(|(one, other)| one == other).count()
}

/// How many bytes the two end with alike.
#[inline]
pub fn common_suffix(one: &[u8], other: &[u8]) -> usize {
    let words = zip(one.as_rchunks().1.iter().rev(), other.as_rchunks().1.iter().rev());
    let words = words.take_while(same_word).count() * WORD_BYTES;
    let bytes = zip(one[..one.len() - words].iter().rev(), other[..other.len() - words].iter().rev());
    words + bytes.take_while(|(one, other)| one == other).count()
}

#[inline]
fn same_word((one, other): &(&[u8; WORD_BYTES], &[u8; WORD_BYTES])) -> bool {
    u128::from_ne_bytes(**one) == u128::from_ne_bytes(**other)
}

/// Replaces `removed` bytes at offset `at` of the old content with `inserted` new ones.
///
/// A change lists its splices in ascending order, without overlap. Their new bytes travel apart, joined in
/// that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Splice {
    pub at: usize,
    pub removed: usize,
    pub inserted: usize,
}

impl Splice {
    /// The runs of bytes that make up the new content, or `None` if the splices do not fit their inputs.
    pub fn pieces<'a>(splices: &[Self], old: &'a [u8], mut new: &'a [u8]) -> Option<Vec<&'a [u8]>> {
        let mut pieces = Vec::with_capacity(splices.len() * 2 + 1);
        let mut kept_from = 0;
        for splice in splices {
            pieces.push(old.get(kept_from..splice.at)?);
            pieces.push(new.split_off(..splice.inserted)?);
            kept_from = splice.at.checked_add(splice.removed)?;
        }
        pieces.push(old.get(kept_from..)?);
        new.is_empty().then_some(pieces)
    }
}
