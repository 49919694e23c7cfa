//! Decides whether head's slow outliers are caused by head, or are noise that hits both builds.

use crate::SampleStats;
use crate::exact::{fisher, sign_test};
use crate::moments::pair_differences;
use crate::outliers::split_outliers;
use crate::sample_stats::median;

/// If both builds have slow runs, head's count only at this p-value or below.
const MAX_SHARED_P_VALUE: f64 = 0.2;
/// A single slow run among this many is noise: a fault in one run of five would have recurred.
const SPIKE_MIN_RUNS: usize = 20;

/// Runs in which head is far worse than usual, and which base does not match.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SlowRuns {
    pub(crate) count: usize,
    /// The p-value of an exact test that outliers fall on both builds alike.
    pub(crate) p_value: f64,
}

impl SlowRuns {
    /// Higher is worse in `base` and `head`. A head that has lost base's fast runs counts too.
    pub(crate) fn of(base: &[f64], head: &[f64], paired: bool) -> Option<Self> {
        if paired {
            let gaps = centred(&pair_differences(base, head));
            let (_, [outliers]) = split_outliers([&gaps]);
            let test = |own, other| sign_test(own, own + other);
            return Self::beyond(&outliers, &gaps, &negated(&gaps), test);
        }
        let (_, [of_base, of_head]) = split_outliers([base, head]);
        let high = |outliers: &[f64], own: &[f64], other: &[f64]| {
            let middle = median(own);
            let outliers = Vec::from_iter(outliers.iter().map(|it| it - middle));
            let test = |far, other_far| fisher((far, own.len()), (other_far, other.len()));
            Self::beyond(&outliers, &centred(own), &centred(other), test)
        };
        let slow = high(&of_head, head, base);
        let fast = high(&negated(&of_base), &negated(base), &negated(head));
        (slow.into_iter().chain(fast)).min_by(|a, b| a.p_value.total_cmp(&b.p_value))
    }

    /// Counts the samples that go at least half as far as the high `outliers`, as only so many can
    /// be outliers. Also counts those beyond all of `other`, whose slow runs may be milder.
    fn beyond(
        outliers: &[f64],
        own: &[f64],
        other: &[f64],
        test: impl Fn(usize, usize) -> f64,
    ) -> Option<Self> {
        let high = Vec::from_iter(outliers.iter().copied().filter(|it| *it > 0.0));
        // The mean is used, so that a few slight outliers do not make one huge spike look typical.
        let halfway = SampleStats::of(&high)?.mean / 2.0;
        let worst = other.iter().copied().fold(halfway, f64::max);
        let above = |limit: f64| {
            let [count, other] = [own, other].map(|it| it.iter().filter(|&&it| it > limit).count());
            let p_value = test(count, other);
            Self { count, p_value }
        };
        let (all, unmatched) = (above(halfway), above(worst));
        let found = match unmatched.p_value < all.p_value {
            true => unmatched,
            false => all,
        };
        let is_spike = found.count == 1 && own.len() >= SPIKE_MIN_RUNS;
        (!is_spike && (worst == halfway || found.p_value <= MAX_SHARED_P_VALUE)).then_some(found)
    }
}

fn centred(values: &[f64]) -> Vec<f64> {
    let middle = median(values);
    values.iter().map(|it| it - middle).collect()
}

fn negated(values: &[f64]) -> Vec<f64> {
    values.iter().map(|it| -it).collect()
}
