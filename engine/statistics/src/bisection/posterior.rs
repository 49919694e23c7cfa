//! The probability of each way in which the candidates may have got worse: not at all, in up to four
//! steps, or along a slope.

use std::collections::BTreeSet;

use libm::{exp, hypot, log};

use super::regression::{Fit, Prior, Regression};

/// The prior weights of no step, one step, and so on.
const STEPS: [f64; 5] = [0.5, 0.8, 0.1, 0.02, 0.005];
const SLOPE: f64 = 0.06;
/// Over fewer candidates, a rise is some steps.
const MIN_SLOPE_LENGTH: usize = 4;
/// Only so many of the likeliest sets of steps are tried with one more.
const BEAM: usize = 8;
/// How far the size of a change may be from what the ends showed, as a share of that.
const SPREAD: f64 = 0.6;
/// Of each kind of hypothesis but single steps, only so many count.
const MAX_REFITTED: usize = 32;
/// No pair counts as further off than this, so none is more than about 100 to 1 against a hypothesis.
const OUTLIER_STD_DEVS: f64 = 3.0;
/// Beyond so many spikes, each lowers the score by so much, or any number would pass for noise.
const SPIKE_PENALTY: (f64, f64) = (2.0, 3.0);
const NEGLIGIBLE: f64 = 1e-7;

/// What is known before any segment is fitted.
pub(super) struct Model {
    /// The last candidate of each segment.
    pub(super) ends: Vec<usize>,
    /// About how much worse the last candidate is than the first.
    pub(super) total: f64,
    /// The most by which any is worse than an earlier one.
    pub(super) largest: f64,
    /// A pair that is further off is a spike.
    pub(super) spike: f64,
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

/// A hypothesis that has yet to be weighed against the others.
struct Guess {
    segments: Vec<usize>,
    is_slope: bool,
    prior: f64,
    fit: Fit,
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
        let ratio = noise / (SPREAD * self.largest);
        Prior {
            mean: self.total / steps,
            weight: ratio * ratio * steps,
        }
    }

    pub(super) fn posterior(&self, data: &Regression) -> Posterior {
        let lengths = Vec::from_iter((0..self.ends.len()).map(|it| self.length(it) as f64));
        let (count, all): (_, f64) = (lengths.len(), lengths.iter().sum());
        let (mut found, mut sets) = (Vec::new(), BTreeSet::from([Vec::new()]));
        for (steps, weight) in STEPS.into_iter().enumerate() {
            let guess = |set: Vec<usize>| {
                let places = (1..)
                    .zip(&set)
                    .map(|(n, it)| f64::from(n) * lengths[*it] / all);
                Guess {
                    prior: weight * places.product::<f64>(),
                    fit: data.fit_steps(&set, self.prior(steps)),
                    segments: set,
                    is_slope: false,
                }
            };
            let guesses = std::mem::take(&mut sets).into_iter().map(guess).collect();
            let likeliest =
                self.refit_likeliest(guesses, data, if steps < 2 { count } else { MAX_REFITTED });
            for guess in likeliest.iter().take(BEAM) {
                for added in (0..count).filter(|it| !guess.segments.contains(it)) {
                    let mut set = [&guess.segments[..], &[added]].concat();
                    set.sort_unstable();
                    sets.insert(set);
                }
            }
            found.extend(likeliest);
        }
        // A slope may begin and end anywhere, and often goes beyond the candidates.
        let edge = |at: usize| match at == 0 || at == count {
            true => 0.4,
            false => 0.6 * (lengths[at - 1] + lengths[at]) / 2.0 / all,
        };
        let slopes = (0..count).flat_map(|first| {
            let fits = (first..)
                .zip(data.fit_slopes(first, &lengths, self.prior(1)))
                .skip(1);
            let fits =
                fits.filter(move |it| self.ends[it.0] - self.start(first) >= MIN_SLOPE_LENGTH);
            fits.map(move |(last, fit)| Guess {
                prior: 2.0 * SLOPE * edge(first) * edge(last + 1),
                fit,
                segments: (first..=last).collect(),
                is_slope: true,
            })
        });
        found.extend(self.refit_likeliest(slopes.collect(), data, MAX_REFITTED));
        let mut found = Vec::from_iter(found.into_iter().map(|it| (self.score(&it, data), it)));
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        let best = found.first().map_or(0.0, |it| it.0);
        let sum: f64 = found.iter().map(|it| exp(it.0 - best)).sum();
        let hypothesis = |(score, guess): (f64, Guess)| {
            let terms = self.terms(&guess).into_iter().zip(guess.fit.coefficients);
            let rises =
                terms.flat_map(|(term, size)| term.into_iter().map(move |it| (it.0, it.1 * size)));
            Hypothesis {
                rises: rises.collect(),
                is_slope: guess.is_slope,
                probability: exp(score - best) / sum,
            }
        };
        Posterior(
            found
                .into_iter()
                .map(hypothesis)
                .filter(|it| it.probability > NEGLIGIBLE)
                .collect(),
        )
    }

    /// The logarithm of its probability, but for a constant. The noise is integrated out.
    fn score(&self, Guess { prior, fit, .. }: &Guess, data: &Regression) -> f64 {
        let squares = fit.squares + data.rows * self.floor * self.floor;
        log(*prior)
            - fit.occam
            - SPIKE_PENALTY.1 * (fit.spikes - SPIKE_PENALTY.0).max(0.0)
            - data.rows / 2.0 * log(squares)
    }

    /// For each of its coefficients, the segments that share that rise.
    fn terms(&self, guess: &Guess) -> Vec<Vec<(usize, f64)>> {
        let segments = guess.segments.iter().copied();
        let length: usize = segments.clone().map(|it| self.length(it)).sum();
        match guess.is_slope {
            true => vec![
                segments
                    .map(|it| (it, self.length(it) as f64 / length as f64))
                    .collect(),
            ],
            false => segments.map(|it| vec![(it, 1.0)]).collect(),
        }
    }

    /// A robust fit costs far more, so only so many get one. They come back with the likeliest first.
    fn refit_likeliest(
        &self,
        mut guesses: Vec<Guess>,
        data: &Regression,
        count: usize,
    ) -> Vec<Guess> {
        let sort = |all: &mut Vec<Guess>| {
            all.sort_by(|a, b| self.score(b, data).total_cmp(&self.score(a, data)))
        };
        sort(&mut guesses);
        guesses.truncate(count);
        for guess in &mut guesses {
            let (terms, limit) = (
                self.terms(guess),
                OUTLIER_STD_DEVS * hypot(self.noise, self.floor),
            );
            data.refit(
                &terms,
                &mut guess.fit,
                self.prior(terms.len()),
                [limit, self.spike],
            );
        }
        sort(&mut guesses);
        guesses
    }
}

impl Hypothesis {
    /// The segments in which it has a step of at least this size, up or down.
    pub(super) fn steps(&self, least: f64) -> impl Iterator<Item = usize> {
        let steps = self.rises.iter();
        steps.filter_map(move |(at, rise)| (!self.is_slope && rise.abs() >= least).then_some(*at))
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
