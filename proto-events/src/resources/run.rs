//! The Run kind: one execution of a Scenario.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BisectionStatus, Choice, CommonStatus, Criteria, Fingerprint, ImageDigest, Importance, Indexes,
    Judgement, Meta, Notification, Objective, Reason, Resource, ScenarioSpec, Span, Storage,
    Summary, Time, TuningStatus, is_default,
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
    /// A human-readable description of what started the Run.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cause: String,
    /// Whether the Run has a spec or parameters of its own. Its results are then not published to
    /// the Profile.
    #[serde(default, skip_serializing_if = "is_default")]
    pub one_off: bool,
    /// For a Run that no Scenario owns: the name of the Scenario that it is a copy of. Finished
    /// Runs with the same name here are pruned by `historyLimit`. `benchfold run` sets it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub copy_of: Option<String>,
    /// Set it to stop the Run. Teardown still runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancel: bool,
}

impl RunSpec {
    /// Whether it bisects on behalf of a Scenario, and so does not count among that one's Runs.
    pub fn is_apart(&self) -> bool {
        let bisect = self.scenario.bisect.as_ref();
        bisect.is_some_and(|it| it.alert.is_some() || self.copy_of.is_some())
    }
}

impl Run {
    /// The name under which it is listed with others: its Scenario's, unless it stands apart.
    pub fn history_name(&self) -> &str {
        match self.spec.get().is_ok_and(|it| it.is_apart()) {
            true => &self.meta.name,
            false => self.meta.scenario_name(),
        }
    }
}

/// The state of a Run, and what it measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RunStatus {
    /// The phase, with its reason and the conditions.
    #[serde(flatten)]
    pub common: CommonStatus,
    /// When the controller started to work on it.
    #[serde(skip_serializing_if = "is_default")]
    pub start_time: Option<Time>,
    /// When it reached its final phase.
    #[serde(skip_serializing_if = "is_default")]
    pub completion_time: Option<Time>,
    /// When this status was written. If only the progress has changed, it is written at most once a
    /// second.
    #[serde(skip_serializing_if = "is_default")]
    pub update_time: Option<Time>,
    /// A digest of the spec that it started with.
    #[serde(skip_serializing_if = "is_default")]
    pub frozen_spec: Option<Fingerprint>,
    /// Which of the Run's jobs have ended, and how.
    pub progress: Progress,
    /// What it measured.
    #[serde(flatten)]
    pub summary: Summary,
    /// The verdict, and the result of each objective.
    #[serde(flatten)]
    pub judgement: Judgement,
    /// The result of notifying the webhook.
    #[serde(skip_serializing_if = "is_default")]
    pub notification: Option<Notification>,
    /// Whether the results store has it, if the controller has one.
    #[serde(skip_serializing_if = "is_default")]
    pub storage: Option<Storage>,
    /// The folder or S3 prefix that holds its jobs' output and files, if they are kept.
    #[serde(skip_serializing_if = "is_default")]
    pub artifacts: Option<String>,
    /// The last check of the annotation `benchfold.dev/heartbeat`, if the Run has it.
    #[serde(skip_serializing_if = "is_default")]
    pub heartbeat: Option<Heartbeat>,
}

/// A check that the command which waits for a Run is still there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Heartbeat {
    /// When the check was made.
    pub time: Time,
    /// The annotation's value. The command counts it up.
    pub count: u64,
    /// How many checks in a row have found it unchanged. At 2, the Run is cancelled.
    #[serde(skip_serializing_if = "is_default")]
    pub missed: u32,
}

impl Heartbeat {
    /// How often the command counts the annotation up.
    pub const INTERVAL: Span = Span::seconds(10);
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
    /// The indexes of the jobs that succeeded, failed, were stopped or will never start.
    #[serde(skip_serializing_if = "is_default")]
    pub settled: Indexes,
    /// The indexes of the jobs that succeeded.
    #[serde(skip_serializing_if = "is_default")]
    pub succeeded: Indexes,
    /// The indexes of the jobs that failed.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: Indexes,
    /// The indexes of the failed jobs that still gave a sample.
    #[serde(skip_serializing_if = "is_default")]
    pub measured: Indexes,
    /// The indexes of the jobs whose samples were lost when their BenchmarkJobs were deleted. They
    /// fail the Run.
    #[serde(skip_serializing_if = "is_default")]
    pub lost: Indexes,
    /// The reason of the first failure.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Reason>,
    /// The message of the first failure.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub failure_message: String,
    /// Why the Run is being stopped. This cannot be undone.
    #[serde(skip_serializing_if = "is_default")]
    pub stopped: Option<Reason>,
    /// The most repetitions of any cell, once the Run has added any to those of its spec.
    #[serde(skip_serializing_if = "is_default")]
    pub repetitions: Option<u32>,
    /// The cells that got more repetitions, for each time that not all of them did. Cells count
    /// from 0, without the excluded ones.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repeated_cells: Vec<Indexes>,
    /// The pairs of trials that a bisection has chosen, and what they show.
    #[serde(skip_serializing_if = "is_default")]
    pub bisection: Option<Box<BisectionStatus>>,
    /// The trials that a search or a capacity test has chosen, without warm-ups.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Choice>,
    /// The objectives that they are chosen by, if those come from a definition. An edit of that does
    /// not change them.
    #[serde(skip_serializing_if = "is_default")]
    pub criteria: Option<Box<Criteria>>,
    /// How much the axes mattered in each search, once all have ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub importance: Vec<Importance>,
    /// When the last trial ended, if a pause follows.
    #[serde(skip_serializing_if = "is_default")]
    pub last_trial_end: Option<Time>,
    /// When the Run had acquired all of its locks.
    #[serde(skip_serializing_if = "is_default")]
    pub lock_time: Option<Time>,
    /// When a bisection last gave its locks up, and queued for them again.
    #[serde(skip_serializing_if = "is_default")]
    pub queue_time: Option<Time>,
    /// How its nodes are tuned.
    #[serde(skip_serializing_if = "is_default")]
    pub tuning: Option<TuningStatus>,
    /// The digest that each image tag first resolved to, which later jobs must also run; at most
    /// 100.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub digests: Vec<ImageDigest>,
}

impl Progress {
    /// The objectives that a search or a capacity test of `spec` chooses by, once they are known.
    pub fn objectives<'a>(&'a self, spec: &'a ScenarioSpec) -> &'a [Objective] {
        let inline = spec.analysis.as_ref().map(|it| &it.objectives);
        (self.criteria.as_ref().map(|it| &it.objectives))
            .or(inline)
            .map_or(&[], Vec::as_slice)
    }

    /// Whether the job at `index` succeeded, or failed with a sample that counts.
    pub fn is_measured(&self, index: u32) -> bool {
        self.succeeded.contains(index) || self.measured.contains(index)
    }
}
