//! Estimates in rows, each with its interval, on one shared scale.

use benchfold_events::Unit;
use maud::{Markup, html};

use super::axes::{self, Bound};
use super::estimate::Estimate;
use super::marker::Marker;
use super::scale::{Percent, Scale};

pub(crate) struct IntervalRow<'a> {
    pub(crate) label: String,
    pub(crate) marker: Marker,
    pub(crate) estimate: Estimate<'a>,
}

pub(crate) fn intervals(rows: &[IntervalRow], unit: &Unit, bounds: &[Bound]) -> Markup {
    let values = rows.iter().flat_map(|row| row.estimate.values());
    let scale = Scale::fit(values.chain(bounds.iter().map(|it| it.1)), unit);
    let draw = |IntervalRow {
                    marker, estimate, ..
                }: &IntervalRow| {
        let at = |value, shift: f64| (scale.x(value), Percent::of(0.5 + shift / 2.0));
        let ends = (estimate.interval).map(|(low, high)| [at(low, 0.0), at(high, 0.0)]);
        html! {
            (marker.spread(ends, estimate.jittered().map(|(shift, it)| at(it, shift))))
            (estimate.highlight.unwrap_or(*marker).at(at(estimate.value, 0.0)))
        }
    };
    axes::rows(&scale, bounds, rows.iter().map(|it| (&*it.label, draw(it))))
}
