//! Writes the controller's messages for its operator: changes of phase or reason, and actions that
//! failed. Each line names the record that it comes from.

use std::collections::BTreeMap;
use std::fmt::Display;

use benchfold_core::{ActionId, Decision, Entry, Position, Record};
use benchfold_events::{Action, Event, Kind, New, Object, Outcome, Status, Target};
use benchfold_machine::Controller;
use benchfold_text::safe_line;

#[derive(Default)]
pub(super) struct ActionLogger {
    unanswered: BTreeMap<ActionId, PendingAction>,
    is_ready: bool,
}

struct PendingAction {
    description: String,
    success_message: Option<String>,
    /// The namespace and KIND/NAME of the object that planned it, as `explain` takes them.
    planner: Option<(String, String)>,
}

impl ActionLogger {
    /// `machine` is the state after `records`, which is the one that their decisions were made on.
    pub(super) fn log_records(&mut self, records: &[Record<Controller>], machine: &Controller) {
        for record in records {
            let position = record.position;
            match &record.entry {
                Entry::Planned(decisions) => {
                    for it in decisions {
                        self.unanswered
                            .insert(it.id, PendingAction::new(it, machine));
                    }
                    if machine.is_synced() && !std::mem::replace(&mut self.is_ready, true) {
                        tracing::info!(position = position.0, "ready");
                    }
                }
                Entry::Reply { to, outcome } => {
                    if let Some(pending) = self.unanswered.remove(to) {
                        pending.log_outcome(position, outcome);
                    }
                }
                Entry::Event(Event::Invalid { kind, cause }) => {
                    let cause = safe_line(cause);
                    tracing::warn!(position = position.0, "a {kind} cannot be read: {cause}");
                }
                Entry::Event(_) | Entry::Started { .. } | Entry::Trimmed(_) => {}
            }
        }
    }
}

impl PendingAction {
    fn new(Decision { key, action, .. }: &Decision<Controller>, machine: &Controller) -> Self {
        let description = match action {
            Action::CreateRun(new) => create(Kind::Run, new),
            Action::CreateBenchmarkJob(new) => create(Kind::BenchmarkJob, new),
            Action::CreateJob(new) => create(Kind::Job, new),
            Action::CreateAnalysis(new) => create(Kind::Analysis, new),
            Action::CreateProfile(new) => create(Kind::Profile, new),
            Action::CreateLock(new) => create(Kind::Lease, new),
            Action::CreateCustom(new) => create(&new.spec.kind.kind, new),
            Action::DeleteCustom(kind, it) => {
                format!("delete {} {}/{}", kind.kind, it.namespace, it.name)
            }
            Action::Mark(node, _) => format!("change the labels of node {}", node.name),
            Action::Look(look) => format!("read what is needed in {}", look.namespace),
            Action::Announce(notice) => format!("create an Event about {}", name(&notice.subject)),
            Action::Post(post) => {
                format!("tell the webhook of Run {}/{}", post.namespace, post.run)
            }
            Action::PostAlert(post) => format!("tell the webhook of alert {}", post.alert.id),
            Action::Store(request) => request.to_string(),
            Action::Query(query) => format!("query a provider of {}", query.namespace),
            Action::WriteStatus(target, _) => format!("write the status of {}", name(target)),
            Action::Stop(target, _) => format!("stop {}", name(target)),
            Action::SetFinalizers(target, _) => format!("set the finalizers of {}", name(target)),
            Action::Delete(target, _) => format!("delete {}", name(target)),
            Action::Get(target) => format!("read {}", name(target)),
            Action::Survey(survey) => format!("list Jobs and pods in {}", survey.namespace),
            Action::StartAt(pod, time) => format!("tell {} to start at {time}", name(pod)),
            Action::SaveArtifacts(it) => format!("save the artifacts of {}", it.attempt.job),
            Action::ReadOutput(request) => format!("read the output of {}", name(&request.pod)),
        };
        let success_message = match action {
            Action::WriteStatus(target, status) => describe_change(target, status, machine),
            _ => None,
        };
        let planner = machine.object(key.uid).map(Object::meta).map(|meta| {
            let kind = key.kind.to_string().to_lowercase();
            (meta.namespace.clone(), format!("{kind}/{}", meta.name))
        });
        Self {
            description,
            success_message,
            planner,
        }
    }

    fn log_outcome(self, position: Position, outcome: &Outcome) {
        let (position, (namespace, object)) = (position.0, self.planner.unzip());
        let what = self.description;
        match (outcome, self.success_message.map(safe_line)) {
            (Outcome::Refused(_, cause) | Outcome::Unknown { cause, .. }, _) => {
                let cause = safe_line(cause);
                tracing::warn!(position, namespace, object, "cannot {what}: {cause}");
            }
            (Outcome::Conflict, _) => {
                tracing::debug!(position, namespace, object, "cannot {what}: it has changed");
            }
            (Outcome::Done(_), Some(text)) => tracing::info!(position, namespace, object, "{text}"),
            _ => {}
        }
    }
}

fn create<S>(kind: impl Display, new: &New<S>) -> String {
    format!("create {kind} {}/{}", new.namespace, new.name)
}

fn name(target: &Target) -> String {
    format!("{} {}/{}", target.kind, target.namespace, target.name)
}

fn describe_change(target: &Target, status: &Status, machine: &Controller) -> Option<String> {
    let new = status.common();
    let old = machine.object(target.uid).and_then(Object::common);
    if old.is_some_and(|old| (old.phase, old.reason) == (new.phase, new.reason)) {
        return None;
    }
    let why = new.reason.map(|it| format!(" ({it}): {}", new.message));
    let why = why.unwrap_or_default();
    Some(format!("{} is {}{why}", name(target), new.phase))
}
