//! Every tool's parser, on the fixtures. A fixture's name starts with its parser's.

use std::fs;
use std::path::{Path, PathBuf};

use super::*;

/// A line for each fixture: its name, then `NAME=VALUE[UNIT]` for some metrics, the first first.
const EXPECTED: &str = include_str!("../../fixtures/expected.txt");

pub(super) fn parser_of(name: &str) -> Results {
    let parser = Parser::ALL
        .into_iter()
        .filter(|it| name.starts_with(&it.to_string()))
        .max_by_key(|it| it.to_string().len());
    Results {
        parser: Some(parser.expect(name)),
        ..Results::default()
    }
}

pub(super) fn fixtures() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
    let files = ["recorded", "written"]
        .iter()
        .flat_map(|it| fs::read_dir(root.join(it)).unwrap());
    let mut paths: Vec<PathBuf> = files.map(|file| file.unwrap().path()).collect();
    paths.sort();
    let name = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().to_owned();
    paths
        .iter()
        .map(|path| (name(path), fs::read_to_string(path).unwrap()))
        .collect()
}

pub(super) fn fixture(name: &str) -> String {
    fixtures().into_iter().find(|(it, _)| it == name).unwrap().1
}

pub(super) fn parse(name: &str, text: impl AsRef<[u8]>, whole: bool) -> Output {
    let mut reader = OutputReader::new(&parser_of(name));
    reader.feed(text.as_ref());
    reader.finish(whole)
}

/// What is wrong with `output`. `expected` is metrics between ` | `, of which `no PATTERN` must be
/// absent, or else `!` and words of the cause.
pub(super) fn mismatch(name: &str, output: &Output, expected: &str) -> Option<String> {
    let show = |it: &Metric| format!("{}={}[{}]", it.name, it.value, it.unit).replace("[]", "");
    let shown: Vec<_> = output.metrics.iter().map(show).collect();
    let fits = match expected.strip_prefix('!') {
        Some(cause) => output
            .no_result
            .as_ref()
            .is_some_and(|why| why.contains(cause)),
        None => {
            expected.split(" | ").next() == shown.first().map(String::as_str)
                && expected
                    .split(" | ")
                    .all(|it| match it.strip_prefix("no ") {
                        Some(absent) => !output
                            .metrics
                            .iter()
                            .any(|it| glob_matches(absent, &it.name)),
                        None => shown.iter().any(|found| found == it),
                    })
        }
    };
    (!fits).then(|| {
        format!(
            "{name}: wanted {expected}\n  got {} {:?}\n",
            shown.join(" | "),
            output.no_result
        )
    })
}

#[track_caller]
pub(super) fn assert_gives(name: &str, text: &str, expected: &str) {
    assert_eq!(mismatch(name, &parse(name, text, true), expected), None);
}

#[test]
fn every_fixture_gives_the_values_that_it_shows() {
    let expected: BTreeMap<_, _> = EXPECTED
        .lines()
        .filter_map(|line| line.split_once(' '))
        .collect();
    let fixtures = fixtures();
    let check = |(name, text): &(String, String)| {
        mismatch(name, &parse(name, text, true), expected[&**name])
    };
    let wrong: String = fixtures.iter().filter_map(check).collect();
    assert!(wrong.is_empty(), "{wrong}");
    assert_eq!(fixtures.len(), expected.len());
    for tool in &Parser::ALL[2..] {
        assert!(
            expected
                .keys()
                .any(|name| name.starts_with(&tool.to_string())),
            "{tool}"
        );
    }
}

#[test]
fn dirt_changes_no_metric() {
    let dirts: [fn(&str) -> String; 5] = [
        |line| format!("\x1b[1;32m{}\x1b[0m\n", line.replace(' ', "\x1b[m ")),
        |line| format!("{line}\r\n"),
        |line| format!("[pod/load-x/main] 2026-01-02T03:04:05.123456789Z {line}\n"),
        |line| format!("WARNING: 3 fans at 90% {{slow}}\n[warn] hot\n{line}\n"),
        |line| format!("2026-01-02T03:04:05+01:00 \x1b[2K\r{line}  \r\n"),
    ];
    for (name, text) in fixtures() {
        let clean = parse(&name, &text, true).metrics;
        for (number, dirt) in dirts.iter().enumerate() {
            let dirty: String = text.lines().map(dirt).collect();
            let output = read(
                &parser_of(&name),
                format!("\u{feff}{}", dirty.trim_end()).as_bytes(),
                true,
            );
            assert_eq!(
                output.metrics, clean,
                "{name}, dirt {number}: {:?}",
                output.no_result
            );
        }
    }
}

#[test]
fn another_tools_output_gives_no_result() {
    let fixtures = fixtures();
    for tool in Parser::ALL[2..].iter().map(Parser::to_string) {
        assert!(
            parse(&tool, "", true)
                .no_result
                .unwrap()
                .starts_with("looked for ")
        );
        for (name, text) in fixtures.iter().filter(|(name, _)| !name.starts_with(&tool)) {
            assert_eq!(parse(&tool, text, true).metrics, [], "{tool} on {name}");
        }
    }
}

#[test]
fn output_that_lost_its_start_gives_every_metric_or_none() {
    for (name, text) in fixtures()
        .iter()
        .filter(|(name, _)| !name.contains("failed"))
    {
        let all = parse(name, text, true).metrics;
        let starts: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
        for at in starts.iter().step_by(1 + starts.len() / 60) {
            let rest = parse(name, &text[*at..], false).metrics;
            assert!(
                rest.is_empty() || rest == all,
                "{name} from byte {at}: {rest:?}"
            );
        }
    }
    let text = fixture("sysbench-cpu.txt");
    assert!(
        parse("sysbench", &text[text.find("CPU speed").unwrap()..], false)
            .no_result
            .is_none()
    );
}

#[test]
fn the_last_of_several_runs_has_the_plain_names() {
    for name in [
        "sysbench-cpu.txt",
        "fio-jobs.txt",
        "fio.json",
        "iperf3-parallel.txt",
        "wrk.txt",
        "redis-benchmark.txt",
        "pgbench.txt",
        "time-gnu.txt",
    ] {
        let (text, once) = (fixture(name), parse(name, fixture(name), true).metrics);
        let twice = parse(name, text.replace('2', "3") + &text, true).metrics;
        let (last, earlier) = twice.split_at(once.len());
        assert_eq!(last, once, "{name}");
        assert!(
            !earlier.is_empty() && earlier.iter().all(|it| it.name.starts_with("run1/")),
            "{name}"
        );
    }
}

#[test]
fn a_last_run_that_is_cut_off_does_not_give_the_one_before() {
    for (name, end) in [
        ("sysbench-cpu.txt", "General"),
        ("fio.txt", "  write:"),
        ("fio.json", "\"write\""),
        ("iperf3-parallel.txt", "receiver"),
        ("wrk.txt", "Requests/sec"),
        ("pgbench.txt", "tps ="),
        ("redis-benchmark.txt", "Summary"),
        ("coremark.txt", "Correct"),
        ("time-bash.txt", "sys"),
        ("benchmarkdotnet.txt", "// * Legends"),
        ("benchmarkdotnet-markdown.txt", "| .NET 9.0 | a"),
        ("benchmarkdotnet.csv", "4096 B"),
        ("guidellm.json", "request_latency"),
        ("locust.txt", "Response time percentiles"),
        ("locust.txt", "Type"),
        ("locust.csv", "8726797"),
        ("locust.json", "num_fail_per_sec"),
        ("oha.txt", "Error distribution"),
        ("pytest-benchmark.txt", "test_once"),
        ("vllm.txt", "P99 E2EL"),
        ("vllm.txt", "Traffic"),
    ] {
        let text = fixture(name);
        let output = parse(
            name,
            format!("{text}{}", &text[..text.find(end).unwrap()]),
            true,
        );
        assert_eq!(output.metrics, [], "{name}");
    }
}

#[test]
fn times_without_the_real_one_are_no_result() {
    assert_eq!(parse("time", "user 0m1.0s\nsys 0m0.5s", true).metrics, []);
}

#[test]
fn a_result_in_both_forms_counts_once_and_a_retry_makes_good_a_refusal() {
    for tool in ["hyperfine", "k6", "google-benchmark"] {
        let json = fixture(&format!("{tool}.json"));
        let both = parse(tool, fixture(&format!("{tool}.txt")) + &json, true);
        assert_eq!(both.metrics, parse(tool, json, true).metrics);
    }
    let refusal = "iperf3: error - unable to connect to server: Connection refused\n";
    let in_json = format!("{{\"intervals\": [], \"error\": {refusal:?}}}\n");
    for (run, refusal) in [("iperf3-udp.txt", refusal), ("iperf3.json", &in_json)] {
        let run = fixture(run);
        assert_eq!(
            parse("iperf3", format!("{refusal}{run}"), true).no_result,
            None
        );
        assert!(
            parse("iperf3", format!("{run}{refusal}"), true)
                .no_result
                .unwrap()
                .contains("refused")
        );
    }
}

#[test]
fn fio_jobs_of_one_name_that_ran_in_turn_do_not_add_up() {
    let in_turn = |name, group: &str| {
        let text = fixture(name);
        let (before, after) = text.rsplit_once(&format!("{group}0")).unwrap();
        parse(name, format!("{before}{group}1{after}"), true)
    };
    let text = in_turn("fio-jobs.txt", "groupid=");
    let expected =
        "a/read/iops=21300[1/s] | b/write/iops=30100[1/s] | run1/b/write/iops=85300[1/s]";
    assert_eq!(mismatch("text", &text, expected), None);
    let json = in_turn("fio.json", "\"groupid\" : ");
    assert_eq!(
        mismatch("JSON", &json, "mixed/read/iops=4033.333333[1/s]"),
        None
    );
}

#[test]
fn csv_may_have_been_through_a_spreadsheet() {
    let name = "redis-benchmark.csv";
    let text = fixture(name);
    let clean = parse(name, &text, true).metrics;
    for saved in [
        text.replace('"', ""),
        text.replace(',', ";")
            .to_uppercase()
            .replace("KEYS", "keys"),
        text.replace(',', "\t").replace("2114.17", "2,114.17"),
        text.replace(',', ";").replace('.', ",") + ";;;;;;;\nTotal;9;9;9;9;9;9;9",
        text.replace('.', ","),
        text.replace("1.524", "1524 us"),
    ] {
        assert_eq!(parse(name, &saved, true).metrics, clean, "{saved}");
    }
    assert_eq!(
        parse(name, text.replace("2114.17", "n/a"), true).metrics,
        []
    );
    assert_eq!(
        mismatch(
            name,
            &parse(name, "\"GET\",\"5.00\"", true),
            "GET/rps=5[1/s]"
        ),
        None
    );
}

#[test]
fn a_csv_row_over_two_lines_is_refused_and_a_stray_quote_is_not() {
    for (name, cell, broken) in [
        ("redis-benchmark.csv", "\"GET\"", "\"eval a\nb\""),
        ("jmh.csv", "\"a, b\"", "\"a\nb\""),
        ("google-benchmark.csv", "e+10,,", "e+10,,\"a\nb\""),
    ] {
        let text = fixture(name);
        let output = parse(name, text.replacen(cell, broken, 1), true);
        assert_eq!(mismatch(name, &output, "!line break"), None);
        let noisy = parse(name, format!("{text}warning: a 3.5\" disk\n"), true);
        assert_eq!(noisy.metrics, parse(name, &text, true).metrics, "{name}");
    }
}

/// BENCHFOLD_FUZZ_ROUNDS asks for more.
#[test]
fn mutated_output_gives_metrics_or_a_cause() {
    let rounds = std::env::var("BENCHFOLD_FUZZ_ROUNDS").map_or(20, |it| it.parse().unwrap());
    let mut state = 0x2545_f491_4f6c_dd1d_u64;
    let mut below = |bound: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % bound
    };
    let pieces = [
        "\n",
        "{",
        "]",
        "\"",
        "\\",
        "-nan",
        "1e999",
        "0",
        ",",
        "İµ",
        "\x1b[",
        " ",
        "(",
        "/",
        ":",
        "99999999999999999999",
    ];
    for (name, text) in fixtures() {
        for _ in 0..rounds {
            let mut bytes = text.clone().into_bytes();
            for _ in 0..=below(8) {
                let at = below(bytes.len() + 1);
                let end = (at + below(12)).min(bytes.len());
                let from = below(text.len());
                let new = match below(3) {
                    0 => &text.as_bytes()[from..(from + below(200)).min(text.len())],
                    _ => pieces[below(pieces.len())].as_bytes(),
                };
                bytes.splice(at..end, new.iter().copied());
            }
            let output = parse(&name, &bytes, below(8) > 0);
            // A crossed threshold keeps its metrics.
            let cause = output.no_result.unwrap_or_default();
            let is_consistent = output.metrics.is_empty() != cause.is_empty();
            assert!(is_consistent || cause.contains("threshold"), "{name}");
        }
    }
}
