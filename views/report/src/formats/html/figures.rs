//! Chooses the plots of a Run.

use std::collections::BTreeSet;

use benchfold_events::{Attempt, Axis, Comparison, Reason, Time, Unit, json_number, short_commit};
use benchfold_statistics::SampleStats;
use itertools::Itertools;
use maud::Markup;

use crate::data::bisection::Bisection;
use crate::data::history::leading_metrics;
use crate::data::results::{Row, StepResults, label, result_label};
use crate::data::{Report, jobs};
use crate::plot::{
    self, Bar, Estimate, Lane, LineChart, Marker, Series, Width, figure, gallery, time_labels,
};
use crate::values::parameters::text;
use crate::values::quantity::percent;

const MAX_ROWS: usize = 40;
const MAX_LANES: usize = 24;
const MAX_HISTORY_PLOTS: usize = 6;

/// Plots a metric's samples along the longest axis if that has three values, or else in rows.
pub(crate) fn metric(report: &Report, rows: &[Row], width: Width) -> Markup {
    let longest = report.spec.matrix.iter().rev();
    let loads = loads(report, rows);
    let longest = loads
        .as_ref()
        .or(longest.max_by_key(|axis| axis.values.len()));
    let first = rows[0].result;
    if let Some(axis) = longest.filter(|axis| axis.values.len() > 2 && rows.len() > 1) {
        let mut lines = sweep(axis, rows);
        let shown = shown_note(Marker::SERIES.len(), lines.len());
        let note = format!("by {}{shown}", axis.name);
        lines.truncate(Marker::SERIES.len());
        let plot = LineChart {
            unit: &first.unit,
            categories: axis.values.iter().map(text).collect(),
            lines,
            bounds: Vec::new(),
        };
        return plot.figure(&first.metric, &note, width);
    }
    let shown = rows.iter().take(MAX_ROWS).map(|&Row { result, .. }| {
        let mut builds = report.spec.builds.iter();
        let build = builds.position(|it| Some(&it.name) == result.build.as_ref());
        plot::IntervalRow {
            label: result_label(result),
            marker: Marker::SERIES[build.unwrap_or(0) % Marker::SERIES.len()],
            estimate: result.into(),
        }
    });
    let plot = plot::intervals(&Vec::from_iter(shown), &first.unit, width, None);
    figure(&first.metric, &shown_note(MAX_ROWS, rows.len()), &[], plot)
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
/// markers, those with a best cell come first.
fn sweep<'a>(axis: &Axis, rows: &[Row<'a>]) -> Vec<Series<'a>> {
    let mut lines: Vec<(bool, Series)> = Vec::new();
    for row in rows {
        let mut others = row.result.parameters.clone();
        let value = others.0.remove(&axis.name);
        let Some(index) = axis.values.iter().position(|it| Some(it) == value.as_ref()) else {
            continue;
        };
        let name = label(&others, row.result.build.as_deref());
        let point = (index, row.result.into());
        match lines.iter_mut().rfind(|(_, line)| line.name == name) {
            Some((has_best, line)) => {
                *has_best |= row.is_best;
                line.points.push(point);
            }
            None => lines.push((row.is_best, Series::new(name, vec![point]))),
        }
    }
    if lines.len() > Marker::SERIES.len() {
        lines.sort_by_key(|(has_best, _)| !has_best);
    }
    lines.into_iter().map(|(_, line)| line).collect()
}

/// As in ` (6 of 9 shown)`; empty if all fit.
pub(crate) fn shown_note(max: usize, all: usize) -> String {
    match all > max {
        true => format!(" ({max} of {all} shown)"),
        false => String::new(),
    }
}

/// Each change against the base, with its interval. Where some were judged, only those.
pub(crate) fn changes(steps: &[StepResults]) -> Option<Markup> {
    let rows = steps.iter().flat_map(|step| &step.rows);
    let mut changed = Vec::from_iter(rows.filter_map(|row| Some((row, row.change?))));
    if changed.iter().any(|(row, _)| row.is_decisive) {
        changed.retain(|(row, _)| row.is_decisive);
    }
    if changed.len() > MAX_ROWS {
        changed.sort_by_key(|(_, change)| change.finding != Some(Comparison::Regression));
    }
    let mut legend = Vec::new();
    let rows = changed.iter().take(MAX_ROWS).map(|(row, change)| {
        let (marker, meaning) = match change.finding {
            Some(Comparison::Regression) => (Marker::BAD, "Regression"),
            Some(Comparison::Improvement) => (Marker::GOOD, "Improvement"),
            Some(Comparison::Inconclusive) => (Marker::WARNING, "Inconclusive"),
            Some(Comparison::Unchanged) => (Marker::NEUTRAL, "Unchanged"),
            None => (Marker::SERIES[0], "Not judged"),
        };
        if legend.iter().all(|(known, _)| *known != marker) {
            legend.push((marker, meaning.to_owned()));
        }
        let it = row.result;
        plot::IntervalRow {
            label: format!("{} {}  {}", it.step, it.metric, result_label(it)),
            marker,
            estimate: Estimate {
                value: change.size * 100.0,
                interval: (change.interval).map(|(low, high)| (low * 100.0, high * 100.0)),
                samples: &[],
            },
        }
    });
    let rows = Vec::from_iter(rows);
    let shown = shown_note(MAX_ROWS, changed.len());
    let note = format!("with its 90% interval{shown}");
    let plot = (!rows.is_empty())
        .then(|| plot::intervals(&rows, &Unit("%".to_owned()), Width::Wide, Some(0.0)))?;
    Some(figure("Change against the base", &note, &legend, plot))
}

/// A plot for each leading metric that earlier Runs measured too.
pub fn history(report: &Report) -> Option<Markup> {
    let runs = report.earlier.iter().map(|run| &run.meta);
    let times = Vec::from_iter(runs.chain([report.meta()]).map(|meta| meta.created));
    let steps = report.steps();
    let has_history = |rows: &&[Row]| {
        let mut drawn = rows.iter().take(Marker::SERIES.len());
        drawn.any(|row| report.series_of(row.result).len() > 1)
    };
    let metrics = leading_metrics(&steps).take(MAX_HISTORY_PLOTS);
    let metrics = metrics.filter(has_history).collect_vec();
    let line = |Row { result, .. }: &Row| {
        let points = report.series_of(result).into_iter();
        let points = points.map(|(index, it)| (index, it.into())).collect();
        Series::new(result_label(result), points).with_shifts()
    };
    let plots = gallery(&metrics, |rows, width| {
        let first = rows[0].result;
        let plot = LineChart {
            unit: &first.unit,
            categories: time_labels(&times),
            lines: rows.iter().take(Marker::SERIES.len()).map(line).collect(),
            bounds: Vec::new(),
        };
        let title = format!("{} {}", first.step, first.metric);
        let shown = shown_note(Marker::SERIES.len(), rows.len());
        plot.figure(&title, &format!("over {} Runs{shown}", times.len()), width)
    });
    (!metrics.is_empty()).then_some(plots)
}

/// Every attempt on a time axis. What still runs reaches up to `now`.
pub(crate) fn timeline(report: &Report, now: Option<Time>) -> Option<Markup> {
    let statuses = report.jobs.iter().filter_map(|job| job.status.as_ref());
    let attempts = || statuses.clone().flat_map(|status| &status.attempts);
    let start = attempts().map(|attempt| attempt.due_time).min()?;
    let known = attempts().flat_map(|it| [it.start_time, it.end.as_ref().map(|end| end.time)]);
    let now = known.chain([now]).flatten().max().unwrap_or(start);
    let mut lanes: Vec<Lane> = Vec::new();
    for (job, label) in report.jobs.iter().zip(lane_labels(report)) {
        let attempts = job.status.iter().flat_map(|status| &status.attempts);
        let bars = attempts.flat_map(|attempt| bars(attempt, start, now));
        match lanes.iter_mut().find(|lane| lane.label == label) {
            Some(lane) => lane.bars.extend(bars),
            None => lanes.push(Lane {
                label,
                bars: bars.collect(),
            }),
        }
    }
    let legend = [
        (Marker::WAIT, "Waiting"),
        (Marker::GOOD, "Succeeded"),
        (Marker::BAD, "Failed"),
        (Marker::WARNING, "Stopped"),
        (Marker::SERIES[0], "Running"),
    ];
    let mut legend = Vec::from(legend.map(|(marker, name)| (marker, name.to_owned())));
    let bars = || lanes.iter().flat_map(|it| &it.bars);
    legend.retain(|(marker, _)| bars().any(|it| it.marker == *marker));
    let note = format!("from {}", start.format("%F %T UTC"));
    Some(figure("Attempts", &note, &legend, plot::timeline(&lanes)))
}

/// The label of each job's lane. If there are too many, repetitions share a lane, or whole steps.
fn lane_labels(report: &Report) -> Vec<String> {
    for describe in [jobs::describe, jobs::describe_series] {
        let labels = Vec::from_iter(report.jobs.iter().map(|job| describe(&report.spec, job)));
        if BTreeSet::from_iter(&labels).len() <= MAX_LANES {
            return labels;
        }
    }
    Vec::from_iter(report.jobs.iter().map(|job| jobs::step(job).to_owned()))
}

fn bars(attempt: &Attempt, start: Time, now: Time) -> impl Iterator<Item = Bar> {
    let end = attempt.end.as_ref().map_or(now, |end| end.time);
    let begin = attempt.start_time.unwrap_or(end);
    let marker = match attempt.end.as_ref().map(|end| end.reason) {
        None => attempt.start_time.map(|_| Marker::SERIES[0]),
        Some(None) => Some(Marker::GOOD),
        Some(Some(Reason::Cancelled | Reason::Superseded | Reason::Deleted)) => {
            Some(Marker::WARNING)
        }
        Some(Some(_)) => Some(Marker::BAD),
    };
    let bar = |from: Time, to: Time, marker| Bar {
        from: (from - start).as_seconds_f64(),
        to: (to - start).as_seconds_f64(),
        marker,
    };
    let wait = (attempt.due_time < begin).then(|| bar(attempt.due_time, begin, Marker::WAIT));
    itertools::chain(wait, marker.map(|marker| bar(begin, end, marker)))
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
        Width::Wide,
    )
}
