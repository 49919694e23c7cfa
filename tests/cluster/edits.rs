//! What users do to an object that exists: edit, cancel, rerun.

use serde_json::json;

use crate::support::{Lab, Object, With};

/// Takes a while to stop, and notes in the list of starts when it has.
const LINGER: &str = "trap 'sleep 1; echo stopped >>/shared/starts; exit 143' TERM; hold never";

fn rerun(lab: &Lab, scenario: &str, value: &str) {
    let patch = json!({"metadata": {"annotations": {"benchfold.dev/rerun": value}}});
    lab.patch("scenario", scenario, &patch);
}

fn supersede(while_down: bool) {
    let lab = Lab::new();
    let grace = "/template/spec/terminationGracePeriodSeconds";
    let old = lab.step("old", LINGER).with(grace, 30);
    lab.apply_steps("edited", &[old, lab.step("never", "true")]);
    lab.wait_for_starts(1);

    if while_down {
        lab.kill_controller();
    }
    lab.apply_steps("edited", &[lab.step("new", "true")]);
    if while_down {
        lab.start_controller();
    }
    assert_eq!(lab.finished_run("edited", 2).standing(), ("Succeeded", ""));
    let first = lab.wait_for("runs", |run| run["spec"]["number"] == 1);
    assert_eq!(first.standing(), ("Cancelled", "Superseded"));
    assert_eq!(lab.starts(), ["old", "stopped", "new"]);
}

#[test]
#[ignore = "needs a cluster"]
fn an_edit_supersedes_the_run_and_waits_until_its_pods_are_gone() {
    supersede(false);
}

#[test]
#[ignore = "needs a cluster"]
fn so_does_an_edit_made_while_the_controller_was_down() {
    supersede(true);
}

#[test]
#[ignore = "needs a cluster"]
fn a_lone_benchmark_job_runs_and_an_edit_replaces_its_job() {
    let lab = Lab::new();
    let step = lab.measured_step("alone", r#"hold {{ gate }}; echo '{"qps": {{ qps }} }'"#);
    lab.apply_alone(step.with("/parameters", json!({"gate": "never", "qps": 1})));
    lab.wait_for_starts(1);
    lab.release("open");

    // First while it runs, then once it has ended.
    for (generation, qps) in [(2, 20), (3, 30)] {
        let before = lab.only("jobs");
        let edit = json!({"spec": {"parameters": {"gate": "open", "qps": qps}}});
        lab.patch("benchmarkjob", "alone", &edit);
        let job = lab.wait_for("benchmarkjobs", |job| {
            job["status"]["observedGeneration"] == generation && job.is_final()
        });
        assert_eq!(job.standing(), ("Succeeded", ""));
        let metrics = job.items("/status/metrics");
        let metric = metrics.iter().find(|metric| metric["name"] == "qps");
        assert_eq!(metric.unwrap()["value"], qps);
        assert_ne!(lab.only("jobs").uid(), before.uid());
    }
    assert_eq!(lab.starts().len(), 3);
}

#[test]
#[ignore = "needs a cluster"]
fn metadata_edits_and_restarts_start_nothing() {
    let lab = Lab::new();
    lab.apply_steps("calm", &[lab.step("once", "hold go")]);
    let disturb = |value: &str| {
        let patch = json!({"metadata": {"labels": {"a": value}, "annotations": {"b": value}}});
        for resource in ["scenarios", "runs", "benchmarkjobs", "jobs"] {
            lab.patch(resource, lab.only(resource).name(), &patch);
        }
        lab.kill_controller();
        lab.start_controller();
    };
    lab.wait_for_starts(1);
    disturb("running");
    lab.release("go");
    lab.finished_run("calm", 1);
    disturb("finished");

    // This edit starts nothing either, and its echo shows that all before it has been seen.
    lab.patch("scenario", "calm", &json!({"spec": {"historyLimit": 3}}));
    let scenario = lab.wait_for("scenarios", |it| it["status"]["observedGeneration"] == 2);
    assert_eq!(scenario.standing(), ("Succeeded", ""));
    assert_eq!(scenario["status"]["request"]["number"], 1);
    assert_eq!(lab.created("runs").len(), 1);
    assert_eq!(lab.starts(), ["once"]);
}

#[test]
#[ignore = "needs a cluster"]
fn each_rerun_starts_one_run_and_old_runs_go_past_the_history_limit() {
    let lab = Lab::new();
    let spec = json!({"historyLimit": 2, "steps": [lab.step("again", "true")]});
    lab.apply(&lab.manifest("Scenario", "history", spec));
    lab.finished_run("history", 1);
    rerun(&lab, "history", "monday");
    lab.finished_run("history", 2);
    assert_eq!(lab.list("runs").len(), 2);
    rerun(&lab, "history", "tuesday");
    lab.finished_run("history", 3);

    for resource in ["runs", "benchmarkjobs"] {
        lab.wait_until("the oldest to go", || lab.list(resource).len() == 2);
    }
    let runs = lab.list("runs");
    assert!(runs.iter().all(|run| run["spec"]["number"] != 1));
    assert_eq!(lab.starts().len(), 3);
    assert_eq!(lab.only("scenarios")["metadata"]["generation"], 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_cancelled_run_stops_its_pod_keeps_its_results_and_can_be_rerun() {
    let lab = Lab::new();
    let steps = [
        lab.measured_step("done", r#"echo '{"qps": 5}'"#),
        lab.step("busy", "hold go"),
    ];
    lab.apply_steps("halt", &steps);
    lab.wait_for_starts(2);

    let cancel = json!({"spec": {"cancel": true}});
    lab.patch("run", lab.only("runs").name(), &cancel);
    let run = lab.finished_run("halt", 1);
    assert_eq!(run.standing(), ("Cancelled", "Cancelled"));
    assert_eq!(run.samples("qps"), [5.0]);
    assert_eq!(lab.running_containers(), 0);

    lab.release("go");
    rerun(&lab, "halt", "1");
    assert_eq!(lab.finished_run("halt", 2).standing(), ("Succeeded", ""));
    assert_eq!(lab.starts(), ["done", "busy", "done", "busy"]);
}
