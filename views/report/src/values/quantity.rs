//! Values in units that a person reads at a glance.

use std::fmt;

use benchfold_events::{Better, Span, Unit};
use benchfold_statistics::relative_change;

const SIGNIFICANT_DIGITS: i32 = 4;

type Scale = (f64, &'static str);

const SECONDS: &[Scale] = &[(1e-9, " ns"), (1e-6, " µs"), (1e-3, " ms"), (1.0, " s")];
const BYTES: &[Scale] = &[
    (1.0, " B"),
    (1024.0, " KiB"),
    (1_048_576.0, " MiB"),
    (1_073_741_824.0, " GiB"),
    (1_099_511_627_776.0, " TiB"),
];
const COUNTS: &[Scale] = &[(1.0, ""), (1e6, "M"), (1e9, "G"), (1e12, "T")];

/// With what follows each one's prefix.
fn scales(unit: &Unit) -> (&'static [Scale], String) {
    match unit.0.as_str() {
        "s" => (SECONDS, String::new()),
        "B" | "B/s" => (BYTES, unit.0[1..].to_owned()),
        "1/s" => (COUNTS, "/s".to_owned()),
        "" => (COUNTS, String::new()),
        other => (COUNTS, format!(" {other}")),
    }
}

/// A value that displays with four significant digits in a fitting unit, as in `12.35 ms`.
pub struct Quantity {
    scaled: f64,
    decimals: usize,
    factor: f64,
    suffix: String,
}

impl Quantity {
    /// `value` is in `unit` itself, such as seconds or bytes.
    pub fn new(value: f64, unit: &Unit) -> Self {
        let (scales, rest) = scales(unit);
        let size = if value == 0.0 { 1.0 } else { value.abs() };
        let scale = scales.iter().rfind(|(factor, _)| size >= *factor);
        let (factor, prefix) = *scale.unwrap_or(&scales[0]);
        let digits = (size / factor).log10().floor() as i32 + 1;
        let is_count = unit.0 != "s" && factor == 1.0 && value.fract() == 0.0;
        Self {
            scaled: value / factor,
            decimals: match is_count || value == 0.0 {
                true => 0,
                false => (SIGNIFICANT_DIGITS - digits).max(0) as usize,
            },
            factor,
            suffix: format!("{prefix}{rest}"),
        }
    }

    pub(crate) fn scale(self) -> (f64, String) {
        (self.factor, self.suffix)
    }

    /// What a value of `unit` may be divided by, least first, and what then follows it.
    pub fn scales(unit: &Unit) -> Vec<(f64, String)> {
        let (scales, rest) = scales(unit);
        Vec::from_iter(
            scales
                .iter()
                .map(|(factor, prefix)| (*factor, format!("{prefix}{rest}"))),
        )
    }

    /// A margin of this quantity, in the same scale. One that is not zero never shows as zero.
    pub(crate) fn margin(&self, margin: f64) -> Self {
        let scaled = margin / self.factor;
        let needed = (scaled > 0.0).then(|| -scaled.log10().floor() as usize);
        Self {
            scaled,
            decimals: self.decimals.max(needed.unwrap_or(0)),
            factor: self.factor,
            suffix: self.suffix.clone(),
        }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scaled, decimals, suffix) = (self.scaled, self.decimals, &self.suffix);
        if decimals > 7 || scaled.abs() >= 1e7 {
            return write!(f, "{scaled:.3e}{suffix}");
        }
        write!(f, "{scaled:.decimals$}{suffix}")
    }
}

/// A fraction as a signed percentage, as in `+2.5%`.
pub fn percent(fraction: f64) -> String {
    match fraction * 100.0 {
        huge if huge.abs() >= 1e6 => format!("{huge:+.1e}%"),
        // Adding zero turns -0 into 0.
        usual => format!("{:+.1}%", (usual * 10.0).round() / 10.0 + 0.0),
    }
}

/// The change from one value to another, as in `+2.5%` or `from zero`.
pub fn change(before: f64, after: f64) -> String {
    match (before, after) {
        (0.0, 0.0) => "none".to_owned(),
        (0.0, _) => "from zero".to_owned(),
        _ => percent(relative_change(before, after)),
    }
}

/// A fraction that has no direction, as in `2.5%`.
pub fn share(fraction: f64) -> String {
    percent(fraction).replacen('+', "", 1)
}

/// `lower`, `higher`, or nothing.
pub fn direction(better: Option<Better>) -> &'static str {
    better.map_or("", |it| match it {
        Better::Lower => "lower",
        Better::Higher => "higher",
    })
}

/// As in `-1.0% to +2.5%`.
pub fn interval((low, high): (f64, f64)) -> String {
    format!("{} to {}", percent(low), percent(high))
}

/// As in `3.100 s` or, from a minute on, `2m5s`.
pub(crate) fn duration(span: Span) -> String {
    match span.as_millis() {
        millis @ ..60_000 => Quantity::new(millis as f64 / 1e3, &Unit::seconds()).to_string(),
        millis => Span::seconds(millis / 1000).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_take_the_unit_that_suits_them() {
        for (value, unit, expected) in [
            (0.012_345, "s", "12.35 ms"),
            (9.9e-7, "s", "990.0 ns"),
            (0.0, "s", "0 s"),
            (-2.0, "s", "-2.000 s"),
            (1536.0, "B", "1.500 KiB"),
            (3_145_728.0, "B/s", "3.000 MiB/s"),
            (123_456.7, "1/s", "123457/s"),
            (2_500_000.0, "1/s", "2.500M/s"),
            (12.0, "", "12"),
            (0.5, "%", "0.5000 %"),
            (1e-30, "", "1.000e-30"),
            (1e300, "", "1.000e288T"),
        ] {
            let quantity = Quantity::new(value, &Unit(unit.to_owned()));
            assert_eq!(quantity.to_string(), expected);
        }
    }

    #[test]
    fn a_small_margin_does_not_round_to_zero() {
        let mean = Quantity::new(0.2, &Unit::seconds());
        assert_eq!(mean.margin(0.0012).to_string(), "1.2 ms");
        assert_eq!(mean.margin(0.000_004).to_string(), "0.004 ms");
    }
}
