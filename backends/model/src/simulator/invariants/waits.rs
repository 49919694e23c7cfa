//! Checks that waits are explained and deadlines kept, whenever the controller has had time.

use benchfold_events::{BenchmarkJob, Object, Reason, Span, Uid, keys};

use super::agent::time_limit;
use super::investigations::alert_of;
use super::{MAX_LAG, about, is_current, is_object, reason, start_timeout};
use crate::simulator::environment::controller::Process;
use crate::simulator::history::PodRecord;
use crate::simulator::{CheckResult, Fault, Invariant, World};

/// How long a stop, and how long a timeout, may wait for an output that is slow to read.
const MAX_STOP_DELAY: Span = Span::seconds(2);
const MAX_TIMEOUT_DELAY: Span = Span::seconds(10);

const EXTERNAL_REASONS: [Reason; 5] = [
    Reason::ImagePull,
    Reason::ConfigError,
    Reason::Unschedulable,
    Reason::QuotaExceeded,
    Reason::Suspended,
];

impl World {
    /// The controller, if it is alone and undisturbed, and waits for nothing but slow output.
    pub(super) fn caught_up_controller(&self) -> Option<&Process> {
        let process = self.processes.get(&self.leader()?)?;
        let calm = self.now > self.history.disturbed_until
            && process.in_flight == process.slow_reads.len()
            && process.runner.driver().machine().is_synced()
            && process.watches.iter().all(|watch| watch.is_caught_up());
        calm.then_some(process)
    }

    pub(crate) fn check_waits(&mut self) -> CheckResult {
        let is_due =
            self.now >= self.history.last_change.max(self.history.last_wait_check) + MAX_LAG;
        let is_idle = |process: &Process| process.inbox.is_empty();
        if !is_due || !self.caught_up_controller().is_some_and(is_idle) {
            return Ok(());
        }
        self.history.last_wait_check = self.now;
        *self.history.idle_checks.entry("waits").or_default() += 1;
        let unfinished = self.history.unfinished.iter();
        for object in unfinished.filter_map(|uid| self.history.object(*uid)) {
            if self.history.was_deleted(object.meta().uid) {
                continue;
            }
            self.check_unfinished(object).map_err(about(object))?;
            self.check_owner_reason(object)?;
        }
        Ok(())
    }

    fn check_unfinished(&self, object: &Object) -> CheckResult {
        Invariant::Explained.require(is_current(object), "has no current status")?;
        match object {
            Object::BenchmarkJob(job) => self.check_wait(job).unwrap_or(Ok(())),
            Object::Run(run) => self.check_outlives_command(run),
            Object::Analysis(it) if self.is_overdue(it) == Some(true) => {
                Invariant::Explained.violated("is past its deadline")
            }
            _ => Ok(()),
        }
    }

    fn check_wait(&self, job: &BenchmarkJob) -> Option<CheckResult> {
        let (spec, status) = (job.spec.get().ok()?, job.status.as_ref()?);
        let shown = status.common.reason;
        let open = status.attempts.last().filter(|it| it.end.is_none());
        let uid = open.and_then(|it| it.job_uid);
        // An orphaned pod is read though its Job has gone.
        let slow = &self.caught_up_controller()?.slow_reads;
        let is_read = |pod: &PodRecord| slow.values().any(|it| *it == pod.uid);
        if let Some(uid) = uid.filter(|it| self.history.pods_of(*it).any(is_read)) {
            return Some(self.check_slow_read(job, uid));
        }
        let Some(Object::Job(made)) = uid.and_then(|uid| self.cluster.object(uid)) else {
            return Some(Invariant::Explained.require(shown.is_some(), "waits in silence"));
        };
        if is_object(spec) {
            return Some(Self::check_object_wait(job, made, spec, self.now));
        }
        let pods = self.history.pods_of(made.meta.uid);
        let records = pods.filter(|it| self.cluster.is_live_pod(it.uid));
        let blockers = records.clone().filter_map(|record| record.blocker);
        let mut causes = Vec::from_iter(blockers.filter_map(|(it, holds)| holds.then_some(it)));
        let is_blocked = !causes.is_empty();
        if made.suspended {
            causes = vec![Reason::Suspended];
        } else if records.clone().next().is_none()
            && spec.resource.is_none()
            && self.is_active(Fault::PodQuota, &job.meta.namespace)
        {
            causes.push(Reason::QuotaExceeded);
        }
        let explained = match shown {
            Some(reason) => causes.is_empty() || causes.contains(&reason),
            None => causes.is_empty() && records.clone().any(|record| record.is_running()),
        };
        let detail = format_args!("shows {shown:?} while it waits for {causes:?}");
        if let Err(violation) = Invariant::Explained.require(explained, detail) {
            return Some(Err(violation));
        }
        let running = records.clone().filter(|it| it.is_running());
        let mut ends = running.filter_map(|it| Some(it.started? + time_limit(it)));
        // The wait of a step of several pods begins anew with each pod that ends.
        let moved = records.map(|it| it.ended.max(it.last_exit).unwrap_or(it.created));
        let since = moved.max()?.max(status.attempts.last()?.due_time);
        let overdue = ends.any(|end| end + MAX_LAG < self.now)
            || is_blocked && since + start_timeout(spec) + MAX_LAG < self.now;
        Some(Invariant::Explained.require(!overdue, "is past its deadline"))
    }

    /// Neither a stop nor a timeout waits long for an output.
    fn check_slow_read(&self, job: &BenchmarkJob, uid: Uid) -> CheckResult {
        let unchanged_for = |span| self.history.last_change + span + MAX_LAG < self.now;
        let is_stopped = job.meta.annotation(keys::STOP).is_some();
        let is_late = is_stopped && unchanged_for(MAX_STOP_DELAY);
        Invariant::Explained.require(!is_late, "waits for an output, though it was stopped")?;
        let running = self.history.pods_of(uid).filter(|it| it.is_running());
        let mut ends = running.filter_map(|it| Some(it.started? + time_limit(it)));
        let is_late = ends.any(|end| end + MAX_TIMEOUT_DELAY + MAX_LAG < self.now)
            && unchanged_for(MAX_TIMEOUT_DELAY);
        let detail = "waits for an output, while a pod runs past its timeout";
        Invariant::Explained.require(!is_late, detail)
    }

    /// An external cause of a wait must show on the owner too, unless that has another reason.
    fn check_owner_reason(&self, object: &Object) -> CheckResult {
        let owner = self.history.owner(object.meta().uid);
        let owner = owner.and_then(|it| self.cluster.object(it));
        let (Some(owner), Some(cause)) = (owner, reason(object)) else {
            return Ok(());
        };
        // A job that has ended keeps its reason, but a Run that stops it waits only for its pods.
        let is_stopping = matches!(object, Object::BenchmarkJob(job)
            if job.meta.annotation(keys::STOP).is_some()
                && job.status.iter().flat_map(|it| it.attempts.last()).any(|it| it.end.is_some()));
        // A Scenario's reason is that of its own Run, and not of an investigation.
        let shown = !EXTERNAL_REASONS.contains(&cause)
            || is_stopping
            || matches!(object, Object::Run(run) if alert_of(run).is_some())
            || reason(owner).is_some_and(|it| it != Reason::Starting);
        let checked = Invariant::Explained.require(shown, format_args!("does not show {cause}"));
        checked.map_err(about(owner))
    }
}
