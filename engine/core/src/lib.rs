//! An event-sourced engine for any deterministic machine.
//!
//! ```text
//!           observe         fold            plan
//! backend ───────────▶ log ──────▶ state ────────▶ actions ──▶ backend
//! ```
//!
//! Write a [`Machine`]. A [`Runner`] joins it to a [`Log`] and a [`Backend`], and a [`Replay`]
//! rebuilds its state from the records, or checks its decisions, with no backend at all. Both use
//! the same [`Driver`]. Nothing here does I/O or reads a clock.
//!
//! `examples/library` is a whole small machine with its own backend.

mod backend;
mod checkpoint;
mod driver;
mod error;
mod importer;
mod log;
mod machine;
mod position;
mod preamble;
mod reader;
mod replay;
mod retention;
mod runner;
mod snapshot_reader;
#[cfg(test)]
mod tests;
mod writer;

pub use backend::{Backend, Batch, Input, Task};
pub use checkpoint::{Checkpoint, Items};
pub use driver::{Driver, Step};
pub use error::LogError;
pub use importer::Importer;
pub use log::{Log, Scan, Stored};
pub use machine::codec::{Codec, Envelope, Indexer};
pub use machine::record::{ActionId, Decision, Entry, Record, Trimmed};
pub use machine::{Dirty, Machine, Payload, Plan, Recap};
pub use position::Position;
pub use reader::{Reader, recap, records};
pub use replay::{Coverage, Divergence, Replay};
pub use retention::{Retention, Segment};
pub use runner::Runner;

/// The version of what records say, as an event file has them. Those of every earlier version stay
/// readable. A machine's [`Codec`] may store them in a shorter form.
pub const FORMAT: u32 = 1;

/// An instant, as the backend's clock gave it. It can jump either way.
pub type Time = chrono::DateTime<chrono::Utc>;
