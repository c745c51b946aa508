//! Gives a model's text the line endings and the BOM that it was never shown.

use memchr::memchr_iter;

use crate::Text;
use crate::align::Hunk;
use crate::diff::Diff;
use crate::index::count_newlines;
use crate::rewrite::{Builder, Rewrite};

/// Rewrites `base` to have the lines of `content`. A bare LF there stands for whatever the file uses.
pub(crate) fn in_style_of(base: &Text, content: &Text) -> Rewrite {
    if base.has_cr() && !base.is_long() && !content.is_long() {
        return line_by_line(base, content);
    }
    let bom = base.bom().max(content.bom());
    let styled = match base.has_cr() {
        true => Text::derived(with_crlfs(bom, content.body())),
        false if bom == content.bom() => content.clone(),
        false => Text::derived([bom, content.body()].concat()),
    };
    Rewrite::between(base, &styled)
}

/// Whether [`in_style_of`] can give every line that stays its own ending.
pub(crate) fn keeps_endings(base: &Text, content: &Text) -> bool {
    let bytes = base.as_bytes();
    let is_all_crlf = || [count_crlfs(bytes), memchr_iter(b'\r', bytes).count()] == [base.newlines(); 2];
    !base.has_cr() || !(base.is_long() || content.is_long()) || is_all_crlf()
}

pub(crate) fn count_crlfs(bytes: &[u8]) -> usize {
    let pairs = bytes.iter().zip(bytes.get(1..).unwrap_or_default());
    pairs.map(|(&one, &next)| usize::from((one == b'\r') & (next == b'\n'))).sum()
}

fn with_crlfs(bom: &[u8], body: &[u8]) -> Vec<u8> {
    let mut bytes = vec![b'\r'; bom.len() + body.len() + count_newlines(body) - count_crlfs(body)];
    bytes[..bom.len()].copy_from_slice(bom);
    let (mut at, mut previous) = (bom.len(), 0);
    for &byte in body {
        at += usize::from((byte == b'\n') & (previous != b'\r'));
        bytes[at] = byte;
        (at, previous) = (at + 1, byte);
    }
    bytes
}

fn line_by_line(base: &Text, content: &Text) -> Rewrite {
    let diff = Diff::new(base, content);
    let mut out = Builder::new(&diff.old, base.bom().max(content.bom()));
    let end = Hunk { old: diff.old.len()..diff.old.len(), new: diff.new.len()..diff.new.len() };
    let (mut old, mut new) = (0, 0);
    for hunk in diff.hunks.iter().chain([&end]) {
        if content.has_cr() {
            for (old, new) in (old..hunk.old.start).zip(new..) {
                let given = diff.new.ending(new);
                out.keep(old, (given.len() > diff.old.ending(old).len().max(1)).then_some(given));
            }
        } else {
            out.keep_all(old..hunk.old.start);
        }
        let mut neighbour = None;
        for (line, replaced) in hunk.new.clone().zip(hunk.old.start..) {
            if replaced < hunk.old.end {
                neighbour = Some(diff.old.ending_near(replaced));
            }
            let usual = *neighbour.get_or_insert_with(|| diff.old.ending_near(replaced.saturating_sub(1)));
            let given = diff.new.ending(line);
            out.add(diff.new.get(line), if given.len() > 1 { given } else { usual });
        }
        (old, new) = (hunk.old.end, hunk.new.end);
    }
    out.finish(content.lacks_final_newline())
}

/// The bytes that put `new` in place of `matched`, on a line that ends in `ending`.
pub(crate) fn replacement(matched: &[u8], new: &str, ending: &[u8]) -> Vec<u8> {
    if !new.contains('\n') || (ending == b"\n" && !matched.contains(&b'\r')) {
        return new.into();
    }
    // The padding makes whole lines of both, and keeps a leading U+FEFF from passing for a BOM.
    let padded = |text: &[u8], ending: &[u8]| Text::derived([b" ", text, b" ", ending].concat());
    let styled = in_style_of(&padded(matched, ending), &padded(new.as_bytes(), b"\n")).after;
    let styled = crate::lines::without_ending(styled.as_bytes());
    styled[1..styled.len() - 1].to_vec()
}
