//! Queries of the index, as of one record.

use benchfold_core::Position;
use benchfold_events::{Kind, Object, Phase, Run};
use benchfold_report::Report;
use itertools::Itertools;

use super::{LogIndex, ObjectHistory, RecordSummary, Revision};

/// The log's objects and records as they were just after one record.
#[derive(Clone, Copy)]
pub struct LogState<'a> {
    index: &'a LogIndex,
    /// How many of the log's records it includes.
    count: usize,
}

/// An object as of a [`LogState`]. It may have been deleted by then.
#[derive(Clone, Copy)]
pub struct ObjectState<'a> {
    index: &'a LogIndex,
    /// The object's identity and revisions.
    pub history: &'a ObjectHistory,
    revision: Revision,
}

impl LogIndex {
    /// The state after the record at `position` or the nearest one, or else at the log's end.
    pub fn at(&self, position: Option<Position>) -> LogState<'_> {
        let is_seen = |it: &Position| position.is_none_or(|position| *it <= position);
        let count = self.positions.partition_point(is_seen).max(1);
        LogState {
            index: self,
            count: count.min(self.positions.len()),
        }
    }
}

impl<'a> LogState<'a> {
    pub(crate) fn position(self) -> Option<Position> {
        Some(self.index.positions[self.count.checked_sub(1)?])
    }

    pub(crate) fn is_local(self) -> bool {
        self.index.is_local
    }

    pub(crate) fn moved_to(self, position: Position) -> Self {
        self.index.at(Some(position))
    }

    pub(crate) fn bounds(self) -> Option<(Position, Position)> {
        let positions = &self.index.positions;
        Some((*positions.first()?, *positions.last()?))
    }

    pub(crate) fn summary(self) -> Option<RecordSummary> {
        self.index.summaries.get(self.count.checked_sub(1)?)
    }

    /// The last `before` records up to this state, and the next `after`.
    pub(crate) fn records(self, before: usize, after: usize) -> Vec<(Position, RecordSummary)> {
        let (positions, summaries) = (&self.index.positions, &self.index.summaries);
        let numbers = self.count.saturating_sub(before)..self.count + after;
        Vec::from_iter(numbers.map_while(|it| Some((*positions.get(it)?, summaries.get(it)?))))
    }

    pub(crate) fn decision_records(self) -> (&'a [Position], &'a [Position]) {
        let all = &self.index.decision_records;
        all.split_at(all.partition_point(|it| Some(*it) <= self.position()))
    }

    /// The wanted objects, oldest first, including deleted ones.
    pub fn objects(self, is_wanted: impl Fn(&ObjectHistory) -> bool) -> Vec<ObjectState<'a>> {
        let (index, position) = (self.index, self.position());
        let histories = index.histories.values().filter(|it| is_wanted(it));
        let mut found = Vec::from_iter(histories.filter_map(|history| {
            let seen = (history.revisions).partition_point(|it| Some(it.since) <= position);
            let revision = history.revisions[seen.checked_sub(1)?];
            Some(ObjectState {
                index,
                history,
                revision,
            })
        }));
        found.sort_by_key(|it| (it.history.created, it.history.revisions[0].since));
        found
    }

    /// The latest wanted Run, or else the latest wanted BenchmarkJob that has no owner.
    pub fn latest(self, is_wanted: impl Fn(&ObjectHistory) -> bool) -> Option<ObjectState<'a>> {
        let mut runs = self.objects(|it| it.kind == Kind::Run && is_wanted(it));
        let is_lone = |it: &ObjectHistory| it.kind == Kind::BenchmarkJob && it.owner.is_none();
        (runs.pop()).or_else(|| self.objects(|it| is_lone(it) && is_wanted(it)).pop())
    }

    /// The report of a Run or a BenchmarkJob, with at most `max_earlier` earlier Runs.
    pub fn report(self, subject: ObjectState, max_earlier: usize) -> Option<Report> {
        let history = subject.history;
        let run = match subject.object()? {
            Object::Run(run) => *run,
            Object::BenchmarkJob(job) => return Some(Report::from_job(*job)),
            _ => return None,
        };
        let mut jobs = self.objects(|it| it.owner == Some(history.uid));
        jobs.sort_by_key(|it| it.revision.number);
        let jobs = jobs.iter().filter_map(|it| match it.object()? {
            Object::BenchmarkJob(job) => Some(*job),
            _ => None,
        });
        let jobs = jobs.collect();
        let mut report = Report::from_run(run, jobs, self.earlier_runs(history, max_earlier));
        if report.needs_analysis() {
            let related = self.objects(|it| match it.kind {
                Kind::Analysis => it.owner == Some(history.uid),
                kind => kind == Kind::Profile && it.namespace == history.namespace,
            });
            report.restore_checks(related.iter().filter_map(|it| it.object()));
        }
        Some(report)
    }

    /// The last `limit` Runs of the same Scenario before `run`, oldest first.
    pub fn earlier_runs(self, run: &ObjectHistory, limit: usize) -> Vec<Run> {
        let runs = self.objects(|it| {
            (it.kind, &it.namespace, &it.scenario) == (Kind::Run, &run.namespace, &run.scenario)
        });
        let earlier = runs.iter().take_while(|it| it.history.uid != run.uid);
        earlier.tail(limit).filter_map(|it| it.run()).collect()
    }
}

impl ObjectState<'_> {
    /// The object at this revision, or its last version if it was deleted.
    pub(crate) fn object(self) -> Option<Object> {
        self.index.objects.get(self.revision.number)
    }

    pub(crate) fn run(self) -> Option<Run> {
        match self.object()? {
            Object::Run(run) => Some(*run),
            _ => None,
        }
    }

    pub(crate) fn phase(self) -> Phase {
        self.revision.phase
    }

    pub(crate) fn is_deleted(self) -> bool {
        self.revision.is_deleted
    }
}
