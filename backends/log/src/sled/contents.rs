//! The log's table of contents. Replacing it is the one step that commits a checkpoint or a trim. A
//! file that it does not name is left over, and may be deleted.

use benchfold_core::{Position, Segment, Time};
use serde::{Deserialize, Serialize};

/// The files that belong to a log. The default is for a log that has never taken a checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Contents {
    /// The closed segments, oldest first and without gaps.
    pub(crate) closed: Vec<ClosedSegment>,
    /// The start of the open segment, which is in sled.
    pub(crate) open: SegmentStart,
    pub(crate) snapshot_bytes: u64,
    /// The packs of keepsakes, oldest first.
    pub(crate) keepsakes: Vec<KeepsakePack>,
}

/// A segment's first position, and the recap that precedes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SegmentStart {
    pub(crate) first: Position,
    /// The recap's size. A log's very first segment has none.
    pub(crate) recap_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClosedSegment {
    pub(crate) opening: SegmentStart,
    pub(crate) end: Position,
    pub(crate) ended: Time,
    pub(crate) bytes: u64,
    /// The first release wrote no index.
    pub(crate) index_bytes: Option<u64>,
}

/// A pack with the keepsakes of the checkpoints up to `last`. Each item starts with its
/// checkpoint's position.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeepsakePack {
    pub(crate) last: Position,
    pub(crate) bytes: u64,
}

#[derive(Clone, Copy, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum FileKind {
    Records,
    Recap,
    Snapshot,
    Keepsakes,
    Index,
    Sled,
}

impl FileKind {
    pub(crate) fn name(self, position: Position) -> String {
        match position.0 {
            0 => self.to_string(),
            position => format!("{self}-{position}"),
        }
    }

    /// Whether `name` is one that [`name`](Self::name) gives.
    pub(crate) fn is_name(name: &str) -> bool {
        let (prefix, position) = name.split_once('-').unwrap_or((name, "0"));
        position.parse::<u64>().is_ok() && prefix.parse::<Self>().is_ok()
    }
}

impl ClosedSegment {
    pub(crate) fn segment(&self) -> Segment {
        Segment {
            bytes: self.bytes
                + self.opening.recap_bytes.unwrap_or(0)
                + self.index_bytes.unwrap_or(0),
            ended: self.ended,
        }
    }
}

impl Contents {
    pub(crate) fn oldest_start(&self) -> SegmentStart {
        self.closed.first().map_or(self.open, |it| it.opening)
    }

    pub(crate) fn keepsake_bytes(&self) -> u64 {
        self.keepsakes.iter().map(|it| it.bytes).sum()
    }

    /// The size of all files except sled's.
    pub(crate) fn bytes(&self) -> u64 {
        let closed: u64 = self.closed.iter().map(|it| it.segment().bytes).sum();
        closed + self.open.recap_bytes.unwrap_or(0) + self.snapshot_bytes + self.keepsake_bytes()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = String> {
        use FileKind::{Index, Keepsakes, Recap, Records, Sled, Snapshot};
        let open = [Sled, Recap, Snapshot].map(|kind| kind.name(self.open.first));
        let closed = self.closed.iter().map(|it| (it.opening.first, it.end));
        let closed = closed
            .flat_map(|(first, end)| [Records.name(first), Recap.name(first), Index.name(end)]);
        let keepsakes = self.keepsakes.iter().map(|it| Keepsakes.name(it.last));
        open.into_iter().chain(closed).chain(keepsakes)
    }
}
