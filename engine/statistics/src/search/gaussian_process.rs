//! Gaussian process regression, with a smooth Matérn kernel and a rough one.
//!
//! Each axis has a length scale of its own, so the axes that matter little drop out. A few samples
//! cannot settle those scales, so predictions average over several draws from their posterior.

use libm::{exp, log};

use super::space::{Dimension, Point};
use crate::Random;

/// The length scales are learnt from at most so many cells, as each step takes their number cubed.
const MAX_CELLS_TO_LEARN: usize = 48;
/// How often the chain changes each hyperparameter, and how many changes it makes at most.
const SWEEPS: usize = 12;
const MAX_STEPS: usize = 150;

/// What was measured in one cell.
pub(super) struct Observation<'a> {
    pub(super) point: &'a Point,
    pub(super) value: f64,
    /// The variance of `value`, if the noise of a sample is 1.
    pub(super) noise_factor: f64,
}

/// What the repeated cells show of the noise: their squared deviations, and the degrees of freedom.
#[derive(Clone, Copy, Default)]
pub(super) struct Replication {
    pub(super) squares: f64,
    pub(super) freedom: f64,
}

/// A normal distribution.
#[derive(Clone, Copy)]
pub(super) struct Prediction {
    pub(super) mean: f64,
    pub(super) deviation: f64,
}

impl Prediction {
    /// The probability of a value below `bound`.
    pub(super) fn chance_below(self, bound: f64) -> f64 {
        libm::erfc((self.mean - bound) / self.deviation / std::f64::consts::SQRT_2) / 2.0
    }

    /// By how much a value is expected to lie below `bound`, with those above it counted as 0.
    pub(super) fn improvement_on(self, bound: f64) -> f64 {
        let score = (bound - self.mean) / self.deviation;
        let density = exp(-score * score / 2.0) / std::f64::consts::TAU.sqrt();
        self.deviation * (score * self.chance_below(bound) + density).max(0.0)
    }
}

pub(super) struct Model<'a> {
    dimensions: &'a [Dimension],
    /// For each axis, the position of each cell.
    columns: Vec<Vec<f64>>,
    /// The fits see values less `centre`, and divided by `scale`.
    centre: f64,
    scale: f64,
    fits: Vec<Fit>,
}

/// The logarithms of the variances and, after those, of each axis's inverse squared length scale.
#[derive(Clone)]
struct Hyperparameters(Vec<f64>);

impl Hyperparameters {
    const SIGNAL: usize = 0;
    /// Of what changes from one value of an axis to the next, and is not noise.
    const ROUGHNESS: usize = 1;
    const NOISE: usize = 2;
    const AXES: usize = 3;

    fn get(&self, index: usize) -> f64 {
        exp(self.0[index])
    }
}

/// The process for one draw of the hyperparameters.
struct Fit {
    signal: f64,
    roughness: f64,
    /// In the values' own unit, on average.
    noise: f64,
    weights: Vec<f64>,
    /// The Cholesky factor of the covariance, by rows.
    factor: Vec<Vec<f64>>,
    /// The values, solved by that factor.
    solved: Vec<f64>,
}

/// `powi` does not promise the same bits everywhere.
pub(super) fn square(value: f64) -> f64 {
    value * value
}

fn matern(squared_distance: f64) -> f64 {
    let scaled = (5.0 * squared_distance).sqrt();
    (1.0 + scaled + scaled * scaled / 3.0) * exp(-scaled)
}

/// A kernel that fades fast. A little of it sets a cell apart even from its nearest neighbour.
fn rough(squared_distance: f64) -> f64 {
    0.95 * exp(-(8.0 * squared_distance).sqrt())
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Four sums in a fixed order let the compiler use vectors, and give the same bits everywhere.
    let length = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..length].as_chunks::<4>(), b[..length].as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        sums = [0, 1, 2, 3].map(|at| sums[at] + a[at] * b[at]);
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b);
    sums.into_iter().chain(rest).sum()
}

/// Solves the lower triangular `factor` for `values`, in place.
fn solve(factor: &[Vec<f64>], values: &mut [f64]) {
    for (at, row) in factor.iter().enumerate() {
        values[at] = (values[at] - dot(row, &values[..at])) / row[at];
    }
}

impl<'a> Model<'a> {
    /// `observed` has the cells that matter most first. `noise` is the likely noise of a sample.
    pub(super) fn fit(
        dimensions: &'a [Dimension],
        observed: &[Observation],
        (noise, replication): (f64, Replication),
        draws: usize,
        random: &mut Random,
    ) -> Self {
        let count = observed.len().max(1) as f64;
        let centre = observed.iter().map(|it| it.value).sum::<f64>() / count;
        let squares = observed.iter().map(|it| square(it.value - centre));
        let column = |(axis, it): (usize, &Dimension)| {
            Vec::from_iter(observed.iter().map(|cell| it.position(cell.point[axis])))
        };
        let mut model = Self {
            dimensions,
            columns: dimensions.iter().enumerate().map(column).collect(),
            centre,
            scale: (squares.sum::<f64>() / count).sqrt().max(1e-3),
            fits: Vec::new(),
        };
        let learning = &observed[..observed.len().min(MAX_CELLS_TO_LEARN)];
        let drawn = model.draw_hyperparameters(learning, (noise, replication), draws, random);
        model.fits = drawn
            .iter()
            .map(|it| model.fit_with(observed, it))
            .collect();
        model
    }

    /// A Metropolis chain that changes one hyperparameter at a time.
    fn draw_hyperparameters(
        &self,
        observed: &[Observation],
        (noise, Replication { squares, freedom }): (f64, Replication),
        draws: usize,
        random: &mut Random,
    ) -> Vec<Hyperparameters> {
        let axes = self.dimensions.len() as f64;
        let of_axis = |it: &Dimension| {
            let usual = if it.is_ordered() { 4.0 } else { 1.0 };
            (log(usual / axes), 1.5)
        };
        // The mean and the deviation of each prior, which is normal.
        let mut priors = vec![(0.3, 1.0), (log(0.3), 1.5), (2.0 * log(noise), 1.5)];
        priors.extend(self.dimensions.iter().map(of_axis));
        let density = |it: &Hyperparameters| {
            let fit = self.fit_with(observed, it);
            let determinant = fit
                .factor
                .iter()
                .flat_map(|row| row.last())
                .map(|it| log(*it));
            let prior = it.0.iter().zip(&priors);
            let prior = prior.map(|(own, (mean, deviation))| square((own - mean) / deviation));
            let noise = it.0[Hyperparameters::NOISE];
            -determinant.sum::<f64>()
                - (dot(&fit.solved, &fit.solved) + prior.sum::<f64>()) / 2.0
                - (freedom * noise + squares / exp(noise)) / 2.0
        };
        let mut current = Hyperparameters(priors.iter().map(|it| it.0).collect());
        if freedom > 0.0 {
            current.0[Hyperparameters::NOISE] = log((squares / freedom).max(1e-10));
        }
        let steps = (SWEEPS * priors.len()).min(MAX_STEPS);
        let (mut level, mut drawn) = (density(&current), Vec::new());
        for step in 0..steps {
            let (mut proposal, at) = (current.clone(), step % priors.len());
            proposal.0[at] += 1.2 * random.normal();
            let proposed = density(&proposal);
            if log(random.uniform()) < proposed - level {
                (current, level) = (proposal, proposed);
            }
            // The first half of the chain is still on its way from the priors.
            let (left, stride) = (steps - 1 - step, steps / 2 / draws);
            if left.is_multiple_of(stride) && left / stride < draws {
                drawn.push(current.clone());
            }
        }
        drawn
    }

    fn fit_with(&self, observed: &[Observation], hyperparameters: &Hyperparameters) -> Fit {
        let axes = Hyperparameters::AXES..hyperparameters.0.len();
        let noise = hyperparameters.get(Hyperparameters::NOISE) / square(self.scale);
        let factors: f64 = observed.iter().map(|it| it.noise_factor).sum();
        let mut fit = Fit {
            signal: hyperparameters.get(Hyperparameters::SIGNAL),
            roughness: hyperparameters.get(Hyperparameters::ROUGHNESS),
            noise: hyperparameters.get(Hyperparameters::NOISE) * factors
                / observed.len().max(1) as f64,
            weights: axes.map(|it| hyperparameters.get(it)).collect(),
            factor: Vec::new(),
            solved: Vec::from_iter(
                observed
                    .iter()
                    .map(|it| (it.value - self.centre) / self.scale),
            ),
        };
        for (at, cell) in observed.iter().enumerate() {
            let mut row = self.covariances(&fit, cell.point, at);
            solve(&fit.factor, &mut row);
            let own = fit.signal + fit.roughness + noise * cell.noise_factor;
            row.push((own - dot(&row, &row)).max(1e-9).sqrt());
            fit.factor.push(row);
        }
        solve(&fit.factor, &mut fit.solved);
        fit
    }

    /// Between `point` and the first `count` cells.
    fn covariances(&self, fit: &Fit, point: &[u32], count: usize) -> Vec<f64> {
        let mut squares = vec![0.0; count];
        for (axis, dimension) in self.dimensions.iter().enumerate() {
            let (own, weight) = (dimension.position(point[axis]), fit.weights[axis]);
            let pairs = squares.iter_mut().zip(&self.columns[axis]);
            match dimension.is_ordered() {
                true => pairs.for_each(|(sum, it)| *sum += weight * (it - own) * (it - own)),
                false => pairs.for_each(|(sum, it)| *sum += if *it == own { 0.0 } else { weight }),
            }
        }
        let covariance = |squared: f64| match squared {
            0.0 => fit.signal + fit.roughness,
            _ => fit.signal * matern(squared) + fit.roughness * rough(squared),
        };
        squares.into_iter().map(covariance).collect()
    }

    /// The true value of a cell, by each draw of the hyperparameters.
    fn predict(&self, point: &[u32]) -> impl Iterator<Item = Prediction> {
        self.fits.iter().map(move |fit| {
            let mut shared = self.covariances(fit, point, fit.solved.len());
            solve(&fit.factor, &mut shared);
            let variance = fit.signal + fit.roughness - dot(&shared, &shared);
            Prediction {
                mean: self.centre + self.scale * dot(&shared, &fit.solved),
                deviation: self.scale * variance.max(1e-12).sqrt(),
            }
        })
    }

    /// The average of a function of those predictions.
    pub(super) fn expect(&self, point: &[u32], of: impl Fn(Prediction) -> f64) -> f64 {
        self.predict(point).map(of).sum::<f64>() / self.fits.len() as f64
    }

    pub(super) fn mean(&self, point: &[u32]) -> f64 {
        self.expect(point, |it| it.mean)
    }

    /// The variance of a typical value's noise.
    pub(super) fn noise(&self) -> f64 {
        self.fits.iter().map(|it| it.noise).sum::<f64>() / self.fits.len() as f64
    }

    /// How much the value of one cell tells of another's, from 0 to 1.
    pub(super) fn correlation(&self, a: &[u32], b: &[u32]) -> f64 {
        let term = |(axis, it): (usize, &Dimension)| {
            let distance = match it.is_ordered() {
                true => it.position(a[axis]) - it.position(b[axis]),
                false => f64::from(a[axis] != b[axis]),
            };
            self.fits[0].weights[axis] * distance * distance
        };
        matern(self.dimensions.iter().enumerate().map(term).sum())
    }
}
