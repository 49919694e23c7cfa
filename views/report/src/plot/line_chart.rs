//! Line charts over categories, such as the values of an axis or a Scenario's Runs, and sparklines.

use benchfold_events::Unit;
use benchfold_statistics::{CompareOptions, shifts};
use maud::Markup;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Estimate, FONT, GREY, Marker, SLOT, Scale, Width, draw_mesh, label_width, svg};
use crate::terminal::layout::shorten;
use crate::values::quantity::percent;

const HEIGHT: u32 = 250;

/// A chart with one line for each series.
pub struct LineChart<'a> {
    /// The unit of all values.
    pub unit: &'a Unit,
    /// The labels of the x axis.
    pub categories: Vec<String>,
    /// The series, of which the first six are drawn.
    pub lines: Vec<Series<'a>>,
    /// Thresholds to draw as labelled horizontal lines.
    pub bounds: Vec<(&'static str, f64)>,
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
    pub fn figure(&self, title: &str, note: &str, width: Width) -> Markup {
        let names = self.lines.iter().map(|line| line.name.clone());
        let legend = Vec::from_iter(Marker::SERIES.into_iter().zip(names));
        super::figure(title, note, &legend, self.draw(width))
    }

    fn draw(&self, width: Width) -> Markup {
        let lines = || Marker::SERIES.into_iter().zip(&self.lines);
        let points = lines().flat_map(|(_, line)| &line.points);
        let values = points.flat_map(|(_, estimate)| estimate.values());
        let scale = Scale::fit(values.chain(self.bounds.iter().map(|it| it.1)), self.unit);
        let labels = Vec::from_iter(self.categories.iter().map(|it| shorten(it, 16)));
        let side = label_width(&[scale.suffix.clone() + "00000"]);
        let fitting = (width as u32 - side) / (label_width(&labels) + 4);
        let stride = labels.len().div_ceil(fitting as usize).max(1);
        // On a long axis, the ticks fall on round numbers.
        let round = [10, 20, 50, 100, 200, 500]
            .into_iter()
            .find(|it| *it >= stride);
        let stride = round.filter(|_| stride > 5).unwrap_or(stride);
        let ticks = (0..labels.len() as i32).step_by(stride);
        let widths = -SLOT / 2..labels.len() as i32 * SLOT - SLOT / 2;
        svg((width as u32, HEIGHT), |area| {
            let ticks = Vec::from_iter(ticks.map(|index| index * SLOT));
            let mut chart = ChartBuilder::on(area)
                .margin_top(8)
                .margin_right(24)
                .x_label_area_size(28)
                .y_label_area_size(side)
                .build_cartesian_2d(widths.clone().with_key_points(ticks), scale.range.clone())?;
            let label = |position: &i32| labels[(position / SLOT) as usize].clone();
            draw_mesh(&mut chart, true, &label, &|tick| scale.label(*tick))?;
            let plot = chart.plotting_area();
            let rule = |ends: [(i32, f64); 2], colour: RGBColor, text: &str, (side, down)| {
                let style = TextStyle::from(FONT).pos(Pos::new(side, VPos::Top));
                let inwards = if matches!(side, HPos::Left) { 5 } else { -5 };
                let text = Text::new(text.to_owned(), (inwards, down), style);
                plot.draw(&DashedPathElement::new(ends, 5, 4, colour))?;
                plot.draw(&(EmptyElement::at(ends[0]) + text))
            };
            for (name, level) in &self.bounds {
                let ends = [widths.end, widths.start].map(|x| (x, scale.position(*level)));
                rule(ends, GREY, name, (HPos::Right, -14))?;
            }
            for (number, (marker, line)) in (0..).zip(lines()) {
                // Side by side, so that their intervals do not cover each other.
                let offset = (2 * number + 1 - lines().count() as i32) * SLOT / 16;
                let at =
                    |index: usize, value| (index as i32 * SLOT + offset, scale.position(value));
                for (index, text) in &line.shift_labels {
                    let x = *index as i32 * SLOT - SLOT / 2;
                    let ends = [(x, scale.range.end), (x, scale.range.start)];
                    rule(ends, marker.0, text, (HPos::Right, 2 + 14 * number))?;
                }
                let path = line
                    .points
                    .iter()
                    .filter(|_| line.is_joined)
                    .map(|(index, it)| at(*index, it.value));
                plot.draw(&PathElement::new(Vec::from_iter(path), marker.0.mix(0.7)))?;
                for (index, estimate) in &line.points {
                    let middle = at(*index, estimate.value);
                    let ends = (estimate.interval).map(|it| [at(*index, it.0), at(*index, it.1)]);
                    let samples = estimate.jittered(SLOT / 12);
                    let samples =
                        samples.map(|it| (middle.0 + it.0 - SLOT / 24, scale.position(it.1)));
                    marker.draw(&chart, middle, ends, samples)?;
                }
            }
            Ok(())
        })
    }
}

/// A line chart as small as a word, without axes.
pub fn sparkline(values: &[f64]) -> Markup {
    let scale = Scale::fit(values.iter().copied(), &Unit::default());
    let points = Vec::from_iter((0..).zip(values.iter().map(|it| scale.position(*it))));
    svg((140, 30), |area| {
        let last = (points.len() as i32 - 1).max(1);
        let mut frame = ChartBuilder::on(area);
        let chart = frame.margin(4).build_cartesian_2d(0..last, scale.range)?;
        let (plot, colour) = (chart.plotting_area(), Marker::SERIES[0].0);
        if let Some(last) = points.last() {
            plot.draw(&Circle::new(*last, 3, colour.filled()))?;
        }
        Ok(plot.draw(&PathElement::new(points, colour.stroke_width(2)))?)
    })
}
