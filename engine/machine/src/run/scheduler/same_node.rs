//! Keeps the builds of one repetition and cell on the same nodes.

use super::Scheduler;
use crate::experiment::JobSlot;

impl Scheduler<'_, '_> {
    /// Whether the trial must wait for another build's, which picks the nodes and then leaves them.
    pub(super) fn awaits_partner(&self, slot: &JobSlot) -> bool {
        let mut partners = self.experiment.earlier_partners(slot);
        self.experiment.spec.same_node && partners.any(|group| !self.is_settled(&group))
    }

    /// The nodes on which the job's step ran for an earlier build.
    pub(super) fn nodes_of_partner(&self, slot: &JobSlot) -> Option<Vec<String>> {
        let (state, run) = (self.planner.state, self.run.meta.uid);
        let jobs = self.experiment.partner_jobs(slot);
        let jobs = jobs.take_while(|_| self.experiment.spec.same_node);
        let mut statuses = jobs.filter_map(|index| state.last_job_status(run, index));
        Some(statuses.find(|it| !it.nodes.is_empty())?.nodes.clone())
    }
}
