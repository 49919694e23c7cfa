//! Checks that a Run keeps to its plan.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{
    BenchmarkJob, Object, Phase, Placement, Run, RunStatus, ScenarioSpec, Span, Stage, Uid,
};

use super::is_final;
use super::waits::PROMPTLY;
use crate::simulator::environment::output::MARK;
use crate::simulator::history::Life;
use crate::simulator::{Checked, Fault, Promise, World};

/// How long teardown may hold a deleted Run.
const TEARDOWN_PATIENCE: Span = Span::seconds(15 * 60);

fn placement(job: &BenchmarkJob) -> Option<&Placement> {
    job.spec.get().ok()?.placement.as_ref()
}

fn has_succeeded(job: &BenchmarkJob) -> bool {
    job.status
        .as_ref()
        .is_some_and(|it| it.standing.phase == Phase::Succeeded)
}

/// Measuring the status of each small Run would slow the seeds down, and find nothing.
fn check_size(object: &Object) -> Checked {
    let Object::Run(run) = object else {
        return Ok(());
    };
    let large = run.status.as_ref().filter(|it| it.progress.total > 100);
    let bytes = large.map_or(0, |it| serde_json::to_vec(it).unwrap_or_default().len());
    let otherwise = format_args!("has a status of {bytes} bytes");
    Promise::Planned.requires(bytes < 256 * 1024, object, otherwise)
}

impl World {
    pub(super) fn check_run(&mut self, old: Option<&Object>, object: &Object) -> Checked {
        check_size(object)?;
        match (old, object) {
            (None, Object::BenchmarkJob(job)) => self.check_order(object, job).unwrap_or(Ok(())),
            (Some(old @ Object::Run(before)), Object::Run(run)) if is_final(old) => {
                let outcome = |run: &Run| {
                    let status = run.status.clone().unwrap_or_default();
                    (
                        status.standing.phase,
                        status.standing.reason,
                        status.summary,
                        status.judgement,
                    )
                };
                let kept = before.status == run.status || outcome(before) == outcome(run);
                Promise::Final.requires(kept, object, "changes after its end")
            }
            (_, Object::Run(run)) if is_final(object) => match (run.spec.get(), &run.status) {
                (Ok(spec), Some(status)) => {
                    self.note_publication(run);
                    if status.progress.repetitions.is_some() {
                        self.ledger.saw("added repetitions".to_owned());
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

    /// A step of the setup or a trial starts only when the one before has done its part.
    fn check_order(&mut self, object: &Object, job: &BenchmarkJob) -> Option<Checked> {
        let (run, place) = (job.meta.owner.as_ref()?.uid, placement(job)?);
        self.ledger
            .placed
            .entry((run, place.index))
            .or_default()
            .push(job.meta.uid);
        let spec = self.ledger.scenario_of(run)?;
        let before = match place.stage {
            Stage::Teardown => return None,
            Stage::Warmup | Stage::Trial if spec.steps.first()?.name == place.step => {
                spec.setup.len() as u32
            }
            _ => place.index,
        };
        let has_served = |job: &BenchmarkJob| job.status.iter().any(|it| it.service.is_some());
        let mut before = self.ledger.placed(run, before.checked_sub(1)?);
        let in_turn = before.any(|job| has_succeeded(job) || has_served(job));
        Some(Promise::Planned.requires(in_turn, object, "starts before its turn"))
    }

    fn check_teardown(&self, run: &Object, spec: &ScenarioSpec, status: &RunStatus) -> Checked {
        let (meta, progress) = (run.meta(), &status.progress);
        let refusing = [
            Fault::NamespaceDeletion,
            Fault::Webhook,
            Fault::BrokenNamespace,
            Fault::Outage,
        ];
        let may_be_refused = refusing.iter().any(|fault| self.has_happened(*fault))
            || self.ledger.disturbed_until > self.now;
        let first = progress.total.checked_sub(spec.teardown.len() as u32);
        let ran = first.is_some_and(|first| {
            (first..progress.total).all(|index| {
                let mut jobs = self.ledger.placed(meta.uid, index);
                jobs.any(|job| job.status.iter().any(|it| it.standing.phase.is_final()))
                    || may_be_refused && progress.failed.contains(index)
            })
        });
        let never_began = progress.total == 0 && self.ledger.placed(meta.uid, 0).next().is_none();
        Promise::Planned.requires(ran || never_began, run, "ends without its teardown")
    }

    pub(super) fn check_unfinished_removal(&self, uid: Uid) -> Checked {
        let (Some(run), Some(spec)) = (self.ledger.object(uid), self.ledger.scenario_of(uid))
        else {
            return Ok(());
        };
        let waited = run.meta().deleting.is_some_and(|since| {
            since + TEARDOWN_PATIENCE <= self.now || self.has_happened(Fault::ClockJump)
        });
        Promise::Planned.requires(
            spec.teardown.is_empty() || waited,
            run,
            "goes without its teardown",
        )
    }

    /// The samples are those of the jobs that succeeded, less warm-ups and those whose service died.
    fn check_results(&self, run: &Object, spec: &ScenarioSpec, status: &RunStatus) -> Checked {
        let (uid, progress) = (run.meta().uid, &status.progress);
        let rows = status
            .summary
            .results
            .iter()
            .filter(|row| row.metric == MARK);
        let samples = rows.clone().flat_map(|row| &row.samples);
        let mut unexplained: Vec<f64> = samples.copied().collect();
        let failed_services = progress
            .failed
            .iter()
            .flat_map(|it| self.ledger.placed(uid, it));
        let mut spoilt: BTreeSet<_> = failed_services
            .filter(|job| job.spec.get().is_ok_and(|spec| spec.service))
            .filter_map(|job| placement(job).map(|place| (place.stage as u8, place.trial)))
            .collect();
        if spoilt.contains(&(Stage::Setup as u8, 0)) {
            let jobs = (progress.succeeded.iter()).flat_map(|it| self.ledger.placed(uid, it));
            let places = jobs.filter_map(placement).filter(|place| place.trial > 0);
            let trials: BTreeSet<_> = places.map(|it| (it.stage as u8, it.trial)).collect();
            let at_once = spec.parallelism.unwrap_or(1) as usize;
            let last = Vec::from_iter(trials.into_iter().rev().take(at_once));
            let first = last.last().map_or(0, |(_, trial)| *trial);
            let failed = (progress.measured.iter()).flat_map(|it| self.ledger.placed(uid, it));
            let later = failed
                .filter_map(placement)
                .filter(|it| it.trial >= first.max(1));
            spoilt.extend(later.map(|it| (it.stage as u8, it.trial)).chain(last));
        }
        let ran_another_image = |job: &&BenchmarkJob| {
            let mut own = job.status.iter().flat_map(|it| &it.digests);
            own.any(|own| {
                (progress.digests.iter()).any(|it| it.image == own.image && it.digest != own.digest)
            })
        };
        for index in 0..progress.total {
            let jobs: Vec<_> = self
                .ledger
                .placed(uid, index)
                .filter(|it| has_succeeded(it))
                .collect();
            let kept = jobs
                .iter()
                .any(|job| !self.ledger.was_deleted(job.meta.uid));
            let as_recorded = match progress.succeeded.contains(index) {
                true => !jobs.is_empty(),
                false => {
                    !kept || !progress.failed.contains(index) || jobs.iter().any(ran_another_image)
                }
            };
            let otherwise = format_args!("is wrong about job {index}");
            Promise::Planned.requires(as_recorded, run, otherwise)?;
            let is_measured = progress.measured.contains(index);
            let jobs = match is_measured {
                true => Vec::from_iter(self.ledger.placed(uid, index)),
                false => jobs,
            };
            let statuses = jobs.iter().flat_map(|job| &job.status);
            let marks = Vec::from_iter(statuses.filter_map(|it| it.metrics.get(MARK)));
            if progress.lost.contains(index) {
                self.check_loss(run, &jobs)?;
                continue;
            }
            let counts = jobs
                .first()
                .and_then(|job| placement(job))
                .is_some_and(|place| {
                    place.stage != Stage::Warmup
                        && !spoilt.contains(&(place.stage as u8, place.trial))
                });
            let due =
                (progress.succeeded.contains(index) || is_measured) && counts && !marks.is_empty();
            match unexplained.iter().position(|sample| marks.contains(sample)) {
                Some(at) if due => drop(unexplained.swap_remove(at)),
                // A step before the service that died keeps its sample.
                Some(at) if !spoilt.is_empty() && self.precedes_services(spec, jobs[0]) => {
                    unexplained.swap_remove(at);
                }
                _ => {
                    let mut tables = status.summary.kept_samples.iter();
                    let is_elsewhere = jobs
                        .iter()
                        .any(|it| self.cluster.object(it.meta.uid).is_some())
                        || tables.any(|table| table.jobs.contains(index))
                        || self.ledger.last_secret + PROMPTLY > self.now
                        || self.ledger.disturbed_until > self.now;
                    let complete = !due || status.summary.results_truncated && is_elsewhere;
                    let otherwise = format_args!("lacks the sample of job {index}");
                    Promise::Final.requires(complete, run, otherwise)?;
                }
            }
        }
        Promise::Once.requires(unexplained.is_empty(), run, "has a sample too many")?;
        let mut in_trials = rows.filter(|row| spec.steps.iter().any(|it| it.name == row.step));
        let repetitions = progress.repetitions.or(spec.repetitions).unwrap_or(1);
        let most = spec.analysis.as_ref().and_then(|it| it.max_repetitions);
        let of_trials = progress
            .total
            .saturating_sub((spec.setup.len() + spec.teardown.len()) as u32);
        let spare = most.map_or(0, |most| {
            of_trials / (spec.warmup + most) * (most - repetitions)
        });
        let whole = progress.succeeded.count() + spare == progress.total
            && in_trials.all(|row| row.count == repetitions);
        let is_true = match status.standing.phase {
            Phase::Succeeded => whole && progress.lost.count() == 0,
            Phase::Failed => progress.failed.count() + progress.lost.count() > 0,
            _ => progress.stopped.is_some(),
        };
        Promise::Planned.requires(
            is_true,
            run,
            "ends in a phase that its jobs do not bear out",
        )
    }

    /// Before the teardown, each tag gives the samples of one digest.
    fn check_images(&mut self, run: &Object, status: &RunStatus) -> Checked {
        if status.progress.failure == Some(benchfold_events::Reason::ImageChanged) {
            self.ledger.saw("changed image".to_owned());
        }
        let rows = status.summary.results.iter().filter(|it| it.metric == MARK);
        let mut digests = BTreeMap::new();
        for (index, sample) in rows.flat_map(|it| it.jobs.iter().zip(&it.samples)) {
            let attempts = (self.ledger.placed(run.meta().uid, index))
                .filter(|job| placement(job).is_some_and(|it| it.stage != Stage::Teardown))
                .filter_map(|job| job.status.as_ref())
                .filter(|it| it.metrics.get(MARK) == Some(*sample))
                .filter_map(|it| it.attempts.last()?.job_uid)
                // Some pods of a suspended Job ran for nothing.
                .filter(|job| !self.ledger.suspended.contains(job));
            let lives = attempts.flat_map(|job| self.ledger.lives_of(job));
            let whole = lives.filter(|(pod, life)| life.ran_out && !self.ledger.was_deleted(*pod));
            for (tag, digest) in whole.filter_map(|(_, life)| life.ran.as_ref()) {
                let is_same = *digests.entry(tag).or_insert(digest) == digest;
                Promise::Once.requires(is_same, run, "has samples of two images under one tag")?;
            }
        }
        Ok(())
    }

    /// A sample is lost only if both its BenchmarkJob and the log that knew it are.
    fn check_loss(&self, run: &Object, jobs: &[&BenchmarkJob]) -> Checked {
        let forgetful = [Fault::WipedLog, Fault::StaleLog, Fault::Rival];
        let is_true = jobs.iter().any(|job| self.ledger.was_deleted(job.meta.uid))
            && forgetful.into_iter().any(|fault| self.has_happened(fault));
        Promise::Final.requires(is_true, run, "loses a sample without need")
    }

    fn precedes_services(&self, spec: &ScenarioSpec, job: &BenchmarkJob) -> bool {
        let later = spec
            .steps
            .iter()
            .skip_while(|it| placement(job).is_none_or(|at| at.step != it.name));
        later.skip(1).any(|step| step.service)
    }

    /// Goes through the times in which the containers of counted Jobs ran.
    pub(super) fn check_overlaps(&self) -> Checked {
        let ledger = &self.ledger;
        let ran = |life: &&Life| life.started.is_some() && ledger.counted.contains(&life.job);
        let ours = ledger
            .lives
            .iter()
            .filter(|(pod, _)| !ledger.is_taken_over(**pod));
        let mut lives: Vec<&Life> = ours.map(|(_, life)| life).filter(ran).collect();
        lives.sort_by_key(|life| life.started);
        let mut running: Vec<&Life> = Vec::new();
        for life in lives {
            running.retain(|earlier| earlier.ended.is_none() || earlier.ended > life.started);
            // Once a pod's owner is deleted, only the watch of pods can tell of it.
            let visible = running.iter().filter(|earlier| {
                !ledger.was_deleted(earlier.benchmark_job) || life.disturbed_until < earlier.created
            });
            if !ledger.was_deleted(life.benchmark_job) {
                self.check_company(life, visible.copied())?;
            }
            running.push(life);
        }
        Ok(())
    }

    fn check_company<'a>(&self, life: &Life, others: impl Iterator<Item = &'a Life>) -> Checked {
        let ledger = &self.ledger;
        let (Some(object), run) = (ledger.object(life.job), ledger.owner(life.benchmark_job))
        else {
            return Ok(());
        };
        let scenario = |run: Option<Uid>| run.and_then(|run| ledger.owner(run));
        let place = |life: &Life| life.spec.placement.as_ref().map(|it| (it.stage, it.trial));
        let mut trials = BTreeSet::from_iter(place(life).map(|(_, trial)| trial));
        for other in others.filter(|other| other.job != life.job) {
            let other_run = ledger.owner(other.benchmark_job);
            // A suspended service starts again while later steps run, so the plan's order counts.
            let index = |life: &Life| life.spec.placement.as_ref().map(|it| it.index);
            let (first, second) = match index(other) < index(life) {
                true => (other, life),
                false => (life, other),
            };
            let apart = match (place(second), place(first)) {
                _ if other.benchmark_job == life.benchmark_job => false,
                (Some(_), Some(_)) if run != other_run => {
                    scenario(run) != scenario(other_run)
                        && !run
                            .zip(other_run)
                            .is_some_and(|(one, other)| ledger.share_a_lock(one, other))
                }
                (Some(own), Some(theirs)) if own == theirs => first.spec.service,
                (Some((_, one @ 1..)), Some((_, another @ 1..))) => {
                    trials.extend([one, another]);
                    true
                }
                (Some((_, 1..)), Some((Stage::Setup, _))) => first.spec.service,
                (Some(_), Some(_)) => false,
                _ => true,
            };
            let name = ledger.object(other.job).map_or("", |job| &job.meta().name);
            Promise::Planned.requires(apart, object, format_args!("runs while {name} does"))?;
        }
        let most = run
            .and_then(|run| ledger.scenario_of(run)?.parallelism)
            .unwrap_or(1);
        Promise::Planned.requires(
            trials.len() <= most as usize,
            object,
            "is one trial too many",
        )
    }
}
