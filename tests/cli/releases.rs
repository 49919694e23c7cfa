//! What each release wrote, as this version reads and verifies it.

mod resume;

use std::collections::BTreeSet;
use std::fs;

use benchfold_core::{Entry, Machine, Record};
use benchfold_events::{Event, Kind, Outcome};
use benchfold_machine::Controller;
use serde_json::{Value, json};

use crate::Sandbox;
use crate::fixture::{Fixture, GOLDEN, assert_keeps};

const PINNED: &str = include_str!("golden/verifications.txt");

/// The line of `verifications.txt` for a source, without its name.
fn pinned(name: &str) -> &'static str {
    let rest = |line: &'static str| line.strip_prefix(name)?.strip_prefix(' ');
    PINNED.lines().find_map(rest).unwrap_or("not pinned")
}

/// The answer of `replay --verify`, which may have any result but `Diverged`.
#[track_caller]
fn replay(name: &str, source: &str) -> Value {
    let ran = Sandbox::new().run(&["replay", source, "--all", "--verify", "-o", "json"]);
    if ran.code == Some(1) {
        let ran = Sandbox::new().run(&["replay", source, "--verify"]);
        let (_, difference) = ran.stdout.split_once("Diverged").unwrap_or_default();
        panic!("{name}: decisions have changed, and LOGIC has not{difference}");
    }
    assert!(matches!(ran.code, Some(0 | 4)), "{name}: {}", ran.stderr);
    ran.json()
}

/// The line that `verifications.txt` would need, if it does not have it.
fn unpinned(name: &str, answer: &Value) -> Option<String> {
    let it = &answer["verification"];
    let (result, checked, not) = (it["result"].as_str(), &it["decisions"], &it["unverifiable"]);
    let mut line = format!("{} decisions={checked} unverifiable={not}", result.unwrap());
    if let Some(position) = it.pointer("/difference/position") {
        line += &format!(" difference={position}");
    }
    (line != pinned(name)).then(|| format!("{name} {line}\n"))
}

#[track_caller]
fn assert_all_pinned(unpinned: impl IntoIterator<Item = String>) {
    let lines = String::from_iter(unpinned);
    assert!(
        lines.is_empty(),
        "these verify otherwise than tests/cli/golden/verifications.txt says. Put the lines there \
         only if the change is meant:\n{lines}"
    );
}

fn export(source: &str, flags: &[&str]) -> String {
    let command = [&["log", "export", source], flags].concat();
    Sandbox::new().run(&command).exits(0).stdout
}

/// The lines of an event file, less its header.
fn records(file: &str) -> Value {
    let parse = |line| serde_json::from_str::<Value>(line).unwrap();
    file.lines().skip(1).map(parse).collect()
}

fn whole(fixture: &Fixture) -> Vec<Record<Controller>> {
    let file = fs::read_to_string(fixture.path("whole.jsonl")).unwrap();
    serde_json::from_value(records(&file)).unwrap()
}

/// Asserts that a source shows what its release showed, and gives what is not as pinned.
fn check(fixture: &Fixture, source: &str, place: &str) -> Option<String> {
    let name = format!("{}/{source}", fixture.name);
    let (answer, mut released) = (replay(&name, place), fixture.answer(source));
    released.as_object_mut().unwrap().remove("verification");
    assert_keeps(&answer, &released, &format!("{name}: replay"));
    if source == "log" {
        let written = fs::read_to_string(fixture.path("whole.jsonl")).unwrap();
        let read = export(place, &["--keep-secrets"]);
        assert_keeps(
            &records(&read),
            &records(&written),
            &format!("{name}: records"),
        );

        let sandbox = Sandbox::new();
        let path = sandbox.write("new", export(place, &[])).path("new");
        let hidden = replay(&format!("a new export of {name}"), path.to_str().unwrap());
        let results = [&hidden, &answer].map(|it| &it["verification"]["result"]);
        assert_eq!(results[0], results[1], "a new export of {name}");
    }
    unpinned(&name, &answer)
}

#[test]
fn each_log_and_export_shows_what_its_release_showed_and_verifies_as_pinned() {
    let mut lines = Vec::new();
    for fixture in Fixture::all() {
        let exports = fixture.existing(&["whole", "hidden", "one-run"], ".jsonl");
        for (source, path) in fixture.folders().into_iter().chain(exports) {
            lines.extend(check(&fixture, source, &path));
        }
    }
    for name in ["log", "whole.jsonl", "one-run.jsonl"].map(|it| format!("format-1/{it}")) {
        lines.extend(unpinned(&name, &replay(&name, &format!("{GOLDEN}/{name}"))));
    }
    assert_all_pinned(lines);
}

#[test]
fn a_released_store_opens_whole_and_takes_more() {
    let (fixture, sandbox) = (Fixture::unpack("0.1.0-logic-2/store"), Sandbox::new());
    fs::rename(fixture.path("benchfold.db"), sandbox.path("benchfold.db")).unwrap();
    sandbox.write("next.csv", "commit,load/qps\nc31,80.1\nc32,80.2\n");
    sandbox
        .run(&["history", "add", "next.csv", "--suite", "nightly"])
        .exits(0);
    let shown = sandbox
        .run(&["history", "show", "-o", "json"])
        .exits(0)
        .json();
    let points = shown["series"][1]["points"].as_array().unwrap();
    assert_eq!((points.len(), &points[0]["samples"]), (32, &json!([100.1])));
    assert_eq!(points[30]["runs"], json!(["store/nightly-1-49885"]));
    assert_eq!(shown["gaps"][0]["reason"], "Error");
    let alerts = sandbox
        .run(&["alerts", "--all", "-o", "json"])
        .exits(0)
        .json()["alerts"]
        .take();
    let kept = ["id", "state", "firstBad", "note"].map(|it| &alerts[0][it]);
    assert_eq!(
        (kept.map(|it| it.as_str().unwrap()), &alerts[1]),
        (["caf803cd", "Accepted", "c21", "meant"], &Value::Null)
    );
}

#[test]
fn no_pinned_fixture_has_gone() {
    for (name, _) in PINNED.lines().filter_map(|line| line.split_once(' ')) {
        let archive = format!("{}.tar.xz", name.rsplit_once('/').unwrap().0);
        let exists = |file: &str| fs::exists(format!("{GOLDEN}/{file}")).unwrap();
        assert!(exists(&archive) || exists(name), "{archive} is missing");
    }
}

/// Only a log of the current logic can show each later change of a decision.
#[test]
fn the_fixtures_of_the_current_logic_have_every_kind_and_every_action() {
    let logic = format!("-logic-{}/", Controller::LOGIC);
    let fixtures = Fixture::all().into_iter();
    let current = Vec::from_iter(fixtures.filter(|it| it.name.contains(&logic)));
    assert!(
        !current.is_empty(),
        "no fixture is of LOGIC {}; run tests/release/record",
        Controller::LOGIC
    );
    let schema = Sandbox::new().run(&["log", "schema"]).exits(0).json();
    let variants = schema["$defs"]["Action"]["oneOf"]
        .as_array()
        .unwrap()
        .iter();
    let actions = variants.map(|it| it["required"][0].as_str().unwrap().to_owned());
    let mut missing = BTreeSet::from_iter(actions.chain(Kind::ALL.map(|it| it.to_string())));
    for record in current.iter().flat_map(whole) {
        match record.entry {
            // The watch's copy of an object is not logged if the reply came first.
            Entry::Event(Event::Observed(object))
            | Entry::Reply {
                outcome: Outcome::Done(object),
                ..
            } => {
                missing.remove(&object.kind().to_string());
            }
            Entry::Planned(decisions) => {
                for action in decisions.iter().map(|it| json!(it.action)) {
                    missing.retain(|name| action.get(name).is_none());
                }
            }
            _ => {}
        }
    }
    assert!(
        missing.is_empty(),
        "no fixture has {missing:?}; add that to tests/release/record, and run it"
    );
}

mod postgres {
    use benchfold_log::PostgresLog;

    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn each_dump_shows_what_its_release_showed_verifies_as_pinned_and_is_resumed() {
        let server = std::env::var("BENCHFOLD_TEST_POSTGRES").expect("run `tests/run postgres`");
        let mut resumed = 0;
        for fixture in Fixture::all() {
            for (source, url) in fixture.databases(&server) {
                assert_all_pinned(check(&fixture, source, &url));
                if source == "interrupted" {
                    let url_of_log = format!("{url}&log=namespace.postgres").parse().unwrap();
                    let log = PostgresLog::open(&url_of_log, &fixture.world(), None);
                    resume::finish(&fixture, log.unwrap(), &url);
                    resumed += 1;
                }
            }
        }
        assert_ne!(resumed, 0);
    }
}

#[test]
fn records_that_were_stored_in_format_2_decode_to_those_of_format_1() {
    let read = |name| fs::read_to_string(format!("{GOLDEN}/{name}")).unwrap();
    let whole: Vec<Record<Controller>> =
        serde_json::from_value(records(&read("format-1/whole.jsonl"))).unwrap();
    let (mut codec, stored) = (Controller::codec(), read("format-2/stored.jsonl"));
    assert_eq!(
        Vec::from_iter(stored.lines().map(|it| codec.decode(it).unwrap())),
        whole
    );
}
