//! `benchfold run --backend kubernetes`, and commands aimed at the wrong cluster.

use serde_json::{Value, json};

use crate::support::{Lab, Object, Process, cluster};

fn run(lab: &Lab, target: &str) -> Process {
    let mut command = lab.benchfold(&["run", target, "--backend", "kubernetes", "-o", "json"]);
    let output = lab.file(&format!("run-{}", lab.starts().len()));
    Process::start(&mut command, &output)
}

fn run_step(lab: &Lab, step: Value) -> Process {
    let manifest = lab.manifest("Scenario", "direct", json!({"steps": [step]}));
    std::fs::write(lab.file("scenario.json"), manifest.to_string()).unwrap();
    run(lab, "scenario.json")
}

/// The Run that it printed.
#[track_caller]
pub(crate) fn ended_with(mut process: Process, code: i32) -> Value {
    assert_eq!(process.exit_code(), Some(code), "{}", process.stderr());
    serde_json::from_str(&process.stdout()).unwrap()
}

#[test]
#[ignore = "needs a cluster"]
fn each_run_of_a_file_or_a_name_measures_anew_and_prints_its_results() {
    let lab = Lab::new();
    let script = r#"echo "{\"try\": $(wc -l </shared/starts)}""#;
    let step = lab.measured_step("one", script);
    for expected in [1.0, 2.0] {
        let printed = ended_with(run_step(&lab, step.clone()), 0);
        assert_eq!(printed.standing(), ("Succeeded", ""));
        assert_eq!(printed.samples("try"), [expected]);
    }
    assert_eq!(lab.list("scenarios"), [] as [Value; 0]);
    lab.stop_controller();
    let mut explain = lab.benchfold(&["explain", "scenario/direct", "log"]);
    let explained = crate::support::run(&mut explain, "").unwrap();
    assert!(explained.starts_with("Run "), "{explained}");
    lab.start_controller();
    lab.apply_steps("direct", &[step]);
    lab.finished_run("direct", 1);
    let printed = ended_with(run(&lab, "scenario/direct"), 0);
    assert_eq!(printed["spec"]["number"], 2);
    assert_eq!(printed.samples("try"), [4.0]);

    let start = |name: &str| {
        let mut command = lab.benchfold(&["run", "scenario/direct", "-ojson"]);
        Process::start(&mut command, &lab.file(name))
    };
    for process in ["a", "b", "c"].map(start) {
        assert!(ended_with(process, 0).samples("try")[0] > 4.0);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn failed_work_is_exit_code_3() {
    let lab = Lab::new();
    let printed = ended_with(run_step(&lab, lab.step("one", "exit 9")), 3);
    assert_eq!(printed.standing(), ("Failed", "Error"));
}

#[test]
#[ignore = "needs a cluster"]
fn ctrl_c_cancels_the_run() {
    let lab = Lab::new();
    let process = run_step(&lab, lab.step("one", "hold never"));
    lab.wait_for_starts(1);
    process.signal("INT");
    assert_eq!(ended_with(process, 3).standing().0, "Cancelled");
    assert_eq!(lab.only("runs").standing().0, "Cancelled");
    assert_eq!(lab.running_containers(), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn it_says_when_there_is_no_controller() {
    let lab = Lab::without_controller();
    let mut process = run_step(&lab, lab.step("one", "true"));
    assert_eq!(process.exit_code(), Some(3), "{}", process.stderr());
    let said = process.stderr();
    assert!(said.contains("benchfold controller"), "{said}");
    assert_eq!(lab.list("runs"), [] as [Value; 0]);
}

#[test]
#[ignore = "needs a cluster"]
fn it_says_when_the_controller_has_gone_and_ends_once_it_is_back() {
    let lab = Lab::new();
    let process = run_step(&lab, lab.step("one", "hold gate"));
    lab.wait_for_starts(1);
    lab.kill_controller();
    lab.release("gate");
    lab.wait_until("a word on the silence", || {
        process
            .stderr()
            .contains("is `benchfold controller` running?")
    });
    lab.start_controller();
    assert_eq!(ended_with(process, 0).standing().0, "Succeeded");
    assert_eq!(lab.starts().len(), 1);
}

/// A second API server, which has nothing installed.
#[test]
#[ignore = "needs a cluster"]
fn another_cluster_lacks_the_crds_and_may_not_use_this_ones_log() {
    let lab = Lab::new();
    lab.wait_until("the controller", || {
        lab.controller_output().contains("ready")
    });
    let refusal = |name: &str| {
        let mut command = lab.benchfold(&["controller", "--log", "log"]);
        let mut process = Process::start(&mut command, &lab.file(name));
        assert_eq!(process.exit_code(), Some(3), "{}", process.stderr());
        process.stderr()
    };
    let said = refusal("second");
    assert!(said.contains("another process"), "{said}");
    lab.stop_controller();

    let bare = cluster::OwnCluster::bare("bare");
    std::fs::copy(bare.0.join("kubeconfig"), lab.file("kubeconfig")).unwrap();
    let mut process = run_step(&lab, lab.step("one", "true"));
    assert_eq!(process.exit_code(), Some(3), "{}", process.stderr());
    let said = process.stderr();
    assert!(said.contains("benchfold manifests --crds"), "{said}");

    cluster::install_crds_in(&bare.0);
    let said = refusal("stranger");
    assert!(said.contains("another cluster"), "{said}");
}
