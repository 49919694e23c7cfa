//! What the statistics must know of a metric.

use benchfold_events::{Better, Metric};
use benchfold_statistics::Direction;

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
