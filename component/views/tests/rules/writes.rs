use shoal_views::Change;
use shoal_wire::Code;

use crate::checkout::*;

#[test]
fn a_stale_write_merges_with_separate_and_adjacent_changes() {
    let mut c = Checkout::read_by_a("one\ntwo\nthree\nfour\n");
    c.save("one\nTWO\nthree\nfour\nfive\n");
    let note = c.write("A", "ONE\ntwo\nTHREE\nfour\n").unwrap().note(&c.cx).unwrap();
    assert_eq!(c.content(), "ONE\nTWO\nTHREE\nfour\nfive\n");
    assert!(note.contains("session B") && note.ends_with("\n-2: two\n+2: TWO\n+5: five"), "{note}");
    c.write("A", "1\ntwo\nTHREE\nfour\n").unwrap();
    assert_eq!(c.content(), "1\nTWO\nTHREE\nfour\nfive\n");
}

#[test]
fn a_conflicting_write_conflicts_again_and_an_edit_then_lands() {
    let mut c = Checkout::read_by_a("one\ntwo\n");
    c.replace("two", "theirs");
    assert!(conflict(c.write("A", "one\nmine\n")).contains("\n2: theirs\n"));
    conflict(c.write("A", "one\nmine\n"));
    c.edit("A", "theirs", "ours").unwrap();
    // The edit has no place in what A read.
    refused(c.write("A", "ONE\ntwo\n"), Code::ReadRequired);
}

#[test]
fn a_write_needs_windows_that_cover_the_file() {
    let mut c = Checkout::new(&numbered(30));
    c.window("A", 1, 10);
    c.window("A", 21, 5);
    assert!(refused(c.write("A", "new\n"), Code::ReadRequired).contains("lines 11-20, 26-30"));
    c.edit("A", "line 2.\n", "two\nlines\n").unwrap();
    c.window("A", 12, 10);
    c.window("A", 27, 10);
    c.write("A", "new\n").unwrap();
}

#[test]
fn a_cut_line_allows_an_edit_but_no_write() {
    let long = format!("one\n{}end\n", "x".repeat(200_000));
    let mut c = Checkout::read_by_a(&long);
    assert!(refused(c.write("A", &long[..2004]), Code::ReadRequired).contains("cut line 2 short"));
    c.edit("A", "end", "END").unwrap();
    assert_eq!(c.content(), long.replace("end", "END"));
    refused(c.write("A", &long[..2004]), Code::ReadRequired);
}

#[test]
fn windows_on_different_versions_do_not_add_up() {
    for top in ["", "line 0.\nline 1.\n"] {
        let mut c = Checkout::new(&numbered(30));
        c.window("A", 1, 15);
        c.replace("line 1.\n", top);
        c.window("A", 16, 99);
        assert!(refused(c.write("A", &numbered(30)), Code::ReadRequired).contains("lines 1-15"));
    }
}

#[test]
fn only_the_readers_own_visible_reads_are_a_base() {
    let mut c = Checkout::new(&numbered(9));
    let first = c.read("A");
    refused(c.write("B", "new\n"), Code::FsNotObserved);
    c.replace("line 8.", "theirs");
    let second = c.read("A");
    c.prune("A", second);
    c.write("A", &numbered(9).replace("line 1.", "mine")).unwrap();
    assert!(c.content().starts_with("mine") && c.content().contains("theirs"));
    c.prune("A", first);
    c.prune("A", c.receipt);
    assert!(refused(c.write("A", "new\n"), Code::ReadRequired).contains("no longer in your context"));
    c.edit("A", "mine", "still mine").unwrap();
}

#[test]
fn a_pruned_window_alone_is_read_again() {
    let mut c = Checkout::new(&numbered(20));
    let top = c.window("A", 1, 10);
    c.window("A", 11, 10);
    c.prune("A", top);
    assert!(refused(c.write("A", "new\n"), Code::ReadRequired).contains("lines 1-10"));
    c.window("A", 1, 10);
    c.write("A", "new\n").unwrap();
}

#[test]
fn a_pruned_edit_ends_the_base_that_holds_it() {
    let mut c = Checkout::read_by_a("one\ntwo\n");
    c.edit("A", "one", "ONE").unwrap();
    c.prune("A", c.receipt);
    refused(c.write("A", "one\nTWO\n"), Code::ReadRequired);
}

#[test]
fn a_programs_read_is_a_base_for_that_call_alone() {
    let mut c = Checkout::new("one\ntwo\n");
    c.views.saw_whole("call 1", PATH, &text("one\ntwo\n"));
    c.replace("two", "TWO");
    c.change_in_step("call 1", Change::Write { content: &text("ONE\ntwo\n") }).unwrap();
    assert_eq!(c.content(), "ONE\nTWO\n");
    c.views.end_reader("call 1");
    refused(c.write("call 1", "new\n"), Code::FsNotObserved);
}

#[test]
fn a_partial_reread_or_a_merged_edit_leaves_the_base_alone() {
    let mut c = Checkout::read_by_a(&numbered(60));
    c.replace("line 50.", "theirs");
    c.window("A", 1, 5);
    c.edit("A", "line 10.", "edited").unwrap();
    let mine = numbered(60).replace("line 10.", "edited").replace("line 20.", "written");
    c.write("A", &mine).unwrap();
    assert_eq!(c.content(), mine.replace("line 50.", "theirs"));
}

#[test]
fn a_change_that_was_taken_back_does_not_return() {
    let mut c = Checkout::read_by_a(&numbered(9));
    c.edit("A", "line 2.", "tried").unwrap();
    c.read("B");
    c.edit("A", "tried", "line 2.").unwrap();
    c.write("B", &numbered(9).replace("line 2.", "tried").replace("line 8.", "mine")).unwrap();
    assert_eq!(c.content(), numbered(9).replace("line 8.", "mine"));
}

#[test]
fn older_text_written_after_a_reread_in_the_same_step_merges() {
    let mut c = Checkout::read_by_a(&numbered(9));
    c.replace("line 8.", "theirs");
    c.read_in_step("A", 1, 99);
    c.write("A", &numbered(9).replace("line 1.", "mine")).unwrap();
    assert_eq!(c.content(), numbered(9).replace("line 1.", "mine").replace("line 8.", "theirs"));
}

#[test]
fn older_text_written_after_an_earlier_reread_conflicts() {
    let histories: [&[(&str, &str)]; 8] = [
        &[("line 5.", "theirs")],
        &[("line 5.\n", "")],
        &[("line 5.\n", "line 5.\ntheirs\n")],
        &[("line 5.\n", "line 5.\n\n")],
        &[("line 5.\nline 6.\n", "line 6.\nline 5.\n")],
        &[("line 5.\nline 6.\nline 7.\n", "line 6.\nline 7.\nline 5.\n")],
        &[("line 5.", "theirs"), ("theirs", "reworded")],
        &[("line 5.\n", "line 5.\ntheirs\n"), ("theirs", "reworded")],
    ];
    for history in histories {
        let mut c = Checkout::read_by_a(&numbered(9));
        for (old, new) in history {
            c.replace(old, new);
            c.read("A");
        }
        println!("{history:?}");
        assert!(conflict(c.write("A", &numbered(9).replace("line 1.", "mine"))).contains("use edit"));
        conflict(c.write("A", &numbered(9).replace("line 4.", "beside it")));
        c.write("A", &c.content().replace("line 1.", "mine")).unwrap();
    }
}

#[test]
fn after_a_reread_anothers_lines_may_be_reworded_or_rewritten() {
    for content in [numbered(40).replace("line 5.\n", "line 5.\nreworded\n"), "all\nnew\n".into()] {
        let mut c = Checkout::read_by_a(&numbered(40));
        c.replace("line 5.\n", "line 5.\ntheirs\n");
        c.read("A");
        c.write("A", &content).unwrap();
    }
}

#[test]
fn writing_reverted_work_again_needs_a_reread_and_then_lands() {
    let mine = numbered(9).replace("line 2.", "mine");
    for again in [mine.clone(), mine.replace("line 8.", "more")] {
        let mut c = Checkout::read_by_a(&numbered(9));
        c.write("A", &mine).unwrap();
        c.save(&numbered(9));
        refused(c.write("A", &again), Code::ReadRequired);
        c.read("A");
        c.write("A", &again).unwrap();
        assert_eq!(c.content(), again);
    }
}

#[test]
fn content_that_equals_the_base_but_not_the_file_needs_a_reread() {
    let mut c = Checkout::read_by_a("one\n");
    assert!(c.write("A", "one\n").unwrap().splices.is_empty());
    c.save("two\n");
    refused(c.write("A", "one\n"), Code::ReadRequired);
}

#[test]
fn a_change_during_the_readers_own_command_needs_a_reread() {
    let mut c = Checkout::read_by_a(&numbered(9));
    c.replace("line 8.", "by sed");
    c.views.require_reread("A", PATH);
    refused(c.write("A", &numbered(9).replace("line 1.", "mine")), Code::ReadRequired);
    c.read("A");
    c.write("A", &c.content().replace("line 1.", "mine")).unwrap();
}

#[test]
fn a_write_may_take_back_the_readers_own_command_but_not_what_came_before() {
    let mut c = Checkout::read_by_a(&numbered(9));
    c.replace("line 2.", "theirs");
    let before = c.content();
    c.replace("line 8.", "by sed");
    c.views.own_command_changed("A", PATH, &text(&before), &text(&c.content()));
    refused(c.write("A", &before), Code::ReadRequired);
    c.read("A");
    conflict(c.write("A", &numbered(9)));
    c.write("A", &before).unwrap();
}

#[test]
fn the_same_import_written_by_both_is_there_once() {
    let mut c = Checkout::read_by_a("use a;\n\nfn main() {}\n");
    c.replace("use a;\n", "use a;\nuse b;\n");
    let plan = c.write("A", "use a;\nuse b;\n\nfn start() {}\n").unwrap();
    assert!(plan.note(&c.cx).unwrap().contains("same change was already there"));
    assert_eq!(c.content(), "use a;\nuse b;\n\nfn start() {}\n");
}

#[test]
fn moving_a_line_that_another_deleted_conflicts() {
    let without = numbered(9).replace("line 2.\n", "");
    let mut c = Checkout::read_by_a(&numbered(9));
    c.save(&without);
    conflict(c.write("A", &format!("{without}line 2.\n")));
}

#[test]
fn a_write_to_a_deleted_file_is_told_so_once() {
    let mut c = Checkout::read_by_a("one\n");
    c.file = None;
    assert!(conflict(c.write("A", "")).contains("deleted or renamed by session B"));
    assert_eq!(c.write("A", "").unwrap().splices.len(), 1);
}

#[test]
fn a_create_that_finds_an_unread_file_is_refused() {
    let mut c = Checkout::read_by_a("theirs\n");
    c.views.saw_absent("A", PATH);
    refused(c.write("A", "mine\n"), Code::FsNotObserved);
}

#[test]
fn a_short_line_that_both_add_side_by_side_conflicts() {
    for (theirs, mine) in [("zip\ntar\n", "zip\n"), ("tar\nzip\n", "zip\n"), ("zip\n", "zip\ntar\n")] {
        let mut c = Checkout::read_by_a("tar\n");
        c.save(theirs);
        conflict(c.write("A", mine));
    }
}

#[test]
fn lines_added_beside_a_removed_or_reshaped_passage_conflict() {
    let continued = "name\npaths = a\n    b\n\nend\n";
    for other in ["name\n\nend\n", "name\nroots = c\n\nmore\n\nend\n"] {
        for (theirs, mine) in [(other, continued), (continued, other)] {
            let mut c = Checkout::read_by_a("name\npaths = a\n\nend\n");
            c.save(theirs);
            conflict(c.write("A", mine));
        }
    }
    // The heading is reworded, and its new section starts only after the empty line.
    let mut c = Checkout::read_by_a("draft\n\nfirst\n");
    c.save("next\n\ntheirs\n\nreleased\n\nfirst\n");
    conflict(c.write("A", "coming\n\nmine\n\ndraft\n\nfirst\n"));
}

#[test]
fn a_line_added_beside_a_reworded_one_is_kept() {
    let mut c = Checkout::read_by_a("one\ntwo\n");
    c.replace("one", "ONE");
    c.write("A", "one\nmine\ntwo\n").unwrap();
    assert_eq!(c.content(), "ONE\nmine\ntwo\n");
}

#[test]
fn a_far_move_conflicts_only_at_its_ends() {
    let base = numbered(200);
    let moved = |text: &str, to: &str| text.replace("line 5.\n", "").replace(to, &format!("{to}line 5.\n"));
    let (far, between) = (moved(&base, "line 190.\n"), base.replace("line 40.", "changed"));
    let both_ways = |one: &str, other: &str| {
        [(one, other), (other, one)].map(|(theirs, mine)| {
            let mut c = Checkout::read_by_a(&base);
            c.save(theirs);
            c.write("A", mine).map(|_| c.content()).map_err(|rejection| rejection.code)
        })
    };
    for outcome in both_ways(&far, &between) {
        assert_eq!(outcome, Ok(moved(&between, "line 190.\n")));
    }
    let clashing = [
        (&far, base.replace("line 5.\n", "")),
        (&far, base.replace("line 5.", "changed")),
        (&far, base.replace("line 190.\n", "line 190.\nadded\n")),
        (&far, moved(&base, "line 100.\n")),
        (&between, moved(&base, "line 50.\n")),
    ];
    for (one, other) in clashing {
        assert_eq!(both_ways(one, &other), [const { Err(Code::VersionConflict) }; 2]);
    }
}

#[test]
fn the_same_change_of_punctuation_applies_once_beside_anothers() {
    let mut c = Checkout::read_by_a("call(\n  old\n  ]\n)\n");
    c.save("call(\n  new\n  ]\n);\n");
    c.write("A", "call(\n  old\n  ]\n);\n").unwrap();
    assert_eq!(c.content(), "call(\n  new\n  ]\n);\n");
}
