//! Statistics for benchmark samples: summaries, comparisons, shifts in a history, bisection, and
//! searches for the best cell and the highest load.
//!
//! Every function accepts any input, and gives finite figures that are the same on every platform.

mod bisection;
mod capacity;
mod change_point;
mod common_mode;
mod comparison;
mod creep;
mod difference;
mod exact;
mod history;
mod levels;
mod moments;
mod movement;
mod outliers;
mod peers;
mod placement;
mod random;
mod recent;
mod sample_stats;
mod search;
mod shifts;
mod slow_runs;
mod student;
#[cfg(test)]
mod tests;

pub use bisection::{Assessment, Bisection, Confirmation, Next, Pair, Purpose};
pub use capacity::{CapacityTest, Edge, Resolution};
pub use change_point::{Cause, Shift};
pub use common_mode::CommonMode;
pub use comparison::{
    CompareInput, CompareOptions, Comparison, Finding, Look, PointNoise, compare, compare_all,
};
pub use creep::creeps;
pub use history::History;
pub use levels::relative_change;
pub use movement::Adjusted;
pub use random::Random;
pub use sample_stats::SampleStats;
pub use search::{Dimension, Point, Search, SearchTrial, Space, Stage};
pub use shifts::shifts;

/// Whether lower or higher values of a metric are better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// As for a latency.
    Lower,
    /// As for a throughput.
    Higher,
}

/// Clamps infinities, and turns NaN into 0. JSON has neither, and a sum of huge values must not
/// make a record unreadable.
pub fn finite(value: f64) -> f64 {
    if value.is_nan() {
        0.0
    } else {
        value.clamp(f64::MIN, f64::MAX)
    }
}
