//! Folds events into the state.

use std::collections::BTreeSet;

use benchfold_core::Dirty;
use benchfold_events::{BenchmarkJob, Event, Kind, Object, Uid, Version, Warning};

use super::affected::{key_of, mark, parent};
use super::{Key, State};
use crate::inspect::{is_job_finished, is_run_finished, job_index};

/// Enough to outlast any lag of a watch. Beyond it, a stale object comes back until its watch
/// catches up or a write to it fails.
const MAX_REMOVALS: usize = 10_000;

impl State {
    pub(crate) fn restart(&mut self) {
        self.inherited = self.objects.keys().copied().collect();
        self.listed.clear();
        self.unlisted.clear();
        self.removed.clear();
        self.removal_order.clear();
        for notes in self.notes.values_mut() {
            notes.setbacks.clear();
            notes.reads.clear();
            notes.saving = None;
            let history = &mut notes.history;
            (history.pending, history.watched, history.alerts) = (None, None, None);
            (notes.outdated, notes.surveyed, notes.seen) = (None, None, None);
        }
    }

    pub(crate) fn is_news(&self, event: &Event) -> bool {
        match event {
            Event::Observed(object) if self.is_status_only_change(object) => false,
            Event::Observed(object) => {
                let unlisted = self.unlisted.get(&object.kind());
                self.is_newer(object)
                    || unlisted.is_some_and(|uids| uids.contains(&object.meta().uid))
            }
            Event::Removed { uid, version, .. } => {
                self.removed.get(uid).is_none_or(|known| known < version)
            }
            Event::Warned(warning) => self.is_newer_warning(warning),
            Event::Stirred(uid) | Event::Noted(uid, _) => self.objects.contains_key(uid),
            Event::Alerts(uid, list) => self.are_new_alerts(*uid, list),
            Event::Configured(policy) => *policy != self.policy,
            Event::Listing(_)
            | Event::Listed { .. }
            | Event::Invalid { .. }
            | Event::Gap { .. } => true,
        }
    }

    pub(crate) fn apply(&mut self, event: &Event, dirty: &mut Dirty<Key>) {
        match event {
            Event::Observed(object) => self.observe(object, dirty),
            Event::Removed { uid, version, .. } => self.remove(*uid, *version, dirty),
            Event::Listing(kind) => {
                let known = self.objects().filter(|object| object.kind() == *kind);
                let known = known.map(|object| object.meta().uid).collect();
                self.unlisted.insert(*kind, known);
            }
            Event::Listed { kind, version } => self.close_list(*kind, *version, dirty),
            Event::Warned(warning) if self.is_newer_warning(warning) => {
                self.notes.entry(warning.subject).or_default().warning = Some(warning.clone());
                mark(dirty, self.object(warning.subject).and_then(parent));
            }
            Event::Stirred(uid) => {
                self.count_change(*uid);
                mark(dirty, self.object(*uid).and_then(key_of));
            }
            Event::Alerts(uid, list) => {
                self.apply_alerts(*uid, list);
                mark(dirty, self.object(*uid).and_then(key_of));
            }
            Event::Configured(policy) => {
                self.policy = policy.clone();
                mark(dirty, self.objects().filter_map(key_of));
            }
            Event::Noted(uid, notes) => {
                if let Some(known) = self.notes_of(*uid) {
                    known.clone_from(notes);
                }
            }
            Event::Warned(_) | Event::Invalid { .. } | Event::Gap { .. } => {}
        }
    }

    pub(super) fn count_change(&mut self, subject: Uid) {
        if let Some(notes) = self.notes_of(subject) {
            notes.stirs = notes.stirs.wrapping_add(1);
        }
    }

    fn close_list(&mut self, kind: Kind, version: Version, dirty: &mut Dirty<Key>) {
        for uid in self.unlisted.remove(&kind).unwrap_or_default() {
            self.remove(uid, version, dirty);
        }
        let newest = version.max(self.listed.get(&kind).copied().unwrap_or(version));
        if self.listed.insert(kind, newest).is_none() && self.is_synced() {
            mark(dirty, self.objects().filter_map(key_of));
        }
    }

    /// The status of a Deployment or a node changes all the time, and only its metadata matters.
    fn is_status_only_change(&self, object: &Object) -> bool {
        let new = object.meta();
        let known = self.object(new.uid).map(Object::meta);
        matches!(object, Object::Application(_) | Object::Node(_))
            && !self.unlisted.contains_key(&object.kind())
            && known.is_some_and(|old| {
                (&old.annotations, &old.labels, old.deleting)
                    == (&new.annotations, &new.labels, new.deleting)
            })
    }

    fn known_version(&self, uid: Uid) -> Option<Version> {
        let known = self.object(uid).filter(|_| !self.inherited.contains(&uid));
        known.map(|object| object.meta().version)
    }

    /// An unknown object that is no newer than the last full list was deleted before that list.
    fn is_newer(&self, object: &Object) -> bool {
        let meta = object.meta();
        self.known_version(meta.uid)
            .or(self.listed.get(&object.kind()).copied())
            .max(self.removed.get(&meta.uid).copied())
            < Some(meta.version)
    }

    fn is_newer_warning(&self, warning: &Warning) -> bool {
        let known = self.warning(warning.subject);
        self.objects.contains_key(&warning.subject)
            && known.is_none_or(|known| known.version < warning.version)
    }

    pub(super) fn observe(&mut self, object: &Object, dirty: &mut Dirty<Key>) {
        let uid = object.meta().uid;
        if let Some(unlisted) = self.unlisted.get_mut(&object.kind()) {
            unlisted.remove(&uid);
        }
        if !self.is_newer(object) {
            return;
        }
        // The list after a restart repeats every object. Replacing them all would scatter the heap.
        let unchanged = self.take(uid, dirty).filter(|old| old == object);
        self.reindex(object, true);
        self.mark_affected(object, dirty);
        let kept = unchanged.unwrap_or_else(|| self.compactor.copy(object));
        self.objects.insert(uid, kept);
        if matches!(object, Object::BenchmarkJob(job) if is_job_finished(job)) {
            self.drop_readings(uid);
        }
    }

    /// Frees a BenchmarkJob's output, once its result is stored.
    fn drop_readings(&mut self, benchmark_job: Uid) {
        let children = self.children(benchmark_job).map(|it| it.meta().uid);
        for uid in Vec::from_iter(children.chain([benchmark_job])) {
            let Some(notes) = self.notes.get_mut(&uid) else {
                continue;
            };
            (notes.seen, notes.reading, notes.readings) = Default::default();
            if *notes == super::Notes::default() {
                self.notes.remove(&uid);
            }
        }
    }

    /// Records that the object did not exist at `version`.
    pub(super) fn remove(&mut self, uid: Uid, version: Version, dirty: &mut Dirty<Key>) {
        if self.known_version(uid) > Some(version) {
            return;
        }
        let known = self.removed.entry(uid).or_insert_with(|| {
            self.removal_order.push_back(uid);
            version
        });
        *known = version.max(*known);
        if self.removal_order.len() > MAX_REMOVALS
            && let Some(oldest) = self.removal_order.pop_front()
        {
            self.removed.remove(&oldest);
        }
        self.notes.remove(&uid);
        self.experiments.0.get_mut().remove(&uid);
        match self.take(uid, dirty) {
            Some(Object::BenchmarkJob(job)) => drop(self.remember_deleted_job(*job)),
            Some(Object::Run(run)) if is_run_finished(&run) => self.deleted_runs.push(*run),
            Some(Object::Job(job)) => {
                let owner = job.meta.owned_by(Kind::BenchmarkJob);
                if let Some(notes) = owner.and_then(|it| self.notes_of(it)) {
                    notes.lost_job = Some((job.meta.name, uid));
                }
            }
            _ => {}
        }
    }

    /// Keeps a deleted BenchmarkJob's last status in its Run's notes. The Run may not have recorded
    /// the job's end yet, and would run it again; or its status may have no room for the sample.
    fn remember_deleted_job(&mut self, job: BenchmarkJob) -> Option<()> {
        let ((run, index), has_ended) = (run_and_index(&job)?, is_job_finished(&job));
        let (status, last) = (self.run(run)?.status.as_ref()?, job.status?);
        let awaited = !status.common.phase.is_final() && !status.progress.settled.contains(index);
        if awaited && (has_ended || last.service.is_some()) {
            self.notes_of(run)?.departed.insert(index, last);
        } else if has_ended && !last.metrics.is_empty() {
            self.notes_of(run)?.departed.entry(index).or_insert(last);
        }
        Some(())
    }

    pub(super) fn notes_of(&mut self, uid: Uid) -> Option<&mut super::Notes> {
        let is_known = self.objects.contains_key(&uid);
        is_known.then(|| self.notes.entry(uid).or_default())
    }

    fn take(&mut self, uid: Uid, dirty: &mut Dirty<Key>) -> Option<Object> {
        let old = self.objects.remove(&uid)?;
        self.inherited.remove(&uid);
        self.reindex(&old, false);
        self.mark_affected(&old, dirty);
        Some(old)
    }

    fn reindex(&mut self, object: &Object, present: bool) {
        fn set<T: Ord>(set: &mut BTreeSet<T>, item: T, present: bool) {
            match present {
                true => set.insert(item),
                false => set.remove(&item),
            };
        }
        let (index, meta) = (&mut self.index, object.meta());
        if let Some(parent) = parent(object) {
            set(&mut index.children, (parent.uid, meta.uid), present);
        }
        match object {
            Object::BenchmarkJob(job) => {
                if let Some((run, position)) = run_and_index(job) {
                    set(&mut index.placed, (run, position, meta.uid), present);
                }
                if let Some(run) = meta.owned_by(Kind::Run).filter(|_| !is_job_finished(job)) {
                    set(&mut index.unfinished, (run, meta.uid), present);
                }
            }
            // An orphaned pod that nobody has deleted may run for ever, so it is not indexed. Its
            // BenchmarkJob, if it still has one, waits for it.
            Object::Pod(pod)
                if !pod.has_stopped() && (meta.owner.is_some() || meta.deleting.is_some()) =>
            {
                let entry = (meta.namespace.clone(), meta.uid);
                set(&mut index.live_pods, entry, present);
            }
            Object::Pod(_) | Object::Job(_) => {}
            _ => {
                let (namespace, name) = (meta.namespace.clone(), meta.name.clone());
                let entry = (object.kind(), namespace, name, meta.uid);
                set(&mut index.named, entry, present);
            }
        }
    }
}

fn run_and_index(job: &BenchmarkJob) -> Option<(Uid, u32)> {
    job.meta.owned_by(Kind::Run).zip(job_index(job))
}
