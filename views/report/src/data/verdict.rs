//! A judgement's checks and objectives as reports show them, and its exit code.

use benchfold_events::{Check, Grade, Judgement, Objective, ObjectiveResult, Verdict};
use benchfold_machine::{missed_bound, target_bounds};

use super::change::Change;
use crate::Exit;
use crate::values::grid::{Cell, Grid, Heading};
use crate::values::quantity::{Quantity, interval, percent, share};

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

/// The objective behind `result`, if it has a target.
pub(super) fn with_target<'a>(
    all: &'a [Objective],
    result: &ObjectiveResult,
) -> Option<&'a Objective> {
    let objective = all.iter().find(|it| it.name == result.name)?;
    target_bounds(&objective.target).next().map(|_| objective)
}

/// The bound that a check has missed and by how much, as in `above 29ms` and `1.000 ms (3.4%)`.
pub(crate) fn miss(check: &Check, objective: &Objective) -> Option<(String, String)> {
    let (region, bound) = missed_bound(&objective.target, check)?;
    let distance = (check.value? - bound).abs();
    let mut by = Quantity::new(distance, &check.unit).to_string();
    by.extend((bound != 0.0).then(|| format!(" ({})", share(distance / bound.abs()))));
    Some((region, by))
}

/// A row for each objective, with its worst check.
pub(crate) fn objectives(judgement: &Judgement, objectives: &[Objective]) -> Option<Grid> {
    let headings = [
        "Objective",
        "Result",
        "Value",
        "Missed bound",
        "By",
        "Change",
        "Interval",
        "Not met",
    ];
    let row = |result: &ObjectiveResult| {
        // A status may leave out checks that passed, so those cannot be counted.
        let (worst, unmet) = (
            &result.worst,
            checks(result).filter(|it| it.result > Grade::Pass),
        );
        let unmet = unmet.count() + result.left_out as usize;
        let (bound, by) = with_target(objectives, result)
            .and_then(|it| miss(worst, it))
            .unzip();
        let change = Change::of_check(worst);
        vec![
            Cell::text(Some(&result.name)),
            Cell::badge(Some(worst.result)),
            Cell::number(worst.value.map(|it| Quantity::new(it, &worst.unit))),
            Cell::text(bound),
            Cell::number(by),
            Cell::number(change.map(|it| percent(it.size))),
            Cell::number(change.and_then(|it| it.interval).map(interval)),
            Cell::number((unmet > 1).then_some(unmet)),
        ]
    };
    let rows = Vec::from_iter(judgement.objectives.iter().map(row));
    (!rows.is_empty()).then(|| Grid::new(headings.map(Heading::Fixed).into(), rows))
}
