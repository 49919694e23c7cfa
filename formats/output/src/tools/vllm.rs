//! `vllm bench serve`: its result block, or the JSON of `--save-result`.

use crate::tool_support::*;

/// Each figure's label in lower case, its key in the JSON, and its metric's name and kind.
#[rustfmt::skip]
const FIGURES: [(&str, &str, &str, MetricKind); 6] = [
    ("successful requests", "completed", "requests", WORK_COUNT),
    ("failed requests", "failed", "errors", ERRORS),
    ("request throughput (req/s)", "request_throughput", "rps", RATE),
    ("request goodput (req/s)", "request_goodput", "goodput", RATE),
    ("output token throughput (tok/s)", "output_throughput", "tokens", RATE),
    ("total token throughput (tok/s)", "total_token_throughput", "total_tokens", RATE),
];

const NONE_SUCCEEDED: &str = "no request of vLLM's benchmark succeeded";

#[derive(Default)]
pub(super) struct Vllm {
    is_in_block: bool,
}

impl Tool for Vllm {
    const LOOKS_FOR: &str = "vLLM's `Serving Benchmark Result`, or the JSON of `--save-result`";
    const ORDER: &str = "rps tokens total_tokens goodput requests errors";
    const CASES: &[&str] = &["", "first_token", "per_token", "inter_token"];
    const METRICS: MetricTable = &[
        ("rps tokens total_tokens goodput", Some("1/s")),
        ("latency p#", Some("s")),
        ("requests errors", Some("")),
    ];
    const RENAMED: &[(&str, &str)] = &[
        ("request_throughput", "rps"),
        ("output_throughput", "tokens"),
        ("ttft", "first_token/latency"),
        ("tpot", "per_token/latency"),
        ("itl", "inter_token/latency"),
    ];
    const JSON_KEYS: &[&str] = &["\"request_throughput\""];

    fn parse_line(&mut self, line: &str, sink: &mut MetricSink) {
        if regex!(r"=+ Serving Benchmark Result =+$").is_match(line) {
            self.is_in_block = true;
            sink.start_run();
        } else if !self.is_in_block {
            if line.starts_with("Starting main benchmark run") {
                sink.mark_incomplete();
            }
        } else if regex!(r"^={50}$").is_match(line) {
            self.is_in_block = false;
            sink.end_run_if_positive("requests", NONE_SUCCEEDED);
        } else if let Some((label, value)) = key_value(line) {
            let label = label.to_lowercase();
            if let Some((.., name, kind)) = FIGURES.iter().find(|it| it.0 == label) {
                sink.put(name, parse_number(value, ""), kind.clone());
            } else if let Some([word, what]) = captures!(&label, r"^(\S+) (\w+) \(ms\)$") {
                put_latency(word, what, parse_number(value, "ms"), sink);
            }
        }
    }

    fn parse_json(&mut self, result: &Value, sink: &mut MetricSink) {
        let Some(completed) = result["completed"].as_f64() else {
            return;
        };
        sink.start_run();
        for (_, key, name, kind) in FIGURES {
            // Some versions have a colon in `request_goodput:`.
            let value = result.get(key).or_else(|| result.get(format!("{key}:")));
            sink.put(name, value.and_then(Value::as_f64), kind);
        }
        // Without `failed`, this list has an entry for each request, if it is there.
        if let (None, Some(sent)) = (sink.get("errors"), result["errors"].as_array()) {
            sink.put("errors", Some(sent.len() as f64 - completed), ERRORS);
        }
        for (key, value) in entries(result) {
            if let Some([word, what]) = captures!(key, r"^([^_]+)_([^_]+)_ms$") {
                put_latency(word, what, json_to_base(value, "ms"), sink);
            }
        }
        sink.end_run_if_positive("requests", NONE_SUCCEEDED);
    }
}

fn put_latency(word: &str, what: &str, seconds: Option<f64>, sink: &mut MetricSink) {
    let prefix = match what {
        "e2el" => "",
        "ttft" => "first_token/",
        "tpot" => "per_token/",
        "itl" => "inter_token/",
        _ => return,
    };
    put_token_latency(prefix, word, seconds, sink);
}
