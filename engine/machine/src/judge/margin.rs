//! Judges one cell or load while a Run goes on, for its strategy to choose by.

use std::cmp::Ordering;

use benchfold_events::{Grade, MetricResult, Objective, ScenarioSpec};
use benchfold_statistics::finite;

use super::objective::reads;
use super::target;
use crate::strategy::is_about_capacity;

/// Whether an objective bears on which trials are chosen: it can fail a trial's own samples.
pub fn is_steering(spec: &ScenarioSpec, objective: &Objective) -> bool {
    let is_in_trials = |name: &String| spec.steps.iter().any(|it| it.name == *name);
    (spec.capacity.is_some() || spec.best.iter().any(|it| it.within_objectives))
        && objective.target.failure.is_some()
        && objective.step.iter().all(is_in_trials)
        && !is_about_capacity(spec, objective)
}

/// The objective that `results` miss by the most, or else come nearest to missing. With it comes
/// how far they are past its bound, as a share of that. It is above 0 exactly if they miss it.
/// If they miss none, but lack a value for one, it is that one, without a number.
pub(crate) fn worst<'a>(
    spec: &ScenarioSpec,
    objectives: &'a [Objective],
    results: &[MetricResult],
) -> Option<(&'a Objective, Option<f64>)> {
    let excess = |objective: &'a Objective| {
        let mut strict = objective.clone();
        strict.target.warning = None;
        let checks = results
            .iter()
            .filter(|it| reads(objective, it))
            .filter_map(|result| {
                let step = spec.steps.iter().find(|it| it.name == result.step);
                let is_meant = objective.query.is_some()
                    || step.is_some_and(|it| !it.service || objective.step.is_some());
                is_meant
                    .then(|| target::check(&strict, result, step.and_then(|it| it.results.parser)))
            });
        let excess = checks.map(|(check, depth)| match (check.result, finite(depth)) {
            (Grade::NoData, _) => None,
            // Four decimals keep the status small.
            (Grade::Fail, depth) => Some(finite((depth * 1e4).ceil()).max(1.0) / 1e4),
            // No errors, where none are allowed, is no near miss.
            (_, 0.0) if check.value == Some(0.0) => Some(-1.0),
            (_, depth) => Some(finite((depth * 1e4).floor()).min(0.0) / 1e4),
        });
        (objective, excess.max_by(by_severity).flatten())
    };
    (objectives.iter().rev().map(excess)).max_by(|a, b| by_severity(&a.1, &b.1))
}

/// A missing value is worse than any that passes, and tells less than one that does not.
fn by_severity(a: &Option<f64>, b: &Option<f64>) -> Ordering {
    let [a, b] = [a, b].map(|it| it.unwrap_or(f64::MIN_POSITIVE));
    a.total_cmp(&b)
}
