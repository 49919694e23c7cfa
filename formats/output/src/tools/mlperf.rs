//! MLPerf Inference: LoadGen's `mlperf_log_summary.txt`.

use crate::quantity::read;
use crate::tool_support::*;

#[derive(Default)]
pub(super) struct Mlperf;

impl Tool for Mlperf {
    const WANTED: &str = "LoadGen's `MLPerf Results Summary`";
    const FIRST: &str = "rate tokens latency p50 p90 p95 p97 p99 p99.9 min max";
    const CASES: &[&str] = &["", "first_token", "per_token"];
    const METRICS: Metrics = &[
        ("rate tokens scheduled", Some("1/s")),
        ("latency p# min max", Some("s")),
    ];

    fn line(&mut self, line: &str, sheet: &mut Sheet) {
        if line == "MLPerf Results Summary" {
            sheet.start();
        } else if regex!(r"^Result is *: INVALID|^[1-9]\d* ERRORs? encountered").is_match(line) {
            sheet.fail("MLPerf says that the run is INVALID", line);
        } else if regex!(r"^Result is *: VALID").is_match(line) {
            sheet.end();
        }
        let Some((key, value)) = pair(line) else {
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
                let found = groups!(
                    key,
                    r"^(min|max|mean|[\d.]+)(?:th)?(?: percentile)? (latency|first token latency|time (?:to|per) output token) \(ns\)$"
                );
                let Some(((name, kind), what)) =
                    found.and_then(|[word, what, ..]| Some((statistic(word)?, what)))
                else {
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
        if sheet.get(&name).is_none() {
            sheet.put(&name, read(value, unit), kind);
        }
    }
}
