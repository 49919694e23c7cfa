//! Benchfold's logs: [`MemoryLog`] for tests and simulation, [`SledLog`] on disk, and
//! [`PostgresLog`] for replicas that share one.

mod error;
mod frame;
mod memory;
mod pack;
mod postgres;
mod sled;
#[cfg(test)]
mod tests;
mod view;

pub use memory::MemoryLog;
pub use postgres::{Patience, PostgresLog, PostgresUrl};
pub use sled::{SetAside, SledLog};
pub use view::LogView;
