//! Judges one cell or load while a Run goes on, for its strategy to choose by.

use benchfold_events::{Grade, MetricResult, Objective, ScenarioSpec};

use super::objective::reads;
use super::target;
use crate::strategy::is_about_capacity;

/// The excess of an objective that has no value.
const WITHOUT_VALUE: f64 = 1.0;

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
pub(crate) fn worst<'a>(
    spec: &ScenarioSpec,
    objectives: &'a [Objective],
    results: &[MetricResult],
) -> Option<(&'a Objective, f64)> {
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
        let excess = checks.map(|(check, depth)| match check.result {
            Grade::Fail => benchfold_statistics::finite(depth).max(f64::EPSILON),
            Grade::NoData => WITHOUT_VALUE,
            _ => benchfold_statistics::finite(depth).min(0.0),
        });
        (objective, excess.reduce(f64::max).unwrap_or(WITHOUT_VALUE))
    };
    (objectives.iter().rev().map(excess)).max_by(|a, b| a.1.total_cmp(&b.1))
}
