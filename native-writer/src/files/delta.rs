//! Says one version of a file as an edit of an earlier one, so that a large file need not be sent or stored whole.
//!
//! It works on bytes and knows nothing of merging. An edit is always exact, though not always the smallest.

use memchr::memmem;
use shoal_wire::limits::SPLICES_MAX;
use shoal_wire::{Splice, common_prefix, common_suffix};

use super::Edit;

/// A smaller file costs too little to be worth the search.
pub const DELTA_WORTH_BYTES: usize = 32 << 10;

/// After a difference, this much of the old version is looked for in the new.
const PROBE_BYTES: usize = 64;
/// It is looked for this many times as far as it lies from the difference.
const REACH: usize = 16;

/// Bytes that both versions have.
#[derive(Clone, Copy)]
struct Run {
    old: usize,
    new: usize,
    len: usize,
}

/// `None`: the two have too little in common.
pub fn between(old: &[u8], new: &[u8]) -> Option<Edit> {
    let tail = common_suffix(old, new);
    let (old_head, new_head) = (&old[..old.len() - tail], &new[..new.len() - tail]);
    let mut runs = Vec::new();
    let mut next = Some((0, 0));
    while let Some((old_at, new_at)) = next.filter(|_| runs.len() < SPLICES_MAX - 1) {
        let len = common_prefix(&old_head[old_at..], &new_head[new_at..]);
        runs.push(Run { old: old_at, new: new_at, len });
        let (old_at, new_at) = (old_at + len, new_at + len);
        next =
            rejoin(&old_head[old_at..], &new_head[new_at..]).map(|(old, new)| (old_at + old, new_at + new));
    }
    runs.push(Run { old: old_head.len(), new: new_head.len(), len: tail });
    around(&runs, old.len(), new)
}

/// Where two texts that begin differently next agree. Each try looks twice as far, so the work is linear.
fn rejoin(old: &[u8], new: &[u8]) -> Option<(usize, usize)> {
    let mut skipped = PROBE_BYTES;
    loop {
        let probe = old.get(skipped..skipped + PROBE_BYTES)?;
        if let Some(found) = memmem::find(&new[..new.len().min(skipped * REACH)], probe) {
            let earlier = common_suffix(&old[..skipped], &new[..found]);
            return Some((skipped - earlier, found - earlier));
        }
        skipped *= 2;
    }
}

/// One edit that does what these did in turn, which was to make `new`. `None`: it would be too large.
pub fn composed(edits: &[Vec<Splice>], new: &[u8]) -> Option<Edit> {
    let undone = |len: usize, splice: &Splice| (len + splice.removed).checked_sub(splice.inserted);
    let old_len = edits.iter().flatten().rev().try_fold(new.len(), undone)?;
    let mut runs = vec![Run { old: 0, new: 0, len: old_len }];
    for splices in edits {
        runs = Some(surviving(&runs, splices)).filter(|runs| runs.len() < SPLICES_MAX)?;
    }
    around(&runs, old_len, new)
}

/// What is left of the runs, and where, once splices have changed the new version.
fn surviving(runs: &[Run], splices: &[Splice]) -> Vec<Run> {
    let mut left = Vec::new();
    let (mut start, mut moved_to) = (0, 0);
    for splice in splices.iter().map(Some).chain([None]) {
        let end = splice.map_or(usize::MAX, |splice| splice.at);
        let first = runs.partition_point(|run| run.new + run.len <= start);
        for run in runs[first..].iter().take_while(|run| run.new < end) {
            let (from, to) = (run.new.max(start), end.min(run.new + run.len));
            left.push(Run {
                old: run.old + (from - run.new),
                new: moved_to + (from - start),
                len: to - from,
            });
        }
        if let Some(splice) = splice {
            (start, moved_to) = (end + splice.removed, moved_to + (end - start) + splice.inserted);
        }
    }
    left
}

/// The edit that keeps just these runs, if they make up most of `new`.
fn around(runs: &[Run], old_len: usize, new: &[u8]) -> Option<Edit> {
    if runs.iter().map(|run| run.len).sum::<usize>() < new.len() / 2 {
        return None;
    }
    let mut edit = Edit { splices: Vec::new(), inserted: Vec::new() };
    let (mut old_at, mut new_at) = (0, 0);
    for run in runs.iter().chain([&Run { old: old_len, new: new.len(), len: 0 }]) {
        if (run.old, run.new) != (old_at, new_at) {
            edit.inserted.extend_from_slice(new.get(new_at..run.new)?);
            edit.splices.push(Splice { at: old_at, removed: run.old - old_at, inserted: run.new - new_at });
        }
        (old_at, new_at) = (run.old + run.len, run.new + run.len);
    }
    Some(edit)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// With few letters, probes also match in the wrong places.
    fn bytes(rng: &mut Rng, letters: u8, count: usize) -> Vec<u8> {
        (0..count).map(|_| u8::from(rng.u8(..40) == 0) * rng.u8(..letters)).collect()
    }

    fn random_edit(rng: &mut Rng, letters: u8, len: usize) -> Edit {
        let mut edit = Edit { splices: Vec::new(), inserted: Vec::new() };
        let mut from = 0;
        for _ in 0..rng.usize(..5) {
            let at = if rng.u8(..6) == 0 { [from, len][rng.usize(..2)] } else { rng.usize(from..=len) };
            let (removed, inserted) = (rng.usize(..3) * rng.usize(..90), rng.usize(..3) * rng.usize(..90));
            edit.splices.push(Splice { at, removed: removed.min(len - at), inserted });
            edit.inserted.extend(bytes(rng, letters, inserted));
            from = len.min(at + removed);
        }
        edit
    }

    #[test]
    fn an_edit_that_is_found_or_composed_gives_the_new_version() {
        for seed in 0..500 {
            let rng = &mut Rng::with_seed(seed);
            let letters = [2, 250][seed as usize % 2];
            let old = bytes(rng, letters, 8_000);
            let (mut new, mut steps) = (old.clone(), Vec::new());
            for _ in 0..rng.usize(..4) {
                let edit = random_edit(rng, letters, new.len());
                new = edit.apply(new).unwrap();
                steps.push(edit.splices);
            }
            assert!(composed(&steps, &new).unwrap().apply(old.clone()).unwrap() == new, "seed {seed}");
            let found = between(&old, &new);
            assert!(found.is_none_or(|edit| edit.apply(old).unwrap() == new), "seed {seed}");
        }
    }

    #[test]
    fn distant_changes_give_a_small_edit_and_a_rewrite_none() {
        let old: String = (0..20_000).map(|line| format!("line {line}\n")).collect();
        let added = "added\n".repeat(2_000);
        let new =
            old.replace("line 5\n", "").replace("line 9000\n", &added).replace("line 19990\n", "last\n");
        let edit = between(old.as_bytes(), new.as_bytes()).unwrap();
        assert!(edit.splices.len() == 3 && edit.inserted.len() < added.len() + 20);
        assert!(between(old.as_bytes(), old.to_uppercase().as_bytes()).is_none());
    }
}
