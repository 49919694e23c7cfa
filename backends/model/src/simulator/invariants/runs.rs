//! Checks that a Run keeps to its plan.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{
    BenchmarkJob, Check, Grade, MetricResult, Phase, Progress, Run, RunStatus, ScenarioSpec, Span,
    Stage, Uid,
};
use itertools::Itertools;
use serde_json::Value;

use super::MAX_LAG;
use super::setup::{job_count, serves};
use super::{about, placement};
use crate::simulator::environment::output::{MARKER, NOISE};
use crate::simulator::{CheckResult, Fault, Invariant, World};

/// How long teardown may hold a deleted Run.
const TEARDOWN_TIMEOUT: Span = Span::seconds(15 * 60);

fn has_succeeded(job: &BenchmarkJob) -> bool {
    (job.status.iter()).any(|it| it.common.phase == Phase::Succeeded)
}

/// Whether a service is among the steps after this job's.
fn precedes_services(spec: &ScenarioSpec, job: &BenchmarkJob) -> bool {
    let is_own = |name| placement(job).is_some_and(|it| it.step == name);
    let later = spec.steps.iter().skip_while(|it| !is_own(&*it.name));
    later.skip(1).any(|step| step.service)
}

/// With `withinObjectives`, no cell that fails one is the best.
fn check_best(spec: &ScenarioSpec, status: &RunStatus) -> CheckResult {
    let objectives = status.judgement.objectives.iter();
    let checks = objectives.flat_map(|it| it.checks.iter().chain([&it.worst]));
    let mut failed = checks.filter(|it| it.result == Grade::Fail);
    let is_best = |check: &Check| {
        (status.summary.best.iter())
            .any(|it| (&it.build, &it.parameters) == (&check.build, &check.parameters))
    };
    let is_wrong = spec.best.iter().any(|it| it.within_objectives) && failed.any(is_best);
    Invariant::Judged.require(!is_wrong, "has a best cell that fails an objective")
}

/// A Run succeeds just if every build and cell has all of its samples.
fn check_phase(spec: &ScenarioSpec, status: &RunStatus) -> CheckResult {
    let progress = &status.progress;
    let rows = status
        .summary
        .results
        .iter()
        .filter(|row| row.metric == MARKER);
    let mut in_trials = rows.filter(|row| spec.steps.iter().any(|it| it.name == row.step));
    let repetitions = Vec::from_iter(repetitions_by_cell(spec, progress));
    let max = spec.analysis.as_ref().and_then(|it| it.max_repetitions);
    let others = job_count(spec, &spec.setup) + job_count(spec, &spec.teardown);
    let of_trials = progress.total.saturating_sub(others);
    let spare = max.map_or(0, |max| {
        let spare: u32 = repetitions.iter().map(|(_, it)| max - it).sum();
        of_trials / (spec.warmup + max) * spare / repetitions.len() as u32
    });
    let is_whole = |row: &MetricResult| {
        let mut own = repetitions
            .iter()
            .filter(|(it, _)| *it == row.parameters.0.get(NOISE));
        own.any(|(_, it)| row.count == *it)
    };
    let whole = progress.succeeded.count() + spare == progress.total && in_trials.all(is_whole);
    let is_correct = match status.common.phase {
        Phase::Succeeded => whole && progress.lost.count() == 0,
        Phase::Failed => progress.failed.count() + progress.lost.count() > 0,
        _ => progress.stopped.is_some(),
    };
    Invariant::Planned.require(is_correct, "ends in a phase that its jobs do not bear out")
}

impl World {
    pub(super) fn check_run(&mut self, old: Option<&Run>, run: &Run) -> CheckResult {
        // Only a large Run's status is serialised, since small ones would just slow the seeds.
        if let Some(large) = run.status.as_ref().filter(|it| it.progress.total > 100) {
            let bytes = serde_json::to_vec(large).unwrap_or_default().len();
            let detail = format_args!("has a status of {bytes} bytes");
            Invariant::Planned.require(bytes < 256 * 1024, detail)?;
        }
        let before = old.and_then(|it| it.status.as_ref());
        if let Some(before) = before.filter(|it| it.common.phase.is_final()) {
            let outcome =
                |it: RunStatus| (it.common.phase, it.common.reason, it.summary, it.judgement);
            let kept = Some(before) == run.status.as_ref()
                || outcome(before.clone()) == outcome(run.status.clone().unwrap_or_default());
            return Invariant::Final.require(kept, "changes after its end");
        }
        let ended = run.status.as_ref().filter(|it| it.common.phase.is_final());
        let (Ok(spec), Some(status)) = (run.spec.get(), ended) else {
            return Ok(());
        };
        self.expect_profile_point(run);
        if status.progress.repetitions.is_some() {
            self.history.cover("added repetitions");
        }
        if !status.progress.repeated_cells.is_empty() {
            self.history.cover("repeated cells");
        }
        if spec.scenario.analysis.is_some() && status.progress.stopped.is_none() {
            self.check_verdict(run.meta.uid, &status.judgement)?;
        }
        if spec.scenario.bisect.is_some() {
            self.check_images(run.meta.uid, status)?;
            return self.check_outcome(run, &spec.scenario, status);
        }
        self.check_teardown(run.meta.uid, &spec.scenario, status)?;
        self.check_images(run.meta.uid, status)?;
        if spec.scenario.is_adaptive() {
            self.check_samples(run.meta.uid, &spec.scenario, status)?;
            return self.check_adaptive(run.meta.uid, &spec.scenario, status);
        }
        self.check_left_out(run.meta.uid, &spec.scenario, &status.progress)?;
        check_best(&spec.scenario, status)?;
        self.check_samples(run.meta.uid, &spec.scenario, status)?;
        check_phase(&spec.scenario, status)
    }

    /// A step starts only once the one before it has succeeded or, if it is a service, is ready.
    pub(super) fn check_order(&mut self, job: &BenchmarkJob) -> Option<CheckResult> {
        let (run, placement) = (job.meta.owner.as_ref()?.uid, placement(job)?);
        let jobs = self.history.jobs_at.entry((run, placement.index));
        jobs.or_default().push(job.meta.uid);
        let spec = self.history.scenario_of(run)?;
        let has_served = |job: &BenchmarkJob| job.status.iter().any(|it| it.service.is_some());
        let in_turn = match placement.stage {
            Stage::Teardown => return None,
            Stage::Warmup | Stage::Trial if spec.steps.first()?.name != placement.step => {
                let mut before = self.history.jobs_at(run, placement.index - 1);
                before.any(|job| has_succeeded(job) || has_served(job))
            }
            _ => self.has_its_setup(run, spec, job),
        };
        Some(Invariant::Planned.require(in_turn, "starts before its turn"))
    }

    fn check_teardown(&self, run: Uid, spec: &ScenarioSpec, status: &RunStatus) -> CheckResult {
        let progress = &status.progress;
        let refusing = [
            Fault::NamespaceDeletion,
            Fault::Webhook,
            Fault::BrokenNamespace,
            Fault::Outage,
        ];
        let may_be_refused =
            refusing.iter().any(|fault| self.has_happened(*fault)) || self.is_disturbed();
        let first = progress.total.checked_sub(job_count(spec, &spec.teardown));
        let ran = first.is_some_and(|first| {
            (first..progress.total).all(|index| {
                let mut jobs = self.history.jobs_at(run, index);
                jobs.any(|job| job.status.iter().any(|it| it.common.phase.is_final()))
                    || may_be_refused && progress.failed.contains(index)
            })
        });
        let never_began = progress.total == 0 && self.history.jobs_at(run, 0).next().is_none();
        Invariant::Planned.require(ran || never_began, "ends without its teardown")
    }

    pub(super) fn check_unfinished_removal(&self, uid: Uid) -> CheckResult {
        let (Some(run), Some(spec)) = (self.history.object(uid), self.history.scenario_of(uid))
        else {
            return Ok(());
        };
        let waited = run.meta().deleting.is_some_and(|since| {
            since + TEARDOWN_TIMEOUT <= self.now || self.has_happened(Fault::ClockJump)
        });
        // A Run that no Scenario has created gets its finalizer only once it is seen.
        let never_began =
            run.meta().owner.is_none() && self.history.jobs_at(uid, 0).next().is_none();
        let may_go = spec.teardown.is_empty() || waited || never_began;
        (Invariant::Planned.require(may_go, "goes without its teardown")).map_err(about(run))
    }

    /// The samples must be those of the jobs that succeeded, except in warm-ups and in trials whose
    /// service died.
    fn check_samples(&self, run: Uid, spec: &ScenarioSpec, status: &RunStatus) -> CheckResult {
        let progress = &status.progress;
        let rows = status.summary.results.iter();
        let rows = rows.filter(|row| row.metric == MARKER);
        let samples = rows.flat_map(|row| &row.samples);
        let mut unexplained: Vec<f64> = samples.copied().collect();
        let jobs_at = |index| self.history.jobs_at(run, index);
        let trial_of = |job: &BenchmarkJob| placement(job).map(|it| (it.stage as u8, it.trial));
        let failed = progress.failed.iter().flat_map(jobs_at);
        let dead =
            Vec::from_iter(failed.filter(|job| job.spec.get().is_ok_and(|spec| spec.service)));
        let services = dead.iter().copied();
        let mut spoiled =
            BTreeSet::from_iter(services.clone().filter_map(trial_of).filter(|it| it.1 > 0));
        for service in services.filter(|job| trial_of(job) == Some((Stage::Setup as u8, 0))) {
            let is_client = |job: &&BenchmarkJob| serves(spec, service, job);
            let succeeded = progress
                .succeeded
                .iter()
                .flat_map(jobs_at)
                .filter(is_client);
            let trials = BTreeSet::from_iter(succeeded.filter_map(trial_of).filter(|it| it.1 > 0));
            let at_once = spec.parallelism.unwrap_or(1) as usize;
            // In a search, a warm-up may follow a trial that counts.
            let in_order = trials.into_iter().sorted_by_key(|it| it.1);
            let last = Vec::from_iter(in_order.rev().take(at_once));
            let first = last.last().map_or(1, |(_, trial)| *trial);
            let measured = progress.measured.iter().flat_map(jobs_at).filter(is_client);
            let later = measured.filter_map(trial_of).filter(|it| it.1 >= first);
            spoiled.extend(later.chain(last));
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
                    // A job that failed, and was deleted unrecorded, may have been started again.
                    !kept
                        || !progress.failed.contains(index)
                        || jobs.iter().any(ran_another_image)
                        || (jobs_at(index).flat_map(|it| &it.status))
                            .any(|it| it.common.phase == Phase::Failed)
                }
            };
            Invariant::Planned.require(as_recorded, format_args!("is wrong about job {index}"))?;
            let is_measured = progress.measured.contains(index);
            let jobs = match is_measured {
                true => Vec::from_iter(jobs_at(index)),
                false => jobs,
            };
            let statuses = jobs.iter().flat_map(|job| &job.status);
            let markers = Vec::from_iter(statuses.filter_map(|it| it.metrics.get(MARKER)));
            if progress.lost.contains(index) {
                self.check_lost_sample(&jobs)?;
                continue;
            }
            let trial = jobs.first().and_then(|job| trial_of(job));
            let used_dead_service = |job: &&BenchmarkJob| {
                let own = placement(job).filter(|it| it.trial == 0);
                let is_used = |it: &BenchmarkJob| {
                    let step = placement(it).map(|it| &it.step);
                    own.zip(step)
                        .is_some_and(|(own, step)| own.services.contains_key(step))
                };
                dead.iter().any(|it| is_used(it) && serves(spec, it, job))
            };
            let counts = !jobs.first().is_some_and(used_dead_service)
                && trial.is_some_and(|it| it.0 != Stage::Warmup as u8 && !spoiled.contains(&it));
            let due = (progress.succeeded.contains(index) || is_measured)
                && counts
                && !markers.is_empty();
            match unexplained.iter().position(|it| markers.contains(it)) {
                // A step before the service that died keeps its sample.
                Some(at) if due || !spoiled.is_empty() && precedes_services(spec, jobs[0]) => {
                    unexplained.swap_remove(at);
                }
                _ => {
                    let mut tables = status.summary.kept_samples.iter();
                    let exists = |it: &&BenchmarkJob| self.cluster.object(it.meta.uid).is_some();
                    let is_elsewhere = jobs.iter().any(exists)
                        || tables.any(|table| table.jobs.contains(index))
                        || self.history.last_unlisted_event + MAX_LAG > self.now
                        || self.is_disturbed();
                    let complete = !due || status.summary.results_truncated && is_elsewhere;
                    let detail = format_args!("lacks the sample of job {index}");
                    Invariant::Final.require(complete, detail)?;
                }
            }
        }
        Invariant::Once.require(unexplained.is_empty(), "has a sample too many")
    }

    /// Outside the teardown, all samples of one image tag come from one digest.
    fn check_images(&mut self, run: Uid, status: &RunStatus) -> CheckResult {
        if status.progress.failure == Some(benchfold_events::Reason::ImageChanged) {
            self.history.cover("changed image");
        }
        let rows = (status.summary.results.iter()).filter(|it| it.metric == MARKER);
        let mut digests = BTreeMap::new();
        for (index, sample) in rows.flat_map(|it| it.jobs.iter().zip(&it.samples)) {
            let attempts = (self.history.jobs_at(run, index))
                .filter(|job| placement(job).is_some_and(|it| it.stage != Stage::Teardown))
                .filter_map(|job| job.status.as_ref())
                .filter(|it| it.metrics.get(MARKER) == Some(*sample))
                .filter_map(|it| it.attempts.last()?.job_uid)
                // Some pods of a suspended Job ran for nothing.
                .filter(|job| !self.history.suspended.contains(job));
            let records = attempts.flat_map(|job| self.history.pods_of(job));
            let whole = records.filter(|it| it.ran_to_end && !self.history.was_deleted(it.uid));
            for (tag, digest) in whole.flat_map(|it| &it.pulled_image) {
                let is_same = *digests.entry(tag).or_insert(digest) == digest;
                Invariant::Once.require(is_same, "has samples of two images under one tag")?;
            }
        }
        Ok(())
    }

    /// A sample is lost only if both its BenchmarkJob and the log that knew it are.
    fn check_lost_sample(&self, jobs: &[&BenchmarkJob]) -> CheckResult {
        let forgetful = [Fault::WipedLog, Fault::StaleLog, Fault::TwoControllers];
        let was_deleted = jobs.iter().any(|it| self.history.was_deleted(it.meta.uid));
        let is_correct = was_deleted && forgetful.into_iter().any(|it| self.has_happened(it));
        Invariant::Final.require(is_correct, "loses a sample without need")
    }
}

/// The repetitions that a Run has chosen for each value of the axis of noise, or else for all cells.
fn repetitions_by_cell<'a>(
    spec: &'a ScenarioSpec,
    progress: &Progress,
) -> impl Iterator<Item = (Option<&'a Value>, u32)> {
    let (first, cells) = (spec.repetitions.unwrap_or(1), &progress.repeated_cells);
    let most = progress.repetitions.unwrap_or(first);
    let batches = most.div_ceil(first).next_power_of_two().ilog2() as usize;
    let axis = spec.matrix.iter().find(|it| it.name == NOISE);
    let values = axis.map_or(vec![None], |it| it.values.iter().map(Some).collect());
    values.into_iter().zip(0..).map(move |(value, cell)| {
        let missed = cells.iter().filter(|it| !it.contains(cell)).count();
        (value, most.min(first << (batches - missed)))
    })
}
