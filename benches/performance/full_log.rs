//! Measures the pages and the restart of a controller whose log has reached its size limit.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use benchfold_core::{Log, Retention, Runner};
use benchfold_log::SledLog;
use benchfold_machine::Controller;
use benchfold_web::{Listener, Server};
use futures::StreamExt;
use http::Method;
use serde_json::Value;

use crate::api::text;
use crate::history::{MILLION, copy_in_format_1};
use crate::model::ModelBackend;
use crate::process::{BINARY, output};
use crate::release::binaries;
use crate::scenario::{self, ScenarioShape};
use crate::table::{print_pair, print_row};
use crate::test_cluster::TestCluster;

const TRIMS: usize = 5;

pub(crate) async fn measure() {
    let cluster = TestCluster::start(BINARY).await;
    let system = (cluster.api)
        .send(Method::GET, "namespaces/kube-system", &Value::Null)
        .await;
    let [full, again, short, released] =
        ["full", "again", "short", "format-1"].map(|it| cluster.path(it));
    let copy = |to: &Path| output(Command::new("cp").arg("-r").arg(&full).arg(to));
    let mut backend = ModelBackend::new(50, 5);
    let log = SledLog::open(&full, text(&system["metadata"]["uid"])).unwrap();
    let mut runner = backend.start(log, Retention::default());
    while runner.log().end().0 < MILLION {
        backend.round(&mut runner);
    }
    copy(&short);
    copy_in_format_1(&short, &released);

    let wholeness = |is_whole| {
        if is_whole {
            ""
        } else {
            "; the oldest deleted Runs follow"
        }
    };
    let (after_trim, is_whole) = pages_while_trimming(&mut runner, &mut backend);
    let millions = (runner.log().end().0 - runner.log().start().0) as f64 / 1e6;
    drop(runner);
    copy(&again);
    let note = format!("the slowest of {TRIMS}{}", wholeness(is_whole));
    print_row(
        "A controller's next page after a trimming, s",
        after_trim,
        note,
    );
    let now = first_page_of(&cluster, BINARY, &again).await;
    let before = first_page_of(&cluster, binaries()[1], &released).await;
    let note = format!(
        "{} and {} answers of 503; {millions:.1} million records, and one million{}",
        now.1,
        before.1,
        wholeness(now.2)
    );
    print_pair(
        "Its first page, with a full log, s",
        [now.0, before.0],
        note,
    );

    let relist = first_action(&cluster, &cluster.path("empty"), "none").await;
    print_row(
        "Restart to first action, with a full log, s",
        first_action(&cluster, &full, "full").await,
        format!("{relist:.2} with an empty log"),
    );
}

/// Grows the log beyond its limit while it is served. Returns the seconds of the slowest first page
/// after a trimming, and whether each had all that was deleted.
fn pages_while_trimming(
    runner: &mut Runner<Controller, SledLog>,
    backend: &mut ModelBackend,
) -> (f64, bool) {
    let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), &[], None).unwrap();
    let url = listener.url();
    let server = Server::start(listener, runner.log().view(), None).unwrap();
    let mut page_after_trim = || {
        let start = runner.log().start();
        while runner.log().start() == start {
            backend.round(runner);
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

/// The seconds until the front page at `url` comes, the answers of 503 meanwhile, and whether the
/// page has all that was deleted.
fn first_page(url: &str) -> (f64, usize, bool) {
    let (began, mut refusals) = (Instant::now(), 0);
    loop {
        let page = output(Command::new("curl").args(["-sSL", "-b", "", "-w", "%{http_code}", url]));
        if !page.ends_with("503") {
            assert!(page.ends_with("200") && page.contains("s49"), "{page}");
            return (
                began.elapsed().as_secs_f64(),
                refusals,
                !page.contains("still being read"),
            );
        }
        refusals += 1;
        assert!(began.elapsed() < Duration::from_secs(1800), "{page}");
    }
}

/// The first page of a controller that has just started on `log`.
async fn first_page_of(cluster: &TestCluster, binary: &str, log: &Path) -> (f64, usize, bool) {
    let _controller = cluster.controller(binary, log).await;
    first_page(&std::fs::read_to_string(log.join("log.url")).unwrap())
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
