//! What is known of a parser's metrics before it runs.

use benchfold_events::Unit;
use serde_json::json;

use super::tools::{fixtures, parse, parser_of};
use super::*;

#[test]
fn every_metric_of_the_fixtures_is_offered_with_its_unit() {
    for (name, text) in fixtures() {
        let catalog = metric_catalog([&parser_of(&name)]);
        for Metric { name, unit, .. } in parse(&name, text.repeat(2), true).metrics {
            assert_eq!(catalog.check(&name), Ok(()));
            assert!(catalog.unit(&name).is_none_or(|it| it == unit), "{name}");
        }
    }
    assert_eq!(
        metric_catalog([&parser_of("wrk")]).unit("p9*"),
        Some(Unit::seconds())
    );
    assert_eq!(metric_catalog([&parser_of("wrk")]).unit("*"), None);
}

#[test]
fn a_name_that_cannot_come_gets_the_nearest_that_can() {
    let paths = json!({"parser": "json", "paths": [{"path": "ops.*.rate"}, {"path": "duration"}]});
    let patterns = json!({"parser": "regex", "patterns": [{"pattern": "(?<case>.) (?<qps>.)"}]});
    let [paths, patterns] = [paths, patterns].map(|it| serde_json::from_value(it).unwrap());
    for (results, wanted, expected) in [
        (&parser_of("wrk"), "p95", "never: did you mean `p75`?"),
        (&parser_of("wrk"), "GET/rps", "never: did you mean `rps`?"),
        (
            &parser_of("wrk"),
            "throughput",
            "never: expected one of: rps, bandwidth",
        ),
        (&parser_of("wrk"), "run2/p99[0]", "fine"),
        (&parser_of("wrk"), "*", "fine"),
        (
            &parser_of("fio"),
            "iops",
            "never: did you mean `*/read/iops`?",
        ),
        (
            &parser_of("fio"),
            "a/write/iosp",
            "never: did you mean `a/write/iops`?",
        ),
        (&parser_of("fio"), "*/iops", "fine"),
        (
            &parser_of("k6"),
            "wait/p(99.9)",
            "never: did you mean `wait/p99.9`?",
        ),
        (&parser_of("k6"), "*/avg", "never: did you mean `*/mean`?"),
        (&parser_of("k6"), "*/p5*", "fine"),
        (
            &parser_of("go-bench"),
            "BenchmarkA/ns/op",
            "never: did you mean `BenchmarkA/time`?",
        ),
        (
            &parser_of("go-bench"),
            "time",
            "never: did you mean `*Benchmark*/time`?",
        ),
        (
            &parser_of("go-bench"),
            "*/tme",
            "unlikely: did you mean `*/time`?",
        ),
        (&parser_of("go-bench"), "*/hits/op", "fine"),
        (&json(), "anything", "fine"),
        (&paths, "ops.get.rate", "fine"),
        (&paths, "output.duration", "fine"),
        (&paths, "ops.*.rte", "never: did you mean `ops.*.rate`?"),
        (&patterns, "GET/qps", "fine"),
        (&patterns, "rps", "never: did you mean `qps`?"),
    ] {
        let said = match metric_catalog([results]).check(wanted) {
            Ok(()) => "fine".to_owned(),
            Err(UnknownMetric::Impossible(cause)) => format!("never: {cause}"),
            Err(UnknownMetric::Unlikely(cause)) => format!("unlikely: {cause}"),
        };
        let said = said.replace(&format!("unknown metric `{wanted}`; "), "");
        assert!(said.starts_with(expected), "{wanted}: {said}");
    }
}
