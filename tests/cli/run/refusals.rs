//! What a host cannot honour is refused before anything runs.

use serde_json::{Value, json};

use super::{Sandbox, container, step, with};

#[track_caller]
fn refuses(spec: Value, complaint: &str) {
    let sandbox = Sandbox::new();
    let spec = with(spec, json!({"setup": [step("first", "touch ran")]}));
    let ran = sandbox.run_scenario(spec, &["--log", "log"]).exits(2);
    ran.says("error: test.json:").says(complaint);
    assert!(!sandbox.path("ran").exists() && !sandbox.path("log").exists());
}

fn steps(main: Value, pod: Value) -> Value {
    let containers = json!({"containers": [with(container("main", "true"), main)]});
    json!({"steps": [{"name": "load", "template": {"spec": with(containers, pod)}}]})
}

#[test]
fn fields_that_need_a_cluster_are_refused_with_their_place() {
    let secret = json!({"secretKeyRef": {"name": "a", "key": "b"}});
    for (main, complaint) in [
        (json!({"command": []}), ": needs a `command`"),
        (
            json!({"envFrom": [{"secretRef": {"name": "a"}}]}),
            ".envFrom: ",
        ),
        (
            json!({"env": [{"name": "A", "valueFrom": secret}]}),
            ".env[0].valueFrom: ",
        ),
        (
            json!({"readinessProbe": {"grpc": {"port": 1}}}),
            ".readinessProbe: ",
        ),
    ] {
        let complaint = format!("spec.steps[0].template.spec.containers[0]{complaint}");
        refuses(steps(main, json!({})), &complaint);
    }
    let volumes = json!({"volumes": [{"name": "a", "configMap": {"name": "b"}}]});
    refuses(
        steps(json!({}), volumes),
        "spec.volumes[0]: a local run cannot give the ConfigMap `b`",
    );
    let volumes = json!({"volumes": [{"name": "a", "secret": {"secretName": "b"}}]});
    refuses(steps(json!({}), volumes), "spec.volumes[0].secret: ");
}

#[test]
fn variants_that_differ_only_in_what_is_ignored_are_refused() {
    let build = |name| json!({"name": name, "parameters": {"tag": name}});
    let builds = json!({"builds": [build("old"), build("new")]});
    for (tag, label) in [("tag", "1"), ("tag", "build ~ trial"), ("build", "trial")] {
        let main = json!({"image": format!("cache:{{{{ {tag} }}}}"), "args": [format!("{{{{ {label} }}}}")]});
        let by_image = with(steps(main, json!({})), builds.clone());
        refuses(by_image, "builds `old` and `new` differ only");
    }
    let matrix = json!({"matrix": [{"name": "cpu", "values": ["1", "2"]}]});
    let by_limit = json!({"resources": {"limits": {"cpu": "{{ cpu }}"}}});
    let by_limit = with(steps(by_limit, json!({})), matrix);
    refuses(
        by_limit,
        r#"spec.matrix: cells {"cpu":"1"} and {"cpu":"2"}"#,
    );
}

#[test]
fn builds_whose_name_picks_the_program_run_although_their_images_differ() {
    let build = |name| json!({"name": name, "parameters": {"tag": name}});
    let main = json!({"image": "cache:{{ tag }}", "command": ["{{ build }}"], "args": []});
    let spec = with(
        steps(main, json!({})),
        json!({"builds": [build("true"), build("pwd")]}),
    );
    Sandbox::new().run_scenario(spec, &[]).exits(0);
}

#[test]
fn builds_that_are_alike_on_purpose_run_and_what_is_ignored_is_said() {
    let spec = steps(
        json!({"resources": {"limits": {"cpu": "1"}}}),
        json!({"nodeSelector": {"pool": "quiet"}}),
    );
    let spec = with(spec, json!({"builds": [{"name": "a"}, {"name": "b"}]}));
    let ran = Sandbox::new().run_scenario(spec, &[]).exits(0);
    ran.says("also ignored: nodeSelector, resources");
}

#[test]
fn servers_that_would_share_a_port_are_refused() {
    let mut spec = steps(
        json!({"readinessProbe": {"tcpSocket": {"port": 7001}}}),
        json!({}),
    );
    spec["steps"][0]["service"] = json!(true);
    spec["steps"]
        .as_array_mut()
        .unwrap()
        .push(step("client", "true"));
    let together = json!({"repetitions": 2, "parallelism": 2});
    refuses(with(spec.clone(), together), "spec.parallelism: ");
    spec["steps"][0]["replicas"] = json!(2);
    refuses(spec, "spec.steps[0].replicas: ");
}
