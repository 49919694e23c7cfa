//! Result files, what a process uses, common starts and merged percentiles, on this host.

use serde_json::{Value, json};

use super::{Sandbox, measuring, samples, step, with};

/// A step with a volume at `/out`, and these further fields.
pub(super) fn writing(script: &str, fields: Value) -> Value {
    let mut step = with(step("load", script), fields);
    let spec = &mut step["template"]["spec"];
    spec["volumes"] = json!([{"name": "out", "emptyDir": {}}]);
    spec["containers"][0]["volumeMounts"] = json!([{"name": "out", "mountPath": "/out"}]);
    step
}

fn reading(script: &str, file: Value) -> Value {
    json!({"steps": [writing(script, json!({"results": {"parser": "json", "file": file}}))]})
}

#[test]
fn files_are_parsed_in_place_of_the_output() {
    let sandbox = Sandbox::new();
    let script = r#"echo '{"qps": 1}'; cd /out; echo '{"qps": 2}' >a.json; echo '{"qps": 3}' >b.json
        echo '{"$(size)": 4}' | gzip >c.gz"#;
    for (file, expected) in [
        (json!("/out/a.json"), vec![("qps", 2.0)]),
        (json!("/out/*.json"), vec![("a.qps", 2.0), ("b.qps", 3.0)]),
        (
            json!(["/out/b.json", "/out/c.gz"]),
            vec![("qps", 3.0), ("$(size)", 4.0)],
        ),
    ] {
        let run = sandbox
            .run_scenario(reading(script, file), &["-o", "json"])
            .exits(0)
            .json();
        for (metric, value) in expected {
            assert_eq!(samples(&run, metric), json!([[value]]), "{run:#}");
        }
        assert!(
            samples(&run, "process_memory")[0][0].as_f64() > Some(1e5),
            "{run:#}"
        );
    }
}

#[test]
fn a_file_that_is_missing_stale_or_not_the_pods_gives_no_result() {
    let sandbox = Sandbox::new();
    sandbox.write("old.json", r#"{"qps": 1}"#);
    for (script, file, cause) in [
        (
            "mkdir /out/sub; touch /out/b.txt",
            "/out/x/a.json",
            "no file /out/x/a.json; /out holds b.txt, sub/",
        ),
        (
            "true",
            "old.json",
            "old.json was there before the command began",
        ),
        (
            "ln -s $PWD/old.json /out/a",
            "/out/a",
            "out/a is a link that leads out of its folder",
        ),
        ("mkfifo /out/a", "/out/a", "out/a is not a regular file"),
        ("echo text >/out/a", "/out/a", "in out/a: looked for"),
        (
            "ln -s $PWD /out/here",
            "/out/here/old.json",
            "is a link that leads out",
        ),
    ] {
        let run = sandbox
            .run_scenario(reading(script, file.into()), &["-o", "json"])
            .exits(3)
            .json();
        let status = &run["status"];
        assert_eq!(status["reason"], "NoResult");
        assert!(
            status["message"].as_str().unwrap().contains(cause),
            "{}",
            status["message"]
        );
    }
    let mut spec = reading(
        r#"[ -e once ] || echo '{"qps": 1}' | tee once >new.json"#,
        "new.json".into(),
    );
    spec["repetitions"] = 2.into();
    let run = sandbox.run_scenario(spec, &["-o", "json"]).exits(3).json();
    assert_eq!(samples(&run, "qps"), json!([[1.0]]));
}

#[test]
fn earlier_trials_files_and_processes_that_linger_do_no_harm() {
    let script = r#"setsid sh -c 'while :; do echo tick; done' &
        head -c 900000 /dev/urandom >/out/blob; echo '{"n": {{ benchfold.repetition }} }' >r{{ benchfold.repetition }}.json"#;
    let mut spec = reading(script, "r*.json".into());
    (spec["repetitions"], spec["steps"][0]["artifacts"]) = (2.into(), json!(["/out/blob"]));
    let sandbox = Sandbox::new();
    let run = sandbox
        .run_scenario(
            spec,
            &["-o", "json", "--artifacts", "kept", "--report", "r.txt"],
        )
        .exits(0)
        .json();
    assert_eq!(samples(&run, "n"), json!([[1.0, 2.0]]));
    assert!(
        !sandbox.text("r.txt").contains("missing"),
        "{}",
        sandbox.text("r.txt")
    );
}

#[test]
fn what_the_agent_cannot_do_is_refused() {
    let sandbox = Sandbox::new();
    let file = |path: &str| json!({"results": {"parser": "json", "file": path}});
    for (fields, cause) in [
        (
            json!({"results": {"parser": "json", "file": "a", "source": "output"}}),
            "takes the place of `source`",
        ),
        (json!({"results": {"file": "a"}}), "needs a `parser`"),
        (
            json!({"results": {"parser": "json", "file": 3}}),
            "expected a path, or a list of paths",
        ),
        (file("/out/../etc/passwd"), "has `..`"),
        (
            with(file("a"), json!({"agent": false})),
            "`agent: false` turns off",
        ),
        (
            with(file("/tmp/a"), json!({"replicas": 2})),
            "would share `/tmp/a`",
        ),
        (json!({"artifacts": ["/"]}), "names no file"),
        (
            json!({"artifacts": ["a"], "service": true}),
            "a service is stopped",
        ),
        (
            json!({"startTogether": true, "replicas": 2, "completions": 4}),
            "all pods run at once",
        ),
        (
            json!({"agent": true, "template": {"spec": {"containers": [{"name": "k6", "image": "k6"}]}}}),
            "container k6 needs a `command`",
        ),
    ] {
        let spec = json!({"steps": [with(step("load", "true"), fields)]});
        sandbox.run_scenario(spec, &[]).exits(2).says(cause);
    }
}

#[test]
fn exit_codes_and_timeouts_pass_through_and_no_frame_shows() {
    let sandbox = Sandbox::new();
    for (script, ending) in [
        (
            "printf '##benchfold-agent:'; exit 9",
            "Error: container main exited with code 9",
        ),
        ("kill -SEGV $$$$", "exited with code 139"),
        (
            "trap '' TERM; sleep 600",
            "Timeout: container main ran longer than the timeout of 3s",
        ),
    ] {
        let step = with(
            step("load", script),
            json!({"agent": true, "timeout": "3s"}),
        );
        let ran = sandbox
            .run_scenario(json!({"steps": [step]}), &[])
            .exits(3)
            .prints(ending);
        assert!(!ran.stdout.contains("report:"), "{}", ran.stdout);
    }
}

#[test]
fn replicas_wait_for_the_last_and_their_percentile_is_merged_or_labelled() {
    let sandbox = Sandbox::new();
    let script = r#"[ -e ready ] || exit 1
        [ $JOB_COMPLETION_INDEX = 0 ] && pairs='[9, 5]' || pairs='[1, 995]'
        echo "{\"all\": {\"benchfold_histogram\": [$pairs]}, \"own_p99\": $JOB_COMPLETION_INDEX}""#;
    let fields = json!({"replicas": 2, "startTogether": true});
    let mut step = with(measuring("load", script), fields);
    step["results"]["combine"] = json!({"own_p99": "max"});
    let late = "[ $JOB_COMPLETION_INDEX = 0 ] || { sleep 1; touch ready; }";
    step["template"]["spec"]["initContainers"] = json!([super::container("prepare", late)]);
    let reports = ["r.md", "r.html", "r.csv", "r.xml", "r.txt"];
    let flags = reports
        .iter()
        .flat_map(|it| ["--report", it])
        .chain(["-o", "json"]);
    let run = sandbox
        .run_scenario(json!({"steps": [step]}), &Vec::from_iter(flags))
        .exits(0)
        .json();
    assert!(
        samples(&run, "all.p99")[0][0].as_f64() < Some(1.01),
        "{run:#}"
    );
    assert_eq!(samples(&run, "all.mean"), json!([[1.04]]));
    let results = run["status"]["results"].as_array().unwrap().iter();
    let bounded = Vec::from_iter(
        results
            .filter(|it| it["worstPod"] == true)
            .map(|it| &it["metric"]),
    );
    assert_eq!(bounded, ["own_p99"]);
    for report in reports {
        let text = sandbox.text(report).replace("<tr", "\n");
        let row = |metric| text.lines().find(|it| it.contains(metric)).unwrap();
        assert!(
            row("own_p99").contains("worst pod") && !row("all.p99").contains("worst pod"),
            "{text}"
        );
    }
}

#[test]
fn one_trial_without_histograms_labels_the_percentile() {
    let script = r#"[ {{ benchfold.repetition }} = 1 ] && own='"benchfold_samples": [1]' || own='"p99": 1'
        echo "{\"latency\": {$own} }""#;
    let mut step = with(measuring("load", script), json!({"replicas": 2}));
    step["results"]["combine"] = json!({"*.p99": "max"});
    let ran = Sandbox::new().run_scenario(json!({"repetitions": 2, "steps": [step]}), &[]);
    ran.exits(0).prints("worst pod");
}
