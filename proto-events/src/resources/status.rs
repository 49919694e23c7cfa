//! What every status says.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Time, is_default};

/// Whether the work ran.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Phase {
    /// Nothing has started yet.
    #[default]
    Pending,
    /// Something has started.
    Running,
    /// Final: all of it ran.
    Succeeded,
    /// Final: some of it failed.
    Failed,
    /// Final: it was stopped.
    Cancelled,
}

impl Phase {
    /// Whether it is one that never changes.
    pub fn is_final(self) -> bool {
        self > Self::Running
    }
}

/// Why something waits, failed or was cancelled.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Reason {
    /// A container exited with a code other than 0 or was restarted, or the pod passed its storage limit.
    Error,
    /// A container ran out of memory.
    OOMKilled,
    /// The measured container ran past `timeout`.
    Timeout,
    /// The pod was evicted, preempted or deleted.
    Disrupted,
    /// The Job or its output went before its result was stored.
    Lost,
    /// The container exited with 0, but its output holds no usable result.
    NoResult,
    /// The image cannot be pulled.
    ImagePull,
    /// An image's tag has come to stand for another digest.
    ImageChanged,
    /// A Secret, ConfigMap or volume is missing, or a container cannot be set up.
    ConfigError,
    /// No node can take the pod.
    Unschedulable,
    /// A quota refuses the Job or its pod.
    QuotaExceeded,
    /// A queueing system holds the Job or its pod, or the Scenario has `suspend` set.
    Suspended,
    /// The Scenario was edited, or its schedule replaced the Run.
    Superseded,
    /// The spec breaks a rule.
    InvalidSpec,
    /// The API server or an admission rule refuses a request.
    Refused,
    /// The API server or the node does not answer.
    Unavailable,
    /// Someone else's object has the name that is needed.
    NameTaken,
    /// The pod is being set up.
    Starting,
    /// Pods have to end first.
    Stopping,
    /// A failed attempt will be repeated shortly.
    BackOff,
    /// The pause between two trials.
    Pausing,
    /// An earlier Run has to end first.
    WaitingForRun,
    /// Another Run holds a lock or a node, or asked for it first.
    WaitingForLock,
    /// The first slot of the schedule has yet to come.
    Scheduled,
    /// Nodes are being tuned, or put back.
    Tuning,
    /// A service step ended while it was needed.
    ServiceEnded,
    /// The Run's results are being judged.
    Analyzing,
    /// A window has yet to end, or its data to arrive.
    WaitingForData,
    /// An AnalysisDefinition, a MetricsProvider, a trigger's source or a CRD is missing or invalid.
    MissingReference,
    /// A Profile's indicator has regressed.
    Regressed,
    /// A Profile's indicator is past its bound.
    Broken,
    /// A Profile's indicator gets no values.
    Stale,
    /// A user cancelled it, or what it belongs to ended.
    Cancelled,
    /// It was deleted before it ended.
    Deleted,
}

impl Reason {
    /// Whether every job passes through it, so that it explains no wait.
    pub fn is_routine(self) -> bool {
        matches!(self, Self::Starting | Self::Stopping)
    }
}

/// Where an object stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Standing {
    /// Whether the work ran. Succeeded, Failed and Cancelled are final.
    pub phase: Phase,
    /// Why it waits, failed or was cancelled.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<Reason>,
    /// The same for a person.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The generation that this status describes.
    pub observed_generation: u64,
    /// The standard conditions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// A standard condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// What it is about.
    #[serde(rename = "type")]
    pub kind: ConditionKind,
    /// Whether it holds.
    pub status: Truth,
    /// The object's reason, or else its phase.
    pub reason: String,
    /// For a person.
    #[serde(default)]
    pub message: String,
    /// The generation that it describes.
    pub observed_generation: u64,
    /// When `status` last changed.
    pub last_transition_time: Time,
}

/// What a condition is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionKind {
    /// It succeeded.
    Complete,
    /// It failed.
    Failed,
    /// It reached any final phase.
    Finished,
    /// Its spec is valid.
    Available,
    /// The Scenario has a Run that is due or unfinished.
    Progressing,
    /// It is invalid, a Scenario's latest Run or verdict failed, or a Profile's indicator is in trouble.
    Degraded,
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Truth {
    /// It holds.
    True,
    /// It does not.
    False,
}

display_as_serialised!(Phase, Reason);
