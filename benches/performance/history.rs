//! Measures memory, replay, pages and restart with long logs, which the real runner and machine write on
//! the model cluster.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use benchfold_core::{Checkpoint, Log, Position, Retention, Runner, records};
use benchfold_log::SledLog;
use benchfold_machine::Controller;
use benchfold_web::{Listener, Server};
use futures::StreamExt;
use http::Method;
use itertools::Itertools;
use serde_json::Value;

use crate::api::text;
use crate::counts::record_bytes;
use crate::model::ModelBackend;
use crate::process::{BINARY, median_seconds, memory_mib, output};
use crate::release::binaries;
use crate::scenario::{self, ScenarioShape};
use crate::table::{print_pair, print_row};
use crate::test_cluster::TestCluster;
use crate::time_travel::{self, first_page, first_page_of};

/// As many records of format 1 as fill one of its segments.
const FORMAT_1_SEGMENT_RECORDS: usize = 9_500;
const TRIMS: usize = 5;
const MILLION: u64 = 1_000_000;
const KEEP_ALL: Retention = Retention {
    max_bytes: 64 << 30,
    max_age: Duration::from_secs(3650 * 86_400),
};

pub(crate) async fn measure() {
    let cluster = TestCluster::start(BINARY).await;
    let system = cluster
        .api
        .send(Method::GET, "namespaces/kube-system", &Value::Null);
    let (system, folder) = (system.await, cluster.path("history"));
    let log = SledLog::open(&folder, text(&system["metadata"]["uid"])).unwrap();
    let mut backend = ModelBackend::new(50, 5);
    let mut runner = backend.start(log, KEEP_ALL);
    let copy = |name: &str| {
        let copy = cluster.path(name);
        output(Command::new("cp").arg("-r").arg(&folder).arg(&copy));
        copy
    };
    // Grows the log to `end` records. Returns the peak memory meanwhile, and a copy of the log.
    let mut grow = |end: u64| {
        let mut highest = 0.0;
        while runner.log().end().0 < end {
            backend.round(&mut runner);
            highest = memory_mib(std::process::id(), "VmRSS:")
                .unwrap()
                .max(highest);
        }
        (highest, copy(&end.to_string()))
    };
    let ((early, short), (late, long)) = (grow(MILLION), grow(10 * MILLION));
    print_row(
        "Memory over ten million records of churn, times that over the first million",
        late / early,
        format!("{early:.0} and {late:.0} MiB, on the model cluster"),
    );
    let released = cluster.path("format-1");
    copy_in_format_1(&short, &released);
    replay(&short, &released);
    time_travel::measure(&short, &released, &long);

    let (after_trim, is_whole) =
        pages_while_trimming(runner.retaining(Retention::default()), &mut backend);
    let now = first_page_of(&cluster, BINARY, &copy("full")).await;
    let before = first_page_of(&cluster, binaries()[1], &released).await;
    let wholeness = |is_whole| {
        if is_whole {
            ""
        } else {
            "; the oldest deleted Runs follow"
        }
    };
    let note = format!(
        "{} and {} answers of 503; 0.1.0's log has only a million records{}",
        now.1,
        before.1,
        wholeness(now.2)
    );
    print_pair(
        "A controller's first page, with a full log, s",
        [now.0, before.0],
        note,
    );
    let note = format!("the slowest of {TRIMS}{}", wholeness(is_whole));
    print_row("Its next page after a trimming, s", after_trim, note);

    let relist = first_action(&cluster, &cluster.path("empty"), "none").await;
    let one = first_action(&cluster, &short, "one").await;
    print_row(
        "Restart to first action at ten million records, s",
        first_action(&cluster, &long, "ten").await,
        format!("{one:.2} at one million, and {relist:.2} with an empty log"),
    );
}

/// The same records as the release stores them.
fn copy_in_format_1(from: &Path, to: &Path) {
    let from = SledLog::read(from).unwrap();
    let mut to = SledLog::open(to, from.world()).unwrap();
    let all = records::<Controller>(&from, Position(0)).map(Result::unwrap);
    for segment in &all.chunks(FORMAT_1_SEGMENT_RECORDS) {
        let (times, encoded): (Vec<_>, Vec<_>) =
            segment.map(|it| (it.at, it.encode().unwrap())).unzip();
        to.append(&encoded).unwrap();
        let at = times[times.len() - 1];
        to.checkpoint(&Checkpoint {
            at,
            ..Checkpoint::default()
        })
        .unwrap();
    }
}

fn replay(ours: &Path, released: &Path) {
    let logs = [ours, released].map(|it| SledLog::read(it).unwrap());
    let count = logs[0].end().0 as f64;
    print_pair(
        "Bytes a record, before compression",
        logs.map(|it| record_bytes(&it) / count),
        "",
    );
    let time = |binary, log, flags: &[&str]| {
        median_seconds(
            if log == ours { 3 } else { 1 },
            Command::new(binary).arg("replay").arg(log).args(flags),
        )
    };
    let seconds = [time(BINARY, ours, &[]), time(binaries()[1], released, &[])];
    print_pair(
        "`replay` of a million records, s",
        seconds,
        "it starts at the last checkpoint",
    );
    for flag in ["--all", "--verify"] {
        let rates = [(BINARY, ours), (binaries()[1], released)]
            .map(|(binary, log)| count / time(binary, log, &[flag]) / 1e3);
        let note = format!(
            "{:.1} times; {:.0} with the log of 0.1.0",
            rates[0] / rates[1],
            count / time(BINARY, released, &[flag]) / 1e3
        );
        print_pair(
            &format!("`replay {flag}` of a million records, thousands a second"),
            rates,
            note,
        );
    }
}

/// Trims the log to its limit while it is served. Returns the seconds of the slowest first page
/// after a trimming, and whether each had all that was deleted.
fn pages_while_trimming(
    mut runner: Runner<Controller, SledLog>,
    backend: &mut ModelBackend,
) -> (f64, bool) {
    let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), &[], None).unwrap();
    let url = listener.url();
    let server = Server::start(listener, runner.log().view(), None).unwrap();
    let mut page_after_trim = || {
        let start = runner.log().start();
        while runner.log().start() == start {
            backend.round(&mut runner);
        }
        server.publish(runner.log().view());
        let (seconds, refusals, is_whole) = first_page(&url);
        assert_eq!(refusals, 0);
        (seconds, is_whole)
    };
    let pages = Vec::from_iter((0..TRIMS).map(|_| page_after_trim()));
    (
        pages.iter().map(|it| it.0).fold(0.0, f64::max),
        pages.iter().all(|it| it.1),
    )
}

/// The seconds from a controller's start until a Scenario that was waiting for it has a status.
async fn first_action(cluster: &TestCluster, log: &Path, name: &str) -> f64 {
    let shape = ScenarioShape {
        steps: 1,
        repetitions: 1,
        parallelism: 1,
    };
    scenario::run(&cluster.api, &[shape.manifest(name)], |_| true).await;
    let mut changes = cluster.api.watch("scenarios").await;
    let (began, _controller) = (Instant::now(), cluster.start_controller(BINARY, log));
    loop {
        let (_, scenario) = changes.next().await.unwrap();
        if scenario["metadata"]["name"] == name && scenario["status"].is_object() {
            return began.elapsed().as_secs_f64();
        }
    }
}
