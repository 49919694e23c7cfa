//! The histograms behind percentiles, from which the engine takes those of several pods.

use std::sync::Arc;

use benchfold_events::{Distribution, Histogram};

use crate::ParsedMetric;
use crate::unit::round_significant;

/// The most buckets that a parser holds in all its histograms. They take about 16 MiB.
pub(crate) const MAX_BUCKETS: usize = 500_000;
/// The most JSON that one output's distributions take. The log keeps them for every pod.
const MAX_BYTES: usize = 128 << 10;

/// The histogram that a metric describes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Origin {
    histogram: Arc<Histogram>,
    /// `None` for the mean.
    percent: Option<f64>,
}

impl Origin {
    /// `None` unless `name` is that of a mean or a percentile.
    pub(crate) fn of(name: &str, histogram: &Arc<Histogram>) -> Option<Self> {
        let percent = percent_of(name);
        (percent.is_some() || matches!(name, "latency" | "mean")).then(|| Self {
            histogram: Arc::clone(histogram),
            percent,
        })
    }
}

/// 99.9 for `p99.9`.
pub(crate) fn percent_of(name: &str) -> Option<f64> {
    name.strip_prefix('p')?.parse().ok()
}

/// Values that are added one by one: their histogram, and their exact sum.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) histogram: Histogram,
    pub(crate) sum: f64,
}

impl Tally {
    pub(crate) const STATISTICS: [&str; 8] =
        ["mean", "p50", "p90", "p95", "p99", "p99.9", "min", "max"];

    /// Returns how many buckets it grew by.
    pub(crate) fn record(&mut self, value: f64, count: u64) -> usize {
        let before = self.histogram.bucket_count();
        self.histogram.record(value, count);
        self.sum += value * count as f64;
        self.histogram.bucket_count() - before
    }

    /// Each of [`Self::STATISTICS`] with its value; none if it is empty.
    pub(crate) fn statistics(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let [min, max] = [0.0, 100.0].map(|it| self.histogram.percentile(it));
        Self::STATISTICS.into_iter().filter_map(move |name| {
            let value = match name {
                "mean" => (self.sum / self.histogram.count() as f64)
                    .max(min?)
                    .min(max?),
                "min" => min?,
                "max" => max?,
                _ => self.histogram.percentile(percent_of(name)?)?,
            };
            Some((name, round_significant(value)))
        })
    }
}

/// The distributions of `metrics`, in their order. Those that no longer fit are left out.
pub(crate) fn collect(metrics: &[ParsedMetric]) -> Vec<Distribution> {
    let mut all: Vec<(&Arc<Histogram>, Distribution)> = Vec::new();
    for (index, metric) in metrics.iter().enumerate() {
        let Some(Origin { histogram, percent }) = &metric.origin else {
            continue;
        };
        // Histograms that are equal in this pod may differ in another.
        let known = all.iter().position(|it| Arc::ptr_eq(it.0, histogram));
        let at = known.unwrap_or_else(|| {
            let distribution = Distribution {
                histogram: Histogram::clone(histogram),
                ..Distribution::default()
            };
            all.push((histogram, distribution));
            all.len() - 1
        });
        match percent {
            Some(percent) => all[at].1.percentiles.push((index, *percent)),
            None => all[at].1.mean = Some(index),
        }
    }
    let mut room = MAX_BYTES;
    let fits = |distribution: &Distribution| {
        let bytes = serde_json::to_vec(distribution).map_or(usize::MAX, |it| it.len() + 1);
        room.checked_sub(bytes).map(|rest| room = rest).is_some()
    };
    all.into_iter().map(|it| it.1).filter(fits).collect()
}
