//! GitHub's and GitLab's Markdown, short enough for a comment on a pull request.

pub(super) mod syntax;

use std::cmp::Reverse;

use benchfold_events::Comparison;

use crate::data::results::{Row, StepResults};
use crate::data::{Report, verdict};
use crate::values::badge::{Badge, Tone};
use crate::values::grid::Heading;
use syntax::{badge, code_block, escape, list, table};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;
/// What stands outside the folds, of one step's rows and of the failures.
const MAX_OPEN_ROWS: usize = 20;
const MAX_FAILURES: usize = 10;
const CUT: &str = "The rest does not fit into a comment.";

pub(crate) fn comment(reports: &[Report]) -> String {
    let steps = Vec::from_iter(reports.iter().map(Report::steps));
    let mut all = Vec::new();
    for limit in [200, 100, 50, 20, 5, 1] {
        all = Vec::from_iter(
            reports
                .iter()
                .zip(&steps)
                .flat_map(|it| blocks(it.0, it.1, limit)),
        );
        if all.iter().map(|it| it.len() + 2).sum::<usize>() <= MAX_BYTES {
            break;
        }
    }
    let (count, mut size) = (all.len(), 0);
    all.retain(|it| {
        size += it.len() + 2;
        size <= MAX_BYTES
    });
    all.extend((all.len() < count).then(|| CUT.to_owned()));
    all.join("\n\n") + "\n"
}

/// The verdict, the failures and what changed, and then the rest in folds. No table or list has more
/// than `limit` entries.
fn blocks(report: &Report, steps: &[StepResults], limit: usize) -> Vec<String> {
    let judgement = &report.status.judgement;
    let title = format!("### {}: ", badge(&report.badge())) + &escape(&report.title());
    let mut blocks = vec![title];
    if let Some(found) = judgement.verdict {
        let score = verdict::score(judgement).map(|score| format!(" ({score})"));
        let (score, cause) = (score.unwrap_or_default(), escape(&judgement.verdict_cause));
        blocks.push(format!("**Verdict {found}**{score}: {cause}"));
    }
    let bisection = report.bisection();
    blocks.extend(bisection.iter().map(|it| escape(&it.conclusion())));
    blocks.extend(changes(steps, limit.min(MAX_OPEN_ROWS)));
    if let Some((title, lines)) = report.findings() {
        let label = report.spec.capacity.as_ref().map_or("best", |_| "capacity");
        let best = Badge::new(label, Tone::Best);
        let lines = lines.iter().map(|line| (best.clone(), line.as_str()));
        blocks.push(format!("#### {}", escape(&title)));
        blocks.push(list(lines.collect(), limit.min(MAX_OPEN_ROWS)));
    }
    blocks.push(escape(&report.outcome("Its work")));
    match failures(report, limit.min(MAX_FAILURES)) {
        all if report.expects_failures() => blocks.extend(fold("Trials that failed", all)),
        all => blocks.extend(all),
    }
    blocks.extend(report.caveats().iter().map(|it| escape(it)));

    let objectives = verdict::objectives(judgement, &report.objectives);
    let mut checks = Vec::from_iter(objectives.as_ref().map(table));
    let unmet = verdict::unmet(judgement);
    // A single unmet check is already shown as the verdict's cause.
    if verdict::adds_to_cause(&unmet) {
        let lines = unmet.iter().map(|it| (it.result.into(), &*it.message));
        checks.push(list(lines.collect(), limit));
    }
    blocks.extend(fold("Objectives", checks));
    let candidates = bisection.iter().map(|it| table(&it.grid()));
    blocks.extend(fold("Candidates", candidates.collect()));
    let tables = steps.iter().flat_map(|step| {
        let (grid, note) = step.grid(limit);
        let grid = grid.without(|it| is_extreme(it, step));
        itertools::chain(
            [format!("#### Step {}", escape(step.name)), table(&grid)],
            note,
        )
    });
    let rows = || steps.iter().flat_map(|it| &it.rows);
    // With nothing to compare or to judge, the results are all that it has to say.
    match rows().count() <= MAX_OPEN_ROWS && !rows().any(is_compared) {
        true => blocks.extend(tables),
        false => blocks.extend(fold("All results", tables.collect())),
    }
    let origin = report.provenance().into_iter().take(limit);
    let origin = origin
        .map(|it| escape(&it))
        .chain(report.artifacts().map(artifacts));
    blocks.extend(fold("Nodes, images and disruptions", origin.collect()));
    blocks
}

fn is_compared(row: &Row) -> bool {
    row.base.is_some() || row.change.is_some() || row.grade.is_some()
}

fn is_extreme(heading: &Heading, step: &StepResults) -> bool {
    let shown = step.selection.statistic.title();
    matches!(heading, Heading::Fixed(title @ ("Min" | "Max")) if *title != shown)
}

/// The results that are not met, that improved, or that moved far without an objective to judge them.
fn changes(steps: &[StepResults], limit: usize) -> Vec<String> {
    let has_changed = |row: &&Row| match row.change.and_then(|it| it.finding) {
        _ if row.unmet().is_some() => true,
        Some(finding) => finding != Comparison::Unchanged,
        None => row.large_change().is_some(),
    };
    let (mut blocks, mut quiet) = (Vec::new(), 0);
    for step in steps {
        let mut rows = Vec::from_iter(step.rows.iter().filter(has_changed).copied());
        quiet += step.rows.iter().filter(|it| is_compared(it)).count() - rows.len();
        if rows.is_empty() {
            continue;
        }
        rows.sort_by_key(|it| Reverse(it.severity()));
        let is_detail =
            |it: &Heading| matches!(it, Heading::Fixed("N" | "95% CI" | "Noise" | "Detects"));
        let grid = step.list(&rows[..rows.len().min(limit)]);
        blocks.push(format!("#### What changed in step {}", escape(step.name)));
        blocks.push(table(
            &grid.without(|it| is_extreme(it, step) || is_detail(it)),
        ));
        blocks.extend((rows.len() > limit).then(|| format!("And {} more.", rows.len() - limit)));
    }
    match (blocks.is_empty(), quiet) {
        (_, 0) => {}
        (true, _) => blocks.push(format!(
            "Nothing stands out in these metrics. Results compared or checked: {quiet}."
        )),
        (false, _) => blocks.push(format!(
            "Other results, in which nothing stands out: {quiet}."
        )),
    }
    blocks
}

fn failures(report: &Report, limit: usize) -> Vec<String> {
    let (failures, mut blocks) = (report.failures(), Vec::new());
    for failure in failures.iter().take(limit) {
        let (title, cause) = (escape(&failure.title()), escape(&failure.cause));
        blocks.push(format!("**Failed:** {title}: {cause}"));
        blocks.extend((!failure.output.is_empty()).then(|| code_block(&failure.output)));
        blocks.extend(failure.artifacts.map(artifacts));
    }
    if let Some(hidden @ 1..) = failures.len().checked_sub(limit) {
        blocks.push(format!("Kinds of failure not shown: {hidden}"));
    }
    blocks
}

fn fold(summary: &str, blocks: Vec<String>) -> Option<String> {
    let content = Some(blocks.join("\n\n")).filter(|it| !it.is_empty())?;
    Some(format!(
        "<details><summary>{summary}</summary>\n\n{content}\n\n</details>"
    ))
}

fn artifacts(place: &str) -> String {
    format!("Artifacts: {}", escape(place))
}
