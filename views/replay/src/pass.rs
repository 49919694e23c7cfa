//! One pass of `replay` over a log, and the ways in which it gets ahead faster.

use std::thread;

use benchfold_core::{Log, LogError, Position, Replay, Time, recap};
use benchfold_files::{Header, Record};
use benchfold_log::LogView;
use benchfold_machine::Controller;

use crate::gaps::Gaps;
use crate::items::ObjectTracker;
use crate::segment::records_in;
use crate::verification::Verification;

/// Each thread holds a whole state.
const MAX_THREADS: usize = 4;

/// What a replay has gathered so far.
pub struct Pass<'a> {
    header: &'a Header,
    /// The state.
    pub replay: Replay<Controller>,
    /// What is shown beyond the state.
    pub tracker: ObjectTracker,
    /// With `--verify`.
    pub verification: Option<Verification>,
    /// Those of a recording.
    pub gaps: Gaps,
    /// The last record's position and time.
    pub last: Option<(Position, Time)>,
}

impl<'a> Pass<'a> {
    /// A pass over a log with `header`.
    pub fn new(header: &'a Header, keeps_deleted: bool, verifies: bool) -> Self {
        Self {
            header,
            replay: Replay::default(),
            tracker: ObjectTracker::new(keeps_deleted),
            verification: verifies.then(Verification::default),
            gaps: Gaps::default(),
            last: None,
        }
    }

    /// Folds the next record.
    pub fn read(&mut self, record: &Record) {
        match &mut self.verification {
            Some(verification) => verification.check(&mut self.replay, record, self.header),
            None => self.replay.fold(record),
        }
        self.tracker.update(record, self.replay.driver().machine());
        self.gaps.read(record);
        self.last = Some((record.position, record.at));
    }

    /// Takes a new pass towards the last of `checkpoints`, which begin with the log's start. It may
    /// stop earlier, as at damage, so read on from its driver's end. With `is_whole`, it may also go
    /// on to the log's end.
    #[must_use]
    pub fn fast_forward(self, log: &LogView, checkpoints: &[Position], is_whole: bool) -> Self {
        if self.verification.is_some() || self.tracker.keeps_deleted() {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            let bounds = checkpoints
                .iter()
                .copied()
                .chain(is_whole.then(|| log.end()));
            return self.read_in_parts(log, &Vec::from_iter(bounds), cores.min(MAX_THREADS));
        }
        let warn = |error: &LogError| tracing::warn!("a checkpoint is not used: {error}");
        let resume = |at: &Position| self.empty().resume(log, *at).inspect_err(warn).ok();
        checkpoints.iter().rev().find_map(resume).unwrap_or(self)
    }

    fn empty(&self) -> Self {
        let verifies = self.verification.is_some();
        Self::new(self.header, self.tracker.keeps_deleted(), verifies)
    }

    fn resume(mut self, log: &dyn Log, checkpoint: Position) -> Result<Self, LogError> {
        recap(log, checkpoint).try_for_each(|it| it.map(|it| self.read(&it)))?;
        Ok(self)
    }

    /// Stops quietly at an error, which whoever reads on will meet again.
    fn read_range(mut self, log: &dyn Log, range: std::ops::Range<Position>) -> Self {
        (records_in(log, range).map_while(Result::ok)).for_each(|it| self.read(&it));
        self
    }

    /// Each thread folds one part of the log, from the recap before it. A verification takes a part
    /// only if that recap is the very state that the part before it led to, and else folds it again.
    /// So it finds all that a single fold would.
    fn read_in_parts(self, log: &LogView, bounds: &[Position], threads: usize) -> Self {
        let segments = bounds.len().saturating_sub(1);
        let parts = threads.min(segments);
        let bound = |part: usize| bounds[segments * part / parts];
        if parts < 2 {
            return self;
        }
        thread::scope(|scope| {
            let spawn = |part| {
                let (pass, range) = (self.empty(), bound(part)..bound(part + 1));
                scope.spawn(move || {
                    let pass = pass.resume(log, range.start).ok()?;
                    let before = pass.verification.as_ref().map(|_| pass.replay.clone());
                    Some((before, pass.read_range(log, range)))
                })
            };
            let threads = Vec::from_iter((1..parts).map(spawn));
            let mut pass = self.read_range(log, Position::default()..bound(1));
            for (part, thread) in (1..).zip(threads) {
                let range = bound(part)..bound(part + 1);
                let later = thread
                    .join()
                    .unwrap_or_else(|it| std::panic::resume_unwind(it));
                pass = match later {
                    _ if pass.replay.driver().end() != range.start => pass,
                    Some((before, later))
                        if before.iter().all(|it| it.agrees_with(&pass.replay)) =>
                    {
                        pass.followed_by(later)
                    }
                    _ => pass.read_range(log, range),
                };
            }
            pass
        })
    }

    fn followed_by(self, later: Self) -> Self {
        let verifications = self.verification.zip(later.verification);
        Self {
            tracker: self.tracker.followed_by(later.tracker),
            verification: verifications.map(|(first, later)| first.followed_by(later)),
            ..later
        }
    }
}
