//! However a run ends, no process and no volume is left.

use std::hash::{BuildHasher, RandomState};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::case::{Case, Running, pod, wait_until, with};

/// A step that leaves a background job, an orphan and a daemon that ignores SIGTERM. The number of
/// seconds that they sleep tells them from all other processes.
struct Litter {
    step: Value,
    seconds: String,
}

impl Litter {
    fn new(case: &Case, then: &str) -> Self {
        let seconds = (100_000_000 + RandomState::new().hash_one(0) % 100_000_000).to_string();
        let script = format!(
            r#": volume=/data; nap="busybox sleep {seconds}"; $nap & ($nap &)
            (busybox setsid busybox sh -c "trap '' TERM; $nap & touch /data/daemon; wait" >/dev/null 2>&1 &)
            until [ -e /data/daemon ]; do sleep 0.01; done
            mkdir -p /data/a/b; touch /data/a/b/c; chmod 0 /data/a/b /data/a; {then}"#
        );
        let step = case.step("litter", &script);
        Self { step, seconds }
    }

    /// Waits until its last command runs too, and gives its volume's path as that sees it.
    fn wait(&self, case: &Case, running: &mut Running) -> String {
        let nap = format!("busybox sleep {}", self.seconds);
        wait_until("its processes run", || {
            assert!(!running.has_ended(), "the run has ended too soon");
            case.processes(&nap)
                .iter()
                .filter(|it| it.ends_with(&nap))
                .count()
                == 4
        });
        let lines = case.processes(&nap).concat();
        let rest = lines.split_once("volume=").expect("its shell").1;
        rest.split(';').next().unwrap_or_default().to_owned()
    }

    fn is_gone(&self, case: &Case) -> bool {
        case.processes(&self.seconds).is_empty()
    }
}

/// Asks the node, through a step that mounts nothing. Only a process sees the node's files; the
/// volumes of containers are looked for in `TMPDIR`.
fn exists(case: &Case, path: &str) -> bool {
    let script = format!("test ! -e {path} || echo there");
    let spec = json!({"containers": [case.container("main", &script)]});
    let run = case.run(json!({"steps": [pod("look", spec)]}), 0);
    case.printed(&run).contains("there")
}

fn send(running: &Running, signal: Signal) {
    kill_process_group(Pid::from_child(&running.child), signal).expect("it still runs");
}

pub(crate) fn a_timeout_sends_sigterm_and_then_sigkill(case: &Case) {
    let litter = Litter::new(
        case,
        "trap 'echo got SIGTERM' TERM; while :; do $nap & wait || :; done",
    );
    let step = with(litter.step.clone(), json!({"timeout": "5s"}));
    let run = case.run(json!({"steps": [step]}), 3);
    assert_eq!(run["status"]["reason"], "Timeout");
    assert!(
        case.printed(&run).contains("got SIGTERM"),
        "{}",
        case.printed(&run)
    );
    assert!(litter.is_gone(case));
}

pub(crate) fn an_exit_leaves_nothing(case: &Case) {
    let litter = Litter::new(case, "echo /data");
    let run = case.run(json!({"steps": [litter.step]}), 0);
    assert!(litter.is_gone(case));
    assert!(!exists(case, case.printed(&run).trim()));
}

pub(crate) fn ctrl_c_leaves_nothing_and_lets_teardown_run(case: &Case) {
    let litter = Litter::new(case, "$nap & wait");
    let teardown = case.step("clean", "echo cleaned");
    let mut running = case.start(&json!({"steps": [litter.step], "teardown": [teardown]}));
    let volume = litter.wait(case, &mut running);
    send(&running, Signal::INT);
    let run = running.ends_with(3);
    assert_eq!(run["status"]["phase"], "Cancelled");
    assert!(case.printed(&run).contains("cleaned"));
    assert!(litter.is_gone(case) && !exists(case, &volume));
}

pub(crate) fn kill_9_leaves_nothing(case: &Case) {
    let litter = Litter::new(case, "$nap & wait");
    let mut running = case.start(&json!({"steps": [litter.step]}));
    let volume = litter.wait(case, &mut running);
    send(&running, Signal::KILL);
    wait_until("its processes are gone", || litter.is_gone(case));
    wait_until("TMPDIR is empty", || !case.has_temporary_files());
    wait_until("its volume is gone", || !exists(case, &volume));
}
