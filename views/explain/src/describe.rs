//! Short descriptions of observed changes, decisions and outcomes, for `explain` and the web page.

use benchfold_events::{
    Action, Answer, Cause, CommonStatus, ConditionKind, ContainerState, Job, JobEnd, Kind, Object,
    Outcome, Phase, Pod, ProbeResult, Reason, Status, StopReason, StoreRequest, Time, keys,
};
use benchfold_machine::describe_last_pair;
use itertools::Itertools;

/// One line about an object or a decision.
pub struct Description {
    /// The line, such as `the Job was resumed`.
    pub text: String,
    /// Whether a short timeline leaves it out.
    pub(crate) is_routine: bool,
    /// When it happened, if the object says so.
    pub stated_time: Option<Time>,
}

impl Description {
    fn new(text: impl Into<String>, is_routine: bool, stated_time: Option<Time>) -> Self {
        let text = text.into();
        Self {
            text,
            is_routine,
            stated_time,
        }
    }

    pub(crate) fn notable(text: impl Into<String>) -> Self {
        Self::new(text, false, None)
    }

    fn routine(text: impl Into<String>) -> Self {
        Self::new(text, true, None)
    }
}

/// The phase, reason and message of an object of `kind`. Only a final status states its time.
pub fn status(kind: Kind, status: &CommonStatus) -> Description {
    let (phase, reason) = (status.phase, status.reason);
    let is_own = matches!(
        reason,
        Some(Reason::InvalidSpec | Reason::WaitingForRun | Reason::Pausing)
    );
    // An owner mostly repeats what its child says.
    let is_routine = match kind {
        Kind::Scenario => !is_own,
        Kind::Run => !is_own && !phase.is_final() && reason != Some(Reason::WaitingForLock),
        _ => !phase.is_final() && reason.is_none_or(Reason::is_routine),
    };
    let text = format!("{}: {}", phase_and_reason(phase, reason), status.message);
    let end = (status.conditions.iter())
        .find(|it| it.kind == ConditionKind::Finished && phase.is_final());
    Description::new(text, is_routine, end.map(|it| it.last_transition_time))
}

/// What is true of `object` and was not true `before`. The effects of a deletion are routine if it
/// was `deleted_by_us`.
pub fn changes(before: Option<&Object>, object: &Object, deleted_by_us: bool) -> Vec<Description> {
    let (kind, meta) = (object.kind(), object.meta());
    let change = match (before, object) {
        // The decision to create it has been shown.
        (None, _) => Some(Description::new(
            format!("{kind} {} exists", meta.name),
            meta.owner.is_some(),
            meta.creation_time(),
        )),
        (Some(old), _) if old.fingerprint() != object.fingerprint() => {
            Some(Description::notable("the spec was edited"))
        }
        (Some(Object::Job(old)), Object::Job(new)) if old.suspended && !new.suspended => {
            Some(Description::notable("the Job was resumed"))
        }
        _ => None,
    };
    let known = before.map_or(Vec::new(), |it| descriptions(it, deleted_by_us));
    let mut new = descriptions(object, deleted_by_us);
    new.retain(|new| {
        !(known.iter()).any(|it| it.text == new.text && it.is_routine == new.is_routine)
    });
    change.into_iter().chain(new).collect()
}

fn descriptions(object: &Object, deleted_by_us: bool) -> Vec<Description> {
    let meta = object.meta();
    let mut descriptions = match object {
        Object::Run(run) if run.spec.get().is_ok_and(|spec| spec.cancel) => {
            vec![Description::notable("spec.cancel was set")]
        }
        Object::Run(run) => Vec::from_iter(describe_last_pair(run).map(Description::notable)),
        Object::Job(job) => {
            let end = job.end.as_ref().map(|end| match end {
                JobEnd::Complete => "the Job is complete".to_owned(),
                JobEnd::Failed(cause) => format!("the Job failed: {}", cause_text(cause)),
            });
            // For our own Jobs, the pod's exit has already shown this.
            let is_ours = meta.owner.is_some();
            let end = end.map(|text| Description::new(text, is_ours, job.ended));
            let suspended = (job.suspended).then(|| Description::notable("the Job is suspended"));
            suspended.into_iter().chain(end).collect()
        }
        Object::Pod(pod) => pod_descriptions(pod, deleted_by_us),
        _ => Vec::new(),
    };
    if let Some(value) = meta.annotation(keys::RERUN) {
        let text = format!("a rerun was asked for ({value})");
        descriptions.push(Description::notable(text));
    }
    let is_explained = matches!(object, Object::Pod(pod) if pod.disruption.is_some());
    descriptions.extend(meta.deleting.map(|since| {
        let text = format!("the {} is being deleted", noun(object.kind()));
        Description::new(text, deleted_by_us || is_explained, Some(since))
    }));
    descriptions
}

fn pod_descriptions(pod: &Pod, deleted_by_us: bool) -> Vec<Description> {
    let causes = [
        ("cannot be scheduled", &pod.unscheduled, pod.scheduled),
        ("is disrupted", &pod.disruption, pod.disrupted),
        ("has ended", &pod.cause, None),
    ];
    let causes = causes.into_iter().filter_map(|(what, cause, stated_time)| {
        let text = format!("the pod {what}: {}", cause_text(cause.as_ref()?));
        Some(Description::new(text, false, stated_time))
    });
    let scheduled = (pod.node.iter())
        .map(|node| Description::new(format!("the pod is on node {node}"), true, pod.scheduled));
    let containers = pod.containers.iter().filter_map(|container| {
        let (what, is_routine, stated_time) = match &container.state {
            ContainerState::Waiting(cause) if cause.message.is_empty() => return None,
            // A back-off alternates with the error that causes it.
            ContainerState::Waiting(cause) => (
                format!("waits: {}", cause_text(cause)),
                cause.reason.ends_with("BackOff"),
                None,
            ),
            ContainerState::Running(since) => (
                format!("runs on node {}", pod.node.as_deref().unwrap_or("?")),
                deleted_by_us,
                Some(*since),
            ),
            ContainerState::Exited(exit) => {
                let mut what = format!("exited with code {}", exit.code);
                if !["", "Completed", "Error"].contains(&exit.cause.reason.as_str()) {
                    what += &format!(": {}", cause_text(&exit.cause));
                }
                (what, deleted_by_us, exit.finished)
            }
        };
        let text = format!("container {} {what}", container.name);
        Some(Description::new(text, is_routine, stated_time))
    });
    scheduled.chain(causes).chain(containers).collect()
}

/// The line for a new pod whose BenchmarkJob was `waiting` because pods were refused.
pub(crate) fn admission(waiting: Reason) -> Option<Description> {
    let was_refused = matches!(
        waiting,
        Reason::QuotaExceeded | Reason::Refused | Reason::ConfigError
    );
    was_refused.then(|| Description::notable("the pod is admitted at last"))
}

/// While the pods of a failed attempt are stopping, the attempt's end says more than the phase.
fn status_write(kind: Kind, new: &Status) -> Description {
    let mut description = status(kind, new.common());
    description.stated_time = None;
    if let Status::BenchmarkJob(new) = new
        && !new.common.phase.is_final()
        && let Some(end) = new.attempts.last().and_then(|last| last.end.as_ref())
        && let Some(reason) = end.reason
    {
        let number = new.attempts.len();
        description.text = format!("end attempt {number} ({reason}): {}", end.message);
    }
    description
}

/// A warning Event of Kubernetes.
pub fn warning(cause: &Cause) -> String {
    format!("Kubernetes warns: {}", cause_text(cause))
}

pub(crate) fn removal(object: &Object, deleted_by_us: bool) -> Description {
    let had_ended = match object {
        Object::Job(job) => job.end.is_some(),
        Object::Pod(pod) => pod.has_stopped() || pod.meta.deleting.is_some(),
        _ => object.common().is_some_and(|it| it.phase.is_final()),
    };
    let text = format!("the {} is gone", noun(object.kind()));
    Description::new(text, deleted_by_us || had_ended, None)
}

pub(crate) fn phase_and_reason(phase: Phase, reason: Option<Reason>) -> String {
    match reason {
        Some(reason) if (phase, reason) != (Phase::Cancelled, Reason::Cancelled) => {
            format!("{phase} ({reason})")
        }
        _ => phase.to_string(),
    }
}

/// What the action does, as in `create Job load-x`.
pub fn decision(action: &Action) -> Description {
    let text = match action {
        Action::WriteStatus(target, new) => return status_write(target.kind, new),
        Action::Get(it) => {
            return Description::routine(format!("read {} {} directly", it.kind, it.name));
        }
        Action::Survey(_) => return Description::routine("list its Jobs and pods directly"),
        Action::SetFinalizers(_, finalizers) => {
            return Description::routine(format!("set its finalizers to {finalizers:?}"));
        }
        Action::Look(_) => return Description::routine("read what it depends on"),
        Action::Announce(it) if it.cause.reason == "RunSkipped" => it.cause.message.clone(),
        Action::Announce(it) if it.cause.reason == "Alert" => {
            format!("announce {}", it.cause.message)
        }
        Action::Announce(notice) => {
            return Description::routine(format!("create the Event {}", notice.cause.reason));
        }
        Action::CreateRun(new) if new.spec.number == 1 && new.spec.cause.ends_with("created") => {
            format!("create Run {}", new.name)
        }
        Action::CreateRun(new) => format!("create Run {}: {}", new.name, new.spec.cause),
        Action::CreateLock(new) => format!("take the Lease {}", new.name),
        Action::CreateCustom(new) => format!("create {} {}", new.spec.kind.kind, new.name),
        Action::DeleteCustom(kind, target) => format!("delete {} {}", kind.kind, target.name),
        Action::Mark(node, marks) => match (&marks.claim, &marks.profile) {
            (None, _) => format!("put back the labels of node {}", node.name),
            (_, None) => format!("take node {} as it is", node.name),
            (_, Some(profile)) => format!("label node {} with the profile {profile}", node.name),
        },
        Action::Post(_) => "tell the webhook".to_owned(),
        Action::PostAlert(post) => format!("tell the webhook of alert {}", post.alert.id),
        Action::Store(request) => return store_request(request),
        Action::CreateBenchmarkJob(new) => format!("create BenchmarkJob {}", new.name),
        Action::CreateJob(new) => {
            let attempt = new.labels.get(keys::ATTEMPT);
            match attempt.and_then(|it| it.split_once('.')) {
                None | Some((_, "1")) => format!("create Job {}", new.name),
                Some((_, number)) => format!("create Job {} for attempt {number}", new.name),
            }
        }
        Action::CreateAnalysis(new) => format!("create Analysis {}", new.name),
        Action::CreateProfile(new) => format!("create Profile {}", new.name),
        Action::Query(query) => format!("query {}", query.text),
        Action::Stop(target, _) if target.kind == Kind::Pod => {
            format!("stop what still runs in pod {}", target.name)
        }
        Action::Stop(it, StopReason::Released) => {
            format!("stop the service {}, which is no longer needed", it.name)
        }
        Action::Stop(it, why) => format!("stop {} {} ({})", it.kind, it.name, why.as_str()),
        Action::Delete(target, _) => format!("delete {} {}", noun(target.kind), target.name),
        Action::StartAt(pod, _) => format!("tell pod {} when to start", pod.name),
        Action::SaveArtifacts(it) => format!("save the artifacts of {}", it.attempt.job),
        Action::ReadOutput(it) => format!("read the output of container {}", it.container),
    };
    Description::notable(text)
}

fn store_request(request: &StoreRequest) -> Description {
    match request {
        StoreRequest::Write(record) => {
            let what = match record.results.len() {
                0 => "a gap".to_owned(),
                1 => "1 result".to_owned(),
                count => format!("{count} results"),
            };
            let (commit, scope) = (record.commits.last().map_or("", |it| it), &record.scope);
            Description::notable(format!("store {what} at commit {commit} in {scope}"))
        }
        StoreRequest::ReadBaselines(_) | StoreRequest::WriteInvestigation(..) => {
            Description::notable(request.to_string())
        }
        _ => Description::routine(request.to_string()),
    }
}

/// The alerts that have left a Scenario's status. A new one is told by its Event.
pub(crate) fn closed_alerts(before: Option<&Object>, now: &Object) -> Vec<Description> {
    let (Some(Object::Scenario(before)), Object::Scenario(now)) = (before, now) else {
        return Vec::new();
    };
    let [before, now] = [before, now].map(|it| it.status.as_ref().map_or(&[][..], |it| &it.alerts));
    let closed = before
        .iter()
        .filter(|old| now.iter().all(|it| it.id != old.id));
    let describe = |id| Description::notable(format!("alert {id} is no longer listed"));
    closed.map(|it| describe(&it.id)).collect()
}

/// The result of an action, or `None` if it simply succeeded.
pub fn outcome(action: &Action, outcome: &Outcome) -> Option<String> {
    Some(match (action, outcome) {
        (_, Outcome::Done(_) | Outcome::Accepted) | (Action::Delete(..), Outcome::Absent) => {
            return None;
        }
        (_, Outcome::Baselines(all)) => {
            let known = all.iter().filter(|it| !it.points.is_empty()).count();
            format!("{known} of {} series have points", all.len())
        }
        (_, Outcome::Seen(probes)) => probes.iter().map(probe_text).join("; "),
        (_, Outcome::Exists(_)) => "it exists already".to_owned(),
        (_, Outcome::Absent) => "it is gone".to_owned(),
        (_, Outcome::Conflict) => "it had changed meanwhile".to_owned(),
        (_, Outcome::Surveyed { jobs, pods }) => {
            format!("Jobs: {}, pods: {}", jobs.objects.len(), pods.objects.len())
        }
        (_, Outcome::Output(output)) => format!("no result: {}", output.no_result.as_ref()?),
        (_, Outcome::Saved(saved)) => Some(saved.message.clone()).filter(|it| !it.is_empty())?,
        (_, Outcome::Answered(Answer::Value(value))) => value.to_string(),
        (_, Outcome::Answered(Answer::NoData(cause))) => format!("no data: {cause}"),
        (_, Outcome::Refused(_, message)) => format!("refused: {message}"),
        (_, Outcome::Unknown { cause, .. }) => format!("outcome unknown: {cause}"),
    })
}

fn probe_text(probe: &ProbeResult) -> String {
    let how = |job: &Job| match &job.end {
        Some(JobEnd::Complete) => "has succeeded".to_owned(),
        Some(JobEnd::Failed(cause)) => format!("has failed: {}", cause_text(cause)),
        None => "has not ended".to_owned(),
    };
    match probe {
        ProbeResult::Build(found) => format!("{} has {}", found.source, found.build.name),
        ProbeResult::Unready { cause } => format!("the source {cause}"),
        ProbeResult::Tuned {
            profile, applied, ..
        } if *applied => format!("Tuned has applied {profile}"),
        ProbeResult::Tuned { profile, .. } => format!("Tuned has not applied {profile}"),
        ProbeResult::Node(kind) => format!("the node is {kind}"),
        ProbeResult::Run(_) => "the Run exists".to_owned(),
        ProbeResult::Objects(objects) if let Some((job, _)) = objects.last() => {
            format!("{} {}", job.meta.name, how(job))
        }
        ProbeResult::Objects(_) | ProbeResult::Absent => "there is none".to_owned(),
    }
}

pub(crate) fn noun(kind: Kind) -> String {
    match kind {
        Kind::Pod => "pod".to_owned(),
        _ => kind.to_string(),
    }
}

fn cause_text(cause: &Cause) -> String {
    match cause.message.as_str() {
        "" => cause.reason.clone(),
        message => format!("{}: {message}", cause.reason),
    }
}
