//! Merges several recordings into one history.

use std::collections::VecDeque;

use benchfold_events::{Event, Kind, Time, Uid, Version};

use super::{Recorder, TimedEvent, TimedEvents};
use crate::{Record, Result};

/// Keeps each file's own order. Between files, events of one kind are ordered by resource version,
/// and others by time. The order of `files` does not matter.
pub(crate) fn merge(files: Vec<TimedEvents<'_>>) -> impl Iterator<Item = Result<Record>> {
    let mut files = Vec::from_iter(files.into_iter().map(|file| file.fuse().peekable()));
    let (mut recorder, mut ready) = (Recorder::default(), VecDeque::new());
    std::iter::from_fn(move || {
        while ready.is_empty() {
            let heads = files.iter_mut().enumerate();
            let heads: Vec<_> = heads
                .filter_map(|(index, file)| Some((file.peek()?.as_ref().ok().map(sort_key), index)))
                .collect();
            let is_oldest_of_kind = |(head, _): &&(Option<SortKey>, usize)| {
                let mut others = heads.iter().filter_map(|(other, _)| head.zip(*other));
                !others.any(|(head, other)| other.kind == head.kind && other.version < head.version)
            };
            // An error has no sort key, and so comes first.
            let (_, index) = *heads.iter().filter(is_oldest_of_kind).min()?;
            match files[index].next()? {
                Ok((at, event)) => ready.extend(recorder.observe(at, event)),
                Err(error) => {
                    files.clear();
                    return Some(Err(error));
                }
            }
        }
        ready.pop_front().map(Ok)
    })
}

/// Times are whole seconds. Within one, versions are the best guess even between kinds, since most
/// clusters count all kinds together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SortKey {
    at: Time,
    version: Version,
    kind: Option<Kind>,
    uid: Uid,
    is_removal: bool,
}

fn sort_key((at, event): &TimedEvent) -> SortKey {
    let (version, kind, uid) = match event {
        Event::Observed(it) => (it.meta().version, Some(it.kind()), it.meta().uid),
        Event::Removed { kind, uid, version } => (*version, Some(*kind), *uid),
        Event::Warned(warning) => (warning.version, None, warning.subject),
        _ => Default::default(),
    };
    SortKey {
        at: *at,
        version,
        kind,
        uid,
        is_removal: matches!(event, Event::Removed { .. }),
    }
}
