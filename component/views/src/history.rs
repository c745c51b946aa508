//! Questions about past changes, for restore, undo and notices.

use std::ops::RangeInclusive;

use shoal_wire::Splice;

use crate::diff::Diff;
use crate::merge::{Beside, merge};
use crate::quote::line_list;
use crate::ranges::Ranges;
use crate::{LINES_MAX, Map, Set, Span, Text};

#[derive(Debug)]
pub struct Reapplied {
    pub result: Text,
    /// On the current bytes.
    pub splices: Vec<Splice>,
    pub inserted: Text,
    /// Lines of the current version, counted from 1, where a part of the change was left out.
    pub overlaps: Vec<RangeInclusive<usize>>,
    pub changed: bool,
}

/// Applies the change `from` -> `to` to `current`, as far as it does not overlap later changes.
pub fn reapply(from: &Text, to: &Text, current: &Text) -> Reapplied {
    let theirs = Diff::new(from, current);
    let merged = merge(&Diff::new(from, to), &theirs, Beside::Keep);
    let last = theirs.new.len().saturating_sub(1);
    let left_out = merged.overlaps.iter().chain(&merged.doubles);
    let left_out: Ranges =
        left_out.map(|lines| lines.start.min(last)..lines.end.max(lines.start.min(last) + 1)).collect();
    let (splices, inserted) = merged.rewrite.for_writer();
    Reapplied {
        result: merged.rewrite.after,
        changed: !splices.is_empty(),
        splices,
        inserted,
        overlaps: left_out.iter().map(|lines| lines.start + 1..=lines.end).collect(),
    }
}

/// Whether `current` still has the lines that `from` -> `to` added, and still lacks those that it removed.
pub fn survives(from: &Text, to: &Text, current: &Text) -> bool {
    if to == current || from == to {
        return true;
    }
    if from == current {
        return false;
    }
    let (undo, later) = (Diff::new(to, from), Diff::new(to, current));
    if later.vast && (undo.vast || later.is_long()) {
        return false;
    }
    // A line that only moved is still there. Only lines in both diffs matter, so the smaller one names them.
    let smaller = if later.vast { &undo } else { &later };
    let named = smaller.removed().chain(smaller.added().map(|(_, line)| line));
    let mut gained: Map<&[u8], isize> = named.map(|line| (line, 0)).collect();
    let mut brought: Set<&[u8]> = Set::default();
    for (_, line) in later.added() {
        gained.entry(line).and_modify(|net| {
            *net += 1;
            brought.insert(line);
        });
    }
    for line in later.removed() {
        gained.entry(line).and_modify(|net| *net -= 1);
    }
    let loses_any = |lines: &Span| {
        let changed = later.hunks_in_old(lines).iter();
        let mut changed =
            changed.flat_map(|hunk| hunk.old.start.max(lines.start)..hunk.old.end.min(lines.end));
        changed.any(|line| gained.get(later.old.get(line)).is_some_and(|&net| net < 0))
    };
    undo.regions().iter().all(|region| {
        let near = later.regions_near(&region.old);
        let grew_near = near.iter().any(|other| !other.new.is_empty());
        let is_back = |lines: &Span| {
            !lines.is_empty() && undo.new.each(lines).take(LINES_MAX).all(|line| brought.contains(line))
        };
        !undo.hunks_of(region).iter().any(|hunk| loses_any(&hunk.old) || (grew_near && is_back(&hunk.new)))
    })
}

/// The lines of `new` that differ, such as "lines 3-5, 40".
pub fn changed_lines(old: &Text, new: &Text) -> String {
    let diff = Diff::exact(old, new);
    line_list(diff.hunks.iter().map(|hunk| hunk.new.clone()), diff.new.len())
}
