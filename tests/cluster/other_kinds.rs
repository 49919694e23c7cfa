//! Steps of other operators' kinds. No operator runs here: each test does its part.

use serde_json::{Value, json};

use crate::support::{BUSYBOX, Lab, Object, With, cluster};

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
    pod["metadata"]["ownerReferences"] = owned_by(owner);
    for (key, value) in labels.as_object().unwrap() {
        pod["metadata"]["labels"][key] = value.clone();
    }
    lab.apply(&pod);
}

/// Runs a Job for `owner`, with Kubernetes' own defaults. `labels` go on its pods.
fn run_job(lab: &Lab, owner: &Value, name: &str, template: Value, labels: Value) {
    let template = template.with("/metadata/labels", labels);
    let spec = json!({"completionMode": "Indexed", "completions": 1, "template": template});
    let metadata = json!({"name": name, "ownerReferences": owned_by(owner)});
    lab.apply(
        &json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}),
    );
}

fn owned_by(owner: &Value) -> Value {
    json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner.name(), "uid": owner.uid(),
        "controller": true, "blockOwnerDeletion": true,
    }])
}

fn pod_template(lab: &Lab, script: &str, restart_policy: &str) -> Value {
    let template = lab.step("pod", script)["template"].take();
    template.with("/spec/restartPolicy", restart_policy)
}

/// Starts a Scenario whose step is of this kind, and gives its object.
fn start_step(lab: &Lab, name: &str, [preset, kind, api_version]: [&str; 3]) -> Value {
    let manifest = json!({"apiVersion": api_version, "kind": kind, "spec": {}});
    let step = custom_step(preset, manifest).with("/results/combine/qps", "sum");
    lab.apply_steps(name, &[step]);
    object(lab, &format!("{api_version}/{}s", kind.to_lowercase()), "")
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
        assert_eq!(
            set["spec"]["replicatedJobs"][0]["template"]["spec"]["backoffLimit"],
            0
        );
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
            "MPIJob",
            "OldMPIJob",
            "kubeflow.org",
            "v1",
            kubeflow("master"),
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

#[test]
#[ignore = "needs a cluster"]
fn a_benchmark_that_is_complete_too_soon_is_measured_by_all_its_clients() {
    let lab = Lab::without_controller();
    cluster::install_open_crd("Benchmark", "early.example.com", "v1");
    lab.start_controller_with(&["--allow-kind=benchmarks.early.example.com"]);
    let kind = ["BenchmarkOperator", "Benchmark", "early.example.com/v1"];
    let made = start_step(&lab, "early", kind);
    for (name, role, script) in [
        ("server", "server", "hold never"),
        ("quick", "client", r#"echo '{"qps": 5}'"#),
        ("slow", "client", r#"hold go; echo '{"qps": 7}'"#),
    ] {
        let labels = json!({"benchmark-uuid": "4f9d", "benchmark-operator-role": role});
        let mut template = pod_template(&lab, script, "Never");
        // Its status comes first, by its name.
        let agent =
            json!({"name": "agent", "image": BUSYBOX, "command": ["echo", r#"{"qps": 900}"#]});
        template["spec"]["containers"]
            .as_array_mut()
            .unwrap()
            .push(agent);
        run_job(&lab, &made, name, template, labels);
    }
    lab.wait_for_starts(3);
    lab.wait_for("pods", Object::is_final);
    let complete = json!({"status": {"state": "Complete", "uuid": "4f9d"}});
    lab.patch("benchmarks.early.example.com", made.name(), &complete);
    lab.wait_for("benchmarkjobs", |it| it.message().starts_with("pod slow-"));
    lab.release("go");
    assert_eq!(lab.finished_run("early", 1).samples("qps"), [12.0]);
    assert_eq!(lab.running_containers(), 0);
}

/// Its runtime's Jobs have the defaults of JobSet and Kubernetes, which both retry.
#[test]
#[ignore = "needs a cluster"]
fn a_train_job_gives_its_first_node_and_fails_with_its_first_failure() {
    let lab = Lab::without_controller();
    cluster::install_open_crd("TrainJob", "trainer.kubeflow.org", "v1alpha1");
    lab.start_controller_with(&["--allow-kind=trainjobs.trainer.kubeflow.org"]);
    let kind = ["TrainJob", "TrainJob", "trainer.kubeflow.org/v1alpha1"];
    let run_script = |made: &Value, job: &str, script: &str, restart_policy: &str| {
        let labels = json!({
            "jobset.sigs.k8s.io/jobset-name": made.name(), "jobset.sigs.k8s.io/replicatedjob-name": job,
        });
        let name = format!("{}-{job}-0", made.name());
        run_job(
            &lab,
            made,
            &name,
            pod_template(&lab, script, restart_policy),
            labels,
        );
    };
    for (name, restart_policy) in [("restarted", "OnFailure"), ("replaced", "Never")] {
        let script = format!(
            r#"if mkdir /shared/{name} 2>&-; then echo '{{"qps": 1}}'; exit 99; fi; echo '{{"qps": 2}}'; hold never"#
        );
        run_script(
            &start_step(&lab, name, kind),
            "node",
            &script,
            restart_policy,
        );
        let run = lab.finished_run(name, 1);
        assert_eq!(run.standing(), ("Failed", "Error"));
        assert!(run.message().contains("exited with code 99"), "{run}");
        assert_eq!([run.samples("qps"), run.samples("qps[0]")].concat(), [1.0]);
    }

    let made = start_step(&lab, &"long".repeat(15), kind);
    run_script(&made, "dataset-initializer", "echo ready", "OnFailure");
    run_script(&made, "node", r#"echo '{"qps": 3}'"#, "OnFailure");
    lab.wait_until("both pods", || {
        lab.list("pods").iter().filter(|it| it.is_final()).count() == 2
    });
    lab.patch("trainjobs", made.name(), &condition("Complete", ""));
    assert_eq!(
        lab.finished_run(&"long".repeat(15), 1).samples("qps"),
        [3.0]
    );
}
