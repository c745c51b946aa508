//! Writes, edits and undos against a file that another has changed, judged with no diff.

use std::collections::{BTreeMap, BTreeSet};

use shoal_views::{Change, Context, Plan, Text, Views, changed_lines, patch, reapply, survives};
use shoal_wire::Splice;

const PATH: &str = "f";

/// The input is `base|mine|theirs`. It is made dense in what matters: `/` is a newline, `\` a carriage return,
/// `^` a BOM, and a capital letter a whole line that is long enough to count as distinctive.
pub fn merge(input: &[u8]) {
    let Ok(input) = str::from_utf8(input) else { return };
    let expand = |c: char| match c {
        '/' => "\n".into(),
        '\\' => "\r".into(),
        '^' => "\u{feff}".into(),
        'A'..='Z' => format!("line {c}\n"),
        other => other.to_string(),
    };
    let parts = Vec::from_iter(input.split('|').map(|part| String::from_iter(part.chars().map(expand))));
    let texts = Vec::from_iter(parts.iter().map(|part| Text::new(part.clone().into())));
    match &texts[..] {
        [Ok(base), Ok(mine), Ok(theirs)] => {
            write(base, mine, theirs);
            history(base, mine, theirs);
        }
        [Ok(base), _, _, Ok(theirs)] => edit(base, &parts[1], &parts[2], theirs),
        _ => {}
    }
}

fn source(text: &Text) -> &str {
    str::from_utf8(text.as_bytes()).expect("a result is text")
}

fn has_bom(text: &Text) -> bool {
    source(text).starts_with('\u{feff}')
}

/// Whether its lines stay the same lines wherever they go. A stray CR joins a newline that comes after it,
/// and a stray BOM that comes first is the file's.
fn is_plain(text: &Text) -> bool {
    !text.display().contains(['\r', '\u{feff}'])
}

/// Each line with its ending.
fn lines(text: &Text) -> impl Iterator<Item = &str> {
    source(text).trim_start_matches('\u{feff}').split_inclusive('\n')
}

fn bare(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

/// Without empty lines: one at the end of a file is no line if the last newline goes.
fn counts(text: &Text) -> BTreeMap<&str, isize> {
    let mut counts = BTreeMap::new();
    lines(text)
        .map(bare)
        .filter(|line| !line.is_empty())
        .for_each(|line| *counts.entry(line).or_default() += 1);
    counts
}

/// Plans a change by a reader that was shown all of `base`, and checks that the writer would get its result.
fn plan(base: &Text, current: &Text, change: Change) -> Option<(Plan, Text)> {
    let (mut views, context) = (Views::new(), Context::default());
    let shown = Vec::from_iter(base.display().split_terminator('\n').map(String::from));
    views.saw("reader", PATH, base, 1, &shown, 1);
    views.begin_request("reader");
    match views.plan("reader", PATH, Some(current), &change, &context) {
        Ok(plan) => {
            let result = plan.result.clone().expect("it is no deletion");
            assert_eq!(published(&plan.splices, current, plan.inserted.as_bytes()), source(&result));
            plan.window();
            views.commit("reader", PATH, &plan, 2);
            Some((plan, result))
        }
        Err(rejection) => {
            views.reject("reader", PATH, &rejection);
            None
        }
    }
}

fn published(splices: &[Splice], current: &Text, inserted: &[u8]) -> String {
    let pieces = Splice::pieces(splices, current.as_bytes(), inserted).expect("the splices fit");
    String::from_utf8(pieces.concat()).expect("a result is text")
}

fn is_shared(plan: &Plan) -> bool {
    plan.note(&Context { secret: true, ..Context::default() })
        .is_some_and(|note| note.contains("same change"))
}

fn write(base: &Text, mine: &Text, theirs: &Text) {
    let planned = plan(base, theirs, Change::Write { content: mine });
    if ![base, mine, theirs].into_iter().all(is_plain) {
        return;
    }
    let Some((plan, result)) = planned else {
        return assert!(base != theirs, "a write with no other change must land");
    };
    if base == theirs {
        assert_eq!(result.display(), mine.display());
    }
    assert!(has_bom(mine) || has_bom(&result) == has_bom(theirs), "the BOM changed: {result:?}");

    let all = [base, mine, theirs, &result].map(counts);
    for line in BTreeSet::from_iter(all.iter().flat_map(BTreeMap::keys)) {
        let [before, my, their, after] = all.each_ref().map(|counts| counts.get(line).copied().unwrap_or(0));
        let is_unique = before.max(my).max(their) == 1;
        if !is_shared(&plan) {
            assert_eq!(after, my + their - before, "{line:?} in {:?}", source(&result));
        }
        if is_unique && (before == 1 || line.starts_with("line")) {
            let wanted = if my == before { their } else { my };
            assert_eq!(after, wanted, "{line:?} was dropped or doubled in {:?}", source(&result));
        }
    }

    // A line before my first change keeps its bytes, unless I gave it an ending of my own.
    let untouched = lines(base).zip(lines(mine)).take_while(|(old, new)| bare(old) == bare(new));
    for (_, line) in untouched.filter(|(_, line)| !line.contains('\r')) {
        if all.iter().all(|counts| counts.get(bare(line)) == Some(&1)) {
            let [was, is] =
                [theirs, &result].map(|text| lines(text).find(|own| bare(own) == bare(line)).unwrap());
            assert!(was == is || !was.ends_with('\n') || !is.ends_with('\n'), "{was:?} became {is:?}");
        }
    }
}

fn edit(base: &Text, old: &str, new: &str, theirs: &Text) {
    if old.is_empty() || old == new {
        return;
    }
    for replace_all in [false, true] {
        let planned = plan(base, theirs, Change::Edit { old, new, replace_all });
        let Some((plan, result)) = planned.filter(|_| is_plain(theirs)) else { continue };
        if plan.splices.is_empty() || [old, new].concat().contains(['\r', '\u{feff}']) {
            continue;
        }
        let shown = theirs.display();
        assert_eq!(result.display(), shown.replace(old, new));
        assert!(replace_all || shown.matches(old).count() == 1, "the place was ambiguous");

        // Each newline that the file shows stands for one or two of its bytes.
        let (first, last) = (shown.find(old).unwrap(), shown.rfind(old).unwrap() + old.len());
        let all = Vec::from_iter(lines(theirs));
        let above = all[..shown[..first].matches('\n').count()].concat();
        let below = all.get(shown[..last].matches('\n').count() + 1..).unwrap_or_default().concat();
        let kept = String::from_iter(lines(&result));
        assert!(kept.starts_with(&above) && kept.ends_with(&below), "other bytes changed: {kept:?}");
        assert_eq!(has_bom(&result), has_bom(theirs));
    }
}

fn history(before: &Text, after: &Text, now: &Text) {
    let undone = reapply(after, before, now);
    assert_eq!(published(&undone.splices, now, undone.inserted.as_bytes()), source(&undone.result));
    assert_eq!(source(&reapply(after, before, after).result), source(before), "an undo gives the very bytes");
    assert!(!reapply(before, after, after).changed, "a change that is there is not made again");
    survives(before, after, now);
    changed_lines(before, after);
    assert_eq!(patch(Some(before), Some(after), PATH).is_empty(), before == after);
}
