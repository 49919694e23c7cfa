//! The two frames of a plot: values upwards over an x axis, or sideways in labelled rows.

use benchfold_text::safe_line;
use console::measure_text_width;
use maud::{Markup, html};

use super::scale::{Percent, Scale, round_step};
use crate::terminal::layout::shorten;

/// An x axis of up to so many categories labels each.
pub(crate) const MAX_LABELS: usize = 24;
const LETTER_PIXELS: usize = 7;
const PHONE_PIXELS: usize = 250;
/// `style.css` turns the labels upright in a plot that is narrower than one of these.
const PLOT_WIDTHS: [usize; 4] = [200, 400, 700, 1000];

/// A threshold or a base, with its label.
pub type Bound = (String, f64);

/// The middle of one of `count` equal parts of the x axis, or a place between two.
pub(super) fn slot(index: f64, count: usize) -> Percent {
    Percent::of((index + 0.5) / count.max(1) as f64)
}

/// In pixels.
fn widest(ticks: &[(f64, String)]) -> usize {
    let letters = ticks.iter().map(|it| measure_text_width(&it.1));
    letters.max().unwrap_or(0) * LETTER_PIXELS
}

pub(super) fn upright(scale: &Scale, bounds: &[Bound], x_axis: Markup, marks: Markup) -> Markup {
    let ticks = scale.ticks();
    html! {
        div.chart {
            svg.y-axis width={ (widest(&ticks) + 8) } {
                @for (tick, label) in &ticks { text x="100%" y=(scale.y(*tick)) { (label) } }
            }
            svg.area {
                g.grid { @for (tick, _) in &ticks {
                    line x2="100%" y1=(scale.y(*tick)) y2=(scale.y(*tick)) {}
                } }
                @for (label, value) in bounds {
                    svg.bound y=(scale.y(*value)) {
                        line x2="100%" {}
                        text x="100%" y="-5" { (safe_line(label)) }
                    }
                }
                (marks)
            }
            (x_axis)
        }
    }
}

/// Each label under its slot or, if there are too many, a few of them.
pub(super) fn categories(labels: &[String]) -> Markup {
    if labels.len() > MAX_LABELS {
        return sparse(labels);
    }
    let letters = labels.iter().map(|it| measure_text_width(it).min(24)).max();
    let needed = labels.len() * (letters.unwrap_or(0) * LETTER_PIXELS + 6);
    let width = PLOT_WIDTHS.iter().find(|it| needed <= **it);
    html! {
        ol.categories data-needs=(width.map_or("more".to_owned(), usize::to_string)) {
            @for label in labels { li { (shorten(label, 24)) } }
        }
    }
}

/// Up to five of the labels, each of one or two lines.
pub(super) fn sparse(labels: &[String]) -> Markup {
    let stride = round_step(labels.len() as f64 / 5.0).max(1.0) as usize;
    let shown = labels.iter().enumerate().step_by(stride);
    let shown = shown.map(|(index, label)| (slot(index as f64, labels.len()), label));
    html! {
        // One at the very end would be cut off.
        svg.x-axis.dense { @for (x, label) in shown.filter(|it| it.0 < Percent::of(0.94)) {
            text { @for line in label.lines() { tspan x=(x) dy="15" { (shorten(line, 12)) } } }
        } }
    }
}

/// Labels are not shortened: they wrap, and in a narrow plot they stand above their rows.
pub(super) fn rows<'a>(
    scale: &Scale,
    bounds: &[Bound],
    rows: impl Iterator<Item = (&'a str, Markup)>,
) -> Markup {
    let ticks = scale.ticks();
    let is_dense = (ticks.len() + 1) * (widest(&ticks) + 4) > PHONE_PIXELS;
    html! {
        div.rows {
            svg.backdrop {
                g.grid { @for (tick, _) in &ticks {
                    line x1=(scale.x(*tick)) x2=(scale.x(*tick)) y2="100%" {}
                } }
                @for (label, value) in bounds {
                    svg.bound x=(scale.x(*value)) {
                        line y2="100%" {}
                        text y="-3" { (safe_line(label)) }
                    }
                }
            }
            @for (label, marks) in rows { span { (safe_line(label)) } svg.row { (marks) } }
            svg.x-axis.dense[is_dense] { @for (tick, label) in &ticks {
                text x=(scale.x(*tick)) y="16" { (label) }
            } }
        }
    }
}
