//! Many calls of `run` at once, each with a Run of its own, and the nodes that builds share.

use serde_json::{Value, json};

use crate::run_command::ended_with;
use crate::support::{Lab, Object, Process, With, run};

/// A gate whose builds report their parameter `qps`, give or take one.
fn gate(lab: &Lab) -> Value {
    let script = r#"hold {{ gate }}; echo {{ qps }} >>/shared/order
        echo '{"qps": {{ qps + repetition % 2 }}}'"#;
    let spec = json!({
        "parameters": {"qps": 1000, "gate": "open"},
        "builds": [{"name": "base"}, {"name": "head"}],
        "repetitions": 3,
        "locks": ["server"],
        "historyLimit": 2,
        "steps": [lab.measured_step("load", script)],
        "analysis": {"definition": "gate"},
    });
    lab.manifest("Scenario", "gate", spec)
}

fn definition(lab: &Lab, threshold: &str) -> Value {
    let objective =
        json!({"name": "qps", "regression": {"threshold": threshold}, "better": "higher"});
    lab.manifest(
        "AnalysisDefinition",
        "gate",
        json!({"objectives": [objective]}),
    )
}

/// Starts the gate for a branch, or for a pull request such as `main#7`, and waits until its Run exists.
fn start(lab: &Lab, branch: &str, threshold: &str, flags: &str) -> Process {
    let count = lab.list("runs").len();
    let file = format!("{branch}-{count}");
    let text = format!("{}\n---\n{}", gate(lab), definition(lab, threshold));
    std::fs::write(lab.file(&file), text).unwrap();
    let mut command = lab.benchfold(&["run", &file, "--backend=kubernetes", "-ojson"]);
    let (branch, number) = branch.split_once('#').unwrap_or((branch, ""));
    command
        .env("GITHUB_REF", format!("refs/pull/{number}/merge"))
        .args(["--branch", branch])
        .args(flags.split_whitespace());
    let process = Process::start(&mut command, &lab.file(&file));
    lab.wait_until("its Run", || {
        lab.list("runs")
            .iter()
            .filter(|it| it["status"].is_object())
            .count()
            > count
    });
    process
}

#[test]
#[ignore = "needs a cluster"]
fn three_pull_requests_on_one_lock_get_three_right_verdicts() {
    let lab = Lab::new();
    lab.apply(&gate(&lab).with("/spec/schedule/cron", "0 0 29 2 *"));
    lab.apply(&definition(&lab, "99%"));
    let before = lab.wait_for("scenarios", |it| it.standing().1 == "Scheduled");

    let slower = start(&lab, "pr-1", "5%", "--build head.qps=800");
    lab.wait_for_starts(1);
    let same = start(
        &lab,
        "pr-2",
        "5%",
        "--build base.qps=2000 --build head.qps=2000",
    );
    // It loses as much as the first, which its own definition allows.
    let allowed = start(&lab, "pr-3", "50%", "--set qps=3000 --build head.qps=2400");
    for waiting in [&same, &allowed] {
        lab.wait_until("a word on the lock", || {
            let said = waiting.stderr();
            said.contains("the lock server is held by Run gate-") && said.contains("(branch pr-1)")
        });
    }
    lab.release("open");
    let runs = [(slower, 1), (same, 0), (allowed, 0)].map(|(it, code)| ended_with(it, code));
    assert_eq!(
        runs.each_ref().map(|it| it.text("/status/verdict")),
        ["Fail", "Pass", "Pass"]
    );
    assert_eq!(
        runs[2].samples("qps"),
        [3001.0, 3000.0, 3001.0, 2401.0, 2400.0, 2401.0]
    );
    let order = std::fs::read_to_string(lab.file("shared/order")).unwrap();
    assert_eq!(
        Vec::from_iter(order.lines()).join(" "),
        "1000 800 800 1000 800 1000 2000 2000 2000 2000 2000 2000 3000 2400 2400 3000 2400 3000"
    );

    assert_eq!(lab.only("scenarios"), before);
    let threshold = "jsonpath={.spec.objectives[0].regression.threshold}";
    assert_eq!(
        lab.kubectl(&["get", "analysisdefinition", "gate", "-o", threshold]),
        "99%"
    );
    lab.wait_until("the oldest Run to be pruned", || {
        let left = lab.list("runs");
        left.len() == 2 && left.iter().all(|it| it.uid() != runs[0].uid())
    });
}

#[test]
#[ignore = "needs a cluster"]
fn replace_cancels_the_earlier_run_of_its_branch_and_no_other() {
    let lab = Lab::new();
    let short = "--replace --repetitions 1";
    let outdated = start(&lab, "pr-1", "5%", "--set gate=never");
    lab.wait_for_starts(1);
    let other = start(&lab, "pr-2", "5%", short);
    let fork = start(&lab, "pr-2#9", "5%", short);
    let latest = start(&lab, "pr-1", "5%", short);
    let run = ended_with(outdated, 3);
    assert_eq!(run.standing(), ("Cancelled", "Superseded"));
    assert_eq!(
        run.message(),
        "the Run was replaced by a later one of its branch"
    );
    lab.release("open");
    for process in [other, fork, latest] {
        assert_eq!(ended_with(process, 4).standing().0, "Succeeded");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn the_run_of_a_killed_command_stops_and_frees_its_lock_for_one_that_waited_longer() {
    let lab = Lab::new();
    let killed = start(&lab, "pr-1", "5%", "--set gate=never");
    lab.wait_for_starts(1);
    let next = start(&lab, "pr-2", "5%", "--repetitions 1");
    killed.signal("KILL");
    lab.release("open");
    assert_eq!(ended_with(next, 4).standing().0, "Succeeded");
    let run = lab.wait_for("runs", |it| it.standing() == ("Cancelled", "Cancelled"));
    assert!(
        run.message()
            .ends_with("the command that started it has gone")
    );
}

#[test]
#[ignore = "needs a cluster"]
fn a_later_build_is_pinned_to_the_node_of_the_first() {
    let lab = Lab::new();
    let spec = json!({
        "builds": [{"name": "base"}, {"name": "head"}], "sameNode": true, "parallelism": 2,
        "setup": [lab.step("server", "hold never").with("/service", true).with("/forEach", json!(["build"]))],
        "steps": [lab.step("load", "true")],
    });
    lab.apply(&lab.manifest("Scenario", "pair", spec));
    assert_eq!(lab.finished_run("pair", 1).standing(), ("Succeeded", ""));
    let jobs = lab.list("benchmarkjobs");
    let pinned = Vec::from_iter(
        jobs.iter()
            .map(|it| it.items("/spec/placement/nodes").len()),
    );
    assert_eq!(pinned, [0, 1, 0, 1]);
    let pod = lab.wait_for("pods", |it| it["spec"]["affinity"].is_object());
    let required =
        &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let name = json!({"key": "metadata.name", "operator": "In", "values": ["node"]});
    assert_eq!(
        required["nodeSelectorTerms"],
        json!([{"matchFields": [name]}])
    );
}

/// The cluster has one kubelet, so the test ends the pod of a second node itself.
#[test]
#[ignore = "needs a cluster"]
fn a_verdict_says_that_its_builds_ran_on_different_kinds_of_node() {
    let lab = Lab::new();
    let other = &*lab.namespace;
    lab.apply(&json!({
        "apiVersion": "v1", "kind": "Node", "spec": {"unschedulable": true},
        "metadata": {"name": other, "labels": {"node.kubernetes.io/instance-type": "huge"}},
    }));
    let step = lab
        .step("load", "true")
        .with("/template/spec/nodeName", "{{ node }}");
    let target = json!({"failure": {"greaterThan": {"fixedValue": "3600s"}}});
    let build = |name, node| json!({"name": name, "parameters": {"node": node}});
    let spec = json!({
        "builds": [build("base", "node"), build("head", other)], "steps": [step],
        "analysis": {"objectives": [{"name": "duration", "target": target}]},
    });
    lab.apply(&lab.manifest("Scenario", "apart", spec));
    let pod = lab.wait_for("pods", |it| it.text("/spec/nodeName") == other);
    let time = pod.text("/metadata/creationTimestamp");
    let exit = json!({"exitCode": 0, "startedAt": time, "finishedAt": time});
    let container = json!({
        "name": "main", "image": "", "imageID": "", "ready": false, "restartCount": 0,
        "state": {"terminated": exit},
    });
    let status = json!({"status": {"phase": "Succeeded", "containerStatuses": [container]}});
    lab.kubectl(&[
        "patch",
        "pod",
        pod.name(),
        "--subresource=status",
        "-p",
        &status.to_string(),
    ]);

    let ended = lab.finished_run("apart", 1);
    let report = run(
        &mut lab.benchfold(&["report", "scenario/apart", "-omarkdown"]),
        "",
    );
    lab.kubectl(&["delete", "node", other]);
    for text in [
        ended.text("/status/verdictCause"),
        &report.unwrap().replace('\\', ""),
    ] {
        let warning = "every objective is met; the builds ran on different kinds of node, (";
        assert!(
            text.contains(warning) && text.contains(" CPUs, kernel ") && text.contains("(huge)"),
            "{text}"
        );
    }
}
