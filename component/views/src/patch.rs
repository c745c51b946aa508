//! Unified diffs that `git apply` takes.

use crate::diff::Diff;
use crate::lines::Lines;
use crate::{Span, Text};

const CONTEXT_LINES: usize = 3;

/// The patch from `old` to `new`, where `None` is no file. Empty if they are the same.
pub fn patch(old: Option<&Text>, new: Option<&Text>, path: &str) -> Vec<u8> {
    if old == new {
        return Vec::new();
    }
    let (a, b) = (name("a", path), name("b", path));
    let (mode, from, to) = match (old, new) {
        (None, _) => ("new file mode 100644\n", "/dev/null", b.as_str()),
        (_, None) => ("deleted file mode 100644\n", a.as_str(), "/dev/null"),
        _ => ("", a.as_str(), b.as_str()),
    };
    let mut out = format!("diff --git {a} {b}\n{mode}").into_bytes();
    let empty = Text::derived(Vec::new());
    let diff = Diff::exact(old.unwrap_or(&empty), new.unwrap_or(&empty));
    if !diff.hunks.is_empty() {
        out.extend(format!("--- {from}\n+++ {to}\n").bytes());
    }
    for group in diff.hunks.chunk_by(|a, b| b.old.start - a.old.end <= 2 * CONTEXT_LINES) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let above = first.old.start.min(CONTEXT_LINES);
        let below = (diff.old.len() - last.old.end).min(CONTEXT_LINES);
        let old = first.old.start - above..last.old.end + below;
        let new = first.new.start - above..last.new.end + below;
        out.extend(format!("@@ -{} +{} @@\n", position(&old), position(&new)).bytes());
        let mut next = old.start;
        for hunk in group {
            rows(&mut out, b' ', &diff.old, next..hunk.old.start);
            rows(&mut out, b'-', &diff.old, hunk.old.clone());
            rows(&mut out, b'+', &diff.new, hunk.new.clone());
            next = hunk.old.end;
        }
        rows(&mut out, b' ', &diff.old, next..old.end);
    }
    out
}

fn position(lines: &Span) -> String {
    format!("{},{}", lines.start + usize::from(!lines.is_empty()), lines.len())
}

fn rows(out: &mut Vec<u8>, sign: u8, lines: &Lines, span: Span) {
    for line in lines.each(&span) {
        out.push(sign);
        out.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            out.extend_from_slice(b"\n\\ No newline at end of file\n");
        }
    }
}

/// A path as git writes it: in C quotes unless it is plain.
fn name(side: &str, path: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && byte != b'"' && byte != b'\\';
    if path.bytes().all(is_plain) {
        return format!("{side}/{path}");
    }
    let escaped = path.bytes().map(|byte| match byte {
        _ if is_plain(byte) || byte == b' ' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{side}/{}\"", escaped.collect::<String>())
}
