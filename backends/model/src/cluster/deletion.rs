//! Deletion, and the garbage collector.

use benchfold_events::{Object, Pod, PodPhase, Time, Uid};

use super::{Cluster, KubeletCommand};

pub(crate) const FOREGROUND: &str = "foregroundDeletion";
const ORPHAN: &str = "orphan";

/// What becomes of a deleted object's dependents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    /// They are deleted once it is gone.
    Background,
    /// They are deleted, and it stays until they are gone.
    Foreground,
    /// They stay, without an owner.
    Orphan,
}

impl Cluster {
    /// Deletes an object. Finalizers hold it, and a running pod has its grace period.
    pub fn delete(&mut self, now: Time, uid: Uid, propagation: Propagation) {
        self.delete_with_grace(now, uid, propagation, None);
    }

    /// Deletes everything in a namespace, and from now on refuses new objects there.
    pub(crate) fn delete_namespace(&mut self, now: Time, namespace: &str) {
        self.terminating.insert(namespace.to_owned());
        let all = self.objects().map(Object::meta);
        let inside = all.filter(|meta| meta.namespace == namespace);
        for uid in inside.map(|meta| meta.uid).collect::<Vec<_>>() {
            self.delete(now, uid, Propagation::Background);
        }
    }

    pub(crate) fn delete_with_grace(
        &mut self,
        now: Time,
        uid: Uid,
        propagation: Propagation,
        grace_seconds: Option<u32>,
    ) {
        let Some(object) = self.object(uid) else {
            return;
        };
        let mut grace = 0;
        if let Object::Pod(pod) = object {
            grace = self.grace_period(pod, grace_seconds);
            if pod.meta.grace_seconds != Some(grace) {
                self.stop_pod(uid, grace);
            }
        }
        self.update(uid, |object| {
            let meta = object.meta_mut();
            if meta.deleting.is_none() {
                meta.deleting = Some(now);
                meta.generation += 1;
            }
            meta.grace_seconds = Some(grace);
            let wanted = match propagation {
                Propagation::Background => None,
                Propagation::Foreground => Some(FOREGROUND),
                Propagation::Orphan => Some(ORPHAN),
            };
            meta.finalizers
                .retain(|name| name != FOREGROUND && name != ORPHAN);
            meta.finalizers.extend(wanted.map(str::to_owned));
        });
    }

    /// Reports, as a kubelet does, that a deleted pod's containers have ended, so that it can go.
    pub fn confirm_removal(&mut self, now: Time, pod: Uid) {
        if self.pod(pod).is_some_and(|pod| pod.meta.deleting.is_some()) {
            let next = self.commands.len();
            self.delete_with_grace(now, pod, Propagation::Background, Some(0));
            // The kubelet needs no command to stop what it has just stopped.
            if let Some(KubeletCommand::Stop { .. }) = self.commands.get(next) {
                self.commands.remove(next);
            }
        }
    }

    /// A later deletion can shorten a pod's grace period, but not lengthen it.
    fn grace_period(&self, pod: &Pod, asked: Option<u32>) -> u32 {
        if let Some(running) = pod.meta.grace_seconds {
            return asked.map_or(running, |asked| asked.min(running));
        }
        if pod.node.is_none() || matches!(pod.phase, PodPhase::Succeeded | PodPhase::Failed) {
            return 0;
        }
        let default = self.grace_periods.get(&pod.meta.uid).copied();
        asked.or(default).unwrap_or_default()
    }

    pub(super) fn collect_garbage(&mut self, now: Time, owner: Uid) {
        let meta = self.meta(owner);
        let held_by = |name: &str| meta.is_some_and(|it| it.finalizers.contains(&name.into()));
        let (foreground, orphan) = (held_by(FOREGROUND), held_by(ORPHAN));
        if !foreground && !orphan && meta.is_some() {
            return;
        }
        let dependents = self.dependents(owner).map(Object::meta);
        let dependents: Vec<_> = dependents.map(|it| (it.uid, it.deleting)).collect();
        for &(uid, deleting) in &dependents {
            if orphan {
                self.update(uid, |object| object.meta_mut().owner = None);
            } else if deleting.is_none() {
                let propagation = match foreground && self.dependents(uid).next().is_some() {
                    true => Propagation::Foreground,
                    false => Propagation::Background,
                };
                self.delete(now, uid, propagation);
            }
        }
        if orphan || dependents.is_empty() {
            self.remove_finalizer(owner, if orphan { ORPHAN } else { FOREGROUND });
        }
    }

    pub(super) fn remove_finalizer(&mut self, uid: Uid, name: &str) {
        self.update(uid, |it| it.meta_mut().finalizers.retain(|it| it != name));
    }
}
