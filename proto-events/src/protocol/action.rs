//! What the machine asks a backend to do, and what can come of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AnalysisSpec, BenchmarkJobSpec, Cause, CustomKind, CustomObject, JobSpec, Kind, Look, Marks,
    New, Phase, ProfileSpec, Query, Reason, Results, RunSpec, Status, Target, Uid, Verdict,
    is_default,
};

/// One request to the cluster. Any may repeat or arrive late, and any may be answered with
/// [`Outcome::Refused`] or [`Outcome::Unknown`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    /// Gives `Done` or `Exists`.
    CreateRun(Box<New<RunSpec>>),
    /// Gives `Done` or `Exists`.
    CreateBenchmarkJob(Box<New<BenchmarkJobSpec>>),
    /// Gives `Done` or `Exists`.
    CreateJob(Box<New<JobSpec>>),
    /// Gives `Done` or `Exists`.
    CreateAnalysis(Box<New<AnalysisSpec>>),
    /// Gives `Done` or `Exists`.
    CreateProfile(Box<New<ProfileSpec>>),
    /// Creates a Lease whose holder has this identity. Gives `Done` or `Exists`.
    CreateLock(Box<New<String>>),
    /// Gives `Done` or `Exists`, with the object's metadata as that of a Job.
    CreateCustom(Box<New<CustomObject>>),
    /// Deletes an object of another kind, in the foreground and whatever its version. The target's
    /// kind says nothing. Gives `Accepted`, `Absent` or `Conflict`.
    DeleteCustom(Box<CustomKind>, Target),
    /// Labels a node, or takes that back. Gives `Done`, `Conflict` or `Absent`.
    Mark(Target, Box<Marks>),
    /// Replaces a whole status. Gives `Done`, `Conflict` or `Absent`.
    WriteStatus(Target, Status),
    /// Sets the annotation [`keys::STOP`](crate::keys::STOP). A pod also gets a deadline that has
    /// passed, so its kubelet ends it and keeps its output. Gives `Done`, `Conflict` or `Absent`.
    Stop(Target, Stop),
    /// Replaces the finalizers. Gives `Done`, `Conflict` or `Absent`.
    SetFinalizers(Target, Vec<String>),
    /// Deletes with background propagation and, for a pod, perhaps a grace period in seconds.
    /// Gives `Absent`, `Done` if the object lingers, or `Conflict`.
    Delete(Target, Option<u32>),
    /// Reads whatever has the target's name, past any cache. Gives `Done` or `Absent`.
    Get(Target),
    /// Lists a BenchmarkJob's Jobs and pods, past any cache. Gives `Surveyed`.
    Survey(Survey),
    /// Reads and parses a container's output. Gives `Output`, or `Absent` if that is gone.
    ReadOutput(Box<OutputRequest>),
    /// Asks a metrics provider. Gives `Answered`.
    Query(Box<Query>),
    /// Gives `Seen`.
    Look(Box<Look>),
    /// Creates a Kubernetes Event, unless it exists. Gives `Accepted`.
    Announce(Box<Notice>),
    /// Tells a webhook. Gives `Accepted`.
    Post(Box<Post>),
}

impl Action {
    /// The kind, namespace and name of the object that it creates.
    pub fn creates(&self) -> Option<(Kind, &str, &str)> {
        Some(match self {
            Self::CreateRun(new) => (Kind::Run, &new.namespace, &new.name),
            Self::CreateBenchmarkJob(new) => (Kind::BenchmarkJob, &new.namespace, &new.name),
            Self::CreateJob(new) => (Kind::Job, &new.namespace, &new.name),
            Self::CreateAnalysis(new) => (Kind::Analysis, &new.namespace, &new.name),
            Self::CreateProfile(new) => (Kind::Profile, &new.namespace, &new.name),
            Self::CreateLock(new) => (Kind::Lease, &new.namespace, &new.name),
            _ => return None,
        })
    }

    /// The namespace that it concerns.
    pub fn namespace(&self) -> &str {
        let created = self.creates().map(|(_, namespace, _)| namespace);
        match self {
            Self::Survey(survey) => &survey.namespace,
            Self::ReadOutput(request) => &request.pod.namespace,
            Self::Query(query) => &query.namespace,
            Self::CreateCustom(new) => &new.namespace,
            Self::DeleteCustom(_, target) => &target.namespace,
            Self::Look(look) => &look.namespace,
            Self::Announce(notice) => &notice.subject.namespace,
            Self::Post(post) => &post.namespace,
            _ => created
                .or(self.target().map(|target| target.namespace.as_str()))
                .unwrap_or_default(),
        }
    }

    /// The existing object that it writes or reads.
    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::WriteStatus(target, _)
            | Self::Stop(target, _)
            | Self::SetFinalizers(target, _)
            | Self::Mark(target, _)
            | Self::Delete(target, _)
            | Self::Get(target) => Some(target),
            _ => None,
        }
    }
}

/// A line for `kubectl describe`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    /// What it is about.
    pub subject: Target,
    /// The Event's name, which keeps a repeat from showing twice.
    pub name: String,
    /// Whether it is bad news.
    pub warning: bool,
    /// Its reason and message.
    pub cause: Cause,
}

/// A message for a webhook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Post {
    /// The Run's namespace.
    pub namespace: String,
    /// The Secret that holds the URL.
    pub secret_name: String,
    /// Certificates to trust in place of the system's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca_bundle: Option<String>,
    /// The Run's UID. It is the idempotency key.
    pub uid: Uid,
    /// The Run's name.
    pub run: String,
    /// Its Scenario's name.
    pub scenario: Option<String>,
    /// Its phase.
    pub phase: Phase,
    /// Why it failed or was cancelled.
    pub reason: Option<Reason>,
    /// Its verdict.
    pub verdict: Option<Verdict>,
    /// Whether an objective found a regression.
    pub regressed: bool,
    /// How it ended, for a person. A verdict in it quotes nothing, unless `include_output` is set.
    pub message: String,
    /// Whether to post what the message quotes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub include_output: bool,
}

/// Why an owner stops its child.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Stop {
    /// The Scenario was edited.
    Superseded,
    /// The schedule's next slot has come.
    Replaced,
    /// The work is no longer wanted.
    Cancelled,
    /// A service has served its purpose.
    Released,
}

impl Stop {
    /// The annotation's value.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Superseded => "Superseded",
            Self::Replaced => "Replaced",
            Self::Cancelled => "Cancelled",
            Self::Released => "Released",
        }
    }

    /// What an annotation's value means. Any other text cancels.
    pub fn from_annotation(value: &str) -> Self {
        let known = [Self::Superseded, Self::Replaced, Self::Released];
        known
            .into_iter()
            .find(|stop| stop.as_str() == value)
            .unwrap_or(Self::Cancelled)
    }
}

/// A direct read of all that carries one BenchmarkJob's UID in [`OWNER_UID`](crate::keys::OWNER_UID).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Survey {
    /// Its namespace.
    pub namespace: String,
    /// The BenchmarkJob.
    pub owner: Uid,
    /// What the machine wants to confirm. Backends ignore it.
    pub doubt: String,
}

/// The output to read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutputRequest {
    /// The pod. Its version is no precondition.
    pub pod: Target,
    /// The container.
    pub container: String,
    /// How to parse it. Without a parser only its end is wanted.
    pub results: Results,
}
