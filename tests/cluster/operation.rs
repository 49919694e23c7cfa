//! Scenarios that run by themselves: triggers, schedules, locks, tuned nodes, Events and webhooks.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Lab, Object, Process, With, cluster};

const PROFILE: &str = "benchfold.dev/tuning-profile";
const TUNED: &str = "openshift-cluster-node-tuning-operator";

/// The cluster has one node.
static NODE: Mutex<()> = Mutex::new(());

fn node() -> Value {
    cluster::read("/api/v1/nodes")["items"][0].take()
}

fn marks() -> [Value; 2] {
    let mut metadata = node()["metadata"].take();
    [metadata["labels"].take(), metadata["annotations"].take()]
}

fn tuned(lab: &Lab, step: Value, profiles: &[&str]) -> Value {
    lab.kubectl(&["label", "--overwrite", "node", node().name(), "pool=bench"]);
    json!({
        "steps": [step],
        "matrix": [{"name": "profile", "values": profiles}],
        "tuning": {"axis": "profile", "nodeSelector": {"pool": "bench"}, "settle": "1s"},
    })
}

fn run_of(lab: &Lab, scenario: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    lab.wait_for("runs", |run| {
        run["metadata"]["labels"]["benchfold.dev/scenario"] == scenario && wanted(run)
    })
}

fn builds(run: &Value) -> Vec<&str> {
    let builds = run.items("/spec/scenario/builds").iter();
    builds
        .map(|build| build.text("/parameters/image"))
        .collect()
}

pub(crate) fn event(lab: &Lab, reason: &str) -> Value {
    lab.wait_for("events", |it| {
        it["reason"] == reason && it["involvedObject"]["kind"] == "Scenario"
    })
}

#[test]
#[ignore = "needs a cluster"]
fn a_config_map_triggers_a_run_that_waits_for_a_lock_and_labels_and_restores_the_node() {
    let _node = NODE.lock();
    let lab = Lab::without_controller();
    let start = || lab.start_controller_with(&["--node-tuning"]);
    start();
    let step = lab
        .step("load", "hold $GATE")
        .with_container("env", json!([{"name": "GATE", "value": "{{ image }}"}]));
    let spec = tuned(&lab, step, &["fast"]).with("/locks", json!(["nodes"]));
    let spec = spec.with(
        "/triggers",
        json!([{"kind": "ConfigMap", "name": "builds"}]),
    );
    lab.kubectl(&[
        "label",
        "--overwrite",
        "node",
        node().name(),
        &format!("{PROFILE}=usual"),
    ]);
    let before = marks();
    lab.apply(&lab.manifest("Scenario", "cache", spec));
    let waiting = lab.wait_for("scenarios", |it| {
        it.standing() == ("Pending", "MissingReference")
    });
    assert_eq!(
        waiting.message(),
        "its trigger, ConfigMap builds, does not exist"
    );
    lab.release("v1");
    lab.kubectl(&["create", "configmap", "builds", "--from-literal=image=v1\n"]);
    assert_eq!(builds(&lab.finished_run("cache", 1)), ["v1"]);
    assert_eq!(marks(), before);

    let holder = json!({"steps": [lab.step("hog", "hold hog")], "locks": ["other", "nodes"]});
    lab.apply(&lab.manifest("Scenario", "holder", holder));
    lab.wait_for_starts(2);
    lab.kill_controller();
    for image in ["skipped", "v2"] {
        lab.patch("configmap", "builds", &json!({"data": {"image": image}}));
    }
    start();
    let waiting = run_of(&lab, "cache", |run| {
        run.standing() == ("Pending", "WaitingForLock")
    });
    let holder = run_of(&lab, "holder", |_| true);
    assert_eq!(
        waiting.message(),
        format!("the lock nodes is held by Run {}", holder.name())
    );
    assert_eq!((lab.starts().len(), marks()), (2, before.clone()));

    lab.release("hog");
    lab.wait_for_starts(4);
    assert_eq!(marks()[0][PROFILE], "fast");
    let pod = lab.wait_for("pods", |pod| pod["status"]["phase"] == "Running");
    assert_eq!(
        pod["spec"]["nodeSelector"],
        json!({"pool": "bench", "benchfold.dev/holder": waiting.uid()})
    );
    lab.kill_controller();
    lab.release("v2");
    start();
    let run = lab.finished_run("cache", 2);
    assert_eq!(
        (run.standing(), builds(&run)),
        (("Succeeded", ""), vec!["v1", "v2"])
    );
    assert_eq!(marks(), before);
    lab.wait_until("the locks to go", || lab.list("leases").is_empty());
    let said = format!("Run {} started: there is a new build, v2", run.name());
    lab.wait_for("events", |it| it["message"] == said);

    // A deletion in the middle of a trial puts the node back too.
    lab.patch("configmap", "builds", &json!({"data": {"image": "v3"}}));
    lab.wait_for_starts(6);
    lab.kubectl(&["delete", "scenario", "cache"]);
    lab.wait_until("the node to be put back", || marks() == before);
    assert_eq!(lab.running_containers(), 0);
    lab.kubectl(&["label", "node", node().name(), &format!("{PROFILE}-")]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_search_labels_the_node_with_each_profile_that_it_chooses() {
    const TRIALS: usize = 5;
    let _node = NODE.lock();
    let lab = Lab::without_controller();
    lab.start_controller_with(&["--node-tuning"]);
    let script = r#"hold {{ trial }}; echo '{"qps": {{ 200 if profile == "fast" else 100 }} }'"#;
    let profiles = ["quiet", "fast", "slow"];
    let best = json!({"step": "load", "metric": "qps", "better": "higher"});
    let spec = tuned(&lab, lab.measured_step("load", script), &profiles)
        .with("/search", json!({"trials": TRIALS, "seed": 1}))
        .with("/best", best);
    let before = marks();
    lab.apply(&lab.manifest("Scenario", "test", spec));
    let labels = Vec::from_iter((1..=TRIALS).map(|trial| {
        lab.wait_for_starts(trial);
        let label = marks()[0][PROFILE].take();
        lab.release(&trial.to_string());
        label
    }));
    let run = lab.finished_run("test", 1);
    let choices = run.items("/status/progress/choices").iter();
    let chosen = choices.map(|it| profiles[it["cell"][0].as_u64().unwrap() as usize]);
    assert_eq!(labels, Vec::from_iter(chosen));
    assert_eq!(run["status"]["best"][0]["parameters"]["profile"], "fast");
    assert_eq!(marks(), before);
}

#[test]
#[ignore = "needs a cluster"]
fn tuning_needs_the_administrator_and_waits_for_what_tuned_reports() {
    let _node = NODE.lock();
    let lab = Lab::new();
    let spec = tuned(&lab, lab.step("load", "true"), &["fast", "default"]);
    let before = marks();
    lab.apply(&lab.manifest("Scenario", "tuned", spec));
    let refused = lab.wait_for("scenarios", |it| it.standing() == ("Failed", "InvalidSpec"));
    assert!(refused.message().ends_with("--node-tuning"), "{refused}");
    assert_eq!(event(&lab, "InvalidSpec")["type"], "Warning");

    cluster::install_open_crd("Profile", "tuned.openshift.io", "v1");
    let _ = lab.try_kubectl(&["create", "namespace", TUNED], "");
    let tell = |verb: &str, profile: &str| {
        let manifest = json!({
            "apiVersion": "tuned.openshift.io/v1", "kind": "Profile", "metadata": {"name": node().name()},
            "status": {"tunedProfile": profile, "conditions": [{"type": "Applied", "status": "True"}]},
        });
        lab.try_kubectl(&["-n", TUNED, verb, "-f", "-"], &manifest.to_string())
            .unwrap();
    };
    tell("apply", "openshift-node");
    lab.stop_controller();
    lab.start_controller_with(&["--node-tuning"]);
    for (starts, wanted, reported) in [(0, "fast", "fast"), (1, "default", "openshift-node")] {
        let says = format!("has not applied the profile {wanted}");
        lab.wait_for("runs", |run| {
            run.standing().1 == "Tuning" && run.message().contains(&says)
        });
        assert_eq!(
            (lab.starts().len(), marks()[0][PROFILE].is_null()),
            (starts, wanted == "default")
        );
        tell("apply", reported);
    }
    assert_eq!(lab.finished_run("tuned", 1).standing(), ("Succeeded", ""));
    assert_eq!(marks(), before);
    tell("delete", "");
}

#[test]
#[ignore = "needs a cluster"]
fn a_deployment_triggers_once_it_has_rolled_out_and_an_openshift_build_once_it_is_complete() {
    let lab = Lab::new();
    let pod = lab.step("app", "hold never")["template"]
        .take()
        .with("/metadata/labels/app", "cache");
    let image = pod.text("/spec/containers/0/image").to_owned();
    let probe =
        json!({"exec": {"command": ["sh", "-c", "test -e /shared/ready"]}, "periodSeconds": 1});
    let pod = pod.with("/spec/containers/0/readinessProbe", probe);
    lab.apply(&json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "cache"},
        "spec": {"selector": {"matchLabels": {"app": "cache"}}, "template": pod},
    }));
    for (name, kind) in [("deployed", "Deployment"), ("built", "BuildConfig")] {
        let spec = json!({"steps": [lab.step(name, "true")], "triggers": [{"kind": kind, "name": "cache"}]});
        lab.apply(&lab.manifest("Scenario", name, spec));
    }
    let says = |words: &str| lab.wait_for("scenarios", |it| it.message().contains(words));
    says("Deployment cache, has not rolled out yet");
    says("does not serve builds.build.openshift.io");
    lab.release("ready");
    assert_eq!(builds(&lab.finished_run("deployed", 1)), [image]);

    cluster::install_open_crd("Build", "build.openshift.io", "v1");
    let build = |number: u32, phase: &str| {
        lab.apply(&json!({
            "apiVersion": "build.openshift.io/v1", "kind": "Build",
            "metadata": {"name": format!("cache-{number}"), "labels": {"openshift.io/build-config.name": "cache"}},
            "status": {
                "phase": phase, "completionTimestamp": format!("2030-01-0{number}T00:00:00Z"),
                "outputDockerImageReference": "images:5000/cache:latest",
                "output": {"to": {"imageDigest": format!("sha256:{number}")}},
            },
        }));
    };
    build(1, "Complete");
    lab.finished_run("built", 1);
    build(3, "Failed");
    build(2, "Complete");
    let run = lab.finished_run("built", 2);
    assert_eq!(
        builds(&run),
        ["images:5000/cache@sha256:1", "images:5000/cache@sha256:2"]
    );
    assert_eq!(run.text("/spec/cause"), "there is a new build, cache-2");
}

#[test]
#[ignore = "needs a cluster"]
fn a_schedule_waits_for_its_slot_and_a_run_by_name_takes_its_own_parameters() {
    let lab = Lab::new();
    let step = lab.measured_step("load", r#"echo '{"size": {{ size }}}'"#);
    let spec =
        json!({"steps": [step], "parameters": {"size": 1}, "schedule": {"cron": "0 0 29 2 *"}});
    lab.apply(&lab.manifest("Scenario", "nightly", spec));
    lab.wait_for("scenarios", |it| it.standing() == ("Pending", "Scheduled"));
    let by_name = |setting: &str, code| {
        let mut command =
            lab.benchfold(&["run", "scenario/nightly", "--set", setting, "-o", "json"]);
        let mut process = Process::start(&mut command, &lab.file(&format!("run-{code}")));
        assert_eq!(process.exit_code(), Some(code), "{}", process.stderr());
        process
    };
    assert!(by_name("sise=7", 2).stderr().contains("`size`"));
    let printed: Value = serde_json::from_str(&by_name("size=7", 0).stdout()).unwrap();
    assert_eq!(
        (printed.text("/spec/copyOf"), printed.samples("size")),
        ("nightly", vec![7.0])
    );

    lab.patch(
        "scenario",
        "nightly",
        &json!({"spec": {"schedule": {"cron": "* * * * *", "timeZone": "Asia/Kolkata"}}}),
    );
    let run = run_of(&lab, "nightly", |run| {
        run["spec"]["number"] == 1 && run.is_final()
    });
    assert!(run.text("/spec/cause").ends_with(":00 UTC"), "{run}");
    assert_eq!(run.samples("size"), [1.0]);
    lab.patch("scenario", "nightly", &json!({"spec": {"suspend": true}}));
    let paused = lab.wait_for("scenarios", |it| it.standing() == ("Pending", "Suspended"));
    assert_eq!(paused["status"]["schedule"]["next"], Value::Null);
}

/// Its head and its body.
type Request = (String, Value);

/// Answers 503 to the first request and 200 to the rest. Its URL is in the Secret `hook`. Gives what
/// it has got.
pub(crate) fn webhook(lab: &Lab) -> Arc<Mutex<Vec<Request>>> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, requests) = (
        listener.local_addr().unwrap(),
        Arc::new(Mutex::new(Vec::new())),
    );
    let got = Arc::clone(&requests);
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let (mut stream, mut head) = (BufReader::new(stream.unwrap()), String::new());
            while stream.read_line(&mut head).unwrap() > 2 {}
            let length = head
                .lines()
                .find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.unwrap().parse().unwrap()];
            stream.read_exact(&mut body).unwrap();
            let mut got = got.lock().unwrap();
            let code = if got.is_empty() { 503 } else { 200 };
            got.push((head, serde_json::from_slice(&body).unwrap()));
            let reply =
                format!("HTTP/1.1 {code} X\r\ncontent-length: 19\r\n\r\n/hooks/canary-77aa1");
            stream.get_mut().write_all(reply.as_bytes()).unwrap();
        }
    });
    let url = format!("--from-literal=url=http://{address}/hooks/canary-77aa1");
    lab.kubectl(&["create", "secret", "generic", "hook", &url]);
    requests
}

#[test]
#[ignore = "needs a cluster"]
fn a_regression_reaches_the_events_and_the_webhook_whose_url_shows_nowhere() {
    let lab = Lab::new();
    let requests = webhook(&lab);
    let script = r#"echo "{\"qps\": {{ qps }}.{{ repetition }}}""#;
    let objective =
        json!({"name": "<!here>", "metric": "qps", "better": "higher", "regression": {}});
    let spec = json!({
        "steps": [lab.measured_step("load", script)],
        "builds": [{"name": "base", "parameters": {"qps": 100}}, {"name": "head", "parameters": {"qps": 50}}],
        "repetitions": 3,
        "parallelism": 3,
        "analysis": {"objectives": [objective]},
        "notify": {"secretName": "hook", "when": "Regressed"},
    });
    lab.apply(&lab.manifest("Scenario", "gate", spec));
    let run = lab.wait_for("runs", |run| run["status"]["notification"]["done"] == true);
    assert_eq!(run["status"]["notification"], json!({"done": true}));
    assert_eq!(event(&lab, "Regressed")["type"], "Warning");
    let described = lab.kubectl(&["describe", "scenario", "gate"]);
    assert!(
        described.contains("RunStarted") && described.contains("Regressed"),
        "{described}"
    );

    lab.stop_controller();
    let requests = requests.lock().unwrap();
    assert_eq!(requests.len(), 2);
    for (head, body) in requests.iter() {
        assert!(head.starts_with("POST /hooks/canary-77aa1 "), "{head}");
        assert!(
            head.contains(&format!("idempotency-key: {}", run.uid())),
            "{head}"
        );
        assert_eq!(
            (&body["verdict"], &body["regressed"]),
            (&json!("Fail"), &json!(true))
        );
        assert!(body.text("/text").contains("&lt;!here&gt;"), "{body}");
    }
    let mut export = crate::support::benchfold();
    let log = export
        .args(["log", "export", "--keep-secrets"])
        .arg(lab.file("log"))
        .output();
    let said = String::from_utf8(log.unwrap().stdout).unwrap() + &lab.controller_output();
    assert!(
        said.contains("503 Service") && !said.contains("canary-77aa1"),
        "{said}"
    );
}
