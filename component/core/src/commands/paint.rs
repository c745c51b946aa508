//! The look of command output.

use serde::Serialize;

use crate::api::commands::Style;

#[derive(Clone, Copy)]
pub enum Ink {
    Heading = 1,
    Faint = 2,
    Bad = 31,
    Good = 32,
    Notable = 33,
}

pub fn paint(style: Style, ink: Ink, text: &str) -> String {
    match style {
        Style::Colour => format!("\x1b[{}m{text}\x1b[0m", ink as u8),
        Style::Plain | Style::Json => text.into(),
    }
}

/// One line of JSON. Controls that JSON allows raw are escaped too, since it may be shown on a terminal.
pub fn json(value: &impl Serialize) -> String {
    let mut line = String::new();
    for character in serde_json::to_string(value).expect("reports serialize").chars() {
        match character.is_control() {
            true => line.push_str(&format!("\\u{:04x}", u32::from(character))),
            false => line.push(character),
        }
    }
    line + "\n"
}

/// Such as "5m ago".
pub fn age(now_unix_ms: u64, then_unix_ms: u64) -> String {
    match now_unix_ms.saturating_sub(then_unix_ms) / 1000 {
        seconds @ ..60 => format!("{seconds}s ago"),
        seconds @ ..3600 => format!("{}m ago", seconds / 60),
        seconds @ ..172_800 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

/// The name that a wire enum has in JSON.
pub fn word(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("names serialize").replace('"', "").replace('_', " ")
}
