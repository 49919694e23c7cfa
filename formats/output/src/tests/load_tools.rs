//! The edge cases of Locust, oha, vLLM and GuideLLM.

use serde_json::{Value, json};

use super::tools::{assert_gives, fixture, parse};
use super::*;

fn names(name: &str) -> Vec<String> {
    let metrics = parse(name, fixture(name), true).metrics.into_iter();
    let mut names = Vec::from_iter(metrics.map(|it| it.name));
    names.sort();
    names
}

#[test]
fn each_form_gives_the_same_names() {
    for [one, other] in [
        ["locust.txt", "locust.csv"],
        ["locust.txt", "locust.json"],
        ["oha.txt", "oha.json"],
        ["vllm.txt", "vllm.json"],
        ["pytest-benchmark.txt", "pytest-benchmark.json"],
    ] {
        assert_eq!(names(one), names(other));
    }
}

#[test]
fn locusts_csv_after_its_tables_is_the_same_run() {
    let (tables, csv) = (fixture("locust.txt"), fixture("locust.csv"));
    let both = parse("locust", tables + &csv, true);
    assert_eq!(both.metrics, parse("locust", &csv, true).metrics);
    let twice = "rps=39.348726797065545[1/s] | run1/errors=15";
    assert_gives("locust", &csv.repeat(2), twice);
}

#[test]
fn locusts_running_tables_do_not_count_towards_the_limit() {
    let text = fixture("locust.txt");
    let running = &text[..text.find("Shutting down").unwrap()];
    let long = running.repeat(4000) + &text;
    assert_gives("locust", &long, "rps=39.35[1/s] | no run1/*");
}

#[test]
fn locust_1_has_the_type_in_the_name_and_no_time_below_a_millisecond() {
    let text = " Name  # reqs  # fails  |  Avg  Min  Max  Median  |  req/s failures/s
 GET /a    40   0(0.00%)  |    0    0    3       0  |  20.00    0.00
 Aggregated    40   0(0.00%)  |    0    0    3       0  |  20.00    0.00
 Type  Name  50%  99%  100% # reqs
 GET   /a      0    3     3     40
 None  Aggregated  0    3     3     40";
    let expected = "rps=20[1/s] | p99=0.003[s] | GET /a/p99=0.003[s] | no *latency | no *p50";
    assert_gives("locust", text, expected);
}

#[test]
fn locust_without_requests_or_a_span_of_time_gives_no_rate() {
    let csv = "Type,Name,Request Count,Failure Count,Requests/s,50%\n,Aggregated,0,0,0.0,N/A";
    assert_gives("locust", csv, "!no request");
    let entry = json!([{
        "name": "a", "method": "GET", "start_time": 5.0, "last_request_timestamp": 5.00001,
        "num_requests": 2, "num_none_requests": 1, "num_failures": 0, "num_reqs_per_sec": {},
        "total_response_time": 8.0, "response_times": {"8": 1},
    }]);
    assert_gives("locust", &entry.to_string(), "latency=0.008[s] | no *rps");
}

#[test]
fn oha_counts_in_tens_of_seconds_and_keeps_earlier_runs() {
    let text = fixture("oha-0.5.txt");
    let slow = text.replace("0.0042 secs", "1.2500 10 sec");
    let expected = "rps=400[1/s] | latency=12.5[s] | run1/latency=0.0042[s]";
    assert_gives("oha", &(text + &slow), expected);
}

#[test]
fn vllm_gives_no_latency_that_it_did_not_measure() {
    let result = r#"{"completed": 2, "request_rate": Infinity, "request_throughput": 4.0,
        "request_goodput:": 3.0, "errors": ["", "", "timeout"], "mean_itl_ms": 0.0}"#;
    let expected = "rps=4[1/s] | goodput=3[1/s] | errors=1 | no inter_token/*";
    assert_gives("vllm", result, expected);
}

#[test]
fn the_steps_of_a_sweep_are_named_alike_whatever_their_rates() {
    let mut report: Value = serde_json::from_str(&fixture("guidellm-sweep.json")).unwrap();
    let mut faster = report["benchmarks"][2].clone();
    faster["config"]["strategy"]["rate"] = 80.into();
    report["benchmarks"].as_array_mut().unwrap().push(faster);
    let expected = "synchronous/rps=8.063405481334138[1/s] | constant/step=2/scheduled=80[1/s]";
    assert_gives("guidellm", &report.to_string(), expected);
    report["benchmarks"][1]["metrics"]["request_totals"]["successful"] = 0.into();
    assert_gives("guidellm", &report.to_string(), "!no request");
}

#[test]
fn guidellms_requests_do_not_count_towards_the_limits() {
    let requests = format!(
        "\"successful\": [{}{{}}]",
        r#"{"a": ["]"]},"#.repeat(260_000)
    );
    let text = fixture("guidellm.json").replacen("\"successful\": []", &requests, 1);
    assert_gives("guidellm", &text, "concurrent/streams=1/rps=7.5[1/s]");
}

#[test]
fn guidellm_keeps_its_metrics_when_it_stops_for_errors() {
    let output = parse("guidellm", fixture("guidellm-failed.json"), true);
    let is_errors = |it: &&Metric| it.name == "synchronous/errors";
    assert_eq!(output.metrics.iter().find(is_errors).unwrap().value, 3.0);
}
