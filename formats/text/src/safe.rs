//! Users' text, made safe to show.

use std::fmt::Display;

use console::strip_ansi_codes;

/// `text` without what would drive a terminal or reorder a line. Line breaks and tabs stay.
pub fn safe(text: impl Display) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    strip_ansi_codes(&text.to_string())
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .chars()
        .filter(|&c| matches!(c, '\n' | '\t') || !(c.is_control() || reorders(c)))
        .collect()
}

/// [`safe`] text on one line.
pub fn safe_line(text: impl Display) -> String {
    safe(text).replace(['\n', '\t'], " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_drive_the_terminal() {
        let text = "\x1b[31mred\x1b[0m\x1b[2J\x07\u{9b}\u{202e}\r\nnext\rover\x1b";
        assert_eq!(safe(text), "red\nnext\nover");
        assert_eq!(safe_line("a\nb\tc"), "a b c");
    }
}
