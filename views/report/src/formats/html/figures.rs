//! Chooses the plots of a Run.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use benchfold_events::{
    Axis, Check, Comparison, Grade, MetricResult, Unit, json_number, short_commit,
};
use benchfold_machine::target_bounds;
use benchfold_statistics::SampleStats;
use benchfold_text::safe_line;
use itertools::Itertools;
use maud::{Markup, html};

use crate::data::Report;
use crate::data::bisection::Bisection;
use crate::data::results::{Row, StepResults, label, leading, most_important_first, result_label};
use crate::data::view::{Columns, Statistic};
use crate::plot::{self, Bound, Estimate, LineChart, Marker, Series, figure, gallery};
use crate::values::groups::group_by;
use crate::values::parameters::text;
use crate::values::quantity::{Quantity, percent};

const MAX_ROWS: usize = 40;
/// This many plots of a kind are shown, and the rest are folded away.
pub(super) const OPEN_PLOTS: usize = 4;

/// At most `limit` of the plots, and how many are left out.
pub(super) fn folded_gallery(
    id: &str,
    plots: impl ExactSizeIterator<Item = Markup>,
    limit: usize,
) -> Markup {
    let (count, mut plots) = (plots.len(), plots.take(limit));
    html! {
        (gallery(plots.by_ref().take(OPEN_PLOTS)))
        @if count > OPEN_PLOTS.min(limit) {
            details id=(safe_line(id)) {
                summary { "More plots" (shown_note(limit, count)) }
                (gallery(plots))
            }
        }
    }
}

pub(super) fn estimate(result: &MetricResult, statistic: Statistic) -> Estimate<'_> {
    Estimate {
        value: statistic.of(result),
        interval: statistic.interval(result),
        samples: &result.samples,
        highlight: None,
    }
}

fn highlighted<'a>(row: &Row<'a>, statistic: Statistic) -> Estimate<'a> {
    let highlight = match row.grade {
        Some(Grade::Fail) => Some(Marker::BAD),
        Some(Grade::Warning) => Some(Marker::WARNING),
        _ => row.is_best.then_some(Marker::BEST),
    };
    Estimate {
        highlight,
        ..estimate(row.result, statistic)
    }
}

/// Plots a metric's samples along an axis that has three values or more, or else in rows. That is the
/// axis of the columns, or else the longest.
pub(crate) fn metric(report: &Report, rows: &[Row]) -> Markup {
    let (statistic, loads) = (report.selection.statistic, loads(report, rows));
    let is_chosen = |it: &Axis| report.selection.columns == Some(Columns::Axis(it.name.clone()));
    let axes = report.spec.matrix.iter().rev();
    let axis = (loads.as_ref()).or(axes.max_by_key(|it| (is_chosen(it), it.values.len())));
    // Numbers are in order, so they can do without some of their labels.
    let is_readable = |it: &Axis| {
        it.values.len() <= plot::MAX_LABELS || it.values.iter().all(|it| it.is_number())
    };
    let (first, bounds) = (rows[0].result, bounds(rows, statistic));
    if let Some(axis) = axis.filter(|it| it.values.len() > 2 && rows.len() > 1 && is_readable(it)) {
        let lines = sweep(axis, rows, statistic);
        let note = format!(
            "by {}{}",
            axis.name,
            shown_note(Marker::SERIES.len(), lines.len())
        );
        let plot = LineChart {
            unit: &first.unit,
            categories: axis.values.iter().map(text).collect(),
            lines,
            bounds,
        };
        return plot.figure(&first.metric, &note);
    }
    let shown = Vec::from_iter(leading(rows, MAX_ROWS).iter().map(|row| {
        let mut builds = report.spec.builds.iter();
        let build = builds.position(|it| Some(&it.name) == row.result.build.as_ref());
        plot::IntervalRow {
            label: result_label(row.result),
            marker: Marker::SERIES[build.unwrap_or(0) % Marker::SERIES.len()],
            estimate: highlighted(row, statistic),
        }
    }));
    let legend = Vec::from_iter(plot::highlights(shown.iter().map(|it| &it.estimate)));
    let plot = plot::intervals(&shown, &first.unit, &bounds);
    figure(
        &first.metric,
        &shown_note(MAX_ROWS, rows.len()),
        &legend,
        plot,
    )
}

/// The bounds of the worst target that is not met. One that is met may be so far off that it would
/// flatten the plot.
fn bounds(rows: &[Row], statistic: Statistic) -> Vec<Bound> {
    // Another statistic than the judged one could lie on the good side of a bound that is missed.
    let missed = rows.iter().filter_map(|row| {
        let is_drawn =
            |it: &Check| statistic == Statistic::Mean || it.value == Some(statistic.of(row.result));
        row.target.filter(|it| is_drawn(it.0))
    });
    let missed = missed.filter(|it| matches!(it.0.result, Grade::Fail | Grade::Warning));
    let worst = missed.max_by_key(|it| it.0.result).into_iter();
    let bounds = worst.flat_map(|(check, objective)| {
        target_bounds(&objective.target).map(|(name, it)| {
            (
                format!("{name} {}", Quantity::new(it.value(), &check.unit)),
                it.value(),
            )
        })
    });
    bounds.collect()
}

/// The loads of a capacity test that have these rows, as an axis.
fn loads(report: &Report, rows: &[Row]) -> Option<Axis> {
    let name = report.spec.capacity.as_ref()?.parameter.clone();
    let values = rows
        .iter()
        .filter_map(|it| it.result.parameters.0.get(&name)?.as_f64());
    let values = Vec::from_iter(values.sorted_by(f64::total_cmp).dedup().map(json_number));
    (!values.is_empty()).then(|| Axis {
        name,
        values,
        ..Axis::default()
    })
}

/// A series for each build and each combination of the other axes. If there are more series than
/// markers, those that matter most come first, each with the other builds of its cells.
fn sweep<'a>(axis: &Axis, rows: &[Row<'a>], statistic: Statistic) -> Vec<Series<'a>> {
    let others = |row: &Row| {
        let mut cell = row.result.parameters.clone();
        cell.0.remove(&axis.name);
        cell
    };
    let mut groups = group_by(rows.iter().copied(), |it| label(&others(it), None));
    let name = |row: &Row| label(&others(row), row.result.build.as_deref());
    let names = Vec::from_iter(rows.iter().map(name).unique());
    if names.len() > Marker::SERIES.len() {
        groups = most_important_first(groups.into_iter());
    }
    let lines = groups
        .iter()
        .flat_map(|rows| match group_by(rows.iter().copied(), name) {
            lines if lines.len() > Marker::SERIES.len() => most_important_first(lines.into_iter()),
            lines => lines,
        });
    let places = BTreeMap::from_iter(axis.values.iter().map(ToString::to_string).zip(0..));
    let point = |row: &Row<'a>| {
        let value = row.result.parameters.0.get(&axis.name)?.to_string();
        Some((*places.get(&value)?, highlighted(row, statistic)))
    };
    let line =
        |rows: Vec<Row<'a>>| Series::new(name(&rows[0]), rows.iter().filter_map(point).collect());
    let mut lines = Vec::from_iter(lines.map(line).filter(|it| !it.points.is_empty()));
    // A line keeps its marker from plot to plot, unless another has had to take its place.
    let shown = lines.len().min(Marker::SERIES.len());
    for (own, name) in names.iter().enumerate().take(shown) {
        if let Some(at) = lines[..shown].iter().position(|it| it.name == *name) {
            lines.swap(at, own);
        }
    }
    lines
}

/// As in ` (6 of 9 shown)`; empty if all fit.
pub(crate) fn shown_note(max: usize, all: usize) -> String {
    match all > max {
        true => format!(" ({max} of {all} shown)"),
        false => String::new(),
    }
}

/// Each change against the base, with its interval. Where some were judged, only those and the large ones.
pub(crate) fn changes(steps: &[StepResults]) -> Option<Markup> {
    let rows = steps.iter().flat_map(|step| &step.rows);
    let mut changed = Vec::from_iter(rows.filter_map(|row| Some((row, row.change?))));
    if changed.iter().any(|(row, _)| row.is_decisive) {
        changed.retain(|(row, _)| row.is_decisive || row.large_change().is_some());
    }
    if changed.len() > MAX_ROWS {
        changed.sort_by_cached_key(|(row, _)| Reverse(row.severity()));
    }
    let mut legend = Vec::new();
    let rows = changed.iter().take(MAX_ROWS).map(|(row, change)| {
        let (marker, meaning) = match change.finding {
            Some(Comparison::Regression) => (Marker::BAD, "Regression"),
            Some(Comparison::Improvement) => (Marker::GOOD, "Improvement"),
            Some(Comparison::Inconclusive) => (Marker::WARNING, "Inconclusive"),
            Some(Comparison::Unchanged) => (Marker::NEUTRAL, "Unchanged"),
            None if row.grade == Some(Grade::Fail) => (Marker::BAD, "Fail"),
            None => (Marker::SERIES[0], "Other"),
        };
        if legend.iter().all(|(_, known)| known != meaning) {
            legend.push((marker, meaning.to_owned()));
        }
        let it = row.result;
        plot::IntervalRow {
            label: format!("{} {}  {}", it.step, it.metric, result_label(it)),
            marker,
            estimate: Estimate {
                value: change.size * 100.0,
                interval: (change.interval).map(|(low, high)| (low * 100.0, high * 100.0)),
                ..Estimate::default()
            },
        }
    });
    let rows = Vec::from_iter(rows);
    legend
        .retain(|it| it.0 != Marker::SERIES[0] || changed.iter().any(|it| it.1.finding.is_some()));
    let shown = shown_note(MAX_ROWS, changed.len());
    let note = format!("with its 90% interval{shown}");
    let plot = (!rows.is_empty())
        .then(|| plot::intervals(&rows, &Unit("%".to_owned()), &[(String::new(), 0.0)]))?;
    Some(figure("Change against the base", &note, &legend, plot))
}

/// Each candidate that a bisection has measured, with a line before each culprit.
pub(super) fn bisection(bisection: &Bisection) -> Markup {
    let measured = Vec::from_iter(
        bisection
            .candidates
            .iter()
            .filter(|it| !it.samples.is_empty()),
    );
    let points = measured.iter().enumerate().filter_map(|(index, it)| {
        let (samples, stats) = (&it.samples[..], SampleStats::of(&it.samples)?);
        // The interval of two or three samples is so wide that it would flatten the step.
        let interval = stats.interval().filter(|_| samples.len() > 3);
        Some((
            index,
            Estimate {
                value: stats.mean,
                interval,
                samples,
                highlight: None,
            },
        ))
    });
    let mut line = Series::new(String::new(), points.collect());
    line.shift_labels = Vec::from_iter(bisection.found.steps.iter().filter_map(|step| {
        let index = measured
            .iter()
            .position(|it| it.name == short_commit(&step.candidate))?;
        Some((
            index,
            format!(
                "{} {}",
                measured[index].name,
                step.change.change.map(percent).unwrap_or_default()
            ),
        ))
    }));
    let chart = LineChart {
        unit: &bisection.unit,
        categories: measured.iter().map(|it| it.name.to_owned()).collect(),
        lines: vec![line],
        bounds: Vec::new(),
    };
    chart.figure(
        &bisection.title(),
        "the samples and the mean of each candidate, oldest first",
    )
}
