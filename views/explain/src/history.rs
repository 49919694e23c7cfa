//! Picks out of a log all that concerns one object and its descendants.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use benchfold_core::{ActionId, Decision, Entry, Position, Time};
use benchfold_events::{
    Action, BenchmarkJobStatus, Event, Kind, Object, Outcome, Output, Phase, Reason, ScenarioSpec,
    Uid,
};
use benchfold_files::Record;
use benchfold_machine::Controller;
use serde::Serialize;

use crate::clock::Clock;
use crate::describe::{self, Fact};
use crate::lineage::{Ancestors, Lineage, is_of, parents};
use crate::milestones::Milestones;
use crate::output_tails::Outputs;

/// An object that is followed.
pub(crate) struct Subject {
    /// As last seen.
    pub(crate) object: Object,
    pub(crate) ancestors: Ancestors,
    /// Of a Run's BenchmarkJob: the Run's spec, by which it is named.
    pub(crate) scenario: Option<Arc<ScenarioSpec>>,
    pub(crate) is_deleted: bool,
    /// When, if that is known.
    pub(crate) deleted: Option<Time>,
    pub(crate) milestones: Milestones,
    pub(crate) outputs: Outputs,
    /// Whether it ever showed a reason that is not routine.
    pub(crate) has_waited: bool,
    deleted_by_us: bool,
    /// What its status was last said to be.
    reported: Option<(Phase, Option<Reason>)>,
    /// The last line about it or its Jobs and pods. As a cause, a routine record stands for that.
    last_line: Option<Position>,
}

/// One line of the timeline.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Moment {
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
    /// What came of a decision, unless it was simply done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) outcome: Option<String>,
    /// Whether it can be left out of a short timeline.
    #[serde(skip)]
    pub(crate) routine: bool,
    /// Whether it is the writing of a status.
    #[serde(skip)]
    pub(crate) is_status: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Cause {
    Record(Position),
    Timer,
}

pub struct History<'a> {
    lineage: Lineage<'a>,
    pub(crate) clock: Clock,
    pub(crate) subjects: BTreeMap<Uid, Subject>,
    /// Each unit's Jobs and pods, past and present.
    workloads: BTreeMap<Uid, Vec<Uid>>,
    pub(crate) moments: Vec<Moment>,
    /// The moments of decisions that have no answer yet, with the line that led to each.
    unanswered: BTreeMap<ActionId, (usize, Action, Cause)>,
    /// For each record of this batch, the line that stands for it.
    lines: BTreeMap<Position, Cause>,
}

impl<'a> History<'a> {
    pub fn new(lineage: Lineage<'a>, clock: Clock) -> Self {
        Self {
            lineage,
            clock,
            subjects: BTreeMap::new(),
            workloads: BTreeMap::new(),
            moments: Vec::new(),
            unanswered: BTreeMap::new(),
            lines: BTreeMap::new(),
        }
    }

    pub(crate) fn workloads(&self, unit: &Subject) -> Vec<&Subject> {
        let uids = self.workloads.get(&unit.object.meta().uid).into_iter();
        uids.flatten().map(|uid| &self.subjects[uid]).collect()
    }

    /// Puts a recording's lines in the order of their times. One without a time stays after all
    /// that were seen before it, and within a second, objects appear first.
    pub fn sort(&mut self) {
        if self.clock == Clock::Controller {
            return;
        }
        let (mut latest, mut seen) = (None, BTreeSet::new());
        let mut lines = Vec::from_iter(self.moments.drain(..).map(|moment| {
            latest = latest.max(moment.time);
            let new = moment.subject.filter(|uid| seen.insert(*uid));
            let new = new.map(|uid| self.subjects[&uid].object.kind());
            ((moment.time.or(latest), new.is_none(), new), moment)
        }));
        lines.sort_by_key(|(key, _)| *key);
        self.moments.extend(lines.into_iter().map(|it| it.1));
    }

    /// Call it after the fold: the record's own copy of an object may be a stale one.
    pub fn read(&mut self, record: &Record, machine: &Controller) {
        match &record.entry {
            Entry::Started { .. } if !self.subjects.is_empty() => {
                self.say(record, None, Fact::notable("the controller started"));
                self.unanswered.clear();
            }
            Entry::Event(Event::Observed(object)) => {
                self.update(record, object.meta().uid, machine)
            }
            Entry::Event(Event::Removed { uid, .. }) => self.update(record, *uid, machine),
            Entry::Event(Event::Warned(warning))
                if self.subjects.contains_key(&warning.subject) =>
            {
                let text = describe::warning(&warning.cause);
                self.say(record, Some(warning.subject), Fact::notable(text));
            }
            Entry::Event(Event::Listed { .. }) => self.update_all(record, machine),
            Entry::Reply { to, outcome } => self.answer(record, *to, outcome, machine),
            Entry::Planned(decisions) => {
                decisions
                    .iter()
                    .for_each(|decision| self.decide(record, decision));
                self.lines.clear();
            }
            _ => {}
        }
    }

    /// A list sweeps objects away without a word, and may have shown a child before its owner.
    fn update_all(&mut self, record: &Record, machine: &Controller) {
        let live = self
            .subjects
            .iter()
            .filter(|(_, subject)| !subject.is_deleted);
        let mut all: Vec<_> = live
            .map(|(uid, subject)| (subject.object.kind(), *uid))
            .collect();
        all.extend(
            machine
                .objects()
                .map(|object| (object.kind(), object.meta().uid)),
        );
        all.sort_unstable();
        all.dedup();
        all.into_iter()
            .for_each(|(_, uid)| self.update(record, uid, machine));
        let started = self.moments.iter().rfind(|moment| moment.subject.is_none());
        self.lines
            .extend(started.map(|moment| (record.position, Cause::Record(moment.position))));
    }

    fn update(&mut self, record: &Record, uid: Uid, machine: &Controller) {
        let Some(object) = machine.object(uid) else {
            return self.remove(record, uid);
        };
        let before = self
            .subjects
            .get(&uid)
            .map(|subject| subject.object.clone());
        if before.is_none() && !self.follow(object) {
            return;
        }
        let job = object.meta().owned_by(Kind::Job);
        let goes_with_job = job
            .and_then(|job| self.subjects.get(&job))
            .is_some_and(|job| job.deleted_by_us);
        let Some(subject) = self.subjects.get_mut(&uid) else {
            return;
        };
        subject.object = object.clone();
        subject.milestones.see(object, self.clock, record.at);
        if let Some(status) = job_status(object) {
            (subject.outputs).see(before.as_ref().and_then(job_status), status);
        }
        let run = object.meta().owned_by(Kind::Run);
        if let Some(scenario) = run.and_then(|run| scenario_of(machine.object(run)?)) {
            subject.scenario = Some(scenario);
        }
        subject.deleted_by_us |= goes_with_job;
        let reason = object.standing().and_then(|it| it.reason);
        subject.has_waited |= !reason.is_none_or(Reason::is_routine);
        let mut news = describe::news(before.as_ref(), object, subject.deleted_by_us);
        let key = |it: &Object| it.standing().map(|it| (it.phase, it.reason));
        let is_new = ![subject.reported, before.as_ref().and_then(key)].contains(&key(object));
        let status = object.standing().filter(|_| is_new);
        news.extend(status.map(|it| describe::status(object.kind(), it)));
        let unit = subject.ancestors.unit;
        if let (None, Object::Pod(_)) = (&before, object) {
            let waiting = unit.and_then(|unit| self.subjects.get(&unit)?.reported?.1);
            news.extend(waiting.and_then(describe::admission));
        }
        self.refer_back(record, uid);
        for fact in news {
            self.say(record, Some(uid), fact);
        }
    }

    fn follow(&mut self, object: &Object) -> bool {
        let Some(ancestors) = self.lineage.of(object) else {
            return false;
        };
        let mut parents = parents(object).into_iter().flatten();
        let last_line =
            (parents.find_map(|uid| self.subjects.get(&uid))).and_then(|it| it.last_line);
        let subject = Subject {
            object: object.clone(),
            ancestors,
            scenario: None,
            is_deleted: false,
            deleted: None,
            milestones: Milestones::default(),
            outputs: Outputs::default(),
            has_waited: false,
            deleted_by_us: false,
            reported: None,
            last_line,
        };
        let uid = object.meta().uid;
        self.subjects.insert(uid, subject);
        if let Some(unit) = ancestors.unit.filter(|unit| *unit != uid) {
            self.workloads.entry(unit).or_default().push(uid);
        }
        true
    }

    fn remove(&mut self, record: &Record, uid: Uid) {
        let Some(subject) = self
            .subjects
            .get_mut(&uid)
            .filter(|subject| !subject.is_deleted)
        else {
            return;
        };
        let seen = self.clock.seen(record.at);
        (subject.is_deleted, subject.deleted) = (true, seen.or(subject.object.meta().deleting));
        subject.milestones.ended.pass(seen);
        let mut fact = describe::removal(&subject.object, subject.deleted_by_us);
        fact.routine &= subject.ancestors.root != uid;
        self.refer_back(record, uid);
        self.say(record, Some(uid), fact);
    }

    fn decide(&mut self, record: &Record, decision: &Decision<Controller>) {
        let target = decision.action.target().map(|target| target.uid);
        let mut concerned = [Some(decision.key.uid), target].into_iter().flatten();
        let Some(uid) = concerned.find(|uid| self.subjects.contains_key(uid)) else {
            return;
        };
        let mut fact = describe::decision(&decision.action);
        if let Some(subject) = target.and_then(|target| self.subjects.get_mut(&target)) {
            subject.deleted_by_us |= matches!(decision.action, Action::Delete(..));
            if let Action::WriteStatus(_, status) = &decision.action {
                let now = Some((status.standing().phase, status.standing().reason));
                fact.routine |= std::mem::replace(&mut subject.reported, now) == now;
            }
        }
        let cause = match self.lines.get(&decision.cause) {
            _ if decision.cause == record.position => Cause::Timer,
            // A routine record of its owner woke it, but its own last line says more.
            Some(&Cause::Record(line)) if line != decision.cause => {
                let own = self.speaker(uid).and_then(|subject| subject.last_line);
                Cause::Record(
                    own.filter(|own| *own < record.position)
                        .map_or(line, |own| own.max(line)),
                )
            }
            line => line.copied().unwrap_or(Cause::Record(decision.cause)),
        };
        let stands_for = match fact.routine {
            true => cause,
            false => Cause::Record(record.position),
        };
        self.say(record, Some(uid), fact);
        let index = self.moments.len() - 1;
        self.moments[index].cause = Some(cause);
        self.moments[index].is_status = matches!(decision.action, Action::WriteStatus(..));
        self.moments[index].outcome = Some("no answer was recorded".to_owned());
        self.unanswered
            .insert(decision.id, (index, decision.action.clone(), stands_for));
    }

    fn answer(&mut self, record: &Record, id: ActionId, outcome: &Outcome, machine: &Controller) {
        let Some((index, action, line)) = self.unanswered.remove(&id) else {
            // Its owner's create can tell of an object before its watch does.
            if let Outcome::Done(object) | Outcome::Exists(object) = outcome {
                self.update(record, object.meta().uid, machine);
            }
            return;
        };
        let moment = &mut self.moments[index];
        moment.outcome = describe::outcome(&action, outcome);
        moment.routine &= !matches!(outcome, Outcome::Refused(..) | Outcome::Unknown { .. });
        let unit = moment.subject;
        let lines_before = self.moments.len();
        match outcome {
            Outcome::Surveyed { jobs, pods } => {
                let known = unit.and_then(|unit| self.workloads.get(&unit).cloned());
                let listed = jobs.objects.iter().chain(&pods.objects);
                for uid in listed
                    .map(|object| object.meta().uid)
                    .chain(known.unwrap_or_default())
                {
                    self.update(record, uid, machine);
                }
            }
            Outcome::Done(object) | Outcome::Exists(object) => {
                self.update(record, object.meta().uid, machine)
            }
            Outcome::Output(output) => {
                if let Some((unit, Action::ReadOutput(request))) = unit.zip(Some(&action)) {
                    self.keep_output(unit, request.pod.uid, output);
                }
            }
            _ => {}
        }
        action
            .target()
            .inspect(|target| self.update(record, target.uid, machine));
        let has_news = self.moments[lines_before..]
            .iter()
            .any(|moment| !moment.routine);
        self.lines.insert(
            record.position,
            if has_news {
                Cause::Record(record.position)
            } else {
                line
            },
        );
    }

    /// A slow read may be answered after the next attempt has begun.
    fn keep_output(&mut self, unit: Uid, pod: Uid, output: &Output) {
        let status = self
            .subjects
            .get(&unit)
            .and_then(|it| job_status(&it.object));
        let attempts = status.map_or(&[][..], |status| &status.attempts);
        let pod = self.subjects.get(&pod);
        let index = pod.and_then(|pod| attempts.iter().position(|it| is_of(&pod.object, it)));
        let number = index.map_or(attempts.len().max(1), |index| index + 1);
        if let Some(unit) = self.subjects.get_mut(&unit) {
            unit.outputs.read(number, output.tail());
        }
    }

    /// The subject that keeps the last line about `uid`.
    fn speaker(&mut self, uid: Uid) -> Option<&mut Subject> {
        let unit = self.subjects.get(&uid)?.ancestors.unit;
        self.subjects.get_mut(&unit.unwrap_or(uid))
    }

    fn refer_back(&mut self, record: &Record, uid: Uid) {
        if let Some(line) = self.speaker(uid).and_then(|subject| subject.last_line) {
            self.lines.insert(record.position, Cause::Record(line));
        }
    }

    fn say(&mut self, record: &Record, uid: Option<Uid>, fact: Fact) {
        if !fact.routine {
            self.lines
                .insert(record.position, Cause::Record(record.position));
            if let Some(subject) = uid.and_then(|uid| self.speaker(uid)) {
                subject.last_line = Some(record.position);
            }
        }
        self.moments.push(Moment {
            position: record.position,
            time: self.clock.shown(fact.stated, record.at),
            subject: uid,
            text: fact.text,
            cause: None,
            outcome: None,
            routine: fact.routine,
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
