//! A green gate was measured and is not worse, and a red one says all that is wrong.

use serde_json::{Value, json};

use crate::run::measuring;
use crate::{Ran, Sandbox};

/// Base and head print these objects. Writes `log` and `junit.xml`.
fn gate(sandbox: &Sandbox, base: Value, head: Value, objective: Value) -> Ran {
    sandbox.write("base", base.to_string());
    sandbox.write("head", head.to_string());
    let spec = json!({
        "steps": [measuring("load", "cat {{ build }}")],
        "builds": [{"name": "base"}, {"name": "head"}],
        "repetitions": 2,
        "analysis": {"objectives": [objective]},
    });
    sandbox.run_scenario(spec, &["--log", "log", "--report", "junit.xml"])
}

fn regression(metric: &str) -> Value {
    json!({"name": "cost", "metric": metric, "regression": {}, "better": "lower"})
}

fn failures(sandbox: &Sandbox) -> usize {
    let junit = std::fs::read_to_string(sandbox.path("junit.xml")).unwrap();
    junit.matches("<failure").count()
}

#[test]
fn a_metric_that_head_lacks_is_broken_work_and_a_new_one_blocks_nothing() {
    let (one, two) = (json!({"m1": 5}), json!({"m1": 5, "m2": 7}));
    for (base, head, metric, code, words) in [
        (&one, &one, "m2", 3, "m2 was not measured"),
        (&two, &one, "m*", 3, "m2 (head) has no sample"),
        (&one, &two, "m*", 0, "m2 (head) is new"),
        (&one, &two, "m2", 4, "the base has no sample"),
        (&one, &two, "m2*", 4, "the base has no sample"),
    ] {
        let sandbox = Sandbox::new();
        let ran = gate(&sandbox, base.clone(), head.clone(), regression(metric));
        ran.exits(code).prints(words);
        assert_eq!(failures(&sandbox), usize::from(code == 3), "{words}");
        sandbox.run(&["report", "log"]).exits(code);
    }
}

#[test]
fn the_base_is_shown_to_miss_a_target_and_only_head_is_held_to_it() {
    let objective = json!({"name": "m", "target": {"failure": {"greaterThan": {"fixedValue": 5}}}});
    let sandbox = Sandbox::new();
    let run = |base, head| gate(&sandbox, base, json!({"m": head}), objective.clone());
    let miss = "is 9, which is above 5; the base is not held";
    run(json!({"m": 9}), 4).exits(0).prints(miss);
    assert_eq!(failures(&sandbox), 0);
    let markdown = sandbox.run(&["report", "log", "-o", "markdown"]);
    markdown.exits(0).prints(miss);
    run(json!({"other": 1}), 4).exits(0);
    run(json!({"m": 9}), 6).exits(1);
}

#[test]
fn junit_lists_each_failed_check_also_where_the_status_has_no_room() {
    let all = |value: u32| Value::from_iter((0..300).map(|it| (format!("m{it}"), value + it)));
    let sandbox = Sandbox::new();
    gate(&sandbox, all(1000), all(2000), regression("m*")).exits(1);
    // The verdict is one more.
    assert_eq!(failures(&sandbox), 301);
    let again = sandbox.run(&["report", "log", "-o", "junit"]).exits(1);
    assert_eq!(again.stdout.matches("<failure").count(), 301);
}

#[test]
fn a_what_if_on_a_failed_run_shows_the_failure_and_exits_3() {
    let script = r#"[ {{ repetition }} = 1 ] || { echo out of disk; exit 7; }; echo '{"m": 1}'"#;
    let objective = json!({"name": "m", "target": {"failure": {"greaterThan": {"fixedValue": 5}}}});
    let definition = json!({
        "apiVersion": "benchfold.dev/v1alpha1", "kind": "AnalysisDefinition",
        "metadata": {"name": "test"}, "spec": {"objectives": [objective]},
    });
    let sandbox = Sandbox::new();
    let spec = json!({"steps": [measuring("load", script)], "repetitions": 2});
    sandbox.run_scenario(spec, &["--log", "log"]).exits(3);
    let what_if = ["what-if", "scenario/test", "log", "--analysis", "-"];
    let ran = sandbox.run_with_input(&what_if, definition.to_string());
    ran.exits(3).prints("code 7").prints("out of disk");
}

#[test]
fn added_repetitions_go_to_the_noisy_cell_alone() {
    // Each trial of a cell and build counts itself, and every other one of head's is off by the swing.
    let script = r#"n=$(echo >>{{ build }}{{ swing }}; wc -l <{{ build }}{{ swing }})
        test {{ build }} = base && n=0 || n=$((n % 2 * 2 - 1))
        echo "{\"ms\": $((1000 + n * {{ swing }}))}""#;
    let spec = json!({
        "steps": [measuring("load", script)],
        "builds": [{"name": "base"}, {"name": "head"}],
        "matrix": [{"name": "swing", "values": [1, 60, 2]}],
        "repetitions": 4,
        "analysis": {"objectives": [regression("ms")], "maxRepetitions": 30},
    });
    let run = Sandbox::new()
        .run_scenario(spec, &["-o", "json"])
        .exits(0)
        .json();
    let results = run["status"]["results"].as_array().unwrap().iter();
    let of_head = results.filter(|it| it["metric"] == "ms" && it["build"] == "head");
    assert_eq!(
        json!(Vec::from_iter(of_head.map(|it| &it["count"]))),
        json!([4, 8, 4])
    );
    assert_eq!(run["status"]["progress"]["jobs"], "32/32");
}
