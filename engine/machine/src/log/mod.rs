//! How a log stores this machine's records, and what it keeps to find them again.

pub(crate) mod codec;
pub(crate) mod index;

use benchfold_core::Machine;
use benchfold_events::{Action, Event, Outcome};

use crate::state::Key;

/// The controller, as far as its records go.
pub(crate) trait Recorded:
    Machine<Key = Key, Event = Event, Action = Action, Outcome = Outcome>
{
}

impl<M: Machine<Key = Key, Event = Event, Action = Action, Outcome = Outcome>> Recorded for M {}
