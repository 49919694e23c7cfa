//! Measures the controller's throughput and costs under load.

use std::time::Instant;

use benchfold_log::SledLog;

use crate::bare_client::RecordedWrites;
use crate::counts::{record_bytes, status_bytes};
use crate::fake_node::FakeNode;
use crate::scenario::{self, ScenarioShape, succeeded};
use crate::table::Target::{self, AtLeast, AtMost};
use crate::table::print_row;
use crate::test_cluster::TestCluster;

pub(crate) async fn many_scenarios() {
    let shape = ScenarioShape {
        steps: 5,
        repetitions: 1,
        parallelism: 1,
    };
    let scenarios = Vec::from_iter((0..200).map(|n| shape.manifest(&format!("s{n}"))));
    let jobs = scenarios.len() * shape.steps;

    let cluster = TestCluster::start().await;
    let controller = cluster.controller(&cluster.path("log")).await;
    let (mut node, began) = (FakeNode::start(&cluster.api).await, Instant::now());
    scenario::run(&cluster.api, &scenarios, succeeded).await;
    node.ended_jobs(jobs).await;
    let ours = jobs as f64 / began.elapsed().as_secs_f64();
    let cpu = controller.cpu_seconds();
    drop(controller);

    let log = SledLog::read(cluster.path("log")).unwrap();
    let recorded = RecordedWrites::from_log(&scenarios, &log);
    drop((node, cluster));
    let cluster = TestCluster::start().await;
    let (mut node, began) = (FakeNode::start(&cluster.api).await, Instant::now());
    recorded.replay(&cluster.api).await;
    node.ended_jobs(jobs).await;
    let bare = jobs as f64 / began.elapsed().as_secs_f64();
    print_row(
        "Jobs a second with 200 Scenarios at once, % of a bare client",
        ours / bare * 100.0,
        AtLeast(80.0),
        format!(
            "{ours:.1} and {bare:.1} a second; {:.0} ms of processor a job",
            cpu * 1000.0 / jobs as f64
        ),
    );
}

pub(crate) async fn large_runs() {
    let (small, large) = (large_run(1_000).await, large_run(10_000).await);
    let figures = [
        ("processor time", "s"),
        ("log bytes", "MB"),
        ("status bytes", "MB"),
    ];
    for ((what, unit), (small, large)) in figures.into_iter().zip(small.into_iter().zip(large)) {
        print_row(
            &format!("Ten times the jobs in a Run, times the {what}"),
            large / small,
            AtMost(12.0),
            format!("{small:.1} and {large:.1} {unit}"),
        );
    }
}

/// Returns the CPU seconds, and the megabytes of records and of statuses.
async fn large_run(jobs: usize) -> [f64; 3] {
    let shape = ScenarioShape {
        steps: 1,
        repetitions: jobs,
        parallelism: 16,
    };
    let cluster = TestCluster::start().await;
    let controller = cluster.controller(&cluster.path("log")).await;
    let (_node, began) = (FakeNode::start(&cluster.api).await, Instant::now());
    scenario::run(&cluster.api, &[shape.manifest("large")], succeeded).await;
    let (seconds, cpu) = (began.elapsed().as_secs_f64(), controller.cpu_seconds());
    drop(controller);
    let log = SledLog::read(cluster.path("log")).unwrap();
    if jobs == 1_000 {
        count_writes(&cluster, jobs as f64, seconds);
    } else {
        let (each, raw) = (
            log.bytes() as f64 / jobs as f64,
            record_bytes(&log) / jobs as f64,
        );
        let note = format!("a Run of 10,000; {:.0} before compression", raw / 1024.0);
        print_row(
            "Log on disk for a job, KiB",
            each / 1024.0,
            AtMost(4.0),
            note,
        );
    }
    [cpu, record_bytes(&log) / 1e6, status_bytes(&log) / 1e6]
}

fn count_writes(cluster: &TestCluster, jobs: f64, seconds: f64) {
    let writes = cluster.writes();
    let count = |resource| writes.iter().filter(|it| *it == resource).count() as f64;
    let (ours, theirs) = (count("benchmarkjobs") / jobs, count("jobs") / jobs);
    print_row(
        "Writes for a BenchmarkJob, in a Run of 1,000",
        ours + theirs + count("pods") / jobs,
        AtMost(5.0),
        format!("{ours:.2} to it, and {theirs:.2} to its Job"),
    );
    let (run, scenario) = (count("runs"), count("scenarios"));
    let note = format!("{run} and {scenario} in {seconds:.0} s, changes of phase included");
    let rate = run.max(scenario) / seconds;
    print_row(
        "Writes a second to its Run or Scenario",
        rate,
        Target::None,
        note,
    );
}
