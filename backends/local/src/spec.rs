//! The fields of a pod template that a local run uses.

use std::collections::BTreeMap;

use benchfold_events::{FieldError, FieldPath, PodTemplate, decode};
use serde::Deserialize;
use serde_json::Value;

use crate::executor::{Isolation, PullPolicy};
use crate::quantity::Quantity;

/// The fields of a pod or a container that mean nothing to a process.
const CONTAINER_FIELDS: [&str; 4] = ["image", "imagePullPolicy", "resources", "securityContext"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Template {
    pub(crate) metadata: Metadata,
    pub(crate) spec: PodSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodSpec {
    pub(crate) init_containers: Vec<ContainerSpec>,
    pub(crate) containers: Vec<ContainerSpec>,
    pub(crate) volumes: Vec<Volume>,
    pub(crate) termination_grace_period_seconds: Option<u32>,
    pub(crate) security_context: SecurityContext,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ContainerSpec {
    pub(crate) name: String,
    pub(crate) image: Option<String>,
    pub(crate) image_pull_policy: PullPolicy,
    pub(crate) resources: Resources,
    pub(crate) security_context: SecurityContext,
    pub(crate) command: Vec<String>,
    pub(crate) args: Vec<String>,
    pub(crate) env: Vec<EnvVar>,
    pub(crate) working_dir: String,
    pub(crate) volume_mounts: Vec<VolumeMount>,
    pub(crate) ports: Vec<ContainerPort>,
    pub(crate) startup_probe: Option<Probe>,
    pub(crate) readiness_probe: Option<Probe>,
    pub(crate) restart_policy: String,
    pub(crate) termination_message_path: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Resources {
    pub(crate) limits: ResourceLimits,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct ResourceLimits {
    pub(crate) cpu: Option<Quantity>,
    pub(crate) memory: Option<Quantity>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SecurityContext {
    pub(crate) run_as_user: Option<u32>,
    pub(crate) run_as_group: Option<u32>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EnvVar {
    pub(crate) name: String,
    pub(crate) value: String,
    pub(crate) value_from: Option<EnvVarSource>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EnvVarSource {
    pub(crate) field_ref: Option<FieldRef>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FieldRef {
    pub(crate) field_path: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Volume {
    pub(crate) name: String,
    pub(crate) empty_dir: EmptyDir,
    pub(crate) persistent_volume_claim: Option<ClaimVolume>,
    pub(crate) config_map: Option<ConfigMapVolume>,
    pub(crate) host_path: Option<HostPathVolume>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct HostPathVolume {
    pub(crate) path: String,
    pub(crate) r#type: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ClaimVolume {
    pub(crate) claim_name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ConfigMapVolume {
    pub(crate) name: String,
    pub(crate) items: Vec<KeyToPath>,
    pub(crate) default_mode: Option<u32>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct KeyToPath {
    pub(crate) key: String,
    pub(crate) path: String,
    pub(crate) mode: Option<u32>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct EmptyDir {
    pub(crate) medium: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VolumeMount {
    pub(crate) name: String,
    pub(crate) mount_path: String,
    pub(crate) sub_path: String,
    pub(crate) sub_path_expr: String,
    pub(crate) read_only: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ContainerPort {
    name: String,
    container_port: u16,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Probe {
    pub(crate) exec: Option<ExecAction>,
    pub(crate) tcp_socket: Option<Endpoint>,
    pub(crate) http_get: Option<Endpoint>,
    pub(crate) initial_delay_seconds: u32,
    pub(crate) period_seconds: u32,
    pub(crate) timeout_seconds: u32,
    pub(crate) success_threshold: u32,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct ExecAction {
    pub(crate) command: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Endpoint {
    pub(crate) host: String,
    /// A number, or the name of one of the container's ports.
    port: Value,
    pub(crate) scheme: String,
    pub(crate) path: String,
    pub(crate) http_headers: Vec<HttpHeader>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct HttpHeader {
    pub(crate) name: String,
    pub(crate) value: String,
}

impl Template {
    /// Leaves out what has no effect under this isolation.
    pub(crate) fn decode(
        template: &PodTemplate,
        isolation: Isolation,
        path: &FieldPath,
    ) -> Result<Self, FieldError> {
        let mut template = without_nulls(template);
        let pod = template.get_mut("spec").and_then(Value::as_object_mut);
        if let Some(pod) = pod.filter(|_| isolation == Isolation::Processes) {
            let is_used = |field: &String, _: &mut Value| !CONTAINER_FIELDS.contains(&&**field);
            pod.retain(is_used);
            let lists = pod.values_mut().filter_map(Value::as_array_mut).flatten();
            (lists.filter_map(Value::as_object_mut)).for_each(|it| it.retain(is_used));
        }
        decode(&template, path)
    }
}

/// To Kubernetes, a field that is null is not there.
pub(crate) fn without_nulls(template: &PodTemplate) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| !field.is_null());
                fields.values_mut().for_each(prune);
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    let mut value = Value::Object(template.fields());
    prune(&mut value);
    value
}

impl Volume {
    /// The name of the claim or ConfigMap that it shows.
    pub(crate) fn object(&self) -> Option<&str> {
        let claim = self.persistent_volume_claim.as_ref();
        (claim.map(|it| &*it.claim_name)).or(self.config_map.as_ref().map(|it| &*it.name))
    }
}

impl PodSpec {
    /// The init containers and the others, in start order.
    pub(crate) fn all_containers(&self) -> impl Iterator<Item = &ContainerSpec> {
        self.init_containers.iter().chain(&self.containers)
    }

    /// The pod's own ports that its probes connect to.
    pub(crate) fn probed_ports(&self) -> impl Iterator<Item = u16> {
        self.all_containers().flat_map(|container| {
            let endpoints = container.probes().filter_map(Probe::endpoint);
            let own = endpoints.filter(|endpoint| endpoint.host.is_empty());
            own.filter_map(|endpoint| container.port(endpoint))
        })
    }
}

impl ContainerSpec {
    pub(crate) fn probes(&self) -> impl Iterator<Item = &Probe> {
        self.startup_probe.iter().chain(&self.readiness_probe)
    }

    pub(crate) fn port(&self, endpoint: &Endpoint) -> Option<u16> {
        match &endpoint.port {
            Value::String(name) => {
                let port = self.ports.iter().find(|port| port.name == *name);
                port.map(|port| port.container_port)
            }
            number => number.as_u64()?.try_into().ok(),
        }
    }
}

impl Probe {
    pub(crate) fn endpoint(&self) -> Option<&Endpoint> {
        self.tcp_socket.as_ref().or(self.http_get.as_ref())
    }
}
