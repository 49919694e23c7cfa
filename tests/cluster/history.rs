//! The controller's results store: a history that outlives the cluster's objects, and its alerts.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::operation::{event, webhook};
use crate::support::postgres::Postgres;
use crate::support::{Lab, Object, With, benchfold, cluster, get_as, run};

/// Runs a command on a store, and gives its exit code and its JSON.
pub(crate) fn ask(lab: &Lab, store: &str, line: &str) -> (i32, Value) {
    let mut command = benchfold();
    command
        .args(line.split(' '))
        .args(["--store", store, "-o", "json"]);
    let output = command.current_dir(lab.file("")).output().unwrap();
    let answer = serde_json::from_slice(&output.stdout);
    (
        output.status.code().unwrap(),
        answer.unwrap_or_else(|_| panic!("{output:?}")),
    )
}

/// Imports so many nights of `load/qps` at about 1000, the last of them yesterday.
pub(crate) fn import_nights(lab: &Lab, store: &str, count: u64) {
    let mut text = "commit,date,load/qps\n".to_owned();
    for at in 0..count {
        let day = chrono::Utc::now().date_naive() - chrono::Days::new(count - at);
        writeln!(text, "old{at},{day},{}", 985 + (at * at * 7 + at * 3) % 31).unwrap();
    }
    std::fs::write(lab.file("nights.csv"), text).unwrap();
    let add = "history add nights.csv --suite cache --branch main --better higher";
    assert_eq!(ask(lab, store, add).1["added"], count);
}

fn nightly(lab: &Lab, night: usize, qps: u32) -> Value {
    let spec = json!({
        "parameters": {"commit": format!("n{night}"), "qps": qps},
        "history": {"commit": "{{ commit }}"},
        "historyLimit": 1,
        "steps": [lab.measured_step("load", r#"echo '{"qps": {{ qps }}}'"#)],
    });
    lab.manifest("Scenario", "cache", spec)
}

fn stored_run(lab: &Lab, night: usize) -> Value {
    lab.wait_for("runs", |run| {
        run["spec"]["scenario"]["parameters"]["commit"] == format!("n{night}")
            && run["status"]["storage"]["stored"] == true
    })
}

/// The commits of `load/qps` on main that Runs gave, each with its samples.
fn measured(lab: &Lab, store: &str) -> Vec<String> {
    let (_, shown) = ask(lab, store, "history show load/qps --branch main");
    let points = shown
        .items("/series/0/points")
        .iter()
        .filter(|it| it["runs"] != json!([]));
    points
        .map(|it| format!("{} {}", it.text("/commit"), it["samples"]))
        .collect()
}

#[test]
#[ignore = "needs a cluster"]
fn a_drop_in_nightly_runs_is_one_alert_and_outlives_the_scenario_and_the_log() {
    let (lab, store) = (Lab::without_controller(), "results.db");
    let start = || lab.start_controller_with(&["--store", store, "--listen", "127.0.0.1:0"]);
    let requests = webhook(&lab);
    import_nights(&lab, store, 90);
    start();
    let nights = [1002, 921, 918, 923, 919, 920, 922, 917, 920];
    let night = |at: usize| {
        let notify = json!({"secretName": "hook", "when": "Regressed"});
        lab.apply(&nightly(&lab, at, nights[at]).with("/spec/notify", notify));
        stored_run(&lab, at)
    };
    let forget_everything = || {
        lab.kubectl(&["delete", "scenario", "cache", "--cascade=foreground"]);
        lab.stop_controller();
        lab.replay();
        std::fs::remove_dir_all(lab.file("log")).unwrap();
        start();
    };
    (0..7).for_each(|at| drop(night(at)));

    let is_sent = |it: &Value| it["status"]["alerts"][0]["sent"] == true;
    let scenario = lab.wait_for("scenarios", is_sent);
    let (code, found) = ask(&lab, store, "alerts --all");
    let [alert] = found.items("/alerts") else {
        panic!("{found}")
    };
    let id = alert.text("/id");
    assert_eq!(
        (code, alert.text("/lastGood"), alert.text("/firstBad")),
        (1, "n0", "n1")
    );
    assert!(
        (alert["series"][0]["change"].as_f64().unwrap() + 0.08).abs() < 0.005,
        "{alert}"
    );
    assert_eq!(scenario.text("/status/alerts/0/id"), id);
    assert!(
        event(&lab, "Alert")
            .text("/message")
            .contains("between n0 and n1")
    );

    forget_everything();
    let last = night(7);
    lab.wait_for("scenarios", is_sent);
    assert_eq!(
        ask(&lab, store, &format!("alerts accept {id} --note meant")).0,
        0
    );
    lab.wait_for("scenarios", |it| it["status"]["alerts"].is_null());
    night(8);
    forget_everything();

    let (code, found) = ask(&lab, store, "alerts --all");
    let [alert] = found.items("/alerts") else {
        panic!("{found}")
    };
    assert_eq!(
        (
            code,
            alert.text("/id"),
            alert.text("/state"),
            alert.text("/note")
        ),
        (0, id, "Accepted", "meant")
    );
    let expected = nights
        .iter()
        .enumerate()
        .map(|(at, qps)| format!("n{at} [{qps}.0]"));
    assert_eq!(measured(&lab, store), Vec::from_iter(expected));
    // The webhook refuses its first request.
    let requests = requests.lock().unwrap();
    assert_eq!(requests.len(), 2, "{requests:?}");
    for (head, body) in requests.iter() {
        assert!(head.contains(&format!("idempotency-key: {id}")), "{head}");
        assert_eq!(body.text("/alert/firstBad"), "n1");
    }
    assert_eq!(
        lab.list("events")
            .iter()
            .filter(|it| it["reason"] == "Alert")
            .count(),
        1
    );

    let url = || {
        let said = lab.controller_output();
        Some(
            said.split("the log at http://")
                .nth(3)?
                .lines()
                .next()?
                .to_owned(),
        )
    };
    lab.wait_until("the third controller's page", || url().is_some());
    let url = url().unwrap();
    let (address, token) = url.split_once("/?token=").unwrap();
    lab.wait_until("the front page", || {
        let (_, page) = get_as(token, address, "/");
        page.contains("Nothing needs attention") && page.contains("<h2>Scenarios")
    });
    let (_, page) = get_as(token, address, &format!("/alert-{id}.html"));
    assert!(
        page.contains("<q>meant</q>") && page.contains("% accepted"),
        "{page}"
    );
    let (status, body) = get_as(token, address, "/api/history?pattern=load/qps&last=2");
    let point = &serde_json::from_str::<Value>(&body).unwrap()["series"][0]["points"][0];
    let node = &cluster::read("/api/v1/nodes")["items"][0];
    assert_eq!(
        (status, &point["runs"]),
        (200, &json!([format!("{}/{}", lab.namespace, last.name())]))
    );
    assert_eq!(
        point["environment"]["kernel"],
        node["status"]["nodeInfo"]["kernelVersion"]
    );
    assert_eq!(point.text("/environment/node"), node.name());
    assert!(
        point.text("/environment/images").contains("sha256:"),
        "{point}"
    );
}

#[test]
#[ignore = "needs a cluster"]
fn a_database_that_is_down_delays_no_run_and_loses_none_and_a_gate_waits_for_it() {
    let (lab, postgres) = (Lab::without_controller(), Postgres::new());
    let store = &*postgres.url;
    let start = || lab.start_controller_with(&["--store", store]);
    import_nights(&lab, store, 30);
    start();
    lab.apply(&nightly(&lab, 0, 1000));
    stored_run(&lab, 0);

    postgres.control("crash").unwrap();
    for night in 1..=3 {
        lab.apply(&nightly(&lab, night, 1000 + night as u32));
        lab.finished_run("cache", night as u64 + 1);
    }
    let waiting = lab.wait_for("runs", |it| it["status"]["storage"]["stored"] == false);
    assert!(
        waiting
            .text("/status/storage/message")
            .starts_with("the store postgres://")
    );
    let objective = json!({"name": "qps", "better": "higher", "regression": {}});
    let gate = (nightly(&lab, 9, 900).with("/metadata/name", "gate"))
        .with(
            "/spec/history",
            json!({"suite": "cache", "branch": "pr-7", "against": "main"}),
        )
        .with("/spec/analysis/objectives", [objective]);
    lab.apply(&gate);
    lab.wait_for("runs", |it| {
        it.message().contains("cannot read the results store")
    });
    lab.kill_controller();
    start();
    assert!(
        lab.list("runs").len() >= 4,
        "a Run was pruned before it was stored"
    );

    postgres.control("start").unwrap();
    assert_eq!(stored_run(&lab, 9).text("/status/verdict"), "Fail");
    lab.wait_until("the stored Runs to be pruned", || {
        lab.list("runs").len() == 2
    });
    stored_run(&lab, 3);
    assert_eq!(
        measured(&lab, store),
        ["n0 [1000.0]", "n1 [1001.0]", "n2 [1002.0]", "n3 [1003.0]"]
    );
    assert!(!lab.controller_output().contains(postgres.password()));

    // A one-off Run stays off main too, unless it says where it belongs.
    for (flags, branch, night) in [
        ("--set commit=n4", "main", 4),
        ("--set qps=5", "one-off", 3),
        ("--set qps=6 --branch pr-8", "pr-8", 3),
    ] {
        let words = Vec::from_iter(
            ["run", "scenario/cache"]
                .into_iter()
                .chain(flags.split(' ')),
        );
        run(&mut lab.benchfold(&words), "").unwrap();
        let show = format!("history show load/qps --branch {branch} --last 1");
        lab.wait_until(&show, || {
            ask(&lab, store, &show).1.text("/series/0/points/0/commit") == format!("n{night}")
        });
    }
    assert_eq!(measured(&lab, store).len(), 5);
}
