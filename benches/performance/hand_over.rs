//! Measures the time from the end of a step's pod to the creation of the next step's Job.

use std::time::Instant;

use http::Method;
use serde_json::{Value, json};

use crate::api::Api;
use crate::fake_node::FakeNode;
use crate::model::pod_template;
use crate::release::binaries;
use crate::scenario::{self, ScenarioShape, succeeded};
use crate::table::{print_pair, print_row};
use crate::test_cluster::TestCluster;

const SERIAL_SHAPE: ScenarioShape = ScenarioShape {
    steps: 10,
    repetitions: 50,
    parallelism: 1,
};
const BUSY_SHAPE: ScenarioShape = ScenarioShape {
    steps: 1,
    repetitions: 10_000,
    parallelism: 4,
};
const BARE_CREATES: usize = 300;

pub(crate) async fn measure() {
    let [ours, released] = binaries();
    let before = {
        let cluster = TestCluster::start(released).await;
        let _controller = cluster.controller(released, &cluster.path("log")).await;
        hand_overs(
            &cluster.api,
            &mut FakeNode::start(&cluster.api).await,
            "quiet",
        )
        .await
    };
    let cluster = TestCluster::start(ours).await;
    let bare = percentile(bare_creates(&cluster.api).await, 50);
    let _controller = cluster.controller(ours, &cluster.path("log")).await;
    let mut node = FakeNode::start(&cluster.api).await;
    let times = [hand_overs(&cluster.api, &mut node, "quiet").await, before];
    let at = |percent| times.clone().map(|it| percentile(it, percent));
    let note = format!("a bare create of a Job: {bare:.1}");
    print_pair(
        "From one step's end to the next one's Job, median, ms",
        at(50),
        note,
    );
    print_pair("The same, 99th percentile, ms", at(99), "");

    scenario::run(&cluster.api, &[BUSY_SHAPE.manifest("large")], |it| {
        it == "Running"
    })
    .await;
    let busy = percentile(hand_overs(&cluster.api, &mut node, "busy").await, 50);
    let large = cluster
        .api
        .send(Method::GET, "scenarios/large", &Value::Null);
    assert_eq!(large.await["status"]["phase"], "Running");
    print_row(
        "The median beside a Run of 10,000, ms",
        busy,
        format!("that Run has {} jobs at once", BUSY_SHAPE.parallelism),
    );
}

/// Runs a Scenario called `name`, and returns the gaps between its Jobs in milliseconds.
async fn hand_overs(api: &Api, node: &mut FakeNode, name: &str) -> Vec<f64> {
    scenario::run(api, &[SERIAL_SHAPE.manifest(name)], succeeded).await;
    let mut ended_jobs = node.ended_jobs(0).await;
    ended_jobs.retain(|job| job.name.starts_with(name));
    ended_jobs.sort_by_key(|job| job.created);
    let gaps = ended_jobs
        .windows(2)
        .map(|pair| pair[1].created - pair[0].ended);
    gaps.map(|gap| gap.as_secs_f64() * 1000.0).collect()
}

/// Creates Jobs like the controller's, one after another. Returns the milliseconds that each took.
async fn bare_creates(api: &Api) -> Vec<f64> {
    let mut job =
        json!({"metadata": {"generateName": "bare-"}, "spec": {"template": pod_template()}});
    job["spec"]["template"]["spec"]["restartPolicy"] = json!("Never");
    let mut times = Vec::new();
    for _ in 0..BARE_CREATES {
        let began = Instant::now();
        api.create("jobs", &job).await;
        times.push(began.elapsed().as_secs_f64() * 1000.0);
    }
    let options = json!({"propagationPolicy": "Background"});
    api.send(Method::DELETE, "jobs", &options).await;
    times
}

fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() * percent / 100]
}
