//! Exports: a history, less what is secret or beside the point, that can still be verified.

mod run_filter;
mod verify;

use std::collections::BTreeMap;

use benchfold_core::{Decision, Entry, Machine, Position, Replay};
use benchfold_events::{Action, Event};
use benchfold_machine::Controller;
use serde_json::json;

use crate::redact::{Redactor, skeleton};
use crate::{Header, Record};
use run_filter::RunFilter;
pub use verify::verify;

/// What the header says is hidden. The first release knew only the first five.
const HIDDEN_CATEGORIES: [&str; 8] = [
    "env",
    "credentials",
    "parameters",
    "annotations",
    "output",
    "templates",
    "queries",
    "messages",
];

/// What an export leaves out.
#[derive(Clone, Debug, Default)]
pub struct Omissions {
    /// Whether to hide all text that a replay can do without.
    pub hide: bool,
    /// The one Run to keep, as `NAME` or `NAMESPACE/NAME`.
    pub run: Option<String>,
}

/// The first of an export's two readings. It finds the Run to keep, and the parameters' names.
pub struct Preparation {
    source: Header,
    redactor: Option<Redactor>,
    finder: Option<run_filter::RunFinder>,
}

/// The second reading. It gives the records to write.
pub struct Export {
    header: Header,
    source: Header,
    redactor: Option<Redactor>,
    filter: Option<RunFilter>,
    original: Replay<Controller>,
    exported: Replay<Controller>,
    spoiled_at: Option<Position>,
}

impl Preparation {
    /// Begins the export of the history that `source` describes.
    pub fn new(source: &Header, omissions: Omissions) -> Self {
        Self {
            source: source.clone(),
            redactor: omissions.hide.then(Redactor::default),
            finder: omissions.run.map(run_filter::RunFinder::new),
        }
    }

    /// Takes the next record.
    pub fn read(&mut self, record: &Record) {
        self.redactor
            .iter_mut()
            .for_each(|it| it.collect_names(&record.entry));
        self.finder.iter_mut().for_each(|it| it.read(record));
    }

    /// Fails unless just one Run has the wanted name.
    pub fn finish(self) -> Result<Export, String> {
        let filter = self.finder.map(run_filter::RunFinder::finish).transpose()?;
        let mut header = self.source.clone();
        header.end = None;
        header.run = filter.as_ref().map(|it| it.run.clone()).or(header.run);
        if self.redactor.is_some() {
            header.hidden = HIDDEN_CATEGORIES.map(str::to_owned).into();
        }
        Ok(Export {
            header,
            source: self.source,
            redactor: self.redactor,
            filter,
            original: Replay::default(),
            exported: Replay::default(),
            spoiled_at: None,
        })
    }
}

impl Export {
    /// The header to write.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Reads a record that came after the preparation.
    pub fn prepare(&mut self, record: &Record) {
        self.redactor
            .iter_mut()
            .for_each(|it| it.collect_names(&record.entry));
    }

    /// What to write for the next record, if anything. A divergence in the log is one in its export.
    pub fn convert(&mut self, record: Record) -> Result<Option<Record>, String> {
        if self.redactor.is_none() && self.filter.is_none() {
            return Ok(Some(record));
        }
        let position = record.position;
        let kept = match &mut self.filter {
            Some(filter) => filter.keep(&record, self.original.driver(), self.exported.driver()),
            None => Some(record.clone()),
        };
        let divergence = verify(&mut self.original, &record, &self.source).err();
        let source_verified = divergence.is_none();
        let Some(mut kept) = kept else {
            return Ok(None);
        };
        if let Some(redactor) = &mut self.redactor {
            let machine = self.exported.driver().machine();
            if let Entry::Event(Event::Noted(uid, notes)) = &mut kept.entry
                && let Some((doubt, _)) = &mut notes.seen
                && let [Some(original), Some(redacted)] =
                    [self.original.driver().machine(), machine]
                        .map(|it| it.doubt_of_triggers(*uid, notes.stirs))
                && *doubt == original
            {
                *doubt = redacted;
            }
            let divergent = divergence.and_then(|it| it.recorded);
            kept = redact_record(redactor, kept, machine, divergent.as_ref())
                .ok_or_else(|| format!("cannot hide the values in record {position}"))?;
        }
        if verify(&mut self.exported, &kept, &self.header).is_err() && source_verified {
            self.spoiled_at.get_or_insert(position);
        }
        Ok(Some(kept))
    }

    /// The first record that verifies in the source, and not in the export.
    pub fn spoiled_at(&self) -> Option<Position> {
        self.spoiled_at
    }
}

/// `machine` has folded the hidden records before this one, so what it plans holds no secret. Where
/// it plans what was recorded, its words are taken, and messages can still be read. The `divergent`
/// decision is only hidden, so that it stays wrong.
fn redact_record(
    redactor: &mut Redactor,
    mut record: Record,
    machine: &Controller,
    divergent: Option<&Decision<Controller>>,
) -> Option<Record> {
    let Entry::Planned(decisions) = &mut record.entry else {
        let entry = redactor.redact(record.entry)?;
        return Some(Record { entry, ..record });
    };
    let mut plans = BTreeMap::new();
    for decision in decisions {
        let (key, original) = (decision.key, &decision.action);
        let plan: &mut Vec<_> = plans.entry(key).or_insert_with(|| {
            let actions = machine.plan(record.at, &key).actions.into_iter();
            actions.map(|it| (skeleton(&it), it)).collect()
        });
        let wanted = (divergent != Some(decision)).then(|| skeleton(original));
        let at = plan.iter().position(|it| Some(&it.0) == wanted.as_ref());
        let planned = at.map(|at| plan.remove(at).1);
        if let Action::WriteStatus(target, _) = original {
            // A write that changes only hidden words is not planned, and says what is stored.
            let stored = machine.object(target.uid).and_then(|it| it.status());
            let stored = stored.map(|it| Action::WriteStatus(target.clone(), it));
            let redacted = (planned.clone()).or(stored.filter(|it| Some(skeleton(it)) == wanted));
            redactor.learn_messages(&json!(original), &json!(redacted));
        }
        decision.action = planned.or_else(|| redactor.redact_action(original))?;
    }
    Some(record)
}
