//! Finds and replaces an edit's text as the host does: literally, with CRLF read as LF.

use memchr::memmem;

use crate::endings::{count_crlfs, replacement};
use crate::lines::{ending_near, line_end};
use crate::rewrite::Rewrite;
use crate::text::with_bare_newlines;
use crate::{Span, Text};

/// The most matches that one edit replaces. Finding stops at one more.
pub(crate) const MATCHES_MAX: usize = 1_000_000;

/// The byte ranges of `text` that match `old`, which has no CRLF.
pub(crate) fn find(text: &Text, old: &str) -> Vec<Span> {
    let search = |haystack: &[u8]| -> Vec<Span> {
        let starts = memmem::find_iter(haystack, old).take(MATCHES_MAX + 1).map(|at| at + text.bom().len());
        starts.map(|at| at..at + old.len()).collect()
    };
    let body = text.body();
    if !old.contains(['\r', '\n']) || !text.has_cr() {
        return search(body);
    }
    // Both ends of each match come in ascending order, so one walk finds them all in the text.
    let (bytes, mut shown_at, mut at) = (text.as_bytes(), 0, 0);
    let mut raw = |wanted: usize| {
        let mut left = wanted - std::mem::replace(&mut shown_at, wanted);
        while left > 0 {
            let passed = at..at + left;
            (at, left) = (passed.end, count_crlfs(&bytes[passed.start..bytes.len().min(passed.end + 1)]));
        }
        at
    };
    search(&with_bare_newlines(body)).into_iter().map(|span| raw(span.start)..raw(span.end)).collect()
}

pub(crate) fn replace(text: &Text, matches: &[Span], new: &str) -> Rewrite {
    let bytes = text.as_bytes();
    let (mut known_until, mut ending): (usize, &[u8]) = (0, b"\n");
    let parts = matches.iter().map(|span| {
        if span.end > known_until {
            (known_until, ending) = (line_end(bytes, span.end - 1), ending_near(bytes, span.end - 1));
        }
        (span.clone(), replacement(&bytes[span.clone()], new, ending))
    });
    Rewrite::replacing(text, parts)
}
