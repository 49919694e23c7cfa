//! A Run's results by step: those that matter first, each with its change against the base.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{
    BestCell, Better, Capacity, Check, Combine, Comparison, Grade, Judgement, Metric, MetricResult,
    Parameters, ScenarioSpec, Summary,
};
use benchfold_statistics::{CompareOptions, Direction, compare};
use itertools::Itertools;

use super::caveats::is_of_worst_pod;
use crate::values::badge::{Badge, Tone};
use crate::values::grid::{Cell, Grid, Heading};
use crate::values::parameters::{pairs, text};
use crate::values::quantity::{Quantity, interval, percent, share};

pub(crate) struct StepResults<'a> {
    pub(crate) name: &'a str,
    pub(crate) axes: Vec<&'a String>,
    /// The rows of a metric stand together, to be compared.
    pub(crate) rows: Vec<Row<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) result: &'a MetricResult,
    pub(crate) change: Option<Change>,
    pub(crate) is_best: bool,
    /// The grade of its worst check.
    pub(crate) grade: Option<Grade>,
    /// Whether an objective or the choice of the best cell rests on its metric.
    pub(crate) is_decisive: bool,
}

/// A change against the base build, as fractions of the base.
#[derive(Clone, Copy)]
pub(crate) struct Change {
    pub(crate) size: f64,
    pub(crate) interval: Option<(f64, f64)>,
    /// Present only if an objective judged it, since that needs a threshold.
    pub(crate) finding: Option<Comparison>,
    /// The noise of a trial, and the smallest change that these trials tell from none.
    noise: Option<(f64, f64)>,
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

pub(crate) fn by_step<'a>(
    spec: &'a ScenarioSpec,
    summary: &'a Summary,
    judgement: &'a Judgement,
) -> Vec<StepResults<'a>> {
    // Its builds were measured at different times, so only its pairs can be compared.
    if spec.bisect.is_some() {
        return Vec::new();
    }
    let all: BTreeMap<_, _> = summary.results.iter().map(|it| (key(it), it)).collect();
    let mut checks: BTreeMap<Key, Vec<&Check>> = BTreeMap::new();
    for it in judgement.objectives.iter().flat_map(super::verdict::checks) {
        let key = key_of(&it.step, &it.metric, it.build.as_deref(), &it.parameters);
        checks.entry(key).or_default().push(it);
    }
    let best_keys = spec.best.iter().flat_map(|by| {
        let key =
            |it: &'a BestCell| key_of(&by.step, &by.metric, it.build.as_deref(), &it.parameters);
        summary.best.iter().map(key)
    });
    let best_keys: BTreeSet<Key> = best_keys.collect();
    let judged_metrics = BTreeSet::from_iter(checks.keys().map(|it| (it.0, it.1)));
    let row = |result: &'a MetricResult| {
        let key = key(result);
        let checks = checks.get(&key).map_or(&[][..], Vec::as_slice);
        let base = spec.builds.first().map(|base| base.name.as_str());
        let base = base.filter(|base| result.build.as_ref().is_some_and(|it| it != base));
        let base = base.and_then(|it| all.get(&key_of(key.0, key.1, Some(it), &result.parameters)));
        let measured = base.and_then(|base| change_from_samples(base, result, spec));
        let noise = measured.and_then(|it| it.noise);
        let judged = change_from_checks(checks).map(|it| Change { noise, ..it });
        Row {
            result,
            change: judged.or(measured),
            is_best: best_keys.contains(&key),
            grade: checks.iter().map(|check| check.result).max(),
            // Their checks are of a whole group, and name no one cell or load.
            is_decisive: spec.is_adaptive() && judged_metrics.contains(&(key.0, key.1)),
        }
    };
    let steps = spec.setup.iter().chain(&spec.steps).chain(&spec.teardown);
    let steps = steps.filter_map(|step| {
        let results = summary.results.iter().filter(|it| it.step == step.name);
        let rows = sort_rows(
            best_first(spec, summary, results.collect())
                .into_iter()
                .map(row)
                .collect(),
        );
        // How long a server was up is no result.
        let is_result = |row: &Row| !step.service || row.result.metric != Metric::DURATION;
        rows.iter().any(is_result).then_some(StepResults {
            name: &step.name,
            axes: spec.cell_names().collect(),
            rows,
        })
    });
    steps.collect()
}

fn change_from_checks(checks: &[&Check]) -> Option<Change> {
    let compared = checks.iter().filter(|check| check.change.is_some());
    let check = compared.max_by_key(|check| check.result)?;
    Some(Change {
        size: check.change?,
        interval: check.low.zip(check.high),
        finding: check.comparison,
        noise: None,
    })
}

fn change_from_samples(
    base: &MetricResult,
    head: &MetricResult,
    spec: &ScenarioSpec,
) -> Option<Change> {
    // At the highest load, a capacity is only a lower bound.
    let is_capped =
        |it: &Capacity| head.metric == Capacity::METRIC && base.max.max(head.max) >= it.to;
    (!spec.capacity.iter().any(is_capped)).then_some(())?;
    let resolution =
        benchfold_machine::resolution(Some(spec), &head.metric, &base.samples, &head.samples);
    let question = CompareOptions {
        // The builds take turns, so their samples pair up unless a trial failed.
        paired: !spec.is_adaptive() && base.count.min(head.count) >= spec.repetitions.unwrap_or(1),
        resolution: spec.capacity.as_ref().map_or(0.0, |_| resolution),
        ..CompareOptions::new(match head.better {
            Some(Better::Higher) => Direction::Higher,
            Some(Better::Lower) | None => Direction::Lower,
        })
    };
    // Coarse samples, such as a kubelet's whole seconds, hide their noise.
    let is_coarse = resolution > 0.0;
    let found = compare(&base.samples, &head.samples, &question);
    Some(Change {
        size: found.change?,
        interval: found.interval,
        finding: None,
        noise: (found.noise.zip(found.detectable)).filter(|it| it.0 > 0.0 && !is_coarse),
    })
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

    /// How many rows a terminal shows of a search or a capacity test: those of the decisive
    /// metrics, which come first.
    pub(crate) fn decisive_count(&self) -> usize {
        match self.rows.iter().filter(|it| it.is_decisive).count() {
            0 => self.rows.len(),
            count => count,
        }
    }

    /// A table of at most `limit` rows, and a note if some are left out. Rows that are best or did
    /// not pass are the last to be dropped.
    pub(crate) fn grid(&self, limit: usize) -> (Grid, Option<String>) {
        let mut shown = Vec::from_iter(self.rows.iter().enumerate());
        shown.sort_by_key(|(_, row)| !row.is_best && row.grade <= Some(Grade::Pass));
        shown.truncate(limit);
        shown.sort_by_key(|(index, _)| *index);
        let mut previous = None;
        let rows = shown.iter().map(|(_, row)| {
            let metric = &row.result.metric;
            let is_new = previous.replace(metric) != Some(metric);
            let values = self.axes.iter();
            let values = values.map(|axis| row.result.parameters.0.get(*axis).map(text));
            let names = [is_new.then(|| metric.clone())].into_iter().chain(values);
            names.map(Cell::text).chain(row.cells()).collect()
        });
        let axes = self.axes.iter().map(|it| Heading::Axis(it.to_string()));
        let headings = [Heading::Fixed("Metric")].into_iter().chain(axes);
        let headings = headings.chain(Row::HEADINGS.map(Heading::Fixed)).collect();
        let hidden = self.rows.len() - shown.len();
        let note = format!("Rows not shown: {hidden}. The HTML, CSV and JSON reports have all.");
        let grid = Grid::new(headings, rows.collect());
        (grid, (hidden > 0).then_some(note))
    }
}

impl Row<'_> {
    const HEADINGS: [&'static str; 13] = [
        "Build",
        "N",
        "Mean",
        "95% CI",
        "Min",
        "Max",
        "Pods",
        "Change",
        "90% interval",
        "",
        "",
        "Noise",
        "Detects",
    ];

    fn cells(&self) -> [Cell; 13] {
        let (result, change) = (self.result, self.change);
        let mean = Quantity::new(result.mean, &result.unit);
        let margin = result.mean_high.map(|high| mean.margin(high - result.mean));
        let (noise, detectable) = change.and_then(|it| it.noise).unzip();
        let extreme = |value| (result.count > 1).then(|| Quantity::new(value, &result.unit));
        [
            Cell::text(result.build.as_ref()),
            Cell::number(Some(result.count)),
            Cell::number(Some(mean)),
            Cell::number(margin.map(|margin| format!("± {margin}"))),
            Cell::number(extreme(result.min)),
            Cell::number(extreme(result.max)),
            Cell::text(combination(result)),
            Cell::number(change.map(|it| percent(it.size))),
            Cell::number(change.and_then(|it| it.interval).map(interval)),
            Cell::badge(change.and_then(|it| it.finding)),
            Cell::badge(self.is_best.then(|| Badge::new("best", Tone::Best))),
            Cell::number(noise.map(share)),
            Cell::number(detectable.map(share)),
        ]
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
