//! The colour and shape in which a series or an outcome is drawn.

use std::collections::BTreeSet;

use plotters::coord::ranged1d::Ranged;
use plotters::prelude::*;

use super::{Chart, DrawResult, GREY};

/// A colour, and the corners of a shape.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Marker(pub(super) RGBColor, pub(super) &'static [(i32, i32)]);

#[rustfmt::skip]
impl Marker {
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

    pub(crate) const SERIES: [Self; 6] = [
        Self(RGBColor(0x3b, 0x82, 0xf6), Self::ROUND),
        Self(RGBColor(0xe8, 0x71, 0x0a), Self::DIAMOND),
        Self(RGBColor(0x12, 0xa3, 0x94), Self::SQUARE),
        Self(RGBColor(0xa8, 0x55, 0xf7), Self::UP),
        Self(RGBColor(0xe0, 0x45, 0x8b), Self::DOWN),
        Self(RGBColor(0x9a, 0x8a, 0x1c), Self::CROSS),
    ];
    pub(crate) const GOOD: Self = Self(RGBColor(0x2f, 0x9e, 0x62), Self::SQUARE);
    pub(crate) const BAD: Self = Self(RGBColor(0xe5, 0x48, 0x4d), Self::CROSS);
    pub(crate) const WARNING: Self = Self(RGBColor(0xc9, 0x8a, 0x0b), Self::DIAMOND);
    pub(crate) const NEUTRAL: Self = Self(GREY, Self::ROUND);
    pub(crate) const WAIT: Self = Self(GREY, &[(-7, -1), (7, -1), (7, 1), (-7, 1)]);
}

impl Marker {
    pub(super) fn draw<X: Copy + 'static, Y: Copy + 'static>(
        self,
        chart: &Chart<impl Ranged<ValueType = X>, impl Ranged<ValueType = Y>>,
        middle: (X, Y),
        ends: Option<[(X, Y); 2]>,
        samples: impl IntoIterator<Item = (X, Y)>,
    ) -> DrawResult {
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
