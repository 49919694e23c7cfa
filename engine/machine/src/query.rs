//! Renders the queries of objectives and indicators, and turns their answers into results.

use std::collections::BTreeMap;

use benchfold_events::{Meta, MetricResult, Parameters, ProviderApi, QueryStatus, Span};

use crate::experiment::Experiment;
use crate::template;
use crate::template::Variables;

/// Where the provider is unknown, the query has to render for some provider.
pub(crate) fn render(
    text: &str,
    names: &Variables,
    window: Span,
    api: Option<ProviderApi>,
) -> Result<String, String> {
    let seconds = window.as_millis().div_ceil(1000).max(1);
    let mut all = Variables::from([("window".to_owned(), format!("{seconds}s").into())]);
    all.extend(names.clone());
    let render = |api| template::render_query(text, &all, api);
    match api {
        Some(api) => render(api),
        None => render(ProviderApi::Datadog).or_else(|_| render(ProviderApi::Prometheus)),
    }
}

/// `trial` is a Run, its jobs, and the index of a trial's first job.
pub(crate) fn variables(
    meta: &Meta,
    trial: Option<(&Meta, &Experiment, u32)>,
    args: &Parameters,
) -> Variables {
    let mut names = Variables::from([("namespace".to_owned(), meta.namespace.as_str().into())]);
    if let Some((run, experiment, job)) = trial {
        names.extend(experiment.trial_variables(run, job));
    }
    names.extend(args.0.clone());
    names
}

/// The values so far as results: a sample for each trial.
pub(crate) fn results(
    queries: &[QueryStatus],
    experiment: Option<&Experiment>,
) -> Vec<MetricResult> {
    let mut rows: BTreeMap<_, MetricResult> = BTreeMap::new();
    for query in queries {
        let Some(value) = query.value else { continue };
        let slot = experiment.zip(query.job).and_then(|(it, job)| it.slot(job));
        let trial = slot.as_ref().and_then(|slot| slot.trial);
        let key = (
            &query.objective,
            experiment
                .zip(trial)
                .map(|(experiment, it)| (experiment.setting_of(it), it.build)),
        );
        let row = rows.entry(key).or_insert_with(|| MetricResult {
            metric: query.objective.clone(),
            ..MetricResult::default()
        });
        if let Some((experiment, slot)) = experiment.zip(slot) {
            row.build = experiment.build_of(&slot).map(|build| build.name.clone());
            row.parameters = experiment.cell_of(&slot);
            row.jobs.insert(slot.index, slot.index);
        }
        row.samples.push(value);
    }
    rows.into_values().collect()
}
