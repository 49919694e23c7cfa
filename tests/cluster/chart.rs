//! That `benchfold manifests` renders the chart as Helm does, and that both install and uninstall.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::cluster::{self, OwnCluster};
use crate::support::{Object, With, benchfold, poll, run};

/// The same installation, as flags and as values.
const INSTALLATIONS: [(&str, &str); 7] = [
    ("", "replicas=1"),
    (
        "--namespaced --no-volume",
        "namespaced=true,volume.enabled=false",
    ),
    (
        "--shard blue --postgres-secret db --replicas 2 --image r.test/b:2",
        "shard=blue,postgres.secretName=db,replicas=2,image=r.test/b:2",
    ),
    ("--store-secret results", "store.secretName=results"),
    ("--no-store", "store.enabled=false"),
    (
        "--watch-workloads --node-tuning --triggers configmap,deployment,statefulset,build",
        "watchWorkloads=true,nodeTuning=true,triggers={configmap,deployment,statefulset,build}",
    ),
    (
        "--allow-kind jobsets.jobset.x-k8s.io --allow-kind persistentvolumeclaims --allow-destination *.test:443",
        "allowKinds={jobsets.jobset.x-k8s.io,persistentvolumeclaims},allowDestinations={*.test:443}",
    ),
];

/// The objects that `command` prints, by kind and name.
fn objects(command: &mut Command) -> BTreeMap<String, Value> {
    let yaml = run(command, "").unwrap();
    let documents = yaml.split("\n---\n").map(|document| {
        let mut object = benchfold_manifest::read_document(document.as_bytes()).expect(document);
        // These differ on purpose: only Helm adds its resource policy, and annotates the CRDs.
        object["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("annotations");
        (
            format!("{}/{}", object.text("/kind"), object.name()),
            object,
        )
    });
    documents.collect()
}

fn printed(flags: &str) -> BTreeMap<String, Value> {
    let flags = flags.split_whitespace();
    objects(benchfold().args(["manifests", "-n", "perf"]).args(flags))
}

#[test]
#[ignore = "needs helm"]
fn the_chart_gives_what_manifests_prints() {
    run(cluster::helm().args(["lint", "--strict", "deploy"]), "").unwrap();
    let chart = include_str!("../../deploy/Chart.yaml");
    assert!(chart.contains(concat!("\nversion: ", env!("CARGO_PKG_VERSION"), "\n")));
    for (flags, values) in INSTALLATIONS {
        let template = ["template", "deploy", "--no-hooks", "-n", "perf"];
        let rendered = objects(cluster::helm().args(template).args(["--set", values]));
        let printed = printed(flags);
        assert!(rendered.keys().eq(printed.keys()), "{:?}", rendered.keys());
        for (name, object) in printed {
            assert_eq!(rendered[&name], object, "{name} with {flags}");
        }
    }
    for values in [
        "replicas=2",
        "replica=1",
        "allowKinds={*.apps}",
        "allowKinds={secrets}",
        "allowKinds={roles.rbac.authorization.k8s.io}",
    ] {
        let template = ["template", "deploy", "--set", values];
        assert!(run(cluster::helm().args(template), "").is_err(), "{values}");
    }
}

/// OpenShift's `restricted-v2` refuses a user or a group that is not the namespace's own.
#[test]
#[ignore = "needs helm"]
fn on_openshift_no_pod_names_a_user_or_a_group() {
    let template = "template deploy -n perf --api-versions security.openshift.io/v1";
    let mut rendered = objects(cluster::helm().args(template.split(' ')));
    let hook = rendered.remove("Job/benchfold-drain").unwrap();
    assert_eq!(rendered, printed("--openshift"));
    let wanted = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    for workload in [&hook, &rendered["Deployment/benchfold"]] {
        assert_eq!(
            workload["spec"]["template"]["spec"]["securityContext"],
            wanted
        );
    }
}

#[test]
fn the_store_is_beside_the_log_unless_it_is_told_otherwise_or_would_not_last() {
    let from = |name| json!({"valueFrom": {"secretKeyRef": {"name": name, "key": "url"}}});
    for (flags, expected) in [
        ("", Some(json!({"value": "/var/lib/benchfold/results.db"}))),
        ("--postgres-secret db", Some(from("db"))),
        (
            "--postgres-secret db --store-secret results",
            Some(from("results")),
        ),
        ("--no-volume", None),
        ("--no-store", None),
    ] {
        let objects = printed(flags);
        let variables =
            objects["Deployment/benchfold"].items("/spec/template/spec/containers/0/env");
        let store = variables.iter().find(|it| it["name"] == "BENCHFOLD_STORE");
        let expected = expected.map(|it| it.with("/name", "BENCHFOLD_STORE"));
        assert_eq!(store, expected.as_ref(), "{flags}");
    }
}

#[test]
fn rights_have_no_wildcard_and_come_only_with_their_feature() {
    let rights = |flags| {
        let mut rights = Vec::new();
        for rule in printed(flags).values().flat_map(|it| it.items("/rules")) {
            for resource in rule.items("/resources") {
                let group = &rule["apiGroups"][0];
                let right = |verb| format!("{verb} {resource}.{group}").replace('"', "");
                rights.extend(rule.items("/verbs").iter().map(right));
            }
        }
        rights
    };
    for (flags, _) in INSTALLATIONS {
        for right in rights(flags) {
            assert!(!right.contains('*'), "{right}");
            assert!(
                !right.contains("secrets") || right == "get secrets.",
                "{right}"
            );
        }
    }
    let defaults = rights("");
    let of_nodes = Vec::from_iter(defaults.iter().filter(|it| it.contains("nodes")));
    assert_eq!(of_nodes, ["get nodes."]);
    let defaults = defaults.join("\n");
    for word in ["persistent", "configmaps", "apps", "openshift", "jobset"] {
        assert!(!defaults.contains(word), "{word}");
    }
    for (name, object) in printed("--namespaced --triggers configmap") {
        assert_eq!(object.text("/metadata/namespace"), "perf", "{name}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn each_way_installs_into_an_empty_cluster_and_leaves_it_again() {
    let bare = OwnCluster::bare("empty");
    let on_it = |mut command: Command, line: &str, input: &str| {
        command.env("KUBECONFIG", bare.0.join("kubeconfig"));
        run(command.args(line.split(' ')), input).unwrap()
    };
    let kubectl = |line: &str, input: &str| on_it(cluster::kubectl(), line, input);
    let count = |kinds: &str| {
        let names = kubectl(&format!("get {kinds} -A -o name"), "");
        names.lines().filter(|it| it.contains("benchfold")).count()
    };
    // Without CRDs there is nothing to drain, which must not keep Helm from uninstalling.
    on_it(benchfold(), "drain", "");
    let parts = "clusterroles,clusterrolebindings,roles,serviceaccounts,deployments,leases,pdb";

    // There is no node for the hook's pod.
    let helm = |line| on_it(cluster::helm(), line, "");
    helm("install benchfold deploy -n perf --create-namespace --set volume.enabled=false");
    helm("upgrade benchfold deploy -n perf --set postgres.secretName=db,replicas=2");
    assert_eq!((count("crds"), count(parts)), (7, 8));
    helm("uninstall benchfold -n perf --no-hooks");
    assert_eq!((count("crds"), count(parts)), (7, 0));
    kubectl("delete crds --all", "");

    let manifests = run(benchfold().arg("manifests"), "").unwrap();
    // A pod that the namespace's Pod Security level would refuse gives a warning.
    kubectl("apply --warnings-as-errors -f -", &manifests);
    poll("the CRDs", || {
        // A filter would fail on a CRD that has no conditions yet.
        let conditions = kubectl("get crds -o jsonpath={.items[*].status.conditions}", "");
        let established = conditions.matches(r#""status":"True","type":"Established""#);
        (established.count() == 7).then_some(())
    });
    assert_eq!((count("crds"), count(parts)), (7, 7));
    kubectl("delete --wait=false -f -", &manifests);
    assert_eq!(count(parts), 0);
}
