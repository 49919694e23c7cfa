//! Volumes, ConfigMaps and other objects that live as long as a Run or a trial, and `forEach`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{BUSYBOX, Lab, Object, Process, With, cluster};

const CLAIMS: &str = "persistentvolumeclaims";
const FLAGS: [&str; 4] = [
    "--allow-kind=persistentvolumeclaims",
    "--allow-kind=configmaps",
    "--allow-kind=services",
    "--allow-kind=deployments.apps",
];

fn lab() -> Lab {
    let lab = Lab::without_controller();
    lab.start_controller_with(&FLAGS);
    lab
}

/// A storage class with one volume, which is the test's folder of that name. Gives the class.
fn storage_class(lab: &Lab, name: &str, binding: &str) -> String {
    let class = format!("{}-{name}", lab.namespace);
    fs::create_dir(lab.file(name)).unwrap();
    lab.apply(&json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": class},
        "provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": binding,
    }));
    lab.apply(&json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": class},
        "spec": {
            "storageClassName": class, "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "10Gi"}, "hostPath": {"path": lab.file(name)},
        },
    }));
    class
}

fn object(name: &str, manifest: Value) -> Value {
    json!({"name": name, "service": true, "resource": {"manifest": manifest}})
}

pub(crate) fn claim(class: &str) -> Value {
    let spec = json!({
        "storageClassName": class, "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    });
    object(
        "disk",
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": spec}),
    )
}

/// Mounts a volume of this source at `/data`.
fn mounting(mut step: Value, source: Value) -> Value {
    let mut add = |list, item| {
        step.pointer_mut(list)
            .unwrap()
            .as_array_mut()
            .unwrap()
            .push(item)
    };
    add("/template/spec/volumes", source.with("/name", "data"));
    let mount = json!({"name": "data", "mountPath": "/data"});
    add("/template/spec/containers/0/volumeMounts", mount);
    step
}

fn on_disk(step: Value) -> Value {
    let claim = json!({"claimName": "{{ services.disk.name }}"});
    mounting(step, json!({"persistentVolumeClaim": claim}))
}

#[test]
#[ignore = "needs a cluster"]
fn fio_has_one_prefilled_volume_for_each_class_through_a_crash_and_leaves_nothing() {
    let lab = lab();
    let early = storage_class(&lab, "early", "Immediate");
    let late = storage_class(&lab, "late", "WaitForFirstConsumer");
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/storage-classes.yaml");
    let flags = format!(
        "--backend=kubernetes -ojson --matrix=class={early},{late} --repetitions=1 --set=image={} \
         --set=size=4m --set=runtime=100ms --set=direct=0",
        cluster::image_of("fio")
    );
    let mut command = lab.benchfold(&["run", example]);
    let mut process = Process::start(command.args(flags.split(' ')), &lab.file("run"));
    // Once while the volumes are made, and once among the trials, with the log lost too.
    lab.wait_for(CLAIMS, |_| true);
    lab.kill_controller();
    lab.start_controller_with(&FLAGS);
    lab.wait_for("benchmarkjobs", |it| it["spec"]["placement"]["trial"] == 3);
    lab.kill_controller();
    fs::remove_dir_all(lab.file("log")).unwrap();
    lab.start_controller_with(&FLAGS);

    // Whether a busy machine keeps to the latency is not the point.
    assert!(
        matches!(process.exit_code(), Some(0 | 1)),
        "{}",
        process.stderr()
    );
    let run: Value = serde_json::from_str(&process.stdout()).unwrap();
    assert_eq!(run.standing(), ("Succeeded", ""));
    let iops = run.samples("disk/read/iops");
    assert!(
        iops.len() == 6 && iops.iter().all(|it| *it > 0.0),
        "{iops:?}"
    );
    assert_eq!(lab.created(CLAIMS).len(), 2);
    let jobs = lab.created("jobs");
    assert_eq!(jobs.iter().filter(|it| it.contains("prefill")).count(), 2);
    for folder in ["early", "late"] {
        assert_eq!(
            fs::metadata(lab.file(folder).join("file")).unwrap().len(),
            4 << 20
        );
    }
    for resource in [CLAIMS, "jobs", "pods"] {
        assert_eq!(lab.list(resource), [] as [Value; 0], "{resource}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_claim_that_does_not_bind_says_why_and_leaves_out_only_its_trials() {
    let lab = lab();
    let good = storage_class(&lab, "good", "Immediate");
    let each = |step: Value| step.with("/forEach", json!(["class"]));
    let read = r#"echo "{\"n\": $(cat /data/n)}"; [ {{ repetition }} = 1 ]"#;
    let spec = json!({
        "matrix": [{"name": "class", "values": ["absent", good]}],
        "repetitions": 2,
        "setup": [
            each(claim("{{ class }}").with("/startTimeout", "30s")),
            each(on_disk(lab.step("fill", "echo 7 >/data/n"))),
        ],
        "steps": [on_disk(lab.measured_step("read", read))],
        "teardown": [each(lab.step("clean", "true"))],
    });
    lab.apply(&lab.manifest("Scenario", "disks", spec));
    let cause = r#"is not bound: storageclass.storage.k8s.io "absent" not found"#;
    lab.wait_for("runs", |it| {
        it.standing().1 == "ConfigError" && it.message().contains(cause)
    });

    let run = lab.finished_run("disks", 1);
    assert_eq!(run.standing(), ("Failed", "ConfigError"));
    let message = run.message();
    assert!(
        message.contains("disk for class=absent") && message.contains(cause),
        "{message}"
    );
    assert_eq!(lab.starts(), ["fill", "read", "read", "clean", "clean"]);
    assert_eq!(run.samples("n"), [7.0, 7.0]);
    // A failed pod is otherwise kept, and would hold the claim.
    assert_eq!(lab.list(CLAIMS), [] as [Value; 0]);
    assert_eq!(lab.list("pods").len(), 2, "those of the teardown");
}

#[test]
#[ignore = "needs a cluster"]
fn a_cancel_while_the_controller_is_down_still_takes_the_volume_away() {
    let lab = lab();
    let class = storage_class(&lab, "disk", "Immediate");
    let spec =
        json!({"setup": [claim(&class)], "steps": [on_disk(lab.step("read", "hold never"))]});
    lab.apply(&lab.manifest("Scenario", "disks", spec));
    lab.wait_for_starts(1);
    lab.kill_controller();
    lab.patch(
        "runs",
        lab.only("runs").name(),
        &json!({"spec": {"cancel": true}}),
    );
    lab.start_controller_with(&FLAGS);
    assert_eq!(lab.finished_run("disks", 1).standing().0, "Cancelled");
    assert_eq!(lab.list(CLAIMS), [] as [Value; 0]);
}

#[test]
#[ignore = "needs a cluster"]
fn each_trial_has_its_own_config_map_deployment_and_service() {
    let lab = lab();
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"n": "{{ n }}"}});
    let labels = json!({"app": "web-{{ trial }}"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {
        "terminationGracePeriodSeconds": 1,
        "volumes": [{"name": "site", "configMap": {"name": "{{ services.settings.name }}"}}],
        "containers": [{
            "name": "main", "image": BUSYBOX, "command": ["httpd", "-f", "-p", "80", "-h", "/site"],
            "volumeMounts": [{"name": "site", "mountPath": "/site"}],
            "readinessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 1, "timeoutSeconds": 30},
        }],
    }});
    let web = json!({"selector": {"matchLabels": labels}, "template": pod});
    let front = json!({"selector": labels, "ports": [{"port": 80}]});
    // This cluster routes no cluster IP, so the client asks the pod.
    let script = r#"echo {{ services.front.host }} | grep -q '^10\.96\.' &&
        echo "{\"n\": $(wget -qO- http://{{ services.web.host }}/n)}""#;
    let spec = json!({"matrix": [{"name": "n", "values": [3, 4]}], "steps": [
        object("settings", settings),
        object("web", json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": web})),
        object("front", json!({"apiVersion": "v1", "kind": "Service", "spec": front})),
        lab.measured_step("load", script),
    ]});
    lab.apply(&lab.manifest("Scenario", "site", spec));
    let run = lab.finished_run("site", 1);
    assert_eq!(run.standing(), ("Succeeded", ""), "{}", run.message());
    assert_eq!(run.samples("n"), [3.0, 4.0]);
    let left = [
        "get",
        "configmaps,deployments,services",
        "-l",
        "benchfold.dev/run",
        "-oname",
    ];
    assert_eq!(lab.kubectl(&left), "");
    assert_eq!(lab.running_containers(), 0);
}
