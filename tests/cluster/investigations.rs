//! From a slow build to its culprit, with no command given.

use serde_json::{Value, json};

use crate::history::{ask, import_nights};
use crate::operation::webhook;
use crate::run_command::ended_with;
use crate::support::{Lab, Object, Process, With};

const STORE: &str = "results.db";

/// It gives about 1000, and from the build `v6` on 700.
fn scenario(lab: &Lab) -> Value {
    let script = r#"hold {{ image }}; v={{ image }}; echo $v >>/shared/trials
        echo "{\"qps\": $(((${v#v} < 6 ? 995 : 695) + `wc -l </shared/trials` * 7 % 11))}""#;
    let compile = lab
        .step("compile", "echo {{ image }}")
        .with("/forEach", ["build"]);
    let spec = json!({"setup": [compile], "steps": [lab.measured_step("load", script)], "locks": ["server"]});
    lab.manifest("Scenario", "cache", spec)
}

fn is_investigation(run: &Value) -> bool {
    run["spec"]["scenario"]["bisect"].is_object()
}

fn wait_for_pairs(lab: &Lab, count: usize) {
    lab.wait_for("runs", |it| {
        it["status"]["progress"]["bisection"]["pairs"][count - 1].is_object()
    });
}

fn outcome(lab: &Lab) -> Value {
    let is_sent = |it: &Value| it["sent"] == true && it["investigation"].is_object();
    lab.wait_for("scenarios", |it| is_sent(&it["status"]["alerts"][0]))["status"]["alerts"][0]
        .take()
}

#[test]
#[ignore = "needs a cluster"]
fn a_slow_build_that_never_ran_is_blamed_across_a_kill_and_a_lost_log() {
    let lab = Lab::without_controller();
    let start = || lab.start_controller_with(&["--store", STORE]);
    let requests = webhook(&lab);
    import_nights(&lab, STORE, 60);
    start();
    let offer = |build: u32| {
        let name = format!("v{build}");
        lab.patch("configmap", "builds", &json!({"data": {"image": name}}));
        lab.wait_for("scenarios", |it| {
            it["status"]["seenBuilds"][build as usize - 1]["build"]["name"] == name
        });
    };
    let stored = |number| {
        lab.wait_for("runs", |it| {
            it["spec"]["number"] == number && it["status"]["storage"]["stored"] == true
        })
    };
    lab.kubectl(&["create", "configmap", "builds", "--from-literal=image=v1"]);
    let triggered = (scenario(&lab).with("/spec/investigate", json!({})))
        .with(
            "/spec/triggers",
            json!([{"kind": "ConfigMap", "name": "builds"}]),
        )
        .with(
            "/spec/notify",
            json!({"secretName": "hook", "when": "Regressed"}),
        );
    lab.apply(&triggered);
    // These come while the first runs, so only the last of them is run.
    lab.wait_for_starts(2);
    (2..=8).for_each(offer);
    (1..=9).for_each(|it| lab.release(&format!("v{it}")));
    stored(8);
    offer(9);

    wait_for_pairs(&lab, 2);
    lab.kill_controller();
    start();
    let gate = json!({"steps": [lab.step("gate", "true")], "locks": ["server"]});
    lab.apply(&lab.manifest("Scenario", "gate", gate));
    assert_eq!(lab.finished_run("gate", 1).standing(), ("Succeeded", ""));
    let investigation = lab.wait_for("runs", is_investigation);
    assert!(
        investigation["status"]["completionTime"].is_null(),
        "the gate waited for all of it"
    );
    wait_for_pairs(&lab, 6);
    lab.kill_controller();
    lab.replay();
    std::fs::remove_dir_all(lab.file("log")).unwrap();
    start();

    let shown = outcome(&lab);
    let (code, found) = ask(&lab, STORE, "alerts --all");
    let [alert] = found.items("/alerts") else {
        panic!("{found}")
    };
    assert_eq!(
        (code, alert.text("/lastGood"), alert.text("/firstBad")),
        (1, "v1", "v8")
    );
    for it in [alert, &shown] {
        assert_eq!(
            (it.text("/state"), &it["culprits"]),
            ("Confirmed", &json!(["v6"]))
        );
    }
    assert_eq!(
        lab.list("runs")
            .iter()
            .filter(|it| is_investigation(it))
            .count(),
        1
    );
    // No trial ran twice. The Scenario's own Runs had five.
    let trials = lab.starts().iter().filter(|it| *it == "load").count();
    assert_eq!(alert["investigation"]["trials"], trials - 5);
    let requests = requests.lock().unwrap();
    let outcomes = requests
        .iter()
        .filter(|it| it.1["alert"]["state"] == "Confirmed");
    let [text] = Vec::from_iter(outcomes.map(|it| it.1.text("/text")))[..] else {
        panic!("{requests:?}")
    };
    assert!(
        text.contains("v6 made a change of -") && text.contains("99% sure"),
        "{text}"
    );
    assert!(lab.list("leases").is_empty());
}

#[test]
#[ignore = "needs a cluster"]
fn a_step_lists_the_candidates_of_an_alert_that_the_history_has() {
    let lab = Lab::without_controller();
    import_nights(&lab, STORE, 60);
    std::fs::write(
        lab.file("more.csv"),
        "commit,load/qps\nv5,1000\nv8,700\nv9,702\n",
    )
    .unwrap();
    ask(
        &lab,
        STORE,
        "history add more.csv --suite cache --branch main",
    );
    lab.start_controller_with(&["--store", STORE]);
    (1..=9).for_each(|it| lab.release(&format!("v{it}")));
    let script = "echo fetching them; g={{ good }}; b={{ bad }}; seq ${b#v} -1 ${g#v} | sed s/^/v/";
    let investigate = json!({"parameter": "image", "candidates": lab.step("list", script)});
    let yearly = (scenario(&lab).with("/spec/investigate", investigate))
        .with("/spec/parameters/image", "v9")
        .with("/spec/schedule/cron", "0 0 29 2 *");
    lab.apply(&yearly);
    assert_eq!(outcome(&lab)["culprits"], json!(["v6"]));
    let status = &lab.only("runs")["status"];
    assert_eq!(
        status["progress"]["bisection"]["candidates"],
        json!(["v5", "v6", "v7", "v8"])
    );
}

#[test]
#[ignore = "needs a cluster"]
fn the_command_bisects_in_the_cluster() {
    let lab = Lab::new();
    (5..=6).for_each(|it| lab.release(&format!("v{it}")));
    std::fs::write(lab.file("cache.json"), scenario(&lab).to_string()).unwrap();
    std::fs::write(lab.file("images"), "v5\nv6\n").unwrap();
    let line = "bisect cache.json --candidates images --parameter image --metric qps --better higher \
        --backend kubernetes --store samples.db -o json";
    let mut command = lab.benchfold(&Vec::from_iter(line.split(' ')));
    let found = ended_with(Process::start(&mut command, &lab.file("bisect")), 1);
    assert_eq!(
        (found.text("/outcome"), &found["culprits"]),
        ("Found", &json!(["v6"]))
    );
    assert!(lab.list("scenarios").is_empty());
}
