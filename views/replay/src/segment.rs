//! A log's segments, and their indexes: what lets a reader skip most of a log.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use benchfold_core::{Indexer, Log, LogError, Position, Replay, recap, records};
use benchfold_events::{Object, Uid};
use benchfold_files::Record;
use benchfold_machine::{
    Controller, IndexPart, Mention, ObjectSummary, SegmentIndex, SegmentSummary,
};
use itertools::Itertools;

use crate::items::changed_object;

/// An index that is made here is compressed in pieces of this many records.
const BLOCK_RECORDS: usize = 2000;

type Result<T> = std::result::Result<T, LogError>;

/// The records between two checkpoints, or those that replace a log's trimmed part. Its index is
/// read when it is first needed, or made from its records if the log has none.
#[derive(Debug)]
pub struct Segment {
    /// The positions of its records.
    pub range: Range<Position>,
    is_closed: bool,
    /// `None` if the segment is damaged.
    summary: OnceLock<Option<SegmentSummary>>,
    blocks: OnceLock<Vec<Block>>,
}

/// Benchfold's own objects, as a part of a segment leaves them.
#[derive(Debug)]
pub struct Block {
    /// All but those that a Run owns.
    pub objects: Vec<ObjectSummary>,
    /// Compressed. `None` if the log has them.
    manifests: Option<Vec<u8>>,
}

impl Segment {
    /// Oldest first. Only the trimmed part can be without a record.
    pub fn all(log: &dyn Log) -> Result<Vec<Self>> {
        let (start, checkpoints) = (log.start(), log.checkpoints()?);
        let last = checkpoints.last().copied().unwrap_or(start);
        let bounds = [Position::default(), start].into_iter().chain(checkpoints);
        let segment = |(first, end)| Self {
            range: first..end,
            is_closed: start < end && end <= last,
            summary: OnceLock::new(),
            blocks: OnceLock::new(),
        };
        let bounds = bounds.chain([log.end()]).dedup();
        Ok(bounds.tuple_windows().map(segment).collect())
    }

    /// Its records. None after them is read, since that may be damaged.
    pub fn records<'a>(&self, log: &'a dyn Log) -> impl Iterator<Item = Result<Record>> + use<'a> {
        records_in(log, self.range.clone())
    }

    /// `None` if it is damaged, so that only reading it tells what it holds.
    pub fn summary(&self, log: &dyn Log) -> Result<Option<&SegmentSummary>> {
        if self.summary.get().is_none() {
            let stored = self.stored(log, IndexPart::Summary)?;
            match stored.as_deref().and_then(SegmentSummary::decode) {
                Some(summary) => drop(self.summary.set(Some(summary))),
                None => self.make_index(log)?,
            }
        }
        Ok(self.summary.get().and_then(Option::as_ref))
    }

    /// Whether one of its records may have that mention.
    pub fn may_mention(&self, log: &dyn Log, mention: Mention) -> Result<bool> {
        Ok(self.summary(log)?.is_none_or(|it| it.has(mention)))
    }

    /// Its objects, once [`load_blocks`](Self::load_blocks) has succeeded.
    pub fn blocks(&self) -> Option<&[Block]> {
        self.blocks.get().map(Vec::as_slice)
    }

    /// Reads or makes the list of its objects.
    pub fn load_blocks(&self, log: &dyn Log) -> Result<()> {
        self.summary(log)?;
        if self.blocks.get().is_none() {
            let (stored, manifests) = (self.stored(log, IndexPart::Objects)?, None);
            match stored.and_then(|it| serde_json::from_slice(&it).ok()) {
                Some(objects) => drop(self.blocks.set(vec![Block { objects, manifests }])),
                None => self.make_index(log)?,
            }
        }
        Ok(())
    }

    /// The [`IndexPart::Manifests`] of one of its blocks. Empty if they are lost.
    pub fn manifests(&self, log: &dyn Log, block: &Block) -> Result<Vec<u8>> {
        let manifests = match &block.manifests {
            Some(compressed) => zstd::decode_all(&compressed[..]).ok(),
            None => self.stored(log, IndexPart::Manifests)?,
        };
        Ok(manifests.unwrap_or_default())
    }

    fn stored(&self, log: &dyn Log, part: IndexPart) -> Result<Option<Vec<u8>>> {
        match self
            .is_closed
            .then(|| log.index(self.range.end, part as usize))
        {
            Some(Err(LogError::Damaged(cause))) => {
                tracing::warn!("an index is not used, which only costs time: {cause}");
                Ok(None)
            }
            stored => stored.unwrap_or(Ok(None)),
        }
    }

    fn make_index(&self, log: &dyn Log) -> Result<()> {
        let (mut index, mut blocks, mut is_whole) = (SegmentIndex::default(), Vec::new(), true);
        for chunk in &self.records(log).chunks(BLOCK_RECORDS) {
            for record in chunk {
                match record {
                    Ok(record) => index.add(&record),
                    Err(LogError::Damaged(_)) => is_whole = false,
                    Err(error) => return Err(error),
                }
            }
            let manifests = index.manifests().ok();
            blocks.push(Block {
                manifests: manifests.and_then(|it| zstd::bulk::compress(&it, 1).ok()),
                objects: index.take_objects(),
            });
        }
        // Another thread may have been quicker.
        let _ = self.blocks.set(blocks);
        let _ = self.summary.set(is_whole.then(|| index.summary()));
        Ok(())
    }

    /// Whether its index had to stop at a damaged record.
    pub fn is_damaged(&self) -> bool {
        matches!(self.summary.get(), Some(None))
    }
}

/// The state before the record at one of the log's checkpoints, or at its start. If that recap is
/// damaged, it is folded from an earlier one.
pub fn state_at(log: &dyn Log, checkpoint: Position) -> Result<Replay<Controller>> {
    let mut from = checkpoint;
    loop {
        let mut replay = Replay::default();
        let mut fold = |record: Result<Record>| record.map(|it| replay.fold(&it));
        match recap(log, from).try_for_each(&mut fold) {
            Err(LogError::Damaged(cause)) if from > log.start() => {
                tracing::warn!("a checkpoint is not used: {cause}");
                let earlier = log.checkpoints()?.into_iter().rfind(|it| *it < from);
                from = earlier.unwrap_or(log.start());
            }
            read => {
                read.and_then(|()| records_in(log, from..checkpoint).try_for_each(fold))?;
                return Ok(replay);
            }
        }
    }
}

/// The records of `log` in a range of positions.
pub fn records_in(
    log: &dyn Log,
    Range { start, end }: Range<Position>,
) -> impl Iterator<Item = Result<Record>> {
    let all = (start < end)
        .then(|| records::<Controller>(log, start))
        .into_iter()
        .flatten();
    let until_last =
        all.take_while_inclusive(move |it| it.as_ref().is_ok_and(|it| it.position.next() < end));
    until_last.filter_ok(move |it| it.position < end)
}

/// Adds the wanted objects of `records` to `found`, unless that has a later version.
pub fn collect_objects(
    records: impl Iterator<Item = Result<Record>>,
    is_wanted: impl Fn(&Object) -> bool,
    found: &mut BTreeMap<Uid, Object>,
) -> Result<()> {
    for record in records {
        let record = record?;
        let Some(object) = changed_object(&record).filter(|it| is_wanted(it)) else {
            continue;
        };
        let meta = object.meta();
        if (found.get(&meta.uid)).is_none_or(|known| known.meta().version < meta.version) {
            found.insert(meta.uid, object.clone());
        }
    }
    Ok(())
}
