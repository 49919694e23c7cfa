//! The edge cases of pytest-benchmark and BenchmarkDotNet.

use super::tools::{assert_gives, fixture, parse, parser_of};
use super::*;

const PYTEST: &str = "pytest-benchmark";
const DOTNET: &str = "benchmarkdotnet";

fn saved(name: &str, text: &str) -> Vec<ParsedMetric> {
    read_saved_output(&parser_of(name), text.as_bytes()).unwrap()
}

#[test]
fn pytests_rounds_make_one_sample_however_many_they_are() {
    // More than the limits on values and on the size of JSON.
    let round = format!("0.{},\n", "1".repeat(160));
    let rounds = format!("\"data\": [\n{}", round.repeat(110_000));
    let text = fixture("pytest-benchmark.json");
    let long = text.replacen("\"data\": [", &rounds, 1);
    assert_gives(
        PYTEST,
        &long,
        "test_sorted[10]/time=0.0000005727997631765902[s]",
    );
    assert_eq!(saved(PYTEST, &text)[0].samples.len(), 1);
}

#[test]
fn pytests_tests_of_one_name_need_their_files() {
    let table = |one, other| format!("Name (time in s)  Mean\n{one}  1.5\n{other}  2.5\nLegend:\n");
    let long = table("a.py::test_x[y::z]", "b.py::TestB::test_x[y::z]");
    let expected = "a.test_x[y::z]/time=1.5[s] | b.TestB.test_x[y::z]/time=2.5[s]";
    assert_gives(PYTEST, &long, expected);
    let short = table("test_x", "test_x");
    assert_gives(PYTEST, &short, "!--benchmark-name=long");
    let json = r#"{"benchmarks": [{"fullname": "a.py::test_x", "stats": {"mean": 1.5}},
        {"fullname": "b.py::test_x", "stats": {"mean": 2.5}}]}"#;
    let expected = "a.test_x/time=1.5[s] | b.test_x/time=2.5[s]";
    assert_gives(PYTEST, &(short + json), expected);
}

#[test]
fn pytests_failures_count_beside_its_json() {
    let json = fixture("pytest-benchmark.json");
    for (end, expected) in [
        ("=== 4 passed, 1 error in 62.10s (0:01:02) ===", "!failed"),
        ("1 failed, 2 subtests passed in 0.10s", "!failed"),
        ("!!!!!! KeyboardInterrupt !!!!!!", "!interrupted"),
        ("Performance has regressed:", "!threshold"),
    ] {
        assert_gives(PYTEST, &format!("{end}\n{json}"), expected);
    }
    let expected_failure = format!("3 passed, 1 xfailed in 0.20s\n{json}");
    assert_eq!(parse(PYTEST, expected_failure, true).no_result, None);
}

#[test]
fn benchmarkdotnets_launches_are_its_samples() {
    let metrics = saved(DOTNET, &fixture("benchmarkdotnet.json"));
    assert_eq!(metrics[0].samples, [1.01e-7, 1.09e-7]);
    let judged = metrics.iter().filter(|it| !it.is_summary);
    let kinds = Vec::from_iter(judged.filter_map(|it| it.metric.name.rsplit('/').next()));
    assert_eq!(kinds, ["time", "bytes", "time", "bytes"]);
}

#[test]
fn benchmarkdotnets_numbers_are_read_in_any_culture_or_refused() {
    for (cells, expected) in [
        ("1.234,5 us | 0,5 us", "A/time=0.0012345[s]"),
        ("1\u{a0}234,5 μs | 0,5 μs", "A/time=0.0012345[s]"),
        ("1,234 ms | 0,012 ms", "A/time=0.001234[s]"),
        ("1.234 ms | 1.100 ms", "A/time=0.001234[s]"),
        ("1.500 m | NA", "A/time=90[s] | no A/stddev"),
        ("1,234 ms | 1,100 ms", "!decimal mark"),
        ("1.5 | 0.1", "!fitting unit"),
        ("1.5 ?s | 0.1 ?s", "!fitting unit"),
        ("NA | NA", "!no result"),
        ("x | 1.5 ns | 0.1 ns", "!does not fit"),
    ] {
        let text = format!("| Method | Mean | StdDev |\n|---|--:|--:|\n| A | {cells} |");
        assert_gives(DOTNET, &text, expected);
    }
    let csv = "Method;Job;Mean [ns];Allocated [KB]\nA;DefaultJob;1.234,5;1,5";
    assert_gives(DOTNET, csv, "A/time=0.0000012345[s] | A/bytes=1536[B]");
}

#[test]
fn benchmarkdotnets_cases_are_told_apart() {
    for (rows, expected) in [
        (
            "Type,Method,Mean\nA,M,1 s\nB,M,2 s",
            "A.M/time=1[s] | B.M/time=2[s]",
        ),
        (
            "Method,Job,LaunchCount,Mean\nM,Long,3,1 s\nM,Short,1,2 s",
            "M/Job=Long/time=1[s]",
        ),
        (
            "Method,Job,Server,Mean\nM,Job-ABCDEF,True,1 s\nM,Job-GHIJKL,False,2 s",
            "M/Server=True/time=1[s]",
        ),
        (
            "Method,Job,Server,WarmupCount,Server,Max,b,Mean\nM,Dry,False,1,db,9,?,1 s",
            "M/Max=9/Server=db/time=1[s] | no */max",
        ),
        (
            "Method,Mean\nM,1 s\nMethod,Mean\nM,2 s",
            "M #1/time=1[s] | M #2/time=2[s]",
        ),
        ("Method,x,Mean\nM,Item,1 s\nM,Item,2 s", "!one name"),
        (
            " Method | x | Mean |\n M | a\\|b | 1 s |",
            "M/x=a|b/time=1[s]",
        ),
    ] {
        assert_gives(DOTNET, rows, expected);
    }
}

#[test]
fn benchmarkdotnets_export_after_its_log_is_not_another_result() {
    let log = fixture("benchmarkdotnet.txt");
    let both = parse(DOTNET, log.clone() + &fixture("benchmarkdotnet.csv"), true);
    assert_eq!(both.metrics, parse(DOTNET, log, true).metrics);
}

#[test]
fn a_benchmark_without_statistics_fails_benchmarkdotnets_json() {
    let json = r#"{"Benchmarks": [{"DisplayInfo": "A.B: Dry", "Statistics": null}]}"#;
    assert_gives(DOTNET, json, "!no result");
}
