//! What the statistics must know of a metric, and the summary of its samples.

use benchfold_events::{Better, Metric, MetricResult};
use benchfold_statistics::{Direction, SampleStats};

pub(crate) fn as_direction(better: Better) -> Direction {
    match better {
        Better::Lower => Direction::Lower,
        Better::Higher => Direction::Higher,
    }
}

/// Whether these are a kubelet's times, which come in whole seconds.
pub(crate) fn is_coarse(metric: &str, mut samples: impl Iterator<Item = f64>) -> bool {
    metric == Metric::DURATION && samples.all(|it| it.fract() == 0.0)
}

/// Fills in the figures that describe a result's samples. `None` if it has no samples.
pub(crate) fn with_summary(result: MetricResult) -> Option<MetricResult> {
    let described = SampleStats::of(&result.samples)?;
    let (mean_low, mean_high) = described.interval().unzip();
    Some(MetricResult {
        count: described.count as u32,
        mean: described.mean,
        median: described.median,
        min: described.min,
        max: described.max,
        std_dev: described.std_dev,
        mean_low,
        mean_high,
        ..result
    })
}
