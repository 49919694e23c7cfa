//! Plots as inline SVG, for reports and pages alike.
//!
//! Positions are percentages and text keeps its size, so one drawing fits a phone and a desktop
//! without a script. `style.css` has the colours, and each comes with a shape.

mod axes;
mod estimate;
mod figure;
mod flag;
mod history;
mod intervals;
mod line_chart;
mod marker;
mod scale;
mod timeline;

use benchfold_events::Time;

pub use axes::Bound;
pub(crate) use axes::MAX_LABELS;
pub use estimate::Estimate;
pub use figure::gallery;
pub(crate) use figure::{figure, highlights};
pub use flag::Flag;
pub use history::HistoryChart;
pub(crate) use intervals::{IntervalRow, intervals};
pub use line_chart::{LineChart, Series, sparkline};
pub(crate) use marker::Marker;
pub(crate) use timeline::{Bar, Lane, timeline};

/// Axis labels for times in UTC, as precise as their spread needs.
pub fn time_labels(times: &[Time]) -> Vec<String> {
    let spread = times.iter().max().zip(times.iter().min());
    let pattern = match spread.map_or(0, |(last, first)| (*last - *first).num_hours()) {
        0 => "%T",
        1..120 => "%b %-d %R",
        120..7200 => "%b %-d",
        _ => "%F",
    };
    Vec::from_iter(times.iter().map(|time| time.format(pattern).to_string()))
}
