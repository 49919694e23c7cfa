//! Sweeps, services, replicas and teardown, and the examples in pods.

use std::fs;

use serde_json::{Value, json};

use crate::support::{BUSYBOX, Lab, Object, Process, With, cluster};

/// Keeps what sysbench printed. Trials 3 and 8 then wait, and report success if they are stopped.
const SYSBENCH: &str = "
    sysbench cpu --events=20 --threads={{ threads }} --cpu-max-prime={{ prime }} run |
        tee /shared/output-{{ trial }}
    trap 'exit 0' TERM
    case {{ trial }} in 3 | 8) hostname >/shared/pod; mv /shared/pod /shared/pod-{{ trial }}; hold {{ trial }}; esac";

fn results<'a>(run: &'a Value, metric: &str) -> Vec<&'a Value> {
    let all = run.items("/status/results").iter();
    all.filter(|result| result["metric"] == metric).collect()
}

#[test]
#[ignore = "needs a cluster"]
fn a_sysbench_sweep_has_exactly_its_samples_after_an_eviction_and_a_crash() {
    let lab = Lab::new();
    let step = (lab
        .step("cpu", SYSBENCH)
        .with("/results/parser", "sysbench"))
    .with_container("image", cluster::image_of("sysbench"));
    let spec = json!({
        "matrix": [
            {"name": "threads", "values": [1, 2]},
            {"name": "prime", "values": [200_000, 100], "optimize": true},
        ],
        "repetitions": 3,
        "steps": [step],
        "best": {"step": "cpu", "metric": "eps", "better": "higher"},
    });
    lab.apply(&lab.manifest("Scenario", "sweep", spec));
    let shared = |name: &str| fs::read_to_string(lab.file("shared").join(name));

    lab.wait_until("trial 3", || shared("pod-3").is_ok());
    lab.evict(shared("pod-3").unwrap().trim());
    lab.wait_for_starts(4);
    lab.release("3");

    lab.wait_until("trial 8", || shared("pod-8").is_ok());
    lab.kill_controller();
    lab.release("8");
    lab.wait_until("it to end unseen", || lab.running_containers() == 0);
    lab.start_controller();

    let run = lab.finished_run("sweep", 1);
    assert_eq!(run.standing(), ("Succeeded", ""));
    assert_eq!(lab.starts().len(), 4 * 3 + 1);
    let printed = |trial: usize| {
        let output = shared(&format!("output-{trial}")).unwrap();
        let (_, rest) = output.split_once("events per second:").unwrap();
        let rate = rest.split_whitespace().next().unwrap();
        rate.parse::<f64>().unwrap()
    };
    let planned = (1..=4).flat_map(|cell| [cell, cell + 4, cell + 8]);
    assert_eq!(run.samples("eps"), planned.map(printed).collect::<Vec<_>>());

    let (cells, best) = (results(&run, "eps"), run.items("/status/best"));
    assert_eq!(best.len(), 2);
    for (best, (threads, cell)) in best.iter().zip([(1, cells[1]), (2, cells[3])]) {
        assert_eq!(
            best["parameters"],
            json!({"threads": threads, "prime": 100})
        );
        assert_eq!(best["value"], cell["mean"]);
    }
    for cell in cells {
        assert_eq!(cell["nodes"], json!(["node"]));
        assert!(cell.text("/images/0").contains("sha256:"), "{cell}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn teardown_follows_a_failure_a_cancel_and_each_kind_of_delete() {
    let lab = Lab::new();
    let names = ["failed", "cancelled", "background", "foreground"];
    for name in names {
        let script = if name == "failed" {
            "exit 1"
        } else {
            "hold never"
        };
        let teardown = lab.step(&format!("after-{name}"), "true");
        let spec = json!({"steps": [lab.step("work", script)], "teardown": [teardown]});
        lab.apply(&lab.manifest("Scenario", name, spec));
    }
    let count = |step: &str| lab.starts().iter().filter(|it| *it == step).count();
    lab.wait_until("all to work", || count("work") == names.len());
    let run = lab.wait_for("runs", |run| run.name().starts_with("cancelled"));
    lab.patch("run", run.name(), &json!({"spec": {"cancel": true}}));
    for name in ["background", "foreground"] {
        let cascade = format!("--cascade={name}");
        lab.kubectl(&["delete", "scenario", name, &cascade, "--wait=false"]);
    }

    assert_eq!(lab.finished_run("failed", 1).standing().0, "Failed");
    assert_eq!(lab.finished_run("cancelled", 1).standing().0, "Cancelled");
    lab.wait_until("the deleted ones to go", || {
        lab.list("runs").len() == 2 && lab.list("scenarios").len() == 2
    });
    assert_eq!(names.map(|name| count(&format!("after-{name}"))), [1; 4]);
}

#[test]
#[ignore = "needs a cluster"]
fn teardown_does_not_hold_up_a_deleted_namespace() {
    let lab = Lab::new();
    let (work, teardown) = (lab.step("work", "hold never"), lab.step("clean", "true"));
    let spec = json!({"steps": [work], "teardown": [teardown]});
    lab.apply(&lab.manifest("Scenario", "doomed", spec));
    lab.wait_for_starts(1);
    assert_eq!(lab.only("runs").items("/metadata/finalizers").len(), 1);
    lab.kubectl(&["delete", "namespace", &lab.namespace, "--wait=false"]);
    let path = format!("/api/v1/namespaces/{}", lab.namespace);
    lab.wait_until("it to go", || cluster::read(&path)["code"] == 404);
}

#[test]
#[ignore = "needs a cluster"]
fn a_service_that_dies_fails_its_trial_and_takes_its_sample_along() {
    let lab = Lab::new();
    let steps = [
        lab.step("server", "hold end-{{ trial }}")
            .with("/service", true),
        lab.measured_step("load", r#"echo '{"qps": {{ trial }} }'"#),
        lab.step(
            "check",
            "[ {{ trial }} = 2 ] || { touch /shared/end-1; hold never; }",
        ),
    ];
    let spec = json!({"steps": steps, "repetitions": 2});
    lab.apply(&lab.manifest("Scenario", "frail", spec));
    let run = lab.finished_run("frail", 1);
    assert_eq!(run.standing(), ("Failed", "ServiceEnded"));
    assert!(run.message().starts_with("step server of trial 1"));
    assert_eq!(run.samples("qps"), [2.0]);
    assert_eq!(lab.running_containers(), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn replicas_run_together_completions_in_turn_and_their_values_combine() {
    let lab = Lab::new();
    let script = r#"hold go; n=$((JOB_COMPLETION_INDEX + 1))
        echo "{\"qps\": ${n}0, \"errors\": $n, \"p99\": $n}""#;
    let combine = json!({"qps": "rate", "errors": "sum", "p99": "max"});
    let step = (lab
        .measured_step("load", script)
        .with("/results/combine", combine))
    .with("/replicas", 2)
    .with("/completions", 4);
    lab.apply_steps("crowd", &[step]);
    lab.wait_for_starts(2);
    assert_eq!(lab.list("pods").len(), 2);
    lab.release("go");
    let run = lab.finished_run("crowd", 1);
    let samples = ["qps", "errors", "p99"].map(|metric| run.samples(metric));
    assert_eq!(samples, [[50.0], [10.0], [4.0]]);
    assert_eq!(results(&run, "p99")[0]["combined"], "max");
}

/// Runs an example as its comment says, but with one repetition, and gives the Run.
#[track_caller]
fn example(lab: &Lab, name: &str, image: &str, settings: &[&str]) -> Value {
    let path = format!("{}/examples/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
    // On a busy node, all the repetitions that a gate may add outlast a test's patience.
    let text = std::fs::read_to_string(path).unwrap();
    std::fs::write(
        lab.file("example.yaml"),
        text.replace("maxRepetitions: 20", "maxRepetitions: 2")
            .replace("resolution: 10%", "resolution: 100%"),
    )
    .unwrap();
    let mut command = lab.benchfold(&["run", "example.yaml", "--backend=kubernetes", "-ojson"]);
    command.arg("--repetitions=1");
    command.arg(format!("--set=image={image}"));
    command.args(settings.iter().map(|setting| format!("--set={setting}")));
    let mut process = Process::start(&mut command, &lab.file(name));
    // One sample leaves a comparison inconclusive.
    let code = process.exit_code();
    let may_fail = name == "capacity" && code == Some(1);
    assert!(
        matches!(code, Some(0 | 4)) || may_fail,
        "{}",
        process.stderr()
    );
    let run: Value = serde_json::from_str(&process.stdout()).unwrap();
    assert_eq!(run.standing(), ("Succeeded", ""));
    run
}

#[track_caller]
fn assert_measured(run: &Value, metric: &str, count: usize) {
    let samples = run.samples(metric);
    let are_real = samples.iter().all(|sample| *sample > 0.0);
    assert!(samples.len() == count && are_real, "{metric}: {samples:?}");
}

#[test]
#[ignore = "needs a cluster"]
fn the_redis_and_iperf3_examples_measure_a_server_pod_from_a_client_pod() {
    let lab = Lab::new();
    let image = "benchfold.test/redis:1";
    let contents = [image, "redis-server", "redis-benchmark"];
    cluster::harness("image", &cluster::dir(), &contents).unwrap();
    let run = example(&lab, "redis", image, &["requests=2000"]);
    assert_measured(&run, "SET/rps", 2);
    let builds = results(&run, "SET/rps");
    assert_eq!(
        [&builds[0]["build"], &builds[1]["build"]],
        ["volatile", "durable"]
    );
    let server = lab.wait_for("benchmarkjobs", |job| job["status"]["service"].is_object());
    assert!(server.text("/status/service/host").starts_with("10.244."));

    let client = format!("client={image}");
    let run = example(&lab, "pull-request", image, &["requests=2000", &client]);
    assert!(run.samples("SET/rps").len() >= 2);

    let run = example(&lab, "iperf3", &cluster::image_of("iperf3"), &["seconds=1"]);
    assert_measured(&run, "bandwidth", 2);
    assert_eq!(lab.running_containers(), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn the_capacity_example_measures_a_server_pod() {
    let lab = Lab::new();
    let image = "benchfold.test/redis-capacity:1";
    let contents = [image, "redis-server", "redis-benchmark"];
    cluster::harness("image", &cluster::dir(), &contents).unwrap();
    let run = example(&lab, "capacity", image, &["requests=3000"]);
    // On a busy node, even the lowest load may be too slow.
    let limit = run.text("/status/capacity/0/limitedBy");
    assert!(["latency", "from"].contains(&limit), "{run}");
    assert!(run.samples("GET/p99").len() >= 2);
}

/// It counts whole megabytes for 200 ms. A pod that other tests starve of the processor moves none.
#[test]
#[ignore = "needs a cluster"]
fn on_an_idle_node_the_quickstart_runs_in_pods() {
    let lab = Lab::new();
    assert_measured(&example(&lab, "quickstart", BUSYBOX, &[]), "MB/s", 4);
}

#[test]
#[ignore = "needs a cluster"]
fn the_fio_example_runs_in_pods() {
    let lab = Lab::new();
    let short = ["runtime=100ms", "size=4m", "direct=0"];
    let run = example(&lab, "fio", &cluster::image_of("fio"), &short);
    assert_measured(&run, "disk/read/iops", 6);
}

#[test]
#[ignore = "needs a cluster"]
fn a_large_run_keeps_the_samples_of_deleted_benchmark_jobs_without_its_log() {
    let lab = Lab::new();
    let script = r#"[ {{ trial }} -le 3 ] || hold never; echo '{"qps": {{ trial }}}'"#;
    let spec = json!({"steps": [lab.measured_step("load", script)], "repetitions": 201});
    lab.apply(&lab.manifest("Scenario", "large", spec));
    lab.wait_for_starts(4);
    let selector = "benchfold.dev/index in (0,1)";
    lab.kubectl(&["delete", "benchmarkjobs", "-l", selector]);
    let run = lab.wait_for("runs", |it| {
        it.text("/status/keptSamples/0/jobs") == "0-1"
            && it.text("/status/progress/succeeded") == "0-2"
    });
    lab.kill_controller();
    std::fs::remove_dir_all(lab.file("log")).unwrap();
    lab.kubectl(&["delete", "benchmarkjobs", "-l", "benchfold.dev/index=2"]);
    lab.start_controller();
    lab.patch("runs", run.name(), &json!({"spec": {"cancel": true}}));
    let run = lab.finished_run("large", 1);
    assert_eq!(run.samples("qps"), [1.0, 2.0]);
    assert_eq!(run.text("/status/progress/lost"), "2");
    assert!(run.message().contains("the sample of 1 job is lost"));
}
