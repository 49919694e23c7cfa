//! An index of a log: it is folded once, and then gives the state at any position without a replay.

mod compressed_list;
mod record_summary;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use benchfold_core::{Entry, Position, Replay};
use benchfold_events::{Event, Kind, Object, Outcome, Phase, Time, Uid, Version};
use benchfold_files::{Header, Record};
use benchfold_machine::Controller;
use benchfold_report::history_name;

use compressed_list::CompressedList;
use record_summary::RecordSummary;
pub use state::{LogState, ObjectState};

/// Every version of Benchfold's objects in a log, and a summary of each record. [`add`](Self::add)
/// the records in order, then read the state [`at`](Self::at) any of them.
#[derive(Default)]
pub struct LogIndex {
    /// Whether the log is of local Runs, whose objects are deleted when their command ends.
    is_local: bool,
    is_untimed: bool,
    replay: Replay<Controller>,
    /// Only for objects of Benchfold's own kinds.
    histories: BTreeMap<Uid, ObjectHistory>,
    objects: CompressedList<Object>,
    summaries: CompressedList<RecordSummary>,
    positions: Vec<Position>,
    decision_records: Vec<Position>,
}

/// One object's identity, and its revisions throughout the log.
pub struct ObjectHistory {
    /// Its UID.
    pub uid: Uid,
    /// Its kind.
    pub kind: Kind,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// For a Run, the name of its Scenario. For an alert's investigation and any other object, its own name.
    pub scenario: String,
    pub(crate) created: Time,
    owner: Option<Uid>,
    revisions: Vec<Revision>,
}

/// An object's state from one record until its next revision.
#[derive(Clone, Copy)]
struct Revision {
    since: Position,
    version: Version,
    /// Its index in [`LogIndex::objects`].
    number: usize,
    phase: Phase,
    is_deleted: bool,
}

impl LogIndex {
    pub(crate) fn from_header(header: &Header) -> Self {
        Self {
            is_local: header.world == "local",
            is_untimed: header.untimed,
            ..Self::default()
        }
    }

    pub(crate) fn end(&self) -> Position {
        self.replay.driver().end()
    }

    /// Folds the log's next record.
    pub fn add(&mut self, record: &Record) {
        let summary = RecordSummary::new(record, self.replay.driver(), self.is_untimed);
        self.summaries.push(&summary);
        self.positions.push(record.position);
        let touched = self.touched_by(record);
        self.replay.fold(record);
        for uid in touched {
            self.record_revision(uid, record.position);
        }
        if matches!(&record.entry, Entry::Planned(decisions) if !decisions.is_empty()) {
            self.decision_records.push(record.position);
        }
    }

    /// The objects that `record` may change. The machine decides whether it does.
    fn touched_by(&self, record: &Record) -> Vec<Uid> {
        let alive = |kind: Option<Kind>| {
            let all = self.histories.values();
            let all =
                all.filter(|it| kind.is_none_or(|kind| kind == it.kind) && it.live().is_some());
            all.map(|it| it.uid).collect()
        };
        match &record.entry {
            Entry::Event(Event::Observed(object)) => vec![object.meta().uid],
            Entry::Event(Event::Removed { uid, .. }) => vec![*uid],
            Entry::Event(Event::Listed { kind, .. }) => alive(Some(*kind)),
            Entry::Trimmed(_) => alive(None),
            Entry::Reply { to, outcome } => {
                let asked = self.replay.driver().unanswered(*to);
                let target = asked.and_then(|(_, action)| Some(action.target()?.uid));
                let given = match outcome {
                    Outcome::Done(object) | Outcome::Exists(object) => Some(object.meta().uid),
                    _ => None,
                };
                target.into_iter().chain(given).collect()
            }
            _ => Vec::new(),
        }
    }

    fn record_revision(&mut self, uid: Uid, since: Position) {
        let last = self.histories.get(&uid).and_then(ObjectHistory::live);
        let object = self.replay.driver().machine().object(uid);
        let Some(object) = object.filter(|it| it.kind().is_ours()) else {
            if let Some((history, last)) = self.histories.get_mut(&uid).zip(last) {
                history.revisions.push(Revision {
                    since,
                    is_deleted: true,
                    ..last
                });
            }
            return;
        };
        let meta = object.meta();
        if last.is_none_or(|last| last.version != meta.version) {
            let history = self.histories.entry(uid);
            let history = history.or_insert_with(|| ObjectHistory::new(object));
            history.revisions.push(Revision {
                since,
                version: meta.version,
                number: self.objects.push(object),
                phase: object.common().map(|it| it.phase).unwrap_or_default(),
                is_deleted: false,
            });
        }
    }
}

impl ObjectHistory {
    fn new(object: &Object) -> Self {
        let (kind, meta) = (object.kind(), object.meta());
        Self {
            uid: meta.uid,
            kind,
            namespace: meta.namespace.clone(),
            name: meta.name.clone(),
            scenario: match object {
                Object::Run(run) => history_name(run).to_owned(),
                _ => meta.name.clone(),
            },
            created: meta.created,
            owner: meta.owner.as_ref().map(|owner| owner.uid),
            revisions: Vec::new(),
        }
    }

    fn live(&self) -> Option<Revision> {
        self.revisions.last().copied().filter(|it| !it.is_deleted)
    }

    /// The first and the last record that changed it.
    pub(crate) fn span(&self) -> Option<(Position, Position)> {
        let last = self.revisions.iter().rfind(|it| !it.is_deleted)?;
        Some((self.revisions.first()?.since, last.since))
    }
}
