//! Keeping a local Run's output and files, fetching them, and parsing them again.

use std::fs;

use serde_json::{Value, json};

use super::agent::writing;
use super::{Sandbox, manifest, samples, step};

fn list(sandbox: &Sandbox, run: &Value) -> Value {
    let name = run["metadata"]["name"].as_str().unwrap();
    sandbox
        .run(&["artifacts", name, "--artifacts", "kept", "-o", "json"])
        .json()
}

fn paths(attempt: &Value) -> Vec<&str> {
    let files = attempt["files"].as_array().unwrap().iter();
    files.map(|it| it["path"].as_str().unwrap()).collect()
}

#[test]
fn a_failed_steps_output_and_files_are_kept_linked_and_fetched() {
    let sandbox = Sandbox::new();
    let script = "cd /out; mkdir -p a/b; echo svg >'a/b/x #1.svg'; ln -s /etc/hosts hosts.svg
        head -c 6000000 /dev/urandom >big.svg; seq 100000; exit 1";
    let spec =
        json!({"steps": [writing(script, json!({"artifacts": ["/out/**/*.svg", "/etc/hosts"]}))]});
    let flags = [
        "--artifacts",
        "kept",
        "--store",
        "s.db",
        "--report",
        "r.html",
        "-o",
        "json",
    ];
    let run = sandbox.run_scenario(spec, &flags).exits(3).json();
    let (name, place) = (
        run["metadata"]["name"].as_str().unwrap(),
        &run["status"]["artifacts"],
    );
    assert!(
        sandbox
            .text("r.html")
            .contains(&format!("href=\"file://{}/", place.as_str().unwrap()))
    );
    let history = sandbox
        .run(&["history", "show", "--store", "s.db", "-o", "json"])
        .json();
    assert_eq!(history["gaps"][0]["artifacts"], *place, "{history:#}");

    let fetch = ["artifacts", name, "--artifacts", "kept", "--to", "to"];
    let ran = sandbox.run(&fetch).exits(0).prints("0/output.log");
    ran.says("out/hosts.svg is a link")
        .says("etc/hosts is in no volume");
    let listed = sandbox.run(&[&fetch[..], &["-o", "json"]].concat()).json();
    let attempt = &listed["attempts"][0];
    assert_eq!(
        paths(attempt),
        [
            "0/files/out/a/b/x #1.svg",
            "0/files/out/big.svg",
            "0/output.log"
        ]
    );
    let folder = format!("to/{}/0", attempt["job"].as_str().unwrap());
    assert_eq!(
        sandbox
            .text(&format!("{folder}/output.log"))
            .lines()
            .count(),
        100_000
    );
    assert_eq!(
        fs::metadata(sandbox.path(&format!("{folder}/files/out/big.svg")))
            .unwrap()
            .len(),
        6_000_000
    );

    fs::remove_dir_all(sandbox.path(&format!("{folder}/files"))).unwrap();
    std::os::unix::fs::symlink(sandbox.path(""), sandbox.path(&format!("{folder}/files"))).unwrap();
    sandbox
        .run(&fetch)
        .exits(3)
        .says("has a link, which is not followed");
    assert!(!sandbox.path("out").exists());
    let typo = format!("{name}x");
    sandbox
        .run(&["artifacts", &typo, "--artifacts", "kept"])
        .exits(2)
        .says("did you mean");
}

#[test]
fn what_is_kept_is_parsed_and_judged_again() {
    let sandbox = Sandbox::new();
    let script = r#"echo 'early 7'; seq 100000; echo '{"a": 1, "b": {{ benchfold.repetition }} }' >/out/r.json"#;
    let spec = |results: Value| json!({"repetitions": 2, "steps": [writing(script, json!({"results": results}))]});
    let of_file =
        |path| json!({"parser": "json", "file": "/out/r.json", "paths": [{"path": path}]});
    let flags = ["--artifacts", "kept", "--log", "log", "--store", "s.db"];
    sandbox
        .run_scenario(spec(of_file("a")), &flags)
        .exits(0)
        .prints("Artifacts: /");
    sandbox
        .run(&["history", "show", "load/a", "--store", "s.db"])
        .prints("kept/default/test-");
    let again = [
        "what-if",
        "scenario/test",
        "log",
        "--analysis",
        "new.json",
        "-o",
        "json",
        "--artifacts",
        "kept",
    ];
    let of_output = json!({"parser": "regex", "patterns": [{"pattern": r"early (?<b>\d+)"}]});
    for (results, expected) in [(of_output, [7.0, 7.0]), (of_file("b"), [1.0, 2.0])] {
        sandbox.write("new.json", manifest("Scenario", spec(results)));
        let run = sandbox.run(&again).exits(0).json();
        assert_eq!(samples(&run, "b"), json!([expected]));
        assert_eq!(samples(&run, "process_cpu")[0].as_array().unwrap().len(), 2);
    }
    sandbox.run(&again[..7]).exits(2).says("--artifacts");
    let export = sandbox.run(&["log", "export", "log"]).exits(0).stdout;
    assert!(!export.contains("r.json") && !export.contains("/kept"));
    sandbox
        .write("export.jsonl", export)
        .run(&["replay", "--verify", "export.jsonl"])
        .exits(0);
}

#[test]
fn parsing_again_takes_no_stale_file_and_no_part_of_a_result() {
    let sandbox = Sandbox::new();
    let spec = |script: &str, unit: &str| {
        let patterns = json!([{"pattern": r"took (?<time>\d+)", "unit": unit}]);
        let results = json!({"parser": "regex", "file": "/out/*.txt", "patterns": patterns});
        let mut step = writing(script, json!({"results": results, "artifacts": ["/out"]}));
        let pod = &mut step["template"]["spec"];
        let mut earlier = pod["containers"][0].clone();
        (earlier["name"], earlier["command"][2]) =
            ("earlier".into(), "echo took 900 >/out/z.txt".into());
        pod["initContainers"] = json!([earlier]);
        json!({"steps": [step]})
    };
    let again = |script: &str| {
        sandbox
            .run_scenario(spec(script, "ms"), &["--artifacts", "kept", "--log", "log"])
            .exits(0);
        sandbox.write("new.json", manifest("Scenario", spec(script, "s")));
        sandbox.run(&Vec::from_iter(
            "what-if scenario/test log --analysis new.json --artifacts kept -o json".split(' '),
        ))
    };
    let run = again("echo took 5 >/out/a.txt").exits(0).json();
    assert_eq!(samples(&run, "time"), json!([[5.0]]));
    let unstorable = format!(
        "echo took 5 >/out/a.txt; echo took 9 >/out/{}.txt",
        "n".repeat(250)
    );
    again(&unstorable).exits(3).says("was not kept");
}

#[test]
fn what_is_stopped_keeps_its_last_words_and_its_files() {
    let sandbox = Sandbox::new();
    let mut server = step(
        "server",
        "trap 'echo served 3; exit' TERM; touch up; sleep 600 & wait",
    );
    server["service"] = true.into();
    let probe = json!({"exec": {"command": ["test", "-e", "up"]}});
    server["template"]["spec"]["containers"][0]["readinessProbe"] = probe;
    let mut load = writing(
        "touch /out/flame written; sleep 600",
        json!({"artifacts": ["/out"]}),
    );
    let dying = super::container(
        "helper",
        "until [ -e written ]; do sleep 0.05; done; exit 2",
    );
    load["template"]["spec"]["containers"]
        .as_array_mut()
        .unwrap()
        .push(dying);
    let flags = ["--artifacts", "kept", "-o", "json"];
    let run = sandbox
        .run_scenario(json!({"steps": [server, load]}), &flags)
        .exits(3)
        .json();
    let listed = list(&sandbox, &run);
    let [load, server] = [0, 1].map(|it| &listed["attempts"][it]);
    assert_eq!(
        paths(load),
        ["0/files/out/flame", "0/output.log"],
        "{listed:#}"
    );
    let output = format!("{}/0/output.log", server["url"].as_str().unwrap());
    assert!(fs::read_to_string(output).unwrap().contains("served 3"));
}

#[test]
fn artifacts_expire_at_their_own_time_and_other_files_stay() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("kept/default/mine/notes/0")).unwrap();
    sandbox.write("kept/default/mine/notes/0/output.log", "mine");
    let run = |age| {
        let flags = [
            "--artifacts",
            "kept",
            "--artifacts-max-age",
            age,
            "-o",
            "json",
        ];
        let run = sandbox
            .run_scenario(json!({"steps": [step("load", "echo hi")]}), &flags)
            .exits(0)
            .json();
        std::path::PathBuf::from(run["status"]["artifacts"].as_str().unwrap())
    };
    let (lasting, expired) = (run("1d"), run("1d"));
    let attempt = fs::read_dir(&expired)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let mut manifest: Value =
        serde_json::from_slice(&fs::read(attempt.join("attempt.json")).unwrap()).unwrap();
    manifest["expires"] = manifest["saved"].clone();
    fs::write(attempt.join("attempt.json"), manifest.to_string()).unwrap();
    fs::write(attempt.join("notes.txt"), "").unwrap();
    std::os::unix::fs::symlink(sandbox.path("kept/default/mine"), attempt.join("0/files")).unwrap();
    run("1ms");
    let places = [
        lasting,
        attempt.join("0/output.log"),
        attempt.join("notes.txt"),
    ];
    assert_eq!(places.map(|it| it.exists()), [true, false, true]);
    assert_eq!(sandbox.text("kept/default/mine/notes/0/output.log"), "mine");
}

#[test]
fn storage_that_fails_loses_no_measurement_and_a_secret_output_is_not_kept() {
    let sandbox = Sandbox::new();
    let spec = |script: &str, capture: bool| {
        let results = json!({"parser": "json", "file": "/out/r", "capture": capture});
        let script =
            format!(r#"echo secret; echo '{{"qps": 3}}' >/out/r; touch /out/plot; {script}"#);
        json!({"steps": [writing(&script, json!({"results": results, "artifacts": ["/out/plot"]}))]})
    };
    let flags = [
        "--artifacts",
        "kept",
        "-o",
        "json",
        "--report",
        "r.txt",
        "--keep-secrets",
    ];
    let run = sandbox
        .run_scenario(spec("touch kept/default", true), &flags)
        .exits(0)
        .json();
    assert_eq!(samples(&run, "qps"), json!([[3.0]]));
    assert!(
        sandbox.text("r.txt").contains("saving failed"),
        "{}",
        sandbox.text("r.txt")
    );

    fs::remove_file(sandbox.path("kept/default")).unwrap();
    let run = sandbox
        .run_scenario(spec("true", false), &flags)
        .exits(0)
        .json();
    assert_eq!(
        paths(&list(&sandbox, &run)["attempts"][0]),
        ["0/files/out/plot"]
    );
}
