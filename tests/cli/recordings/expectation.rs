//! `replay --expect`, and the manual's example of it.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{JOBS, PODS, events, yaml};
use crate::{Ran, Sandbox};

const MANUAL: &str = include_str!("../../../docs/reference/event-files.md");

/// The first block in `language` under `heading`.
fn block(heading: &str, language: &str) -> &'static str {
    let (_, rest) = MANUAL.split_once(&format!("# {heading}\n")).unwrap();
    let (_, rest) = rest.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
fn the_manuals_example_works_as_it_says() {
    let sandbox = Sandbox::new();
    let shell = |script: &str| -> Ran {
        let folder = Path::new(env!("CARGO_BIN_EXE_benchfold")).parent();
        let mut command = Command::new("/bin/sh");
        command.args(["-ec", script]).env("PATH", folder.unwrap());
        let output = command.current_dir(sandbox.path("")).output();
        output.unwrap().into()
    };
    let file = block("Writing one by hand", "jsonl");
    let recipe = block("A recording as a test", "sh");
    sandbox.write("oom.jsonl", file);
    shell(recipe).exits(0).prints("1 compared");
    let account = shell("benchfold explain pod/load oom.jsonl -o json").json();
    let seconds = json!({"queued": 1.0, "starting": 3.0, "running": 60.0, "collecting": 0.0});
    assert_eq!(account["jobs"][0]["seconds"], seconds);

    sandbox.write("oom.jsonl", file.replace("OOMKilled", "Error"));
    let ran = shell(recipe.lines().last().unwrap()).exits(1);
    assert_eq!(ran.stdout, block("A recording as a test", "text"));
}

#[test]
fn only_the_outcome_counts_and_all_of_it() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs", JOBS).write("pods", PODS);
    let saved = sandbox.run(&["replay", "jobs", "pods", "-o", "json"]);
    sandbox.write("saved", saved.stdout.replace("Z\"", "+00:00\""));
    let check = |pods: &str, flags: &[&str]| {
        let command = ["replay", "pods", "jobs", "--expect", "saved"];
        sandbox.write("pods", pods).run(&[&command, flags].concat())
    };
    let bystander = json!({"kind": "Node", "metadata": {"name": "lab"}});
    check(&yaml(&[vec![bystander], events(PODS)].concat()), &[]).exits(0);

    let renamed = PODS.replace(r#""name":"web""#, r#""name":"www""#);
    check(&renamed, &[])
        .exits(1)
        .prints("Missing Pod default/web\nUnexpected Pod default/www\n");
    let ran = check(&PODS.replace("OOMKilled", "Error"), &["-o", "json"]).exits(1);
    assert_eq!(
        ran.json()["expectation"]["differences"][0]["fields"][0],
        json!({"path": "status.reason", "expected": "OOMKilled", "found": "Error"})
    );
    check(&format!("{PODS}error: unexpected EOF\n"), &[]).exits(4);

    let table = sandbox.run(&["replay", "jobs"]).stdout;
    for wrong in [&table, "", "{}", r#"{"kind": "List", "items": []}"#] {
        sandbox.write("saved", wrong);
        check(PODS, &[]).exits(2).says("-o json > FILE");
    }
}

#[test]
fn an_action_that_differs_is_named() {
    let scenario = |image: &str| {
        let template = json!({"spec": {"containers": [{"name": "main", "image": image}]}});
        let spec = json!({"steps": [{"name": "one", "template": template}]});
        json!({"kind": "Scenario", "metadata": {"name": "demo"}, "spec": spec}).to_string()
    };
    let sandbox = Sandbox::new();
    let saved = sandbox.run_with_input(&["replay", "-", "-o", "json"], scenario("a"));
    sandbox.write("saved", saved.stdout);
    let check =
        |image| sandbox.run_with_input(&["replay", "-", "--expect", "saved"], scenario(image));
    check("a").exits(0);
    check("b")
        .exits(1)
        .prints("Different action createRun for Scenario default/demo");
}
