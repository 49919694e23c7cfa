//! Starts an attempt.

use benchfold_events::{Attempt, FieldPath, Kind, Reason, Span, Stage};

use super::Reconciler;
use super::conclude::retry_report;
use super::observe::{Observation, not_started};
use crate::inspect::allows_job;
use crate::planner::Planner;
use crate::state::RequestKey;
use crate::workload::Workload;

impl Reconciler<'_> {
    /// Creates the attempt's Job, once it is due and the earlier attempts are gone.
    pub(super) fn start(&mut self, planner: &mut Planner, attempt: &mut Attempt) -> Observation {
        let allowed = |new| {
            let checked = (self.policy).check_agent(self.workload.spec, &FieldPath::spec());
            checked.map(|()| new)
        };
        let mut new = match self
            .workload
            .check_and_render(self.attempt)
            .and_then(allowed)
        {
            Ok(new) => new,
            Err(error) => return Observation::failed(Reason::InvalidSpec, error.to_string()),
        };
        let previous = self.status.attempts.last();
        if let Some(last) = previous.and_then(|it| it.end.as_ref())
            && !planner.has_waited(last.time, Span::between(last.time, attempt.due_time))
        {
            let report = retry_report(last, Reason::BackOff, self.attempt.number);
            return Observation::InProgress(report);
        }
        if let Some(leftover) = self.children.leftover() {
            let message = format!("waiting for the earlier {leftover} to go");
            return Observation::waiting(Reason::Stopping, message);
        }
        let was_edited = self.attempt.generation > 1 && self.attempt.number == 1;
        if !self.is_wanted(planner) || was_edited && !self.children.are_confirmed(planner, None) {
            return Observation::AwaitingRead;
        }
        // Waiting for earlier pods is no failure to start.
        let read_failure = self.children.custom.as_ref().and_then(|it| it.read_failure);
        let backoff = read_failure.or(planner.backoff(&RequestKey::Create(attempt.job.clone())));
        if self.stored.common.reason == Some(Reason::Stopping)
            && backoff.is_none_or(|backoff| backoff.reason != Reason::Stopping)
        {
            attempt.due_time = planner.now;
        }
        let timeout = self.workload.start_timeout();
        let observation = backoff.map_or(Observation::AwaitingRead, |backoff| {
            let (kind, name) = (self.workload.kind(), &attempt.job);
            let message = format!("cannot create {kind} {name}: {}", backoff.message);
            if backoff.is_permanent() || backoff.reason == Reason::NameTaken {
                Observation::failed(backoff.reason, message)
            } else if backoff.reason != Reason::Unavailable
                && planner.has_passed(attempt.due_time + timeout)
                || backoff.has_failed_for(timeout)
            {
                Observation::failed(backoff.reason, not_started(timeout, &message))
            } else {
                Observation::waiting(backoff.reason, message)
            }
        });
        if !matches!(observation, Observation::Failed(_)) && read_failure.is_none() {
            if let Workload::Job(job) = &mut new {
                self.workload.equip(&mut job.spec, self.policy);
            }
            planner.act(new.create_action(attempt.job.clone()));
        }
        observation
    }

    /// False if a late write created it after its Run had moved on. The Run deletes it.
    fn is_wanted(&self, planner: &Planner) -> bool {
        let Some(run) = self.job.meta.owned_by(Kind::Run) else {
            return true;
        };
        let placement = self.workload.spec.placement.as_ref();
        planner.state.run(run).is_some_and(|run| {
            placement.is_none_or(|it| allows_job(run, it.index, it.stage == Stage::Teardown))
        })
    }
}
