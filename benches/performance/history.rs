//! Measures memory, replay and restart with long logs, which the real runner and machine write on
//! the model cluster.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use benchfold_core::{Log, Position, Record, Replay, Retention};
use benchfold_files::records;
use benchfold_log::SledLog;
use benchfold_machine::Controller;
use futures::StreamExt;
use http::Method;
use serde_json::Value;

use crate::api::text;
use crate::model::ModelBackend;
use crate::process::{memory_mib, output};
use crate::scenario::{self, ScenarioShape};
use crate::table::Target::{AtLeast, AtMost};
use crate::table::print_row;
use crate::test_cluster::TestCluster;

const MILLION: u64 = 1_000_000;
const KEEP_ALL: Retention = Retention {
    max_bytes: 64 << 30,
    max_age: Duration::from_secs(3650 * 86_400),
};

pub(crate) async fn measure() {
    let cluster = TestCluster::start().await;
    let system = cluster
        .api
        .send(Method::GET, "namespaces/kube-system", &Value::Null);
    let (system, folder) = (system.await, cluster.path("history"));
    let log = SledLog::open(&folder, text(&system["metadata"]["uid"])).unwrap();
    let mut backend = ModelBackend::new(50, 5);
    let mut runner = backend.start(log, KEEP_ALL);
    // Grows the log to `end` records. Returns the peak memory meanwhile, and a copy of the log.
    let mut grow = |end: u64| {
        let mut highest = 0.0;
        while runner.log().end().0 < end {
            backend.round(&mut runner);
            highest = memory_mib(std::process::id(), "VmRSS:")
                .unwrap()
                .max(highest);
        }
        let copy = cluster.path(&end.to_string());
        output(Command::new("cp").arg("-r").arg(&folder).arg(&copy));
        (highest, copy)
    };
    let ((early, short), (late, long)) = (grow(MILLION), grow(10 * MILLION));
    print_row(
        "Memory over ten million records of churn, times that over the first million",
        late / early,
        AtMost(1.2),
        format!("{early:.0} and {late:.0} MiB, on the model cluster"),
    );
    replay(&short);
    let relist = first_action(&cluster, &cluster.path("empty"), "none").await;
    for (history, log) in [("one", short), ("ten", long)] {
        let seconds = first_action(&cluster, &log, history).await;
        print_row(
            &format!("Restart to first action at {history} million records, less the relist, s"),
            seconds - relist,
            AtMost(1.0),
            format!("{seconds:.2} s, and {relist:.2} s with an empty log"),
        );
    }
}

fn replay(folder: &Path) {
    let log = SledLog::read(folder).unwrap();
    let rate = |take: fn(&mut Replay<Controller>, &Record<Controller>)| {
        let mut rates = [(); 3].map(|()| {
            let (began, mut replay) = (Instant::now(), Replay::default());
            records(&log, Position(0)).for_each(|record| take(&mut replay, &record.unwrap()));
            log.end().0 as f64 / began.elapsed().as_secs_f64()
        });
        rates.sort_by(f64::total_cmp);
        rates[1]
    };
    let decoded = rate(|_, record| _ = black_box(record));
    let folded = rate(Replay::fold);
    let verified = rate(|replay, record| replay.verify(record).unwrap());
    print_row(
        "Replay of a million records, % of scanning and decoding them",
        folded / decoded * 100.0,
        AtLeast(50.0),
        format!("{:.0},000 a second are decoded", decoded / 1000.0),
    );
    let each = crate::counts::record_bytes(&log) / log.end().0 as f64;
    print_row(
        "The same, thousand records a second",
        folded / 1000.0,
        AtLeast(500.0),
        format!(
            "{each:.0} bytes each; {:.0} with `--verify`",
            verified / 1000.0
        ),
    );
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
    let (began, _controller) = (Instant::now(), cluster.start_controller(log));
    loop {
        let (_, scenario) = changes.next().await.unwrap();
        if scenario["metadata"]["name"] == name && scenario["status"].is_object() {
            return began.elapsed().as_secs_f64();
        }
    }
}
