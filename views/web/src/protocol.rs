//! What a controller's server and its client agree on.

use benchfold_core::Position;
use serde::{Deserialize, Serialize};

/// The header of `GET /log` that gives the log's end at the time of the request.
pub(crate) const END_HEADER: &str = "benchfold-end";

/// The query of `GET /log/stored`.
#[derive(Clone, Copy, Deserialize)]
pub(crate) struct PartQuery {
    pub(crate) part: Part,
    /// The first record, the checkpoint, or for keepsakes the log's start.
    pub(crate) at: Position,
    /// How many records, or which part of an index.
    pub(crate) number: usize,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) enum Part {
    Layout,
    Records,
    Recap,
    Keepsakes,
    Index,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) start: Position,
    pub(crate) checkpoints: Vec<Position>,
}

/// The answer is a list of items. Each is this byte, a length of eight bytes, and so many bytes.
#[derive(Clone, Copy)]
pub(crate) enum ItemKind {
    Stored,
    Damage,
    Failure,
}
