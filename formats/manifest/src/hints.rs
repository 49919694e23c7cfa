//! Hints at the usual causes of syntax errors, of which the parser reports only the symptom.

pub(super) const QUOTE_TEMPLATE: &str =
    "a value with `{{ … }}` needs quotes round it, as in \"{{ name }}\"";
pub(super) const UNUSUAL_SPACE: &str =
    "a no-break or other unusual space stands where a plain one must";

pub(super) fn is_unusual_space(c: char) -> bool {
    (c.is_whitespace() && !c.is_ascii()) || c == '\u{200b}'
}

/// A hint for an error on line `number`, from 1. The parser often notices a line or two late.
pub(super) fn for_line(text: &str, number: usize) -> Option<&'static str> {
    let mut lines = text.lines().take(number).skip(number.saturating_sub(3));
    lines.find_map(|line| {
        let is_closed = |text: &str| ["\"", "'"].map(|it| text.matches(it).count() % 2) == [0, 0];
        let outside_quotes = |mark| line.split_once(mark).is_some_and(|it| is_closed(it.0));
        if line.starts_with("```") {
            Some("remove the Markdown fence")
        } else if line.trim_start().starts_with("//") || outside_quotes(" // ") {
            Some("`//` starts no comment; YAML has `#`")
        } else if outside_quotes(" {{") || outside_quotes("={{") || outside_quotes("[{{") {
            Some(QUOTE_TEMPLATE)
        } else {
            line.contains(is_unusual_space).then_some(UNUSUAL_SPACE)
        }
    })
}
