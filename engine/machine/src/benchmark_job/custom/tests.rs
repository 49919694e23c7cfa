//! Tests of steps that run a custom resource.

use benchfold_events::*;
use serde_json::{Value, json};

use crate::harness::{Harness, exit, main_container, step};

/// A standalone BenchmarkJob whose JobSet has been created.
fn created(mut fields: Value) -> (Harness, Job) {
    let mut harness = Harness::new();
    harness.allow(Policy {
        kinds: ["jobsets.jobset.x-k8s.io".to_owned()].into(),
        ..Policy::default()
    });
    let workers =
        json!({"name": "workers", "template": {"spec": {"template": step("")["template"]}}});
    fields["resource"] = json!({"preset": "JobSet", "manifest": {
        "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "spec": {"replicatedJobs": [workers]},
    }});
    let actions = harness.apply(Kind::BenchmarkJob, &fields);
    assert!(actions.contains(&"create JobSet".to_owned()), "{actions:?}");
    let object = object_of(&harness);
    (harness, object)
}

fn object_of(harness: &Harness) -> Job {
    let ProbeResult::Objects(objects) = &harness.sight else {
        unreachable!()
    };
    objects[0].0.clone()
}

fn pod(object: &Job, created: Time, state: ContainerState) -> Pod {
    Pod {
        meta: Meta {
            name: "worker".into(),
            uid: Uid::parse(&"f".repeat(32)).unwrap(),
            labels: object.meta.labels.clone(),
            created,
            ..Meta::default()
        },
        containers: vec![main_container(state)],
        ..Pod::default()
    }
}

fn first_attempt(harness: &mut Harness, object: Job, pods: Vec<Pod>) -> Attempt {
    harness.show(
        Kind::BenchmarkJob,
        ProbeResult::Objects(vec![(object, pods)]),
    );
    let Object::BenchmarkJob(job) = harness.last(Kind::BenchmarkJob) else {
        unreachable!()
    };
    job.status.unwrap().attempts.remove(0)
}

#[test]
fn a_success_whose_pods_have_gone_is_lost_with_or_without_a_parser() {
    for fields in [json!({}), json!({"results": {"parser": "json"}})] {
        let (mut harness, mut object) = created(fields);
        object.end = Some(JobEnd::Complete);
        let end = first_attempt(&mut harness, object, Vec::new()).end.unwrap();
        assert_eq!(end.reason, Some(Reason::Lost));
    }
}

#[test]
fn a_container_that_the_pod_lacks_is_named_and_hides_no_failure() {
    let failed = JobEnd::Failed(Cause::default());
    for (code, ending, reason, words) in [
        (0, JobEnd::Complete, Reason::InvalidSpec, "launcher"),
        (3, failed, Reason::Error, "failed"),
    ] {
        let (mut harness, mut object) = created(json!({"container": "launcher"}));
        let pod = pod(&object, harness.now(), exit(code, harness.now()));
        object.end = Some(ending);
        let end = first_attempt(&mut harness, object, vec![pod]).end.unwrap();
        assert_eq!(end.reason, Some(reason));
        assert!(end.message.contains(words), "{}", end.message);
    }
}

#[test]
fn a_pod_that_a_namesake_left_behind_starts_no_clock() {
    let (mut harness, mut object) = created(json!({}));
    let old = pod(
        &object,
        harness.now(),
        ContainerState::Running(harness.now()),
    );
    harness.wait(10);
    object.meta.created = harness.now();
    let attempt = first_attempt(&mut harness, object, vec![old]);
    assert_eq!(
        (attempt.start_time, attempt.due_time),
        (None, harness.now())
    );
}

#[test]
fn a_pod_that_a_namesake_left_behind_does_not_fail_a_service() {
    let mut harness = Harness::new();
    harness.allow(Policy {
        kinds: ["deployments.apps".to_owned()].into(),
        ..Policy::default()
    });
    let spec = json!({"template": step("")["template"]});
    let manifest = json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec});
    let fields = json!({"service": true, "resource": {"manifest": manifest}});
    harness.apply(Kind::BenchmarkJob, &fields);
    let mut object = object_of(&harness);
    let mut old = pod(&object, harness.now(), exit(1, harness.now()));
    old.phase = PodPhase::Failed;
    harness.wait(10);
    object.meta.created = harness.now();
    harness.show(
        Kind::BenchmarkJob,
        ProbeResult::Objects(vec![(object.clone(), Vec::new())]),
    );
    harness.see(Object::Pod(Box::new(old)));
    assert_eq!(first_attempt(&mut harness, object, Vec::new()).end, None);
}

#[test]
fn it_does_not_run_while_its_only_pod_is_being_deleted() {
    let (mut harness, mut object) = created(json!({}));
    let now = harness.now();
    let mut old = pod(&object, now, ContainerState::Running(now));
    (old.meta.deleting, object.ready) = (Some(now), true);
    first_attempt(&mut harness, object, vec![old]);
    let job = harness.last(Kind::BenchmarkJob);
    let status = job.common().unwrap();
    assert_eq!(status.reason, Some(Reason::Starting));
    assert!(status.message.contains("has no pod"), "{}", status.message);
}

#[test]
fn a_stray_that_came_and_finished_unseen_after_the_end_is_removed() {
    let (mut harness, mut object) = created(json!({}));
    let mut worker = pod(&object, harness.now(), exit(0, harness.now()));
    object.end = Some(JobEnd::Complete);
    let attempt = first_attempt(&mut harness, object.clone(), vec![worker.clone()]);
    assert_eq!(attempt.end.unwrap().reason, None);
    harness.wait(60);
    object.meta.uid = Uid::parse(&"e".repeat(32)).unwrap();
    worker.meta.owner = Some(object.meta.as_owner(Kind::Job));
    (worker.meta.created, worker.phase) = (harness.now(), PodPhase::Succeeded);
    harness.sight = ProbeResult::Objects(vec![(object, Vec::new())]);
    let actions = harness.see(Object::Pod(Box::new(worker)));
    assert!(actions.contains(&"delete JobSet".to_owned()), "{actions:?}");
}

/// One of several pods, each of the Job with this number.
fn pod_of_job(object: &Job, number: u8, job: u8, state: ContainerState) -> Pod {
    let uid = |number: u8| Uid::parse(&format!("{number:e>32}"));
    let mut pod = pod(object, object.meta.created, state);
    (pod.meta.name, pod.meta.uid) = (format!("pod-{number}"), uid(number).unwrap());
    pod.job = uid(100 + job);
    pod
}

#[test]
fn a_failure_that_its_operator_passes_over_fails_the_attempt() {
    type Pods = fn(&Job, Time) -> Vec<Pod>;
    let replaced: Pods = |object, now| {
        let second = pod_of_job(object, 2, 1, ContainerState::Running(now));
        vec![pod_of_job(object, 1, 1, exit(3, now)), second]
    };
    let restarted: Pods = |object, now| {
        let mut pod = pod_of_job(object, 1, 1, exit(0, now));
        pod.containers[0].last_exit = Some(Exit {
            code: 3,
            ..Exit::default()
        });
        vec![pod]
    };
    let outvoted: Pods = |object, now| {
        let other = pod_of_job(object, 2, 2, exit(0, now));
        vec![pod_of_job(object, 1, 1, exit(3, now)), other]
    };
    for (pods, end) in [
        (replaced, None),
        (restarted, None),
        (restarted, Some(JobEnd::Complete)),
        (outvoted, Some(JobEnd::Complete)),
    ] {
        let (mut harness, mut object) = created(json!({}));
        let pods = pods(&object, harness.now());
        object.end = end;
        let end = first_attempt(&mut harness, object, pods).end.unwrap();
        assert_eq!((end.reason, end.exit_code), (Some(Reason::Error), Some(3)));
        assert!(end.message.contains("in pod pod-1"), "{}", end.message);
        assert_eq!(harness.sight, ProbeResult::Objects(Vec::new()));
    }
}

#[test]
fn a_failed_pod_gives_its_result_whatever_pod_is_named_before_it() {
    // A pod that no kubelet has taken yet lists no containers.
    for others_container in [None, Some("main"), Some("launcher")] {
        let (mut harness, mut object) = created(json!({"results": {"parser": "json"}}));
        harness.output.metrics = vec![Metric {
            name: "qps".into(),
            value: 1.0,
            ..Metric::default()
        }];
        let mut other = pod_of_job(&object, 1, 1, ContainerState::Running(harness.now()));
        match others_container {
            Some(name) => other.containers[0].name = name.into(),
            None => other.containers.clear(),
        }
        let failed = pod_of_job(&object, 2, 1, exit(99, harness.now()));
        object.end = others_container.map(|_| JobEnd::Failed(Cause::default()));
        let end = first_attempt(&mut harness, object, vec![other, failed]).end;
        assert!(end.unwrap().no_retry, "{others_container:?}");
        let Object::BenchmarkJob(job) = harness.last(Kind::BenchmarkJob) else {
            unreachable!()
        };
        let metrics = job.status.unwrap().metrics;
        assert_eq!(metrics.get("qps").or(metrics.get("qps[0]")), Some(1.0));
    }
}

#[test]
fn a_pod_that_finished_as_it_was_deleted_does_not_add_to_its_successor() {
    let (mut harness, mut object) = created(json!({"results": {"parser": "json"}}));
    harness.output.metrics = vec![Metric {
        name: "requests".into(),
        value: 5.0,
        combine: Combine::Sum,
        ..Metric::default()
    }];
    let mut pods = [1, 2].map(|number| pod_of_job(&object, number, 1, exit(0, harness.now())));
    pods[0].meta.deleting = Some(harness.now() + Span::seconds(30));
    object.end = Some(JobEnd::Complete);
    first_attempt(&mut harness, object, pods.into());
    let Object::BenchmarkJob(job) = harness.last(Kind::BenchmarkJob) else {
        unreachable!()
    };
    assert_eq!(job.status.unwrap().metrics.get("requests"), Some(5.0));
}

#[test]
fn an_evicted_pod_that_was_replaced_is_a_disruption() {
    let (mut harness, mut object) = created(json!({}));
    let mut pods = [1, 2].map(|it| pod_of_job(&object, it, 1, exit(0, harness.now())));
    pods[0].disruption = Some(Cause::default());
    object.end = Some(JobEnd::Complete);
    let end = first_attempt(&mut harness, object, pods.into())
        .end
        .unwrap();
    assert_eq!(end.reason, Some(Reason::Disrupted));
}

#[test]
fn an_early_success_waits_for_every_client_and_for_no_server() {
    let (mut harness, mut object) = created(json!({"results": {"parser": "json"}}));
    harness.output.metrics = vec![Metric {
        name: "rps".into(),
        value: 5.0,
        combine: Combine::Sum,
        ..Metric::default()
    }];
    let running = ContainerState::Running(harness.now());
    let mut pods = Vec::from_iter((1..=4).map(|it| pod_of_job(&object, it, it, running.clone())));
    pods[0].containers[0].state = exit(0, harness.now());
    (pods[2].server, pods[3].job) = (true, None);
    object.end = Some(JobEnd::Complete);
    let attempt = first_attempt(&mut harness, object.clone(), pods.clone());
    assert_eq!(attempt.end, None);

    pods[1].containers[0].state = exit(0, harness.now());
    first_attempt(&mut harness, object, pods);
    let Object::BenchmarkJob(job) = harness.last(Kind::BenchmarkJob) else {
        unreachable!()
    };
    assert_eq!(job.status.unwrap().metrics.get("rps"), Some(10.0));
}

#[test]
fn the_first_container_of_the_spec_is_measured() {
    let (mut harness, mut object) = created(json!({}));
    let mut pod = pod(&object, harness.now(), exit(0, harness.now()));
    let agent = Container {
        name: "agent".into(),
        state: exit(143, harness.now()),
        ..pod.containers[0].clone()
    };
    pod.containers.insert(0, agent);
    pod.first_container = Some("main".into());
    object.end = Some(JobEnd::Complete);
    let end = first_attempt(&mut harness, object, vec![pod]).end.unwrap();
    assert_eq!(end.reason, None);
}

/// What is created for a standalone BenchmarkJob called `name`.
fn manifest(name: &str, api_version: &str, kind: &str, spec: Value) -> Value {
    let meta = Meta {
        name: name.into(),
        ..Meta::default()
    };
    let manifest = json!({"apiVersion": api_version, "kind": kind, "spec": spec});
    let spec = json!({"resource": {"preset": "JobSet", "manifest": manifest}});
    let spec = decode(&spec, &FieldPath::spec()).unwrap();
    crate::preview_standalone_job(&meta, &spec)
        .unwrap()
        .manifest()
}

#[test]
fn operators_do_not_retry_unless_the_manifest_says_so() {
    let never = json!({"restartPolicy": "Never"});
    let roles = json!({"Launcher": {}, "Worker": {"restartPolicy": "OnFailure"}});
    let set = json!({"Launcher": never, "Worker": roles["Worker"]});
    let job = |spec: Value| json!({"template": {"spec": spec}});
    for (version, kind, written, sent) in [
        (
            "jobset.x-k8s.io/v1alpha2",
            "JobSet",
            json!({"replicatedJobs": [job(json!({})), job(json!({"backoffLimit": 2, "template": 1}))]}),
            json!({"replicatedJobs": [
                job(json!({"backoffLimit": 0, "template": {"spec": never}})),
                job(json!({"backoffLimit": 2, "template": 1})),
            ]}),
        ),
        (
            "kubeflow.org/v2beta1",
            "MPIJob",
            json!({"mpiReplicaSpecs": roles}),
            json!({"mpiReplicaSpecs": set, "runPolicy": {"backoffLimit": 0}}),
        ),
        (
            "kubeflow.org/v1alpha2",
            "MPIJob",
            json!({}),
            json!({"backoffLimit": 0}),
        ),
        (
            "kubeflow.org/v1",
            "PyTorchJob",
            json!({"pytorchReplicaSpecs": roles}),
            json!({"pytorchReplicaSpecs": set}),
        ),
        (
            "example.com/v1",
            "MPIJob",
            json!({"mpiReplicaSpecs": roles}),
            json!({"mpiReplicaSpecs": roles}),
        ),
    ] {
        assert_eq!(manifest("a", version, kind, written)["spec"], sent);
    }
}

#[test]
fn a_name_leaves_just_the_room_that_its_operator_needs() {
    let job = json!({"name": "parameter-servers", "replicas": 11, "template": {"spec": {"completions": 100}}});
    let set = json!({"replicatedJobs": [{"name": "a"}, job]});
    for (version, spec, suffix) in [
        (
            "jobset.x-k8s.io/v1alpha2",
            set,
            "-parameter-servers-10-99-abcde",
        ),
        ("kubeflow.org/v1", json!({}), "-worker-12345"),
        (
            "trainer.kubeflow.org/v1alpha1",
            json!({}),
            "-dataset-initializer-0-0-abcde",
        ),
    ] {
        let name = |owner: &str| {
            let manifest = manifest(owner, version, "Any", spec.clone());
            manifest["metadata"]["name"].as_str().unwrap().to_owned()
        };
        assert_eq!(name(&"n".repeat(200)).len() + suffix.len(), 63);
        assert!(name("short").starts_with("short-a1-"));
        assert!(name("3d").starts_with("bf-3d-a1-"));
    }
}
