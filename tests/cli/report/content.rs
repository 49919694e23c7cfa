//! What a report shows: the reader's choice, what comes first, and what it must tell apart.

use serde_json::{Value, json};

use super::{csv_rows, gate};
use crate::Sandbox;
use crate::run::{measuring, step};

fn words(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(words(text).contains(part), "no {part:?} in\n{text}");
    }
}

#[test]
fn the_reader_chooses_metrics_statistic_and_columns_and_the_verdict_stays() {
    let sandbox = Sandbox::new();
    let mut spec = gate();
    let script = r#"echo '{"noise": 1, "latency": {{ size * 100 + size // 3 * loss * 60 + benchfold.repetition ** 2 }} }'"#;
    spec["steps"] = json!([measuring("load", script)]);
    // A typo costs a Run nothing.
    let flags = [
        "--log=log",
        "--metric=nois",
        "--report=summary-csv=a.summary.csv",
    ];
    let ran = sandbox.run_scenario(spec, &flags).exits(1);
    ran.says("warning: --metric: unknown metric `nois`")
        .prints("latency");
    let report = |flags: &str| sandbox.line(&format!("report log {flags}"));

    let text = report("--metric load/lat* --statistic median --columns size")
        .exits(1)
        .stdout;
    assert_has(
        &text,
        &[
            "METRIC BUILD size=1 median size=2 median size=3 median",
            "latency base 104 204 304 head 104 (+0.0%)",
            "364 (+19.7%) Regression",
            "Only the metrics",
        ],
    );
    assert!(!text.contains("noise"));
    let text = report("--metric noise --columns build --statistic max")
        .exits(1)
        .stdout;
    assert_has(
        &text,
        &[
            "METRIC size base max head max noise 1 1 1 (+0.0%)",
            "Verdict Fail",
        ],
    );
    assert_has(
        &report("--statistic median --metric latency -o html").stdout,
        &[
            r#""Median">104<"#,
            r#""Min">101<"#,
            "samples and their median",
        ],
    );
    assert_eq!(
        report("--metric noise -o csv").stdout.lines().count(),
        1 + 18
    );
    for format in ["html", "markdown"] {
        let text = report(&format!(
            "--metric latency --statistic min --columns build -o {format}"
        ))
        .stdout;
        assert!(
            text.contains("head min")
                && text.contains("361 (+19.9%)")
                && !text.contains("duration")
        );
    }
    report("--metric latenc").exits(2).says("`latency`");
    report("--columns sise").exits(2).says("`size`");

    let rows = csv_rows(&report("-o summary-csv --statistic median").stdout);
    assert_eq!(
        rows[0].join(","),
        "run,build,size,statistic,samples,load/latency,load/noise,load/duration (s)"
    );
    assert_eq!(
        (rows.len(), rows[6][1..7].join(",")),
        (7, "head,3,median,3,364,1".to_owned())
    );
    assert!(csv_rows(&sandbox.text("a.summary.csv"))[1][5].starts_with("104.66"));
}

#[test]
fn failures_are_folded_only_if_their_output_is_the_same_but_for_times() {
    let sandbox = Sandbox::new();
    let script = "echo 12:00:0{{ x }}.5 status {{ 500 if x < 3 else 404 }}; echo FAIL; exit 1";
    let spec =
        json!({"matrix": [{"name": "x", "values": [1, 2, 3]}], "steps": [step("load", script)]});
    let ran = sandbox.run_scenario(spec, &["--report=a.md"]).exits(3);
    assert_has(&ran.stdout, &["status 500", "status 404"]);
    // Hiding their output does not make them alike.
    for text in [ran.stdout, sandbox.text("a.md")] {
        assert_has(&text, &["load (x=1), and 1 more like it", "load (x=3)"]);
    }
}

#[test]
fn zero_has_no_change_and_the_best_cell_tells_its_lead() {
    let sandbox = Sandbox::new();
    let mut spec = gate();
    spec["steps"] = json!([measuring(
        "load",
        r#"echo '{"errors": 0, "latency": {{ size * 100 + benchfold.repetition }} }'"#
    )]);
    spec["analysis"]["objectives"][0]["metric"] = "errors".into();
    spec["best"] = json!({"step": "load", "metric": "latency", "better": "lower"});
    let text = sandbox
        .run_scenario(spec, &["--metric=errors"])
        .exits(0)
        .stdout;
    assert!(!text.contains("+0.0%"), "{text}");
    assert_has(
        &text,
        &["size=1 with 102, clearly ahead of size=2 with 202. The lead is 49.5% in latency"],
    );
}

#[test]
fn a_change_from_zero_leads_and_another_statistic_is_not_given_the_means_figures() {
    let sandbox = Sandbox::new();
    let mut spec = gate();
    let script = r#"echo '{"errors": {{ loss * 5 }}, "latency": {{ 100 + loss * 300 * (benchfold.repetition // 3) }} }'"#;
    let target = json!({"failure": {"greaterThan": {"fixedValue": 150}}});
    spec["steps"] = json!([measuring("load", script)]);
    spec["analysis"]["objectives"] = json!([{"name": "latency", "target": target}]);
    sandbox.run_scenario(spec, &["--log=log"]).exits(1);
    let comment = sandbox
        .line("report log -o markdown --statistic median")
        .stdout;
    let open = comment.split_once("<details>").unwrap().0;
    assert_has(
        open,
        &[
            "| Change of mean |",
            "| 200 is above 150 by 50 (33.3%) |",
            "| errors | 1 | head | 0 | 5 | from zero |",
        ],
    );
    let text = sandbox
        .line("report log --statistic max --columns build")
        .stdout;
    assert_has(&text, &["100 400 (+300.0%) Fail", "0 5 (from zero)"]);
}

#[test]
fn a_bound_from_a_definition_is_named_with_the_miss() {
    let sandbox = Sandbox::new();
    let target = json!({"warning": {"notInRange": {"lowBound": 40, "highBound": 60}}});
    let definition = json!({"objectives": [{"name": "hits", "target": target}]});
    let scenario = json!({"steps": [measuring("load", r#"echo '{"hits": 30}'"#)], "analysis": {"definition": "test"}});
    let both = [("AnalysisDefinition", definition), ("Scenario", scenario)];
    sandbox.write(
        "both.yaml",
        both.map(|it| crate::run::manifest(it.0, it.1))
            .join("\n---\n"),
    );
    for line in ["run both.yaml --log log", "report log"] {
        assert_has(
            &sandbox.line(line).stdout,
            &["hits Warning 30 not between 40 and 60 10 (25.0%)"],
        );
    }
}

#[test]
fn a_report_names_its_node_and_the_attempts_that_were_repeated() {
    let sandbox = Sandbox::new();
    let mut load = step("load", "[ -e tried ] || { touch tried; exit 1; }");
    load["retries"] = 1.into();
    let ran = sandbox.run_scenario(
        json!({"steps": [load]}),
        &["--report=a.md", "--report=a.html"],
    );
    for text in [
        ran.exits(0).stdout,
        sandbox.text("a.md"),
        sandbox.text("a.html"),
    ] {
        assert_has(
            &text,
            &[
                "Nodes: localhost.",
                "Error: 1 attempt was repeated, of load.",
            ],
        );
    }
}

#[test]
fn a_large_report_leads_with_what_failed_and_what_moved_and_says_what_it_leaves_out() {
    let sandbox = Sandbox::new();
    let name = |number: u32| format!("{number:m>200}");
    let write = |file, more: fn(u32) -> u32| {
        sandbox.write(
            file,
            Value::from_iter((0..500).map(|it| (name(it), json!(100 + more(it))))).to_string(),
        );
    };
    write("usual", |_| 0);
    write("slow", |it| {
        [(377, 20), (402, 90)]
            .iter()
            .find(|(at, _)| *at == it)
            .map_or(0, |it| it.1)
    });
    let spec = json!({
        "matrix": [{"name": "x", "range": {"from": 1, "to": 24}}],
        "builds": [{"name": "base", "parameters": {"file": "usual"}}, {"name": "head", "parameters": {"file": "slow"}}],
        "repetitions": 2,
        "steps": [measuring("load", "cat {{ file if x == 23 else 'usual' }}")],
        "analysis": {"objectives": [{"name": "speed", "metric": name(377), "better": "lower", "regression": {}}]},
    });
    sandbox
        .run_scenario(spec, &["--report=a.html", "--report=a.md"])
        .exits(1);
    let (html, comment) = (sandbox.text("a.html"), sandbox.text("a.md"));
    assert!(html.len() < 5_000_000 && comment.len() < 65_536);
    assert_has(
        &html,
        &[
            "of 24048. The failing ones and the largest changes come first",
            "of 501 shown",
        ],
    );
    let table = html.split_once(">Metric</th>").unwrap().1;
    let open = comment.split_once("<details>").unwrap().0;
    for text in [table, open] {
        let [failed, moved] = ["+20.0%", "+90.0%"].map(|it| text.find(it).unwrap());
        assert!(failed < moved && text.find("+0.0%").is_none_or(|usual| moved < usual));
    }
    assert_has(
        open,
        &["| 23 | head | 100 | 120 | +20.0% |", "nothing stands out: "],
    );
}
