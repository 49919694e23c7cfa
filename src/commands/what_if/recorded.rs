//! What a log holds of one Run.

use std::collections::BTreeMap;

use benchfold_core::{Driver, Entry, Replay};
use benchfold_events::{
    Action, Event, Kind, Object, Outcome, Profile, Run, SeriesBaseline, SeriesKey, Uid,
};
use benchfold_files::Record;
use benchfold_machine::{Controller, Mention};
use benchfold_replay::Follower;

use super::reparse::StoredOutputs;
use crate::failure::Result;
use crate::flags::object::{ObjectArgs, ObjectResolver};
use crate::source::{RecordSource, object_in};

/// A Run as it was last seen, with the objects that it owns and their output.
#[derive(Default)]
pub(super) struct RecordedRun {
    pub(super) run: Option<Run>,
    pub(super) children: BTreeMap<Uid, Object>,
    /// The Profile as it was before the Run ended.
    pub(super) profile: Option<Profile>,
    /// The points of the results store that its Analysis judged by.
    pub(super) baselines: Option<Vec<(SeriesKey, SeriesBaseline)>>,
    pub(super) outputs: StoredOutputs,
}

struct Search<'a> {
    wanted: &'a ObjectArgs,
    resolver: ObjectResolver<'a>,
    recorded: RecordedRun,
}

impl Follower for Search<'_> {
    fn needs(&self, has: &dyn Fn(Mention) -> bool) -> bool {
        let RecordedRun { run, children, .. } = &self.recorded;
        let mut uids = children.keys().chain(run.iter().map(|it| &it.meta.uid));
        self.resolver.needs(has) || uids.any(|uid| has(Mention::of_uid(*uid)))
    }

    fn read(&mut self, record: &Record, replay: &mut Replay<Controller>) {
        self.recorded.keep_output(record, replay.driver());
        replay.fold(record);
        self.resolver.observe(record);
        let machine = replay.driver().machine();
        if let Some(object) = object_in(record) {
            self.recorded.observe(object, machine, self.wanted);
        }
        self.recorded.keep_baselines(record, machine);
    }
}

impl RecordedRun {
    pub(super) fn read(source: &RecordSource, wanted: &ObjectArgs) -> Result<Self> {
        let mut search = Search {
            wanted,
            resolver: ObjectResolver::new(wanted),
            recorded: Self::default(),
        };
        let replay = source.follow(&mut search)?;
        search.resolver.latest(replay.driver().machine())?;
        Ok(search.recorded)
    }

    /// Follows the latest Run that `wanted` names, directly or through its Scenario.
    fn observe(&mut self, object: &Object, machine: &Controller, wanted: &ObjectArgs) {
        let object = machine.object(object.meta().uid).unwrap_or(object);
        let (meta, followed) = (object.meta(), self.run.as_ref().map(|run| &run.meta));
        let Object::Run(run) = object else {
            if followed.is_some_and(|run| meta.owned_by(Kind::Run) == Some(run.uid)) {
                self.children.insert(meta.uid, object.clone());
            }
            return;
        };
        if followed.is_none_or(|followed| followed.uid != meta.uid) {
            let owner = meta.owned_by(Kind::Scenario);
            let scenario = owner.and_then(|uid| machine.object(uid));
            let is_wanted = wanted.matches(object) || scenario.is_some_and(|it| wanted.matches(it));
            if !is_wanted || followed.is_some_and(|followed| followed.created > meta.created) {
                return;
            }
            *self = Self::default();
            let is_child = |it: &&Object| it.meta().owned_by(Kind::Run) == Some(meta.uid);
            let children = machine.objects().filter(is_child);
            self.children = children.map(|it| (it.meta().uid, it.clone())).collect();
        }
        let status = self.run.as_ref().and_then(|run| run.status.as_ref());
        if status.is_none_or(|it| !it.common.phase.is_final()) {
            self.profile = machine.profile_of(run).cloned();
        }
        self.run = Some((**run).clone());
    }

    /// A trimmed log restates them as a note.
    fn keep_baselines(&mut self, record: &Record, machine: &Controller) {
        if let Entry::Event(Event::Noted(..))
        | Entry::Reply {
            outcome: Outcome::Baselines(_),
            ..
        } = record.entry
            && let Some(found) = self.run.as_ref().and_then(|run| machine.baselines_of(run))
        {
            self.baselines = Some(found.to_vec());
        }
    }

    /// Call this before the fold, while the driver still knows which action a reply answers.
    fn keep_output(&mut self, record: &Record, driver: &Driver<Controller>) {
        if let Entry::Reply { to, outcome } = &record.entry
            && let Outcome::Output(output) = outcome
            && let Some((key, Action::ReadOutput(request))) = driver.unanswered(*to)
            && let Some(Object::Pod(pod)) = driver.machine().object(request.pod.uid)
            && self.children.contains_key(&key.uid)
        {
            self.outputs
                .insert((key.uid, pod.job, pod.index), output.clone());
        }
    }
}
