//! File text for a model: bounded, and prefixed on every line so that it cannot pose as anything else.

use std::collections::btree_map::{BTreeMap, Entry};

use crate::Span;
use crate::diff::Diff;
use crate::lines::Lines;
use crate::ranges::Ranges;

const QUOTE_BYTES_MAX: usize = 2400;
const LINE_BYTES_MAX: usize = 400;
/// So that one long passage leaves room for the others.
const PASSAGE_LINES_MAX: usize = 30;
const CONTEXT_LINES: usize = 2;
const LISTED_MAX: usize = 8;

/// Such as "lines 3-5, 40". An empty range names the line that follows it.
pub(crate) fn line_list(spans: impl IntoIterator<Item = Span>, total: usize) -> String {
    let named = spans.into_iter().map(|span| {
        let start = span.start.min(total.saturating_sub(1));
        start..span.end.max(start + 1)
    });
    let named: Vec<Span> = named.collect::<Ranges>().iter().collect();
    let noun = match named.as_slice() {
        [] => return "no lines".into(),
        [only] if only.len() == 1 => "line",
        _ => "lines",
    };
    let listed = named.iter().take(LISTED_MAX).map(|span| match span.len() {
        1 => span.end.to_string(),
        _ => format!("{}-{}", span.start + 1, span.end),
    });
    let listed = listed.collect::<Vec<_>>().join(", ");
    match named.len().saturating_sub(LISTED_MAX) {
        0 => format!("{noun} {listed}"),
        more => format!("{noun} {listed} and {more} more"),
    }
}

fn quoted(sign: &str, lines: &Lines, line: usize) -> String {
    let bytes = lines.get(line);
    let head =
        bytes[..bytes.len().min(LINE_BYTES_MAX)].utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let mut out = format!("{sign}{}: ", line + 1);
    let mut cut = head.len() < bytes.len();
    for c in head.chars() {
        if out.len() > 2 * LINE_BYTES_MAX {
            cut = true;
        } else if (c.is_control() && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}') {
            // These could start a line that has no prefix.
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    if cut { out + "... (line cut)" } else { out }
}

/// The removed and added lines of a diff.
pub(crate) fn changes(diff: &Diff) -> String {
    let total: usize = diff.hunks.iter().map(|hunk| hunk.old.len() + hunk.new.len()).sum();
    let rows = diff.hunks.iter().flat_map(|hunk| {
        let removed = hunk.old.clone().take(PASSAGE_LINES_MAX / 2).map(|line| quoted("-", &diff.old, line));
        removed.chain(hunk.new.clone().take(PASSAGE_LINES_MAX).map(|line| quoted("+", &diff.new, line)))
    });
    let mut spent = 0;
    let mut rows: Vec<String> = rows
        .take_while(|row| {
            spent += row.len() + 1;
            spent <= QUOTE_BYTES_MAX
        })
        .collect();
    if rows.len() < total {
        rows.push(format!("({} more changed lines are not shown)", total - rows.len()));
    }
    rows.join("\n")
}

pub(crate) struct Excerpt {
    pub text: String,
    pub shown: Ranges,
    pub omitted: Ranges,
}

/// Quotes as much of the wanted lines as fits, the earlier in the list the more surely.
pub(crate) fn excerpt(lines: &Lines, wanted: &[Span]) -> Excerpt {
    let mut rows = BTreeMap::new();
    let mut spent = 0;
    'quoting: for span in wanted {
        let end = lines.len().min(span.end + CONTEXT_LINES);
        let above = (span.start.saturating_sub(CONTEXT_LINES)..span.start.min(end)).rev();
        for line in (span.start..end).take(PASSAGE_LINES_MAX).chain(above) {
            if let Entry::Vacant(slot) = rows.entry(line) {
                let row = quoted("", lines, line);
                spent += row.len() + 2;
                if spent > QUOTE_BYTES_MAX {
                    break 'quoting;
                }
                slot.insert(row);
            }
        }
    }
    let shown: Ranges = rows.keys().map(|&line| line..line + 1).collect();
    let passages =
        shown.iter().map(|span| rows.range(span).map(|(_, row)| row.as_str()).collect::<Vec<_>>().join("\n"));
    let text = passages.collect::<Vec<_>>().join("\n...\n");
    let omitted =
        wanted.iter().map(|span| span.start..span.end.min(lines.len())).collect::<Ranges>().without(&shown);
    Excerpt { text, shown, omitted }
}
