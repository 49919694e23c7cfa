//! Leader election, and replicas that share a log in PostgreSQL.

use chrono::{DateTime, FixedOffset};
use serde_json::Value;

use crate::support::postgres::Postgres;
use crate::support::{Lab, Object, Process, benchfold, run};

fn replica(lab: &Lab, postgres: &Postgres, name: &str, says: &str) -> Process {
    let mut command = lab.benchfold(&["controller", "--metrics-listen", "0", "--listen", "off"]);
    command.env("BENCHFOLD_LOG_URL", &postgres.url);
    let replica = Process::start(&mut command, &lab.file(name));
    wait_to_hear(lab, &replica, says);
    replica
}

#[track_caller]
fn wait_to_hear(lab: &Lab, replica: &Process, words: &str) {
    lab.wait_until(words, || replica.stderr().contains(words));
}

fn lease_time(lease: &Value, field: &str) -> DateTime<FixedOffset> {
    lease["spec"][field].as_str().unwrap().parse().unwrap()
}

/// Call it once the leader has stopped renewing.
fn wait_for_takeover(lab: &Lab, standby: &Process, of: &str) {
    let before = lab.only("leases");
    wait_to_hear(lab, standby, "ready");
    let after = lab.only("leases");
    let silence = lease_time(&after, "acquireTime") - lease_time(&before, "renewTime");
    assert_eq!(before["spec"]["leaseDurationSeconds"], 15);
    assert!(silence.num_seconds() >= 15, "{before} {after}");
    let said = standby.stderr();
    let ready = said.lines().find(|line| line.contains("ready")).unwrap();
    let ready: DateTime<FixedOffset> = ready.split(' ').next().unwrap().parse().unwrap();
    println!(
        "after the last renewal of {of}: leads in {:.1} s, ready in {:.1} s",
        silence.as_seconds_f64(),
        (ready - lease_time(&before, "renewTime")).as_seconds_f64()
    );
}

fn answer(arguments: &[&str]) -> Value {
    let printed = run(benchfold().args(arguments).args(["-o", "json"]), "");
    serde_json::from_str(&printed.unwrap()).unwrap()
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_outlives_a_killed_leader_a_frozen_one_and_a_crash_of_postgresql() {
    let (lab, postgres) = (Lab::without_controller(), Postgres::new());
    let start = |name, says| replica(&lab, &postgres, name, says);
    let names = ["kill", "freeze", "crash", "stop"];
    let step = |name| lab.measured_step(name, &format!(r#"hold {name}; echo '{{"qps": 5}}'"#));
    let (first, mut second) = (start("first", "ready"), start("second", "standing by"));
    lab.apply_steps("demo", &names.map(step));
    lab.wait_for_starts(1);
    lab.wait_until("a ready standby", || second.monitored("/readyz").0 == 200);
    assert!(first.monitored("/metrics").1.contains("_leader 1\n"));
    assert!(second.monitored("/metrics").1.contains("_leader 0\n"));

    drop(first);
    lab.release("kill");
    wait_for_takeover(&lab, &second, "a killed leader");
    lab.wait_for_starts(2);

    let mut third = start("third", "standing by");
    second.signal("STOP");
    lab.release("freeze");
    wait_for_takeover(&lab, &third, "a frozen leader");
    // It wakes to the news that its step has ended, with the next one not yet planned.
    second.signal("CONT");
    assert_eq!(second.exit_code(), Some(3));
    assert!(second.stderr().contains(" over"), "{}", second.stderr());
    lab.wait_for_starts(3);

    let mut fourth = start("fourth", "standing by");
    postgres.control("crash").unwrap();
    lab.release("crash");
    wait_to_hear(&lab, &third, "nothing is done until");
    lab.wait_until("no readiness", || third.monitored("/readyz").0 == 503);
    assert_eq!(third.monitored("/healthz").0, 200);
    assert_eq!(lab.created("jobs").len(), 3);
    postgres.control("start").unwrap();
    lab.wait_for_starts(4);

    let holder = || lab.only("leases").text("/spec/holderIdentity").to_owned();
    let stopped = holder();
    third.signal("TERM");
    assert_eq!(third.exit_code(), Some(0));
    assert_ne!(holder(), stopped, "a clean stop hands the Lease over");
    lab.release("stop");
    let done = lab.finished_run("demo", 1);
    assert_eq!(done.standing(), ("Succeeded", ""));
    assert_eq!(done.samples("qps"), [5.0; 4]);
    assert_eq!(lab.starts(), names);
    assert_eq!(lab.created("jobs").len(), 4);
    fourth.signal("TERM");
    assert_eq!(fourth.exit_code(), Some(0));
    for replica in [second, third, fourth] {
        assert!(!replica.stderr().contains(postgres.password()));
    }

    let url = &postgres.url;
    let replayed = answer(&["replay", url, "--verify"]);
    assert_eq!(replayed.text("/verification/result"), "Verified");
    assert!(
        replayed
            .items("/items")
            .iter()
            .any(|it| it.uid() == done.uid())
    );
    assert_eq!(answer(&["log", "check", url])["starts"], 4);
    moves_to_sled_and_back(&lab, url);
}

fn moves_to_sled_and_back(lab: &Lab, url: &str) {
    let log = |arguments: &[&str], input: &str| run(benchfold().arg("log").args(arguments), input);
    let export = |source: &str| log(&["export", "--keep-secrets", source], "").unwrap();
    let (whole, folder) = (export(url), lab.file("log").display().to_string());
    log(&["import", "-", "--log", &folder], &whole).unwrap();
    assert!(export(&folder) == whole);

    lab.start_controller();
    lab.wait_until("a controller", || lab.controller_output().contains("ready"));
    lab.stop_controller();
    let moved = format!("{url}&log=moved");
    log(&["import", &folder, "--log", &moved], "").unwrap();
    assert!(export(&moved) == export(&folder));
    assert_eq!(answer(&["log", "check", &moved])["starts"], 5);
    let again = log(&["import", &folder, "--log", &moved], "").unwrap_err();
    assert!(again.contains("there already"), "{again}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_lone_leader_goes_on_after_its_lease_has_run_out_or_was_deleted() {
    let lab = Lab::without_controller();
    let mut command = lab.benchfold(&["controller", "--log", "log", "--leader-elect"]);
    let mut leader = Process::start(&mut command, &lab.file("controller"));
    wait_to_hear(&lab, &leader, "ready");
    leader.signal("STOP");
    lab.kubectl(&["delete", "lease", "benchfold"]);
    lab.apply_steps("demo", &[lab.step("one", "true")]);
    // The Lease's duration is what is tested.
    std::thread::sleep(std::time::Duration::from_secs(16));
    leader.signal("CONT");
    assert_eq!(lab.finished_run("demo", 1).standing(), ("Succeeded", ""));
    assert_ne!(lab.only("leases").text("/spec/holderIdentity"), "");
    leader.signal("TERM");
    assert_eq!(leader.exit_code(), Some(0));
    assert_eq!(lab.only("leases").text("/spec/holderIdentity"), "");
}
