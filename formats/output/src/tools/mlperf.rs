//! MLPerf Inference: LoadGen's `mlperf_log_summary.txt`.

use crate::tool_support::*;

#[derive(Default)]
pub(super) struct Mlperf;

impl Tool for Mlperf {
    const LOOKS_FOR: &str = "LoadGen's `MLPerf Results Summary`";
    const ORDER: &str = "rate tokens latency p50 p90 p95 p97 p99 p99.9 min max";
    const CASES: &[&str] = &["", "first_token", "per_token"];
    const METRICS: MetricTable = &[
        ("rate tokens scheduled", Some("1/s")),
        ("latency p# min max", Some("s")),
    ];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if line == "MLPerf Results Summary" {
            sink.start_run();
        } else if regex!(r"^Result is *: INVALID|^[1-9]\d* ERRORs? encountered").is_match(line) {
            sink.fail("MLPerf says that the run is INVALID", line);
        } else if regex!(r"^Result is *: VALID").is_match(line) {
            sink.end_run();
        }
        let Some((key, value)) = key_value(line) else {
            return;
        };
        let key = key.to_lowercase();
        let (name, unit, kind) = match key.as_str() {
            "samples per second" | "completed samples per second" | "qps w/o loadgen overhead" => {
                ("rate".to_owned(), "", RATE)
            }
            "scheduled samples per second" => ("scheduled".to_owned(), "", RATE),
            "tokens per second" | "completed tokens per second" => ("tokens".to_owned(), "", RATE),
            key => {
                let Some([word, what]) = captures!(
                    key,
                    r"^(min|max|mean|[\d.]+)(?:th)?(?: percentile)? (latency|first token latency|time (?:to|per) output token) \(ns\)$"
                ) else {
                    return;
                };
                let Some((name, kind)) = latency_statistic(word) else {
                    return;
                };
                let case = match what {
                    "latency" => "",
                    "first token latency" => "first_token/",
                    _ => "per_token/",
                };
                (format!("{case}{name}"), "ns", kind)
            }
        };
        // The summary's own figure comes again among the additional ones.
        if sink.get(&name).is_none() {
            sink.put(&name, parse_number(value, unit), kind);
        }
    }
}
