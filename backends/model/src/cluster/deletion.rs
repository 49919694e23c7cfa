//! Deletion, and the garbage collector.

use benchfold_events::{Object, Pod, PodPhase, Time, Uid};

use super::{Cluster, KubeletCommand};

const FOREGROUND: &str = "foregroundDeletion";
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
        let before = object.meta().grace_seconds;
        let grace = match object {
            Object::Pod(pod) => self.grace_period(pod, grace_seconds),
            _ => 0,
        };
        if matches!(object, Object::Pod(_)) && before != Some(grace) {
            self.commands.push(KubeletCommand::Stop {
                pod: uid,
                grace_seconds: grace,
            });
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
            let commands = self.commands.len();
            self.delete_with_grace(now, pod, Propagation::Background, Some(0));
            // The kubelet needs no order to stop what it has just stopped.
            if matches!(
                self.commands.get(commands),
                Some(KubeletCommand::Stop { .. })
            ) {
                self.commands.remove(commands);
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
        let held_by = |finalizer: &str| {
            let meta = self.object(owner).map(Object::meta);
            meta.is_some_and(|meta| meta.finalizers.iter().any(|name| name == finalizer))
        };
        let (foreground, orphan) = (held_by(FOREGROUND), held_by(ORPHAN));
        if !foreground && !orphan && self.object(owner).is_some() {
            return;
        }
        let dependents = self.dependents(owner).map(Object::meta);
        let dependents: Vec<_> = dependents.map(|it| (it.uid, it.deleting)).collect();
        for &(uid, deleting) in &dependents {
            if orphan {
                self.update(uid, |object| object.meta_mut().owner = None);
            } else if deleting.is_none() {
                let propagation = if foreground && self.dependents(uid).next().is_some() {
                    Propagation::Foreground
                } else {
                    Propagation::Background
                };
                self.delete(now, uid, propagation);
            }
        }
        if orphan || dependents.is_empty() {
            self.remove_finalizer(owner, if orphan { ORPHAN } else { FOREGROUND });
        }
    }

    pub(super) fn remove_finalizer(&mut self, uid: Uid, finalizer: &str) {
        self.update(uid, |object| {
            let finalizers = &mut object.meta_mut().finalizers;
            finalizers.retain(|name| name != finalizer);
        });
    }
}
