//! What a reader must know to trust a report's numbers.

use benchfold_events::{Combine, Metric, MetricResult};
use itertools::Itertools;
use regex::regex;

use super::Report;
use super::view::Statistic;
use crate::values::quantity::share;

const INCOMPLETE: &str = "Some results are missing: the Run's status had no room for them, and \
                          the BenchmarkJobs that held them are gone.";
const UNKEPT: &str =
    "The files in `artifacts` are not kept, as the controller or the local run has no --artifacts.";
const OTHER_STATISTIC: &str =
    "Verdicts and the best cell do not follow the statistic that is shown.";
const SELECTED: &str = "Only the metrics that were asked for are shown.";
const HIDDEN: &str = "Output, commands and quoted errors are hidden, as they may hold secrets. \
                      To see them, give --keep-secrets to benchfold run or benchfold report.";

impl Report {
    /// Warnings about numbers that may mislead, and about what is missing or hidden.
    pub fn caveats(&self) -> Vec<String> {
        let results = || self.status.summary.results.iter();
        let bounded = results()
            .filter(|it| is_of_worst_pod(it))
            .map(|it| &it.step);
        let bounded = bounded.unique().map(|step| {
            format!(
                "Step {step} has percentiles that are the worst pod's, as its pods gave no \
                 histograms. Those of all requests may be lower."
            )
        });
        let throttled =
            results().filter(|it| it.metric == Metric::THROTTLED && it.max > Metric::MAX_THROTTLED);
        let throttled = throttled.sorted_by(|a, b| b.max.total_cmp(&a.max));
        let throttled = throttled.unique_by(|it| &it.step).map(|it| {
            format!(
                "Step {} was throttled for up to {} of its time, so it may have measured \
                 its own CPU limit. Raise that limit.",
                it.step,
                share(it.max)
            )
        });
        let attempts = self
            .jobs
            .iter()
            .flat_map(|it| &it.status)
            .flat_map(|it| &it.attempts);
        let unsaved = attempts.filter_map(|it| Some((&it.job, &it.artifacts.as_ref()?.message)));
        let unsaved = unsaved.filter(|it| !it.1.is_empty()).collect_vec();
        let unsaved = unsaved.first().map(|(job, cause)| match unsaved.len() - 1 {
            0 => format!("Artifacts of {job} are missing: {cause}."),
            more => format!("Artifacts of {job} and {more} more are missing: {cause}."),
        });
        let mut steps = self.spec.all_steps();
        let unkept = steps.any(|it| !it.0.artifacts.is_empty())
            && self.status.artifacts.is_none()
            && !self.jobs.is_empty();
        let incomplete = self.status.summary.results_truncated.then_some(INCOMPLETE);
        let fixed = itertools::chain!(
            unkept.then_some(UNKEPT),
            incomplete,
            (self.selection.statistic != Statistic::Mean).then_some(OTHER_STATISTIC),
            self.selection.leaves_out().then_some(SELECTED),
            self.is_hidden.then_some(HIDDEN)
        );
        itertools::chain!(throttled, bounded, unsaved, fixed.map(str::to_owned)).collect()
    }
}

/// Whether it is a percentile that only bounds the one of all pods' requests.
pub(crate) fn is_of_worst_pod(result: &MetricResult) -> bool {
    // A case may have any name.
    let own = result.metric.rsplit('/').next().unwrap_or_default();
    let percentile = regex!(r"((^|[^a-z])p|P)\d|\dth|(?i:median|percentile|quantile)");
    result.combined == Some(Combine::Max) && percentile.is_match(own)
}
