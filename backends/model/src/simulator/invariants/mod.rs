//! The checks of the invariants. They compare the controller's writes with what really happened.

mod attempts;
mod automation;
mod cold_start;
mod concurrency;
mod profiles;
mod quiescence;
#[cfg(test)]
mod replay;
mod runs;
mod verdicts;
mod waits;
mod writes;

use std::fmt;

use benchfold_events::{Event, Kind, Object, Phase};

use super::trace::name;
use super::{CheckResult, Fault, Invariant, World};

/// The name of an objective that compares a duration with a size, and so must never pass.
pub(crate) const WRONG_UNIT: &str = "misfit";

impl Invariant {
    /// Fails unless `holds`. The message is the object's name followed by `detail`.
    fn require(self, holds: bool, object: &Object, detail: impl fmt::Display) -> CheckResult {
        match holds {
            true => Ok(()),
            false => self.violated(format!("{} {detail}", name(object))),
        }
    }
}

fn is_final(object: &Object) -> bool {
    object
        .common()
        .is_some_and(|status| status.phase.is_final())
}

impl World {
    fn has_happened(&self, fault: Fault) -> bool {
        self.faults.contains_key(&fault)
    }

    pub(super) fn check_change(&mut self, event: Event) -> CheckResult {
        self.history.last_change = self.now;
        match event {
            Event::Observed(new) => {
                let uid = new.meta().uid;
                let old = self.history.objects.remove(&uid);
                self.history.objects.insert(uid, new.clone());
                let is_work = matches!(new.kind(), Kind::Run | Kind::BenchmarkJob | Kind::Analysis);
                if is_work && !is_final(&new) {
                    self.history.unfinished.insert(uid);
                } else {
                    self.history.unfinished.remove(&uid);
                }
                self.history.record_children(old.as_ref(), &new);
                check_has_reason(&new)?;
                self.check_benchmark_job(old.as_ref(), &new)?;
                self.check_analysis(old.as_ref(), &new)?;
                self.check_profile(&new)?;
                self.check_automation(old.as_ref(), &new)?;
                self.check_run(old.as_ref(), &new)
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
}

fn check_has_reason(object: &Object) -> CheckResult {
    let Some(status) = object.common() else {
        return Ok(());
    };
    let needs_no_reason = matches!(status.phase, Phase::Running | Phase::Succeeded);
    let explained = (needs_no_reason || status.reason.is_some()) && !status.message.is_empty();
    Invariant::Explained.require(explained, object, "gives no reason")
}
