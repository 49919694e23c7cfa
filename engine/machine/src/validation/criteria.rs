//! Checks objectives, and the specs of Analyses.

use std::collections::BTreeSet;

use benchfold_events::{
    AnalysisSpec, Criteria, FieldError, FieldPath, Metric, Objective, Parser, Quantity, Reduce,
    Region, ScenarioSpec, Step, glob_matches,
};

use crate::judge::objective::metric_of;
use crate::judge::region::{Operator, operators};
use crate::rules;
use crate::rules::refuse;
use crate::status::json_size;
use crate::strategy::is_about_capacity;

const MAX_OBJECTIVES: usize = 50;
const MAX_NAME_LENGTH: usize = 100;
/// The objectives are copied into a status.
const MAX_KIB: usize = 48;

/// Checks the objectives at `path`.
pub fn check_criteria(criteria: &Criteria, path: &FieldPath) -> Result<(), FieldError> {
    let objectives = path.field("objectives");
    if !(1..=MAX_OBJECTIVES).contains(&criteria.objectives.len()) {
        return Err(objectives.error(format!("needs from 1 to {MAX_OBJECTIVES} objectives")));
    }
    if json_size(criteria) > MAX_KIB * 1024 {
        return Err(objectives.error(format!("are larger than the limit of {MAX_KIB} KiB")));
    }
    let mut names = BTreeSet::new();
    for (index, objective) in criteria.objectives.iter().enumerate() {
        let path = objectives.item(index);
        let name = &objective.name;
        if !names.insert(name) {
            return refuse(&path, "name", &format!("duplicate objective `{name}`"));
        }
        check_objective(objective, &path)?;
    }
    if let Some(total) = criteria.total_score
        && !(total.warning_percentage..=100).contains(&total.pass_percentage)
    {
        let rule = "needs warningPercentage ≤ passPercentage ≤ 100";
        return refuse(path, "totalScore", rule);
    }
    Ok(())
}

fn check_objective(objective: &Objective, path: &FieldPath) -> Result<(), FieldError> {
    let (is_query, has_provider) = (objective.query.is_some(), objective.provider.is_some());
    let regression = objective.regression.as_ref();
    let threshold = regression.and_then(|it| it.threshold.as_ref());
    let is_unclear = |threshold: &Quantity| {
        threshold.value() <= 0.0 || threshold.value() >= 1.0 && !threshold.is_percentage()
    };
    let rules = [
        (
            !is_query
                && regression.is_some()
                && objective.reduce.is_some_and(|it| it != Reduce::Mean),
            "reduce",
            "does not go with `regression`, which compares the samples themselves",
        ),
        (
            !(1..=MAX_NAME_LENGTH).contains(&objective.name.len()),
            "name",
            "must have from 1 to 100 characters",
        ),
        (
            // Each of its queries repeats it in a status.
            is_query && json_size(&objective.name) > MAX_NAME_LENGTH * 4 / 3,
            "name",
            "has too many characters that JSON escapes; shorten it",
        ),
        (
            is_query && objective.metric.is_some(),
            "metric",
            "an objective reads a metric or a query, not both",
        ),
        (is_query && !has_provider, "query", "needs a `provider`"),
        (!is_query && has_provider, "provider", "needs a `query`"),
        (
            is_query && objective.reduce.is_none(),
            "query",
            "needs `reduce`, to say how its points make one value: mean, min, max, last, sum or a percentile such as p99",
        ),
        (
            is_query && objective.regression.is_some() && objective.better.is_none(),
            "regression",
            "needs `better`: lower or higher",
        ),
        (
            threshold.is_some_and(is_unclear),
            "regression",
            "the threshold must be a percentage above zero, such as 5%",
        ),
    ];
    rules::check(path, rules)?;
    let (target, path) = (&objective.target, path.field("target"));
    for (field, region) in [("failure", &target.failure), ("warning", &target.warning)] {
        region
            .iter()
            .try_for_each(|it| check_region(it, &path.field(field)))?;
    }
    Ok(())
}

fn check_region(region: &Region, path: &FieldPath) -> Result<(), FieldError> {
    match operators(region).collect::<Vec<_>>().as_slice() {
        [Operator::Range(_, range)] if range.low_bound.value() > range.high_bound.value() => {
            Err(path.error("lowBound is above highBound"))
        }
        [_] => Ok(()),
        _ => Err(path.error("needs exactly one operator, such as greaterThan")),
    }
}

/// Checks that the spec has either objectives, which it returns, or a definition.
pub(crate) fn check_inline_criteria(
    spec: &AnalysisSpec,
    path: &FieldPath,
) -> Result<Option<Criteria>, FieldError> {
    let criteria = spec.inline_criteria();
    match (&spec.definition, criteria == Criteria::default()) {
        (Some(_), true) => Ok(None),
        (Some(_), false) => Err(path
            .field("definition")
            .error("stands for the objectives and the totalScore; give one or the other")),
        (None, true) => Err(path.error("needs `objectives` or a `definition`")),
        (None, false) => check_criteria(&criteria, path).map(|()| Some(criteria)),
    }
}

/// Checks an Analysis that is applied alone.
pub fn check_standalone_analysis(spec: &AnalysisSpec) -> Result<(), FieldError> {
    let path = FieldPath::spec();
    match (spec.from, spec.to, spec.recent) {
        (Some(from), Some(to), None) if from >= to => {
            return Err(path.field("to").error("must be later than `from`"));
        }
        (Some(_), Some(_), None) | (None, None, Some(_)) => {}
        _ => return Err(path.error("needs a window: `from` and `to`, or `recent`")),
    }
    if spec.max_repetitions.is_some() {
        return Err(path.field("maxRepetitions").error("belongs in a Scenario"));
    }
    let criteria = check_inline_criteria(spec, &path)?;
    criteria.map_or(Ok(()), |it| check_criteria_fit(&it, None, &path))
}

/// Returns the objectives, unless they come from a definition.
pub(crate) fn check_in_scenario(scenario: &ScenarioSpec) -> Result<Option<Criteria>, FieldError> {
    let (Some(spec), path) = (&scenario.analysis, FieldPath::spec().field("analysis")) else {
        return Ok(None);
    };
    if spec.from.is_some() || spec.to.is_some() || spec.recent.is_some() {
        return Err(path.error("takes no window: it covers the time that is measured"));
    }
    let repetitions = scenario.repetitions.unwrap_or(1);
    if spec.max_repetitions.is_some_and(|max| max < repetitions) {
        return refuse(&path, "maxRepetitions", "is less than `repetitions`");
    }
    let criteria = check_inline_criteria(spec, &path)?;
    criteria
        .iter()
        .try_for_each(|it| check_criteria_fit(it, Some(scenario), &path))?;
    Ok(criteria)
}

/// Checks that the objectives can be judged on a Run of `scenario`, or with no Run at all.
pub fn check_criteria_fit(
    criteria: &Criteria,
    scenario: Option<&ScenarioSpec>,
    path: &FieldPath,
) -> Result<(), FieldError> {
    for (index, objective) in criteria.objectives.iter().enumerate() {
        let path = path.field("objectives").item(index);
        let Some(scenario) = scenario else {
            if objective.query.is_none()
                || objective.step.is_some()
                || objective.regression.is_some()
            {
                return Err(path.error("needs a Run; an Analysis that stands alone judges only queries against targets"));
            }
            continue;
        };
        let outside_trials = scenario.setup.iter().chain(&scenario.teardown);
        let outside_trials = outside_trials.filter(|_| objective.query.is_none());
        let known: Vec<&Step> = scenario.steps.iter().chain(outside_trials).collect();
        let is_meant = |step: &&&Step| objective.step.iter().all(|name| *name == step.name);
        let steps = Vec::from_iter(known.iter().filter(is_meant));
        if let Some(name) = objective.step.as_ref().filter(|_| steps.is_empty()) {
            let cause = FieldError::unknown("step", name, known.iter().map(|it| &*it.name));
            return Err(path.field("step").error(cause));
        }
        super::search::check_objective(scenario, objective, &path)?;
        let is_built_in = is_about_capacity(scenario, objective)
            || objective.query.is_some()
            || glob_matches(metric_of(objective), Metric::DURATION)
            || steps
                .iter()
                .any(|it| it.has_process_metric(metric_of(objective)));
        if !is_built_in && steps.iter().all(|step| step.results.parser.is_none()) {
            return Err(
                path.error("reads a metric of a step that has no parser, and so only `duration`")
            );
        }
        if objective.regression.is_none() {
            continue;
        }
        let is_per_build = steps.iter().all(|step| step.is_for_each(Step::BUILD));
        if is_per_build && (scenario.builds.len() > 1 || !scenario.triggers.is_empty()) {
            let cause = "its step runs once for each build, and one sample cannot show a regression; use a `target`, or measure it in `steps`";
            return refuse(&path, "regression", cause);
        }
        let has_base = scenario.builds.len() > 1
            || !scenario.triggers.is_empty()
            || scenario.profile.is_some()
            || scenario.history.iter().any(|it| it.against.is_some());
        if !has_base {
            // Old logs hold the first message in a status, and must still replay.
            let others = match scenario.history {
                None => "or a `profile` to keep the baseline",
                Some(_) => "a `profile` to keep the baseline, or a branch in `history.against`",
            };
            let cause = format!("needs something to compare with: a second build, {others}");
            return Err(path.field("regression").error(cause));
        }
        let knows_no_direction = |step: &&&Step| {
            matches!(step.results.parser, None | Some(Parser::Json))
                && step.results.paths.is_empty()
        };
        if !is_built_in && objective.better.is_none() && steps.iter().all(knows_no_direction) {
            return refuse(&path, "regression", "needs `better`: lower or higher");
        }
    }
    Ok(())
}
