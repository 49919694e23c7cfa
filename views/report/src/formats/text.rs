//! The report for a terminal: results, the best cell, failures and the verdict.

use benchfold_events::{Grade, Judgement, Objective};
use benchfold_text::safe_line;
use console::{StyledObject, style, truncate_str};
use itertools::Itertools;

use crate::data::results::{Judged, by_step};
use crate::data::view::Selection;
use crate::data::{Report, findings, verdict};
use crate::terminal::layout::{LINE_WIDTH, fit_table, wrap};
use crate::values::badge::{Badge, Tone};

const MAX_ROWS: usize = 200;
const MAX_CAUSES: usize = 8;
const MAX_FAILURES: usize = 5;
const MAX_TAIL_LINES: usize = 15;

pub(crate) fn summary(report: &Report) -> String {
    let status = &report.status;
    let mut parts = selected_sections(report.judged(), &report.selection);
    let bisection = report.bisection();
    parts.extend((bisection.iter()).map(|it| section(&it.title(), vec![fit_table(it.grid())])));
    let provenance = report.provenance();
    parts.extend((!provenance.is_empty()).then(|| provenance.iter().map(|it| wrap(it)).join("\n")));
    parts.extend(
        report
            .caveats()
            .iter()
            .map(|it| style(wrap(it)).yellow().to_string()),
    );
    parts.extend(
        report
            .artifacts()
            .map(|it| format!("Artifacts: {}", safe_line(it))),
    );
    parts.extend(outcome_sections(report));
    parts.extend(verdict_section(&status.judgement, &report.objectives));
    parts.extend(bisection.map(|it| {
        coloured(&it.conclusion(), report.badge())
            .bold()
            .to_string()
    }));
    format!("\n{}\n", parts.join("\n\n"))
}

/// The failures, and how the work ended.
pub fn outcome_sections(report: &Report) -> Vec<String> {
    let outcome = coloured(&report.outcome(&report.title()), report.status.common.phase);
    [failures(report), vec![outcome.to_string()]].concat()
}

/// A table for each step, and the best cells or the capacities.
pub fn result_sections(judged: Judged) -> Vec<String> {
    selected_sections(judged, &Selection::default())
}

fn selected_sections(judged: Judged, selection: &Selection) -> Vec<String> {
    let (mut parts, spec) = (Vec::new(), judged.spec);
    for step in by_step(judged, selection) {
        let (grid, note) = match spec.is_adaptive() {
            true => step.decisive_grid(MAX_ROWS),
            false => step.grid(MAX_ROWS),
        };
        let lines = [fit_table(grid)]
            .into_iter()
            .chain(note.map(|it| wrap(&it)))
            .collect();
        parts.push(section(&format!("Step {}", step.name), lines));
    }
    if let Some((title, lines)) = findings(spec, judged.summary, judged.judgement) {
        parts.push(section(&title, lines.iter().map(|it| wrap(it)).collect()));
    }
    parts
}

/// A row for each objective, then all that is not met, then the verdict.
pub fn verdict_section(judgement: &Judgement, objectives: &[Objective]) -> Option<String> {
    let found = judgement.verdict?;
    let mut lines = Vec::from_iter(verdict::objectives(judgement, objectives).map(fit_table));
    let unmet = verdict::unmet(judgement);
    let causes = unmet.iter().take(MAX_CAUSES);
    lines.extend(causes.map(|check| wrap(&format!("{}: {}", check.result, check.message))));
    if let Some(hidden @ 1..) = unmet.len().checked_sub(MAX_CAUSES) {
        lines.push(format!("and {hidden} more; -o json gives all"));
    }
    let mut line = format!("Verdict {found}");
    line.extend(verdict::score(judgement).map(|score| format!(" ({score})")));
    if unmet.iter().all(|it| it.result == Grade::Info) {
        line += &format!(": {}", judgement.verdict_cause);
    }
    line.extend((judgement.unmeasured).then_some(": the work is broken, as it lacks a metric"));
    lines.push(coloured(&line, found).bold().to_string());
    Some(lines.join("\n"))
}

fn section(title: &str, lines: Vec<String>) -> String {
    format!("{}\n{}", style(wrap(title)).cyan().bold(), lines.join("\n"))
}

fn coloured(text: &str, badge: impl Into<Badge>) -> StyledObject<String> {
    match badge.into().tone {
        Tone::Good => style(wrap(text)).green(),
        Tone::Bad => style(wrap(text)).red(),
        _ => style(wrap(text)).yellow(),
    }
}

fn failures(report: &Report) -> Vec<String> {
    let failures = report.failures();
    let shown = failures.iter().take(MAX_FAILURES).map(|failure| {
        let title = style(wrap(&format!("Failed: {}", failure.title())));
        let (cause, output) = (wrap(&failure.cause), tail(&failure.output));
        let artifacts = failure
            .artifacts
            .map(|it| format!("\nArtifacts: {}", safe_line(it)));
        format!(
            "{}\n{cause}{output}{}",
            title.red().bold(),
            artifacts.unwrap_or_default()
        )
    });
    let mut parts: Vec<_> = shown.collect();
    if let Some(hidden @ 1..) = failures.len().checked_sub(MAX_FAILURES) {
        parts.push(format!("Kinds of failure not shown: {hidden}"));
    }
    parts
}

/// Long lines are folded rather than cut: the cause is often at the end of one.
fn tail(output: &str) -> String {
    let mut lines = Vec::new();
    for mut line in output.replace('\t', "    ").lines() {
        loop {
            let (start, rest) = line.split_at(truncate_str(line, LINE_WIDTH - 4, "").len());
            lines.push(format!("\n  {} {start}", style("│").dim()));
            line = rest;
            if line.is_empty() || start.is_empty() {
                break;
            }
        }
    }
    lines[lines.len().saturating_sub(MAX_TAIL_LINES)..].concat()
}
