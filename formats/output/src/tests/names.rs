//! Things that share a name stay apart, and a zero that is no measurement is left out.

use benchfold_events::Better;
use serde_json::json;

use super::tools::{fixture, mismatch, parse, parser_of};
use super::*;

#[track_caller]
fn gives(parser: &str, text: impl ToString, expected: &str) {
    let text = text.to_string();
    assert_eq!(mismatch(&text, &parse(parser, &text, true), expected), None);
}

fn saved(parser: &str, text: impl ToString) -> Vec<ParsedMetric> {
    read_saved_output(&parser_of(parser), text.to_string().as_bytes()).unwrap()
}

/// The output of a package whose benchmarks take 1 s, 2 s and so on.
fn go(package: &str, names: &str) -> String {
    let line =
        |(name, seconds): (&str, u64)| format!("Benchmark{name} 1 {seconds}000000000 ns/op\n");
    let lines: String = names.split(' ').zip(1..).map(line).collect();
    format!("goos: linux\npkg: {package}\n{lines}PASS\n")
}

#[test]
fn go_names_lose_only_the_number_of_processors() {
    for (names, expected) in [
        (
            "A-8 A/n-64-8",
            "BenchmarkA/time=1[s] | BenchmarkA/n-64/time=2[s]",
        ),
        (
            "A-384 B/n-384",
            "BenchmarkA/time=1[s] | BenchmarkB/n/time=2[s]",
        ),
        ("A/n-1024", "BenchmarkA/n-1024/time=1[s]"),
        ("A/v-1", "BenchmarkA/v-1/time=1[s]"),
        ("A A-4", "BenchmarkA/time=1[s] | BenchmarkA-4/time=2[s]"),
    ] {
        gives("go-bench", go("p", names), expected);
    }
    let verbose =
        |announced| format!("BenchmarkA\nBenchmarkA/{announced}\nBenchmarkA/n-16 1 1 ns/op");
    gives(
        "go-bench",
        verbose("n-16"),
        "BenchmarkA/n-16/time=0.000000001[s]",
    );
    gives("go-bench", verbose("n"), "BenchmarkA/n/time=0.000000001[s]");
}

#[test]
fn go_packages_and_units_stay_apart() {
    gives(
        "go-bench",
        go("x/a", "Same-2") + &go("x/b", "Own-2 Same-2"),
        "x/a.BenchmarkSame/time=1[s] | BenchmarkOwn/time=1[s] | x/b.BenchmarkSame/time=2[s]",
    );
    gives(
        "go-bench",
        "BenchmarkA 1 1 ns/op 7 bytes NaN x/op 3 B/op 2 GFLOP/s",
        "BenchmarkA/time=0.000000001[s] | BenchmarkA/counter/bytes=7[B] | BenchmarkA/bytes=3[B] | \
         BenchmarkA/GFLOP/s=2000000000[1/s]",
    );
    let text = "Unit a/op better=higher\nBenchmarkA 1 1 ns/op 2 a/op 3 b/s 4 Posts/s\nUnit b/s assume=exact better=lower";
    let directions = parse("go-bench", text, true)
        .metrics
        .into_iter()
        .map(|it| it.better);
    assert!(
        directions.eq([Better::Lower, Better::Higher, Better::Lower, Better::Higher].map(Some))
    );
}

#[test]
fn go_numbers_that_have_lost_their_name_are_not_passed_over() {
    let read = |name| {
        let text = format!("goos: linux\nBenchmarkA 1 1 ns/op\n{name}   100\t 2 ns/op\nPASS\n");
        parse("go-bench", text, true)
    };
    assert_eq!(read("BenchmarkB \tchatter\n").metrics.len(), 2);
    assert!(read("").no_result.unwrap().contains("name is missing"));
}

#[test]
fn a_package_whose_start_was_rotated_away_is_not_passed_over() {
    let text = go("a", "A B") + &go("b", "C");
    let output = parse("go-bench", &text[text.find("BenchmarkB").unwrap()..], false);
    assert_eq!(
        mismatch("rotated", &output, "!some cases may be lost"),
        None
    );
}

/// The names of each side, less `Benchmark` and `/time`, and the notes.
fn aligned(sides: &[&[String]]) -> (String, String) {
    let file = |text: &String| ("file".to_owned(), saved("go-bench", text));
    let mut sides = Vec::from_iter(sides.iter().map(|side| side.iter().map(file).collect()));
    let notes = align_outputs(&mut sides).join("; ");
    let names = |side: &Vec<SavedOutput>| {
        let names = side.iter().flat_map(|it| &it.1).map(|it| &*it.metric.name);
        Vec::from_iter(names).join(" ")
    };
    let names = Vec::from_iter(sides.iter().map(names)).join(" vs ");
    (names.replace("Benchmark", "").replace("/time", ""), notes)
}

#[test]
fn a_go_benchmark_has_one_name_in_all_files() {
    for (base, head, expected, note) in [
        ("A/n-64", "A/n-64 A/n-128", "A/n-64 vs A/n-64 A/n-128", ""),
        ("A A-4", "A-4", "A A-4 vs A-4", ""),
        ("A/n-64", "A/n-64-8", "A/n-64 vs A/n-64", "from `1` to `8`"),
        (
            "A/a-8 A/a-8-8",
            "A/a-4 A/a-8-4",
            "A/a A/a-8 vs A/a A/a-8",
            "from `8` to `4`",
        ),
        ("A-8", "A-8", "A vs A", ""),
    ] {
        let (names, notes) = aligned(&[&[go("p", base)], &[go("p", head)]]);
        assert_eq!(names, expected);
        assert!(
            notes.contains(note) && notes.is_empty() == note.is_empty(),
            "{notes}"
        );
    }
    let [a, b] = [go("a", "X-2"), go("b", "X-2")];
    let names = |sides: &[&[String]]| aligned(sides).0;
    let both = [a.clone(), b.clone()];
    assert_eq!(names(&[&both[..1], &[b + &a]]), "a.X vs b.X a.X");
    assert_eq!(names(&[&both, &both[..1]]), "a.X b.X vs a.X");
    assert!(
        aligned(&[&both[..1], &both[1..]])
            .1
            .contains("from `a` to `b`")
    );
}

#[test]
fn earlier_runs_are_pooled_with_a_word() {
    let twice = saved("wrk", fixture("wrk.txt").repeat(2));
    let mut sides = [vec![("out".to_owned(), twice)]];
    assert!(align_outputs(&mut sides)[0].starts_with("out holds several runs"));
    assert!(sides[0][0].1.iter().all(|it| it.samples.len() == 2));
}

#[test]
fn google_benchmarks_aggregates_are_told_from_benchmarks() {
    let table = |rows: &str| {
        let row = |row: &str| {
            let [name, time, count] = Vec::from_iter(row.split(' '))[..] else {
                panic!("{row}")
            };
            format!("{name} {time} s {time} s {count} 4096\n")
        };
        let rows: String = rows.split(", ").map(row).collect();
        format!("Benchmark Time CPU Iterations UserCounters...\n{rows}")
    };
    for (rows, expected) in [
        (
            "a 1 9, b 5 9, a 3 9, a_mean 2 2, a_stddev 1 2, a_max 3 2",
            "a/time=2[s] | no a_* | no */User*",
        ),
        (
            "a_stddev 1 2, a_mean 2 2, a_b 7 900",
            "a/time=2[s] | a_b/time=7[s]",
        ),
        (
            "roll 1 9, roll_mean 2 9, roll_median 3 9",
            "roll/time=1[s] | roll_mean/time=2[s] | roll_median/time=3[s]",
        ),
        ("a_mean 2 5, b_mean 3 5", "a/time=2[s] | b/time=3[s]"),
    ] {
        gives("google-benchmark", table(rows), expected);
    }
    let row = |family, time| json!({"name": "a", "family_index": family, "real_time": time, "cpu_time": 1, "time_unit": "s"});
    let twins = json!({"benchmarks": [row(0, 1), row(4, 5)]});
    gives("google-benchmark", twins, "a #1/time=1[s] | a #2/time=5[s]");
    let labelled = "name,iterations,real_time,cpu_time,time_unit,label\n\"a\",9,1,1,s,\"64\"";
    gives("google-benchmark", labelled, "a/time=1[s] | no a/label");
}

#[test]
fn jmh_entries_of_one_name_are_never_added_up() {
    let entry = |score: f64, key: &str, value: &str| {
        let metric = json!({"score": score, "scoreUnit": "ops/s"});
        let mut entry = json!({"benchmark": "p.C.m", "mode": "thrpt", "primaryMetric": metric});
        entry[key] = json!(value);
        entry
    };
    for (key, [one, other], expected) in [
        (
            "threads",
            ["1", "4"],
            "C.m/threads=1/rate=1[1/s] | C.m/threads=4/rate=2[1/s]",
        ),
        (
            "benchmark",
            ["a.C.m", "b.C.m"],
            "a.C.m/rate=1[1/s] | b.C.m/rate=2[1/s]",
        ),
        (
            "jdkVersion",
            ["17", "21"],
            "C.m/jdkVersion=17/rate=1[1/s] | C.m/jdkVersion=21/rate=2[1/s]",
        ),
        (
            "forks",
            ["1", "2"],
            "C.m/rate=2[1/s] | run1/C.m/rate=1[1/s]",
        ),
        ("mode", ["thrpt", "avgt"], "!no known mode"),
    ] {
        gives(
            "jmh",
            json!([entry(1.0, key, one), entry(2.0, key, other)]),
            expected,
        );
    }
    gives(
        "jmh",
        "job: C.m thrpt 5 1.0 ops/s",
        "!does not fit the heading",
    );
}

#[test]
fn each_fork_of_jmh_is_a_sample() {
    assert_eq!(
        saved("jmh", fixture("jmh-forks.txt"))[1].samples,
        [2.1e-8, 2.5e-8]
    );
    let gc = |unit| json!({"score": 2, "scoreUnit": unit, "rawData": [[1], [3]]});
    let sampled = json!([{
        "benchmark": "C.m",
        "mode": "sample",
        "primaryMetric": {"score": 3, "scoreUnit": "s/op", "rawDataHistogram": [[[[1, 3], [5, 1]]], [[[4, 4]]]]},
        "secondaryMetrics": {"gc.alloc.rate": gc("MB/sec"), "gc.alloc.rate.norm": gc("B/op")},
    }]);
    let all = saved("jmh", sampled).into_iter();
    let all = Vec::from_iter(all.map(|it| (it.samples, it.is_summary)));
    let expected = [
        (vec![2.0, 4.0], false),
        (vec![2097152.0], true),
        (vec![1.0, 3.0], false),
    ];
    assert_eq!(all, expected);
}

#[test]
fn commands_keep_their_own_times_however_alike_they_are() {
    let results = |commands: [&str; 2]| {
        let result = |(command, mean)| json!({"command": command, "mean": mean});
        json!({"results": Vec::from_iter(commands.into_iter().zip(1..).map(result))})
    };
    gives(
        "hyperfine",
        results(["a", "a"]),
        "a #1/time=1[s] | a #2/time=2[s]",
    );
    let long = ["1", "2"].map(|middle| format!("{0}{middle}{0}", "é".repeat(150)));
    let metrics = parse("hyperfine", results([&long[0], &long[1]]).to_string(), true).metrics;
    assert_eq!(
        Vec::from_iter(metrics.iter().map(|it| it.value)),
        [1.0, 2.0]
    );
    assert!(metrics.iter().all(|it| glob_matches("é*é/time", &it.name)));
}

#[test]
fn executables_and_tests_of_one_output_stay_apart() {
    let bench = |name, time| {
        format!(
            "Running benches/{name}.rs (deps/{name}-0123456789abcdef)\nparse time: [{time} s {time} s {time} s]\n"
        )
    };
    gives(
        "criterion",
        bench("a", 1) + &bench("b", 2),
        "a.parse/time=1[s] | b.parse/time=2[s]",
    );
    let osu = |name, time| format!("# OSU MPI {name} Test v7.3\n# Size Latency(s)\n8 {time}\n");
    gives(
        "osu",
        osu("Latency", 1) + &osu("Gather Latency", 2),
        "8/test=Latency/latency=1[s] | 8/test=Gather Latency/latency=2[s]",
    );
    let cycles = fixture("criterion.json").replace("\"ns\"", "\"cycles\"");
    gives(
        "criterion",
        cycles,
        "sort/small/time=1100[cycles] | no */rate",
    );
}

#[test]
fn the_mean_latency_of_fios_clones_is_that_of_all_their_requests() {
    let job = |bytes, seconds: f64| {
        let latency = json!({"mean": seconds * 1e9, "max": 9e9});
        json!({"jobname": "a", "read": {"io_bytes": bytes, "iops": 2, "lat_ns": latency}})
    };
    let report = json!({"fio version": "3", "jobs": [job(3, 1.0), job(1, 3.0)]});
    gives("fio", report, "a/read/iops=4[1/s] | a/read/latency=1.5[s]");
    let text = fixture("fio-jobs.txt").replace("2048KiB/6msec", "6144KiB/6msec");
    gives(
        "fio",
        text,
        "a/read/iops=21300[1/s] | b/write/latency=0.0000140848225[s]",
    );
}

#[test]
fn interleaved_containers_give_no_result() {
    let text = fixture("wrk.txt");
    let from = |container| {
        text.lines()
            .map(move |line| format!("load-{container}  | {line}\n"))
    };
    let in_turn = String::from_iter(from(1).chain(from(2)));
    gives("wrk", in_turn, "rps=123.71[1/s] | run1/rps=123.71[1/s]");
    let together = String::from_iter(from(1).zip(from(2)).map(|(one, other)| one + &other));
    gives("wrk", together, "!interleaved");
}

#[test]
fn a_latency_that_was_not_recorded_is_not_zero() {
    let sysbench = |[min, avg, max]: [f64; 3]| {
        format!(
            "total time: 1s\ntotal number of events: 5\nLatency (ms):\nmin: {min}\navg: {avg}\n\
             max: {max}\n95th percentile: 0.00"
        )
    };
    gives(
        "sysbench",
        sysbench([0.3, 0.4, 90.0]),
        "eps=5[1/s] | no p95",
    );
    gives(
        "sysbench",
        sysbench([0.0, 0.4, 0.9]),
        "eps=5[1/s] | min=0[s] | no p95",
    );
    gives(
        "sysbench",
        sysbench([0.0, 0.0, 0.9]),
        "eps=5[1/s] | p95=0[s]",
    );
    let timed_out =
        "Latency 0.00us 0.00us 0.00us -nan%\n99% 0.00us\n3 requests in 1s\nRequests/sec: 3";
    gives(
        "wrk",
        timed_out,
        "rps=3[1/s] | no latency | no max | no p99",
    );
    let phase = "http_req_connecting...: avg=0s max=0s\n";
    gives(
        "k6",
        format!("{phase}http_reqs...: 2 1/s"),
        "http_reqs/rate=1[1/s] | http_req_connecting/max=0[s]",
    );
    gives(
        "k6",
        format!("{phase}http_reqs...: 0 0/s"),
        "http_reqs/rate=0[1/s] | no http_req_c*",
    );
}

#[test]
fn a_size_in_a_trend_of_k6_keeps_its_prefix() {
    gives(
        "k6",
        "body...: avg=1.5 kB max=2 MB",
        "body/mean=1500 | body/max=2000000",
    );
}

#[test]
fn a_threshold_of_k6_is_seen_without_standard_error() {
    let text = fixture("k6-empty.txt").replace("✓ 'max", "✗ 'max");
    gives("k6", text, "!a threshold was crossed");
}

#[test]
fn a_file_may_hold_more_metrics_than_a_step() {
    let names = Vec::from_iter((0..=Metric::MAX_PER_STEP).map(|it| format!("N{it}"))).join(" ");
    gives("go-bench", go("p", &names), "!more than 500 numbers");
    assert_eq!(saved("go-bench", go("p", &names)).len(), 501);
    let numbers = json!({"a": vec![1; 501]}).to_string();
    assert_eq!(
        read_saved_output(&json(), numbers.as_bytes())
            .unwrap()
            .len(),
        501
    );
}
