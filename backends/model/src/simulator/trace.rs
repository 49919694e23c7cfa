//! The human-readable trace: a line for each change, request and fault.

use benchfold_events::{
    Action, BenchmarkJobStatus, ContainerState, Event, JobEnd, Kind, Object, Outcome, Pod, Status,
    Uid, keys,
};
use itertools::Itertools;

use super::{Pid, START_TIME, World};
use crate::Propagation;

impl World {
    pub(super) fn trace(&mut self, line: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            let seconds = (self.now - START_TIME).as_seconds_f64();
            trace.push(format!("{seconds:9.3}  {}", line()));
        }
    }

    fn name_of(&self, uid: Uid) -> String {
        let object = self.trace.as_ref().and(self.history.object(uid));
        object.map(name).unwrap_or_default()
    }

    pub(super) fn trace_change(&mut self, event: &Event) {
        match event {
            Event::Observed(object) => self.trace(|| format!("cluster  {}", describe(object))),
            Event::Removed { uid, .. } => {
                let name = self.name_of(*uid);
                self.trace(|| format!("cluster  {name} is gone"));
            }
            Event::Warned(warning) => {
                let name = self.name_of(warning.subject);
                self.trace(|| format!("cluster  {name} has a warning: {}", warning.cause.reason));
            }
            _ => {}
        }
    }

    pub(super) fn trace_deletion(&mut self, uid: Uid, propagation: Propagation) {
        let name = self.name_of(uid);
        self.trace(|| format!("by hand  delete {name} ({propagation:?})"));
    }

    pub(super) fn trace_delivery(&mut self, Pid(pid): Pid, kind: Kind, events: &[Event]) {
        let version = |event: &Event| match event {
            Event::Observed(object) => format!("v{}", object.meta().version.0),
            Event::Removed { version, .. } => format!("v{}", version.0),
            Event::Listing(_) => "[".to_owned(),
            Event::Listed { .. } => "]".to_owned(),
            _ => "warning".to_owned(),
        };
        let versions = || events.iter().map(version).join(" ");
        self.trace(|| format!("{pid} sees   {kind} {}", versions()));
    }

    pub(super) fn trace_outcome(&mut self, Pid(pid): Pid, action: &Action, outcome: &Outcome) {
        let outcome = match outcome {
            Outcome::Exists(_) => "exists",
            Outcome::Absent => "absent",
            Outcome::Conflict => "conflict",
            Outcome::Refused(_, cause) | Outcome::Unknown { cause, .. } => cause,
            _ => "done",
        };
        self.trace(|| format!("{pid} lands  {} -> {outcome}", summarise_action(action)));
    }

    pub(super) fn trace_request(&mut self, Pid(pid): Pid, action: &Action) {
        self.trace(|| format!("{pid} sends  {}", describe_action(action)));
    }
}

pub(super) fn name(object: &Object) -> String {
    let (kind, meta) = (object.kind(), object.meta());
    let uid = meta.uid.to_string();
    format!("{kind} {}/{} ({uid:.4})", meta.namespace, meta.name)
}

fn describe(object: &Object) -> String {
    let meta = object.meta();
    let mut words = vec![name(object), format!("v{}", meta.version.0)];
    words.extend(meta.deleting.map(|_| "deleting".to_owned()));
    words.extend(meta.annotation(keys::STOP).map(|why| format!("stop={why}")));
    match object {
        Object::Job(job) => {
            words.extend(job.suspended.then(|| "suspended".to_owned()));
            words.extend(job.end.as_ref().map(|end| match end {
                JobEnd::Complete => "Complete".to_owned(),
                JobEnd::Failed(_) => "Failed".to_owned(),
            }));
        }
        Object::Pod(pod) => words.push(describe_pod(pod)),
        _ => {
            words.push(format!("g{}", meta.generation));
            words.extend(object.common().map(|status| status.phase.to_string()));
        }
    }
    words.join(" ")
}

fn describe_pod(pod: &Pod) -> String {
    let causes = [&pod.unscheduled, &pod.disruption].into_iter().flatten();
    let states = pod.containers.iter().map(|it| match &it.state {
        ContainerState::Waiting(cause) => format!("{}={}", it.name, cause.reason),
        ContainerState::Running(_) => format!("{}=running", it.name),
        ContainerState::Exited(exit) => format!("{}=exit {}", it.name, exit.code),
    });
    let mut words = causes.map(|it| it.reason.clone()).chain(states);
    format!("{:?} {}", pod.phase, words.join(" "))
}

fn summarise_action(action: &Action) -> String {
    let (verb, target) = match action {
        Action::CreateRun(new) => return format!("create Run {}", new.name),
        Action::CreateBenchmarkJob(new) => return format!("create BenchmarkJob {}", new.name),
        Action::CreateJob(new) => return format!("create Job {}", new.name),
        Action::CreateAnalysis(new) => return format!("create Analysis {}", new.name),
        Action::CreateProfile(new) => return format!("create Profile {}", new.name),
        Action::CreateLock(new) => return format!("create Lease {} for {}", new.name, new.spec),
        Action::CreateCustom(new) => return format!("create {} {}", new.spec.kind.kind, new.name),
        Action::DeleteCustom(kind, it) => return format!("delete {} {}", kind.kind, it.name),
        Action::Look(look) => return format!("look ({:.4})", look.subject.to_string()),
        Action::Announce(notice) => return format!("announce {}", notice.cause.reason),
        Action::Post(post) => return format!("tell the webhook of {}", post.run),
        Action::PostAlert(post) => return format!("tell the webhook of alert {}", post.alert.id),
        Action::Store(request) => return request.to_string(),
        Action::Mark(target, marks) if marks.claim.is_some() => ("label", target),
        Action::Mark(target, _) => ("put back", target),
        Action::Query(query) => return format!("query {}", query.text),
        Action::Survey(survey) => return format!("survey ({:.4})", survey.owner.to_string()),
        Action::WriteStatus(target, _) => ("write the status of", target),
        Action::Stop(target, _) => ("stop", target),
        Action::SetFinalizers(target, _) => ("set the finalizers of", target),
        Action::Delete(target, _) => ("delete", target),
        Action::Get(target) => ("get", target),
        Action::StartAt(target, _) => ("tell the start to", target),
        Action::SaveArtifacts(it) => return format!("save the artifacts of {}", it.attempt.job),
        Action::ReadOutput(request) => ("read the output of", &request.pod),
    };
    let version = target.version.0;
    format!("{verb} {} {} v{version}", target.kind, target.name)
}

pub(super) fn describe_action(action: &Action) -> String {
    let Action::WriteStatus(_, status) = action else {
        return summarise_action(action);
    };
    let detail = match status {
        Status::Scenario(it) => {
            let asked = it.request.as_ref().map_or(0, |request| request.number);
            let latest = it.latest_run.as_ref().map_or(0, |run| run.number);
            format!("Run {latest} of {asked}")
        }
        Status::Run(it) => format!("settled {}", String::from(it.progress.settled.clone())),
        Status::BenchmarkJob(it) => describe_attempt(it),
        _ => String::new(),
    };
    let (summary, common) = (summarise_action(action), status.common());
    let (phase, message) = (common.phase, &common.message);
    let reason = common.reason.map(|it| format!(" {it}")).unwrap_or_default();
    format!("{summary}: {phase}{reason}, {detail}, \"{message}\"")
}

fn describe_attempt(status: &BenchmarkJobStatus) -> String {
    let last = status.attempts.last();
    let uid = last.and_then(|it| it.job_uid).iter().join("");
    let has_ended = last.is_some_and(|it| it.end.is_some());
    let ended = if has_ended { " ended" } else { "" };
    format!("attempt {} ({uid:.4}){ended}", status.attempts.len())
}
