//! Which results an objective reads, and which direction is the good one for them.

use benchfold_events::{
    Better, Capacity, MetricResult, Objective, Reduce, ScenarioSpec, glob_matches,
};

use super::target;
use crate::metric::is_coarse;
use crate::strategy::capacity_test;

pub(crate) fn metric_of(objective: &Objective) -> &str {
    objective.metric.as_deref().unwrap_or(&objective.name)
}

pub(crate) fn reads(objective: &Objective, result: &MetricResult) -> bool {
    match objective.query {
        Some(_) => result.step.is_empty() && result.metric == objective.name,
        None => {
            (result.step.is_empty() || objective.step.iter().all(|it| *it == result.step))
                && glob_matches(metric_of(objective), &result.metric)
        }
    }
}

/// The good direction that an objective states, or that its target shows.
pub(crate) fn direction_of(objective: &Objective) -> Option<Better> {
    objective.better.or(target::direction(&objective.target))
}

/// The good direction of a result, if the Scenario or the parser tells it.
pub fn good_direction(spec: &ScenarioSpec, result: &MetricResult) -> Option<Better> {
    let objectives = spec.analysis.iter().flat_map(|it| &it.objectives);
    let objectives = || objectives.clone().filter(|it| reads(it, result));
    let best = spec.best.as_ref();
    let best = best.filter(|it| it.step == result.step && it.metric == result.metric);
    (objectives().find_map(|it| it.better))
        .or(result.better)
        .or(best.map(|it| it.better))
        .or_else(|| objectives().find_map(|it| target::direction(&it.target)))
}

/// By how much two samples of a metric may differ in truth, although they are equal.
pub fn resolution(spec: Option<&ScenarioSpec>, metric: &str, base: &[f64], head: &[f64]) -> f64 {
    match spec.and_then(|it| it.capacity.as_ref()) {
        Some(capacity) if metric == Capacity::METRIC => {
            let level = Reduce::Min.of(base).unwrap_or(0.0);
            capacity_test(capacity).uncertainty_at(level.max(capacity.from))
        }
        _ => f64::from(is_coarse(metric, base.iter().chain(head).copied())),
    }
}
