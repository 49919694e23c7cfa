//! One record as a row of the event log page, in the words that `explain` uses.

use benchfold_core::{Decision, Driver, Entry, Position, Time};
use benchfold_events::{Action, Event, Object, Uid};
use benchfold_explain::describe;
use benchfold_files::Record;
use benchfold_machine::Controller;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct RecordSummary {
    /// The record's time. In a recording without times, the time that the object states, if any.
    pub(crate) at: Option<Time>,
    /// As in `Pod hello-1-x`; empty where it concerns no one object.
    pub(crate) about: String,
    pub(crate) text: String,
    pub(crate) decisions: Vec<DecisionSummary>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DecisionSummary {
    pub(crate) about: String,
    pub(crate) text: String,
    /// The record that triggered the decision, or `None` for a timer.
    pub(crate) cause: Option<Position>,
}

impl RecordSummary {
    /// `driver` must not have folded `record` yet.
    pub(super) fn new(record: &Record, driver: &Driver<Controller>, is_untimed: bool) -> Self {
        let machine = driver.machine();
        let named = |uid: Uid| machine.object(uid).map(name).unwrap_or_default();
        let summarise = |decision: &Decision<Controller>| DecisionSummary {
            about: named(decision.key.uid),
            text: action_text(&decision.action),
            cause: Some(decision.cause).filter(|cause| *cause != record.position),
        };
        let (mut decisions, mut stated_time) = (Vec::new(), None);
        let (about, text) = match &record.entry {
            Entry::Started { .. } => (String::new(), "the controller started".to_owned()),
            Entry::Trimmed(it) => {
                let text = format!("the records before {} were trimmed", it.start);
                (String::new(), text)
            }
            Entry::Event(event) => describe_event(event, machine, &mut stated_time),
            Entry::Reply { to, outcome } => match driver.unanswered(*to) {
                Some((key, action)) => {
                    let asked = action_text(action);
                    let answer = describe::outcome(action, outcome).unwrap_or("done".to_owned());
                    (named(key.uid), format!("{asked} → {answer}"))
                }
                None => (
                    String::new(),
                    "a reply that is no longer awaited".to_owned(),
                ),
            },
            Entry::Planned(planned) => {
                decisions.extend(planned.iter().map(summarise));
                let text = match &decisions[..] {
                    [] => "nothing to do".to_owned(),
                    [only] => format!("decided to {}", only.text),
                    [first, more @ ..] => {
                        format!("decided to {}, and {} more", first.text, more.len())
                    }
                };
                let about = decisions.first().map(|first| first.about.clone());
                (about.unwrap_or_default(), text)
            }
        };
        Self {
            at: if is_untimed {
                stated_time
            } else {
                Some(record.at)
            },
            about,
            text,
            decisions,
        }
    }
}

fn action_text(action: &Action) -> String {
    let text = describe::decision(action).text;
    match action {
        Action::WriteStatus(..) => format!("write the status “{text}”"),
        _ => text,
    }
}

fn name(object: &Object) -> String {
    format!("{} {}", object.kind(), object.meta().name)
}

fn describe_event(
    event: &Event,
    machine: &Controller,
    stated_time: &mut Option<Time>,
) -> (String, String) {
    let named = |uid: Uid| machine.object(uid).map(name);
    match event {
        Event::Observed(object) => {
            let before = machine.object(object.meta().uid);
            let mut changes = describe::changes(before, object, false);
            let status = object.common();
            let status = status.filter(|it| before.and_then(Object::common) != Some(it));
            changes.extend(status.map(|it| describe::status(object.kind(), it)));
            *stated_time = changes
                .iter()
                .filter_map(|description| description.stated_time)
                .max();
            let changes = Vec::from_iter(changes.into_iter().map(|description| description.text));
            match changes.is_empty() {
                true => (name(object), "a new version".to_owned()),
                false => (name(object), changes.join("; ")),
            }
        }
        Event::Removed { kind, uid, .. } => {
            let about = named(*uid).unwrap_or(kind.to_string());
            (about, "it is gone".to_owned())
        }
        Event::Listing(kind) => (String::new(), format!("a list of {} begins", kind.plural())),
        Event::Listed { kind, .. } => (String::new(), format!("all {} are listed", kind.plural())),
        Event::Warned(it) => (
            named(it.subject).unwrap_or_default(),
            describe::warning(&it.cause),
        ),
        Event::Stirred(uid) => (
            named(*uid).unwrap_or_default(),
            "what it depends on has changed".to_owned(),
        ),
        Event::Noted(uid, _) => (
            named(*uid).unwrap_or_default(),
            "what the trimmed records told of it".to_owned(),
        ),
        Event::Configured(policy) => (
            String::new(),
            format!("the administrator allows {}", serde_json::json!(policy)),
        ),
        Event::Invalid { kind, cause } => (kind.to_string(), format!("it cannot be read: {cause}")),
        Event::Gap { cause } => (String::new(), format!("the recording has a gap: {cause}")),
    }
}
