//! Versioned objects. Every change goes through `insert`, `update` or `remove`.

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{Event, Kind, Meta, Object, Time, Uid, Version, keys};

use super::{Cluster, KubeletCommand};

#[derive(Clone, Debug, Default)]
pub(super) struct Store {
    objects: BTreeMap<Uid, Object>,
    names: BTreeMap<(Kind, String, String), Uid>,
    dependents: ChildIndex,
    /// Jobs and pods by their label [`keys::OWNER_UID`].
    labelled: ChildIndex,
    /// Versions are counted per kind, so that code that compares them across kinds fails in tests.
    writes: [u64; Kind::ALL.len()],
}

/// Pairs of a parent and a child.
type ChildIndex = BTreeSet<(Uid, Uid)>;

impl Store {
    fn next_version(&mut self, kind: Kind) -> Version {
        self.writes[kind as usize] += 1;
        Version(self.writes[kind as usize] + 1)
    }

    fn index(&mut self, uid: Uid, old: Option<&Meta>, new: Option<&Meta>) {
        let reparent = |index: &mut ChildIndex, parent_of: fn(&Meta) -> Option<Uid>| {
            if let Some(parent) = old.and_then(parent_of) {
                index.remove(&(parent, uid));
            }
            index.extend(new.and_then(parent_of).map(|parent| (parent, uid)));
        };
        let label = |meta: &Meta| meta.label(keys::OWNER_UID).and_then(Uid::parse);
        reparent(&mut self.labelled, label);
        reparent(&mut self.dependents, owner);
    }
}

fn owner(meta: &Meta) -> Option<Uid> {
    meta.owner.as_ref().map(|owner| owner.uid)
}

fn name(object: &Object) -> (Kind, String, String) {
    let meta = object.meta();
    (object.kind(), meta.namespace.clone(), meta.name.clone())
}

impl Cluster {
    /// Makes every later version, of any kind, newer than `version`.
    pub fn skip_versions(&mut self, version: Version) {
        self.store.writes = self.store.writes.map(|writes| writes.max(version.0));
    }

    /// The version of the last change to `kind`.
    pub(crate) fn version(&self, kind: Kind) -> Version {
        Version(self.store.writes[kind as usize] + 1)
    }

    pub(crate) fn meta(&self, uid: Uid) -> Option<&Meta> {
        self.object(uid).map(Object::meta)
    }

    /// The object with this UID.
    pub fn object(&self, uid: Uid) -> Option<&Object> {
        self.store.objects.get(&uid)
    }

    /// The object with this name.
    pub fn find(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Object> {
        let name = (kind, namespace.to_owned(), name.to_owned());
        self.object(*self.store.names.get(&name)?)
    }

    /// Every object, watched or not.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.store.objects.values()
    }

    pub(crate) fn dependents(&self, owner: Uid) -> impl Iterator<Item = &Object> {
        self.children(&self.store.dependents, owner)
    }

    /// The Jobs and pods that are labelled as this BenchmarkJob's.
    pub(crate) fn labelled(&self, owner: Uid) -> impl Iterator<Item = &Object> {
        self.children(&self.store.labelled, owner)
    }

    fn children(&self, index: &ChildIndex, parent: Uid) -> impl Iterator<Item = &Object> {
        let pairs = index.range((parent, Uid::MIN)..=(parent, Uid::MAX));
        pairs.filter_map(|(_, child)| self.object(*child))
    }

    /// Stores an object under a name that is free.
    pub(super) fn insert(&mut self, now: Time, mut object: Object) -> Object {
        let (uid, version) = (self.random.uid(), self.store.next_version(object.kind()));
        let meta = object.meta_mut();
        (meta.uid, meta.version, meta.generation, meta.created) = (uid, version, 1, now);
        self.store.names.insert(name(&object), uid);
        self.store.index(uid, None, Some(object.meta()));
        self.publish(object.clone());
        object
    }

    /// Changes an object and returns the result. As on a real server, the version stays the same if
    /// nothing changed, or if the change completes the object's deletion.
    pub(super) fn update(&mut self, uid: Uid, change: impl FnOnce(&mut Object)) -> Option<Object> {
        let old = self.store.objects.get(&uid)?;
        let mut new = old.clone();
        change(&mut new);
        if new == *old {
            return Some(new);
        }
        let meta = new.meta();
        let in_grace = meta.grace_seconds.is_some_and(|seconds| seconds > 0);
        if meta.deleting.is_some() && meta.finalizers.is_empty() && !in_grace {
            self.remove(uid);
        } else {
            self.replace(&mut new);
        }
        Some(new)
    }

    /// Stores a new version of an object, whether or not it differs.
    pub(super) fn replace(&mut self, new: &mut Object) {
        let uid = new.meta().uid;
        let Some(old) = self.store.objects.remove(&uid) else {
            return;
        };
        new.meta_mut().version = self.store.next_version(new.kind());
        self.store.index(uid, Some(old.meta()), Some(new.meta()));
        self.unreconciled.extend(owner(old.meta()));
        self.publish(new.clone());
    }

    fn publish(&mut self, object: Object) {
        let meta = object.meta();
        if matches!(object.kind(), Kind::Job | Kind::Pod) || meta.deleting.is_some() {
            self.unreconciled.insert(meta.uid);
        }
        // Queue the owner of a pod for the Job controller, and a deleted owner for the collector.
        if let Some(owner) = owner(meta) {
            let stays = self.meta(owner).is_some_and(|it| it.deleting.is_none());
            if !stays || object.kind() == Kind::Pod {
                self.unreconciled.insert(owner);
            }
        }
        if object.is_watched() {
            self.events.push(Event::Observed(object.clone()));
        }
        self.store.objects.insert(meta.uid, object);
    }

    fn remove(&mut self, uid: Uid) {
        let Some(object) = self.store.objects.remove(&uid) else {
            return;
        };
        let kind = object.kind();
        let version = self.store.next_version(kind);
        self.store.names.remove(&name(&object));
        self.store.index(uid, Some(object.meta()), None);
        self.jobs.remove(&uid);
        self.grace_periods.remove(&uid);
        self.unreconciled.insert(uid);
        self.unreconciled.extend(owner(object.meta()));
        if object.is_watched() {
            self.events.push(Event::Removed { kind, uid, version });
        }
        if let Object::Pod(pod) = &object {
            for claim in &pod.claims {
                let name = (Kind::Job, pod.meta.namespace.clone(), claim.clone());
                self.unreconciled.extend(self.store.names.get(&name));
            }
            self.commands.push(KubeletCommand::Forget { pod: uid });
        }
    }
}
