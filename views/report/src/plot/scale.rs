//! Numeric axes: their range, their unit and the labels of their ticks.

use std::ops::Range;

use benchfold_events::Unit;

use crate::terminal::layout::shorten;
use crate::values::quantity::Quantity;

/// A numeric axis. Its range is finite and never empty, on which plotters' search for ticks relies.
pub(super) struct Scale {
    pub(super) factor: f64,
    pub(super) suffix: String,
    pub(super) range: Range<f64>,
}

impl Scale {
    pub(super) fn fit(values: impl Iterator<Item = f64>, unit: &Unit) -> Self {
        let (min, max) = extremes(values);
        let size = min.abs().max(max.abs());
        let (mut factor, mut suffix) = Quantity::new(size, unit).scale();
        if size > 0.0 && !(1e-4..1e7).contains(&(size / factor)) {
            let exponent = (size / factor).log10().floor().max(-290.0);
            factor *= 10f64.powf(exponent);
            suffix = format!("e{exponent}{suffix}");
        }
        let (min, max) = (min / factor, max / factor);
        let size = min.abs().max(max.abs());
        let margin = match max - min {
            _ if size < 1e-6 => 1.0,
            width if width < size * 1e-5 => size * 0.05,
            width => width * 0.08,
        };
        Self {
            factor,
            suffix: shorten(&suffix, 12),
            range: min - margin..max + margin,
        }
    }

    pub(super) fn position(&self, value: f64) -> f64 {
        (value / self.factor).clamp(self.range.start, self.range.end)
    }

    pub(super) fn label(&self, tick: f64) -> String {
        // Adding zero turns -0 into 0.
        format!("{}{}", (tick * 1e10).round() / 1e10 + 0.0, self.suffix)
    }
}

pub(super) fn extremes(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let finite = values.filter(|it| it.is_finite()).map(|it| (it, it));
    let found = finite.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    found.unwrap_or_default()
}
