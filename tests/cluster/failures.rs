//! The workload's own failures.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::support::proxy::{Proxy, Treatment};
use crate::support::{Lab, Object, With, cluster};

/// Runs a step with another after it, sees the failure climb up, and gives its BenchmarkJob.
#[track_caller]
fn fail(lab: &Lab, step: Value, reason: &str) -> Value {
    lab.apply_steps("failing", &[step, lab.step("later", "true")]);
    let run = lab.finished_run("failing", 1);
    let job = lab.only("benchmarkjobs");
    for object in [&job, &run, &lab.only("scenarios")] {
        assert_eq!(object.standing(), ("Failed", reason), "{}", object.name());
    }
    assert_eq!(run.items("/status/results"), [Value::Null; 0]);
    job
}

#[test]
#[ignore = "needs a cluster"]
fn a_non_zero_exit_is_an_error_with_its_code_and_tail_and_skips_later_steps() {
    let lab = Lab::new();
    let script = r#"echo '{"qps": 1'; echo 'disk on fire' >&2; exit 7"#;
    let job = fail(&lab, lab.measured_step("broken", script), "Error");
    assert_eq!(job["status"]["attempts"][0]["end"]["exitCode"], 7);
    assert!(job.text("/status/outputTail").contains("disk on fire"));
    assert!(lab.only("scenarios").message().contains('7'));
    assert_eq!(lab.starts(), ["broken"]);
    let failed = [
        "wait",
        "--for=condition=Failed",
        "--timeout=0",
        "run",
        "--all",
    ];
    lab.kubectl(&failed);
}

#[test]
#[ignore = "needs a cluster"]
fn running_out_of_memory_is_oom_killed_and_retried() {
    let lab = Lab::new();
    let step = lab.step(
        "hungry",
        "sleep 1; exec dd if=/dev/zero of=/dev/null bs=200M count=1",
    );
    let step = step.with_container("resources", json!({"limits": {"memory": "32Mi"}}));
    let job = fail(&lab, step.with("/retries", 1), "OOMKilled");
    assert_eq!(job.endings(), ["OOMKilled", "OOMKilled"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_timeout_saves_the_tail_before_the_pod_goes_and_is_retried() {
    let lab = Lab::new();
    let step = lab.step("slow", "echo still warming up; hold never");
    let step = step.with("/timeout", "3s").with("/retries", 1);
    let job = fail(&lab, step, "Timeout");
    assert_eq!(job.endings(), ["Timeout", "Timeout"]);
    assert!(job.text("/status/outputTail").contains("still warming up"));
    assert_eq!(lab.running_containers(), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn retries_back_off_and_only_the_last_attempt_gives_a_sample() {
    let lab = Lab::new();
    let script = r#"try=$(wc -l </shared/starts); [ $try = 3 ] && echo "{\"try\": $try}""#;
    let step = lab.measured_step("flaky", script).with("/retries", 5);
    lab.apply_steps("flaky", &[step]);
    lab.wait_for("scenarios", |it| it.standing().1 == "BackOff");

    let run = lab.finished_run("flaky", 1);
    assert_eq!(run.standing(), ("Succeeded", ""));
    assert_eq!(run.samples("try"), [3.0]);
    let job = lab.only("benchmarkjobs");
    assert_eq!(job.endings(), ["Error", "Error", ""]);
    let time = |attempt: usize, field: &str| -> chrono::DateTime<chrono::Utc> {
        let attempt = &job["status"]["attempts"][attempt];
        attempt.text(field).parse().unwrap()
    };
    let rests = [1, 2].map(|next| time(next, "/startTime") - time(next - 1, "/end/time"));
    // A kubelet's times are cut to whole seconds.
    assert!(
        rests[0].num_seconds() >= 4 && rests[1].num_seconds() >= 9,
        "{rests:?}"
    );
}

#[test]
#[ignore = "needs a cluster"]
fn exit_0_without_a_usable_result_is_no_result_and_is_not_retried() {
    let lab = Lab::new();
    let cases = [
        ("silent", "echo all done"),
        ("other", r#"echo '{"latency": 3}'"#),
        ("nan", r#"echo '{"qps": NaN}'"#),
    ];
    for (name, script) in cases {
        let step = lab.measured_step(name, script).with("/retries", 2);
        lab.apply_steps(name, &[step.with("/results/expect", ["qps"])]);
    }
    for (name, _) in cases {
        let run = lab.finished_run(name, 1);
        assert_eq!(run.standing(), ("Failed", "NoResult"), "{name}");
        assert_eq!(run.items("/status/results"), [Value::Null; 0], "{name}");
    }
    assert_eq!(lab.starts().len(), cases.len());
}

#[test]
#[ignore = "needs a cluster"]
fn a_result_with_a_bad_exit_code_is_kept_and_not_retried() {
    let lab = Lab::new();
    let step = lab.measured_step("load", r#"echo '{"p95": 9}'; exit 99"#);
    lab.apply_steps("missed", &[step.with("/retries", 2)]);
    let run = lab.finished_run("missed", 1);
    assert_eq!(run.standing(), ("Failed", "Error"));
    assert_eq!((run.samples("p95"), lab.starts().len()), (vec![9.0], 1));
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_that_ignores_its_signal_is_gone_before_the_next_trial() {
    let lab = Lab::new();
    let script = "trap '' TERM; while :; do echo {{ trial }} >>/shared/ticks; sleep 0.1; done";
    let step = lab.step("deaf", script).with("/timeout", "2s");
    let step = step.with("/template/spec/terminationGracePeriodSeconds", 0);
    let spec = json!({"steps": [step], "repetitions": 3});
    lab.apply(&lab.manifest("Scenario", "deaf", spec));
    assert_eq!(
        lab.finished_run("deaf", 1).standing(),
        ("Failed", "Timeout")
    );
    assert_eq!(lab.running_containers(), 0);
    let ticks = std::fs::read_to_string(lab.file("shared/ticks")).unwrap();
    assert!(ticks.lines().is_sorted(), "{ticks}");
}

/// A kubelet does not shorten a grace period, so the first deletion must give the short one.
#[test]
#[ignore = "needs a cluster"]
fn whoever_deletes_a_pod_first_gives_it_the_short_grace_period() {
    let lab = Lab::new();
    lab.apply_steps("held", &[lab.step("held", "hold never")]);
    lab.wait_for_starts(1);
    assert_eq!(lab.only("pods")["spec"]["terminationGracePeriodSeconds"], 2);
}

/// A container with the volume of the step's own.
fn beside(step: &Value, name: &str, script: &str) -> Value {
    let main = step["template"]["spec"]["containers"][0].clone();
    main.with("/name", name)
        .with("/command", ["sh", "-c", script])
}

fn with_second(step: Value, script: &str) -> Value {
    let all = [
        step["template"]["spec"]["containers"][0].clone(),
        beside(&step, "server", script),
    ];
    step.with("/template/spec/containers", all)
}

fn with_sidecar(step: Value, script: &str) -> Value {
    let sidecar = beside(&step, "server", script).with("/restartPolicy", "Always");
    step.with("/template/spec/initContainers", [sidecar])
}

#[test]
#[ignore = "needs a cluster"]
fn a_server_that_dies_or_restarts_beside_the_measured_container_fails_the_step() {
    let once = "[ -e /shared/died ] && exec sleep 600
        until [ -s /shared/starts ]; do sleep 0.3; done; sleep 2; touch /shared/died; echo gone; exit 5";
    for add in [with_second, with_sidecar] {
        let lab = Lab::new();
        let job = fail(
            &lab,
            add(lab.step("load", "hold died; sleep 2"), once),
            "Error",
        );
        assert!(
            job.message()
                .starts_with("container server exited with code 5")
        );
        assert_eq!(job.text("/status/outputTail"), "gone");
    }
}

/// A kubelet serves a restarted container's output before it has reported the restart.
#[test]
#[ignore = "needs a cluster"]
fn the_tail_is_of_the_run_that_died_although_the_pods_status_lags() {
    let lab = Lab::without_controller();
    let proxy = Proxy::in_front_of(&lab);
    lab.start_controller();
    let once = "[ -e /shared/died ] && echo back && exec sleep 600
        until [ -e /shared/die ]; do sleep 0.3; done; sleep 2; touch /shared/died; echo gone; exit 5";
    lab.apply_alone(with_sidecar(lab.step("load", "hold never"), once));
    lab.wait_for("benchmarkjobs", |job| job.standing() == ("Running", ""));
    lab.stop_controller();
    lab.release("die");
    let server = "/status/initContainerStatuses/0";
    let mut pod = lab.wait_for("pods", |pod| {
        pod.pointer(&format!("{server}/restartCount")) == Some(&json!(1))
    });
    let server = pod.pointer_mut(server).unwrap();
    server["state"] = std::mem::replace(&mut server["lastState"], json!({}));
    let is_reading = AtomicBool::new(false);
    let (lagged, answers) = mpsc::channel();
    proxy.treat(move |request| {
        is_reading.fetch_or(request.path.contains("/log?"), SeqCst);
        if request.path.contains(&format!("{}?", pod.name())) && is_reading.swap(false, SeqCst) {
            let _ = lagged.send(());
            return Treatment::Answer(pod.clone());
        }
        Treatment::Pass
    });
    lab.start_controller();
    let job = lab.wait_for("benchmarkjobs", Value::is_final);
    assert_eq!(answers.try_recv(), Ok(()));
    assert_eq!(job.text("/status/outputTail"), "gone");
}

#[test]
#[ignore = "needs a cluster"]
fn pods_follow_each_other_although_a_second_container_keeps_running() {
    let lab = Lab::new();
    let step = lab.measured_step("load", r#"echo '{"n": 1}'"#);
    let step = with_second(step, "sleep 600").with("/completions", 3);
    lab.apply_steps("turns", &[step.with("/results/combine/n", "sum")]);
    let run = lab.finished_run("turns", 1);
    assert_eq!(
        (run.standing(), run.samples("n")),
        (("Succeeded", ""), vec![3.0])
    );
    assert_eq!((lab.starts().len(), lab.running_containers()), (3, 0));
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_that_is_evicted_for_its_own_storage_is_not_repeated_for_free() {
    let lab = Lab::new();
    let script = "dd if=/dev/zero of=/data/fill bs=1M count=8; hold never";
    let mut step = lab.step("fill", script);
    let pod = &mut step["template"]["spec"];
    let volume = json!({"name": "data", "emptyDir": {"sizeLimit": "1Mi"}});
    pod["volumes"].as_array_mut().unwrap().push(volume);
    let mounts = pod["containers"][0]["volumeMounts"].as_array_mut().unwrap();
    mounts.push(json!({"name": "data", "mountPath": "/data"}));
    let job = fail(&lab, step, "Error");
    assert!(job.message().contains("its own storage limit"));
    assert_eq!(job.endings(), ["Error"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_termination_message_that_the_kubelet_cut_is_no_result() {
    let lab = Lab::new();
    let script = r#"printf '{"qps": 1}\n%3200s\n{"qps": 2}\n' '' >/dev/termination-log"#;
    let step = lab
        .measured_step("load", script)
        .with("/results/source", "terminationMessage");
    let others = ["a", "b", "c"].map(|name| beside(&step, name, "true"));
    let job = fail(
        &lab,
        step.with("/template/spec/initContainers", others),
        "NoResult",
    );
    assert!(job.message().contains("3072 bytes"));
}

/// Runs two trials, and gives the image's tag to another image during the first.
fn run_while_the_tag_moves(lab: &Lab, is_pulled: bool) -> Value {
    let image = format!("benchfold.test/{}:1", lab.namespace);
    let load = |programs: &[&str]| {
        cluster::harness("image", &cluster::dir(), &[&[&*image], programs].concat()).unwrap();
        if is_pulled {
            cluster::harness("pulled", &cluster::dir(), &[&image]).unwrap();
        }
    };
    load(&[]);
    let script = r#"hold moved; echo "{\"new\": $(ls /usr/local/bin | wc -l)}""#;
    let step = lab
        .measured_step("load", script)
        .with_container("image", &*image);
    lab.apply(&lab.manifest(
        "Scenario",
        "moving",
        json!({"steps": [step], "repetitions": 2}),
    ));
    lab.wait_for_starts(1);
    load(&["sync"]);
    lab.release("moved");
    lab.finished_run("moving", 1)
}

#[test]
#[ignore = "needs a cluster"]
fn a_tag_that_moves_leaves_the_run_with_its_first_image() {
    let run = run_while_the_tag_moves(&Lab::new(), true);
    assert_eq!(
        (run.standing(), run.samples("new")),
        (("Succeeded", ""), vec![0.0, 0.0])
    );
}

#[test]
#[ignore = "needs a cluster"]
fn a_tag_that_moves_to_another_loaded_image_fails_the_later_trial() {
    let run = run_while_the_tag_moves(&Lab::new(), false);
    assert_eq!(
        (run.standing(), run.samples("new")),
        (("Failed", "ImageChanged"), vec![0.0])
    );
}
