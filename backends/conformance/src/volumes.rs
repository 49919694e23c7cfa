//! Volumes of each kind.

use serde_json::{Value, json};

use crate::case::{Case, pod, with};

pub(crate) fn an_empty_dir_is_shared_within_a_pod_and_new_for_each(case: &Case) {
    let container = |name, script, mounts: Value| {
        with(
            case.container(name, script),
            json!({"volumeMounts": mounts}),
        )
    };
    let memory = json!({"name": "memory", "mountPath": "/fast"});
    let whole = json!([{"name": "disk", "mountPath": "/first"}, memory]);
    let part = json!([{"name": "disk", "mountPath": "/second", "subPath": "a/b"}, memory]);
    let script = "mkdir -p /first/a/b; echo 1 >>/first/a/b/n; echo 2 >>/fast/n";
    let spec = json!({
        "volumes": [{"name": "disk", "emptyDir": {}}, {"name": "memory", "emptyDir": {"medium": "Memory"}}],
        "initContainers": [container("write", script, whole)],
        "containers": [container("read", "cat /second/n /fast/n", part)],
    });
    let run = case.run(json!({"steps": [pod("load", spec)], "repetitions": 2}), 0);
    assert_eq!(case.printed(&run), "1\n2\n1\n2\n");
}

pub(crate) fn a_claim_and_a_config_map_reach_later_steps(case: &Case) {
    let object =
        |name, manifest| json!({"name": name, "service": true, "resource": {"manifest": manifest}});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim"});
    let data = json!({"text": "from the map\n"});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data});
    let step = |name, script| {
        let mounts =
            json!([{"name": "disk", "mountPath": "/disk"}, {"name": "map", "mountPath": "/map"}]);
        let items = json!([{"key": "text", "path": "a/b", "mode": 0o751}]);
        let volumes = json!([
            {"name": "disk", "persistentVolumeClaim": {"claimName": "{{ services.disk.name }}"}},
            {"name": "map", "configMap": {"name": "{{ services.map.name }}", "items": items}},
        ]);
        let container = with(
            case.container("main", script),
            json!({"volumeMounts": mounts}),
        );
        pod(name, json!({"volumes": volumes, "containers": [container]}))
    };
    let spec = json!({
        "setup": [object("disk", claim), object("map", map)],
        "steps": [
            step("write", "cat /map/a/b >/disk/copy; busybox stat -c %a /map/a/b >>/disk/copy"),
            step("read", "cat /disk/copy"),
        ],
    });
    assert_eq!(case.printed(&case.run(spec, 0)), "from the map\n751\n");
}
