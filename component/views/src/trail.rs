//! Fingerprints of the changes made to a file since a reader first saw it.
//!
//! A model that has reread a file may still write it from an older copy in its context. No base can show
//! that, so the trail looks for the changes of others that the write would take back.

use std::collections::VecDeque;

use crate::align::Hunk;
use crate::diff::{Diff, DiffsTo};
use crate::lines::{Lines, balance, fingerprint, is_wordy, split};
use crate::rewrite::Rewrite;
use crate::{LINES_MAX, Map, Set, Span, Text};

const THEIRS_MAX: usize = 4096;
const OWN_MAX: usize = 256;
/// How many lines stand for each side of a change.
const SAMPLE_LINES: usize = 32;
/// A write that drops another's lines with more than this many around them is a rewrite, not an oversight.
const NEIGHBOURS_MAX: usize = 8;

pub(crate) struct Trail {
    /// The newest version accounted for.
    pub at: Text,
    theirs: VecDeque<Footprint>,
    /// The [`balance`] of each of the reader's own changes, oldest first.
    own: VecDeque<u64>,
}

/// One hunk of another's change.
struct Footprint {
    gone: Vec<u64>,
    came: Vec<u64>,
    grew: bool,
    /// The [`marks`] of the hunk that would reverse it.
    reversal: [u64; 2],
    /// A line that moved here and one that it passed, in their new order.
    order: Option<[u64; 2]>,
}

impl Trail {
    pub fn new(text: &Text) -> Self {
        Self { at: text.clone(), theirs: VecDeque::new(), own: VecDeque::new() }
    }

    pub fn weight(&self) -> usize {
        let each = |print: &Footprint| size_of::<Footprint>() + 8 * (print.gone.len() + print.came.len());
        self.theirs.iter().map(each).sum::<usize>() + 8 * self.own.len()
    }

    pub fn has_theirs(&self) -> bool {
        !self.theirs.is_empty()
    }

    pub fn record_own(&mut self, rewrite: &Rewrite) {
        let mut passages = rewrite.passages(0);
        let bytes: usize = passages.iter().map(|(before, after)| before.len() + after.len()).sum();
        // The view of a long text ends with the next change by another, so nothing would ask for this.
        if bytes > LINES_MAX && (rewrite.before.is_long() || rewrite.after.is_long()) {
            passages.clear();
        }
        let balances = passages.into_iter().map(|(before, after)| balance(split(before), split(after)));
        let total = balances.fold(0, u64::wrapping_add);
        if self.own.len() == OWN_MAX {
            self.own.pop_front();
        }
        self.own.push_back(total);
        self.at = rewrite.after.clone();
    }

    /// Accounts for what others did to reach this version. Returns whether they undid the reader's work.
    pub fn advance(&mut self, version: &DiffsTo) -> bool {
        let mut undone = false;
        if self.at != version.text {
            let diff = version.since(&self.at);
            undone = self.is_undone_by(&diff);
            let prints = self.footprints(&diff);
            self.follow_insertions(&prints);
            self.theirs.extend(prints);
            self.theirs.drain(..self.theirs.len().saturating_sub(THEIRS_MAX));
        }
        self.at = version.text.clone();
        undone
    }

    /// Lines that another inserted are still that insertion after they are reworded.
    fn follow_insertions(&mut self, later: &[Footprint]) {
        let successors: Map<u64, &Footprint> =
            later.iter().flat_map(|print| print.gone.iter().map(move |&line| (line, print))).collect();
        for print in self.theirs.iter_mut().filter(|print| print.gone.is_empty()) {
            if let Some(successor) = print.came.iter().find_map(|line| successors.get(line)) {
                print.came.retain(|line| !successor.gone.contains(line));
                print.came.extend(successor.came.iter().take(SAMPLE_LINES - print.came.len()));
            }
        }
    }

    pub fn is_undone_by(&self, diff: &Diff) -> bool {
        self.is_all_undoing(diff) || (0..diff.hunks.len()).any(|hunk| self.is_undoing(diff, hunk))
    }

    fn is_all_undoing(&self, diff: &Diff) -> bool {
        let mut left = diff.balances().iter().copied().fold(0, u64::wrapping_add);
        left != 0
            && self.own.iter().rev().any(|&own| {
                left = left.wrapping_add(own);
                left == 0
            })
    }

    fn is_undoing(&self, diff: &Diff, hunk: usize) -> bool {
        let reverse = diff.balances()[hunk].wrapping_neg();
        reverse != 0 && self.own.contains(&reverse)
    }

    /// An undoing of the reader's own work leaves none: the reader may do that work again.
    fn footprints(&self, diff: &Diff) -> Vec<Footprint> {
        if self.is_all_undoing(diff) {
            return Vec::new();
        }
        let sample = |lines: &Lines, span: &Span| {
            lines.each(span).filter(|line| is_wordy(line)).take(SAMPLE_LINES).map(fingerprint).collect()
        };
        let moved: Map<usize, (&[u8], usize)> =
            diff.moves().iter().map(|moved| (moved.to, (diff.old.get(moved.line), moved.from))).collect();
        let order = |to: usize| {
            let &(line, from) = moved.get(&to).filter(|(_, from)| *from != to)?;
            let next = if from < to { to } else { to + 1 };
            let run = diff.hunks[next - 1].old.end..diff.hunks[next].old.start;
            let passed = diff.old.each(&run).find(|line| is_wordy(line))?;
            Some(if from < to { [passed, line] } else { [line, passed] }.map(fingerprint))
        };
        let hunks = diff.hunks.iter().enumerate().filter(|&(index, _)| !self.is_undoing(diff, index));
        let prints = hunks.take(THEIRS_MAX).map(|(index, hunk)| Footprint {
            order: order(index),
            gone: sample(&diff.old, &hunk.old),
            came: sample(&diff.new, &hunk.new),
            grew: hunk.grows(),
            reversal: marks(diff.balances()[index].wrapping_neg(), &diff.new, &hunk.new),
        });
        prints.collect()
    }

    /// The lines of the current version where `write` would take back another's change.
    pub fn taken_back(&self, current: &DiffsTo, write: &Rewrite) -> Vec<Span> {
        let recent =
            if self.at == current.text { Vec::new() } else { self.footprints(&current.since(&self.at)) };
        if self.theirs.is_empty() && recent.is_empty() {
            return Vec::new();
        }
        let prints = || self.theirs.iter().chain(&recent);
        let diff = Diff::new(&write.before, &write.after);
        let mut counts: Map<u64, usize> =
            prints().flat_map(|print| print.gone.iter().chain(&print.came)).map(|&line| (line, 0)).collect();
        let reversals: Set<u64> = prints().flat_map(|print| print.reversal).collect();
        let mut found = reordered(&diff, &prints().filter_map(|print| print.order).collect::<Vec<_>>());
        let (mut removed, mut added): (Map<u64, &Hunk>, Map<u64, &Hunk>) = Default::default();
        for (hunk, &change) in diff.hunks.iter().zip(diff.balances()) {
            let wanted =
                |line: &[u8]| Some((fingerprint(line), hunk)).filter(|(line, _)| counts.contains_key(line));
            removed.extend(diff.old.each(&hunk.old).filter_map(wanted));
            added.extend(diff.new.each(&hunk.new).filter_map(wanted));
            if marks(change, &diff.old, &hunk.old).iter().any(|mark| reversals.contains(mark)) {
                found.push(hunk.old.clone());
            }
        }
        // Counting takes a pass over the whole file.
        if removed.is_empty() && added.is_empty() {
            return found;
        }
        for line in diff.old.all() {
            counts.entry(fingerprint(line)).and_modify(|count| *count += 1);
        }
        // The write may also change lines beside theirs. Only lines that identify their change count here.
        let hunks_with = |lines: &[u64], count: usize, hunks: &Map<u64, &Hunk>| -> Option<Vec<Hunk>> {
            let telling = lines.iter().filter(|line| counts.get(line) == Some(&count));
            telling.map(|line| hunks.get(line).copied().cloned()).collect()
        };
        found.extend(prints().filter_map(|print| {
            let (restoring, dropping) =
                (hunks_with(&print.gone, 0, &added)?, hunks_with(&print.came, 1, &removed)?);
            let only_drops = |hunk: &&Hunk| {
                print.grew
                    && hunk.new.len() < hunk.old.len()
                    && hunk.new.len() <= NEIGHBOURS_MAX
                    && hunk.old.len() <= 2 * print.came.len() + NEIGHBOURS_MAX
            };
            restoring.first().or(dropping.first().filter(only_drops)).map(|hunk| hunk.old.clone())
        }));
        found
    }
}

/// Lines that stand in one of these orders before the diff, and the other way round after it.
fn reordered(diff: &Diff, orders: &[[u64; 2]]) -> Vec<Span> {
    if orders.is_empty() {
        return Vec::new();
    }
    let wanted: Set<u64> = orders.iter().flatten().copied().collect();
    let sole_places = |lines: &Lines| {
        let mut places: Map<u64, Option<usize>> = Map::default();
        for (at, line) in lines.all().map(fingerprint).enumerate().filter(|(_, line)| wanted.contains(line)) {
            places.entry(line).and_modify(|place| *place = None).or_insert(Some(at));
        }
        move |line: &u64| places.get(line).copied().flatten()
    };
    let (before, after) = (sole_places(&diff.old), sole_places(&diff.new));
    let swapped = orders.iter().filter_map(|[first, second]| {
        let places = [before(first)?, before(second)?];
        (places[0] < places[1] && after(first)? > after(second)?).then_some(places)
    });
    swapped.flatten().map(|at| at..at + 1).collect()
}

/// Names a hunk twice: by its balance with the nearest wordy line above, and with the nearest below.
fn marks(change: u64, from: &Lines, removed: &Span) -> [u64; 2] {
    let wordy = |line: &usize| is_wordy(from.get(*line));
    let above = (0..removed.start).rev().take(SAMPLE_LINES).find(wordy);
    let below = (removed.end..from.len()).take(SAMPLE_LINES).find(wordy);
    [(false, above), (true, below)]
        .map(|(side, line)| fingerprint((change, side, line.map(|line| from.get(line)))))
}
