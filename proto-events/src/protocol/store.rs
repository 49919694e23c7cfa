//! What the machine asks of the results store, and what it hears back.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    AlertSummary, Better, Investigation, MetricResult, Parameters, Reason, Scope, Time, Uid, Unit,
    Webhook, is_default,
};

/// A request to the results store. Each is safe to repeat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum StoreRequest {
    /// Stores a finished Run, unless the store has its UID. Gives `Accepted`.
    Write(RunRecord),
    /// Reads the recent points of some series. Gives `Baselines`.
    ReadBaselines(BaselineRequest),
    /// Has the backend report a scope's alerts as [`Event::Alerts`](crate::Event::Alerts), now and
    /// whenever they change. It replaces the subject's earlier watch. Gives `Accepted`.
    WatchAlerts(Uid, Subscription),
    /// Records that the message with this [id](AlertSummary::message_id) has been sent. Gives
    /// `Accepted`.
    MarkSent(Subscription, String),
    /// Gives the scope's alert with this id what its investigation found. Gives `Accepted`.
    WriteInvestigation(Scope, String, Box<Investigation>),
}

impl fmt::Display for StoreRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(record) => write!(f, "store Run {}", record.run),
            Self::ReadBaselines(it) => write!(f, "read the recent points of {}", it.scope),
            Self::WatchAlerts(_, it) => write!(f, "watch the alerts of {}", it.scope),
            Self::MarkSent(_, id) => write!(f, "record that alert {id} was sent"),
            Self::WriteInvestigation(_, id, _) => {
                write!(f, "store the investigation of alert {id}")
            }
        }
    }
}

/// What a finished Run measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunRecord {
    /// The Run's UID.
    pub uid: Uid,
    /// The Run, as `NAMESPACE/NAME`.
    pub run: String,
    /// Where its results go.
    pub scope: Scope,
    /// The commit of each build, in their order. The last is the Run's own.
    pub commits: Vec<String>,
    /// The time of the Run's own commit, if the spec gives it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commit_time: Option<Time>,
    /// When the Run ended.
    pub completion_time: Time,
    /// A digest of the parts of the spec that decide what is measured.
    pub spec: String,
    /// Its samples.
    pub results: Vec<RecordedResult>,
    /// Why it lacks some results or all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<(Reason, String)>,
    /// Where its artifacts are, if they are kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub artifacts: Option<String>,
}

/// The samples of one series, at one commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RecordedResult {
    /// The series.
    pub series: SeriesKey,
    /// The index of its commit in the record.
    #[serde(skip_serializing_if = "is_default")]
    pub commit: usize,
    /// Whether lower or higher values are better, if that is known.
    #[serde(skip_serializing_if = "is_default")]
    pub better: Option<Better>,
    /// The values, in the order of the repetitions.
    pub samples: Vec<f64>,
    /// Which changes raise an alert.
    #[serde(skip_serializing_if = "is_default")]
    pub alerting: Alerting,
    /// The step of the samples' clock. No smaller change raises an alert.
    #[serde(skip_serializing_if = "is_default")]
    pub resolution: f64,
    /// The nodes that the jobs ran on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// The digests of the images that the jobs ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
}

/// Which changes of a series raise an alert.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Alerting {
    /// As before; in a new series, those of the default threshold.
    #[default]
    Unchanged,
    /// Those of at least this fraction.
    Threshold(f64),
    /// None.
    Off,
}

/// One metric of one cell. It displays as the name of its series, such as `load/clients=8/qps`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SeriesKey {
    /// The step; empty for a query.
    pub step: String,
    /// The build, if it shares its commit with a later one.
    #[serde(skip_serializing_if = "is_default")]
    pub build: Option<String>,
    /// The matrix values of the cell.
    #[serde(skip_serializing_if = "is_default")]
    pub parameters: Parameters,
    /// The metric.
    pub metric: String,
    /// Its base unit.
    #[serde(skip_serializing_if = "is_default")]
    pub unit: Unit,
}

impl SeriesKey {
    /// The series of a result, whatever its build.
    pub fn of(result: &MetricResult) -> Self {
        Self {
            step: result.step.clone(),
            build: None,
            parameters: result.parameters.clone(),
            metric: result.metric.clone(),
            unit: result.unit.clone(),
        }
    }
}

impl fmt::Display for SeriesKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.step.is_empty() {
            write!(f, "{}/", self.step)?;
        }
        if let Some(build) = &self.build {
            write!(f, "build={build}/")?;
        }
        for (axis, value) in &self.parameters.0 {
            match value {
                Value::String(text) => write!(f, "{axis}={text}/")?,
                value => write!(f, "{axis}={value}/")?,
            }
        }
        f.write_str(&self.metric)
    }
}

/// A request for the points that a Run is judged by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BaselineRequest {
    /// The scope to read.
    pub scope: Scope,
    /// A commit to leave out, since it is the one that is judged.
    pub without: Option<String>,
    /// The series.
    pub series: Vec<SeriesKey>,
    /// The value of each that is to be judged. Where a unit is missing, its size shows whether the
    /// points are comparable.
    pub values: Vec<f64>,
}

/// The recent points of a series.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SeriesBaseline {
    /// The value of each, oldest first, in the unit that was asked for.
    pub points: Vec<f64>,
    /// The usual standard deviation of the samples within a point.
    #[serde(skip_serializing_if = "is_default")]
    pub sample_std_dev: f64,
    /// The usual number of samples in a point.
    pub samples_per_point: u32,
    /// The series' good direction, if the store knows it.
    #[serde(skip_serializing_if = "is_default")]
    pub better: Option<Better>,
    /// The id of an open alert, if the points are those from before it.
    #[serde(skip_serializing_if = "is_default")]
    pub open_alert: Option<String>,
}

/// A Scenario's interest in the alerts of a scope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Subscription {
    /// The scope.
    pub scope: Scope,
    /// The Scenario, as `NAMESPACE/NAME`, so that one that is created again sends nothing twice.
    pub recipient: String,
}

/// What needs a person in a scope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AlertList {
    /// The scope.
    pub scope: Scope,
    /// Its latest alerts that need a person, newest first.
    pub alerts: Vec<AlertSummary>,
    /// How many of its series have stopped reporting.
    pub stale_series: u32,
}

/// An alert, to post to a webhook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AlertPost {
    /// The Scenario's namespace.
    pub namespace: String,
    /// The Scenario's name.
    pub scenario: String,
    /// Where to post it.
    pub webhook: Webhook,
    /// The alert's scope.
    pub scope: Scope,
    /// The alert. Its [message id](AlertSummary::message_id) is the idempotency key.
    pub alert: AlertSummary,
}
