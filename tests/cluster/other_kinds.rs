//! Steps of other operators' kinds. No operator runs here: each test does its part.

use serde_json::{Value, json};

use crate::support::{Lab, Object, With, cluster};

fn object(lab: &Lab, path: &str, but: &str) -> Value {
    let (group, plural) = path.rsplit_once('/').unwrap();
    let path = format!("/apis/{group}/namespaces/{}/{plural}", lab.namespace);
    let find = || {
        cluster::read(&path)
            .items("/items")
            .iter()
            .find(|it| it.uid() != but)
            .cloned()
    };
    lab.wait_until(plural, || find().is_some());
    find().unwrap()
}

/// Runs a pod of `template` for `owner`, with `labels` on top of its own.
fn run_pod(lab: &Lab, owner: &Value, name: &str, template: &Value, labels: Value) {
    let mut pod = template
        .clone()
        .with("/apiVersion", "v1")
        .with("/kind", "Pod");
    pod["spec"]["restartPolicy"] = json!("Never");
    pod["metadata"]["name"] = json!(name);
    pod["metadata"]["ownerReferences"] = json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner.name(), "uid": owner.uid(),
        "controller": true, "blockOwnerDeletion": true,
    }]);
    for (key, value) in labels.as_object().unwrap() {
        pod["metadata"]["labels"][key] = value.clone();
    }
    lab.apply(&pod);
}

fn wait_for_pod(lab: &Lab, name: &str, phase: &str) {
    lab.wait_for("pods", |pod| {
        pod.name() == name && pod["status"]["phase"] == phase
    });
}

fn condition(kind: &str, message: &str) -> Value {
    let time = "2030-01-01T00:00:00Z";
    json!({"status": {"conditions": [
        {"type": kind, "status": "True", "reason": kind, "message": message, "lastTransitionTime": time},
    ]}})
}

fn custom_step(preset: &str, manifest: Value) -> Value {
    json!({"name": "load", "resource": {"preset": preset, "manifest": manifest}, "results": {"parser": "json"}})
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_set_waits_for_leave_and_for_its_crd_and_is_retried_and_read() {
    // Without the samples, only the check against JobSet's own CRD is skipped.
    let data = crate::skip::conformance_data();
    // Kubernetes 1.30 refuses a validation rule of JobSet's own CRD.
    let data = data.filter(|_| cluster::minor_version() > 30);
    let real_crd = data.map(|it| {
        std::fs::read_to_string(it.join("manifests/crds/jobset.x-k8s.io_jobsets.yaml")).unwrap()
    });
    let lab = Lab::new();
    let pod = lab.step(
        "worker",
        r#"test -e /shared/works || { echo broken; exit 1; }; echo "{\"size\": $SIZE}""#,
    )["template"]
        .take();
    let pod = pod.with(
        "/spec/containers/0/env",
        json!([{"name": "SIZE", "value": "{{ size }}"}]),
    );
    let jobs = json!([{"name": "workers", "replicas": "{{ size }}", "template": {"spec": {"template": pod}}}]);
    let manifest = json!({
        "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet",
        "metadata": {"name": "mine", "namespace": "kube-system"}, "spec": {"replicatedJobs": jobs},
    });
    let step = custom_step("JobSet", manifest)
        .with("/retries", 1)
        .with("/results/combine/size", "sum");
    lab.apply(&lab.manifest(
        "Scenario",
        "set",
        json!({"steps": [step], "parameters": {"size": 2}}),
    ));
    let refused = lab.wait_for("scenarios", |it| it.standing() == ("Failed", "InvalidSpec"));
    assert!(
        refused
            .message()
            .ends_with("--allow-kind jobsets.jobset.x-k8s.io"),
        "{refused}"
    );

    lab.stop_controller();
    let start = || lab.start_controller_with(&["--allow-kind", "jobsets.jobset.x-k8s.io"]);
    start();
    let waiting = lab.wait_for("scenarios", |it| {
        it.standing() == ("Pending", "MissingReference")
    });
    assert!(
        waiting.message().ends_with("is its CRD installed?"),
        "{waiting}"
    );
    match &real_crd {
        Some(crd) => cluster::install_crd(crd),
        None => cluster::install_open_crd("JobSet", "jobset.x-k8s.io", "v1alpha2"),
    }
    let operate = |but: &str, pods: &[&str], phase: &str, ending: Value| {
        let set = object(&lab, "jobset.x-k8s.io/v1alpha2/jobsets", but);
        assert_eq!(
            set["metadata"]["ownerReferences"][0]["uid"],
            lab.only("benchmarkjobs").uid()
        );
        assert_eq!(set["spec"]["replicatedJobs"][0]["replicas"], 2);
        let template = &set["spec"]["replicatedJobs"][0]["template"]["spec"]["template"];
        for pod in pods {
            run_pod(
                &lab,
                &set,
                pod,
                template,
                json!({"jobset.sigs.k8s.io/jobset-name": set.name()}),
            );
            wait_for_pod(&lab, pod, phase);
        }
        let ending = ending.to_string();
        let mut patch = vec!["patch", "jobset", set.name(), "--type=merge", "-p", &ending];
        patch.extend(real_crd.as_ref().map(|_| "--subresource=status"));
        lab.kubectl(&patch);
        set
    };
    lab.wait_for("scenarios", |it| {
        it.message().ends_with("is its operator running?")
    });
    let first = operate(
        "",
        &["first"],
        "Failed",
        condition("Failed", "a job failed"),
    );
    let job = lab.wait_for("benchmarkjobs", |it| it.endings().first() == Some(&"Error"));
    assert_eq!(
        job.text("/status/attempts/0/end/message"),
        format!("JobSet {} failed: a job failed", first.name())
    );
    assert_eq!(job.text("/status/outputTail"), "broken");

    lab.release("works");
    lab.kill_controller();
    start();
    operate(
        first.uid(),
        &["a", "b"],
        "Succeeded",
        condition("Completed", "done"),
    );
    let run = lab.finished_run("set", 1);
    assert_eq!(
        (run.standing(), run.samples("size")),
        (("Succeeded", ""), vec![4.0])
    );
    assert_eq!(lab.created("jobsets").len(), 2);
}

#[test]
#[ignore = "needs a cluster"]
fn each_preset_reads_the_pod_that_its_operator_would_label() {
    let lab = Lab::without_controller();
    let kubeflow = |role| json!({"training.kubeflow.org/job-name": "NAME", "training.kubeflow.org/job-role": role});
    let complete = json!({"status": {"state": "Complete", "uuid": "4f9d"}});
    let presets = [
        (
            "Kubeflow",
            "PyTorchJob",
            "kubeflow.org",
            "v1",
            kubeflow("master"),
            condition("Succeeded", ""),
        ),
        (
            "MPIJob",
            "MPIJob",
            "kubeflow.org",
            "v2beta1",
            kubeflow("launcher"),
            condition("Succeeded", ""),
        ),
        (
            "BenchmarkOperator",
            "Benchmark",
            "ripsaw.cloudbulldozer.io",
            "v1alpha1",
            json!({"benchmark-uuid": "4f9d"}),
            complete,
        ),
    ];
    let kinds = presets
        .each_ref()
        .map(|(_, kind, group, ..)| format!("--allow-kind={}s.{group}", kind.to_lowercase()));
    lab.start_controller_with(&kinds.each_ref().map(String::as_str));
    let template =
        |qps: u32| lab.step("pod", &format!(r#"echo '{{"qps": {qps}}}'"#))["template"].take();
    for (preset, kind, group, version, labels, ending) in presets {
        cluster::install_open_crd(kind, group, version);
        let name = kind.to_lowercase();
        let manifest =
            json!({"apiVersion": format!("{group}/{version}"), "kind": kind, "spec": {}});
        lab.apply_steps(&name, &[custom_step(preset, manifest)]);
        let made = object(&lab, &format!("{group}/{version}/{name}s"), "");
        let labels =
            serde_json::from_str(&labels.to_string().replace("NAME", made.name())).unwrap();
        let bystander = json!({"training.kubeflow.org/job-name": made.name()});
        run_pod(
            &lab,
            &made,
            &format!("{name}-worker"),
            &template(1),
            bystander,
        );
        run_pod(&lab, &made, &name, &template(12), labels);
        wait_for_pod(&lab, &format!("{name}-worker"), "Succeeded");
        wait_for_pod(&lab, &name, "Succeeded");
        lab.patch(&format!("{name}s.{group}"), made.name(), &ending);
        assert_eq!(lab.finished_run(&name, 1).samples("qps"), [12.0], "{kind}");
    }

    let manifest = json!({"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "spec": {}});
    lab.apply_steps(
        "ignored",
        &[custom_step("Kubeflow", manifest).with("/startTimeout", "2s")],
    );
    let run = lab.finished_run("ignored", 1);
    assert!(
        run.message()
            .contains("did not start within the startTimeout"),
        "{run}"
    );
    assert_eq!(
        lab.kubectl(&["get", "pytorchjobs", "-o", "name"])
            .lines()
            .count(),
        1
    );
}
