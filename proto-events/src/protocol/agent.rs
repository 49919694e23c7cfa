//! What the agent is asked to do in a pod, and what it tells of the measured process.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Better, Combine, FilePattern, Metric, Results, Span, Unit, is_default};

/// Where a backend runs the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum AgentKind {
    /// An init container copies it into the pod.
    InPod,
    /// The backend does its work, on this host.
    BuiltIn,
}

/// What the agent does around the measured container's command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentTask {
    /// The Run, or the BenchmarkJob that has none. It names the folder of the artifacts.
    pub run: String,
    /// The measured container.
    pub container: String,
    /// The step's results. The agent parses them if they are in files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub results: Results,
    /// The files to keep.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<FilePattern>,
    /// How long the command may run. The agent then stops it, and still collects its files.
    pub timeout: Span,
    /// How long it then gets to end by itself.
    pub grace: Span,
    /// Whether the command waits for the time in [`keys::START_AT`](crate::keys::START_AT).
    #[serde(default, skip_serializing_if = "is_default")]
    pub start_together: bool,
}

impl AgentTask {
    /// The name of its init container, and of its volume.
    pub const NAME: &str = "benchfold-agent";
    /// How much later than the common time a command may start.
    pub const MAX_START_DELAY: Span = Span::millis(100);
    /// How long it may take to parse and upload files, after the command has ended.
    pub const COLLECT_TIMEOUT: Span = Span::seconds(600);
}

/// What the agent saw of the measured process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ProcessReport {
    /// It ended by itself, with any exit code.
    Exited(ProcessUsage),
    /// The agent stopped it at the step's timeout.
    TimedOut,
    /// It missed the common start by this much, and so did not run.
    Late(Span),
    /// It could not be started, for this reason.
    NotStarted(String),
}

/// What a process and its descendants used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProcessUsage {
    /// The seconds from its start to its end.
    pub duration: f64,
    /// The seconds of processor time, in user and kernel mode.
    pub cpu: f64,
    /// The most bytes that any one of the processes had resident.
    pub memory: f64,
    /// The share of the scheduler's periods in which the container hit its CPU limit. Absent if
    /// the cgroup cannot be read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub throttled: Option<f64>,
}

impl ProcessUsage {
    /// Its metrics, but for `duration`.
    pub fn metrics(&self) -> impl Iterator<Item = Metric> {
        let values = [Some(self.cpu), Some(self.memory), self.throttled];
        let combine = [Combine::Sum, Combine::Max, Combine::Max];
        let all = Metric::OF_PROCESS.into_iter().zip(values).zip(combine);
        all.filter_map(|(((name, unit), value), combine)| {
            Some(Metric {
                name: name.to_owned(),
                value: value?,
                unit: Unit(unit.to_owned()),
                better: Some(Better::Lower),
                combine,
            })
        })
    }
}
