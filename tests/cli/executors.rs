//! The executors that are built in. `tests/run executors` gives these tests their engines.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use benchfold::conformance::Suite;
use serde_json::{Value, json};

use super::program::{IMAGE, Program, json_of, samples};
use super::run::{wait_until, with};
use super::{Ran, Sandbox};

const BINARY: &str = env!("CARGO_BIN_EXE_benchfold");
const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn program(backend: &str) -> Program {
    Program::new(BINARY, &["--backend", backend])
}

/// Runs an engine's command, which is never that of the user's own engine.
fn ask(engine: &str, arguments: &[&str]) -> String {
    let folder = std::env::var("BENCHFOLD_TEST_ENGINES").expect("run `tests/run executors`");
    let output = Command::new(engine)
        .args(arguments)
        .current_dir(folder)
        .output();
    Ran::from(output.unwrap()).exits(0).stdout.trim().to_owned()
}

/// Makes an image of busybox with these lines of a Dockerfile.
fn import(engine: &str, name: &str, lines: &[&str]) -> String {
    let changes = ["ENV PATH=/bin"]
        .iter()
        .chain(lines)
        .flat_map(|it| ["--change", it]);
    let arguments = ["import"]
        .into_iter()
        .chain(changes)
        .chain(["layer.tar", name]);
    ask(engine, &Vec::from_iter(arguments));
    name.to_owned()
}

fn step(name: &str, container: Value) -> Value {
    let container = with(json!({"name": "main", "image": IMAGE}), container);
    json!({"name": name, "template": {"spec": {"containers": [container]}}})
}

fn measuring(container: Value) -> Value {
    with(
        step("load", container),
        json!({"results": {"parser": "json"}}),
    )
}

fn script(text: &str) -> Value {
    json!({"command": ["sh", "-ec", text]})
}

#[test]
#[ignore = "needs busybox"]
fn processes_pass_the_conformance_suite_and_run_a_gate() {
    assert_eq!(Suite::new(BINARY).run(), Ok(()));
    let printing =
        |cost| json!({"image": "none", "command": ["echo", format!("{{\"cost\": {cost}}}")]});
    program("local").gates([10, 15].map(printing));
}

#[test]
fn a_missing_engine_or_agent_is_named() {
    let (sandbox, quickstart) = (Sandbox::new(), format!("{ROOT}/examples/quickstart.yaml"));
    for (variable, cause) in [
        ("PATH", "cannot run podman"),
        (
            "BENCHFOLD_AGENT_FILE",
            "need the Linux build of benchfold-agent",
        ),
    ] {
        let mut command = sandbox.command(&["run", &quickstart, "--backend", "podman"]);
        let output = command
            .env("PATH", "")
            .env(variable, sandbox.path("none"))
            .output();
        Ran::from(output.unwrap()).exits(3).says(cause);
    }
}

/// Makes a test of each function for each engine.
macro_rules! on_both {
    ($($name:ident,)*) => {
        on_both!(podman: $($name)*);
        on_both!(docker: $($name)*);
    };
    ($engine:ident: $($name:ident)*) => {
        mod $engine {
            $(#[test]
            #[ignore = "needs the engines"]
            fn $name() {
                super::ask(stringify!($engine), &["version"]);
                super::$name(stringify!($engine));
            })*
        }
    };
}

on_both![
    it_passes_the_conformance_suite,
    it_runs_the_quickstart_and_bisects_checkouts,
    a_gate_between_two_images_records_their_digests,
    entry_points_and_users_are_those_of_kubernetes,
    limits_hold,
    what_a_container_cannot_honour_is_refused_or_noted,
    the_engines_own_time_is_no_part_of_a_step,
    an_image_is_pulled_once_and_one_that_is_missing_fails_at_once,
    replicas_listen_on_one_port_and_mounts_are_real,
    a_killed_container_is_repeated_and_kill_9_leaves_none,
];

fn it_passes_the_conformance_suite(engine: &str) {
    let suite = Suite::new(BINARY).flags(["--backend", engine]).image(IMAGE);
    assert_eq!(suite.run(), Ok(()));
}

fn it_runs_the_quickstart_and_bisects_checkouts(engine: &str) {
    program(engine).runs_the_quickstart(Path::new(ROOT));
    program(engine).bisects_checkouts();
}

fn a_gate_between_two_images_records_their_digests(engine: &str) {
    let images = [10, 15].map(|cost| {
        let command = format!("CMD {}", json!(["echo", format!("{{\"cost\": {cost}}}")]));
        import(engine, &format!("benchfold.test/gate:{cost}"), &[&command])
    });
    let run = program(engine).gates(images.clone().map(|it| json!({"image": it})));
    for image in images {
        let digests = run["status"]["progress"]["digests"].as_array().unwrap();
        let digest = &digests.iter().find(|it| it["image"] == image).unwrap()["digest"];
        let digest = digest.as_str().unwrap();
        assert!(digest.len() == 71 && ask(engine, &["image", "inspect", &image]).contains(digest));
    }
}

fn entry_points_and_users_are_those_of_kubernetes(engine: &str) {
    let print = r#"touch /data/mine; echo "{\"n\": $0$N, \"user\": $(id -u), \"$(pwd)\": 1}""#;
    let entry_point = format!("ENTRYPOINT {}", json!(["sh", "-ec", print]));
    let lines = [
        &entry_point,
        r#"CMD ["1"]"#,
        "ENV N=0",
        "USER 1000",
        "WORKDIR /bin",
    ];
    let image = import(engine, "benchfold.test/entry:1", &lines);
    let own = json!({"env": [{"name": "N", "value": "5"}], "workingDir": "/data/new", "securityContext": {"runAsUser": 7}});
    for (fields, n, user, folder) in [
        (json!({}), 10.0, 1000.0, "/bin"),
        (json!({"args": ["2"]}), 20.0, 1000.0, "/bin"),
        (
            json!({"command": ["sh", "-ec", print, "3"]}),
            30.0,
            1000.0,
            "/bin",
        ),
        (own, 15.0, 7.0, "/data/new"),
    ] {
        let mounts = json!([{"name": "data", "mountPath": "/data"}]);
        let mut step = measuring(with(
            fields,
            json!({"image": image, "volumeMounts": mounts}),
        ));
        step["template"]["spec"]["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
        let run = program(engine).run(json!({"steps": [step]}), 0);
        let found = ["n", "user", folder].map(|it| samples(&run, it));
        assert_eq!(found, [n, user, 1.0].map(|it| json!([[it]])));
    }
}

fn limits_hold(engine: &str) {
    let limited = |text, limits: Value| {
        step(
            "load",
            with(script(text), json!({"resources": {"limits": limits}})),
        )
    };
    // The shell goes on, and its exit code would hide what happened.
    let greedy = limited(
        "dd if=/dev/zero of=/dev/null bs=200M count=1 || true",
        json!({"memory": "64Mi"}),
    );
    let run = program(engine).run(json!({"steps": [greedy]}), 3);
    assert_eq!(run["status"]["reason"], "OOMKilled");
    let busy = limited(
        "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done",
        json!({"cpu": "50m"}),
    );
    let run = program(engine).run(json!({"steps": [with(busy, json!({"agent": true}))]}), 0);
    assert!(
        samples(&run, "process_throttled")[0][0].as_f64() > Some(0.1),
        "{run:#}"
    );
}

fn what_a_container_cannot_honour_is_refused_or_noted(engine: &str) {
    let resources = |kind: &str, cpu| json!({"resources": {kind: {"cpu": cpu}}});
    for (fields, code, said) in [
        (json!({"image": ""}), 2, "image"),
        (
            resources("limits", "1 core"),
            2,
            "limits.cpu: `1 core` is no quantity",
        ),
        (
            resources("requests", "{{ n }}"),
            2,
            "differ only in what a local run ignores",
        ),
        (
            resources("requests", "1"),
            0,
            "note: ignored: resources.requests\n",
        ),
    ] {
        let (program, step) = (program(engine), step("load", with(script("true"), fields)));
        program.write(json!({"steps": [step], "matrix": [{"name": "n", "values": ["1", "2"]}]}));
        let output = program.command(&["run", "test.json"]).output();
        Ran::from(output.unwrap()).exits(code).says(said);
    }
}

fn an_image_is_pulled_once_and_one_that_is_missing_fails_at_once(engine: &str) {
    let image = import(
        engine,
        &format!("127.0.0.1:5000/{engine}:1"),
        &[r#"CMD ["true"]"#],
    );
    ask(engine, &["push", &image]);
    ask(engine, &["rmi", &image]);
    let program = program(engine);
    let run = |fields: Value, code| {
        program.write(json!({"steps": [step("load", fields)], "repetitions": 2}));
        let output = program
            .command(&["run", "test.json", "-o", "json"])
            .output()
            .unwrap();
        let pulls = String::from_utf8_lossy(&output.stderr)
            .matches("pulling 127.0.0.1")
            .count();
        (json_of(output, code)["status"].take(), pulls)
    };
    for (policy, code, expected) in [
        ("Never", 3, 0),
        ("IfNotPresent", 0, 1),
        ("IfNotPresent", 0, 0),
        ("Always", 0, 1),
    ] {
        let (_, pulls) = run(json!({"image": image, "imagePullPolicy": policy}), code);
        assert_eq!(pulls, expected, "{policy}");
    }
    let (status, _) = run(json!({"image": "127.0.0.1:5000/none:1"}), 3);
    assert_eq!(status["reason"], "ImagePull");
    assert!(
        status["message"].to_string().contains("manifest unknown"),
        "{status}"
    );
}

fn the_engines_own_time_is_no_part_of_a_step(engine: &str) {
    let image = import(engine, &format!("127.0.0.1:5000/slow-{engine}:1"), &[]);
    ask(engine, &["push", &image]);
    let (program, path) = (program(engine), std::env::var("PATH").unwrap());
    // Pulling, starting and removing each take longer than the step may.
    let slow = r#"#!/bin/sh
        PATH=${PATH#*:}; case "$*" in *" pull "* | *supervise) sleep 4 ;; esac
        "${0##*/}" "$@"; code=$?; case "$*" in *pause) sleep 4 ;; esac; exit $code"#;
    let folder = program.folder.path();
    fs::write(folder.join("script"), slow).unwrap();
    // Another test's fork could hold a file that we wrote open, and it could then not run.
    let mut install = Command::new("install");
    install
        .args(["script", engine])
        .current_dir(folder)
        .status()
        .unwrap();
    let fields = json!({"image": image, "imagePullPolicy": "Always", "command": ["true"]});
    program.write(json!({"steps": [with(step("load", fields), json!({"timeout": "3s"}))]}));
    let mut command = program.command(&["run", "test.json", "-o", "json"]);
    command.env("PATH", format!("{}:{path}", folder.display()));
    assert_eq!(
        json_of(command.output().unwrap(), 0)["status"]["phase"],
        "Succeeded"
    );
}

#[test]
#[ignore = "needs the engines"]
fn what_dockers_root_has_made_is_removed_for_another_user() {
    ask("docker", &["version"]);
    let program = program("docker");
    let copy = r#"cp "$0" "$0-agent" "$(command -v docker)" . && mkdir tmp && chown -R 1000 ."#;
    let mut shell = Command::new("sh");
    shell
        .args(["-c", copy, BINARY])
        .current_dir(&program.folder);
    assert!(shell.status().unwrap().success());
    let mut step = step(
        "load",
        script("mkdir -p /own/a/b /claim/a/b; chmod 700 /own/a /claim/a"),
    );
    let pod = &mut step["template"]["spec"];
    pod["volumes"] = json!([
        {"name": "own", "emptyDir": {}},
        {"name": "claim", "persistentVolumeClaim": {"claimName": "{{ services.disk.name }}"}},
    ]);
    let mounts = ["own", "claim"].map(|it| json!({"name": it, "mountPath": format!("/{it}")}));
    pod["containers"][0]["volumeMounts"] = json!(mounts);
    let claim = json!({"manifest": {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}});
    program.write(
        json!({"setup": [{"name": "disk", "service": true, "resource": claim}], "steps": [step]}),
    );
    let folder = program.folder.path();
    let mut command = Command::new(folder.join("benchfold"));
    command.args(["run", "test.json", "--backend=docker", "-o", "json"]);
    // Root's group may use the socket.
    command
        .uid(1000)
        .gid(0)
        .current_dir(folder)
        .env("TMPDIR", folder.join("tmp"));
    json_of(
        command
            .env("PATH", format!("{}:/bin", folder.display()))
            .output()
            .unwrap(),
        0,
    );
    assert_eq!(fs::read_dir(folder.join("tmp")).unwrap().count(), 0);
}

fn replicas_listen_on_one_port_and_mounts_are_real(engine: &str) {
    let program = program(engine);
    fs::write(program.folder.path().join("page"), "1\n").unwrap();
    let fields = json!({
        "readinessProbe": {"tcpSocket": {"port": 80}},
        "volumeMounts": [{"name": "pages", "mountPath": "/www", "readOnly": true}],
    });
    let server = with(
        script("cd /w''ww; ! touch new || exit; exec httpd -f"),
        fields,
    );
    let mut server = with(
        step("server", server),
        json!({"service": true, "replicas": 2}),
    );
    server["template"]["spec"]["volumes"] = json!([{"name": "pages", "hostPath": {"path": "."}}]);
    let text = r#"for host in {{ services.server.hosts | join(" ") }}; do echo $host $(wget -qO- $host/page); done >/tmp/all
        echo "{\"pages\": $(sort -u /tmp/all | grep -c ' 1$')}""#;
    let run = program.run(json!({"steps": [server, measuring(script(text))]}), 0);
    assert_eq!(samples(&run, "pages"), json!([[2.0]]));
}

fn a_killed_container_is_repeated_and_kill_9_leaves_none(engine: &str) {
    let image = import(
        engine,
        "benchfold.test/killed:1",
        &[r#"CMD ["sleep", "600"]"#],
    );
    let program = program(engine);
    program.write(json!({"steps": [step("load", json!({"image": image}))]}));
    let mut command = program.command(&["run", "test.json"]);
    let mut running = command.stderr(Stdio::piped()).spawn().unwrap();
    let ancestor = format!("--filter=ancestor={image}");
    let measured = || {
        ask(
            engine,
            &["ps", "--quiet", "--filter=name=-main$", &ancestor],
        )
    };
    let is_up = |id: &str| !id.is_empty() && ask(engine, &["top", id]).contains("sleep 600");
    wait_until(|| is_up(&measured()));
    let first = measured();
    ask(engine, &["kill", &first]);
    wait_until(|| Some(measured()).is_some_and(|id| id != first && is_up(&id)));
    running.kill().unwrap();
    Ran::from(running.wait_with_output().unwrap()).says("Disrupted");
    wait_until(|| ask(engine, &["ps", "--quiet", "--all", &ancestor]).is_empty());
}
