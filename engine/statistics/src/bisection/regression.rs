//! Least squares for the rise within each segment: the candidates from one that was measured,
//! exclusive, to the next.

use libm::log;

use super::pair::Pair;

/// How much of the machine's recent speed its latest pair makes up.
const SMOOTHING: f64 = 0.2;
const REFITS: usize = 3;

/// The rows, and their normal equations.
pub(super) struct Regression {
    segments: usize,
    /// For each segment, its factor in each row.
    columns: Vec<Vec<f64>>,
    values: Vec<f64>,
    gram: Vec<f64>,
    cross: Vec<f64>,
    pub(super) squares: f64,
    pub(super) rows: f64,
}

/// A normal prior on each coefficient. `weight` is the noise's variance over its own.
#[derive(Clone, Copy)]
pub(super) struct Prior {
    pub(super) mean: f64,
    pub(super) weight: f64,
}

pub(super) struct Fit {
    pub(super) coefficients: Vec<f64>,
    /// The residual sum of squares, with the prior's penalty.
    pub(super) squares: f64,
    /// The logarithm of the factor by which free coefficients lower the marginal likelihood.
    pub(super) occam: f64,
    /// How many rows only a spike could explain.
    pub(super) spikes: f64,
}

impl Regression {
    fn new(segments: usize) -> Self {
        Self {
            segments,
            columns: vec![Vec::new(); segments],
            values: Vec::new(),
            gram: vec![0.0; segments * segments],
            cross: vec![0.0; segments],
            squares: 0.0,
            rows: 0.0,
        }
    }

    /// From the difference within each pair, in which the machine's drift cancels.
    pub(super) fn of_differences(ends: &[usize], pairs: &[Pair], differences: &[f64]) -> Self {
        let mut all = Self::new(ends.len());
        for (pair, difference) in pairs.iter().zip(differences) {
            let row = ends.iter().map(|end| f64::from(pair.spans(*end)));
            all.add(&Vec::from_iter(row), *difference);
        }
        all
    }

    /// From how each pair's mean differs from those of the pairs before it, by at most `limit`. On a
    /// steady machine, that tells as much again.
    pub(super) fn of_means(ends: &[usize], pairs: &[Pair], limit: f64) -> Self {
        let (mut all, mut level) = (Self::new(ends.len()), 0.0);
        let mut recent = vec![0.0; ends.len()];
        for (count, pair) in (1..).zip(pairs) {
            let share = |end: &usize| pair.candidates.map(|it| f64::from(it >= *end) / 2.0);
            let row = ends.iter().map(|end| share(end).iter().sum::<f64>());
            let row = Vec::from_iter(row.zip(&recent).map(|(own, recent)| own - recent));
            let gap = (pair.values[0] + pair.values[1]) / 2.0 - level;
            if count > 1 {
                all.add(&row, gap.clamp(-limit, limit));
            }
            let gain = SMOOTHING.max(1.0 / f64::from(count));
            level += gain * gap;
            (recent.iter_mut().zip(row)).for_each(|(recent, it)| *recent += gain * it);
        }
        all
    }

    fn add(&mut self, row: &[f64], value: f64) {
        for (at, own) in row.iter().enumerate().filter(|it| *it.1 != 0.0) {
            let line = &mut self.gram[at * self.segments..][..self.segments];
            (line.iter_mut().zip(row)).for_each(|(sum, other)| *sum += own * other);
            self.cross[at] += own * value;
        }
        (self.columns.iter_mut().zip(row)).for_each(|(column, it)| column.push(*it));
        self.values.push(value);
        self.squares += value * value;
        self.rows += 1.0;
    }

    /// These rows and those of `other`, each of which counts `weight` times.
    pub(super) fn joined(&self, other: &Self, weight: f64) -> Self {
        let sum = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a + weight * b).collect();
        let chain = |(a, b): (&Vec<f64>, &Vec<f64>)| {
            Vec::from_iter(
                a.iter()
                    .copied()
                    .chain(b.iter().map(|it| it * weight.sqrt())),
            )
        };
        Self {
            segments: self.segments,
            columns: self.columns.iter().zip(&other.columns).map(chain).collect(),
            values: chain((&self.values, &other.values)),
            gram: sum(&self.gram, &other.gram),
            cross: sum(&self.cross, &other.cross),
            squares: self.squares + weight * other.squares,
            rows: self.rows + other.rows,
        }
    }

    fn gram(&self, row: usize, column: usize) -> f64 {
        self.gram[row * self.segments + column]
    }

    /// The residual sum of squares, if these segments have these rises and the others none.
    pub(super) fn residual(&self, rises: &[(usize, f64)]) -> f64 {
        let of = |(at, rise): &(usize, f64)| {
            let shared: f64 = rises.iter().map(|it| it.1 * self.gram(*at, it.0)).sum();
            rise * (shared - 2.0 * self.cross[*at])
        };
        (self.squares + rises.iter().map(of).sum::<f64>()).max(0.0)
    }

    /// Fits a step to each of these segments.
    pub(super) fn fit_steps(&self, segments: &[usize], prior: Prior) -> Fit {
        let row = |at: &usize| {
            let line = segments.iter().map(|other| self.gram(*at, *other));
            Vec::from_iter(line.chain([self.cross[*at]]))
        };
        self.solve(segments.iter().map(row).collect(), prior)
    }

    /// Fits one even rise to the segments from `first` on: to one of them, to two, and so on.
    pub(super) fn fit_slopes<'a>(
        &'a self,
        first: usize,
        lengths: &'a [f64],
        prior: Prior,
    ) -> impl Iterator<Item = Fit> + 'a {
        let (mut gram, mut cross, mut total) = (0.0, 0.0, 0.0);
        (first..self.segments).map(move |last| {
            let shared: f64 = (first..last)
                .map(|it| lengths[it] * self.gram(last, it))
                .sum();
            gram += lengths[last] * (2.0 * shared + lengths[last] * self.gram(last, last));
            cross += lengths[last] * self.cross[last];
            total += lengths[last];
            self.solve(vec![vec![gram / total / total, cross / total]], prior)
        })
    }

    /// Fits again, with rows that are far off counting less, and none as more than `limit` off. One
    /// spike can then not rule a hypothesis out. Each term is some segments with their shares of a rise.
    pub(super) fn refit(
        &self,
        terms: &[Vec<(usize, f64)>],
        fit: &mut Fit,
        prior: Prior,
        [limit, spike]: [f64; 2],
    ) {
        let column = |term: &Vec<(usize, f64)>| {
            let mut sum = vec![0.0; self.values.len()];
            for (segment, share) in term {
                (sum.iter_mut().zip(&self.columns[*segment]))
                    .for_each(|(sum, it)| *sum += share * it);
            }
            sum
        };
        let (columns, mut residuals) = (
            Vec::from_iter(terms.iter().map(column)),
            self.values.clone(),
        );
        let shift = |residuals: &mut [f64], column: &[f64], by: f64| {
            (residuals.iter_mut().zip(column)).for_each(|(residual, it)| *residual -= by * it);
        };
        for (column, coefficient) in columns.iter().zip(&fit.coefficients) {
            shift(&mut residuals, column, *coefficient);
        }
        for _ in 0..REFITS {
            for (column, coefficient) in columns.iter().zip(&mut fit.coefficients) {
                let (mut pull, mut weights) =
                    (prior.weight * (prior.mean - *coefficient), prior.weight);
                for (residual, it) in residuals.iter().zip(column) {
                    let off = residual * residual / (limit * limit);
                    let weight = it / (1.0 + off * off);
                    (pull, weights) = (pull + weight * residual, weights + weight * it);
                }
                *coefficient += pull / weights;
                shift(&mut residuals, column, pull / weights);
            }
        }
        let penalty = fit
            .coefficients
            .iter()
            .map(|it| prior.weight * (it - prior.mean) * (it - prior.mean));
        fit.spikes = residuals.iter().filter(|it| it.abs() > spike).count() as f64;
        fit.squares = residuals
            .iter()
            .map(|it| (it * it).min(limit * limit))
            .chain(penalty)
            .sum();
    }

    /// Gauss-Jordan elimination. The prior makes the matrix positive definite, so it needs no pivoting.
    fn solve(&self, mut rows: Vec<Vec<f64>>, Prior { mean, weight }: Prior) -> Fit {
        let (size, mut occam) = (rows.len(), 0.0);
        for (at, row) in rows.iter_mut().enumerate() {
            row[at] += weight;
            row[size] += weight * mean;
        }
        let right = Vec::from_iter(rows.iter().map(|row| row[size]));
        for at in 0..size {
            let pivot = rows[at][at].max(weight);
            occam += log(pivot / weight) / 2.0;
            let own = Vec::from_iter(rows[at].iter().map(|it| it / pivot));
            for row in &mut rows {
                let factor = row[at];
                (row.iter_mut().zip(&own)).for_each(|(it, own)| *it -= factor * own);
            }
            rows[at] = own;
        }
        let coefficients = Vec::from_iter(rows.iter().map(|row| row[size]));
        let explained: f64 = coefficients.iter().zip(right).map(|(a, b)| a * b).sum();
        Fit {
            squares: (self.squares + size as f64 * weight * mean * mean - explained).max(0.0),
            coefficients,
            occam,
            spikes: 0.0,
        }
    }
}
