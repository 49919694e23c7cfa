//! Collects from a log every entry that concerns one object and its descendants.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use benchfold_core::{ActionId, Decision, Entry, Position, Time};
use benchfold_events::{
    Action, Attempt, BenchmarkJobStatus, Event, Kind, Object, Outcome, Output, Phase, Reason,
    ScenarioSpec, Uid,
};
use benchfold_files::{Header, Record};
use benchfold_machine::{Controller, Mention};
use benchfold_replay::{Gaps, changed_object};
use serde::Serialize;

use crate::clock::Clock;
use crate::describe::{self, Description};
use crate::lineage::{Ancestors, Lineage, belongs_to, parents};
use crate::milestones::Milestones;
use crate::output_tails::OutputTails;

/// The requested object or one of its descendants, with what is known of it so far.
pub(crate) struct TrackedObject {
    pub(crate) object: Object,
    pub(crate) ancestors: Ancestors,
    /// For a Run's BenchmarkJob: the Run's spec, which is needed to name the job.
    pub(crate) scenario: Option<Arc<ScenarioSpec>>,
    pub(crate) is_deleted: bool,
    pub(crate) deleted: Option<Time>,
    pub(crate) milestones: Milestones,
    pub(crate) outputs: OutputTails,
    /// Whether it ever showed a reason that is not routine.
    pub(crate) has_waited: bool,
    deleted_by_us: bool,
    /// The phase and reason of the last status write in the timeline.
    reported: Option<(Phase, Option<Reason>)>,
    /// The last notable entry about it or its Jobs and pods. A decision that a routine record
    /// caused cites this one instead.
    last_notable: Option<Position>,
}

impl TrackedObject {
    pub(crate) fn uid(&self) -> Uid {
        self.object.meta().uid
    }

    pub(crate) fn kind(&self) -> Kind {
        self.object.kind()
    }

    pub(crate) fn attempts(&self) -> &[Attempt] {
        job_status(&self.object).map_or(&[], |status| &status.attempts)
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TimelineEntry {
    pub(crate) position: Position,
    /// Absent where a recording does not state it.
    pub(crate) time: Option<Time>,
    /// Absent for what concerns the controller itself.
    #[serde(rename = "uid")]
    pub(crate) subject: Option<Uid>,
    pub(crate) text: String,
    /// Present for a decision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cause: Option<Cause>,
    /// The result of a decision's action, unless it simply succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) outcome: Option<String>,
    #[serde(skip)]
    pub(crate) is_routine: bool,
    #[serde(skip)]
    pub(crate) is_status: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Cause {
    Record(Position),
    Timer,
}

/// The entries of a log that concern some objects. Give it the records with [`read`](Self::read).
pub struct History<'a> {
    /// Which objects those are.
    pub lineage: Lineage<'a>,
    pub(crate) clock: Clock,
    pub(crate) end: Time,
    pub(crate) gaps: Gaps,
    pub(crate) objects: BTreeMap<Uid, TrackedObject>,
    /// Each unit's Jobs and pods, past and present.
    workloads: BTreeMap<Uid, Vec<Uid>>,
    pub(crate) entries: Vec<TimelineEntry>,
    /// Decisions that await their reply: the index of the entry, the action, and the cause to cite
    /// for the reply if it brings nothing notable.
    pending: BTreeMap<ActionId, (usize, Action, Cause)>,
    /// For each record of the current batch, what to cite if it causes a decision.
    citations: BTreeMap<Position, Cause>,
}

impl<'a> History<'a> {
    /// Follows the objects that `is_wanted` picks and all that they own, in a log with `header`.
    pub fn new(is_wanted: &'a dyn Fn(&Object) -> bool, header: &Header) -> Self {
        Self {
            lineage: Lineage::new(is_wanted),
            clock: Clock::from_header(header),
            end: Time::default(),
            gaps: Gaps::default(),
            objects: BTreeMap::new(),
            workloads: BTreeMap::new(),
            entries: Vec::new(),
            pending: BTreeMap::new(),
            citations: BTreeMap::new(),
        }
    }

    /// Whether records with these mentions can add to what it has of the objects found so far.
    pub fn needs(&self, has: &dyn Fn(Mention) -> bool) -> bool {
        has(Mention::RELIST) && self.objects.values().any(|it| !it.is_deleted)
            || self.objects.keys().any(|uid| has(Mention::of_uid(*uid)))
    }

    pub(crate) fn get(&self, uid: Option<Uid>) -> Option<&TrackedObject> {
        self.objects.get(&uid?)
    }

    pub(crate) fn workloads(&self, unit: &TrackedObject) -> Vec<&TrackedObject> {
        let uids = self.workloads.get(&unit.uid()).into_iter();
        uids.flatten().map(|uid| &self.objects[uid]).collect()
    }

    /// Sorts a recording's entries by time. An entry without a time stays after all that were read
    /// before it. Within one second, an object's first entry comes before other entries.
    pub(crate) fn sort(&mut self) {
        if self.clock == Clock::Controller {
            return;
        }
        let (mut latest, mut seen) = (None, BTreeSet::new());
        let mut keyed = Vec::from_iter(self.entries.drain(..).map(|entry| {
            latest = latest.max(entry.time);
            let new = entry.subject.filter(|uid| seen.insert(*uid));
            let new = new.map(|uid| self.objects[&uid].kind());
            ((entry.time.or(latest), new.is_none(), new), entry)
        }));
        keyed.sort_by_key(|(key, _)| *key);
        self.entries.extend(keyed.into_iter().map(|it| it.1));
    }

    /// Adds the entries of `record`. `machine` must have folded it already, since the record's own
    /// copy of an object may be stale.
    pub fn read(&mut self, record: &Record, machine: &Controller) {
        self.end = record.at;
        self.gaps.read(record);
        match &record.entry {
            Entry::Started { .. } if !self.objects.is_empty() => {
                self.add_entry(record, None, Description::notable("the controller started"));
                self.pending.clear();
            }
            Entry::Event(Event::Observed(it)) => self.update(record, it.meta().uid, machine),
            Entry::Event(Event::Removed { uid, .. }) => self.update(record, *uid, machine),
            Entry::Event(Event::Warned(warning)) if self.objects.contains_key(&warning.subject) => {
                let text = describe::warning(&warning.cause);
                self.add_entry(record, Some(warning.subject), Description::notable(text));
            }
            Entry::Event(Event::Listed { .. }) => self.update_all(record, machine),
            Entry::Reply { to, outcome } => self.add_reply(record, *to, outcome, machine),
            Entry::Planned(decisions) => {
                for decision in decisions {
                    self.add_decision(record, decision);
                }
                self.citations.clear();
            }
            _ => {}
        }
    }

    /// A relist removes objects without an event for each, and may show a child before its owner.
    fn update_all(&mut self, record: &Record, machine: &Controller) {
        let live = self.objects.values().filter(|it| !it.is_deleted);
        let all = live.map(|it| &it.object).chain(machine.objects());
        for (_, uid) in BTreeSet::from_iter(all.map(|it| (it.kind(), it.meta().uid))) {
            self.update(record, uid, machine);
        }
        let started = self.entries.iter().rfind(|entry| entry.subject.is_none());
        self.citations
            .extend(started.map(|entry| (record.position, Cause::Record(entry.position))));
    }

    fn update(&mut self, record: &Record, uid: Uid, machine: &Controller) {
        let Some(object) = machine.object(uid) else {
            return self.remove(record, uid);
        };
        let before = self.objects.get(&uid).map(|subject| subject.object.clone());
        if before.is_none() && !self.track(object) {
            return;
        }
        let job = self.get(object.meta().owned_by(Kind::Job));
        let goes_with_job = job.is_some_and(|job| job.deleted_by_us);
        let Some(subject) = self.objects.get_mut(&uid) else {
            return;
        };
        subject.object = object.clone();
        subject.milestones.update(object, self.clock, record.at);
        if let Some(status) = job_status(object) {
            (subject.outputs).update(before.as_ref().and_then(job_status), status);
        }
        let run = object.meta().owned_by(Kind::Run);
        if let Some(scenario) = run.and_then(|run| scenario_of(machine.object(run)?)) {
            subject.scenario = Some(scenario);
        }
        subject.deleted_by_us |= goes_with_job;
        let reason = object.common().and_then(|it| it.reason);
        subject.has_waited |= !reason.is_none_or(Reason::is_routine);
        let mut changes = describe::changes(before.as_ref(), object, subject.deleted_by_us);
        changes.extend(describe::closed_alerts(before.as_ref(), object));
        let key = |it: &Object| it.common().map(|it| (it.phase, it.reason));
        let is_new = ![subject.reported, before.as_ref().and_then(key)].contains(&key(object));
        let status = object.common().filter(|_| is_new);
        changes.extend(status.map(|it| describe::status(object.kind(), it)));
        let unit = subject.ancestors.unit;
        if let (None, Object::Pod(_)) = (&before, object) {
            let waiting = self.get(unit).and_then(|unit| unit.reported?.1);
            changes.extend(waiting.and_then(describe::admission));
        }
        self.cite_last_notable(record, uid);
        for description in changes {
            self.add_entry(record, Some(uid), description);
        }
    }

    fn track(&mut self, object: &Object) -> bool {
        let Some(ancestors) = self.lineage.ancestors(object) else {
            return false;
        };
        let parent = parents(object).into_iter().find_map(|uid| self.get(uid));
        let subject = TrackedObject {
            object: object.clone(),
            ancestors,
            scenario: None,
            is_deleted: false,
            deleted: None,
            milestones: Milestones::default(),
            outputs: OutputTails::default(),
            has_waited: false,
            deleted_by_us: false,
            reported: None,
            last_notable: parent.and_then(|it| it.last_notable),
        };
        let uid = object.meta().uid;
        self.objects.insert(uid, subject);
        if let Some(unit) = ancestors.unit.filter(|unit| *unit != uid) {
            self.workloads.entry(unit).or_default().push(uid);
        }
        true
    }

    fn remove(&mut self, record: &Record, uid: Uid) {
        let Some(subject) = self.objects.get_mut(&uid).filter(|it| !it.is_deleted) else {
            return;
        };
        let seen = self.clock.observed_at(record.at);
        (subject.is_deleted, subject.deleted) = (true, seen.or(subject.object.meta().deleting));
        subject.milestones.ended.reach(seen);
        let mut description = describe::removal(&subject.object, subject.deleted_by_us);
        description.is_routine &= subject.ancestors.root != uid;
        self.cite_last_notable(record, uid);
        self.add_entry(record, Some(uid), description);
    }

    fn add_decision(&mut self, record: &Record, decision: &Decision<Controller>) {
        let target = decision.action.target().map(|target| target.uid);
        let mut concerned = [Some(decision.key.uid), target].into_iter().flatten();
        let Some(uid) = concerned.find(|uid| self.objects.contains_key(uid)) else {
            return;
        };
        let mut description = describe::decision(&decision.action);
        if let Some(subject) = target.and_then(|target| self.objects.get_mut(&target)) {
            subject.deleted_by_us |= matches!(decision.action, Action::Delete(..));
            if let Action::WriteStatus(_, status) = &decision.action {
                let now = Some((status.common().phase, status.common().reason));
                description.is_routine |= std::mem::replace(&mut subject.reported, now) == now;
            }
        }
        let cause = match self.citations.get(&decision.cause) {
            _ if decision.cause == record.position => Cause::Timer,
            // A routine record of its owner triggered it, but its own last entry says more.
            Some(&Cause::Record(line)) if line != decision.cause => {
                let own = self
                    .notable_owner(uid)
                    .and_then(|subject| subject.last_notable);
                let own = own.filter(|own| *own < record.position);
                Cause::Record(own.map_or(line, |own| own.max(line)))
            }
            line => line.copied().unwrap_or(Cause::Record(decision.cause)),
        };
        let fallback = match description.is_routine {
            true => cause,
            false => Cause::Record(record.position),
        };
        self.add_entry(record, Some(uid), description);
        let index = self.entries.len() - 1;
        self.entries[index].cause = Some(cause);
        self.entries[index].is_status = matches!(decision.action, Action::WriteStatus(..));
        self.entries[index].outcome = Some("no answer was recorded".to_owned());
        self.pending
            .insert(decision.id, (index, decision.action.clone(), fallback));
    }

    fn add_reply(
        &mut self,
        record: &Record,
        id: ActionId,
        outcome: &Outcome,
        machine: &Controller,
    ) {
        let Some((index, action, line)) = self.pending.remove(&id) else {
            // The reply to an owner's create can show an object before the watch does.
            if let Some(object) = changed_object(record) {
                self.update(record, object.meta().uid, machine);
            }
            return;
        };
        let entry = &mut self.entries[index];
        entry.outcome = describe::outcome(&action, outcome);
        entry.is_routine &= !matches!(outcome, Outcome::Refused(..) | Outcome::Unknown { .. });
        let unit = entry.subject;
        let count_before = self.entries.len();
        match outcome {
            Outcome::Surveyed { jobs, pods } => {
                let known = unit.and_then(|unit| self.workloads.get(&unit).cloned());
                let listed = jobs.objects.iter().chain(&pods.objects);
                let listed = listed.map(|object| object.meta().uid);
                for uid in listed.chain(known.unwrap_or_default()) {
                    self.update(record, uid, machine);
                }
            }
            Outcome::Done(it) | Outcome::Exists(it) => self.update(record, it.meta().uid, machine),
            Outcome::Output(output)
                if let (Some(unit), Action::ReadOutput(it)) = (unit, &action) =>
            {
                self.add_output(unit, it.pod.uid, output);
            }
            _ => {}
        }
        if let Some(target) = action.target() {
            self.update(record, target.uid, machine);
        }
        let is_routine = self.entries[count_before..].iter().all(|it| it.is_routine);
        let own = Cause::Record(record.position);
        (self.citations).insert(record.position, if is_routine { line } else { own });
    }

    /// A slow read may be answered after the next attempt has begun.
    fn add_output(&mut self, unit: Uid, pod: Uid, output: &Output) {
        let attempts = self.get(Some(unit)).map_or(&[][..], |it| it.attempts());
        let pod = self.objects.get(&pod);
        let index = pod.and_then(|pod| attempts.iter().position(|it| belongs_to(&pod.object, it)));
        let number = index.map_or(attempts.len().max(1), |index| index + 1);
        if let Some(unit) = self.objects.get_mut(&unit) {
            unit.outputs.insert(number, output.tail());
        }
    }

    /// The object that holds `last_notable` for `uid`: its unit, or else itself.
    fn notable_owner(&mut self, uid: Uid) -> Option<&mut TrackedObject> {
        let unit = self.objects.get(&uid)?.ancestors.unit;
        self.objects.get_mut(&unit.unwrap_or(uid))
    }

    fn cite_last_notable(&mut self, record: &Record, uid: Uid) {
        if let Some(line) = self
            .notable_owner(uid)
            .and_then(|subject| subject.last_notable)
        {
            self.citations.insert(record.position, Cause::Record(line));
        }
    }

    fn add_entry(&mut self, record: &Record, uid: Option<Uid>, description: Description) {
        if !description.is_routine {
            self.citations
                .insert(record.position, Cause::Record(record.position));
            if let Some(subject) = uid.and_then(|uid| self.notable_owner(uid)) {
                subject.last_notable = Some(record.position);
            }
        }
        self.entries.push(TimelineEntry {
            position: record.position,
            time: self.clock.display_time(description.stated_time, record.at),
            subject: uid,
            text: description.text,
            cause: None,
            outcome: None,
            is_routine: description.is_routine,
            is_status: false,
        });
    }
}

pub(crate) fn job_status(object: &Object) -> Option<&BenchmarkJobStatus> {
    match object {
        Object::BenchmarkJob(job) => job.status.as_ref(),
        _ => None,
    }
}

pub(crate) fn scenario_of(run: &Object) -> Option<Arc<ScenarioSpec>> {
    match run {
        Object::Run(run) => Some(Arc::clone(&run.spec.get().ok()?.scenario)),
        _ => None,
    }
}
