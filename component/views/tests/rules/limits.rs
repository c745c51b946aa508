use shoal_views::{Views, survives};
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
