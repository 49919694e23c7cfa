//! The checks of the invariants. They compare the controller's writes with what really happened.

mod adaptive;
mod agent;
mod attempts;
mod automation;
mod cold_start;
mod commands;
mod concurrency;
mod investigations;
mod objects;
mod profiles;
mod quiescence;
#[cfg(test)]
mod replay;
mod runs;
mod setup;
mod store;
mod verdicts;
mod waits;
mod writes;

use benchfold_events::{
    BenchmarkJob, BenchmarkJobSpec, Event, Kind, Object, Phase, Placement, Reason, Span,
};

use super::trace::name;
use super::{CheckResult, Fault, Invariant, Violation, World};

/// How far a status may lag. A Run writes its progress once a second, and a kubelet rounds times.
const MAX_LAG: Span = Span::millis(1500);

fn timeout(spec: &BenchmarkJobSpec) -> Span {
    spec.timeout.unwrap_or(Span::seconds(24 * 3600))
}

fn start_timeout(spec: &BenchmarkJobSpec) -> Span {
    spec.start_timeout.unwrap_or(Span::seconds(600))
}

fn is_object(spec: &BenchmarkJobSpec) -> bool {
    spec.service && spec.resource.is_some()
}

/// The name of an objective that compares a duration with a size, and so must never pass.
pub(crate) const WRONG_UNIT: &str = "misfit";

impl Invariant {
    /// Fails unless `holds`. [`about`] later puts the object's name before `detail`.
    fn require(self, holds: bool, detail: impl ToString) -> CheckResult {
        if holds { Ok(()) } else { self.violated(detail) }
    }
}

fn about(object: &Object) -> impl Fn(Violation) -> Violation {
    |it| Violation {
        detail: format!("{} {}", name(object), it.detail),
        ..it
    }
}

fn is_final(object: &Object) -> bool {
    object.common().is_some_and(|it| it.phase.is_final())
}

fn is_current(object: &Object) -> bool {
    object.common().map(|it| it.observed_generation) == Some(object.meta().generation)
}

fn reason(object: &Object) -> Option<Reason> {
    object.common()?.reason
}

fn placement(job: &BenchmarkJob) -> Option<&Placement> {
    job.spec.get().ok()?.placement.as_ref()
}

impl World {
    fn has_happened(&self, fault: Fault) -> bool {
        self.faults.contains_key(&fault)
    }

    fn is_disturbed(&self) -> bool {
        self.history.disturbed_until > self.now
    }

    pub(super) fn check_change(&mut self, event: Event) -> CheckResult {
        self.history.last_change = self.now;
        match event {
            Event::Observed(new) => {
                let uid = new.meta().uid;
                let old = self.history.objects.insert(uid, new.clone());
                let is_work = matches!(new.kind(), Kind::Run | Kind::BenchmarkJob | Kind::Analysis);
                if is_work && !is_final(&new) {
                    self.history.unfinished.insert(uid);
                } else {
                    self.history.unfinished.remove(&uid);
                }
                self.history.record_children(old.as_ref(), &new);
                self.check_object(old.as_ref(), &new).map_err(about(&new))
            }
            Event::Removed { uid, .. } if self.history.unfinished.remove(&uid) => {
                self.check_unfinished_removal(uid)
            }
            Event::Warned(warning) => {
                self.history.warnings.insert(warning.subject, warning);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Checks a new version of an object against its `old` one.
    fn check_object(&mut self, old: Option<&Object>, object: &Object) -> CheckResult {
        use Object::{Analysis, BenchmarkJob, Profile, Run, Scenario};
        if let Some(status) = object.common() {
            let needs_none = matches!(status.phase, Phase::Running | Phase::Succeeded);
            let explained = (needs_none || status.reason.is_some()) && !status.message.is_empty();
            Invariant::Explained.require(explained, "gives no reason")?;
        }
        match (old, object) {
            (Some(Scenario(old)), Scenario(new)) => {
                self.check_daily_budget(old, new)?;
                self.check_schedule(Some(old), new)
            }
            (_, Scenario(new)) => self.check_schedule(None, new),
            (Some(Run(old)), Run(new)) => {
                self.check_lock_order(old, new)?;
                self.check_bisection(old, new)?;
                adaptive::check_choices(old, new)?;
                self.check_run(Some(old), new)
            }
            (_, Run(new)) => {
                self.check_one_run_per_cause(new)?;
                self.check_run(None, new)
            }
            (Some(BenchmarkJob(old)), BenchmarkJob(new)) => self.check_job(Some(old), new),
            (_, BenchmarkJob(new)) => {
                self.check_job(None, new)?;
                self.check_order(new).unwrap_or(Ok(()))
            }
            (Some(Analysis(old)), Analysis(new)) => self.check_analysis(Some(old), new),
            (_, Analysis(new)) => self.check_analysis(None, new),
            (_, Profile(new)) => self.check_profile(new),
            _ => Ok(()),
        }
    }
}
