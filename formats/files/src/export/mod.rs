//! Exports a history, redacted or filtered to one Run, so that it can still be verified.

mod run_filter;
mod verify;

use std::collections::BTreeMap;

use benchfold_core::{Decision, Entry, Machine, Position, Replay};
use benchfold_events::{Action, Event};
use benchfold_machine::Controller;
use serde_json::json;

use crate::redact::{Redactor, skeleton};
use crate::{Header, Record};
use run_filter::{RunFilter, RunFinder};
pub use verify::verify;

/// The categories that the header lists as hidden. The first release knew only the first five.
const HIDDEN_CATEGORIES: &str =
    "env credentials parameters annotations output templates queries messages";

/// What an export leaves out.
#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    /// Whether to redact all text that a replay can do without.
    pub redact: bool,
    /// The one Run to keep, as `NAME` or `NAMESPACE/NAME`.
    pub run: Option<String>,
}

/// The first pass of an export. It finds the Run to keep, and collects the parameters' names.
pub struct ExportBuilder {
    export: Export,
    finder: Option<RunFinder>,
}

/// The second pass of an export, which converts each record.
pub struct Export {
    header: Header,
    source: Header,
    redactor: Option<Redactor>,
    filter: Option<RunFilter>,
    original: Replay<Controller>,
    exported: Replay<Controller>,
    first_unverifiable: Option<Position>,
}

impl ExportBuilder {
    /// Begins the export of the history that `source` describes.
    pub fn new(source: &Header, options: ExportOptions) -> Self {
        let mut header = source.clone();
        header.end = None;
        if options.redact {
            header.hidden = HIDDEN_CATEGORIES.split(' ').map(str::to_owned).collect();
        }
        let export = Export {
            header,
            source: source.clone(),
            redactor: options.redact.then(Redactor::default),
            filter: None,
            original: Replay::default(),
            exported: Replay::default(),
            first_unverifiable: None,
        };
        let finder = options.run.map(RunFinder::new);
        Self { export, finder }
    }

    /// Takes the next record.
    pub fn read(&mut self, record: &Record) {
        self.export.prepare(record);
        self.finder.iter_mut().for_each(|it| it.read(record));
    }

    /// Ends the first pass. Fails if a Run was named, unless exactly one has that name.
    pub fn finish(mut self) -> Result<Export, String> {
        if let Some(filter) = self.finder.map(RunFinder::finish).transpose()? {
            self.export.header.run = Some(filter.run.clone());
            self.export.filter = Some(filter);
        }
        Ok(self.export)
    }
}

impl Export {
    /// The header to write.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Collects the names in a record that arrived after the first pass, as when following a log.
    pub fn prepare(&mut self, record: &Record) {
        if let Some(redactor) = &mut self.redactor {
            redactor.collect_names(&record.entry);
        }
    }

    /// The record to write for `record`, if any. A divergence in the log remains one in the export.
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
                        .map(|it| it.triggers_fingerprint(*uid, notes.stirs))
                && *doubt == original
            {
                *doubt = redacted;
            }
            let divergent = divergence.and_then(|it| it.recorded);
            kept = redact_record(redactor, kept, machine, divergent.as_ref())
                .ok_or_else(|| format!("cannot hide the values in record {position}"))?;
        }
        if verify(&mut self.exported, &kept, &self.header).is_err() && source_verified {
            self.first_unverifiable.get_or_insert(position);
        }
        Ok(Some(kept))
    }

    /// The first record that verifies in the source, and not in the export.
    pub fn first_unverifiable(&self) -> Option<Position> {
        self.first_unverifiable
    }
}

/// Redacts one record. `machine` has folded only redacted records, so its plans hold no secret.
/// Where it plans the recorded action, its version is exported, which keeps messages readable. The
/// `divergent` decision is only redacted, so that it still diverges.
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
            // The machine plans no write that changes only redacted text, so use the stored status.
            let stored = machine.object(target.uid).and_then(|it| it.status());
            let stored = stored.map(|it| Action::WriteStatus(target.clone(), it));
            let redacted = (planned.clone()).or(stored.filter(|it| Some(skeleton(it)) == wanted));
            redactor.learn_messages(&json!(original), &json!(redacted));
        }
        decision.action = planned.or_else(|| redactor.redact_action(original))?;
    }
    Some(record)
}
