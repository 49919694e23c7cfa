//! What a node tells of its machine, for the results store and for verdicts.

use std::collections::BTreeMap;

use benchfold_events::json::text;
use benchfold_events::{EnvironmentKey, Kind};
use serde_json::Value;

use crate::Cluster;
use crate::api::{Api, ApiResult, ErrorKind, ResourceUrl};

/// Node Feature Discovery's labels. A Node itself does not tell its CPU.
const CPU_LABELS: [&str; 3] = ["vendor_id", "family", "id"];

/// What a Node tells of its machine.
#[derive(Clone, Debug, Default)]
pub struct NodeFacts {
    /// Its kernel, instance type and CPU model, as far as they are known.
    pub environment: BTreeMap<EnvironmentKey, String>,
    /// The id of its current boot.
    pub boot_id: String,
}

impl Cluster {
    /// Reads a node. `None` if it is gone, or we may not read nodes; an error is worth a retry.
    pub fn node_facts(&self, name: &str) -> Result<Option<NodeFacts>, String> {
        let node = self.runtime.block_on(read_node(&self.api, name));
        let node = node.map_err(|error| format!("cannot read node {name}: {error}"))?;
        Ok(node.map(|node| NodeFacts {
            environment: environment(&node),
            boot_id: text(&node["status"]["nodeInfo"]["bootID"]).to_owned(),
        }))
    }
}

/// What makes two nodes the same kind of machine, in words. `None` as for [`Cluster::node_facts`].
pub(crate) async fn node_kind(api: &Api, name: &str) -> ApiResult<Option<String>> {
    Ok(read_node(api, name).await?.map(|node| {
        let (status, mut facts) = (&node["status"], environment(&node));
        let mut fact = |key, label: &str| facts.remove(&key).map(|it| format!("{label}{it}"));
        let parts = [
            fact(EnvironmentKey::InstanceType, ""),
            status["nodeInfo"]["architecture"]
                .as_str()
                .map(str::to_owned),
            status["capacity"]["cpu"]
                .as_str()
                .map(|it| format!("{it} CPUs")),
            fact(EnvironmentKey::Cpu, ""),
            fact(EnvironmentKey::Kernel, "kernel "),
        ];
        let known = parts.into_iter().flatten().filter(|it| !it.is_empty());
        Vec::from_iter(known).join(", ")
    }))
}

async fn read_node(api: &Api, name: &str) -> ApiResult<Option<Value>> {
    match api
        .get(&ResourceUrl::of_kind(Kind::Node, None).named(name))
        .await
    {
        Err(error) if error.kind == ErrorKind::Unknown => Err(error),
        answer => Ok(answer.ok()),
    }
}

fn environment(node: &Value) -> BTreeMap<EnvironmentKey, String> {
    let (labels, info) = (&node["metadata"]["labels"], &node["status"]["nodeInfo"]);
    let cpu =
        CPU_LABELS.map(|it| text(&labels[format!("feature.node.kubernetes.io/cpu-model.{it}")]));
    let facts = [
        (
            EnvironmentKey::Kernel,
            text(&info["kernelVersion"]).to_owned(),
        ),
        (
            EnvironmentKey::InstanceType,
            text(&labels["node.kubernetes.io/instance-type"]).to_owned(),
        ),
        (EnvironmentKey::Cpu, cpu.join(" ").trim().to_owned()),
    ];
    facts.into_iter().filter(|(_, it)| !it.is_empty()).collect()
}
