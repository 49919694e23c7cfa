//! The records that replace the trimmed part of a log.
//!
//! A trimmed log is read as if it began with this preamble, in the positions just before its start:
//!
//! ```text
//! Trimmed, the keepsakes' events      if there are any
//! Trimmed, the recap's events, Planned with the actions that are still unanswered
//! ```

use crate::machine::Keepsake;
use crate::{Entry, Log, LogError, Machine, Position, Record};

type Records<'a, M> = Box<dyn Iterator<Item = Result<Record<M>, LogError>> + 'a>;

/// Empty if nothing was trimmed.
pub(crate) fn preamble<'a, M: Machine + 'a>(log: &'a (impl Log + ?Sized)) -> Records<'a, M> {
    let mut recap = log.recap().map(|bytes| Record::decode_recap(&bytes?));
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
    let read = || {
        log.keepsakes().map(|bytes| {
            serde_json::from_slice::<Keepsake<M>>(&bytes?)
                .map_err(|error| LogError::Damaged(format!("a kept result: {error}")))
        })
    };
    let sizes = read().map(|keepsake| Ok(keepsake?.1.len() as u64));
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
    let records = read().skip(skipped).flat_map(move |keepsake| {
        let (at, events) = match keepsake {
            Ok(keepsake) => keepsake,
            Err(error) => return vec![Err(error)],
        };
        let record = |(event, position)| Ok(Record::new(position, at, Entry::Event(event)));
        events.into_iter().zip(&mut positions).map(record).collect()
    });
    Ok(Box::new([Ok(header)].into_iter().chain(records)))
}
