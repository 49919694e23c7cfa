//! What became of one step of one trial.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BenchmarkJobSpec, CustomKind, ImageDigest, Metrics, Reason, Resource, Service, Standing, Time,
    Uid, is_default,
};

/// A BenchmarkJob.
pub type BenchmarkJob = Resource<BenchmarkJobSpec, BenchmarkJobStatus>;

/// Where a BenchmarkJob stands, and what it measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BenchmarkJobStatus {
    /// Its phase and why. A final phase also says that its pods have stopped.
    #[serde(flatten)]
    pub standing: Standing,
    /// When it reached its final phase.
    #[serde(skip_serializing_if = "is_default")]
    pub completion_time: Option<Time>,
    /// Its attempts, in order. Each has one Job.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// The sample, from the last attempt. One that failed has it too, if it gave a whole result.
    #[serde(skip_serializing_if = "Metrics::is_empty")]
    pub metrics: Metrics,
    /// The end of the output of the last attempt that failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output_tail: String,
    /// Where a service can be reached, once it has been ready.
    #[serde(skip_serializing_if = "is_default")]
    pub service: Option<Service>,
    /// The nodes that the sample was measured on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// The digests of the measured container's image.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// What the tags of all its containers' images stood for, in the last attempt.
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
    /// The kind that stands in for its Job, if the step has a `resource`.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Option<CustomKind>,
    /// When its Job became due; after a failure, that is at the end of the back-off.
    pub due_time: Time,
    /// When its measured container started.
    #[serde(skip_serializing_if = "is_default")]
    pub start_time: Option<Time>,
    /// How it ended.
    #[serde(skip_serializing_if = "is_default")]
    pub end: Option<Ending>,
}

/// How an attempt ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Ending {
    /// When.
    pub time: Time,
    /// Why it failed. Absent if it succeeded.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<Reason>,
    /// The same for a person.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The exit code of the container that failed.
    #[serde(skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
    /// Whether it failed after giving its result, or with an output that cannot be read to tell.
    /// Such an attempt is not repeated.
    #[serde(skip_serializing_if = "is_default")]
    pub no_retry: bool,
}
