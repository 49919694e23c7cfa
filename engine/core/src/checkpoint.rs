//! Checkpoints: the saved state that lets a log drop its earlier records.

use std::cell::Cell;
use std::io::{self, BufWriter, Write};

use crate::{Driver, Indexer, LogError, Machine, Position, Record, Time};

const SNAPSHOT_PIECE_BYTES: usize = 64 << 10;

/// All that is needed to continue from the log's end without the records before it.
#[derive(Default)]
pub struct Checkpoint<'a> {
    /// The time of the last record.
    pub at: Time,
    /// The exact state, in chunks. It is a cache, which only the same version of the logic can use.
    pub snapshot: Items<'a>,
    /// The state as records, which every later version can read.
    pub recap: Items<'a>,
    /// Keepsakes: results from the records since the last checkpoint that stay after those are
    /// trimmed. Oldest first.
    pub keepsakes: Vec<Vec<u8>>,
    /// The parts of the index of the segment that it closes. Like the snapshot, it only saves time.
    pub index: Vec<Vec<u8>>,
}

type Sink<'s> = &'s mut dyn FnMut(&[u8]) -> Result<(), LogError>;
type Source<'a> = Box<dyn Fn(Sink) -> Result<(), LogError> + 'a>;

/// Items that are encoded one at a time, so that a large state is never in memory twice.
pub struct Items<'a>(Source<'a>);

impl Items<'_> {
    /// Passes each item to `sink`, and stops at the first error.
    pub fn for_each(
        &self,
        mut sink: impl FnMut(&[u8]) -> Result<(), LogError>,
    ) -> Result<(), LogError> {
        self.0(&mut sink)
    }

    /// Encodes all items at once.
    pub fn to_vec(&self) -> Result<Vec<Vec<u8>>, LogError> {
        let mut all = Vec::new();
        self.for_each(|item| {
            all.push(item.to_vec());
            Ok(())
        })?;
        Ok(all)
    }
}

impl From<Vec<Vec<u8>>> for Items<'_> {
    fn from(all: Vec<Vec<u8>>) -> Self {
        Self(Box::new(move |sink| all.iter().try_for_each(|it| sink(it))))
    }
}

impl Default for Items<'_> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<'a> Checkpoint<'a> {
    /// `None` while the machine has no recap. Each item that is read adds its size to `bytes`.
    pub(crate) fn capture<M: Machine>(
        driver: &'a Driver<M>,
        indexer: Option<&dyn Indexer<M>>,
        at: Time,
        bytes: &'a Cell<u64>,
    ) -> Result<Option<Self>, LogError> {
        let count = driver.recap().map(Iterator::count);
        let Some(first) = count.and_then(|count| driver.end().0.checked_sub(count as u64)) else {
            return Ok(None);
        };
        let recap = move |sink: Sink| {
            let positions = (first..).map(Position);
            for (position, entry) in positions.zip(driver.recap().into_iter().flatten()) {
                let record = Record::new(position, at, entry).encode()?;
                bytes.update(|sum| sum + record.len() as u64);
                sink(&record)?;
            }
            Ok(())
        };
        let snapshot = move |sink: Sink| {
            let mut pieces =
                BufWriter::with_capacity(SNAPSHOT_PIECE_BYTES, SnapshotWriter { sink, bytes });
            let written = driver.write_snapshot(&mut pieces).map_err(io::Error::from);
            (written.and_then(|()| pieces.flush()))
                .map_err(|error| error.downcast().unwrap_or_else(snapshot_error))
        };
        let keepsakes = driver.keepsakes.iter().map(serde_json::to_vec);
        let keepsakes: Result<_, _> = keepsakes.collect();
        Ok(Some(Self {
            at,
            snapshot: Items(Box::new(snapshot)),
            recap: Items(Box::new(recap)),
            keepsakes: keepsakes.map_err(snapshot_error)?,
            index: (indexer.map_or(Ok(Vec::new()), Indexer::parts)).map_err(snapshot_error)?,
        }))
    }
}

fn snapshot_error(cause: impl std::fmt::Display) -> LogError {
    LogError::Unusable(format!("no snapshot can be made: {cause}"))
}

struct SnapshotWriter<'s> {
    sink: Sink<'s>,
    bytes: &'s Cell<u64>,
}

impl Write for SnapshotWriter<'_> {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        self.bytes.update(|sum| sum + piece.len() as u64);
        (self.sink)(piece).map_err(io::Error::other)?;
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
