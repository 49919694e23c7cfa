//! One estimate under the other, along one scale.

use benchfold_events::Unit;
use maud::Markup;
use plotters::prelude::*;

use super::{Estimate, GREY, Pen, SLOT, Scale, Width, mesh, room_for, svg};
use crate::terminal::layout::shorten;

const ROW_HEIGHT: u32 = 30;

pub(crate) struct Row<'a> {
    pub(crate) label: String,
    pub(crate) pen: Pen,
    pub(crate) estimate: Estimate<'a>,
}

/// A `reference` is drawn as a line.
pub(crate) fn rows(rows: &[Row], unit: &Unit, width: Width, reference: Option<f64>) -> Markup {
    let values = rows.iter().flat_map(|row| row.estimate.values());
    let scale = Scale::of(values.chain(reference), unit);
    let (width, letters) = (width as u32, width as usize / 19);
    let labels = Vec::from_iter(rows.iter().rev().map(|row| shorten(&row.label, letters)));
    let places = Vec::from_iter((0..rows.len() as i32).map(|index| index * SLOT));
    let heights = -SLOT * 2 / 3..rows.len() as i32 * SLOT - SLOT / 3;
    svg((width, rows.len() as u32 * ROW_HEIGHT + 44), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin_right(28)
            .x_label_area_size(28)
            .y_label_area_size(room_for(labels.iter()).max(28))
            .build_cartesian_2d(
                scale.range.clone(),
                heights.clone().with_key_points(places.clone()),
            )?;
        let label = |place: &i32| labels[(place / SLOT) as usize].clone();
        mesh(&mut chart, false, &|tick| scale.label(*tick), &label)?;
        if let Some(reference) = reference {
            let line = [heights.start, heights.end].map(|y| (scale.place(reference), y));
            chart.plotting_area().draw(&PathElement::new(line, GREY))?;
        }
        for (Row { pen, estimate, .. }, y) in rows.iter().rev().zip(places) {
            let at = |value| (scale.place(value), y);
            let ends = estimate.interval.map(|(low, high)| [at(low), at(high)]);
            let samples = estimate.scattered(SLOT / 2);
            let samples = samples.map(|(shift, it)| (scale.place(it), y + SLOT / 4 - shift));
            pen.mark(&chart, at(estimate.value), ends, samples)?;
        }
        Ok(())
    })
}
