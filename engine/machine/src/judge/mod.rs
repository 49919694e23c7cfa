//! Judges results by objectives: against fixed targets, and against a base build or a baseline.

pub(crate) mod baseline;
mod cases;
pub(crate) mod objective;
pub(crate) mod region;
mod regression;
pub(crate) mod scoring;
mod target;

use std::collections::BTreeMap;

use benchfold_events::{
    Criteria, Judgement, MetricResult, Profile, QueryStatus, Run, Unit, Verdict,
};

use crate::experiment::Experiment;
use crate::query;

#[derive(Default)]
pub(crate) struct Evidence<'a> {
    /// A query's samples have an empty step, and its objective's name as their metric.
    pub(crate) results: &'a [MetricResult],
    /// Says which builds and cells must have a result.
    pub(crate) experiment: Option<&'a Experiment>,
    /// The Profile's baseline samples and their unit, by indicator.
    pub(crate) baselines: BTreeMap<&'a str, (&'a [f64], &'a Unit)>,
    /// Whether the Profile had no room for some of them.
    pub(crate) is_profile_full: bool,
    /// For an objective, why one of its queries gave no value.
    pub(crate) gaps: BTreeMap<&'a str, String>,
}

/// The `results` include those of the `queries`.
pub(crate) fn judge(
    criteria: &Criteria,
    results: &[MetricResult],
    experiment: Option<&Experiment>,
    queries: &[QueryStatus],
    baseline: Option<(&Profile, &Run)>,
) -> Judgement {
    let unanswered = queries.iter().rev().filter(|query| query.value.is_none());
    let gaps = unanswered.map(|query| {
        let cause = query.no_data.as_deref();
        let cause = cause.unwrap_or("its provider did not answer in time");
        (query.objective.as_str(), cause.to_owned())
    });
    let baselines = baseline
        .into_iter()
        .flat_map(|(it, run)| baseline::baselines(it, run));
    let evidence = Evidence {
        results,
        experiment,
        baselines: baselines.collect(),
        is_profile_full: baseline.is_some_and(|(it, run)| baseline::is_full(it, run)),
        gaps: gaps.collect(),
    };
    scoring::judge(criteria, &evidence)
}

/// Judges a Run's `results`, and the answers to its `queries`.
pub(crate) fn judge_run(
    criteria: &Criteria,
    run: &Run,
    experiment: &Experiment,
    mut results: Vec<MetricResult>,
    queries: &[QueryStatus],
    profile: Option<&Profile>,
) -> Judgement {
    results.extend(query::results(queries, Some(experiment)));
    let baseline = profile.map(|profile| (profile, run));
    let mut judgement = judge(criteria, &results, Some(experiment), queries, baseline);
    // A failed job makes a pass inconclusive, as the failed trials may be exactly the slow ones.
    let failed = run.status.as_ref().and_then(|status| {
        let progress = &status.progress;
        let first = progress.failed.iter().chain(progress.lost.iter()).min()?;
        (first < experiment.trials().end).then_some(&status.progress.failure_message)
    });
    judgement.unmeasured &= failed.is_none();
    if let (Some(cause), Some(Verdict::Pass | Verdict::Warning)) = (failed, judgement.verdict) {
        judgement.verdict = Some(Verdict::Inconclusive);
        judgement.verdict_cause = format!("not all was measured: {cause}");
    }
    judgement
}
