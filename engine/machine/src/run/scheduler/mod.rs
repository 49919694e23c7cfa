//! Decides which of a Run's jobs start and stop. A job is *settled* once it has ended or been
//! skipped. Only jobs that are not settled are looked at, so the cost does not grow with the Run.

mod choose;
mod digests;
mod outcomes;
mod queries;
mod record;
mod same_node;
mod setup;
mod start;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use benchfold_events::{
    Action, BenchmarkJob, Kind, Phase, Progress, Reason, Run, Service, Stage, StopReason,
    TuningStage, keys,
};

use crate::experiment::{Experiment, JobSlot};
use crate::inspect::stop_request;
use crate::planner::Planner;
use crate::status::Report;

struct Scheduler<'a, 'p> {
    planner: &'p mut Planner<'a>,
    run: &'p Run,
    experiment: &'p Experiment,
    progress: &'p mut Progress,
    /// The BenchmarkJobs that exist and have not ended.
    open: BTreeMap<u32, &'a BenchmarkJob>,
    actions: Vec<Action>,
    reports: Vec<Report>,
}

/// Brings `progress` up to date. Returns the starts and stops that are due, and what to report.
pub(super) fn advance(
    planner: &mut Planner,
    run: &Run,
    experiment: &Experiment,
    progress: &mut Progress,
) -> (Vec<Action>, Report) {
    let mut scheduler = Scheduler {
        planner,
        run,
        experiment,
        progress,
        open: BTreeMap::new(),
        actions: Vec::new(),
        reports: Vec::new(),
    };
    scheduler.advance();
    let report = scheduler.report();
    (scheduler.actions, report)
}

impl<'a> Scheduler<'a, '_> {
    fn advance(&mut self) {
        let (setup, trials) = (self.experiment.setup(), self.experiment.trials());
        let teardown = self.experiment.teardown();
        self.record_ended_jobs();
        if !self.is_settled(&(0..trials.end)) {
            self.progress.stopped = self.progress.stopped.or(stop_request(self.run));
        }
        if self.progress.stopped.is_some() || self.has_setup_failed_for_all() {
            self.stop_and_skip(0..trials.end);
        } else if self.advance_group(setup.clone()) {
            self.run_trials();
            self.choose_more_trials();
            if self.is_settled(&trials) {
                self.skip(setup.clone());
                self.stop(setup, StopReason::Released);
            }
        }
        if !self.is_settled(&(0..trials.end)) {
            return;
        }
        if self
            .progress
            .tuning
            .iter()
            .any(|it| it.stage != TuningStage::Released)
            && self.blocker().is_none()
            && let Some(tuning) = &mut self.progress.tuning
        {
            (tuning.stage, tuning.since) = (TuningStage::Released, self.planner.now);
        }
        if self.advance_group(teardown.clone()) {
            self.stop(teardown, StopReason::Released);
        }
    }

    fn wait(&mut self, reason: Reason, message: String) {
        self.reports.push(Report::waiting(reason, message));
    }

    fn is_settled(&self, range: &Range<u32>) -> bool {
        self.progress.settled.first_absent_from(range.start) >= range.end
    }

    /// Whether a job of the slot's trial has failed, or one of the setup that it needs.
    fn has_trial_failed(&self, slot: &JobSlot) -> bool {
        let mut jobs = slot.group.clone();
        slot.trial.is_some()
            && (jobs.any(|it| self.progress.failed.contains(it)) || self.lacks_setup(slot.variant))
    }

    /// How many trials from the job at `index` on have a job that has not ended.
    fn trials_under_way(&self, index: u32) -> u32 {
        let slots = self
            .open
            .range(index..)
            .filter_map(|(at, _)| self.experiment.slot(*at));
        BTreeSet::from_iter(slots.filter_map(|slot| Some(slot.trial?.number))).len() as u32
    }

    /// Advances `parallelism` unsettled trials: those that have begun, and then the first others.
    fn run_trials(&mut self) {
        let spec = &self.experiment.spec;
        let winding_down = spec.stop_on_failure && self.progress.failure.is_some();
        let (mut next, mut active) = (self.experiment.trials().start, 0);
        let at_once = spec.parallelism.unwrap_or(1);
        while active < at_once {
            let index = self.progress.settled.first_absent_from(next);
            let slot = self.experiment.slot(index);
            let Some((trial, slot)) = slot.and_then(|it| Some((it.trial?, it))) else {
                break;
            };
            let group = slot.group.clone();
            if group.start >= self.experiment.chosen_trials().end {
                break;
            }
            let has_begun = group.clone().any(|index| {
                self.open.contains_key(&index) || self.progress.settled.contains(index)
            });
            if self.has_trial_failed(&slot) || winding_down && !has_begun {
                self.stop_and_skip(group.clone());
            } else if !has_begun
                && (self.awaits_partner(&slot)
                    || active + self.trials_under_way(group.end) >= at_once)
            {
                // A later trial takes its turn while it waits for its partner, or has taken it
                // because its BenchmarkJob was deleted before it was recorded.
                next = group.end;
                continue;
            } else if !has_begun
                && let Some((pause, ended)) = spec.pause.zip(self.progress.last_trial_end)
                && !self.planner.has_waited(ended, pause)
            {
                let message = format!("pausing for {pause} before trial {}", trial.number + 1);
                self.wait(Reason::Pausing, message);
            } else if self.advance_group(group.clone()) {
                self.stop(group.clone(), StopReason::Released);
            }
            active += u32::from(!self.is_settled(&group));
            next = group.end;
        }
    }

    /// Starts the group's next step. Returns true once only ready services are left.
    fn advance_group(&mut self, group: Range<u32>) -> bool {
        let mut next = group.start;
        while let index = self.progress.settled.first_absent_from(next)
            && group.contains(&index)
        {
            next = index + 1;
            let Some(slot) = self.experiment.slot(index) else {
                // It is reserved for a build, which by the teardown will never come.
                if index >= self.experiment.trials().end {
                    self.progress.settled.insert(index, index);
                }
                continue;
            };
            match self.open.get(&index).copied() {
                Some(job) if self.service(index).is_some() => {
                    if self.trouble_of(&slot).is_some() {
                        self.report_job(&slot, job);
                    }
                    continue;
                }
                Some(job) => self.report_job(&slot, job),
                None if slot.stage == Stage::Setup && !self.is_needed(&slot) => {
                    self.progress.settled.insert(index, index);
                    continue;
                }
                None if self.is_on_demand(&slot) && !self.is_demanded(&slot) => continue,
                None if self.has_successor(&slot) => self.fail(
                    &slot,
                    Reason::Lost,
                    "its BenchmarkJob was deleted before its result was stored",
                ),
                None => self.start(&slot),
            }
            return false;
        }
        true
    }

    /// If a later job is under way, this one has run, and to repeat it would disturb that.
    fn has_successor(&self, slot: &JobSlot) -> bool {
        let end = match slot.stage {
            Stage::Setup => self.experiment.trials().end,
            _ => slot.group.end,
        };
        let mut later = self.open.range(slot.index + 1..end);
        // The services of earlier builds, and those that all share, have been there all along.
        let follows = |it: JobSlot| it.trial.is_some() || it.variant == slot.variant;
        later.any(|(at, _)| {
            !self.is_on_demand(slot) || self.experiment.slot(*at).is_some_and(follows)
        })
    }

    fn service(&self, index: u32) -> Option<&'a Service> {
        let status = self.open.get(&index)?.status.as_ref()?;
        let is_running = status.attempts.last().is_some_and(|it| it.end.is_none());
        status.service.as_ref().filter(|_| is_running)
    }

    /// What is wrong with an object that is in use, as with a claim that its pod cannot bind.
    fn trouble_of(&self, slot: &JobSlot) -> Option<&'a str> {
        let common = &self.open.get(&slot.index)?.status.as_ref()?.common;
        (slot.step.resource.is_some() && common.reason == Some(Reason::ConfigError))
            .then_some(&common.message)
    }

    fn stop_and_skip(&mut self, range: Range<u32>) {
        let why = match self.progress.stopped {
            Some(Reason::Superseded) => StopReason::Superseded,
            _ => StopReason::Cancelled,
        };
        self.skip(range.clone());
        self.stop(range, why);
    }

    /// Settles the jobs that have not started.
    fn skip(&mut self, range: Range<u32>) {
        let mut from = range.start;
        let open = self.open.range(range.clone()).map(|(index, _)| *index);
        for index in open.chain([range.end]) {
            if from < index {
                self.progress.settled.insert(from, index - 1);
            }
            from = index + 1;
        }
    }

    fn stop(&mut self, range: Range<u32>, why: StopReason) {
        for (index, job) in self.open.range(range) {
            if job.meta.annotation(keys::STOP).is_none() && job.meta.deleting.is_none() {
                let target = job.meta.target(Kind::BenchmarkJob);
                self.actions.push(Action::Stop(target, why));
            }
            let slot = self.experiment.slot(*index);
            let what = slot.map(|it| self.experiment.describe(&it));
            let message = format!("stopping {}", what.unwrap_or_default());
            self.reports
                .push(Report::waiting(Reason::Stopping, message));
        }
    }

    fn report_job(&mut self, slot: &JobSlot, job: &BenchmarkJob) {
        let what = self.experiment.describe(slot);
        self.reports.push(match &job.status {
            Some(status) => Report {
                message: format!("{what}: {}", status.common.message),
                ..Report::of(&status.common)
            },
            None => Report::waiting(Reason::Starting, format!("{what} is starting")),
        });
    }

    /// Picks the first report whose reason is not routine.
    fn report(&mut self) -> Report {
        let is_routine = |reason: Option<Reason>| reason.is_none_or(Reason::is_routine);
        let has_begun = self.progress.succeeded.count() + self.progress.failed.count() > 0
            || (self.open.values().flat_map(|job| &job.status))
                .any(|it| it.common.phase == Phase::Running);
        let chosen = self
            .reports
            .drain(..)
            .min_by_key(|it| is_routine(it.reason));
        let mut report = chosen
            .unwrap_or_else(|| Report::waiting(Reason::Starting, "the next step is starting"));
        report.phase = match has_begun {
            true => Phase::Running,
            false => Phase::Pending,
        };
        // A change of reason is written at once, so routine ones would cost writes for every job.
        if is_routine(report.reason) && (has_begun || self.progress.stopped.is_some()) {
            report.reason = self.progress.stopped;
        }
        report
    }
}

#[cfg(test)]
mod tests;
