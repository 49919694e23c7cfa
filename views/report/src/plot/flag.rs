//! What a chart marks at one place of its x axis.

use benchfold_text::safe_line;
use maud::{Markup, html};

use super::axes::slot;
use super::marker::Marker;
use super::scale::Percent;
use crate::values::badge::Tone;

/// Labels take turns on so many lines, so that neighbours do not cover each other.
const LABEL_LINES: usize = 3;

/// A mark at one category of a chart.
pub struct Flag {
    pub(super) index: usize,
    kind: Kind,
    text: String,
}

enum Kind {
    Shift(Option<Tone>),
    Gap,
    Environment,
}

impl Flag {
    /// A labelled line just before the category. Without a tone, it has its series' colour.
    pub fn shift(index: usize, label: String, tone: Option<Tone>) -> Self {
        Self::new(index, Kind::Shift(tone), label)
    }

    /// A cross on the axis, where a Run gave no whole result.
    pub fn gap(index: usize, text: String) -> Self {
        Self::new(index, Kind::Gap, text)
    }

    /// A diamond on the axis, just before the category at which the environment changed.
    pub fn environment(index: usize, text: String) -> Self {
        Self::new(index, Kind::Environment, text)
    }

    fn new(index: usize, kind: Kind, text: String) -> Self {
        let text = safe_line(text);
        Self { index, kind, text }
    }

    pub(super) fn is_labelled(&self) -> bool {
        matches!(self.kind, Kind::Shift(_))
    }

    pub(super) fn legend(&self) -> Option<(Marker, &'static str)> {
        match self.kind {
            Kind::Shift(_) => None,
            Kind::Gap => Some((Marker::BAD, "A Run failed or was stopped")),
            Kind::Environment => Some((Marker::WARNING, "The environment changed")),
        }
    }

    /// `number` counts the chart's labels.
    pub(super) fn draw(&self, categories: usize, number: usize) -> Markup {
        let (offset, name, tone) = match self.kind {
            Kind::Shift(tone) => (-0.5, "shift", tone),
            Kind::Gap => (0.0, "gap", None),
            Kind::Environment => (-0.5, "environment", None),
        };
        let x = slot(self.index as f64 + offset, categories);
        html! {
            svg.flag.(name).(tone.map_or("", Tone::class)).leftwards[x >= Percent::of(0.5)] x=(x)
                data-index=(self.index) data-offset=(offset)
            {
                title { (self.text) }
                line y2="100%" {}
                @match self.legend() {
                    Some((marker, _)) => (marker.at((Percent::of(0.0), Percent::of(0.975)))),
                    None => text y=(12 + number % LABEL_LINES * 15) {
                        // A narrow plot has room for the first word only.
                        @let (word, rest) = self.text.split_at(self.text.find(' ').unwrap_or(self.text.len()));
                        (word) tspan.remark { (rest) }
                    },
                }
            }
        }
    }
}
