//! Readers that skip segments must show what a fold of every record does.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use benchfold_core::{
    Checkpoint, Entry, Importer, Log, LogError, Position, Reader, Record, Retention, records,
};
use benchfold_events::Kind;
use benchfold_files::Header;
use benchfold_log::{LogView, MemoryLog, SledLog};
use benchfold_machine::Controller;
use benchfold_web::{Listener, LogCopy, LogIndex, LogState, Server};
use serde_json::Value;

use crate::Sandbox;
use crate::model::ModelBackend;
use crate::web::Ui;

const ROUNDS: usize = 4;

/// Takes its checkpoints, and is never trimmed.
struct Untrimmed(SledLog);

impl Log for Untrimmed {
    crate::log::forward_required_methods!();

    fn checkpoint(&mut self, checkpoint: &Checkpoint) -> Result<(), LogError> {
        self.0.checkpoint(checkpoint)
    }

    fn last_checkpoint(&self) -> Position {
        self.0.last_checkpoint()
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        self.0.snapshot()
    }
}

fn keeping(seconds: u64) -> Retention {
    Retention {
        max_age: Duration::from_secs(seconds),
        ..Retention::default()
    }
}

/// Two Scenarios that run four times, with a restart, in segments of a few batches. `whole` has the
/// same records, and no checkpoint.
struct Case {
    sandbox: Sandbox,
    log: LogView,
    runs: Vec<String>,
}

impl Case {
    fn new(is_trimmed: bool) -> Self {
        let (sandbox, mut world) = (Sandbox::new(), ModelBackend::new(2, 2));
        let open = || SledLog::open(sandbox.path("log"), "model").unwrap();
        let mut runner = world.start(Untrimmed(open()), keeping(32));
        (1..ROUNDS).for_each(|_| world.round(&mut runner));
        drop(runner);
        world.now += Duration::from_secs(86_400);
        let mut runner = world.start(Untrimmed(open()), keeping(32));
        world.round(&mut runner);
        drop(runner);
        if is_trimmed {
            let mut log = open();
            let middle = records::<Controller>(&log, Position(log.end().0 * 5 / 8)).next();
            log.trim(&keeping(1), middle.unwrap().unwrap().at).unwrap();
        }
        let export = sandbox.run(&["log", "export", "log", "--keep-secrets"]);
        sandbox.write("whole", export.exits(0).stdout);
        let all = sandbox
            .run(&["replay", "whole", "--all", "-o", "json"])
            .json();
        let runs = all["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["kind"] == "Run");
        let runs =
            Vec::from_iter(runs.map(|it| it["metadata"]["name"].as_str().unwrap().to_owned()));
        let log = SledLog::read(sandbox.path("log")).unwrap().view();
        assert!(log.checkpoints().unwrap().len() > 4);
        assert_eq!(runs.len(), 2 * ROUNDS);
        assert_eq!(log.start() > Position(0), is_trimmed);
        Self { sandbox, log, runs }
    }

    /// The records around some checkpoints, and the last.
    fn positions(&self) -> Vec<u64> {
        let checkpoints = self.log.checkpoints().unwrap().into_iter().step_by(7);
        let near = checkpoints.flat_map(|it| [it.0 - 1, it.0, it.0 + 2]);
        near.chain([self.log.start().0, self.log.end().0 - 1])
            .collect()
    }

    #[track_caller]
    fn agrees(&self, source: &str, words: &[&str]) {
        let [skipping, whole] =
            [source, "whole"].map(|it| self.sandbox.run(&[words, &[it]].concat()));
        assert_eq!(whole.code, Some(0), "{words:?}: {}", whole.stderr);
        assert_eq!(
            (skipping.code, skipping.stdout, skipping.stderr),
            (whole.code, whole.stdout, whole.stderr),
            "{words:?}"
        );
    }

    fn check_commands(&self, source: &str) {
        let positions = self.positions();
        for (position, before) in positions.iter().zip([0].iter().chain(&positions)) {
            let (until, since) = (position.to_string(), before.min(position).to_string());
            self.agrees(source, &["replay", "--until", &until, "-o", "json"]);
            self.agrees(
                source,
                &["replay", "--since", &since, "--until", &until, "-o", "json"],
            );
            let record = records::<Controller>(&self.log, Position(*position)).next();
            let time = record.unwrap().unwrap().at.format("%FT%T%.fZ").to_string();
            self.agrees(source, &["replay", "--until", &time, "-o", "json"]);
        }
        let last = records::<Controller>(&self.log, Position(self.log.end().0 - 1)).next();
        let clock = last.unwrap().unwrap().at.format("%T%.f").to_string();
        self.agrees(source, &["replay", "--until", &clock]);
        self.agrees(source, &["replay", "--all", "-o", "json"]);
        self.agrees(source, &["replay", "--verify", "-o", "json"]);
        self.agrees(source, &["explain", "scenario/s1", "--all", "-o", "json"]);
        for run in self.runs.iter().map(|name| format!("run/{name}")) {
            self.agrees(source, &["explain", &run, "--all", "-o", "json"]);
            self.agrees(source, &["report", &run, "-o", "csv"]);
        }
    }

    fn check_pages(&self) {
        let servers = ["log", "whole"].map(|it| Ui::start(&self.sandbox, it));
        let runs = self
            .runs
            .iter()
            .step_by(3)
            .map(|it| format!("run?id=bench/{it}&"));
        let pages =
            Vec::from_iter(runs.chain(["?", "events?", "scenario?id=bench/s0&"].map(String::from)));
        // Back and forth, as with the slider.
        let positions = self
            .positions()
            .into_iter()
            .filter(|it| *it >= self.log.start().0 + 30);
        for position in positions.clone().rev().chain(positions) {
            for page in &pages {
                let [skipping, whole] = servers.each_ref().map(|it| {
                    let text = it.request(&format!("GET /{page}at={position}"), "localhost");
                    // A file's slider also covers the records that replace the trimmed ones.
                    let (_, content) = text.split_once("id=\"content\"").expect(&text);
                    (text[..12].to_owned(), content.to_owned())
                });
                assert_eq!(skipping, whole, "{page}at={position}");
            }
        }
    }
}

#[test]
fn commands_show_of_a_log_what_they_show_of_its_export() {
    Case::new(false).check_commands("log");
}

#[test]
fn so_they_do_of_a_trimmed_log_that_a_controller_serves() {
    let case = Case::new(true);
    let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), &[], None).unwrap();
    let url = listener.url();
    let _server = Server::start(listener, case.log.clone(), None).unwrap();
    case.check_commands(&url);
}

#[test]
fn pages_show_of_a_log_what_they_show_of_its_export() {
    Case::new(false).check_pages();
    Case::new(true).check_pages();
}

#[test]
fn what_is_not_needed_is_not_read_and_a_lost_index_or_recap_only_costs_time() {
    let case = Case::new(false);
    let (checkpoints, last) = (
        case.log.checkpoints().unwrap(),
        format!("run/{}", case.runs[2 * ROUNDS - 1]),
    );
    let damage = |kind: &str, at: Position| {
        case.sandbox
            .write(&format!("log/log.current/{kind}-{at}"), "damaged")
    };
    damage("records", checkpoints[1]);
    let stricter = r#"{apiVersion: benchfold.dev/v1alpha1, kind: AnalysisDefinition, metadata: {name: a},
        spec: {objectives: [{name: qps, step: measure, target: {failure: {lessThan: {fixedValue: 1}}}}]}}"#;
    case.sandbox.write("a.yaml", stricter);
    for words in [
        &["replay"][..],
        &["explain", &last],
        &["report", &last],
        &["what-if", &last, "--analysis", "a.yaml"],
    ] {
        case.agrees("log", words);
    }
    for words in [&["log", "check", "log"][..], &["replay", "log", "--verify"]] {
        let until = format!("--until {}", checkpoints[1].0 - 1);
        case.sandbox.run(words).exits(3).says(&until);
    }

    checkpoints
        .iter()
        .skip(3)
        .for_each(|it| _ = damage("index", *it));
    let same = |words: &[&str]| {
        let [log, whole] =
            ["log", "whole"].map(|it| case.sandbox.run(&[words, &[it]].concat()).exits(0));
        assert_eq!(log.stdout, whole.stdout);
        log
    };
    same(&["explain", &last]).says("only costs time");
    damage("recap", checkpoints[checkpoints.len() - 2]);
    let until = (checkpoints[checkpoints.len() - 2].0 + 1).to_string();
    same(&["replay", "--until", &until]).says("a checkpoint is not used");
    checkpoints[3..]
        .iter()
        .for_each(|it| _ = damage("recap", *it));
    same(&["explain", &last]).says("a checkpoint is not used");
}

/// The threads start from recaps, which must not hide what the records say.
#[test]
fn a_verification_in_parts_rests_on_the_records_and_not_on_a_recap() {
    let case = Case::new(false);
    let (checkpoints, folder) = (
        case.log.checkpoints().unwrap(),
        case.sandbox.path("log/log.current"),
    );
    let recap = |at: Position| folder.join(format!("recap-{at}"));
    for at in &checkpoints[1..] {
        std::fs::copy(recap(checkpoints[0]), recap(*at)).unwrap();
    }
    case.agrees("log", &["replay", "--verify", "-o", "json"]);
}

fn all_records(log: &impl Log) -> Vec<Record<Controller>> {
    records(log, Position(0)).map(Result::unwrap).collect()
}

#[test]
fn a_log_of_both_formats_gives_back_every_record() {
    let (sandbox, mut world) = (Sandbox::new(), ModelBackend::new(2, 2));
    let mut first = world.start(MemoryLog::default(), Retention::default());
    world.round(&mut first);
    let (old, mut log) = (
        all_records(first.log()),
        SledLog::open(sandbox.path("log"), "model").unwrap(),
    );
    let format_1 = Vec::from_iter(old.iter().map(|it| it.encode().unwrap()));
    log.append(&format_1).unwrap();

    let (mut runner, mut written) = (world.start(log, keeping(3200)), old);
    world.rerun();
    while let Some(records) = runner.turn(&mut world).unwrap() {
        written.extend(records);
    }
    assert_eq!(all_records(runner.log()), written);
    for (from, expected) in written.iter().enumerate().step_by(7) {
        assert_eq!(
            records(runner.log(), Position(from as u64)).next(),
            Some(Ok(expected.clone()))
        );
    }
    drop(runner);
    let answer = sandbox
        .run(&["replay", "log", "--verify", "--all", "-o", "json"])
        .exits(0)
        .json();
    let is_run = |it: &&Value| it["kind"] == "Run" && it["status"]["phase"] == "Succeeded";
    assert_eq!(
        answer["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(is_run)
            .count(),
        4
    );
}

fn run_names(state: &LogState) -> Vec<String> {
    let runs = state.objects(|it| it.kind == Kind::Run);
    runs.iter().map(|it| it.summary.name.clone()).collect()
}

/// It takes 16 MiB for a checkpoint, and more objects than the codec has slots.
#[test]
fn an_import_and_the_copy_of_a_file_get_checkpoints_that_hold() {
    let mut world = ModelBackend::new(20, 10);
    let mut runner = world.start(MemoryLog::default(), Retention::default());
    while runner.log().last_checkpoint() == Position(0) {
        world.round(&mut runner);
    }
    world.round(&mut runner);
    let all = all_records(runner.log());
    let (mut importer, mut copy) = (Importer::new(MemoryLog::default()), LogCopy::default());
    for batch in all.split_inclusive(|it| matches!(it.entry, Entry::Planned(_))) {
        importer.append(batch).unwrap();
    }
    all.iter().for_each(|it| copy.add(it.clone()).unwrap());
    let [original, imported] = [runner.log(), importer.log()].map(|log| {
        let recap = log.recap_at(log.last_checkpoint());
        (log.checkpoints(), Vec::from_iter(recap))
    });
    assert!(original == imported, "the timers are restated too");

    let copy = copy.view().unwrap();
    assert!(!copy.checkpoints().unwrap().is_empty() && all_records(&copy) == all);
    let [from_copy, from_log] =
        [copy, LogView::new("model".into(), runner.log().clone())].map(|log| {
            LogIndex::new(Header::new("model"), log)
                .at(None, Duration::MAX, run_names)
                .unwrap()
        });
    assert!(
        from_copy == from_log && from_copy.len() > 60,
        "{from_copy:?}"
    );
}

/// Gives no index until its sender is dropped.
struct Slow(LogView, Mutex<mpsc::Receiver<()>>);

impl Log for Slow {
    crate::log::forward_required_methods!();

    fn checkpoints(&self) -> Result<Vec<Position>, LogError> {
        self.0.checkpoints()
    }

    fn recap_at(&self, checkpoint: Position) -> benchfold_core::Stored<'_> {
        self.0.recap_at(checkpoint)
    }

    fn index(&self, _: Position, _: usize) -> Result<Option<Vec<u8>>, LogError> {
        Ok(self.1.lock().unwrap().recv().ok().map(|()| Vec::new()))
    }
}

#[test]
fn a_page_does_not_wait_for_old_segments_and_says_what_it_lacks() {
    let (case, (hold, held)) = (Case::new(false), mpsc::channel());
    let log = LogView::new("model".into(), Slow(case.log.clone(), Mutex::new(held)));
    let mut index = LogIndex::new(Header::new("model"), log);
    let mut look = |patience| {
        index
            .at(None, patience, |it| (run_names(it).len(), it.caveat()))
            .unwrap()
    };
    let (count, caveat) = look(Duration::ZERO);
    assert!((2..2 * ROUNDS).contains(&count) && caveat.unwrap().contains("still being read"));
    drop(hold);
    assert_eq!(look(Duration::MAX), (2 * ROUNDS, None));
}

#[test]
fn a_follower_gets_what_replaces_a_wholly_trimmed_log_once() {
    let mut world = ModelBackend::new(1, 1);
    let mut runner = world.start(MemoryLog::default(), keeping(0));
    world.round(&mut runner);
    let (mut log, mut reader) = (runner.log().clone(), Reader::<Controller>::new(Position(0)));
    assert!(log.start() == log.end() && reader.read(&log).count() > 2);
    let record = Record {
        position: log.end(),
        at: world.now,
        entry: Entry::Planned(Vec::new()),
    };
    log.append(&[record.encode().unwrap()]).unwrap();
    assert_eq!(Vec::from_iter(reader.read(&log)), [Ok(record)]);
}

#[test]
fn ui_goes_on_when_its_folder_is_trimmed() {
    let case = Case::new(false);
    let ui = Ui::start(&case.sandbox, "log");
    let mut log = SledLog::open(case.sandbox.path("log"), "model").unwrap();
    log.trim(&keeping(0), benchfold_core::Time::MAX_UTC)
        .unwrap();
    drop(log);
    let page = ui.request("GET /scenario?id=bench/s0", "localhost");
    assert!(
        page.starts_with("HTTP/1.1 200") && page.contains(&case.runs[0][..4]),
        "{page}"
    );
}

#[test]
fn the_slider_loses_no_record_in_the_gaps_of_one_runs_export() {
    let case = Case::new(false);
    let export = case
        .sandbox
        .run(&["log", "export", "log", "--run", &case.runs[3]])
        .exits(0)
        .stdout;
    let position = |line: &str| line.parse::<Value>().unwrap()["position"].as_u64();
    let positions = Vec::from_iter(export.lines().filter_map(position));
    case.sandbox.write("one", export);
    let gap = positions.windows(2).rfind(|it| it[1] > it[0] + 1).unwrap();
    let ui = Ui::start(&case.sandbox, "one");
    let pages = [gap[0] + 1, gap[0], gap[1]]
        .map(|at| ui.request(&format!("GET /events?at={at}"), "localhost"));
    for (page, at) in pages.iter().zip([gap[0], gap[0], gap[1]]) {
        assert!(page.contains(&format!("Record <b>{at}</b>")), "{page}");
    }
}
