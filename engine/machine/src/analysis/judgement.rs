//! Brings results, queries and baselines together into a judgement.

use benchfold_events::{
    Analysis, Criteria, Judgement, MetricResult, Place, Problem, Profile, QueryStatus, Run, Verdict,
};

use super::scoring::{self, Evidence};
use super::{queries, rules};
use crate::{Experiment, profile};

/// Judges a Run's or a lone Analysis's results, which include those of its `queries`.
pub(crate) fn judge(
    criteria: &Criteria,
    results: &[MetricResult],
    experiment: Option<&Experiment>,
    queries: &[QueryStatus],
    baseline: Option<(&Profile, &Run)>,
) -> Judgement {
    let unanswered = queries.iter().rev().filter(|query| query.value.is_none());
    let gaps = unanswered.map(|query| {
        (
            query.objective.as_str(),
            query
                .no_data
                .clone()
                .unwrap_or_else(|| "its provider did not answer in time".to_owned()),
        )
    });
    let baselines = baseline
        .into_iter()
        .flat_map(|(profile, run)| profile::baselines(profile, run));
    scoring::judge(
        criteria,
        &Evidence {
            results,
            experiment,
            baselines: baselines.collect(),
            is_profile_full: baseline.is_some_and(|(it, run)| profile::lacks_room(it, run)),
            gaps: gaps.collect(),
        },
    )
}

/// The trials that failed may be just the slow ones, so the rest cannot pass for them.
pub(super) fn unless_incomplete(
    mut judgement: Judgement,
    run: &Run,
    experiment: &Experiment,
) -> Judgement {
    let failed = run.status.as_ref().and_then(|status| {
        let progress = &status.progress;
        let first = progress.failed.iter().chain(progress.lost.iter()).min()?;
        (first < experiment.trials().end).then_some(&status.progress.failure_message)
    });
    if let (Some(cause), Some(Verdict::Pass | Verdict::Warning)) = (failed, judgement.verdict) {
        judgement.verdict = Some(Verdict::Inconclusive);
        judgement.verdict_cause = format!("not all was measured: {cause}");
    }
    judgement
}

/// Judges a recorded Run again. Of queries it knows only what the Run's own `analysis` fetched, and
/// only if an objective of the same name asks the same.
pub fn judge_again(
    criteria: &Criteria,
    run: &Run,
    results: &[MetricResult],
    analysis: Option<&Analysis>,
    profile: Option<&Profile>,
) -> Result<Judgement, Problem> {
    let spec = run
        .spec
        .get()
        .map_err(|cause| Place::default().problem(cause))?;
    let experiment = Experiment::derive(&spec.scenario)?;
    rules::check_criteria(criteria, &Place::spec())?;
    rules::check_fit(criteria, Some(&spec.scenario), &Place::spec())?;
    let recorded = analysis.and_then(|analysis| analysis.status.as_ref());
    let asked = |criteria: &Criteria, name: &str| {
        let objective = criteria
            .objectives
            .iter()
            .find(|objective| objective.name == name)?;
        Some((
            objective.provider.clone(),
            objective.query.clone(),
            objective.reduce,
            objective.step.clone(),
        ))
    };
    let is_same = |query: &&QueryStatus| {
        recorded.and_then(|status| asked(status.criteria.as_ref()?, &query.objective))
            == asked(criteria, &query.objective)
    };
    let queries: Vec<_> = recorded
        .iter()
        .flat_map(|status| &status.queries)
        .filter(is_same)
        .cloned()
        .collect();
    let results = [results, &queries::results(&queries, Some(&experiment))].concat();
    let baseline = profile.map(|profile| (profile, run));
    let judgement = judge(criteria, &results, Some(&experiment), &queries, baseline);
    Ok(unless_incomplete(judgement, run, &experiment))
}
