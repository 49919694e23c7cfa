//! Measures the controller's memory, and its CPU time and writes when idle.

use std::time::Duration;

use benchfold_events::keys;
use futures::StreamExt;
use serde_json::json;

use crate::fake_node::FakeNode;
use crate::model::pod_template;
use crate::table::Target::AtMost;
use crate::table::print_row;
use crate::test_cluster::TestCluster;

const JOBS: usize = 10_000;
const MAX_RUNNING: usize = 200;
const IDLE_TIME: Duration = Duration::from_secs(60);

pub(crate) async fn measure() {
    let cluster = TestCluster::start().await;
    let manager = cluster.controller_manager_mib().await;
    let controller = cluster.controller(&cluster.path("log")).await;
    let note = format!("kube-controller-manager: {manager:.0}");
    let idle = controller.resident_mib();
    print_row("Memory when idle, MiB", idle, AtMost(25.0), note);

    run_standalone_jobs(&cluster).await;
    let writes = || cluster.writes().iter().filter(|it| *it != "leases").count();
    let (written, used) = (writes(), controller.cpu_seconds());
    tokio::time::sleep(IDLE_TIME).await;
    let percent = (controller.cpu_seconds() - used) / IDLE_TIME.as_secs_f64() * 100.0;
    let note = "a minute, with 10,000 BenchmarkJobs";
    print_row("Processor at rest, % of a core", percent, AtMost(0.1), note);
    let at_rest = (writes() - written) as f64;
    print_row(
        "Writes at rest, but for the Lease",
        at_rest,
        AtMost(0.0),
        note,
    );

    let (resident, peak) = (controller.resident_mib(), controller.peak_mib().unwrap());
    drop(controller);
    let again = cluster
        .controller(&cluster.path("log"))
        .await
        .resident_mib();
    let manager = cluster.controller_manager_mib().await;
    print_row(
        "Memory with 10,000 BenchmarkJobs, Jobs and pods, MiB",
        resident,
        AtMost(100.0),
        format!(
            "at most {peak:.0}; {again:.0} after a restart; kube-controller-manager: {manager:.0}"
        ),
    );
}

/// A Run would delete most of its Jobs and pods. Those of a standalone BenchmarkJob stay.
async fn run_standalone_jobs(cluster: &TestCluster) {
    let mut node = FakeNode::start(&cluster.api).await;
    let mut changes = cluster.api.watch("benchmarkjobs").await;
    let job = json!({
        "apiVersion": keys::API_VERSION,
        "kind": "BenchmarkJob",
        "metadata": {"generateName": "lone-benchmark-"},
        "spec": {"parameters": {"threads": 4}, "template": pod_template()},
    });
    let (mut created, mut finished) = (0, 0);
    while finished < JOBS {
        if created < JOBS.min(finished + MAX_RUNNING) {
            cluster.api.create("benchmarkjobs", &job).await;
            created += 1;
        } else {
            let status = &changes.next().await.unwrap().1["status"];
            assert_ne!(status["phase"], "Failed", "{status}");
            finished += usize::from(status["phase"] == "Succeeded");
        }
    }
    node.ended_jobs(JOBS).await;
}
