//! The differences between two versions.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use shoal_wire::common_prefix;

use crate::align::{Hunk, align};
use crate::lines::{Lines, balance};
use crate::regions::{Move, Region, moves, near, regions};
use crate::{Span, Text};

/// A diff that changes more lines than this is not searched for moved or repeated ones.
const CHANGED_LINES_MAX: usize = 500_000;
/// A line that moved past more unchanged lines than this leaves no doubt about which of them moved.
const NEAR_MOVE_LINES: usize = 64;

pub(crate) struct Diff {
    pub old: Lines,
    pub new: Lines,
    pub hunks: Vec<Hunk>,
    /// It changes more than [`CHANGED_LINES_MAX`] lines.
    pub vast: bool,
    regions: OnceCell<Vec<Region>>,
    sites: OnceCell<Vec<Region>>,
    balances: OnceCell<Vec<u64>>,
    moves: OnceCell<Vec<Move>>,
}

impl Diff {
    /// Compares lines as a model sees them.
    pub fn new(old: &Text, new: &Text) -> Self {
        Self::of(Lines::new(old), Lines::new(new))
    }

    /// Compares every byte.
    pub fn exact(old: &Text, new: &Text) -> Self {
        Self::of(Lines::exact(old), Lines::exact(new))
    }

    fn of(old: Lines, new: Lines) -> Self {
        let hunks = align(&old, &new);
        let vast =
            hunks.iter().map(|hunk| hunk.old.len() + hunk.new.len()).sum::<usize>() > CHANGED_LINES_MAX;
        Self {
            hunks,
            vast,
            old,
            new,
            regions: OnceCell::new(),
            sites: OnceCell::new(),
            balances: OnceCell::new(),
            moves: OnceCell::new(),
        }
    }

    pub fn is_long(&self) -> bool {
        self.old.text.is_long() || self.new.text.is_long()
    }

    /// Whether a line that it keeps may end otherwise than it did.
    pub fn changes_endings(&self) -> bool {
        let (old, new) = (&self.old, &self.new);
        let starts =
            std::iter::once((0, 0)).chain(self.hunks.iter().map(|hunk| (hunk.old.end, hunk.new.end)));
        let ends = self.hunks.iter().map(|hunk| hunk.old.start).chain([old.len()]);
        let differs = |((start, new_start), end): ((usize, usize), usize)| {
            let (was, is) = (old.raw(&(start..end)), new.raw(&(new_start..new_start + end - start)));
            common_prefix(was, is) < was.len().max(is.len())
        };
        (old.text.has_cr() || new.text.has_cr()) && starts.zip(ends).any(differs)
    }

    /// The [`balance`] of each hunk.
    pub fn balances(&self) -> &[u64] {
        let of = |hunk: &Hunk| balance(self.old.each(&hunk.old), self.new.each(&hunk.new));
        self.balances.get_or_init(|| self.hunks.iter().map(of).collect())
    }

    pub fn moves(&self) -> &[Move] {
        self.moves.get_or_init(|| moves(self))
    }

    pub fn regions(&self) -> &[Region] {
        self.regions.get_or_init(|| regions(self, usize::MAX))
    }

    pub fn hunks_of(&self, region: &Region) -> &[Hunk] {
        &self.hunks[region.hunks.clone()]
    }

    /// The regions that overlap or touch these old lines.
    pub fn regions_near(&self, old: &Span) -> &[Region] {
        near(self.regions(), old)
    }

    /// As [`Self::regions_near`], but without the lines that lie between the two ends of a far move.
    pub fn sites_near(&self, old: &Span) -> &[Region] {
        near(self.sites.get_or_init(|| regions(self, NEAR_MOVE_LINES)), old)
    }

    /// The hunks that change any of these old lines, or put lines between them.
    pub fn hunks_in_old(&self, old: &Span) -> &[Hunk] {
        self.hunks_in(old, |hunk| &hunk.old)
    }

    pub fn hunks_in_new(&self, new: &Span) -> &[Hunk] {
        self.hunks_in(new, |hunk| &hunk.new)
    }

    fn hunks_in(&self, lines: &Span, side: impl Fn(&Hunk) -> &Span) -> &[Hunk] {
        let hunks = &self.hunks[self.hunks.partition_point(|hunk| side(hunk).end <= lines.start)..];
        &hunks[..hunks.partition_point(|hunk| side(hunk).start < lines.end)]
    }

    /// Where an old line is now. For a changed line, the nearest place in what replaced it.
    pub fn new_line(&self, old: usize) -> usize {
        let index = self.hunks.partition_point(|hunk| hunk.old.start <= old);
        match index.checked_sub(1).map(|index| &self.hunks[index]) {
            None => old,
            Some(hunk) if old < hunk.old.end => hunk.new.end.min(hunk.new.start + (old - hunk.old.start)),
            Some(hunk) => hunk.new.end + (old - hunk.old.end),
        }
    }

    /// Where a new line was, unless it was added.
    pub fn old_line(&self, new: usize) -> Option<usize> {
        let index = self.hunks.partition_point(|hunk| hunk.new.start <= new);
        let Some(hunk) = index.checked_sub(1).map(|index| &self.hunks[index]) else { return Some(new) };
        new.checked_sub(hunk.new.end).map(|past| hunk.old.end + past)
    }

    /// Each added line, with its number.
    pub fn added(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.hunks.iter().flat_map(|hunk| hunk.new.clone()).map(|line| (line, self.new.get(line)))
    }

    pub fn removed(&self) -> impl Iterator<Item = &[u8]> {
        self.hunks.iter().flat_map(|hunk| self.old.each(&hunk.old))
    }
}

/// Diffs that lead to one version. Planning, noting and committing a change mostly need the same one.
pub(crate) struct DiffsTo {
    pub text: Text,
    made: RefCell<Vec<Rc<Diff>>>,
}

impl DiffsTo {
    pub fn new(text: &Text) -> Self {
        Self { text: text.clone(), made: RefCell::default() }
    }

    pub fn since(&self, old: &Text) -> Rc<Diff> {
        let mut made = self.made.borrow_mut();
        made.iter().find(|diff| diff.old.text == *old).cloned().unwrap_or_else(|| {
            let diff = Rc::new(Diff::new(old, &self.text));
            made.push(diff.clone());
            diff
        })
    }
}
