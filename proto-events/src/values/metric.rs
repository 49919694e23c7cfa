//! Measured values.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// One measured value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Metric {
    /// The metric's name.
    pub name: String,
    /// The value, in base units. It is always finite.
    pub value: f64,
    /// The base unit; empty if it is unknown or there is none.
    #[serde(default)]
    pub unit: Unit,
    /// Whether lower or higher values are better, if that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub better: Option<Better>,
    /// How the values from several pods are combined into one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub combine: Combine,
}

impl Metric {
    /// The metric that every step has.
    pub const DURATION: &str = "duration";
    /// The share of the time in which the measured container was held back by its CPU limit.
    pub const THROTTLED: &str = "process_throttled";
    /// A greater share is worth a warning.
    pub const MAX_THROTTLED: f64 = 0.01;
    /// The metrics that the agent adds, with their units.
    pub const OF_PROCESS: [(&str, &str); 3] = [
        ("process_cpu", "s"),
        ("process_memory", "B"),
        (Self::THROTTLED, ""),
    ];
    /// The most metrics that one step may give.
    pub const MAX_PER_STEP: usize = 500;
    /// The longest name, in bytes.
    pub const MAX_NAME_BYTES: usize = 200;

    /// Whether Benchfold measures the metric of this name, and not the tool.
    pub fn is_built_in(name: &str) -> bool {
        name == Self::DURATION || Self::OF_PROCESS.iter().any(|it| it.0 == name)
    }

    /// Whether a name is a plain identifier. Some tools name their metrics after commands or URLs,
    /// which may hold secrets.
    pub fn is_plain_name(name: &str) -> bool {
        !name.contains(|c: char| c.is_whitespace() || "@?\"'".contains(c)) && !name.contains("://")
    }
}

/// A base unit, such as `s`, `B`, `1/s` or `B/s`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Unit(pub String);

impl Unit {
    /// Seconds.
    pub fn seconds() -> Self {
        Self("s".to_owned())
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Whether lower or higher values of a metric are better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Better {
    /// As for a latency.
    Lower,
    /// As for a throughput.
    Higher,
}

/// How the values from several pods are combined into one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Combine {
    /// Nothing is known of the metric, so each pod's value stands by itself, as `NAME[INDEX]`.
    #[default]
    Unknown,
    /// A rate: pods that run together add up, and pods that run in turn are averaged.
    Rate,
    /// A count: all pods add up.
    Sum,
    /// A mean: the mean of the pods' values, unweighted.
    Mean,
    /// A maximum or a percentile: the greatest of any pod, which bounds the true percentile.
    Max,
    /// A minimum: the least of any pod.
    Min,
}
