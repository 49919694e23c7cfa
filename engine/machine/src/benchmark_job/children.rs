//! A BenchmarkJob's Jobs and pods: which are ours, removing them, and confirming their absence.

use benchfold_events::{
    Action, Fingerprint, Job, JobSpec, Kind, ListRequest, Meta, Object, Pod, Time, Uid,
};

use super::Reconciler;
use super::custom::Custom;
use crate::planner::Planner;
use crate::workload::AttemptId;

pub(super) struct Children<'a> {
    owner: &'a Meta,
    /// Jobs of a later attempt are left out: they show only that our view of the owner is stale.
    jobs: Vec<&'a Job>,
    pods: Vec<&'a Pod>,
    pub(super) custom: Option<Custom<'a>>,
}

impl<'a> Children<'a> {
    /// Names are checked too, since someone's copy of our Job has our labels.
    pub(super) fn up_to(
        planner: &Planner<'a>,
        owner: &'a Meta,
        attempt: AttemptId,
        custom: Option<Custom<'a>>,
    ) -> Self {
        let job_name = |meta: &Meta| {
            let made_for = AttemptId::of(meta).filter(|made_for| *made_for <= attempt)?;
            (meta.namespace == owner.namespace).then(|| made_for.job_name(owner))
        };
        let (mut jobs, mut pods) = (Vec::new(), Vec::new());
        for child in planner.state.children(owner.uid) {
            match (child, job_name(child.meta())) {
                (Object::Job(job), Some(name)) if job.meta.name == name => jobs.push(&**job),
                (Object::Pod(pod), Some(name)) if custom.is_none() && is_made_by(pod, &name) => {
                    pods.push(&**pod)
                }
                _ => {}
            }
        }
        pods.sort_by_key(|pod| (pod.index, pod.meta.created));
        Self {
            owner,
            jobs,
            pods,
            custom,
        }
    }

    /// From the Job itself, the note of its deletion, or one of its pods.
    pub(super) fn job_uid_of(&self, planner: &Planner, name: &str) -> Option<Uid> {
        let objects = self.custom.iter().flat_map(|it| &it.objects);
        let mut jobs = self.jobs.iter().copied().chain(objects.map(|(job, _)| job));
        let job = jobs.find(|it| it.meta.name == name).map(|it| it.meta.uid);
        let by_pod = self.pods.iter().find(|pod| is_made_by(pod, name));
        let lost = planner.state.notes(self.owner.uid).lost_job.as_ref();
        job.or(lost.filter(|(lost, _)| lost == name).map(|(_, uid)| *uid))
            .or(by_pod.and_then(|pod| pod.job))
    }

    pub(super) fn job(&self, uid: Uid) -> Option<&'a Job> {
        self.jobs.iter().copied().find(|job| job.meta.uid == uid)
    }

    pub(super) fn pods_of(&self, job: Uid) -> impl Iterator<Item = &'a Pod> {
        let pods = self.pods.iter().copied();
        pods.filter(move |pod| pod.job == Some(job))
    }

    pub(super) fn all_pods(&self) -> impl Iterator<Item = &'a Pod> {
        let of_custom = self.custom.iter().flat_map(Custom::all_pods);
        self.pods.iter().copied().chain(of_custom)
    }

    /// Names a Job that exists or a pod that runs, if there is one.
    pub(super) fn leftover(&self) -> Option<String> {
        if let Some(pod) = self.all_pods().find(|pod| !pod.has_stopped()) {
            return Some(match &pod.node {
                Some(node) => format!("pod {} on node {node}", pod.meta.name),
                None => format!("pod {}", pod.meta.name),
            });
        }
        if let Some(job) = self.jobs.first() {
            return Some(format!("Job {}", job.meta.name));
        }
        let Custom { kind, objects, .. } = self.custom.as_ref()?;
        Some(format!("{} {}", kind.kind, objects.first()?.0.meta.name))
    }

    /// Whether a direct read has shown exactly what we see. If not, it asks for one. Kinds arrive
    /// in no order, so nothing is concluded from absence without this. Only a read from `since` or
    /// later can show that a deadline was missed.
    pub(super) fn are_confirmed(&self, planner: &mut Planner, since: Option<Time>) -> bool {
        let children = planner.state.children(self.owner.uid);
        let seen = children.map(Object::meta).chain([self.owner]);
        let view = String::from_iter(seen.map(|it| format!("{}@{} ", it.uid, it.version.0)));
        let doubt = Fingerprint::of(&view).to_string();
        let notes = planner.state.notes(self.owner.uid);
        let confirmed = notes.surveyed.as_ref() == Some(&doubt) && notes.survey_time >= since;
        if !confirmed {
            planner.act(Action::Survey(ListRequest {
                namespace: self.owner.namespace.clone(),
                owner: self.owner.uid,
                doubt,
            }));
        }
        confirmed
    }
}

impl Reconciler<'_> {
    /// Deletes every Job but `kept`, and their pods with a short grace period.
    pub(super) fn remove_all_but(&self, planner: &mut Planner, kept: Option<Uid>) {
        let (children, attempts) = (&self.children, &self.stored.attempts);
        for job in children.jobs.iter().filter(|it| Some(it.meta.uid) != kept) {
            planner.delete(Kind::Job, &job.meta);
        }
        if let Some(custom) = &children.custom {
            custom.remove_all_but(planner, kept);
        }
        // No garbage collector takes a pod that someone has orphaned.
        let orphans = children.all_pods().filter(|it| it.meta.owner.is_none());
        for pod in orphans.filter(|it| kept.is_none() && it.has_stopped() && self.holds_claim(it)) {
            planner.delete(Kind::Pod, &pod.meta);
        }
        // A stopped attempt has nothing left to save, and the next step waits for its pods.
        let running = children.pods.iter().filter(|pod| !pod.has_stopped());
        for pod in running.filter(|pod| pod.job != kept) {
            let grace = (self.workload.own_grace().is_null()).then_some(JobSpec::GRACE_SECONDS);
            let proven_ours = pod.job.and_then(|uid| children.job(uid)).is_some()
                || pod.meta.owner.is_none()
                || attempts.iter().any(|attempt| attempt.job_uid == pod.job);
            let slower = grace.is_some() && pod.meta.grace_seconds > grace;
            if proven_ours && (pod.meta.deleting.is_none() || slower) {
                planner.act(Action::Delete(pod.meta.target(Kind::Pod), grace));
            }
        }
    }
}

/// A pod that was orphaned still bears its Job's name.
fn is_made_by(pod: &Pod, job_name: &str) -> bool {
    let suffix = pod.meta.name.strip_prefix(job_name);
    pod.job.is_some()
        && match &pod.meta.owner {
            Some(job) => job.name == job_name,
            None => suffix.is_some_and(|suffix| suffix.starts_with('-')),
        }
}
