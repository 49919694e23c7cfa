//! Plots as inline SVG. The colours suit a light and a dark page, and each comes with a shape.

mod intervals;
mod line_chart;
mod marker;
mod scale;
mod timeline;

use std::error::Error;

use benchfold_events::{MetricResult, Time};
use benchfold_text::safe_line;
use maud::{Markup, PreEscaped, html};
use plotters::coord::Shift;
use plotters::coord::combinators::WithKeyPoints;
use plotters::coord::ranged1d::{Ranged, ValueFormatter};
use plotters::coord::types::{RangedCoordf64, RangedCoordi32};
use plotters::prelude::*;

pub(crate) use intervals::{IntervalRow, intervals};
pub use line_chart::{LineChart, Series, sparkline};
pub(crate) use marker::Marker;
use scale::{Scale, extremes};
pub(crate) use timeline::{Bar, Lane, timeline};

/// The units of a categorical axis from one category to the next.
const SLOT: i32 = 100;
const GREY: RGBColor = RGBColor(0x8a, 0x90, 0x9c);
const FONT: (&str, u32) = ("sans-serif", 15);
const LETTER_WIDTH: u32 = 7;

type DrawResult = Result<(), Box<dyn Error>>;
type Chart<'a, 'b, X, Y> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<X, Y>>;

/// A plot's width in pixels.
#[derive(Clone, Copy)]
pub enum Width {
    /// Two of these fit side by side.
    Narrow = 540,
    /// The whole width of the page.
    Wide = 1120,
}

/// A value to plot, with its uncertainty.
#[derive(Clone, Default)]
pub struct Estimate<'a> {
    /// The mean.
    pub value: f64,
    /// Its confidence interval.
    pub interval: Option<(f64, f64)>,
    /// The samples behind it, which are drawn as dots.
    pub samples: &'a [f64],
}

impl<'a> From<&'a MetricResult> for Estimate<'a> {
    fn from(result: &'a MetricResult) -> Self {
        Self {
            value: result.mean,
            interval: result.mean_low.zip(result.mean_high),
            samples: &result.samples,
        }
    }
}

impl Estimate<'_> {
    fn values(&self) -> impl Iterator<Item = f64> {
        // An axis does not go below zero for the sake of an interval of positive samples.
        let is_positive = !self.samples.is_empty() && self.samples.iter().all(|it| *it >= 0.0);
        let floor = if is_positive { 0.0 } else { f64::MIN };
        let ends = self.interval.map(|(low, high)| [low.max(floor), high]);
        let ends = ends.into_iter().flatten();
        ends.chain([self.value]).chain(self.samples.iter().copied())
    }

    /// Each sample with an offset in `0..=max`, so that equal ones do not hide each other. A single
    /// sample is left out, since it is the mean.
    fn jittered(&self, max: i32) -> impl Iterator<Item = (i32, f64)> {
        let gaps = self.samples.len().saturating_sub(1);
        let samples = self.samples.iter().enumerate().filter(move |_| gaps > 0);
        samples.map(move |(index, value)| ((index * max as usize / gaps) as i32, *value))
    }
}

/// Axis labels for times in UTC, as precise as their spread needs.
pub fn time_labels(times: &[Time]) -> Vec<String> {
    let spread = times.iter().max().zip(times.iter().min());
    let pattern = match spread.map_or(0, |(last, first)| (*last - *first).num_hours()) {
        0 => "%T",
        1..120 => "%b %-d %R",
        _ => "%b %-d",
    };
    Vec::from_iter(times.iter().map(|time| time.format(pattern).to_string()))
}

fn label_width(labels: &[String]) -> u32 {
    let widths = labels.iter().map(|it| console::measure_text_width(it));
    widths.max().unwrap_or(0) as u32 * LETTER_WIDTH + 14
}

fn draw_mesh<X, Y>(
    chart: &mut Chart<X, Y>,
    is_vertical: bool,
    x_label: &dyn Fn(&X::ValueType) -> String,
    y_label: &dyn Fn(&Y::ValueType) -> String,
) -> DrawResult
where
    X: Ranged + ValueFormatter<X::ValueType>,
    Y: Ranged + ValueFormatter<Y::ValueType>,
{
    let ticks = chart.plotting_area().dim_in_pixel().0 as usize / 70;
    let mut mesh = chart.configure_mesh();
    match is_vertical {
        true => mesh.disable_x_mesh().y_labels(7),
        false => mesh.disable_y_mesh().x_labels(ticks.max(4)),
    };
    mesh.max_light_lines(0)
        .light_line_style(TRANSPARENT)
        .bold_line_style(GREY.mix(0.2))
        .axis_style(GREY.mix(0.5))
        .set_all_tick_mark_size(4)
        .label_style(FONT)
        .x_label_formatter(x_label)
        .y_label_formatter(y_label);
    Ok(mesh.draw()?)
}

/// An empty chart with a row for each label, from the bottom up, [`SLOT`] apart.
fn row_chart<'a, 'b: 'a>(
    frame: &mut ChartBuilder<'a, '_, SVGBackend<'b>>,
    scale: &Scale,
    labels: &[String],
) -> Result<Chart<'a, 'b, RangedCoordf64, WithKeyPoints<RangedCoordi32>>, Box<dyn Error>> {
    let count = labels.len() as i32;
    let rows = Vec::from_iter((0..count).map(|index| index * SLOT));
    let heights = (-SLOT * 2 / 3..count * SLOT - SLOT / 3).with_key_points(rows);
    let mut chart =
        (frame.x_label_area_size(28)).build_cartesian_2d(scale.range.clone(), heights)?;
    let label = |position: &i32| labels[(position / SLOT) as usize].clone();
    draw_mesh(&mut chart, false, &|tick| scale.label(*tick), &label)?;
    Ok(chart)
}

/// Draws an inline SVG. plotters escapes all text in it.
fn svg(
    size: (u32, u32),
    draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> DrawResult,
) -> Markup {
    let mut svg = String::new();
    let drawn = draw(&SVGBackend::with_string(&mut svg, size).into_drawing_area());
    match drawn {
        Ok(()) => PreEscaped(svg),
        Err(error) => html! { "It cannot be drawn: " (error) },
    }
}

/// Lays plots out two to a row. If their number is odd, the first has a row to itself.
pub fn gallery<T>(items: &[T], draw: impl Fn(&T, Width) -> Markup) -> Markup {
    let (alone, pairs) = items.split_at(items.len() % 2);
    html! {
        @for item in alone { (draw(item, Width::Wide)) }
        div.gallery { @for item in pairs { (draw(item, Width::Narrow)) } }
    }
}

pub(crate) fn figure(title: &str, note: &str, legend: &[(Marker, String)], plot: Markup) -> Markup {
    let swatch = |marker: &Marker| {
        let corners = Vec::from_iter(marker.1.iter().map(|(x, y)| (x + 7, y + 7)));
        svg((14, 14), |area| {
            Ok(area.draw(&Polygon::new(corners, marker.0))?)
        })
    };
    let (title, note) = (safe_line(title), safe_line(note));
    html! {
        figure {
            figcaption { b { (title) } " " span.muted { (note) } }
            div.plot role="img" aria-label={ (title) " " (note) } { (plot) }
            @if legend.len() > 1 {
                ul.key { @for (marker, name) in legend { li { (swatch(marker)) (safe_line(name)) } } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use benchfold_events::Unit;

    use super::*;

    #[test]
    fn any_values_give_a_plot_with_readable_ticks() {
        for (samples, unit, tick) in [
            ([0.0101, 0.0149], "s", "12 ms"),
            ([5.0, 5.0], "", "5.2"),
            ([0.0, 0.0], "B", "0 B"),
            ([1e-30, 3e-30], "", "2e-30"),
            ([-f64::MAX, f64::MAX], "", "1e296T"),
            ([5e-324, 1e-323], "", "0e-290"),
            ([1e6, 1e6 + 1e-9], "", "1M"),
            ([f64::NAN, f64::INFINITY], "", "0"),
        ] {
            let row = IntervalRow {
                label: String::new(),
                marker: Marker::NEUTRAL,
                estimate: Estimate {
                    value: samples[0],
                    interval: None,
                    samples: &samples,
                },
            };
            let plot = intervals(&[row], &Unit(unit.to_owned()), Width::Narrow, None).0;
            assert!(plot.lines().any(|it| it == tick), "no {tick} in {plot}");
        }
    }
}
