use shoal_views::{Change, NotText, Text};

use crate::checkout::*;

#[test]
fn bytes_outside_an_edit_or_write_never_change() {
    let long = format!("one\r\n{}\r\n", "x".repeat(1900));
    let late_nul = format!("one\n{}\0\n", "x\n".repeat(5000));
    let files = [
        "one\ntwo\n",
        "one\r\ntwo\r\n",
        "one\r\ntwo\r\nthree\n",
        "one\ntwo\nthree\r\n",
        "one\r\ntwo\r\r\nthree\r\n",
        "one\rtwo",
        "\u{feff}one\r\ntwo\r\n",
        "one\r\ntwo",
        &long,
        &late_nul,
    ];
    for before in files {
        let mut c = Checkout::read_by_a(before);
        let plan = c.edit("A", "one", "ONE").unwrap();
        assert_eq!((c.content(), plan.inserted), (before.replace("one", "ONE"), text("ONE")));
        let mut c = Checkout::read_by_a(before);
        let plan = c.write("A", &text(before).display().replace("one", "ONE")).unwrap();
        assert_eq!((c.content(), plan.inserted), (before.replace("one", "ONE"), text("ONE")));
    }
}

#[test]
fn a_newline_in_an_edit_stands_for_the_files_own() {
    let long = "x".repeat(5000);
    for (before, old, new, after) in [
        ("a\r\nb\r\n", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\n"),
        ("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
        ("a\nb\r\nc\nd\r\n", "a\nb\nc\nd\n", "A\nb\nc\nD\n", "A\nb\r\nc\nD\r\n"),
        ("one\r\r\ntwo\r\n", "one", "ONE", "ONE\r\r\ntwo\r\n"),
        ("one\rtwo\r", "one", "ONE", "ONE\rtwo\r"),
        (&format!("{long}\r\na\r\n"), "a", "a\nb", &format!("{long}\r\na\r\nb\r\n")),
    ] {
        let mut c = Checkout::read_by_a(before);
        c.edit("A", old, new).unwrap();
        assert_eq!(c.content(), after);
    }
}

#[test]
fn written_lines_take_their_neighbours_ending_unless_they_bring_crlf() {
    for (before, content, after) in [
        ("a\r\nb\r\n", "top\na\nb\nend\n", "top\r\na\r\nb\r\nend\r\n"),
        ("a\nb\n", "a\r\nB\r\n", "a\r\nB\r\n"),
        ("a\r\nb", "a\nb\n", "a\r\nb\r\n"),
        ("a\r\nb\r\n", "a\nb", "a\r\nb"),
        ("\u{feff}a\n", "\u{feff}b\n", "\u{feff}b\n"),
        ("", "a\r\nb\0\n", "a\r\nb\0\n"),
    ] {
        let mut c = Checkout::read_by_a(before);
        c.write("A", content).unwrap();
        assert_eq!(c.content(), after);
    }
}

#[test]
fn a_merge_keeps_anothers_change_of_endings() {
    let mut c = Checkout::read_by_a("a\nb\nc\n");
    c.save("\u{feff}a\r\nb\r\nc");
    c.write("A", "a\nnew\nb\nc\n").unwrap();
    c.edit("A", "new\nb", "new\nB").unwrap();
    assert_eq!(c.content(), "\u{feff}a\r\nnew\r\nB\r\nc");
}

#[test]
fn text_is_what_the_hosts_read_accepts() {
    assert_eq!(Text::new(b"\xff\xfea\0".into()), Err(NotText::Utf16));
    assert_eq!(Text::new(b"a\0".into()), Err(NotText::Binary));
    assert_eq!(Text::new(b"a\ncaf\xe9\n".into()).unwrap_err().to_string(), "invalid UTF-8 text at line 2");
}

/// Short random strings of awkward pieces reach the corners that whole lines do not.
#[test]
fn awkward_text_never_panics_and_an_accepted_edit_equals_the_hosts() {
    for_seeds(500, |mut rng| {
        let mut awkward = |most: usize| -> String {
            let pieces = ["a", "b", "é", "longer", "\n", "\n", "\n", "\r\n", "\r", "\u{feff}"];
            (0..rng.usize(..=most)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
        };
        let mut c = Checkout::read_by_a(&awkward(12));
        for _ in 0..25 {
            let (old, new, choice) = (awkward(2), awkward(3), awkward(30).len());
            let before = c.file.clone().unwrap();
            let varied = c.content().replacen(&old, &new, 1);
            match choice % 7 {
                0 | 1 => c.save(&varied),
                2 => drop(c.read_in_step("A", choice / 7 % 4 + 1, choice / 7 % 5 * 3)),
                3 => drop(c.write("A", &varied)),
                4 => {
                    let (to, later) = (text(&varied), text(&awkward(12)));
                    assert_eq!(shoal_views::reapply(&before, &to, &before).result.as_bytes(), to.as_bytes());
                    shoal_views::reapply(&before, &to, &later);
                    shoal_views::survives(&before, &to, &later);
                }
                _ => {
                    let edit = Change::Edit { old: &old, new: &new, replace_all: choice % 7 == 5 };
                    if c.change("A", edit).is_ok_and(|plan| !plan.splices.is_empty()) {
                        let hosts =
                            before.display().replace(&old.replace("\r\n", "\n"), &new.replace("\r\n", "\n"));
                        let plain = |text: &str| text.replace(['\r', '\u{feff}'], "");
                        assert_eq!(plain(&c.content()), plain(&hosts));
                    }
                }
            }
        }
    });
}
