//! One series over its commits.
//!
//! Its paths have the index of a commit as x, and as y the number of steps below its usual value. So a
//! script can zoom it and lay it over another without knowing what it shows.

use std::fmt::Write;
use std::ops::RangeInclusive;

use benchfold_events::Unit;
use benchfold_statistics::SampleStats;
use itertools::Itertools;
use maud::{Markup, html};

use super::axes;
use super::flag::Flag;
use super::scale::{Percent, Scale};

/// In steps.
const HEIGHT: f64 = 1000.0;

/// A series over its commits, with its levels and what happened to it.
pub struct HistoryChart<'a> {
    /// The unit of all values.
    pub unit: &'a Unit,
    /// Each commit's lowest sample, median and highest sample. The line breaks where there are none.
    pub points: Vec<Option<[f64; 3]>>,
    /// Stretches of commits, each with its level at both ends.
    pub levels: Vec<(RangeInclusive<usize>, [f64; 2])>,
    /// Shifts, gaps and changes of environment.
    pub flags: Vec<Flag>,
}

impl HistoryChart<'_> {
    fn scale(&self) -> Scale {
        let levels = self.levels.iter().flat_map(|it| it.1);
        let values = self.points.iter().flatten().flatten().copied();
        Scale::fit(values.chain(levels), self.unit)
    }

    /// The chart with its axes. Each commit has a label, a tooltip and the address of its page.
    pub fn draw(&self, commits: &[[String; 3]]) -> Markup {
        let labels = Vec::from_iter(commits.iter().map(|it| it[0].clone()));
        let part = |index: usize| Percent::of(index as f64 / commits.len() as f64);
        let marks = html! {
            @for (index, [_, tooltip, href]) in commits.iter().enumerate() {
                a href=(href) tabindex="-1" {
                    rect.commit x=(part(index)) width=(part(1)) height="100%" { title { (tooltip) } }
                }
            }
            (self.layer())
        };
        axes::upright(&self.scale(), &[], axes::sparse(&labels), marks)
    }

    /// An empty chart, for a script to put layers into.
    pub fn frame() -> Markup {
        let scale = Scale::fit(std::iter::empty(), &Unit::default());
        axes::upright(&scale, &[], axes::sparse(&[]), html! {})
    }

    /// The marks alone, with the usual value and the size of a step.
    pub fn layer(&self) -> Markup {
        let (scale, count) = (self.scale(), self.points.len());
        let values = Vec::from_iter(self.points.iter().flatten().map(|it| it[1]));
        let usual = SampleStats::of(&values).map_or(0.0, |it| it.median);
        let step = (scale.range.end - scale.range.start) / HEIGHT * scale.factor;
        // A browser draws in `f32`. Counted from the usual value, even one that is a millionth of an
        // outlier keeps its digits.
        let y = |value: f64| ((usual - value) / step) as f32;
        let top = y(scale.range.end * scale.factor);
        let [mut spread, mut line, mut dots, mut levels] = [const { String::new() }; 4];
        for (x, point) in self.points.iter().enumerate() {
            let Some([low, value, high]) = point.map(|it| it.map(y)) else {
                continue;
            };
            let is_joined = x > 0 && self.points[x - 1].is_some();
            let _ = write!(line, "{}{x} {value}", if is_joined { 'L' } else { 'M' });
            let _ = write!(dots, "M{x} {value}h0");
            if low != high {
                let _ = write!(spread, "M{x} {low}V{high}");
            }
        }
        for (commits, ends) in &self.levels {
            let [first, last] = ends.map(y);
            // Without the `h0`, Chromium drops a lone line from a plot that is zoomed in very far.
            let _ = write!(
                levels,
                "M{} {first}L{} {last}h0",
                commits.start(),
                commits.end()
            );
        }
        let (labelled, others): (Vec<_>, Vec<_>) =
            self.flags.iter().partition(|it| it.is_labelled());
        html! {
            g.history.series-0.crowded[count > 150] data-usual=(usual) data-step=(step) {
                svg.layer viewBox={ "-0.5 " (top) " " (count) " " (HEIGHT) } preserveAspectRatio="none" {
                    path.spread d=(spread) {}
                    path.line d=(line) {}
                    path.dots d=(dots) {}
                    path.level d=(levels) {}
                }
                @for flag in others { (flag.draw(count, 0)) }
                @for (number, flag) in labelled.iter().enumerate() { (flag.draw(count, number)) }
            }
        }
    }

    /// What its marks mean.
    pub fn legend(&self) -> Markup {
        let has_spread = self.points.iter().flatten().any(|it| it[0] < it[2]);
        let swatch = |class: &str, path: &str| {
            html! { svg.swatch.history.series-0 viewBox="0 0 16 16" { path.(class) d=(path) {} } }
        };
        html! {
            ul.key {
                li { (swatch("dots", "M8 8h0")) "A commit's median" }
                @if has_spread { li { (swatch("spread", "M8 1V15")) "Its lowest to highest sample" } }
                li { (swatch("level", "M0 8H16")) "The median between shifts" }
                @for (marker, name) in self.flags.iter().filter_map(Flag::legend).unique_by(|it| it.1) {
                    li { (marker.swatch()) (name) }
                }
            }
        }
    }
}
