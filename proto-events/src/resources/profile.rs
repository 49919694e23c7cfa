//! The Profile kind: a workload's performance indicators over time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Better, CommonStatus, Kind, Meta, Quantity, Reduce, Resource, Span, Time, Uid, Unit, is_default,
};

/// A Profile.
pub type Profile = Resource<ProfileSpec, ProfileStatus>;

/// A workload's performance indicators. Runs and queries publish their values into its status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ProfileSpec {
    /// The workload that it describes.
    #[serde(skip_serializing_if = "is_default")]
    pub target_ref: Option<TargetRef>,
    /// The indicators' bounds and queries. They override what a Scenario or the workload declares.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub indicators: Vec<Indicator>,
    /// The period, ending at the latest value, over which avg, max and sum are calculated. Default:
    /// 7d.
    #[serde(skip_serializing_if = "is_default")]
    pub window: Option<Span>,
    /// The age at which a value from a Run becomes stale. A value from a query becomes stale after
    /// three intervals. Default: 7d.
    #[serde(skip_serializing_if = "is_default")]
    pub stale_after: Option<Span>,
}

/// A workload of the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TargetRef {
    /// Its API version.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
}

/// A metric or a query whose value is tracked over time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Indicator {
    /// Its unique name. A Run's metric is named `STEP/METRIC`, and a Run's query is named after its
    /// objective.
    pub name: String,
    /// Whether lower or higher values are better. Required with `ideal` or `broken`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub better: Option<Better>,
    /// A value that is this good or better is Ideal.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ideal: Option<Quantity>,
    /// A value that is worse than this is Broken.
    #[serde(default, skip_serializing_if = "is_default")]
    pub broken: Option<Quantity>,
    /// The MetricsProvider that answers the query.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider: Option<String>,
    /// A query to poll.
    #[serde(default, skip_serializing_if = "is_default")]
    pub query: Option<String>,
    /// How often to poll, and the window of each query; at least 1s. Default: 1m.
    #[serde(default, skip_serializing_if = "is_default")]
    pub interval: Option<Span>,
    /// How the query's points are reduced to one value. Default: last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reduce: Option<Reduce>,
}

/// The current values and history of a workload's indicators.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ProfileStatus {
    /// The phase, with its reason and the conditions. It is Running while the spec is valid.
    #[serde(flatten)]
    pub common: CommonStatus,
    /// The worst level of any indicator.
    #[serde(skip_serializing_if = "is_default")]
    pub level: Option<Level>,
    /// The indicators, with one entry for each name and source.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub indicators: Vec<IndicatorStatus>,
    /// The Scenarios and standalone Runs that have published results to this Profile.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub publishers: Vec<Publisher>,
    /// The last value of the annotation `benchfold.dev/accept` that has taken effect.
    #[serde(skip_serializing_if = "is_default")]
    pub accepted: Option<String>,
}

/// A Scenario or a standalone Run that has published results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Publisher {
    /// Its kind and name, as in `scenario/nightly`.
    pub source: String,
    /// Its UID.
    pub uid: Uid,
    /// The number of the last Run whose results were published.
    pub last_run: u64,
    /// How many of that Run's indicators the Profile had no room for.
    #[serde(skip_serializing_if = "is_default")]
    pub left_out: u32,
}

/// One indicator, from one source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IndicatorStatus {
    /// Its name. For a matrix cell it ends with the cell's values, as in `load/rps{clients=8}`.
    pub name: String,
    /// Where its values come from: `scenario/NAME`, `run/NAME` or `query`. It is `declared` while
    /// nothing measures it.
    pub source: String,
    /// Its base unit.
    #[serde(skip_serializing_if = "is_default")]
    pub unit: Unit,
    /// The direction and bounds in effect.
    #[serde(flatten)]
    pub targets: IndicatorBounds,
    /// The direction and bounds that its source declares.
    #[serde(skip_serializing_if = "is_default")]
    pub declared: IndicatorBounds,
    /// Its latest value.
    #[serde(skip_serializing_if = "is_default")]
    pub current: Option<f64>,
    /// When that was measured.
    #[serde(skip_serializing_if = "is_default")]
    pub time: Option<Time>,
    /// For a query: how long the controller waits after each window's end before it asks.
    #[serde(skip_serializing_if = "is_default")]
    pub ingestion_delay: Option<Span>,
    /// How its latest value compares with the bounds.
    #[serde(skip_serializing_if = "is_default")]
    pub level: Option<Level>,
    /// Whether its source has stopped giving values.
    #[serde(skip_serializing_if = "is_default")]
    pub stale: bool,
    /// Whether its latest Run found a regression that nobody has accepted.
    #[serde(skip_serializing_if = "is_default")]
    pub regressed: bool,
    /// The number of the first successful Run that did not report it, if no Run has reported it
    /// since.
    #[serde(skip_serializing_if = "is_default")]
    pub missing_since: Option<u64>,
    /// Why its query gives no value.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The mean over the window.
    #[serde(skip_serializing_if = "is_default")]
    pub avg: Option<f64>,
    /// The greatest value in the window.
    #[serde(skip_serializing_if = "is_default")]
    pub max: Option<f64>,
    /// The sum over the window.
    #[serde(skip_serializing_if = "is_default")]
    pub sum: Option<f64>,
    /// What later Runs are compared with.
    #[serde(skip_serializing_if = "is_default")]
    pub baseline: Option<Baseline>,
    /// Its last values, the oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryPoint>,
}

/// A direction and bounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IndicatorBounds {
    /// Whether lower or higher values are better.
    #[serde(skip_serializing_if = "is_default")]
    pub better: Option<Better>,
    /// A value that is this good or better is Ideal.
    #[serde(skip_serializing_if = "is_default")]
    pub ideal: Option<f64>,
    /// A value that is worse than this is Broken.
    #[serde(skip_serializing_if = "is_default")]
    pub broken: Option<f64>,
}

/// How a value compares with its bounds, from the best to the worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Level {
    /// As good as is wanted.
    Ideal,
    /// Between the bounds.
    Degraded,
    /// Past what is acceptable.
    Broken,
}

/// The samples that later Runs are compared with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Baseline {
    /// The Run that measured them.
    pub run: String,
    /// The sampled values; at most 50.
    pub samples: Vec<f64>,
}

/// One value of a history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HistoryPoint {
    /// When it was measured.
    pub time: Time,
    /// A Run's mean, or a query's value.
    pub value: f64,
    /// The Run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<String>,
}

/// A Deployment or StatefulSet. Only its annotations matter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Application {
    /// Which of the two it is.
    pub kind: Kind,
    /// Its metadata.
    pub meta: Meta,
}
