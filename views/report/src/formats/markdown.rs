//! GitHub's and GitLab's Markdown, short enough for a comment on a pull request.

use benchfold_text::safe_line;

use crate::data::results::{self, StepResults};
use crate::data::{Report, verdict};
use crate::values::badge::{Mark, Tone};
use crate::values::grid::{Cell, Grid, Heading};

/// GitHub refuses a comment of more than 65,536 characters.
const MOST_BYTES: usize = 60_000;
const MOST_TAIL_LINES: usize = 30;

pub(crate) fn comment(reports: &[Report]) -> String {
    let mut comment = String::new();
    for most in [200, 100, 50, 20, 5, 1] {
        let parts = reports.iter().flat_map(|report| blocks(report, most));
        comment = Vec::from_iter(parts).join("\n\n") + "\n";
        if comment.len() <= MOST_BYTES {
            break;
        }
    }
    comment
}

/// No table or list has more than `most` entries.
fn blocks(report: &Report, most: usize) -> Vec<String> {
    let (status, judgement) = (&report.status, &report.status.judgement);
    let title = format!("### {}: {}", mark(&report.mark()), text(&report.title()));
    let mut blocks = vec![title, text(&report.outcome("Its work"))];
    if let Some(found) = judgement.verdict {
        let score = verdict::score(judgement).map(|score| format!(" ({score})"));
        let (score, cause) = (score.unwrap_or_default(), text(&judgement.verdict_cause));
        blocks.push(format!("**Verdict {found}**{score}: {cause}"));
    }
    blocks.extend(verdict::objectives(judgement).as_ref().map(table));
    let unmet = verdict::unmet(judgement);
    // A single one is the verdict's cause.
    if verdict::adds_to_cause(&unmet) {
        let lines = unmet
            .iter()
            .map(|it| (it.result.into(), it.message.as_str()));
        blocks.push(list(lines.collect(), most));
    }
    let failures = report.failures();
    for failure in failures.iter().take(most.min(10)) {
        let (title, cause) = (text(&failure.title()), text(&failure.cause));
        blocks.push(format!("**Failed:** {title}: {cause}"));
        blocks.extend((!failure.output.is_empty()).then(|| code_block(&failure.output)));
    }
    if let Some(hidden @ 1..) = failures.len().checked_sub(most.min(10)) {
        blocks.push(format!("Kinds of failure not shown: {hidden}"));
    }
    if let Some((title, lines)) = results::best(&report.spec, &status.summary) {
        let best = Mark::new("best", Tone::Best);
        let lines = lines.iter().map(|line| (best.clone(), line.as_str()));
        blocks.extend([
            format!("#### {}", text(&title)),
            list(lines.collect(), most),
        ]);
    }
    blocks.extend(report.steps().into_iter().flat_map(|it| step(it, most)));
    blocks.extend(report.caveats().map(str::to_owned));
    blocks
}

/// Where some metrics decide something, the others are folded away.
fn step(step: StepResults, most: usize) -> Vec<String> {
    let has_keys = step.rows.iter().any(|row| row.is_key);
    let rows = step.rows.iter().copied();
    let (open, folded): (Vec<_>, Vec<_>) = rows.partition(|row| row.is_key == has_keys);
    let part = |rows| {
        let (grid, note) = StepResults { rows, ..step }.grid(most);
        let grid = grid.without(|it| matches!(it, Heading::Ours("Min" | "Max")));
        [table(&grid)].into_iter().chain(note)
    };
    let mut blocks = vec![format!("#### Step {}", text(step.name))];
    blocks.extend(part(open));
    if !folded.is_empty() {
        blocks.push("<details><summary>Other metrics</summary>".to_owned());
        blocks.extend(part(folded).chain(["</details>".to_owned()]));
    }
    blocks
}

fn list(lines: Vec<(Mark, &str)>, most: usize) -> String {
    let shown = lines.iter().take(most);
    let shown = shown.map(|(it, line)| format!("- {}: {}", mark(it), text(line)));
    let more = (lines.len() > most).then(|| format!("- and {} more", lines.len() - most));
    Vec::from_iter(shown.chain(more)).join("\n")
}

fn table(grid: &Grid) -> String {
    fn line(cells: impl Iterator<Item = String>) -> String {
        // Parsers disagree on a backslash before an escaped bar, so the two are kept apart.
        let escape = |cell: String| cell.replace("\\|", "\\\u{200b}|").replace('|', "\\|");
        format!("| {} |", Vec::from_iter(cells.map(escape)).join(" | "))
    }
    let sides = (0..grid.headings.len()).map(|column| match grid.is_numeric(column) {
        true => "--:".to_owned(),
        false => ":--".to_owned(),
    });
    let cell = |cell: &Cell| match cell {
        Cell::Mark(it) => mark(it),
        other => text(other.as_str()),
    };
    let headings = line(grid.headings.iter().map(|it| text(it.as_str())));
    let rows = grid.rows.iter().map(|row| line(row.iter().map(cell)));
    Vec::from_iter([headings, line(sides)].into_iter().chain(rows)).join("\n")
}

fn mark(mark: &Mark) -> String {
    let sign = match mark.tone {
        Tone::Good => "✅ ",
        Tone::Doubtful => "⚠️ ",
        Tone::Bad => "❌ ",
        Tone::Busy => "⏳ ",
        Tone::Best => "⭐ ",
        Tone::Neutral => "",
    };
    format!("{sign}{}", mark.word)
}

/// Each word that could be markup, a link, an emoji or a mention becomes code. Backslashes would
/// not do: a forge finds mentions and links in the rendered text.
fn text(text: &str) -> String {
    let word = |word: &str| match is_plain(word) {
        true => word.to_owned(),
        false if word.contains('`') => format!("{0} {word} {0}", fence(word, 1)),
        false => format!("`{word}`"),
    };
    Vec::from_iter(safe_line(text).split(' ').map(word)).join(" ")
}

fn is_plain(word: &str) -> bool {
    let is_harmless = |c: char| !c.is_ascii_punctuation() || "%'()+,-./;=_".contains(c);
    // An underscore between two letters means nothing.
    let is_joined = |(at, _)| {
        word[..at].ends_with(char::is_alphanumeric)
            && word[at + 1..].starts_with(char::is_alphanumeric)
    };
    word.trim_end_matches(':').chars().all(is_harmless)
        && word.match_indices('_').all(is_joined)
        && !word.to_lowercase().contains("www.")
}

fn code_block(output: &str) -> String {
    let lines = Vec::from_iter(output.lines());
    let tail = lines[lines.len().saturating_sub(MOST_TAIL_LINES)..].join("\n");
    format!("{0}text\n{tail}\n{0}", fence(&tail, 3))
}

/// More backticks than `text` has in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max();
    "`".repeat(least.max(longest.unwrap_or(0) + 1))
}
