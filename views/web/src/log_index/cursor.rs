//! The state at one record, which is folded from the nearest checkpoint and can move on from there.

use std::collections::VecDeque;

use benchfold_core::{Entry, Indexer, Log, LogError, Position, Reader, Replay, Time};
use benchfold_files::{Header, Record};
use benchfold_machine::{Controller, SegmentIndex};
use benchfold_replay::Segment;

use super::record_summary::RecordSummary;

/// How many of the last records, and of the last records with decisions, are kept in words.
const RECENT_RECORDS: usize = 9;
const RECENT_DECISIONS: usize = 2;

pub(super) struct Cursor {
    reader: Reader<Controller>,
    /// A record that was read but lay past the target, which only a gap in the positions leads to.
    ahead: Option<Record>,
    pub(super) replay: Replay<Controller>,
    /// Where its segment begins, and the index of that up to here.
    pub(super) segment_start: Position,
    pub(super) index: SegmentIndex,
    /// The last record's time.
    pub(super) time: Option<Time>,
    pub(super) recent: VecDeque<RecordSummary>,
    pub(super) decisions: VecDeque<RecordSummary>,
}

pub(super) fn has_decisions(record: &Record) -> bool {
    matches!(&record.entry, Entry::Planned(decisions) if !decisions.is_empty())
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, limit: usize) {
    queue.push_back(item);
    queue.drain(..queue.len().saturating_sub(limit));
}

impl Cursor {
    pub(super) fn new(start: Position, replay: Replay<Controller>) -> Self {
        Self {
            reader: Reader::new(start),
            ahead: None,
            replay,
            segment_start: start,
            index: SegmentIndex::default(),
            time: None,
            recent: VecDeque::new(),
            decisions: VecDeque::new(),
        }
    }

    /// The position after the last record that it has folded.
    pub(super) fn end(&self) -> Position {
        self.replay.driver().end().max(self.segment_start)
    }

    pub(super) fn knows_what_came_before(&self) -> bool {
        (self.recent.len(), self.decisions.len()) == (RECENT_RECORDS, RECENT_DECISIONS)
    }

    /// Folds up to `target`, which lies in `segment`.
    pub(super) fn advance(
        &mut self,
        log: &dyn Log,
        header: &Header,
        segment: &Segment,
        target: Position,
    ) -> Result<(), LogError> {
        if self.end() > target {
            return Ok(());
        }
        let mut records = self
            .ahead
            .take()
            .map(Ok)
            .into_iter()
            .chain(self.reader.read(log));
        while let Some(record) = records.next().transpose()? {
            if record.position > target {
                self.ahead = Some(record);
                break;
            }
            if record.position >= segment.range.start && self.segment_start < segment.range.start {
                (self.segment_start, self.index) = (segment.range.start, SegmentIndex::default());
            }
            // The export of one Run has gaps, so any record may be among the last.
            let is_recent =
                header.run.is_some() || target.0 - record.position.0 < RECENT_RECORDS as u64;
            let summary = || RecordSummary::new(&record, self.replay.driver(), header.untimed);
            if is_recent {
                push_bounded(&mut self.recent, summary(), RECENT_RECORDS);
            }
            if has_decisions(&record) {
                push_bounded(&mut self.decisions, summary(), RECENT_DECISIONS);
            }
            self.time = (self.recent.back())
                .filter(|_| is_recent)
                .map_or(Some(record.at), |it| it.at);
            self.replay.fold(&record);
            self.index.add(&record);
            // The next record is not even read, since it may be damaged.
            if record.position == target {
                break;
            }
        }
        Ok(())
    }
}
