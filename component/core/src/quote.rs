//! Makes text that an agent chose safe to put inside a line of ours, in a prompt or on a terminal.

use shoal_wire::sessions::Author;

const LABEL_CHARS_MAX: usize = 120;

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

/// A title or purpose in quotation marks that it cannot close, cut to a line's length.
pub fn label(text: &str) -> String {
    match text.char_indices().nth(LABEL_CHARS_MAX) {
        Some((cut, _)) => format!("\"{}…\"", text[..cut].escape_debug()),
        None => format!("\"{}\"", text.escape_debug()),
    }
    .replace("\\'", "'")
}

pub fn author(author: &Author) -> String {
    let id = inline(&author.session);
    match &author.title {
        Some(title) => format!("session {id} ({})", label(title)),
        None => format!("session {id}"),
    }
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
