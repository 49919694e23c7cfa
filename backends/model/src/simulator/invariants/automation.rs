//! Checks of schedules, triggers, locks, tuned nodes and webhooks.

use benchfold_events::{Object, Reason, Run, Scenario, Span, StopReason, Time, Uid, keys};

use super::is_final;
use crate::simulator::history::History;
use crate::simulator::{CheckResult, Invariant, World};

/// Runs that start this close together may take a lock in either order.
const QUEUE_TOLERANCE: Span = Span::seconds(1);

impl History {
    /// Whether two Runs must never run together.
    pub(super) fn share_a_lock(&self, one: Uid, other: Uid) -> bool {
        let namespace = |run| self.object(run).map(|it| &it.meta().namespace);
        let specs = self.scenario_of(one).zip(self.scenario_of(other));
        namespace(one) == namespace(other)
            && specs.is_some_and(|(one, other)| one.locks.iter().any(|it| other.locks.contains(it)))
    }
}

impl World {
    pub(super) fn check_schedule(&mut self, old: Option<&Scenario>, new: &Scenario) -> CheckResult {
        if new.spec.get().is_ok_and(|it| it.schedule.is_some()) {
            self.history.scheduled.insert(new.meta.uid);
        }
        let Some(old) = old else { return Ok(()) };
        let [old, new] = [old, new].map(|it| it.status.clone().unwrap_or_default().schedule);
        if !new.skipped.is_empty() {
            self.history.cover("skipped slot");
        }
        Invariant::Once.require(old.last <= new.last, "goes back in its schedule")
    }

    /// Each slot of a schedule, and each build, starts only one Run.
    pub(super) fn check_one_run_per_cause(&mut self, run: &Run) -> CheckResult {
        let (Ok(spec), Some(scenario)) = (run.spec.get(), &run.meta.owner) else {
            return Ok(());
        };
        if !spec.scenario.triggers.is_empty() && spec.scenario.builds.len() > 1 {
            self.history.cover("compared builds");
        }
        if spec.cause.contains("slot") {
            self.history.cover("slot");
        } else if !spec.cause.contains("build") {
            return Ok(());
        }
        let key = (scenario.uid, spec.cause.clone());
        let first = self.history.run_numbers.entry(key);
        let detail = format_args!("is the second Run because {}", spec.cause);
        Invariant::Once.require(*first.or_insert(spec.number) == spec.number, detail)
    }

    /// Locks are granted first come, first served, unless the controller has ever been disturbed.
    pub(super) fn check_lock_order(&mut self, old: &Run, run: &Run) -> CheckResult {
        if run.meta.annotation(keys::STOP) == Some(StopReason::Replaced.as_str()) {
            self.history.cover("replaced Run");
        }
        if run.meta.annotation(keys::STOP) == Some(StopReason::Abandoned.as_str()) {
            self.history.cover("abandoned Run");
        }
        if (run.status.iter()).any(|it| it.common.reason == Some(Reason::WaitingForLock)) {
            self.history.cover("contended lock");
        }
        let locked = |run: &Run| run.status.as_ref()?.progress.lock_time;
        let queued = |run: &Run| run.status.as_ref()?.progress.queue_time;
        let asked = |run: &Run| queued(run).or(run.status.as_ref()?.start_time);
        let is_paused = |uid: &Uid| {
            matches!(self.history.object(*uid), Some(Object::Run(it)) if queued(it).is_some() && locked(it).is_none())
                && *uid != run.meta.uid
                && self.history.share_a_lock(run.meta.uid, *uid)
        };
        if locked(old) < locked(run) && self.history.unfinished.iter().any(is_paused) {
            self.history.cover("Run between two pairs");
        }
        if locked(old) >= locked(run) || self.history.disturbed_until > Time::UNIX_EPOCH {
            return Ok(());
        }
        let is_passed = |uid: &Uid| match self.history.object(*uid) {
            Some(Object::Run(other)) => {
                self.history.share_a_lock(run.meta.uid, *uid)
                    && locked(other).is_none()
                    && asked(other).is_some_and(|it| Some(it + QUEUE_TOLERANCE) < asked(run))
            }
            _ => false,
        };
        let in_turn = !self.history.unfinished.iter().any(is_passed);
        Invariant::Planned.require(in_turn, "jumps the queue")
    }

    /// What must hold of an object once nothing more happens.
    pub(super) fn check_automation_ended(&mut self, object: &Object) -> CheckResult {
        let meta = object.meta();
        let scenario = self.history.scenario_of(meta.uid);
        let notifies = scenario.is_some_and(|it| it.notify.is_some());
        match object {
            Object::Lock(_) => Invariant::Settles.violated("is never freed"),
            Object::Node(_) => {
                let is_back = self.external.nodes.get(&meta.uid) == Some(&meta.labels)
                    && meta.annotations.is_empty();
                Invariant::Settles.require(is_back, "is never put back")
            }
            Object::Run(run) if is_final(object) && notifies => {
                self.history.cover("webhook");
                let mut notifications = run.status.iter().flat_map(|it| &it.notification);
                let gave_up = notifications.any(|it| !it.message.is_empty());
                let was_posted = self.external.posted_runs.contains(&meta.uid);
                Invariant::Settles.require(was_posted || gave_up, "is never told of")
            }
            _ => Ok(()),
        }
    }

    /// Whether the last Run that was asked for has the latest build, or none is due.
    pub(super) fn has_latest_build(&self, scenario: &Scenario) -> bool {
        let request = scenario.status.as_ref().and_then(|it| it.request.as_ref());
        let build = request.and_then(|it| it.builds.last());
        scenario.spec.get().is_ok_and(|it| it.triggers.is_empty())
            || build.is_some_and(|it| it.name == self.latest_build())
    }
}
