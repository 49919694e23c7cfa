//! How records become bytes, and the hooks with which a machine makes its log smaller and
//! searchable.

use std::fmt::{self, Debug};

use serde::Deserialize;

use crate::{Entry, FORMAT, LogError, Machine, Position, Record};

/// Stores records as JSON that may refer to earlier records, so that it need not repeat them.
///
/// Each process, and each segment, is written with a new codec. A reader starts with a new one at
/// a checkpoint, and keeps it across those restarts. It must also decode what
/// [`Record::encode`] gives.
pub trait Codec<M: Machine>: Debug + Send {
    /// Encodes the record that follows the last one.
    fn encode(&mut self, record: &Record<M>) -> serde_json::Result<Vec<u8>>;

    /// Decodes the record that follows the last one. An error that names no place in `json`, as for
    /// a reference to nothing, counts as damage.
    fn decode(&mut self, json: &str) -> serde_json::Result<Record<M>>;

    /// False if each record decodes alone, so that a reader need not start at a checkpoint.
    fn refers_back(&self) -> bool {
        true
    }
}

/// Builds the index of one segment, which its checkpoint stores.
pub trait Indexer<M: Machine>: Debug + Send {
    /// Takes in the segment's next record.
    fn add(&mut self, record: &Record<M>);

    /// The index, in parts that a reader can fetch one by one.
    fn parts(&self) -> serde_json::Result<Vec<Vec<u8>>>;
}

/// The default codec: each record stands alone.
#[derive(Debug)]
pub(crate) struct Plain;

impl<M: Machine> Codec<M> for Plain {
    fn encode(&mut self, record: &Record<M>) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(record)
    }

    fn decode(&mut self, json: &str) -> serde_json::Result<Record<M>> {
        serde_json::from_str(json)
    }

    fn refers_back(&self) -> bool {
        false
    }
}

impl<M: Machine> Record<M> {
    /// The record as one line of JSON that stands alone, without a line end.
    pub fn encode(&self) -> Result<Vec<u8>, LogError> {
        self.write(&mut Plain)
    }

    /// Reads what [`encode`](Self::encode) gave for the record at `position`.
    pub fn decode(position: Position, bytes: &[u8]) -> Result<Self, LogError> {
        Self::read_at(&mut *M::codec(), position, bytes)
    }

    pub(crate) fn write(&self, codec: &mut dyn Codec<M>) -> Result<Vec<u8>, LogError> {
        let failed = |error| format!("record {} cannot be encoded: {error}", self.position);
        (codec.encode(self)).map_err(|error| LogError::Unusable(failed(error)))
    }

    pub(crate) fn read_at(
        codec: &mut dyn Codec<M>,
        position: Position,
        bytes: &[u8],
    ) -> Result<Self, LogError> {
        match Self::read(codec, bytes, || format!("record {position}"))? {
            record if record.position == position => Ok(record),
            record => Err(LogError::Damaged(format!(
                "record {position}: it says that it is record {}",
                record.position
            ))),
        }
    }

    pub(crate) fn read(
        codec: &mut dyn Codec<M>,
        bytes: &[u8],
        what: impl Fn() -> String,
    ) -> Result<Self, LogError> {
        let damaged = |cause: &dyn fmt::Display| LogError::Damaged(format!("{}: {cause}", what()));
        let json = str::from_utf8(bytes).map_err(|cause| damaged(&cause))?;
        let record = codec.decode(json).map_err(|cause| {
            match serde_json::from_str::<Envelope>(json).map(|it| it.format()) {
                Err(_) => damaged(&cause),
                Ok(_) if cause.line() == 0 => damaged(&cause),
                Ok(Some(format)) if format > FORMAT => LogError::NewerFormat(format),
                // Logs verify checksums, so well-formed JSON that does not decode is not damage.
                Ok(_) => LogError::Unusable(format!(
                    "{} is of a newer format than this version reads ({cause}); upgrade",
                    what()
                )),
            }
        })?;
        let format = match &record.entry {
            Entry::Started { format, .. } => *format,
            Entry::Trimmed(trimmed) => trimmed.format,
            _ => FORMAT,
        };
        match format > FORMAT {
            true => Err(LogError::NewerFormat(format)),
            false => Ok(record),
        }
    }
}

/// The part of a record that can be read in any format, even a newer one.
#[derive(Deserialize)]
pub struct Envelope {
    entry: serde_json::Value,
}

impl Envelope {
    /// The format that the record announces, if it begins a process or a trimmed log.
    pub fn format(&self) -> Option<u32> {
        let announced = self.entry.get("started").or(self.entry.get("trimmed"))?;
        announced["format"].as_u64()?.try_into().ok()
    }
}
