//! Exports: a history, less what is secret or beside the point, that can still be verified.

mod run_filter;
mod verify;

use std::collections::BTreeMap;

use benchfold_core::{Decision, Entry, Machine, Position, Replay};
use benchfold_events::{Action, Event};
use benchfold_machine::Controller;
use serde_json::json;

use crate::redact::{Hider, outline};
use crate::{Header, Record};
use run_filter::Cut;
pub use verify::verify;

/// What the header says is hidden. The first release knew only the first five.
const KINDS: [&str; 8] = [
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
    hider: Option<Hider>,
    search: Option<run_filter::Search>,
}

/// The second reading. It gives the records to write.
pub struct Export {
    header: Header,
    source: Header,
    hider: Option<Hider>,
    cut: Option<Cut>,
    original: Replay<Controller>,
    exported: Replay<Controller>,
    spoiled_at: Option<Position>,
}

impl Preparation {
    /// Begins the export of the history that `source` describes.
    pub fn new(source: &Header, omissions: Omissions) -> Self {
        Self {
            source: source.clone(),
            hider: omissions.hide.then(Hider::default),
            search: omissions.run.map(run_filter::Search::new),
        }
    }

    /// Takes the next record.
    pub fn read(&mut self, record: &Record) {
        self.hider.iter_mut().for_each(|it| it.read(&record.entry));
        self.search.iter_mut().for_each(|it| it.read(record));
    }

    /// Fails unless just one Run has the wanted name.
    pub fn finish(self) -> Result<Export, String> {
        let cut = self.search.map(run_filter::Search::finish).transpose()?;
        let mut header = self.source.clone();
        header.end = None;
        header.run = cut.as_ref().map(Cut::name).or(header.run);
        if self.hider.is_some() {
            header.hidden = KINDS.map(str::to_owned).into();
        }
        Ok(Export {
            header,
            source: self.source,
            hider: self.hider,
            cut,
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
        self.hider.iter_mut().for_each(|it| it.read(&record.entry));
    }

    /// What to write for the next record, if anything. A divergence in the log is one in its export.
    pub fn convert(&mut self, record: Record) -> Result<Option<Record>, String> {
        if self.hider.is_none() && self.cut.is_none() {
            return Ok(Some(record));
        }
        let position = record.position;
        let kept = match &mut self.cut {
            Some(cut) => cut.keep(&record, self.original.driver(), self.exported.driver()),
            None => Some(record.clone()),
        };
        let divergence = verify(&mut self.original, &record, &self.source).err();
        let was_sound = divergence.is_none();
        let Some(mut kept) = kept else {
            return Ok(None);
        };
        if let Some(hider) = &mut self.hider {
            let machine = self.exported.driver().machine();
            if let Entry::Event(Event::Noted(uid, notes)) = &mut kept.entry
                && let Some((doubt, _)) = &mut notes.seen
                && let [Some(real), Some(shown)] = [self.original.driver().machine(), machine]
                    .map(|it| it.doubt_of_triggers(*uid, notes.stirs))
                && *doubt == real
            {
                *doubt = shown;
            }
            let wrong = divergence.and_then(|it| it.recorded);
            kept = hide(hider, kept, machine, wrong.as_ref())
                .ok_or_else(|| format!("cannot hide the values in record {position}"))?;
        }
        if verify(&mut self.exported, &kept, &self.header).is_err() && was_sound {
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
/// it plans what was recorded, its words are taken, and messages can still be read. The `wrong`
/// decision is only hidden, so that it stays wrong.
fn hide(
    hider: &mut Hider,
    mut record: Record,
    machine: &Controller,
    wrong: Option<&Decision<Controller>>,
) -> Option<Record> {
    let Entry::Planned(decisions) = &mut record.entry else {
        let entry = hider.hide(record.entry)?;
        return Some(Record { entry, ..record });
    };
    let mut plans = BTreeMap::new();
    for decision in decisions {
        let (key, real) = (decision.key, &decision.action);
        let plan: &mut Vec<_> = plans.entry(key).or_insert_with(|| {
            let actions = machine.plan(record.at, &key).actions.into_iter();
            actions.map(|it| (outline(&it), it)).collect()
        });
        let wanted = (wrong != Some(decision)).then(|| outline(real));
        let at = plan.iter().position(|it| Some(&it.0) == wanted.as_ref());
        let planned = at.map(|at| plan.remove(at).1);
        if let Action::WriteStatus(target, _) = real {
            // A write that changes only hidden words is not planned, and says what is stored.
            let stored = machine.object(target.uid).and_then(|it| it.status());
            let stored = stored.map(|it| Action::WriteStatus(target.clone(), it));
            let shown = (planned.clone()).or(stored.filter(|it| Some(outline(it)) == wanted));
            hider.learn(&json!(real), &json!(shown));
        }
        decision.action = planned.or_else(|| hider.hide_action(real))?;
    }
    Some(record)
}
