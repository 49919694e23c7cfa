//! A judgement's checks and objectives as reports show them, and its exit code.

use benchfold_events::{Check, Grade, Judgement, ObjectiveResult, Verdict};

use crate::Exit;
use crate::values::grid::{Cell, Grid, Heading};
use crate::values::quantity::{Quantity, interval, percent};

/// The exit code for a verdict. Work that lacks a metric counts as failed.
pub fn exit(judgement: &Judgement) -> Exit {
    match judgement.verdict {
        None | Some(Verdict::Pass | Verdict::Warning) => Exit::Success,
        Some(Verdict::Fail) => Exit::Finding,
        Some(Verdict::Inconclusive) if judgement.unmeasured => Exit::Failed,
        Some(Verdict::Inconclusive) => Exit::Inconclusive,
    }
}

/// An objective's checks, worst first.
pub(crate) fn checks(objective: &ObjectiveResult) -> impl Iterator<Item = &Check> {
    std::iter::once(&objective.worst).chain(objective.checks.iter().skip(1))
}

/// The checks that did not pass, worst first. The list may end with informational ones.
pub(crate) fn unmet(judgement: &Judgement) -> Vec<&Check> {
    let all = judgement.objectives.iter().flat_map(checks);
    let is_unmet = |it: &&Check| it.result != Grade::Pass && !it.message.is_empty();
    let mut unmet = Vec::from_iter(all.filter(is_unmet));
    unmet.sort_by_key(|check| std::cmp::Reverse(check.result));
    unmet
}

pub(crate) fn adds_to_cause(unmet: &[&Check]) -> bool {
    unmet.len() > 1 || unmet.iter().any(|it| it.result == Grade::Info)
}

/// As in `score 1 of 2`.
pub(crate) fn score(judgement: &Judgement) -> Option<String> {
    let (score, maximum) = judgement.score.zip(judgement.maximum_score)?;
    Some(format!("score {score} of {maximum}"))
}

pub(crate) fn objectives(judgement: &Judgement) -> Option<Grid> {
    let headings = [
        "Objective",
        "Result",
        "Value",
        "Change",
        "Interval",
        "Checks",
    ];
    let row = |objective: &ObjectiveResult| {
        let (worst, checks) = (&objective.worst, objective.checks.len());
        vec![
            Cell::text(Some(&objective.name)),
            Cell::badge(Some(worst.result)),
            Cell::number(worst.value.map(|it| Quantity::new(it, &worst.unit))),
            Cell::number(worst.change.map(percent)),
            Cell::number(worst.low.zip(worst.high).map(interval)),
            Cell::number((checks > 1).then_some(checks)),
        ]
    };
    let rows = Vec::from_iter(judgement.objectives.iter().map(row));
    (!rows.is_empty()).then(|| Grid::new(headings.map(Heading::Fixed).into(), rows))
}
