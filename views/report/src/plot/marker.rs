//! The colour and shape in which a series or an outcome is drawn.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::scale::Percent;

pub(super) type Point = (Percent, Percent);

/// The class that gives its colour, and the corners of its shape in pixels.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Marker(pub(super) &'static str, &'static str);

impl Marker {
    const ROUND: &str = "-2,-5 2,-5 5,-2 5,2 2,5 -2,5 -5,2 -5,-2";
    const SQUARE: &str = "-4,-4 4,-4 4,4 -4,4";
    const DIAMOND: &str = "0,-6 6,0 0,6 -6,0";
    const CROSS: &str = "-4,-6 0,-2 4,-6 6,-4 2,0 6,4 4,6 0,2 -4,6 -6,4 -2,0 -6,-4";

    pub(crate) const SERIES: [Self; 6] = [
        Self("series-0", Self::ROUND),
        Self("series-1", Self::DIAMOND),
        Self("series-2", Self::SQUARE),
        Self("series-3", "0,-6 6,5 -6,5"),
        Self("series-4", "0,6 6,-5 -6,-5"),
        Self(
            "series-5",
            "-2,-6 2,-6 2,-2 6,-2 6,2 2,2 2,6 -2,6 -2,2 -6,2 -6,-2 -2,-2",
        ),
    ];
    pub(crate) const GOOD: Self = Self("good", Self::SQUARE);
    pub(crate) const BAD: Self = Self("bad", Self::CROSS);
    pub(crate) const WARNING: Self = Self("doubtful", Self::DIAMOND);
    pub(crate) const NEUTRAL: Self = Self("neutral", Self::ROUND);
    pub(crate) const WAIT: Self = Self("neutral", "-7,-1 7,-1 7,1 -7,1");
    pub(crate) const BEST: Self = Self("best", "0,-8 2,-3 8,-2 4,2 5,7 0,4 -5,7 -4,2 -8,-2 -2,-3");

    pub(super) fn at(self, (x, y): Point) -> Markup {
        html! { svg.(self.0) x=(x) y=(y) { polygon points=(self.1) {} } }
    }

    pub(super) fn swatch(self) -> Markup {
        html! { svg.swatch.(self.0) viewBox="-8 -8 16 16" { polygon points=(self.1) {} } }
    }

    /// The samples as dots, and a line between the `ends` of their interval.
    pub(super) fn spread(
        self,
        ends: Option<[Point; 2]>,
        samples: impl IntoIterator<Item = Point>,
    ) -> Markup {
        // Of thousands of samples, most lie on a dot that is there already.
        let mut drawn = BTreeSet::new();
        let is_new = |(x, y): &Point| drawn.insert([x, y].map(|it| it.number().round() as i32));
        html! {
            g.(self.0) {
                @for (x, y) in samples.into_iter().filter(is_new) { circle cx=(x) cy=(y) r="3" {} }
                @if let Some([(x1, y1), (x2, y2)]) = ends { line x1=(x1) y1=(y1) x2=(x2) y2=(y2) {} }
            }
        }
    }
}
