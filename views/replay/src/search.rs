//! Reads only those segments of a log that concern some objects.

use benchfold_core::{Log, LogError, Replay};
use benchfold_files::Record;
use benchfold_machine::{Controller, Mention};

use crate::segment::{Segment, state_at};

/// Follows some objects through a log, and needs no record that does not concern them.
pub trait Follower {
    /// Whether it needs a stretch of records, of which `has` tells what they mention.
    fn needs(&self, has: &dyn Fn(Mention) -> bool) -> bool;

    /// Folds `record` into `replay`, and takes what it needs of it.
    fn read(&mut self, record: &Record, replay: &mut Replay<Controller>);
}

/// Gives `follower` the segments that it needs and the last one. Returns the state at the end.
pub fn follow(log: &dyn Log, follower: &mut dyn Follower) -> Result<Replay<Controller>, LogError> {
    let (segments, mut replay) = (Segment::all(log)?, Replay::default());
    // A reply does not say whom it concerns, so what awaits one needs the next segment too.
    let mut awaiting = Vec::new();
    for segment in &segments {
        let awaiting_before = std::mem::take(&mut awaiting);
        if segment.range.end < log.end()
            && let Some(summary) = segment.summary(log)?
            && !follower.needs(&|it| summary.has(it) || awaiting_before.contains(&it))
        {
            continue;
        }
        if replay.driver().end() != segment.range.start {
            replay = state_at(log, segment.range.start)?;
        }
        for record in segment.records(log) {
            follower.read(&record?, &mut replay);
        }
        for (key, action) in replay.driver().all_unanswered() {
            let uids = action
                .target()
                .map(|it| it.uid)
                .into_iter()
                .chain([key.uid]);
            awaiting.extend(uids.map(Mention::of_uid));
        }
    }
    Ok(replay)
}
