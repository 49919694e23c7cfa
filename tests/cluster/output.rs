//! Output that is long, or that the kubelet has rotated.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::support::proxy::{Proxy, Treatment};
use crate::support::{Lab, Object, With, cluster};

/// Well above what a controller needs, and well below the outputs here.
const MOST_MEMORY_MIB: u64 = 75;

/// A script that prints so many MiB, in lines of 4 KiB.
fn flood(mib: u64) -> String {
    format!("yes \"$(printf %04095d 0)\" | head -n {}", mib * 256)
}

/// Where the node keeps the output of the lab's one pod.
fn log_folder(lab: &Lab) -> PathBuf {
    let pod = lab.only("pods");
    let folder = format!("{}_{}_{}/main", lab.namespace, pod.name(), pod.uid());
    cluster::dir().join("root/var/log/pods").join(folder)
}

/// Starts a step that runs `before`, floods its log, and runs `after`.
fn start(lab: &Lab, parser: &str, before: &str, after: &str) {
    let flood = format!("hold flood; {}; touch /shared/flooded", flood(11));
    let script = format!("{before}; {flood}; hold go; {after}");
    let step = lab.step("talk", &script).with("/results/parser", parser);
    lab.apply_steps("chatty", &[step]);
    lab.wait_for_starts(1);
}

/// Lets that step go on, until the kubelet has rotated all but `after` away.
fn rotate(lab: &Lab) {
    lab.release("flood");
    lab.wait_until("the flood", || lab.file("shared/flooded").exists());
    wait_for_rotation(lab);
}

/// Until no further one is due, which could take the next lines with it.
fn wait_for_rotation(lab: &Lab) {
    let folder = log_folder(lab);
    lab.wait_until("the kubelet to rotate the log", || {
        let newest = fs::metadata(folder.join("0.log"));
        fs::read_dir(&folder).unwrap().count() > 1 && newest.is_ok_and(|it| it.len() < 10 << 20)
    });
}

#[track_caller]
fn is_marked_incomplete(lab: &Lab) {
    let run = lab.finished_run("chatty", 1);
    assert_eq!(run.standing(), ("Failed", "NoResult"));
    assert!(run.message().contains("incomplete"), "{}", run.message());
}

#[test]
#[ignore = "needs a cluster"]
fn a_result_after_a_rotation_counts_once() {
    let lab = Lab::new();
    start(&lab, "json", r#"echo '{"qps": 1}'"#, r#"echo '{"qps": 2}'"#);
    rotate(&lab);
    lab.release("go");
    let run = lab.finished_run("chatty", 1);
    assert_eq!(run.standing(), ("Succeeded", ""));
    assert_eq!(run.samples("qps"), [2.0]);
}

/// Starts Go benchmarks on either side of a rotation, and brings it about once they are followed.
fn rotate_between_benchmarks(lab: &Lab) -> Proxy {
    let (proxy, follows) = (Proxy::in_front_of(lab), Arc::new(AtomicUsize::new(0)));
    let counter = Arc::clone(&follows);
    proxy.treat(move |request| {
        counter.fetch_add(usize::from(request.path.ends_with("follow=true")), SeqCst);
        Treatment::Pass
    });
    lab.start_controller_with(&["--artifacts", "kept"]);
    let before = r"printf 'goos: linux\npkg: cache\nBenchmarkGet-2 100 250 ns/op\n'";
    let after = r"printf 'BenchmarkPut-2 100 750 ns/op\nPASS\n'";
    start(lab, "go-bench", before, after);
    lab.wait_until("the output to be followed", || follows.load(SeqCst) > 0);
    rotate(lab);
    proxy
}

/// A node that takes two seconds to answer may have hidden a file, and the output is then refused.
#[test]
#[ignore = "needs a cluster"]
fn on_an_idle_node_a_rotated_output_that_was_followed_is_parsed_and_kept_whole() {
    let lab = Lab::without_controller();
    let _proxy = rotate_between_benchmarks(&lab);
    lab.release("go");
    let run = lab.finished_run("chatty", 1);
    assert_eq!(run.standing(), ("Succeeded", ""), "{run}");
    let results = run.items("/status/results").iter();
    let names = String::from_iter(results.map(|it| it.text("/metric")));
    assert!(names.contains("Get") && names.contains("Put"), "{names}");
    let job = lab.only("benchmarkjobs");
    let kept = format!(
        "{}/0/output.log",
        job.text("/status/attempts/0/artifacts/url")
    );
    let kept = fs::read_to_string(kept).unwrap();
    assert!(kept.starts_with("goos") && kept.ends_with("PASS\n") && kept.len() > 11 << 20);
}

#[test]
#[ignore = "needs a cluster"]
fn one_whose_stream_broke_after_a_rotation_is_incomplete() {
    let lab = Lab::without_controller();
    let proxy = rotate_between_benchmarks(&lab);
    proxy.cut_streams();
    lab.release("go");
    is_marked_incomplete(&lab);
}

#[test]
#[ignore = "needs a cluster"]
fn the_rest_of_a_result_that_was_rotated_while_we_were_down_is_not_scored() {
    let lab = Lab::new();
    let head = r#"echo '{"qps": 100, "threads": ['"#;
    start(&lab, "json", head, r#"echo '{"qps": 25}]}'"#);
    lab.kill_controller();
    rotate(&lab);
    lab.release("go");
    lab.wait_for("pods", Object::is_final);
    lab.start_controller();
    is_marked_incomplete(&lab);
}

#[test]
#[ignore = "needs a cluster"]
fn a_gigabyte_of_output_leaves_the_controller_small() {
    let lab = Lab::new();
    // A busy node takes minutes to write it all, so each piece has a wait of its own.
    let (pieces, piece) = (16, flood(64));
    let torrent = format!("for n in $(seq {pieces}); do {piece}; touch /shared/$n; done");
    let script = format!(r#"{torrent}; hold go; echo '{{"qps": 3}}'"#);
    lab.apply_steps("torrent", &[lab.measured_step("talk", &script)]);
    for n in 1..=pieces {
        lab.wait_until("more output", || lab.file(&format!("shared/{n}")).exists());
    }
    wait_for_rotation(&lab);
    lab.release("go");
    assert_eq!(lab.finished_run("torrent", 1).samples("qps"), [3.0]);
    let peak = lab.controller_peak_memory_mib();
    assert!(peak < MOST_MEMORY_MIB, "{peak} MiB");
}

/// As on a node with a large `containerLogMaxSize`. The kubelet here would rotate the log of a
/// running container, so the test lengthens that of one that has ended.
#[test]
#[ignore = "needs a cluster"]
fn so_does_a_long_output_that_is_read_from_end_to_end() {
    let mib = std::env::var("BENCHFOLD_TEST_OUTPUT_MIB").map_or(256, |it| it.parse().unwrap());
    let lab = Lab::new();
    let step = lab.measured_step("talk", r#"hold go; echo '{"qps": 3}'"#);
    lab.apply_steps("torrent", &[step]);
    lab.wait_for_starts(1);
    lab.kill_controller();
    lab.release("go");
    lab.wait_for("pods", Object::is_final);

    let path = log_folder(&lab).join("0.log");
    let record = fs::read_to_string(&path).unwrap();
    let (stamp, _) = record.split_once(' ').unwrap();
    let filler = format!("{stamp} stdout F {:04095}\n", 0).repeat(256);
    let mut log = File::options().append(true).open(&path).unwrap();
    for _ in 0..mib {
        log.write_all(filler.as_bytes()).unwrap();
    }
    lab.start_controller();

    // The result is on the first line, so nothing can have been skipped.
    assert_eq!(lab.finished_run("torrent", 1).samples("qps"), [3.0]);
    let peak = lab.controller_peak_memory_mib();
    assert!(peak < MOST_MEMORY_MIB, "{peak} MiB");
    println!("{mib} MiB of output took {peak} MiB of memory");
}

#[test]
#[ignore = "needs a cluster"]
fn a_termination_message_is_a_source_of_results() {
    let lab = Lab::new();
    let script = r#"echo '{"qps": 1}'; echo '{"qps": 2}' >/dev/termination-log"#;
    let mut step = lab.measured_step("talk", script);
    step["results"]["source"] = "terminationMessage".into();
    lab.apply_steps("message", &[step]);
    assert_eq!(lab.finished_run("message", 1).samples("qps"), [2.0]);
}
