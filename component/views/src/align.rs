//! Finds which lines two texts share, in a bounded number of steps.
//!
//! Diff libraries bound their work by a deadline, and the component has no clock. Whatever is left when the
//! steps run out counts as replaced, which can cause a conflict but never a wrong merge.

use memchr::arch::all::is_equal;

use crate::lines::{Lines, fingerprint};
use crate::{LINES_MAX, Map, Span};

const STEPS_MAX: usize = 8_000_000;
/// What hashing a line costs, in comparisons.
const HASH_STEPS: usize = 8;
/// Long lines cost a further step for this many bytes.
const STEP_BYTES: usize = 64;
const HASH_STEP_BYTES: usize = 8;
/// Up to this many added and removed lines are found without hashing any.
const FEW_EDITS: usize = 64;
const EDITS_MAX: usize = 1024;
/// After this many equal lines in a row, more are likely, and bytes are compared instead.
const STREAK_LINES: usize = 32;

/// Lines of the old text, and the lines that stand in their place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hunk {
    pub old: Span,
    pub new: Span,
}

impl Hunk {
    pub fn grows(&self) -> bool {
        self.new.len() > self.old.len()
    }

    /// What is left without so many of its first old and new lines.
    fn after(&self, old: usize, new: usize) -> Self {
        Self { old: self.old.start + old..self.old.end, new: self.new.start + new..self.new.end }
    }
}

/// The differences in order, with at least one shared line between any two.
pub(crate) fn align(old: &Lines, new: &Lines) -> Vec<Hunk> {
    let mut aligner = Aligner { old, new, steps: STEPS_MAX, hunks: Vec::new() };
    let mut gaps = vec![Hunk { old: 0..old.len(), new: 0..new.len() }];
    let mut whole = true;
    while let Some(gap) = gaps.pop() {
        let gap = aligner.trim(gap);
        if gap.old.is_empty() || gap.new.is_empty() {
            aligner.push(gap);
        } else if !(std::mem::take(&mut whole) && aligner.shortest(&gap, FEW_EDITS)) {
            match aligner.anchors(&gap) {
                Some(anchors) if !anchors.is_empty() => gaps.extend(between(&gap, &anchors)),
                Some(_) if aligner.shortest(&gap, EDITS_MAX) => {}
                _ => aligner.push(gap),
            }
        }
    }
    aligner.hunks
}

/// The gaps around anchors. Both come last first.
fn between(gap: &Hunk, anchors: &[(usize, usize)]) -> Vec<Hunk> {
    let (mut old_end, mut new_end) = (gap.old.end, gap.new.end);
    let mut gaps = Vec::new();
    for &(old, new) in anchors {
        if old + 1 < old_end || new + 1 < new_end {
            gaps.push(Hunk { old: old + 1..old_end, new: new + 1..new_end });
        }
        (old_end, new_end) = (old, new);
    }
    gaps.push(Hunk { old: gap.old.start..old_end, new: gap.new.start..new_end });
    gaps
}

struct Aligner<'a> {
    old: &'a Lines,
    new: &'a Lines,
    steps: usize,
    hunks: Vec<Hunk>,
}

impl Aligner<'_> {
    fn same(&self, old: usize, new: usize) -> bool {
        is_equal(self.old.get(old), self.new.get(new))
    }

    fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps = self.steps.checked_sub(steps)?;
        Some(())
    }

    fn push(&mut self, hunk: Hunk) {
        match self.hunks.last_mut() {
            _ if hunk.old.is_empty() && hunk.new.is_empty() => {}
            Some(last) if last.old.end == hunk.old.start => {
                (last.old.end, last.new.end) = (hunk.old.end, hunk.new.end);
            }
            _ => self.hunks.push(hunk),
        }
    }

    fn trim(&self, gap: Hunk) -> Hunk {
        let head = self.alike_at_start(&gap);
        let Hunk { old, new } = gap.after(head, head);
        let tail = alike(
            old.len().min(new.len()),
            |done| self.same(old.end - done - 1, new.end - done - 1),
            |done| {
                self.old.identical_at_end(
                    &(old.start..old.end - done),
                    self.new,
                    &(new.start..new.end - done),
                )
            },
        );
        Hunk { old: old.start..old.end - tail, new: new.start..new.end - tail }
    }

    fn alike_at_start(&self, gap: &Hunk) -> usize {
        alike(
            gap.old.len().min(gap.new.len()),
            |done| self.same(gap.old.start + done, gap.new.start + done),
            |done| {
                let rest = gap.after(done, done);
                self.old.identical_at_start(&rest.old, self.new, &rest.new)
            },
        )
    }

    /// The longest ordered chain of lines that occur once on each side, last first (patience diff).
    /// `None` if the sides share no line, or there are too many to look at.
    fn anchors(&mut self, gap: &Hunk) -> Option<Vec<(usize, usize)>> {
        let bytes = self.old.bytes(&gap.old).len() + self.new.bytes(&gap.new).len();
        self.spend(
            (gap.old.len() + gap.new.len())
                .saturating_mul(HASH_STEPS)
                .saturating_add(bytes / HASH_STEP_BYTES),
        )?;
        // By fingerprint, the first old line that has it. That line's entry counts them on each side.
        let mut firsts: Map<u64, usize> = Map::default();
        let mut counts = vec![[0u8; 2]; gap.old.len()];
        for (at, line) in self.old.each(&gap.old).enumerate() {
            let [in_old, _] = &mut counts[*firsts.entry(fingerprint(line)).or_insert(at)];
            *in_old = in_old.saturating_add(1);
        }
        let mut pairs = Vec::new();
        for line in gap.new.clone() {
            if let Some(&at) = firsts.get(&fingerprint(self.new.get(line))) {
                counts[at][1] = counts[at][1].saturating_add(1);
                pairs.push((gap.old.start + at, line));
            }
        }
        pairs.first()?;
        pairs.retain(|&(old, _)| counts[old - gap.old.start] == [1, 1]);

        let mut tails: Vec<usize> = Vec::new();
        let mut previous = Vec::with_capacity(pairs.len());
        for (index, pair) in pairs.iter().enumerate() {
            let length = tails.partition_point(|&tail| pairs[tail].0 < pair.0);
            previous.push(length.checked_sub(1).map(|shorter| tails[shorter]));
            match tails.get_mut(length) {
                Some(tail) => *tail = index,
                None => tails.push(index),
            }
        }
        let chain = std::iter::successors(tails.last().copied(), |&index| previous[index]);
        Some(chain.map(|index| pairs[index]).filter(|&(old, new)| self.same(old, new)).collect())
    }

    /// Records a shortest edit script (Myers), if there is one within `edits_max`.
    fn shortest(&mut self, gap: &Hunk, edits_max: usize) -> bool {
        let (width, height) = (gap.old.len(), gap.new.len());
        if width.abs_diff(height) > edits_max {
            return false;
        }
        // rows[edits][removed]: how many old lines a script with that many edits and removals gets through.
        let mut rows: Vec<Vec<usize>> = Vec::new();
        for edits in 0..=edits_max {
            let mut row = Vec::with_capacity(edits + 1);
            for removed in 0..=edits {
                let from = rows.last().map_or(0, |above| step(above, removed).1);
                let down = from + (edits - removed) - removed;
                let run = self.alike_at_start(&gap.after(from, down));
                let (x, y) = (from + run, down + run);
                let compared = gap.old.start + from.min(width)..gap.old.start + width.min(x + 1);
                if self.spend(x - from + 1 + self.old.bytes(&compared).len() / STEP_BYTES).is_none() {
                    return false;
                }
                if (x, y) == (width, height) {
                    self.retrace(gap, &rows, removed);
                    return true;
                }
                row.push(x);
            }
            rows.push(row);
        }
        false
    }

    fn retrace(&mut self, gap: &Hunk, rows: &[Vec<usize>], mut removed: usize) {
        let mut script = Vec::with_capacity(rows.len());
        for (edits, row) in rows.iter().enumerate().rev() {
            let removes = step(row, removed).0;
            removed -= usize::from(removes);
            let old = gap.old.start + row[removed];
            let new = gap.new.start + row[removed] + (edits - removed) - removed;
            script.push(Hunk { old: old..old + usize::from(removes), new: new..new + usize::from(!removes) });
        }
        script.into_iter().rev().for_each(|hunk| self.push(hunk));
    }
}

/// Counts equal lines in a row, up to `most`. Both functions take the count so far.
fn alike(most: usize, is_same: impl Fn(usize) -> bool, identical: impl Fn(usize) -> usize) -> usize {
    let (mut done, mut compared) = (0, 0);
    while done < most && compared < LINES_MAX && is_same(done) {
        (done, compared) = (done + 1, compared + 1);
        if compared % STREAK_LINES == 0 {
            done += identical(done);
        }
    }
    done
}

/// The better way to extend a script by one edit: whether it is a removal, and the old line that it reaches.
fn step(above: &[usize], removed: usize) -> (bool, usize) {
    let by_removal = removed.checked_sub(1).map(|fewer| above[fewer] + 1);
    let by_insertion = above.get(removed).copied();
    (by_removal > by_insertion, by_removal.max(by_insertion).unwrap_or(0))
}
