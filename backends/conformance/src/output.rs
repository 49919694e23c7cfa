//! What a container writes.

use std::process::Command;

use serde_json::json;

use crate::case::{Case, samples, wait_until, with};

const MIB: usize = 1 << 20;

pub(crate) fn each_stream_is_whole_and_in_order(case: &Case) {
    let script = r"seq 100000 | sed s/^/e/ >&2 & seq 100000; wait; printf 'last\0\377\r'";
    let run = case.run(json!({"steps": [case.step("load", script)]}), 0);
    let output = case.kept(&run, "output.log").concat();
    let lines = output
        .strip_suffix(b"last\0\xff\r")
        .expect("the last bytes, as they are");
    let lines = String::from_utf8_lossy(lines);
    let (stderr, stdout): (Vec<_>, Vec<_>) = lines.lines().partition(|it| it.starts_with('e'));
    let expected = |prefix| (1..=100_000).map(move |it| format!("{prefix}{it}"));
    assert!(expected("").eq(stdout), "standard output differs");
    assert!(expected("e").eq(stderr), "standard error differs");
}

pub(crate) fn much_output_takes_little_memory(case: &Case) {
    let peak_bytes = |bytes: usize| {
        let line = "x".repeat(4095);
        let script = format!(r#"yes {line} | head -c {bytes}; echo '{{"done": 1}}'; sleep 0.5"#);
        let step = with(
            case.step("load", &script),
            json!({"results": {"parser": "json"}}),
        );
        let (mut running, mut peak) = (case.start(&json!({"steps": [step]})), 0);
        wait_until("the run ends", || {
            peak = peak.max(resident_bytes(running.child.id()));
            running.has_ended()
        });
        assert_eq!(samples(&running.ends_with(0), "done"), [1.0]);
        peak
    };
    let (little, much) = (peak_bytes(MIB), peak_bytes(128 * MIB));
    assert!(
        little > 0 && much < little + 64 * MIB,
        "{little} and then {much} bytes"
    );
}

fn resident_bytes(process: u32) -> usize {
    let ps = Command::new("ps")
        .args(["-o", "rss=", "-p", &process.to_string()])
        .output();
    let kib = String::from_utf8_lossy(&ps.expect("ps starts").stdout)
        .trim()
        .parse();
    kib.unwrap_or(0) * 1024
}

pub(crate) fn result_files_are_parsed_and_large_files_kept(case: &Case) {
    let script =
        r#"echo '{"qps": 1}'; echo '{"qps": 2}' >/data/result.json; seq 500000 >/data/large"#;
    let results = json!({"parser": "json", "file": "/data/*.json"});
    let fields = json!({"results": results, "artifacts": ["/data/large"]});
    let run = case.run(
        json!({"steps": [with(case.step("load", script), fields)]}),
        0,
    );
    assert_eq!(samples(&run, "qps"), [2.0]);
    assert_eq!(samples(&run, "process_cpu").len(), 1);
    let expected = String::from_iter((1..=500_000).map(|it| format!("{it}\n")));
    assert!(
        case.kept(&run, "large") == [expected.into_bytes()],
        "the file differs"
    );
}

pub(crate) fn a_termination_message_is_read(case: &Case) {
    let script = r#"echo '{"qps": 1}'; echo '{"qps": 2}' >/dev/termination-log"#;
    let results = json!({"results": {"parser": "json", "source": "terminationMessage"}});
    let mut step = with(case.step("load", script), results);
    // The sidecar ends once, and is restarted before the measurement.
    let mounts = json!({"volumeMounts": [{"name": "data", "mountPath": "/data"}]});
    let container = |name, script| with(case.container(name, script), mounts.clone());
    let sidecar = container(
        "side",
        "mkdir /data/first && exit; touch /data/again; exec sleep 600",
    );
    step["template"]["spec"]["initContainers"] = json!([
        with(sidecar, json!({"restartPolicy": "Always"})),
        container("wait", "until [ -e /data/again ]; do sleep 0.1; done"),
    ]);
    let run = case.run(json!({"steps": [step]}), 0);
    assert_eq!(samples(&run, "qps"), [2.0]);
}
