//! Judges results by objectives: against fixed targets, and against a base build, a
//! Profile or a branch's history.

pub(crate) mod baseline;
mod capacity;
pub(crate) mod cases;
pub(crate) mod margin;
pub(crate) mod objective;
pub(crate) mod region;
mod regression;
pub(crate) mod scoring;
mod target;

use std::collections::BTreeMap;

use benchfold_events::{
    Criteria, Judgement, MetricResult, Profile, Progress, QueryStatus, Run, SeriesBaseline,
    SeriesKey, Unit, Verdict,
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
    /// The recent points of each series by its name, if the Run is judged by a branch's history.
    pub(crate) history: Option<BTreeMap<String, &'a SeriesBaseline>>,
    /// For an objective, why one of its queries gave no value.
    pub(crate) gaps: BTreeMap<&'a str, String>,
}

impl Evidence<'_> {
    /// The recent points of a result's series, if it has any.
    fn history_of(&self, result: &MetricResult) -> Option<&SeriesBaseline> {
        let found = self
            .history
            .as_ref()?
            .get(&SeriesKey::of(result).to_string());
        found.copied().filter(|it| !it.points.is_empty())
    }
}

/// What a Run without several builds is compared with.
#[derive(Clone, Copy)]
pub enum Reference<'a> {
    /// Nothing.
    None,
    /// The baseline that the Profile keeps for this Run's source.
    Profile(&'a Profile, &'a Run),
    /// Recent points from the results store.
    History(&'a [(SeriesKey, SeriesBaseline)]),
}

impl<'a> Reference<'a> {
    /// A Run that names a branch is judged by that alone, even if its `history` was not read.
    pub fn of(
        run: &'a Run,
        profile: Option<&'a Profile>,
        history: Option<&'a [(SeriesKey, SeriesBaseline)]>,
    ) -> Self {
        let own = run
            .spec
            .get()
            .ok()
            .and_then(|it| it.scenario.history.as_ref());
        match own.is_some_and(|it| it.against.is_some()) {
            true => Self::History(history.unwrap_or_default()),
            false => profile.map_or(Self::None, |profile| Self::Profile(profile, run)),
        }
    }
}

/// The `results` include those of the `queries`.
pub(crate) fn judge(
    criteria: &Criteria,
    results: &[MetricResult],
    experiment: Option<&Experiment>,
    queries: &[QueryStatus],
    reference: Reference,
) -> Judgement {
    let (baseline, history) = match reference {
        Reference::None => (None, None),
        Reference::Profile(profile, run) => (Some((profile, run)), None),
        Reference::History(all) => (
            None,
            Some(all.iter().map(|(key, it)| (key.to_string(), it))),
        ),
    };
    // A search or a capacity test is judged by a few of its trials, and the others may have gaps.
    let is_adaptive = experiment.is_some_and(|it| it.spec.is_adaptive());
    let has_value = |name: &str| {
        results
            .iter()
            .any(|it| it.step.is_empty() && it.metric == name)
    };
    let unanswered = queries
        .iter()
        .rev()
        .filter(|query| query.value.is_none() && !(is_adaptive && has_value(&query.objective)));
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
        history: history.map(Iterator::collect),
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
    reference: Reference,
) -> Judgement {
    results.extend(query::results(queries, Some(experiment)));
    let results = Vec::from_iter(experiment.judged_results(results.into_iter()));
    let mut judgement = judge(criteria, &results, Some(experiment), queries, reference);
    // A failed job makes a pass inconclusive, as the failed trials may be exactly the slow ones.
    let failed = run.status.as_ref().and_then(|status| {
        let progress = &status.progress;
        let first = progress.failed.iter().chain(progress.lost.iter()).min();
        let counts = match experiment.spec.is_adaptive() {
            // They expect trials to fail, and fail with no failed job if there is no value to judge.
            true => progress.failure.is_some() && !has_only_teardown_failed(experiment, progress),
            false => first.is_some_and(|it| it < experiment.trials().end),
        };
        counts.then_some(&status.progress.failure_message)
    });
    judgement.unmeasured &= failed.is_none();
    if let (Some(cause), Some(Verdict::Pass | Verdict::Warning)) = (failed, judgement.verdict) {
        judgement.verdict = Some(Verdict::Inconclusive);
        judgement.verdict_cause = format!("not all was measured: {cause}");
    }
    judgement
}

/// A Run keeps its first failure, and the message names the job.
fn has_only_teardown_failed(experiment: &Experiment, progress: &Progress) -> bool {
    let mut slots = experiment.teardown().filter_map(|it| experiment.slot(it));
    let is_named = |job: String| progress.failure_message.starts_with(&(job + ":"));
    progress.lost.count() == 0 && slots.any(|it| is_named(experiment.describe(&it)))
}
