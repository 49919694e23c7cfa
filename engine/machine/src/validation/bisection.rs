//! Checks a Scenario's `bisect` and `investigate`.

use std::collections::BTreeSet;
use std::sync::Arc;

use benchfold_events::json::children;
use benchfold_events::{
    Bisect, BisectMetric, FieldError, FieldPath, History, PathSegment, ScenarioSpec, Step,
    TemplateUsage,
};
use serde_json::{Value, json};

use super::matrix::first_duplicate;
use crate::bisection::{bisect_defaults, investigation_spec};
use crate::rules::{self, refuse};
use crate::status::json_size;
use crate::strategy::{MAX_BUILDS, cell_values};

const TRIALS: (u32, u32) = (2, 2000);
const MAX_CANDIDATES_KIB: usize = 512;
const MAX_METRICS: usize = 100;
const MAX_PER_DAY: u32 = 50;

/// It leaves only the `cells` that the bisection's metrics select.
pub(super) fn check(spec: &ScenarioSpec, cells: &mut Vec<u32>) -> Result<(), FieldError> {
    let (Some(bisect), path) = (&spec.bisect, FieldPath::spec().field("bisect")) else {
        return Ok(());
    };
    if spec.tuning.is_some() {
        let cause = "cannot be bisected, as tuned nodes are not given up between pairs of trials";
        return refuse(&FieldPath::spec(), "tuning", cause);
    }
    let conflicts = [
        (spec.repetitions.is_some(), "repetitions"),
        (spec.parallelism.is_some(), "parallelism"),
        (spec.stop_on_failure, "stopOnFailure"),
        (spec.best.is_some(), "best"),
        (spec.analysis.is_some(), "analysis"),
        (spec.profile.is_some(), "profile"),
        (!spec.triggers.is_empty(), "triggers"),
        (spec.investigate.is_some(), "investigate"),
    ];
    let conflicts = conflicts.map(|(is_set, field)| (is_set, field, "does not go with `bisect`"));
    rules::check(&FieldPath::spec(), conflicts)?;
    check_candidates(spec, bisect, &path.field("candidates"))?;
    rules::check_len(&bisect.metrics, MAX_METRICS, &path.field("metrics"))?;
    let is_axis = |name: &String| spec.matrix.iter().any(|axis| axis.name == *name);
    let lists = |it: &Step| {
        bisect.is_listed_by(&it.name)
            && it.for_each.is_empty()
            && !it.service
            && it.results == Default::default()
    };
    let earlier = bisect.earlier.as_ref().map_or(&[][..], |it| &it.pairs);
    let tried = BTreeSet::from_iter(earlier.iter().flat_map(|it| [it.older, it.newer]));
    let is_foreign = earlier
        .iter()
        .any(|it| it.older >= it.newer || it.newer as usize >= bisect.candidates.len());
    let trials = format!("must be from {} to {}", TRIALS.0, TRIALS.1);
    let is_negative = |it: &BisectMetric| it.threshold.is_some_and(|it| it < 0.0);
    rules::check(
        &path,
        [
            (
                !(TRIALS.0..=TRIALS.1).contains(&bisect.max_trials),
                "maxTrials",
                &*trials,
            ),
            (bisect.parameter.is_empty(), "parameter", "is empty"),
            (
                is_axis(&bisect.parameter),
                "parameter",
                "is also an axis of the matrix",
            ),
            (
                bisect.parameters.0.keys().any(is_axis),
                "parameters",
                "has an axis of the matrix",
            ),
            (
                bisect.metrics.is_empty(),
                "metrics",
                "needs at least one metric",
            ),
            (
                bisect.metrics.iter().any(is_negative),
                "metrics",
                "has a negative threshold",
            ),
            (
                bisect.listed_by.is_some() && !spec.setup.iter().any(lists),
                "listedBy",
                "must name a setup step without `forEach`, `service` or `results`",
            ),
            (
                is_foreign || tried.len() > MAX_BUILDS || earlier.len() > TRIALS.1 as usize,
                "earlier",
                "has pairs that no bisection of these candidates has chosen",
            ),
        ],
    )?;
    cells.retain(|number| {
        let cell = cell_values(spec, *number);
        bisect.metrics.iter().any(|it| it.is_of_cell(&cell))
    });
    let first_round = cells.len() as u64 * 2 * (1 + u64::from(spec.warmup));
    if first_round > u64::from(bisect.max_trials) {
        let cause = format!(
            "is less than the {first_round} trials of one pair in each cell, with warm-ups"
        );
        return refuse(&path, "maxTrials", &cause);
    }
    Ok(())
}

fn check_candidates(
    spec: &ScenarioSpec,
    bisect: &Bisect,
    path: &FieldPath,
) -> Result<(), FieldError> {
    let all = &bisect.candidates;
    rules::check_len(all, Bisect::MAX_CANDIDATES, path)?;
    if all.len() < 2 {
        return Err(path.error("needs a good and a bad one"));
    }
    if json_size(all) > MAX_CANDIDATES_KIB * 1024 {
        return Err(path.error(format!(
            "take more than the limit of {MAX_CANDIDATES_KIB} KiB"
        )));
    }
    // A build's name may be any text.
    let builds = BTreeSet::from_iter(spec.builds.iter().map(|it| &it.name));
    for (at, name) in all.iter().enumerate().filter(|it| !builds.contains(it.1)) {
        History::check_name(name).map_err(|cause| path.item(at).error(cause))?;
    }
    first_duplicate(all.iter()).map_or(Ok(()), |(at, name)| {
        Err(path.item(at).error(format!("duplicate candidate `{name}`")))
    })
}

/// An export's steps say nothing of what they run, and it must stay valid.
pub(super) fn check_usage(spec: &ScenarioSpec) -> Result<(), FieldError> {
    fn says_what_to_run(value: &Value) -> bool {
        let command = value.get("command").filter(|it| **it != json!(["hidden"]));
        value.get("image").or(command).is_some() || children(value).any(says_what_to_run)
    }
    let is_hidden = |step: &Step| {
        let manifest = step.resource.as_ref().map(|it| &it.manifest);
        step.usage().is_empty() && !says_what_to_run(&json!([step.template, manifest]))
    };
    match spec.bisect.is_none() || spec.steps.iter().chain(&spec.setup).all(is_hidden) {
        true => Ok(()),
        false => check_candidates_differ(spec),
    }
}

/// Refuses a bisection that would measure the same thing for every candidate, and find nothing.
fn check_candidates_differ(spec: &ScenarioSpec) -> Result<(), FieldError> {
    let Some(bisect) = &spec.bisect else {
        return Ok(());
    };
    let own = [&*bisect.parameter, Step::BUILD];
    let is_derived = |value| {
        own.iter()
            .any(|it| TemplateUsage::of([&json!(value)]).get(it).is_some())
    };
    let derived = bisect
        .parameters
        .0
        .iter()
        .filter(|it| is_derived(it.1))
        .map(|it| it.0);
    let of_builds = spec.builds.iter().flat_map(|it| it.parameters.0.keys());
    let names = BTreeSet::from_iter(derived.chain(of_builds).map(String::as_str).chain(own));
    let read_by = |step: &Step| {
        let usage = step.usage();
        (names.iter()).find(|it| usage.get(it).is_some() && !step.parameters.0.contains_key(**it))
    };
    for (at, step) in spec.setup.iter().enumerate() {
        let is_listing = bisect.is_listed_by(&step.name);
        if let Some(name) = read_by(step).filter(|_| !step.is_for_each(Step::BUILD) && !is_listing)
        {
            let cause = format!(
                "reads `{name}`, which differs for each candidate; add `build` to its `forEach`"
            );
            return Err(FieldPath::spec().field("setup").item(at).error(cause));
        }
    }
    let for_each = spec.setup.iter().filter(|it| it.is_for_each(Step::BUILD));
    match spec.steps.iter().chain(for_each).any(|it| read_by(it).is_some()) {
        true => Ok(()),
        false => Err(FieldPath::spec().field("steps").error(format!(
            "none reads `{}`, so every candidate would measure the same; use it, or name another parameter",
            bisect.parameter
        ))),
    }
}

/// `check` is given the spec of an investigation, so that a mistake shows before the first alert.
pub(super) fn check_investigation(
    spec: &ScenarioSpec,
    check: impl Fn(&Arc<ScenarioSpec>) -> Result<(), FieldError>,
) -> Result<(), FieldError> {
    let (Some(investigate), path) = (&spec.investigate, FieldPath::spec().field("investigate"))
    else {
        return Ok(());
    };
    if investigate
        .max_per_day
        .is_some_and(|it| !(1..=MAX_PER_DAY).contains(&it))
    {
        return refuse(
            &path,
            "maxPerDay",
            &format!("must be from 1 to {MAX_PER_DAY}"),
        );
    }
    let listed = &Arc::new(spec.clone()).with_ranges_listed();
    let cells = super::matrix::included_cells(listed, super::matrix::check_axes(listed)?)?;
    let metric = BisectMetric {
        parameters: cell_values(listed, cells.first().copied().unwrap_or(0)),
        ..BisectMetric::default()
    };
    let bisect = Bisect {
        candidates: vec!["good".to_owned(), "bad".to_owned()],
        metrics: vec![metric],
        ..bisect_defaults(spec)
    };
    let mut derived = investigation_spec(spec, bisect);
    if investigate.candidates.is_none() && !spec.triggers.is_empty() {
        derived.builds = super::placeholder_builds(&spec.triggers);
        let names = derived.builds.iter().map(|it| it.name.clone());
        (derived.bisect.iter_mut()).for_each(|it| it.candidates = names.clone().collect());
    }
    check(&Arc::new(derived)).map_err(|mut error| {
        let listing = FieldPath::spec().field("setup").item(spec.setup.len());
        let renamed = [
            (listing, path.field("candidates")),
            (FieldPath::spec().field("bisect"), path),
        ];
        for (from, to) in renamed {
            let rest: Option<&[PathSegment]> = error.path.0.strip_prefix(&from.0[..]);
            if let Some(rest) = rest {
                error.path.0 = [&to.0[..], rest].concat();
            }
        }
        error
    })
}
