//! Measures the controller's throughput and costs under load.

use std::time::Instant;

use benchfold_log::SledLog;

use crate::bare_client::RecordedWrites;
use crate::counts::{record_bytes, status_bytes};
use crate::fake_node::FakeNode;
use crate::process::BINARY;
use crate::release::binaries;
use crate::scenario::{self, ScenarioShape, succeeded};
use crate::table::{print_pair, print_row};
use crate::test_cluster::TestCluster;

pub(crate) async fn many_scenarios() {
    let [ours, released] = binaries();
    let both = [throughput(ours).await, throughput(released).await];
    let [now, before] = both
        .each_ref()
        .map(|it| format!("{:.1} of {:.1}", it.rate, it.bare_rate));
    print_pair(
        "Jobs a second with 200 Scenarios at once, % of a bare client",
        both.each_ref().map(|it| it.rate / it.bare_rate * 100.0),
        format!("{now}, and {before}"),
    );
    print_pair(
        "Processor time for each of those jobs, ms",
        both.map(|it| it.cpu_ms),
        "",
    );
}

struct Throughput {
    rate: f64,
    bare_rate: f64,
    cpu_ms: f64,
}

async fn throughput(binary: &str) -> Throughput {
    let shape = ScenarioShape {
        steps: 5,
        repetitions: 1,
        parallelism: 1,
    };
    let scenarios = Vec::from_iter((0..200).map(|n| shape.manifest(&format!("s{n}"))));
    let jobs = scenarios.len() * shape.steps;

    let cluster = TestCluster::start(binary).await;
    let controller = cluster.controller(binary, &cluster.path("log")).await;
    let (mut node, began) = (FakeNode::start(&cluster.api).await, Instant::now());
    scenario::run(&cluster.api, &scenarios, succeeded).await;
    node.ended_jobs(jobs).await;
    let rate = jobs as f64 / began.elapsed().as_secs_f64();
    let cpu_ms = controller.cpu_seconds() * 1000.0 / jobs as f64;
    drop(controller);

    let log = SledLog::read(cluster.path("log")).unwrap();
    let recorded = RecordedWrites::from_log(&scenarios, &log);
    drop((node, cluster));
    let cluster = TestCluster::start(binary).await;
    let (mut node, began) = (FakeNode::start(&cluster.api).await, Instant::now());
    recorded.replay(&cluster.api).await;
    node.ended_jobs(jobs).await;
    let bare_rate = jobs as f64 / began.elapsed().as_secs_f64();
    Throughput {
        rate,
        bare_rate,
        cpu_ms,
    }
}

pub(crate) async fn writes() {
    let [ours, released] = binaries();
    let both = [
        large_run(ours, 1_000).await,
        large_run(released, 1_000).await,
    ];
    let note = format!("{:.2} of them to its Job", both[0].job_writes);
    print_pair(
        "Writes for a BenchmarkJob, in a Run of 1,000",
        both.each_ref().map(|it| it.writes),
        note,
    );
    let rates = both.each_ref().map(|it| it.run_writes_per_second);
    print_pair(
        "Writes a second to its Run or Scenario",
        rates,
        "changes of phase included",
    );
}

pub(crate) async fn large_runs() {
    let (small, large) = (
        &large_run(BINARY, 1_000).await,
        &large_run(BINARY, 10_000).await,
    );
    let note = format!(
        "a Run of 10,000; {:.1} before compression",
        large.record_bytes / 1024e4
    );
    print_row(
        "Log on disk for a job, KiB",
        large.disk_bytes / 1024e4,
        note,
    );
    let ratio = |of: fn(&Costs) -> f64| of(large) / of(small);
    print_row(
        "Ten times the jobs in a Run, times the processor time",
        ratio(|it| it.cpu_seconds),
        format!(
            "{:.1} times the log's bytes, and {:.1} times the statuses'",
            ratio(|it| it.record_bytes),
            ratio(|it| it.status_bytes)
        ),
    );
}

struct Costs {
    cpu_seconds: f64,
    record_bytes: f64,
    status_bytes: f64,
    disk_bytes: f64,
    /// For each BenchmarkJob: to it, its Job and its pod, and to its Job alone.
    writes: f64,
    job_writes: f64,
    run_writes_per_second: f64,
}

async fn large_run(binary: &str, jobs: usize) -> Costs {
    let shape = ScenarioShape {
        steps: 1,
        repetitions: jobs,
        parallelism: 16,
    };
    let cluster = TestCluster::start(binary).await;
    let controller = cluster.controller(binary, &cluster.path("log")).await;
    let (_node, began) = (FakeNode::start(&cluster.api).await, Instant::now());
    scenario::run(&cluster.api, &[shape.manifest("large")], succeeded).await;
    let (seconds, cpu_seconds) = (began.elapsed().as_secs_f64(), controller.cpu_seconds());
    drop(controller);
    let (log, writes) = (
        SledLog::read(cluster.path("log")).unwrap(),
        cluster.writes(),
    );
    let count = |resource| writes.iter().filter(|it| *it == resource).count() as f64;
    Costs {
        cpu_seconds,
        record_bytes: record_bytes(&log),
        status_bytes: status_bytes(&log),
        disk_bytes: log.bytes() as f64,
        writes: (count("benchmarkjobs") + count("jobs") + count("pods")) / jobs as f64,
        job_writes: count("jobs") / jobs as f64,
        run_writes_per_second: count("runs").max(count("scenarios")) / seconds,
    }
}
