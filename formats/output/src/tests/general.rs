//! Paths, patterns, `combine` and the termination message.

use benchfold_events::{Better, FieldPath};
use serde_json::{Value, json};

use super::tools::mismatch;
use super::*;

fn results(spec: Value) -> Results {
    serde_json::from_value(spec).unwrap()
}

#[track_caller]
fn gives(results: &Results, text: &str, expected: &str) {
    results.check(&FieldPath::default()).unwrap();
    assert_eq!(
        mismatch(text, &read(results, text.as_bytes(), true), expected),
        None
    );
}

#[test]
fn paths_pick_name_and_convert() {
    let picks = results(json!({"parser": "json", "paths": [
        {"path": "$.jobs[0].lat.99.000", "name": "p99", "unit": "us", "better": "lower"},
        {"path": "ops.*.rate", "name": "*/rps", "unit": "1/s"},
    ]}));
    let text = r#"{"jobs": [{"lat": {"99": 0, "99.000": 1.1}}], "ops": {"get": {"rate": "1,200"}, "set": {"rate": 7}}}"#;
    gives(
        &picks,
        text,
        "p99=0.0000011[s] | get/rps=1200[1/s] | set/rps=7[1/s]",
    );
    assert_eq!(
        read(&picks, text.as_bytes(), true).metrics[0].better,
        Some(Better::Lower)
    );
    gives(
        &picks,
        &text.replace("1.1", "null"),
        "!found something else",
    );
    gives(&picks, &text.replace("ops", "opz"), "!at `ops.*.rate`");
}

#[test]
fn a_path_into_a_list_takes_a_name_or_an_index() {
    let text = r#"[{"name": "cold", "ms": 4}, {"name": "warm", "ms": 1}]"#;
    for (path, expected) in [
        ("*.ms", "cold.ms=4 | warm.ms=1"),
        (".[].ms", "cold.ms=4 | warm.ms=1"),
        ("warm.ms", "warm.ms=1"),
        ("1.ms", "1.ms=1"),
        ("hot.ms", "!\"cold\": …"),
    ] {
        gives(
            &results(json!({"parser": "json", "paths": [{"path": path}]})),
            text,
            expected,
        );
    }
}

#[test]
fn nan_matters_only_where_it_is_asked_for() {
    let text = r#"{"q": 2, "info": "NaN inf", "skew": NaN, "top": [-Infinity]}"#;
    let at = |path: &str| results(json!({"parser": "json", "paths": [{"path": path}]}));
    gives(&at("q"), text, "q=2");
    gives(&at("skew"), text, "!found something else, at `NaN`");
    gives(&at("top.*"), text, "!found something else, at `-Infinity`");
    gives(
        &results(json!({"parser": "json", "expect": ["q"]})),
        text,
        "q=2 | no skew",
    );
    gives(&json(), text, "!pick the others with `paths`");
}

#[test]
fn a_pattern_sees_the_prefixes_that_a_program_may_write_itself() {
    let pattern = json!({"pattern": r"^\[INFO\] qps=(?<qps>\d+)"});
    let regex = results(json!({"parser": "regex", "patterns": [pattern]}));
    gives(&regex, "[pod/a/b] [INFO] qps=7", "qps=7");
}

#[test]
fn json_reads_through_timestamps() {
    let text =
        "2026-01-02T03:04:05.1Z {\n2026-01-02T03:04:05.2Z   \"q\": 2\n2026-01-02T03:04:05.3Z }";
    assert_eq!(outcome(text, true), "q=2");
}

#[test]
fn patterns_take_the_last_match_in_base_units() {
    let regex = results(json!({"parser": "regex", "patterns": [
        {"pattern": r"^(?<case>\w+) took (?<time>\S+) ?(?<unit>\S*)$", "unit": "ms"},
        {"pattern": r"qps=(?<qps>\S+)"},
    ]}));
    let text = "a took 990 ns\nb took 2\nqps=nan\ra took 1.1 µs\r\nqps=1,200.5";
    gives(
        &regex,
        text,
        "a/time=0.0000011[s] | b/time=0.002[s] | qps=1200.5",
    );
    gives(&regex, &format!("{text}\nqps=nan"), "!matched no number");
    gives(&regex, &format!("{text}\nb took 2 MB"), "!fitting unit");
    gives(&regex, "a took 1", "!looked for a line that matches `qps=");
    assert!(
        read(&regex, text.as_bytes(), false)
            .no_result
            .unwrap()
            .contains("rotation")
    );
    assert_eq!(
        read_saved_output(&regex, text.as_bytes()).unwrap()[0].samples,
        [9.9e-7, 1.1e-6]
    );
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let pattern = |text: &str| json!({"parser": "regex", "patterns": [{"pattern": text}]});
    for (spec, cause) in [
        (pattern("(?<a>"), "unclosed group"),
        (pattern(r"(\d+) (?<unit>.s)"), "names no metric"),
        (pattern("(?<a>(x{999}){999})"), "size limit"),
        (pattern(&"x".repeat(1001)), "longer than 1000"),
        (json!({"parser": "regex"}), "at least one pattern"),
        (
            json!({"parser": "fio", "paths": [{"path": "a"}]}),
            "only the `json` parser",
        ),
        (
            json!({"parser": "json", "paths": [{"path": "a"}, {"path": "b", "name": "a"}]}),
            "also named",
        ),
        (json!({"source": "terminationMessage"}), "needs a `parser`"),
    ] {
        let problem = results(spec)
            .check(&FieldPath::default())
            .unwrap_err()
            .to_string();
        assert!(problem.contains(cause), "{problem}");
    }
}

#[test]
fn the_closest_rule_says_how_a_metric_combines() {
    let rules =
        results(json!({"parser": "json", "combine": {"a*": "sum", "a.*9": "max", "a": "rate"}}));
    let metrics = read(&rules, br#"{"a": 1, "a.n": 1, "a.p99": 1, "b": 1}"#, true).metrics;
    let combines: Vec<_> = metrics.iter().map(|it| it.combine).collect();
    assert_eq!(
        combines,
        [Combine::Rate, Combine::Sum, Combine::Max, Combine::Unknown]
    );
}

#[test]
fn a_termination_message_is_read_in_place_of_the_output() {
    let long = format!("{:4096}", r#"{"q": 2}"#);
    for (message, expected) in [
        (r#"{"q": 2}"#, "q=2"),
        ("", "!left no termination message"),
        (&long, "!4096 bytes"),
    ] {
        let mut reader = OutputReader::new(&results(
            json!({"parser": "json", "source": "terminationMessage"}),
        ));
        reader.feed(br#"{"q": 1}"#);
        reader.feed_termination_message(message.as_bytes());
        assert_eq!(mismatch(message, &reader.finish(false), expected), None);
    }
}

#[test]
fn a_termination_message_that_fills_its_share_of_the_pods_is_no_result() {
    for (containers, bytes, expected) in [
        (3, 4095, "q=2"),
        (4, 3071, "q=2"),
        (4, 3072, "!3072 bytes"),
        (7, 1755, "!1755 bytes"),
    ] {
        let mut reader = OutputReader::new(&results(
            json!({"parser": "json", "source": "terminationMessage"}),
        ));
        reader.set_container_count(containers);
        reader.feed_termination_message(format!("{:bytes$}", r#"{"q": 2}"#).as_bytes());
        assert_eq!(mismatch("", &reader.finish(true), expected), None);
    }
}
