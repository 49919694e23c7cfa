//! The changes that users make with kubectl.

use std::sync::Arc;

use benchfold_events::{Kind, Labels, Meta, Node, Object, Resource, Spec, Time, Uid, keys};
use serde_json::Value;

use super::Cluster;

impl Cluster {
    /// Creates an object of one of Benchfold's kinds, or edits its spec if it exists. A Job that is
    /// applied this way models someone else's: it has no Benchfold labels and starts no pods.
    pub fn apply(
        &mut self,
        now: Time,
        kind: Kind,
        namespace: &str,
        name: &str,
        spec: &Value,
    ) -> Uid {
        let meta = Meta {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            ..Meta::default()
        };
        let new = Object::from_spec(kind, meta, spec);
        let Some(old) = self.find(new.kind(), namespace, name) else {
            return self.insert(now, new).meta().uid;
        };
        let uid = old.meta().uid;
        self.update(uid, |old| match (old, new) {
            (Object::Scenario(old), Object::Scenario(new)) => edit(old, *new),
            (Object::Run(old), Object::Run(new)) => edit(old, *new),
            (Object::BenchmarkJob(old), Object::BenchmarkJob(new)) => edit(old, *new),
            (Object::AnalysisDefinition(old), Object::AnalysisDefinition(new)) => edit(old, *new),
            (Object::Analysis(old), Object::Analysis(new)) => edit(old, *new),
            (Object::MetricsProvider(old), Object::MetricsProvider(new)) => edit(old, *new),
            (Object::Profile(old), Object::Profile(new)) => edit(old, *new),
            _ => {}
        });
        uid
    }

    /// Sets an annotation. The model stores only Benchfold's own: any other just raises the
    /// version.
    pub fn annotate(&mut self, uid: Uid, key: &str, value: &str) {
        if key.starts_with(keys::PREFIX) {
            self.update(uid, |it| it.meta_mut().annotations.set(key, Some(value)));
        } else if let Some(mut object) = self.object(uid).cloned() {
            self.replace(&mut object);
        }
    }

    pub(crate) fn add_node(&mut self, now: Time, name: &str, labels: Labels) -> Uid {
        let meta = Meta {
            name: name.to_owned(),
            labels,
            ..Meta::default()
        };
        let node = Object::Node(Box::new(Node { meta }));
        self.insert(now, node).meta().uid
    }

    /// Sets a Run's `spec.cancel`.
    pub fn cancel(&mut self, run: Uid) {
        self.update(run, |object| {
            if let Object::Run(run) = object
                && let Spec::Decoded(spec) = &mut run.spec
                && !spec.cancel
            {
                Arc::make_mut(spec).cancel = true;
                run.meta.generation += 1;
            }
        });
    }
}

fn edit<S: PartialEq, T>(old: &mut Resource<S, T>, new: Resource<S, T>) {
    if (&old.fingerprint, &old.spec) != (&new.fingerprint, &new.spec) {
        (old.fingerprint, old.spec) = (new.fingerprint, new.spec);
        old.meta.generation += 1;
    }
}
