//! Folds inputs and plans dirty keys. Production, replay and simulation all run this.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufReader, Read};

use serde::{Deserialize, Serialize};

use crate::machine::Keepsake;
use crate::{
    ActionId, Batch, Decision, Dirty, Entry, FORMAT, Input, Machine, Position, Record, Task, Time,
    Trimmed,
};

/// A machine, with its dirty keys, unanswered actions and timers.
///
/// Call [`start`](Self::start) once, then [`step`](Self::step) whenever input arrives or
/// [`next_wake`](Self::next_wake) comes. Store each step's records durably *before* dispatching its
/// tasks.
#[derive(Clone, Debug, PartialEq)]
pub struct Driver<M: Machine> {
    machine: M,
    /// The logic that made the last decisions.
    pub(crate) logic: u32,
    end: Position,
    next_id: u64,
    dirty: BTreeMap<M::Key, Position>,
    unanswered: BTreeMap<ActionId, (M::Key, M::Action)>,
    /// How many unanswered actions each key has, not counting background ones.
    busy: BTreeMap<M::Key, usize>,
    wake_times: BTreeMap<M::Key, Time>,
    wake_queue: BTreeSet<(Time, M::Key)>,
    /// The keepsakes for the next checkpoint. They are not part of the state.
    pub(crate) keepsakes: Vec<Keepsake<M>>,
}

/// The result of one batch.
#[derive(Debug)]
pub struct Step<M: Machine> {
    /// The records, which must be stored first.
    pub records: Vec<Record<M>>,
    /// The tasks, to dispatch once the records are stored.
    pub tasks: Vec<Task<M>>,
}

/// Maps are lists of pairs, since JSON's keys must be strings.
#[derive(Serialize, Deserialize)]
struct Snapshot<M, K, A> {
    logic: u32,
    end: Position,
    next_id: u64,
    dirty: Vec<(K, Position)>,
    unanswered: Vec<(ActionId, K, A)>,
    wake: Vec<(K, Time)>,
    machine: M,
}

impl<M: Machine> Default for Driver<M> {
    fn default() -> Self {
        Self {
            machine: M::default(),
            logic: M::LOGIC,
            end: Position::default(),
            next_id: 0,
            dirty: BTreeMap::new(),
            unanswered: BTreeMap::new(),
            busy: BTreeMap::new(),
            wake_times: BTreeMap::new(),
            wake_queue: BTreeSet::new(),
            keepsakes: Vec::new(),
        }
    }
}

impl<M: Machine> Driver<M> {
    /// The state so far.
    pub fn machine(&self) -> &M {
        &self.machine
    }

    /// The position of the next record.
    pub fn end(&self) -> Position {
        self.end
    }

    /// The key and action that a reply to `id` would answer.
    pub fn unanswered(&self, id: ActionId) -> Option<(&M::Key, &M::Action)> {
        self.unanswered.get(&id).map(|(key, action)| (key, action))
    }

    /// The key and action of everything that awaits a reply.
    pub fn all_unanswered(&self) -> impl Iterator<Item = &(M::Key, M::Action)> {
        self.unanswered.values()
    }

    /// Whether every action has been answered.
    pub fn is_idle(&self) -> bool {
        self.unanswered.is_empty()
    }

    /// When a step is due even without input.
    pub fn next_wake(&self) -> Option<Time> {
        self.wake_queue.first().map(|(time, _)| *time)
    }

    /// Records that a new process has started, and plans what the machine's restart marks.
    pub fn start(&mut self, now: Time) -> Step<M> {
        let started = Entry::Started {
            format: FORMAT,
            logic: M::LOGIC,
        };
        let records = vec![self.record(now, started)];
        self.finish_batch(now, records)
    }

    /// Folds a batch in, and plans the keys that it marked. A batch that changes nothing and has no
    /// due timer gives no records.
    pub fn step(&mut self, Batch { now, inputs }: Batch<M>) -> Step<M> {
        let mut records = Vec::with_capacity(inputs.len() + 1);
        for input in inputs {
            let entry = match input {
                Input::Event(event) if self.machine.is_news(&event) => Entry::Event(event),
                Input::Reply(to, outcome) if self.unanswered.contains_key(&to) => {
                    Entry::Reply { to, outcome }
                }
                _ => continue,
            };
            records.push(self.record(now, entry));
        }
        if records.is_empty() && self.next_wake().is_none_or(|time| time > now) {
            let tasks = Vec::new();
            return Step { records, tasks };
        }
        self.finish_batch(now, records)
    }

    fn finish_batch(&mut self, now: Time, mut records: Vec<Record<M>>) -> Step<M> {
        let decisions = self.decide(now);
        let task = |decision: &Decision<M>| Task {
            id: decision.id,
            action: decision.action.clone(),
        };
        let tasks = decisions.iter().map(task).collect();
        records.push(self.record(now, Entry::Planned(decisions)));
        Step { records, tasks }
    }

    fn record(&mut self, at: Time, entry: Entry<M>) -> Record<M> {
        let record = Record::new(self.end, at, entry);
        self.fold(&record);
        record
    }

    pub(crate) fn fold(&mut self, record: &Record<M>) {
        self.end = record.position.next();
        let mut dirty = Dirty {
            keys: &mut self.dirty,
            cause: record.position,
        };
        match &record.entry {
            Entry::Started { logic, .. } => {
                self.logic = *logic;
                self.unanswered.clear();
                self.busy.clear();
                self.wake_times.clear();
                self.wake_queue.clear();
                self.machine.restart(&mut dirty);
            }
            Entry::Trimmed(trimmed) => {
                *self = Self {
                    logic: trimmed.logic,
                    end: self.end,
                    next_id: trimmed.next_id.0,
                    keepsakes: std::mem::take(&mut self.keepsakes),
                    ..Self::default()
                };
                for (key, time) in &trimmed.timers {
                    self.set_wake(key, Some(*time));
                }
            }
            Entry::Event(event) => self.machine.apply(record.at, event, &mut dirty),
            Entry::Reply { to, outcome } => {
                let Some((key, action)) = self.unanswered.remove(to) else {
                    return;
                };
                self.machine
                    .settle(record.at, &key, &action, outcome, &mut dirty);
                if !M::is_background(&action)
                    && let Some(count) = self.busy.remove(&key).filter(|count| *count > 1)
                {
                    self.busy.insert(key.clone(), count - 1);
                }
                dirty.mark(key);
            }
            Entry::Planned(decisions) => {
                self.dirty.clear();
                for it in decisions {
                    self.next_id = self.next_id.max(it.id.0.saturating_add(1));
                    self.machine.expect(record.at, &it.key, &it.action);
                    self.expect_reply(it.id, it.key.clone(), it.action.clone());
                }
            }
        }
        let keepsakes = self.machine.take_keepsakes().into_iter();
        self.keepsakes.extend(keepsakes.map(|it| (record.at, it)));
    }

    fn expect_reply(&mut self, id: ActionId, key: M::Key, action: M::Action) {
        if !M::is_background(&action) {
            *self.busy.entry(key.clone()).or_default() += 1;
        }
        self.unanswered.insert(id, (key, action));
    }

    /// Plans dirty and due keys. A busy key is skipped, since its last reply marks it again.
    pub(crate) fn decide(&mut self, now: Time) -> Vec<Decision<M>> {
        while let Some((at, key)) = self.wake_queue.first().cloned()
            && at <= now
        {
            self.set_wake(&key, None);
            self.dirty.entry(key).or_insert(self.end);
        }
        let mut decisions = Vec::new();
        for (key, cause) in std::mem::take(&mut self.dirty) {
            if self.busy.contains_key(&key) {
                continue;
            }
            let plan = self.machine.plan(now, &key);
            // A timer in the past would cause a busy loop.
            self.set_wake(&key, plan.wake_at.filter(|time| *time > now));
            for action in plan.actions {
                let id = ActionId(self.next_id.saturating_add(decisions.len() as u64));
                let key = key.clone();
                decisions.push(Decision {
                    id,
                    key,
                    cause,
                    action,
                });
            }
        }
        decisions
    }

    fn set_wake(&mut self, key: &M::Key, time: Option<Time>) {
        if let Some(old) = self.wake_times.remove(key) {
            self.wake_queue.remove(&(old, key.clone()));
        }
        if let Some(time) = time {
            self.wake_times.insert(key.clone(), time);
            self.wake_queue.insert((time, key.clone()));
        }
    }

    /// The entries that can replace all the records so far. Call it between batches.
    pub(crate) fn recap(&self) -> Option<impl Iterator<Item = Entry<M>>> {
        let recap = self.machine.recap()?;
        let trimmed = Entry::Trimmed(Box::new(Trimmed {
            format: FORMAT,
            logic: self.logic,
            start: self.end,
            next_id: ActionId(self.next_id),
            timers: self.wake_times.clone().into_iter().collect(),
            partial: recap.partial,
        }));
        let decision = |(id, (key, action))| Decision {
            id,
            key,
            // The real cause is trimmed. As for a timer, the decision's own record is used instead.
            cause: Position(self.end.0.saturating_sub(1)),
            action,
        };
        let unanswered = self.unanswered.clone().into_iter().map(decision).collect();
        let events = recap.events.map(Entry::Event);
        let entries = [trimmed].into_iter().chain(events);
        Some(entries.chain([Entry::Planned(unanswered)]))
    }

    /// The whole state, as JSON.
    pub fn snapshot(&self) -> serde_json::Result<Vec<u8>> {
        let mut snapshot = Vec::new();
        self.write_snapshot(&mut snapshot).map(|()| snapshot)
    }

    pub(crate) fn write_snapshot(&self, writer: impl std::io::Write) -> serde_json::Result<()> {
        let (dirty, wake) = (self.dirty.iter(), self.wake_times.iter());
        let unanswered = self.unanswered.iter().map(|(id, it)| (*id, &it.0, &it.1));
        let snapshot = Snapshot {
            logic: M::LOGIC,
            end: self.end,
            next_id: self.next_id,
            dirty: dirty.map(|(key, cause)| (key, *cause)).collect(),
            unanswered: unanswered.collect(),
            wake: wake.map(|(key, time)| (key, *time)).collect(),
            machine: &self.machine,
        };
        serde_json::to_writer(writer, &snapshot)
    }

    /// Restores a driver from its snapshot. A snapshot is only a cache, so one that does not
    /// decode, or that another version of the logic made, gives `None`.
    pub fn restore(snapshot: &[u8]) -> Option<Self> {
        Self::read_snapshot(&mut &*snapshot)
    }

    pub(crate) fn read_snapshot(snapshot: &mut dyn Read) -> Option<Self> {
        let snapshot: Snapshot<M, M::Key, M::Action> =
            serde_json::from_reader(BufReader::new(snapshot)).ok()?;
        let mut driver = Self {
            machine: snapshot.machine,
            end: snapshot.end,
            next_id: snapshot.next_id,
            dirty: snapshot.dirty.into_iter().collect(),
            ..Self::default()
        };
        for (id, key, action) in snapshot.unanswered {
            driver.expect_reply(id, key, action);
        }
        for (key, time) in snapshot.wake {
            driver.set_wake(&key, Some(time));
        }
        (snapshot.logic == M::LOGIC).then_some(driver)
    }
}
