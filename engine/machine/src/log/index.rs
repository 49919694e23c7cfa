//! The index of a segment: which objects its records mention, and how it leaves Benchfold's own.
//!
//! It is made from the records alone, so a reader can make it for a segment that has none.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_core::{Entry, Indexer, Position, Record};
use benchfold_events::{Event, Kind, Object, Outcome, Phase, Time, Uid, Version};
use serde::{Deserialize, Serialize};

use super::Recorded;
use crate::inspect::owner_of_pod;

/// Raised when the parts change their form or meaning. A reader ignores those of another version.
const VERSION: u8 = 1;

/// The parts of a stored index, in order.
#[derive(Clone, Copy)]
pub enum IndexPart {
    /// A [`SegmentSummary`].
    Summary,
    /// A JSON list of [`ObjectSummary`].
    Objects,
    /// A line for each of those: the object itself if it is a Scenario or a Run, and else nothing.
    Manifests,
}

/// A hash of something that a record mentions. A collision only makes a reader look in vain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mention(u32);

impl Mention {
    /// A start or a list, either of which may concern any object.
    pub const RELIST: Self = Self(0);

    /// An object with this UID, or one that it owns.
    pub fn of_uid(uid: Uid) -> Self {
        Self::hash(uid.0.into_bytes())
    }

    /// An object with this name, in any namespace. A Scenario's includes the Runs that copy it.
    pub fn of_name(kind: Kind, name: &str) -> Self {
        Self::hash(kind.plural().bytes().chain(name.bytes()))
    }

    /// 32-bit FNV-1a.
    fn hash(bytes: impl IntoIterator<Item = u8>) -> Self {
        let mix = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        Self(bytes.into_iter().fold(0x811c_9dc5, mix))
    }
}

/// What tells whether a segment is worth reading.
#[derive(Debug)]
pub struct SegmentSummary {
    /// The earliest and the latest time of its records, if it has any.
    pub times: Option<(Time, Time)>,
    /// Sorted.
    mentions: Vec<Mention>,
}

impl SegmentSummary {
    /// Reads a stored [`IndexPart::Summary`]: the version, a line with the times, and the hashes.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut parts = bytes.strip_prefix(&[VERSION])?.splitn(2, |it| *it == b'\n');
        let times = serde_json::from_slice(parts.next()?).ok()?;
        let hashes = parts.next()?.as_chunks().0.iter();
        let mentions = hashes.map(|it| Mention(u32::from_be_bytes(*it))).collect();
        Some(Self { times, mentions })
    }

    /// Whether a record of the segment may mention it.
    pub fn has(&self, mention: Mention) -> bool {
        self.mentions.binary_search(&mention).is_ok()
    }
}

/// One of Benchfold's own objects, as some records leave it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ObjectSummary {
    /// Its UID.
    pub uid: Uid,
    /// Its kind.
    pub kind: Kind,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// For a Run, the name of its history. For any other object, its own name.
    pub scenario: String,
    /// When it was created.
    pub created: Time,
    /// Its last version.
    pub version: Version,
    /// Its phase at that version.
    pub phase: Phase,
    /// The first record that holds it.
    pub first: Position,
    /// The first record that holds that version.
    pub last: Position,
}

impl ObjectSummary {
    /// Of an object that the record at `position` holds.
    pub fn new(object: &Object, position: Position) -> Self {
        let meta = object.meta();
        Self {
            uid: meta.uid,
            kind: object.kind(),
            namespace: meta.namespace.clone(),
            name: meta.name.clone(),
            scenario: match object {
                Object::Run(run) => run.history_name().to_owned(),
                _ => meta.name.clone(),
            },
            created: meta.created,
            version: meta.version,
            phase: object.common().map(|it| it.phase).unwrap_or_default(),
            first: position,
            last: position,
        }
    }
}

/// An index that is being built.
#[derive(Debug, Default)]
pub struct SegmentIndex {
    times: Option<(Time, Time)>,
    mentions: BTreeSet<Mention>,
    /// Not what Runs own: that is most objects, and is found through their Run.
    objects: BTreeMap<Uid, (ObjectSummary, Option<Object>)>,
}

impl SegmentIndex {
    /// Benchfold's own objects, but for those that a Run owns. Scenarios and Runs come whole too.
    pub fn objects(&self) -> impl Iterator<Item = (&ObjectSummary, Option<&Object>)> {
        (self.objects.values()).map(|(summary, object)| (summary, object.as_ref()))
    }

    /// Its summary so far.
    pub fn summary(&self) -> SegmentSummary {
        SegmentSummary {
            times: self.times,
            mentions: self.mentions.iter().copied().collect(),
        }
    }

    /// Whether a record so far may have that mention.
    pub fn has(&self, mention: Mention) -> bool {
        self.mentions.contains(&mention)
    }

    /// The [`IndexPart::Manifests`] of its objects.
    pub fn manifests(&self) -> serde_json::Result<Vec<u8>> {
        let mut lines = Vec::new();
        for (_, object) in self.objects() {
            object
                .map(|it| serde_json::to_writer(&mut lines, it))
                .transpose()?;
            lines.push(b'\n');
        }
        Ok(lines)
    }

    /// Takes its objects out, and keeps the mentions.
    pub fn take_objects(&mut self) -> Vec<ObjectSummary> {
        std::mem::take(&mut self.objects)
            .into_values()
            .map(|it| it.0)
            .collect()
    }

    fn add_object(&mut self, object: &Object, position: Position) {
        let (kind, meta) = (object.kind(), object.meta());
        let owners = [meta.owner.as_ref().map(|it| it.uid), owner_of_pod(meta)];
        let uids = owners.into_iter().flatten().chain([meta.uid]);
        self.mentions.extend(uids.map(Mention::of_uid));
        self.mentions.insert(Mention::of_name(kind, &meta.name));
        if let Object::Run(run) = object
            && let Some(name) = run.spec.get().ok().and_then(|it| it.copy_of.as_ref())
        {
            self.mentions.insert(Mention::of_name(Kind::Scenario, name));
        }
        let known = self.objects.get(&meta.uid).map(|it| &it.0);
        if kind.is_ours()
            && meta.owned_by(Kind::Run).is_none()
            && known.is_none_or(|it| it.version < meta.version)
        {
            let mut summary = ObjectSummary::new(object, position);
            summary.first = known.map_or(position, |it| it.first);
            let whole = matches!(kind, Kind::Scenario | Kind::Run).then(|| object.clone());
            self.objects.insert(meta.uid, (summary, whole));
        }
    }
}

impl<M: Recorded> Indexer<M> for SegmentIndex {
    fn add(&mut self, record: &Record<M>) {
        let (earliest, latest) = self.times.unwrap_or((record.at, record.at));
        self.times = Some((earliest.min(record.at), latest.max(record.at)));
        let mut mention = |uid| self.mentions.insert(Mention::of_uid(uid));
        match &record.entry {
            Entry::Event(Event::Observed(object))
            | Entry::Reply {
                outcome: Outcome::Done(object) | Outcome::Exists(object),
                ..
            } => self.add_object(object, record.position),
            Entry::Event(Event::Removed { uid, .. }) => _ = mention(*uid),
            Entry::Event(Event::Warned(warning)) => _ = mention(warning.subject),
            Entry::Started { .. } | Entry::Trimmed(_) | Entry::Event(Event::Listed { .. }) => {
                self.mentions.insert(Mention::RELIST);
            }
            Entry::Planned(decisions) => {
                for it in decisions {
                    mention(it.key.uid);
                    it.action.target().map(|target| mention(target.uid));
                }
            }
            Entry::Event(_) | Entry::Reply { .. } => {}
        }
    }

    fn parts(&self) -> serde_json::Result<Vec<Vec<u8>>> {
        let mut summary = vec![VERSION];
        serde_json::to_writer(&mut summary, &self.times)?;
        summary.push(b'\n');
        summary.extend(self.mentions.iter().flat_map(|it| it.0.to_be_bytes()));
        let objects = serde_json::to_vec(&Vec::from_iter(self.objects().map(|it| it.0)))?;
        Ok(vec![summary, objects, self.manifests()?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Logs hold these. If they change, so must [`VERSION`].
    #[test]
    fn a_stored_summary_is_read_by_the_same_hashes() {
        let mut hashes: [u32; 2] = [0x982b_a4ae, 0x3607_79f5];
        hashes.sort();
        let stored = [
            &b"\x01null\n"[..],
            hashes.map(u32::to_be_bytes).as_flattened(),
        ]
        .concat();
        let summary = SegmentSummary::decode(&stored).unwrap();
        assert!(
            summary.has(Mention::of_name(Kind::Run, "a")) && summary.has(Mention::of_uid(Uid::MAX))
        );
        assert!(!summary.has(Mention::of_name(Kind::Scenario, "a")));
        assert!(SegmentSummary::decode(b"\x02null\n").is_none());
    }
}
