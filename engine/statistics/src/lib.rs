//! What can be said of benchmark samples: how they lie, whether two sets differ, and where a
//! history shifts.
//!
//! Every function takes any input, and gives finite figures that are the same on every platform.

mod comparison;
mod difference;
mod exact;
mod moments;
mod outliers;
mod sample_stats;
mod shifts;
mod slow_runs;
mod student;
#[cfg(test)]
mod tests;

pub use comparison::{Case, Comparison, Finding, Question, compare, compare_all};
pub use sample_stats::Description;
pub use shifts::{Shift, shifts};

/// The good direction of a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// As for a latency.
    Lower,
    /// As for a throughput.
    Higher,
}

/// JSON has no infinity, and a sum of huge values must not spoil a record.
pub fn finite(value: f64) -> f64 {
    if value.is_nan() {
        0.0
    } else {
        value.clamp(f64::MIN, f64::MAX)
    }
}
