use shoal_views::Change;
use shoal_wire::Code;

use crate::checkout::*;

#[test]
fn an_edit_needs_a_read_by_the_same_reader() {
    let mut c = Checkout::read_by_a("one\n");
    let text = refused(c.edit("B", "one", "ONE"), Code::FsNotObserved);
    assert_eq!(text, "cannot modify \"f.txt\": file has not been read — read the file, then retry");
    c.file = None;
    assert_eq!(refused(c.edit("A", "one", "ONE"), Code::FsNotFound), "cannot edit \"f.txt\": not found");
}

#[test]
fn absent_or_repeated_text_is_refused_in_the_hosts_words() {
    let mut c = Checkout::read_by_a("one\ntwo\ntwo\n");
    assert_eq!(
        refused(c.edit("A", "One", "1"), Code::FsEditNotFound),
        "old_string was not found in \"f.txt\""
    );
    assert!(
        refused(c.edit("A", "two", "2"), Code::FsAmbiguousEdit).starts_with("old_string matched 2 times")
    );
    refused(c.edit("A", "", "2"), Code::InvalidArgument);
}

#[test]
fn a_conflict_shows_the_text_and_the_next_edit_lands_without_a_reread() {
    let mut c = Checkout::read_by_a(&numbered(20));
    c.replace("line 7.", "line 7. by B");
    let text = conflict(c.edit("A", "line 7.", "line 7. by A"));
    assert!(text.contains("session B") && text.contains("\n7: line 7. by B\n"), "{text}");
    c.edit("A", "line 7. by B", "line 7. by B and A").unwrap();
    assert_eq!(c.content(), numbered(20).replace("line 7.", "line 7. by B and A"));
}

#[test]
fn a_conflict_is_not_known_within_its_own_step() {
    let mut c = Checkout::read_by_a("x = 1\n");
    c.save("x = 12\n");
    let edit = Change::Edit { old: "x = 1", new: "x = 5", replace_all: false };
    conflict(c.change_in_step("A", edit));
    conflict(c.change_in_step("A", edit));
}

#[test]
fn edits_of_adjacent_lines_all_land_at_the_first_try() {
    let mut c = Checkout::new("A 0\nB 0\nC 0\nD 0\n");
    for round in 0..20 {
        for reader in ["A", "B", "C", "D"].into_iter().filter(|_| round % 3 == 0) {
            c.read(reader);
        }
        for reader in ["C", "A", "D", "B"] {
            c.edit(reader, &format!("{reader} {round}"), &format!("{reader} {}", round + 1)).unwrap();
        }
    }
    assert_eq!(c.content(), "A 20\nB 20\nC 20\nD 20\n");
}

#[test]
fn an_edit_lands_after_a_rewrite_with_the_same_bytes_or_a_reformat_elsewhere() {
    let mut c = Checkout::read_by_a(&numbered(9));
    c.save(&numbered(9));
    assert!(!c.edit("A", "line 1.", "first").unwrap().merged());
    c.replace("line 8.\n", "line\n  8.\n");
    c.views.require_reread("A", PATH);
    c.edit("A", "line 2.", "second").unwrap();
    assert!(c.content().starts_with("first\nsecond\n") && c.content().contains("line\n  8.\n"));
}

#[test]
fn an_edit_never_follows_its_text_to_another_place() {
    for reread in [None, Some((1, 2)), Some((25, 10))] {
        let mut c = Checkout::new(&numbered(40));
        c.window("A", 5, 10);
        c.replace("line 9.", "changed");
        c.replace("line 30.", "line 9.");
        if let Some((first, count)) = reread {
            c.window("A", first, count);
        }
        let text = conflict(c.edit("A", "line 9.", "mine"));
        assert!(text.contains("\n9: changed\n") && text.contains("\n30: line 9.\n"), "{text}");
        c.edit("A", "line 9.", "mine").unwrap();
    }
}

#[test]
fn an_edit_conflicts_when_another_added_a_second_match() {
    let mut c = Checkout::read_by_a(&numbered(20));
    c.replace("line 18.", "line 2.");
    assert!(conflict(c.edit("A", "line 2.", "mine")).contains("\n18: line 2.\n"));
}

#[test]
fn a_body_that_moved_to_a_new_function_conflicts() {
    let body = "    first();\n    second();\n    third();\n";
    let (before, after) =
        (format!("fn a() {{\n{body}}}\n"), format!("fn b() {{\n{body}}}\n\nfn a() {{\n    b();\n}}\n"));
    let mut c = Checkout::read_by_a(&before);
    c.save(&after);
    conflict(c.write("A", &before.replace("second", "other")));
    let mut c = Checkout::read_by_a(&before);
    c.save(&after);
    conflict(c.edit("A", "second", "other"));
}

#[test]
fn a_move_across_the_place_conflicts_even_if_that_line_was_seen_at_two_places() {
    let mut c = Checkout::read_by_a(&numbered(20));
    c.replace("line 2.\n", "");
    c.replace("line 10.\n", "line 2.\nline 10.\n");
    c.window("A", 9, 3);
    c.replace("line 2.\n", "");
    c.replace("line 18.\n", "line 2.\nline 18.\n");
    conflict(c.edit("A", "line 11.", "mine"));
}

#[test]
fn a_tie_between_alignments_conflicts() {
    let mut c = Checkout::read_by_a("top\nrun()\n}\nend\n");
    c.save("top\nother()\n}\nrun()\nend\n");
    conflict(c.edit("A", "run()", "run(1)"));
}

#[test]
fn a_change_to_one_of_two_equal_lines_conflicts_when_another_removed_either() {
    let mut c = Checkout::read_by_a("top\nstep()\nstep()\nend\n");
    c.save("top\nstep()\nend\n");
    conflict(c.write("A", "top\nstep(1)\nstep()\nend\n"));
    let mut c = Checkout::read_by_a("top\nstep()\nstep()\nend\n");
    c.save("top\nstep()\nend\n");
    conflict(c.edit("A", "top\nstep()", "top\nstep(1)"));
}

#[test]
fn text_that_was_not_shown_need_only_be_unique_in_the_file() {
    let mut c = Checkout::new(&numbered(40));
    c.window("A", 1, 3);
    c.replace("line 30.", "found by grep");
    c.edit("A", "found by grep", "mine").unwrap();
    c.replace("line 35.", "line 20.");
    refused(c.edit("A", "line 20.", "mine"), Code::FsAmbiguousEdit);
}

#[test]
fn a_read_in_the_same_step_allows_an_edit_but_no_write() {
    let mut c = Checkout::new("one\ntwo\n");
    c.read_in_step("A", 1, 9);
    refused(c.change_in_step("A", Change::Write { content: &text("ONE\n") }), Code::ReadRequired);
    c.edit("A", "two", "TWO").unwrap();
    c.write("A", "ONE\nTWO\n").unwrap();
    assert_eq!(c.content(), "ONE\nTWO\n");
}

#[test]
fn several_edits_in_one_step_build_on_each_other() {
    let mut c = Checkout::read_by_a("one\ntwo\nthree\n");
    c.replace("three", "3");
    for (old, new) in [("one", "uno"), ("uno\ntwo", "uno\ndos")] {
        c.change_in_step("A", Change::Edit { old, new, replace_all: false }).unwrap();
    }
    assert_eq!(c.content(), "uno\ndos\n3\n");
}

#[test]
fn replace_all_conflicts_with_a_match_that_another_added() {
    for reread in [false, true] {
        let mut c = Checkout::new(&format!("old\nold\n{}", numbered(20)));
        c.window("A", 1, 3);
        c.replace("line 15.", "old too");
        if reread {
            c.window("A", 1, 3);
        }
        assert!(conflict(c.edit_all("A", "old", "new")).contains("17: old too"));
        c.replace("line 5.", "unrelated");
        c.edit_all("A", "old", "new").unwrap();
        assert_eq!(c.content().matches("new").count(), 3);
    }
}

#[test]
fn the_same_edit_from_both_sides_applies_once() {
    for (old, new) in [("use a;\n", "use a;\nuse b;\n"), ("main", "start"), ("use a;\n", "")] {
        let before = "use a;\n\nfn main() {}\n";
        let mut c = Checkout::read_by_a(before);
        c.replace(old, new);
        let plan = c.edit("A", old, new).unwrap();
        assert!(
            plan.splices.is_empty() && plan.note(&c.cx).unwrap().contains("same change was already there")
        );
        let more = c.content() + "// more\n";
        assert!(!c.write("A", &more).unwrap().merged(), "the change is now part of A's base");
    }
}

#[test]
fn different_insertions_at_one_boundary_conflict() {
    let mut c = Checkout::read_by_a("one\ntwo\n");
    c.save("one\ntheirs\ntwo\n");
    conflict(c.write("A", "one\nmine\ntwo\n"));
    let mut c = Checkout::read_by_a("one\ntwo\n");
    c.save("one\ntheirs\ntwo\n");
    conflict(c.edit("A", "one\n", "one\nmine\n"));
    c.edit("A", "one\n", "one\nmine\n").unwrap();
}

#[test]
fn the_same_function_added_at_two_places_conflicts() {
    let add = |after: &str| numbered(30).replace(after, &format!("{after}fn helper() {{\n}}\n"));
    for attempt in 0..3 {
        let mut c = Checkout::new(&numbered(30));
        c.window("A", 1, if attempt == 2 { 5 } else { 30 });
        c.save(&add("line 25.\n"));
        c.window("A", 1, 5);
        let text = conflict(match attempt {
            0 => c.write("A", &add("line 2.\n")),
            _ => c.edit("A", "line 2.\n", "line 2.\nfn helper() {\n}\n"),
        });
        assert!(text.contains("26: fn helper() {"), "{text}");
    }
}

#[test]
fn a_deletion_conflicts_until_the_others_change_has_been_seen() {
    let mut c = Checkout::read_by_a(&numbered(20));
    c.replace("line 15.", "theirs");
    c.window("A", 1, 3);
    let text = conflict(c.change("A", Change::Delete));
    assert!(text.contains("session B") && text.contains("15: theirs"));
    assert!(c.change("A", Change::Delete).unwrap().result.is_none());
    assert!(c.views.paths("A").is_empty() && c.views.latest(PATH).is_none());
}

#[test]
fn a_deletion_conflicts_with_a_change_outside_every_window() {
    for theirs in ["theirs\n", ""] {
        let mut c = Checkout::new(&numbered(20));
        c.window("A", 1, 3);
        c.replace("line 15.\n", theirs);
        c.window("A", 1, 3);
        conflict(c.change("A", Change::Delete));
        c.read("A");
        c.change("A", Change::Delete).unwrap();
    }
}
