//! Names and lists a Run's jobs.

use benchfold_events::{
    BenchmarkJob, BenchmarkJobStatus, CommonStatus, Parameters, Phase, Placement, Progress,
    RunStatus, ScenarioSpec, Span, Stage, short_commit,
};
use benchfold_text::safe_line;

use super::Report;
use crate::values::grid::{Cell, Grid, Heading};
use crate::values::parameters::pairs;
use crate::values::quantity::duration;

impl Report {
    /// A table of at most `limit` jobs, with the unsuccessful and retried ones first.
    pub(crate) fn job_grid(&self, limit: usize) -> Grid {
        let jobs = self.jobs.iter();
        let mut jobs = Vec::from_iter(jobs.filter_map(|job| Some((job, job.status.as_ref()?))));
        jobs.sort_by_key(|(_, it)| it.common.phase == Phase::Succeeded && it.attempts.len() < 2);
        let rows = jobs.into_iter().take(limit).map(|(job, status)| {
            let (last, attempts) = (status.attempts.last(), status.attempts.len());
            let waited = last.and_then(|it| Some(Span::between(it.due_time, it.start_time?)));
            let ran = last.and_then(|it| Some((it.start_time?, it.end.as_ref()?.time)));
            let ends = status.attempts.iter().flat_map(|it| &it.end);
            let cause = match status.common.reason {
                Some(_) => Some(reason_and_message(&status.common)),
                None => (ends.rev())
                    .find_map(|it| Some(format!("earlier, {}: {}", it.reason?, it.message))),
            };
            vec![
                Cell::text(Some(describe(&self.spec, job))),
                Cell::badge(Some(status.common.phase)),
                Cell::number((attempts > 1).then_some(attempts)),
                Cell::number(waited.map(duration)),
                Cell::number(ran.map(|(start, end)| duration(Span::between(start, end)))),
                Cell::text(status.nodes.first()),
                Cell::text(cause),
                artifacts(status).map_or(Cell::Empty, |it| Cell::Artifacts(safe_line(it))),
            ]
        });
        let headings = [
            "Job",
            "Phase",
            "Attempts",
            "Waited",
            "Ran",
            "Node",
            "Cause",
            "Artifacts",
        ];
        Grid::new(headings.map(Heading::Fixed).into(), rows.collect())
    }
}

/// Where the last attempt that has artifacts keeps them.
pub(crate) fn artifacts(status: &BenchmarkJobStatus) -> Option<&str> {
    let mut saved = status.attempts.iter().flat_map(|it| &it.artifacts);
    saved.rfind(|it| it.files > 0).map(|it| &*it.url)
}

/// A job's name in reports, as in `load (head, clients=8, repetition 2)`.
pub fn describe(scenario: &ScenarioSpec, job: &BenchmarkJob) -> String {
    // A gate may have added repetitions.
    let is_repeated = placement(job).is_some_and(|placement| placement.repetition > 1);
    job_label(
        scenario,
        job,
        is_repeated || scenario.repetitions > Some(1) || scenario.is_adaptive(),
    )
}

pub(crate) fn describe_series(scenario: &ScenarioSpec, job: &BenchmarkJob) -> String {
    job_label(scenario, job, false)
}

fn job_label(scenario: &ScenarioSpec, job: &BenchmarkJob, is_numbered: bool) -> String {
    let (Ok(spec), Some(placement)) = (job.spec.get(), placement(job)) else {
        return job.meta.name.clone();
    };
    let mut details = Vec::from_iter(
        placement
            .build
            .as_deref()
            .map(|it| short_commit(it).to_owned()),
    );
    let mut steps = scenario.setup.iter().chain(&scenario.teardown);
    let step = steps.find(|it| it.name == placement.step);
    let axes = scenario.cell_names();
    let axes = axes.filter(|axis| step.is_none_or(|it| it.is_for_each(axis)));
    let cell = axes.filter_map(|axis| spec.parameters.0.get_key_value(axis));
    let cell = Parameters(cell.map(|(k, v)| (k.clone(), v.clone())).collect());
    details.extend(Some(pairs(&cell)).filter(|text| !text.is_empty()));
    details.extend(match placement.stage {
        Stage::Setup => Some("setup".to_owned()),
        Stage::Teardown => Some("teardown".to_owned()),
        Stage::Warmup => Some("warm-up".to_owned()),
        Stage::Trial if scenario.is_adaptive() => {
            is_numbered.then(|| format!("trial {}", placement.trial))
        }
        Stage::Trial => is_numbered.then(|| format!("repetition {}", placement.repetition)),
    });
    match details.is_empty() {
        true => placement.step.clone(),
        false => format!("{} ({})", placement.step, details.join(", ")),
    }
}

/// How many jobs a Run is expected to have. `total` also counts repetitions that it may never need.
pub fn expected_count(progress: &Progress) -> u32 {
    let wanted = progress.jobs.split_once('/');
    let wanted = wanted.and_then(|(_, all)| all.parse().ok());
    wanted.unwrap_or(progress.total)
}

/// As in `3 succeeded, 1 failed, 8 to go`.
pub fn job_counts(
    RunStatus {
        progress, common, ..
    }: &RunStatus,
) -> String {
    let (succeeded, failed) = (progress.succeeded.count(), progress.failed.count());
    let rest = expected_count(progress).saturating_sub(succeeded + failed);
    let rest_label = match common.phase.is_final() {
        true => "skipped or stopped",
        false => "to go",
    };
    let counts = [
        (succeeded, "succeeded"),
        (failed, "failed"),
        (rest, rest_label),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    Vec::from_iter(counts.map(|(count, how)| format!("{count} {how}"))).join(", ")
}

/// The job's step and trial, if it belongs to a Run.
pub fn placement(job: &BenchmarkJob) -> Option<&Placement> {
    job.spec.get().ok()?.placement.as_ref()
}

/// The name of the job's step. A lone BenchmarkJob is its own step.
pub(crate) fn step(job: &BenchmarkJob) -> &str {
    placement(job).map_or(&job.meta.name, |placement| &placement.step)
}

/// The job's phase, reason and message, if it has a status.
pub fn common_status(job: &BenchmarkJob) -> Option<&CommonStatus> {
    Some(&job.status.as_ref()?.common)
}

/// The reason and the message, as in `Timeout: container main ran longer than …`.
pub fn reason_and_message(status: &CommonStatus) -> String {
    match status.reason {
        Some(reason) => format!("{reason}: {}", status.message),
        None => status.message.clone(),
    }
}
