//! The network between the controller and the API server: latency, failures and lost replies.

use benchfold_core::{ActionId, Input, Task};
use benchfold_events::{
    Action, Answer, Cause, CustomKind, JobSpec, Kind, New, Outcome, ProbeRequest, RefusalReason,
    Span, StoreRequest, Uid, Unbound,
};
use benchfold_machine::Controller;
use serde_json::Value;

use super::provider::query_value;
use crate::simulator::{CheckResult, Fault, Pid, SimEvent, World};

pub(crate) struct Request {
    pub(super) sender: Pid,
    action: Action,
    /// `None` if the sender has already been told that the request timed out.
    pub(super) reply_to: Option<ActionId>,
}

pub(crate) fn is_write(action: &Action) -> bool {
    if let Action::Store(request) = action {
        return matches!(
            **request,
            StoreRequest::Write(_) | StoreRequest::MarkSent(..)
        );
    }
    let is_api_read = matches!(action, Action::Get(_) | Action::Survey(_) | Action::Look(_));
    !is_api_read
        && !matches!(
            action,
            Action::ReadOutput(_) | Action::SaveArtifacts(_) | Action::Query(_)
        )
}

pub(super) fn unknown(cause: &str, retry_after: Option<Span>) -> Outcome {
    let cause = cause.to_owned();
    Outcome::Unknown { cause, retry_after }
}

impl World {
    pub(crate) fn send(&mut self, sender: Pid, task: Task<Controller>) -> CheckResult {
        let Task { id, action } = task;
        self.trace_request(sender, &action);
        self.check_request(sender, id, &action)?;
        if let Action::Store(request) = &action
            && let StoreRequest::WatchAlerts(scenario, subscription) = &**request
        {
            self.after(
                Span::millis(0),
                SimEvent::Reply(sender, id, Outcome::Accepted),
            );
            self.watch_alerts(sender, *scenario, subscription);
            return Ok(());
        }
        let (mut delay, mut reply_to) = (self.latency(), Some(id));
        if let Action::Query(query) = &action {
            self.check_query(sender, id, query)?;
            delay = self.maybe_lag(Fault::SlowProvider, 60).unwrap_or(delay);
        }
        if let Action::ReadOutput(request) = &action
            && self.maybe_inject(Fault::SlowOutput)
        {
            // The controller is not marked as disturbed: every deadline must still hold.
            delay = self.random.delay(1800);
            if let Some(process) = self.processes.get_mut(&sender) {
                process.slow_reads.insert(id, request.pod.uid);
            }
        }
        if matches!(action, Action::SaveArtifacts(_)) && self.maybe_inject(Fault::ArtifactOutage) {
            let delay = self.random.delay(1800);
            self.after(
                delay,
                SimEvent::Reply(sender, id, unknown("the storage is down", None)),
            );
            return Ok(());
        }
        if is_write(&action) && self.maybe_inject(Fault::LateWrite) {
            self.answer(sender, id, unknown("timed out", None));
            (delay, reply_to) = (self.random.delay(300), None);
            self.mark_disturbed(delay);
        }
        let request = Request {
            sender,
            action,
            reply_to,
        };
        self.after(delay, SimEvent::Arrive(Box::new(request)));
        Ok(())
    }

    pub(crate) fn latency(&mut self) -> Span {
        let lag = self.maybe_lag(Fault::SlowRequest, 20);
        lag.unwrap_or_else(|| self.random.millis(1, 10))
    }

    fn answer(&mut self, sender: Pid, id: ActionId, outcome: Outcome) {
        let delay = self.latency();
        match &outcome {
            Outcome::Refused(RefusalReason::Quota, _) => {
                self.history.last_unlisted_event = self.now
            }
            Outcome::Refused(..) | Outcome::Unknown { .. } => self.mark_disturbed(delay),
            _ => {}
        }
        self.after(delay, SimEvent::Reply(sender, id, outcome));
    }

    pub(crate) fn reply(&mut self, sender: Pid, id: ActionId, outcome: Outcome) {
        let analysis = self.querying_analysis(sender, id);
        if let Some(process) = self.processes.get_mut(&sender) {
            process.in_flight -= 1;
            process.slow_reads.remove(&id);
            if let (Some((_, Action::SaveArtifacts(_))), Outcome::Unknown { .. }) =
                (process.runner.driver().unanswered(id), &outcome)
            {
                self.history.last_unlisted_event = self.now;
            }
            if let (Some(analysis), Some((_, Action::Query(query))), Outcome::Answered(_)) =
                (analysis, process.runner.driver().unanswered(id), &outcome)
            {
                process.answered.insert((analysis, query.id.clone()));
            }
            if let Some((key, action)) = process.runner.driver().unanswered(id) {
                let delivery = Self::delivery_in(action, &outcome);
                process.answered.extend(delivery.map(|it| (key.uid, it)));
            }
        }
        self.send_inputs(sender, vec![Input::Reply(id, outcome)]);
    }

    pub(crate) fn receive_request(&mut self, request: Request) -> CheckResult {
        let Request { sender, action, .. } = &request;
        if matches!(action, Action::Store(_)) && self.is_active(Fault::HungStore, "") {
            self.hold(request);
            return Ok(());
        }
        // A process that was killed may have died before it sent the request.
        if !self.processes.contains_key(sender) && self.random.percent(50) {
            return Ok(());
        }
        let mut outcome = match self.injected_failure(action) {
            Some(outcome) => outcome,
            None => self.serve_request(action)?,
        };
        self.trace_outcome(*sender, action, &outcome);
        self.record_delivery(action, &outcome);
        if let (Action::Look(look), Outcome::Seen(results)) = (action, &outcome)
            && let Some(process) = self.processes.get_mut(sender)
        {
            let seen = (ProbeRequest::clone(look), results.clone());
            process.looks.insert(look.subject, seen);
        }
        if let Some(id) = request.reply_to {
            // The controller is not marked as disturbed: every other deadline must still hold.
            if matches!(action, Action::Store(_)) && self.is_store_down() {
                self.after_random(1, 10, SimEvent::Reply(*sender, id, outcome));
                return Ok(());
            }
            if self.maybe_inject(Fault::LostReply) {
                outcome = unknown("timed out", None);
            }
            self.answer(*sender, id, outcome);
        }
        Ok(())
    }

    fn injected_failure(&mut self, action: &Action) -> Option<Outcome> {
        let refuses = |fault| is_write(action) && self.is_active(fault, action.namespace());
        if self.is_active(Fault::Outage, "") {
            Some(unknown("connection refused", None))
        } else if refuses(Fault::Webhook) || refuses(Fault::BrokenNamespace) {
            let message = "admission webhook denied the request".to_owned();
            Some(Outcome::Refused(RefusalReason::Forbidden, message))
        } else if let Action::CreateJob(new) = action
            && refuses(Fault::JobQuota)
            && self.is_name_free(new)
        {
            let message = "exceeded quota: count/jobs.batch".to_owned();
            Some(Outcome::Refused(RefusalReason::Quota, message))
        } else if self.maybe_inject(Fault::Throttling) {
            let span = Span::seconds(self.random.between(1, 10));
            Some(unknown("429 Too Many Requests", Some(span)))
        } else if self.maybe_inject(Fault::ServerError) {
            Some(unknown("500 Internal Server Error", None))
        } else {
            None
        }
    }

    fn serve_request(&mut self, action: &Action) -> CheckResult<Outcome> {
        match action {
            Action::CreateJob(new) => self.maybe_take_name(new),
            Action::Query(query) => return Ok(self.answer_query(query)),
            _ => {}
        }
        self.check_write(action)?;
        let outcome = self.execute(action);
        if let (Action::CreateJob(_) | Action::CreateCustom(_), Outcome::Done(job)) =
            (action, &outcome)
        {
            let (uid, is_custom) = (job.meta().uid, matches!(action, Action::CreateCustom(_)));
            if let Action::CreateCustom(new) = action
                && new.spec.kind.is_core(CustomKind::CLAIMS)
                && self.maybe_inject(Fault::UnboundClaim)
            {
                self.leave_unbound(uid);
            }
            if self.maybe_inject(Fault::Queueing) {
                self.suspend(uid);
            }
            if is_custom && self.maybe_inject(Fault::OperatorRerun) {
                self.cluster.rerun.insert(uid);
            }
            if is_custom && self.maybe_inject(Fault::EarlySuccess) {
                self.cluster.succeed_early.insert(uid);
            }
        }
        Ok(outcome)
    }

    pub(crate) fn execute(&mut self, action: &Action) -> Outcome {
        if matches!(action, Action::Post(_) | Action::DeleteCustom(..)) {
            self.history.last_unlisted_event = self.now;
        }
        match action {
            Action::ReadOutput(request) => self.read_output(request),
            Action::SaveArtifacts(request) => self.save_artifacts(request),
            Action::StartAt(pod, time) => {
                let outcome = self.cluster.execute(self.timestamp(), action);
                if matches!(outcome, Outcome::Done(_)) {
                    self.announce_start(pod.uid, *time);
                }
                outcome
            }
            Action::Query(query) => Outcome::Answered(Answer::Value(query_value(query))),
            Action::Look(look) => Outcome::Seen(self.probe_results(look)),
            Action::Post(post) => {
                self.external.posted_runs.insert(post.uid);
                Outcome::Accepted
            }
            Action::PostAlert(_) => Outcome::Accepted,
            Action::Store(request) => self.serve_store(request),
            _ => self.cluster.execute(self.timestamp(), action),
        }
    }

    fn leave_unbound(&mut self, claim: Uid) {
        let failing = Unbound::Failing(Cause::bounded("ProvisioningFailed", "no such class"));
        let why = self
            .random
            .pick([Unbound::WaitsForPod, failing.clone(), failing]);
        self.cluster.bind(claim, why);
        self.history.unbound.insert(claim);
        if self.random.percent(60) {
            self.after_random(1000, 20_000, SimEvent::BindClaim(claim));
        }
    }

    /// Suspends a Job for a while, as a queueing system does.
    pub(crate) fn suspend(&mut self, job: Uid) {
        self.cluster.suspend(job, true);
        self.history.suspended.insert(job);
        let span = self.random.delay(120);
        self.after(span, SimEvent::ResumeJob(job));
    }

    fn is_name_free(&self, new: &New<JobSpec>) -> bool {
        let job = self.cluster.find(Kind::Job, &new.namespace, &new.name);
        job.is_none()
    }

    /// May create someone else's Job under the name that `new` needs.
    fn maybe_take_name(&mut self, new: &New<JobSpec>) {
        let (namespace, name) = (&new.namespace, &new.name);
        if self.is_name_free(new)
            && !self.is_active(Fault::NamespaceDeletion, namespace)
            && self.maybe_inject(Fault::NameTaken)
        {
            let (now, spec) = (self.timestamp(), Value::Null);
            let job = self.cluster.apply(now, Kind::Job, namespace, name, &spec);
            self.history.foreign_jobs.insert(job);
            self.history.last_unlisted_event = self.now;
        }
    }
}
