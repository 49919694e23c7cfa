//! The status of a BenchmarkJob, which runs one step of one trial. Its spec is in `step.rs`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BenchmarkJobSpec, CommonStatus, CustomKind, ImageDigest, Metrics, Reason, Resource,
    SavedArtifacts, Service, Time, Uid, is_default,
};

/// A BenchmarkJob.
pub type BenchmarkJob = Resource<BenchmarkJobSpec, BenchmarkJobStatus>;

/// The state of a BenchmarkJob, and what it measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BenchmarkJobStatus {
    /// The phase, with its reason and the conditions. A final phase also means that its pods have
    /// stopped.
    #[serde(flatten)]
    pub common: CommonStatus,
    /// When it reached its final phase.
    #[serde(skip_serializing_if = "is_default")]
    pub completion_time: Option<Time>,
    /// Its attempts, in order. Each has one Job.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// The metrics that the last attempt measured. A failed attempt has them too, if it gave a
    /// complete result.
    #[serde(skip_serializing_if = "Metrics::is_empty")]
    pub metrics: Metrics,
    /// The end of the output of the last attempt that failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output_tail: String,
    /// What the step that lists an investigation's candidates has printed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<String>,
    /// Where a service can be reached, once it has been ready.
    #[serde(skip_serializing_if = "is_default")]
    pub service: Option<Service>,
    /// The nodes that the sample was measured on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// The digests of the measured container's image.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// The digests that the image tags of all its containers resolved to, in the last attempt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub digests: Vec<ImageDigest>,
}

/// One try at a step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Attempt {
    /// Its Job's name.
    pub job: String,
    /// Its Job's UID, once that is known. No other Job counts for this attempt.
    #[serde(skip_serializing_if = "is_default")]
    pub job_uid: Option<Uid>,
    /// The kind of object that is created instead of a Job, if the step has a `resource`.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Option<CustomKind>,
    /// When its Job was due to be created. After a failed attempt, that is when the back-off ends.
    pub due_time: Time,
    /// When its measured container started.
    #[serde(skip_serializing_if = "is_default")]
    pub start_time: Option<Time>,
    /// With `startTogether`: when the commands of all its pods are to begin.
    #[serde(skip_serializing_if = "is_default")]
    pub start_at: Option<Time>,
    /// How it ended.
    #[serde(skip_serializing_if = "is_default")]
    pub end: Option<AttemptEnd>,
    /// What was kept of its output and files, if the controller keeps artifacts.
    #[serde(skip_serializing_if = "is_default")]
    pub artifacts: Option<SavedArtifacts>,
}

/// How an attempt ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AttemptEnd {
    /// When the attempt ended.
    pub time: Time,
    /// Why it failed. Absent if it succeeded.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<Reason>,
    /// The reason, as a human-readable message.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The exit code of the container that failed.
    #[serde(skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
    /// Whether the attempt is not retried, because it failed after giving its result, or its output
    /// cannot be read to tell.
    #[serde(skip_serializing_if = "is_default")]
    pub no_retry: bool,
}
