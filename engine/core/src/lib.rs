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
mod log;
mod machine;
mod opening;
mod record;
mod replay;
mod retention;
mod runner;
#[cfg(test)]
mod tests;
mod upkeep;

pub use backend::{Backend, Batch, Input, Task};
pub use checkpoint::{Checkpoint, Items};
pub use driver::{Driver, Step};
pub use log::{Log, LogError, Scan, Stored};
pub use machine::{Data, Dirty, Machine, Plan, Recap};
pub use record::{ActionId, Decision, Entry, Envelope, FORMAT, Position, Record, Time, Trimmed};
pub use replay::{Coverage, Divergence, Replay, records};
pub use retention::{Retention, Stretch};
pub use runner::Runner;
