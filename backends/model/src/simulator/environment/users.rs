//! What users do with kubectl: apply their manifests, and delete objects.

use benchfold_events::{Kind, Uid};
use serde_json::Value;

use crate::Propagation;
use crate::simulator::{Fault, World};

/// An object, as its author keeps it.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// Its kind.
    pub kind: Kind,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its spec.
    pub spec: Value,
}

impl World {
    pub(crate) fn apply(&mut self, index: usize) {
        self.apply_spec(index, &self.manifests[index].spec.clone());
    }

    pub(crate) fn apply_spec(&mut self, index: usize, spec: &Value) {
        let Manifest {
            kind,
            namespace,
            name,
            ..
        } = &self.manifests[index];
        if !self.active_faults.has(Fault::NamespaceDeletion, namespace) {
            self.cluster
                .apply(self.timestamp(), *kind, namespace, name, spec);
        }
    }

    pub(crate) fn delete_as_user(&mut self, uid: Uid, propagation: Propagation) {
        self.trace_deletion(uid, propagation);
        self.history.deleted.insert(uid);
        self.history.last_unlisted_event = self.now;
        self.cluster.delete(self.timestamp(), uid, propagation);
    }
}
