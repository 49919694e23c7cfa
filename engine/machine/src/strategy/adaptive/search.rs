//! The search for the best cell: what its statistics must know of a Run, and what it has found.

use std::collections::BTreeMap;

use benchfold_events::{
    Axis, AxisShare, BestCell, Better, Choice, ChoiceOutcome, Importance, Quantity, RejectedCell,
    Scale, ScenarioSpec, SearchStage, Unit,
};
use benchfold_statistics::{Dimension, Point, SampleStats, Search, SearchTrial, Space, Stage};
use itertools::Itertools;
use serde_json::Value;

use super::{AT_START, Adaptive, Choices, Group};
use crate::metric::as_direction;
use crate::strategy::Observations;
use crate::template::as_text;

/// A search gives up if so many trials at its beginning cannot even start.
const MAX_FAILED_STARTS: usize = 10;

/// Numbers are in order, and so are quantities such as `256Mi`. Anything else is a category.
fn dimension(axis: &Axis) -> Dimension {
    let number = |it| Some(as_text(it).parse::<Quantity>().ok()?.value());
    let Some(numbers) = axis.values.iter().map(number).collect::<Option<Vec<_>>>() else {
        return Dimension::categories(axis.values.len());
    };
    match axis.range.map(|it| it.scale) {
        None => Dimension::listed(&numbers),
        Some(Scale::Linear) => Dimension::linear(&numbers),
        Some(Scale::Log) => Dimension::logarithmic(&numbers),
    }
}

/// The searched axes of a spec, and its exclusions as positions on all axes.
#[derive(Debug)]
pub(super) struct SearchedAxes {
    dimensions: Vec<Dimension>,
    exclusions: Vec<Vec<(usize, u32)>>,
}

impl SearchedAxes {
    fn of(spec: &ScenarioSpec) -> Self {
        let position = |(name, value): (&String, &Value)| {
            let (at, axis) = spec.matrix.iter().find_position(|it| it.name == *name)?;
            Some((at, axis.values.iter().position(|it| it == value)? as u32))
        };
        let entries = spec.exclude.iter().filter(|_| spec.search.is_some());
        let searched = spec.searched_axes().filter(|it| it.1);
        Self {
            dimensions: searched.map(|it| dimension(it.0)).collect(),
            exclusions: Vec::from_iter(
                entries.filter_map(|it| it.0.iter().map(position).collect()),
            ),
        }
    }
}

/// The trials of one cell of a group.
struct Tried<'a>(Choices<'a>);

impl<'a> Tried<'a> {
    fn all(choices: &Choices<'a>) -> Vec<Self> {
        let mut cells = BTreeMap::<_, Choices>::new();
        for it in choices.iter().filter(|it| it.1.outcome.is_some()) {
            cells.entry(&it.1.cell).or_default().push(*it);
        }
        cells.into_values().map(Self).collect()
    }

    fn last(&self) -> &'a Choice {
        self.0[self.0.len() - 1].1
    }

    fn has_failed(&self) -> bool {
        self.0.iter().any(|it| it.1.is_unmeasured())
    }

    fn is_eligible(&self) -> bool {
        !self.has_failed() && self.last().outcome == Some(ChoiceOutcome::Passed)
    }

    fn of_stages(&self, stages: &[SearchStage]) -> Choices<'a> {
        let is_meant =
            |it: &(usize, &Choice)| stages.iter().any(|stage| it.1.stage == Some(*stage));
        self.0.iter().copied().filter(is_meant).collect()
    }

    /// The trials of its last stage. The luck that chose it has the least part in those.
    fn latest(&self) -> Choices<'a> {
        self.of_stages(self.last().stage.as_slice())
    }

    fn repeated(&self) -> Choices<'a> {
        self.of_stages(&[SearchStage::Race, SearchStage::Verify])
    }
}

fn stats(choices: &Choices) -> Option<SampleStats> {
    SampleStats::of(&choices.iter().filter_map(|it| it.1.value).collect_vec())
}

fn mean(choices: &Choices) -> f64 {
    stats(choices).map_or(0.0, |it| it.mean)
}

/// A value as a loss: the lower, the better.
fn loss(spec: &ScenarioSpec, value: f64) -> f64 {
    match spec.best.as_ref().map(|it| it.better) {
        Some(Better::Higher) => -value,
        _ => value,
    }
}

/// The cells that may be the best, from the best: the one that was verified, and then those that
/// stayed in the race the longest.
fn ranking<'a>(spec: &ScenarioSpec, choices: &Choices<'a>) -> Vec<Tried<'a>> {
    let mut cells = Tried::all(choices);
    let is_verified = |it: &Tried| it.last().stage == Some(SearchStage::Verify);
    // The race counts even if its winner has failed since.
    let is_race_over = cells.iter().any(is_verified);
    cells.retain(Tried::is_eligible);
    cells.sort_by(|a, b| loss(spec, mean(&a.0)).total_cmp(&loss(spec, mean(&b.0))));
    if is_race_over {
        cells.sort_by_cached_key(|it| std::cmp::Reverse((is_verified(it), it.repeated().len())));
    }
    cells
}

pub(super) fn has_no_working_cell(choices: &Choices) -> bool {
    Tried::all(choices).iter().all(Tried::has_failed)
}

/// The trials of the best cell or, if no cell meets the objectives, of the one that comes nearest.
pub(super) fn choices_of_best<'a>(
    spec: &ScenarioSpec,
    choices: &Choices<'a>,
    is_best_metric: bool,
    or_nearest: bool,
) -> Choices<'a> {
    let excess = |it: &Tried| it.last().excess.unwrap_or(f64::MAX);
    let running = Tried::all(choices)
        .into_iter()
        .filter(|it| or_nearest && !it.has_failed());
    match ranking(spec, choices).into_iter().next() {
        Some(best) if is_best_metric => best.latest(),
        Some(best) => best.0,
        None => {
            (running.min_by(|a, b| excess(a).total_cmp(&excess(b)))).map_or(Vec::new(), |it| it.0)
        }
    }
}

impl Adaptive {
    fn axes(&self) -> &SearchedAxes {
        self.axes.get_or_init(|| SearchedAxes::of(self.spec()))
    }

    /// The cells that a group with this cell chooses among.
    fn space(&self, cell: &[u32]) -> Space<'_> {
        let dimension = |axis: usize| self.is_searched[..axis].iter().filter(|it| **it).count();
        let own = |entry: &Vec<(usize, u32)>| {
            let (searched, fixed): (Vec<_>, Vec<_>) =
                entry.iter().partition(|it| self.is_searched[it.0]);
            let holds = fixed.iter().all(|(axis, value)| cell[*axis] == *value);
            holds.then(|| Vec::from_iter(searched.iter().map(|(axis, it)| (dimension(*axis), *it))))
        };
        Space {
            dimensions: &self.axes().dimensions,
            exclusions: self.axes().exclusions.iter().filter_map(own).collect(),
        }
    }

    /// The cells of the groups that have anything to choose.
    pub(super) fn possible_cells(&self) -> impl Iterator<Item = Vec<u32>> {
        let cells = self.group_cells().into_iter();
        cells.filter(|cell| self.space(cell).any_point().is_some())
    }

    fn choice_at(&self, group: &Group, point: Point, stage: Stage) -> Choice {
        let mut choice = group.choice();
        let searched = choice
            .cell
            .iter_mut()
            .zip(&self.is_searched)
            .filter(|it| *it.1);
        searched.zip(point).for_each(|((it, _), value)| *it = value);
        choice.stage = Some(match stage {
            Stage::Explore => SearchStage::Explore,
            Stage::Race => SearchStage::Race,
            Stage::Verify => SearchStage::Verify,
        });
        choice
    }

    /// The measured trials that each of so many groups gets.
    pub(super) fn budget(&self, groups: usize) -> usize {
        let all = self.spec().search.as_ref().map_or(0, |it| it.trials());
        (all as usize / groups.max(1)).saturating_sub(self.spec().warmup as usize)
    }

    fn with_search<T>(
        &self,
        (group, choices): (&Group, &Choices),
        (budget, is_compared, seed): (usize, bool, u64),
        ask: impl FnOnce(&Search) -> T,
    ) -> Option<T> {
        let trial = |(_, choice): &(usize, &Choice)| {
            let values = choice.cell.iter().zip(&self.is_searched);
            SearchTrial {
                point: values.filter(|it| *it.1).map(|it| *it.0).collect(),
                stage: match choice.stage {
                    Some(SearchStage::Explore) | None => Stage::Explore,
                    Some(SearchStage::Race) => Stage::Race,
                    Some(SearchStage::Verify) => Stage::Verify,
                },
                value: choice.value,
                excess: choice.excess,
            }
        };
        let spec = self.spec();
        Some(ask(&Search {
            space: &self.space(&group.cell),
            better: as_direction(spec.best.as_ref()?.better),
            budget,
            repetitions: spec.repetitions.unwrap_or(1) as usize,
            is_compared,
            // All groups begin with the same cells, which can then be compared.
            seed: spec.search.as_ref()?.seed.unwrap_or(seed),
            trials: &choices.iter().map(trial).collect_vec(),
        }))
    }

    pub(super) fn next_cells(
        &self,
        group: &Group,
        choices: &Choices,
        (groups, at_once): (usize, usize),
        observed: &Observations,
    ) -> Vec<Choice> {
        // Each trial that cannot start may take minutes to show it.
        let is_stuck = |it: &(usize, &Choice)| it.1.reason.is_some_and(|it| AT_START.contains(&it));
        if choices.len() >= MAX_FAILED_STARTS && choices.iter().all(is_stuck) {
            return Vec::new();
        }
        let next = self.with_search(
            (group, choices),
            (self.budget(groups), observed.is_compared, observed.seed),
            |it| it.next(at_once),
        );
        let next = next.into_iter().flatten();
        Vec::from_iter(next.map(|(point, stage)| self.choice_at(group, point, stage)))
    }

    pub(super) fn importances(&self, seed: u64) -> Vec<Importance> {
        let of_group = |(group, choices): (Group, Choices)| {
            let shares =
                self.with_search((&group, &choices), (0, false, seed), |it| it.importance())??;
            Some(Importance {
                first: choices[0].0 as u32,
                shares: Vec::from_iter(shares.iter().map(|it| (it * 100.0).round() / 100.0)),
            })
        };
        self.groups().into_iter().filter_map(of_group).collect()
    }

    /// One cell, or up to `most`: enough to have each listed value and the ranges' ends.
    pub(super) fn preview_search(&self, group: &Group, most: usize) -> Vec<Choice> {
        let axes = self
            .spec()
            .searched_axes()
            .filter(|it| it.1)
            .map(|it| it.0)
            .collect_vec();
        let shown = |axis: &Axis| axis.range.map_or(axis.values.len(), |_| 2);
        let count = axes.iter().map(|it| shown(it)).max();
        let count = count.unwrap_or(0).min(most);
        let wanted = |turn: usize| {
            let value = |axis: &&Axis| match axis.range {
                Some(_) => turn % 2 * (axis.values.len() - 1),
                None => turn % axis.values.len(),
            };
            Vec::from_iter(axes.iter().map(|it| value(it) as u32))
        };
        let space = self.space(&group.cell);
        let points = (0..count).filter_map(|it| space.allowed_near(&wanted(it)));
        let mut points = points.unique().collect_vec();
        points.extend(space.any_point().filter(|_| points.is_empty()));
        Vec::from_iter(
            points
                .into_iter()
                .map(|it| self.choice_at(group, it, Stage::Explore)),
        )
    }

    /// The best cell of each group so far.
    pub(crate) fn best_cells(&self, unit: &Unit) -> Vec<BestCell> {
        let spec = self.spec();
        let is_ahead = |a: f64, b: f64| loss(spec, a) < loss(spec, b);
        let of_group = |(group, choices): (Group, Choices)| {
            let ranking = ranking(spec, &choices);
            let (best, second) = (ranking.first()?, ranking.get(1));
            let value = mean(&best.latest());
            let is_clear = |second: &Tried| {
                let both = stats(&best.repeated()).zip(stats(&second.repeated()));
                is_ahead(value, mean(&second.latest()))
                    && both.is_some_and(|(a, b)| is_ahead(a.mean, b.mean) && a.differs_from(&b))
            };
            let mut rejected = Tried::all(&choices);
            rejected.retain(|it| {
                !it.is_eligible() && stats(&it.0).is_some_and(|it| is_ahead(it.mean, value))
            });
            rejected.sort_by(|a, b| loss(spec, mean(&a.0)).total_cmp(&loss(spec, mean(&b.0))));
            let mut rejected = rejected.iter().map(|it| RejectedCell {
                parameters: self.values_of(it.0[0].0),
                value: mean(&it.0),
                objective: (it.0.iter().map(|it| it.1).find(|it| it.is_unmeasured()))
                    .unwrap_or(it.last())
                    .cause(),
            });
            let importance = self
                .importance
                .iter()
                .find(|it| it.first as usize == choices[0].0);
            let names = spec
                .searched_axes()
                .filter(|it| it.1)
                .map(|it| it.0.name.clone());
            let shares = names.zip(importance.iter().flat_map(|it| &it.shares));
            let shares = shares.map(|(name, &share)| AxisShare { name, share });
            Some(BestCell {
                build: self.build_name(&group),
                parameters: self.values_of(best.0[0].0),
                value,
                unit: unit.clone(),
                runner_up: second.map(|it| self.values_of(it.0[0].0)),
                runner_up_value: second.map(|it| mean(&it.latest())),
                tied: second.is_some_and(|it| !is_clear(it)),
                rejected: rejected.by_ref().take(BestCell::MAX_REJECTED).collect(),
                more_rejected: rejected.count() as u32,
                verified: best.of_stages(&[SearchStage::Verify]).len() as u32,
                importance: shares
                    .sorted_by(|a, b| b.share.total_cmp(&a.share))
                    .collect(),
            })
        };
        self.groups().into_iter().filter_map(of_group).collect()
    }
}
