//! A workload's indicators over time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Better, Kind, Meta, Quantity, Reduce, Resource, Span, Standing, Time, Uid, Unit, is_default,
};

/// A Profile.
pub type Profile = Resource<ProfileSpec, ProfileStatus>;

/// A workload's indicators. Runs and queries publish into its status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ProfileSpec {
    /// The workload that it describes.
    #[serde(skip_serializing_if = "is_default")]
    pub target_ref: Option<TargetRef>,
    /// Bounds and queries. They override what a Scenario or the workload declares.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub indicators: Vec<Indicator>,
    /// The stretch of history, up to the latest value, that avg, max and sum cover. Default: 7d.
    #[serde(skip_serializing_if = "is_default")]
    pub window: Option<Span>,
    /// When a value from a Run becomes stale. One from a query does after three intervals.
    /// Default: 7d.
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

/// Something to keep an eye on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Indicator {
    /// Unique. A Run's metric is called `STEP/METRIC`, and its query by its objective's name.
    pub name: String,
    /// The good direction. Bounds need it.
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
    /// How the query's points make one value. Default: last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reduce: Option<Reduce>,
}

/// What is known of a workload's indicators.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ProfileStatus {
    /// Running while its spec is valid.
    #[serde(flatten)]
    pub standing: Standing,
    /// The worst level of any indicator.
    #[serde(skip_serializing_if = "is_default")]
    pub level: Option<Level>,
    /// One for each name and source.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub indicators: Vec<IndicatorStatus>,
    /// The Scenarios and lone Runs that have published here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub publishers: Vec<Publisher>,
    /// The last value of the annotation `benchfold.dev/accept` that has taken effect.
    #[serde(skip_serializing_if = "is_default")]
    pub accepted: Option<String>,
}

/// A Scenario or a lone Run that has published.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Publisher {
    /// As in `scenario/nightly`.
    pub source: String,
    /// Its UID.
    pub uid: Uid,
    /// The number of its last Run that has been taken in.
    pub last_run: u64,
    /// How many of that Run's indicators the Profile had no room for.
    #[serde(skip_serializing_if = "is_default")]
    pub left_out: u32,
}

/// One indicator, from one source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IndicatorStatus {
    /// Its name. That of a matrix cell ends with the cell's values, as in `load/rps{clients=8}`.
    pub name: String,
    /// `scenario/NAME`, `run/NAME` or `query`; `declared` while nothing measures it.
    pub source: String,
    /// Its base unit.
    #[serde(skip_serializing_if = "is_default")]
    pub unit: Unit,
    /// The direction and bounds in effect.
    #[serde(flatten)]
    pub targets: Targets,
    /// The direction and bounds that its source declares.
    #[serde(skip_serializing_if = "is_default")]
    pub declared: Targets,
    /// Its latest value.
    #[serde(skip_serializing_if = "is_default")]
    pub current: Option<f64>,
    /// When that was measured.
    #[serde(skip_serializing_if = "is_default")]
    pub time: Option<Time>,
    /// Of a query: how long each window has been over when it is asked for.
    #[serde(skip_serializing_if = "is_default")]
    pub ingestion_delay: Option<Span>,
    /// How its value stands to the bounds.
    #[serde(skip_serializing_if = "is_default")]
    pub level: Option<Level>,
    /// Whether its source has fallen silent.
    #[serde(skip_serializing_if = "is_default")]
    pub stale: bool,
    /// Whether its latest Run found a regression that nobody has accepted.
    #[serde(skip_serializing_if = "is_default")]
    pub regressed: bool,
    /// The number of the first successful Run that lacked it, if none has given it since.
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
    pub history: Vec<Point>,
}

/// A direction and bounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Targets {
    /// The good direction.
    #[serde(skip_serializing_if = "is_default")]
    pub better: Option<Better>,
    /// A value that is this good or better is Ideal.
    #[serde(skip_serializing_if = "is_default")]
    pub ideal: Option<f64>,
    /// A value that is worse than this is Broken.
    #[serde(skip_serializing_if = "is_default")]
    pub broken: Option<f64>,
}

/// How a value stands to its bounds, from the best to the worst.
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
    /// At most 50.
    pub samples: Vec<f64>,
}

/// One value of a history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Point {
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
