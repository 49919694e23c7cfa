//! `forEach`, and the claims and ConfigMaps of a local run.

use serde_json::{Value, json};

use super::{measuring, samples, step, with};
use crate::Sandbox;

fn for_each(step: Value, axes: &[&str]) -> Value {
    with(step, json!({"forEach": axes}))
}

/// Two builds and two sizes. Each step notes what it was run for in the file `done`.
fn sweep(compile: &str) -> Value {
    let note = |name: &str, what| step(name, &format!("echo {name} {what} >> done"));
    let compile = format!("echo compile {{{{ build }}}} >> done; {compile}");
    json!({
        "matrix": [{"name": "size", "values": [1, 2]}],
        "builds": [{"name": "a", "parameters": {"n": 1}}, {"name": "b", "parameters": {"n": 2}}],
        "setup": [
            for_each(step("compile", &compile), &["build"]),
            for_each(note("fill", "{{ n }} {{ size }}"), &["size", "build"]),
        ],
        "steps": [note("load", "{{ n }} {{ size }}")],
        "teardown": [for_each(note("drop", "{{ size }}"), &["size"])],
    })
}

fn done(sandbox: &Sandbox) -> String {
    sandbox.text("done").trim().replace('\n', ", ")
}

#[test]
fn setup_and_teardown_run_once_for_each_of_their_values() {
    let sandbox = Sandbox::new();
    sandbox.run_scenario(sweep("true"), &[]).exits(0);
    assert_eq!(
        done(&sandbox),
        "compile a, compile b, fill 1 1, fill 2 1, fill 1 2, fill 2 2, \
         load 1 1, load 2 1, load 1 2, load 2 2, drop 1, drop 2"
    );
}

#[test]
fn a_failure_leaves_out_only_what_needs_it_unless_all_is_to_stop() {
    let (sandbox, spec) = (Sandbox::new(), sweep("test {{ n }} = 2"));
    let ran = sandbox.run_scenario(spec.clone(), &[]).exits(3);
    ran.prints("Failed: compile (a, setup)");
    assert_eq!(
        done(&sandbox),
        "compile a, compile b, fill 2 1, fill 2 2, load 2 1, load 2 2, drop 1, drop 2"
    );
    let (sandbox, spec) = (Sandbox::new(), with(spec, json!({"stopOnFailure": true})));
    sandbox.run_scenario(spec, &[]).exits(3);
    assert_eq!(done(&sandbox), "compile a, drop 1, drop 2");
}

#[test]
fn a_misused_for_each_is_refused_with_a_remedy() {
    for (pointer, step, hint) in [
        ("/setup/0", step("x", "echo {{ size }}"), "forEach"),
        (
            "/setup/0",
            for_each(step("x", "true"), &["sise"]),
            "did you mean `size`",
        ),
        (
            "/steps/0",
            for_each(step("x", "true"), &["size"]),
            "spec.steps[0].forEach",
        ),
    ] {
        let mut spec = sweep("true");
        *spec.pointer_mut(pointer).unwrap() = step;
        Sandbox::new().run_scenario(spec, &[]).exits(2).says(hint);
    }
}

#[test]
fn a_default_does_not_silently_stand_in_for_what_the_trials_get() {
    let spec = json!({
        "parameters": {"size": 1},
        "builds": [{"name": "a"}, {"name": "b"}],
        "setup": [step("fill", "echo {{ size }}")],
        "steps": [step("load", "echo {{ size }}")],
    });
    let ran = Sandbox::new().run_scenario(spec.clone(), &["--matrix", "size=2,3"]);
    ran.exits(2).says("add `size` to the step's `forEach`");
    let ran = Sandbox::new().run_scenario(spec, &["--build", "b.size=2"]);
    ran.exits(0).says("it runs with the default of `size`");
}

#[test]
fn one_sample_for_each_build_is_refused_as_a_comparison() {
    let objective = json!({"name": "x", "step": "compile", "metric": "duration", "regression": {}});
    let spec = with(
        sweep("true"),
        json!({"analysis": {"objectives": [objective]}}),
    );
    let ran = Sandbox::new().run_scenario(spec, &[]);
    ran.exits(2).says("one sample cannot show a regression");
}

fn object(name: &str, kind: &str, fields: Value) -> Value {
    let manifest = with(json!({"apiVersion": "v1", "kind": kind}), fields);
    json!({"name": name, "service": true, "resource": {"manifest": manifest}})
}

/// Mounts the claim `disk` at /data, and the ConfigMap `files` at /config if it `has_files`.
fn mounting(mut step: Value, has_files: bool) -> Value {
    let count = 1 + usize::from(has_files);
    let volumes = [
        json!({"name": "a", "persistentVolumeClaim": {"claimName": "{{ services.disk.name }}"}}),
        json!({"name": "b", "configMap": {"name": "{{ services.files.name }}", "defaultMode": 0o755}}),
    ];
    let mounts = [("a", "/data"), ("b", "/config")];
    let mounts = mounts.map(|(name, path)| json!({"name": name, "mountPath": path}));
    let pod = &mut step["template"]["spec"];
    pod["volumes"] = json!(volumes[..count]);
    pod["containers"][0]["volumeMounts"] = json!(mounts[..count]);
    step
}

#[test]
fn each_value_keeps_its_folder_through_its_trials_and_each_trial_has_its_files() {
    let disk = object("disk", "PersistentVolumeClaim", json!({}));
    let fill = step("fill", "echo /data >> folders; echo {{ size }} > /data/n");
    let script = "#!/bin/sh\necho $(($(cat $1) + {{ repetition }}))";
    let load = r#"/config/add /data/n > n; cp n /data/n; echo "{\"n\": $(cat n)}""#;
    let spec = json!({
        "matrix": [{"name": "size", "values": [10, 20]}],
        "repetitions": 2,
        "setup": [for_each(disk, &["size"]), for_each(mounting(fill, false), &["size"])],
        "steps": [
            object("files", "ConfigMap", json!({"data": {"add": script}})),
            mounting(measuring("load", load), true),
        ],
        "teardown": [step("check", "for it in $(cat folders); do ! test -e $it || exit 1; done")],
    });
    let sandbox = Sandbox::new();
    let run = sandbox.run_scenario(spec, &["-o", "json"]).exits(0).json();
    assert_eq!(samples(&run, "n"), json!([[11.0, 13.0], [21.0, 23.0]]));
    assert_eq!(sandbox.text("folders").lines().count(), 2);
}

#[test]
fn an_object_that_cannot_be_had_here_or_anywhere_is_refused() {
    let outside = json!({"data": {"../up": ""}});
    for (object, cause) in [
        (object("x", "Secret", json!({})), "never create secrets"),
        (object("x", "Service", json!({})), "needs a cluster"),
        (
            object("x", "Configmap", json!({})),
            "did you mean `ConfigMap`",
        ),
        (
            object("x", "ConfigMap", outside),
            "is not a ConfigMap's key",
        ),
        (
            with(
                object("x", "ConfigMap", json!({})),
                json!({"service": false}),
            ),
            "`service: true`",
        ),
    ] {
        let spec = json!({"setup": [object], "steps": [step("load", "true")]});
        Sandbox::new().run_scenario(spec, &[]).exits(2).says(cause);
    }
}
