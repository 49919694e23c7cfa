//! The measurements in a Run's status.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AxisShare, Better, CellCapacity, Combine, Indexes, Parameters, SampleTable, Unit, is_default,
};

/// What a Run measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Summary {
    /// One entry for each step, build, cell and metric.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<MetricResult>,
    /// The best cell for each build and each combination of the axes that are not optimized.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub best: Vec<BestCell>,
    /// The highest load that each build and cell holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub capacity: Vec<CellCapacity>,
    /// Whether detail was left out to keep the status small. The BenchmarkJobs hold every value.
    #[serde(skip_serializing_if = "is_default")]
    pub results_truncated: bool,
    /// Samples that `results` does not hold: those of deleted BenchmarkJobs and, if the Run chooses
    /// its trials by its samples, all others too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kept_samples: Vec<SampleTable>,
}

/// The samples of one metric, for one step, build and cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MetricResult {
    /// The step.
    pub step: String,
    /// The build, if the Scenario has builds.
    #[serde(skip_serializing_if = "is_default")]
    pub build: Option<String>,
    /// The matrix values of the cell.
    pub parameters: Parameters,
    /// The metric.
    pub metric: String,
    /// Its base unit; empty if it is unknown or there is none.
    pub unit: Unit,
    /// Whether lower or higher values are better, if that is known.
    #[serde(skip_serializing_if = "is_default")]
    pub better: Option<Better>,
    /// How the values from the step's pods were combined into one sample, if it has several pods.
    #[serde(skip_serializing_if = "is_default")]
    pub combined: Option<Combine>,
    /// How many samples there are.
    pub count: u32,
    /// The mean of the samples.
    pub mean: f64,
    /// The median of the samples.
    pub median: f64,
    /// The smallest sample.
    pub min: f64,
    /// The largest sample.
    pub max: f64,
    /// The standard deviation of the samples. It needs at least two.
    #[serde(skip_serializing_if = "is_default")]
    pub std_dev: Option<f64>,
    /// The low end of the mean's 95% confidence interval. It needs two samples.
    #[serde(skip_serializing_if = "is_default")]
    pub mean_low: Option<f64>,
    /// The high end of the mean's 95% confidence interval.
    #[serde(skip_serializing_if = "is_default")]
    pub mean_high: Option<f64>,
    /// The values, in the order of the repetitions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<f64>,
    /// The indexes of the jobs that gave the samples.
    #[serde(skip_serializing_if = "is_default")]
    pub jobs: Indexes,
    /// The nodes that the jobs ran on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// The digests of the images that the jobs ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
}

/// The best cell of a group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BestCell {
    /// The build, if the Scenario has builds.
    #[serde(skip_serializing_if = "is_default")]
    pub build: Option<String>,
    /// The matrix values of the cell.
    pub parameters: Parameters,
    /// The mean of all of its samples or, in a search, of those taken after it was chosen.
    pub value: f64,
    /// The metric's base unit.
    pub unit: Unit,
    /// The second-best cell's matrix values.
    #[serde(skip_serializing_if = "is_default")]
    pub runner_up: Option<Parameters>,
    /// The second-best cell's mean.
    #[serde(skip_serializing_if = "is_default")]
    pub runner_up_value: Option<f64>,
    /// True if the runner-up does not differ significantly from the best (Welch's t-test at 5%).
    pub tied: bool,
    /// With `withinObjectives`: the cells that did better but miss an objective, best first; at
    /// most 10.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rejected: Vec<RejectedCell>,
    /// How many more such cells there are.
    #[serde(skip_serializing_if = "is_default")]
    pub more_rejected: u32,
    /// In a search: how many samples were taken after it was chosen. Without any, `value` may be lucky.
    #[serde(skip_serializing_if = "is_default")]
    pub verified: u32,
    /// In a search: how much each axis mattered, most first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub importance: Vec<AxisShare>,
}

impl BestCell {
    /// The most cells in `rejected`.
    pub const MAX_REJECTED: usize = 10;
}

/// A cell that would be the best, but misses an objective.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RejectedCell {
    /// The matrix values of the cell.
    pub parameters: Parameters,
    /// The mean of all of its samples.
    pub value: f64,
    /// The first objective that it fails, or has no data for. In a search, it is `step NAME` if that
    /// step failed in one of its trials.
    pub objective: String,
}
