//! GuideLLM's JSON report. A case is a benchmark, named after its strategy. The metrics are named
//! as vLLM's, and describe the successful requests.

use crate::tool_support::*;

/// Each distribution's key, its unit, and the start of its metrics' names.
const LATENCIES: [(&str, &str, &str); 4] = [
    ("request_latency", "s", ""),
    ("time_to_first_token_ms", "ms", "first_token/"),
    ("time_per_output_token_ms", "ms", "per_token/"),
    ("inter_token_latency_ms", "ms", "inter_token/"),
];

#[derive(Default)]
pub(super) struct Guidellm;

impl Tool for Guidellm {
    const LOOKS_FOR: &str = "GuideLLM's JSON report, which the step must print";
    const ORDER: &str = "rps tokens total_tokens goodput requests errors";
    const CASES: &[&str] = &["*"];
    const METRICS: MetricTable = &[
        ("rps tokens total_tokens goodput scheduled", Some("1/s")),
        ("latency p50 p90 p95 p99 max", Some("s")),
        ("requests errors incomplete concurrency", Some("")),
    ];
    const RENAMED: &[(&str, &str)] = &[
        ("requests_per_second", "rps"),
        ("output_tokens_per_second", "tokens"),
        ("ttft", "first_token/latency"),
        ("tpot", "per_token/latency"),
        ("itl", "inter_token/latency"),
    ];
    const JSON_KEYS: &[&str] = &[
        "\"generative_benchmark\"",
        "\"successful\":[",
        "\"errored\":[",
        "\"incomplete\":[",
    ];

    fn parse_line(&mut self, _line: &str, _sink: &mut MetricSink) {}

    fn parse_json(&mut self, report: &Value, sink: &mut MetricSink) {
        if !report["benchmarks"].is_array() {
            return;
        }
        sink.start_run();
        let mut steps = 0;
        for (index, benchmark) in items(&report["benchmarks"]).enumerate() {
            // Up to 0.3, it is `args`.
            let config = benchmark.get("config").unwrap_or(&benchmark["args"]);
            let case = case(config, &mut steps);
            let name = case.name.clone();
            let case = sink.with_position(case, &index.to_string());
            sink.open_case(case);
            put_benchmark(benchmark, sink);
            let scheduled = config["strategy"]["rate"].as_f64();
            sink.put("scheduled", scheduled, undirected(RATE));
            let mut stops = entries(&benchmark["scheduler_state"]["end_processing_constraints"]);
            if sink.get("requests") <= Some(0.0) {
                sink.fail("no request of a benchmark succeeded", &name);
            } else if let Some((limit, _)) = stops.find(|(limit, _)| limit.contains("error")) {
                sink.fail_threshold("GuideLLM stopped at its threshold of errors", limit);
            }
        }
        sink.end_run();
    }
}

/// `steps` counts the rates of a sweep so far.
fn case(config: &Value, steps: &mut usize) -> Case {
    let (strategy, profile) = (&config["strategy"], &config["profile"]);
    let case = Case::from(trimmed_str(&strategy["type_"]));
    // A sweep's rates follow from what it measures, so they differ in each run.
    if (profile["kind"] == "sweep" || profile["type_"] == "sweep") && strategy["rate"].is_number() {
        *steps += 1;
        return case.with(Qualifier::Setting("step"), &steps.to_string());
    }
    ["rate", "streams"].into_iter().fold(case, |case, key| {
        let value = strategy[key].as_f64().map(|it| it.to_string());
        case.with(Qualifier::Setting(key), &value.unwrap_or_default())
    })
}

fn put_benchmark(benchmark: &Value, sink: &mut MetricSink) {
    let metrics = &benchmark["metrics"];
    for (key, name, kind) in [
        ("requests_per_second", "rps", RATE),
        ("output_tokens_per_second", "tokens", RATE),
        ("tokens_per_second", "total_tokens", RATE),
        ("request_goodput", "goodput", RATE),
        (
            "request_concurrency",
            "concurrency",
            undirected(RATE).in_unit(""),
        ),
    ] {
        sink.put(name, metrics[key]["successful"]["mean"].as_f64(), kind);
    }
    let totals = metrics.get("request_totals");
    let totals = totals.unwrap_or(&benchmark["request_totals"]);
    for (key, name, kind) in [
        ("successful", "requests", WORK_COUNT),
        ("errored", "errors", ERRORS),
        ("incomplete", "incomplete", undirected(ERRORS)),
    ] {
        sink.put(name, totals[key].as_f64(), kind);
    }
    for (key, unit, prefix) in LATENCIES {
        let summary = &metrics[key]["successful"];
        for word in ["mean", "p50", "p90", "p95", "p99", "max"] {
            let value = summary.get(word).unwrap_or(&summary["percentiles"][word]);
            put_token_latency(prefix, word, json_to_base(value, unit), sink);
        }
    }
}

/// For a figure that describes the load, and is neither good nor bad.
fn undirected(kind: MetricKind) -> MetricKind {
    MetricKind {
        better: None,
        ..kind
    }
}
