use shoal_views::{Views, reapply, survives};
use shoal_wire::Code;

use crate::checkout::*;

#[test]
fn past_the_memory_bound_the_oldest_view_needs_a_reread() {
    let mut c = Checkout::new(&numbered(1000));
    c.views = Views::with_limit(30_000);
    c.read("A");
    c.read("B");
    assert!(c.views.bytes() < 15_000, "the readers share one text");
    for other in ["g", "h", "i"] {
        c.views.saw_whole("B", other, &text(&numbered(1000)));
    }
    assert!(c.views.bytes() <= 30_000);
    refused(c.write("A", "new\n"), Code::FsNotObserved);
    c.views.end_reader("B");
    assert_eq!(c.views.bytes(), 0);
}

#[test]
fn the_view_in_use_stays_whatever_the_bound() {
    let mut c = Checkout::new("one\n");
    c.views = Views::with_limit(0);
    c.read("A");
    c.edit("A", "one", "two").unwrap();
    c.write("A", "three\n").unwrap();
    assert_eq!(c.views.latest(PATH), Some(text("three\n")));
    assert_eq!(c.views.last_seen("A", PATH), Some(text("three\n")));
}

#[test]
fn a_result_past_the_size_limit_is_refused() {
    let mut c = Checkout::read_by_a(&"x\n".repeat(1000));
    refused(c.edit_all("A", "x", &"y".repeat(100_000)), Code::PayloadTooLarge);
}

#[test]
fn more_changes_than_one_request_holds_are_joined() {
    let mut c = Checkout::read_by_a(&numbered(12_000));
    c.edit_all("A", "line", "row").unwrap();
    assert_eq!(c.content(), numbered(12_000).replace("line", "row"));
}

#[test]
fn a_rewrite_too_tangled_to_align_succeeds_alone_and_conflicts_with_another() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut tangle = || (0..8000).map(|_| format!("{}\n", rng.u8(..8))).collect::<String>();
    let (first, second) = (tangle(), tangle());
    let mut c = Checkout::read_by_a(&first);
    c.read("B");
    c.write("A", &second).unwrap();
    assert_eq!(c.content(), second);
    conflict(c.write("B", &format!("{}mine\n{}", &first[..8000], &first[8000..])));
}

#[test]
fn a_vast_change_is_one_place_and_still_tells_what_survives() {
    let (before, after) = ("first\nold\nlast\n", "first\nmine\nlast\n");
    let grown = |content: &str| format!("{content}{}", "\n".repeat(500_001));
    let mut c = Checkout::read_by_a(before);
    c.save(&grown(before));
    conflict(c.write("A", after));
    assert!(survives(&text(before), &text(after), &text(&grown(after))));
    assert!(!survives(&text(before), &text(after), &text(&grown(before))));
}

/// Just too many lines to be compared.
fn long(first: &str, ending: &str, last: &str) -> String {
    format!("{first}{ending}{0}middle{ending}{0}{last}{ending}", ending.repeat(500_000))
}

#[test]
fn a_long_file_is_changed_alone_and_needs_a_reread_after_anothers_change() {
    let mut c = Checkout::new(&long("one", "\n", "last"));
    c.window("A", 1, 3);
    c.edit("A", "one", "two").unwrap();
    c.edit("A", "two", "three").unwrap();
    c.replace("last", "theirs");
    assert!(refused(c.edit("A", "three", "four"), Code::ReadRequired).contains("1000000 lines"));
    c.window("A", 1, 3);
    c.edit("A", "three", "four").unwrap();
    c.replace("theirs", "again");
    c.window("A", 1, 3);
    c.edit("A", "four", "five").unwrap();
    assert!(c.content() == long("five", "\n", "again"));
}

#[test]
fn an_edit_that_makes_a_shared_file_long_lands_after_one_reread() {
    let mut c = Checkout::read_by_a("one\n\nlast\n");
    c.replace("last", "theirs");
    c.read("A");
    let grown = "\n".repeat(1_000_001);
    refused(c.edit("A", "one", &grown), Code::ReadRequired);
    c.read("A");
    c.edit("A", "one", &grown).unwrap();
}

#[test]
fn a_write_keeps_a_long_files_endings_or_is_refused() {
    let mut c = Checkout::new(&long("\u{feff}one", "\r\n", "last"));
    c.views.saw_whole("A", PATH, c.file.as_ref().unwrap());
    c.write("A", &long("two", "\n", "last")).unwrap();
    assert!(c.content() == long("\u{feff}two", "\r\n", "last"));

    c.replace("middle\r", "middle");
    c.views.saw_whole("A", PATH, c.file.as_ref().unwrap());
    refused(c.write("A", &long("three", "\n", "last")), Code::PayloadTooLarge);
}

#[test]
fn work_in_a_long_file_is_judged_and_restored_beside_a_later_change() {
    let [from, to, later, both] = [("old", "last"), ("mine", "last"), ("old", "theirs"), ("mine", "theirs")]
        .map(|(first, last)| text(&long(first, "\n", last)));
    assert!(survives(&from, &to, &both) && !survives(&from, &to, &later));
    assert_eq!(reapply(&from, &to, &later).result, both);
    let emptied = text("");
    assert_eq!(reapply(&to, &emptied, &to).result, emptied);
    let left_out = reapply(&to, &emptied, &both);
    assert!(left_out.result == both && !left_out.overlaps.is_empty());
}

#[test]
fn the_card_of_a_large_file_holds_only_the_first_passages() {
    let content = format!("mark\n{}", "unchanged line\n".repeat(20)).repeat(4_000);
    let (before, after) = Checkout::read_by_a(&content).edit_all("A", "mark", "sign").unwrap().window();
    assert!((400..=500).contains(&before.lines().count()) && after == before.replace("mark", "sign"));
}

#[test]
fn a_hash_taken_in_slices_is_that_of_the_whole() {
    for bytes in [0, 1 << 20, (2 << 20) + 1] {
        let whole = text(&numbered(200_000)[..bytes]);
        assert_eq!(whole.hash_slice().is_some(), bytes <= 1 << 20);
        assert_eq!(whole.hash(), shoal_wire::Hash::of(whole.as_bytes()));
    }
}
