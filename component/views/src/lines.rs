//! A text as lines.

use std::hash::BuildHasher;

use memchr::{memchr, memrchr};
use shoal_wire::{common_prefix, common_suffix};

use crate::index::Index;
use crate::{Span, Text};

/// Fewer letters and digits than this, as in `else` or `#[test]`, say nothing of which code a line is.
const DISTINCTIVE_LETTERS: usize = 5;

pub(crate) struct Lines {
    pub text: Text,
    /// Where the first line starts.
    first: usize,
    count: usize,
    index: Index,
    exact: bool,
}

impl Lines {
    /// Lines that compare as a model sees them: without the BOM or their endings.
    pub fn new(text: &Text) -> Self {
        Self::index(text, text.bom().len(), false)
    }

    /// Lines that compare by every byte.
    pub fn exact(text: &Text) -> Self {
        Self::index(text, 0, true)
    }

    fn index(text: &Text, first: usize, exact: bool) -> Self {
        let is_open = text.as_bytes()[first..].last().is_some_and(|&last| last != b'\n');
        let count = text.newlines() + usize::from(is_open);
        Self { text: text.clone(), first, count, index: Index::new(text), exact }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn start(&self, line: usize) -> usize {
        line.checked_sub(1).map_or(self.first, |above| self.index.end(above))
    }

    /// How many lines end at or before an offset.
    fn ended_by(&self, at: usize) -> usize {
        if at >= self.text.len() { self.count } else { self.index.newlines_before(at) }
    }

    /// How many of these lines, from the first on, have the very bytes of those of `other`.
    pub fn identical_at_start(&self, lines: &Span, other: &Self, others: &Span) -> usize {
        let alike = self.start(lines.start) + common_prefix(self.raw(lines), other.raw(others));
        self.index.newlines_before(alike).saturating_sub(lines.start)
    }

    /// The same from the last line back.
    pub fn identical_at_end(&self, lines: &Span, other: &Self, others: &Span) -> usize {
        let alike = self.start(lines.end) - common_suffix(self.raw(lines), other.raw(others));
        // The line that holds the first of those bytes may begin otherwise in the other text.
        lines.end.saturating_sub(self.index.newlines_before(alike) + 1)
    }

    pub fn bytes(&self, lines: &Span) -> Span {
        self.start(lines.start)..self.start(lines.end)
    }

    pub fn raw(&self, lines: &Span) -> &[u8] {
        &self.text.as_bytes()[self.bytes(lines)]
    }

    /// The part of a line that is compared.
    pub fn get(&self, line: usize) -> &[u8] {
        let raw = self.raw(&(line..line + 1));
        if self.exact { raw } else { without_ending(raw) }
    }

    pub fn each(&self, lines: &Span) -> impl Iterator<Item = &[u8]> + use<'_> {
        lines.clone().map(|line| self.get(line))
    }

    pub fn all(&self) -> impl Iterator<Item = &[u8]> {
        self.each(&(0..self.len()))
    }

    pub fn ending(&self, line: usize) -> &[u8] {
        &self.raw(&(line..line + 1))[self.get(line).len()..]
    }

    /// The ending for a new line that stands at, or else after, `line`.
    pub fn ending_near(&self, line: usize) -> &'static [u8] {
        ending_near(self.text.as_bytes(), self.start(line.min(self.len())))
    }

    /// The lines that hold any of `bytes`.
    pub fn holding(&self, bytes: &Span) -> Span {
        let start = self.ended_by(bytes.start);
        let end = usize::from(self.first < bytes.end)
            + bytes.end.checked_sub(1).map_or(0, |last| self.ended_by(last));
        start..end.clamp(start, self.len())
    }
}

pub(crate) fn without_ending(line: &[u8]) -> &[u8] {
    let [rest @ .., b'\n'] = line else { return line };
    let mut rest = rest;
    while let [shorter @ .., b'\r'] = rest {
        rest = shorter;
    }
    rest
}

pub(crate) fn split(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = bytes;
    std::iter::from_fn(move || rest.split_off(..line_end(rest, 0)).filter(|line| !line.is_empty()))
        .map(without_ending)
}

pub(crate) fn line_start(bytes: &[u8], at: usize) -> usize {
    memrchr(b'\n', &bytes[..at]).map_or(0, |newline| newline + 1)
}

/// The offset just past the line that holds the byte at `at`.
pub(crate) fn line_end(bytes: &[u8], at: usize) -> usize {
    memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |newline| at + newline + 1)
}

/// LF or CRLF: how the line at `at` ends, or failing that the line before.
pub(crate) fn ending_near(bytes: &[u8], at: usize) -> &'static [u8] {
    let through = line_start(bytes, line_end(bytes, at));
    if bytes[..through].ends_with(b"\r\n") { b"\r\n" } else { b"\n" }
}

fn letters(line: &[u8]) -> impl Iterator<Item = &u8> {
    line.iter().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
}

/// Whether a line is more than space and punctuation.
pub(crate) fn is_wordy(line: &[u8]) -> bool {
    letters(line).next().is_some()
}

pub(crate) fn is_distinctive(line: &[u8]) -> bool {
    letters(line).nth(DISTINCTIVE_LETTERS - 1).is_some()
}

/// A sum that is the same however a change is cut into hunks, and that its reverse cancels.
pub(crate) fn balance<'a>(gone: impl Iterator<Item = &'a [u8]>, came: impl Iterator<Item = &'a [u8]>) -> u64 {
    gone.map(fingerprint).fold(came.map(fingerprint).fold(0, u64::wrapping_add), u64::wrapping_sub)
}

pub(crate) fn fingerprint(value: impl std::hash::Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
