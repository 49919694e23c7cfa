//! Counts the actions and bytes in a log. The CLI tests share this file.

use benchfold_core::{Entry, Log, Position, records};
use benchfold_events::Action;
use benchfold_machine::Controller;

pub(crate) fn actions(log: &impl Log) -> impl Iterator<Item = Action> {
    let decisions =
        records::<Controller>(log, Position(0)).flat_map(|record| match record.unwrap().entry {
            Entry::Planned(decisions) => decisions,
            _ => Vec::new(),
        });
    decisions.map(|decision| decision.action)
}

/// The size of all records, before compression.
pub(crate) fn record_bytes(log: &impl Log) -> f64 {
    let sizes = log.scan(Position(0)).map(|it| it.unwrap().1.len());
    sizes.sum::<usize>() as f64
}

pub(crate) fn status_bytes(log: &impl Log) -> f64 {
    let sizes = actions(log).map(|action| match action {
        Action::WriteStatus(_, status) => status.to_manifest().to_string().len(),
        _ => 0,
    });
    sizes.sum::<usize>() as f64
}
