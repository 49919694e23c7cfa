//! Checks that waits are explained and deadlines kept, whenever the controller has had time.

use benchfold_events::{Attempt, BenchmarkJob, BenchmarkJobSpec, Object, Reason, Span, Uid, keys};

use super::attempts::{start_timeout, timeout};
use crate::simulator::environment::controller::Process;
use crate::simulator::{Checked, Fault, Promise, World};

/// What "at once" means. A Run writes mere progress once a second, and a kubelet rounds times.
pub(super) const PROMPTLY: Span = Span::millis(1500);

/// How long a stop, and how long a timeout, may wait for an output that is slow to read.
const STOP_PATIENCE: Span = Span::seconds(2);
const TAIL_PATIENCE: Span = Span::seconds(10);

const OUTSIDE_CAUSES: [Reason; 5] = [
    Reason::ImagePull,
    Reason::ConfigError,
    Reason::Unschedulable,
    Reason::QuotaExceeded,
    Reason::Suspended,
];

impl World {
    /// The controller, if it is alone, undisturbed, and has been sent all but slow output.
    pub(super) fn calm_controller(&self) -> Option<&Process> {
        let process = self.processes.get(&self.leader()?)?;
        let calm = self.now > self.ledger.disturbed_until
            && process.in_flight == process.slow_reads.len()
            && process.runner.driver().machine().is_synced()
            && process.watches.iter().all(|watch| watch.is_caught_up());
        calm.then_some(process)
    }

    pub(crate) fn check_waits(&mut self) -> Checked {
        if self.now < self.ledger.last_change.max(self.ledger.last_look) + PROMPTLY
            || self.calm_controller().is_none_or(|it| !it.inbox.is_empty())
        {
            return Ok(());
        }
        self.ledger.last_look = self.now;
        *self.ledger.calm_checks.entry("waits").or_default() += 1;
        for object in self
            .ledger
            .unfinished
            .iter()
            .filter_map(|uid| self.ledger.object(*uid))
        {
            if self.ledger.was_deleted(object.meta().uid) {
                continue;
            }
            let generation = object.standing().map(|it| it.observed_generation);
            let current = generation == Some(object.meta().generation);
            Promise::Explained.requires(current, object, "has no current status")?;
            if let Object::BenchmarkJob(job) = object {
                self.check_wait(object, job).unwrap_or(Ok(()))?;
            }
            if let Object::Analysis(analysis) = object {
                self.check_deadline(object, analysis).unwrap_or(Ok(()))?;
            }
            self.check_passed_on(object)?;
        }
        Ok(())
    }

    fn check_wait(&self, object: &Object, job: &BenchmarkJob) -> Option<Checked> {
        let (spec, status) = (job.spec.get().ok()?, job.status.as_ref()?);
        let shown = status.standing.reason;
        let open = |attempt: &&Attempt| attempt.end.is_none();
        let uid = status
            .attempts
            .last()
            .filter(open)
            .and_then(|it| it.job_uid);
        // An orphaned pod is read though its Job has gone.
        let slow = &self.calm_controller()?.slow_reads;
        let is_read = |(pod, _)| slow.values().any(|it| *it == pod);
        if let Some(uid) = uid.filter(|it| self.ledger.lives_of(*it).any(is_read)) {
            return Some(self.check_slow_read(object, spec, uid));
        }
        let Some(Object::Job(made)) = uid.and_then(|uid| self.cluster.object(uid)) else {
            return Some(Promise::Explained.requires(shown.is_some(), object, "waits in silence"));
        };
        let lives = self.ledger.lives_of(made.meta.uid).filter(|(pod, _)| {
            self.cluster
                .pod(*pod)
                .is_some_and(|it| it.meta.deleting.is_none())
        });
        let lives = lives.map(|(_, life)| life);
        let blocked = lives
            .clone()
            .filter(|life| life.obstacle.is_some_and(|(_, holds)| holds));
        let mut causes: Vec<_> = blocked
            .clone()
            .filter_map(|it| Some(it.obstacle?.0))
            .collect();
        if made.suspended {
            causes = vec![Reason::Suspended];
        } else if lives.clone().next().is_none()
            && spec.resource.is_none()
            && self.troubles.has(Fault::PodQuota, &job.meta.namespace)
        {
            causes.push(Reason::QuotaExceeded);
        }
        let explained = match shown {
            Some(reason) => causes.is_empty() || causes.contains(&reason),
            None => causes.is_empty() && lives.clone().any(|life| life.is_running()),
        };
        let otherwise = format_args!("shows {shown:?} while it waits for {causes:?}");
        if let Err(violation) = Promise::Explained.requires(explained, object, otherwise) {
            return Some(Err(violation));
        }
        let mut starts = lives
            .clone()
            .filter(|it| it.is_running())
            .filter_map(|it| it.started);
        // The wait of a step of several pods begins anew with each pod that ends.
        let moved = lives.map(|life| life.ended.max(life.last_exit).unwrap_or(life.created));
        let moved = moved.max()?;
        let since = moved.max(status.attempts.last()?.due_time);
        let overdue = starts.any(|start| start + timeout(spec) + PROMPTLY < self.now)
            || blocked.count() > 0 && since + start_timeout(spec) + PROMPTLY < self.now;
        Some(Promise::Explained.requires(!overdue, object, "is past its deadline"))
    }

    /// Neither a stop nor a timeout waits long for an output.
    fn check_slow_read(&self, object: &Object, spec: &BenchmarkJobSpec, job: Uid) -> Checked {
        let is_still = |patience| self.ledger.last_change + patience + PROMPTLY < self.now;
        let is_stopped = object.meta().annotation(keys::STOP).is_some();
        let otherwise = "waits for an output, though it was stopped";
        Promise::Explained.requires(!(is_stopped && is_still(STOP_PATIENCE)), object, otherwise)?;
        let mut lives = self.ledger.lives_of(job).filter(|(_, it)| it.is_running());
        let is_overdue = lives.any(|(_, life)| {
            let end = |start| start + timeout(spec) + TAIL_PATIENCE + PROMPTLY;
            life.started.is_some_and(|start| end(start) < self.now)
        });
        let otherwise = "waits for an output, while a pod runs past its timeout";
        Promise::Explained.requires(!(is_overdue && is_still(TAIL_PATIENCE)), object, otherwise)
    }

    /// A cause from outside shows on the owner too, unless that has something else to say.
    fn check_passed_on(&self, object: &Object) -> Checked {
        let reason = |object: &Object| object.standing().and_then(|it| it.reason);
        let owner = self
            .ledger
            .owner(object.meta().uid)
            .and_then(|it| self.cluster.object(it));
        let (Some(owner), Some(cause)) = (owner, reason(object)) else {
            return Ok(());
        };
        let shown = !OUTSIDE_CAUSES.contains(&cause)
            || reason(owner).is_some_and(|it| it != Reason::Starting);
        Promise::Explained.requires(shown, owner, format_args!("does not show {cause}"))
    }
}
