//! Checks and previews queries by rendering them, before anything runs.

use std::collections::BTreeMap;

use benchfold_events::{
    AnalysisSpec, Criteria, FieldError, FieldPath, Meta, Parameters, ProfileSpec, ProviderApi, Span,
};

use crate::experiment::{Experiment, first_run};
use crate::query;
use crate::template::Variables;

/// An Analysis's status lists each query.
const MAX_QUERIES: usize = 400;

type Apis<'a> = BTreeMap<&'a str, ProviderApi>;

pub(crate) fn check(
    criteria: &Criteria,
    names: &Variables,
    trials: u32,
    path: &FieldPath,
) -> Result<(), FieldError> {
    let objectives = criteria.objectives.iter().enumerate();
    let queries = objectives.filter_map(|(index, it)| Some((index, it.query.as_deref()?)));
    let count = queries.clone().count() * trials as usize;
    if count > MAX_QUERIES {
        return Err(path.error(format!("would need {count} queries, one for each trial and objective, and the limit is {MAX_QUERIES}")));
    }
    for (index, text) in queries {
        let path = path.field("objectives").item(index).field("query");
        query::render(text, names, Span::default(), None).map_err(|it| path.error(it))?;
    }
    Ok(())
}

/// The queries of `criteria`, which are at `path`, as they would be sent. `meta` is that of a
/// standalone Analysis, or of a Scenario with its `experiment`: then they are rendered for each
/// build and cell.
pub fn preview_queries(
    meta: &Meta,
    experiment: Option<&Experiment>,
    spec: &AnalysisSpec,
    (criteria, path): (&Criteria, &FieldPath),
    apis: &Apis,
) -> Result<Vec<String>, FieldError> {
    let mut rendered = Vec::new();
    if criteria.objectives.iter().all(|it| it.query.is_none()) {
        return Ok(rendered);
    }
    let run = first_run(meta);
    let trials = match experiment {
        Some(it) => {
            let first_job = |number| it.jobs_of(number..number + 1).start;
            let jobs = it.first_round().map(|trial| first_job(trial.number));
            jobs.map(|job| Some((&run, it, job))).collect()
        }
        None => vec![None],
    };
    let count = experiment.map_or(1, Experiment::measured_trial_count);
    let between = spec
        .from
        .zip(spec.to)
        .map(|(from, to)| Span::between(from, to));
    let window = spec.recent.or(between).unwrap_or_default();
    for trial in trials {
        let names = query::variables(meta, trial, &spec.args);
        check(criteria, &names, count, path)?;
        for (index, objective) in criteria.objectives.iter().enumerate() {
            if let (Some(provider), Some(text)) = (&objective.provider, &objective.query) {
                let path = path.field("objectives").item(index).field("query");
                let text = query::render(text, &names, window, apis.get(&**provider).copied());
                rendered.push(text.map_err(|cause| path.error(cause))?);
            }
        }
    }
    Ok(rendered)
}

/// Checks that the queries of a Profile render. They have no arguments.
pub fn check_indicator_queries(spec: &ProfileSpec) -> Result<(), FieldError> {
    let names = query::variables(&Meta::default(), None, &Parameters::default());
    for (index, indicator) in spec.indicators.iter().enumerate() {
        let path = FieldPath::spec().field("indicators").item(index);
        let text = indicator.query.as_deref().unwrap_or_default();
        query::render(text, &names, Span::default(), None)
            .map_err(|it| path.field("query").error(it))?;
    }
    Ok(())
}
