//! Rebuilds state from records, and checks the decisions in them.

use std::collections::BTreeSet;

use crate::{Decision, Driver, Entry, Machine, Position, Record};

/// Rebuilds a machine's state from records. Pass every record to [`fold`](Self::fold), or every
/// record to [`verify`](Self::verify). Do not mix them: only `verify` sets the timers that later
/// decisions depend on.
#[derive(Clone, Debug)]
pub struct Replay<M: Machine> {
    driver: Driver<M>,
    /// Where a trimmed log's own history begins.
    start: Position,
    partial: BTreeSet<M::Key>,
    coverage: Coverage,
}

/// How many decisions a replay has made again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// The decisions that were compared with the log's.
    pub checked: usize,
    /// The decisions that differ, but may depend on records that were trimmed.
    pub unverifiable: usize,
}

/// The first decision of a batch that differs between the log and the replay.
#[derive(Clone, Debug, PartialEq)]
pub struct Divergence<M: Machine> {
    /// The record that holds the batch's decisions.
    pub position: Position,
    /// The logic that wrote it. If that is not [`Machine::LOGIC`], a difference is to be expected.
    pub recorded_logic: u32,
    /// What the log says, if it has a decision there.
    pub recorded: Option<Decision<M>>,
    /// What this machine decides, if anything.
    pub replayed: Option<Decision<M>>,
}

impl<M: Machine> Default for Replay<M> {
    fn default() -> Self {
        Self::resume(Driver::default())
    }
}

impl<M: Machine> Replay<M> {
    /// Continues from a restored driver.
    pub fn resume(driver: Driver<M>) -> Self {
        Self {
            driver,
            start: Position::default(),
            partial: BTreeSet::new(),
            coverage: Coverage::default(),
        }
    }

    /// The state so far.
    pub fn driver(&self) -> &Driver<M> {
        &self.driver
    }

    /// The state at the end.
    pub fn into_driver(self) -> Driver<M> {
        self.driver
    }

    /// Folds a record in, taking its decisions as given.
    pub fn fold(&mut self, record: &Record<M>) {
        if let Entry::Trimmed(trimmed) = &record.entry {
            self.start = trimmed.start;
            self.partial = trimmed.partial.iter().cloned().collect();
        }
        self.driver.fold(record);
        self.driver.keepsakes.clear();
    }

    /// Whether both would make the same of any records that follow.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (&self.driver, &self.partial) == (&other.driver, &other.partial)
    }

    /// What [`verify`](Self::verify) has covered so far.
    pub fn coverage(&self) -> Coverage {
        self.coverage
    }

    /// Folds a record in, and makes its decisions again. The replay can go on after a divergence.
    pub fn verify(&mut self, record: &Record<M>) -> Result<(), Box<Divergence<M>>> {
        self.verify_with(record, |_, decision| Some(decision))
    }

    /// Like [`verify`](Self::verify), for records in which values were hidden. Both the recorded
    /// and the replayed decisions go through `view` before they are compared.
    pub fn verify_with(
        &mut self,
        record: &Record<M>,
        view: impl Fn(&M, Decision<M>) -> Option<Decision<M>>,
    ) -> Result<(), Box<Divergence<M>>> {
        let mut verdict = Ok(());
        if let Entry::Planned(recorded) = &record.entry
            && record.position >= self.start
        {
            let replayed = self.driver.decide(record.at);
            self.coverage.checked += recorded.len();
            if replayed != *recorded {
                verdict = self.compare(record.position, [recorded.clone(), replayed], view);
            }
        }
        self.fold(record);
        verdict
    }

    /// `decisions` are the recorded and the replayed ones.
    fn compare(
        &mut self,
        position: Position,
        decisions: [Vec<Decision<M>>; 2],
        view: impl Fn(&M, Decision<M>) -> Option<Decision<M>>,
    ) -> Result<(), Box<Divergence<M>>> {
        let [mut recorded, mut replayed]: [Vec<_>; 2] = decisions.map(|all| {
            let seen = |decision| view(self.driver.machine(), decision);
            all.into_iter().filter_map(seen).collect()
        });
        self.skip_partial_keys(&mut recorded, &mut replayed);
        let same = |index: &usize| {
            let pair = recorded.get(*index).zip(replayed.get(*index));
            // A partial key that decides otherwise shifts the ids of the rest.
            pair.is_some_and(|(a, b)| {
                (&a.key, &a.action) == (&b.key, &b.action)
                    && (a.id == b.id || self.coverage.unverifiable > 0)
            })
        };
        if let Some(index) = (0..recorded.len().max(replayed.len())).find(|i| !same(i)) {
            return Err(Box::new(Divergence {
                position,
                recorded_logic: self.driver.logic,
                recorded: recorded.get(index).cloned(),
                replayed: replayed.get(index).cloned(),
            }));
        }
        Ok(())
    }

    /// Drops the decisions of partial keys that differ, and counts them as unverifiable.
    fn skip_partial_keys(
        &mut self,
        recorded: &mut Vec<Decision<M>>,
        replayed: &mut Vec<Decision<M>>,
    ) {
        let keys = recorded.iter().chain(&*replayed).map(|it| &it.key);
        let partial = keys.filter(|key| self.partial.contains(key)).cloned();
        for key in BTreeSet::from_iter(partial) {
            let [old, new] = [&*recorded, &*replayed].map(|all| {
                let own = all.iter().filter(|it| it.key == key);
                Vec::from_iter(own.map(|it| &it.action))
            });
            if old != new {
                self.coverage.checked -= old.len();
                self.coverage.unverifiable += old.len().max(new.len());
                recorded.retain(|it| it.key != key);
                replayed.retain(|it| it.key != key);
            }
        }
    }
}
