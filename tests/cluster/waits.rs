//! Pods that cannot start. The cause climbs up to the Scenario, spends no retry, and either
//! clears or ends at `startTimeout`.

use serde_json::{Value, json};

use crate::support::{BUSYBOX, Lab, Object, With, cluster};

/// Applies the step twice: as `patient`, which waits, and as `hasty`, which gives up.
#[track_caller]
fn block(lab: &Lab, step: Value, reason: &str, hint: &str) {
    let step = step.with("/retries", 2);
    lab.apply_steps("patient", std::slice::from_ref(&step));
    lab.apply_steps("hasty", &[step.with("/startTimeout", "20s")]);
    let shows = |it: &Value| it.standing().1 == reason && it.message().contains(hint);
    for resource in ["benchmarkjobs", "runs", "scenarios"] {
        let waiting = lab.wait_for(resource, |it| it.name().starts_with("patient") && shows(it));
        assert_eq!(waiting.standing(), ("Pending", reason));
    }

    let run = lab.finished_run("hasty", 1);
    assert_eq!(run.standing(), ("Failed", reason));
    assert!(run.message().contains(hint), "{}", run.message());
    let job = lab.wait_for("benchmarkjobs", |job| job.name().starts_with("hasty"));
    assert_eq!(job.endings(), [reason]);
}

#[track_caller]
fn cleared(lab: &Lab) {
    assert_eq!(lab.finished_run("patient", 1).standing(), ("Succeeded", ""));
    let job = lab.wait_for("benchmarkjobs", |job| job.name().starts_with("patient"));
    assert_eq!(job.endings(), [""]);
    assert_eq!(lab.starts().len(), 1, "what has given up must not start");
}

#[test]
#[ignore = "needs a cluster"]
fn a_missing_image() {
    let lab = Lab::new();
    // Nothing listens there, in the cluster's own network.
    let image = format!("localhost:5000/{}:1", lab.namespace);
    let step = lab.step("one", "true").with_container("image", &*image);
    block(&lab, step, "ImagePull", &image);
    cluster::harness("image", &cluster::dir(), &[&image]).unwrap();
    cleared(&lab);
}

#[test]
#[ignore = "needs a cluster"]
fn a_missing_secret() {
    let lab = Lab::new();
    let from = json!([{"secretRef": {"name": "password"}}]);
    let step = lab.step("one", "true").with_container("envFrom", from);
    block(&lab, step, "ConfigError", "password");
    lab.kubectl(&["create", "secret", "generic", "password"]);
    cleared(&lab);
}

/// Kubernetes tells of this only in an Event.
#[test]
#[ignore = "needs a cluster"]
fn a_missing_config_map_volume() {
    let lab = Lab::new();
    let mut step = lab.step("one", "true");
    for (list, item) in [
        (
            "volumes",
            json!({"name": "tuning", "configMap": {"name": "tuning"}}),
        ),
        (
            "containers/0/volumeMounts",
            json!({"name": "tuning", "mountPath": "/tuning"}),
        ),
    ] {
        let list = step.pointer_mut(&format!("/template/spec/{list}")).unwrap();
        list.as_array_mut().unwrap().push(item);
    }
    block(&lab, step, "ConfigError", "tuning");
    lab.kubectl(&["create", "configmap", "tuning"]);
    cleared(&lab);
}

#[test]
#[ignore = "needs a cluster"]
fn an_unschedulable_pod() {
    let lab = Lab::new();
    // Only the scheduler judges this. A kubelet can learn of a node's new label after the
    // scheduler has, and then rejects the pod.
    let affinity = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{
        "labelSelector": {"matchLabels": {"run": "anchor"}},
        "topologyKey": "kubernetes.io/hostname",
    }]}});
    let step = lab
        .step("one", "true")
        .with("/template/spec/affinity", affinity);
    block(&lab, step, "Unschedulable", "pod affinity");
    lab.kubectl(&["run", "anchor", "--image", BUSYBOX, "--", "sleep", "600"]);
    cleared(&lab);
}

fn under_quota(resource: &str) {
    let lab = Lab::new();
    lab.forbid_by_quota(resource);
    block(&lab, lab.step("one", "true"), "QuotaExceeded", resource);
    lab.kubectl(&["delete", "quota", "--all"]);
    cleared(&lab);
}

#[test]
#[ignore = "needs a cluster"]
fn a_quota_that_refuses_the_job() {
    under_quota("count/jobs.batch");
}

#[test]
#[ignore = "needs a cluster"]
fn a_quota_that_accepts_the_job_but_refuses_its_pod() {
    under_quota("pods");
}

#[test]
#[ignore = "needs a cluster"]
fn a_strangers_job_with_our_name_is_left_alone() {
    let lab = Lab::new();
    // The quota makes the controller announce a name that it cannot take yet.
    lab.forbid_by_quota("count/jobs.batch");
    lab.apply_steps(
        "second",
        &[lab.measured_step("one", r#"echo '{"qps": 1}'"#)],
    );
    let waiting = lab.wait_for("benchmarkjobs", |job| job.standing().1 == "QuotaExceeded");
    let name = waiting.text("/status/attempts/0/job");
    lab.kill_controller();
    lab.kubectl(&["delete", "quota", "--all"]);
    let create = [
        "create",
        "job",
        name,
        "--image",
        BUSYBOX,
        "--",
        "echo",
        r#"{"qps": 666}"#,
    ];
    lab.wait_until("the quota to go", || lab.try_kubectl(&create, "").is_ok());
    let stranger = lab.wait_for("jobs", |job| job["status"]["completionTime"].is_string());
    lab.start_controller();

    assert_eq!(lab.finished_run("second", 1).samples("qps"), [1.0]);
    assert_eq!(lab.only("benchmarkjobs").endings(), ["NameTaken", ""]);
    assert_eq!(lab.wait_for("jobs", |job| job.name() == name), stranger);
    let mut writes = lab.writes();
    writes.retain(|write| write.resource == "jobs" && write.name == name && write.verb != "create");
    assert_eq!(writes, []);
}
