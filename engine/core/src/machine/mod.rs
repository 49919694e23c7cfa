//! The [`Machine`] trait, which holds all state and makes all decisions, and its records.

pub(crate) mod codec;
pub(crate) mod record;

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Position, Time};
use codec::{Codec, Indexer, Plain};

/// A value that can be stored in a record.
pub trait Payload: Clone + Debug + PartialEq + Serialize + DeserializeOwned {}

impl<T: Clone + Debug + PartialEq + Serialize + DeserializeOwned> Payload for T {}

/// A deterministic state machine.
///
/// No method may do I/O, read a clock, draw random numbers or depend on hash order: the same
/// records must give the same state and the same plans everywhere. Its serialised form is its
/// snapshot.
pub trait Machine: Payload + Default {
    /// Raised whenever the same records could give other decisions, so that a replay can tell an
    /// upgrade from a bug.
    const LOGIC: u32;

    /// A unit of planning. A key is not planned again while one of its actions is unanswered,
    /// unless that [runs in the background](Self::is_background).
    type Key: Payload + Ord;
    /// Something that the backend observed.
    type Event: Payload;
    /// Something for the backend to do. It may be done twice, or late.
    type Action: Payload;
    /// The result of an action.
    type Outcome: Payload;

    /// A new process took over the log. Unanswered actions will never be answered, and the world
    /// may have moved on.
    fn restart(&mut self, dirty: &mut Dirty<Self::Key>);

    /// Whether applying the event could change anything. Other events are not recorded.
    fn is_news(&self, _event: &Self::Event) -> bool {
        true
    }

    /// Folds an event in, and marks the keys that it concerns.
    fn apply(&mut self, now: Time, event: &Self::Event, dirty: &mut Dirty<Self::Key>);

    /// Whether the key can still be planned while this action is unanswered. That suits a slow
    /// read. The machine must note the action in [`expect`](Self::expect), so that it does not plan
    /// it again.
    fn is_background(_action: &Self::Action) -> bool {
        false
    }

    /// Notes that `key` has planned an action, whose outcome will follow.
    fn expect(&mut self, _now: Time, _key: &Self::Key, _action: &Self::Action) {}

    /// Folds in the outcome of an action that `key` planned. The driver marks `key` itself.
    fn settle(
        &mut self,
        now: Time,
        key: &Self::Key,
        action: &Self::Action,
        outcome: &Self::Outcome,
        dirty: &mut Dirty<Self::Key>,
    );

    /// Decides which actions `key` needs now, and when to plan it again.
    fn plan(&self, now: Time, key: &Self::Key) -> Plan<Self::Action>;

    /// The events that rebuild the current state. A trimmed log begins with them. While this is
    /// `None`, the log takes no checkpoint, so it is not trimmed any further.
    fn recap(&self) -> Option<Recap<'_, Self>> {
        None
    }

    /// Takes the keepsakes that the last record produced. A keepsake is something that the machine
    /// has dropped from its state, but that readers should still see after trimming, such as a
    /// finished result. It consists of the events that add that thing and remove it again.
    fn take_keepsakes(&mut self) -> Vec<Vec<Self::Event>> {
        Vec::new()
    }

    /// How its records are stored. By default, each is what [`Record::encode`](crate::Record::encode)
    /// gives.
    fn codec() -> Box<dyn Codec<Self>> {
        Box::new(Plain)
    }

    /// What builds the index of a segment, if its readers need one.
    fn indexer() -> Option<Box<dyn Indexer<Self>>> {
        None
    }
}

/// A machine's state as events. Unlike a snapshot, it stays readable by later releases.
pub struct Recap<'a, M: Machine> {
    /// The events that rebuild the state in a new machine.
    pub events: Box<dyn Iterator<Item = M::Event> + 'a>,
    /// The keys whose plans depend on state that the events do not restore. The rebuilt machine
    /// must still act safely for them, but it may decide differently.
    pub partial: Vec<M::Key>,
}

/// The actions and the timer that one key needs.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan<A> {
    /// The actions to carry out now, in any order.
    pub actions: Vec<A>,
    /// When to plan the key again if nothing else marks it.
    pub wake_at: Option<Time>,
}

impl<A> Default for Plan<A> {
    fn default() -> Self {
        Self {
            actions: Vec::new(),
            wake_at: None,
        }
    }
}

impl<A> Plan<A> {
    /// Asks to be planned again at `time` at the latest.
    pub fn wake(&mut self, time: Time) {
        self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
    }
}

/// The keys that need planning.
#[derive(Debug)]
pub struct Dirty<'a, K> {
    pub(crate) keys: &'a mut BTreeMap<K, Position>,
    pub(crate) cause: Position,
}

impl<K: Ord> Dirty<'_, K> {
    /// Marks `key` to be planned at the end of this batch. The record being folded is its cause.
    pub fn mark(&mut self, key: K) {
        self.keys.insert(key, self.cause);
    }
}

/// A keepsake: when the machine dropped something from its state, and the events that describe it.
pub(crate) type Keepsake<M> = (Time, Vec<<M as Machine>::Event>);
