//! The examples, with the real tools, and a Run whose status cannot hold its results.

use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};

use crate::Sandbox;

/// Runs an example, and gives the Run's status, unless this machine lacks its tool.
#[track_caller]
fn example(name: &str, tool: &str, settings: &[&str]) -> Option<Value> {
    if Command::new(tool).arg("--version").output().is_err() {
        crate::skip::skip(&format!("there is no {tool}, which `tests/run` fetches"));
        return None;
    }
    let path = format!("{}/examples/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
    let mut arguments = vec!["run", &path, "-o", "json"];
    arguments.extend(settings.iter().flat_map(|setting| ["--set", setting]));
    let ran = Sandbox::new().run(&arguments);
    // Which verdict such short trials get is a matter of this machine's disk and load.
    assert!(matches!(ran.code, Some(0 | 1 | 4)), "{ran:?}");
    let status = ran.json()["status"].take();
    assert_eq!(status["phase"], "Succeeded");
    Some(status)
}

fn free_port() -> String {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
    format!("port={}", address.unwrap().port())
}

/// A metric's results, each of which must have so many real samples.
#[track_caller]
fn results<'a>(status: &'a Value, metric: &str, unit: &str, count: u32) -> Vec<&'a Value> {
    let all = status["results"].as_array().unwrap().iter();
    let results: Vec<_> = all.filter(|result| result["metric"] == metric).collect();
    for result in &results {
        assert!(
            result["unit"] == unit && result["count"] == count,
            "{result}"
        );
        assert!(result["min"].as_f64().unwrap() > 0.0, "{result}");
    }
    results
}

#[test]
fn the_fio_sweep_names_the_best_depth_for_each_block_size() {
    let short = ["runtime=20ms", "size=2m", "direct=0"];
    let Some(status) = example("fio", "fio", &short) else {
        return;
    };
    let cells = results(&status, "disk/read/iops", "1/s", 3);
    assert_eq!(cells.len(), 6);
    for (index, depths) in cells.chunks(3).enumerate() {
        let means = depths.iter().map(|cell| cell["mean"].as_f64().unwrap());
        assert_eq!(status["best"][index]["value"], means.fold(0.0, f64::max));
    }
}

#[test]
fn each_storage_class_is_filled_once_and_read_with_each_block_size() {
    let short = ["runtime=20ms", "size=2m", "direct=0"];
    let Some(status) = example("storage-classes", "fio", &short) else {
        return;
    };
    assert_eq!(results(&status, "disk/read/iops", "1/s", 3).len(), 6);
    let all = status["results"].as_array().unwrap().iter();
    let fills = all.filter(|it| it["step"] == "prefill");
    let classes = Vec::from_iter(fills.map(|it| &it["parameters"]["class"]));
    assert_eq!(classes, ["standard", "premium"]);
}

#[test]
fn the_iperf3_client_measures_its_server() {
    let Some(status) = example("iperf3", "iperf3", &["seconds=1", &free_port()]) else {
        return;
    };
    assert_eq!(results(&status, "bandwidth", "B/s", 3).len(), 2);
}

#[test]
fn the_redis_builds_are_measured_and_compared() {
    let Some(status) = example("redis", "redis-server", &["requests=1000", &free_port()]) else {
        return;
    };
    let builds = results(&status, "SET/rps", "1/s", 5);
    let names: Vec<_> = builds.iter().map(|result| &result["build"]).collect();
    assert_eq!(names, ["volatile", "durable"]);
    assert_eq!(status["objectives"][0]["name"], "writes");
    assert!(status["verdict"].is_string());
}

#[test]
fn the_search_chooses_among_the_settings_of_fio() {
    let Some(status) = example("search", "fio", &["runtime=20ms", "size=2m", "direct=0"]) else {
        return;
    };
    assert!(
        status["best"][0]["value"].as_f64().unwrap() > 0.0,
        "{status}"
    );
    assert_eq!(status["progress"]["jobs"], "40/40");
}

#[test]
fn the_capacity_of_redis_is_measured() {
    let Some(status) = example("capacity", "redis-server", &["requests=3000", &free_port()]) else {
        return;
    };
    // On a busy machine, even the lowest load may be too slow.
    let limit = status["capacity"][0]["limitedBy"].as_str().unwrap();
    assert!(["latency", "from"].contains(&limit), "{status}");
}

#[test]
fn run_and_replay_give_the_results_that_a_status_has_no_room_for() {
    let metrics: Vec<_> = (0..400).map(|n| format!(r#""m{n}": {n}"#)).collect();
    let command = json!(["echo", format!("{{{}}}", metrics.join(", "))]);
    let pod = json!({"spec": {"containers": [{"name": "main", "command": command}]}});
    let scenario = json!({
        "apiVersion": "benchfold.dev/v1alpha1", "kind": "Scenario", "metadata": {"name": "wide"},
        "spec": {
            "matrix": [{"name": "cell", "values": [1, 2, 3, 4, 5, 6]}],
            "steps": [{"name": "print", "template": pod, "results": {"parser": "json"}}],
        },
    });
    let sandbox = Sandbox::new();
    sandbox.write("wide.json", scenario.to_string());
    let run = sandbox.run(&["run", "wide.json", "--log", "log", "-o", "json"]);
    let run = run.exits(0).json();
    let results = &run["status"]["results"];
    assert!(results.to_string().len() > 256 * 1024);
    assert_eq!(results.as_array().unwrap().len(), 6 * 401);
    assert_eq!(
        results[5 * 401 + 399]["samples"].as_array().unwrap().len(),
        1
    );

    let replayed = sandbox
        .run(&["replay", "log", "-o", "json"])
        .exits(0)
        .json();
    assert!(replayed["items"][1]["status"]["results"] == *results);
}
