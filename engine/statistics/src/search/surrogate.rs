//! What the trials so far let a search expect of any cell: its value, whether it runs, and whether
//! it meets the objectives.

use std::collections::BTreeMap;

use libm::{asinh, log, log1p};

use super::gaussian_process::{Model, Observation, Replication, square};
use super::space::{Dimension, Point};
use super::{SearchTrial, Stage};
use crate::{Direction, Random};

/// The noise of a sample that is assumed until the samples show it, as a share of the value.
const USUAL_NOISE: f64 = 0.03;
/// Beyond this many cells, a model leaves some out. Its cost grows with their number cubed.
const MAX_CELLS: usize = 96;

/// The trials of one cell.
pub(super) struct Tried<'a> {
    pub(super) point: &'a Point,
    /// Its samples as losses: the lower the better, and a difference of 0.01 is about 1%.
    losses: Vec<f64>,
    pub(super) has_failed: bool,
    pub(super) excess: Option<f64>,
    /// How often it has been measured as one of the leaders.
    pub(super) races: usize,
}

impl Tried<'_> {
    pub(super) fn loss(&self) -> f64 {
        self.losses.iter().sum::<f64>() / self.losses.len() as f64
    }

    pub(super) fn is_measured(&self) -> bool {
        !self.losses.is_empty()
    }

    pub(super) fn is_eligible(&self) -> bool {
        self.is_measured() && !self.has_failed && self.excess.is_none_or(|it| it <= 0.0)
    }
}

/// Each cell of `trials`: the eligible ones first, and from the best.
pub(super) fn tried_cells<'a>(trials: &'a [SearchTrial], better: Direction) -> Vec<Tried<'a>> {
    let values = || trials.iter().filter_map(|it| it.value);
    let sizes = Vec::from_iter(values().map(f64::abs).filter(|it| *it > 0.0));
    let usual = crate::sample_stats::median(&sizes).max(f64::MIN_POSITIVE);
    let is_positive = values().all(|it| it > 0.0);
    let loss = |value: f64| {
        // asinh is a logarithm too, but for values of either sign.
        let scaled = match is_positive {
            true => log(value),
            false => asinh(crate::finite(value / usual)),
        };
        match better {
            Direction::Lower => scaled,
            Direction::Higher => -scaled,
        }
    };
    let mut cells = BTreeMap::new();
    for trial in trials {
        let cell = cells.entry(&trial.point).or_insert(Tried {
            point: &trial.point,
            losses: Vec::new(),
            has_failed: false,
            excess: None,
            races: 0,
        });
        cell.has_failed |= trial.value.is_none();
        cell.excess = trial.excess.or(cell.excess);
        cell.races += usize::from(trial.stage == Stage::Race);
        // The last samples give the value, and so must not choose the cell.
        let choosing = trial.value.filter(|_| trial.stage != Stage::Verify);
        cell.losses.extend(choosing.map(loss));
    }
    let mut cells = Vec::from_iter(cells.into_values());
    let key = |it: &Tried| (!it.is_eligible(), !it.is_measured());
    cells.sort_by(|a, b| key(a).cmp(&key(b)).then(a.loss().total_cmp(&b.loss())));
    cells
}

/// At most [`MAX_CELLS`] of `cells`, such that any start of the list has as many of the best ones
/// as of the others, and those from all ranks.
fn thinned<'a, 'b>(cells: impl Iterator<Item = &'a Tried<'b>>) -> Vec<&'a Tried<'b>> {
    let mut best = Vec::from_iter(cells);
    let mut others = Vec::from_iter((0_u32..).zip(best.split_off(best.len().min(MAX_CELLS / 2))));
    others.sort_by_key(|(rank, _)| rank.reverse_bits());
    let mut others = others.into_iter().map(|it| it.1);
    let in_turns = best.into_iter().flat_map(|it| [Some(it), others.next()]);
    in_turns.flatten().collect()
}

pub(super) struct Surrogate<'a> {
    pub(super) loss: Model<'a>,
    /// Above 0 where trials fail. It is absent until one has.
    failure: Option<Model<'a>>,
    /// Above 0 where an objective is missed. It is absent until one has been.
    excess: Option<Model<'a>>,
}

impl<'a> Surrogate<'a> {
    pub(super) fn fit(dimensions: &'a [Dimension], cells: &[Tried], random: &mut Random) -> Self {
        let mut model_of = |value_of: &dyn Fn(&Tried) -> Option<f64>, noise| {
            let known = thinned(cells.iter().filter(|it| value_of(it).is_some()));
            let observed = Vec::from_iter(known.into_iter().filter_map(|it| {
                Some(Observation {
                    point: it.point,
                    value: value_of(it)?,
                    noise_factor: 1.0,
                })
            }));
            let noise = (noise, Replication::default());
            (observed.iter().any(|it| it.value > 0.0))
                .then(|| Model::fit(dimensions, &observed, noise, 2, random))
        };
        Self {
            failure: model_of(&|it| Some(if it.has_failed { 1.0 } else { -1.0 }), 0.1),
            excess: model_of(&|it| Some(asinh(3.0 * it.excess?)), 3.0 * USUAL_NOISE),
            loss: loss_model(dimensions, cells, random),
        }
    }

    /// The probability that a cell runs and meets the objectives.
    pub(super) fn chance_of_use(&self, point: &[u32]) -> f64 {
        let models = [&self.failure, &self.excess].into_iter().flatten();
        let chances = models.map(|model| model.expect(point, |it| it.chance_below(0.0)));
        chances.product()
    }
}

/// Bad cells can be a thousand times worse than good ones, and would hide what sets those apart.
/// So the model sees losses on a scale that shrinks as they rise above the better ones.
pub(super) fn loss_model<'a>(
    dimensions: &'a [Dimension],
    cells: &[Tried],
    random: &mut Random,
) -> Model<'a> {
    let measured = thinned(cells.iter().filter(|it| it.is_measured()));
    let mut losses = Vec::from_iter(measured.iter().map(|it| it.loss()));
    losses.sort_by(f64::total_cmp);
    let [least, typical] = [0, losses.len() / 2].map(|it| losses.get(it).copied().unwrap_or(0.0));
    let width = (typical - least).max(5.0 * USUAL_NOISE);
    let mut replication = Replication::default();
    for cell in &measured {
        let squares = cell.losses.iter().map(|it| square(it - cell.loss()));
        replication.squares += squares.sum::<f64>();
        replication.freedom += (cell.losses.len() - 1) as f64;
    }
    let observed = Vec::from_iter(measured.iter().map(|it| Observation {
        point: it.point,
        value: log1p((it.loss() - least) / width),
        noise_factor: 1.0 / square(width + it.loss() - least) / it.losses.len() as f64,
    }));
    Model::fit(dimensions, &observed, (USUAL_NOISE, replication), 4, random)
}
