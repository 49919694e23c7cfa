//! Folds the outcomes of actions into the state.

use benchfold_core::Dirty;
use benchfold_events::notes::{Delivery, SavedJob};
use benchfold_events::{
    Action, BenchmarkJob, Kind, Listing, Outcome, Reason, RefusalReason, Span, Target, Time, Uid,
    Version,
};

use super::affected::{mark, parent};
use super::{Backoff, Key, PodOutput, RequestKey, State};
use crate::inspect::is_job_finished;

const MIN_DELAY: Span = Span::millis(250);
const MAX_DELAY: Span = Span::seconds(30);
const MAX_RETRY_AFTER: Span = Span::seconds(300);
/// A backoff is forgotten after this long. A request that is still wanted fails again sooner.
const BACKOFF_LIFETIME: Span = Span::seconds(600);
const MAX_ANSWERS: usize = 1000;

impl State {
    pub(crate) fn expect(&mut self, now: Time, subject: Uid, action: &Action) {
        if let Action::ReadOutput(request) = action
            && let Some(notes) = self.notes_of(subject)
        {
            notes.reads.entry(request.pod.uid).or_insert(now);
        }
        if let Action::SaveArtifacts(_) = action
            && let Some(notes) = self.notes_of(subject)
        {
            notes.saving = Some(now);
        }
        if action.is_of_history()
            && let Some(notes) = self.notes_of(subject)
        {
            notes.history.pending.get_or_insert(now);
        }
        if let Action::Survey(survey) = action
            && let Some(notes) = self.notes_of(survey.owner)
        {
            (notes.surveyed, notes.survey_time) = (None, Some(now));
        }
    }

    pub(crate) fn settle(
        &mut self,
        now: Time,
        subject: Uid,
        action: &Action,
        outcome: &Outcome,
        dirty: &mut Dirty<Key>,
    ) {
        let failure = self.apply_outcome(now, subject, action, outcome, dirty);
        let request = RequestKey::of(action);
        // A Run must not wait for an Analysis that can never store its verdict.
        if request == RequestKey::WriteStatus
            && matches!(outcome, Outcome::Refused(RefusalReason::Invalid, _))
        {
            mark(dirty, self.object(subject).and_then(parent));
        }
        let notes = match failure {
            Some(_) => self.notes_of(subject),
            None => self.notes.get_mut(&subject),
        };
        let Some(notes) = notes else { return };
        if let RequestKey::ReadOutput(pod) = &request {
            notes.reads.remove(pod);
        }
        (notes.saving).take_if(|_| matches!(request, RequestKey::SaveArtifacts(_)));
        notes.history.pending.take_if(|_| action.is_of_history());
        let backoffs = &mut notes.setbacks;
        backoffs.retain(|it| now < it.last + BACKOFF_LIFETIME);
        let before = backoffs.iter().position(|it| it.request == request);
        let before = before.map(|index| backoffs.remove(index));
        let Some((reason, message)) = failure else {
            return;
        };
        let (count, first) = before.map_or((0, now), |it| (it.count, it.first.min(now)));
        let mut delay = Span::millis(MIN_DELAY.as_millis() << count.min(16)).min(MAX_DELAY);
        if let Outcome::Unknown { retry_after, .. } = outcome {
            delay = delay.max(retry_after.unwrap_or_default().min(MAX_RETRY_AFTER));
        }
        let count = count.saturating_add(1);
        backoffs.push(Backoff {
            request,
            reason,
            message,
            count,
            first,
            last: now,
            delay,
        });
    }

    /// Applies what the outcome shows. Returns the failure, if the action is to back off.
    fn apply_outcome(
        &mut self,
        now: Time,
        subject: Uid,
        action: &Action,
        outcome: &Outcome,
        dirty: &mut Dirty<Key>,
    ) -> Option<(Reason, String)> {
        if matches!(action, Action::CreateCustom(_) | Action::DeleteCustom(..)) {
            self.count_change(subject);
        }
        match (action, outcome) {
            (Action::Announce(event), _) if let Some(id) = self.alert_in(event) => match outcome {
                Outcome::Unknown { cause, .. } => return unavailable(cause),
                // A controller that may not create Events must still post its alerts.
                _ => {
                    let deliveries = &mut self.notes_of(subject)?.history.deliveries;
                    deliveries.entry(id).or_insert(Delivery::Announced);
                }
            },
            // Nothing depends on it, so it is not tried again.
            (Action::Announce(_), _) => {}
            // The BenchmarkJob has ended without waiting for this.
            (Action::ReadOutput(_) | Action::SaveArtifacts(_), _)
                if self.benchmark_job(subject).is_some_and(is_done) => {}
            (_, Outcome::Refused(refusal, message)) => {
                let reason = match refusal {
                    RefusalReason::Quota => Reason::QuotaExceeded,
                    RefusalReason::Invalid => Reason::InvalidSpec,
                    RefusalReason::NamespaceTerminating => Reason::Deleted,
                    RefusalReason::UnknownKind => Reason::MissingReference,
                    RefusalReason::Forbidden => Reason::Refused,
                };
                return Some((reason, message.clone()));
            }
            (_, Outcome::Unknown { cause, .. }) => return unavailable(cause),
            (Action::ReadOutput(request), Outcome::Output(_) | Outcome::Absent) => {
                let reading = match outcome {
                    Outcome::Output(output)
                        if request.results.parser.is_some() || request.agent.is_some() =>
                    {
                        PodOutput::Parsed {
                            tail: output.tail().to_owned(),
                            metrics: output.metrics.clone().into(),
                            no_result: output.no_result.clone(),
                            distributions: output.distributions.clone(),
                            process: output.process.clone().map(Box::new),
                        }
                    }
                    Outcome::Output(output) if request.candidates => PodOutput::Candidates(
                        (output.no_result.clone()).map_or(Ok(output.candidates.clone()), Err),
                    ),
                    Outcome::Output(output) => PodOutput::Tail(output.tail().to_owned()),
                    _ => PodOutput::Gone,
                };
                let pod = request.pod.uid;
                match self.notes_of(pod) {
                    Some(notes) => notes.reading = Some(reading),
                    None => drop(self.notes_of(subject)?.readings.insert(pod, reading)),
                }
            }
            (Action::SaveArtifacts(request), Outcome::Saved(saved)) => {
                let (job, artifacts) = (request.attempt.job.clone(), saved.clone());
                self.notes_of(subject)?.saved = Some(Box::new(SavedJob { job, artifacts }));
            }
            (Action::Look(look), Outcome::Seen(results)) if results.len() == look.probes.len() => {
                self.notes_of(subject)?.seen = Some((look.doubt.clone(), results.clone()));
            }
            _ if action.is_of_history() && self.apply_history_outcome(subject, action, outcome) => {
            }
            (Action::Post(_), Outcome::Accepted) => self.notes_of(subject)?.posted = true,
            (
                Action::DeleteCustom(_, target),
                Outcome::Accepted | Outcome::Absent | Outcome::Conflict,
            ) => {
                self.notes_of(subject)?.discarded = Some(target.uid);
            }
            (Action::CreateCustom(new), Outcome::Done(object) | Outcome::Exists(object)) => {
                let meta = object.meta();
                if meta.owned_by(Kind::BenchmarkJob) != Some(subject) {
                    return name_taken(&new.spec.kind.kind, &meta.name);
                }
                self.notes_of(subject)?.lost_job = Some((meta.name.clone(), meta.uid));
            }
            // Another Run was quicker. A watch that is behind may not know yet.
            (Action::CreateLock(_), Outcome::Done(lock) | Outcome::Exists(lock))
                if lock.is_watched() =>
            {
                self.observe(lock, dirty);
                if self.object(lock.meta().uid).is_none() {
                    let message = "it has just changed hands".to_owned();
                    return Some((Reason::WaitingForLock, message));
                }
            }
            (Action::Survey(survey), Outcome::Surveyed { jobs, pods }) => {
                self.apply_listing(survey.owner, Kind::Job, jobs, dirty);
                self.apply_listing(survey.owner, Kind::Pod, pods, dirty);
                self.notes_of(survey.owner)?.surveyed = Some(survey.doubt.clone());
            }
            (Action::Query(query), Outcome::Answered(answer)) => {
                let time = match self.object(subject)?.kind() {
                    Kind::Profile => query.to,
                    _ => now,
                };
                let answers = &mut self.notes_of(subject)?.answers;
                // Answers to queries that were edited away would pile up otherwise.
                if answers.len() >= MAX_ANSWERS {
                    answers.clear();
                }
                answers.insert(query.id.clone(), (time, answer.clone()));
            }
            // A Profile is shared, so any of that name will do.
            (Action::CreateProfile(_), Outcome::Done(object) | Outcome::Exists(object)) => {
                self.observe(object, dirty)
            }
            (_, Outcome::Done(object) | Outcome::Exists(object)) if action.creates().is_some() => {
                let (meta, kind) = (object.meta(), object.kind());
                if meta.owner.as_ref().is_none_or(|owner| owner.uid != subject)
                    || !object.is_watched()
                {
                    return name_taken(&kind.to_string(), &meta.name);
                }
                self.observe(object, dirty);
                // It is ours, but cannot be used: it is being deleted, or has been tampered with.
                if matches!(outcome, Outcome::Exists(_)) {
                    let message = format!("{kind} {} still exists", meta.name);
                    return Some((Reason::Stopping, message));
                }
            }
            _ if let Some(target) = action.target() => {
                return self.apply_write_outcome(target, outcome, dirty);
            }
            _ => return unavailable("the answer did not fit the request"),
        }
        None
    }

    fn apply_write_outcome(
        &mut self,
        target: &Target,
        outcome: &Outcome,
        dirty: &mut Dirty<Key>,
    ) -> Option<(Reason, String)> {
        match outcome {
            Outcome::Conflict => self.notes_of(target.uid)?.outdated = Some(target.version),
            Outcome::Done(object) if object.meta().uid == target.uid => {
                match object.is_watched() {
                    true => self.observe(object, dirty),
                    false => self.remove(target.uid, object.meta().version, dirty),
                }
                // Without a delay this would spin, as when an outdated CRD drops a field of ours.
                if object.meta().version == target.version {
                    self.notes_of(target.uid)?.outdated = None;
                    return unavailable("the request changed nothing");
                }
            }
            Outcome::Done(other) => {
                self.remove(target.uid, Version(u64::MAX), dirty);
                if other.is_watched() {
                    self.observe(other, dirty);
                }
            }
            Outcome::Absent => self.remove(target.uid, Version(u64::MAX), dirty),
            _ => return unavailable("the answer did not fit the request"),
        }
        None
    }

    fn apply_listing(&mut self, owner: Uid, kind: Kind, listing: &Listing, dirty: &mut Dirty<Key>) {
        let known = self.children(owner).filter(|it| it.kind() == kind);
        let is_listed = |uid: &Uid| listing.objects.iter().any(|it| it.meta().uid == *uid);
        for uid in Vec::from_iter(known.map(|it| it.meta().uid).filter(|it| !is_listed(it))) {
            self.remove(uid, listing.version, dirty);
        }
        for object in &listing.objects {
            self.observe(object, dirty);
        }
    }
}

/// An edit starts a finished BenchmarkJob afresh, before its status says so.
fn is_done(job: &BenchmarkJob) -> bool {
    let mut status = job.status.iter();
    is_job_finished(job) && status.all(|it| it.common.observed_generation == job.meta.generation)
}

fn name_taken(kind: &str, name: &str) -> Option<(Reason, String)> {
    let message = format!("someone else's {kind} has the name {name}");
    Some((Reason::NameTaken, message))
}

fn unavailable(message: &str) -> Option<(Reason, String)> {
    Some((Reason::Unavailable, message.to_owned()))
}
