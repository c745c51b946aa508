//! How far each change may reach, given that a diff is only one way to align two texts.

use std::cell::Cell;

use crate::align::Hunk;
use crate::diff::Diff;
use crate::lines::{Lines, is_wordy};
use crate::ranges::overlap;
use crate::{LINES_MAX, Map, Set, Span};

/// How many hunks ahead to look for an alignment that is as good.
const RIVAL_HUNKS: usize = 6;
/// A line holds its run in place if it occurs once among this many.
const ANCHOR_SAMPLE: usize = 64;
/// How many lines of rival hunks one diff compares. A long line counts as one more for each `LINE_BYTES`.
const TRADED_LINES_MAX: usize = 500_000;
const LINE_BYTES: usize = 64;

/// Hunks that stand or fall together, with the unchanged lines whose identity they put in doubt.
pub(crate) struct Region {
    pub hunks: Span,
    pub old: Span,
    pub new: Span,
    /// Lines went from one of its hunks to another, so those between may be the ones that moved.
    pub moved: bool,
    grows_at_start: bool,
    grows_at_end: bool,
}

impl Region {
    /// Whether it may have put lines at this boundary between old lines.
    pub fn may_insert_at(&self, boundary: usize) -> bool {
        (self.old.start == boundary && self.grows_at_start) || (self.old.end == boundary && self.grows_at_end)
    }

    pub fn collides(&self, other: &Self) -> bool {
        overlap(&self.old, &other.old)
            || [self.old.start, self.old.end]
                .iter()
                .any(|&at| self.may_insert_at(at) && other.may_insert_at(at))
    }
}

/// The regions that overlap or touch these old lines.
pub(crate) fn near<'a>(regions: &'a [Region], old: &Span) -> &'a [Region] {
    let regions = &regions[regions.partition_point(|region| region.old.end < old.start)..];
    &regions[..regions.partition_point(|region| region.old.start <= old.end)]
}

/// A move joins its two ends if it passes at most `passed_max` unchanged lines.
pub(crate) fn regions(diff: &Diff, passed_max: usize) -> Vec<Region> {
    let hunks = &diff.hunks;
    if diff.vast {
        let (old, new) = (0..diff.old.len(), 0..diff.new.len());
        let hunks = 0..hunks.len();
        return vec![Region { hunks, old, new, moved: true, grows_at_start: true, grows_at_end: true }];
    }
    let crossed = crossings(diff, passed_max);
    let mut regions: Vec<Region> = Vec::new();
    let mut crossed_until = 0;
    for (index, hunk) in hunks.iter().enumerate() {
        let above = index.checked_sub(1).map_or(0, |before| hunks[before].old.end)..hunk.old.start;
        let below = hunk.old.end..hunks.get(index + 1).map_or(diff.old.len(), |after| after.old.start);
        // A neighbour that also occurs in the hunk could as well be that occurrence.
        let own: Set<&[u8]> = diff.old.each(&hunk.old).chain(diff.new.each(&hunk.new)).collect();
        let is_own = |line: &usize| own.contains(diff.old.get(*line));
        let (up, down) = (reach(above.rev(), is_own), reach(below, is_own));
        let region = Region {
            hunks: index..index + 1,
            old: hunk.old.start - up..hunk.old.end + down,
            new: hunk.new.start - up..hunk.new.end + down,
            moved: index <= crossed_until && index > 0,
            grows_at_start: hunk.grows(),
            grows_at_end: hunk.grows(),
        };
        match regions.last_mut() {
            Some(last)
                if region.moved
                    || last.old.end >= region.old.start
                    || !is_anchored(&diff.old, last.old.end..region.old.start) =>
            {
                (last.hunks.end, last.old.end, last.new.end) = (index + 1, region.old.end, region.new.end);
                last.moved |= region.moved;
                last.grows_at_end = region.grows_at_end;
            }
            _ => regions.push(region),
        }
        crossed_until = crossed_until.max(crossed[index]);
    }
    regions
}

/// How many of the lines in a row pass the test. Past the limit, all are taken to.
fn reach(lines: impl ExactSizeIterator<Item = usize>, passes: impl Fn(&usize) -> bool) -> usize {
    let all = lines.len();
    let passed = lines.take(LINES_MAX).take_while(passes).count();
    if passed == LINES_MAX { all } else { passed }
}

/// Whether a run of unchanged lines has one that could not match by chance, or by a shift.
fn is_anchored(lines: &Lines, run: Span) -> bool {
    let mut counts: Map<&[u8], usize> = Map::default();
    run.clone().step_by(ANCHOR_SAMPLE).any(|start| {
        counts.clear();
        // A short last sample would make a repeated line look single.
        let end = run.end.min(start + ANCHOR_SAMPLE);
        for line in lines.each(&(end.saturating_sub(ANCHOR_SAMPLE).max(run.start)..end)) {
            *counts.entry(line).or_default() += 1;
        }
        counts.iter().any(|(line, &count)| count == 1 && is_wordy(line))
    })
}

/// For each hunk, the last one that it trades lines with across the unchanged lines between them.
fn crossings(diff: &Diff, passed_max: usize) -> Vec<usize> {
    let hunks = &diff.hunks;
    let mut last: Vec<usize> = (0..hunks.len()).collect();
    let mut removed = 0;
    let kept_above = hunks.iter().map(|hunk| {
        removed += hunk.old.len();
        hunk.old.end - removed
    });
    let kept_above: Vec<usize> = kept_above.collect();
    let is_near = |moved: &&Move| kept_above[moved.from].abs_diff(kept_above[moved.to]) <= passed_max;
    for &Move { from, to, .. } in diff.moves().iter().filter(is_near) {
        last[from.min(to)] = last[from.min(to)].max(from.max(to));
    }
    let mut allowance = TRADED_LINES_MAX;
    for (index, first) in hunks.iter().enumerate() {
        let mut kept = 0;
        for other in (index + 1..hunks.len()).take(RIVAL_HUNKS) {
            kept += hunks[other].old.start - hunks[other - 1].old.end;
            if other > last[index]
                && (trades(diff, &first.old, &hunks[other].new, kept, &mut allowance)
                    || trades(diff, &hunks[other].old, &first.new, kept, &mut allowance))
            {
                last[index] = other;
            }
        }
    }
    last
}

/// Whether the removed and the added lines have at least `enough` in common. Past the allowance they are taken to.
fn trades(diff: &Diff, removed: &Span, added: &Span, enough: usize, allowance: &mut usize) -> bool {
    if removed.len().min(added.len()) < enough {
        return false;
    }
    let bytes = diff.old.bytes(removed).len() + diff.new.bytes(added).len();
    let Some(left) = allowance.checked_sub(removed.len() + added.len() + bytes / LINE_BYTES) else {
        return true;
    };
    *allowance = left;
    let mut spare: Map<&[u8], isize> = Map::default();
    diff.old.each(removed).for_each(|line| *spare.entry(line).or_default() += 1);
    let shared = diff.new.each(added).filter(|line| {
        spare.get_mut(line).is_some_and(|count| {
            *count -= 1;
            *count >= 0
        })
    });
    shared.count() >= enough
}

/// An old line, with a hunk that removes it and the one that adds it.
pub(crate) struct Move {
    pub line: usize,
    pub from: usize,
    pub to: usize,
}

/// Each moved line that occurs once in the new text.
/// The old text may have it more often: a belief holds a line at each place where it was seen.
/// In a long text, every line that one hunk removes and another adds counts.
pub(crate) fn moves(diff: &Diff) -> Vec<Move> {
    if diff.vast {
        return Vec::new();
    }
    let numbered = || diff.hunks.iter().enumerate();
    // For each added line, its hunk and how often the new text has it.
    let mut added: Map<&[u8], (usize, Cell<usize>)> = Map::default();
    for (index, Hunk { new, .. }) in numbered() {
        for line in diff.new.each(new).filter(|line| is_wordy(line)) {
            let (to, count) = added.entry(line).or_default();
            *to = index;
            *count.get_mut() += 1;
        }
    }
    let mut found = Vec::new();
    for (from, Hunk { old, .. }) in numbered() {
        found.extend(old.clone().filter_map(|line| Some((line, from, added.get(diff.old.get(line))?))));
    }
    if !found.is_empty() && !diff.is_long() {
        let starts = std::iter::once(0).chain(diff.hunks.iter().map(|hunk| hunk.new.end));
        let ends = diff.hunks.iter().map(|hunk| hunk.new.start).chain([diff.new.len()]);
        let kept = starts.zip(ends).flat_map(|(start, end)| start..end);
        for (_, count) in kept.filter_map(|line| added.get(diff.new.get(line))) {
            count.update(|count| count + 1);
        }
        found.retain(|(.., (_, count))| count.get() == 1);
    }
    found.into_iter().map(|(line, from, &(to, _))| Move { line, from, to }).collect()
}
