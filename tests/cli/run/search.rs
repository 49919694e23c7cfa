//! `range` and `search`.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{manifest, measuring, samples, step, with};
use crate::Sandbox;

/// The rate peaks at 1,000 with 12 threads and mode `b`, and mode `c` crashes.
const PEAK: &str = r#"[ {{ mode }} != c ] || exit 1
    qps=$((1000 - 10 * {{ threads - 12 if threads > 12 else 12 - threads }} - {{ 0 if mode == "b" else 300 }}))
    echo '{"qps": '$qps', "memory": {{ threads }} }'"#;

fn search(more: Value) -> Value {
    let spec = json!({
        "matrix": [
            {"name": "threads", "range": {"from": 1, "to": 64}, "optimize": true},
            {"name": "mode", "values": ["a", "b", "c"], "optimize": true},
        ],
        "search": {"trials": 30, "seed": 1},
        "best": {"step": "load", "metric": "qps", "better": "higher"},
        "steps": [measuring("load", PEAK)],
    });
    with(spec, more)
}

fn status(spec: Value, code: i32) -> Value {
    Sandbox::new()
        .run_scenario(spec, &["-o", "json"])
        .exits(code)
        .json()["status"]
        .take()
}

fn choices(status: &Value) -> &[Value] {
    status["progress"]["choices"].as_array().unwrap()
}

fn at_most(metric: &str, bound: i32) -> Value {
    json!({"objectives": [{"name": "small", "metric": metric, "target": {"failure": {"greaterThan": {"fixedValue": bound}}}}]})
}

#[test]
fn a_range_is_swept_like_a_list_and_a_flag_replaces_it() {
    let spec = json!({
        "matrix": [{"name": "n", "range": {"from": 1, "to": 10, "scale": "log"}}],
        "steps": [measuring("load", r#"echo '{"n": {{ n }} }'"#)],
    });
    let run = |flags: &[&str]| {
        Sandbox::new()
            .run_scenario(spec.clone(), flags)
            .exits(0)
            .json()
    };
    assert_eq!(
        samples(&run(&["-ojson"]), "n"),
        json!([[1.0], [2.0], [4.0], [8.0]])
    );
    assert_eq!(
        samples(&run(&["-ojson", "--matrix=n=3"]), "n"),
        json!([[3.0]])
    );
}

#[test]
fn a_range_from_0_to_1_without_a_step_gets_a_warning() {
    let spec = json!({
        "matrix": [{"name": "n", "range": {"from": 0.0, "to": 1.0}}],
        "steps": [step("load", "echo {{ n }}")],
    });
    Sandbox::new()
        .run_scenario(spec, &[])
        .exits(0)
        .says("has only the whole numbers 0 and 1");
}

#[test]
fn it_finds_the_peak_beside_cells_that_fail_and_says_what_mattered() {
    let sandbox = Sandbox::new();
    let flags = [
        "--log=log",
        "--report=r.html",
        "--report=r.xml",
        "--report=r.json",
    ];
    let ran = sandbox.run_scenario(search(json!({})), &flags).exits(0);
    ran.prints("mode=b threads=12 with 1000")
        .prints("clearly ahead");
    let status = &serde_json::from_str::<Value>(&sandbox.text("r.json")).unwrap()["status"];
    let best = &status["best"][0];
    assert_eq!(
        (&best["value"], &best["verified"]),
        (&json!(1000.0), &json!(2))
    );
    let shares = [0, 1].map(|it| best["importance"][it]["share"].as_f64().unwrap());
    assert!(shares[0] + shares[1] > 0.95 && shares[1] > 0.2, "{best}");
    assert_eq!(choices(status).len(), 30);
    assert!(choices(status).iter().any(|it| it["outcome"] == "Failed"));
    let html = sandbox.text("r.html");
    assert!(html.contains("Best so far") && html.contains("Which axes mattered"));
    assert!(!sandbox.text("r.xml").contains("<error"));
    sandbox.write(
        "events.jsonl",
        sandbox.run(&["log", "export", "log"]).exits(0).stdout,
    );
    sandbox
        .run(&["replay", "events.jsonl", "--verify"])
        .exits(0);
}

#[test]
fn the_same_seed_gives_the_same_trials_and_none_that_is_excluded() {
    let run = |seed| {
        let exclude = json!([{"mode": "c"}, {"mode": "b", "threads": 12}]);
        status(
            search(
                json!({"search": {"trials": 24, "seed": seed}, "exclude": exclude, "parallelism": 3}),
            ),
            0,
        )
    };
    let (first, again, other) = (run(1), run(1), run(2));
    assert_eq!(choices(&first), choices(&again));
    assert_ne!(choices(&first), choices(&other));
    let is_excluded = |it: &Value| it["cell"][1] == 2 || it["cell"] == json!([11, 1]);
    assert!(
        !choices(&first)
            .iter()
            .chain(choices(&other))
            .any(is_excluded)
    );
}

#[test]
fn within_objectives_the_best_cell_meets_them_and_the_verdict_is_about_it() {
    let mut spec = search(json!({"analysis": at_most("memory", 8)}));
    let unbound = status(spec.clone(), 1);
    assert_eq!(unbound["objectives"][0]["value"], 12.0);
    spec["best"]["withinObjectives"] = json!(true);
    let bound = status(spec.clone(), 0);
    assert_eq!(
        bound["best"][0]["parameters"],
        json!({"mode": "b", "threads": 8})
    );
    assert_eq!(bound["best"][0]["rejected"][0]["objective"], "small");
    spec["analysis"] = at_most("memory", 0);
    Sandbox::new()
        .run_scenario(spec, &[])
        .exits(1)
        .prints("no cell meets the objectives");
}

#[test]
fn each_build_and_other_cell_has_its_own_search_and_builds_are_compared_at_their_best() {
    let script =
        r#"echo '{"qps": '$(({{ speed * size }} - {{ n - peak if n > peak else peak - n }}))'}'"#;
    let build =
        |name, speed, peak| json!({"name": name, "parameters": {"speed": speed, "peak": peak}});
    let spec = json!({
        "builds": [build("base", 100, 2), build("head", 50, 4)],
        "matrix": [{"name": "size", "values": [1, 2]}, {"name": "n", "range": {"from": 1, "to": 4}, "optimize": true}],
        "search": {"trials": 48},
        "warmup": 1,
        "best": {"step": "load", "metric": "qps", "better": "higher"},
        "analysis": {"objectives": [{"name": "qps", "better": "higher", "regression": {}}]},
        "steps": [measuring("load", script)],
    });
    let status = status(spec, 1);
    let best = status["best"].as_array().unwrap().iter();
    let found = best.map(|it| format!("{} {} {}", it["build"], it["parameters"], it["value"]));
    assert_eq!(
        found.collect_vec(),
        [
            r#""base" {"n":2,"size":1} 100.0"#,
            r#""head" {"n":4,"size":1} 50.0"#,
            r#""base" {"n":2,"size":2} 200.0"#,
            r#""head" {"n":4,"size":2} 100.0"#,
        ]
    );
    assert_eq!(status["progress"]["jobs"], "48/48");
    assert!((status["objectives"][0]["change"].as_f64().unwrap() + 0.5).abs() < 1e-9);
}

#[test]
fn the_history_has_the_best_value_whichever_cell_gave_it() {
    let sandbox = Sandbox::new();
    sandbox
        .run_scenario(search(json!({})), &["--store=s.db"])
        .exits(0);
    let shown = sandbox
        .run(&["history", "show", "*qps*", "--store=s.db", "-ojson"])
        .json();
    let [series] = &shown["series"].as_array().unwrap()[..] else {
        panic!("{shown}")
    };
    assert_eq!(
        (&series["name"], &series["points"][0]["value"]),
        (&json!("load/qps"), &json!(1000.0))
    );
}

#[test]
fn a_value_whose_setup_fails_is_a_cell_that_fails() {
    let prepare = with(
        step("prepare", "[ {{ mode }} != b ]"),
        json!({"forEach": ["mode"]}),
    );
    let status = status(search(json!({"setup": [prepare]})), 0);
    assert_eq!(status["best"][0]["parameters"]["mode"], "a");
    assert!(choices(&status).iter().any(|it| it["step"] == "prepare"));
}

#[test]
fn a_search_in_which_nothing_runs_fails() {
    let spec = search(json!({"exclude": [{"mode": "a"}, {"mode": "b"}], "search": {"trials": 5}}));
    Sandbox::new()
        .run_scenario(spec, &[])
        .exits(3)
        .prints("none of the cells that were tried works: step load fails");
}

#[test]
fn a_winner_that_fails_late_is_named_and_a_search_of_only_such_cells_fails() {
    let best_of = |script: &str| {
        let script = format!("[ {{{{ trial }}}} != 30 ] || exit 1; {script}");
        let best =
            status(search(json!({"steps": [measuring("load", &script)]})), 0)["best"][0].take();
        assert_eq!(best["verified"], json!(null));
        assert_eq!(best["rejected"][0]["objective"], "step load");
        best
    };
    assert_eq!(best_of(PEAK)["value"], 990.0);
    // First samples are lucky, so a cell that was measured once must not take the winner's place.
    let best = best_of(&PEAK.replace("1000", "{{ 1100 if benchfold.repetition == 1 else 1000 }}"));
    assert_eq!(best["value"], 1000.0);
    assert_eq!(best["parameters"], json!({"threads": 12, "mode": "b"}));
    let script = format!("[ {{{{ benchfold.repetition }}}} = 1 ] || exit 1; {PEAK}");
    status(
        search(json!({"steps": [measuring("load", &script)], "repetitions": 2})),
        3,
    );
}

#[test]
fn neither_an_expected_failure_nor_the_teardown_changes_the_verdict() {
    let more = json!({"analysis": at_most("memory", 64), "teardown": [step("clean", "exit 1")]});
    assert_eq!(status(search(more), 3)["verdict"], "Pass");
}

#[test]
fn a_search_that_finds_nothing_stores_no_value_and_keeps_its_commit() {
    let mut spec = search(json!({"analysis": at_most("memory", 0), "search": {"trials": 6}}));
    spec["best"]["withinObjectives"] = json!(true);
    let sandbox = Sandbox::new();
    sandbox
        .run_scenario(spec.clone(), &["--store=s.db"])
        .exits(1);
    spec["builds"] = json!([{"name": "head", "commit": "{{ sha }}", "parameters": {"sha": "abc"}}]);
    spec["setup"] = json!([step("prepare", "exit 1")]);
    sandbox.run_scenario(spec, &["--store=s.db"]).exits(3);
    let export = sandbox
        .run(&["history", "export", "--store=s.db"])
        .exits(0)
        .prints(r#""abc""#);
    assert!(!export.stdout.contains("qps"), "{}", export.stdout);
}

#[test]
fn the_examples_are_simulated_to_their_end() {
    for (name, end) in [
        ("search", "all 40 jobs succeeded"),
        ("capacity", "all 10 jobs succeeded"),
    ] {
        let path = format!("{}/examples/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
        Sandbox::new()
            .run(&["simulate", &path])
            .exits(0)
            .prints(end);
    }
}

#[test]
fn a_range_goes_with_investigate_and_names_a_series_to_bisect() {
    let script = r#"echo '{"t": {{ n + 10 if commit == "c" else n }} }'"#;
    let spec = json!({
        "parameters": {"commit": "a"},
        "matrix": [{"name": "n", "range": {"from": 1, "to": 2}}],
        "investigate": {"parameter": "commit"},
        "steps": [measuring("load", script)],
    });
    let sandbox = Sandbox::new();
    sandbox
        .write("s.json", manifest("Scenario", spec))
        .write("list", "a\nb\nc\n");
    let words = "bisect s.json --candidates list --metric load/n=2/t --better lower";
    sandbox
        .run(&words.split(' ').collect_vec())
        .exits(1)
        .prints("Found: c");
}

#[test]
fn a_space_of_countless_cells_is_planned_and_searched() {
    let names = (0..12).map(|it| format!("a{it}")).collect_vec();
    let axes = names
        .iter()
        .map(|it| json!({"name": it, "range": {"from": 1, "to": 1_000_000_000}}));
    let script = format!(r#"echo '{{"qps": {{{{ {} }}}} }}'"#, names.join(" + "));
    let spec = search(
        json!({"matrix": axes.collect_vec(), "search": {"trials": 8}, "steps": [measuring("load", &script)]}),
    );
    let sandbox = Sandbox::new();
    sandbox.write("big.json", manifest("Scenario", spec.clone()));
    sandbox
        .run(&["plan", "big.json"])
        .exits(0)
        .prints("a search, in up to 8 trials");
    assert_eq!(choices(&status(spec, 0)).len(), 8);
}

#[test]
fn what_cannot_be_searched_is_refused_with_its_place() {
    let range = |range: Value| json!({"matrix": [{"name": "threads", "range": range}, {"name": "mode", "values": ["a"]}]});
    let swept = |it: Value| with(range(it), json!({"search": null}));
    for (more, error) in [
        (
            json!({"best": null, "matrix": [{"name": "mode", "values": ["a"]}]}),
            "spec.search: needs `best`",
        ),
        (
            json!({"search": {"trials": 2}}),
            "spec.search.trials: must be at least 3",
        ),
        (
            json!({"search": {"trials": 1001}}),
            "spec.search.trials: must be at most 1000",
        ),
        (
            json!({"warmup": 4_000_000_000_u32}),
            "spec.search.trials: must be at least",
        ),
        (
            json!({"stopOnFailure": true}),
            "spec.stopOnFailure: does not go with `search`",
        ),
        (
            json!({"exclude": [{"mode": "a"}, {"mode": "b"}, {"mode": "c"}]}),
            "spec.exclude: leaves no cell",
        ),
        (
            json!({"exclude": [{"threads": 65}]}),
            "65 is not a value of this axis",
        ),
        (
            json!({"search": {"trials": 1000}, "analysis": {"objectives": [{"name": "n".repeat(100), "metric": "qps"}]}}),
            "status has room for",
        ),
        (
            range(json!({"from": 2, "to": 1})),
            "range.to: is below `from`",
        ),
        (
            range(json!({"from": 0, "to": 8, "scale": "log"})),
            "range.from: must be above 0",
        ),
        (
            range(json!({"from": 1, "to": 8, "step": 0})),
            "range.step: must be above 0",
        ),
        (
            swept(json!({"from": 0.5, "to": 2})),
            "range.step: is needed",
        ),
        (
            swept(json!({"from": 1, "to": 1e12})),
            "has 1000000000000 values",
        ),
    ] {
        Sandbox::new()
            .run_scenario(search(more), &[])
            .exits(2)
            .says(error);
    }
}
