//! A value to plot, with its uncertainty.

use super::marker::Marker;

/// A value to plot, with its uncertainty.
#[derive(Clone, Default)]
pub struct Estimate<'a> {
    pub(crate) value: f64,
    pub(crate) interval: Option<(f64, f64)>,
    /// They are drawn as dots.
    pub(crate) samples: &'a [f64],
    /// Stands in for the marker of its series, if it has failed or is the best.
    pub(crate) highlight: Option<Marker>,
}

impl From<f64> for Estimate<'_> {
    fn from(value: f64) -> Self {
        Self {
            value,
            ..Self::default()
        }
    }
}

impl Estimate<'_> {
    pub(super) fn values(&self) -> impl Iterator<Item = f64> {
        // An axis does not go below zero for the sake of an interval of positive samples.
        let is_positive = !self.samples.is_empty() && self.samples.iter().all(|it| *it >= 0.0);
        let floor = if is_positive { 0.0 } else { f64::MIN };
        let ends = self.interval.map(|(low, high)| [low.max(floor), high]);
        let ends = ends.into_iter().flatten();
        ends.chain([self.value]).chain(self.samples.iter().copied())
    }

    /// Each sample with an offset from -0.5 to 0.5, so that equal ones do not hide each other. A
    /// single sample is left out, since it is the value.
    pub(super) fn jittered(&self) -> impl Iterator<Item = (f64, f64)> {
        let gaps = self.samples.len().saturating_sub(1);
        let samples = self.samples.iter().enumerate().filter(move |_| gaps > 0);
        // Five offsets are enough to see, and bound the number of dots.
        samples.map(move |(index, it)| ((index * 4 / gaps) as f64 / 4.0 - 0.5, *it))
    }
}
