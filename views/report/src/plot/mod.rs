//! Plots as inline SVG. The colours suit a light and a dark page, and each comes with a shape.

mod lines;
mod rows;
mod timeline;

use std::collections::BTreeSet;
use std::error::Error;
use std::ops::Range;

use benchfold_events::{MetricResult, Time, Unit};
use maud::{Markup, PreEscaped, html};
use plotters::coord::Shift;
use plotters::coord::ranged1d::{Ranged, ValueFormatter};
use plotters::prelude::*;

use super::quantity::Quantity;
use benchfold_text::safe_line;
pub use lines::{Line, Lines, spark};
pub(super) use rows::{Row, rows};
pub(super) use timeline::{Bar, Lane, timeline};

/// The units of a categorical axis from one category to the next.
const SLOT: i32 = 100;
const GREY: RGBColor = RGBColor(0x8a, 0x90, 0x9c);
const FONT: (&str, u32) = ("sans-serif", 15);
const LETTER_WIDTH: u32 = 7;

type Drawn = Result<(), Box<dyn Error>>;
type Chart<'a, 'b, X, Y> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<X, Y>>;

/// In pixels. A page holds two narrow plots side by side.
#[derive(Clone, Copy)]
pub enum Width {
    Narrow = 540,
    Wide = 1120,
}

/// Samples, and what they say of their mean.
#[derive(Clone, Default)]
pub struct Estimate<'a> {
    pub value: f64,
    pub interval: Option<(f64, f64)>,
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

    /// Each sample with a place in `0..=most`, so that equal ones do not hide each other. A single
    /// one is the mean.
    fn scattered(&self, most: i32) -> impl Iterator<Item = (i32, f64)> {
        let gaps = self.samples.len().saturating_sub(1);
        let samples = self.samples.iter().enumerate().filter(move |_| gaps > 0);
        samples.map(move |(index, value)| ((index * most as usize / gaps) as i32, *value))
    }
}

/// A colour, and the corners of a shape.
#[derive(Clone, Copy, PartialEq)]
pub struct Pen(RGBColor, &'static [(i32, i32)]);

#[rustfmt::skip]
impl Pen {
    const ROUND: &[(i32, i32)] =
        &[(-2, -5), (2, -5), (5, -2), (5, 2), (2, 5), (-2, 5), (-5, 2), (-5, -2)];
    const SQUARE: &[(i32, i32)] = &[(-4, -4), (4, -4), (4, 4), (-4, 4)];
    const DIAMOND: &[(i32, i32)] = &[(0, -6), (6, 0), (0, 6), (-6, 0)];
    const UP: &[(i32, i32)] = &[(0, -6), (6, 5), (-6, 5)];
    const DOWN: &[(i32, i32)] = &[(0, 6), (6, -5), (-6, -5)];
    const CROSS: &[(i32, i32)] = &[
        (-4, -6), (0, -2), (4, -6), (6, -4), (2, 0), (6, 4),
        (4, 6), (0, 2), (-4, 6), (-6, 4), (-2, 0), (-6, -4),
    ];

    pub const SERIES: [Self; 6] = [
        Self(RGBColor(0x3b, 0x82, 0xf6), Self::ROUND),
        Self(RGBColor(0xe8, 0x71, 0x0a), Self::DIAMOND),
        Self(RGBColor(0x12, 0xa3, 0x94), Self::SQUARE),
        Self(RGBColor(0xa8, 0x55, 0xf7), Self::UP),
        Self(RGBColor(0xe0, 0x45, 0x8b), Self::DOWN),
        Self(RGBColor(0x9a, 0x8a, 0x1c), Self::CROSS),
    ];
    pub(super) const GOOD: Self = Self(RGBColor(0x2f, 0x9e, 0x62), Self::SQUARE);
    pub(super) const BAD: Self = Self(RGBColor(0xe5, 0x48, 0x4d), Self::CROSS);
    pub(super) const DOUBTFUL: Self = Self(RGBColor(0xc9, 0x8a, 0x0b), Self::DIAMOND);
    pub(super) const PLAIN: Self = Self(GREY, Self::ROUND);
    pub(super) const WAIT: Self = Self(GREY, &[(-7, -1), (7, -1), (7, 1), (-7, 1)]);
}

impl Pen {
    /// Draws a mean at `middle`, its interval from one of `ends` to the other, and its samples.
    fn mark<X: Ranged<ValueType: Copy + 'static>, Y: Ranged<ValueType: Copy + 'static>>(
        self,
        chart: &Chart<X, Y>,
        middle: (X::ValueType, Y::ValueType),
        ends: Option<[(X::ValueType, Y::ValueType); 2]>,
        samples: impl IntoIterator<Item = (X::ValueType, Y::ValueType)>,
    ) -> Drawn {
        let area = chart.plotting_area();
        // Of thousands of samples, most fall on a pixel that has one.
        let (mut pixels, samples) = (BTreeSet::new(), samples.into_iter());
        for sample in samples.filter(|it| pixels.insert(chart.backend_coord(it))) {
            area.draw(&Circle::new(sample, 3, self.0.mix(0.4).filled()))?;
        }
        if let Some(ends) = ends {
            area.draw(&PathElement::new(ends, self.0.stroke_width(2)))?;
        }
        Ok(area.draw(&(EmptyElement::at(middle) + Polygon::new(self.1, self.0)))?)
    }
}

/// A numeric axis. Its range is finite and never empty, on which plotters' search for ticks relies.
pub(super) struct Scale {
    factor: f64,
    suffix: String,
    range: Range<f64>,
}

impl Scale {
    pub(super) fn of(values: impl Iterator<Item = f64>, unit: &Unit) -> Self {
        let (least, most) = extremes(values);
        let size = least.abs().max(most.abs());
        let (mut factor, mut suffix) = Quantity::new(size, unit).scale();
        if size > 0.0 && !(1e-4..1e7).contains(&(size / factor)) {
            let exponent = (size / factor).log10().floor().max(-290.0);
            (factor, suffix) = (
                factor * 10f64.powf(exponent),
                format!("e{exponent}{suffix}"),
            );
        }
        Self::new(least / factor, most / factor, factor, suffix)
    }

    fn new(least: f64, most: f64, factor: f64, suffix: String) -> Self {
        let size = least.abs().max(most.abs());
        let margin = match most - least {
            _ if size < 1e-6 => 1.0,
            width if width < size * 1e-5 => size * 0.05,
            width => width * 0.08,
        };
        Self {
            factor,
            suffix: super::fit::shorten(&suffix, 12),
            range: least - margin..most + margin,
        }
    }

    fn place(&self, value: f64) -> f64 {
        (value / self.factor).clamp(self.range.start, self.range.end)
    }

    fn label(&self, tick: f64) -> String {
        // Adding zero turns -0 into 0.
        format!("{}{}", (tick * 1e10).round() / 1e10 + 0.0, self.suffix)
    }
}

fn extremes(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let finite = values.filter(|it| it.is_finite()).map(|it| (it, it));
    let found = finite.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    found.unwrap_or_default()
}

/// Times in UTC, as finely as their spread needs.
pub fn time_labels(times: &[Time]) -> Vec<String> {
    let spread = times.iter().max().zip(times.iter().min());
    let pattern = match spread.map_or(0, |(last, first)| (*last - *first).num_hours()) {
        0 => "%T",
        1..120 => "%b %-d %R",
        _ => "%b %-d",
    };
    Vec::from_iter(times.iter().map(|time| time.format(pattern).to_string()))
}

/// The width in pixels that these labels need beside an axis.
fn room_for<'a>(labels: impl Iterator<Item = &'a String>) -> u32 {
    let widths = labels.map(|it| console::measure_text_width(it));
    widths.max().unwrap_or(0) as u32 * LETTER_WIDTH + 14
}

/// Lines across the numeric axis, and the labels of both.
fn mesh<X, Y>(
    chart: &mut Chart<X, Y>,
    is_upright: bool,
    x_label: &dyn Fn(&X::ValueType) -> String,
    y_label: &dyn Fn(&Y::ValueType) -> String,
) -> Drawn
where
    X: Ranged + ValueFormatter<X::ValueType>,
    Y: Ranged + ValueFormatter<Y::ValueType>,
{
    let ticks = chart.plotting_area().dim_in_pixel().0 as usize / 70;
    let mut mesh = chart.configure_mesh();
    match is_upright {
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

/// The backend escapes all text.
fn svg(size: (u32, u32), draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> Drawn) -> Markup {
    let mut svg = String::new();
    let drawn = draw(&SVGBackend::with_string(&mut svg, size).into_drawing_area());
    match drawn {
        Ok(()) => PreEscaped(svg),
        Err(error) => html! { "It cannot be drawn: " (error) },
    }
}

/// Two abreast. Of an odd number, the first has a row to itself.
pub fn gallery<T>(items: &[T], draw: impl Fn(&T, Width) -> Markup) -> Markup {
    let (alone, pairs) = items.split_at(items.len() % 2);
    html! {
        @for item in alone { (draw(item, Width::Wide)) }
        div.gallery { @for item in pairs { (draw(item, Width::Narrow)) } }
    }
}

/// A plot with its title and its key.
pub fn figure(title: &str, note: &str, key: &[(Pen, String)], plot: Markup) -> Markup {
    let swatch = |pen: &Pen| {
        let corners = Vec::from_iter(pen.1.iter().map(|(x, y)| (x + 7, y + 7)));
        svg((14, 14), |area| {
            Ok(area.draw(&Polygon::new(corners, pen.0))?)
        })
    };
    let (title, note) = (safe_line(title), safe_line(note));
    html! {
        figure {
            figcaption { b { (title) } " " span.muted { (note) } }
            div.plot role="img" aria-label={ (title) " " (note) } { (plot) }
            @if key.len() > 1 {
                ul.key { @for (pen, name) in key { li { (swatch(pen)) (safe_line(name)) } } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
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
            let row = Row {
                label: String::new(),
                pen: Pen::PLAIN,
                estimate: Estimate {
                    value: samples[0],
                    interval: None,
                    samples: &samples,
                },
            };
            let plot = rows(&[row], &Unit(unit.to_owned()), Width::Narrow, None).0;
            assert!(plot.lines().any(|it| it == tick), "no {tick} in {plot}");
        }
    }
}
