//! The JSON Schema of an event file's lines.

// These types are never constructed. Their doc comments are the published schema's descriptions.
#![expect(dead_code)]

use benchfold_events::{Action, Event, Kind, Outcome, Time, Uid};
use schemars::JsonSchema;
use serde_json::Value;

use crate::Header;

/// One line of a Benchfold event file. The first is the header, and the others are records.
#[derive(JsonSchema)]
#[serde(untagged)]
#[schemars(title = "Benchfold event file, format 1")]
enum Line {
    Header(Header),
    Record(Box<Record>),
}

/// One line of history.
#[derive(JsonSchema)]
struct Record {
    /// Its place in the log.
    position: u64,
    /// When its batch was folded.
    at: Time,
    entry: Entry,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Entry {
    /// A process began to write, with these versions of the format and of the logic.
    Started { format: u32, logic: u32 },
    /// Earlier records were trimmed. Those from here to `start` restate what was known.
    #[serde(rename_all = "camelCase")]
    Trimmed {
        format: u32,
        logic: u32,
        /// The first record of the history that is kept.
        start: u64,
        /// The id of the next decision.
        next_id: u64,
        /// The objects that wait for a time.
        timers: Vec<(Key, Time)>,
        /// The objects whose decisions may rest on trimmed records.
        partial: Vec<Key>,
    },
    /// Something was seen.
    Event(Event),
    /// The action with the id `to` was answered.
    Reply { to: u64, outcome: Outcome },
    /// The end of a batch, with all that was decided on it.
    Planned(Vec<Decision>),
}

/// An action, and why it was planned.
#[derive(JsonSchema)]
struct Decision {
    /// What its reply will name.
    id: u64,
    key: Key,
    /// The position of the record that gave rise to it.
    cause: u64,
    action: Action,
}

/// The object that planned an action.
#[derive(JsonSchema)]
struct Key {
    kind: Kind,
    uid: Uid,
}

/// The JSON Schema of each line of an event file.
pub fn schema() -> Value {
    schemars::schema_for!(Line).to_value()
}
