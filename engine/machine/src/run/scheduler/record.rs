//! Records in the Run's progress how its BenchmarkJobs have ended.

use std::collections::BTreeMap;

use benchfold_events::{BenchmarkJobStatus, Phase, Reason, Stage};
use itertools::Itertools;

use super::Scheduler;
use crate::bisection;
use crate::experiment::JobSlot;
use crate::status::{Report, truncate_message};

impl Scheduler<'_, '_> {
    pub(super) fn record_ended_jobs(&mut self) {
        let (state, uid) = (self.planner.state, self.run.meta.uid);
        let mut seen = BTreeMap::new();
        let first = self.progress.settled.first_absent_from(0);
        let mut next = first;
        while let Some((index, job)) = state.jobs_from(uid, next).next()
            && index < self.experiment.job_count()
        {
            seen.insert(index, (job.status.as_ref(), Some(job)));
            next = self.progress.settled.first_absent_from(index + 1);
        }
        let deleted = state.deleted_jobs_from(uid, first);
        seen.extend(deleted.map(|(index, last)| (index, (Some(last), None))));
        for (index, (status, job)) in seen {
            let slot = self.experiment.slot(index);
            let Some(slot) = slot.filter(|_| !self.progress.settled.contains(index)) else {
                continue;
            };
            let is_deleted = job.is_none_or(|job| job.meta.deleting.is_some());
            match status {
                Some(status) if status.common.phase.is_final() => self.record(&slot, status),
                Some(status)
                    if is_deleted && status.service.is_some() && !self.is_being_stopped(&slot) =>
                {
                    let message = "its BenchmarkJob was deleted while it was needed";
                    self.fail(&slot, Reason::Deleted, message);
                }
                _ => {
                    if let Some(serving) = status.filter(|it| it.service.is_some()) {
                        self.record_digests(&serving.digests);
                    }
                    self.open.extend(job.map(|job| (index, job)));
                }
            }
        }
    }

    fn record(&mut self, slot: &JobSlot, status: &BenchmarkJobStatus) {
        let mut report = Report::of(&status.common);
        self.record_digests(&status.digests);
        let change = self.image_change(slot, &status.digests);
        // A service is part of the samples of the steps after it, however it ends.
        let counts = !status.metrics.is_empty() || status.service.is_some();
        if let Some(change) = change.filter(|_| counts) {
            report = Report::ended(Reason::ImageChanged, change);
        } else if report.phase == Phase::Failed && !status.metrics.is_empty() {
            self.progress.measured.insert(slot.index, slot.index);
        }
        let reason = report.reason.unwrap_or(Reason::Error);
        match report.phase {
            Phase::Succeeded => {
                self.progress.succeeded.insert(slot.index, slot.index);
                self.record_candidates(slot, &status.candidates);
            }
            Phase::Cancelled if self.is_being_stopped(slot) => {}
            _ => {
                let services = self.experiment.services_for(slot);
                let troubles = services.iter().filter_map(|it| self.trouble_of(it));
                let message = [&*report.message].into_iter().chain(troubles).join("; ");
                self.fail(slot, reason, &message);
            }
        }
        self.progress.settled.insert(slot.index, slot.index);
        let ends_trial = slot.index + 1 == slot.group.end
            || slot.step.service
            || report.phase != Phase::Succeeded;
        if slot.trial.is_some() && ends_trial && self.experiment.spec.pause.is_some() {
            self.progress.last_trial_end = self.progress.last_trial_end.max(status.completion_time);
        }
    }

    fn record_candidates(&mut self, slot: &JobSlot, printed: &[String]) {
        let bisect = self.experiment.spec.bisect.as_ref();
        if let Some(bisect) = bisect.filter(|it| it.is_listed_by(&slot.step.name)) {
            let status = self.progress.bisection.get_or_insert_default();
            status.candidates = bisection::with_ends(bisect, printed);
        }
    }

    pub(super) fn fail(&mut self, slot: &JobSlot, reason: Reason, message: &str) {
        self.progress.settled.insert(slot.index, slot.index);
        self.progress.failed.insert(slot.index, slot.index);
        if !self.learn_from_failure(slot, reason) && self.progress.failure.is_none() {
            self.progress.failure = Some(reason);
            self.progress.failure_message =
                truncate_message(format!("{}: {message}", self.experiment.describe(slot)));
        }
    }

    fn is_being_stopped(&self, slot: &JobSlot) -> bool {
        slot.stage != Stage::Teardown
            && (self.progress.stopped.is_some()
                || self.has_trial_failed(slot)
                || self.has_setup_failed_for_all())
    }
}
