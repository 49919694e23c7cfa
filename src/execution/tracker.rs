//! Tracks the Run, standalone BenchmarkJob or standalone Analysis that a command waits for.

use std::collections::BTreeMap;

use benchfold_events::{
    Analysis, BenchmarkJob, CommonStatus, Kind, Meta, Object, Phase, Progress, Run, Uid,
};
use benchfold_report::Report;
use benchfold_report::jobs::{common_status, describe, placement};

#[derive(Default)]
pub(crate) struct Tracker {
    root: Uid,
    run: Option<Box<Run>>,
    pub(super) analysis: Option<Box<Analysis>>,
    run_analysis: Option<Object>,
    jobs: BTreeMap<u32, Box<BenchmarkJob>>,
}

impl Tracker {
    /// `root` is the UID of a Run, a standalone BenchmarkJob or Analysis, or a Scenario, whose
    /// first observed Run is tracked.
    pub(super) fn new(root: Uid) -> Self {
        Self {
            root,
            ..Self::default()
        }
    }

    /// Accepts any object, in any version, but a Run must come before its BenchmarkJobs. Returns
    /// the index of the job that changed, if one did.
    pub(super) fn observe(&mut self, object: Object) -> Option<u32> {
        let is_stale = |old: &Meta, new: &Meta| old.uid == new.uid && old.version >= new.version;
        match object {
            Object::Run(run) => {
                let new = &run.meta;
                let follows = match &self.run {
                    Some(old) => old.meta.uid == new.uid && !is_stale(&old.meta, new),
                    None => {
                        [Some(new.uid), new.owned_by(Kind::Scenario)].contains(&Some(self.root))
                    }
                };
                if follows {
                    self.run = Some(run);
                }
            }
            Object::BenchmarkJob(job) => {
                let owner = job.meta.owned_by(Kind::Run).unwrap_or(job.meta.uid);
                let index = placement(&job).map_or(0, |placement| placement.index);
                let old = self.jobs.get(&index);
                if owner == self.run().map_or(self.root, |run| run.meta.uid)
                    && old.is_none_or(|old| !is_stale(&old.meta, &job.meta))
                {
                    self.jobs.insert(index, job);
                    return Some(index);
                }
            }
            Object::Analysis(new) if new.meta.uid == self.root => {
                let old = self.analysis.take();
                self.analysis = old
                    .filter(|old| is_stale(&old.meta, &new.meta))
                    .or(Some(new));
            }
            Object::Analysis(new)
                if new.meta.owned_by(Kind::Run) == self.run().map(|it| it.meta.uid) =>
            {
                self.run_analysis = Some(Object::Analysis(new));
            }
            _ => {}
        }
        None
    }

    pub(crate) fn run(&self) -> Option<&Run> {
        self.run.as_deref()
    }

    pub(super) fn progress(&self) -> Option<&Progress> {
        Some(&self.run()?.status.as_ref()?.progress)
    }

    pub(super) fn job(&self, index: u32) -> Option<&BenchmarkJob> {
        self.jobs.get(&index).map(Box::as_ref)
    }

    pub(super) fn cancellable(&self) -> Option<Uid> {
        let run = self.run().map(|run| run.meta.uid);
        run.or(self.job(0).map(|job| job.meta.uid))
    }

    pub(super) fn common(&self) -> Option<&CommonStatus> {
        match (self.run(), &self.analysis) {
            (Some(run), _) => Some(&run.status.as_ref()?.common),
            (_, Some(analysis)) => Some(&analysis.status.as_ref()?.common),
            _ => common_status(self.job(0)?),
        }
    }

    pub(crate) fn phase(&self) -> Phase {
        self.common().map(|it| it.phase).unwrap_or_default()
    }

    pub(super) fn describe(&self, job: &BenchmarkJob) -> String {
        match self.run().and_then(|run| run.spec.get().ok()) {
            Some(spec) => describe(&spec.scenario, job),
            None => job.meta.name.clone(),
        }
    }

    /// Returns `None` if the work was interrupted before anything was observed.
    pub(crate) fn into_report(self, earlier: Vec<Run>) -> Option<Report> {
        let mut jobs = self.jobs.into_values().map(|job| *job);
        match (self.run, self.analysis) {
            (Some(run), _) => {
                let mut report = Report::from_run(*run, jobs.collect(), earlier);
                if report.needs_analysis() {
                    report.restore_checks(self.run_analysis);
                }
                Some(report)
            }
            (_, Some(analysis)) => Some(Report::from_analysis(*analysis)),
            _ => jobs.next().map(Report::from_job),
        }
    }
}
