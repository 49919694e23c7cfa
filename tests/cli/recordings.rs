//! Recordings as a SOURCE. `recordings/` holds a real `kubectl get -w --output-watch-events` on
//! Kubernetes 1.34, less some fields.

mod damage;
mod expectation;
mod noise;
mod offline;
mod times;

use std::io::Write;

use benchfold_manifest::to_yaml;
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::{Ran, Sandbox};

const JOBS: &str = include_str!("recordings/jobs.json");
const PODS: &str = include_str!("recordings/pods.json");

const OUTCOMES: [&str; 10] = [
    "Job api Succeeded",
    "Job big Pending Unschedulable",
    "Job deadline Failed Timeout",
    "Job hello Succeeded",
    "Job noimage Pending ImagePull",
    "Job oom Failed OOMKilled",
    "Job sidecar Succeeded",
    "Job sysb Succeeded",
    "Job ttl Succeeded deleted",
    "Pod web Running",
];

fn events(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn objects(text: &str) -> Vec<Value> {
    events(text).iter().map(|it| it["object"].clone()).collect()
}

fn json_lines(values: &[Value]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}

fn yaml(values: &[Value]) -> String {
    let document = |value| format!("{}\n", to_yaml(value).unwrap().trim_end());
    values
        .iter()
        .map(document)
        .collect::<Vec<_>>()
        .join("---\n")
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// Replays files called `0`, `1` and so on.
fn replay(files: &[impl AsRef<[u8]>]) -> Ran {
    let sandbox = Sandbox::new();
    let names = &["0", "1", "2"][..files.len()];
    for (name, content) in names.iter().zip(files) {
        sandbox.write(name, content);
    }
    sandbox.run(&[&["replay", "--all", "-o", "json"], names].concat())
}

#[track_caller]
fn outcomes(ran: Ran) -> Vec<String> {
    let describe = |item: &Value| {
        let places = ["/kind", "/metadata/name", "/status/phase", "/status/reason"];
        let words = places.iter().filter_map(|it| item.pointer(it)?.as_str());
        let words: Vec<_> = words
            .chain(item.get("deleted").map(|_| "deleted"))
            .collect();
        words.join(" ")
    };
    let answer = ran.exits(0).json();
    let mut all: Vec<_> = answer["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect();
    all.sort();
    all
}

#[test]
fn plain_jobs_get_our_phase_and_reason_whichever_file_is_named_first() {
    assert_eq!(outcomes(replay(&[JOBS, PODS])), OUTCOMES);
    assert_eq!(replay(&[JOBS, PODS]).stdout, replay(&[PODS, JOBS]).stdout);
    let (early, late) = PODS.split_at(PODS.match_indices('\n').nth(30).unwrap().0);
    assert_eq!(outcomes(replay(&[late, JOBS, early])), OUTCOMES);
    for joined in [[JOBS, PODS], [PODS, JOBS]] {
        assert_eq!(outcomes(replay(&[joined.concat()])), OUTCOMES);
    }
    let live = Sandbox::new().run_with_input(&["replay", "-", "-o", "json"], [PODS, JOBS].concat());
    let without_ttl = OUTCOMES.into_iter().filter(|it| !it.contains("ttl"));
    assert_eq!(outcomes(live), without_ttl.collect::<Vec<_>>());
}

#[test]
fn explain_gives_a_plain_job_its_phase_reason_and_timeline() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs", JOBS).write("pods", PODS);
    let explain = |name| sandbox.run(&["explain", name, "pods", "jobs"]).exits(0);
    explain("job/oom")
        .prints("oom: Failed (OOMKilled)")
        .prints("exited with code 137");
    explain("job/ttl").prints("ttl: Succeeded");
    explain("pod/big-wvllq").prints("Pending (Unschedulable)");
}

#[test]
fn either_file_alone_tells_what_it_can() {
    let (jobs, pods) = (outcomes(replay(&[JOBS])), outcomes(replay(&[PODS])));
    for outcome in [
        "Job deadline Failed Timeout",
        "Job oom Failed Error",
        "Job ttl Succeeded deleted",
    ] {
        assert!(jobs.contains(&outcome.to_owned()), "{jobs:?}");
    }
    for outcome in [
        "Pod oom-7ldz8 Failed OOMKilled",
        "Pod sidecar-wf6ml Succeeded",
    ] {
        assert!(pods.contains(&outcome.to_owned()), "{pods:?}");
    }
}

#[test]
fn a_job_keeps_its_reason_after_its_pod_has_gone() {
    let last = objects(PODS)
        .into_iter()
        .rfind(|it| it["metadata"]["name"] == "oom-7ldz8");
    let gone = json!({"type": "DELETED", "object": last});
    let input = format!("{JOBS}{PODS}{gone}");
    let ran = Sandbox::new().run_with_input(&["replay", "-", "-o", "json"], input);
    assert!(outcomes(ran).contains(&"Job oom Failed OOMKilled".to_owned()));
}

#[test]
fn however_it_was_printed_and_saved_it_reads_the_same() {
    const CHATTER: &str = "Warning: v1 is old\nW1225 05:10:04.1 1 warnings.go:70] {old}\n\n";
    fn windows(text: &str) -> String {
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
    }
    fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }
    let forms: [fn(&str) -> Vec<u8>; 11] = [
        |text| {
            events(text)
                .iter()
                .flat_map(|it| format!("{it:#}\n").into_bytes())
                .collect()
        },
        |text| json!(events(text)).to_string().into(),
        |text| yaml(&events(text)).into(),
        |text| yaml(&events(text)).trim_end().into(),
        |text| {
            (CHATTER.to_owned() + &yaml(&events(text)).replace("---\n", &format!("{CHATTER}---\n")))
                .into()
        },
        |text| text.replace('\n', &format!("\n{CHATTER}")).into(),
        |text| windows(text).into(),
        |text| utf16(&windows(text), u16::to_le_bytes),
        |text| utf16(&windows(text), u16::to_be_bytes),
        |text| gzip(utf16(&windows(&yaml(&events(text))), u16::to_le_bytes)),
        |text| [gzip(&text[..999]), gzip(&text[999..])].concat(),
    ];
    let expected = replay(&[JOBS, PODS]).stdout;
    for (index, form) in forms.iter().enumerate() {
        let ran = replay(&[form(JOBS), form(PODS)]).exits(0);
        assert!(
            ran.stdout == expected && !ran.stderr.contains("warning"),
            "{index}: {}",
            ran.stderr
        );
    }
    replay(&[utf16(JOBS, u16::to_be_bytes)])
        .exits(2)
        .says("byte-order mark");
}

#[test]
fn bare_objects_and_lists_of_any_length_are_read() {
    let expected = OUTCOMES.map(|it| it.trim_end_matches(" deleted"));
    // Long enough to be read in pieces.
    let all = [objects(JOBS), objects(PODS)].concat();
    let filler = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "x".repeat(9000)}});
    let items: Vec<_> = all.iter().flat_map(|it| [it, &filler]).collect();
    let list = json!({"apiVersion": "v1", "items": items, "kind": "List"});
    let raw = |kind: &str, version: &str, text| {
        let mut items = objects(text);
        items.iter_mut().for_each(|it| {
            it.as_object_mut()
                .unwrap()
                .retain(|key, _| key != "kind" && key != "apiVersion")
        });
        format!(
            r#"{{"kind":"{kind}List","apiVersion":"{version}","items":{}}}"#,
            json!(items)
        )
    };
    for file in [
        json_lines(&all),
        yaml(&all),
        format!("{list:#}"),
        yaml(&[list]),
        raw("Job", "batch/v1", JOBS) + &raw("Pod", "v1", PODS),
    ] {
        assert_eq!(outcomes(replay(&[file])), expected);
    }
}

#[test]
fn bookmarks_pass_and_a_watch_error_is_a_gap() {
    let bookmark = json!({"type": "BOOKMARK", "object": {"kind": "Job", "metadata": {"resourceVersion": "470"}}});
    let jobs = format!("{JOBS}{bookmark}\n");
    assert_eq!(outcomes(replay(&[&jobs, PODS])), OUTCOMES);
    let error = include_str!("recordings/watch-error.jsonl");
    for error in [error, &objects(error)[0].to_string()] {
        let answer = replay(&[&format!("{jobs}{error}"), PODS]).exits(4).json();
        let cause = answer["gaps"][0]["cause"].as_str().unwrap();
        assert!(cause.starts_with("0:36: the watch met an error"), "{cause}");
        assert_eq!(answer["items"].as_array().unwrap().len(), OUTCOMES.len());
    }
}

#[test]
fn a_recording_has_nothing_to_verify() {
    let ran = Sandbox::new().run_with_input(&["replay", "-", "--verify", "-o", "json"], JOBS);
    let answer = ran.exits(4).says("Not verified").json();
    assert_eq!(answer["verification"]["result"], "NothingToVerify");
}

#[test]
fn hiding_a_recording_changes_no_phase_or_reason() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs", JOBS).write("pods", PODS);
    let hidden = sandbox.run(&["log", "export", "jobs", "pods"]).exits(0);
    assert_eq!(outcomes(replay(&[hidden.stdout])), OUTCOMES);
}

#[test]
fn an_audit_log_is_read_where_it_holds_objects() {
    let entry = |verb: &str, code: u32, uri: &str, object: &Value| {
        json!({
            "kind": "Event", "apiVersion": "audit.k8s.io/v1", "auditID": "1", "stage": "ResponseComplete",
            "verb": verb, "requestURI": uri, "responseStatus": {"code": code}, "responseObject": object,
        })
    };
    let of_event = |event: &Value| {
        let verb = if event["type"] == "DELETED" {
            "delete"
        } else {
            "update"
        };
        let mut object = event["object"].clone();
        if verb == "delete" {
            object["metadata"]["finalizers"].take();
        }
        entry(verb, 200, "/", &object)
    };
    let mut log: Vec<_> = events(&[JOBS, PODS].concat())
        .iter()
        .map(of_event)
        .collect();
    let hello = &objects(JOBS)[0];
    let details = json!({"group": "batch", "kind": "jobs", "uid": hello["metadata"]["uid"]});
    let status = json!({"kind": "Status", "details": details});
    log.extend([
        entry("delete", 200, "/?dryRun=All", hello),
        entry("delete", 403, "/", &status),
    ]);
    assert_eq!(outcomes(replay(&[json_lines(&log)])), OUTCOMES);
    log.push(entry("delete", 200, "/", &status));
    assert_eq!(
        outcomes(replay(&[json_lines(&log)]))[3],
        "Job hello Succeeded deleted"
    );
    let bare = entry("get", 200, "/", &Value::Null).to_string();
    replay(&[bare]).exits(0).says("RequestResponse");
}

#[test]
fn a_hand_written_recording_needs_no_uids_versions_or_times() {
    let file = "
kind: Event
type: Warning
reason: FailedCreate
message: exceeded quota
metadata: {name: early}
involvedObject: {kind: Job, name: starved}
---
{kind: Job, metadata: {name: starved}}
{kind: Job, metadata: {name: crash, uid: job-1}}
---
kind: Pod
metadata: {name: crash-a, ownerReferences: [{kind: Job, name: crash, uid: job-1}]}
status: {phase: Failed, containerStatuses: [{name: main, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}
---
{kind: Job, metadata: {name: crash, uid: job-1}, status: {conditions: [{type: Failed, status: 'True'}]}}
---
{kind: job, metadata: {name: busy}}
---
{kind: Pod, metadata: {name: busy-a, labels: {job-name: busy}}, status: {phase: Running}}
";
    let expected = [
        "Job busy Running",
        "Job crash Failed OOMKilled",
        "Job starved Pending QuotaExceeded",
    ];
    assert_eq!(outcomes(replay(&[file])), expected);
}

#[test]
fn hand_written_values_are_read_by_their_meaning_or_refused_by_name() {
    let file = "
type: added
object: {kind: Job, metadata: {name: a}, status: {conditions: [{type: Complete, status: True}]}}
---
kind: Pod
metadata: {name: b, generation: 2.0}
status: {phase: running, containerStatuses: [{name: main, state: {terminated: {exitCode: '0'}}}]}
";
    let expected = ["Job a Succeeded", "Pod b Succeeded"];
    assert_eq!(outcomes(replay(&[file])), expected);
    for (right, wrong, cause) in [
        ("'0'", "n/a", "0:5: exitCode: expected a whole number"),
        ("running", "Runing", "did you mean `Running`?"),
        ("added", "ADDED.", "did you mean `ADDED`?"),
        ("kind: Pod", "kind: Pod.", "`Pod.` is no kind"),
        (
            "{name: b, generation: 2.0}",
            "\n\tname: b",
            "0:7: a tab indents",
        ),
    ] {
        replay(&[file.replace(right, wrong)]).exits(2).says(cause);
    }
}

#[test]
fn a_recording_can_be_exported_imported_and_merged_again() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs", JOBS).write("pods", PODS);
    let exported = sandbox.run(&["log", "export", "pods"]).exits(0).stdout;
    assert_eq!(outcomes(replay(&[JOBS, &exported])), OUTCOMES);
    sandbox
        .run(&["log", "import", "jobs", "pods", "--log", "log"])
        .exits(0);
    assert_eq!(
        outcomes(sandbox.run(&["replay", "log", "--all", "-o", "json"])),
        OUTCOMES
    );
}
