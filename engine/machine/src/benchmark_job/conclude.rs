//! Retries or finishes, after an attempt has ended.

use benchfold_events::{Attempt, AttemptEnd, JobEnd, Metric, Pod, Reason, Span};

use super::Reconciler;
use super::observe::current_pods;
use crate::planner::Planner;
use crate::state::Backoff;
use crate::status::Report;
use crate::workload::AttemptId;

/// How often an attempt is repeated for causes that are not the workload's.
const MAX_DISRUPTIONS: usize = 5;
const MIN_RETRY_DELAY: Span = Span::seconds(5);
const MAX_RETRY_DELAY: Span = Span::seconds(300);

impl Reconciler<'_> {
    /// Once the attempt's pods have stopped, repeats it or finishes.
    pub(super) fn conclude(&mut self, planner: &mut Planner, attempt: &Attempt) -> Report {
        let end = attempt.end.clone().unwrap_or_default();
        if !self.has_stopped(planner, attempt) {
            let kind = self.workload.kind();
            let read_failure = self
                .read_failure(attempt)
                .map(|it| format!("its {kind}, which cannot be read ({}),", it.message));
            let leftover = self.children.leftover().or(read_failure);
            let leftover = leftover.unwrap_or_else(|| "its pods".to_owned());
            let (reason, what) = match end.reason {
                None => (Reason::Stopping, "measured"),
                Some(reason) => (reason, &*end.message),
            };
            return Report::waiting(reason, format!("{what}; waiting for {leftover} to go"));
        }
        let Some(reason) = end.reason else {
            return Report::succeeded(match self.status.metrics.values().len() {
                _ if self.workload.spec.service => "served until it was stopped".to_owned(),
                1 => "measured 1 metric".to_owned(),
                count
                    if self.status.metrics.get(Metric::THROTTLED) > Some(Metric::MAX_THROTTLED) =>
                {
                    format!("measured {count} metrics, but its CPU limit held it back")
                }
                count => format!("measured {count} metrics"),
            });
        };
        // Retrying a measured attempt until the tool passes would bias the sample.
        let delay = self.retry_delay(reason).filter(|_| !end.no_retry);
        let number = self.attempt.number;
        match (delay, self.stop()) {
            (Some(_), Some((reason, message))) => Report::ended(reason, message),
            (Some(delay), None) => {
                let next = AttemptId {
                    number: number + 1,
                    ..self.attempt
                };
                let attempt = self.new_attempt(next, end.time.max(planner.now) + delay);
                self.status.attempts.push(attempt);
                let is_delayed = delay != Span::default();
                let reason = if is_delayed { Reason::BackOff } else { reason };
                retry_report(&end, reason, next.number)
            }
            (None, _) if number > 1 => {
                Report::ended(reason, format!("{} (attempt {number})", end.message))
            }
            (None, _) => Report::ended(reason, end.message),
        }
    }

    /// If the Job can still run something, it is removed, but only once the ending is stored.
    fn has_stopped(&self, planner: &mut Planner, attempt: &Attempt) -> bool {
        let stored = self.stored.attempts.last();
        if stored.is_some_and(|it| it.end.is_some() && it.artifacts == attempt.artifacts) {
            if self.may_have_unsaved_output(attempt) && !self.children.are_confirmed(planner, None)
            {
                return false;
            }
            self.remove_all_but(planner, None);
            return self.read_failure(attempt).is_none()
                && self.children.leftover().is_none()
                && self.children.are_confirmed(planner, None);
        }
        let reason = attempt.end.as_ref().and_then(|end| end.reason);
        let Some(uid) = attempt.job_uid else {
            // A spec that was never valid has no Job to look for.
            return reason == Some(Reason::InvalidSpec) && self.job.meta.generation == 1;
        };
        let by_itself = reason.is_none_or(|it| {
            use Reason::{Error, NoResult, OOMKilled, ServiceEnded};
            matches!(it, Error | OOMKilled | NoResult | ServiceEnded)
        });
        if let Some(custom) = &self.children.custom {
            // Once it is final, its object is not looked at again.
            let cleans_up = self.workload.is_object() || !self.keeps_job(reason.is_none());
            // An operator that has passed over a failure may start another pod.
            let has_ended = custom.object(uid).is_none_or(|(it, _)| match it.end {
                Some(JobEnd::Failed(_)) => true,
                Some(JobEnd::Complete) => matches!(reason, None | Some(Reason::NoResult)),
                None => false,
            });
            return by_itself && has_ended && !cleans_up && custom.all_pods().all(Pod::has_stopped);
        }
        // A service that was stopped for its artifacts is still to be removed.
        let was_released =
            self.workload.spec.service && reason.is_none() && attempt.artifacts.is_some();
        by_itself
            && !was_released
            && current_pods(&self.children, uid).count() >= self.workload.completions() as usize
            && self.children.pods_of(uid).all(Pod::has_stopped)
            && self.children.job(uid).is_none_or(|job| !job.suspended)
    }

    /// An outage can hide a custom object whose UID was never stored.
    fn read_failure(&self, attempt: &Attempt) -> Option<&Backoff> {
        let failure = self.children.custom.as_ref()?.blocking_read_failure();
        failure.filter(|it| attempt.job_uid.is_some() || it.reason == Reason::Unavailable)
    }

    fn retry_delay(&self, reason: Reason) -> Option<Span> {
        let is_own = |reason| matches!(reason, Reason::Error | Reason::OOMKilled | Reason::Timeout);
        let is_disruption =
            |reason| matches!(reason, Reason::Disrupted | Reason::Lost | Reason::NameTaken);
        let ends = self.status.attempts.iter().flat_map(|it| &it.end);
        let reasons = || ends.clone().filter_map(|end| end.reason);
        let failures = reasons().filter(|reason| is_own(*reason)).count();
        if self.status.service.is_some() {
            // Later steps already use its address.
            None
        } else if is_own(reason) && failures <= self.workload.spec.retries as usize {
            let delay = MIN_RETRY_DELAY.as_millis() << failures.saturating_sub(1).min(16);
            Some(Span::millis(delay).min(MAX_RETRY_DELAY))
        } else {
            let disruptions = reasons().filter(|reason| is_disruption(*reason)).count();
            (is_disruption(reason) && disruptions <= MAX_DISRUPTIONS).then_some(Span::default())
        }
    }
}

pub(super) fn retry_report(last: &AttemptEnd, reason: Reason, number: usize) -> Report {
    let message = format!("{}; attempt {number} follows", last.message);
    Report::waiting(reason, message)
}
