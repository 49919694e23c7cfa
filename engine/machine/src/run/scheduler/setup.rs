//! What a failed setup job leaves out: the trials that need it, and the setup that only they need.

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

    /// Whether any trial that may still run needs this setup job.
    pub(super) fn is_needed(&self, slot: &JobSlot) -> bool {
        let mut served = self.experiment.variants_served_by(slot);
        let mut failed = self.experiment.failed_setup(self.progress);
        failed.next().is_none() || served.any(|it| !self.lacks_setup(it))
    }
}
