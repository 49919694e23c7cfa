//! What the numbers should be.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Better, Quantity, Reduce, Resource, Standing, is_default};

/// An AnalysisDefinition.
pub type AnalysisDefinition = Resource<Criteria, Standing>;

/// Reusable objectives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Criteria {
    /// What to judge.
    pub objectives: Vec<Objective>,
    /// The share of the score that a verdict needs. Without it, the worst result decides.
    #[serde(default, skip_serializing_if = "is_default")]
    pub total_score: Option<TotalScore>,
}

/// The share of the maximum score that a verdict needs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TotalScore {
    /// For Pass, from 0 to 100.
    pub pass_percentage: u32,
    /// For Warning; not above that for Pass.
    pub warning_percentage: u32,
}

/// One thing to judge: a step's metric or a query, for every build and cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Objective {
    /// Unique among the objectives.
    pub name: String,
    /// The step that gives the metric, or over whose time the query runs. Default: all steps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<String>,
    /// The metric; `*` stands for any text. Default: the objective's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metric: Option<String>,
    /// The MetricsProvider that answers the query.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider: Option<String>,
    /// A query in the provider's language. `{{ name }}` stands for a parameter or an argument.
    #[serde(default, skip_serializing_if = "is_default")]
    pub query: Option<String>,
    /// How a query's points, or a metric's samples, make one value: mean, min, max, last, sum or
    /// a percentile such as p99. A query needs it. Default for a metric: mean.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reduce: Option<Reduce>,
    /// What it adds to the score; half of it at Warning. Default: 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub weight: Option<u32>,
    /// Whether its failure alone makes the verdict Fail.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key_objective: bool,
    /// The values that are bad.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: Bounds,
    /// Compares each build with the first or, without several builds, with the Profile's baseline.
    #[serde(default, skip_serializing_if = "is_default")]
    pub regression: Option<Regression>,
    /// The good direction. A regression needs it, unless the parser knows it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub better: Option<Better>,
}

/// When a change is a regression.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Regression {
    /// The least change that matters. It must also be significant. Default: 5%.
    #[serde(skip_serializing_if = "is_default")]
    pub threshold: Option<Quantity>,
}

/// The values that are bad.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bounds {
    /// The values that give Fail.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Region>,
    /// The values that give Warning.
    #[serde(skip_serializing_if = "is_default")]
    pub warning: Option<Region>,
}

/// A set of values, given by exactly one operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Region {
    /// Below a value.
    #[serde(skip_serializing_if = "is_default")]
    pub less_than: Option<Fixed>,
    /// At most a value.
    #[serde(skip_serializing_if = "is_default")]
    pub less_than_or_equal: Option<Fixed>,
    /// Above a value.
    #[serde(skip_serializing_if = "is_default")]
    pub greater_than: Option<Fixed>,
    /// At least a value.
    #[serde(skip_serializing_if = "is_default")]
    pub greater_than_or_equal: Option<Fixed>,
    /// Exactly a value.
    #[serde(skip_serializing_if = "is_default")]
    pub equal_to: Option<Fixed>,
    /// Between two values, both included.
    #[serde(skip_serializing_if = "is_default")]
    pub in_range: Option<Between>,
    /// Outside of two values.
    #[serde(skip_serializing_if = "is_default")]
    pub not_in_range: Option<Between>,
}

/// One value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Fixed {
    /// In base units, such as 600, 0.5, 250ms or 2Gi.
    pub fixed_value: Quantity,
}

/// Two values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Between {
    /// The lower.
    pub low_bound: Quantity,
    /// The higher.
    pub high_bound: Quantity,
}
