//! A controller on the logs that each release wrote.

use std::fs;

use serde_json::Value;

use crate::fixture::{Fixture, assert_keeps, psql};
use crate::support::postgres::Postgres;
use crate::support::{Lab, Object, Process, benchfold, cluster};

fn replay(log: &str, flags: &[&str]) -> Value {
    let mut command = benchfold();
    command.args(["replay", log, "--all", "-o", "json"]);
    let output = command.args(flags).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    serde_json::from_slice(&output.stdout).expect(&said)
}

/// A log belongs to one cluster, and the one that it was written on is gone.
fn move_to_cluster(folder: &str, world: &str) {
    let path = format!("{folder}/log.current/identity");
    let old = fs::read_to_string(&path).unwrap();
    let identity = format!("{}\nworld {world}", old.lines().next().unwrap());
    let mut crc = flate2::Crc::new();
    crc.update(identity.as_bytes());
    fs::write(path, format!("{identity}\ncrc32 {:08x}\n", crc.sum())).unwrap();
}

#[test]
#[ignore = "needs a cluster"]
fn a_controller_resumes_on_each_released_log_and_keeps_its_history() {
    let (lab, postgres) = (Lab::without_controller(), Postgres::new());
    let system = cluster::read("/api/v1/namespaces/kube-system");
    let adopt = format!(
        "UPDATE benchfold_logs SET world = '{}', name = 'namespace.{}'",
        system.uid(),
        lab.namespace
    );
    let mut count = 0;
    for fixture in Fixture::all().iter().filter(|it| it.world() != "local") {
        let (folders, databases) = (fixture.folders(), fixture.databases(&postgres.url));
        (folders.iter()).for_each(|(_, folder)| move_to_cluster(folder, system.uid()));
        (databases.iter()).for_each(|(_, url)| psql(url, &["-c", &adopt]));
        for (source, log) in folders.into_iter().chain(databases) {
            count += 1;
            let (name, next) = (
                format!("{}/{source}", fixture.name),
                format!("next-{count}"),
            );
            // Else the age of the fixture would have its history trimmed.
            let mut command = lab.benchfold(&["controller", "--log-max-age", "3650d"]);
            command.args(["--log", &log, "--listen", "off"]);
            // The servers that the log names are gone, and others may have their addresses.
            command.args(["--allow-destination", "nowhere.invalid"]);
            let mut controller = Process::start(&mut command, &lab.file(&next));
            lab.apply_steps(&next, &[lab.step("one", "true")]);
            lab.wait_until(&name, || {
                assert_eq!(controller.ending(), None, "{name}: {}", controller.stderr());
                lab.only("scenarios").is_final()
            });
            let done = lab.finished_run(&next, 1);
            assert_eq!(done.standing(), ("Succeeded", ""), "{name}");
            controller.signal("TERM");
            assert_eq!(controller.exit_code(), Some(0), "{}", controller.stderr());
            lab.kubectl(&["delete", "scenario", &next]);

            let now = replay(&log, &["--verify"]);
            assert_ne!(now.text("/verification/result"), "Diverged", "{name}");
            assert!(now.items("/items").iter().any(|it| it.uid() == done.uid()));
            let released = fixture.answer(source);
            let then = replay(&log, &["--until", &released["position"].to_string()]);
            assert_keeps(&then["items"], &released["items"], &name);
        }
    }
    assert_ne!(count, 0);
    assert_eq!(lab.starts().len(), count);
}
