//! What follows an attempt that has ended.

use benchfold_events::{Attempt, Ending, JobEnd, Pod, Reason, Span};

use super::Life;
use super::observe::current_pods;
use crate::planner::Planner;
use crate::state::Setback;
use crate::status::Report;
use crate::workload::AttemptId;

/// How often an attempt is repeated for causes that are not the workload's.
const MOST_DISRUPTIONS: usize = 5;
const FIRST_BACK_OFF: Span = Span::seconds(5);
const LONGEST_BACK_OFF: Span = Span::seconds(300);

impl Life<'_> {
    /// Once the attempt's pods have stopped, repeats it or finishes.
    pub(super) fn conclude(&mut self, planner: &mut Planner, attempt: &Attempt) -> Report {
        let end = attempt.end.clone().unwrap_or_default();
        if !self.has_stopped(planner, attempt) {
            let unseen = self.unseen(attempt).map(|it| {
                format!(
                    "its {}, which cannot be read ({}),",
                    self.work.kind(),
                    it.message
                )
            });
            let remnant = self.workloads.remnant().or(unseen);
            let remnant = remnant.unwrap_or_else(|| "its pods".to_owned());
            return match end.reason {
                None => Report::waiting(
                    Reason::Stopping,
                    format!("measured; waiting for {remnant} to go"),
                ),
                Some(reason) => Report::waiting(
                    reason,
                    format!("{}; waiting for {remnant} to go", end.message),
                ),
            };
        }
        let Some(reason) = end.reason else {
            return Report::succeeded(match self.status.metrics.values().len() {
                _ if self.work.spec.service => "served until it was stopped".to_owned(),
                1 => "measured 1 metric".to_owned(),
                count => format!("measured {count} metrics"),
            });
        };
        // To repeat what has been measured, until the tool is content, would be to choose the sample.
        match (self.back_off(reason).filter(|_| !end.no_retry), self.stop()) {
            (Some(_), Some((reason, message))) => Report::ended(reason, message),
            (Some(delay), None) => {
                let next = AttemptId {
                    number: self.attempt.number + 1,
                    ..self.attempt
                };
                self.status
                    .attempts
                    .push(self.new_attempt(next, end.time.max(planner.now) + delay));
                let is_delayed = delay != Span::default();
                let reason = if is_delayed { Reason::BackOff } else { reason };
                repeating(&end, reason, next.number)
            }
            (None, _) if self.attempt.number > 1 => Report::ended(
                reason,
                format!("{} (attempt {})", end.message, self.attempt.number),
            ),
            (None, _) => Report::ended(reason, end.message),
        }
    }

    /// Whether the ended attempt's Job can run nothing more. If it can, it is removed, but only
    /// once the ending has been stored.
    fn has_stopped(&self, planner: &mut Planner, attempt: &Attempt) -> bool {
        let stored = self.stored.attempts.last();
        if stored.is_some_and(|it| it.end.is_some()) {
            self.remove_all_but(planner, None);
            return self.unseen(attempt).is_none()
                && self.workloads.remnant().is_none()
                && self.workloads.are_confirmed(planner);
        }
        let reason = attempt.end.as_ref().and_then(|end| end.reason);
        let Some(uid) = attempt.job_uid else {
            // A spec that was never valid has no Job to look for.
            return reason == Some(Reason::InvalidSpec) && self.job.meta.generation == 1;
        };
        let by_itself = matches!(
            reason,
            None | Some(
                Reason::Error | Reason::OOMKilled | Reason::NoResult | Reason::ServiceEnded
            )
        );
        if let Some(custom) = &self.workloads.custom {
            // Once it is final, its object is not looked at again.
            let cleans_up =
                reason.is_none() && self.work.spec.placement.iter().any(|it| it.clean_up);
            // An operator that has passed over a failure may start another pod.
            let has_ended = custom.object(uid).is_none_or(|(it, _)| match it.end {
                Some(JobEnd::Failed(_)) => true,
                Some(JobEnd::Complete) => matches!(reason, None | Some(Reason::NoResult)),
                None => false,
            });
            return by_itself && has_ended && !cleans_up && custom.running_pod().is_none();
        }
        by_itself
            && current_pods(&self.workloads, uid).count() >= self.work.completions() as usize
            && self.workloads.pods_of(uid).all(Pod::has_stopped)
            && self.workloads.job(uid).is_none_or(|job| !job.suspended)
    }

    /// Why an object of another kind that may exist cannot be seen. An outage can hide one whose
    /// UID was never stored.
    fn unseen(&self, attempt: &Attempt) -> Option<&Setback> {
        let doubt = self.workloads.custom.as_ref()?.doubt();
        doubt.filter(|it| attempt.job_uid.is_some() || it.reason == Reason::Unavailable)
    }

    /// The delay before the next attempt, if there is to be one.
    fn back_off(&self, reason: Reason) -> Option<Span> {
        let is_own = |reason| matches!(reason, Reason::Error | Reason::OOMKilled | Reason::Timeout);
        let is_disruption =
            |reason| matches!(reason, Reason::Disrupted | Reason::Lost | Reason::NameTaken);
        let ends = self.status.attempts.iter().flat_map(|it| &it.end);
        let reasons = || ends.clone().filter_map(|end| end.reason);
        let failures = reasons().filter(|reason| is_own(*reason)).count();
        if self.status.service.is_some() {
            // Later steps already use its address.
            None
        } else if is_own(reason) && failures <= self.work.spec.retries as usize {
            Some(
                Span::millis(FIRST_BACK_OFF.as_millis() << failures.saturating_sub(1).min(16))
                    .min(LONGEST_BACK_OFF),
            )
        } else {
            (is_disruption(reason)
                && reasons().filter(|reason| is_disruption(*reason)).count() <= MOST_DISRUPTIONS)
                .then_some(Span::default())
        }
    }
}

pub(super) fn repeating(last: &Ending, reason: Reason, number: usize) -> Report {
    Report::waiting(
        reason,
        format!("{}; attempt {number} follows", last.message),
    )
}
