//! Bars on a time axis.

use std::collections::BTreeSet;

use maud::Markup;
use plotters::prelude::*;

use super::{Marker, SLOT, Scale, Width, extremes, label_width, row_chart, svg};
use crate::terminal::layout::shorten;

const LANE_HEIGHT: u32 = 22;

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
    let labels = Vec::from_iter(lanes.iter().rev().map(|lane| shorten(&lane.label, 48)));
    let size = (Width::Wide as u32, lanes.len() as u32 * LANE_HEIGHT + 40);
    svg(size, |area| {
        let mut frame = ChartBuilder::on(area);
        frame.y_label_area_size(label_width(&labels));
        let chart = row_chart(frame.margin_right(20), &scale, &labels)?;
        for (lane, y) in lanes.iter().rev().zip((0..).step_by(SLOT as usize)) {
            let is_usual = |bar: &&Bar| [Marker::WAIT, Marker::GOOD].contains(&bar.marker);
            let (usual, others): (Vec<_>, Vec<_>) = lane.bars.iter().partition(is_usual);
            // Thousands of jobs fall on the same few pixels.
            let mut drawn = BTreeSet::new();
            for bar in usual.into_iter().chain(others) {
                let [from, to] = [bar.from, bar.to].map(|time| (scale.position(time), y));
                let [left, right] = [from, to].map(|at| chart.backend_coord(&at).0);
                if !drawn.insert((left, right, bar.marker.1)) {
                    continue;
                }
                let half = if bar.marker == Marker::WAIT { 1 } else { 6 };
                let corners = [(0, -half), ((right - left - 1).max(2), half)];
                let opacity = if is_usual(&bar) { 0.85 } else { 0.4 };
                let shape = Rectangle::new(corners, bar.marker.0.mix(opacity).filled());
                (chart.plotting_area()).draw(&(EmptyElement::at(from) + shape))?;
                if !is_usual(&bar) {
                    bar.marker.draw(&chart, to, None, [])?;
                }
            }
        }
        Ok(())
    })
}
