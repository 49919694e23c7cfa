//! `kill -9`, with the log kept, wiped or stale.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::{Lab, Object};

const JOBS: u32 = 24;

/// A linear congruential generator; the upper bits are good enough to pick moments.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 33) % bound
    }
}

fn copy_folder(from: &Path, to: &Path) {
    let _ = fs::remove_dir_all(to);
    let copied = Command::new("cp").arg("-a").args([from, to]).status();
    assert!(copied.unwrap().success());
}

/// By the audit log, we created these objects, each once, and no other.
#[track_caller]
fn assert_created_once(lab: &Lab, resource: &str, names: BTreeSet<&str>) {
    let mut codes = BTreeMap::<_, Vec<_>>::new();
    let writes = lab.writes();
    let creates = writes.iter().filter(|write| write.verb == "create");
    // A request that is cut off before its body has been read has no name.
    for write in creates.filter(|write| write.resource == resource && !write.name.is_empty()) {
        codes.entry(&*write.name).or_default().push(write.code);
    }
    assert_eq!(BTreeSet::from_iter(codes.keys().copied()), names);
    for (name, codes) in codes {
        let successes = codes.iter().filter(|code| **code == 201).count();
        // When its client dies, the server notes a 5xx, although the write may go through.
        let was_cut_off = codes.iter().any(|code| *code >= 500);
        assert!(
            successes == 1 || successes == 0 && was_cut_off,
            "{name}: {codes:?}"
        );
    }
}

#[test]
#[ignore = "needs a cluster"]
fn kills_at_random_moments_make_each_job_once_and_lose_no_result() {
    let mut dice = Dice(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs());
    let lab = Lab::new();
    let spec = json!({
        "matrix": [{"name": "n", "values": (0..JOBS).collect::<Vec<_>>()}],
        "parallelism": 3,
        "steps": [lab.measured_step("count", r#"echo '{"n": {{ n }} }'"#)],
    });
    lab.apply(&lab.manifest("Scenario", "battered", spec));

    let (log, stale) = (lab.file("log"), lab.file("stale-log"));
    let is_over = || lab.only("scenarios").is_final();
    let mut kills = 0;
    while !is_over() {
        // Counted in writes, so that the kills spread through the Run on a machine of any speed.
        let due = lab.writes().len() + 1 + dice.below(12) as usize;
        lab.wait_until("more writes", || lab.writes().len() >= due || is_over());
        std::thread::sleep(Duration::from_millis(dice.below(100)));
        lab.kill_controller();
        lab.replay();
        match kills % 4 {
            0 => copy_folder(&log, &stale),
            1 => fs::remove_dir_all(&log).unwrap(),
            2 => {}
            _ => copy_folder(&stale, &log),
        }
        kills += 1;
        lab.start_controller();
    }
    assert!(kills >= 8, "only {kills} kills");

    let run = lab.finished_run("battered", 1);
    assert_eq!(run.standing(), ("Succeeded", ""));
    assert_eq!(run.samples("n"), Vec::from_iter((0..JOBS).map(f64::from)));
    assert_eq!(lab.starts().len(), JOBS as usize);
    let benchmark_jobs = lab.list("benchmarkjobs");
    let attempts = benchmark_jobs
        .iter()
        .flat_map(|job| job.items("/status/attempts"));
    let attempted: BTreeSet<_> = attempts.map(|attempt| attempt.text("/job")).collect();
    assert_eq!(attempted.len(), JOBS as usize);
    assert_created_once(&lab, "jobs", attempted);
    let names = benchmark_jobs.iter().map(Object::name).collect();
    assert_created_once(&lab, "benchmarkjobs", names);
    assert_created_once(&lab, "runs", BTreeSet::from([run.name()]));
    // The last controller may not even have its signal handlers yet.
    lab.kill_controller();
}
