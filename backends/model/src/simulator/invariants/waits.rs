//! Checks that waits are explained and deadlines kept, whenever the controller has had time.

use benchfold_events::{BenchmarkJob, BenchmarkJobSpec, Object, Reason, Span, Uid, keys};

use super::attempts::{start_timeout, timeout};
use crate::simulator::environment::controller::Process;
use crate::simulator::{CheckResult, Fault, Invariant, World};

/// How far a status may lag. A Run writes its progress once a second, and a kubelet rounds times.
pub(super) const MAX_LAG: Span = Span::millis(1500);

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
        if self.now < self.history.last_change.max(self.history.last_wait_check) + MAX_LAG
            || self
                .caught_up_controller()
                .is_none_or(|it| !it.inbox.is_empty())
        {
            return Ok(());
        }
        self.history.last_wait_check = self.now;
        *self.history.idle_checks.entry("waits").or_default() += 1;
        let unfinished = self.history.unfinished.iter();
        for object in unfinished.filter_map(|uid| self.history.object(*uid)) {
            if self.history.was_deleted(object.meta().uid) {
                continue;
            }
            let generation = object.common().map(|it| it.observed_generation);
            let current = generation == Some(object.meta().generation);
            Invariant::Explained.require(current, object, "has no current status")?;
            if let Object::BenchmarkJob(job) = object {
                self.check_wait(object, job).unwrap_or(Ok(()))?;
            }
            if let Object::Analysis(analysis) = object {
                self.check_deadline(object, analysis).unwrap_or(Ok(()))?;
            }
            self.check_owner_reason(object)?;
        }
        Ok(())
    }

    fn check_wait(&self, object: &Object, job: &BenchmarkJob) -> Option<CheckResult> {
        let (spec, status) = (job.spec.get().ok()?, job.status.as_ref()?);
        let shown = status.common.reason;
        let open = status.attempts.last().filter(|it| it.end.is_none());
        let uid = open.and_then(|it| it.job_uid);
        // An orphaned pod is read though its Job has gone.
        let slow = &self.caught_up_controller()?.slow_reads;
        let is_read = |(pod, _)| slow.values().any(|it| *it == pod);
        if let Some(uid) = uid.filter(|it| self.history.pods_of(*it).any(is_read)) {
            return Some(self.check_slow_read(object, spec, uid));
        }
        let Some(Object::Job(made)) = uid.and_then(|uid| self.cluster.object(uid)) else {
            return Some(Invariant::Explained.require(shown.is_some(), object, "waits in silence"));
        };
        let pods = self.history.pods_of(made.meta.uid);
        let live = pods.filter(|(pod, _)| self.cluster.is_live_pod(*pod));
        let records = live.map(|(_, record)| record);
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
        if let Err(violation) = Invariant::Explained.require(explained, object, detail) {
            return Some(Err(violation));
        }
        let running = records.clone().filter(|it| it.is_running());
        let mut starts = running.filter_map(|it| it.started);
        // The wait of a step of several pods begins anew with each pod that ends.
        let moved =
            records.map(|record| record.ended.max(record.last_exit).unwrap_or(record.created));
        let moved = moved.max()?;
        let since = moved.max(status.attempts.last()?.due_time);
        let overdue = starts.any(|start| start + timeout(spec) + MAX_LAG < self.now)
            || is_blocked && since + start_timeout(spec) + MAX_LAG < self.now;
        Some(Invariant::Explained.require(!overdue, object, "is past its deadline"))
    }

    /// Neither a stop nor a timeout waits long for an output.
    fn check_slow_read(&self, object: &Object, spec: &BenchmarkJobSpec, job: Uid) -> CheckResult {
        let unchanged_for = |span| self.history.last_change + span + MAX_LAG < self.now;
        let is_stopped = object.meta().annotation(keys::STOP).is_some();
        let detail = "waits for an output, though it was stopped";
        Invariant::Explained.require(
            !(is_stopped && unchanged_for(MAX_STOP_DELAY)),
            object,
            detail,
        )?;
        let mut records = self.history.pods_of(job).filter(|(_, it)| it.is_running());
        let is_overdue = records.any(|(_, record)| {
            let end = |start| start + timeout(spec) + MAX_TIMEOUT_DELAY + MAX_LAG;
            record.started.is_some_and(|start| end(start) < self.now)
        });
        let detail = "waits for an output, while a pod runs past its timeout";
        Invariant::Explained.require(
            !(is_overdue && unchanged_for(MAX_TIMEOUT_DELAY)),
            object,
            detail,
        )
    }

    /// An external cause of a wait must show on the owner too, unless that has another reason.
    fn check_owner_reason(&self, object: &Object) -> CheckResult {
        let reason = |object: &Object| object.common().and_then(|it| it.reason);
        let owner = self.history.owner(object.meta().uid);
        let owner = owner.and_then(|it| self.cluster.object(it));
        let (Some(owner), Some(cause)) = (owner, reason(object)) else {
            return Ok(());
        };
        let shown = !EXTERNAL_REASONS.contains(&cause)
            || reason(owner).is_some_and(|it| it != Reason::Starting);
        Invariant::Explained.require(shown, owner, format_args!("does not show {cause}"))
    }
}
