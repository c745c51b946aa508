//! The three-way merge.

use crate::align::Hunk;
use crate::diff::Diff;
use crate::lines::{is_distinctive, is_wordy};
use crate::regions::Region;
use crate::rewrite::{Builder, Rewrite};
use crate::{Map, Set, Span};

pub(crate) struct Merged {
    /// Their version, with those of my changes that could be placed.
    pub rewrite: Rewrite,
    /// Lines of their version that kept one of my changes out.
    pub overlaps: Vec<Span>,
    /// Lines of their version that one of my changes would have doubled.
    pub doubles: Vec<Span>,
    /// Their version already holds one of my changes.
    pub shared: bool,
}

impl Merged {
    pub fn is_clean(&self) -> bool {
        self.overlaps.is_empty() && self.doubles.is_empty()
    }
}

/// What to do when one side adds lines right beside a passage that the other shortened or lengthened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Beside {
    /// They may belong to a line that is gone, and no one has seen the two together.
    Doubt,
    /// For an undo or an edit, whose lines are known exactly.
    Keep,
}

/// Both diffs start from the same base.
pub(crate) fn merge(mine: &Diff, theirs: &Diff, beside: Beside) -> Merged {
    let endings_vary = mine.changes_endings();
    if (mine.is_long() || theirs.is_long()) && (mine.vast || theirs.vast || endings_vary) {
        return as_wholes(mine, theirs);
    }
    let (mut overlaps, mut doubles, mut shared) = (Vec::new(), Vec::new(), false);
    let mut placed: Vec<&Hunk> = Vec::new();
    // Whether I made all of a region of theirs. One long region may meet many of mine.
    let mut within_mine: Map<usize, bool> = Map::default();
    let novel = novel_on_both_sides(mine, theirs);
    for region in mine.regions() {
        let near = theirs.regions_near(&region.old);
        if near.iter().any(|other| is_same_change(mine, region, theirs, other)) {
            shared = true;
            continue;
        }
        let refusals = overlaps.len() + doubles.len();
        let hunks: Vec<&Hunk> =
            mine.hunks_of(region).iter().filter(|hunk| !has_twin(mine, hunk, theirs)).collect();
        shared |= hunks.len() < region.hunks.len();
        for other in near.iter().filter(|other| clashes(mine, region, theirs, other, beside)) {
            let moved = region.moved || other.moved;
            let all_twins = || theirs.hunks_of(other).iter().all(|hunk| has_twin(theirs, hunk, mine));
            if moved || !(hunks.is_empty() || *within_mine.entry(other.hunks.start).or_insert_with(all_twins))
            {
                let start = theirs.new_line(region.old.start).clamp(other.new.start, other.new.end);
                let end = theirs.new_line(region.old.end).clamp(start, other.new.end);
                overlaps.push(if other.moved || start == end { other.new.clone() } else { start..end });
            }
        }
        if !novel.is_empty() {
            let added = hunks.iter().flat_map(|hunk| mine.new.each(&hunk.new));
            doubles.extend(added.filter_map(|line| novel.get(line)).map(|&line| line..line + 1));
        }
        if overlaps.len() + doubles.len() == refusals {
            placed.extend(hunks);
        }
    }
    Merged { rewrite: apply(mine, theirs, &placed, endings_vary), overlaps, doubles, shared }
}

/// For changes that would have to be followed through too many lines: only one side may have changed.
fn as_wholes(mine: &Diff, theirs: &Diff) -> Merged {
    let (base, my_text, their_text) = (&mine.old.text, &mine.new.text, &theirs.new.text);
    let shared = my_text == their_text && my_text != base;
    let (mut rewrite, mut overlaps) = (Rewrite::unchanged(their_text), Vec::new());
    if their_text == base {
        rewrite = Rewrite::between(their_text, my_text);
    } else if my_text != base && !shared {
        overlaps.push(0..theirs.new.len());
    }
    Merged { rewrite, overlaps, doubles: Vec::new(), shared }
}

/// Whether two regions that overlap or touch cannot both be kept.
fn clashes(mine: &Diff, region: &Region, theirs: &Diff, other: &Region, beside: Beside) -> bool {
    let clash = |site: &Region, their: &Region| {
        let (my_hunks, their_hunks) = (mine.hunks_of(site), theirs.hunks_of(their));
        site.collides(their)
            || (beside == Beside::Doubt
                && (unsettles(my_hunks, their_hunks) || unsettles(their_hunks, my_hunks)))
            || add_one_line(mine, my_hunks, theirs, their_hunks)
    };
    let both = region.old.start.max(other.old.start)..region.old.end.min(other.old.end);
    if mine.vast || theirs.vast {
        true
    } else if region.moved || other.moved {
        mine.sites_near(&both)
            .iter()
            .any(|site| theirs.sites_near(&site.old).iter().any(|their| clash(site, their)))
    } else {
        clash(region, other)
    }
}

fn unsettles(growing: &[Hunk], neighbours: &[Hunk]) -> bool {
    growing.iter().any(Hunk::grows) && neighbours.iter().any(|hunk| hunk.old.len() != hunk.new.len())
}

/// Whether both add the same line. Side by side, even a short or common one is a double.
fn add_one_line(mine: &Diff, my_hunks: &[Hunk], theirs: &Diff, their_hunks: &[Hunk]) -> bool {
    let added = their_hunks.iter().flat_map(|hunk| theirs.new.each(&hunk.new));
    let added: Set<&[u8]> = added.filter(|line| is_wordy(line)).collect();
    my_hunks.iter().flat_map(|hunk| mine.new.each(&hunk.new)).any(|line| added.contains(line))
}

fn is_same_change(mine: &Diff, region: &Region, theirs: &Diff, other: &Region) -> bool {
    region.old == other.old && mine.new.each(&region.new).eq(theirs.new.each(&other.new))
}

/// Whether the other side has this very hunk. Mere space and punctuation could come or go by chance.
fn has_twin(diff: &Diff, hunk: &Hunk, other: &Diff) -> bool {
    let index = other.hunks.binary_search_by_key(&hunk.old.start, |twin| twin.old.start);
    index.map(|index| &other.hunks[index]).is_ok_and(|twin| {
        twin.old == hunk.old
            && other.new.each(&twin.new).eq(diff.new.each(&hunk.new))
            && (hunk.old.len() == hunk.new.len()
                || diff.old.each(&hunk.old).chain(diff.new.each(&hunk.new)).any(is_wordy))
    })
}

/// Distinctive lines that the base lacks and both sides add, each with a line where they put it.
fn novel_on_both_sides<'a>(mine: &Diff, theirs: &'a Diff) -> Map<&'a [u8], usize> {
    // A vast diff is one region, which clashes with any other.
    if mine.vast || theirs.vast {
        return Map::default();
    }
    let added = theirs.added().filter(|(_, line)| is_distinctive(line));
    let added: Map<&[u8], usize> = added.map(|(number, line)| (line, number)).collect();
    let both = mine.added().filter_map(|(_, line)| added.get_key_value(line));
    let mut both: Map<&[u8], usize> = both.map(|(&line, &number)| (line, number)).collect();
    if !both.is_empty() && !theirs.is_long() {
        for line in theirs.old.all() {
            both.remove(line);
        }
    }
    both
}

fn apply(mine: &Diff, theirs: &Diff, placed: &[&Hunk], endings_vary: bool) -> Rewrite {
    let (base, my_text, their_text) = (&mine.old.text, &mine.new.text, &theirs.new.text);
    let mut out = Builder::new(&theirs.new, pick(base.bom(), my_text.bom(), their_text.bom()));
    let my_ending = |line: usize| {
        let old = theirs.old_line(line).filter(|&old| mine.hunks_in_old(&(old..old + 1)).is_empty())?;
        let (was, is) = (mine.old.ending(old), mine.new.ending(mine.new_line(old)));
        (was != is && !is.is_empty() && was == theirs.new.ending(line)).then_some(is)
    };
    let keep = |out: &mut Builder, lines: Span| {
        if endings_vary {
            lines.for_each(|line| out.keep(line, my_ending(line)));
        } else {
            out.keep_all(lines);
        }
    };
    let mut next = 0;
    for hunk in placed {
        let start = theirs.new_line(hunk.old.start);
        keep(&mut out, next..start);
        let (was, is) = (mine.old.ending_near(hunk.old.start), theirs.new.ending_near(start));
        for line in hunk.new.clone() {
            let given = mine.new.ending(line);
            // Where they converted the endings, my new lines follow.
            out.add(mine.new.get(line), if given.is_empty() || given == was { is } else { given });
        }
        next = start + hunk.old.len();
    }
    keep(&mut out, next..theirs.new.len());
    out.finish(pick(
        base.lacks_final_newline(),
        my_text.lacks_final_newline(),
        their_text.lacks_final_newline(),
    ))
}

fn pick<T: PartialEq>(base: T, mine: T, theirs: T) -> T {
    if mine == base { theirs } else { mine }
}
