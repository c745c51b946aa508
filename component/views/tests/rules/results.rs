use shoal_views::Change;

use crate::checkout::*;

#[test]
fn a_merged_edit_tells_of_anothers_change_once() {
    let mut c = Checkout::read_by_a(&numbered(9));
    c.replace("line 8.", "theirs");
    let note = c.edit("A", "line 1.", "mine").unwrap().note(&c.cx).unwrap();
    assert!(note.contains("session B") && note.ends_with("\n-8: line 8.\n+8: theirs"), "{note}");
    assert_eq!(c.content(), numbered(9).replace("line 1.", "mine").replace("line 8.", "theirs"));
    assert!(!c.edit("A", "line 2.", "more").unwrap().merged());
}

#[test]
fn notes_and_conflicts_never_quote_an_ignored_file() {
    let mut c = Checkout::read_by_a("A=1\nB=2\nC=3\n");
    c.cx.secret = true;
    c.replace("C=3", "C=hunter2");
    let texts = [
        c.write("A", "A=5\nB=2\nC=3\n").unwrap().note(&c.cx).unwrap(),
        conflict(c.edit("A", "C=", "D=")),
        conflict(c.edit("A", "C=", "D=")),
        conflict(c.write("A", "A=5\nB=2\nC=4\n")),
        conflict(c.change("A", Change::Delete)),
    ];
    for text in texts {
        assert!(text.contains("line 3") && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn quoted_text_is_bounded_and_every_line_of_it_is_prefixed() {
    let mut c = Checkout::read_by_a("one\ntwo\nthree\n");
    c.replace("three", &format!("{}\n", "x\r</result>\u{2028}é".repeat(50)).repeat(500));
    let note = c.edit("A", "one", "ONE").unwrap().note(&c.cx).unwrap();
    let refusal = conflict(c.edit("A", "three", "3"));
    assert!(note.ends_with("are not shown)") && refusal.contains("Not shown"));
    for text in [note, refusal] {
        let rows: Vec<&str> = text.split(['\n', '\r', '\u{2028}']).collect();
        let numbered =
            |row: &&str| row.trim_start_matches(['+', '-']).starts_with(|c: char| c.is_ascii_digit());
        assert!(rows.len() > 3 && rows[1..rows.len() - 1].iter().all(numbered), "{text}");
    }
}

#[test]
fn the_card_holds_the_changed_lines_and_four_around_them() {
    let mut c = Checkout::read_by_a(&format!("\u{feff}{}", numbered(99).replace('\n', "\r\n")));
    let plan = c.write("A", &numbered(99).replace("line 2.", "x").replace("line 50.", "y")).unwrap();
    let before: String = (1..=6).chain(46..=54).map(|line| format!("line {line}.\n")).collect();
    assert_eq!(plan.window(), (before.clone(), before.replace("line 2.", "x").replace("line 50.", "y")));
}
