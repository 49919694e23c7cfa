//! A Run's results by step: those that matter first, each with its change against the base.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{
    BestCell, Better, Capacity, Check, Combine, Grade, Judgement, Metric, MetricResult, Objective,
    Parameters, ScenarioSpec, Step, Summary,
};
use benchfold_statistics::CompareOptions;
use itertools::Itertools;

use super::caveats::is_of_worst_pod;
use super::change::{Change, change_from_checks, change_from_samples};
use super::verdict;
use super::view::Selection;
use crate::values::parameters::pairs;

/// What a Run has measured, and how that was judged.
#[derive(Clone, Copy)]
pub struct Judged<'a> {
    /// Its spec.
    pub spec: &'a ScenarioSpec,
    /// Its results.
    pub summary: &'a Summary,
    /// Its verdict and checks.
    pub judgement: &'a Judgement,
    /// The objectives of those checks, as far as they are known.
    pub objectives: &'a [Objective],
}

pub(crate) struct StepResults<'a> {
    pub(crate) name: &'a str,
    pub(crate) axes: Vec<&'a String>,
    pub(crate) selection: &'a Selection,
    /// The rows of a metric stand together, to be compared.
    pub(crate) rows: Vec<Row<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) result: &'a MetricResult,
    /// The base build's result in the same cell, if it is of another build.
    pub(crate) base: Option<&'a MetricResult>,
    pub(crate) change: Option<Change>,
    pub(crate) is_best: bool,
    /// The grade of its worst check.
    pub(crate) grade: Option<Grade>,
    /// Whether an objective or the choice of the best cell rests on its metric.
    pub(crate) is_decisive: bool,
    /// Its worst check against a target, with the objective.
    pub(crate) target: Option<(&'a Check, &'a Objective)>,
    /// Whether it is only the time that a tool took to report other metrics.
    is_incidental: bool,
}

/// Step, metric, build and cell.
pub(crate) type Key<'a> = (&'a str, &'a str, Option<Cow<'a, str>>, String);

pub(crate) fn key(result: &MetricResult) -> Key<'_> {
    let build = result.build.as_deref();
    key_of(&result.step, &result.metric, build, &result.parameters)
}

/// Abridges the build and the cell, as a check does. The cell is JSON, to tell `1` from `"1"`.
fn key_of<'a>(
    step: &'a str,
    metric: &'a str,
    build: Option<&'a str>,
    cell: &Parameters,
) -> Key<'a> {
    let cell = serde_json::to_string(&cell.abridged()).unwrap_or_default();
    (step, metric, build.map(Check::abridged_build), cell)
}

pub(crate) fn by_step<'a>(judged: Judged<'a>, selection: &'a Selection) -> Vec<StepResults<'a>> {
    let Judged {
        spec,
        summary,
        judgement,
        objectives,
    } = judged;
    // Its builds were measured at different times, so only its pairs can be compared.
    if spec.bisect.is_some() {
        return Vec::new();
    }
    let all: BTreeMap<_, _> = summary.results.iter().map(|it| (key(it), it)).collect();
    let mut checks: BTreeMap<Key, Vec<_>> = BTreeMap::new();
    for result in &judgement.objectives {
        let objective = verdict::with_target(objectives, result);
        for it in verdict::checks(result) {
            let key = key_of(&it.step, &it.metric, it.build.as_deref(), &it.parameters);
            checks.entry(key).or_default().push((it, objective));
        }
    }
    let best_keys = spec.best.iter().flat_map(|by| {
        let key =
            |it: &'a BestCell| key_of(&by.step, &by.metric, it.build.as_deref(), &it.parameters);
        summary.best.iter().map(key)
    });
    let best_keys: BTreeSet<Key> = best_keys.collect();
    let judged_metrics = BTreeSet::from_iter(checks.keys().map(|it| (it.0, it.1)));
    let row = |step: &Step, result: &'a MetricResult| {
        let key = key(result);
        let checks = checks.get(&key).map_or(&[][..], Vec::as_slice);
        let base = spec.builds.first().map(|base| base.name.as_str());
        let base = base.filter(|base| result.build.as_ref().is_some_and(|it| it != base));
        let base = base.and_then(|it| all.get(&key_of(key.0, key.1, Some(it), &result.parameters)));
        // Outside the trials, one build may find a cache that the other had to fill.
        let is_comparable = result.metric != Metric::DURATION
            || !checks.is_empty()
            || spec.steps.iter().any(|it| it.name == step.name);
        let base = base.filter(|_| is_comparable);
        let measured = base.and_then(|base| change_from_samples(base, result, spec));
        let noise = measured.and_then(|it| it.noise);
        let judged = change_from_checks(checks.iter().map(|it| it.0));
        let judged = judged.map(|it| Change { noise, ..it });
        let targets = checks
            .iter()
            .filter_map(|(check, it)| Some((*check, (*it)?)));
        Row {
            result,
            base: base.copied(),
            change: judged.or(measured),
            is_best: best_keys.contains(&key),
            grade: checks.iter().map(|it| it.0.result).max(),
            target: targets.max_by_key(|it| it.0.result),
            is_incidental: result.metric == Metric::DURATION
                && step.results.parser.is_some()
                && checks.is_empty(),
            // Their checks are of a whole group, and name no one cell or load.
            is_decisive: spec.is_adaptive() && judged_metrics.contains(&(key.0, key.1)),
        }
    };
    let steps = spec.setup.iter().chain(&spec.steps).chain(&spec.teardown);
    let steps = steps.filter_map(|step| {
        let results = selection
            .of(&summary.results)
            .filter(|it| it.step == step.name);
        let rows = sort_rows(
            best_first(spec, summary, results.collect())
                .into_iter()
                .map(|it| row(step, it))
                .collect(),
        );
        // How long a server was up is no result.
        let is_result = |row: &Row| !step.service || row.result.metric != Metric::DURATION;
        rows.iter().any(is_result).then_some(StepResults {
            name: &step.name,
            axes: spec.cell_names().collect(),
            selection,
            rows,
        })
    });
    steps.collect()
}

/// The cells of a search lie in no order of their own, so they come from the best.
fn best_first<'a>(
    spec: &ScenarioSpec,
    summary: &Summary,
    mut results: Vec<&'a MetricResult>,
) -> Vec<&'a MetricResult> {
    let Some(by) = spec.best.as_ref().filter(|_| spec.search.is_some()) else {
        return results;
    };
    let sign = if by.better == Better::Lower {
        1.0
    } else {
        -1.0
    };
    let ranked = summary
        .results
        .iter()
        .filter(|it| it.step == by.step && it.metric == by.metric);
    let ranked = ranked.sorted_by(|a, b| (sign * a.mean).total_cmp(&(sign * b.mean)));
    let ranks = BTreeMap::from_iter(ranked.map(result_label).zip(0..));
    results.sort_by_cached_key(|it| ranks.get(&result_label(it)).copied().unwrap_or(usize::MAX));
    results
}

/// Orders the metrics: judged ones first (worst first), then the one that picks the best cell, then
/// the rest in the tool's order. The duration, which every step has, comes last.
fn sort_rows(mut rows: Vec<Row<'_>>) -> Vec<Row<'_>> {
    let mut metrics: BTreeMap<&str, (Option<Grade>, bool, usize)> = BTreeMap::new();
    for (index, row) in rows.iter().enumerate() {
        let first = (None, false, index);
        let (grade, has_best, _) = metrics.entry(&row.result.metric).or_insert(first);
        (*grade, *has_best) = (row.grade.max(*grade), row.is_best || *has_best);
    }
    for row in &mut rows {
        let (grade, has_best, _) = metrics[&*row.result.metric];
        row.is_decisive |= grade.is_some()
            || has_best
            || row.result.metric == Capacity::METRIC && row.result.jobs.count() == 0;
    }
    rows.sort_by_cached_key(|row| {
        let (grade, has_best, index) = metrics[&*row.result.metric];
        let is_duration = row.result.metric == Metric::DURATION;
        (
            Reverse((grade, has_best, row.is_decisive)),
            is_duration,
            index,
        )
    });
    rows
}

impl<'a> StepResults<'a> {
    pub(crate) fn metrics(&self) -> impl Iterator<Item = &[Row<'a>]> {
        self.rows
            .chunk_by(|a, b| a.result.metric == b.result.metric)
    }
}

/// At most `limit` rows. If there are more, those that matter most are kept and come first, each with
/// the other builds of its cell.
pub(crate) fn leading<'a>(rows: &[Row<'a>], limit: usize) -> Vec<Row<'a>> {
    if rows.len() <= limit {
        return rows.to_vec();
    }
    let is_same_cell = |a: &Row, b: &Row| {
        (&a.result.metric, &a.result.parameters) == (&b.result.metric, &b.result.parameters)
    };
    let cells = most_important_first(rows.chunk_by(is_same_cell)).into_iter();
    let rows = cells.flat_map(|cell| {
        let is_usual = !cell.iter().any(Row::stands_out);
        let builds = match cell.len() > limit {
            true => most_important_first(cell.chunks(1)).concat(),
            false => cell.to_vec(),
        };
        builds.into_iter().map(move |it| (is_usual, it))
    });
    let mut rows = Vec::from_iter(rows.take(limit));
    let metrics = rows.iter().map(|it| &it.1.result.metric).unique();
    let order = BTreeMap::from_iter(metrics.zip(0..));
    rows.sort_by_key(|(is_usual, it)| (*is_usual, order[&it.result.metric]));
    rows.into_iter().map(|it| it.1).collect()
}

/// Groups of rows, by the most important row of each.
pub(crate) fn most_important_first<'a, G: AsRef<[Row<'a>]>>(
    groups: impl Iterator<Item = G>,
) -> Vec<G> {
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_cached_key(|it| Reverse(it.as_ref().iter().map(Row::importance).max()));
    groups
}

impl Row<'_> {
    /// The grade of its worst check, unless that passed.
    pub(crate) fn unmet(&self) -> Option<Grade> {
        self.grade.filter(|it| *it > Grade::Pass)
    }

    /// Its change, as far as that is beyond the noise, if that is large.
    pub(crate) fn large_change(&self) -> Option<f64> {
        let from_zero = self.is_from_zero().then_some(f64::INFINITY);
        let size = self.change.map(Change::least_size).or(from_zero)?;
        (size >= CompareOptions::THRESHOLD && !self.is_incidental).then_some(size)
    }

    /// Whether its base is zero and it is not, which no fraction tells. A duration is zero only by
    /// rounding.
    pub(crate) fn is_from_zero(&self) -> bool {
        let is_zero = |it: &MetricResult| (it.min, it.max) == (0.0, 0.0);
        self.base.is_some_and(is_zero)
            && !is_zero(self.result)
            && self.result.metric != Metric::DURATION
    }

    /// Greater for a worse grade, and then for a larger change.
    pub(crate) fn severity(&self) -> impl Ord + use<> {
        // The bits of numbers that are not negative are in their order.
        let large = self.large_change().map(f64::to_bits);
        let size = self.change.map_or(0, |it| it.least_size().to_bits());
        (self.unmet(), large, self.is_decisive, size)
    }

    fn stands_out(&self) -> bool {
        self.unmet().is_some() || self.is_best || self.large_change().is_some()
    }

    fn importance(&self) -> impl Ord + use<> {
        (self.unmet(), self.is_best, self.severity())
    }
}

/// As in `clients=8, head`; empty without cells and builds.
pub(crate) fn label(cell: &Parameters, build: Option<&str>) -> String {
    let cell = pairs(cell);
    let parts = [cell.as_str(), build.unwrap_or_default()].into_iter();
    parts.filter(|part| !part.is_empty()).join(", ")
}

pub(crate) fn result_label(result: &MetricResult) -> String {
    label(&result.parameters, result.build.as_deref())
}

/// How the values of its pods made one, if that was not exact by itself.
pub(crate) fn combination(result: &MetricResult) -> Option<&'static str> {
    match result.combined? {
        _ if is_of_worst_pod(result) => Some("worst pod"),
        Combine::Unknown => None,
        Combine::Rate => Some("rate"),
        Combine::Sum => Some("sum"),
        Combine::Mean => Some("mean"),
        Combine::Max => Some("max"),
        Combine::Min => Some("min"),
    }
}
