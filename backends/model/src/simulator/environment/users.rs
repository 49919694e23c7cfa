//! What users do with kubectl: apply their manifests, and delete objects.

use benchfold_events::{Kind, Object, Uid};
use serde_json::Value;

use crate::simulator::{Fault, World};
use crate::{Cluster, Propagation};

/// An object as a user writes it in a file.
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

impl Manifest {
    pub(crate) fn find_in<'a>(&self, cluster: &'a Cluster) -> Option<&'a Object> {
        cluster.find(self.kind, &self.namespace, &self.name)
    }
}

impl World {
    pub(crate) fn apply(&mut self, index: usize) {
        self.apply_spec(index, &self.manifests[index].spec.clone());
    }

    pub(crate) fn apply_spec(&mut self, index: usize, spec: &Value) {
        let (now, it) = (self.timestamp(), &self.manifests[index]);
        if !self.is_active(Fault::NamespaceDeletion, &it.namespace) {
            self.cluster
                .apply(now, it.kind, &it.namespace, &it.name, spec);
        }
    }

    pub(crate) fn delete_as_user(&mut self, uid: Uid, propagation: Propagation) {
        self.trace_deletion(uid, propagation);
        self.history.deleted.insert(uid);
        self.history.last_unlisted_event = self.now;
        self.cluster.delete(self.timestamp(), uid, propagation);
    }
}
