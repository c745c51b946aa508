//! Random histories of several sessions and an outside editor, judged by an oracle that uses no diff.
//!
//! Most lines are named, and the name is their identity. The others repeat, and are identified by the named
//! lines that they stand between.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use shoal_views::{Change, Rejection};
use shoal_wire::Code;

use crate::checkout::*;

const READERS: [&str; 3] = ["A", "B", "C"];
const REPEATED: [&str; 4] = ["", "}", "    return;", "    break;"];

type Doc = Vec<String>;

fn is_named(line: &str) -> bool {
    line.starts_with('<')
}

fn position(doc: &[String], line: &str) -> Option<usize> {
    doc.iter().position(|own| own == line)
}

fn named(doc: &[String]) -> BTreeSet<&String> {
    doc.iter().filter(|line| is_named(line)).collect()
}

fn starts_of(doc: &[String], part: &[String]) -> Vec<usize> {
    (0..doc.len()).filter(|&at| doc[at..].starts_with(part)).collect()
}

/// What a model has in its context.
#[derive(Default)]
struct Model {
    /// The whole file as it knows it, and the receipts that this rests on.
    copy: Option<(Doc, Vec<u64>)>,
    /// Windows that no later result has shown again.
    windows: Vec<Doc>,
}

struct World {
    rng: Rng,
    checkout: Checkout,
    models: [Model; 3],
    /// Every line that each model's calls could have shown it.
    met: [BTreeSet<String>; 3],
    names: usize,
    repeats_in_ten: u8,
}

impl World {
    fn new(mut rng: Rng) -> Self {
        let repeats_in_ten = rng.u8(..7);
        let mut world = Self {
            rng,
            checkout: Checkout::new(""),
            models: Default::default(),
            met: Default::default(),
            names: 0,
            repeats_in_ten,
        };
        let style = world.rng.usize(..3);
        let mut content = String::from(if world.rng.u8(..4) == 0 { "\u{feff}" } else { "" });
        for line in world.fresh(24) {
            content += &(line + if [false, true, world.rng.bool()][style] { "\r\n" } else { "\n" });
        }
        world.checkout.save(&(content + if world.rng.bool() { "end\n" } else { "end" }));
        world
    }

    fn fresh(&mut self, count: usize) -> Doc {
        let line = |_| {
            self.names += 1;
            let repeats = self.rng.u8(..10) < self.repeats_in_ten;
            if repeats { REPEATED[self.rng.usize(..4)].into() } else { format!("<line {}>", self.names) }
        };
        (0..count).map(line).collect()
    }

    fn doc(&self) -> Doc {
        self.checkout.file.as_ref().unwrap().display().lines().map(String::from).collect()
    }

    /// Replaces, inserts, removes or moves a few lines. The last line stays.
    fn vary(&mut self, doc: &mut Doc, ending: &str) {
        let at = self.rng.usize(..doc.len());
        let end = (at + self.rng.usize(..4)).min(doc.len() - 1);
        let count = self.rng.usize(..4);
        if self.rng.u8(..5) == 0 {
            let block: Doc = doc.drain(at..end).collect();
            let to = self.rng.usize(..doc.len());
            doc.splice(to..to, block);
        } else {
            doc.splice(at..end, self.fresh(count).into_iter().map(|line| line + ending));
        }
    }

    fn edit_outside(&mut self) {
        let content = self.checkout.content();
        let (bom, body) = content.split_at(if content.starts_with('\u{feff}') { 3 } else { 0 });
        let mut raw: Doc = body.split_inclusive('\n').map(String::from).collect();
        self.vary(&mut raw, if body.contains('\r') { "\r\n" } else { "\n" });
        self.checkout.save(&format!("{bom}{}", raw.concat()));
    }

    /// A model that is shown lines again no longer relies on older windows that lay near them.
    fn show(&mut self, who: usize, shown: std::ops::Range<usize>) {
        let doc = self.doc();
        self.models[who].windows.retain(|window| {
            let places: Option<Vec<usize>> = named(window).iter().map(|line| position(&doc, line)).collect();
            let framed = is_named(&window[0]) && is_named(&window[window.len() - 1]);
            framed
                && places.is_some_and(|all| {
                    all.iter().all(|&at| at < shown.start) || all.iter().all(|&at| at >= shown.end)
                })
        });
        self.models[who].windows.push(doc[shown].to_vec());
    }

    fn read(&mut self, who: usize) {
        let doc = self.doc();
        if self.rng.bool() && doc.len() > 2 {
            // Never the first line, so that only the reads below make a base.
            let start = self.rng.usize(1..doc.len());
            let end = doc.len().min(start + self.rng.usize(1..10));
            self.checkout.window(READERS[who], start + 1, end - start);
            return self.show(who, start..end);
        }
        // The top comes last, for the same reason.
        let cut = self.rng.usize(1..=doc.len());
        let rest = self.checkout.window(READERS[who], cut + 1, doc.len());
        let top = self.checkout.window(READERS[who], 1, cut);
        self.models[who] = Model { copy: Some((doc.clone(), vec![rest, top])), windows: vec![doc] };
    }

    fn compact(&mut self, who: usize) {
        let oldest_kept = self.rng.u64(..=self.checkout.receipt + 1);
        let copy = &mut self.models[who].copy;
        let lost =
            copy.take_if(|(_, receipts)| receipts.iter().any(|&receipt| receipt < oldest_kept)).is_some();
        self.checkout.views.retain_receipts(READERS[who], &|receipt| !lost && receipt >= oldest_kept);
    }

    fn edit(&mut self, who: usize) -> Option<bool> {
        let index = self.rng.choice(0..self.models[who].windows.len())?;
        let window = self.models[who].windows[index].clone();
        let at = self.rng.usize(..window.len());
        let old = window[at..window.len().min(at + self.rng.usize(1..4))].to_vec();
        if old.concat().is_empty() || old.iter().any(|line| line == "end") {
            return None;
        }
        let mut new = old.clone();
        let (from, count) = (self.rng.usize(..=old.len()), self.rng.usize(..3));
        new.splice(from..self.rng.usize(from..=old.len()), self.fresh(count));
        let join = |lines: &Doc| lines.iter().map(|line| format!("{line}\n")).collect::<String>();
        // Text that starts with an empty line could match at the end of any line.
        if new == old || old[0].is_empty() {
            return None;
        }
        let (before, raw) = (self.doc(), self.checkout.content());
        let plan = match self.checkout.edit(READERS[who], &join(&old), &join(&new)) {
            Ok(plan) => plan,
            Err(rejection) => {
                self.check_progress(who, &rejection, &join(&old));
                self.models[who].windows.clear();
                return Some(false);
            }
        };
        let after = self.doc();
        let case = format!("{window:?}\n{old:?} -> {new:?}\n{before:?}\n{after:?}");
        if plan.splices.is_empty() {
            assert!(named(&new).is_subset(&named(&old)), "new lines were dropped: {case}");
            assert!(named(&old).difference(&named(&new)).all(|line| !after.contains(line)), "{case}");
            self.models[who].windows.clear();
        } else {
            let landed = starts_of(&before, &old)[0];
            assert_eq!(after, [&before[..landed], &new, &before[landed + old.len()..]].concat(), "{case}");
            let same_side = |(seen, line): (usize, &String)| {
                !is_named(line) || position(&before, line).is_none_or(|now| (now < landed) == (seen < at))
            };
            assert!(window.iter().enumerate().all(same_side), "it landed elsewhere: {case}");
            let edited = [&window[..at], &new, &window[at + old.len()..]].concat();
            let windows = &mut self.models[who].windows;
            windows.retain(|other| other != &window && !other.iter().any(|line| old.contains(line)));
            windows.extend(Some(edited).filter(|window| !window.is_empty()));
        }
        self.check_bytes(&raw, &old);
        self.follow_edit(who, &old, &new);
        Some(plan.merged())
    }

    /// Once a changed place is shown in full, an edit of the same named lines, or of a new line in it, meets no other.
    fn check_progress(&self, who: usize, rejection: &Rejection, old: &str) {
        if rejection.code != Code::VersionConflict
            || ["Not shown", "just added"].iter().any(|words| rejection.text.contains(words))
        {
            return;
        }
        let quoted = rejection.text.lines().filter_map(|row| Some(row.split_once(": ")?.1));
        let Checkout { views, file, cx, .. } = &self.checkout;
        for old in quoted
            .filter(|&line| is_named(line) && !self.met[who].contains(line))
            .chain(Some(old).filter(|old| old.lines().any(is_named)))
        {
            let edit = Change::Edit { old, new: &old.replace(|c| c != '\n', "#"), replace_all: false };
            if let Err(again) = views.plan(READERS[who], PATH, file.as_ref(), &edit, cx) {
                assert_ne!(again.code, Code::VersionConflict, "{old:?}\n{}\n{}", rejection.text, again.text);
            }
        }
    }

    /// A model that cannot tell where its edit goes in its copy reads the file again.
    fn follow_edit(&mut self, who: usize, old: &Doc, new: &Doc) {
        let Some((copy, receipts)) = &mut self.models[who].copy else { return };
        if let (&[at], false) = (starts_of(copy, old).as_slice(), named(old).is_empty()) {
            copy.splice(at..at + old.len(), new.clone());
            receipts.push(self.checkout.receipt);
        } else {
            self.models[who].copy = None;
            self.checkout.views.require_reread(READERS[who], PATH);
        }
    }

    fn write(&mut self, who: usize) -> Option<bool> {
        let Some((base, _)) = self.models[who].copy.clone() else {
            self.checkout.write(READERS[who], "blind\n").expect_err("a write with no base was accepted");
            return None;
        };
        let mut mine = base.clone();
        for _ in 0..self.rng.usize(1..3) {
            self.vary(&mut mine, "");
        }
        let (theirs, raw) = (self.doc(), self.checkout.content());
        let content = mine.join("\n") + if raw.ends_with('\n') { "\n" } else { "" };
        let Ok(plan) = self.checkout.write(READERS[who], &content) else {
            self.models[who].windows.clear();
            return Some(false);
        };
        check_merge(&base, &mine, &theirs, &self.doc());
        let order = |doc: &Doc| {
            doc.iter()
                .filter(|line| is_named(line) && base.contains(line) && mine.contains(line))
                .cloned()
                .collect::<Doc>()
        };
        let filler = |doc: &Doc| doc.iter().any(|line| !is_named(line) && line != "end");
        // A line that moved past others is new at its place, and takes the ending there.
        let may_have_moved = order(&base) != order(&mine) || filler(&base);
        self.check_bytes(
            &raw,
            if may_have_moved && raw.matches('\r').count() % raw.matches('\n').count().max(1) != 0 {
                &mine
            } else {
                &[]
            },
        );
        self.models[who] =
            Model { copy: Some((mine.clone(), vec![self.checkout.receipt])), windows: vec![mine] };
        Some(plan.merged())
    }

    /// The BOM, the last newline and the ending of each named line are as they were.
    fn check_bytes(&self, before: &str, touched: &[String]) {
        let after = self.checkout.content();
        assert_eq!(before.starts_with('\u{feff}'), after.starts_with('\u{feff}'));
        assert_eq!(before.ends_with('\n'), after.ends_with('\n'));
        for line in before.trim_start_matches('\u{feff}').split_inclusive('\n').filter(|line| is_named(line))
        {
            let name = line.trim_end().to_string();
            assert!(
                touched.contains(&name) || after.contains(line) || !after.contains(&name),
                "{before:?}\n{after:?}"
            );
        }
    }
}

/// Every change of both sides is in the result, once.
fn check_merge(base: &Doc, mine: &Doc, theirs: &Doc, result: &Doc) {
    let case = format!("\nbase   {base:?}\nmine   {mine:?}\ntheirs {theirs:?}\nresult {result:?}");
    let wanted = mine.iter().chain(theirs).filter(|line| is_named(line));
    let wanted = wanted.filter(|line| !base.contains(line) || (mine.contains(line) && theirs.contains(line)));
    assert_eq!(named(result), wanted.collect(), "{case}");
    assert_eq!(named(result).len(), result.iter().filter(|line| is_named(line)).count(), "{case}");

    let places = |line: &str| [base, mine, theirs].map(|doc| position(doc, line));
    let kept: Vec<(usize, [Option<usize>; 3])> = result
        .iter()
        .enumerate()
        .filter(|(_, line)| is_named(line))
        .map(|(at, line)| (at, places(line)))
        .collect();
    for (index, (_, first)) in kept.iter().enumerate() {
        for (_, second) in &kept[index + 1..] {
            let order = match [0, 1, 2].map(|doc| Some(first[doc]? < second[doc]?)) {
                [Some(base), Some(mine), Some(theirs)] => {
                    if mine == base {
                        theirs
                    } else {
                        mine
                    }
                }
                [None, Some(only), None] | [None, None, Some(only)] => only,
                _ => true,
            };
            assert!(order, "lines are out of order: {case}");
        }
    }
    for pair in kept.windows(2) {
        let between = |doc: usize| [base, mine, theirs][doc].get(pair[0].1[doc]? + 1..pair[1].1[doc]?);
        let gaps = [0, 1, 2].map(|doc| between(doc).filter(|gap| named(gap).is_empty()));
        let gap = &result[pair[0].0 + 1..pair[1].0];
        match gaps {
            [Some(base), Some(mine), Some(theirs)] if mine == base => assert_eq!(gap, theirs, "{case}"),
            [Some(base), Some(mine), Some(theirs)] if theirs == base => assert_eq!(gap, mine, "{case}"),
            _ => {}
        }
    }
}

#[test]
fn every_call_conflicts_or_keeps_every_change_once() {
    let (calls, merges) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let count = |merged: bool| {
        calls.fetch_add(1, Relaxed);
        merges.fetch_add(usize::from(merged), Relaxed);
    };
    for_seeds(300, |rng| {
        let mut world = World::new(rng);
        for _ in 0..60 {
            let who = world.rng.usize(..READERS.len());
            let action = world.rng.u8(..16);
            match action {
                0..=4 => world.read(who),
                5 | 6 => world.edit_outside(),
                7 => world.compact(who),
                8..=12 => world.edit(who).into_iter().for_each(count),
                _ => world.write(who).into_iter().for_each(count),
            }
            if !(5..=7).contains(&action) {
                let doc = world.doc();
                world.met[who].extend(doc);
            }
        }
    });
    let (calls, merges) = (calls.into_inner(), merges.into_inner());
    println!("{merges} of {calls} calls merged");
    assert!(calls < 100 || merges * 5 > calls, "too few merges to prove anything");
}
