//! The plots of a search and of a capacity test.

use benchfold_events::{BestCell, Unit, json_number};
use benchfold_machine::target_bounds;
use benchfold_statistics::SampleStats;
use maud::{Markup, html};

use super::figures::shown_note;
use crate::data::Report;
use crate::data::capacity::LoadCurve;
use crate::data::results::label;
use crate::data::search::Course;
use crate::plot::{self, Estimate, LineChart, Marker, Series, figure, gallery};

const MAX_PLOTS: usize = 24;

/// Nothing, for any other Run.
pub(super) fn plots(report: &Report, max_plots: usize) -> Markup {
    let max = max_plots.min(MAX_PLOTS);
    let (courses, curves) = (report.courses(), report.load_curves());
    let best = report.status.summary.best.iter();
    let explained = best.filter(|it| it.importance.len() > 1).take(max);
    html! {
        @if !courses.is_empty() {
            h2 { "Search" span.muted { (shown_note(max, courses.len())) } }
            (gallery(courses.iter().take(max).map(|it| course(report, it))))
            (gallery(explained.map(|it| importance(report, it))))
        }
        @if !curves.is_empty() {
            h2 { "Objectives under load" span.muted { (shown_note(max, curves.len())) } }
            (gallery(curves.iter().take(max).map(|it| curve(report, it))))
        }
    }
}

fn course(report: &Report, course: &Course) -> Markup {
    let series = |name: &str, values: Vec<Option<f64>>| {
        let points = values.into_iter().enumerate();
        Series::new(
            name.to_owned(),
            points
                .filter_map(|(at, it)| Some((at, it?.into())))
                .collect(),
        )
    };
    let (samples, leading) = course.trials.iter().copied().unzip();
    let metric = report.spec.best.as_ref().map_or("", |it| &it.metric);
    let result = report
        .status
        .summary
        .results
        .iter()
        .find(|it| it.metric == metric);
    let chart = LineChart {
        unit: &result.map(|it| it.unit.clone()).unwrap_or_default(),
        categories: (1..=course.trials.len()).map(|it| it.to_string()).collect(),
        lines: vec![
            series("The best cell's mean so far", leading),
            series("Each trial's sample", samples).unjoined(),
        ],
        bounds: Vec::new(),
    };
    let title = format!("Best so far {}", course.label);
    chart.figure(title.trim_end(), &format!("{metric} over the trials"))
}

fn importance(report: &Report, best: &BestCell) -> Markup {
    let rows = best.importance.iter().map(|it| plot::IntervalRow {
        label: it.name.clone(),
        marker: Marker::SERIES[0],
        estimate: (it.share * 100.0).into(),
    });
    let mut fixed = best.parameters.clone();
    let searched = report.spec.searched_axes().filter(|it| it.1);
    searched.for_each(|it| _ = fixed.0.remove(&it.0.name));
    let title = format!(
        "Which axes mattered {}",
        label(&fixed, best.build.as_deref())
    );
    let plot = plot::intervals(
        &Vec::from_iter(rows),
        &Unit("%".to_owned()),
        &[(String::new(), 0.0)],
    );
    figure(
        title.trim_end(),
        "estimated share of the differences between cells",
        &[],
        plot,
    )
}

fn curve(report: &Report, curve: &LoadCurve) -> Markup {
    // The chart has categories, so the axis is cut into a few hundred round steps from 0.
    let highest = curve.loads.last().map_or(1.0, |it| it.0);
    let exponent = (highest / 100.0).log10().floor();
    let slot = |load: f64| (load / 10f64.powf(exponent)).round() as usize;
    let load_at = |slot: usize| format!("{slot}e{exponent}").parse().unwrap_or(0.0);
    let points = curve.loads.iter().filter_map(|(load, samples)| {
        let value = SampleStats::of(samples)?.mean;
        Some((
            slot(*load),
            Estimate {
                value,
                samples,
                ..Estimate::default()
            },
        ))
    });
    let mut line = Series::new(String::new(), points.collect());
    let capacity = curve.capacity.value;
    let text = format!("capacity {}", json_number(capacity));
    line.shift_labels
        .extend((capacity > 0.0).then(|| (slot(capacity), text)));
    let bounds = target_bounds(&curve.objective.target);
    let slots = 0..=slot(1.03 * highest);
    let chart = LineChart {
        unit: &curve.unit,
        categories: Vec::from_iter(slots.map(|it| json_number(load_at(it)).to_string())),
        lines: vec![line],
        bounds: bounds
            .map(|(name, it)| (name.to_owned(), it.value()))
            .collect(),
    };
    let name = report.spec.capacity.as_ref().map_or("", |it| &it.parameter);
    chart.figure(&curve.title, &format!("by {name}"))
}
