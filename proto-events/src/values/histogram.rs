//! Histograms that add up, so that a percentile can be taken over the requests of several pods.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A bucket is a float's exponent and the first 8 bits of its mantissa, so its middle is within
/// 0.2% of each of its values. That leaves room, within 1%, for the 0.8% of fio's own buckets.
const DROPPED_BITS: u32 = 52 - 8;
/// A percent counts to nine decimals.
const PARTS_PER_PERCENT: u64 = 1_000_000_000;

/// How often each value occurred, to within 0.2%.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "PackedHistogram", into = "PackedHistogram")]
pub struct Histogram {
    min: f64,
    max: f64,
    /// Each is positive.
    counts: BTreeMap<i64, i64>,
}

/// A histogram, and the metrics of the same output that describe it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Distribution {
    /// The values, in the metrics' unit.
    pub histogram: Histogram,
    /// The index of each metric that is a percentile of it, with the percent, such as 99.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub percentiles: Vec<(usize, f64)>,
    /// The index of the metric that is its mean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean: Option<usize>,
}

impl Histogram {
    /// Adds `value`, `count` times. NaN and infinities are ignored.
    pub fn record(&mut self, value: f64, count: u64) {
        if value.is_finite() && count > 0 {
            // Adding zero turns -0 into 0.
            self.widen(value + 0.0, value + 0.0);
            self.add(bucket_of(value), count.try_into().unwrap_or(i64::MAX));
        }
    }

    /// Adds all the values of `other`.
    pub fn merge(&mut self, other: &Self) {
        if !other.counts.is_empty() {
            self.widen(other.min, other.max);
        }
        for (&bucket, &count) in &other.counts {
            self.add(bucket, count);
        }
    }

    /// How many values it holds.
    pub fn count(&self) -> u64 {
        self.total().try_into().unwrap_or(u64::MAX)
    }

    /// How many buckets hold a value. Its size in memory and as JSON grows with that.
    pub fn bucket_count(&self) -> usize {
        self.counts.len()
    }

    /// The least value that `percent` of all do not exceed: the nearest rank. 0 and 100 give the
    /// exact least and greatest. `None` if it is empty, or for any percent outside those.
    pub fn percentile(&self, percent: f64) -> Option<f64> {
        if self.counts.is_empty() || !(0.0..=100.0).contains(&percent) {
            return None;
        }
        // In floats, 99.9% of 1000 is a little more than 999.
        let parts = (percent * PARTS_PER_PERCENT as f64 + 0.5) as u128;
        let total = self.total();
        let rank = (total * parts).div_ceil(u128::from(100 * PARTS_PER_PERCENT));
        if rank <= 1 || rank == total {
            return Some(if rank <= 1 { self.min } else { self.max });
        }
        let mut seen = 0;
        let (&bucket, _) = self.counts.iter().find(|(_, count)| {
            seen += **count as u128;
            seen >= rank
        })?;
        Some(middle_of(bucket).max(self.min).min(self.max))
    }

    fn total(&self) -> u128 {
        self.counts.values().map(|count| *count as u128).sum()
    }

    fn widen(&mut self, min: f64, max: f64) {
        (self.min, self.max) = match self.counts.is_empty() {
            true => (min, max),
            false => (self.min.min(min), self.max.max(max)),
        };
    }

    fn add(&mut self, bucket: i64, count: i64) {
        let known = self.counts.entry(bucket).or_default();
        *known = known.saturating_add(count);
    }
}

/// Buckets are in the order of their values. Zero has bucket 0, and negative values mirror the rest.
fn bucket_of(value: f64) -> i64 {
    let bucket = (value.abs().to_bits() >> DROPPED_BITS) as i64;
    if value < 0.0 { -bucket } else { bucket }
}

fn middle_of(bucket: i64) -> f64 {
    let bits = bucket.unsigned_abs() << DROPPED_BITS | 1 << (DROPPED_BITS - 1);
    f64::from_bits(bits) * bucket.signum() as f64
}

/// How often each value occurred. A bucket is a float's exponent and 8 bits of its mantissa.
#[derive(Serialize, Deserialize, JsonSchema)]
struct PackedHistogram {
    /// The least value.
    min: f64,
    /// The greatest value.
    max: f64,
    /// The count of each bucket from that of `min` to that of `max`; -N stands for N empty ones.
    counts: Vec<i64>,
}

impl From<Histogram> for PackedHistogram {
    fn from(Histogram { min, max, counts }: Histogram) -> Self {
        let (mut packed, mut next) = (Vec::new(), bucket_of(min));
        for (bucket, count) in counts {
            packed.extend((bucket > next).then_some(next - bucket));
            packed.push(count);
            next = bucket + 1;
        }
        let counts = packed;
        Self { min, max, counts }
    }
}

impl TryFrom<PackedHistogram> for Histogram {
    type Error = &'static str;

    fn try_from(packed: PackedHistogram) -> Result<Self, Self::Error> {
        let PackedHistogram { min, max, .. } = packed;
        let (mut counts, mut next) = (BTreeMap::new(), bucket_of(min));
        for count in packed.counts {
            if count > 0 {
                counts.insert(next, count);
            }
            next = next.saturating_sub(if count > 0 { -1 } else { count });
        }
        let ends = counts.keys().next().zip(counts.keys().next_back());
        let is_ordered = min.is_finite() && max.is_finite() && min <= max;
        match ends {
            None => Ok(Self::default()),
            Some(ends) if is_ordered && ends == (&bucket_of(min), &bucket_of(max)) => {
                Ok(Self { min, max, counts })
            }
            Some(_) => Err("a histogram's counts do not reach from its min to its max"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: &[(f64, u64)]) -> Histogram {
        let mut histogram = Histogram::default();
        values.iter().for_each(|it| histogram.record(it.0, it.1));
        histogram
    }

    #[test]
    fn a_percentile_is_the_nearest_rank_within_the_width_of_a_bucket() {
        let histogram = of(&[(0.0, 10), (1.0, 980), (2.0, 9), (70.0, 1), (f64::NAN, 5)]);
        let at = |percent| histogram.percentile(percent);
        assert_eq!(histogram.count(), 1000);
        assert_eq!([0.0, 1.0, 100.0].map(at), [0.0, 0.0, 70.0].map(Some));
        assert_eq!([99.0, 99.9].map(at), [1.001953125, 2.00390625].map(Some));
        assert_eq!([-1.0, 101.0, f64::NAN].map(at), [None; 3]);
        assert_eq!(Histogram::default().percentile(50.0), None);
        assert_eq!(of(&[(0.3, 9)]).percentile(50.0), Some(0.3));
    }

    #[test]
    fn merging_is_recording_into_one_and_json_keeps_all() {
        let values = [(-3.0, 1), (-0.0, 2), (1.0, 3), (1.01, 4), (f64::MAX, 5)];
        let mut merged = Histogram::default();
        for part in [&values[2..], &[], &values[..2]] {
            merged.merge(&of(part));
            let json = serde_json::to_string(&merged).unwrap();
            assert_eq!(serde_json::from_str::<Histogram>(&json).unwrap(), merged);
        }
        assert_eq!(merged, of(&values));
        let json = serde_json::to_string(&of(&[(1.0, 3), (1.01, 4), (2.0, 1)])).unwrap();
        assert_eq!(json, r#"{"min":1.0,"max":2.0,"counts":[3,-1,4,-253,1]}"#);
    }

    #[test]
    fn no_count_overflows_and_inconsistent_json_is_refused() {
        let mut full = of(&[(1.0, u64::MAX), (2.0, u64::MAX), (4.0, u64::MAX)]);
        full.merge(&full.clone());
        assert_eq!(full.count(), u64::MAX);
        assert_eq!(full.percentile(50.0), Some(2.00390625));
        let far = format!("1,{0},{0},1,1", i64::MIN);
        for (max, counts) in [(2.0, "1"), (1.0, "1"), (2.0, "-256,1"), (2.0, &far)] {
            let json = format!(r#"{{"min":1.001,"max":{max},"counts":[{counts}]}}"#);
            assert!(serde_json::from_str::<Histogram>(&json).is_err(), "{json}");
        }
    }
}
