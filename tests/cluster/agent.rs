//! The agent in real pods: result files, what a process uses, and common starts.

use std::fs;

use serde_json::{Value, json};

use crate::support::{BUSYBOX, Lab, Object, Process, With, cluster};

/// Pod 0 is slow, and so makes 60 requests of about a second. The others make 3,000 of 1 to 30 ms.
const GENERATOR: &str = r#"awk -v pod=$JOB_COMPLETION_INDEX 'BEGIN {
    count = pod ? 3000 : 60
    printf "{\"latency\": {\"unit\": \"ms\", \"benchfold_samples\": ["
    for (i = 1; i <= count; i++) printf "%s%s", (i > 1 ? "," : ""), (pod ? i * pod / 300 : 1000 + i)
    print "]}}"
}' >/tmp/latencies.json"#;

#[test]
#[ignore = "needs a cluster"]
fn on_an_idle_node_four_generators_begin_together_and_give_the_p99_of_all_their_requests() {
    let lab = Lab::with_agent(&[]);
    let hold = "[ $JOB_COMPLETION_INDEX != 3 ] || until [ -e /shared/ready ]; do sleep 0.3; done";
    let mounts = json!([{"name": "shared", "mountPath": "/shared"}]);
    let prepare = json!({"name": "prepare", "image": BUSYBOX, "command": ["sh", "-c", hold], "volumeMounts": mounts});
    let step = (lab.measured_step("load", GENERATOR))
        .with("/results/file", "/tmp/latencies.json")
        .with("/replicas", 4)
        .with("/startTogether", true)
        .with("/template/spec/initContainers", [prepare]);
    lab.apply_steps("many", &[step]);
    lab.wait_until("three pods to wait", || lab.running_containers() == 3);
    lab.kill_controller();
    lab.start_controller_with(&["--agent-image", cluster::controller_image()]);
    assert_eq!(lab.starts(), [""; 0]);
    lab.release("ready");

    let run = lab.finished_run("many", 1);
    assert_eq!(run.standing(), ("Succeeded", ""), "{run}");
    let of_pod = |pod: u32| (1..=3000).map(move |it| f64::from(it * pod) / 300e3);
    let slow = (1001..=1060).map(|it| f64::from(it) / 1e3);
    let mut all = Vec::from_iter((1..=3).flat_map(of_pod).chain(slow));
    all.sort_by(f64::total_cmp);
    let p99 = all[(all.len() * 99).div_ceil(100) - 1];
    let mean = all.iter().sum::<f64>() / all.len() as f64;
    assert!(p99 < 0.03, "{p99}");
    for (metric, exact) in [
        ("latency.p99", p99),
        ("latency.mean", mean),
        ("latency.max", 1.06),
    ] {
        let found = run.samples(metric)[0];
        assert!(
            (found / exact - 1.0).abs() < 0.01,
            "{metric} is {found}, not {exact}"
        );
    }
    let job = lab.only("benchmarkjobs");
    assert!(job.items("/status/attempts").last().unwrap()["startAt"].is_string());
}

#[test]
#[ignore = "needs a cluster"]
fn no_replica_begins_if_one_never_gets_ready() {
    let lab = Lab::with_agent(&[]);
    let apart = json!({"labelSelector": {}, "topologyKey": "kubernetes.io/hostname"});
    let rule =
        "/template/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";
    let step = lab
        .step("load", "true")
        .with("/replicas", 2)
        .with(rule, [apart]);
    lab.apply_steps(
        "stuck",
        &[step
            .with("/startTogether", true)
            .with("/startTimeout", "20s")],
    );
    let run = lab.finished_run("stuck", 1);
    assert_eq!(run.standing().0, "Failed");
    assert!(run.message().contains("startTimeout"), "{}", run.message());
    assert_eq!(lab.starts(), [""; 0]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_gate_judges_the_file_of_pytest_benchmark() {
    let (lab, extras) = (Lab::with_agent(&[]), cluster::extras());
    let test = "import os, time
def test_lookup(benchmark):
    benchmark.pedantic(time.sleep, [float(os.environ['COST'])], rounds=3)
";
    fs::write(lab.file("shared/test_cache.py"), test).unwrap();
    let python = extras.join("bin/python").display().to_string();
    let flags =
        "-m pytest -p no:cacheprovider --benchmark-json=/tmp/out.json /shared/test_cache.py";
    let step = (lab.step("bench", ""))
        .with_container("image", cluster::image_of(&python))
        .with_container("command", [&*python])
        .with_container("args", Vec::from_iter(flags.split(' ')))
        .with_container("env", json!([{"name": "COST", "value": "{{ cost }}e-3"}]))
        .with(
            "/results",
            json!({"parser": "pytest-benchmark", "file": "/tmp/out.json"}),
        );
    let mut step = step;
    let spec = &mut step["template"]["spec"];
    let push = |list: &mut Value, item| list.as_array_mut().unwrap().push(item);
    push(
        &mut spec["volumes"],
        json!({"name": "python", "hostPath": {"path": extras}}),
    );
    push(
        &mut spec["containers"][0]["volumeMounts"],
        json!({"name": "python", "mountPath": extras, "readOnly": true}),
    );
    let spec = json!({
        "builds": [{"name": "base", "parameters": {"cost": 100}}, {"name": "head", "parameters": {"cost": 600}}],
        "repetitions": 4,
        "steps": [step],
        "analysis": {"objectives": [{"name": "lookup", "metric": "test_lookup/time", "regression": {"threshold": "20%"}}]},
    });
    fs::write(
        lab.file("gate.json"),
        lab.manifest("Scenario", "gate", spec).to_string(),
    )
    .unwrap();
    let mut command = lab.benchfold(&["run", "gate.json", "--backend", "kubernetes"]);
    let mut gate = Process::start(&mut command, &lab.file("gate"));
    assert_eq!(
        gate.exit_code(),
        Some(1),
        "{}{}",
        gate.stdout(),
        gate.stderr()
    );
    assert!(
        gate.stdout().contains("test_lookup/time") && gate.stdout().contains("regressed"),
        "{}",
        gate.stdout()
    );
}

#[test]
#[ignore = "needs a cluster"]
fn under_the_restricted_level_it_measures_a_throttled_process_and_leaves_the_pods_class() {
    let lab = Lab::with_agent(&[]);
    lab.kubectl(&[
        "label",
        "namespace",
        &lab.namespace,
        "pod-security.kubernetes.io/enforce=restricted",
    ]);
    let script = r#"awk 'BEGIN { s = "x"; for (i = 0; i < 25; i++) s = s s; for (i = 0; i < 5e5; i++); }'
        status() { awk -v key=$1: '$1 == key { print $2 }' /proc/1/status; }
        echo "{\"agent_kib\": $(status RssAnon), \"leaked\": $(env | grep -c BENCHFOLD_)}""#;
    let size = json!({"cpu": "100m", "memory": "200Mi"});
    let container = json!({
        "name": "main",
        "image": BUSYBOX,
        "command": ["sh", "-c", script],
        "resources": {"requests": size, "limits": size},
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": 1234,
            "readOnlyRootFilesystem": true,
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    });
    let step = json!({"name": "spin", "agent": true, "results": {"parser": "json"}}).with(
        "/template/spec",
        json!({"automountServiceAccountToken": false, "containers": [container]}),
    );
    lab.apply_steps("limited", &[step]);
    let run = lab.finished_run("limited", 1);
    assert_eq!(run.standing(), ("Succeeded", ""), "{run}");
    let value = |metric| run.samples(metric)[0];
    assert!(value("process_memory") > f64::from(32 << 20), "{run}");
    assert!(
        value("process_cpu") > 0.0 && value("process_throttled") > 0.01,
        "{run}"
    );
    assert!(value("duration").fract() != 0.0, "{run}");
    // A debug build's pages of code would say nothing of a release.
    assert!(value("agent_kib") < 5.0 * 1024.0, "{run}");
    assert_eq!(value("leaked"), 0.0);
    assert_eq!(lab.only("pods")["status"]["qosClass"], "Guaranteed");
    assert!(lab.only("benchmarkjobs").message().contains("CPU limit"));
}

#[test]
#[ignore = "needs a cluster"]
fn it_needs_no_shell_and_only_a_step_that_needs_it_gets_it() {
    let lab = Lab::with_agent(&[]);
    let container = json!({"name": "main", "image": cluster::controller_image(), "command": ["benchfold", "--version"]});
    let timed = json!({"name": "timed", "template": {"spec": {"containers": [container]}}});
    let objective = json!({"name": "quick", "step": "timed", "metric": "duration"});
    let spec = json!({"steps": [lab.step("plain", "true"), timed]}).with(
        "/analysis/objectives",
        [objective.with("/target/failure/greaterThan/fixedValue", 600)],
    );
    lab.apply(&lab.manifest("Scenario", "bare", spec));
    let run = lab.finished_run("bare", 1);
    assert_eq!(run.standing(), ("Succeeded", ""), "{run}");
    let is_whole = Vec::from_iter(run.samples("duration").iter().map(|it| it.fract() == 0.0));
    assert_eq!(is_whole, [true, false], "{run}");
    for pod in lab.list("pods") {
        let is_timed = pod["metadata"]["labels"]["benchfold.dev/step"] == "timed";
        assert_eq!(pod["spec"]["initContainers"].is_array(), is_timed);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_failure_under_it_keeps_its_exit_code_and_says_why() {
    let lab = Lab::with_agent(&[]);
    let step = |name, script| {
        lab.measured_step(name, script)
            .with("/results/file", "/tmp/out.json")
    };
    lab.apply_alone(step("code", "printf broken; exit 7"));
    let on_terminal = step("terminal", "stty -echo; exit 8").with_container("tty", true);
    lab.apply_alone(on_terminal.with_container("stdin", true));
    lab.apply_alone(step("missing", "touch /tmp/other.json"));
    lab.apply_alone(step("unknown", "").with_container("command", ["nothing"]));
    lab.apply_alone(step("slow", "trap 'exit 0' TERM; hold never").with("/timeout", "2s"));
    lab.apply_alone(step(
        "stopped",
        "trap 'touch /shared/told; exit' TERM; touch /shared/trapped; hold never",
    ));
    let ended = |name: &str| lab.wait_for("benchmarkjobs", |it| it.name() == name && it.is_final());
    for (name, reason, message) in [
        ("code", "Error", "exited with code 7"),
        ("terminal", "Error", "exited with code 8"),
        (
            "missing",
            "NoResult",
            "there is no file /tmp/out.json; /tmp holds other.json",
        ),
        ("unknown", "Error", "cannot start: `nothing`: No such file"),
        ("slow", "Timeout", "longer than the timeout of 2s"),
    ] {
        let job = ended(name);
        assert_eq!(job.standing(), ("Failed", reason), "{job}");
        assert!(job.message().contains(message), "{}", job.message());
    }
    assert_eq!(ended("code")["status"]["outputTail"], "broken");
    lab.wait_until("the trap", || lab.file("shared/trapped").exists());
    lab.kubectl(&["delete", "benchmarkjob", "stopped"]);
    lab.wait_until("the signal", || lab.file("shared/told").exists());
}

#[test]
#[ignore = "needs a cluster"]
fn a_controller_without_it_refuses_a_step_that_needs_it() {
    let lab = Lab::new();
    lab.apply_steps(
        "early",
        &[lab.step("load", "true").with("/startTogether", true)],
    );
    let scenario = lab.wait_for("scenarios", |it| it.standing().1 == "InvalidSpec");
    assert!(scenario.message().contains("--agent-image"), "{scenario}");
}
