//! Measures the controller's memory, and its CPU time and writes when idle.

use std::time::Duration;

use benchfold_events::keys;
use futures::StreamExt;
use serde_json::json;

use crate::fake_node::FakeNode;
use crate::model::pod_template;
use crate::process::Process;
use crate::release::binaries;
use crate::table::{print_pair, print_row};
use crate::test_cluster::TestCluster;

const JOBS: usize = 10_000;
const MAX_RUNNING: usize = 200;
const IDLE_TIME: Duration = Duration::from_secs(60);

pub(crate) async fn measure() {
    let [ours, released] = binaries();
    let cluster = TestCluster::start(ours).await;
    let (log, old_log) = (cluster.path("log"), cluster.path("old-log"));
    let manager = cluster.controller_manager_mib().await;
    let sizes = |it: &Process| [it.resident_mib(), it.private_mib()];
    let before = sizes(&cluster.controller(released, &old_log).await);
    let controller = cluster.controller(ours, &log).await;
    let now = sizes(&controller);
    let note = format!(
        "{:.1} and {:.1} without the program's pages; kube-controller-manager: {manager:.0}",
        now[1], before[1]
    );
    print_pair(
        "Memory when idle, with no store, MiB",
        [now[0], before[0]],
        note,
    );

    run_standalone_jobs(&cluster).await;
    let writes = || cluster.writes().iter().filter(|it| *it != "leases").count();
    let (written, used) = (writes(), controller.cpu_seconds());
    tokio::time::sleep(IDLE_TIME).await;
    let percent = (controller.cpu_seconds() - used) / IDLE_TIME.as_secs_f64() * 100.0;
    let note = format!(
        "a minute, with 10,000 BenchmarkJobs; {} writes but for the Lease",
        writes() - written
    );
    print_row("Processor at rest, % of a core", percent, note);

    let (resident, peak) = (controller.resident_mib(), controller.peak_mib().unwrap());
    drop(controller);
    let manager = cluster.controller_manager_mib().await;
    let note = format!("at most {peak:.0}; kube-controller-manager: {manager:.0}");
    print_row(
        "Memory with 10,000 BenchmarkJobs, Jobs and pods, MiB",
        resident,
        note,
    );

    let restart = async |binary, log| {
        let controller = cluster.controller(binary, log).await;
        (controller.resident_mib(), controller.peak_mib().unwrap())
    };
    let (now, peak) = restart(ours, &log).await;
    // The release's first start only gives its log the objects.
    restart(released, &old_log).await;
    let (before, old_peak) = restart(released, &old_log).await;
    let note = format!("at most {peak:.0} and {old_peak:.0}");
    print_pair("The same just after a restart, MiB", [now, before], note);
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
