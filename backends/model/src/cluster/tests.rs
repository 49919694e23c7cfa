//! Tests that need the model's own hooks. The contract suite compares the rest with a real cluster.

use benchfold_events::{
    Action, Event, JobEnd, JobSpec, Kind, New, Object, Outcome, PodPhase, Time, Uid, keys,
};
use serde_json::json;

use super::{Cluster, KubeletCommand, Propagation};

const NOW: Time = Time::UNIX_EPOCH;

/// A cluster, a BenchmarkJob and its Job.
fn with_job(completions: u32, parallelism: u32) -> (Cluster, Uid, Uid) {
    let mut cluster = Cluster::new(1);
    let owner = cluster.apply(NOW, Kind::BenchmarkJob, "a", "b", &json!({"template": {}}));
    let labels = json!({keys::OWNER_UID: owner});
    let template = json!({"metadata": {"labels": labels}});
    let new = New {
        namespace: "a".into(),
        name: "job".into(),
        labels: serde_json::from_value(labels).unwrap(),
        finalizers: Vec::new(),
        owner: Some((cluster.object(owner).unwrap().meta()).as_owner(Kind::BenchmarkJob)),
        spec: JobSpec {
            agent: None,
            backoff_limit: 0,
            backoff_limit_per_index: None,
            completions: Some(completions),
            parallelism: Some(parallelism),
            completion_mode: Some("Indexed".into()),
            template: serde_json::from_value(template).unwrap(),
        },
    };
    let Outcome::Done(job) = cluster.execute(NOW, &Action::CreateJob(Box::new(new))) else {
        panic!("the Job was refused");
    };
    (cluster, owner, job.meta().uid)
}

/// Binds the pods that are due, as a kubelet does.
fn start_pods(cluster: &mut Cluster) -> Vec<Uid> {
    cluster.reconcile(NOW);
    let mut started = Vec::new();
    for command in cluster.take_commands() {
        if let KubeletCommand::Start { pod, .. } = command {
            cluster.update_pod(pod, |pod| pod.node = Some("node".into()));
            started.push(pod);
        }
    }
    started
}

fn end_of(cluster: &Cluster, job: Uid) -> Option<JobEnd> {
    match cluster.object(job) {
        Some(Object::Job(job)) => job.end.clone(),
        other => panic!("not a Job: {other:?}"),
    }
}

#[test]
fn a_job_runs_its_indexes_as_many_at_a_time_as_it_may() {
    let (mut cluster, _, job) = with_job(3, 2);
    for indexes in [vec![0, 1], vec![2]] {
        let pods = start_pods(&mut cluster);
        let started = pods.iter().map(|pod| cluster.pod(*pod).unwrap().index);
        assert_eq!(started.collect::<Vec<_>>(), indexes);
        assert_eq!(end_of(&cluster, job), None);
        for pod in pods {
            cluster.update_pod(pod, |pod| pod.phase = PodPhase::Succeeded);
        }
    }
    assert_eq!(start_pods(&mut cluster), []);
    assert_eq!(end_of(&cluster, job), Some(JobEnd::Complete));
}

#[test]
fn a_deleted_pod_fails_its_job_and_stays_until_the_kubelet_confirms() {
    let (mut cluster, _, job) = with_job(1, 1);
    let pod = start_pods(&mut cluster)[0];
    cluster.delete(NOW, pod, Propagation::Background);
    cluster.reconcile(NOW);
    assert!(matches!(end_of(&cluster, job), Some(JobEnd::Failed(_))));
    let grace_seconds = JobSpec::GRACE_SECONDS;
    assert_eq!(
        cluster.take_commands(),
        [KubeletCommand::Stop { pod, grace_seconds }]
    );
    cluster.confirm_removal(NOW, pod);
    assert_eq!(cluster.take_commands(), [KubeletCommand::Forget { pod }]);
}

#[test]
fn a_suspended_job_loses_its_pod_without_failing_and_gets_another() {
    let (mut cluster, _, job) = with_job(1, 1);
    let first = start_pods(&mut cluster)[0];
    cluster.suspend(job, true);
    assert_eq!(start_pods(&mut cluster), []);
    assert!(cluster.pod(first).unwrap().meta.deleting.is_some());
    cluster.suspend(job, false);
    assert_eq!(start_pods(&mut cluster).len(), 1);
    assert_eq!(end_of(&cluster, job), None);
}

#[test]
fn a_quota_on_pods_shows_only_as_a_warning() {
    let (mut cluster, _, job) = with_job(1, 1);
    cluster.refuse_pods("a", Some("cpu"));
    assert_eq!(start_pods(&mut cluster), []);
    let warned = |event: &Event| matches!(event, Event::Warned(it) if it.subject == job);
    assert!(cluster.take_events().iter().any(warned));
    cluster.refuse_pods("a", None);
    assert_eq!(start_pods(&mut cluster).len(), 1);
}

#[test]
fn dependents_go_or_stay_as_the_deletion_says() {
    for (propagation, while_stopping, at_the_end) in [
        (Propagation::Background, vec![Kind::Pod], 0),
        (Propagation::Orphan, vec![Kind::Job, Kind::Pod], 2),
        (
            Propagation::Foreground,
            vec![Kind::BenchmarkJob, Kind::Job, Kind::Pod],
            0,
        ),
    ] {
        let (mut cluster, owner, _) = with_job(1, 1);
        let pod = start_pods(&mut cluster)[0];
        cluster.delete(NOW, owner, propagation);
        cluster.reconcile(NOW);
        let mut kinds: Vec<_> = cluster.objects().map(Object::kind).collect();
        kinds.sort();
        assert_eq!(kinds, while_stopping, "{propagation:?}");
        cluster.confirm_removal(NOW, pod);
        cluster.reconcile(NOW);
        assert_eq!(cluster.objects().count(), at_the_end, "{propagation:?}");
    }
}
