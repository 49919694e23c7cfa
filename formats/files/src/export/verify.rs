//! Verifies a history that was redacted, or filtered to one Run.

use benchfold_core::{Decision, Divergence, Entry, Replay};
use benchfold_events::Action;
use benchfold_machine::Controller;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{HIDDEN_CATEGORIES, run_filter};
use crate::redact::HIDDEN;
use crate::{Header, Record};

/// [`Replay::verify`] for the history that `header` describes. What the history leaves out is left
/// out of the replayed decisions too.
pub fn verify(
    replay: &mut Replay<Controller>,
    record: &Record,
    header: &Header,
) -> Result<(), Box<Divergence<Controller>>> {
    let (Entry::Planned(recorded), false) = (&record.entry, header.is_complete()) else {
        return replay.verify(record);
    };
    let is_hidden = !header.hidden.is_empty();
    // The first release redacted each decision separately, and so hid more than a replay does.
    let is_legacy = is_hidden && header.hidden.len() < HIDDEN_CATEGORIES.split(' ').count();
    replay.verify_with(record, |machine, decision| {
        if let Some(run) = &header.run {
            let object = machine.object(decision.key.uid);
            object.filter(|it| run_filter::belongs_to_run(it, run))?;
        }
        if is_hidden && depends_on_redacted_text(machine, &decision) {
            return None;
        }
        // Omitted decisions shift the ids, so take the id of the matching recorded decision.
        let mut own = recorded.iter().filter(|it| it.key == decision.key);
        let matching = own.find(|it| {
            it.action == decision.action
                || is_legacy && equal_except_redacted(&json!(it.action), &json!(decision.action))
        });
        Some(matching.cloned().unwrap_or(decision))
    })
}

/// Whether `decision` is a write that changes only redacted text, or the read after such a write's
/// conflict. A replay cannot know whether that text had changed.
fn depends_on_redacted_text(machine: &Controller, decision: &Decision<Controller>) -> bool {
    let stored = machine.object(decision.key.uid).and_then(|it| it.status());
    let mut stored = stored.map(|it| it.to_manifest()).unwrap_or_default();
    match &decision.action {
        Action::Get(it) => it.uid == decision.key.uid && stored.to_string().contains(HIDDEN),
        Action::WriteStatus(_, status) if stored.is_object() => {
            let mut planned = status.to_manifest();
            (stored["updateTime"], planned["updateTime"]) = (HIDDEN.into(), HIDDEN.into());
            // Either may have hidden a message that the other shows.
            equal_except_redacted(&stored, &planned) || equal_except_redacted(&planned, &stored)
        }
        _ => false,
    }
}

/// Whether the values are equal wherever `hidden` has no redacted text.
fn equal_except_redacted(hidden: &Value, other: &Value) -> bool {
    match (hidden, other) {
        (Value::String(text), _) if text.contains(HIDDEN) => true,
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal_except_redacted(a, b))
        }
        (Value::Object(a), Value::Object(b)) => (a.keys().merge(b.keys()).dedup())
            .all(|name| equal_except_redacted(&hidden[name], &other[name])),
        _ => hidden == other,
    }
}
