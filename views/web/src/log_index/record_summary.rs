//! One record as a row of the event log page, in the words that `explain` uses.

use benchfold_core::{Decision, Driver, Entry, Position, Time};
use benchfold_events::{Action, Event, Object, Uid};
use benchfold_explain::describe;
use benchfold_files::Record;
use benchfold_machine::Controller;
use itertools::Itertools;

pub(crate) struct RecordSummary {
    pub(crate) position: Position,
    /// The record's time. In a recording without times, the time that the object states, if any.
    pub(crate) at: Option<Time>,
    /// As in `Pod hello-1-x`; empty where it concerns no one object.
    pub(crate) about: String,
    pub(crate) text: String,
    pub(crate) decisions: Vec<DecisionSummary>,
}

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
        let (mut decisions, mut stated_time, mut about) = (Vec::new(), None, String::new());
        let text = match &record.entry {
            Entry::Started { .. } => "the controller started".to_owned(),
            Entry::Trimmed(it) => format!("the records before {} were trimmed", it.start),
            Entry::Event(event) => {
                about = subject(event, machine).unwrap_or_default();
                describe_event(event, machine, &mut stated_time)
            }
            Entry::Reply { to, outcome } if let Some((key, action)) = driver.unanswered(*to) => {
                about = named(key.uid);
                let answer = describe::outcome(action, outcome).unwrap_or("done".to_owned());
                format!("{} → {answer}", action_text(action))
            }
            Entry::Reply { .. } => "a reply that is no longer awaited".to_owned(),
            Entry::Planned(planned) => {
                decisions.extend(planned.iter().map(summarise));
                about.extend(decisions.first().map(|first| first.about.as_str()));
                match &decisions[..] {
                    [] => "nothing to do".to_owned(),
                    [only] => format!("decided to {}", only.text),
                    [first, more @ ..] => {
                        format!("decided to {}, and {} more", first.text, more.len())
                    }
                }
            }
        };
        Self {
            position: record.position,
            at: (!is_untimed).then_some(record.at).or(stated_time),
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

fn subject(event: &Event, machine: &Controller) -> Option<String> {
    let named = |uid: &Uid| machine.object(*uid).map(name);
    match event {
        Event::Observed(object) => Some(name(object)),
        Event::Removed { kind, uid, .. } => named(uid).or(Some(kind.to_string())),
        Event::Warned(warning) => named(&warning.subject),
        Event::Stirred(uid) | Event::Alerts(uid, _) | Event::Noted(uid, _) => named(uid),
        Event::Invalid { kind, .. } => Some(kind.to_string()),
        _ => None,
    }
}

fn describe_event(event: &Event, machine: &Controller, stated_time: &mut Option<Time>) -> String {
    match event {
        Event::Observed(object) => {
            let before = machine.object(object.meta().uid);
            let mut changes = describe::changes(before, object, false);
            let status = object.common();
            let status = status.filter(|it| before.and_then(Object::common) != Some(it));
            changes.extend(status.map(|it| describe::status(object.kind(), it)));
            *stated_time = changes.iter().filter_map(|it| it.stated_time).max();
            match changes.is_empty() {
                true => "a new version".to_owned(),
                false => changes.iter().map(|it| &it.text).join("; "),
            }
        }
        Event::Removed { .. } => "it is gone".to_owned(),
        Event::Listing(kind) => format!("a list of {} begins", kind.plural()),
        Event::Listed { kind, .. } => format!("all {} are listed", kind.plural()),
        Event::Warned(warning) => describe::warning(&warning.cause),
        Event::Stirred(_) => "what it depends on has changed".to_owned(),
        Event::Alerts(_, list) => format!("open alerts in its history: {}", list.alerts.len()),
        Event::Noted(..) => "what the trimmed records told of it".to_owned(),
        Event::Configured(it) => format!("the administrator allows {}", serde_json::json!(it)),
        Event::Invalid { cause, .. } => format!("it cannot be read: {cause}"),
        Event::Gap { cause } => format!("the recording has a gap: {cause}"),
    }
}
