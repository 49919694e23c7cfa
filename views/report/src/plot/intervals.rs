//! Estimates in rows, each with its interval, on one shared scale.

use benchfold_events::Unit;
use maud::Markup;
use plotters::prelude::*;

use super::{Estimate, GREY, Marker, SLOT, Scale, Width, draw_mesh, label_width, svg};
use crate::terminal::layout::shorten;

const ROW_HEIGHT: u32 = 30;

pub(crate) struct IntervalRow<'a> {
    pub(crate) label: String,
    pub(crate) marker: Marker,
    pub(crate) estimate: Estimate<'a>,
}

/// Draws the rows, and `reference` as a vertical line.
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
    let positions = Vec::from_iter((0..rows.len() as i32).map(|index| index * SLOT));
    let heights = -SLOT * 2 / 3..rows.len() as i32 * SLOT - SLOT / 3;
    svg((width, rows.len() as u32 * ROW_HEIGHT + 44), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin_right(28)
            .x_label_area_size(28)
            .y_label_area_size(label_width(labels.iter()).max(28))
            .build_cartesian_2d(
                scale.range.clone(),
                heights.clone().with_key_points(positions.clone()),
            )?;
        let label = |position: &i32| labels[(position / SLOT) as usize].clone();
        draw_mesh(&mut chart, false, &|tick| scale.label(*tick), &label)?;
        if let Some(reference) = reference {
            let line = [heights.start, heights.end].map(|y| (scale.position(reference), y));
            chart.plotting_area().draw(&PathElement::new(line, GREY))?;
        }
        for (
            IntervalRow {
                marker, estimate, ..
            },
            y,
        ) in rows.iter().rev().zip(positions)
        {
            let at = |value| (scale.position(value), y);
            let ends = estimate.interval.map(|(low, high)| [at(low), at(high)]);
            let samples = estimate.jittered(SLOT / 2);
            let samples = samples.map(|(shift, it)| (scale.position(it), y + SLOT / 4 - shift));
            marker.draw(&chart, at(estimate.value), ends, samples)?;
        }
        Ok(())
    })
}
