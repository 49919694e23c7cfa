//! Two candidates that were measured one after the other, and what many such pairs add up to.

use crate::difference::{Estimate, ScaledSamples};
use crate::levels::scaled;
use crate::sample_stats::median;
use crate::{Direction, student};

/// Fewer pairs agree by chance too often.
const MIN_PAIRS: usize = 4;
/// Testing after every pair multiplies this risk. The search then finds no step, and comes back.
const ALPHA_WORSE: f64 = 0.02;
/// Nothing follows this conclusion, so it takes less risk, unless the trials have run out.
const ALPHA_NOT_WORSE: [f64; 2] = [0.004, 0.05];
/// No number of trials rules out a change of nothing.
const MIN_RULED_OUT: f64 = 0.01;

/// Why a pair is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To see whether the last candidate is worse than the first.
    Confirm,
    /// To narrow the range.
    Search,
    /// To check a suspect against its parent.
    Check,
}

/// Two candidates that were measured one after the other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    /// Their positions, the older first.
    pub candidates: [usize; 2],
    /// Their samples, in the same order.
    pub values: [f64; 2],
    /// Why they were measured.
    pub purpose: Purpose,
}

impl Pair {
    /// Whether a step at this candidate would show between the two.
    pub(super) fn spans(&self, candidate: usize) -> bool {
        self.candidates[0] < candidate && candidate <= self.candidates[1]
    }

    /// The pairs on a scale on which differences are fractions, and higher is worse.
    pub(super) fn scaled(pairs: &[Self], better: Direction) -> Vec<Self> {
        let sign = if better == Direction::Lower {
            1.0
        } else {
            -1.0
        };
        let values = scaled(&Vec::from_iter(pairs.iter().flat_map(|it| it.values)));
        let scale = |(pair, values): (&Self, &[f64])| Self {
            values: [0, 1].map(|at| crate::finite(sign * values[at]).clamp(-1e6, 1e6)),
            ..*pair
        };
        pairs.iter().zip(values.chunks(2)).map(scale).collect()
    }

    pub(super) fn difference(&self) -> f64 {
        self.values[1] - self.values[0]
    }
}

/// Whether the last candidate is worse than the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confirmation {
    /// The noise hides no change as large as the threshold.
    NotWorse,
    /// More pairs are needed.
    Unsure,
    /// It is, beyond the noise and by at least half the threshold.
    Worse,
}

/// The typical difference of scaled pairs. `floor` is the least noise that one pair has.
pub(super) fn typical_difference<'a>(
    pairs: impl Iterator<Item = &'a Pair>,
    floor: f64,
) -> Option<Estimate> {
    let differences = Vec::from_iter(pairs.map(Pair::difference));
    // Against a base of zero, the differences keep their scale but for one factor.
    let sides = ScaledSamples::of(&vec![0.0; differences.len()], &differences, true)?;
    let all = sides.difference();
    let (typical, unit) = (sides.trimmed(all).unwrap_or(all).typical, all.unit);
    let least = floor.max(1e-9) / (differences.len() as f64).sqrt();
    Some(Estimate {
        value: typical.value * unit,
        std_error: (typical.std_error * unit).max(least),
        std_dev: (typical.std_dev * unit).max(floor),
        df: if differences.len() < MIN_PAIRS {
            0.0
        } else {
            typical.df
        },
    })
}

/// `comparisons` counts the series that are tested together.
pub(super) fn confirm(
    difference: Option<Estimate>,
    threshold: f64,
    comparisons: usize,
    is_last: bool,
) -> Confirmation {
    let Some(it) = difference.filter(|it| it.df > 0.0) else {
        return Confirmation::Unsure;
    };
    let p_value = |gap: f64| student::upper_tail(gap / it.std_error, it.df);
    if it.value >= threshold / 2.0 && p_value(it.value) * comparisons as f64 <= ALPHA_WORSE {
        Confirmation::Worse
    } else if p_value(threshold.max(MIN_RULED_OUT) - it.value)
        <= ALPHA_NOT_WORSE[usize::from(is_last)]
    {
        Confirmation::NotWorse
    } else {
        Confirmation::Unsure
    }
}

/// The pairs' differences, with spikes cut back, the usual noise of one, and the largest true one.
///
/// A true difference lies between none and the `total`, unless repeated pairs show otherwise. So
/// what lies beyond is noise, whichever candidate is to blame.
pub(super) fn winsorised(pairs: &[Pair], total: f64) -> (Vec<f64>, f64, f64) {
    const STD_DEVS: f64 = 1.5;
    const MIN_REPEATS: usize = 3;
    /// The median size of standard normal noise.
    const MEDIAN_SIZE: f64 = 0.6745;
    let mut sorted = pairs.to_vec();
    sorted.sort_by_key(|it| it.candidates);
    let (mut low, mut high) = (0.0_f64, total);
    let repeats = sorted.chunk_by(|a, b| a.candidates == b.candidates);
    for same in repeats.filter(|it| it.len() >= MIN_REPEATS) {
        let mut differences = Vec::from_iter(same.iter().map(Pair::difference));
        differences.sort_by(f64::total_cmp);
        // Three quarters of them agree on at least this much.
        let quarter = differences.len() / 4;
        low = low.min(differences[differences.len() - 1 - quarter]);
        high = high.max(differences[quarter]);
    }
    // What some candidates add beyond the total, others take back.
    (low, high) = (low.min(total - high), high.max(total - low));
    let differences = pairs.iter().map(Pair::difference);
    let excess = differences
        .clone()
        .map(|it| (it - it.clamp(low, high)).abs());
    let noise = median(&Vec::from_iter(excess.filter(|it| *it > 0.0))) / MEDIAN_SIZE;
    let margin = STD_DEVS * noise;
    let cut = differences.map(|it| it.clamp(low - margin, high + margin));
    (cut.collect(), noise, high)
}
