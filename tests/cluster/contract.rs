//! One suite for the model cluster and for a real one, so that the model cannot drift.

mod subjects;

use std::collections::BTreeMap;

use benchfold_events::{
    Action, BenchmarkJobSpec, Job, JobEnd, JobSpec, Kind, ListRequest, Meta, New, Object, Outcome,
    Pod, PodPhase, RefusalReason, RunSpec, ScenarioStatus, Status, StopReason, Target, keys,
};
use benchfold_model::Propagation;
use serde_json::{Value, json};

use crate::support::BUSYBOX;
use subjects::{Model, Real, Subject};

macro_rules! on_both {
    ($($test:ident,)*) => {
        mod model {
            $(#[test]
            fn $test() {
                super::$test(&mut super::Model::new());
            })*
        }
        mod real {
            $(#[test]
            #[ignore = "needs a cluster"]
            fn $test() {
                super::Real::with(|real| super::$test(real));
            })*
        }
    };
}

on_both! {
    versions_rise_with_changes_and_generations_with_edits,
    a_write_reaches_only_the_version_and_uid_that_it_names,
    a_second_create_finds_the_first,
    a_finalizer_holds_a_deleted_object,
    dependents_go_or_stay_as_the_deletion_says,
    an_indexed_job_runs_each_index_and_a_survey_finds_them,
    a_failed_pod_fails_its_job,
    a_deleted_pod_has_its_grace_and_fails_its_job,
    a_suspended_job_loses_its_pod_and_gets_another,
    a_deleted_job_takes_its_pod_unless_it_orphans_it,
    a_job_is_deleted_at_any_version_but_its_namesake_is_not,
}

fn template(script: &str) -> Value {
    json!({"spec": {
        "restartPolicy": "Never",
        "automountServiceAccountToken": false,
        "terminationGracePeriodSeconds": 2,
        "containers": [{"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script]}],
    }})
}

fn scenario(repetitions: u32) -> Value {
    json!({"repetitions": repetitions, "steps": [{"name": "a", "template": template("true")}]})
}

fn child<S>(owner: &Object, spec: S) -> Box<New<S>> {
    Box::new(New {
        namespace: owner.meta().namespace.clone(),
        name: format!("{}-child", owner.meta().name),
        labels: BTreeMap::from([(keys::OWNER_UID.to_owned(), owner.meta().uid.to_string())]),
        finalizers: Vec::new(),
        owner: Some(owner.meta().as_owner(owner.kind())),
        spec,
    })
}

fn run_of(owner: &Object) -> Box<New<RunSpec>> {
    let spec = json!({"scenario": scenario(1), "number": 1});
    child(owner, serde_json::from_value(spec).unwrap())
}

fn target(object: &Object) -> Target {
    object.meta().target(object.kind())
}

fn status(message: &str) -> Status {
    let mut status = Box::<ScenarioStatus>::default();
    status.common.message = message.to_owned();
    Status::Scenario(status)
}

#[track_caller]
fn done(subject: &mut impl Subject, action: Action) -> Object {
    match subject.execute(action) {
        Outcome::Done(object) => object,
        other => panic!("not done: {other:?}"),
    }
}

/// Creates a Job of `completions` pods, one at a time, and gives its owner and itself.
fn start_job(
    subject: &mut impl Subject,
    name: &str,
    script: &str,
    completions: u32,
) -> [Object; 2] {
    let owner = subject.apply(
        Kind::BenchmarkJob,
        name,
        &json!({"template": template(script)}),
    );
    let mut template = template(script);
    template["metadata"] = json!({"labels": {keys::OWNER_UID: owner.meta().uid, "other": "x"}});
    let several = completions > 1;
    let spec = JobSpec {
        agent: None,
        backoff_limit: 0,
        backoff_limit_per_index: None,
        completions: several.then_some(completions),
        parallelism: several.then_some(1),
        completion_mode: several.then(|| "Indexed".to_owned()),
        template: serde_json::from_value(template).unwrap(),
    };
    let job = done(subject, Action::CreateJob(child(&owner, spec)));
    [owner, job]
}

fn job_when(subject: &mut impl Subject, job: &Object, wanted: impl Fn(&Job) -> bool) -> Job {
    subject.watch(|object| match object {
        Object::Job(it) if it.meta.uid == job.meta().uid && wanted(it) => Some((**it).clone()),
        _ => None,
    })
}

fn pod_when(subject: &mut impl Subject, job: &Object, wanted: impl Fn(&Pod) -> bool) -> Pod {
    subject.watch(|object| match object {
        Object::Pod(it) if it.job == Some(job.meta().uid) && wanted(it) => Some((**it).clone()),
        _ => None,
    })
}

fn meta_when(subject: &mut impl Subject, of: &Meta, wanted: impl Fn(&Meta) -> bool) -> Meta {
    subject.watch(|it| {
        Some(it.meta())
            .filter(|it| it.uid == of.uid && wanted(it))
            .cloned()
    })
}

fn is_running(pod: &Pod) -> bool {
    pod.phase == PodPhase::Running && pod.meta.deleting.is_none()
}

fn versions_rise_with_changes_and_generations_with_edits(subject: &mut impl Subject) {
    let applied = subject.apply(Kind::Scenario, "s", &scenario(1));
    let written = done(
        subject,
        Action::WriteStatus(target(&applied), status("one")),
    );
    let repeated = done(
        subject,
        Action::WriteStatus(target(&written), status("one")),
    );
    assert_eq!(repeated, written);
    let stopped = done(
        subject,
        Action::Stop(target(&written), StopReason::Released),
    );
    assert_eq!(stopped.meta().annotation(keys::STOP), Some("Released"));
    let edited = subject.apply(Kind::Scenario, "s", &scenario(2));
    assert!(matches!(&edited, Object::Scenario(it) if it.status.is_some()));

    let metas = [&applied, &written, &stopped, &edited].map(Object::meta);
    assert_eq!(metas.map(|meta| meta.generation), [1, 1, 1, 2]);
    assert!(metas.is_sorted_by(|a, b| a.version < b.version));
    for meta in metas {
        assert_eq!(
            &meta_when(subject, meta, |it| it.version == meta.version),
            meta
        );
    }
}

fn a_write_reaches_only_the_version_and_uid_that_it_names(subject: &mut impl Subject) {
    fn writes_give(subject: &mut impl Subject, target: &Target, expected: &Outcome) {
        for action in [
            Action::WriteStatus(target.clone(), status("late")),
            Action::Stop(target.clone(), StopReason::Cancelled),
            Action::SetFinalizers(target.clone(), vec![keys::TEARDOWN.to_owned()]),
            Action::Delete(target.clone(), None),
        ] {
            assert_eq!(&subject.execute(action.clone()), expected, "{action:?}");
        }
    }
    let stale = subject.apply(Kind::Scenario, "s", &scenario(1));
    let current = target(&subject.apply(Kind::Scenario, "s", &scenario(2)));
    writes_give(subject, &target(&stale), &Outcome::Conflict);

    assert_eq!(
        subject.execute(Action::Delete(current.clone(), None)),
        Outcome::Absent
    );
    writes_give(subject, &current, &Outcome::Absent);
    assert_eq!(
        subject.execute(Action::Get(current.clone())),
        Outcome::Absent
    );

    let namesake = subject.apply(Kind::Scenario, "s", &scenario(2));
    assert_ne!(namesake.meta().uid, current.uid);
    writes_give(subject, &current, &Outcome::Conflict);
    assert_eq!(done(subject, Action::Get(current)), namesake);
}

fn a_second_create_finds_the_first(subject: &mut impl Subject) {
    let owner = subject.apply(Kind::Scenario, "s", &scenario(1));
    let new = run_of(&owner);
    let run = done(subject, Action::CreateRun(new.clone()));
    assert_eq!(
        (&run.meta().labels, run.meta().owner.as_ref()),
        (&new.labels.iter().collect(), new.owner.as_ref())
    );
    assert!(matches!(&run, Object::Run(it) if it.spec.get().is_ok_and(|it| **it == new.spec)));
    assert_eq!(
        subject.execute(Action::CreateRun(new)),
        Outcome::Exists(run.clone())
    );

    let spec: BenchmarkJobSpec = serde_json::from_value(json!({"template": template("")})).unwrap();
    let create = Action::CreateBenchmarkJob(child(&run, spec));
    let job = done(subject, create.clone());
    assert_eq!(subject.execute(create), Outcome::Exists(job));
}

fn a_finalizer_holds_a_deleted_object(subject: &mut impl Subject) {
    let mut new = run_of(&subject.apply(Kind::Scenario, "s", &scenario(1)));
    new.finalizers = vec![keys::TEARDOWN.to_owned()];
    let run = done(subject, Action::CreateRun(new));
    let held = done(subject, Action::Delete(target(&run), None));
    let meta = held.meta();
    assert_eq!(
        (meta.deleting.is_some(), meta.grace_seconds, meta.generation),
        (true, Some(0), 2)
    );

    let more = vec![keys::TEARDOWN.to_owned(), "example.com/more".to_owned()];
    let refused = subject.execute(Action::SetFinalizers(target(&held), more));
    assert!(
        matches!(refused, Outcome::Refused(RefusalReason::Invalid, _)),
        "{refused:?}"
    );
    let last = subject.execute(Action::SetFinalizers(target(&held), Vec::new()));
    assert_eq!(last, Outcome::Absent);
    assert!(subject.removal(meta.uid) > meta.version);
}

fn dependents_go_or_stay_as_the_deletion_says(subject: &mut impl Subject) {
    use Propagation::{Background, Foreground, Orphan};
    for (name, propagation) in [("b", Background), ("f", Foreground), ("o", Orphan)] {
        let owner = subject.apply(Kind::Scenario, name, &scenario(1));
        let mut new = run_of(&owner);
        new.finalizers = vec![keys::TEARDOWN.to_owned()];
        let run = done(subject, Action::CreateRun(new));
        subject.delete(&owner, propagation);
        let run = meta_when(subject, run.meta(), |it| {
            it.deleting.is_some() || it.owner.is_none()
        });
        assert_eq!(run.deleting.is_none(), propagation == Orphan);
        if propagation == Foreground {
            let waiting = done(subject, Action::Get(target(&owner)));
            assert_eq!(waiting.meta().finalizers, ["foregroundDeletion"]);
            let release = Action::SetFinalizers(run.target(Kind::Run), Vec::new());
            assert_eq!(subject.execute(release), Outcome::Absent);
        }
        subject.removal(owner.meta().uid);

        // What a late write creates for an owner that is gone is collected.
        let mut late = run_of(&owner);
        late.name += "-late";
        let late = done(subject, Action::CreateRun(late));
        subject.removal(late.meta().uid);
    }
}

fn an_indexed_job_runs_each_index_and_a_survey_finds_them(subject: &mut impl Subject) {
    let [owner, job] = start_job(subject, "b", "true", 2);
    let ended = job_when(subject, &job, |job| job.end.is_some());
    assert_eq!(
        (ended.end, ended.started.is_some()),
        (Some(JobEnd::Complete), true)
    );
    let first_ended = pod_when(subject, &job, |pod| pod.index == 0 && pod.has_stopped());
    let second_made = pod_when(subject, &job, |pod| pod.index == 1);
    assert!(first_ended.meta.version < second_made.meta.version);
    assert_eq!(second_made.meta.labels, job.meta().labels);
    assert_eq!(second_made.meta.owner, Some(job.meta().as_owner(Kind::Job)));

    let survey = ListRequest {
        namespace: owner.meta().namespace.clone(),
        owner: owner.meta().uid,
        doubt: String::new(),
    };
    let Outcome::Surveyed { jobs, pods } = subject.execute(Action::Survey(survey)) else {
        panic!("the survey failed");
    };
    assert_eq!((jobs.objects.len(), pods.objects.len()), (1, 2));
    assert!(
        pods.objects
            .iter()
            .all(|pod| pod.meta().version <= pods.version)
    );
}

fn a_failed_pod_fails_its_job(subject: &mut impl Subject) {
    let [_, job] = start_job(subject, "b", "false", 1);
    let end = job_when(subject, &job, |job| job.end.is_some()).end;
    assert!(
        matches!(&end, Some(JobEnd::Failed(it)) if it.reason == "BackoffLimitExceeded"),
        "{end:?}"
    );
    // A pod that has ended has no grace period.
    let counted = |pod: &Pod| pod.phase == PodPhase::Failed && pod.meta.finalizers.is_empty();
    let pod = pod_when(subject, &job, counted).meta;
    assert_eq!(subject.delete_pod(&pod, None), Outcome::Absent);
}

fn a_deleted_pod_has_its_grace_and_fails_its_job(subject: &mut impl Subject) {
    let [_, job] = start_job(subject, "b", "sleep 600", 1);
    let pod = pod_when(subject, &job, is_running).meta;
    // A real kubelet that is already stopping the pod may still wait out the first period.
    for (asked, granted) in [(30, 30), (400, 30), (1, 1)] {
        let Outcome::Done(deleted) = subject.delete_pod(&pod, Some(asked)) else {
            panic!("the pod went at once");
        };
        assert_eq!(deleted.meta().grace_seconds, Some(granted));
    }
    let end = job_when(subject, &job, |job| job.end.is_some()).end;
    assert!(matches!(end, Some(JobEnd::Failed(_))), "{end:?}");
    subject.removal(pod.uid);
}

fn a_suspended_job_loses_its_pod_and_gets_another(subject: &mut impl Subject) {
    let [_, job] = start_job(subject, "b", "sleep 600", 1);
    let first = pod_when(subject, &job, is_running).meta.uid;
    subject.suspend(&job, true);
    subject.removal(first);
    subject.suspend(&job, false);
    pod_when(subject, &job, |pod| {
        pod.meta.uid != first && is_running(pod)
    });
    let resumed = job_when(subject, &job, |it| {
        it.meta.generation == 3 && it.started.is_some()
    });
    assert_eq!((resumed.suspended, resumed.end), (false, None));
}

fn a_deleted_job_takes_its_pod_unless_it_orphans_it(subject: &mut impl Subject) {
    let [[_, taken], [_, left]] = ["t", "l"].map(|name| start_job(subject, name, "sleep 600", 1));
    let [goes, stays] = [&taken, &left].map(|job| pod_when(subject, job, is_running).meta);
    subject.delete(&taken, Propagation::Background);
    subject.delete(&left, Propagation::Orphan);
    assert_eq!(
        meta_when(subject, &goes, |it| it.deleting.is_some()).grace_seconds,
        Some(2)
    );
    subject.removal(goes.uid);
    let free = |pod: &Pod| pod.meta.owner.is_none() && pod.meta.finalizers.is_empty();
    let orphan = pod_when(subject, &left, free);
    assert_eq!((orphan.meta.uid, is_running(&orphan)), (stays.uid, true));
}

fn a_job_is_deleted_at_any_version_but_its_namesake_is_not(subject: &mut impl Subject) {
    let [owner, job] = start_job(subject, "j", "true", 1);
    let ended = job_when(subject, &job, |job| job.end.is_some());
    assert!(ended.meta.version > job.meta().version);
    let namesake = Target {
        uid: owner.meta().uid,
        ..target(&job)
    };
    assert_eq!(
        subject.execute(Action::Delete(namesake, None)),
        Outcome::Conflict
    );
    assert_eq!(
        subject.execute(Action::Delete(target(&job), None)),
        Outcome::Absent
    );
    subject.removal(job.meta().uid);
}
