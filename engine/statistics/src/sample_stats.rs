//! Summary statistics of one set of samples.

use crate::{finite, student};

/// The summary statistics of at least one sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SampleStats {
    /// How many there are.
    pub count: usize,
    /// Their arithmetic mean.
    pub mean: f64,
    /// The middle one, or halfway between the middle two.
    pub median: f64,
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
    /// The sample standard deviation. It needs two samples.
    pub std_dev: Option<f64>,
}

impl SampleStats {
    /// Absent if there are no samples.
    pub fn of(samples: &[f64]) -> Option<Self> {
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let (min, max, count) = (*sorted.first()?, *sorted.last()?, sorted.len());
        // Clamped, so that rounding cannot move the mean of equal values away from them.
        let mean = finite(sorted.iter().sum::<f64>() / count as f64)
            .max(min)
            .min(max);
        let squares: f64 = sorted.iter().map(|it| (it - mean) * (it - mean)).sum();
        let std_dev = (count > 1).then(|| finite((squares / (count - 1) as f64).sqrt()));
        let median = sorted[(count - 1) / 2].midpoint(sorted[count / 2]);
        Some(Self {
            count,
            mean,
            median,
            min,
            max,
            std_dev,
        })
    }

    fn variance_of_mean(&self) -> Option<f64> {
        self.std_dev.map(|it| it * it / self.count as f64)
    }

    /// The mean's 95% confidence interval, by Student's t.
    pub fn interval(&self) -> Option<(f64, f64)> {
        let margin = self.variance_of_mean()?.sqrt() * critical_t((self.count - 1) as f64);
        Some((finite(self.mean - margin), finite(self.mean + margin)))
    }

    /// Whether the means differ by Welch's t-test, two-sided at 5%. Single samples never do.
    pub fn differs_from(&self, other: &Self) -> bool {
        let Some((a, b)) = self.variance_of_mean().zip(other.variance_of_mean()) else {
            return false;
        };
        if a + b == 0.0 {
            return self.mean != other.mean;
        }
        let share = a / (a + b);
        let df = 1.0
            / (share * share / (self.count - 1) as f64
                + (1.0 - share) * (1.0 - share) / (other.count - 1) as f64);
        (self.mean - other.mean).abs() > critical_t(df) * (a + b).sqrt()
    }
}

pub(crate) fn median(values: &[f64]) -> f64 {
    SampleStats::of(values).map_or(0.0, |it| it.median)
}

fn critical_t(df: f64) -> f64 {
    (student::critical_value(0.025, df) * 1e6).round() / 1e6
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_described_as_the_textbook_does() {
        let described = SampleStats::of(&[2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0]).unwrap();
        assert_eq!(
            (
                described.mean,
                described.median,
                described.min,
                described.max
            ),
            (5.0, 4.5, 2.0, 9.0)
        );
        let (low, high) = described.interval().unwrap();
        assert!(
            (low - 3.212_512).abs() < 1e-5 && (high - 6.787_488).abs() < 1e-5,
            "{low} {high}"
        );
        assert_eq!(SampleStats::of(&[3.0]).unwrap().interval(), None);
    }

    #[test]
    fn only_a_gap_beyond_the_noise_is_a_difference() {
        let describe = |samples: &[f64]| SampleStats::of(samples).unwrap();
        let base = describe(&[10.0, 11.0, 12.0]);
        // With these spreads the least significant gap is 2.267.
        assert!(!base.differs_from(&describe(&[12.2, 13.2, 14.2])));
        assert!(base.differs_from(&describe(&[12.3, 13.3, 14.3])));
        assert!(!base.differs_from(&describe(&[99.0])));
    }

    #[test]
    fn huge_values_give_finite_figures() {
        let described = SampleStats::of(&[f64::MAX, f64::MAX, f64::MIN]).unwrap();
        let (low, high) = described.interval().unwrap();
        assert!(
            [described.mean, described.std_dev.unwrap(), low, high]
                .iter()
                .all(|value| value.is_finite())
        );
    }
}
