//! A Scenario's `search` and `capacity`, the trials that they choose, and what they find.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Parameters, Quantity, Reason, is_default};

/// Chooses among the optimized axes by the samples so far, instead of running every cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    /// The most trials in all, with warm-ups. The builds and the combinations of the other axes get
    /// equal shares. Default: 50.
    #[serde(skip_serializing_if = "is_default")]
    pub trials: Option<u32>,
    /// The same seed and samples give the same trials. Default: another for each Run.
    #[serde(skip_serializing_if = "is_default")]
    pub seed: Option<u64>,
}

impl Search {
    /// The most trials in all.
    pub fn trials(&self) -> u32 {
        self.trials.unwrap_or(50)
    }
}

/// Finds the highest value of a parameter at which the objectives pass, for each build and cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Capacity {
    /// The parameter that sets the load, such as a rate or a number of clients.
    pub parameter: String,
    /// The lowest load to try. If it and `to` are whole numbers, all loads are.
    #[serde(deserialize_with = "Quantity::number")]
    #[schemars(with = "Quantity")]
    pub from: f64,
    /// The highest load to try.
    #[serde(deserialize_with = "Quantity::number")]
    #[schemars(with = "Quantity")]
    pub to: f64,
    /// The greatest gap between the highest load that passes and the lowest that does not: a
    /// percentage, or an amount. Default: 5%.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resolution: Option<Quantity>,
}

impl Capacity {
    /// The name of the metric that it gives.
    pub const METRIC: &str = "capacity";
}

/// A trial that a search or a capacity test has chosen, and what came of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Choice {
    /// Its build's position, from 0.
    #[serde(skip_serializing_if = "is_default")]
    pub build: u32,
    /// The position of its value on each axis, from 0.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cell: Vec<u32>,
    /// In a capacity test: its load.
    #[serde(skip_serializing_if = "is_default")]
    pub load: Option<f64>,
    /// In a capacity test: the repetition of the test that it belongs to, from 0.
    #[serde(skip_serializing_if = "is_default")]
    pub repetition: u32,
    /// In a search: why it runs.
    #[serde(skip_serializing_if = "is_default")]
    pub stage: Option<SearchStage>,
    /// What came of it, once that is known.
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<ChoiceOutcome>,
    /// The objective that it missed, or had no value for.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub objective: String,
    /// The step that failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub step: String,
    /// Why that step failed.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<Reason>,
    /// In a search: its sample of the metric in `best`.
    #[serde(skip_serializing_if = "is_default")]
    pub value: Option<f64>,
    /// With `withinObjectives`: how far its cell's samples so far are past a bound, as a share of
    /// that bound. It is negative within all bounds.
    #[serde(skip_serializing_if = "is_default")]
    pub excess: Option<f64>,
    /// The values of the objectives' queries over its time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub queries: Vec<QueryValue>,
}

impl Choice {
    /// What kept it from passing: an objective's name, or `step NAME`.
    pub fn cause(&self) -> String {
        match self.outcome {
            Some(ChoiceOutcome::Failed) => format!("step {}", self.step),
            _ => self.objective.clone(),
        }
    }

    /// Whether it has ended without a measurement to judge.
    pub fn is_unmeasured(&self) -> bool {
        matches!(
            self.outcome,
            Some(ChoiceOutcome::Failed | ChoiceOutcome::NoData)
        )
    }
}

/// Why a search runs a trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SearchStage {
    /// To try a new cell.
    Explore,
    /// To measure one of the leaders again.
    Race,
    /// To measure the winner, for its value.
    Verify,
}

/// What came of a chosen trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ChoiceOutcome {
    /// Its steps succeeded, and it missed no objective that counts.
    Passed,
    /// It missed an objective.
    Missed,
    /// It has no value for an objective, or one in another unit.
    NoData,
    /// One of its steps failed.
    Failed,
}

/// The value of an objective's query.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QueryValue {
    /// The objective's name.
    pub objective: String,
    /// The value.
    pub value: f64,
}

/// How much each axis mattered in one search.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Importance {
    /// The position of the search's first trial in `choices`.
    pub first: u32,
    /// For each of its axes, the `share` that `best` reports.
    pub shares: Vec<f64>,
}

/// How much an axis mattered in a search.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AxisShare {
    /// The axis.
    pub name: String,
    /// An estimate of its share of the differences between cells, from 0 to 1.
    pub share: f64,
}

/// The highest load that one build and cell holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CellCapacity {
    /// The build, if the Scenario has builds.
    #[serde(skip_serializing_if = "is_default")]
    pub build: Option<String>,
    /// The matrix values of the cell.
    pub parameters: Parameters,
    /// The highest load that passes, or 0 if none does. Of several repetitions, the middle one.
    pub value: f64,
    /// The lowest load above it that does not pass.
    #[serde(skip_serializing_if = "is_default")]
    pub fails_at: Option<f64>,
    /// The objective that gave way; `step NAME` if that step failed; `to` if the highest load
    /// passes; or `from` if not even the lowest does.
    pub limited_by: String,
    /// Whether the load `failsAt` gave no measurement to judge, rather than one past a bound.
    #[serde(skip_serializing_if = "is_default")]
    pub unmeasured: bool,
}
