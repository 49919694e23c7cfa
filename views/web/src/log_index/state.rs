//! Queries of a log, as of one record.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use benchfold_core::{Log, LogError, Position, Time};
use benchfold_events::{Indexes, Kind, Object, Run, Uid};
use benchfold_files::Header;
use benchfold_machine::{Controller, Mention, ObjectSummary};
use benchfold_replay::{Block, Segment, collect_objects, records_in};
use benchfold_report::Report;
use itertools::Itertools;

use super::cursor::{Cursor, has_decisions};
use super::record_summary::RecordSummary;

/// Of the manifests of deleted objects, so much stays decompressed while a page is made.
const MAX_CACHED_BYTES: usize = 16 << 20;

/// The log's objects and records as they were just after one record.
pub struct LogState<'a> {
    log: &'a dyn Log,
    header: &'a Header,
    /// The segments before the cursor's, and the rest.
    earlier: &'a [Arc<Segment>],
    later: &'a [Arc<Segment>],
    cursor: &'a Cursor,
    damage: Option<String>,
    live: Vec<(ObjectSummary, &'a Object)>,
    /// By the first object of their block.
    manifests: RefCell<BTreeMap<Position, Vec<String>>>,
    /// The first error of a query. Whatever was made of the answers is then thrown away.
    failure: RefCell<Option<LogError>>,
}

/// An object as of a [`LogState`]. It may have been deleted by then.
#[derive(Clone, Copy)]
pub struct ObjectState<'a> {
    state: &'a LogState<'a>,
    /// Its identity and phase.
    pub summary: &'a ObjectSummary,
    origin: Origin<'a>,
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    Live(&'a Object),
    /// The cursor's index has it, and for a Scenario or a Run the object too.
    Recent(Option<&'a Object>),
    /// A line of a block's manifests.
    Earlier(&'a Segment, &'a Block, usize),
}

impl<'a> LogState<'a> {
    pub(super) fn new(
        log: &'a dyn Log,
        header: &'a Header,
        segments: &'a [Arc<Segment>],
        earlier: usize,
        cursor: &'a Cursor,
        damage: Option<String>,
    ) -> Self {
        let (earlier, later) = segments.split_at(earlier);
        let ours = cursor
            .replay
            .driver()
            .machine()
            .objects()
            .filter(|it| it.kind().is_ours());
        Self {
            log,
            header,
            earlier,
            later,
            cursor,
            damage,
            live: ours
                .map(|it| (ObjectSummary::new(it, cursor.end()), it))
                .collect(),
            manifests: RefCell::default(),
            failure: RefCell::default(),
        }
    }

    pub(super) fn read<T>(self, read: impl FnOnce(&LogState) -> T) -> Result<T, LogError> {
        let answer = read(&self);
        self.failure.into_inner().map_or(Ok(answer), Err)
    }

    fn checked<T>(&self, result: Result<T, LogError>) -> Option<T> {
        let note = |error| _ = self.failure.borrow_mut().get_or_insert(error);
        result.map_err(note).ok()
    }

    fn machine(&self) -> &Controller {
        self.cursor.replay.driver().machine()
    }

    /// Why deleted objects may be missing, or why it is not at the record that was asked for.
    pub fn caveat(&self) -> Option<String> {
        if let Some(cause) = &self.damage {
            return Some(format!("The log is damaged after this record: {cause}"));
        }
        if let Some(it) = self.earlier.iter().find(|it| it.is_damaged()) {
            let (first, end) = (it.range.start, it.range.end);
            return Some(format!(
                "The log is damaged between records {first} and {end}, so Runs that were deleted may be missing."
            ));
        }
        let unread = self.earlier.iter().rfind(|it| it.blocks().is_none())?;
        Some(format!(
            "Runs that were deleted before record {} are still being read. Load the page again to see them.",
            unread.range.end
        ))
    }

    pub(crate) fn position(&self) -> Option<Position> {
        self.cursor.end().0.checked_sub(1).map(Position)
    }

    pub(crate) fn time(&self) -> Option<Time> {
        self.cursor.time
    }

    pub(crate) fn is_local(&self) -> bool {
        self.header.world == "local"
    }

    pub(crate) fn end(&self) -> Position {
        self.log.end()
    }

    /// The first and the last record that can be shown.
    pub(crate) fn bounds(&self) -> Option<(Position, Position)> {
        let last = Position(self.log.end().0.checked_sub(1)?);
        Some((self.log.start().min(last), last))
    }

    /// The last few records, up to this one.
    pub(crate) fn recent_records(&self) -> impl Iterator<Item = &RecordSummary> {
        self.cursor.recent.iter()
    }

    /// The last two records with decisions, up to this one.
    pub(crate) fn recent_decisions(&self) -> impl DoubleEndedIterator<Item = &RecordSummary> {
        self.cursor.decisions.iter()
    }

    /// The next `count` records, and the position of the next with decisions.
    pub(crate) fn next_records(&self, count: usize) -> (Vec<RecordSummary>, Option<Position>) {
        let (mut summaries, mut decision, mut replay) = (Vec::new(), None, None);
        let range = self.cursor.end()..self.log.end();
        for record in records_in(self.log, range).map_while(Result::ok) {
            if summaries.len() < count {
                let replay = replay.get_or_insert_with(|| self.cursor.replay.clone());
                summaries.push(RecordSummary::new(
                    &record,
                    replay.driver(),
                    self.header.untimed,
                ));
                replay.fold(&record);
            }
            decision = decision.or(has_decisions(&record).then_some(record.position));
            if summaries.len() == count && (decision.is_some() || self.header.is_recording()) {
                break;
            }
        }
        (summaries, decision)
    }

    /// Each object once for each block that has it, oldest first, and then the live ones.
    fn versions(&self) -> impl Iterator<Item = ObjectState<'_>> {
        let earlier = self.earlier.iter().flat_map(|segment| {
            segment.blocks().into_iter().flatten().flat_map(|block| {
                let lines = block.objects.iter().zip(0..);
                lines.map(|(summary, line)| (summary, Origin::Earlier(segment, block, line)))
            })
        });
        let recent =
            (self.cursor.index.objects()).map(|(summary, it)| (summary, Origin::Recent(it)));
        let live = self
            .live
            .iter()
            .filter(|(_, it)| it.meta().owned_by(Kind::Run).is_none());
        let live = live.map(|(summary, it)| (summary, Origin::Live(it)));
        (earlier.chain(recent).chain(live)).map(|(summary, origin)| ObjectState {
            state: self,
            summary,
            origin,
        })
    }

    /// The wanted objects, oldest first, including deleted ones, but none that a Run owns.
    pub fn objects(&self, is_wanted: impl Fn(&ObjectSummary) -> bool) -> Vec<ObjectState<'_>> {
        let mut found = BTreeMap::new();
        for it in self.versions().filter(|it| is_wanted(it.summary)) {
            let (_, known) = found
                .entry(it.summary.uid)
                .or_insert((it.summary.first, it));
            if !it.is_deleted() || it.summary.version >= known.summary.version {
                *known = it;
            }
        }
        let sorted = found
            .into_values()
            .sorted_by_key(|(first, it)| (it.summary.created, *first));
        sorted.map(|(_, it)| it).collect()
    }

    /// All of Benchfold's objects that exist, oldest first.
    pub(crate) fn live_objects(&self) -> Vec<ObjectState<'_>> {
        let sorted = self
            .live
            .iter()
            .sorted_by_key(|(it, _)| (it.created, it.name.len(), &it.name));
        Vec::from_iter(sorted.map(|(summary, object)| ObjectState {
            state: self,
            summary,
            origin: Origin::Live(object),
        }))
    }

    /// One of Benchfold's objects as it was last seen, and whether it has been deleted.
    pub(crate) fn object(&self, uid: Uid) -> Option<(Object, bool)> {
        let found = match self.machine().object(uid) {
            Some(object) => (object.clone(), false),
            None => (
                self.last_versions(uid, |it| it.meta().uid == uid).pop()?,
                true,
            ),
        };
        found.0.kind().is_ours().then_some(found)
    }

    /// The last version of each wanted object, in the segments that mention `uid`.
    fn last_versions(&self, uid: Uid, is_wanted: impl Fn(&Object) -> bool) -> Vec<Object> {
        let (mention, mut found) = (Mention::of_uid(uid), BTreeMap::new());
        for segment in self.earlier.iter().filter(|it| it.blocks().is_some()) {
            if self.checked(segment.may_mention(self.log, mention)) == Some(true) {
                let read = collect_objects(segment.records(self.log), &is_wanted, &mut found);
                // The caveat tells of damage.
                if !segment.is_damaged() {
                    self.checked(read);
                }
            }
        }
        if self.cursor.index.has(mention) {
            let records = records_in(self.log, self.cursor.segment_start..self.cursor.end());
            self.checked(collect_objects(records, &is_wanted, &mut found));
        }
        found.into_values().collect()
    }

    /// The first record that has a Run, and the last that changed it, even if that comes later.
    pub(crate) fn span(&self, run: Uid) -> Option<(Position, Position)> {
        let indexed = self
            .versions()
            .filter(|it| !matches!(it.origin, Origin::Live(_)));
        let mut all = indexed
            .map(|it| it.summary)
            .filter(|it| it.uid == run)
            .collect_vec();
        for segment in self
            .later
            .iter()
            .filter(|_| self.cursor.end() < self.log.end())
        {
            let (known, has_ended) = (all.len(), all.iter().any(|it| it.phase.is_final()));
            self.checked(segment.load_blocks(self.log))?;
            let objects = segment.blocks()?.iter().flat_map(|it| &it.objects);
            all.extend(objects.filter(|it| it.uid == run));
            if has_ended && all.len() == known {
                break;
            }
        }
        let last = all.iter().min_by_key(|it| (Reverse(it.version), it.last))?;
        Some((all.first()?.first, last.last))
    }

    /// The latest wanted Run, or else the latest wanted BenchmarkJob that no Run owns.
    pub fn latest(&self, is_wanted: impl Fn(&ObjectSummary) -> bool) -> Option<ObjectState<'_>> {
        let latest = |kind| self.objects(|it| it.kind == kind && is_wanted(it)).pop();
        latest(Kind::Run).or_else(|| latest(Kind::BenchmarkJob))
    }

    /// What a Run owns or owned, in the order of their last changes.
    fn children(&self, run: &Run, kind: Kind) -> Vec<Object> {
        let is_child =
            |it: &Object| it.kind() == kind && it.meta().owned_by(Kind::Run) == Some(run.meta.uid);
        let mut found = self
            .machine()
            .objects()
            .filter(|it| is_child(it))
            .cloned()
            .collect_vec();
        if self.machine().object(run.meta.uid).is_none() || !are_all(run, &found) {
            let mut deleted = self.last_versions(run.meta.uid, is_child);
            deleted.retain(|it| self.machine().object(it.meta().uid).is_none());
            found.extend(deleted);
        }
        found.sort_by_key(|it| it.meta().version);
        found
    }

    /// The report of a Run or a BenchmarkJob, with at most `max_earlier` earlier Runs.
    pub fn report(&self, subject: ObjectState, max_earlier: usize) -> Option<Report> {
        let run = match subject.object()? {
            Object::Run(run) => *run,
            Object::BenchmarkJob(job) => return Some(Report::from_job(*job)),
            _ => return None,
        };
        let jobs = self
            .children(&run, Kind::BenchmarkJob)
            .into_iter()
            .filter_map(|it| match it {
                Object::BenchmarkJob(job) => Some(*job),
                _ => None,
            });
        let earlier = self.earlier_runs(subject.summary, max_earlier);
        let mut report = Report::from_run(run.clone(), jobs.collect(), earlier);
        if report.needs_analysis() {
            let profiles =
                self.objects(|it| it.kind == Kind::Profile && it.namespace == run.meta.namespace);
            let profiles = profiles.iter().filter_map(|it| it.object());
            report.restore_checks(profiles.chain(self.children(&run, Kind::Analysis)));
        }
        Some(report)
    }

    /// The last `limit` Runs of the same Scenario before `run`, oldest first.
    pub fn earlier_runs(&self, run: &ObjectSummary, limit: usize) -> Vec<Run> {
        let runs = self.objects(|it| {
            (it.kind, &it.namespace, &it.scenario) == (Kind::Run, &run.namespace, &run.scenario)
        });
        let earlier = runs.iter().take_while(|it| it.summary.uid != run.uid);
        earlier.tail(limit).filter_map(|it| it.run()).collect()
    }

    fn manifest(&self, segment: &Segment, block: &Block, line: usize) -> Option<Object> {
        let (key, mut cache) = (block.objects.first()?.last, self.manifests.borrow_mut());
        if !cache.contains_key(&key) {
            if cache.values().flatten().map(String::len).sum::<usize>() > MAX_CACHED_BYTES {
                cache.clear();
            }
            let text = String::from_utf8(self.checked(segment.manifests(self.log, block))?).ok()?;
            cache.insert(key, text.lines().map(str::to_owned).collect());
        }
        serde_json::from_str(cache[&key].get(line)?).ok()
    }
}

/// Whether `children` are all that a live Run has had: its Analysis, or each job that has ended.
fn are_all(run: &Run, children: &[Object]) -> bool {
    let index = |it: &Object| match it {
        Object::BenchmarkJob(job) => Some(job.spec.get().ok()?.placement.as_ref()?.index),
        _ => None,
    };
    let indexes = children.iter().filter_map(index).unique().collect_vec();
    let has_all = |ended: &Indexes| {
        indexes.iter().filter(|it| ended.contains(**it)).count() as u64 == u64::from(ended.count())
    };
    let progress = run.status.iter().map(|it| &it.progress);
    !children.is_empty()
        && (indexes.is_empty()
            || progress
                .flat_map(|it| [&it.succeeded, &it.failed, &it.lost])
                .all(has_all))
}

impl ObjectState<'_> {
    /// The object, or its last version if it was deleted.
    pub(crate) fn object(self) -> Option<Object> {
        let held = match self.origin {
            Origin::Live(object) => Some(object.clone()),
            Origin::Recent(object) => object.cloned(),
            Origin::Earlier(segment, block, line) => self.state.manifest(segment, block, line),
        };
        held.or_else(|| Some(self.state.object(self.summary.uid)?.0))
    }

    pub(crate) fn run(self) -> Option<Run> {
        match self.object()? {
            Object::Run(run) => Some(*run),
            _ => None,
        }
    }

    pub(crate) fn is_deleted(self) -> bool {
        !matches!(self.origin, Origin::Live(_))
    }
}
