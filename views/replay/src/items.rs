//! The objects that a replay shows: those of our own kinds, and plain Jobs and pods.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_core::Entry;
use benchfold_events::{CommonStatus, Event, Kind, Object, Outcome, Status, Uid};
use benchfold_files::Record;
use benchfold_machine::Controller;
use benchfold_report::{Table, full_summary};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::plain_workloads::PlainWorkloads;

/// Keeps what a replay shows but the machine drops: deleted objects, and plain Jobs and pods.
#[derive(Default)]
pub struct ObjectTracker {
    /// With `--all`: objects of our kinds, as the machine last held them.
    ours: Option<BTreeMap<Uid, Object>>,
    plain: PlainWorkloads,
    kinds: BTreeSet<Kind>,
}

/// An object to show. Its manifest takes a hundred times the memory, so it is made when needed.
pub struct Item {
    pub(crate) object: Object,
    /// The status derived for a plain Job or pod.
    common: Option<CommonStatus>,
    pub(crate) deleted: bool,
    /// For a recording: the status that a controller would arrive at.
    pub(crate) planned: Option<Status>,
}

impl Item {
    pub(crate) fn manifest(&self) -> Value {
        let mut manifest = self.object.to_manifest();
        if let Some(common) = &self.common {
            manifest["status"] = json!(common);
        }
        if self.deleted {
            manifest["deleted"] = true.into();
        }
        let planned = self.planned.as_ref().map(Status::to_manifest);
        if let Some(status) = planned.filter(|it| *it != manifest["status"]) {
            manifest["recordedStatus"] = std::mem::replace(&mut manifest["status"], status);
        }
        manifest
    }

    fn common(&self) -> Option<&CommonStatus> {
        let planned = self.planned.as_ref().map(Status::common);
        planned.or(self.common.as_ref()).or(self.object.common())
    }
}

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.manifest().serialize(serializer)
    }
}

/// The object that `record` holds, from a watch or from the reply to an action.
pub fn changed_object(record: &Record) -> Option<&Object> {
    match &record.entry {
        Entry::Event(Event::Observed(object))
        | Entry::Reply {
            outcome: Outcome::Done(object) | Outcome::Exists(object),
            ..
        } => Some(object),
        _ => None,
    }
}

fn is_ours(object: &&Object) -> bool {
    object.kind().is_ours()
}

impl ObjectTracker {
    /// With `keeps_deleted`, deleted objects stay among the [items](Self::items).
    pub fn new(keeps_deleted: bool) -> Self {
        Self {
            ours: keeps_deleted.then(BTreeMap::new),
            ..Self::default()
        }
    }

    pub(crate) fn keeps_deleted(&self) -> bool {
        self.ours.is_some()
    }

    /// Adds what another has seen of the records after these. Only recordings have plain workloads,
    /// and they are read in one piece.
    pub(crate) fn followed_by(mut self, mut later: Self) -> Self {
        if let Some((earlier, later)) = self.ours.as_mut().zip(later.ours.as_mut()) {
            earlier.append(later);
        }
        Self {
            ours: self.ours,
            ..later
        }
    }

    /// The kinds that were listed, or of which an object was observed.
    pub fn kinds(&self) -> &BTreeSet<Kind> {
        &self.kinds
    }

    /// Takes in `record`. `machine` must have folded it already, since the record's own copy of an
    /// object may be stale.
    pub fn update(&mut self, record: &Record, machine: &Controller) {
        let current = match &record.entry {
            Entry::Event(Event::Removed { uid, .. }) if self.ours.is_none() => {
                return self.plain.remove(*uid, machine);
            }
            Entry::Event(Event::Listed { kind, .. }) => return self.kinds.extend([*kind]),
            _ => changed_object(record).and_then(|it| machine.object(it.meta().uid)),
        };
        let Some(current) = current else { return };
        self.kinds.insert(current.kind());
        if let Some(ours) = self.ours.as_mut().filter(|_| is_ours(&current)) {
            ours.insert(current.meta().uid, current.clone());
        }
        self.plain
            .insert(current, self.kinds.contains(&Kind::BenchmarkJob));
    }

    /// The live objects and the kept ones, sorted by namespace, kind and age.
    pub fn items(&self, machine: &Controller) -> Vec<Item> {
        let is_deleted = |object: &&Object| machine.object(object.meta().uid).is_none();
        let kept = self.ours.iter().flat_map(BTreeMap::values);
        let ours = machine.objects().filter(is_ours);
        let ours = ours.chain(kept.filter(is_deleted));
        let has_benchmark_jobs = self.kinds.contains(&Kind::BenchmarkJob);
        let plain = self.plain.statuses(machine, has_benchmark_jobs);
        let plain = plain.filter(|(object, _)| self.ours.is_some() || !is_deleted(object));
        let mut objects: Vec<_> = (ours.map(|object| (object, None)))
            .chain(plain.map(|(object, common)| (object, Some(common))))
            .collect();
        objects.sort_by_key(|(object, _)| {
            let meta = object.meta();
            // By length first, so that 9 comes before 10.
            let name = (meta.name.len(), &meta.name);
            (&meta.namespace, object.kind(), meta.created, name)
        });
        let everything: Vec<&Object> = objects.iter().map(|(object, _)| *object).collect();
        let item = |(object, common): (&Object, Option<_>)| Item {
            object: with_full_summary(object, &everything).unwrap_or_else(|| object.clone()),
            common,
            deleted: is_deleted(&object),
            planned: None,
        };
        objects.into_iter().map(item).collect()
    }
}

/// For a Run whose status was truncated: the Run with all results of its BenchmarkJobs.
fn with_full_summary(object: &Object, everything: &[&Object]) -> Option<Object> {
    let Object::Run(run) = object else {
        return None;
    };
    let jobs = everything.iter().filter_map(|object| match object {
        Object::BenchmarkJob(job) if job.meta.owned_by(Kind::Run) == Some(run.meta.uid) => {
            Some(&**job)
        }
        _ => None,
    });
    let (summary, mut whole) = (full_summary(run, jobs)?, run.clone());
    whole.status.as_mut()?.summary = summary;
    Some(Object::Run(whole))
}

/// The items as a table, with their phase, reason and message.
pub fn item_table(items: &[Item]) -> Table {
    let mut table = Table::new([
        "NAMESPACE",
        "KIND",
        "NAME",
        "DELETED",
        "PHASE",
        "REASON",
        "MESSAGE",
    ]);
    for item in items {
        let (meta, common) = (item.object.meta(), item.common());
        let reason = common.and_then(|it| it.reason);
        table.row([
            &*meta.namespace,
            &item.object.kind().to_string(),
            &meta.name,
            if item.deleted { "yes" } else { "" },
            &common.map(|it| it.phase.to_string()).unwrap_or_default(),
            &reason.map(|it| it.to_string()).unwrap_or_default(),
            common.map_or("", |it| &it.message),
        ]);
    }
    table
}
