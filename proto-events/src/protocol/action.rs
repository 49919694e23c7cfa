//! The actions that the machine asks a backend to carry out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::{
    AlertPost, AnalysisSpec, BenchmarkJobSpec, Cause, CustomKind, CustomObject, JobSpec, Kind, New,
    NodePatch, Phase, ProbeRequest, ProfileSpec, Query, Reason, Results, RunSpec, Status,
    StoreRequest, Target, Time, Uid, Verdict, is_default,
};

/// One request to the cluster. Any may repeat or arrive late, and any may be answered with
/// [`Refused`](crate::Outcome::Refused) or [`Unknown`](crate::Outcome::Unknown).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    /// Creates the object. Gives `Done` or `Exists`.
    CreateRun(Box<New<RunSpec>>),
    /// Creates the object. Gives `Done` or `Exists`.
    CreateBenchmarkJob(Box<New<BenchmarkJobSpec>>),
    /// Creates the object. Gives `Done` or `Exists`.
    CreateJob(Box<New<JobSpec>>),
    /// Creates the object. Gives `Done` or `Exists`.
    CreateAnalysis(Box<New<AnalysisSpec>>),
    /// Creates the object. Gives `Done` or `Exists`.
    CreateProfile(Box<New<ProfileSpec>>),
    /// Creates a Lease whose holder has this identity. Gives `Done` or `Exists`.
    CreateLock(Box<New<String>>),
    /// Creates a custom resource. Gives `Done` or `Exists`, with the object's metadata in the form
    /// of a Job.
    CreateCustom(Box<New<CustomObject>>),
    /// Deletes a custom resource, with foreground propagation and whatever its version. The
    /// target's `kind` is ignored. Gives `Accepted`, `Absent` or `Conflict`.
    DeleteCustom(Box<CustomKind>, Target),
    /// Sets or removes a node's tuning labels. Gives `Done`, `Conflict` or `Absent`.
    Mark(Target, Box<NodePatch>),
    /// Replaces a whole status. Gives `Done`, `Conflict` or `Absent`.
    WriteStatus(Target, Status),
    /// Sets the annotation [`keys::STOP`](crate::keys::STOP). A pod also gets a deadline that has
    /// passed, so its kubelet ends it and keeps its output. Gives `Done`, `Conflict` or `Absent`.
    Stop(Target, StopReason),
    /// Replaces the finalizers. Gives `Done`, `Conflict` or `Absent`.
    SetFinalizers(Target, Vec<String>),
    /// Deletes with background propagation and, for a pod, an optional grace period in seconds.
    /// A Job goes whatever its version, since Kubernetes writes its status just as it is deleted.
    /// Gives `Absent`, `Done` if the object is still terminating, or `Conflict`.
    Delete(Target, Option<u32>),
    /// Reads the object with the target's name from the API server, bypassing any cache. Gives
    /// `Done` or `Absent`.
    Get(Target),
    /// Lists a BenchmarkJob's Jobs and pods from the API server, bypassing any cache. Gives
    /// `Surveyed`.
    Survey(ListRequest),
    /// Reads and parses a container's output. Gives `Output`, or `Absent` if that is gone.
    ReadOutput(Box<OutputRequest>),
    /// Sets a pod's annotation [`keys::START_AT`](crate::keys::START_AT). Gives `Done`, `Conflict`
    /// or `Absent`.
    StartAt(Target, Time),
    /// Copies the output and files of an attempt's pods to the artifact storage. Gives `Saved`.
    SaveArtifacts(Box<ArtifactRequest>),
    /// Asks a metrics provider. Gives `Answered`.
    Query(Box<Query>),
    /// Reads objects that are not watched, such as a trigger's source. Gives `Seen`.
    Look(Box<ProbeRequest>),
    /// Creates a Kubernetes Event, unless it exists. Gives `Accepted`.
    Announce(Box<KubernetesEvent>),
    /// Posts a notification to a webhook. Gives `Accepted`.
    Post(Box<WebhookRequest>),
    /// Posts an alert to a webhook. Gives `Accepted`.
    PostAlert(Box<AlertPost>),
    /// Writes to the results store, or reads it.
    Store(Box<StoreRequest>),
}

impl Action {
    /// Whether it concerns the results store or its alerts. An object has one such at a time.
    pub fn is_of_history(&self) -> bool {
        matches!(self, Self::Store(_) | Self::PostAlert(_))
    }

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
            Self::Survey(request) => &request.namespace,
            Self::ReadOutput(request) => &request.pod.namespace,
            Self::SaveArtifacts(request) => &request.attempt.namespace,
            Self::Query(query) => &query.namespace,
            Self::CreateCustom(new) => &new.namespace,
            Self::DeleteCustom(_, target) => &target.namespace,
            Self::Look(request) => &request.namespace,
            Self::Announce(event) => &event.subject.namespace,
            Self::Post(post) => &post.namespace,
            Self::PostAlert(post) => &post.namespace,
            _ => created
                .or(self.target().map(|target| target.namespace.as_str()))
                .unwrap_or_default(),
        }
    }

    /// Whether it takes effect only at its target's version, and not just on its UID.
    pub fn requires_version(&self) -> bool {
        match self {
            Self::Delete(target, _) => target.kind != Kind::Job,
            Self::Get(_) => false,
            _ => self.target().is_some(),
        }
    }

    /// The existing object that it writes or reads.
    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::WriteStatus(target, _)
            | Self::Stop(target, _)
            | Self::StartAt(target, _)
            | Self::SetFinalizers(target, _)
            | Self::Mark(target, _)
            | Self::Delete(target, _)
            | Self::Get(target) => Some(target),
            _ => None,
        }
    }
}

/// A Kubernetes Event to create, as `kubectl describe` shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KubernetesEvent {
    /// The object that it is about.
    pub subject: Target,
    /// The Event's name, which keeps a repeat from showing twice.
    pub name: String,
    /// Whether its type is Warning, rather than Normal.
    pub warning: bool,
    /// Its reason and message.
    pub cause: Cause,
}

/// A notification of a finished Run, to post to a webhook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WebhookRequest {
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
    /// How the Run ended, as a human-readable message. A verdict in it quotes nothing from the Run,
    /// unless `include_output` is set.
    pub message: String,
    /// Whether to also post the text that the message quotes, such as a step's output.
    #[serde(default, skip_serializing_if = "is_default")]
    pub include_output: bool,
}

/// Why an owner stops its child.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
pub enum StopReason {
    /// The Scenario was edited.
    Superseded,
    /// The schedule's next slot has come, or a later Run of the same branch.
    Replaced,
    /// The work is no longer wanted.
    Cancelled,
    /// A service step is no longer needed.
    Released,
    /// The command that waited for a Run has gone.
    Abandoned,
}

impl StopReason {
    /// The annotation's value.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Parses the annotation's value. Any unknown text means `Cancelled`.
    pub fn from_annotation(value: &str) -> Self {
        let known = [
            Self::Superseded,
            Self::Replaced,
            Self::Released,
            Self::Abandoned,
        ];
        let found = known.into_iter().find(|stop| stop.as_str() == value);
        found.unwrap_or(Self::Cancelled)
    }
}

/// A request to list the Jobs and pods whose label [`OWNER_UID`](crate::keys::OWNER_UID) names one
/// BenchmarkJob.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListRequest {
    /// Its namespace.
    pub namespace: String,
    /// The BenchmarkJob.
    pub owner: Uid,
    /// The conclusion that the machine wants this read to confirm, so that it can tell which
    /// question the reply answers. Backends ignore it.
    pub doubt: String,
}

/// A request to read and parse a container's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutputRequest {
    /// The pod. Its version is not a precondition.
    pub pod: Target,
    /// The container.
    pub container: String,
    /// How to parse the output. Without a parser, only its last part is read.
    pub results: Results,
    /// Whether the reply is to have [`Output::candidates`](crate::Output::candidates).
    #[serde(default, skip_serializing_if = "is_default")]
    pub candidates: bool,
    /// If the container has the agent: the UID of its BenchmarkJob, which marks the agent's lines.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Option<Uid>,
}

/// A request to keep what an attempt's pods wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ArtifactRequest {
    /// The attempt.
    pub attempt: AttemptInfo,
    /// The output of each pod, with the pod's number in the step.
    pub pods: Vec<(u32, OutputRequest)>,
}

/// Says whose artifacts these are, also when its Run is gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AttemptInfo {
    /// Its namespace.
    pub namespace: String,
    /// Its Run's name or, without one, its BenchmarkJob's.
    pub run: String,
    /// Its Job's name.
    pub job: String,
    /// Its number, from 1.
    pub number: u32,
    /// Its step, if it belongs to a Run.
    #[serde(skip_serializing_if = "is_default")]
    pub step: Option<String>,
    /// Its build, if the Scenario has builds.
    #[serde(skip_serializing_if = "is_default")]
    pub build: Option<String>,
    /// Its trial's number, from 1; 0 outside the trials.
    pub trial: u32,
    /// Why it failed. Absent if it succeeded.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<Reason>,
}
