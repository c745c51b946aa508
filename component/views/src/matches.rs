//! Finds and replaces an edit's text as the host does: literally, with CRLF read as LF.

use memchr::memmem;

use crate::endings::replacement;
use crate::lines::{ending_near, line_end};
use crate::rewrite::Rewrite;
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
    let (mut shown, mut dropped, mut from) = (Vec::with_capacity(body.len()), Vec::new(), 0);
    for at in memmem::find_iter(body, b"\r\n") {
        shown.extend_from_slice(&body[from..at]);
        dropped.push(shown.len() + text.bom().len());
        from = at + 1;
    }
    shown.extend_from_slice(&body[from..]);
    let raw = |at: usize| at + dropped.partition_point(|&newline| newline < at);
    search(&shown).into_iter().map(|span| raw(span.start)..raw(span.end)).collect()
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
