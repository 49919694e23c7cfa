//! The histograms behind percentiles, and how close their merged percentiles come to the exact ones.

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
        include_str!(concat!("../../fixtures/distributions/", $name))
    };
}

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

struct Random(u64);

impl Random {
    fn uniform(&mut self) -> f64 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        ((self.0 >> 11) as f64 + 0.5) / (1_u64 << 53) as f64
    }

    fn lognormal(&mut self, sigma: f64) -> f64 {
        let radius = (-2.0 * self.uniform().ln()).sqrt();
        (sigma * radius * (std::f64::consts::TAU * self.uniform()).cos()).exp()
    }

    /// The sorted latencies of four pods in nanoseconds, of which the first is slower.
    fn pods(&mut self, shape: Shape, slowdown: f64, requests: usize) -> [Vec<u64>; 4] {
        [slowdown, 1.0, 1.0, 1.0].map(|factor| {
            let requests = requests + (self.uniform() * requests as f64 / 2.0) as usize;
            let latencies = (0..requests).map(|_| (shape(self) * factor * 2e6) as u64);
            latencies.sorted_unstable().collect()
        })
    }
}

type Shape = fn(&mut Random) -> f64;

const SHAPES: [(&str, Shape); 4] = [
    ("log-normal", |it| it.lognormal(0.7)),
    ("exponential", |it| 0.3 - it.uniform().ln()),
    ("Pareto", |it| it.uniform().powf(-0.5)),
    ("two modes", |it| {
        it.lognormal(0.2) * if it.uniform() < 0.04 { 20.0 } else { 1.0 }
    }),
];
const PERCENTS: [f64; 5] = [50.0, 75.0, 90.0, 99.0, 99.9];

fn exact_percentile(sorted: &[u64], percent: f64) -> f64 {
    let rank = (sorted.len() as f64 * percent / 100.0 - 1e-6).ceil() as usize;
    sorted[rank - 1] as f64 / 1e9
}

/// Writes a pod's latencies as a tool would.
type Writer = fn(&[u64]) -> String;

fn merged(pods: &[Vec<u64>], parser: &str, metric: &str, write: Writer) -> Histogram {
    let mut all = Histogram::default();
    for pod in pods {
        all.merge(histogram_of(&parse(parser, write(pod), true), metric).expect(parser));
    }
    all
}

fn as_fio(latencies: &[u64]) -> String {
    let middle = |ns: &u64| {
        let shift = ns.ilog2() - 6;
        (ns >> shift << shift) + (1 << shift) / 2
    };
    let bins = latencies.iter().map(middle).dedup_with_count();
    let bins = serde_json::Value::from_iter(bins.map(|(count, ns)| (ns.to_string(), count)));
    let clat = json!({"percentile": {"99.0": 1}, "bins": bins});
    let read = json!({"io_bytes": 1, "iops": 1, "lat_ns": {}, "clat_ns": clat});
    json!({"fio version": "3", "jobs": [{"jobname": "a", "read": read}]}).to_string()
}

/// With two significant digits, the fewest that are usual.
fn as_interval_log(latencies: &[u64]) -> String {
    let index = |ns: &u64| {
        let shift = ns.ilog2() - 7;
        (u64::from(shift) << 7) + (ns >> shift)
    };
    let (mut bytes, mut next) = (Vec::new(), 0);
    for (count, index) in latencies.iter().map(index).dedup_with_count() {
        let skip = (index > next).then(|| (index - next) * 2 - 1);
        for number in skip.into_iter().chain([count as u64 * 2]) {
            bytes.extend([number as u8 | 0x80, (number >> 7) as u8]);
        }
        next = index + 1;
    }
    interval(2, &bytes)
}

#[test]
fn merged_percentiles_are_within_one_percent_of_the_exact_ones() {
    let tools: [(&str, &str, Writer); 5] = [
        ("fio", "a/read/p99", as_fio),
        ("hdr-histogram", "p99", as_interval_log),
        ("json", "p99", |all| {
            json!({"benchfold_samples": all, "unit": "ns"}).to_string()
        }),
        ("vegeta", "p99", |all| {
            all.iter()
                .map(|it| format!("1700000000000000000,200,{it},0,0,\n"))
                .collect()
        }),
        ("k6", "http_req_duration/p99", |all| {
            let row = |ns: &u64| format!("http_req_duration,1700000000,{},", *ns as f64 / 1e6);
            format!(
                "metric_name,timestamp,metric_value,url\n{}",
                all.iter().map(row).join("\n")
            )
        }),
    ];
    let (mut random, mut worst) = (Random(1), BTreeMap::<_, f64>::new());
    for ((_, shape), slowdown) in SHAPES.into_iter().cartesian_product([1.5, 10.0]) {
        let pods = random.pods(shape, slowdown, 800);
        let all = Vec::from_iter(pods.iter().flatten().copied().sorted_unstable());
        for (parser, metric, write) in tools {
            let histogram = merged(&pods, parser, metric, write);
            assert_eq!(histogram.count(), all.len() as u64);
            for percent in (1..1000)
                .step_by(7)
                .map(|it| f64::from(it) / 10.0)
                .chain(PERCENTS)
            {
                let ratio =
                    histogram.percentile(percent).unwrap() / exact_percentile(&all, percent);
                let worst = worst.entry(parser).or_default();
                *worst = worst.max((ratio - 1.0).abs());
            }
        }
    }
    println!("greatest errors: {worst:.4?}");
    assert!(worst.values().all(|it| *it < 0.01), "{worst:?}");
}

/// Five rows lead halfway to the slowest request, and so on.
fn as_wrk2(latencies: &[u64]) -> String {
    let total = latencies.len();
    let row = |rank: usize| {
        format!(
            "{:12.3} 0.000000 {rank:12} 1.00\n",
            latencies[rank - 1] as f64 / 1e6
        )
    };
    let slower = (0..100).map(|it| 0.5_f64.powi(it / 5) * (1.0 - f64::from(it % 5) / 10.0));
    let ranks = slower.map(|it| (((1.0 - it) * total as f64).ceil() as usize).max(1));
    let rows = String::from_iter(ranks.dedup().map(row));
    format!(
        "Latency Distribution (HdrHistogram - Recorded Latency)\n 99.000% 7.00ms\n{rows}\
         #[Max = 1.000, Total count = {total}]\nRequests/sec: 1\n"
    )
}

#[test]
fn wrk2s_spectrum_counts_only_if_it_is_corrected_and_entire() {
    let text = as_wrk2(&Vec::from_iter((1..=1000).map(|it| it * 1000)));
    let output = parse("wrk", &text, true);
    assert_eq!(
        (value(&output, "p99"), count_of(&output, "p99")),
        (0.007, Some(1000))
    );
    let uncorrected = as_wrk2(&[1000]).replace("Recorded", "Uncorrected");
    let both = parse("wrk", text.replace("Requests/sec: 1\n", &uncorrected), true);
    assert_eq!(both.distributions, output.distributions);
    for broken in [
        text.replace("= 1000", "= 1001"),
        text.replace("0.500", "0.100"),
    ] {
        assert_eq!(parse("wrk", broken, true).distributions, []);
    }
}

#[test]
fn merged_percentiles_of_wrk2_are_as_close_as_its_rows_allow() {
    let mut random = Random(2);
    for (name, shape) in SHAPES {
        let mut worst = [0.0_f64; 5];
        for slowdown in [1.5, 3.0, 10.0] {
            let pods = random.pods(shape, slowdown, 20_000);
            let all = Vec::from_iter(pods.iter().flatten().copied().sorted_unstable());
            let histogram = merged(&pods, "wrk", "p99", as_wrk2);
            for (worst, percent) in worst.iter_mut().zip(PERCENTS) {
                let found = histogram.percentile(percent).unwrap();
                let at = |factor: f64| exact_percentile(&all, 100.0 - (100.0 - percent) * factor);
                assert!(
                    (at(1.2) * 0.997..at(0.8) * 1.003).contains(&found),
                    "{name} p{percent}"
                );
                *worst = worst.max((found / at(1.0) - 1.0).abs() * 100.0);
            }
        }
        println!("{name}: greatest errors in percent at {PERCENTS:?}: {worst:.1?}");
        assert!(
            name == "two modes" || worst[2..4].iter().all(|it| *it < 1.0),
            "{name}"
        );
    }
}

#[test]
fn a_recorded_spectrum_of_wrk2_gives_the_percentiles_that_it_printed() {
    let Some(data) = skip::conformance_data() else {
        return;
    };
    let output = parse(
        "wrk",
        std::fs::read(data.join("tool-output/wrk2.txt")).unwrap(),
        true,
    );
    // At p99.9, wrk2 rounds to the request before the nearest rank.
    for percent in [50.0, 75.0, 90.0, 99.0] {
        let name = format!("p{percent}");
        let found = histogram_of(&output, &name).unwrap().percentile(percent);
        assert_near(found.unwrap(), value(&output, &name), 0.01);
    }
}
