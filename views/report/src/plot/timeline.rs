//! Bars on a time axis.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::axes;
use super::marker::Marker;
use super::scale::{Percent, Scale, extremes};

pub(crate) struct Lane {
    pub(crate) label: String,
    pub(crate) bars: Vec<Bar>,
}

/// Its ends are in seconds since the start.
pub(crate) struct Bar {
    pub(crate) from: f64,
    pub(crate) to: f64,
    pub(crate) marker: Marker,
}

/// Waits are thin bars. A bar that is neither a wait nor a success ends in its marker's shape.
pub(crate) fn timeline(lanes: &[Lane]) -> Markup {
    let bars = || lanes.iter().flat_map(|lane| &lane.bars);
    let (first, last) = extremes(bars().flat_map(|bar| [bar.from, bar.to]).chain([0.0]));
    let (factor, suffix) = match last {
        10_800.0.. => (3600.0, " h"),
        180.0.. => (60.0, " min"),
        _ => (1.0, " s"),
    };
    let scale = Scale {
        factor,
        suffix: suffix.to_owned(),
        range: first / factor..last.max(0.01) / factor * 1.01,
    };
    let draw = |lane: &Lane| {
        let is_usual = |bar: &Bar| [Marker::WAIT, Marker::GOOD].contains(&bar.marker);
        let (usual, others): (Vec<_>, Vec<_>) = lane.bars.iter().partition(|it| is_usual(it));
        // Thousands of jobs fall on the same few pixels.
        let mut drawn = BTreeSet::new();
        let is_new = |bar: &&Bar| {
            // A marker is about a hundredth of the axis wide.
            let parts = if is_usual(bar) { 1000.0 } else { 100.0 };
            let ends = [bar.from, bar.to].map(|it| (scale.fraction(it) * parts) as u32);
            drawn.insert((ends, bar.marker))
        };
        html! {
            @for bar in usual.into_iter().chain(others).filter(is_new) {
                @let width = scale.fraction(bar.to) - scale.fraction(bar.from);
                @let (y, height) = if bar.marker == Marker::WAIT { (12, 2) } else { (7, 12) };
                rect.(bar.marker.0).faint[!is_usual(bar)] x=(scale.x(bar.from)) y=(y)
                    width=(Percent::of((width - 0.001).max(0.002))) height=(height) {}
                @if !is_usual(bar) { (bar.marker.at((scale.x(bar.to), Percent::of(0.5)))) }
            }
        }
    };
    axes::rows(&scale, &[], lanes.iter().map(|it| (&*it.label, draw(it))))
}
