//! The list of what belongs to a log. Replacing it is the one step that commits a checkpoint or a
//! trim; a file that it does not name is left over, and may be deleted.

use benchfold_core::{Position, Stretch, Time};
use serde::{Deserialize, Serialize};

/// The default is the contents of a log that has never taken a checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Contents {
    /// Oldest first, without gaps.
    pub(crate) closed: Vec<Closed>,
    /// The stretch in sled.
    pub(crate) open: Opening,
    pub(crate) snapshot_bytes: u64,
    /// Oldest first.
    pub(crate) keepsakes: Vec<Keepsakes>,
}

/// How a stretch begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Opening {
    pub(crate) first: Position,
    /// A log's very first stretch has no recap.
    pub(crate) recap_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Closed {
    pub(crate) opening: Opening,
    pub(crate) end: Position,
    pub(crate) ended: Time,
    pub(crate) bytes: u64,
}

/// A pack with the keepsakes of some checkpoints, each behind its checkpoint's position.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Keepsakes {
    pub(crate) last: Position,
    pub(crate) bytes: u64,
}

/// The kinds of files that the contents name.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Records,
    Recap,
    Snapshot,
    Keepsakes,
    Sled,
}

impl Part {
    const ALL: [Self; 5] = [
        Self::Records,
        Self::Recap,
        Self::Snapshot,
        Self::Keepsakes,
        Self::Sled,
    ];

    fn word(self) -> &'static str {
        match self {
            Self::Records => "records",
            Self::Recap => "recap",
            Self::Snapshot => "snapshot",
            Self::Keepsakes => "keepsakes",
            Self::Sled => "sled",
        }
    }

    pub(crate) fn name(self, position: Position) -> String {
        match position.0 {
            0 => self.word().to_owned(),
            position => format!("{}-{position}", self.word()),
        }
    }

    /// Whether `name` is one that [`name`](Self::name) gives.
    pub(crate) fn is_name(name: &str) -> bool {
        let (word, position) = name.split_once('-').unwrap_or((name, "0"));
        position.parse::<u64>().is_ok() && Self::ALL.iter().any(|part| part.word() == word)
    }
}

impl Closed {
    pub(crate) fn stretch(&self) -> Stretch {
        Stretch {
            bytes: self.bytes + self.opening.recap_bytes.unwrap_or(0),
            ended: self.ended,
        }
    }
}

impl Contents {
    /// That of the oldest stretch.
    pub(crate) fn opening(&self) -> Opening {
        self.closed.first().map_or(self.open, |it| it.opening)
    }

    pub(crate) fn keepsake_bytes(&self) -> u64 {
        self.keepsakes.iter().map(|it| it.bytes).sum()
    }

    /// Of all but sled.
    pub(crate) fn bytes(&self) -> u64 {
        let closed: u64 = self.closed.iter().map(|it| it.stretch().bytes).sum();
        closed + self.open.recap_bytes.unwrap_or(0) + self.snapshot_bytes + self.keepsake_bytes()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = String> {
        let open = [Part::Sled, Part::Recap, Part::Snapshot].map(|it| it.name(self.open.first));
        let closed = self.closed.iter().map(|it| it.opening.first);
        let closed = closed.flat_map(|first| [Part::Records.name(first), Part::Recap.name(first)]);
        let keepsakes = self
            .keepsakes
            .iter()
            .map(|it| Part::Keepsakes.name(it.last));
        open.into_iter().chain(closed).chain(keepsakes)
    }
}
