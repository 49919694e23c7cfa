//! Tests of checking a Scenario, and of the order of its jobs.

use std::sync::Arc;

use benchfold_events::{Meta, Stage};
use serde_json::{Value, json};

use super::{Experiment, PlannedJob};

fn step(name: &str, text: &str) -> Value {
    json!({"name": name, "template": {"spec": {"containers": [{"name": "main", "args": [text]}]}}})
}

fn check(mut spec: Value, text: &str) -> Result<Experiment, String> {
    spec.as_object_mut()
        .unwrap()
        .entry("steps")
        .or_insert(json!([step("measure", text)]));
    Experiment::check("demo", &Arc::new(serde_json::from_value(spec).unwrap()))
        .map_err(|problem| problem.to_string())
}

fn preview(spec: Value, text: &str) -> Vec<PlannedJob> {
    let scenario = Meta {
        name: "demo".into(),
        ..Meta::default()
    };
    check(spec, text)
        .unwrap()
        .preview_jobs(&scenario)
        .map(Result::unwrap)
        .collect()
}

fn texts(spec: Value, text: &str) -> String {
    let argument = |planned: PlannedJob| {
        planned.job.manifest()["spec"]["template"]["spec"]["containers"][0]["args"][0]
            .as_str()
            .unwrap()
            .to_owned()
    };
    preview(spec, text)
        .into_iter()
        .map(argument)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn repetitions_go_round_the_cells_that_are_not_excluded() {
    let spec = json!({
        "matrix": [{"name": "a", "values": [1, 2]}, {"name": "b", "values": ["x", "y"]}],
        "exclude": [{"a": 2, "b": "x"}],
        "repetitions": 2,
    });
    assert_eq!(texts(spec, "{{ a }}{{ b }}"), "1x 1y 2y 1x 1y 2y");
}

#[test]
fn builds_take_every_position_equally_often() {
    let builds = |names: &[&str]| {
        names
            .iter()
            .map(|name| json!({"name": name}))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        texts(
            json!({"builds": builds(&["A", "B"]), "repetitions": 4}),
            "{{ build }}"
        ),
        "A B B A B A A B"
    );
    assert_eq!(
        texts(
            json!({"builds": builds(&["A", "B", "C"]), "repetitions": 6}),
            "{{ build }}"
        ),
        "A B C C B A B C A A C B C A B B A C"
    );
}

#[test]
fn a_step_overrides_what_it_inherits_and_parameters_shadow_built_in_names() {
    let mut own = step("own", "{{ a }}/{{ step }}/{{ benchfold.step }}");
    own["parameters"] = json!({"a": "step"});
    let spec = json!({"parameters": {"a": "scenario", "step": "mine"}, "steps": [step("inherits", "{{ a }}"), own]});
    assert_eq!(texts(spec, ""), "scenario step/mine/own");
}

#[test]
fn setup_warm_ups_trials_and_teardown_come_in_order() {
    let spec = json!({"setup": [step("up", "")], "teardown": [step("down", "")], "warmup": 1, "repetitions": 2});
    let places: Vec<_> = preview(spec, "")
        .into_iter()
        .map(|job| (job.placement.stage, job.placement.repetition))
        .collect();
    assert_eq!(
        places,
        [
            (Stage::Setup, 0),
            (Stage::Warmup, 1),
            (Stage::Trial, 1),
            (Stage::Trial, 2),
            (Stage::Teardown, 0)
        ]
    );
}

#[test]
fn a_broken_rule_is_named_with_its_place() {
    let axis = |name: &str, values: Value| json!({"name": name, "values": values});
    let huge: Vec<_> = (0..40)
        .map(|n| axis(&format!("a{n}"), json!([1, 2, 3, 4])))
        .collect();
    for (spec, problem) in [
        (json!({"steps": []}), "spec.steps: needs at least one step"),
        (
            json!({"setup": [step("measure", "")]}),
            "spec.steps[0].name: duplicate step name `measure`; spec.setup[0] has it",
        ),
        (
            json!({"steps": [step("Load Test", "")]}),
            "spec.steps[0].name: `Load Test` is not a valid name",
        ),
        (
            json!({"matrix": [axis("a", json!([]))]}),
            "spec.matrix[0].values: the axis `a` is empty",
        ),
        (
            json!({"matrix": [axis("a", json!([1, "1"]))]}),
            "spec.matrix[0].values[1]: duplicate value 1",
        ),
        (
            json!({"matrix": [axis("a", json!([1])), axis("a", json!([2]))]}),
            "spec.matrix[1].name: duplicate axis `a`",
        ),
        (
            json!({"matrix": huge}),
            "spec.matrix: has countless cells, and the limit is 10000",
        ),
        (
            json!({"matrix": [axis("a", json!([1]))], "exclude": [{"a": 1}]}),
            "spec.exclude: leaves no cell",
        ),
        (
            json!({"repetitions": u32::MAX, "warmup": u32::MAX}),
            "spec: a Run would have 8589934590 jobs",
        ),
        (
            json!({"best": {"step": "measur", "metric": "duration", "better": "lower"}}),
            "spec.best.step: unknown step `measur`; did you mean `measure`?",
        ),
    ] {
        let found = check(spec, "").unwrap_err();
        assert!(found.starts_with(problem), "{found}");
    }
}

#[test]
fn a_problem_of_one_build_names_that_build() {
    let spec = json!({"builds": [{"name": "base", "parameters": {"tag": 1}}, {"name": "head"}]});
    let found = check(spec, "{{ tag }}").unwrap_err();
    assert!(
        found.starts_with("spec.steps[0].template.spec.containers[0].args[0]: unknown name `tag`"),
        "{found}"
    );
    assert!(found.ends_with("(with build head)"), "{found}");
}

#[test]
fn a_builds_parameters_may_name_the_others() {
    let own = json!({"tag": "v2", "image": "{{ registry }}:{{ tag }}-{{ size }}-{{ build }}"});
    let spec = json!({
        "parameters": {"registry": "r", "tag": "v1", "text": "{{ tag }}"},
        "matrix": [{"name": "size", "values": [1, 2]}],
        "builds": [{"name": "head", "parameters": own}],
    });
    assert_eq!(
        texts(spec, "{{ image }}/{{ text }}"),
        "r:v2-1-head/{{ tag }} r:v2-2-head/{{ tag }}"
    );
    let spec = json!({
        "parameters": {"tag": "v1"},
        "builds": [{"name": "a"}, {"name": "b", "parameters": {"image": ["{{ tga }}"]}}],
    });
    assert_eq!(
        check(spec, "").unwrap_err(),
        "spec.builds[1].parameters.image[0]: unknown name `tga`; did you mean `tag`? (with build b)"
    );
}

#[test]
fn the_work_of_checking_a_whole_spec_is_bounded() {
    let axis = |name| json!({"name": name, "values": Vec::from_iter(0..100)});
    let cells = json!({"matrix": [axis("a"), axis("b")]});
    let big = json!({"parameters": {"list": Vec::from_iter(0..50_000)}});
    let patterns = |index| {
        let mut step = step(&format!("s{index}"), "");
        let patterns = vec![json!({"pattern": format!("(?<m{index}>.)")}); 32];
        step["results"] = json!({"parser": "regex", "patterns": patterns});
        step
    };
    let mut wide = big.clone();
    (wide["parallelism"], wide["repetitions"]) = (1000.into(), 1000.into());
    let mut both = cells.clone();
    both["parameters"] = big["parameters"].clone();
    for (spec, text) in [
        (cells, "{{ a + b }}".repeat(2000)),
        (big, "{{ list | length }}".repeat(100)),
        (both, String::new()),
        (wide, String::new()),
        (
            json!({"steps": Vec::from_iter((0..20).map(patterns))}),
            String::new(),
        ),
    ] {
        let refusal = check(spec, &text).unwrap_err();
        assert!(refusal.contains("more work than the limit"), "{refusal}");
    }
}
