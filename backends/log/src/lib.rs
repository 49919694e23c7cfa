//! Benchfold's logs: [`MemoryLog`] for tests and simulation, [`SledLog`] on disk, and
//! [`PostgresLog`] for replicas that share one.

/// Implements the reading methods of `Log` by passing them on to `self.$field`.
macro_rules! delegate_reads {
    ($field:ident) => {
        fn start(&self) -> benchfold_core::Position {
            self.$field.start()
        }
        fn end(&self) -> benchfold_core::Position {
            self.$field.end()
        }
        fn scan(&self, from: benchfold_core::Position) -> benchfold_core::Scan<'_> {
            self.$field.scan(from)
        }
        fn last_checkpoint(&self) -> benchfold_core::Position {
            self.$field.last_checkpoint()
        }
        fn snapshot(&self) -> Option<Vec<u8>> {
            self.$field.snapshot()
        }
        fn recap(&self) -> benchfold_core::Stored<'_> {
            self.$field.recap()
        }
        fn keepsakes(&self) -> benchfold_core::Stored<'_> {
            self.$field.keepsakes()
        }
        fn snapshot_pieces(&self) -> benchfold_core::Stored<'_> {
            self.$field.snapshot_pieces()
        }
        fn checkpoints(&self) -> $crate::error::Result<Vec<benchfold_core::Position>> {
            self.$field.checkpoints()
        }
        fn recap_at(&self, checkpoint: benchfold_core::Position) -> benchfold_core::Stored<'_> {
            self.$field.recap_at(checkpoint)
        }
        fn index(
            &self,
            checkpoint: benchfold_core::Position,
            part: usize,
        ) -> $crate::error::Result<Option<Vec<u8>>> {
            self.$field.index(checkpoint, part)
        }
    };
}

mod error;
mod frame;
mod memory;
mod pack;
mod postgres;
mod scan;
mod sled;
#[cfg(test)]
mod tests;
mod view;

pub use memory::MemoryLog;
pub use postgres::{PostgresLog, PostgresUrl, RetryPolicy};
pub use sled::{SetAside, SledLog};
pub use view::LogView;
