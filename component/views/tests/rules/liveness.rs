//! Changes to separate, distinct lines never conflict.

use crate::checkout::*;

const READERS: [&str; 3] = ["A", "B", "C"];

/// Each reader changes its own lines, which lie right beside those of the others or between fixed lines.
#[test]
fn changes_to_separate_distinct_lines_never_conflict() {
    for_seeds(100, |mut rng| {
        let fenced = rng.bool();
        let fence = |slot: usize| if fenced { format!("}}\n\nfixed {slot}\n") } else { String::new() };
        let render = |slots: &[Vec<String>]| -> String {
            slots.iter().enumerate().map(|(slot, lines)| lines.concat() + &fence(slot)).collect()
        };
        let ending = if rng.bool() { "\r\n" } else { "\n" };
        let mut slots: Vec<Vec<String>> = (0..9).map(|slot| vec![format!("<start {slot}>\n")]).collect();
        let mut c = Checkout::new(&render(&slots).replace('\n', ending));
        let mut copies = READERS.map(|reader| {
            c.read(reader);
            slots.clone()
        });
        for step in 0..50 {
            let slot = rng.usize(..slots.len());
            let (reader, copy) = (READERS[slot % 3], &mut copies[slot % 3]);
            let total = c.content().lines().count();
            match rng.u8(..8) {
                0 => {
                    c.read(reader);
                    *copy = slots.clone();
                }
                // Never the first line, so that the windows do not add up to a new base.
                1 | 2 => drop(c.window(reader, rng.usize(2..=total), rng.usize(1..9))),
                choice => {
                    let old = copy[slot].concat();
                    let count = if fenced { rng.usize(1..4) } else { 1 };
                    copy[slot] = (0..count).map(|line| format!("<step {step}, {line}>\n")).collect();
                    slots[slot] = copy[slot].clone();
                    match choice {
                        3 | 4 => c.write(reader, &render(copy)).unwrap(),
                        _ => c.edit(reader, &old, &copy[slot].concat()).unwrap(),
                    };
                    assert_eq!(c.content(), render(&slots).replace('\n', ending));
                }
            }
        }
    });
}
