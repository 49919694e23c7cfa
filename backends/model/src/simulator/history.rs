//! What really happened in the model. The checks compare the controller's claims with it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use benchfold_events::{
    BenchmarkJob, BenchmarkJobSpec, Object, Placement, ProcessReport, Query, Reason, ScenarioSpec,
    Span, Time, Uid, Version, Warning,
};

use super::Fault;

/// The simulator's own record of objects, pods and faults. The machine cannot see it.
#[derive(Default)]
pub(crate) struct History {
    /// The last version of every object, removed or not.
    pub(super) objects: BTreeMap<Uid, Object>,
    /// The Runs, BenchmarkJobs and Analyses that exist and are not final.
    pub(super) unfinished: BTreeSet<Uid>,
    /// Each BenchmarkJob's last spec that decoded.
    pub(super) specs: BTreeMap<Uid, Arc<BenchmarkJobSpec>>,
    pub(super) warnings: BTreeMap<Uid, Warning>,
    pub(super) pods: BTreeMap<Uid, PodRecord>,
    pub(super) job_pods: BTreeMap<Uid, Vec<Uid>>,
    /// The BenchmarkJobs at each index of each Run.
    pub(super) jobs_at: BTreeMap<(Uid, u32), Vec<Uid>>,
    /// The Jobs whose UID a status has held.
    pub(super) adopted_jobs: BTreeSet<Uid>,
    /// For each owner and child, the owner's first version whose status recorded the child.
    pub(super) recorded: BTreeMap<(Uid, Child), Version>,
    pub(super) foreign_jobs: BTreeSet<Uid>,
    pub(super) deleted: BTreeSet<Uid>,
    pub(super) suspended: BTreeSet<Uid>,
    /// The claims that did not bind at once.
    pub(super) unbound: BTreeSet<Uid>,
    pub(super) commands: Vec<Command>,
    /// How often the tags of all images have moved.
    pub(super) tag_moves: u64,
    /// For each value that a provider returned, keyed by its bits, the query that it answered.
    pub(super) answers: BTreeMap<u64, Query>,
    /// Pairs of a Profile and a Run that must appear in its history.
    pub(super) expected_points: BTreeSet<(Uid, Uid)>,
    /// The names of the Runs that someone accepted as a baseline.
    pub(super) accepted: BTreeSet<String>,
    /// For each Scenario and cause (a slot or a build), the number of the Run that it started.
    pub(super) run_numbers: BTreeMap<(Uid, String), u64>,
    /// The Scenarios that have ever had a schedule.
    pub(super) scheduled: BTreeSet<Uid>,
    /// The alerts that were sent: the Scenario as `NAMESPACE/NAME`, the alert's id, and how.
    pub(super) deliveries: BTreeSet<(String, String, Channel)>,
    /// For each Job whose artifacts were saved: of how many pods the output was still there.
    pub(super) saved: BTreeMap<String, u32>,
    /// The rare cases that were reached. The test of seeds requires each of them.
    pub(super) coverage: BTreeSet<String>,
    /// How often attempts ended for each reason; `None` stands for success.
    pub(super) attempt_ends: BTreeMap<Option<Reason>, u64>,
    /// How often each check that needs a caught-up controller has run.
    pub(super) idle_checks: BTreeMap<&'static str, u64>,
    /// Until this time a fault may leave the controller behind, or backing off.
    pub(super) disturbed_until: Time,
    /// When the controller last learnt what no relist shows: a refusal, a deletion, a taken name.
    pub(super) last_unlisted_event: Time,
    pub(super) last_change: Time,
    pub(super) last_wait_check: Time,
    /// Whether everything has ended, so that any further write is a violation.
    pub(super) is_quiescent: bool,
}

impl History {
    pub(super) fn object(&self, uid: Uid) -> Option<&Object> {
        self.objects.get(&uid)
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values()
    }

    pub(super) fn benchmark_job(&self, uid: Uid) -> Option<&BenchmarkJob> {
        match self.object(uid)? {
            Object::BenchmarkJob(job) => Some(job),
            _ => None,
        }
    }

    pub(super) fn scenario_of(&self, run: Uid) -> Option<&ScenarioSpec> {
        match self.object(run)? {
            Object::Run(run) => Some(&run.spec.get().ok()?.scenario),
            _ => None,
        }
    }

    pub(super) fn jobs_at(&self, run: Uid, index: u32) -> impl Iterator<Item = &BenchmarkJob> {
        let uids = self.jobs_at.get(&(run, index)).into_iter().flatten();
        uids.filter_map(|uid| self.benchmark_job(*uid))
    }

    pub(super) fn cover(&mut self, case: &str) {
        self.coverage.insert(case.to_owned());
    }

    pub(super) fn owner(&self, uid: Uid) -> Option<Uid> {
        Some(self.object(uid)?.meta().owner.as_ref()?.uid)
    }

    /// Whether a user deleted the object or one of its owners.
    pub(super) fn was_deleted(&self, uid: Uid) -> bool {
        self.deleted.contains(&uid) || self.owner(uid).is_some_and(|it| self.was_deleted(it))
    }

    /// Whether someone has orphaned a pod and deleted its BenchmarkJob, but left it running.
    pub(super) fn is_abandoned(&self, pod: Uid) -> bool {
        let meta = self.object(pod).map(Object::meta);
        let record = self.pods.get(&pod);
        meta.is_some_and(|it| it.owner.is_none() && it.deleting.is_none())
            && record.is_some_and(|it| self.was_deleted(it.benchmark_job))
    }

    pub(super) fn pods_of(&self, job: Uid) -> impl Iterator<Item = &PodRecord> + Clone {
        let pods = self.job_pods.get(&job).into_iter().flatten();
        pods.filter_map(|pod| self.pods.get(pod))
    }
}

/// A call of `benchfold run` that waits for a Run of its own.
pub(crate) struct Command {
    pub(super) run: Uid,
    /// When it ended, or was killed.
    pub(super) gone: Option<Time>,
}

/// A child, as its owner's status names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Child {
    Run(u64),
    BenchmarkJob(u32),
    Job(String),
    Query(String),
}

/// How an alert is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Channel {
    Event,
    Webhook,
}

/// A pod's real state, which the controller may not have seen yet.
#[derive(Default)]
pub(crate) struct PodRecord {
    pub(super) uid: Uid,
    pub(super) job: Uid,
    pub(super) benchmark_job: Uid,
    pub(super) index: u32,
    pub(super) spec: Arc<BenchmarkJobSpec>,
    /// The number that only this pod prints, by which a sample is traced back to it.
    pub(super) marker: f64,
    /// The fault that will decide how the pod ends, if any.
    pub(super) planned_fault: Option<Fault>,
    /// Why the pod could not start, and whether that is still so.
    pub(super) blocker: Option<(Reason, bool)>,
    /// Whether its kubelet has given up on its image.
    pub(super) lacks_image: bool,
    pub(super) created: Time,
    pub(super) started: Option<Time>,
    pub(super) has_agent: bool,
    /// When the command began, which the agent may have held back.
    pub(super) began: Option<Time>,
    /// The agent's report, if it did not let the command run to its end.
    pub(super) stopped_by_agent: Option<ProcessReport>,
    pub(super) ended: Option<Time>,
    /// Whether the pod ended by itself, rather than being stopped.
    pub(super) ran_to_end: bool,
    pub(super) disrupted: bool,
    /// When the injected server container crashed, by the kubelet's clock.
    pub(super) crashed: Option<Time>,
    pub(super) over_storage_limit: bool,
    /// When a container other than the measured one last ended.
    pub(super) last_exit: Option<Time>,
    /// The measured container's image as the pod names it, and whether it may be pulled.
    pub(super) image: (String, bool),
    /// The tag and the digest of the image that it ran.
    pub(super) pulled_image: Option<(String, String)>,
    pub(super) output_lost: bool,
    pub(super) node: String,
    /// Whether the nodes were tuned for the pod at both its start and its end, if it needs that.
    pub(super) tuned: Option<bool>,
    /// The value of [`History::disturbed_until`] when the container started.
    pub(super) disturbed_until: Time,
    /// The containers' names, with the measured one first.
    pub(super) containers: Vec<String>,
}

impl PodRecord {
    pub(super) fn placement(&self) -> Option<&Placement> {
        self.spec.placement.as_ref()
    }

    pub(super) fn has_container(&self, name: &str) -> bool {
        self.containers.iter().any(|it| it == name)
    }

    pub(super) fn is_running(&self) -> bool {
        self.started.is_some() && self.ended.is_none()
    }

    /// Whether the server crashed during the measurement, as far as whole seconds can show.
    pub(super) fn has_server_crash(&self) -> bool {
        let times = self.started.zip(self.crashed).zip(self.ended);
        times.is_some_and(|((start, crash), end)| start < crash && crash + Span::seconds(1) <= end)
    }

    /// For how many seconds the command ran.
    pub(super) fn duration(&self) -> f64 {
        let times = self.began.zip(self.ended);
        times.map_or(0.0, |(began, ended)| (ended - began).as_seconds_f64())
    }

    pub(super) fn ended_with(&self, fault: Option<Fault>) -> bool {
        self.ran_to_end && self.planned_fault == fault
    }
}
