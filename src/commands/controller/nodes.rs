//! Tells the results store about the nodes that a Run was measured on.

use std::collections::BTreeMap;
use std::sync::Arc;

use benchfold_agent::Facts;
use benchfold_events::{EnvironmentKey, RunRecord};
use benchfold_kubernetes::Cluster;
use benchfold_results::{Environment, RunContext};
use itertools::Itertools;

const MAX_REMEMBERED: usize = 10_000;

/// It remembers each node, as an autoscaler may remove one while the store is down.
pub(super) fn describer(
    cluster: Arc<Cluster>,
) -> impl FnMut(&RunRecord) -> Result<RunContext, String> {
    let mut seen = BTreeMap::<String, Environment>::new();
    move |record| {
        if seen.len() > MAX_REMEMBERED {
            seen.clear();
        }
        let mut context = RunContext::default();
        for name in record.results.iter().flat_map(|it| &it.nodes).unique() {
            if let Some(mut node) = cluster.node_facts(name)? {
                if boot_id() == Some(node.boot_id)
                    && let Some(cpu) = Facts::of_this_host().cpu
                {
                    node.environment.entry(EnvironmentKey::Cpu).or_insert(cpu);
                }
                seen.insert(name.clone(), node.environment);
            }
            context
                .nodes
                .extend(seen.get(name).map(|it| (name.clone(), it.clone())));
        }
        Ok(context)
    }
}

/// It is the same in every container of a node, and the node's status has it too.
fn boot_id() -> Option<String> {
    let id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id");
    Some(id.ok()?.trim().to_owned())
}
