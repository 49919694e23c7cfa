//! What a search and a capacity test share: both choose trials one by one, with values of their own.
//!
//! Each works on *groups*, apart from each other. A group is a build with the values of the axes
//! that are not chosen. The Run's status lists the choices, each with its outcome, and this module
//! lays them out as trials. `search` and `capacity` make the choices.

mod capacity;
mod search;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use benchfold_events::{
    Build, Choice, ChoiceOutcome, Importance, Parameters, Progress, Reason, ScenarioSpec,
    json_number,
};
use itertools::Itertools;

use super::sweep::{Sweep, listed_axes};
use super::{Decision, Observations, Strategy, Trial};
use crate::template::pairs;
pub use capacity::is_about_capacity;
pub(crate) use capacity::{capacity_step, capacity_test};
use search::SearchedAxes;

/// The most groups that choose at one time, unless there are more builds. It bounds a plan's time.
const MAX_GROUPS_AT_ONCE: usize = 64;

/// The failures that a cell or a load may cause.
const WHILE_RUNNING: [Reason; 6] = [
    Reason::Error,
    Reason::OOMKilled,
    Reason::Timeout,
    Reason::Disrupted,
    Reason::NoResult,
    Reason::ServiceEnded,
];
const AT_START: [Reason; 8] = [
    Reason::ImagePull,
    Reason::ConfigError,
    Reason::Unschedulable,
    Reason::QuotaExceeded,
    Reason::InvalidSpec,
    Reason::Refused,
    Reason::Starting,
    Reason::Tuning,
];

#[derive(Debug)]
pub(crate) struct Adaptive {
    /// It has the spec and the listed cells.
    sweep: Sweep,
    /// For each axis, whether a search chooses its values.
    is_searched: Vec<bool>,
    /// Only choosing needs these, and most plans choose nothing.
    axes: OnceLock<SearchedAxes>,
    choices: Vec<Choice>,
    importance: Vec<Importance>,
    trials: Vec<Trial>,
    /// For each choice, the rank of its cell and load among those of all choices.
    ranks: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    /// The position of its value on each axis, and 0 on the searched ones.
    cell: Vec<u32>,
    build: u32,
}

/// Choices, each with its position among all of them.
type Choices<'a> = Vec<(usize, &'a Choice)>;

impl Group {
    fn choice(&self) -> Choice {
        Choice {
            build: self.build,
            cell: self.cell.clone(),
            ..Choice::default()
        }
    }
}

impl Adaptive {
    pub(super) fn new(sweep: Sweep, progress: &Progress) -> Self {
        let spec = &sweep.spec;
        let mut this = Self {
            is_searched: spec.searched_axes().map(|it| it.1).collect(),
            axes: OnceLock::new(),
            choices: Vec::new(),
            importance: progress.importance.clone(),
            trials: Vec::new(),
            ranks: Vec::new(),
            sweep,
        };
        let is_listed = listed_axes(&this.sweep.spec).map(|it| it.1).collect_vec();
        let (mut warm, mut counts) = (BTreeSet::new(), BTreeMap::new());
        // Loads are positive, so their bits are in their order.
        fn setting(choice: &Choice) -> (&[u32], Option<u64>) {
            (&choice.cell, choice.load.map(f64::to_bits))
        }
        for (at, choice) in (0..).zip(&progress.choices) {
            // A status that someone has edited may name cells that there are not.
            let Some(cell) = this.listed_cell(choice, &is_listed) else {
                break;
            };
            let is_first = warm.insert(this.group_of(choice));
            let warmups = 0..if is_first { this.sweep.spec.warmup } else { 0 };
            let count: &mut u32 = counts.entry((choice.build, setting(choice))).or_default();
            for (is_warmup, repetition) in warmups.map(|it| (true, it)).chain([(false, *count)]) {
                this.trials.push(Trial {
                    number: this.trials.len() as u32,
                    is_warmup,
                    repetition,
                    build: choice.build,
                    cell,
                    choice: Some(at),
                });
            }
            *count += 1;
            this.choices.push(choice.clone());
        }
        let settings = this.choices.iter().map(setting);
        let sorted = settings.clone().sorted().dedup().collect_vec();
        this.ranks =
            Vec::from_iter(settings.map(|it| sorted.partition_point(|other| *other < it) as u32));
        this
    }

    fn spec(&self) -> &ScenarioSpec {
        &self.sweep.spec
    }

    /// The key of the choice's cell among the listed ones.
    fn listed_cell(&self, choice: &Choice, is_listed: &[bool]) -> Option<u32> {
        let (matrix, mut number) = (&self.spec().matrix, 0);
        (choice.cell.len() == matrix.len() && choice.build < self.sweep.build_count())
            .then_some(())?;
        for ((axis, value), is_listed) in matrix.iter().zip(&choice.cell).zip(is_listed) {
            axis.values.get(*value as usize)?;
            if *is_listed {
                number = number * axis.values.len() as u32 + value;
            }
        }
        Some(self.sweep.cells.binary_search(&number).ok()? as u32)
    }

    fn group_of(&self, choice: &Choice) -> Group {
        let values = choice.cell.iter().zip(&self.is_searched);
        Group {
            cell: Vec::from_iter(
                values.map(|(it, is_searched)| if *is_searched { 0 } else { *it }),
            ),
            build: choice.build,
        }
    }

    /// Each group's cell. The exclusions may leave a search nothing to choose in some of them.
    fn group_cells(&self) -> BTreeSet<Vec<u32>> {
        let axes = listed_axes(self.spec())
            .zip(&self.is_searched)
            .collect_vec();
        let cell = |mut number: u32| {
            let mut cell = vec![0; axes.len()];
            for (value, ((axis, is_listed), is_searched)) in cell.iter_mut().zip(&axes).rev() {
                let count = if *is_listed {
                    axis.values.len() as u32
                } else {
                    1
                };
                *value = if **is_searched { 0 } else { number % count };
                number /= count;
            }
            cell
        };
        self.sweep.cells.iter().map(|it| cell(*it)).collect()
    }

    /// How many groups there may be.
    pub(crate) fn group_count(&self) -> u64 {
        self.group_cells().len() as u64 * u64::from(self.sweep.build_count())
    }

    /// The groups that have choices.
    fn groups(&self) -> BTreeMap<Group, Choices<'_>> {
        let mut groups = BTreeMap::<_, Choices>::new();
        for (at, choice) in self.choices.iter().enumerate() {
            groups
                .entry(self.group_of(choice))
                .or_default()
                .push((at, choice));
        }
        groups
    }

    /// The groups of the spec, whether they have choices or not.
    fn all_groups(&self) -> BTreeMap<Group, Choices<'_>> {
        let mut groups = self.groups();
        for cell in self.possible_cells() {
            for build in 0..self.sweep.build_count() {
                let cell = cell.clone();
                groups.entry(Group { cell, build }).or_default();
            }
        }
        groups
    }

    /// The values of a group's cell.
    fn fixed_values(&self, cell: &[u32]) -> Parameters {
        let axes = self.spec().searched_axes().zip(cell).filter(|it| !it.0.1);
        Parameters(Iterator::collect(axes.map(|((axis, _), at)| {
            (axis.name.clone(), axis.values[*at as usize].clone())
        })))
    }

    /// The values of a choice: its cell's, and its load.
    pub(crate) fn values_of(&self, at: usize) -> Parameters {
        let choice = &self.choices[at];
        let axes = self.spec().matrix.iter().zip(&choice.cell);
        let values = axes.map(|(axis, at)| axis.values[*at as usize].clone());
        let values = values.chain(choice.load.map(json_number));
        Parameters(self.spec().cell_names().cloned().zip(values).collect())
    }

    fn build_name(&self, group: &Group) -> Option<String> {
        Some(self.builds().get(group.build as usize)?.name.clone())
    }

    pub(crate) fn choice_count(&self) -> usize {
        self.choices.len()
    }

    /// Whether two choices have the same values on the axes that are not searched.
    pub(crate) fn have_same_group_cell(&self, a: u32, b: u32) -> bool {
        let [a, b] = [a, b].map(|it| self.group_of(&self.choices[it as usize]).cell);
        a == b
    }

    /// The choices of one cell and load have the same rank.
    pub(crate) fn rank_of(&self, choice: u32) -> u32 {
        self.ranks[choice as usize]
    }

    /// The cells that the objectives judge: those of the groups.
    pub(crate) fn judged_cells(&self) -> Vec<Parameters> {
        Vec::from_iter(self.possible_cells().map(|it| self.fixed_values(&it)))
    }

    /// The choices whose samples of a metric stand for their group, each with that group's values.
    /// With `or_nearest`, a search in which no cell meets the objectives gives the nearest.
    pub(crate) fn judged_choices(
        &self,
        is_best_metric: bool,
        or_nearest: bool,
    ) -> BTreeMap<usize, Parameters> {
        let of_group = |(group, choices): (Group, Choices)| {
            let judged = match self.spec().capacity {
                Some(_) => self.choices_at_capacity(&choices),
                None => search::choices_of_best(self.spec(), &choices, is_best_metric, or_nearest),
            };
            let values = self.fixed_values(&group.cell);
            Vec::from_iter(judged.iter().map(|(at, _)| (*at, values.clone())))
        };
        self.groups().into_iter().flat_map(of_group).collect()
    }

    /// Whether a step that fails for this reason tells something of its cell or its load. Any other
    /// failure fails the Run.
    pub(crate) fn learns_from(&self, reason: Reason) -> bool {
        // A setting may be one that cannot start, but a load that never ran has shown nothing.
        WHILE_RUNNING.contains(&reason)
            || self.spec().search.is_some() && AT_START.contains(&reason)
    }

    /// Choices that show each group and, as far as there is room, each value of each axis.
    pub(crate) fn preview(&self) -> Vec<Choice> {
        let groups = self.all_groups().into_keys();
        let budget = self.budget(groups.len());
        let Some(capacity) = &self.spec().capacity else {
            return groups
                .enumerate()
                .flat_map(|(at, it)| self.preview_search(&it, if at == 0 { budget } else { 0 }))
                .collect();
        };
        let at_ends = |group: Group| {
            [capacity.from, capacity.to].map(|load| Choice {
                load: Some(load),
                ..group.choice()
            })
        };
        groups.flat_map(at_ends).collect()
    }

    /// A group in which no cell works, or not even the lowest load, is broken.
    fn failure(&self) -> Option<Decision> {
        let is_broken = |(_, choices): &(Group, Choices)| match self.spec().capacity {
            Some(_) => self.is_unmeasured_at_from(choices),
            None => search::has_no_working_cell(choices),
        };
        let (group, choices) = self.groups().into_iter().find(is_broken)?;
        let first = choices.iter().find(|it| it.1.is_unmeasured())?.1;
        let what = match first.load {
            Some(_) => "not even the lowest load works",
            None => "none of the cells that were tried works",
        };
        let build = self.build_name(&group).map(|it| format!("build {it}"));
        let values = self.fixed_values(&group.cell);
        let of = match build.into_iter().chain(pairs(&values)).join(", ") {
            label if label.is_empty() => label,
            label => format!(" for {label}"),
        };
        let (reason, cause) = match first.outcome {
            Some(ChoiceOutcome::NoData) => (
                Reason::NoResult,
                format!("objective {} has no value to judge", first.objective),
            ),
            _ => (
                first.reason.unwrap_or(Reason::Error),
                format!("step {} fails", first.step),
            ),
        };
        Some(Decision::Fail(reason, format!("{what}{of}: {cause}")))
    }
}

impl Strategy for Adaptive {
    /// One more than may run, so that it is asked for its conclusion after the last.
    fn max_trials(&self) -> u64 {
        let spec = self.spec();
        let of_search = spec.search.as_ref().map(|it| u64::from(it.trials()));
        let most = of_search.unwrap_or_else(|| {
            let groups = self.sweep.cells.len() as u64 * u64::from(self.sweep.build_count());
            groups.saturating_mul(capacity::max_trials(spec))
        });
        most.saturating_add(1)
    }

    /// No cell has to be measured any number of times.
    fn repetitions(&self, _: u32) -> u32 {
        0
    }

    fn repetition_limit(&self) -> Option<u32> {
        None
    }

    /// A cell meets the objectives or not by all of its samples.
    fn needs_samples(&self) -> bool {
        self.spec().best.iter().any(|it| it.within_objectives)
    }

    fn chosen_trials(&self) -> u32 {
        self.trials.len().min(self.max_trials() as usize - 1) as u32
    }

    fn trial(&self, number: u32) -> Option<Trial> {
        self.trials.get(number as usize).copied()
    }

    fn repetitions_of(&self, trial: Trial) -> Box<dyn Iterator<Item = u32> + '_> {
        let setting = |it: &Trial| (it.build, it.choice.map(|it| self.rank_of(it)));
        let same = self
            .trials
            .iter()
            .filter(move |it| setting(it) == setting(&trial));
        Box::new(same.map(|it| it.number))
    }

    fn builds(&self) -> &[Build] {
        self.sweep.builds()
    }

    fn cell(&self, key: u32) -> Option<Parameters> {
        self.sweep.cell(key)
    }

    fn as_adaptive(&self) -> Option<&Adaptive> {
        Some(self)
    }

    /// The groups take turns, so that a machine's drift favours none of them.
    fn decide(&self, observed: &Observations) -> Decision {
        if observed.has_failure {
            return Decision::Conclude;
        }
        let mut groups = Vec::from_iter(self.all_groups());
        groups.sort_by_key(|(group, choices)| match choices.len() {
            count if count % 2 == 0 => (count, group.cell.clone(), group.build),
            count => (count, group.cell.clone(), u32::MAX - group.build),
        });
        let parallelism = self.spec().parallelism.unwrap_or(1) as usize;
        let (count, at_once) = (groups.len(), parallelism.div_ceil(groups.len().max(1)));
        let next = groups
            .iter()
            .map(|(group, choices)| match self.spec().capacity {
                Some(_) => Vec::from_iter(self.next_load(group, choices, observed)),
                None => self.next_cells(group, choices, (count, at_once), observed),
            });
        let turns = parallelism.min(MAX_GROUPS_AT_ONCE).max(self.builds().len());
        let next = next.filter(|it| !it.is_empty()).take(turns).concat();
        if !next.is_empty() {
            return Decision::Choose(next);
        }
        let concluded = || Decision::ConcludeSearch(self.importances(observed.seed));
        self.failure().unwrap_or_else(concluded)
    }
}
