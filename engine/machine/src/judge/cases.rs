//! Lists what an objective has to check: each metric that it reads, in each build and cell.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{
    Check, FieldError, Grade, MetricResult, Objective, Parameters, SeriesKey, Step, glob_matches,
    keys,
};
use itertools::Itertools;

use super::baseline::{indicator_name, step_and_metric};
use super::objective::{metric_of, reads};
use super::regression::{Case, CompareWith};
use super::{Evidence, target};
use crate::experiment::Experiment;
use crate::template::pairs;

pub(super) const MAX_MESSAGE_BYTES: usize = 400;
/// The most missing results that one objective lists. A Run that stopped early may lack a million,
/// and the verdict is the same as for one.
const MAX_GAPS_LISTED: usize = 1000;

/// The builds and cells that should each have given a result.
pub(crate) struct Grid<'a> {
    cells: Vec<Parameters>,
    builds: Vec<Option<&'a str>>,
    /// The position of each build and cell, with the builds changing fastest.
    positions: BTreeMap<(Option<&'a str>, Vec<String>), usize>,
}

impl<'a> Grid<'a> {
    fn new(cells: Vec<Parameters>, mut builds: Vec<Option<&'a str>>) -> Self {
        builds.resize(builds.len().max(1), None);
        let positions = (cells.iter())
            .flat_map(|cell| builds.iter().map(|build| (*build, pairs(cell).collect())));
        Self {
            positions: positions.zip(0..).collect(),
            cells,
            builds,
        }
    }

    pub(crate) fn of(experiment: Option<&'a Experiment>) -> Self {
        let cells = experiment.map_or(vec![Parameters::default()], Experiment::cells);
        let builds = experiment.iter().flat_map(|it| it.strategy.builds());
        Self::new(cells, builds.map(|it| Some(&*it.name)).collect())
    }

    /// That of a setup or teardown step, which has only what its `forEach` names.
    fn of_step(&self, step: &Step) -> Self {
        let cells = self.cells.iter().map(|it| step.part_of(it.clone()));
        let builds = self.builds.iter().filter(|_| step.is_for_each(Step::BUILD));
        let cells = cells.unique_by(|it| pairs(it).collect_vec());
        Self::new(cells.collect(), builds.copied().collect())
    }

    /// For each position, the position of the job that a setup or teardown step has for it.
    pub(super) fn positions_in(&self, step: &Step) -> Vec<Option<u32>> {
        let own = self.of_step(step);
        let all = self.cells.iter().cartesian_product(&self.builds);
        let position = |(cell, build): (&Parameters, &Option<&str>)| {
            let cell = step.part_of(cell.clone());
            let key = (
                build.filter(|_| step.is_for_each(Step::BUILD)),
                pairs(&cell).collect(),
            );
            Some(*own.positions.get(&key)? as u32)
        };
        all.map(position).collect()
    }

    /// The position of a result of the trials.
    pub(crate) fn position(&self, result: &MetricResult) -> Option<u32> {
        let key = (result.build.as_deref(), pairs(&result.parameters).collect());
        Some(*self.positions.get(&key)? as u32)
    }

    pub(super) fn size(&self) -> u32 {
        self.positions.len() as u32
    }
}

/// The steps and metrics that `objective` would compare with a baseline, if the Run gave them.
fn baseline_metrics<'a>(
    objective: &Objective,
    evidence: &Evidence<'a>,
    grid: &Grid,
) -> Vec<(&'a str, &'a str)> {
    let compares = objective.regression.is_some() && objective.query.is_none();
    let (true, [_], Some(cell)) = (compares, &grid.builds[..], grid.cells.first()) else {
        return Vec::new();
    };
    let steps = evidence.experiment.iter().flat_map(|it| &it.spec.steps);
    let is_meant = |step: &str| {
        let is_named = |it: &Step| {
            objective
                .step
                .as_ref()
                .map_or(!it.service, |name| name == step)
        };
        steps.clone().any(|it| it.name == step && is_named(it))
    };
    let names = evidence.baselines.keys();
    let known = names.filter_map(|name| step_and_metric(name, cell));
    let known = known.filter(|(step, it)| is_meant(step) && glob_matches(metric_of(objective), it));
    known.collect()
}

/// One case for each metric that the objective reads, in each build and cell that should have it.
pub(super) fn cases_of<'a>(
    objective: &'a Objective,
    evidence: &Evidence<'a>,
    trials: &Grid<'a>,
) -> Vec<Case<'a>> {
    let steps = evidence.experiment.map(|experiment| &experiment.spec.steps);
    let is_measured = |name: &str| {
        steps.is_none_or(|steps| steps.iter().any(|step| step.name == name && !step.service))
    };
    let is_meant = |result: &MetricResult| match (&objective.query, &objective.step) {
        (Some(_), _) => true,
        (_, Some(_)) => steps.is_none() || !result.step.is_empty(),
        (None, None) => is_measured(&result.step),
    };
    let mut metrics: BTreeMap<(&str, &str), BTreeMap<_, &MetricResult>> = BTreeMap::new();
    for result in evidence
        .results
        .iter()
        .filter(|it| reads(objective, it) && is_meant(it))
    {
        let cell = pairs(&result.parameters).collect_vec();
        let rows = metrics.entry((&result.step, &result.metric)).or_default();
        rows.insert((result.build.as_deref(), cell), result);
    }
    let no_data = |metric: &str, message: String| Check {
        result: Grade::NoData,
        metric: keys::shortened(metric, MAX_MESSAGE_BYTES).into(),
        message,
        ..Check::default()
    };
    let mut cases = Vec::new();
    if let Some(cause) = evidence.gaps.get(objective.name.as_str()) {
        let check = no_data(&objective.name, format!("has no value: {cause}"));
        cases.push(Case::decided(objective, check));
    } else if metrics.is_empty() {
        let known = BTreeSet::from_iter(evidence.results.iter().map(|it| it.metric.as_str()));
        let hint = match known.contains(format!("{}[0]", metric_of(objective)).as_str()) {
            _ if known.is_empty() => "there are no results".to_owned(),
            true => {
                "each pod has its own value; say in `results.combine` how they make one".to_owned()
            }
            false => FieldError::unknown("metric", metric_of(objective), known),
        };
        let check = no_data(metric_of(objective), format!("was not measured: {hint}"));
        cases.push(Case::decided(objective, check));
    }
    let lost = baseline_metrics(objective, evidence, trials).into_iter();
    let lost = BTreeSet::from_iter(lost.filter(|it| !metrics.contains_key(it)));
    if !metrics.is_empty() {
        metrics.extend(lost.iter().map(|it| (*it, BTreeMap::new())));
    }
    let base = trials.builds[0];
    let has_base = |rows: &BTreeMap<_, &MetricResult>| {
        rows.values().any(|row| match trials.builds.len() {
            // A series that was not read, as in a what-if, is not known to be new.
            1 if let Some(read) = &evidence.history => {
                (read.get(&SeriesKey::of(row).to_string())).is_none_or(|it| !it.points.is_empty())
            }
            1 => evidence.is_profile_full || evidence.baselines.contains_key(&*indicator_name(row)),
            _ => row.build.is_none() || row.build.as_deref() == base,
        })
    };
    // Where no metric has a base, nothing would be compared.
    let may_be_new = metric_of(objective).contains('*') && metrics.values().any(has_base);
    let (mut gaps, mut own_grids) = (0, BTreeMap::new());
    for ((step, metric), rows) in metrics {
        let is_new = may_be_new && !rows.is_empty() && !has_base(&rows);
        let with_results = BTreeSet::from_iter(rows.keys().map(|(build, _)| *build));
        let in_trials = evidence.experiment.filter(|it| it.is_in_trials(step));
        let mut all_steps = evidence
            .experiment
            .iter()
            .flat_map(|it| it.spec.all_steps());
        let spec = all_steps.find_map(|(it, _)| (it.name == step).then_some(it));
        let parser = spec.and_then(|it| it.results.parser);
        let around = spec.filter(|_| in_trials.is_none());
        let grid = match around {
            Some(it) => own_grids.entry(step).or_insert_with(|| trials.of_step(it)),
            None => trials,
        };
        let (cells, builds, positions) = (&grid.cells, &grid.builds, &grid.positions);
        let positioned = |(key, row): (&_, &&'a _)| Some((*positions.get(key)?, *row));
        let rows: BTreeMap<usize, &MetricResult> = rows.iter().filter_map(positioned).collect();
        // A result that the base lacks is reported by the comparisons with it.
        let is_base = |at: usize| builds.len() > 1 && at.is_multiple_of(builds.len());
        let is_due =
            |at| !is_base(at) && (!is_new || with_results.contains(&builds[at % builds.len()]));
        let without_row = (0..positions.len()).filter(|at| !rows.contains_key(at) && is_due(*at));
        let mut judged = BTreeSet::from_iter(without_row.take(MAX_GAPS_LISTED - gaps));
        gaps += judged.len();
        judged.extend(rows.keys());
        let missing = match lost.contains(&(step, metric)) {
            true => "has a baseline but no sample; if it is meant to be gone, accept this Run",
            false => "has no sample",
        };
        for at in judged {
            let (cell, build) = (&cells[at / builds.len()], builds[at % builds.len()]);
            let (row, of_base) = (rows.get(&at).copied(), at - at % builds.len());
            let (mut check, severity) = row.map_or_else(
                || (no_data(metric, missing.to_owned()), 0.0),
                |row| target::check(objective, row, parser),
            );
            let misses_target = check.result > Grade::Warning;
            if is_base(at) && check.result > Grade::Pass {
                check.result = Grade::Info;
                check.message += "; the base is not held to the target";
            }
            let count = row.map_or(0, |row| row.samples.len());
            let rounds =
                in_trials.map_or(0, |it| it.strategy.repetitions((at / builds.len()) as u32));
            if (1..rounds as usize).contains(&count) && check.result < Grade::NoData {
                check.result = Grade::NoData;
                check.message = format!("has a value from only {count} of {rounds} trials");
            }
            (check.step, check.build, check.parameters) =
                (step.to_owned(), build.map(str::to_owned), cell.clone());
            let against = match builds[..] {
                _ if is_new => CompareWith::New,
                [_] => CompareWith::Baseline,
                _ if build == builds[0] => CompareWith::Nothing,
                _ => CompareWith::Base(rows.get(&of_base).copied()),
            };
            cases.push(Case {
                check,
                severity,
                objective,
                row,
                against,
                position: Some(at as u32),
                around,
                misses_target,
            });
        }
    }
    cases
}
