//! What the machine remembers of an object that no list shows. A trimmed log restates it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Action, Answer, BenchmarkJobStatus, Metrics, Reason, Sight, Span, Time, Uid, Version, Warning,
    is_default,
};

/// What is known about an object besides the object. It goes when the object goes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Notes {
    /// A write to this version conflicted.
    #[serde(skip_serializing_if = "is_default")]
    pub outdated: Option<Version>,
    /// Its requests that keep failing.
    #[serde(skip_serializing_if = "is_default")]
    pub setbacks: Vec<Setback>,
    /// Of a Job or pod: the latest warning.
    #[serde(skip_serializing_if = "is_default")]
    pub warning: Option<Warning>,
    /// Of a pod: what was read of its output.
    #[serde(skip_serializing_if = "is_default")]
    pub reading: Option<Reading>,
    /// Of a BenchmarkJob: what its last survey was to confirm.
    #[serde(skip_serializing_if = "is_default")]
    pub surveyed: Option<String>,
    /// Of a BenchmarkJob: when that survey was asked for.
    #[serde(skip_serializing_if = "is_default")]
    pub survey_time: Option<Time>,
    /// Of a BenchmarkJob: the name and UID of its last Job that went.
    #[serde(skip_serializing_if = "is_default")]
    pub lost_job: Option<(String, Uid)>,
    /// Of an Analysis or Profile: the latest answer to each query. Its time is when it
    /// came or, for a Profile, the end of its window.
    #[serde(skip_serializing_if = "is_default")]
    pub answers: BTreeMap<String, (Time, Answer)>,
    /// Of a Run: by index, the deleted BenchmarkJobs that gave a sample, or that it has yet to
    /// record.
    #[serde(skip_serializing_if = "is_default")]
    pub departed: BTreeMap<u32, BenchmarkJobStatus>,
    /// How often what it looked at may have changed.
    #[serde(skip_serializing_if = "is_default")]
    pub stirs: u32,
    /// What its last look was to confirm, and what that showed.
    #[serde(skip_serializing_if = "is_default")]
    pub seen: Option<(String, Vec<Sight>)>,
    /// Of a BenchmarkJob: the pods whose output is being read, and since when.
    #[serde(skip_serializing_if = "is_default")]
    pub reads: BTreeMap<Uid, Time>,
    /// Of a BenchmarkJob: what was read of pods that no watch tells of.
    #[serde(skip_serializing_if = "is_default")]
    pub readings: BTreeMap<Uid, Reading>,
    /// Of a BenchmarkJob: the last object of another kind that it deleted.
    #[serde(skip_serializing_if = "is_default")]
    pub discarded: Option<Uid>,
    /// Of a Run: its webhook has been told.
    #[serde(skip_serializing_if = "is_default")]
    pub posted: bool,
}

/// What backs off as one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "RequestKey")]
pub enum Request {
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
    /// The query with this id.
    #[serde(rename = "queryId")]
    Query(String),
    /// Reading what is not watched.
    Look,
    /// Creating an Event.
    Announce,
    /// Telling a webhook.
    Post,
}

impl Request {
    /// What `action` backs off as.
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
            Action::Post(_) => Self::Post,
            Action::Query(query) => Self::Query(query.id.clone()),
            Action::WriteStatus(..) => Self::WriteStatus,
            Action::Stop(target, _)
            | Action::SetFinalizers(target, _)
            | Action::Mark(target, _)
            | Action::DeleteCustom(_, target)
            | Action::Delete(target, _) => Self::Write(target.uid),
            Action::Get(target) => Self::Get(target.uid),
            Action::Survey(_) => Self::Survey,
            Action::ReadOutput(request) => Self::ReadOutput(request.pod.uid),
        }
    }
}

/// A request that keeps failing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setback {
    /// Which one.
    pub request: Request,
    /// Why it failed last.
    pub reason: Reason,
    /// The same for a person.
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

impl Setback {
    /// Whether no later try can succeed.
    pub fn is_hopeless(&self) -> bool {
        matches!(self.reason, Reason::InvalidSpec | Reason::Deleted)
    }

    /// Whether it has failed for all of `timeout`.
    pub fn has_lasted(&self, timeout: Span) -> bool {
        self.last >= self.first + timeout
    }
}

/// What was read of a pod's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Reading {
    /// The output is gone.
    Gone,
    /// Its last lines, read without a parser.
    Tail(String),
    /// It was read with the step's parser.
    #[serde(rename_all = "camelCase")]
    Parsed {
        /// Its last lines.
        tail: String,
        /// What the parser found.
        metrics: Metrics,
        /// Why that is no success.
        no_result: Option<String>,
    },
}
