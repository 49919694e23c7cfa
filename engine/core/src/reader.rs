//! Decodes the records of a log.

use std::borrow::BorrowMut;

use crate::preamble::preamble;
use crate::{Codec, Log, LogError, Machine, Position, Record};

/// Decodes the records of `log`, starting at `from`. If that position was trimmed, it begins with
/// an [`Entry::Trimmed`](crate::Entry::Trimmed) and the records that replace the trimmed ones.
pub fn records<'a, M: Machine + 'a>(
    log: &'a (impl Log + ?Sized),
    from: Position,
) -> impl Iterator<Item = Result<Record<M>, LogError>> {
    read(Reader::new(from), log)
}

/// The records that restate the state at one of the log's [`checkpoints`](Log::checkpoints), or at
/// its start. Folding them, and then the records from there on, gives what folding all would.
pub fn recap<'a, M: Machine + 'a>(
    log: &'a (impl Log + ?Sized),
    checkpoint: Position,
) -> impl Iterator<Item = Result<Record<M>, LogError>> {
    let stored = match checkpoint == log.start() {
        true => log.recap(),
        false => log.recap_at(checkpoint),
    };
    let mut codec = M::codec();
    let what = move || format!("the state before record {checkpoint}");
    stored.map(move |bytes| Record::read(&mut *codec, &bytes?, what))
}

/// Like [`records`], for a log that grows: each call of [`read`](Self::read) goes on after the last
/// record that the one before it gave.
#[derive(Debug)]
pub struct Reader<M: Machine> {
    codec: Box<dyn Codec<M>>,
    next: Position,
    /// Whether the codec has seen what the next record may refer to.
    is_primed: bool,
}

impl<M: Machine> Reader<M> {
    /// A reader that begins at `from`.
    pub fn new(from: Position) -> Self {
        Self {
            codec: M::codec(),
            next: from,
            is_primed: false,
        }
    }

    /// The records up to the end of `log`, or to the first error.
    pub fn read<'a>(
        &'a mut self,
        log: &'a (impl Log + ?Sized),
    ) -> impl Iterator<Item = Result<Record<M>, LogError>> {
        read(self, log)
    }

    /// Where decoding has to begin.
    fn first_needed(&self, log: &(impl Log + ?Sized)) -> Result<Position, LogError> {
        Ok(match log.last_checkpoint() {
            _ if self.is_primed || !self.codec.refers_back() || self.next <= log.start() => {
                self.next
            }
            last if last <= self.next => last,
            _ => {
                (log.checkpoints()?.into_iter().rfind(|it| *it <= self.next)).unwrap_or(log.start())
            }
        })
    }
}

fn read<'a, M: Machine + 'a>(
    mut reader: impl BorrowMut<Reader<M>> + 'a,
    log: &'a (impl Log + ?Sized),
) -> impl Iterator<Item = Result<Record<M>, LogError>> {
    let preamble =
        (reader.borrow().next < log.start()).then(|| preamble(log, recap(log, log.start())));
    let mut stored = match reader.borrow().first_needed(log) {
        Ok(first) => log.scan(first),
        Err(error) => Box::new(std::iter::once(Err(error))),
    };
    let (mut preamble, mut has_failed) = (preamble.into_iter().flatten().fuse(), false);
    std::iter::from_fn(move || {
        let reader = reader.borrow_mut();
        let mut next_kept = || {
            let mut decode =
                |(at, bytes): (_, Vec<u8>)| Record::read_at(&mut *reader.codec, at, &bytes);
            let mut decoded = stored.by_ref().map(|it| it.and_then(&mut decode));
            decoded.find(|it| !it.as_ref().is_ok_and(|it| it.position < reader.next))
        };
        let record = (!has_failed).then(|| preamble.next().or_else(&mut next_kept))??;
        (has_failed, reader.is_primed) = (record.is_err(), record.is_ok());
        reader.next = record.as_ref().map_or(reader.next, |it| it.position.next());
        Some(record)
    })
}
