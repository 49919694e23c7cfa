//! The [`Log`] trait, which stores records and checkpoints.

use crate::{Checkpoint, LogError, Position, Retention, Time};

/// An iterator over stored records and their positions, in order. It ends after its first error.
pub type Scan<'a> = Box<dyn Iterator<Item = Result<(Position, Vec<u8>), LogError>> + 'a>;

/// An iterator over the items of a stored recap, or over keepsakes. It ends after its first error.
pub type Stored<'a> = Box<dyn Iterator<Item = Result<Vec<u8>, LogError>> + 'a>;

/// An append-only sequence of encoded records, which may lose its oldest ones.
///
/// The provided methods are those of a log that keeps every record and no checkpoint. Override all
/// of them or none.
pub trait Log {
    /// The position that the next record will get.
    fn end(&self) -> Position;

    /// Stores all of `records` or none of them. Once it returns `Ok`, they survive a power cut.
    fn append(&mut self, records: &[Vec<u8>]) -> Result<(), LogError>;

    /// Reads the records from `from`, or from the start if that is later.
    fn scan(&self, from: Position) -> Scan<'_>;

    /// The position of the first record that is kept.
    fn start(&self) -> Position {
        Position::default()
    }

    /// Closes the open segment, unless it is empty, and stores `checkpoint` atomically and as
    /// durably as records.
    fn checkpoint(&mut self, _checkpoint: &Checkpoint) -> Result<(), LogError> {
        Ok(())
    }

    /// Drops the segments that have [expired](Retention::expired), and the oldest keepsakes beyond
    /// [their share](Retention::keepsake_bytes). The records since the last checkpoint stay.
    fn trim(&mut self, _retention: &Retention, _now: Time) -> Result<(), LogError> {
        Ok(())
    }

    /// Where the last checkpoint was taken; without one, the start.
    fn last_checkpoint(&self) -> Position {
        self.start()
    }

    /// The last checkpoint's snapshot in one piece, unless it is lost or damaged.
    fn snapshot(&self) -> Option<Vec<u8>> {
        None
    }

    /// The recap of the checkpoint at the start, if there is one.
    fn recap(&self) -> Stored<'_> {
        Box::new(std::iter::empty())
    }

    /// The keepsakes of the checkpoints up to the start, oldest first.
    fn keepsakes(&self) -> Stored<'_> {
        Box::new(std::iter::empty())
    }
}
