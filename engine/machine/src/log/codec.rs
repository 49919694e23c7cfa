//! Format 2 of stored records, which leaves out what an earlier record of the segment has said.
//!
//! Most records repeat an object: a status write names it, and the reply holds it whole again, with
//! that status. So the first version of an object takes a numbered slot, and later records give the
//! slot and what has changed. A record of format 1 is one that uses no slot.

use std::borrow::Cow;
use std::collections::BTreeMap;

use benchfold_core::{ActionId, Codec, Decision, Entry, Position, Record, Trimmed};
use benchfold_events::{
    Action, Condition, ConditionKind, ConditionStatus, Event, Job, Meta, Object, Outcome, Pod,
    Status, Time, Uid, Version,
};
use serde::de::Error;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::Recorded;
use crate::state::Key;

/// Slots are taken in turn, so a new object replaces the one that came this many before it.
const SLOT_COUNT: u16 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
struct SlotId(u16);

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct StoredRecord<'a, M: Recorded> {
    position: Position,
    /// Absent if it is that of the record before.
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<Time>,
    entry: StoredEntry<'a, M>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "", rename_all = "camelCase")]
enum StoredEntry<'a, M: Recorded> {
    Started {
        format: u32,
        logic: u32,
    },
    Trimmed(Box<Trimmed<M>>),
    Event(Cow<'a, Event>),
    Reply {
        to: ActionId,
        outcome: Cow<'a, Outcome>,
    },
    Planned(Vec<Decision<M>>),
    // Format 1 has only the variants above.
    Observed(StoredObject<'a>),
    Done(ActionId, StoredObject<'a>),
    Removed(SlotId, Version),
    Decided(Vec<StoredDecision<'a, M>>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum StoredObject<'a> {
    Whole(SlotId, Cow<'a, Object>),
    Changed(SlotId, Delta),
}

/// What makes the next version of an object from the one in its slot.
#[derive(Clone, Serialize, Deserialize)]
struct Delta {
    version: Version,
    #[serde(skip_serializing_if = "Option::is_none")]
    finalizers: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<NewState>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum NewState {
    /// The status of the last decision to write one.
    Written,
    /// All but its metadata.
    Job(Box<Job>),
    Pod(Box<Pod>),
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "", rename_all = "camelCase")]
enum StoredDecision<'a, M: Recorded> {
    Whole(Cow<'a, Decision<M>>),
    /// An object's plan writes its status, to the version in its slot.
    WriteStatus {
        id: ActionId,
        cause: Position,
        slot: SlotId,
        status: Status,
        conditions: Vec<StoredCondition>,
    },
}

/// The fields of a [`Condition`], in order. Its message is `None` if it is that of the status.
type StoredCondition = (
    ConditionKind,
    ConditionStatus,
    SmolStr,
    Option<SmolStr>,
    u64,
    Time,
);

#[derive(Debug)]
struct Slot {
    object: Object,
    written: Option<Status>,
}

#[derive(Debug, Default)]
pub(crate) struct DeltaCodec {
    last_time: Option<Time>,
    slots: Vec<Option<Slot>>,
    /// Only encoding uses this and the next.
    slot_of: BTreeMap<Uid, SlotId>,
    next_slot: u16,
}

impl<M: Recorded> Codec<M> for DeltaCodec {
    fn encode(&mut self, record: &Record<M>) -> serde_json::Result<Vec<u8>> {
        let entry = match &record.entry {
            &Entry::Started { format, logic } => StoredEntry::Started { format, logic },
            Entry::Trimmed(trimmed) => StoredEntry::Trimmed(trimmed.clone()),
            Entry::Event(Event::Observed(it)) => StoredEntry::Observed(self.store(it)),
            Entry::Event(Event::Removed { kind, uid, version })
                if let Some(id) = self.slot_of.remove(uid)
                    && self
                        .entry(id)
                        .take()
                        .is_some_and(|it| it.object.kind() == *kind) =>
            {
                StoredEntry::Removed(id, *version)
            }
            Entry::Event(event) => StoredEntry::Event(Cow::Borrowed(event)),
            Entry::Reply { to, outcome } => match outcome {
                Outcome::Done(object) => StoredEntry::Done(*to, self.store(object)),
                _ => StoredEntry::Reply {
                    to: *to,
                    outcome: Cow::Borrowed(outcome),
                },
            },
            Entry::Planned(all) => {
                StoredEntry::Decided(all.iter().map(|it| self.store_decision(it)).collect())
            }
        };
        serde_json::to_vec(&StoredRecord {
            position: record.position,
            at: (self.last_time.replace(record.at) != Some(record.at)).then_some(record.at),
            entry,
        })
    }

    fn decode(&mut self, json: &str) -> serde_json::Result<Record<M>> {
        let stored: StoredRecord<M> = serde_json::from_str(json)?;
        self.last_time = stored.at.or(self.last_time);
        let missing = || Error::custom("it refers to a record that is not before it");
        let (at, entry) =
            (self.last_time.zip(self.restore_entry(stored.entry))).ok_or_else(missing)?;
        Ok(Record {
            position: stored.position,
            at,
            entry,
        })
    }
}

impl DeltaCodec {
    fn entry(&mut self, id: SlotId) -> &mut Option<Slot> {
        let index = usize::from(id.0);
        if self.slots.len() <= index {
            self.slots.resize_with(index + 1, || None);
        }
        &mut self.slots[index]
    }

    fn fill(&mut self, id: SlotId, object: &Object) -> Option<Slot> {
        let (object, written) = (object.clone(), None);
        self.entry(id).replace(Slot { object, written })
    }

    fn store<'a>(&mut self, object: &'a Object) -> StoredObject<'a> {
        let uid = object.meta().uid;
        let known = self.slot_of.get(&uid).copied();
        if let Some(id) = known
            && let Some(slot) = self.entry(id)
        {
            // Applying it as a reader will shows whether it says all that has changed.
            let delta = slot.delta_to(object);
            if slot.apply(delta.clone()) == Some(object) {
                return StoredObject::Changed(id, delta);
            }
        }
        let id = known.unwrap_or_else(|| {
            self.next_slot = (self.next_slot + 1) % SLOT_COUNT;
            SlotId(self.next_slot)
        });
        if let Some(replaced) = self.fill(id, object) {
            self.slot_of.remove(&replaced.object.meta().uid);
        }
        self.slot_of.insert(uid, id);
        StoredObject::Whole(id, Cow::Borrowed(object))
    }

    fn store_decision<'a, M: Recorded>(
        &mut self,
        decision: &'a Decision<M>,
    ) -> StoredDecision<'a, M> {
        if let Action::WriteStatus(target, status) = &decision.action
            && (decision.key.kind, decision.key.uid) == (target.kind, target.uid)
            && let Some(&id) = self.slot_of.get(&target.uid)
            && let Some(slot) = self.entry(id)
            && slot.object.meta().target(slot.object.kind()) == *target
        {
            let mut status = slot.written.insert(status.clone()).clone();
            let common = status.common_mut();
            let store = |it: Condition| {
                let Condition {
                    kind,
                    status,
                    reason,
                    message,
                    observed_generation,
                    last_transition_time,
                } = it;
                let message = Some(message).filter(|it| *it != common.message);
                (
                    kind,
                    status,
                    reason,
                    message,
                    observed_generation,
                    last_transition_time,
                )
            };
            return StoredDecision::WriteStatus {
                id: decision.id,
                cause: decision.cause,
                slot: id,
                conditions: common.conditions.drain(..).map(store).collect(),
                status,
            };
        }
        StoredDecision::Whole(Cow::Borrowed(decision))
    }

    fn restore_entry<M: Recorded>(&mut self, entry: StoredEntry<M>) -> Option<Entry<M>> {
        Some(match entry {
            StoredEntry::Started { format, logic } => Entry::Started { format, logic },
            StoredEntry::Trimmed(trimmed) => Entry::Trimmed(trimmed),
            StoredEntry::Event(event) => Entry::Event(event.into_owned()),
            StoredEntry::Reply { to, outcome } => Entry::Reply {
                to,
                outcome: outcome.into_owned(),
            },
            StoredEntry::Planned(decisions) => Entry::Planned(decisions),
            StoredEntry::Observed(object) => Entry::Event(Event::Observed(self.restore(object)?)),
            StoredEntry::Done(to, object) => Entry::Reply {
                to,
                outcome: Outcome::Done(self.restore(object)?),
            },
            StoredEntry::Removed(id, version) => {
                let object = self.entry(id).take()?.object;
                let (kind, uid) = (object.kind(), object.meta().uid);
                Entry::Event(Event::Removed { kind, uid, version })
            }
            StoredEntry::Decided(all) => {
                let decisions = all.into_iter().map(|it| self.restore_decision(it));
                Entry::Planned(decisions.collect::<Option<_>>()?)
            }
        })
    }

    fn restore(&mut self, object: StoredObject) -> Option<Object> {
        match object {
            StoredObject::Whole(id, object) => {
                self.fill(id, &object);
                Some(object.into_owned())
            }
            StoredObject::Changed(id, delta) => self.entry(id).as_mut()?.apply(delta).cloned(),
        }
    }

    fn restore_decision<M: Recorded>(
        &mut self,
        decision: StoredDecision<M>,
    ) -> Option<Decision<M>> {
        let (id, cause, slot, mut status, conditions) = match decision {
            StoredDecision::Whole(decision) => return Some(decision.into_owned()),
            StoredDecision::WriteStatus {
                id,
                cause,
                slot,
                status,
                conditions,
            } => (id, cause, slot, status, conditions),
        };
        let common = status.common_mut();
        let restore = |it: StoredCondition| Condition {
            kind: it.0,
            status: it.1,
            reason: it.2,
            message: it.3.unwrap_or_else(|| SmolStr::new(&common.message)),
            observed_generation: it.4,
            last_transition_time: it.5,
        };
        common.conditions = conditions.into_iter().map(restore).collect();
        let slot = self.entry(slot).as_mut()?;
        slot.written = Some(status.clone());
        let (kind, meta) = (slot.object.kind(), slot.object.meta());
        Some(Decision {
            id,
            key: Key {
                kind,
                uid: meta.uid,
            },
            cause,
            action: Action::WriteStatus(meta.target(kind), status),
        })
    }
}

impl Slot {
    fn delta_to(&self, object: &Object) -> Delta {
        let (new, meta) = (object.meta(), Meta::default());
        let state = match object {
            Object::Job(job) => Some(NewState::Job(Box::new(Job {
                meta,
                ..*job.clone()
            }))),
            Object::Pod(pod) => Some(NewState::Pod(Box::new(Pod {
                meta,
                ..*pod.clone()
            }))),
            _ => (self.written.is_some() && self.written == object.status())
                .then_some(NewState::Written),
        };
        let is_changed = new.finalizers != self.object.meta().finalizers;
        Delta {
            version: new.version,
            finalizers: is_changed.then(|| new.finalizers.clone()),
            state,
        }
    }

    fn apply(&mut self, delta: Delta) -> Option<&Object> {
        let mut meta = std::mem::take(self.object.meta_mut());
        match delta.state {
            Some(NewState::Written) => self.object.set_status(self.written.take()?),
            Some(NewState::Job(job)) => self.object = Object::Job(job),
            Some(NewState::Pod(pod)) => self.object = Object::Pod(pod),
            None => {}
        }
        meta.version = delta.version;
        meta.finalizers = delta.finalizers.unwrap_or(meta.finalizers);
        *self.object.meta_mut() = meta;
        Some(&self.object)
    }
}
