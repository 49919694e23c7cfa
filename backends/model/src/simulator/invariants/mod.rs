//! The promises, checked against what really happened in the model.

mod attempts;
mod automation;
mod cold_start;
mod profiles;
mod quiescence;
#[cfg(test)]
mod replay;
mod runs;
mod verdicts;
mod waits;
mod writes;

use std::fmt;

use benchfold_events::{Event, Object, Phase};

use super::trace::name;
use super::{Checked, Fault, Promise, World};

/// The name of an objective that holds a time against a size.
pub(crate) const MISFIT: &str = "misfit";

impl Promise {
    /// Requires that something holds of `object`. `otherwise` says what it means if not.
    fn requires(self, holds: bool, object: &Object, otherwise: impl fmt::Display) -> Checked {
        match holds {
            true => Ok(()),
            false => self.broken(format!("{} {otherwise}", name(object))),
        }
    }
}

fn is_final(object: &Object) -> bool {
    object
        .standing()
        .is_some_and(|standing| standing.phase.is_final())
}

impl World {
    fn has_happened(&self, fault: Fault) -> bool {
        self.faults.contains_key(&fault)
    }

    pub(super) fn check_change(&mut self, event: Event) -> Checked {
        self.ledger.last_change = self.now;
        match event {
            Event::Observed(new) => {
                let uid = new.meta().uid;
                let old = self.ledger.objects.remove(&uid);
                self.ledger.objects.insert(uid, new.clone());
                if matches!(
                    new,
                    Object::Run(_) | Object::BenchmarkJob(_) | Object::Analysis(_)
                ) && !is_final(&new)
                {
                    self.ledger.unfinished.insert(uid);
                } else {
                    self.ledger.unfinished.remove(&uid);
                }
                self.ledger.note_records(old.as_ref(), &new);
                check_standing(&new)?;
                self.check_benchmark_job(old.as_ref(), &new)?;
                self.check_analysis(old.as_ref(), &new)?;
                self.check_profile(&new)?;
                self.check_operation(old.as_ref(), &new)?;
                self.check_run(old.as_ref(), &new)
            }
            Event::Removed { uid, .. } if self.ledger.unfinished.remove(&uid) => {
                self.check_unfinished_removal(uid)
            }
            Event::Warned(warning) => {
                self.ledger.warnings.insert(warning.subject, warning);
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

fn check_standing(object: &Object) -> Checked {
    let Some(standing) = object.standing() else {
        return Ok(());
    };
    let goes_well = matches!(standing.phase, Phase::Running | Phase::Succeeded);
    let explained = (goes_well || standing.reason.is_some()) && !standing.message.is_empty();
    Promise::Explained.requires(explained, object, "gives no reason")
}
