//! Artifacts of real pods, in S3 and in a folder.

use std::fs;

use serde_json::Value;

use crate::support::s3::{PLACE, S3};
use crate::support::{Lab, Object, With, cluster, run};

#[test]
#[ignore = "needs a cluster"]
fn a_failed_steps_files_come_from_s3_after_its_run_is_deleted_and_an_outage_costs_no_result() {
    let lab = Lab::without_controller();
    let mut s3 = S3::start(&lab);
    let controller = [
        "controller",
        "--log",
        "log",
        "--agent-image",
        cluster::controller_image(),
    ];
    lab.start_as_controller(&mut s3.benchfold(&lab, &controller));
    let files = "mkdir /tmp/out; cd /tmp/out; echo '<svg/>' >flame.svg; ln -s /shared/starts link
        head -c 12000000 /dev/urandom | tee /shared/profile >profile";
    let step = |script: &str| {
        let step = lab.measured_step("load", &format!("{files}\n{script}"));
        s3.reachable_from(step.with("/artifacts", ["/tmp/out"]))
    };
    let (failing, working) = (step("echo dying; exit 3"), step(r#"echo '{"qps": 5}'"#));
    lab.apply_steps("broken", &[failing]);
    let failed = lab.finished_run("broken", 1);
    assert_eq!(failed.standing(), ("Failed", "Error"));
    assert_eq!(
        failed["status"]["artifacts"],
        format!("{PLACE}/{}/{}", lab.namespace, failed.name())
    );
    lab.kubectl(&["delete", "scenario", "broken", "--cascade=foreground"]);
    lab.wait_until("the Run to go", || {
        lab.list("runs").is_empty() && lab.list("pods").is_empty()
    });

    let fetch = ["artifacts", failed.name(), "--to", "fetched", "-o", "json"];
    let listed: Value =
        serde_json::from_str(&run(&mut s3.benchfold(&lab, &fetch), "").unwrap()).unwrap();
    let attempt = &listed["attempts"][0];
    assert_eq!(attempt["reason"], "Error");
    let paths = Vec::from_iter(attempt.items("/files").iter().map(|it| it.text("/path")));
    assert_eq!(
        paths,
        [
            "0/files/tmp/out/flame.svg",
            "0/files/tmp/out/profile",
            "0/output.log"
        ],
        "{attempt}"
    );
    assert!(
        attempt.text("/notes/0/1").contains("link that leads out"),
        "{attempt}"
    );
    let read =
        |path: &str| fs::read(lab.file("fetched").join(attempt.text("/job")).join(path)).unwrap();
    assert_eq!(
        (read(paths[0]), read(paths[2])),
        (b"<svg/>\n".into(), b"dying\n".into())
    );
    assert!(read(paths[1]) == fs::read(lab.file("shared/profile")).unwrap());

    s3.crash();
    lab.apply_steps("outage", &[working]);
    let measured = lab.finished_run("outage", 1);
    assert_eq!(
        (measured.standing().0, measured.samples("qps")),
        ("Succeeded", vec![5.0])
    );
    let job = lab.only("benchmarkjobs");
    assert!(
        job.text("/status/attempts/0/artifacts/message")
            .contains("saving failed"),
        "{job}"
    );

    lab.stop_controller();
    let mut export = crate::support::benchfold();
    let log = run(
        export
            .args(["log", "export", "--keep-secrets"])
            .arg(lab.file("log")),
        "",
    )
    .unwrap();
    assert!(log.contains("saveArtifacts") && !log.contains("X-Amz") && !log.contains("canary"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_folder_gets_the_output_of_every_attempt_and_the_files_of_those_that_are_stopped() {
    let lab = Lab::with_agent(&["--artifacts", "kept"]);
    let again = "seq 50000; [ -e /shared/once ] || { touch /shared/once; exit 1; }";
    // Without the agent, the harness's containerd drops the end of such a burst.
    lab.apply_alone(
        lab.step("retried", again)
            .with("/retries", 1)
            .with("/agent", true),
    );
    let slow = "trap 'echo stack >/tmp/trace; exit' TERM; hold never";
    lab.apply_alone(
        lab.step("slow", slow)
            .with("/timeout", "10s")
            .with("/template/spec/terminationGracePeriodSeconds", 30)
            .with("/artifacts", ["/tmp/trace"]),
    );
    let held = "trap 'echo bye; exit' TERM; touch /tmp/trace /shared/trapped; until false; do sleep 0.3 & wait; done";
    let held = lab
        .step("cancelled", held)
        .with("/template/spec/terminationGracePeriodSeconds", 30);
    lab.apply_alone(held.with("/artifacts", ["/tmp/trace"]));
    let ended = |name: &str| lab.wait_for("benchmarkjobs", |it| it.name() == name && it.is_final());
    let read = |attempt: &Value, path| {
        fs::read_to_string(format!("{}/0/{path}", attempt.text("/artifacts/url"))).unwrap()
    };

    let retried = ended("retried");
    assert_eq!(retried.endings(), ["Error", ""]);
    for attempt in retried.items("/status/attempts") {
        assert_eq!(read(attempt, "output.log").lines().count(), 50_000);
    }
    let slow = ended("slow");
    assert_eq!(slow.endings(), ["Timeout"]);
    assert_eq!(
        read(&slow["status"]["attempts"][0], "files/tmp/trace"),
        "stack\n"
    );
    lab.wait_until("the trap", || lab.file("shared/trapped").exists());
    lab.kubectl(&[
        "annotate",
        "benchmarkjob",
        "cancelled",
        "benchfold.dev/stop=Cancelled",
    ]);
    let cancelled = ended("cancelled");
    assert_eq!(
        read(&cancelled["status"]["attempts"][0], "output.log"),
        "bye\n"
    );
    assert_eq!(
        read(&cancelled["status"]["attempts"][0], "files/tmp/trace"),
        ""
    );
}
