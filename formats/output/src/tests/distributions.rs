//! The histograms behind percentiles.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use benchfold_events::Histogram;
use flate2::{Compression, write::ZlibEncoder};
use itertools::Itertools;
use serde_json::json;

use super::tools::{fixture, mismatch, parse, parser_of};
use super::*;

macro_rules! sample {
    ($name:literal) => {
        include_str!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/fixtures/distributions/",
            $name
        ))
    };
}

// After the macro, which it uses.
mod merging;

#[track_caller]
fn check(output: &Output, expected: &str) {
    assert_eq!(mismatch("", output, expected), None);
}

fn value(output: &Output, name: &str) -> f64 {
    let metric = output.metrics.iter().find(|it| it.name == name);
    metric.expect(name).value
}

#[track_caller]
fn assert_near(found: f64, exact: f64, tolerance: f64) {
    assert!(
        (found / exact - 1.0).abs() <= tolerance,
        "{found}, not {exact}"
    );
}

/// The histogram of which the metric `name` is a percentile or the mean.
fn histogram_of<'a>(output: &'a Output, name: &str) -> Option<&'a Histogram> {
    let index = output.metrics.iter().position(|it| it.name == name)?;
    let found = output
        .distributions
        .iter()
        .find(|it| it.mean == Some(index) || it.percentiles.iter().any(|it| it.0 == index));
    found.map(|it| &it.histogram)
}

fn count_of(output: &Output, name: &str) -> Option<u64> {
    histogram_of(output, name).map(Histogram::count)
}

#[test]
fn fio_jobs_of_one_name_give_the_percentiles_of_all_their_bins() {
    let text = sample!("fio-bins.json");
    let output = parse("fio", text, true);
    // The jobs' own medians are 700 and 6048 ns.
    assert_near(value(&output, "a/read/p50"), 724e-9, 0.002);
    assert_eq!(count_of(&output, "a/read/p99"), Some(68));
    assert_eq!(count_of(&output, "a/read/latency"), Some(68));

    let partly = parse("fio", text.replacen("\"bins\"", "\"other\"", 1), true);
    assert_eq!(
        (value(&partly, "a/read/p50"), partly.distributions.len()),
        (6048e-9, 0)
    );

    let apart = parse(
        "fio",
        text.replacen("\"jobname\" : \"a", "\"jobname\" : \"b", 1),
        true,
    );
    assert_eq!(
        (value(&apart, "b/read/p50"), count_of(&apart, "b/read/p50")),
        (700e-9, Some(64))
    );
}

#[test]
fn fio_bins_are_of_the_latency_that_the_percentiles_are_of() {
    let ranked =
        |ns: u32| json!({"max": ns, "percentile": {"50.0": ns}, "bins": {ns.to_string(): 3}});
    let read = json!({"io_bytes": 1, "iops": 1, "clat_ns": ranked(10), "lat_ns": ranked(20)});
    let report = json!({"fio version": "3", "jobs": [{"jobname": "a", "read": read}]});
    let output = parse("fio", report.to_string(), true);
    assert_eq!(
        histogram_of(&output, "a/read/p50")
            .unwrap()
            .percentile(50.0),
        Some(20e-9)
    );
}

#[test]
fn an_interval_log_gives_what_its_writer_computes() {
    let text = sample!("hdr-histogram.hlog");
    let output = read(&parser_of("hdr-histogram"), text.as_bytes(), true);
    for (name, nanoseconds, tolerance) in [
        ("latency", 2_502_812.0, 0.0001),
        ("p50", 1_216_703.0, 0.003),
        ("p99", 20_438_015.0, 0.003),
        ("max", 77_758_463.0, 0.001),
        ("write/latency", 9_663_674.0, 0.0001),
        ("write/p99", 65_535_999.0, 0.006),
    ] {
        assert_near(value(&output, name), nanoseconds / 1e9, tolerance);
    }
    assert_eq!(
        ["p99", "write/p99"].map(|it| count_of(&output, it)),
        [Some(6200), Some(600)]
    );
    let micros = parse("hdr-histogram", format!("#[Unit: us]\n{text}"), true);
    assert_near(value(&micros, "max"), value(&output, "max") * 1000.0, 1e-9);
    let catalog = metric_catalog([&parser_of("hdr-histogram")]);
    assert!(
        output
            .metrics
            .iter()
            .all(|it| catalog.check(&it.name).is_ok())
    );
    check(&parse("hdr-histogram", text, false), "!incomplete");
}

/// An interval whose values start at 1, with `counts` in their encoded form.
fn interval(digits: u32, counts: &[u8]) -> String {
    let words = [
        0x1c84_9313,
        counts.len() as u32,
        0,
        digits,
        0,
        1,
        !0 >> 1,
        !0,
        0,
        0,
    ];
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder
        .write_all(words.map(u32::to_be_bytes).as_flattened())
        .unwrap();
    encoder.write_all(counts).unwrap();
    let packed = encoder.finish().unwrap();
    let head = [0x1c84_9314, packed.len() as u32].map(u32::to_be_bytes);
    format!(
        "0.0,1.0,0.0,{}\n",
        BASE64_STANDARD.encode([head.as_flattened(), &packed].concat())
    )
}

#[test]
fn a_log_that_cannot_be_read_says_why() {
    let good = interval(3, &[9, 4]);
    check(
        &parse("hdr-histogram", &good, true),
        "latency=0.000000005[s] | count=2",
    );
    for (text, expected) in [
        (format!("{good}{}", &good[..good.len() - 9]), "!cut off"),
        (interval(3, &vec![0; 5 << 20]), "!too large"),
        (interval(u32::MAX, &[2]), "!broken"),
        (interval(3, &[0xff; 27]), "!broken"),
        (interval(0, &[0xff, 0x7f, 2]), "!broken"),
        (interval(3, &[]), "!looked for"),
        (good.replace("HISTF", "HISTI"), "!V2"),
        (format!("#[Unit: kB]\n{good}"), "!unit of time"),
        (
            (0..3000).map(|it| format!("Tag={it},{good}")).collect(),
            "!too large",
        ),
        (
            "  Value  Percentile TotalCount 1/(1-Percentile)".to_owned(),
            "!.hlog",
        ),
    ] {
        check(&parse("hdr-histogram", text, true), expected);
    }
}

#[test]
fn k6_points_alone_give_the_summarys_metrics() {
    let summary = parse("k6", sample!("k6-summary.json"), true);
    let points = read(&parser_of("k6"), sample!("k6-points.json").as_bytes(), true);
    for Metric {
        name, value: exact, ..
    } in &summary.metrics
    {
        // k6 interpolates percentiles, and its export has a script's own times in milliseconds.
        if !name.contains("/p") && !name.starts_with("wait") && *exact != 0.0 {
            let tolerance = if name.ends_with("/rate") { 0.01 } else { 1e-9 };
            assert_near(value(&points, name), *exact, tolerance);
        }
    }
    assert_eq!(value(&points, "wait/mean"), 0.0065);
    assert_eq!(
        count_of(&points, "http_req_duration{status:200}/p99.9"),
        Some(3)
    );

    let csv = parse("k6", sample!("k6-points.csv"), true);
    check(
        &csv,
        "http_reqs/count=4 | no http_reqs/rate | no wait/* | checks/rate=0.75",
    );
    for metric in csv.metrics {
        assert!(
            (metric.value - value(&points, &metric.name)).abs() < 1e-9,
            "{metric:?}"
        );
    }
}

#[test]
fn k6_points_add_histograms_to_a_summary_whose_values_stand() {
    let (json, csv) = (sample!("k6-points.json"), sample!("k6-points.csv"));
    for (summary, longest_wait) in [
        (sample!("k6-summary.txt"), 0.008),
        (sample!("k6-summary.json"), 8.0),
    ] {
        let alone = parse("k6", summary, true);
        for both in [
            [json, summary],
            [summary, json],
            [csv, summary],
            [summary, csv],
        ] {
            let output = parse("k6", both.join("\n"), true);
            assert!(alone.metrics.iter().all(|it| output.metrics.contains(it)));
            assert_eq!(value(&output, "http_req_duration/p99"), 0.020623672);
            assert_eq!(value(&output, "wait/p99"), longest_wait);
            assert_eq!(count_of(&output, "size/mean"), Some(4));
            assert_eq!(
                count_of(&output, "http_req_duration{expected_response:true}/p95"),
                Some(3)
            );
        }
        let first_lines = json.lines().take(40).join("\n");
        for points in [&first_lines, &json.repeat(2), &json[..json.len() - 9]] {
            let output = parse("k6", format!("{points}\n{summary}"), true);
            assert_eq!(
                (&output.metrics, output.distributions.len()),
                (&alone.metrics, 0)
            );
        }
    }
    let crossed = sample!("k6-summary.txt").replacen("✓ '", "✗ '", 1) + json;
    let output = parse("k6", crossed, true);
    check(&output, "!threshold");
    assert_eq!(count_of(&output, "http_req_duration/p95"), Some(4));
    check(&parse("k6", &json[..json.len() - 9], true), "!cut off");
    check(&parse("k6", json, false), "!incomplete");
}

#[test]
fn points_do_not_count_against_the_limit_of_values_but_their_metrics_do() {
    let rows = |name: fn(usize) -> String| {
        let rows = (0..=Limits::STEP.values).map(|it| format!("{},1700000000,1,\n", name(it)));
        parse(
            "k6",
            "metric_name,timestamp,metric_value,url\n".to_owned() + &String::from_iter(rows),
            true,
        )
    };
    check(&rows(|_| "http_reqs".into()), "http_reqs/count=100001");
    check(&rows(|it| format!("m{it}")), "!too many metrics");
}

#[test]
fn vegetas_four_forms_give_the_same_metrics() {
    let expected = "rps=6[1/s] | rate=12.5[1/s] | latency=0.02336[s] | p99=0.1[s] | min=0.0012[s] \
        | requests=5 | errors=2 | socket_errors=1 | http_errors=1 | bandwidth=16[B/s]";
    let reports = ["vegeta.txt", "vegeta.json"].map(fixture);
    for results in [
        sample!("vegeta-results.json"),
        sample!("vegeta-results.csv"),
    ] {
        let output = read(&parser_of("vegeta"), results.as_bytes(), true);
        check(&output, expected);
        assert_eq!(count_of(&output, "p99.9"), Some(5));
        for report in &reports {
            check(&parse("vegeta", report, true), expected);
            let both = parse("vegeta", format!("{results}{report}"), true);
            check(&both, &format!("{expected} | p50=0.0041[s] | p99.9=0.1[s]"));
            assert_eq!(count_of(&both, "latency"), Some(5));
            let other = parse("vegeta", format!("{report}{results}{results}"), true);
            assert_eq!(other.distributions, []);
        }
        check(
            &parse("vegeta", format!("{results}{}", &results[..28]), true),
            "!cut off",
        );
        check(
            &parse("vegeta", results.lines().nth(3).unwrap(), true),
            "!no response",
        );
    }
    check(
        &parse("vegeta", reports[0].replace("  500:1", ""), true),
        "!before the result",
    );
    let binary =
        b"\xff\x99\x7f\x03\x01\x01\x06Result\x01\xff\x80\0\x01\x0c\x01\x06Attack\x01\x0c\0";
    check(&parse("vegeta", binary, true), "!`vegeta encode`");
}

#[test]
fn json_may_hold_samples_or_a_histogram() {
    let text = r#"{"qps": 9, "old": {"samples": [7], "unit": 1}, "size": {"benchfold_samples": []},
        "get": {"benchfold_histogram": [[4, 99], [8, 1.0]], "unit": "ms", "errors": 2},
        "put": {"benchfold_samples": [10, 30]}}"#;
    let output = read(&json(), text.as_bytes(), true);
    check(
        &output,
        "get.mean=0.00404[s] | get.p99.9=0.008[s] | get.count=100 | get.errors=2 \
        | old.samples.0=7 | old.unit=1 | put.p50=10 | size.count=0 | no size.p* | no *benchfold*",
    );
    let combine = |name| {
        output
            .metrics
            .iter()
            .find(|it| it.name == name)
            .unwrap()
            .combine
    };
    assert_eq!(
        ["put.mean", "put.p99", "put.min", "put.max", "put.count"].map(combine),
        [
            Combine::Mean,
            Combine::Max,
            Combine::Min,
            Combine::Max,
            Combine::Sum
        ]
    );
    assert_eq!(
        ["get.p50", "put.mean"].map(|it| count_of(&output, it)),
        [Some(100), Some(2)]
    );

    let pick = |paths: serde_json::Value| {
        let results = serde_json::from_value(json!({"parser": "json", "paths": paths})).unwrap();
        let output = read(&results, text.as_bytes(), true);
        let catalog = metric_catalog([&results]);
        assert!(
            output
                .metrics
                .iter()
                .all(|it| catalog.check(&it.name).is_ok())
        );
        output
    };
    let picked = pick(
        json!([{"path": "put.*", "unit": "us"}, {"path": "get.p99.9", "name": "tail"},
        {"path": "get.mean"}]),
    );
    check(
        &picked,
        "put.mean=0.00002[s] | put.count=2 | tail=0.008[s] | no qps",
    );
    assert_eq!(
        (picked.distributions.len(), count_of(&picked, "tail")),
        (2, Some(100))
    );
    assert_eq!(
        histogram_of(&picked, "put.p50").unwrap().percentile(100.0),
        Some(30e-6)
    );
    check(
        &pick(json!([{"path": "get.p50", "unit": "B"}])),
        "!same thing",
    );
    check(&pick(json!([{"path": "size.p50"}])), "!empty");
    for bad in ["[[1, -1]]", "[[1, 0.5]]", "[[\"1\", 1]]", "[1]", "{}"] {
        assert!(outcome(&format!("{{\"benchfold_histogram\": {bad}}}"), true).contains("must be"));
    }
}

#[test]
fn distributions_past_their_limit_are_left_out_and_the_metrics_stay() {
    let samples = Vec::from_iter((0..3000).map(|it| 1.01_f64.powi(it)));
    let cases = (0..12).map(|it| (format!("op{it:02}"), json!({"benchfold_samples": samples})));
    let output = parse(
        "json",
        serde_json::Value::from_iter(cases).to_string(),
        true,
    );
    assert_eq!(output.metrics.len(), 12 * 9);
    assert_eq!(
        ["op00.p99", "op11.p99"].map(|it| count_of(&output, it)),
        [Some(3000), None]
    );
    assert!(serde_json::to_vec(&output.distributions).unwrap().len() <= 128 << 10);
}
