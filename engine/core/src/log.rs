//! The [`Log`] trait, which stores records and checkpoints.

use crate::{Checkpoint, LogError, Position, Retention, Time};

/// An iterator over stored records and their positions, in order. It ends after its first error.
pub type Scan<'a> = Box<dyn Iterator<Item = Result<(Position, Vec<u8>), LogError>> + 'a>;

/// An iterator over the items of a stored recap, or over keepsakes. It ends after its first error.
pub type Stored<'a> = Box<dyn Iterator<Item = Result<Vec<u8>, LogError>> + 'a>;

/// An append-only sequence of encoded records, which may lose its oldest ones.
///
/// The provided methods are those of a log that keeps every record and no checkpoint. For
/// retention, override all from [`start`](Self::start) to [`keepsakes`](Self::keepsakes). The rest
/// only save readers time and memory.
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

    /// The [`snapshot`](Self::snapshot) in pieces, so that it is never in memory whole.
    fn snapshot_pieces(&self) -> Stored<'_> {
        Box::new(self.snapshot().into_iter().map(Ok))
    }

    /// Where the checkpoints after the start were taken, in order.
    fn checkpoints(&self) -> Result<Vec<Position>, LogError> {
        Ok(Vec::new())
    }

    /// The recap of one of the [`checkpoints`](Self::checkpoints).
    fn recap_at(&self, _checkpoint: Position) -> Stored<'_> {
        Box::new(std::iter::empty())
    }

    /// One part of the index of one of the [`checkpoints`](Self::checkpoints), if it has that.
    fn index(&self, _checkpoint: Position, _part: usize) -> Result<Option<Vec<u8>>, LogError> {
        Ok(None)
    }
}
