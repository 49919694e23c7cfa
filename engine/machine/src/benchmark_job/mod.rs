//! Plans a BenchmarkJob: starts an attempt, observes it, stops its pods, and retries or finishes.
//!
//! Whatever is deleted or created follows from the *stored* status, so that a crash or a stale view
//! can neither lose a result nor run an attempt twice.

mod artifacts;
mod children;
mod companions;
mod conclude;
mod custom;
mod observe;
pub(crate) mod pod;
mod sample;
mod start;

use benchfold_events::{
    Attempt, AttemptEnd, BenchmarkJob, BenchmarkJobSpec, BenchmarkJobStatus, CustomResource,
    FieldPath, Kind, Phase, Pod, Policy, Reason, Span, Stage, Status, StopReason, Time, keys,
};

use crate::inspect::stop_annotation;
use crate::planner::Planner;
use crate::status::{Report, truncate_message};
use crate::workload::{AttemptId, WorkloadSpec};
use children::Children;
use custom::Custom;
use observe::{Failure, Observation, Observer, Sample};
pub use sample::combine_pods;

/// How long a stop waits for an output that is being read.
const STOP_READ_TIMEOUT: Span = Span::seconds(2);

pub(crate) fn plan(planner: &mut Planner, job: &BenchmarkJob) {
    if job.meta.deleting.is_some() || custom::delete_outdated(planner, job).is_err() {
        return;
    }
    // An edit starts a standalone BenchmarkJob afresh. A Run's is frozen.
    let alone = job.meta.owned_by(Kind::Run).is_none();
    let generation = if alone { job.meta.generation } else { 1 };
    let fresh = BenchmarkJobStatus::default();
    let is_current =
        |it: &&BenchmarkJobStatus| !alone || it.common.observed_generation == generation;
    let stored = job.status.iter().find(is_current).unwrap_or(&fresh);
    let attempt = AttemptId {
        generation,
        number: stored.attempts.len().max(1),
    };
    let no_spec = BenchmarkJobSpec::default();
    let workload = WorkloadSpec::new(&job.meta, job.spec.get().map_or(&no_spec, |spec| spec));
    let (last, is_final) = (stored.attempts.last(), stored.common.phase.is_final());
    let Ok(custom) = Custom::look(planner, workload, attempt, last, is_final) else {
        return;
    };
    let mut reconciler = Reconciler {
        job,
        workload,
        policy: &planner.state.policy,
        children: Children::up_to(planner, &job.meta, attempt, custom),
        attempt,
        stored,
        status: stored.clone(),
    };
    let Some(report) = reconciler.advance(planner) else {
        return;
    };

    let mut status = reconciler.status;
    let mut before = job.status.as_ref().unwrap_or(&fresh).common.clone();
    before.phase = stored.common.phase;
    status.common = report.with_completion(&before, job.meta.generation, planner.now);
    if status.common.phase.is_final() {
        status.completion_time.get_or_insert(planner.now);
    }
    if job.status.as_ref() != Some(&status) {
        let status = Status::BenchmarkJob(Box::new(status));
        planner.write_status(Kind::BenchmarkJob, &job.meta, status);
    }
}

struct Reconciler<'a> {
    job: &'a BenchmarkJob,
    workload: WorkloadSpec<'a>,
    policy: &'a Policy,
    children: Children<'a>,
    /// The current attempt: the last one in the stored status, or the first if that lists none.
    attempt: AttemptId,
    stored: &'a BenchmarkJobStatus,
    status: BenchmarkJobStatus,
}

impl Reconciler<'_> {
    /// Returns its report, or nothing while a request has to answer first.
    fn advance(&mut self, planner: &mut Planner) -> Option<Report> {
        if self.stored.common.phase.is_final() {
            self.clean_up(planner);
            return Some(Report::of(&self.stored.common));
        }
        let last = self.status.attempts.pop();
        let mut attempt = last.unwrap_or_else(|| self.new_attempt(self.attempt, planner.now));
        let mut ongoing = None;
        if attempt.end.is_none() {
            match self.observe_attempt(planner, &mut attempt) {
                Observation::AwaitingRead => return None,
                Observation::InProgress(report) => ongoing = Some(report),
                Observation::Serving(report, service) => {
                    self.status.service.get_or_insert(service);
                    ongoing = Some(report);
                }
                Observation::Measured(sample) => {
                    self.record_sample(sample);
                    attempt.end = Some(AttemptEnd {
                        time: planner.now,
                        ..AttemptEnd::default()
                    });
                }
                Observation::Failed(it) => attempt.end = Some(self.record_failure(it, planner.now)),
            }
        }
        let ongoing = ongoing.or_else(|| self.save_artifacts(planner, &mut attempt));
        self.status.attempts.push(attempt.clone());
        Some(ongoing.unwrap_or_else(|| self.conclude(planner, &attempt)))
    }

    fn new_attempt(&self, id: AttemptId, due_time: Time) -> Attempt {
        Attempt {
            job: self.workload.name(id),
            due_time,
            ..Attempt::default()
        }
    }

    /// Whether it is a service that is no longer needed.
    fn is_released(&self) -> bool {
        self.job.meta.annotation(keys::STOP) == Some(StopReason::Released.as_str())
    }

    fn stop(&self) -> Option<(Reason, String)> {
        if let Err(cause) = self.job.spec.get() {
            return Some((Reason::InvalidSpec, cause.to_owned()));
        }
        let custom = self.workload.spec.resource.as_ref();
        let path = FieldPath::spec().field("resource");
        let check = |it: &CustomResource| {
            (it.rules(self.workload.spec.service, &path))
                .and_then(|_| self.policy.check_kind(it, &path))
        };
        if let Some(Err(error)) = custom.map(check) {
            return Some((Reason::InvalidSpec, error.to_string()));
        }
        if self.job.meta.generation > self.attempt.generation {
            return Some((Reason::InvalidSpec, "its spec was edited, but that of a Run's BenchmarkJob is frozen; edit the Scenario".to_owned()));
        }
        Some(match stop_annotation(&self.job.meta)? {
            reason @ Reason::Superseded => {
                (reason, "a newer Run takes the place of its Run".to_owned())
            }
            reason => (reason, "it was stopped".to_owned()),
        })
    }

    fn observe_attempt(&mut self, planner: &mut Planner, attempt: &mut Attempt) -> Observation {
        if attempt.job_uid.is_none() {
            attempt.job_uid = self.children.job_uid_of(planner, &attempt.job);
        }
        if let Some(custom) = &self.children.custom {
            attempt.kind = Some(custom.kind.clone());
        }
        self.remove_all_but(planner, attempt.job_uid);
        let (uid, stop) = match (attempt.job_uid, self.stop()) {
            (None, None) => return self.start(planner, attempt),
            (None, Some((reason, message)))
            | (_, Some((reason @ Reason::InvalidSpec, message))) => {
                return Observation::failed(reason, message);
            }
            (Some(uid), stop) => (uid, stop),
        };
        let mut observer = Observer {
            planner,
            workload: self.workload,
            children: &self.children,
            before: &Report::of(&self.stored.common),
            served: self.stored.service.as_ref(),
            knew_job: (self.stored.attempts.last()).is_some_and(|it| it.job_uid.is_some()),
            reading_since: None,
            attempt_number: self.attempt.number,
            digests: Vec::new(),
        };
        let released = self.is_released();
        // A result that is already there is worth more than a quick stop, unless it is slow to read.
        let observation = match (observer.observe(attempt, uid), stop) {
            (Observation::Serving(..), _) if released => {
                Observation::Measured(observer.service_sample(attempt, uid))
            }
            (Observation::InProgress(_) | Observation::Serving(..), Some((reason, message))) => {
                Observation::failed(reason, message)
            }
            (Observation::AwaitingRead, Some((reason, message)))
                if let Some(since) = observer.reading_since
                    && observer.planner.has_waited(since, STOP_READ_TIMEOUT) =>
            {
                Observation::failed(reason, message)
            }
            (observation, _) => observation,
        };
        // The next build's server may have to join this one.
        let mut placement = self.workload.spec.placement.iter();
        if matches!(observation, Observation::Serving(..))
            && observer.served.is_none()
            && placement.any(|it| it.stage == Stage::Setup && it.build.is_some())
        {
            self.status.nodes = observer.service_sample(attempt, uid).nodes;
        }
        // The digests are stored with other changes, as they are not worth a write of their own.
        match observation {
            Observation::AwaitingRead | Observation::InProgress(_) => {}
            _ if observer.served.is_some() => {}
            _ => self.status.digests = observer.digests,
        }
        observation
    }

    fn record_sample(&mut self, sample: Sample) {
        self.status.metrics = sample.metrics.into();
        self.status.candidates = sample.candidates;
        (self.status.nodes, self.status.images) = (sample.nodes, sample.images);
    }

    fn record_failure(&mut self, mut failure: Failure, time: Time) -> AttemptEnd {
        let has_result = !failure.sample.metrics.is_empty();
        let no_retry = has_result || failure.sample.is_unread;
        if no_retry && self.workload.spec.retries > 0 {
            failure.message += match has_result {
                true => "; it gave its result, so it is not repeated",
                false => "; its output cannot be read and may hold a result, so it is not repeated",
            };
        }
        self.record_sample(*failure.sample);
        if !failure.tail.is_empty() {
            self.status.output_tail = failure.tail;
        }
        AttemptEnd {
            time,
            reason: Some(failure.reason),
            message: truncate_message(failure.message),
            exit_code: failure.exit_code,
            no_retry,
        }
    }

    /// Keeps the last Job for `kubectl logs`, where that is wanted, and removes any stray.
    fn clean_up(&self, planner: &mut Planner) {
        let keeps_last = self.keeps_job(self.stored.common.phase == Phase::Succeeded);
        let last = self.stored.attempts.last().filter(|_| keeps_last);
        self.remove_all_but(planner, last.and_then(|it| it.job_uid));
    }

    /// A claim of the Run cannot go while a pod mounts it, even one that has ended.
    fn holds_claim(&self, pod: &Pod) -> bool {
        let services = self.workload.spec.placement.iter();
        let mut objects = services.flat_map(|it| it.services.values().flat_map(|it| &it.name));
        objects.any(|name| pod.claims.contains(name))
    }

    fn keeps_job(&self, has_succeeded: bool) -> bool {
        let holds_claim = self.children.all_pods().any(|pod| self.holds_claim(pod));
        !(holds_claim || has_succeeded && self.workload.cleans_up())
    }
}

#[cfg(test)]
mod tests;
