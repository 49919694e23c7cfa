//! Reads what is not watched until something needs it, and then waits for it to change.

use std::collections::BTreeMap;

use benchfold_events::{
    CustomKind, Event, Kind, Look, Object, Probe, Refusal, Rules, Sight, Source, Trigger, Uid,
    Version, keys,
};
use futures::future::select_all;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::api::{Address, Api, Fault, Meaning, Resource};
use crate::watch;

const BUILD_CONFIG_LABEL: &str = "openshift.io/build-config.name";
/// Only the operator can write there. A Profile elsewhere could be anyone's.
const TUNED_NAMESPACE: &str = "openshift-cluster-node-tuning-operator";

/// For each subject, what ends the wait of its last look when it is dropped.
#[derive(Default)]
pub(crate) struct Lookouts(BTreeMap<Uid, oneshot::Sender<()>>);

/// One look, and the wait after it.
pub(crate) struct Lookout<T> {
    api: Api,
    look: Box<Look>,
    sink: mpsc::Sender<T>,
    dismissal: oneshot::Receiver<()>,
    /// What has been read, and at which version.
    read: Vec<(Address, Version)>,
}

impl Lookouts {
    pub(crate) fn post<T>(
        &mut self,
        api: Api,
        look: Box<Look>,
        sink: mpsc::Sender<T>,
    ) -> Lookout<T> {
        let (sender, dismissal) = oneshot::channel();
        self.0.retain(|_, it| !it.is_closed());
        self.0.insert(look.subject, sender);
        Lookout {
            api,
            look,
            sink,
            dismissal,
            read: Vec::new(),
        }
    }

    /// Stops waiting for a subject that has gone, or has no more use for it.
    pub(crate) fn keep_track(&mut self, event: &Event) {
        // What stands alone starts afresh when it is edited, and an old event must not undo that.
        let is_done = |object: &Object| {
            object.meta().owner.is_some()
                && object.kind() != Kind::Scenario
                && object.standing().is_some_and(|it| it.phase.is_final())
        };
        match event {
            Event::Removed { uid, .. } => drop(self.0.remove(uid)),
            Event::Observed(object) if is_done(object) => drop(self.0.remove(&object.meta().uid)),
            _ => {}
        }
    }
}

impl<T: From<Event> + Send + 'static> Lookout<T> {
    pub(crate) async fn look(mut self) -> Result<Vec<Sight>, Fault> {
        let mut sights = Vec::new();
        for probe in self.look.probes.clone() {
            sights.push(match probe {
                Probe::Build(trigger) => self.build(&trigger).await?,
                Probe::Objects(rules) => self.objects(&rules).await?,
                Probe::Tuned(node) => self.tuned(&node).await?,
                Probe::Run(name) => {
                    let runs = Address::within(Kind::Run, &self.look.namespace);
                    let runs = self.list(called(runs, &name)).await?;
                    let uid = runs.first().and_then(|it| it["metadata"]["uid"].as_str());
                    uid.and_then(Uid::parse).map_or(Sight::Absent, Sight::Run)
                }
            });
        }
        if !self.read.is_empty() {
            tokio::spawn(self.wait());
        }
        Ok(sights)
    }

    async fn wait(self) {
        let change =
            |(address, version)| Box::pin(watch::first_change(self.api.clone(), address, version));
        tokio::select! {
            _ = self.dismissal => {}
            _ = select_all(self.read.into_iter().map(change)) => {
                let _ = self.sink.send(Event::Stirred(self.look.subject).into()).await;
            }
        }
    }

    /// A list, unlike a single object, has a version to watch from even when it is empty.
    async fn list(&mut self, address: Address) -> Result<Vec<Value>, Fault> {
        let (manifests, version) = self.api.list(&address, Result::ok).await?;
        self.read.push((address, version));
        Ok(manifests)
    }

    async fn build(&mut self, trigger: &Trigger) -> Result<Sight, Fault> {
        let (namespace, name) = (&*self.look.namespace, &trigger.name);
        let address = match trigger.kind {
            Source::ConfigMap => called(Address::all(Resource::CONFIG_MAPS, Some(namespace)), name),
            Source::Deployment => called(Address::within(Kind::Deployment, namespace), name),
            Source::StatefulSet => called(Address::within(Kind::StatefulSet, namespace), name),
            Source::BuildConfig => Address::custom(&openshift("build", "builds"), Some(namespace))
                .with("labelSelector", format!("{BUILD_CONFIG_LABEL}={name}")),
        };
        Ok(trigger.sight(&self.list(address).await?))
    }

    /// Pods are read after their object, so they are at least as far on as it says.
    async fn objects(&mut self, rules: &Rules) -> Result<Sight, Fault> {
        let namespace = self.look.namespace.clone();
        let ours = format!("{}={}", keys::OWNER_UID, self.look.subject);
        let address = Address::custom(&rules.kind, Some(&namespace)).with("labelSelector", ours);
        let mut objects = Vec::new();
        for manifest in self.list(address).await? {
            let mut pods = Vec::new();
            if let Some(selector) = rules.selector(&manifest) {
                let address =
                    Address::within(Kind::Pod, &namespace).with("labelSelector", selector);
                let read = |manifest: &Value| match Object::from_manifest(Kind::Pod, manifest) {
                    Ok(Object::Pod(pod)) => Some(*pod),
                    _ => None,
                };
                pods.extend(self.list(address).await?.iter().filter_map(read));
            }
            objects.push((rules.project(&manifest).map_err(Fault::unknown)?, pods));
        }
        Ok(Sight::Objects(objects))
    }

    async fn tuned(&mut self, node: &str) -> Result<Sight, Fault> {
        let profiles = Address::custom(&openshift("tuned", "profiles"), Some(TUNED_NAMESPACE));
        match self.list(called(profiles, node)).await {
            Err(fault) if fault.meaning == Meaning::Refused(Refusal::UnknownKind) => {
                Ok(Sight::Absent)
            }
            listed => Ok(listed?.first().map_or(Sight::Absent, Sight::of_tuned)),
        }
    }
}

fn called(all: Address, name: &str) -> Address {
    all.with("fieldSelector", format!("metadata.name={name}"))
}

fn openshift(group: &str, plural: &str) -> CustomKind {
    CustomKind {
        api_version: format!("{group}.openshift.io/v1"),
        kind: String::new(),
        plural: plural.to_owned(),
    }
}
