//! Jobs and pods, cut down to what the machine uses.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cause, Indexes, Meta, Time, Uid, is_default};

/// A `batch/v1` Job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Job {
    /// Its metadata.
    #[serde(skip_serializing_if = "is_default")]
    pub meta: Meta,
    /// `spec.suspend`.
    #[serde(skip_serializing_if = "is_default")]
    pub suspended: bool,
    /// `status.startTime`, which the Job controller sets anew on each resume.
    #[serde(skip_serializing_if = "is_default")]
    pub started: Option<Time>,
    /// Whether `status.ready` counts a pod. It is useful in a recording that has no pods.
    #[serde(skip_serializing_if = "is_default")]
    pub ready: bool,
    /// How it ended.
    #[serde(skip_serializing_if = "is_default")]
    pub end: Option<JobEnd>,
    /// When it ended, by the condition that says so.
    #[serde(skip_serializing_if = "is_default")]
    pub ended: Option<Time>,
    /// `status.failedIndexes`, of a Job that goes on after a pod has failed.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: Indexes,
    /// If this stands for a Service: its cluster IP.
    #[serde(skip_serializing_if = "is_default")]
    pub address: Option<String>,
    /// If this stands for a claim: why it is not bound, by its Events.
    #[serde(skip_serializing_if = "is_default")]
    pub unbound: Option<Unbound>,
}

/// Why a PersistentVolumeClaim is not bound.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Unbound {
    /// Its storage class binds a claim only once a pod uses it.
    WaitsForPod,
    /// Its volume is being made.
    Provisioning(Cause),
    /// No volume can be found or made for it.
    Failing(Cause),
}

/// How a Job ended, according to its conditions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum JobEnd {
    /// The condition `Complete` or `SuccessCriteriaMet` is true.
    Complete,
    /// The condition `Failed` or `FailureTarget` is true.
    Failed(Cause),
}

/// A pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Pod {
    /// Its metadata.
    #[serde(skip_serializing_if = "is_default")]
    pub meta: Meta,
    /// Its Job: its owner or, once orphaned, its label `batch.kubernetes.io/controller-uid`.
    #[serde(skip_serializing_if = "is_default")]
    pub job: Option<Uid>,
    /// Its completion index; 0 if its Job is not indexed.
    #[serde(skip_serializing_if = "is_default")]
    pub index: u32,
    /// `status.phase`.
    pub phase: PodPhase,
    /// `status.reason` and `status.message`, as when the kubelet evicts or refuses it.
    #[serde(skip_serializing_if = "is_default")]
    pub cause: Option<Cause>,
    /// Whether the kubelet evicted it for exceeding its own storage limit, rather than because of
    /// pressure on the node.
    #[serde(skip_serializing_if = "is_default")]
    pub over_storage_limit: bool,
    /// From the condition `PodScheduled`, while that is false.
    #[serde(skip_serializing_if = "is_default")]
    pub unscheduled: Option<Cause>,
    /// When the condition `PodScheduled` last changed; without it, `status.startTime`.
    #[serde(skip_serializing_if = "is_default")]
    pub scheduled: Option<Time>,
    /// Whether a container has been restarted. Its state then describes only its latest run.
    #[serde(skip_serializing_if = "is_default")]
    pub restarted: bool,
    /// From the condition `DisruptionTarget`, while that is true.
    #[serde(skip_serializing_if = "is_default")]
    pub disruption: Option<Cause>,
    /// Since when that condition is true.
    #[serde(skip_serializing_if = "is_default")]
    pub disrupted: Option<Time>,
    /// `spec.nodeName`.
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<String>,
    /// `status.podIP`.
    #[serde(skip_serializing_if = "is_default")]
    pub address: Option<String>,
    /// Whether the condition `Ready` is true.
    #[serde(skip_serializing_if = "is_default")]
    pub ready: bool,
    /// The containers that have a status, init containers first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<Container>,
    /// The first of `spec.containers`, unless that is also the first in `containers`. A kubelet
    /// sorts the statuses by name.
    #[serde(skip_serializing_if = "is_default")]
    pub first_container: Option<String>,
    /// Whether benchmark-operator has labelled it as a server, which its clients measure.
    #[serde(skip_serializing_if = "is_default")]
    pub server: bool,
    /// The names of the PersistentVolumeClaims that it mounts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<String>,
}

/// A pod's phase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PodPhase {
    /// Also stands for `Unknown`.
    #[default]
    Pending,
    /// A container has started.
    Running,
    /// All containers exited with 0.
    Succeeded,
    /// All containers have ended, and at least one failed.
    Failed,
}

/// A container of a pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Container {
    /// Its name.
    pub name: String,
    /// Whether it is an init container, which must succeed before the others start. A native
    /// sidecar does not count as one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub init: bool,
    /// Whether it is a native sidecar, which the kubelet restarts whenever it ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sidecar: bool,
    /// `imageID`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub image: String,
    /// The digest that its image's tag resolved to, unless the pod names the image by digest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: Option<ImageDigest>,
    /// Its state.
    pub state: ContainerState,
    /// `lastState`: how it ended before the kubelet restarted it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_exit: Option<Exit>,
}

/// The digest that an image's tag resolved to on a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ImageDigest {
    /// The image as the pod names it.
    pub image: String,
    /// Its digest, as in `sha256:…`.
    pub digest: String,
    /// Whether the image can be pulled by that digest. One that was loaded into the node cannot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pullable: bool,
}

/// A container's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ContainerState {
    /// Not started yet.
    Waiting(Cause),
    /// Running since then.
    Running(Time),
    /// Ended.
    Exited(Exit),
}

/// How a container ended. A kubelet's times are whole seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exit {
    /// Its exit code.
    pub code: i32,
    /// Such as `Completed`, `Error`, `OOMKilled` or `StartError`. The message is the runtime's,
    /// for a container that never ran; a termination message is output, and is not kept here.
    pub cause: Cause,
    /// When it started, if it did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub started: Option<Time>,
    /// When it ended, if that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finished: Option<Time>,
}

impl Pod {
    /// Whether none of its containers runs or ever will.
    pub fn has_stopped(&self) -> bool {
        let exited = |container: &Container| matches!(container.state, ContainerState::Exited(_));
        matches!(self.phase, PodPhase::Succeeded | PodPhase::Failed)
            || self.containers.iter().any(|container| !container.init)
                && self.containers.iter().all(exited)
    }
}
