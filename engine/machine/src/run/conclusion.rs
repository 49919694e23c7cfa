//! The phase, reason and message with which a Run ends.

use benchfold_events::{Phase, Progress, Reason, Run, RunStatus, StopReason, keys};

use super::results::retention;
use super::step::{Blocked, StepResult};
use crate::bisection;
use crate::inspect::{copy_of, stop_request};
use crate::status::Report;

/// Ends a Run that is asked to stop before it has set anything up.
pub(super) fn end_if_stopped(run: &Run, progress: &mut Progress) -> StepResult {
    let Some(reason) = stop_request(run) else {
        return Ok(());
    };
    progress.stopped = Some(reason);
    let message = stop_message(run, reason);
    Err(Blocked::Failed(reason, message.to_owned()))
}

pub(super) fn with_verdict(run: &Run, status: &RunStatus) -> Report {
    let mut report = of_jobs(run, &status.progress);
    // Candidates that fail are part of a bisection, and do not fail it.
    if let Some(found) = bisection::describe(run, &status.progress)
        && let Some(outcome) = found.finding.outcome
    {
        return Report::succeeded(format!("{outcome}: {found}"));
    }
    if let Some(verdict) = status.judgement.verdict {
        report.message += &format!("; verdict {verdict}: {}", status.judgement.verdict_cause);
    }
    report
}

pub(super) fn of_jobs(run: &Run, progress: &Progress) -> Report {
    let first = &progress.failure_message;
    // Most jobs that fail in a search or a capacity test are no fault.
    let is_adaptive = run.spec.get().is_ok_and(|it| it.scenario.is_adaptive());
    let (succeeded, failed) = (progress.succeeded.count(), progress.failed.count());
    let mut failures = match failed {
        count if count < 2 || is_adaptive => first.clone(),
        count => format!("{count} jobs failed; the first: {first}"),
    };
    if let Some(loss) = retention::loss_message(progress).filter(|it| failed > 0 && it != first) {
        failures = format!("{loss}; {failures}");
    }
    match (progress.stopped, progress.failure) {
        (Some(reason), None) => Report::ended(reason, stop_message(run, reason)),
        (Some(reason), Some(_)) => {
            Report::ended(reason, format!("{}; {failures}", stop_message(run, reason)))
        }
        (None, Some(reason)) => Report::new(Phase::Failed, Some(reason), failures),
        (None, None) if failed > 0 => Report::succeeded(format!(
            "{succeeded} jobs succeeded, and {failed} failed with the values that were tried"
        )),
        (None, None) if succeeded == 1 => Report::succeeded("its job succeeded"),
        (None, None) => Report::succeeded(format!("all {succeeded} jobs succeeded")),
    }
}

fn stop_message(run: &Run, reason: Reason) -> &'static str {
    let why = run
        .meta
        .annotation(keys::STOP)
        .map(StopReason::from_annotation);
    let is_replaced = why == Some(StopReason::Replaced);
    match reason {
        Reason::Superseded if copy_of(run).is_some() => {
            "the Run was replaced by a later one of its branch"
        }
        Reason::Cancelled if why == Some(StopReason::Abandoned) => {
            "the Run was cancelled, as the command that started it has gone"
        }
        Reason::Superseded if is_replaced => "the schedule's next slot came",
        Reason::Superseded => "the Scenario was edited",
        Reason::Deleted => "the Run was deleted",
        _ => "the Run was cancelled",
    }
}
