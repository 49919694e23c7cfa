//! A real API server, behind a proxy that misbehaves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::support::proxy::{Proxy, Request, Treatment};
use crate::support::{Lab, Object, With, cluster};

/// A controller behind a proxy with this rule, and a Scenario whose first step waits for `go`.
fn start(rule: impl Fn(&mut Request) -> Treatment + Send + Sync + 'static) -> (Lab, Proxy) {
    let lab = Lab::without_controller();
    let proxy = Proxy::in_front_of(&lab);
    proxy.treat(rule);
    lab.start_controller();
    let steps = [
        lab.measured_step("first", r#"hold go; echo '{"qps": 1}'"#),
        lab.measured_step("second", r#"echo '{"qps": 2}'"#),
    ];
    lab.apply_steps("tried", &steps);
    (lab, proxy)
}

#[track_caller]
fn ends_as_if_nothing_had_happened(lab: &Lab) {
    lab.release("go");
    let run = lab.finished_run("tried", 1);
    assert_eq!(run.standing(), ("Succeeded", ""));
    assert_eq!(run.samples("qps"), [1.0, 2.0]);
    assert_eq!(lab.starts(), ["first", "second"]);
    assert_eq!(lab.created("runs").len(), 1);
    assert_eq!(lab.created("jobs").len(), 2);
}

/// What a request is for, whichever version it asks from.
fn subject(request: &Request) -> String {
    let parts = request.path.split('&');
    let parts = parts.filter(|part| !part.starts_with("resourceVersion="));
    format!("{} {}", request.method, parts.collect::<Vec<_>>().join("&"))
}

#[test]
#[ignore = "needs a cluster"]
fn an_api_server_that_is_away_for_a_minute_costs_only_time() {
    let (lab, proxy) = start(|_| Treatment::Pass);
    lab.wait_for("scenarios", |it| it.standing() == ("Running", ""));
    let knocks = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&knocks);
    proxy.treat(move |_| {
        counter.fetch_add(1, SeqCst);
        Treatment::HangUp
    });
    proxy.cut_streams();
    let said_before = lab.controller_output().len();
    lab.release("go");
    // The length of the outage is what is tested.
    std::thread::sleep(Duration::from_secs(60));
    assert!(
        lab.controller_output().len() > said_before,
        "it said nothing"
    );
    proxy.treat(|_| Treatment::Pass);

    ends_as_if_nothing_had_happened(&lab);
    let knocks = knocks.load(SeqCst);
    assert!((1..300).contains(&knocks), "it asked {knocks} times");
}

#[test]
#[ignore = "needs a cluster"]
fn after_410_gone_a_relist_finds_what_the_watches_missed() {
    let (lab, proxy) = start(|_| Treatment::Pass);
    lab.apply_alone(lab.step("doomed", "true"));
    lab.wait_for("benchmarkjobs", |job| {
        job.name() == "doomed" && job.is_final()
    });
    lab.wait_for("scenarios", |it| it.standing() == ("Running", ""));
    proxy.treat(|_| Treatment::HangUp);
    proxy.cut_streams();
    lab.kubectl(&["delete", "benchmarkjob", "doomed"]);
    lab.release("go");
    lab.wait_until(
        "one pod, which has ended",
        || matches!(&lab.list("pods")[..], [pod] if pod.is_final()),
    );

    // Each watch is refused once. Those of our kinds ask from a version older than their CRDs, so
    // the 410 is the server's own; of Jobs and pods, a young server has forgotten nothing.
    let watches = Arc::new(Mutex::new(BTreeMap::<_, u32>::new()));
    let noted = Arc::clone(&watches);
    proxy.treat(move |request| {
        if request.is_watch() {
            let (subject, mut noted) = (subject(request), noted.lock().unwrap());
            let visits = noted.entry(subject.clone()).or_default();
            *visits += 1;
            if *visits == 1 {
                if !subject.contains("/apis/benchfold.dev/") {
                    return Treatment::Fail(410);
                }
                request.path = format!("{}&resourceVersion=1", subject.trim_start_matches("GET "));
            }
        }
        Treatment::Pass
    });
    lab.wait_until("every watch to be back", || {
        let watches = watches.lock().unwrap();
        watches.len() >= 5 && watches.values().all(|visits| *visits >= 2)
    });
    assert_eq!(lab.finished_run("tried", 1).samples("qps"), [1.0, 2.0]);
    lab.apply_alone(lab.step("later", "true"));
    lab.wait_for("benchmarkjobs", |job| {
        job.name() == "later" && job.is_final()
    });
    assert_eq!(lab.starts().len(), 4);
    lab.stop_controller();
    assert!(lab.replay().iter().all(|item| item.name() != "doomed"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_write_that_loses_a_race_with_409_is_planned_again() {
    // Just before the first status write of each object, someone else changes that object.
    let raced = Mutex::new(BTreeSet::new());
    let (lab, _proxy) = start(move |request| {
        let path = request.path.split('?').next().unwrap_or_default();
        if let [.., namespace, resource, name, "status"] = path.split('/').collect::<Vec<_>>()[..]
            && raced.lock().unwrap().insert(path.to_owned())
        {
            let annotate = ["annotate", "-n", namespace, resource, name, "raced=yes"];
            cluster::kubectl().args(annotate).output().unwrap();
        }
        Treatment::Pass
    });
    ends_as_if_nothing_had_happened(&lab);
    let conflicts = lab.writes().into_iter().filter(|write| write.code == 409);
    let resources: BTreeSet<_> = conflicts.map(|write| write.resource).collect();
    assert!(resources.len() >= 3, "conflicts only on {resources:?}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_429_keeps_that_request_away_for_as_long_as_retry_after_says() {
    const SECONDS: u32 = 2;
    // For each subject: when it was throttled, and when it came back.
    let times = Arc::new(Mutex::new(BTreeMap::<_, Vec<Instant>>::new()));
    let noted = Arc::clone(&times);
    let (lab, _proxy) = start(move |request| {
        if !request.is_write() && !request.is_watch() {
            return Treatment::Pass;
        }
        let mut noted = noted.lock().unwrap();
        let visits = noted.entry(subject(request)).or_default();
        visits.push(Instant::now());
        match visits.len() {
            1 => Treatment::Throttle(SECONDS),
            _ => Treatment::Pass,
        }
    });
    ends_as_if_nothing_had_happened(&lab);
    let times = times.lock().unwrap().clone();
    assert!(times.len() > 10, "{times:?}");
    for (subject, visits) in times {
        let away = visits[1] - visits[0];
        let asked = Duration::from_secs(SECONDS.into());
        assert!(away >= asked, "{subject} came back after {away:?}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn server_errors_and_lost_replies_make_nothing_twice() {
    let visits = Mutex::new(BTreeMap::<_, u32>::new());
    let (lab, _proxy) = start(move |request| {
        let mut visits = visits.lock().unwrap();
        let visit = visits.entry(subject(request)).or_default();
        *visit += 1;
        match (*visit % 4, request.is_write()) {
            (1, true) => Treatment::Fail(500),
            (1, false) => Treatment::Fail(503),
            (2, true) => Treatment::LoseReply,
            _ => Treatment::Pass,
        }
    });
    ends_as_if_nothing_had_happened(&lab);
}

#[test]
#[ignore = "needs a cluster"]
fn neither_a_cancel_nor_a_timeout_waits_for_an_output_that_never_comes() {
    let lab = Lab::without_controller();
    let (proxy, asked) = (Proxy::in_front_of(&lab), Arc::new(AtomicUsize::new(0)));
    let counter = Arc::clone(&asked);
    proxy.treat(move |request| {
        if !request.path.contains("/log?") || request.path.contains("follow=true") {
            return Treatment::Pass;
        }
        counter.fetch_add(1, SeqCst);
        Treatment::Trickle
    });
    lab.start_controller();
    lab.apply_steps("read", &[lab.measured_step("read", r#"echo '{"qps": 1}'"#)]);
    lab.wait_until("a read of the output", || asked.load(SeqCst) > 0);
    let cancel = serde_json::json!({"spec": {"cancel": true}});
    lab.patch("runs", lab.only("runs").name(), &cancel);
    assert_eq!(lab.finished_run("read", 1).standing().0, "Cancelled");

    lab.apply_steps(
        "slow",
        &[lab.step("slow", "hold never").with("/timeout", "2s")],
    );
    assert_eq!(
        lab.finished_run("slow", 1).standing(),
        ("Failed", "Timeout")
    );
    assert_eq!(lab.running_containers(), 0);
}
