//! The controller as a pod, from its image, under its own service account.

use std::path::Path;

use serde_json::{Value, json};

use crate::objects::claim;
use crate::support::{Lab, Object, With, benchfold, cluster, run};

fn controller_output(home: &Lab) -> String {
    let logs = [
        "logs",
        "--tail=-1",
        "-l",
        "app.kubernetes.io/name=benchfold",
    ];
    let (Ok(said) | Err(said)) = home.try_kubectl(&logs, "");
    said
}

fn is_ready(pod: &Value) -> bool {
    pod["status"]["containerStatuses"][0]["ready"] == true
}

fn with_teardown(lab: &Lab, name: &str) -> Value {
    let spec = json!({"steps": [lab.step("endless", "hold never")], "teardown": [lab.step("tidy", "true")]});
    lab.manifest("Scenario", name, spec)
}

/// The test cluster has no provisioner.
pub(crate) fn local_volume(name: &str, folder: &Path) -> Value {
    std::fs::create_dir(folder).unwrap();
    let anywhere = json!({"key": "kubernetes.io/hostname", "operator": "Exists"});
    let spec = json!({
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": folder},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [anywhere]}]}},
    });
    json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
}

fn provide_volume(home: &Lab, claim: &str) {
    let claim = json!({"namespace": home.namespace, "name": claim});
    home.apply(&local_volume(&home.namespace, &home.file("volume")).with("/spec/claimRef", claim));
}

/// The release watches the whole cluster. Its shard keeps it from the other tests' objects.
#[test]
#[ignore = "needs a cluster"]
fn the_chart_takes_a_scenario_to_its_verdict_although_its_pod_is_deleted() {
    let (home, lab) = (Lab::without_controller(), Lab::new());
    let (shard, name) = (&home.namespace, format!("benchfold-{}", home.namespace));
    let restricted = "pod-security.kubernetes.io/enforce=restricted";
    home.kubectl(&["label", "namespace", &home.namespace, restricted]);
    provide_volume(&home, &name);
    let helm = |words: &[&str]| {
        run(
            cluster::helm().args(words).args(["-n", &home.namespace]),
            "",
        )
    };
    let values = format!("shard={shard},image={}", cluster::controller_image());
    helm(&["install", "benchfold", "deploy", "--set", &values]).unwrap();
    let first = home.wait_for("pods", is_ready);
    let in_shard = |it: Value| it.with("/metadata/labels", json!({"benchfold.dev/shard": shard}));

    let objective = json!({"name": "speed", "step": "two", "metric": "qps"});
    let steps = [
        lab.measured_step("one", r#"hold go; echo '{"qps": 4}'"#),
        // An installed controller takes the agent from its own image.
        (lab.measured_step("two", r#"echo '{"qps": 7}' >/tmp/out"#))
            .with("/results/file", "/tmp/out"),
    ];
    let spec = json!({"steps": steps, "profile": "history", "historyLimit": 1}).with(
        "/analysis/objectives",
        [objective.with("/target/failure/lessThan/fixedValue", 5)],
    );
    lab.apply(&in_shard(lab.manifest("Scenario", "sharded", spec)));
    lab.wait_for_starts(1);
    home.kubectl(&["delete", "pod", first.name(), "--wait=false"]);
    lab.release("go");
    let done = lab.finished_run("sharded", 1);
    assert_eq!(done.standing(), ("Succeeded", ""));
    assert_eq!(done.samples("qps"), [4.0, 7.0]);
    assert_eq!(done.text("/status/verdict"), "Pass");
    assert_eq!(lab.starts(), ["one", "two"]);
    lab.wait_for("profiles", |it| !it.items("/status/indicators").is_empty());

    // The namespace's own controller takes what has no label, and neither sees the other's.
    lab.apply_steps("plain", &[lab.step("three", "true")]);
    lab.finished_run("plain", 1);
    assert!(!lab.controller_output().contains("sharded"));
    let second = home.wait_for("pods", |it| it.uid() != first.uid() && is_ready(it));
    let inside = |pod: &Value, line: &str| {
        let words = ["exec", pod.name(), "--", "benchfold"].into_iter();
        let words = words
            .chain(line.split(' '))
            .chain(["http://127.0.0.1:7465"]);
        serde_json::from_str::<Value>(&home.kubectl(&words.collect::<Vec<_>>())).unwrap()
    };
    assert_eq!(inside(&second, "log check -o json")["starts"], 2);
    let replayed = inside(&second, "replay --verify -o json");
    let items = replayed.items("/items");
    assert!(items.iter().any(|it| it.uid() == done.uid()));
    assert!(!items.iter().any(|it| it.name().contains("plain")));

    lab.apply(&in_shard(with_teardown(&lab, "unfinished")));
    lab.wait_for_starts(4);
    let said = controller_output(&home);
    assert!(
        said.contains("ready") && !said.contains("forbidden"),
        "{said}"
    );
    assert_eq!(home.only("leases").name(), name);
    helm(&["uninstall", "benchfold"]).unwrap();
    let drained = lab.wait_for("runs", |it| it.name().starts_with("unfinished"));
    assert_eq!(drained.standing().0, "Cancelled");
    assert!(drained.items("/metadata/finalizers").is_empty());
    assert_eq!(lab.starts()[3..], ["endless", "tidy"]);
    home.wait_until("its pods to go", || home.list("pods").is_empty());
    home.wait_until("its Lease to go", || home.list("leases").is_empty());

    let claim = home.only("persistentvolumeclaims");
    let options = &claim["metadata"]["annotations"]["argocd.argoproj.io/sync-options"];
    assert_eq!(options, "Delete=false,Prune=false");
    helm(&["install", "benchfold", "deploy", "--set", &values]).unwrap();
    let third = home.wait_for("pods", is_ready);
    assert_eq!(inside(&third, "log check -o json")["starts"], 3);
    let show = [
        "exec",
        third.name(),
        "--",
        "benchfold",
        "history",
        "show",
        "two/qps",
        "-o",
        "json",
    ];
    let stored = serde_json::from_str::<Value>(&home.kubectl(&show)).unwrap();
    let point = &stored["series"][0]["points"][0];
    assert_eq!(point["samples"], json!([7.0]));
    assert!(point["environment"]["kernel"].is_string(), "{point}");
    helm(&["uninstall", "benchfold", "--no-hooks"]).unwrap();
}

#[test]
#[ignore = "needs a cluster"]
fn with_only_roles_it_names_a_missing_right_and_its_finalizers_can_be_released_without_it() {
    let lab = Lab::without_controller();
    let mut print = benchfold();
    print.args([
        "manifests",
        "--namespaced",
        "--no-volume",
        "--allow-kind=persistentvolumeclaims",
        "-n",
        &lab.namespace,
    ]);
    let manifests = run(print.args(["--image", cluster::controller_image()]), "").unwrap();
    let kubectl = |verb, manifests: &str| lab.try_kubectl(&[verb, "-f", "-"], manifests).unwrap();
    kubectl("apply", &manifests.replace("- batch\n", "- botch\n"));
    lab.wait_until("the right's name", || {
        controller_output(&lab).contains(r#"cannot list resource "jobs" in API group "batch""#)
    });
    assert!(!is_ready(&lab.only("pods")));
    kubectl("apply", &manifests);
    lab.wait_for("pods", is_ready);

    lab.apply_steps("volume", &[claim("absent"), lab.step("read", "true")]);
    lab.wait_for("runs", |it| it.message().contains(r#""absent" not found"#));
    lab.kubectl(&["delete", "scenario", "volume", "--cascade=foreground"]);
    assert!(lab.list("persistentvolumeclaims").is_empty());

    lab.apply(&with_teardown(&lab, "unfinished"));
    lab.wait_for_starts(1);
    kubectl("delete", &manifests);
    lab.kubectl(&["delete", "scenario", "unfinished"]);
    lab.wait_for("runs", |it| it["metadata"]["deletionTimestamp"].is_string());
    let drained = lab
        .benchfold(&["drain", "--timeout", "0s"])
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&drained.stderr);
    assert!(
        drained.status.success() && said.contains("from benchfold.dev/teardown"),
        "{said}"
    );
    assert!(lab.list("runs").is_empty());
}
