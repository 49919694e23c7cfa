//! The usual kinds of metric: each has a unit, a good direction and a way to combine pods' values.

use std::borrow::Cow;

use benchfold_events::Better::{self, Higher, Lower};
use benchfold_events::Combine;

use crate::quantity::is_count_rate;

#[derive(Clone)]
pub(crate) struct MetricKind {
    pub(crate) unit: Cow<'static, str>,
    pub(crate) better: Option<Better>,
    pub(crate) combine: Combine,
}

pub(crate) const RATE: MetricKind = MetricKind::new("1/s", Higher, Combine::Rate);
pub(crate) const BANDWIDTH: MetricKind = MetricKind::new("B/s", Higher, Combine::Rate);
pub(crate) const MEAN_TIME: MetricKind = MetricKind::new("s", Lower, Combine::Mean);
pub(crate) const MIN_TIME: MetricKind = MetricKind::new("s", Lower, Combine::Min);
/// Also for percentiles and the length of a run.
pub(crate) const MAX_TIME: MetricKind = MetricKind::new("s", Lower, Combine::Max);
pub(crate) const WORK_COUNT: MetricKind = MetricKind::new("", Higher, Combine::Sum);
pub(crate) const BYTES_MOVED: MetricKind = MetricKind::new("B", Higher, Combine::Sum);
pub(crate) const ERRORS: MetricKind = MetricKind::new("", Lower, Combine::Sum);
pub(crate) const ERROR_RATIO: MetricKind = MetricKind::new("", Lower, Combine::Mean);
pub(crate) const CPU_TIME: MetricKind = MetricKind::new("s", Lower, Combine::Sum);
pub(crate) const MEMORY: MetricKind = MetricKind::new("B", Lower, Combine::Max);
pub(crate) const MEAN_COST: MetricKind = MetricKind::new("", Lower, Combine::Mean);

impl MetricKind {
    /// For a custom metric of the user's benchmark.
    pub(crate) fn unknown(unit: &str) -> Self {
        Self {
            unit: unit.to_owned().into(),
            better: None,
            combine: Combine::Unknown,
        }
    }

    /// For a custom metric, inferring what its base unit allows.
    pub(crate) fn of_unit(unit: &str) -> Self {
        match unit {
            "s" => MEAN_TIME,
            "B/s" => BANDWIDTH,
            _ if is_count_rate(unit) => RATE.in_unit(unit),
            _ => Self::unknown(unit),
        }
    }

    pub(crate) fn in_unit(self, unit: &str) -> Self {
        let unit = unit.to_owned().into();
        Self { unit, ..self }
    }

    pub(crate) const fn new(unit: &'static str, better: Better, combine: Combine) -> Self {
        Self {
            unit: Cow::Borrowed(unit),
            better: Some(better),
            combine,
        }
    }
}

/// Our name and kind for a tool's latency statistic: `avg` is `latency`, and `99.00` is `p99`.
pub(crate) fn latency_statistic(word: &str) -> Option<(String, MetricKind)> {
    Some(match word.to_lowercase().as_str() {
        "avg" | "mean" => ("latency".to_owned(), MEAN_TIME),
        "min" => ("min".to_owned(), MIN_TIME),
        "max" => ("max".to_owned(), MAX_TIME),
        "med" | "median" => ("p50".to_owned(), MAX_TIME),
        word => {
            let percent: f64 = word.trim_matches(['p', '(', ')', '%']).parse().ok()?;
            let is_percentile = (0.0..=100.0).contains(&percent);
            is_percentile.then(|| (format!("p{percent}"), MAX_TIME))?
        }
    })
}
