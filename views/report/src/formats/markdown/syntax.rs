//! Lists, tables and code, in which users' text stays text.

use benchfold_text::safe_line;
use itertools::Itertools;

use crate::values::badge::{Badge, Tone};
use crate::values::grid::{Cell, Grid};

const MAX_TAIL_LINES: usize = 30;

pub(super) fn list(lines: Vec<(Badge, &str)>, limit: usize) -> String {
    let shown = lines.iter().take(limit);
    let shown = shown.map(|(it, line)| format!("- {}: {}", badge(it), escape(line)));
    let more = (lines.len() > limit).then(|| format!("- and {} more", lines.len() - limit));
    shown.chain(more).join("\n")
}

pub(super) fn table(grid: &Grid) -> String {
    fn line(cells: impl Iterator<Item = String>) -> String {
        // Parsers disagree on a backslash before an escaped bar, so the two are kept apart.
        let escape_bars = |cell: String| cell.replace("\\|", "\\\u{200b}|").replace('|', "\\|");
        format!("| {} |", cells.map(escape_bars).join(" | "))
    }
    let sides = (0..grid.headings.len()).map(|column| match grid.is_numeric(column) {
        true => "--:".to_owned(),
        false => ":--".to_owned(),
    });
    let cell = |cell: &Cell| match cell {
        Cell::Badge(it) => badge(it),
        other => escape(other.as_str()),
    };
    let headings = line(grid.headings.iter().map(|it| escape(it.as_str())));
    let rows = grid.rows.iter().map(|row| line(row.iter().map(cell)));
    [headings, line(sides)].into_iter().chain(rows).join("\n")
}

pub(super) fn badge(badge: &Badge) -> String {
    let sign = match badge.tone {
        Tone::Good => "✅ ",
        Tone::Warning => "⚠️ ",
        Tone::Bad => "❌ ",
        Tone::InProgress => "⏳ ",
        Tone::Best => "⭐ ",
        Tone::Neutral => "",
    };
    format!("{sign}{}", badge.label)
}

/// Puts each word that could be markup, a link, an emoji or a mention into a code span. Backslashes
/// are not enough: GitHub and GitLab find mentions and links in the rendered text.
pub fn escape(text: &str) -> String {
    let word = |word: &str| match needs_no_escape(word) {
        true => word.to_owned(),
        false if word.contains('`') => format!("{0} {word} {0}", fence(word, 1)),
        false => format!("`{word}`"),
    };
    safe_line(text).split(' ').map(word).join(" ")
}

fn needs_no_escape(word: &str) -> bool {
    let is_harmless = |c: char| !c.is_ascii_punctuation() || "%'()+,-./;=_".contains(c);
    // An underscore between two letters means nothing.
    let is_joined = |(at, _)| {
        word[..at].ends_with(char::is_alphanumeric)
            && word[at + 1..].starts_with(char::is_alphanumeric)
    };
    word.trim_end_matches(':').chars().all(is_harmless)
        // At the start of a line, GitLab would carry out a word such as `/merge`.
        && !word.starts_with('/')
        && word.match_indices('_').all(is_joined)
        && !word.to_lowercase().contains("www.")
}

pub(super) fn code_block(output: &str) -> String {
    let tail = output.lines().tail(MAX_TAIL_LINES).join("\n");
    format!("{0}text\n{tail}\n{0}", fence(&tail, 3))
}

/// More backticks than `text` has in a row.
fn fence(text: &str, min: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max();
    "`".repeat(min.max(longest.unwrap_or(0) + 1))
}
