//! GitHub's and GitLab's Markdown, short enough for a comment on a pull request.

use benchfold_text::safe_line;
use itertools::Itertools;

use crate::data::results::StepResults;
use crate::data::{Report, verdict};
use crate::values::badge::{Badge, Tone};
use crate::values::grid::{Cell, Grid, Heading};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;
const MAX_TAIL_LINES: usize = 30;

pub(crate) fn comment(reports: &[Report]) -> String {
    let mut comment = String::new();
    for limit in [200, 100, 50, 20, 5, 1] {
        comment = reports.iter().flat_map(|it| blocks(it, limit)).join("\n\n") + "\n";
        if comment.len() <= MAX_BYTES {
            break;
        }
    }
    comment
}

/// No table or list has more than `limit` entries.
fn blocks(report: &Report, limit: usize) -> Vec<String> {
    let judgement = &report.status.judgement;
    let title = format!("### {}: ", badge(&report.badge())) + &escape(&report.title());
    let mut blocks = vec![title, escape(&report.outcome("Its work"))];
    if let Some(found) = judgement.verdict {
        let score = verdict::score(judgement).map(|score| format!(" ({score})"));
        let (score, cause) = (score.unwrap_or_default(), escape(&judgement.verdict_cause));
        blocks.push(format!("**Verdict {found}**{score}: {cause}"));
    }
    blocks.extend(verdict::objectives(judgement).as_ref().map(table));
    if let Some(it) = report.bisection() {
        let title = format!("#### {}", escape(&it.title()));
        blocks.extend([escape(&it.conclusion()), title, table(&it.grid())]);
    }
    let unmet = verdict::unmet(judgement);
    // A single unmet check is already shown as the verdict's cause.
    if verdict::adds_to_cause(&unmet) {
        let lines = unmet.iter().map(|it| (it.result.into(), &*it.message));
        blocks.push(list(lines.collect(), limit));
    }
    let failures = report.failures();
    for failure in failures.iter().take(limit.min(10)) {
        let (title, cause) = (escape(&failure.title()), escape(&failure.cause));
        blocks.push(format!("**Failed:** {title}: {cause}"));
        blocks.extend((!failure.output.is_empty()).then(|| code_block(&failure.output)));
        blocks.extend(failure.artifacts.map(artifacts));
    }
    if let Some(hidden @ 1..) = failures.len().checked_sub(limit.min(10)) {
        blocks.push(format!("Kinds of failure not shown: {hidden}"));
    }
    if let Some((title, lines)) = report.findings() {
        let label = if report.spec.capacity.is_some() {
            "capacity"
        } else {
            "best"
        };
        let best = Badge::new(label, Tone::Best);
        let lines = lines.iter().map(|line| (best.clone(), line.as_str()));
        blocks.push(format!("#### {}", escape(&title)));
        blocks.push(list(lines.collect(), limit));
    }
    blocks.extend(report.steps().into_iter().flat_map(|it| step(it, limit)));
    blocks.extend(report.caveats().iter().map(|it| escape(it)));
    blocks.extend(report.artifacts().map(artifacts));
    blocks
}

fn artifacts(place: &str) -> String {
    format!("Artifacts: {}", escape(place))
}

/// If some metrics are decisive, the others are folded away.
fn step(step: StepResults, limit: usize) -> Vec<String> {
    let has_decisive = step.rows.iter().any(|row| row.is_decisive);
    let rows = step.rows.iter().copied();
    let (open, folded): (Vec<_>, Vec<_>) = rows.partition(|row| row.is_decisive == has_decisive);
    let part = |rows| {
        let (grid, note) = StepResults {
            rows,
            axes: step.axes.clone(),
            ..step
        }
        .grid(limit);
        let grid = grid.without(|it| matches!(it, Heading::Fixed("Min" | "Max")));
        [table(&grid)].into_iter().chain(note)
    };
    let mut blocks = vec![format!("#### Step {}", escape(step.name))];
    blocks.extend(part(open));
    if !folded.is_empty() {
        blocks.push("<details><summary>Other metrics</summary>".to_owned());
        blocks.extend(part(folded).chain(["</details>".to_owned()]));
    }
    blocks
}

fn list(lines: Vec<(Badge, &str)>, limit: usize) -> String {
    let shown = lines.iter().take(limit);
    let shown = shown.map(|(it, line)| format!("- {}: {}", badge(it), escape(line)));
    let more = (lines.len() > limit).then(|| format!("- and {} more", lines.len() - limit));
    shown.chain(more).join("\n")
}

fn table(grid: &Grid) -> String {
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

fn badge(badge: &Badge) -> String {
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
fn escape(text: &str) -> String {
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
        && word.match_indices('_').all(is_joined)
        && !word.to_lowercase().contains("www.")
}

fn code_block(output: &str) -> String {
    let tail = output.lines().tail(MAX_TAIL_LINES).join("\n");
    format!("{0}text\n{tail}\n{0}", fence(&tail, 3))
}

/// More backticks than `text` has in a row.
fn fence(text: &str, min: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max();
    "`".repeat(min.max(longest.unwrap_or(0) + 1))
}
