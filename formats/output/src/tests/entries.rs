//! Shuffling, repeating or prefixing a tool's entries never changes a value silently.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::tools::{fixtures, parse};
use super::*;

/// The parsers read through these.
const KNOWN_PREFIXES: [&str; 9] = [
    "[info] ",
    "load-1  | ",
    "app_k6_1 | 2026-01-02T03:04:05.5Z ",
    "2026-01-02T03:04:05.123456789Z stdout F ",
    "bench\tRun it\t2026-01-02T03:04:05.1234567Z ",
    "[2026-01-02T03:04:05.123Z] ",
    "03:04:05 ",
    "Jan  2 03:04:05 ",
    "#12 3.456 ",
];
const UNKNOWN_PREFIXES: [&str; 6] = ["job: ", "> ", "[7] ", "node3 ", "12 ", "[1,0]<stdout>:"];

/// An output is its start, its entries with a joint between them, and its end. In an entry,
/// `<name>` and `<kind>` together tell it from the others, and `<value>` is in base units.
struct Form {
    parser: &'static str,
    frame: [&'static str; 3],
    entry: &'static str,
}

const fn form(parser: &'static str, frame: [&'static str; 3], entry: &'static str) -> Form {
    Form {
        parser,
        frame,
        entry,
    }
}

const LINES: [&str; 3] = ["", "\n", ""];
const LIST: [&str; 3] = ["[\n", ",\n", "\n]"];

const FORMS: [Form; 22] = [
    form(
        "criterion",
        LINES,
        "Running a (deps/k<kind>-0123456789abcdef)\n<name> time: [1 ns <value> s 9 h]",
    ),
    form(
        "criterion",
        LINES,
        "a long <name> <kind>\n                        time:   [1 ns <value> s 9 h]",
    ),
    form(
        "criterion",
        LINES,
        "test <name>::k<kind> ... bench: <value> s/iter (+/- 1)",
    ),
    form(
        "fio",
        [
            "Starting 4 processes\n",
            "\n",
            "\nRun status group 0 (all jobs):",
        ],
        "<name><kind>: (groupid=0, jobs=1): err= 0: pid=<value>: Mon\n  read: IOPS=<value>, BW=1MiB/s (1MB/s)",
    ),
    form(
        "fio",
        ["{\"fio version\": \"3\", \"jobs\": [\n", ",\n", "]}"],
        r#"{"jobname": "<name><kind>", "groupid": 0, "read": {"io_bytes": 1, "iops": <value>}}"#,
    ),
    form(
        "go-bench",
        LINES,
        "pkg: k<kind>\nBenchmark/<name>-8 10 <value>000000000 ns/op",
    ),
    form(
        "go-bench",
        LINES,
        "Benchmark_<name>/n-<kind> 10 <value>000000000 ns/op",
    ),
    form(
        "google-benchmark",
        ["Benchmark Time CPU Iterations\n", "\n", ""],
        "<name>/<kind> <value> s 1 ns 900\n<name>/<kind>_mean <value> s 1 ns 2\n<name>/<kind>_stddev 0 s 0 ns 2",
    ),
    form(
        "google-benchmark",
        ["name,iterations,real_time,cpu_time,time_unit\n", "\n", ""],
        r#""<name>/<kind>",900,<value>,1,s"#,
    ),
    form(
        "google-benchmark",
        ["{\"benchmarks\": [\n", ",\n", "]}"],
        r#"{"name": "<name>/<kind>", "real_time": <value>, "cpu_time": 1, "time_unit": "s"}"#,
    ),
    form(
        "hyperfine",
        LINES,
        "Benchmark 2<kind>: <name> (n = <kind>)\n  Time (abs ≡): <value> s [User: 1 ms, System: 1 ms]",
    ),
    form(
        "hyperfine",
        ["{\"results\": [\n", ",\n", "]}"],
        r#"{"command": "<name>", "mean": <value>, "parameters": {"n": "<kind>"}}"#,
    ),
    form(
        "jmh",
        ["Benchmark  Mode  Cnt  Score  Error  Units\n", "\n", ""],
        "k<kind>.C.<name>  thrpt  5  <value>.000 ± 0.1  ops/s",
    ),
    form(
        "jmh",
        ["Benchmark,Mode,Threads,Score,Unit\n", "\n", ""],
        "p.C.<name>,thrpt,<kind>,<value>.000000,ops/s",
    ),
    form(
        "jmh",
        LIST,
        r#"{"benchmark": "p.C.<name>", "mode": "thrpt", "threads": <kind>, "primaryMetric": {"score": <value>, "scoreUnit": "ops/s"}}"#,
    ),
    form(
        "json",
        LIST,
        r#"{"name": "<name> <kind>", "value": <value>}"#,
    ),
    form(
        "k6",
        LINES,
        "<name>...: avg=1ms\n  { n:<kind> }...: avg=<value>s",
    ),
    form(
        "k6",
        [
            "{\"metadata\": {\"k6Version\": \"1\"}, \"results\": {\"metrics\": [\n",
            ",\n",
            "]}}",
        ],
        r#"{"name": "<name>{n:<kind>}", "type": "counter", "values": {"count": <value>}}"#,
    ),
    form(
        "osu",
        LINES,
        "# OSU MPI <name> Test v7\n# Size Latency(s)\n<kind> <value>",
    ),
    form(
        "redis-benchmark",
        LINES,
        "<name>_<kind>: <value>.00 requests per second",
    ),
    form(
        "redis-benchmark",
        ["\"test\",\"rps\"\n", "\n", ""],
        r#""<name>_<kind>","<value>.00""#,
    ),
    form(
        "stress-ng",
        ["stressor bogo ops\n", "\n", ""],
        "stress-ng: metrc: [7] <name>-<kind> 1 1.00 1.00 1.00 <value>.00 1.00",
    ),
];

impl Form {
    /// Each entry is a number below 9, which gives its name, and has the value at that index.
    fn write(&self, entries: &[usize], values: &[u32]) -> String {
        let entry = |&number: &usize| {
            self.entry
                .replace("<name>", ["get", "get_all", "put"][number % 3])
                .replace("<kind>", ["2", "8", "64"][number / 3])
                .replace("<value>", &values[number].to_string())
        };
        let [start, joint, end] = self.frame;
        format!(
            "{start}{}{end}\n",
            Vec::from_iter(entries.iter().map(entry)).join(joint)
        )
    }

    fn values(&self, text: &str) -> BTreeMap<String, f64> {
        let output = match self.parser {
            "json" => read(&json(), text.as_bytes(), true),
            parser => parse(parser, text, true),
        };
        let last = output
            .metrics
            .into_iter()
            .filter(|it| !it.name.starts_with("run"));
        last.map(|it| (it.name, it.value)).collect()
    }
}

fn prefixed(prefix: &str, text: &str) -> String {
    text.lines()
        .map(|line| format!("{prefix}{line}\n"))
        .collect()
}

/// Some of the nine entries, and the same again in another order, with repeats.
fn entries() -> impl Strategy<Value = (Vec<usize>, Vec<usize>, Vec<usize>)> {
    let some = prop::sample::subsequence(Vec::from_iter(0..9), 1..=9);
    some.prop_flat_map(|some| {
        let more = prop::collection::vec(prop::sample::select(some.clone()), 1..4);
        let all = some.clone();
        let repeated =
            more.prop_flat_map(move |more| Just([all.clone(), more].concat()).prop_shuffle());
        (Just(some.clone()), Just(some).prop_shuffle(), repeated)
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_value_changes_silently(
        (plain, shuffled, repeated) in entries(),
        values in prop::sample::subsequence(Vec::from_iter(100..1000_u32), 9).prop_shuffle(),
        known in prop::sample::select(&KNOWN_PREFIXES[..]),
        unknown in prop::sample::select(&UNKNOWN_PREFIXES[..]),
    ) {
        for form in &FORMS {
            let text = form.write(&plain, &values);
            let clean = form.values(&text);
            let measured = |all: &BTreeMap<String, f64>| {
                let whole = all.values().filter(|it| (100.0..1000.0).contains(*it));
                BTreeSet::from_iter(whole.map(|it| it.to_string()))
            };
            let written = BTreeSet::from_iter(plain.iter().map(|it| values[*it].to_string()));
            prop_assert_eq!(&measured(&clean), &written, "{}", text);

            let text = prefixed(known, &form.write(&shuffled, &values));
            prop_assert_eq!(&form.values(&text), &clean, "{}", text);

            // A JSON list in which a name comes twice goes by index, which shows.
            let text = form.write(&repeated, &values);
            let again = form.values(&text);
            prop_assert!(again == clean || form.parser == "json", "{}\n{:?}", text, again);
            prop_assert_eq!(&measured(&again), &written, "{}", text);

            let text = prefixed(unknown, &form.write(&plain, &values));
            let garbled = form.values(&text);
            prop_assert!(garbled.is_empty() || measured(&garbled) == written, "{}\n{:?}", text, garbled);
        }
    }
}

#[test]
fn a_prefix_changes_no_value_of_a_whole_output() {
    let values = |output: Output| Vec::from_iter(output.metrics.iter().map(|it| it.value));
    for (name, text) in fixtures() {
        let clean = parse(&name, &text, true);
        for prefix in KNOWN_PREFIXES {
            let output = parse(&name, prefixed(prefix, &text), true);
            assert_eq!(output.metrics, clean.metrics, "{name} behind `{prefix}`");
        }
        let clean = values(clean);
        for prefix in UNKNOWN_PREFIXES {
            let garbled = values(parse(&name, prefixed(prefix, &text), true));
            let is_right = garbled.iter().all(|it| clean.contains(it));
            assert!(is_right, "{name} behind `{prefix}`: {garbled:?}");
        }
    }
}
