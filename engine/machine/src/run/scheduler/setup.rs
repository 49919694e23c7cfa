//! Which setup jobs are needed, and what a failed one leaves out: the trials that need it, and the
//! setup that only they need.

use benchfold_events::Stage;

use super::Scheduler;
use crate::experiment::{JobSlot, Variant};

impl Scheduler<'_, '_> {
    /// Whether a failure in the setup leaves out every trial, whatever its build and cell.
    pub(super) fn has_setup_failed_for_all(&self) -> bool {
        let stops = self.experiment.spec.stop_on_failure;
        let mut failed = self.experiment.failed_setup(self.progress);
        failed.any(|it| stops || it.step.for_each.is_empty())
    }

    pub(super) fn lacks_setup(&self, variant: Variant) -> bool {
        (self.experiment.setup_for(variant)).any(|it| self.progress.failed.contains(it))
    }

    /// A bisection sets a build up only once it has chosen a trial of it.
    pub(super) fn is_on_demand(&self, slot: &JobSlot) -> bool {
        self.experiment.spec.bisect.is_some()
            && slot.stage == Stage::Setup
            && slot.variant.build.is_some()
    }

    pub(super) fn is_demanded(&self, slot: &JobSlot) -> bool {
        let chosen = self.experiment.chosen_trials();
        let open = self.progress.settled.first_absent_from(chosen.start)..chosen.end;
        let slots = open.filter_map(|index| self.experiment.slot(index));
        let mut needed = slots.flat_map(|it| self.experiment.setup_for(it.variant));
        needed.any(|index| index == slot.index)
    }

    /// Whether any trial that may still run needs this setup job.
    pub(super) fn is_needed(&self, slot: &JobSlot) -> bool {
        let mut served = self.experiment.variants_served_by(slot);
        let mut failed = self.experiment.failed_setup(self.progress);
        failed.next().is_none() || served.any(|it| !self.lacks_setup(it))
    }
}
