//! The probability of each way in which the candidates may have got worse: not at all, in up to four
//! steps, or along a slope.

use std::collections::BTreeSet;

use libm::{exp, log};

use super::regression::{Fit, Prior, Regression};

/// The prior weights of no step, one step, and so on.
const STEPS: [f64; 5] = [0.5, 0.8, 0.1, 0.02, 0.005];
const SLOPE: f64 = 0.06;
/// Over fewer candidates, a rise is some steps.
const MIN_SLOPE_LENGTH: f64 = 4.0;
/// Only so many of the likeliest sets of steps are tried with one more.
const BEAM: usize = 8;
/// How far the size of a change may be from what the ends showed, as a share of that.
const SPREAD: f64 = 0.6;
const NEGLIGIBLE: f64 = 1e-7;

/// What is known before any segment is fitted.
pub(super) struct Model {
    /// The last candidate of each segment.
    pub(super) ends: Vec<usize>,
    /// About how much worse the last candidate is than the first.
    pub(super) total: f64,
    /// About the noise of one pair.
    pub(super) noise: f64,
    /// Its least value.
    pub(super) floor: f64,
}

pub(super) struct Hypothesis {
    /// Each segment that it has a rise in, in order, with the size of that.
    pub(super) rises: Vec<(usize, f64)>,
    pub(super) is_slope: bool,
    pub(super) probability: f64,
}

/// The likeliest first.
pub(super) struct Posterior(pub(super) Vec<Hypothesis>);

impl Model {
    /// The candidate before the segment. It was measured.
    pub(super) fn start(&self, segment: usize) -> usize {
        segment.checked_sub(1).map_or(0, |it| self.ends[it])
    }

    pub(super) fn length(&self, segment: usize) -> usize {
        self.ends[segment] - self.start(segment)
    }

    fn prior(&self, steps: usize) -> Prior {
        let (steps, noise) = (steps.max(1) as f64, self.noise.max(self.floor));
        let ratio = noise / (SPREAD * self.total);
        Prior {
            mean: self.total / steps,
            weight: ratio * ratio * steps,
        }
    }

    pub(super) fn posterior(&self, data: &Regression) -> Posterior {
        let lengths = Vec::from_iter((0..self.ends.len()).map(|it| self.length(it) as f64));
        let (count, all): (_, f64) = (lengths.len(), lengths.iter().sum());
        // The noise is unknown, and is integrated out.
        let score = |prior: f64, fit: &Fit| {
            let squares = fit.squares + data.rows * self.floor * self.floor;
            log(prior) - fit.occam - data.rows / 2.0 * log(squares)
        };
        let (mut found, mut sets) = (Vec::new(), BTreeSet::from([Vec::new()]));
        for (steps, weight) in STEPS.into_iter().enumerate() {
            let fit = |set: Vec<usize>| {
                let places = (1..)
                    .zip(&set)
                    .map(|(n, it)| f64::from(n) * lengths[*it] / all);
                let fit = data.fit_steps(&set, self.prior(steps));
                let score = score(weight * places.product::<f64>(), &fit);
                (
                    score,
                    false,
                    Vec::from_iter(set.into_iter().zip(fit.coefficients)),
                )
            };
            let mut fitted = Vec::from_iter(std::mem::take(&mut sets).into_iter().map(fit));
            fitted.sort_by(|a, b| b.0.total_cmp(&a.0));
            for (_, _, rises) in fitted.iter().take(BEAM) {
                for added in (0..count).filter(|new| rises.iter().all(|it| it.0 != *new)) {
                    let mut set = Vec::from_iter(rises.iter().map(|it| it.0).chain([added]));
                    set.sort_unstable();
                    sets.insert(set);
                }
            }
            found.extend(fitted);
        }
        let mut best = found.iter().map(|it| it.0).fold(f64::MIN, f64::max);
        // A slope may begin and end anywhere, and often goes beyond the candidates.
        let edge = |at: usize| match at == 0 || at == count {
            true => 0.4,
            false => 0.6 * (lengths[at - 1] + lengths[at]) / 2.0 / all,
        };
        for first in 0..count {
            let mut length = 0.0;
            for (last, fit) in (first..).zip(data.fit_slopes(first, &lengths, self.prior(1))) {
                length += lengths[last];
                let score = score(2.0 * SLOPE * edge(first) * edge(last + 1), &fit);
                if last > first && length >= MIN_SLOPE_LENGTH && score > best + log(NEGLIGIBLE) {
                    let rise = |it: usize| (it, fit.coefficients[0] * lengths[it] / length);
                    found.push((score, true, (first..=last).map(rise).collect()));
                    best = best.max(score);
                }
            }
        }
        found.retain(|it| it.0 >= best + log(NEGLIGIBLE));
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        let sum: f64 = found.iter().map(|it| exp(it.0 - best)).sum();
        let hypothesis = |(score, is_slope, rises)| Hypothesis {
            rises,
            is_slope,
            probability: exp(score - best) / sum,
        };
        Posterior(found.into_iter().map(hypothesis).collect())
    }
}

impl Hypothesis {
    /// The segments in which it has a step of at least this size.
    pub(super) fn steps(&self, least: f64) -> impl Iterator<Item = usize> {
        let steps = self.rises.iter();
        steps.filter_map(move |(at, rise)| (!self.is_slope && *rise >= least).then_some(*at))
    }
}

impl Posterior {
    pub(super) fn probability(&self, holds: impl Fn(&Hypothesis) -> bool) -> f64 {
        let holding = self.0.iter().filter(|it| holds(it));
        holding.fold(0.0, |sum, it| sum + it.probability).min(1.0)
    }

    /// For each of so many segments, the probability that it has a step of at least this size.
    pub(super) fn by_segment(&self, count: usize, least: f64) -> Vec<f64> {
        let mut sums = vec![0.0; count];
        for hypothesis in &self.0 {
            (hypothesis.steps(least)).for_each(|at| sums[at] += hypothesis.probability);
        }
        sums
    }
}
