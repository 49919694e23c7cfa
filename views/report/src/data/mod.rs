//! The data of a report, before it has a format.

mod best;
pub(crate) mod bisection;
pub(crate) mod capacity;
pub(crate) mod caveats;
mod change;
mod checks;
mod failures;
mod hidden;
pub mod history;
pub mod jobs;
mod provenance;
pub(crate) mod results;
pub(crate) mod search;
mod table;
pub mod verdict;
pub(crate) mod view;

use std::sync::Arc;

use benchfold_events::{
    Analysis, BenchmarkJob, BisectOutcome, Comparison, Grade, Judgement, Kind, Meta, MetricResult,
    Object, Objective, ObjectiveResult, Phase, Reason, Run, RunStatus, ScenarioSpec, Span, Step,
    Summary,
};
use benchfold_machine::{missed_bound, summarise};

use crate::Exit;
use crate::values::badge::Badge;
use crate::values::quantity::duration;
use results::{Judged, StepResults};
use view::Selection;

/// A Run with all its results. A lone BenchmarkJob is reported as a Run of one step, and a lone
/// Analysis as a Run without steps.
pub struct Report {
    pub(crate) object: Object,
    pub(crate) spec: Arc<ScenarioSpec>,
    pub(crate) status: RunStatus,
    /// In the order of the plan.
    pub(crate) jobs: Vec<BenchmarkJob>,
    pub(crate) earlier: Vec<Run>,
    pub(crate) objectives: Vec<Objective>,
    pub(crate) selection: Selection,
    /// For each job, the first that failed in the same way. Hiding secrets would make more alike.
    failed_like: Vec<Option<usize>>,
    /// Whether hiding secrets removed something that the report would show.
    is_hidden: bool,
}

impl Report {
    /// The report of a Run. `earlier` are the previous Runs of its Scenario, oldest first.
    pub fn from_run(mut run: Run, mut jobs: Vec<BenchmarkJob>, earlier: Vec<Run>) -> Self {
        jobs.sort_by_key(|job| jobs::placement(job).map(|it| it.index));
        if let Some((full, status)) = full_summary(&run, jobs.iter()).zip(run.status.as_mut()) {
            status.summary = full;
        }
        Self::from_parts(run, jobs, earlier)
    }

    fn new(object: Object, spec: Arc<ScenarioSpec>, status: RunStatus) -> Self {
        Self {
            object,
            objectives: status.progress.objectives(&spec).to_vec(),
            selection: Selection::default(),
            failed_like: Vec::new(),
            spec,
            status,
            jobs: Vec::new(),
            earlier: Vec::new(),
            is_hidden: false,
        }
    }

    fn from_parts(run: Run, jobs: Vec<BenchmarkJob>, earlier: Vec<Run>) -> Self {
        let spec = run
            .spec
            .get()
            .map(|spec| spec.scenario.with_ranges_listed());
        let (spec, status) = (
            spec.unwrap_or_default(),
            run.status.clone().unwrap_or_default(),
        );
        let mut report = Self::new(Object::Run(Box::new(run)), spec, status);
        report.earlier = earlier;
        report.with_jobs(jobs)
    }

    fn with_jobs(mut self, jobs: Vec<BenchmarkJob>) -> Self {
        (self.failed_like, self.jobs) = (failures::group(&jobs), jobs);
        self
    }

    /// The report of a BenchmarkJob that belongs to no Run.
    pub fn from_job(job: BenchmarkJob) -> Self {
        let (name, status) = (&job.meta.name, job.status.clone().unwrap_or_default());
        let metrics = Vec::from(status.metrics).into_iter();
        let results = metrics.map(|metric| MetricResult {
            step: name.clone(),
            metric: metric.name,
            unit: metric.unit,
            combined: Some(metric.combine),
            count: 1,
            mean: metric.value,
            median: metric.value,
            min: metric.value,
            max: metric.value,
            samples: vec![metric.value],
            ..MetricResult::default()
        });
        let mut spec = ScenarioSpec::default();
        spec.steps.push(Step {
            name: name.clone(),
            ..Step::default()
        });
        let mut status = RunStatus {
            common: status.common,
            start_time: status.attempts.first().map(|first| first.due_time),
            completion_time: status.completion_time,
            ..RunStatus::default()
        };
        status.summary.results = results.collect();
        let object = Object::BenchmarkJob(Box::new(job.clone()));
        Self::new(object, Arc::new(spec), status).with_jobs(vec![job])
    }

    /// The report of an Analysis that belongs to no Run.
    pub fn from_analysis(analysis: Analysis) -> Self {
        let status = analysis.status.clone().unwrap_or_default();
        let objectives = status.criteria.unwrap_or_default().objectives;
        let status = RunStatus {
            common: status.common,
            start_time: status.start_time,
            judgement: status.judgement,
            ..RunStatus::default()
        };
        let report = Self::new(Object::Analysis(Box::new(analysis)), Arc::default(), status);
        Self {
            objectives,
            ..report
        }
    }

    /// The metadata of the reported object.
    pub fn meta(&self) -> &Meta {
        self.object.meta()
    }

    /// The Run, unless this is the report of a lone BenchmarkJob or an Analysis.
    pub fn run(&self) -> Option<&Run> {
        match &self.object {
            Object::Run(run) => Some(run),
            _ => None,
        }
    }

    /// The exit code for its phase and verdict.
    pub fn exit(&self) -> Exit {
        // An Analysis that timed out still has a verdict, as it would within a Run.
        let is_late = (self.object.kind(), self.status.common.reason)
            == (Kind::Analysis, Some(Reason::Timeout));
        let is_bisection = self.spec.bisect.is_some();
        match self.status.common.phase {
            Phase::Succeeded if let Some(outcome) = self.bisection_outcome() => match outcome {
                BisectOutcome::Found => Exit::Finding,
                BisectOutcome::Narrowed => Exit::Inconclusive,
                BisectOutcome::NotReproduced => Exit::Success,
            },
            // Only its first samples show that a metric's name or direction is wrong.
            Phase::Failed
                if is_bisection && self.status.common.reason == Some(Reason::InvalidSpec) =>
            {
                Exit::BadInput
            }
            Phase::Succeeded => verdict::exit(&self.status.judgement),
            Phase::Failed if is_late => verdict::exit(&self.status.judgement),
            Phase::Failed | Phase::Cancelled => Exit::Failed,
            Phase::Pending | Phase::Running => Exit::Inconclusive,
        }
    }

    /// Whether it fails by a fixed target, which no other base would mend.
    pub fn misses_a_target(&self) -> bool {
        let misses = |result: &ObjectiveResult| {
            let objective = self.objectives.iter().find(|it| it.name == result.name);
            result.checks.iter().chain([&result.worst]).any(|check| {
                check.result == Grade::Fail
                    && (check.comparison != Some(Comparison::Regression)
                        || objective.is_some_and(|it| missed_bound(&it.target, check).is_some()))
            })
        };
        self.exit() == Exit::Finding && self.status.judgement.objectives.iter().any(misses)
    }

    /// Whether it compares no builds of its own.
    pub fn has_one_build(&self) -> bool {
        self.spec.builds.len() < 2
    }

    /// As in `Run hello-1-3f9a2`.
    pub fn title(&self) -> String {
        format!("{} {}", self.object.kind(), self.meta().name)
    }

    /// The verdict if the work succeeded and was judged, and otherwise the phase.
    pub(crate) fn badge(&self) -> Badge {
        match (self.status.common.phase, self.status.judgement.verdict) {
            (Phase::Succeeded, Some(verdict)) => verdict.into(),
            (Phase::Succeeded, _) if let Some(outcome) = self.bisection_outcome() => outcome.into(),
            (phase, _) => phase.into(),
        }
    }

    fn bisection_outcome(&self) -> Option<BisectOutcome> {
        self.status.progress.bisection.as_ref()?.finding.outcome
    }

    /// Why the work has failed or was cancelled, if it has.
    pub fn failure(&self) -> Option<String> {
        let common = &self.status.common;
        matches!(common.phase, Phase::Failed | Phase::Cancelled)
            .then(|| jobs::reason_and_message(common))
    }

    pub(crate) fn judged(&self) -> Judged<'_> {
        Judged {
            spec: &self.spec,
            summary: &self.status.summary,
            judgement: &self.status.judgement,
            objectives: &self.objectives,
        }
    }

    pub(crate) fn steps(&self) -> Vec<StepResults<'_>> {
        results::by_step(self.judged(), &self.selection)
    }

    /// The best cells or the capacities: a title, and a sentence for each.
    pub(crate) fn findings(&self) -> Option<(String, Vec<String>)> {
        findings(&self.spec, &self.status.summary, &self.status.judgement)
    }

    pub(crate) fn elapsed(&self) -> Option<Span> {
        let (start, end) = self.status.start_time.zip(self.status.completion_time)?;
        Some(Span::between(start, end))
    }

    /// As in `SUBJECT succeeded after 3.100 s. Jobs: 12 succeeded.`
    pub(crate) fn outcome(&self, subject: &str) -> String {
        let status = &self.status.common;
        let after = self.elapsed().map(|it| format!(" after {}", duration(it)));
        let mut ending = after.unwrap_or_default();
        let counts = Some(jobs::job_counts(&self.status)).filter(|it| !it.is_empty());
        ending.extend(counts.map(|it| format!(". Jobs: {it}")));
        let cause = jobs::reason_and_message(status);
        let how = match status.phase {
            Phase::Succeeded => format!("succeeded{ending}"),
            Phase::Failed
                if self.failures().is_empty()
                    || self.spec.bisect.is_some()
                    || self.spec.is_adaptive() =>
            {
                format!("failed: {cause}")
            }
            Phase::Failed => format!("failed{ending}"),
            Phase::Cancelled => format!("was cancelled{ending}"),
            _ if status.reason.is_some() => format!("is unfinished: {cause}{ending}"),
            _ => format!("is unfinished{ending}"),
        };
        format!("{subject} {how}.")
    }

    /// The folder or S3 prefix that holds its output and files.
    pub(crate) fn artifacts(&self) -> Option<&str> {
        let mut saved = self
            .jobs
            .iter()
            .filter_map(|it| jobs::artifacts(it.status.as_ref()?));
        let (of_run, of_job) = (self.status.artifacts.as_deref(), saved.next());
        of_run
            .filter(|_| of_job.is_some() || self.jobs.is_empty())
            .or(of_job)
    }
}

pub(crate) fn findings(
    spec: &ScenarioSpec,
    summary: &Summary,
    judgement: &Judgement,
) -> Option<(String, Vec<String>)> {
    best::describe(spec, summary, judgement).or_else(|| capacity::describe(spec, summary))
}

/// Rebuilds a truncated summary from the Run's BenchmarkJobs. `None` if it is not truncated.
pub fn full_summary<'a>(
    run: &'a Run,
    jobs: impl Iterator<Item = &'a BenchmarkJob>,
) -> Option<Summary> {
    let is_truncated = run.status.as_ref()?.summary.results_truncated;
    is_truncated.then(|| summarise(run, jobs))
}
