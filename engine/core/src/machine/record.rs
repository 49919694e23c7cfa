//! The records of a log.

use serde::{Deserialize, Serialize};

use crate::{Machine, Position, Time};

/// Identifies an action within its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ActionId(pub u64);

/// One record of a log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Record<M: Machine> {
    /// Its position in the log.
    pub position: Position,
    /// When its batch was folded. This is the machine's only clock.
    pub at: Time,
    /// What happened.
    pub entry: Entry<M>,
}

/// The content of a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound = "", rename_all = "camelCase")]
pub enum Entry<M: Machine> {
    /// A process began to write.
    Started {
        /// The [`FORMAT`](crate::FORMAT) of the records that follow.
        format: u32,
        /// The [`Machine::LOGIC`] that makes the decisions that follow.
        logic: u32,
    },
    /// Earlier records were trimmed. The records from here up to its `start` replace them.
    Trimmed(Box<Trimmed<M>>),
    /// The backend saw something.
    Event(M::Event),
    /// The backend answered an action.
    Reply {
        /// The action.
        to: ActionId,
        /// The action's result.
        outcome: M::Outcome,
    },
    /// The end of a batch, with all decisions that were made for it.
    Planned(Vec<Decision<M>>),
}

/// The first record of a trimmed log. The events that follow restate the earlier state, and were
/// not observed at that time. The decisions that follow were made earlier, and are still
/// unanswered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound = "", rename_all = "camelCase")]
pub struct Trimmed<M: Machine> {
    /// The [`FORMAT`](crate::FORMAT) of the records that follow.
    pub format: u32,
    /// The [`Machine::LOGIC`] that makes the decisions that follow.
    pub logic: u32,
    /// The first record of the history that is kept.
    pub start: Position,
    /// The id of the next decision.
    pub next_id: ActionId,
    /// Each key's timer.
    pub timers: Vec<(M::Key, Time)>,
    /// The keys whose decisions may rest on trimmed records, so that a replay can differ.
    pub partial: Vec<M::Key>,
}

/// An action, and why it was planned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Decision<M: Machine> {
    /// The id that its reply will carry.
    pub id: ActionId,
    /// The key that planned it.
    pub key: M::Key,
    /// The last record that marked the key. For a timer, the record that holds this decision.
    pub cause: Position,
    /// What to do.
    pub action: M::Action,
}

impl<M: Machine> Record<M> {
    pub(crate) fn new(position: Position, at: Time, entry: Entry<M>) -> Self {
        Self {
            position,
            at,
            entry,
        }
    }
}
