use std::process::Command;

use shoal_views::{changed_lines, patch, reapply, survives};
use shoal_wire::Splice;

use crate::checkout::*;

#[test]
fn an_undo_takes_back_only_its_own_lines_and_reports_overlaps() {
    let before = numbered(9);
    let after = before.replace("line 2.", "mine").replace("line 7.", "also mine");
    let current = text(&after.replace("line 3.", "theirs").replace("also mine", "ours"));
    let undo = reapply(&text(&after), &text(&before), &current);
    assert_eq!(undo.result.display(), before.replace("line 3.", "theirs").replace("line 7.", "ours"));
    assert_eq!((undo.changed, undo.overlaps), (true, vec![7..=7]));
    let published =
        Splice::pieces(&undo.splices, current.as_bytes(), undo.inserted.as_bytes()).unwrap().concat();
    assert_eq!(published, undo.result.as_bytes());
    assert!(!reapply(&text(&after), &text(&before), &undo.result).changed);
}

#[test]
fn a_change_survives_moves_and_neighbours_but_not_a_revert() {
    let from = numbered(9);
    let to = from.replace("line 2.", "mine").replace("line 7.\n", "");
    let survives_in = |current: String| survives(&text(&from), &text(&to), &text(&current));
    assert!(survives_in(to.replace("line 3.", "theirs").replace("line 8.", "theirs too")));
    assert!(survives_in(to.replace("mine\n", "") + "mine\n"));
    assert!(!survives_in(to.replace("mine", "theirs")));
    assert!(!survives_in(to.replace("line 8.", "line 7.\nline 8.")));
    assert!(!survives_in(from.clone()));
}

#[test]
fn changed_lines_are_listed_briefly() {
    let old = numbered(99);
    let new = old.replace("line 3.\nline 4.\nline 5.", "a\nb\nc").replace("line 40.", "d");
    assert_eq!(changed_lines(&text(&old), &text(&new)), "lines 3-5, 40");
    assert!(changed_lines(&text(&old), &text(&old.replace("0.", "0!"))).ends_with("70, 80 and 1 more"));
}

#[test]
fn git_applies_every_kind_of_patch() {
    let (long, changed) = (numbered(40), numbered(40).replace("line 5.", "a").replace("0.", "b"));
    let cases = [
        ("plain", Some(long.as_str()), Some(changed.as_str())),
        (" with space", Some("\u{feff}a\r\nb\r\n"), Some("a\r\nb\nc")),
        ("名前 \"q\"", Some("a\nb"), Some("a\nb\n")),
        ("new", None, Some("a\n")),
        ("new empty", None, Some("")),
        ("emptied", Some("a\n"), Some("")),
        ("gone", Some("a"), None),
        ("gone empty", Some(""), None),
    ];
    let cases = cases.iter().filter(|(name, ..)| cfg!(unix) || !name.contains('"'));
    let folder = tempfile::tempdir().unwrap();
    let mut all = Vec::new();
    for (name, old, new) in cases.clone() {
        old.inspect(|old| std::fs::write(folder.path().join(name), old).unwrap());
        all.extend(patch(old.map(text).as_ref(), new.map(text).as_ref(), name));
    }
    std::fs::write(folder.path().join("all.patch"), all).unwrap();
    let arguments = ["-c", "core.autocrlf=false", "apply", "--whitespace=nowarn", "all.patch"];
    assert!(Command::new("git").args(arguments).current_dir(&folder).status().unwrap().success());
    for (name, _, new) in cases {
        assert_eq!(std::fs::read_to_string(folder.path().join(name)).ok().as_deref(), *new, "{name}");
    }
}

#[test]
fn an_undo_leaves_lines_that_another_added_right_after() {
    let undone = reapply(&text("top\nmine\n"), &text("top\n"), &text("top\nmine\ntheirs\n"));
    assert_eq!(undone.result, text("top\ntheirs\n"));
    assert!(undone.overlaps.is_empty());
}
