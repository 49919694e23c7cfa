//! What the controller holds, and what it does at rest.

use std::time::Duration;

use benchfold_events::keys;
use futures::StreamExt;
use serde_json::json;

use crate::fake_node::Node;
use crate::model::pod_template;
use crate::table::Target::AtMost;
use crate::table::row;
use crate::test_cluster::Lab;

const JOBS: usize = 10_000;
const AT_ONCE: usize = 200;
const REST: Duration = Duration::from_secs(60);

pub(crate) async fn measure() {
    let lab = Lab::start().await;
    let manager = lab.controller_manager_mib().await;
    let controller = lab.controller(&lab.path("log")).await;
    let beside = format!("kube-controller-manager: {manager:.0}");
    let idle = controller.resident_mib();
    row("Memory when idle, MiB", idle, AtMost(25.0), beside);

    run_lone_jobs(&lab).await;
    let writes = || lab.writes().iter().filter(|it| *it != "leases").count();
    let (written, used) = (writes(), controller.cpu_seconds());
    tokio::time::sleep(REST).await;
    let percent = (controller.cpu_seconds() - used) / REST.as_secs_f64() * 100.0;
    let beside = "a minute, with 10,000 BenchmarkJobs";
    row(
        "Processor at rest, % of a core",
        percent,
        AtMost(0.1),
        beside,
    );
    let at_rest = (writes() - written) as f64;
    row(
        "Writes at rest, but for the Lease",
        at_rest,
        AtMost(0.0),
        beside,
    );

    let (resident, peak) = (controller.resident_mib(), controller.peak_mib().unwrap());
    drop(controller);
    let again = lab.controller(&lab.path("log")).await.resident_mib();
    let manager = lab.controller_manager_mib().await;
    row(
        "Memory with 10,000 BenchmarkJobs, Jobs and pods, MiB",
        resident,
        AtMost(100.0),
        format!(
            "at most {peak:.0}; {again:.0} after a restart; kube-controller-manager: {manager:.0}"
        ),
    );
}

/// A Run would delete most of its Jobs and pods. Those of a lone BenchmarkJob stay.
async fn run_lone_jobs(lab: &Lab) {
    let mut node = Node::start(&lab.api).await;
    let mut changes = lab.api.watch("benchmarkjobs").await;
    let job = json!({
        "apiVersion": keys::API_VERSION,
        "kind": "BenchmarkJob",
        "metadata": {"generateName": "lone-benchmark-"},
        "spec": {"parameters": {"threads": 4}, "template": pod_template()},
    });
    let (mut created, mut finished) = (0, 0);
    while finished < JOBS {
        if created < JOBS.min(finished + AT_ONCE) {
            lab.api.create("benchmarkjobs", &job).await;
            created += 1;
        } else {
            let status = &changes.next().await.unwrap().1["status"];
            assert_ne!(status["phase"], "Failed", "{status}");
            finished += usize::from(status["phase"] == "Succeeded");
        }
    }
    node.lives(JOBS).await;
}
