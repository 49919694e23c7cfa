//! Line charts over categories, such as the values of an axis or a Scenario's Runs, and sparklines.

use benchfold_events::Unit;
use benchfold_statistics::{CompareOptions, shifts};
use itertools::Itertools;
use maud::{Markup, html};

use super::axes::{self, Bound, slot};
use super::estimate::Estimate;
use super::figure::figure;
use super::flag::Flag;
use super::marker::Marker;
use super::scale::{Scale, extremes};
use crate::values::quantity::percent;

const MAX_LARGE_MARKERS: usize = 80;

/// A chart with one line for each series.
pub struct LineChart<'a> {
    /// The unit of all values.
    pub unit: &'a Unit,
    /// The labels of the x axis.
    pub categories: Vec<String>,
    /// The series, of which the first six are drawn.
    pub lines: Vec<Series<'a>>,
    /// Thresholds to draw as labelled horizontal lines.
    pub bounds: Vec<Bound>,
}

/// One line of a chart.
pub struct Series<'a> {
    pub(crate) name: String,
    pub(crate) points: Vec<(usize, Estimate<'a>)>,
    /// Labelled vertical lines, each just before the category of that index.
    pub(crate) shift_labels: Vec<(usize, String)>,
    is_joined: bool,
}

impl<'a> Series<'a> {
    /// `points` are in order, each with the index of its category.
    pub fn new(name: String, points: Vec<(usize, Estimate<'a>)>) -> Self {
        Self {
            name,
            points,
            shift_labels: Vec::new(),
            is_joined: true,
        }
    }

    /// Leaves out the line between the points.
    pub(crate) fn unjoined(mut self) -> Self {
        self.is_joined = false;
        self
    }

    /// Marks the lasting shifts that `benchfold changes` would find.
    pub fn with_shifts(mut self) -> Self {
        let values = Vec::from_iter(self.points.iter().map(|(_, it)| it.value));
        let found = shifts(&values, CompareOptions::THRESHOLD).into_iter();
        self.shift_labels =
            Vec::from_iter(found.map(|it| (self.points[it.index].0, percent(it.change))));
        self
    }
}

impl LineChart<'_> {
    /// The chart with its title and legend.
    pub fn figure(&self, title: &str, note: &str) -> Markup {
        let names = self.lines().map(|(it, line)| (it, line.name.clone()));
        let names = names.filter(|_| self.lines.len() > 1);
        let highlights = super::figure::highlights(self.estimates());
        figure(
            title,
            note,
            &Vec::from_iter(names.chain(highlights)),
            self.draw(),
        )
    }

    fn lines(&self) -> impl Iterator<Item = (Marker, &Series<'_>)> {
        Marker::SERIES.into_iter().zip(&self.lines)
    }

    fn estimates(&self) -> impl Iterator<Item = &Estimate<'_>> {
        self.lines().flat_map(|it| &it.1.points).map(|it| &it.1)
    }

    fn draw(&self) -> Markup {
        let values = self.estimates().flat_map(Estimate::values);
        let scale = Scale::fit(values.chain(self.bounds.iter().map(|it| it.1)), self.unit);
        let (count, lines) = (self.categories.len(), self.lines().count() as f64);
        let line = |number: usize, marker: Marker, line: &Series| {
            // Side by side, so that their intervals do not cover each other.
            let offset = (number as f64 - (lines - 1.0) / 2.0) / 8.0;
            let at = |index: usize, shift: f64, value| {
                (
                    slot(index as f64 + offset + shift / 12.0, count),
                    scale.y(value),
                )
            };
            let corners = line.points.iter().map(|it| at(it.0, 0.0, it.1.value));
            let corners = corners.map(|(x, y)| format!("{},{}", x.number(), y.number()));
            html! {
                @if line.is_joined {
                    svg.layer.(marker.0) viewBox="0 0 100 100" preserveAspectRatio="none" {
                        polyline points=(corners.format(" ")) {}
                    }
                }
                @for (index, it) in &line.points {
                    @let ends = it.interval.map(|it| [it.0, it.1].map(|end| at(*index, 0.0, end)));
                    (marker.spread(ends, it.jittered().map(|it| at(*index, it.0, it.1))))
                    @if it.highlight.is_none() { (marker.at(at(*index, 0.0, it.value))) }
                }
                // These lie on top, and keep their size.
                @for (index, it) in &line.points {
                    @if let Some(marker) = it.highlight { g { (marker.at(at(*index, 0.0, it.value))) } }
                }
                g.(marker.0) { @for (row, (index, text)) in (number..).zip(&line.shift_labels) {
                    (Flag::shift(*index, text.clone(), None).draw(count, row))
                } }
            }
        };
        let marks = html! {
            g.crowded[self.estimates().count() > MAX_LARGE_MARKERS] {
                @for (number, (marker, it)) in self.lines().enumerate() { (line(number, marker, it)) }
            }
        };
        axes::upright(
            &scale,
            &self.bounds,
            axes::categories(&self.categories),
            marks,
        )
    }
}

/// A line chart as small as a word, without axes.
pub fn sparkline(values: &[f64]) -> Markup {
    // It spans a fifth of the level at least, or a quiet series would look as wild as any other.
    let (min, max) = extremes(values.iter().copied());
    let least = [0.9, 1.1].map(|it| it * f64::midpoint(min, max));
    let scale = Scale::fit([min, max].into_iter().chain(least), &Unit::default());
    let corners = values.iter().enumerate();
    let corners = corners.map(|(x, it)| format!("{x},{:.0}", scale.y(*it).number()));
    html! {
        @if values.len() > 1 {
            svg.sparkline viewBox={ "0 0 " (values.len() - 1) " 100" } preserveAspectRatio="none" {
                polyline points=(corners.format(" ")) {}
            }
        }
    }
}
