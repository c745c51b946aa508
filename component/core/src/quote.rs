//! Makes text that an agent chose safe to put inside a line of ours, in a prompt or on a terminal.

use std::path::Path;

use shoal_wire::sessions::Author;

const LABEL_CHARS_MAX: usize = 120;
const LIST_ITEMS_MAX: usize = 10;

/// The text on one line, with every control and invisible character spelled out.
pub fn inline(text: &str) -> String {
    // `escape_debug` also escapes quotes and backslashes, which are harmless here and common in paths.
    let mut safe = String::with_capacity(text.len());
    for piece in text.split_inclusive(['"', '\'', '\\']) {
        let body = piece.trim_end_matches(['"', '\'', '\\']);
        safe.extend(body.escape_debug());
        safe.push_str(&piece[body.len()..]);
    }
    safe
}

/// As [`inline`], for a line of a file, which keeps its tabs.
pub fn source_line(line: &str) -> String {
    Vec::from_iter(line.split('\t').map(inline)).join("\t")
}

/// A title or purpose in quotation marks that it cannot close, cut to a line's length.
pub fn label(text: &str) -> String {
    match text.char_indices().nth(LABEL_CHARS_MAX) {
        Some((cut, _)) => format!("\"{}…\"", text[..cut].escape_debug()),
        None => format!("\"{}\"", text.escape_debug()),
    }
    .replace("\\'", "'")
}

/// A path, from `directory` if it lies below it.
pub fn path_from(directory: &str, path: &str) -> String {
    match Path::new(path).strip_prefix(directory).ok().and_then(Path::to_str) {
        Some("") => ".".into(),
        below => inline(below.unwrap_or(path)),
    }
}

/// The first few items, and how many more there are.
pub fn list(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(LIST_ITEMS_MAX).collect();
    shown.extend(Some(items.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
    shown.join(separator)
}

pub fn author(author: &Author) -> String {
    // dsh's own ids say what they are.
    let noun = if author.session.starts_with("session-") { "" } else { "session " };
    let title = author.title.as_deref().map(|title| format!(" ({})", label(title)));
    format!("{noun}{}{}", inline(&author.session), title.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agent_text_cannot_leave_its_line_or_drive_a_terminal() {
        assert_eq!(inline("a\n\x1b[2J\u{202e}b"), r"a\n\u{1b}[2J\u{202e}b");
        assert_eq!(inline(r#"C:\it's "é" 文"#), r#"C:\it's "é" 文"#);
        assert_eq!(label("it's\") says\n"), r#""it's\") says\n""#);
        assert_eq!(label(&"文".repeat(500)).chars().count(), LABEL_CHARS_MAX + 3);
    }
}
