//! How much history a log keeps.

use std::time::Duration;

use crate::Time;

const MIB: u64 = 1 << 20;
/// Bounds how much is folded at start-up. Compressed, a segment is about a tenth of this.
const MAX_SEGMENT_BYTES: u64 = 16 * MIB;
/// History is dropped a segment at a time, so each covers only a small part of the age limit.
const SEGMENTS_PER_MAX_AGE: u32 = 8;

/// The limits of a log. History is dropped as soon as it exceeds either of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// The size limit of all that is stored, except for the records since the last checkpoint.
    pub max_bytes: u64,
    /// The age of its last record at which a segment is dropped.
    pub max_age: Duration,
}

/// The records between two checkpoints, as a log stores them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// How many bytes dropping it would free.
    pub bytes: u64,
    /// The time of its last record.
    pub ended: Time,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            max_bytes: 256 * MIB,
            max_age: Duration::from_secs(30 * 86_400),
        }
    }
}

impl Retention {
    /// The share of `max_bytes` that keepsakes may take. They have no limit of age.
    pub fn keepsake_bytes(&self) -> u64 {
        self.max_bytes / 4
    }

    /// How many of `segments`, oldest first, must be dropped from a log of `bytes` in all.
    pub fn expired(
        &self,
        segments: impl IntoIterator<Item = Segment>,
        mut bytes: u64,
        now: Time,
    ) -> usize {
        let is_expired = |segment: &Segment| {
            let is_too_large = bytes > self.max_bytes;
            bytes = bytes.saturating_sub(segment.bytes);
            is_too_large || age(segment.ended, now) >= self.max_age
        };
        segments.into_iter().take_while(is_expired).count()
    }

    /// The uncompressed size at which the open segment is closed.
    pub(crate) fn segment_bytes(&self) -> u64 {
        MAX_SEGMENT_BYTES.min(self.max_bytes / 2)
    }

    /// The age of its first record at which the open segment is closed.
    pub(crate) fn segment_age(&self) -> Duration {
        self.max_age / SEGMENTS_PER_MAX_AGE
    }
}

pub(crate) fn age(of: Time, now: Time) -> Duration {
    (now - of).to_std().unwrap_or_default()
}
