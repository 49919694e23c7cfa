//! `benchfold parse`.

use serde_json::json;

use super::Sandbox;

const REDIS: &str = include_str!("../../formats/output/fixtures/recorded/redis-benchmark.csv");

#[test]
fn a_tools_output_becomes_metrics_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let windows = format!("\u{feff}{}", REDIS.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    let args = ["parse", "--parser", "redis-benchmark", "-", "-o", "json"];
    let first = json!({"name": "GET/rps", "value": 2114.17, "unit": "1/s", "better": "higher", "combine": "rate"});
    let saved: [Vec<u8>; 4] = [
        REDIS.into(),
        windows.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in saved {
        assert_eq!(
            sandbox.run_with_input(&args, bytes).exits(0).json()["metrics"][0],
            first
        );
    }
    sandbox
        .run_with_input(&args[..4], REDIS)
        .exits(0)
        .prints("GET/p99")
        .prints("191.0 µs");
}

#[test]
fn patterns_and_paths_are_options() {
    let sandbox = Sandbox::new();
    sandbox.write("out", "took 1,500\n{\"a\": [7]}");
    for (options, name, value) in [
        (["regex", "--pattern", r"took (?<time>\S+)"], "time", 1.5),
        (["json", "--path", "wait=a.0"], "wait", 0.007),
    ] {
        let args = [
            &["parse", "out", "-o", "json", "--unit", "ms", "--parser"][..],
            &options,
        ]
        .concat();
        let metrics = json!([{"name": name, "value": value, "unit": "s"}]);
        assert_eq!(sandbox.run(&args).exits(0).json()["metrics"], metrics);
    }
}

#[test]
fn no_result_gives_3_and_bad_usage_gives_2() {
    let sandbox = Sandbox::new();
    sandbox.write("out", "hello");
    let parse = |parser, file| sandbox.run(&["parse", "--parser", parser, file]);
    parse("wrk", "out")
        .exits(3)
        .says("out: NoResult: looked for wrk's report");
    parse("wrk", "missing").exits(2).says("missing");
    parse("iperf", "out")
        .exits(2)
        .says("did you mean `iperf3`?");
    parse("regex", "out").exits(2).says("--pattern");
}

#[test]
fn a_tools_json_of_a_million_tiny_lists_is_not_built() {
    let json = format!(
        r#"{{"results":[{}{{"command":"a","mean":1}}]}}"#,
        "[[0]],".repeat(250_000)
    );
    Sandbox::new()
        .run_with_input(&["parse", "--parser", "hyperfine", "-"], json)
        .exits(3)
        .says("limit of 500000 objects and lists");
}

#[test]
fn a_regression_does_not_hide_behind_a_tools_names_or_summaries() {
    let go = |package: &str, line: &str, level: u32| {
        let run = |extra: u32| {
            format!(
                "BenchmarkA-2 9 {}\n",
                line.replace('N', &(level + extra).to_string())
            )
        };
        format!("pkg: {package}\n{}", String::from_iter((0..4).map(run)))
    };
    let hyperfine = |code: u8| {
        let result =
            json!({"command": "a", "mean": 1, "times": [1, 1, 1, 1], "exit_codes": vec![code; 4]});
        json!({"results": [result]}).to_string()
    };
    let directed = format!("Unit hits/op better=higher\n{}", go("a", "N hits/op", 500));
    for (parser, base, head, regressed) in [
        (
            "go-bench",
            go("a", "N ns/op", 500),
            go("b", "N ns/op", 100) + &go("a", "N ns/op", 700),
            "a.BenchmarkA/time",
        ),
        (
            "go-bench",
            go("a", "N hits/op", 700),
            directed,
            "BenchmarkA/hits/op",
        ),
        ("hyperfine", hyperfine(0), hyperfine(1), "a/errors"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("base", base).write("head", head);
        let ran = sandbox.run(&["compare", "base", "head", "--parser", parser, "-o", "json"]);
        let answer = ran.exits(1).json();
        let mut all = answer["comparisons"].as_array().unwrap().iter();
        assert_eq!(
            all.find(|it| it["verdict"] == "Regression").unwrap()["name"],
            regressed
        );
    }
}

#[test]
fn a_metric_that_has_only_its_mean_does_not_pass_beside_repeated_ones() {
    let table = |hidden: u32| {
        format!(
            "Benchmark Time CPU Iterations\na 9 ns 9 ns 50\na 9 ns 9 ns 50\na 9 ns 9 ns 50\n\
             b_mean {hidden} ns {hidden} ns 5\nb_stddev 1 ns 1 ns 5"
        )
    };
    let sandbox = Sandbox::new();
    sandbox.write("base", table(100)).write("head", table(200));
    let ran = sandbox.run(&["compare", "base", "head", "--parser", "google-benchmark"]);
    ran.exits(4).prints("+100.0%");
}
