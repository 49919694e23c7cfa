//! The objects that the machine creates, and their manifests.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{AgentTask, CustomObject, Kind, Owner, PodTemplate, is_default};

/// An object to create.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "New_{S}")]
pub struct New<S> {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Its finalizers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    /// Its controlling owner.
    pub owner: Option<Owner>,
    /// Its spec.
    pub spec: S,
}

impl<S: Serialize> New<S> {
    /// The manifest to send to the API server.
    pub fn manifest(&self, kind: Kind) -> Value {
        let mut manifest = json!({
            "apiVersion": kind.api_version(),
            "kind": kind,
            "metadata": {
                "namespace": self.namespace,
                "name": self.name,
                "labels": self.labels,
            },
            "spec": self.spec,
        });
        if let Some(owner) = &self.owner {
            let mut reference = owner.to_reference();
            // Blocking needs a permission on the owner, which we have only for our own kinds.
            reference["blockOwnerDeletion"] = owner.kind.is_ours().into();
            manifest["metadata"]["ownerReferences"] = json!([reference]);
        }
        if !self.finalizers.is_empty() {
            manifest["metadata"]["finalizers"] = json!(self.finalizers);
        }
        manifest
    }
}

impl New<JobSpec> {
    /// The manifest to send to the API server, once the backend has added the agent to it.
    pub fn job_manifest(&self) -> Value {
        let mut manifest = self.manifest(Kind::Job);
        if let Some(spec) = manifest["spec"].as_object_mut() {
            spec.remove("agent");
        }
        let pod = manifest.pointer_mut("/spec/template/spec");
        if let Some(pod) = pod.and_then(Value::as_object_mut) {
            let grace = pod.entry("terminationGracePeriodSeconds");
            grace.or_insert(JobSpec::GRACE_SECONDS.into());
        }
        manifest
    }
}

impl New<CustomObject> {
    /// The manifest to send to the API server.
    pub fn custom_manifest(&self) -> Value {
        let mut manifest = Value::Object(self.spec.manifest.clone());
        let mut metadata = self.manifest(Kind::Job)["metadata"].take();
        if let Some(annotations) = manifest["metadata"].get("annotations") {
            metadata["annotations"] = annotations.clone();
        }
        manifest["metadata"] = metadata;
        manifest
    }
}

/// The spec of a `batch/v1` Job, as Kubernetes names its fields, and the task of its pods' agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobSpec {
    /// 0, since the machine does the retrying. With `backoffLimitPerIndex`, the number of indexes.
    pub backoff_limit: u32,
    /// 0 if a pod may fail after its measurement, so that its failure does not end the other pods.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backoff_limit_per_index: Option<u32>,
    /// Set for a step of several pods.
    #[serde(default, skip_serializing_if = "is_default")]
    pub completions: Option<u32>,
    /// Set for a step of several pods.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parallelism: Option<u32>,
    /// `Indexed` for a step of several pods.
    #[serde(default, skip_serializing_if = "is_default")]
    pub completion_mode: Option<String>,
    /// The pod template, with its parameters filled in and our labels added.
    pub template: PodTemplate,
    /// Set if the measured container needs the agent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Option<Box<AgentTask>>,
}

impl JobSpec {
    /// The default `terminationGracePeriodSeconds`. It is set in the pod template because
    /// Kubernetes often deletes the pods before we do, and a kubelet does not shorten a grace
    /// period that has begun.
    pub const GRACE_SECONDS: u32 = 2;
}
