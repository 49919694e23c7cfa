//! A Run's leading metrics across the earlier Runs of its Scenario.

use benchfold_events::{Metric, MetricResult};

use super::Report;
use super::results::{Row, StepResults, result_label};

/// The most earlier Runs that a report includes.
pub const MAX_EARLIER_RUNS: usize = 99;

impl Report {
    /// The same result in each Run that has it, with that Run's index in the history.
    pub(crate) fn series_of<'a>(&'a self, of: &MetricResult) -> Vec<(usize, &'a MetricResult)> {
        let is_same = |it: &&MetricResult| {
            (&it.metric, &it.step, &it.build, &it.parameters, &it.unit)
                == (&of.metric, &of.step, &of.build, &of.parameters, &of.unit)
        };
        let earlier = self.earlier.iter().map(|run| run.status.as_ref());
        let statuses = earlier.chain([Some(&self.status)]);
        let found = statuses.enumerate().filter_map(|(index, status)| {
            Some((index, status?.summary.results.iter().find(is_same)?))
        });
        found.collect()
    }

    /// The Run's headline result: its label, the result, and its mean in each Run so far.
    pub fn trend(&self) -> Option<(String, &MetricResult, Vec<f64>)> {
        let steps = self.steps();
        let rows = leading_first(&steps).into_iter().next()?.iter();
        let objectives = &self.status.judgement.objectives;
        let is_worst = |row: &Row| objectives.iter().any(|it| it.worst.is_about(row.result));
        let Row { result, .. } = *rows.max_by_key(|row| (row.grade, row.is_best, is_worst(row)))?;
        let cell = result_label(result);
        let means = self.series_of(result).into_iter().map(|(_, it)| it.mean);
        Some((format!("{} {cell}", result.metric), result, means.collect()))
    }
}

/// The rows of each metric: the decisive ones, then those that a tool reported, then the durations.
pub(crate) fn leading_first<'a, 'b>(steps: &'b [StepResults<'a>]) -> Vec<&'b [Row<'a>]> {
    let mut metrics = Vec::from_iter(steps.iter().flat_map(StepResults::metrics));
    metrics.sort_by_key(|it| (!it[0].is_decisive, it[0].result.metric == Metric::DURATION));
    metrics
}
