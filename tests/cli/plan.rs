//! `benchfold plan` on valid files.

use serde_json::{Value, json};

use crate::{Ran, Sandbox};

const SWEEP: &str = r#"apiVersion: benchfold.dev/v1alpha1
kind: Scenario
metadata: {name: cache}
spec:
  parameters: {requests: 100}
  matrix:
    - {name: clients, values: [8, 64]}
  builds:
    - {name: base, parameters: {image: "cache:7.2"}}
    - {name: head, parameters: {image: "cache:7.4"}}
  repetitions: 2
  setup:
    - name: seed
      template: {spec: {containers: [{name: main, image: busybox, command: ["true"]}]}}
  steps:
    - name: load
      template:
        spec:
          containers:
            - name: main
              image: "{{ image }}"
              command: [load, "{{ clients }}", "{{ requests }}"]
"#;

const ALONE: &str = "apiVersion: benchfold.dev/v1alpha1
kind: BenchmarkJob
metadata: {name: alone, namespace: perf}
spec:
  template: {spec: {containers: [{name: main, image: busybox}]}}
";

fn plan(text: &str, flags: &[&str]) -> Ran {
    Sandbox::new().run_with_input(&[&["plan", "-"], flags].concat(), text)
}

fn container(job: &Value) -> &Value {
    &job["spec"]["template"]["spec"]["containers"][0]
}

#[test]
fn the_overview_shows_builds_cells_and_jobs_in_order() {
    assert_eq!(
        plan(SWEEP, &[]).exits(0).stdout,
        "\
Scenario cache: 9 Jobs in 8 trials (2 builds × 2 cells × 2 repetitions), 1 at a time

BUILD  PARAMETERS
base   image=cache:7.2
head   image=cache:7.4

clients
8
64

JOB  STAGE  TRIAL  REPETITION  BUILD  CELL        STEP  IMAGE
0    setup                                        seed  busybox
1           1      1           base   clients=8   load  cache:7.2
2           2      1           head   clients=8   load  cache:7.4
3           3      1           base   clients=64  load  cache:7.2
4           4      1           head   clients=64  load  cache:7.4
5           5      2           head   clients=8   load  cache:7.4
6           6      2           base   clients=8   load  cache:7.2
7           7      2           head   clients=64  load  cache:7.4
8           8      2           base   clients=64  load  cache:7.2

"
    );
}

#[test]
fn json_gives_the_rendered_jobs_of_every_document_and_others_get_a_note() {
    let other = "{apiVersion: v1, kind: ConfigMap, metadata: {name: data}}";
    let list = plan(
        &format!("{other}\n---\n{SWEEP}---\n{ALONE}"),
        &["-o", "json"],
    )
    .exits(0)
    .says("note: <stdin>:1:1: passing over ConfigMap/data")
    .json();
    let jobs = list["items"].as_array().unwrap();
    assert_eq!(jobs.len(), 10);
    assert!(
        jobs.iter()
            .all(|job| job["kind"] == "Job" && job["spec"]["backoffLimit"] == 0)
    );
    assert_eq!(container(&jobs[4])["image"], "cache:7.4");
    assert_eq!(container(&jobs[4])["command"], json!(["load", "64", "100"]));
    assert_eq!(jobs[9]["metadata"]["namespace"], "perf");
}

#[test]
fn one_job_is_shown_on_request() {
    plan(SWEEP, &["--job", "2"])
        .exits(0)
        .prints("kind: Job\n")
        .prints("cache:7.4");
    let list = plan(SWEEP, &["-o", "json"]).json();
    assert_eq!(
        plan(SWEEP, &["--job", "2", "-o", "json"]).json(),
        list["items"][2]
    );
    plan(SWEEP, &["--job", "9"])
        .exits(2)
        .says("numbered 0 to 8");
}

#[test]
fn a_setting_reaches_the_job_as_it_was_typed() {
    for value in ["5000000", "1.10", "007", "{{ clients }}"] {
        let setting = format!("requests={value}");
        let job = plan(SWEEP, &["--set", &setting, "--job", "1", "-o", "json"])
            .exits(0)
            .json();
        assert_eq!(container(&job)["command"][2], value);
    }
}

#[test]
fn a_parameter_that_yaml_would_change_reaches_the_job_as_it_was_typed() {
    let ran = plan(&SWEEP.replace("100", "1.10"), &["--job", "1", "-o", "json"]).exits(0);
    let ran = ran
        .says("warning: <stdin>:5:26: spec.parameters.requests: `1.10` is kept as it is written");
    assert_eq!(container(&ran.json())["command"][2], "1.10");
}

#[test]
fn a_long_plan_is_abridged_unless_all_is_asked_for() {
    let long = SWEEP.replace("repetitions: 2", "repetitions: 50");
    let abridged = plan(&long, &[])
        .exits(0)
        .prints("\n200 ")
        .prints("(176 more;");
    assert!(!abridged.stdout.contains("\n100 "));
    plan(&long, &["--all"]).exits(0).prints("\n100 ");
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("sweep.yaml", SWEEP);
    for format in ["text", "json"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = sandbox.command(&["plan", "sweep.yaml", "-o", format]);
        Ran::from(command.stdout(writer).output().unwrap()).exits(0);
    }
}

#[test]
fn a_file_cannot_drive_the_terminal() {
    let text = SWEEP.replace("cache:7.2", r"\e[2Jcache\a");
    for flags in [&[][..], &["--job", "1"]] {
        let ran = plan(&text, flags).exits(0);
        assert!(!ran.stdout.contains(['\x1b', '\x07']), "{ran:?}");
    }
    let ran = plan(&text.replace("repetitions", r#""\e[2Jx""#), &[]).exits(2);
    assert!(!ran.stderr.contains('\x1b'), "{ran:?}");
}

#[test]
fn a_value_that_reaches_no_template_is_warned_of() {
    let file = "
apiVersion: benchfold.dev/v1alpha1
kind: Scenario
metadata: {name: slips}
spec:
  parameters: {threads: 1, m: 0, seed: 18446744073709551615}
  matrix: [{name: n, values: [1, 2]}, {name: size, values: [1, 2]}]
  builds: BUILDS
  steps:
    - name: load
      parameters: {size: 5, depth: 1}
      template: {spec: {containers: [{name: main, args: ['{{ threads }} {{ size }} {{ depth }} {{ n + 1 }} {{ m }} {{ build }}']}]}}
";
    let plan = |file: String| Sandbox::new().run_with_input(&["plan", "-"], file);
    let with = |base: &str, head: &str| {
        let builds = format!(
            "[{{name: base, parameters: {{{base}}}}}, {{name: head, parameters: {{{head}}}}}]"
        );
        file.replace("BUILDS", &builds)
    };
    for (base, head, cause) in [
        (
            "",
            "thread: 2",
            "spec.builds[1].parameters.thread: no step's template reads `thread`, so its value changes nothing; did you mean `threads`?",
        ),
        (
            "workers: 1",
            "workers: 2",
            "remove it, or name one of: m, threads",
        ),
        (
            "num_threads: 1, m: 1",
            "num_threads: 2, m: 2",
            "did you mean `threads`?",
        ),
        ("thr: 1, m: 1", "thr: 2, m: 2", "did you mean `threads`?"),
        ("depth: 1", "depth: 2", "step load overrides `depth`"),
    ] {
        plan(with(base, head)).exits(2).says(cause);
    }
    let axis = with("", "").replace("name: size,", "name: treads,");
    plan(axis).exits(2).says("did you mean `threads`?");
    let ran = plan(with("commit: a", "commit: b, threads: 2")).exits(0);
    let ran = ran
        .says("reads `commit`")
        .says("step load overrides `size`");
    assert_eq!(ran.stderr.matches("warning").count(), 2);
}

#[test]
fn a_metric_that_the_parser_cannot_give_is_refused_with_the_nearest() {
    let scenario = |results: &str, rest: &str| {
        format!(
            "apiVersion: benchfold.dev/v1alpha1\nkind: Scenario\nmetadata: {{name: a}}\nspec:\n  \
             steps:\n    - name: load\n      results: {results}\n      \
             template: {{spec: {{containers: [{{name: c, image: i}}]}}}}\n{rest}\n"
        )
    };
    let definition = "  analysis: {definition: d}\n---\napiVersion: benchfold.dev/v1alpha1\n\
                      kind: AnalysisDefinition\nmetadata: {name: d}\nspec: {objectives: [{name: latncy}]}";
    let objective =
        |metric| format!("  analysis: {{objectives: [{{name: o, metric: '{metric}'}}]}}");
    for (results, rest, code, said) in [
        (
            "{parser: wrk, expect: [rsp]}",
            "",
            2,
            "results.expect[0]: unknown metric `rsp`; did you mean `rps`?",
        ),
        (
            "{parser: wrk}",
            "  best: {step: load, metric: qps, better: higher}",
            2,
            "best.metric: unknown metric",
        ),
        (
            "{parser: wrk}",
            definition,
            2,
            "objectives[0].name: unknown metric `latncy`; did you mean `latency`?",
        ),
        (
            "{parser: k6}",
            &objective("wait/p(95)"),
            2,
            "did you mean `wait/p95`?",
        ),
        (
            "{parser: go-bench}",
            &objective("*/tme"),
            0,
            "did you mean `*/time`?",
        ),
    ] {
        let ran = Sandbox::new().run_with_input(&["plan", "-"], scenario(results, rest));
        ran.exits(code).says(said);
    }
}

#[test]
fn a_target_in_another_unit_than_its_metrics_is_refused() {
    for (parser, metric, bound, code) in [
        ("wrk", "latency", "2m", 2),
        ("wrk", "latency", "2ms", 0),
        ("wrk", "rps", "5Gi", 2),
        ("json", "duration", "1%", 2),
        ("json", "latency", "2m", 0),
    ] {
        let mut step = crate::run::step("load", "true");
        step["results"] = json!({"parser": parser});
        let target = json!({"warning": {"greaterThan": {"fixedValue": bound}}});
        let analysis = json!({"objectives": [{"name": metric, "target": target}]});
        let file = crate::run::manifest("Scenario", json!({"steps": [step], "analysis": analysis}));
        let ran = Sandbox::new()
            .run_with_input(&["plan", "-"], file)
            .exits(code);
        let cause = format!("objectives[0].target.warning: `{bound}` does not fit");
        assert_eq!(ran.stderr.contains(&cause), code == 2, "{}", ran.stderr);
    }
}

/// The image and the command of each trial's Job.
fn trials(text: &str, flags: &str) -> Vec<String> {
    let flags = Vec::from_iter(flags.split(' ').chain(["-o", "json"]));
    let plan = plan(text, &flags).exits(0).json();
    let jobs = plan["items"]
        .as_array()
        .unwrap()
        .iter()
        .skip(1)
        .map(container);
    jobs.map(|it| format!("{} {}", it["image"], it["command"]).replace('"', ""))
        .collect()
}

#[test]
fn flags_change_builds_axes_and_repetitions() {
    let flags =
        "--build head.image={{pr}} --build head.requests=007 --matrix clients=3 --repetitions 1";
    assert_eq!(
        trials(SWEEP, flags),
        ["cache:7.2 [load,3,100]", "{{pr}} [load,3,007]"]
    );
    let dotted = SWEEP.replace("name: head", "name: v7.4");
    let flags = "--build v7.4.image=x --matrix requests=1.10,2 --matrix clients=8 --repetitions 1";
    assert_eq!(
        trials(&dotted, flags),
        [
            "cache:7.2 [load,8,1.10]",
            "x [load,8,1.10]",
            "cache:7.2 [load,8,2]",
            "x [load,8,2]"
        ]
    );
}

#[test]
fn an_exclusion_holds_for_as_long_as_its_value_does() {
    let text = SWEEP.replace("  repetitions: 2", "  exclude: [{clients: 64}]");
    assert_eq!(trials(&text, "--matrix clients=64,9").len(), 2);
    assert_eq!(trials(&text, "--matrix clients=8,9").len(), 4);
}

#[test]
fn a_flag_that_matches_nothing_is_refused_with_a_suggestion() {
    for (flags, hint) in [
        ("--build haed.image=x", "did you mean `head`"),
        ("--build head.imgae=x", "did you mean `image`"),
        ("--build image=x", "expected BUILD.NAME=VALUE"),
        ("--matrix client=1", "did you mean `clients`"),
        ("--matrix clients=1,,2", "has an empty value"),
        ("--matrix clients=1,1", "spec.matrix[0].values"),
        ("--set clients=1", "use --matrix clients=V1,V2"),
        ("--set image=x", "use --build BUILD.image=VALUE"),
        ("--build head.clients=1", "use --matrix clients=V1,V2"),
        (
            "--matrix clients=1 --matrix clients=2",
            "another flag sets it too",
        ),
        ("--repetitions 0", "1 or more"),
    ] {
        let flags = Vec::from_iter(flags.split(' '));
        plan(SWEEP, &flags).exits(2).says(hint);
    }
}

#[test]
fn each_claim_is_shown_with_its_class_and_is_the_one_that_its_pods_mount() {
    let text = include_str!("../../examples/storage-classes.yaml");
    plan(text, &[])
        .exits(0)
        .prints("disk (PersistentVolumeClaim)");
    let all = plan(text, &["-o", "json"]).exits(0).json();
    for (index, class) in ["standard", "premium"].into_iter().enumerate() {
        let (claim, prefill) = (&all["items"][index], &all["items"][2 + index]);
        assert_eq!(claim["spec"]["storageClassName"], class);
        let volume = &prefill["spec"]["template"]["spec"]["volumes"][0];
        assert_eq!(
            volume["persistentVolumeClaim"]["claimName"],
            claim["metadata"]["name"]
        );
    }
}
