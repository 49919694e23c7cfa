//! A BenchmarkJob's life: start an attempt's Job, observe it, store how it ended, stop its pods,
//! and then repeat or finish.
//!
//! Whatever is deleted or created follows from the *stored* status, so that a crash or a stale
//! view can neither lose a result nor run an attempt twice.

mod companions;
mod conclude;
mod custom;
mod observe;
pub(crate) mod pod;
mod sample;
mod start;
mod workloads;

use benchfold_events::{
    Action, Attempt, BenchmarkJob, BenchmarkJobSpec, BenchmarkJobStatus, Ending, Kind, Phase,
    Place, Policy, Reason, Span, Standing, Status, Stop, Time, Uid, keys,
};

use crate::planner::Planner;
use crate::status::{Report, bounded};
use crate::workload::{AttemptId, Work};
use custom::Custom;
use observe::{Failure, Finding, Observer};
pub use sample::combine_pods;
use workloads::Workloads;

/// How long a stop waits for an output that is being read.
const STOP_PATIENCE: Span = Span::seconds(2);

pub(crate) fn plan(planner: &mut Planner, job: &BenchmarkJob) {
    if job.meta.deleting.is_some() || custom::discard_outdated(planner, job).is_err() {
        return;
    }
    // An edit starts a lone BenchmarkJob afresh. A Run's is frozen.
    let alone = job.meta.owned_by(Kind::Run).is_none();
    let generation = if alone { job.meta.generation } else { 1 };
    let fresh = BenchmarkJobStatus::default();
    let stored = job
        .status
        .as_ref()
        .filter(|status| !alone || status.standing.observed_generation == generation)
        .unwrap_or(&fresh);
    let attempt = AttemptId {
        generation,
        number: stored.attempts.len().max(1),
    };
    let no_spec = BenchmarkJobSpec::default();
    let work = Work::new(&job.meta, job.spec.get().map_or(&no_spec, |spec| spec));
    let (last, is_final) = (stored.attempts.last(), stored.standing.phase.is_final());
    let Ok(custom) = Custom::look(planner, work, attempt, last, is_final) else {
        return;
    };
    let mut life = Life {
        job,
        work,
        policy: &planner.state.policy,
        workloads: Workloads::up_to(planner, &job.meta, attempt, custom),
        attempt,
        stored,
        status: stored.clone(),
    };
    let Some(report) = life.advance(planner) else {
        return;
    };

    let mut status = life.status;
    let before = job
        .status
        .as_ref()
        .map_or(&fresh.standing, |status| &status.standing);
    let before = Standing {
        phase: stored.standing.phase,
        ..before.clone()
    };
    status.standing = report.of_work(&before, job.meta.generation, planner.now);
    if status.standing.phase.is_final() {
        status.completion_time.get_or_insert(planner.now);
    }
    if job.status.as_ref() != Some(&status) {
        planner.act(Action::WriteStatus(
            job.meta.target(Kind::BenchmarkJob),
            Status::BenchmarkJob(Box::new(status)),
        ));
    }
}

struct Life<'a> {
    job: &'a BenchmarkJob,
    work: Work<'a>,
    policy: &'a Policy,
    workloads: Workloads<'a>,
    /// The last attempt in the stored status. The first needs no storing.
    attempt: AttemptId,
    stored: &'a BenchmarkJobStatus,
    status: BenchmarkJobStatus,
}

impl Life<'_> {
    /// Gives where it stands, or nothing while a request has to answer first.
    fn advance(&mut self, planner: &mut Planner) -> Option<Report> {
        if self.stored.standing.phase.is_final() {
            self.tidy(planner);
            return Some(Report::of(&self.stored.standing));
        }
        let mut attempt = self
            .status
            .attempts
            .pop()
            .unwrap_or_else(|| self.new_attempt(self.attempt, planner.now));
        let finding = attempt
            .end
            .is_none()
            .then(|| self.examine(planner, &mut attempt));
        let ongoing = match finding {
            Some(Finding::Unsure) => return None,
            Some(finding) => self.record(finding, &mut attempt, planner.now),
            None => None,
        };
        self.status.attempts.push(attempt.clone());
        Some(ongoing.unwrap_or_else(|| self.conclude(planner, &attempt)))
    }

    fn new_attempt(&self, id: AttemptId, due_time: Time) -> Attempt {
        Attempt {
            job: self.work.name(id),
            due_time,
            ..Attempt::default()
        }
    }

    /// Why it must stop, if it must.
    fn stop(&self) -> Option<(Reason, String)> {
        if let Err(cause) = self.job.spec.get() {
            return Some((Reason::InvalidSpec, cause.to_owned()));
        }
        let custom = self.work.spec.resource.as_ref();
        let place = Place::spec().field("resource");
        if let Some(Err(problem)) = custom.map(|it| self.policy.check_kind(it, &place)) {
            return Some((Reason::InvalidSpec, problem.to_string()));
        }
        if self.job.meta.generation > self.attempt.generation {
            return Some((Reason::InvalidSpec, "its spec was edited, but that of a Run's BenchmarkJob is frozen; edit the Scenario".to_owned()));
        }
        let (reason, message) = match Stop::from_annotation(self.job.meta.annotation(keys::STOP)?) {
            Stop::Superseded | Stop::Replaced => {
                (Reason::Superseded, "a newer Run takes the place of its Run")
            }
            Stop::Cancelled | Stop::Released => (Reason::Cancelled, "it was stopped"),
        };
        Some((reason, message.to_owned()))
    }

    fn examine(&mut self, planner: &mut Planner, attempt: &mut Attempt) -> Finding {
        attempt.job_uid = attempt
            .job_uid
            .or_else(|| self.workloads.trace_of(planner, &attempt.job));
        if let Some(custom) = &self.workloads.custom {
            attempt.kind = Some(custom.kind.clone());
        }
        self.remove_all_but(planner, attempt.job_uid);
        let (uid, stop) = match (attempt.job_uid, self.stop()) {
            (None, None) => return self.start(planner, attempt),
            (None, Some((reason, message)))
            | (_, Some((reason @ Reason::InvalidSpec, message))) => {
                return Finding::failed(reason, message);
            }
            (Some(uid), stop) => (uid, stop),
        };
        let mut observer = Observer {
            planner,
            work: self.work,
            workloads: &self.workloads,
            before: &Report::of(&self.stored.standing),
            has_served: self.status.service.is_some(),
            knew_job: self
                .stored
                .attempts
                .last()
                .is_some_and(|it| it.job_uid.is_some()),
            reading_since: None,
            digests: Vec::new(),
        };
        let released = self.job.meta.annotation(keys::STOP) == Some(Stop::Released.as_str());
        // A result that is already there is worth more than a quick stop, unless it is slow to read.
        let finding = match (observer.observe(attempt, uid), stop) {
            (Finding::Serving(..), _) if released => {
                Finding::Measured(observer.served(attempt, uid))
            }
            (Finding::Ongoing(_) | Finding::Serving(..), Some((reason, message))) => {
                Finding::failed(reason, message)
            }
            (Finding::Unsure, Some((reason, message)))
                if (observer.reading_since)
                    .is_some_and(|since| observer.planner.has_waited(since, STOP_PATIENCE)) =>
            {
                Finding::failed(reason, message)
            }
            (finding, _) => finding,
        };
        // They are stored with what else is, and are worth no write of their own.
        match finding {
            Finding::Unsure | Finding::Ongoing(_) => {}
            _ if observer.has_served => {}
            _ => self.status.digests = observer.digests,
        }
        finding
    }

    /// Puts a finding into the status. Gives a report if the attempt goes on.
    fn record(&mut self, finding: Finding, attempt: &mut Attempt, now: Time) -> Option<Report> {
        let status = &mut self.status;
        match finding {
            Finding::Unsure => return Some(Report::of(&status.standing)),
            Finding::Ongoing(report) => return Some(report),
            Finding::Serving(report, service) => {
                status.service.get_or_insert(service);
                return Some(report);
            }
            Finding::Measured(sample) => {
                (status.metrics, status.nodes, status.images) =
                    (sample.metrics.into(), sample.nodes, sample.images);
                attempt.end = Some(Ending {
                    time: now,
                    ..Ending::default()
                });
            }
            Finding::Failed(Failure {
                reason,
                mut message,
                exit_code,
                tail,
                sample,
            }) => {
                let no_retry = !sample.metrics.is_empty() || sample.is_unread;
                if no_retry && self.work.spec.retries > 0 {
                    message += match sample.metrics.is_empty() {
                        true => {
                            "; its output cannot be read and may hold a result, so it is not repeated"
                        }
                        false => "; it gave its result, so it is not repeated",
                    };
                }
                (status.metrics, status.nodes, status.images) =
                    (sample.metrics.into(), sample.nodes, sample.images);
                attempt.end = Some(Ending {
                    time: now,
                    reason: Some(reason),
                    message: bounded(message),
                    exit_code,
                    no_retry,
                });
                if !tail.is_empty() {
                    status.output_tail = tail;
                }
            }
        }
        None
    }

    /// Keeps the last Job for `kubectl logs`, where that is wanted, and removes any stray.
    fn tidy(&self, planner: &mut Planner) {
        let cleans_up = self.work.spec.placement.iter().any(|it| it.clean_up);
        let keeps_last = !cleans_up || self.stored.standing.phase != Phase::Succeeded;
        let last = self.stored.attempts.last().filter(|_| keeps_last);
        self.remove_all_but(planner, last.and_then(|it| it.job_uid));
    }

    fn remove_all_but(&self, planner: &mut Planner, kept: Option<Uid>) {
        self.workloads
            .remove_all_but(planner, kept, &self.stored.attempts, self.work.sets_grace());
    }
}

#[cfg(test)]
mod tests;
