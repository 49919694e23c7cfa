//! Searches for the best cell in a few noisy trials, by Bayesian optimisation.
//!
//! A search has three stages. It *explores* new cells: first evenly, and then wherever a model of
//! the samples expects the most improvement. It *races* the leaders by measuring them again. Then it
//! *verifies* the winner. Those last samples have had no part in choosing it, so their mean is free
//! of the luck that did.

mod gaussian_process;
mod space;
mod surrogate;

use std::collections::{BTreeMap, BTreeSet};

use crate::{Direction, Random};
use gaussian_process::square;
pub use space::{Dimension, Point, Space};
use surrogate::{Surrogate, Tried, loss_model, tried_cells};

/// A space of no more cells is looked through whole.
const MAX_LISTED: usize = 400;
/// Otherwise, each generation of candidates has so many neighbours of the most promising so far.
const GENERATIONS: usize = 4;
const GENERATION_SIZE: usize = 80;
const PARENTS: usize = 5;
/// On the model's scale, where the median cell lies about 0.7 above the best.
const CLEAR_GAIN: f64 = 0.15;

/// Why a search runs a trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// To try a new cell.
    Explore,
    /// To measure one of the leaders again.
    Race,
    /// To measure the winner, for its value.
    Verify,
}

/// A trial that has ended.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchTrial {
    /// Its cell.
    pub point: Point,
    /// Why it was run.
    pub stage: Stage,
    /// Its sample, unless it failed.
    pub value: Option<f64>,
    /// How far the cell's samples so far are past the objectives' bounds, as a share of the bound.
    /// It is negative within them.
    pub excess: Option<f64>,
}

/// One search, with its trials so far.
pub struct Search<'a> {
    /// Its cells.
    pub space: &'a Space<'a>,
    /// The good direction of the samples.
    pub better: Direction,
    /// The most trials. It needs those of two cells, and one more.
    pub budget: usize,
    /// How many trials a new cell gets.
    pub repetitions: usize,
    /// Whether its value will be compared with another. That takes more samples.
    pub is_compared: bool,
    /// The same seed and trials give the same next trials.
    pub seed: u64,
    /// Its trials so far, whose cells must be of `space`.
    pub trials: &'a [SearchTrial],
}

impl Search<'_> {
    /// The next trials, of which `at_once` could run together. There are none once it has ended.
    pub fn next(&self, at_once: usize) -> Vec<(Point, Stage)> {
        let cells = tried_cells(self.trials, self.better);
        let eligible = cells.iter().take_while(|it| it.is_eligible()).count();
        let left = self.useful_budget().saturating_sub(self.trials.len());
        let (racing, verifying) = self.last_stages();
        let mut random = Random(Random(self.seed).bits() ^ self.trials.len() as u64);
        // Without a cell to report, there is nothing to keep trials for.
        let kept = match eligible {
            0 if !cells.is_empty() => 1,
            _ => racing + verifying,
        };
        // The model must see some results before all trials are spent.
        let count = at_once
            .div_ceil(self.repetitions)
            .min(self.budget.div_ceil(5));
        let count = count.min(left.saturating_sub(kept) / self.repetitions);
        let new = self.explore(
            &cells,
            count.max(usize::from(cells.is_empty())),
            &mut random,
        );
        if !new.is_empty() || eligible == 0 || left == 0 {
            let repeated = |it| std::iter::repeat_n((it, Stage::Explore), self.repetitions);
            return new.into_iter().flat_map(repeated).take(left).collect();
        }
        let verified = self.trials.iter().rfind(|it| it.stage == Stage::Verify);
        let is_winner = |it: &&Tried| verified.is_some_and(|trial| trial.point == *it.point);
        if let Some(winner) = cells[..eligible].iter().find(is_winner) {
            let own = self.trials.iter().filter(|it| it.point == *winner.point);
            let done = own.filter(|it| it.stage == Stage::Verify).count();
            let count = verifying.saturating_sub(done).min(left).min(at_once);
            return vec![(winner.point.clone(), Stage::Verify); count];
        }
        let model = loss_model(self.space.dimensions, &cells, &mut random);
        let leaders = cells[..eligible].iter().take(4 * PARENTS);
        let mut leaders = Vec::from_iter(leaders.map(|it| (model.mean(it.point), it)));
        leaders.sort_by(|a, b| a.0.total_cmp(&b.0));
        if left <= verifying || eligible == 1 {
            let count = verifying.min(left).min(at_once);
            return vec![(leaders[0].1.point.clone(), Stage::Verify); count];
        }
        // The first half of the race is among more leaders, and the second between two.
        let raced: usize = cells.iter().map(|it| it.races).sum();
        let (field, count) = match left - verifying {
            rest if rest > raced && rest > 4 => {
                ((raced + rest).isqrt() + 2, (rest - raced).div_ceil(2))
            }
            rest => (2, rest),
        };
        let mut field = Vec::from_iter(
            leaders
                .iter()
                .take(field)
                .map(|it| (it.1.races, it.1.point)),
        );
        let next = |_| {
            let least_raced = field.iter_mut().min_by_key(|it| it.0)?;
            least_raced.0 += 1;
            Some((least_raced.1.clone(), Stage::Race))
        };
        (0..count.min(at_once)).filter_map(next).collect()
    }

    /// For each axis, an estimate of its share of the differences between cells. What the model
    /// takes for noise is nobody's share. There is none until several cells have been measured.
    pub fn importance(&self) -> Option<Vec<f64>> {
        let (cells, axes) = (
            tried_cells(self.trials, self.better),
            self.space.dimensions.len(),
        );
        cells.iter().filter(|it| it.is_measured()).nth(4)?;
        let mut random = Random(self.seed);
        let model = loss_model(self.space.dimensions, &cells, &mut random);
        // Jansen's estimate of Sobol's total effects: what changes if one axis alone is drawn anew.
        let (count, mut effects) = ((600 / axes).clamp(8, 100), vec![0.0; axes]);
        for _ in 0..count {
            let [point, other] = [(); 2].map(|()| self.space.draw(&mut random));
            let mean = model.mean(&point);
            for (axis, effect) in effects.iter_mut().enumerate() {
                let mut changed = point.clone();
                changed[axis] = other[axis];
                *effect += square(model.mean(&changed) - mean) / (2 * count) as f64;
            }
        }
        let all = effects.iter().sum::<f64>() + model.noise();
        Some(Vec::from_iter(
            effects.iter().map(|it| crate::finite(it / all)),
        ))
    }

    /// A few cells are soon told apart as well as they can be, however many trials there may be.
    fn useful_budget(&self) -> usize {
        let enough = |cells: Vec<Point>| cells.len() * (self.repetitions + 5) + 2;
        (self.space.all(self.budget).map_or(self.budget, enough)).min(self.budget)
    }

    /// How many trials the race and the verification get.
    fn last_stages(&self) -> (usize, usize) {
        match self.useful_budget() {
            ..8 => (0, 1),
            8..12 => (0, 2),
            budget if self.is_compared => ((budget / 6).max(4), (budget / 5).min(20)),
            budget => ((budget / 6).max(4), (budget / 13).max(2)),
        }
    }

    /// Up to `count` cells that have not been tried.
    fn explore(&self, cells: &[Tried], count: usize, random: &mut Random) -> Vec<Point> {
        if count == 0 {
            return Vec::new();
        }
        let tried = BTreeSet::from_iter(cells.iter().map(|it| it.point));
        let first = (self.budget / self.repetitions / 6).clamp(2, 20).max(count);
        if cells.len() < first {
            let mut seen = BTreeSet::new();
            let mut spread = self.space.spread(first, &mut Random(self.seed));
            spread.extend(self.space.any_point().filter(|_| spread.is_empty()));
            spread.retain(|it| !tried.contains(it) && seen.insert(it.clone()));
            if spread.len() >= count || cells.is_empty() {
                spread.truncate(count);
                return spread;
            }
        }
        let surrogate = Surrogate::fit(self.space.dimensions, cells, random);
        let eligible = cells
            .iter()
            .take_while(|it| it.is_eligible())
            .take(2 * PARENTS);
        let best = eligible
            .map(|it| surrogate.loss.mean(it.point))
            .reduce(f64::min);
        // Until late, a cell must promise a clear gain, or the trials would go to its near equals.
        let is_early = 3 * self.trials.len() < 2 * self.budget;
        let best = best.map(|it| it - if is_early { CLEAR_GAIN } else { 0.0 });
        let promise = |point: &Point| {
            let gain = best.map(|best| surrogate.loss.expect(point, |it| it.improvement_on(best)));
            gain.unwrap_or(1.0) * surrogate.chance_of_use(point)
        };
        let mut candidates = self.candidates(cells, &tried, promise, random);
        let next = |_| {
            let best = (0..candidates.len())
                .max_by(|a, b| candidates[*a].0.total_cmp(&candidates[*b].0))?;
            let (_, chosen) = candidates.swap_remove(best);
            // Trials that run together should not tell the same.
            for (promise, other) in &mut candidates {
                *promise *= 1.0 - square(surrogate.loss.correlation(&chosen, other));
            }
            Some(chosen)
        };
        (0..count).filter_map(next).collect()
    }

    /// Untried cells, among them the most promising, each with its promise.
    fn candidates(
        &self,
        cells: &[Tried],
        tried: &BTreeSet<&Point>,
        promise: impl Fn(&Point) -> f64,
        random: &mut Random,
    ) -> Vec<(f64, Point)> {
        let all = self.space.all(MAX_LISTED);
        let generations = if all.is_some() { 0 } else { GENERATIONS };
        let mut new = all.unwrap_or_else(|| self.space.spread(GENERATION_SIZE, random));
        let mut parents = Vec::from_iter(cells.iter().take(PARENTS).map(|it| it.point.clone()));
        let mut scored = BTreeMap::new();
        for generation in 0..=generations {
            for point in new.drain(..).filter(|it| !tried.contains(it)) {
                scored.entry(point).or_insert_with_key(&promise);
            }
            if generation > 0 {
                let mut ranked = Vec::from_iter(&scored);
                ranked.sort_by(|a, b| b.1.total_cmp(a.1));
                parents = ranked.iter().take(PARENTS).map(|it| it.0.clone()).collect();
            }
            let children = parents.iter().cycle().take(GENERATION_SIZE);
            new.extend(children.filter_map(|it| self.space.neighbour(it, random)));
        }
        scored.into_iter().map(|(point, it)| (it, point)).collect()
    }
}
