//! Prepares a checkpoint or a trim. Nothing here changes the log until the new contents are stored.

use std::sync::Arc;

use benchfold_core::{Checkpoint, Items, Log, LogError, Position, Retention, Time};

use super::contents::{Closed, Contents, Keepsakes, Opening, Part};
use super::database::Database;
use super::disk;
use super::reader::SledView;
use crate::pack;

/// A smaller pack of keepsakes takes the next ones too, so that files stay few.
const KEEPSAKE_PACK_BYTES: u64 = 128 << 10;

/// Packs the open stretch, and begins a new one behind `checkpoint`.
pub(crate) fn close(log: &SledView, checkpoint: &Checkpoint) -> Result<SledView, LogError> {
    let (opening, end) = (log.contents.open, log.end);
    disk::require_room(log.files.path(), log.contents.snapshot_bytes as usize)?;
    let path = |part| log.files.part(part, end);
    let mut contents = Contents::clone(&log.contents);
    let write =
        |part, items: &Items| pack::write(&path(part), |to| items.for_each(|it| to.add(it)));
    contents.closed.push(Closed {
        opening,
        end,
        ended: checkpoint.at,
        bytes: pack::write(&log.files.part(Part::Records, opening.first), |to| {
            log.scan(opening.first).try_for_each(|it| to.add(&it?.1))
        })?,
    });
    contents.open = Opening {
        first: end,
        recap_bytes: Some(write(Part::Recap, &checkpoint.recap)?),
    };
    contents.snapshot_bytes = write(Part::Snapshot, &checkpoint.snapshot)?;
    if !checkpoint.keepsakes.is_empty() {
        let small = contents
            .keepsakes
            .last()
            .filter(|it| it.bytes < KEEPSAKE_PACK_BYTES);
        let earlier: Option<Vec<_>> =
            small.and_then(|it| log.pack(Part::Keepsakes, it.last).map(Result::ok).collect());
        contents.keepsakes.pop_if(|_| earlier.is_some());
        let new = checkpoint.keepsakes.iter();
        let new = new.map(|keepsake| [&end.0.to_be_bytes()[..], keepsake].concat());
        let items = Vec::from_iter(earlier.into_iter().flatten().chain(new));
        let bytes = write(Part::Keepsakes, &items.into())?;
        contents.keepsakes.push(Keepsakes { last: end, bytes });
    }
    with_new_stretch(log, contents)
}

/// Has an empty log begin at `start`.
pub(crate) fn skip(log: &SledView, start: Position) -> Result<SledView, LogError> {
    let mut contents = Contents::default();
    contents.open.first = start;
    with_new_stretch(log, contents)
}

fn with_new_stretch(log: &SledView, contents: Contents) -> Result<SledView, LogError> {
    let end = contents.open.first;
    disk::require_room(log.files.path(), 0)?;
    let database = Database::open(&log.files.part(Part::Sled, end))?;
    database.sync()?;
    log.files.sync(end)?;
    Ok(SledView {
        contents: Arc::new(contents),
        database: Arc::new(database),
        end,
        ..log.clone()
    })
}

/// The log without what `retention` does not allow.
pub(crate) fn trim(log: &SledView, retention: &Retention, now: Time) -> SledView {
    let mut contents = Contents::clone(&log.contents);
    // The newest pack stays, however low the limit.
    while contents.keepsakes.len() > 1 && contents.keepsake_bytes() > retention.keepsake_bytes() {
        contents.keepsakes.remove(0);
    }
    let stretches = contents.closed.iter().map(Closed::stretch);
    let expired = retention.expired(stretches, contents.bytes(), now);
    contents.closed.drain(..expired);
    SledView {
        contents: Arc::new(contents),
        ..log.clone()
    }
}
