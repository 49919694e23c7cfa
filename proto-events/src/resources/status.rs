//! The fields that every status has: phase, reason and conditions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{Time, is_default};

/// An object's phase. It says whether the work ran, not whether its results are good.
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
    /// Whether it is a final phase, which never changes.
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
    /// The Job or its output was deleted before its result was stored.
    Lost,
    /// The container exited with 0, but its output holds no usable result.
    NoResult,
    /// The image cannot be pulled.
    ImagePull,
    /// An image's tag now resolves to another digest.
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
    /// The schedule's first time has not come yet.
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
    /// Those of work that someone stopped, and that did not fail by itself.
    pub const STOPS: [Self; 3] = [Self::Cancelled, Self::Superseded, Self::Deleted];

    /// Whether every job passes through this reason, so that it does not explain a delay.
    pub fn is_routine(self) -> bool {
        matches!(self, Self::Starting | Self::Stopping)
    }
}

/// The fields that the statuses of all kinds share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CommonStatus {
    /// Whether the work ran. Succeeded, Failed and Cancelled are final.
    pub phase: Phase,
    /// Why it waits, failed or was cancelled.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<Reason>,
    /// The reason, as a human-readable message.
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
    /// The condition's type.
    #[serde(rename = "type")]
    pub kind: ConditionKind,
    /// Whether the condition holds.
    pub status: ConditionStatus,
    /// The object's reason, or else its phase.
    #[schemars(with = "String")]
    pub reason: SmolStr,
    /// A human-readable message.
    #[serde(default)]
    #[schemars(with = "String")]
    pub message: SmolStr,
    /// The generation that it describes.
    pub observed_generation: u64,
    /// When `status` last changed.
    pub last_transition_time: Time,
}

/// The type of a condition.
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
    /// Its spec is invalid, a Scenario's latest Run or verdict failed, or a Profile's indicator is
    /// unhealthy.
    Degraded,
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    /// It holds.
    True,
    /// It does not.
    False,
}

display_as_serialised!(Phase, Reason);
