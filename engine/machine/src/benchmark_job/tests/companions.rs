//! Steps whose pods have more containers than the measured one.

use super::*;

fn at(second: u64) -> Time {
    Time::UNIX_EPOCH + Span::seconds(second)
}

fn ended(code: i32, from: u64, to: u64) -> Exit {
    Exit {
        code,
        started: Some(at(from)),
        finished: Some(at(to)),
        ..Exit::default()
    }
}

fn server(sidecar: bool, state: ContainerState, last_exit: Option<Exit>) -> Container {
    Container {
        name: "server".into(),
        init: false,
        sidecar,
        image: String::new(),
        digest: None,
        state,
        last_exit,
    }
}

fn second(code: i32, end: u64) -> Container {
    server(false, ContainerState::Exited(ended(code, 10, end)), None)
}

fn sidecar(code: i32, end: u64) -> Container {
    server(true, ContainerState::Exited(ended(code, 5, end)), None)
}

fn restarted(code: i32, end: u64, back: u64) -> Container {
    server(
        true,
        ContainerState::Running(at(back)),
        Some(ended(code, 5, end)),
    )
}

fn see(harness: &mut Harness, measured: ContainerState, other: Container) -> Vec<String> {
    let mut pod = harness.pod(measured);
    pod.containers.push(other);
    harness.see(Object::Pod(Box::new(pod)))
}

#[test]
fn a_container_that_is_down_during_the_measurement_fails_the_step_and_no_other_does() {
    // The measured container runs from second 10 to second 20.
    let cases = [
        ("it crashes", second(1, 15), true),
        ("it crashes at once", second(1, 10), true),
        ("it is terminated", second(143, 15), true),
        ("it takes its client down", second(139, 20), true),
        ("a sidecar gives up", sidecar(0, 15), true),
        ("a sidecar never comes back", sidecar(1, 8), true),
        ("a sidecar is restarted", restarted(0, 14, 15), true),
        ("a sidecar is back late", restarted(1, 9, 12), true),
        ("a helper is done", second(0, 15), false),
        ("it fails later", second(1, 21), false),
        ("it fails in the same second", second(1, 20), false),
        ("its client stops it last", second(143, 19), false),
        ("the kubelet stops a sidecar", sidecar(137, 20), false),
        ("its client has a sidecar quit", sidecar(0, 19), false),
        ("the kubelet restarts that", restarted(0, 19, 20), false),
        ("a sidecar is back in time", restarted(1, 10, 10), false),
        ("a sidecar is restarted later", restarted(1, 21, 22), false),
    ];
    for (case, other, fails) in cases {
        let mut harness = running(json!({}));
        harness.skip(30);
        see(
            &mut harness,
            ContainerState::Exited(ended(0, 10, 20)),
            other,
        );
        let status = status(&harness);
        assert_eq!(
            status.common.reason,
            fails.then_some(Reason::Error),
            "{case}"
        );
        assert_eq!(status.metrics.is_empty(), fails, "{case}");
        assert_eq!(
            status.common.message.contains("container server"),
            fails,
            "{case}"
        );
    }
}

#[test]
fn a_container_with_a_port_is_a_server_and_may_not_end_with_zero() {
    for (stopped, fails) in [(15, true), (19, false)] {
        let mut spec = spec(json!({}));
        let containers = spec["template"]["spec"]["containers"]
            .as_array_mut()
            .unwrap();
        containers.push(json!({"name": "server", "image": "a", "ports": [{"containerPort": 1}]}));
        let mut harness = Harness::new();
        harness.apply(Kind::BenchmarkJob, &spec);
        harness.skip(30);
        see(
            &mut harness,
            ContainerState::Exited(ended(0, 10, 20)),
            second(0, stopped),
        );
        assert_eq!(status(&harness).common.phase == Phase::Failed, fails);
    }
}

#[test]
fn a_step_or_a_service_fails_as_soon_as_its_sidecar_is_restarted() {
    for service in [false, true] {
        let mut harness = running(json!({"service": service}));
        harness.skip(30);
        see(
            &mut harness,
            ContainerState::Running(at(10)),
            restarted(2, 14, 15),
        );
        let CommonStatus { phase, message, .. } = status(&harness).common;
        assert_eq!(phase, Phase::Failed);
        assert!(
            message.starts_with("container server exited with code 2"),
            "{message}"
        );
    }
}

#[test]
fn a_client_that_objects_to_a_dead_server_gives_no_sample() {
    let mut harness = running(json!({"results": {"parser": "json"}}));
    harness.skip(30);
    harness.output.metrics = vec![Metric {
        name: "qps".into(),
        ..Metric::default()
    }];
    see(
        &mut harness,
        ContainerState::Exited(ended(99, 10, 20)),
        second(1, 15),
    );
    assert_eq!(status(&harness).common.phase, Phase::Failed);
    assert!(status(&harness).metrics.is_empty());
}

#[test]
fn a_container_that_outlives_the_measured_one_is_stopped_for_the_next_pod() {
    let mut harness = running(json!({"completions": 2, "startTimeout": "30s"}));
    let lingering = server(false, ContainerState::Running(at(1)), None);
    let now = harness.now();
    assert_eq!(
        see(&mut harness, exit(0, now), lingering),
        ["BenchmarkJob is Running Stopping"]
    );
    assert_eq!(harness.wait(2), ["stop Pod Released"]);
    assert_eq!(harness.wait(100), NOTHING);

    let mut pod = harness.pod(exit(0, now));
    pod.containers.push(second(137, 103));
    pod.phase = PodPhase::Failed;
    pod.cause = Some(Cause::bounded("DeadlineExceeded", ""));
    let mut next = harness.pod(exit(0, harness.now()));
    (next.index, next.meta.uid) = (1, Uid::MAX);
    assert_eq!(
        harness.see(Object::Pod(Box::new(pod))),
        ["BenchmarkJob is Running Starting"]
    );
    harness.see(Object::Pod(Box::new(next)));
    assert_eq!(status(&harness).common.phase, Phase::Succeeded);
}
