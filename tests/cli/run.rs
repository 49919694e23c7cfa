//! `benchfold run` on this host.

mod agent;
mod artifacts;
mod best;
mod capacity;
mod pods;
mod refusals;
mod search;
mod setup;
#[cfg(target_os = "linux")]
mod stopping;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::program::samples;
use super::{Ran, Sandbox};

/// A step whose one container runs `script`.
pub(crate) fn step(name: &str, script: &str) -> Value {
    json!({"name": name, "template": {"spec": {"containers": [container("main", script)]}}})
}

fn container(name: &str, script: &str) -> Value {
    json!({"name": name, "image": "busybox", "command": ["sh", "-c", script]})
}

/// A step that parses what `script` prints.
pub(crate) fn measuring(name: &str, script: &str) -> Value {
    with(step(name, script), json!({"results": {"parser": "json"}}))
}

pub(crate) fn with(mut map: Value, more: Value) -> Value {
    let more = more.as_object().unwrap().clone();
    map.as_object_mut().unwrap().extend(more);
    map
}

#[track_caller]
pub(crate) fn wait_until(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came to pass");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub(crate) fn manifest(kind: &str, spec: Value) -> String {
    let metadata = json!({"name": "test"});
    let head = json!({"apiVersion": "benchfold.dev/v1alpha1", "kind": kind, "metadata": metadata});
    format!("{:#}", with(head, json!({"spec": spec})))
}

impl Sandbox {
    pub(crate) fn run_scenario(&self, spec: Value, flags: &[&str]) -> Ran {
        self.write("test.json", manifest("Scenario", spec));
        self.run(&[&["run", "test.json"], flags].concat())
    }

    pub(crate) fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }
}

#[test]
fn the_quickstart_measures_every_cell_and_names_the_best() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/quickstart.yaml");
    let ran = Sandbox::new().run(&["run", example, "-o", "json"]).exits(0);
    assert_eq!(ran.stderr.matches("images are ignored").count(), 1);
    let run = ran.says("[20/20] pipe (block=1024k, repetition 5)").json();
    assert_eq!(run["kind"], "Run");
    let rates: Vec<[f64; 5]> = serde_json::from_value(samples(&run, "MB/s")).unwrap();
    assert_eq!(rates.len(), 4);
    let best = run["status"]["best"][0]["value"].as_f64().unwrap();
    assert!(best > 0.0, "{run:#}");
}

#[test]
fn a_narrow_summary_shows_the_least_and_the_greatest_sample() {
    let step = measuring(
        "load",
        r#"echo '{"qps": {{ 200 + benchfold.repetition }} }'"#,
    );
    let ran = Sandbox::new().run_scenario(json!({"repetitions": 3, "steps": [step]}), &[]);
    let words = Vec::from_iter(ran.stdout.split_whitespace()).join(" ");
    assert!(words.contains("MIN MAX qps 3 202 ± 2 201 203"), "{words}");
}

#[test]
fn the_summary_shows_builds_cells_and_whether_the_best_is_clear() {
    let script = r#"echo '{"qps": {{ 100 + size * gain + benchfold.repetition }} }'"#;
    let spec = json!({
        "matrix": [{"name": "size", "values": [1, 2], "optimize": true}],
        "builds": [
            {"name": "base", "parameters": {"gain": 1}},
            {"name": "head", "parameters": {"gain": 50}},
        ],
        "repetitions": 3,
        "steps": [measuring("load", script)],
        "best": {"step": "load", "metric": "qps", "better": "higher"},
    });
    let ran = Sandbox::new().run_scenario(spec, &[]).exits(0);
    let words = ran.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    // The least and the greatest sample give way if the rows of `duration` happen to be wide.
    let range = if words.contains("MIN MAX") {
        "201 203 "
    } else {
        ""
    };
    let row = format!("2 head 3 202 ± 2 {range}+94.2% +92.7% to +95.8% best");
    assert!(words.contains(&row), "{words}");
    ran.prints("base: size=2 with 104, but these samples cannot tell it apart from size=1")
        .prints("head: size=2 with 202, clearly ahead of size=1 with 152")
        .prints("Jobs: 12 succeeded.");
}

#[test]
fn a_failure_shows_its_step_cause_and_output_and_teardown_still_runs() {
    let sandbox = Sandbox::new();
    let spec = json!({
        "setup": [step("prepare", "echo setup >> order")],
        "steps": [
            step("load", r"printf '\033[2Jdisk on fire' >&2; exit 7"),
            step("never", "echo never >> order"),
        ],
        "teardown": [step("clean", "echo teardown >> order")],
    });
    let ran = sandbox.run_scenario(spec, &[]).exits(3);
    assert!(!ran.stdout.contains('\x1b'));
    ran.prints("Failed: load\nError: container main exited with code 7\n  │ disk on fire\n");
    assert_eq!(sandbox.text("order"), "setup\nteardown\n");
}

#[test]
fn a_wait_shows_its_reason() {
    let spec = json!({"repetitions": 2, "pause": "3s", "steps": [step("load", "true")]});
    let ran = Sandbox::new().run_scenario(spec, &[]).exits(0);
    ran.says("Pausing: pausing for 3s before trial 2");
}

#[test]
fn output_that_may_not_be_captured_is_neither_shown_nor_logged() {
    let sandbox = Sandbox::new();
    let secret = step("load", "echo hunter$((1 + 1)); exit 1");
    let secret = with(secret, json!({"results": {"capture": false}}));
    let ran = sandbox.run_scenario(json!({"steps": [secret]}), &["--log", "log"]);
    let replayed = sandbox.run(&["replay", "log", "-o", "json"]).exits(0);
    assert!(!format!("{:?}{replayed:?}", ran.exits(3)).contains("hunter2"));
}

#[test]
fn a_lone_benchmark_job_runs_from_standard_input() {
    let mut spec = measuring("", r#"echo '{"qps": 12}'"#);
    spec.as_object_mut().unwrap().remove("name");
    let (sandbox, file) = (Sandbox::new(), manifest("BenchmarkJob", spec));
    let ran = sandbox.run_with_input(&["run", "-"], &file).exits(0);
    ran.prints("qps")
        .prints("BenchmarkJob test succeeded after");
    let ran = sandbox.run_with_input(&["run", "-", "-o", "json"], &file);
    assert_eq!(ran.exits(0).json()["status"]["phase"], "Succeeded");
}

#[test]
fn a_log_is_kept_only_on_request_and_takes_further_runs() {
    let sandbox = Sandbox::new();
    let load = measuring("load", r#"echo '{"qps": {{ qps }} }'"#);
    let spec = json!({"parameters": {"qps": 0}, "steps": [load]});
    sandbox.run_scenario(spec.clone(), &[]).exits(0);
    assert_eq!(sandbox.path("").read_dir().unwrap().count(), 1);
    for qps in [1.0, 2.0, 3.0] {
        let flags = ["--log", "log", "--set", &format!("qps={qps}"), "-o", "json"];
        let run = sandbox.run_scenario(spec.clone(), &flags).exits(0).json();
        assert_eq!(samples(&run, "qps"), json!([[qps]]));
    }
    let runs = |flag| {
        let replayed = sandbox.run(&["replay", "log", flag, "-o", "json"]);
        let list = replayed.exits(0).json();
        let items = list["items"].as_array().unwrap().iter();
        items.filter(|item| item["kind"] == "Run").count()
    };
    assert_eq!((runs("--verify"), runs("--all")), (1, 3));
}

#[test]
fn a_crossed_threshold_keeps_its_metrics_and_is_not_retried_into_a_pass() {
    let summary = |p95: u32| {
        let trend = json!({"p(95)": p95, "thresholds": {"p(95)<500": p95 >= 500}});
        json!({"root_group": {}, "metrics": {"http_req_duration": trend}})
    };
    let script = format!(
        "[ -e tried ] && echo '{}' && exit; touch tried; echo '{}'; exit 99",
        summary(100),
        summary(900)
    );
    let step = with(
        step("load", &script),
        json!({"results": {"parser": "k6"}, "retries": 2}),
    );
    let ran = Sandbox::new().run_scenario(json!({"steps": [step]}), &["-o", "json"]);
    let run = ran.exits(3).says("it is not repeated").json();
    assert_eq!(samples(&run, "http_req_duration/p95"), json!([[0.9]]));
}

#[test]
fn a_name_of_253_characters_runs() {
    let name = format!("{}.b", "a".repeat(251));
    let spec = json!({"steps": [step("load", "echo {{ scenario }} >label")]});
    let sandbox = Sandbox::new();
    let manifest = manifest("Scenario", spec).replace("\"test\"", &format!("\"{name}\""));
    sandbox.run_with_input(&["run", "-"], manifest).exits(0);
    assert_eq!(sandbox.text("label").trim().len(), 63);
}

#[test]
fn a_builds_parameter_is_filled_in_and_braces_in_any_other_get_a_warning() {
    let spec = json!({
        "parameters": {"tag": "v1", "note": "{{ tag }}"},
        "builds": [{"name": "head", "parameters": {"name": "app:{{ tag }}"}}],
        "steps": [step("load", "echo '{{ name }} {{ note }}' >said")],
    });
    let sandbox = Sandbox::new();
    let ran = sandbox.run_scenario(spec, &["--set", "tag=v2"]);
    ran.exits(0)
        .says("spec.parameters.note: `{{ }}` stays as it is here");
    assert_eq!(sandbox.text("said"), "app:v2 {{ tag }}\n");
}
