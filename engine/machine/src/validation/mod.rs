//! Checks specs against the rules that their types cannot express.

mod bisection;
pub(crate) mod criteria;
mod matrix;
mod operation;
pub(crate) mod queries;
mod rendering;
pub(crate) mod search;
pub(crate) mod unused;

use std::sync::Arc;

use benchfold_events::{
    Build, Criteria, FieldError, FieldPath, Meta, Metric, Parameters, Resource, ScenarioSpec,
    Trigger, keys,
};

use crate::experiment::{Experiment, StageJobs};
use crate::history::{self, Destination};
use crate::rules::refuse;
use crate::{names, query, strategy};

/// These keep a Run's status bounded, and the check of a spec quick.
const MAX_JOBS: u64 = 20_000;
const MAX_STEPS: usize = 200;
const MAX_PARALLEL: u32 = 1000;

impl Experiment {
    /// Checks the spec of the Scenario or Run called `name`, with every template rendered for
    /// every build and cell.
    pub fn check(name: &str, spec: &Arc<ScenarioSpec>) -> Result<Self, FieldError> {
        names::check_object(name, &FieldPath::default().field("metadata").field("name"))?;
        operation::check(spec)?;
        let mut spec = Arc::clone(spec);
        if spec.builds.is_empty() && !spec.triggers.is_empty() {
            Arc::make_mut(&mut spec).builds = placeholder_builds(&spec.triggers);
        }
        let spec = &spec;
        let experiment = Self::check_structure(spec)?;
        let label = (keys::SCENARIO, keys::label_value(name));
        let run = Meta {
            name: name.to_owned(),
            labels: [label].into_iter().collect(),
            ..Meta::default()
        };
        experiment.check_jobs(&run)?;
        bisection::check_usage(spec)?;
        // An empty `{{ namespace }}` would make an empty name.
        let placed = Meta {
            namespace: "default".to_owned(),
            ..run.clone()
        };
        Destination::of(spec, &placed, Some(name))?;
        history::commits(&experiment, &placed)?;
        unused::check(spec)?;
        if let Some((criteria, analysis)) =
            criteria::check_in_scenario(spec)?.zip(spec.analysis.as_ref())
        {
            let trial = (&run, &experiment, experiment.trials().start);
            let names = query::variables(&run, Some(trial), &analysis.args);
            let path = FieldPath::spec().field("analysis");
            queries::check(&criteria, &names, experiment.measured_trial_count(), &path)?;
        }
        let path = FieldPath::spec().field("profile");
        spec.profile
            .iter()
            .try_for_each(|name| names::check_object(name, &path))?;
        bisection::check_investigation(spec, |it| Self::check(name, it).map(drop))?;
        Ok(experiment)
    }

    /// Checks the steps' names, the matrix and the Run's size. It renders nothing, so it is quick.
    pub(crate) fn check_structure(spec: &Arc<ScenarioSpec>) -> Result<Self, FieldError> {
        check_steps(spec)?;
        search::check(spec)?;
        matrix::check_ranges(spec)?;
        let spec = &spec.with_ranges_listed();
        let combinations = matrix::check_axes(spec)?;
        matrix::check_builds(spec)?;
        let mut cells = matrix::included_cells(spec, combinations)?;
        bisection::check(spec, &mut cells)?;
        matrix::check_for_each(spec)?;
        check_best(spec)?;
        let path = FieldPath::spec();
        if spec.repetitions == Some(0) {
            return Err(path.field("repetitions").error("must be at least 1"));
        }
        if !(1..=MAX_PARALLEL).contains(&spec.parallelism.unwrap_or(1)) {
            let rule = format!("must be from 1 to {MAX_PARALLEL}");
            return refuse(&path, "parallelism", &rule);
        }
        if cells.is_empty() {
            return Err(path.field("exclude").error("leaves no cell to run"));
        }
        let longest = strategy::preview_progress(spec, cells.len());
        let lay_out = |list, steps| {
            let cause = format!("`forEach` gives more jobs than the limit of {MAX_JOBS}");
            StageJobs::new(steps, spec, &cells, MAX_JOBS).ok_or(path.field(list).error(cause))
        };
        let around = [
            lay_out("setup", &spec.setup)?,
            lay_out("teardown", &spec.teardown)?,
        ];
        let others: u32 = around.iter().map(StageJobs::count).sum();
        let experiment = Self::new(spec, cells.into(), around.into(), &longest);
        search::check_size(&experiment, longest.objectives(spec))?;
        let jobs = (experiment.strategy.max_trials()).saturating_mul(spec.steps.len() as u64);
        let jobs = jobs.saturating_add(others.into());
        if jobs > MAX_JOBS {
            return Err(path.error(format!("a Run would have {jobs} jobs, and the limit is {MAX_JOBS}; use fewer values, builds or repetitions")));
        }
        let experiment = experiment.with_examples().unwrap_or(experiment);
        match experiment.strategy.trial(0).is_none() && spec.is_adaptive() {
            true => Err(path.field("exclude").error("leaves no cell to run")),
            false => Ok(experiment),
        }
    }
}

fn check_steps(spec: &ScenarioSpec) -> Result<(), FieldError> {
    if spec.steps.is_empty() {
        return refuse(&FieldPath::spec(), "steps", "needs at least one step");
    }
    let mut seen: Vec<(&str, FieldPath)> = Vec::new();
    for (step, path) in spec.all_steps() {
        names::check_step(&step.name, &path.field("name"))?;
        if let Some((name, first)) = seen.iter().find(|(name, _)| *name == step.name) {
            let cause = format!("duplicate step name `{name}`; {first} has it already");
            return refuse(&path, "name", &cause);
        }
        if seen.len() == MAX_STEPS {
            return Err(path.error(format!("more steps than the limit of {MAX_STEPS}")));
        }
        seen.push((&step.name, path));
    }
    Ok(())
}

fn check_best(spec: &ScenarioSpec) -> Result<(), FieldError> {
    let Some(best) = &spec.best else {
        return Ok(());
    };
    let path = FieldPath::spec().field("best");
    let Some(step) = spec.steps.iter().find(|step| step.name == best.step) else {
        let cause = FieldError::unknown("step", &best.step, spec.steps.iter().map(|it| &*it.name));
        return Err(path.field("step").error(cause));
    };
    if best.within_objectives && spec.analysis.is_none() {
        return refuse(
            &path,
            "withinObjectives",
            "needs the objectives of `analysis`",
        );
    }
    if step.results.parser.is_none()
        && best.metric != Metric::DURATION
        && !step.has_process_metric(&best.metric)
    {
        let name = &step.name;
        let cause = format!("step {name} has no parser, so its only metric is `duration`");
        return refuse(&path, "metric", &cause);
    }
    Ok(())
}

pub(crate) fn check_definition(criteria: &Criteria) -> Result<(), FieldError> {
    criteria::check_criteria(criteria, &FieldPath::spec())
}

pub(crate) fn valid_spec<S, T>(
    resource: &Resource<S, T>,
    check: fn(&S) -> Result<(), FieldError>,
) -> Result<&Arc<S>, String> {
    let spec = resource.spec.get()?;
    check(spec).map_err(|error| error.to_string())?;
    Ok(spec)
}

/// Placeholders for the builds that triggers will give, to check or preview a spec with.
fn placeholder_builds(triggers: &[Trigger]) -> Vec<Build> {
    let build = |name: &str| {
        let value = |it: &Trigger| (it.parameter().to_owned(), format!("{name}-build").into());
        Build {
            name: name.to_owned(),
            parameters: Parameters(triggers.iter().map(value).collect()),
            commit: None,
        }
    };
    vec![build("previous"), build("latest")]
}
