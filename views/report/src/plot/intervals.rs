//! Estimates in rows, each with its interval, on one shared scale.

use benchfold_events::Unit;
use maud::Markup;
use plotters::prelude::*;

use super::{Estimate, GREY, Marker, SLOT, Scale, Width, label_width, row_chart, svg};
use crate::terminal::layout::shorten;

const ROW_HEIGHT: u32 = 30;

pub(crate) struct IntervalRow<'a> {
    pub(crate) label: String,
    pub(crate) marker: Marker,
    pub(crate) estimate: Estimate<'a>,
}

pub(crate) fn intervals(
    rows: &[IntervalRow],
    unit: &Unit,
    width: Width,
    reference: Option<f64>,
) -> Markup {
    let values = rows.iter().flat_map(|row| row.estimate.values());
    let scale = Scale::fit(values.chain(reference), unit);
    let (width, letters) = (width as u32, width as usize / 19);
    let labels = Vec::from_iter(rows.iter().rev().map(|row| shorten(&row.label, letters)));
    svg((width, rows.len() as u32 * ROW_HEIGHT + 44), |area| {
        let mut frame = ChartBuilder::on(area);
        frame.y_label_area_size(label_width(&labels).max(28));
        let chart = row_chart(frame.margin_right(28), &scale, &labels)?;
        if let Some(reference) = reference {
            let heights = chart.y_range();
            let line = [heights.start, heights.end].map(|y| (scale.position(reference), y));
            chart.plotting_area().draw(&PathElement::new(line, GREY))?;
        }
        for (row, y) in rows.iter().rev().zip((0..).step_by(SLOT as usize)) {
            let estimate = &row.estimate;
            let at = |value| (scale.position(value), y);
            let ends = estimate.interval.map(|(low, high)| [at(low), at(high)]);
            let samples = estimate.jittered(SLOT / 2);
            let samples = samples.map(|(shift, it)| (scale.position(it), y + SLOT / 4 - shift));
            row.marker.draw(&chart, at(estimate.value), ends, samples)?;
        }
        Ok(())
    })
}
