//! The records that replace the trimmed part of a log.
//!
//! A trimmed log is read as if it began with this preamble, in the positions just before its start:
//!
//! ```text
//! Trimmed, the keepsakes' events      if there are any
//! Trimmed, the recap's events, Planned with the actions that are still unanswered
//! ```

use serde::de::{DeserializeOwned, IgnoredAny};

use crate::machine::Keepsake;
use crate::{Entry, Log, LogError, Machine, Position, Record};

type Records<'a, M> = Box<dyn Iterator<Item = Result<Record<M>, LogError>> + 'a>;

/// `recap` is that of the log's start. Empty if nothing was trimmed.
pub(crate) fn preamble<'a, M: Machine + 'a>(
    log: &'a (impl Log + ?Sized),
    mut recap: impl Iterator<Item = Result<Record<M>, LogError>> + 'a,
) -> Records<'a, M> {
    let header = match recap.next() {
        Some(Ok(header)) => header,
        other => return Box::new(other.into_iter()),
    };
    match keepsakes(log, header.clone()) {
        Ok(keepsakes) => Box::new(keepsakes.chain([Ok(header)]).chain(recap)),
        Err(error) => Box::new(std::iter::once(Err(error))),
    }
}

/// The keepsakes as records, behind a copy of `header`. They are read twice, since the first one's
/// position depends on how many there are.
fn keepsakes<'a, M: Machine + 'a>(
    log: &'a (impl Log + ?Sized),
    mut header: Record<M>,
) -> Result<Records<'a, M>, LogError> {
    let size = |bytes| Ok(decode::<(IgnoredAny, Vec<IgnoredAny>)>(bytes)?.1.len() as u64);
    let sizes = log.keepsakes().map(size);
    let sizes = sizes.collect::<Result<Vec<_>, LogError>>()?;
    let (mut first, mut skipped) = (header.position.0, sizes.len());
    for size in sizes.iter().rev() {
        if first <= *size {
            break;
        }
        (first, skipped) = (first - size, skipped - 1);
    }
    if skipped == sizes.len() {
        return Ok(Box::new(std::iter::empty()));
    }
    header.position = Position(first - 1);
    let mut positions = (first..).map(Position);
    let records = log.keepsakes().skip(skipped).flat_map(move |bytes| {
        let (at, events) = match decode::<Keepsake<M>>(bytes) {
            Ok(keepsake) => keepsake,
            Err(error) => return vec![Err(error)],
        };
        let record = |(event, position)| Ok(Record::new(position, at, Entry::Event(event)));
        events.into_iter().zip(&mut positions).map(record).collect()
    });
    Ok(Box::new([Ok(header)].into_iter().chain(records)))
}

fn decode<T: DeserializeOwned>(keepsake: Result<Vec<u8>, LogError>) -> Result<T, LogError> {
    serde_json::from_slice(&keepsake?)
        .map_err(|error| LogError::Damaged(format!("a kept result: {error}")))
}
