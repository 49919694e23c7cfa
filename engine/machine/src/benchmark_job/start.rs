//! Starts an attempt.

use benchfold_events::{Attempt, Kind, Place, Reason, Span, Stage};

use super::Life;
use super::conclude::repeating;
use super::observe::{Finding, not_started};
use crate::inspect::allows_job;
use crate::planner::Planner;
use crate::state::Request;

impl Life<'_> {
    /// Creates the attempt's Job, once it is due and alone.
    pub(super) fn start(&mut self, planner: &mut Planner, attempt: &mut Attempt) -> Finding {
        let new = match self.work.job(self.attempt, &Place::spec()) {
            Ok(new) => new,
            Err(problem) => return Finding::failed(Reason::InvalidSpec, problem.to_string()),
        };
        if let Some(last) = self
            .status
            .attempts
            .last()
            .and_then(|attempt| attempt.end.as_ref())
            && !planner.has_waited(last.time, Span::between(last.time, attempt.due_time))
        {
            return Finding::Ongoing(repeating(last, Reason::BackOff, self.attempt.number));
        }
        if let Some(remnant) = self.workloads.remnant() {
            return Finding::waiting(
                Reason::Stopping,
                format!("waiting for the earlier {remnant} to go"),
            );
        }
        let was_edited = self.attempt.generation > 1 && self.attempt.number == 1;
        if !self.is_wanted(planner) || was_edited && !self.workloads.are_confirmed(planner) {
            return Finding::Unsure;
        }
        // Waiting for earlier pods is no failure to start.
        let blindness = self.workloads.custom.as_ref().and_then(|it| it.blindness);
        let setback = blindness.or(planner.setback(&Request::Create(attempt.job.clone())));
        if self.stored.standing.reason == Some(Reason::Stopping)
            && setback.is_none_or(|setback| setback.reason != Reason::Stopping)
        {
            attempt.due_time = planner.now;
        }
        let patience = self.work.start_timeout();
        let finding = setback.map_or(Finding::Unsure, |setback| {
            let message = format!(
                "cannot create {} {}: {}",
                self.work.kind(),
                attempt.job,
                setback.message
            );
            if setback.is_hopeless() || setback.reason == Reason::NameTaken {
                Finding::failed(setback.reason, message)
            } else if setback.reason != Reason::Unavailable
                && planner.has_come(attempt.due_time + patience)
                || setback.has_lasted(patience)
            {
                Finding::failed(setback.reason, not_started(patience, &message))
            } else {
                Finding::waiting(setback.reason, message)
            }
        });
        if !matches!(finding, Finding::Failed(_)) && blindness.is_none() {
            planner.act(new.creation(attempt.job.clone()));
        }
        finding
    }

    /// False for one that a late write created after its Run had moved on. The Run removes it.
    fn is_wanted(&self, planner: &Planner) -> bool {
        let Some(run) = self.job.meta.owned_by(Kind::Run) else {
            return true;
        };
        let placement = self.work.spec.placement.as_ref();
        planner.state.run(run).is_some_and(|run| {
            placement
                .is_none_or(|place| allows_job(run, place.index, place.stage == Stage::Teardown))
        })
    }
}
