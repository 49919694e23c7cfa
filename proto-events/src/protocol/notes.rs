//! What the machine remembers about an object besides the object itself. A list cannot restore it,
//! so a trimmed log restates it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Action, AlertList, Answer, BenchmarkJobStatus, Distribution, Metrics, ProbeResult,
    ProcessReport, Reason, SavedArtifacts, Scope, SeriesBaseline, SeriesKey, Span, Time, Uid,
    Version, Warning, is_default,
};

/// What the machine remembers about an object. It is dropped when the object is deleted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Notes {
    /// A version of the object that is known to be stale, because a write to it conflicted.
    #[serde(skip_serializing_if = "is_default")]
    pub outdated: Option<Version>,
    /// The back-offs of its requests that keep failing.
    #[serde(skip_serializing_if = "is_default")]
    pub setbacks: Vec<Backoff>,
    /// For a Job or pod: its latest warning Event.
    #[serde(skip_serializing_if = "is_default")]
    pub warning: Option<Warning>,
    /// For a pod: the result of reading its output.
    #[serde(skip_serializing_if = "is_default")]
    pub reading: Option<PodOutput>,
    /// For a BenchmarkJob: the `doubt` that the last direct list of its Jobs and pods was to
    /// confirm.
    #[serde(skip_serializing_if = "is_default")]
    pub surveyed: Option<String>,
    /// For a BenchmarkJob: when that list was requested.
    #[serde(skip_serializing_if = "is_default")]
    pub survey_time: Option<Time>,
    /// For a BenchmarkJob: the name and UID of its last Job that disappeared.
    #[serde(skip_serializing_if = "is_default")]
    pub lost_job: Option<(String, Uid)>,
    /// For an Analysis or Profile: the latest answer to each query, with the time of its arrival
    /// or, for a Profile, the end of its window.
    #[serde(skip_serializing_if = "is_default")]
    pub answers: BTreeMap<String, (Time, Answer)>,
    /// For a Run: by index, the statuses of deleted BenchmarkJobs that gave a sample, or that the
    /// Run has not recorded yet.
    #[serde(skip_serializing_if = "is_default")]
    pub departed: BTreeMap<u32, BenchmarkJobStatus>,
    /// How many `stirred` events have said that the objects it probed may have changed.
    #[serde(skip_serializing_if = "is_default")]
    pub stirs: u32,
    /// The `doubt` of its last `look` action, and the results of its probes.
    #[serde(skip_serializing_if = "is_default")]
    pub seen: Option<(String, Vec<ProbeResult>)>,
    /// For a BenchmarkJob: the pods whose output is being read, and since when.
    #[serde(skip_serializing_if = "is_default")]
    pub reads: BTreeMap<Uid, Time>,
    /// For a BenchmarkJob: the results of reading the output of pods that are not watched.
    #[serde(skip_serializing_if = "is_default")]
    pub readings: BTreeMap<Uid, PodOutput>,
    /// For a BenchmarkJob: since when artifacts are being saved.
    #[serde(skip_serializing_if = "is_default")]
    pub saving: Option<Time>,
    /// For a BenchmarkJob: the last Job whose artifacts were saved.
    #[serde(skip_serializing_if = "is_default")]
    pub saved: Option<Box<SavedJob>>,
    /// For a BenchmarkJob: the last custom resource that it deleted.
    #[serde(skip_serializing_if = "is_default")]
    pub discarded: Option<Uid>,
    /// For a Run: whether its webhook has been notified.
    #[serde(skip_serializing_if = "is_default")]
    pub posted: bool,
    /// Its dealings with the results store.
    #[serde(skip_serializing_if = "is_default")]
    pub history: Box<HistoryNotes>,
}

/// The artifacts of one attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SavedJob {
    /// Its Job's name.
    pub job: String,
    /// What was kept.
    pub artifacts: SavedArtifacts,
}

/// What the machine remembers of an object's requests to the results store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HistoryNotes {
    /// When the request that is unanswered was sent.
    #[serde(skip_serializing_if = "is_default")]
    pub pending: Option<Time>,
    /// For a Run: whether the store has it.
    #[serde(skip_serializing_if = "is_default")]
    pub stored: bool,
    /// For an Analysis: the points that it judges by.
    #[serde(skip_serializing_if = "is_default")]
    pub baselines: Option<Vec<(SeriesKey, SeriesBaseline)>>,
    /// For a Scenario: the scope whose alerts the backend watches.
    #[serde(skip_serializing_if = "is_default")]
    pub watched: Option<Scope>,
    /// For a Scenario: what that watch last reported.
    #[serde(skip_serializing_if = "is_default")]
    pub alerts: Option<AlertList>,
    /// For a Scenario: by message id, the alerts that it has sent and that the watch does not show as sent.
    #[serde(skip_serializing_if = "is_default")]
    pub deliveries: BTreeMap<String, Delivery>,
}

/// How far the sending of an alert has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Delivery {
    /// Its Event has been created, or was refused.
    Announced,
    /// The webhook has it.
    Posted,
    /// The store knows that it was sent.
    Marked,
}

/// Identifies a request across its retries. Actions with the same key share one back-off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RequestKey {
    /// Creating the object with this name.
    Create(String),
    /// Writing its own status.
    WriteStatus,
    /// Any other write to this object.
    Write(Uid),
    /// Reading this object.
    Get(Uid),
    /// Listing its Jobs and pods.
    Survey,
    /// Reading this pod's output.
    ReadOutput(Uid),
    /// Saving the artifacts of the Job with this name.
    SaveArtifacts(String),
    /// The query with this id.
    #[serde(rename = "queryId")]
    Query(String),
    /// Probing objects that are not watched.
    Look,
    /// Creating an Event.
    Announce,
    /// Posting to a webhook.
    Post,
    /// A request to the results store.
    Store,
}

impl RequestKey {
    /// The key of `action`.
    pub fn of(action: &Action) -> Self {
        match action {
            Action::CreateRun(new) => Self::Create(new.name.clone()),
            Action::CreateBenchmarkJob(new) => Self::Create(new.name.clone()),
            Action::CreateJob(new) => Self::Create(new.name.clone()),
            Action::CreateAnalysis(new) => Self::Create(new.name.clone()),
            Action::CreateProfile(new) => Self::Create(new.name.clone()),
            Action::CreateLock(new) => Self::Create(new.name.clone()),
            Action::CreateCustom(new) => Self::Create(new.name.clone()),
            Action::Look(_) => Self::Look,
            Action::Announce(_) => Self::Announce,
            Action::Post(_) | Action::PostAlert(_) => Self::Post,
            Action::Store(_) => Self::Store,
            Action::Query(query) => Self::Query(query.id.clone()),
            Action::WriteStatus(..) => Self::WriteStatus,
            Action::Stop(target, _)
            | Action::StartAt(target, _)
            | Action::SetFinalizers(target, _)
            | Action::Mark(target, _)
            | Action::DeleteCustom(_, target)
            | Action::Delete(target, _) => Self::Write(target.uid),
            Action::Get(target) => Self::Get(target.uid),
            Action::Survey(_) => Self::Survey,
            Action::ReadOutput(request) => Self::ReadOutput(request.pod.uid),
            Action::SaveArtifacts(request) => Self::SaveArtifacts(request.attempt.job.clone()),
        }
    }
}

/// The back-off state of a request that keeps failing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Backoff {
    /// The request.
    pub request: RequestKey,
    /// Why it failed last.
    pub reason: Reason,
    /// The reason, as a human-readable message.
    pub message: String,
    /// How often it has failed.
    pub count: u32,
    /// When it failed first.
    pub first: Time,
    /// When it failed last.
    pub last: Time,
    /// How long after that it is tried again.
    pub delay: Span,
}

impl Backoff {
    /// Whether the failure is permanent, so that no retry can succeed.
    pub fn is_permanent(&self) -> bool {
        matches!(self.reason, Reason::InvalidSpec | Reason::Deleted)
    }

    /// Whether the request has kept failing for at least `timeout`.
    pub fn has_failed_for(&self, timeout: Span) -> bool {
        self.last >= self.first + timeout
    }
}

/// The result of reading a pod's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum PodOutput {
    /// The output is gone.
    Gone,
    /// Its last lines, read without a parser.
    Tail(String),
    /// It was read as a list of candidates: those, or why it is none.
    Candidates(Result<Vec<String>, String>),
    /// It was read with the step's parser, or for the agent's report.
    #[serde(rename_all = "camelCase")]
    Parsed {
        /// Its last lines.
        tail: String,
        /// What the parser found.
        metrics: Metrics,
        /// Why the output does not count as a success, if it does not.
        no_result: Option<String>,
        /// The histograms behind some of the metrics.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        distributions: Vec<Distribution>,
        /// What the agent reported.
        #[serde(default, skip_serializing_if = "is_default")]
        process: Option<Box<ProcessReport>>,
    },
}
