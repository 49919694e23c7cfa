//! Makes all of a Run's jobs use the first digest that was seen for each image.

use benchfold_events::{BenchmarkJobSpec, FieldPath, ImageDigest, Meta, New, Stage};

use super::Scheduler;
use crate::experiment::JobSlot;
use crate::images;
use crate::template::Meter;
use crate::workload::{AttemptId, WorkloadSpec};

/// The most images whose digests a Run's status lists, which keeps the status small.
const MAX_DIGESTS: usize = 100;

impl Scheduler<'_, '_> {
    pub(super) fn record_digests(&mut self, found: &[ImageDigest]) {
        let known = &mut self.progress.digests;
        for new in found {
            if known.len() < MAX_DIGESTS && known.iter().all(|it| it.image != new.image) {
                known.push(new.clone());
            }
        }
    }

    /// Teardown is exempt, as it is part of no result.
    pub(super) fn image_change(&self, slot: &JobSlot, found: &[ImageDigest]) -> Option<String> {
        if slot.stage == Stage::Teardown {
            return None;
        }
        let known = &self.progress.digests;
        images::change(known, found).or_else(|| {
            let is_full = known.len() >= MAX_DIGESTS;
            images::change(is_full.then(|| self.digests_of_peer(slot))??, found)
        })
    }

    /// The digests of an earlier job of the same step, build and cell, for images that the full
    /// list lacks. Any such job will do, since each was checked against the ones before it.
    fn digests_of_peer(&self, slot: &JobSlot) -> Option<&[ImageDigest]> {
        let (state, run, progress) = (self.planner.state, self.run.meta.uid, &*self.progress);
        let counts = |it: &u32| progress.is_measured(*it);
        let mut peers = self.experiment.repetitions_of(slot).filter(counts);
        peers.find_map(|index| Some(&*state.last_job_status(run, index)?.digests))
    }

    pub(super) fn pin_images(&self, new: &mut New<BenchmarkJobSpec>) {
        let pullable = self.progress.digests.iter().filter(|it| it.pullable);
        let mut pins = Vec::from_iter(pullable);
        if pins.is_empty() {
            return;
        }
        let meta = Meta {
            namespace: new.namespace.clone(),
            labels: new.labels.iter().collect(),
            ..Meta::default()
        };
        let work = WorkloadSpec::new(&meta, &new.spec);
        // A template that does not render fails in its BenchmarkJob.
        let job = work.render_job(AttemptId::FIRST, &FieldPath::spec(), &Meter::for_template());
        let manifest = job.map(|it| it.manifest()).unwrap_or_default();
        pins.retain(|it| images::is_named_in(&manifest, &it.image));
        if let Some(placement) = &mut new.spec.placement {
            placement.pins = pins.into_iter().cloned().collect();
        }
    }
}
