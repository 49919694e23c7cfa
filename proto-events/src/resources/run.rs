//! One execution of a Scenario.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Fingerprint, ImageDigest, Indexes, Judgement, Meta, Notification, Reason, Resource,
    ScenarioSpec, Standing, Summary, Time, TuningStatus, is_default,
};

/// A Run.
pub type Run = Resource<RunSpec, RunStatus>;

/// One execution of a Scenario. Only `cancel` may be edited.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RunSpec {
    /// A frozen copy of the Scenario's spec.
    pub scenario: Arc<ScenarioSpec>,
    /// Its number among the Scenario's Runs, from 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number: u64,
    /// A digest of the Scenario's spec.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: Fingerprint,
    /// What started it, for a person.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cause: String,
    /// Whether it has parameters of its own, and so is kept out of its Profile.
    #[serde(default, skip_serializing_if = "is_default")]
    pub one_off: bool,
    /// Set it to stop the Run. Teardown still runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancel: bool,
}

/// Where a Run stands, and what it measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RunStatus {
    /// Its phase and why.
    #[serde(flatten)]
    pub standing: Standing,
    /// When the controller took it up.
    #[serde(skip_serializing_if = "is_default")]
    pub start_time: Option<Time>,
    /// When it reached its final phase.
    #[serde(skip_serializing_if = "is_default")]
    pub completion_time: Option<Time>,
    /// When this status was written. Mere progress is written at most once a second.
    #[serde(skip_serializing_if = "is_default")]
    pub update_time: Option<Time>,
    /// A digest of the spec that it started with.
    #[serde(skip_serializing_if = "is_default")]
    pub frozen_spec: Option<Fingerprint>,
    /// How far it is.
    pub progress: Progress,
    /// What it measured.
    #[serde(flatten)]
    pub summary: Summary,
    /// What its Analysis found.
    #[serde(flatten)]
    pub judgement: Judgement,
    /// What came of telling the webhook.
    #[serde(skip_serializing_if = "is_default")]
    pub notification: Option<Notification>,
}

/// The Lease by which a Run holds a lock. Whoever creates it has the lock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lock {
    /// Its metadata. Its labels name the Run.
    pub meta: Meta,
}

/// Which of a Run's jobs have ended, by their index. Those never run again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    /// Finished jobs out of all, as in 3/12.
    pub jobs: String,
    /// How many jobs the plan has.
    pub total: u32,
    /// The jobs that succeeded, failed, were stopped or will never start.
    #[serde(skip_serializing_if = "is_default")]
    pub settled: Indexes,
    /// The jobs that succeeded.
    #[serde(skip_serializing_if = "is_default")]
    pub succeeded: Indexes,
    /// The jobs that failed.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: Indexes,
    /// Of those, the jobs that gave a sample all the same.
    #[serde(skip_serializing_if = "is_default")]
    pub measured: Indexes,
    /// The jobs whose samples went with their BenchmarkJobs. They fail the Run.
    #[serde(skip_serializing_if = "is_default")]
    pub lost: Indexes,
    /// The reason of the first failure.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Reason>,
    /// The message of the first failure.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub failure_message: String,
    /// Why it is being stopped. It cannot be taken back.
    #[serde(skip_serializing_if = "is_default")]
    pub stopped: Option<Reason>,
    /// How many repetitions it has come to need, once it has added any.
    #[serde(skip_serializing_if = "is_default")]
    pub repetitions: Option<u32>,
    /// When the last trial ended, if a pause follows.
    #[serde(skip_serializing_if = "is_default")]
    pub last_trial_end: Option<Time>,
    /// When it had taken all of its locks.
    #[serde(skip_serializing_if = "is_default")]
    pub lock_time: Option<Time>,
    /// How its nodes are tuned.
    #[serde(skip_serializing_if = "is_default")]
    pub tuning: Option<TuningStatus>,
    /// The first digest of each image's tag, which later jobs must run too; at most 100.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub digests: Vec<ImageDigest>,
}

impl Progress {
    /// Whether the job at `index` succeeded, or failed with a sample that counts.
    pub fn is_measured(&self, index: u32) -> bool {
        self.succeeded.contains(index) || self.measured.contains(index)
    }
}
