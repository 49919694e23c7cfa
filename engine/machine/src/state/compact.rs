//! Keeps the state's objects small.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use benchfold_events::{BenchmarkJobSpec, Fingerprint, Object, Spec, Uid};
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};

const MAX_SPECS: usize = 64;

/// The specs of the latest BenchmarkJobs without a Run, which scripts create by the thousand. It
/// only saves memory, so snapshots and comparisons of states leave it out.
#[derive(Clone, Debug, Default)]
pub(super) struct Compactor(BTreeMap<Fingerprint, Arc<BenchmarkJobSpec>>);

impl PartialEq for Compactor {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Compactor {
    /// A copy that shares what it can. Unlike a decoded object, a copy has no spare capacity.
    pub(super) fn copy(&mut self, object: &Object) -> Object {
        let mut copy = object.clone();
        if let Object::BenchmarkJob(job) = &mut copy
            && let Spec::Decoded(spec) = &mut job.spec
            && spec.placement.is_none()
        {
            if self.0.len() > MAX_SPECS {
                self.0.clear();
            }
            let known = (self.0.entry(job.fingerprint.clone())).or_insert_with(|| Arc::clone(spec));
            if known == spec {
                *spec = Arc::clone(known);
            }
        }
        copy
    }
}

/// Reads the objects of a snapshot.
pub(super) fn objects<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<Uid, Object>, D::Error> {
    from.deserialize_map(Compactor::default())
}

impl<'de> Visitor<'de> for Compactor {
    type Value = BTreeMap<Uid, Object>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("objects by their UIDs")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut objects = BTreeMap::new();
        while let Some((uid, object)) = map.next_entry()? {
            objects.insert(uid, self.copy(&object));
        }
        Ok(objects)
    }
}
