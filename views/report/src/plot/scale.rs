//! Numeric axes: their range, their unit and their ticks.

use std::fmt;
use std::ops::Range;

use benchfold_events::Unit;

use crate::terminal::layout::shorten;
use crate::values::quantity::Quantity;

/// A position along an axis. Plots are drawn in these, so that they fit any width.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Percent(i32);

impl Percent {
    pub(super) fn of(fraction: f64) -> Self {
        Self((fraction * 1000.0).round() as i32)
    }

    pub(super) fn number(self) -> f64 {
        f64::from(self.0) / 10.0
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.number())
    }
}

/// A numeric axis. Its range is finite and never empty.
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

    /// From 0 at the low end to 1 at the high end.
    pub(super) fn fraction(&self, value: f64) -> f64 {
        let Range { start, end } = self.range;
        ((value / self.factor - start) / (end - start)).clamp(0.0, 1.0)
    }

    pub(super) fn x(&self, value: f64) -> Percent {
        Percent::of(self.fraction(value))
    }

    pub(super) fn y(&self, value: f64) -> Percent {
        Percent::of(1.0 - self.fraction(value))
    }

    /// Three to seven round values, each with its label.
    pub(super) fn ticks(&self) -> Vec<(f64, String)> {
        let step = round_step((self.range.end - self.range.start) / 7.0);
        let numbers = (self.range.start / step).ceil() as i64..=(self.range.end / step) as i64;
        let ticks = numbers.map(|number| (number as f64 * step * 1e12).round() / 1e12);
        let ticks = ticks.filter(|it| *it <= self.range.end);
        // Adding zero turns -0 into 0.
        Vec::from_iter(ticks.map(|it| (it * self.factor, format!("{}{}", it + 0.0, self.suffix))))
    }
}

/// The least of 1, 2 or 5 times a power of ten that is no less than `step`.
pub(super) fn round_step(step: f64) -> f64 {
    let power = 10f64.powf(step.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|it| it * power);
    steps.find(|it| *it >= step).unwrap_or(10.0 * power)
}

pub(super) fn extremes(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let finite = values.filter(|it| it.is_finite()).map(|it| (it, it));
    let found = finite.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    found.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_values_give_readable_ticks_within_the_axis() {
        for (values, unit, tick) in [
            ([0.0101, 0.0149], "s", "12 ms"),
            ([5.0, 5.0], "", "5.2"),
            ([0.0, 0.0], "B", "0 B"),
            ([-0.7, -0.1], "", "-0.3"),
            ([1e-30, 3e-30], "", "2e-30"),
            ([-f64::MAX, f64::MAX], "", "1e296T"),
            ([5e-324, 1e-323], "", "0e-290"),
            ([1e6, 1e6 + 1e-9], "", "1M"),
            ([999_000.0, 999_020.0], "", "999005"),
            ([f64::NAN, f64::INFINITY], "", "0"),
        ] {
            let scale = Scale::fit(values.into_iter(), &Unit(unit.to_owned()));
            let ticks = scale.ticks();
            let is_readable = (2..=8).contains(&ticks.len()) && ticks.iter().any(|it| it.1 == tick);
            assert!(is_readable, "no {tick} in {ticks:?}");
            assert!(
                ticks
                    .windows(2)
                    .all(|it| scale.x(it[0].0) < scale.x(it[1].0))
            );
        }
    }
}
