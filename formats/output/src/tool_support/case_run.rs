//! Combines the values of each case in each run into the final, named metrics.

use std::collections::BTreeMap;
use std::sync::Arc;

use benchfold_events::{Combine, Histogram};

use crate::ParsedMetric;
use crate::case::{self, Case, NameParts};
use crate::distribution::{Origin, percent_of};
use crate::unit::round_significant;

/// The longest time that a tool which prints a mean may round to zero.
const MAX_ROUNDED_SECONDS: f64 = 1e-5;

/// The values of one case in one run of the tool.
#[derive(Default)]
pub(crate) struct CaseRun {
    pub(crate) case: Case,
    pub(crate) repeats: RepeatKind,
    /// Named without the case.
    pub(crate) metrics: Vec<ParsedMetric>,
    /// How much of the work each worker did.
    pub(crate) weights: Vec<f64>,
    /// Whether `latency`, `min`, `max` and the percentiles describe one set of latencies.
    pub(crate) has_latencies: bool,
    /// The values behind its mean and its percentiles.
    pub(super) histogram: Histogram,
    /// How many were merged into `histogram`.
    pub(super) histograms: usize,
    pub(super) workers: usize,
}

/// What a second value for the same metric means.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum RepeatKind {
    #[default]
    AnotherRun,
    Worker,
    Repetition,
}

/// The last run of each case gets the plain names. Earlier runs follow as `run1/…`, if all fit
/// within `limit`. The cases and metrics named in `order` come first.
pub(crate) fn into_metrics(mut runs: Vec<CaseRun>, order: &str, limit: usize) -> Vec<ParsedMetric> {
    runs.sort_by_key(|it| rank(order, &it.case.name));
    let mut cases: Vec<Vec<Vec<ParsedMetric>>> = Vec::new();
    let mut indexes = BTreeMap::new();
    for run in runs {
        let index = *indexes.entry(run.case.clone()).or_insert(cases.len());
        cases.resize_with(indexes.len(), Vec::new);
        cases[index].push(run.finish(order));
    }
    let (mut measured, mut earlier) = (Vec::new(), Vec::new());
    for mut runs in cases {
        for mut last in runs.pop().unwrap_or_default() {
            let same = runs.iter().flatten();
            let same = same.filter(|it| it.metric.name == last.metric.name);
            last.samples
                .splice(..0, same.flat_map(|it| it.samples.clone()));
            measured.push(last);
        }
        for (number, mut run) in (1..).zip(runs) {
            for name_parts in run.iter_mut().filter_map(|it| it.name_parts.as_mut()) {
                name_parts.run = Some(number);
            }
            earlier.append(&mut run);
        }
    }
    if measured.len() + earlier.len() <= limit {
        measured.append(&mut earlier);
    }
    case::assign_names(&mut [measured.iter_mut().collect()]);
    measured
}

fn rank(order: &str, name: &str) -> usize {
    let position = order.split(' ').position(|it| it == name);
    position.unwrap_or(usize::MAX)
}

impl CaseRun {
    fn finish(mut self, order: &str) -> Vec<ParsedMetric> {
        self.metrics.sort_by_key(|it| rank(order, &it.metric.name));
        let case = Arc::new(std::mem::take(&mut self.case));
        let is_listed =
            |it: &ParsedMetric| it.samples.len() > 1 && self.repeats != RepeatKind::Worker;
        let lists_repetitions = self.metrics.iter().any(is_listed);
        for measured in &mut self.metrics {
            measured.is_summary &= lists_repetitions;
            measured.name_parts = Some(NameParts {
                case: Arc::clone(&case),
                metric: measured.metric.name.clone(),
                run: None,
            });
            combine(measured, self.repeats, &self.weights);
        }
        if self.has_latencies {
            self.drop_unmeasured_latencies();
        }
        // A histogram of only some of the workers would give wrong percentiles.
        if self.histogram.count() > 0 && self.histograms == self.workers.max(1) {
            self.attach_histogram();
        }
        self.metrics
    }

    fn attach_histogram(&mut self) {
        let histogram = Arc::new(std::mem::take(&mut self.histogram));
        for measured in &mut self.metrics {
            measured.origin = Origin::of(&measured.metric.name, &histogram);
            if let Some(percent) = percent_of(&measured.metric.name).filter(|_| self.workers > 1)
                && let Some(value) = histogram.percentile(percent).map(round_significant)
            {
                (measured.metric.value, measured.samples) = (value, vec![value]);
            }
        }
    }

    /// Tools print zeros for latencies that they did not record. This drops the zeros that the
    /// other latencies prove impossible.
    fn drop_unmeasured_latencies(&mut self) {
        let [min, mean, max] = ["min", "latency", "max"].map(|name| {
            let mut metrics = self.metrics.iter().map(|it| &it.metric);
            metrics.find(|it| it.name == name).map(|it| it.value)
        });
        self.metrics.retain(|ParsedMetric { metric, .. }| {
            let percent = percent_of(&metric.name);
            let is_latency =
                percent.is_some() || matches!(&*metric.name, "min" | "latency" | "max");
            // If this percentile were zero, the slowest would have to make up the whole mean.
            let highest_mean = percent
                .zip(max)
                .map(|(percent, max)| (1.0 - percent / 100.0) * max + MAX_ROUNDED_SECONDS);
            let is_impossible = min > Some(0.0) || highest_mean.is_some_and(|it| mean > Some(it));
            !(is_latency && metric.value == 0.0 && (max == Some(0.0) || is_impossible))
        });
    }
}

fn combine(measured: &mut ParsedMetric, repeats: RepeatKind, weights: &[f64]) {
    let (metric, samples) = (&mut measured.metric, &mut measured.samples);
    if samples.len() == 1 || repeats == RepeatKind::AnotherRun {
        return;
    }
    // Sorted, since a sum's last digits depend on the order.
    let mut sorted = samples.clone();
    sorted.sort_by(f64::total_cmp);
    let (sum, work) = (sorted.iter().sum::<f64>(), weights.iter().sum::<f64>());
    metric.value = match (repeats, metric.combine) {
        (RepeatKind::Worker, Combine::Mean) if samples.len() == weights.len() && work > 0.0 => {
            let weighted = samples.iter().zip(weights).map(|(mean, it)| mean * it);
            round_significant(weighted.sum::<f64>() / work)
        }
        (RepeatKind::Worker, Combine::Rate | Combine::Sum) => round_significant(sum),
        (RepeatKind::Worker, Combine::Max) => sorted[sorted.len() - 1],
        (RepeatKind::Worker, Combine::Min) => sorted[0],
        _ => round_significant(sum / sorted.len() as f64),
    };
    if repeats == RepeatKind::Worker {
        *samples = vec![metric.value];
    }
}
