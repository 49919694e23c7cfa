//! Checks that a Run keeps to its plan.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{
    BenchmarkJob, Object, Phase, Placement, Run, RunStatus, ScenarioSpec, Span, Stage, Uid,
};

use super::is_final;
use super::waits::MAX_LAG;
use crate::simulator::environment::output::MARKER;
use crate::simulator::{CheckResult, Fault, Invariant, World};

/// How long teardown may hold a deleted Run.
const TEARDOWN_TIMEOUT: Span = Span::seconds(15 * 60);

fn placement(job: &BenchmarkJob) -> Option<&Placement> {
    job.spec.get().ok()?.placement.as_ref()
}

fn has_succeeded(job: &BenchmarkJob) -> bool {
    job.status
        .as_ref()
        .is_some_and(|it| it.common.phase == Phase::Succeeded)
}

/// Bounds the size of a large Run's status. Serialising small ones too would only slow the seeds.
fn check_size(object: &Object) -> CheckResult {
    let Object::Run(run) = object else {
        return Ok(());
    };
    let large = run.status.as_ref().filter(|it| it.progress.total > 100);
    let bytes = large.map_or(0, |it| serde_json::to_vec(it).unwrap_or_default().len());
    let detail = format_args!("has a status of {bytes} bytes");
    Invariant::Planned.require(bytes < 256 * 1024, object, detail)
}

impl World {
    pub(super) fn check_run(&mut self, old: Option<&Object>, object: &Object) -> CheckResult {
        check_size(object)?;
        match (old, object) {
            (None, Object::BenchmarkJob(job)) => self.check_order(object, job).unwrap_or(Ok(())),
            (Some(old @ Object::Run(before)), Object::Run(run)) if is_final(old) => {
                let outcome = |run: &Run| {
                    let status = run.status.clone().unwrap_or_default();
                    let end = (status.common.phase, status.common.reason);
                    (end, status.summary, status.judgement)
                };
                let kept = before.status == run.status || outcome(before) == outcome(run);
                Invariant::Final.require(kept, object, "changes after its end")
            }
            (_, Object::Run(run)) if is_final(object) => match (run.spec.get(), &run.status) {
                (Ok(spec), Some(status)) => {
                    self.expect_profile_point(run);
                    if status.progress.repetitions.is_some() {
                        self.history.cover("added repetitions");
                    }
                    self.check_verdict(object, run)?;
                    self.check_teardown(object, &spec.scenario, status)?;
                    self.check_images(object, status)?;
                    self.check_results(object, &spec.scenario, status)
                }
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// A step starts only once the one before it has succeeded or, if it is a service, is ready.
    fn check_order(&mut self, object: &Object, job: &BenchmarkJob) -> Option<CheckResult> {
        let (run, placement) = (job.meta.owner.as_ref()?.uid, placement(job)?);
        let jobs = self.history.jobs_at.entry((run, placement.index));
        jobs.or_default().push(job.meta.uid);
        let spec = self.history.scenario_of(run)?;
        let before = match placement.stage {
            Stage::Teardown => return None,
            Stage::Warmup | Stage::Trial if spec.steps.first()?.name == placement.step => {
                spec.setup.len() as u32
            }
            _ => placement.index,
        };
        let has_served = |job: &BenchmarkJob| job.status.iter().any(|it| it.service.is_some());
        let mut before = self.history.jobs_at(run, before.checked_sub(1)?);
        let in_turn = before.any(|job| has_succeeded(job) || has_served(job));
        Some(Invariant::Planned.require(in_turn, object, "starts before its turn"))
    }

    fn check_teardown(&self, run: &Object, spec: &ScenarioSpec, status: &RunStatus) -> CheckResult {
        let (meta, progress) = (run.meta(), &status.progress);
        let refusing = [
            Fault::NamespaceDeletion,
            Fault::Webhook,
            Fault::BrokenNamespace,
            Fault::Outage,
        ];
        let may_be_refused = refusing.iter().any(|fault| self.has_happened(*fault))
            || self.history.disturbed_until > self.now;
        let first = progress.total.checked_sub(spec.teardown.len() as u32);
        let ran = first.is_some_and(|first| {
            (first..progress.total).all(|index| {
                let mut jobs = self.history.jobs_at(meta.uid, index);
                jobs.any(|job| job.status.iter().any(|it| it.common.phase.is_final()))
                    || may_be_refused && progress.failed.contains(index)
            })
        });
        let never_began = progress.total == 0 && self.history.jobs_at(meta.uid, 0).next().is_none();
        Invariant::Planned.require(ran || never_began, run, "ends without its teardown")
    }

    pub(super) fn check_unfinished_removal(&self, uid: Uid) -> CheckResult {
        let (Some(run), Some(spec)) = (self.history.object(uid), self.history.scenario_of(uid))
        else {
            return Ok(());
        };
        let waited = run.meta().deleting.is_some_and(|since| {
            since + TEARDOWN_TIMEOUT <= self.now || self.has_happened(Fault::ClockJump)
        });
        Invariant::Planned.require(
            spec.teardown.is_empty() || waited,
            run,
            "goes without its teardown",
        )
    }

    /// The samples are those of the jobs that succeeded, less warm-ups and those whose service
    /// died.
    fn check_results(&self, run: &Object, spec: &ScenarioSpec, status: &RunStatus) -> CheckResult {
        let (uid, progress) = (run.meta().uid, &status.progress);
        let rows = status.summary.results.iter();
        let rows = rows.filter(|row| row.metric == MARKER);
        let samples = rows.clone().flat_map(|row| &row.samples);
        let mut unexplained: Vec<f64> = samples.copied().collect();
        let jobs_at = |index| self.history.jobs_at(uid, index);
        let mut spoiled: BTreeSet<_> = progress
            .failed
            .iter()
            .flat_map(jobs_at)
            .filter(|job| job.spec.get().is_ok_and(|spec| spec.service))
            .filter_map(|job| {
                placement(job).map(|placement| (placement.stage as u8, placement.trial))
            })
            .collect();
        if spoiled.contains(&(Stage::Setup as u8, 0)) {
            let jobs = progress.succeeded.iter().flat_map(jobs_at);
            let placements = jobs
                .filter_map(placement)
                .filter(|placement| placement.trial > 0);
            let trials: BTreeSet<_> = placements.map(|it| (it.stage as u8, it.trial)).collect();
            let at_once = spec.parallelism.unwrap_or(1) as usize;
            let last = Vec::from_iter(trials.into_iter().rev().take(at_once));
            let first = last.last().map_or(0, |(_, trial)| *trial);
            let failed = progress.measured.iter().flat_map(jobs_at);
            let later = failed
                .filter_map(placement)
                .filter(|it| it.trial >= first.max(1));
            spoiled.extend(later.map(|it| (it.stage as u8, it.trial)).chain(last));
        }
        let ran_another_image = |job: &&BenchmarkJob| {
            let mut own = job.status.iter().flat_map(|it| &it.digests);
            own.any(|own| {
                (progress.digests.iter()).any(|it| it.image == own.image && it.digest != own.digest)
            })
        };
        for index in 0..progress.total {
            let jobs = Vec::from_iter(jobs_at(index).filter(|it| has_succeeded(it)));
            let kept = jobs.iter().any(|it| !self.history.was_deleted(it.meta.uid));
            let as_recorded = match progress.succeeded.contains(index) {
                true => !jobs.is_empty(),
                false => {
                    !kept || !progress.failed.contains(index) || jobs.iter().any(ran_another_image)
                }
            };
            let detail = format_args!("is wrong about job {index}");
            Invariant::Planned.require(as_recorded, run, detail)?;
            let is_measured = progress.measured.contains(index);
            let jobs = match is_measured {
                true => Vec::from_iter(jobs_at(index)),
                false => jobs,
            };
            let statuses = jobs.iter().flat_map(|job| &job.status);
            let markers = Vec::from_iter(statuses.filter_map(|it| it.metrics.get(MARKER)));
            if progress.lost.contains(index) {
                self.check_lost_sample(run, &jobs)?;
                continue;
            }
            let counts = jobs
                .first()
                .and_then(|job| placement(job))
                .is_some_and(|placement| {
                    placement.stage != Stage::Warmup
                        && !spoiled.contains(&(placement.stage as u8, placement.trial))
                });
            let due = (progress.succeeded.contains(index) || is_measured)
                && counts
                && !markers.is_empty();
            match unexplained
                .iter()
                .position(|sample| markers.contains(sample))
            {
                Some(at) if due => drop(unexplained.swap_remove(at)),
                // A step before the service that died keeps its sample.
                Some(at) if !spoiled.is_empty() && self.precedes_services(spec, jobs[0]) => {
                    unexplained.swap_remove(at);
                }
                _ => {
                    let mut tables = status.summary.kept_samples.iter();
                    let is_elsewhere = jobs
                        .iter()
                        .any(|it| self.cluster.object(it.meta.uid).is_some())
                        || tables.any(|table| table.jobs.contains(index))
                        || self.history.last_unlisted_event + MAX_LAG > self.now
                        || self.history.disturbed_until > self.now;
                    let complete = !due || status.summary.results_truncated && is_elsewhere;
                    let detail = format_args!("lacks the sample of job {index}");
                    Invariant::Final.require(complete, run, detail)?;
                }
            }
        }
        Invariant::Once.require(unexplained.is_empty(), run, "has a sample too many")?;
        let mut in_trials = rows.filter(|row| spec.steps.iter().any(|it| it.name == row.step));
        let repetitions = progress.repetitions.or(spec.repetitions).unwrap_or(1);
        let max = spec.analysis.as_ref().and_then(|it| it.max_repetitions);
        let of_trials = progress
            .total
            .saturating_sub((spec.setup.len() + spec.teardown.len()) as u32);
        let spare = max.map_or(0, |max| {
            of_trials / (spec.warmup + max) * (max - repetitions)
        });
        let whole = progress.succeeded.count() + spare == progress.total
            && in_trials.all(|row| row.count == repetitions);
        let is_correct = match status.common.phase {
            Phase::Succeeded => whole && progress.lost.count() == 0,
            Phase::Failed => progress.failed.count() + progress.lost.count() > 0,
            _ => progress.stopped.is_some(),
        };
        Invariant::Planned.require(
            is_correct,
            run,
            "ends in a phase that its jobs do not bear out",
        )
    }

    /// Outside the teardown, all samples of one image tag come from one digest.
    fn check_images(&mut self, run: &Object, status: &RunStatus) -> CheckResult {
        if status.progress.failure == Some(benchfold_events::Reason::ImageChanged) {
            self.history.cover("changed image");
        }
        let rows = status
            .summary
            .results
            .iter()
            .filter(|it| it.metric == MARKER);
        let mut digests = BTreeMap::new();
        for (index, sample) in rows.flat_map(|it| it.jobs.iter().zip(&it.samples)) {
            let attempts = (self.history.jobs_at(run.meta().uid, index))
                .filter(|job| placement(job).is_some_and(|it| it.stage != Stage::Teardown))
                .filter_map(|job| job.status.as_ref())
                .filter(|it| it.metrics.get(MARKER) == Some(*sample))
                .filter_map(|it| it.attempts.last()?.job_uid)
                // Some pods of a suspended Job ran for nothing.
                .filter(|job| !self.history.suspended.contains(job));
            let records = attempts.flat_map(|job| self.history.pods_of(job));
            let whole = records
                .filter(|(pod, record)| record.ran_to_end && !self.history.was_deleted(*pod));
            for (tag, digest) in whole.filter_map(|(_, record)| record.pulled_image.as_ref()) {
                let is_same = *digests.entry(tag).or_insert(digest) == digest;
                Invariant::Once.require(is_same, run, "has samples of two images under one tag")?;
            }
        }
        Ok(())
    }

    /// A sample is lost only if both its BenchmarkJob and the log that knew it are.
    fn check_lost_sample(&self, run: &Object, jobs: &[&BenchmarkJob]) -> CheckResult {
        let forgetful = [Fault::WipedLog, Fault::StaleLog, Fault::TwoControllers];
        let is_correct = jobs
            .iter()
            .any(|job| self.history.was_deleted(job.meta.uid))
            && forgetful.into_iter().any(|fault| self.has_happened(fault));
        Invariant::Final.require(is_correct, run, "loses a sample without need")
    }

    /// Whether a service is among the steps after this job's.
    fn precedes_services(&self, spec: &ScenarioSpec, job: &BenchmarkJob) -> bool {
        let is_own = |name| placement(job).is_some_and(|it| it.step == name);
        let later = spec.steps.iter().skip_while(|it| !is_own(&*it.name));
        later.skip(1).any(|step| step.service)
    }
}
