//! The plots of a Run's metrics over the earlier Runs of its Scenario.

use itertools::Itertools;
use maud::Markup;

use super::figures::{estimate, folded_gallery, shown_note};
use crate::data::Report;
use crate::data::history::leading_first;
use crate::data::results::{Row, StepResults, leading, result_label};
use crate::plot::{LineChart, Marker, Series, time_labels};

/// At most `max_plots` plots, each of a metric that earlier Runs measured too.
pub fn history(report: &Report, max_plots: usize) -> Option<Markup> {
    plots(report, &report.steps(), max_plots)
}

pub(super) fn plots(report: &Report, steps: &[StepResults], max_plots: usize) -> Option<Markup> {
    let runs = report.earlier.iter().map(|run| &run.meta);
    let times = Vec::from_iter(runs.chain([report.meta()]).map(|meta| meta.created));
    let earlier = report.earlier.iter().flat_map(|it| &it.status);
    let earlier = earlier.flat_map(|it| &it.summary.results);
    let known = earlier.map(|it| (&it.step, &it.metric)).counts();
    let mut metrics = leading_first(steps);
    metrics.retain(|it| known.contains_key(&(&it[0].result.step, &it[0].result.metric)));
    let line = |Row { result, .. }: &Row| {
        let points = report.series_of(result).into_iter();
        let points = points.map(|(index, it)| (index, estimate(it, report.selection.statistic)));
        Series::new(result_label(result), points.collect()).with_shifts()
    };
    let plots = metrics.iter().map(|rows| {
        let first = rows[0].result;
        let plot = LineChart {
            unit: &first.unit,
            categories: time_labels(&times),
            lines: leading(rows, Marker::SERIES.len())
                .iter()
                .map(line)
                .collect(),
            bounds: Vec::new(),
        };
        let title = format!("{} {}", first.step, first.metric);
        let shown = shown_note(Marker::SERIES.len(), rows.len());
        plot.figure(&title, &format!("over {} Runs{shown}", times.len()))
    });
    (!metrics.is_empty()).then(|| folded_gallery("trends", plots, max_plots))
}
