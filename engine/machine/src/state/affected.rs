//! Finds the objects whose plans read a changed object, and marks them to be planned again.

use benchfold_core::Dirty;
use benchfold_events::{Kind, Object, keys};

use super::{Key, State};
use crate::inspect::{
    admitted_runs, analysis_name, are_jobs_settled, copy_of, holder_of, is_run_finished, is_tuning,
    is_waiting_for_lock, owner_of_pod, profile_name_of,
};

impl State {
    /// Called twice for a change: with the old object, and with the new.
    pub(super) fn mark_affected(&self, object: &Object, dirty: &mut Dirty<Key>) {
        let meta = object.meta();
        mark(dirty, key_of(object).into_iter().chain(parent(object)));
        let named = |kind, name: Option<&str>| self.named(kind, &meta.namespace, name?);
        let all = |kind| self.in_namespace(kind, &meta.namespace);
        let is_open = |it: &&Object| it.common().is_none_or(|it| !it.phase.is_final());
        let unfinished = |kind| all(kind).filter(is_open);
        let mut readers = Vec::from_iter(named(Kind::Profile, profile_name_of(object)));
        let queueing = || unfinished(Kind::Run).filter(|it| is_waiting_for_lock(it));
        // A search and a capacity test judge their trials as they go.
        let is_adaptive = |it: &&Object| matches!(it, Object::Run(run) if run.spec.get().is_ok_and(|it| it.scenario.is_adaptive()));
        let judging =
            || unfinished(Kind::Analysis).chain(unfinished(Kind::Run).filter(is_adaptive));
        match object {
            Object::Scenario(scenario) => {
                let admitted = admitted_runs(scenario).filter_map(|uid| self.object(uid));
                readers.extend(admitted.filter(|run| run.common().is_none()));
                // A Scenario that does not decode may publish into any Profile.
                let is_unreadable = scenario.spec.get().is_err();
                if is_unreadable {
                    readers.extend(all(Kind::Profile));
                }
                if is_unreadable || profile_name_of(object).is_some() {
                    readers.extend(unfinished(Kind::Analysis));
                }
            }
            Object::Run(run) => {
                let jobs = self.unfinished_jobs(meta.uid);
                readers.extend(jobs.filter_map(|job| self.object(job.meta.uid)));
                readers.extend(named(Kind::Analysis, Some(&analysis_name(run))));
                let spec = run.spec.get().map(|spec| &spec.scenario);
                if spec.map_or(true, |spec| !spec.locks.is_empty()) {
                    readers.extend(queueing());
                }
                if spec.map_or(true, |spec| spec.tuning.is_some()) {
                    let nodes = self.held_by(Kind::Node, meta.uid);
                    readers.extend(nodes.filter_map(|node| self.object(node.uid)));
                }
                if let Some(scenario) = copy_of(run).filter(|_| is_run_finished(run)) {
                    let is_copy = |it: &&Object| matches!(it, Object::Run(it) if copy_of(it) == Some(scenario));
                    readers.extend(all(Kind::Run).filter(is_copy));
                }
                // A later Run's Analysis waits while this one is on its way into the Profile.
                if is_run_finished(run) && profile_name_of(object).is_some() {
                    readers.extend(unfinished(Kind::Analysis));
                }
            }
            Object::Pod(pod) if !pod.has_stopped() => {
                let named_by_label = |kind, key| {
                    let label = meta.label(key)?;
                    let fits = |it: &&Object| keys::label_value(&it.meta().name) == label;
                    named(kind, Some(label)).or_else(|| all(kind).find(fits))
                };
                readers.extend(named_by_label(Kind::Scenario, keys::SCENARIO));
                let run = named_by_label(Kind::Run, keys::RUN);
                readers.extend(run);
                // A stray pod of a Run that has freed its locks keeps the next Run waiting.
                if matches!(run, Some(Object::Run(run)) if is_run_finished(run) || are_jobs_settled(run))
                {
                    readers.extend(queueing());
                }
            }
            Object::AnalysisDefinition(_) => readers.extend(judging()),
            Object::MetricsProvider(_) => readers.extend(judging().chain(all(Kind::Profile))),
            Object::Profile(_) => {
                let publishers = all(Kind::Scenario).chain(unfinished(Kind::Run));
                readers.extend(publishers.filter(|it| profile_name_of(it) == Some(&meta.name)));
                let workload = meta.name.rsplit_once('-').map(|(workload, _)| workload);
                readers.extend(meta.owner.iter().filter_map(|it| self.object(it.uid)));
                let kinds = Kind::APPLICATIONS.into_iter();
                readers.extend(kinds.filter_map(|kind| named(kind, workload)));
                readers.extend(unfinished(Kind::Analysis));
            }
            Object::Application(_) => readers.extend(all(Kind::Profile)),
            Object::Lock(_) => readers.extend(queueing()),
            Object::Node(_) => readers.extend(self.all_of(Kind::Run).filter(|it| is_tuning(it))),
            _ => {}
        }
        readers.extend(holder_of(meta).and_then(|run| self.object(run)));
        mark(dirty, readers.into_iter().filter_map(key_of));
    }
}

pub(super) fn mark(dirty: &mut Dirty<Key>, keys: impl IntoIterator<Item = Key>) {
    keys.into_iter().for_each(|key| dirty.mark(key));
}

pub(super) fn key_of(object: &Object) -> Option<Key> {
    let key = Key {
        kind: object.kind(),
        uid: object.meta().uid,
    };
    (!matches!(key.kind, Kind::Job | Kind::Pod | Kind::Lease)).then_some(key)
}

pub(super) fn parent(object: &Object) -> Option<Key> {
    let meta = object.meta();
    let (kind, uid) = match object {
        Object::Run(_) => (Kind::Scenario, meta.owned_by(Kind::Scenario)?),
        Object::BenchmarkJob(_) | Object::Analysis(_) => (Kind::Run, meta.owned_by(Kind::Run)?),
        Object::Job(_) => (Kind::BenchmarkJob, meta.owned_by(Kind::BenchmarkJob)?),
        Object::Pod(_) => (Kind::BenchmarkJob, owner_of_pod(meta)?),
        _ => return None,
    };
    Some(Key { kind, uid })
}
