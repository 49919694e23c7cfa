//! Checks a Scenario's `search` and `capacity`.

use benchfold_events::{
    Capacity, FieldError, FieldPath, Objective, Reduce, ScenarioSpec, Search, Step,
};

use crate::experiment::Experiment;
use crate::rules::{self, refuse};
use crate::status::json_size;
use crate::strategy::{capacity_step, is_about_capacity};

/// These bound the list of choices in a Run's status, and the time that a choice takes.
const MAX_AXES: usize = 64;
const MAX_SEARCH_TRIALS: u32 = 1000;
const MAX_CHOICES_BYTES: usize = 192 * 1024;
/// Up to here, every whole number is exact.
pub(super) const MAX_NUMBER: f64 = 1e15;

/// What can be checked before the cells are listed.
pub(super) fn check(spec: &ScenarioSpec) -> Result<(), FieldError> {
    let field = match (&spec.search, &spec.capacity) {
        (None, None) => return Ok(()),
        (Some(_), Some(_)) => {
            return refuse(&FieldPath::spec(), "capacity", "does not go with `search`");
        }
        (Some(_), None) => "search",
        (None, Some(_)) => "capacity",
    };
    let (path, conflict) = (FieldPath::spec(), format!("does not go with `{field}`"));
    let adds = spec.analysis.iter().any(|it| it.max_repetitions.is_some());
    rules::check(
        &path.field("analysis"),
        [(adds, "maxRepetitions", &*conflict)],
    )?;
    let conflicts = [
        (spec.stop_on_failure, "stopOnFailure"),
        (spec.bisect.is_some(), "bisect"),
        (spec.investigate.is_some(), "investigate"),
        (spec.best.is_some() && spec.capacity.is_some(), "best"),
    ];
    rules::check(
        &path,
        conflicts.map(|(is_set, it)| (is_set, it, &*conflict)),
    )?;
    rules::check_len(&spec.matrix, MAX_AXES, &path.field("matrix"))?;
    spec.search
        .iter()
        .try_for_each(|it| check_search(spec, it))?;
    spec.capacity
        .iter()
        .try_for_each(|it| check_capacity(spec, it))
}

fn check_search(spec: &ScenarioSpec, search: &Search) -> Result<(), FieldError> {
    let path = FieldPath::spec().field("search");
    if spec.best.is_none() {
        return Err(path.error("needs `best`, to say by which metric"));
    }
    if spec.matrix.is_empty() {
        return Err(path.error("needs a `matrix`, with the axes to choose among"));
    }
    let cause = format!("must be at most {MAX_SEARCH_TRIALS}");
    rules::check(
        &path,
        [(search.trials() > MAX_SEARCH_TRIALS, "trials", &*cause)],
    )
}

fn check_capacity(spec: &ScenarioSpec, capacity: &Capacity) -> Result<(), FieldError> {
    let Capacity {
        parameter,
        from,
        to,
        resolution,
    } = capacity;
    let is_whole = from.fract() == 0.0 && to.fract() == 0.0;
    let (share, amount) = match resolution {
        Some(it) if it.is_percentage() => (Some(it.value()), None),
        other => (None, other.as_ref().map(|it| it.value())),
    };
    let mut of_builds = spec.builds.iter().flat_map(|it| it.parameters.0.keys());
    let rules = [
        (parameter.is_empty(), "parameter", "is empty"),
        (
            spec.matrix.iter().any(|it| it.name == *parameter),
            "parameter",
            "is also an axis of the matrix",
        ),
        (
            of_builds.any(|it| it == parameter),
            "parameter",
            "is also a build's parameter",
        ),
        (
            *from < 1.0 / MAX_NUMBER,
            "from",
            "must be above 0, as the load is doubled from there",
        ),
        (to <= from, "to", "must be above `from`"),
        (*to > MAX_NUMBER, "to", "must be at most 1e15"),
        (
            share.is_some_and(|it| !(0.001..=1.0).contains(&it)),
            "resolution",
            "must be from 0.1% to 100%",
        ),
        (
            is_whole && amount.is_some_and(|it| it < 1.0 && 100.0 * it < *to),
            "resolution",
            "is an amount, and a tiny one for these loads; for a share, write a percentage such as 5%",
        ),
        (
            amount.is_some_and(|it| it < to * 1e-9),
            "resolution",
            "must be at least a billionth of `to`",
        ),
    ];
    rules::check(&FieldPath::spec().field("capacity"), rules)
}

/// Checks that each build and cell has room for its trials, and the status for all of them.
pub(crate) fn check_size(
    experiment: &Experiment,
    objectives: &[Objective],
) -> Result<(), FieldError> {
    let (spec, Some(adaptive)) = (&experiment.spec, experiment.strategy.as_adaptive()) else {
        return Ok(());
    };
    let (groups, most) = (adaptive.group_count(), experiment.strategy.max_trials() - 1);
    let room = MAX_CHOICES_BYTES / choice_bytes(spec, objectives);
    if most > room as u64 {
        let field = if spec.search.is_some() {
            "search"
        } else {
            "capacity"
        };
        return Err(FieldPath::spec().field(field).error(format!(
            "may take {most} trials, and the Run's status has room for {room}; use fewer cells, builds, repetitions or trials"
        )));
    }
    let Some(search) = &spec.search else {
        return Ok(());
    };
    // Two cells to choose between, and one trial for the value.
    let each = u64::from(spec.warmup) + 2 * u64::from(spec.repetitions.unwrap_or(1)) + 1;
    let cause = match groups {
        1 => format!("must be at least {each}"),
        _ => format!(
            "must be at least {}: {each} for each of {groups} searches, one for each build and combination of the other axes",
            each.saturating_mul(groups)
        ),
    };
    let is_short = u64::from(search.trials()) < each.saturating_mul(groups);
    rules::check(
        &FieldPath::spec().field("search"),
        [(is_short, "trials", &*cause)],
    )
}

/// The most that one choice takes in a status, as JSON.
fn choice_bytes(spec: &ScenarioSpec, objectives: &[Objective]) -> usize {
    let names = objectives
        .iter()
        .map(|it| &it.name)
        .chain(spec.all_steps().map(|it| &it.0.name));
    let queries = objectives.iter().filter(|it| it.query.is_some());
    let fixed = if spec.search.is_some() { 115 } else { 85 };
    let positions = spec.matrix.iter().map(|it| json_size(&it.values.len()) + 1);
    fixed
        + positions.sum::<usize>()
        + names.map(json_size).max().unwrap_or(0)
        + queries.map(|it| 55 + json_size(&it.name)).sum::<usize>()
}

/// Checks that an objective, which is at `path`, has results to judge.
pub(super) fn check_objective(
    spec: &ScenarioSpec,
    objective: &Objective,
    path: &FieldPath,
) -> Result<(), FieldError> {
    let is_named = |step: &&Step| objective.step.as_ref() == Some(&step.name);
    let around = spec.setup.iter().chain(&spec.teardown).find(is_named);
    let mut searched = spec.searched_axes().filter(|it| it.1);
    let own = capacity_step(spec).map_or("", |it| &it.name);
    let is_capacity = is_about_capacity(spec, objective);
    let rules = [
        (
            spec.is_adaptive()
                && objective.query.is_none()
                && objective.reduce == Some(Reduce::Sum),
            "reduce",
            "would add up a number of trials that is not known; use mean or max",
        ),
        (
            around.is_some_and(|step| searched.any(|it| step.is_for_each(&it.0.name))),
            "step",
            "runs for each value of an axis that the search chooses, so it has no one result",
        ),
        (
            is_capacity && objective.step.iter().any(|it| it != own),
            "step",
            &format!("`capacity` is a metric of step {own}"),
        ),
        (
            spec.capacity.is_some()
                && !is_capacity
                && around.is_none()
                && objective.regression.is_some(),
            "regression",
            "would compare trials at different loads; compare the metric `capacity`",
        ),
    ];
    rules::check(path, rules)
}
