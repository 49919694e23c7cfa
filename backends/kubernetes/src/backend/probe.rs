//! Executes a look: reads objects that are not normally watched, such as a trigger's source, then
//! watches them and sends one event at their first change.

use std::collections::BTreeMap;

use benchfold_events::{
    CustomKind, CustomRules, Event, Kind, Object, Probe, ProbeRequest, ProbeResult, RefusalReason,
    Trigger, TriggerKind, Uid, Unbound, Version, keys,
};
use futures::future::select_all;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::Message;
use crate::api::{Api, ApiError, ApiResult, ErrorKind, Resource, ResourceUrl, tolerate};
use crate::node_facts::node_kind;
use crate::watch;

const BUILD_CONFIG_LABEL: &str = "openshift.io/build-config.name";
/// Only the operator can write there. A Profile elsewhere could be anyone's.
const TUNED_NAMESPACE: &str = "openshift-cluster-node-tuning-operator";

/// The watch that follows each object's latest look, by UID. Dropping the sender cancels it.
#[derive(Default)]
pub(super) struct ProbeWatches(BTreeMap<Uid, oneshot::Sender<()>>);

pub(super) struct Prober {
    api: Api,
    look: Box<ProbeRequest>,
    sender: mpsc::Sender<Message>,
    cancelled: oneshot::Receiver<()>,
    /// What has been listed, and at which resource version.
    listed: Vec<(ResourceUrl, Version)>,
}

impl ProbeWatches {
    pub(super) fn prober(
        &mut self,
        api: Api,
        look: Box<ProbeRequest>,
        sender: mpsc::Sender<Message>,
    ) -> Prober {
        let (cancel, cancelled) = oneshot::channel();
        self.0.retain(|_, it| !it.is_closed());
        self.0.insert(look.subject, cancel);
        Prober {
            api,
            look,
            sender,
            cancelled,
            listed: Vec::new(),
        }
    }

    /// Cancels the watch for an object that is deleted or has finished.
    pub(super) fn observe_event(&mut self, event: &Event) {
        // An object without an owner restarts when it is edited, so a stale event that shows it
        // finished must not cancel its new watch.
        let is_done = |object: &Object| {
            object.meta().owner.is_some()
                && object.kind() != Kind::Scenario
                && object.common().is_some_and(|it| it.phase.is_final())
        };
        match event {
            Event::Removed { uid, .. } => drop(self.0.remove(uid)),
            Event::Observed(object) if is_done(object) => drop(self.0.remove(&object.meta().uid)),
            _ => {}
        }
    }
}

impl Prober {
    pub(super) async fn run(mut self) -> ApiResult<Vec<ProbeResult>> {
        let mut results = Vec::new();
        for probe in self.look.probes.clone() {
            results.push(match probe {
                Probe::Build(trigger) => self.probe_trigger(&trigger).await?,
                Probe::Objects(rules) => self.probe_objects(&rules).await?,
                Probe::Tuned(node) => self.probe_tuned(&node).await?,
                Probe::Node(name) => {
                    let kind = node_kind(&self.api, &name).await?;
                    kind.map_or(ProbeResult::Absent, ProbeResult::Node)
                }
                Probe::Run(name) => {
                    let runs = ResourceUrl::namespaced(Kind::Run, &self.look.namespace);
                    let runs = self.list(runs.with_name_selector(&name)).await?;
                    let uid = runs.first().and_then(|it| it["metadata"]["uid"].as_str());
                    uid.and_then(Uid::parse)
                        .map_or(ProbeResult::Absent, ProbeResult::Run)
                }
            });
        }
        if !self.listed.is_empty() {
            tokio::spawn(self.wait());
        }
        Ok(results)
    }

    async fn wait(self) {
        let change =
            |(url, version)| Box::pin(watch::wait_for_change(self.api.clone(), url, version));
        tokio::select! {
            _ = self.cancelled => {}
            _ = select_all(self.listed.into_iter().map(change)) => {
                let _ = self.sender.send(Event::Stirred(self.look.subject).into()).await;
            }
        }
    }

    /// A list, unlike a single object, has a version to watch from even when it is empty.
    async fn list(&mut self, url: ResourceUrl) -> ApiResult<Vec<Value>> {
        let (manifests, version) = self.api.list(&url, Result::ok).await?;
        self.listed.push((url, version));
        Ok(manifests)
    }

    async fn probe_trigger(&mut self, trigger: &Trigger) -> ApiResult<ProbeResult> {
        let (namespace, name) = (&*self.look.namespace, &trigger.name);
        let named = |resource| ResourceUrl::all(resource, Some(namespace)).with_name_selector(name);
        let url = match trigger.kind {
            TriggerKind::ConfigMap => named(Resource::CONFIG_MAPS),
            TriggerKind::Deployment => named(Resource::of(Kind::Deployment)),
            TriggerKind::StatefulSet => named(Resource::of(Kind::StatefulSet)),
            TriggerKind::BuildConfig => {
                ResourceUrl::custom(&openshift("build", "builds"), Some(namespace))
                    .with_labels(&format!("{BUILD_CONFIG_LABEL}={name}"))
            }
        };
        Ok(trigger.probe_result(&self.list(url).await?))
    }

    /// Pods are listed after their object, so they are never older than its status.
    async fn probe_objects(&mut self, rules: &CustomRules) -> ApiResult<ProbeResult> {
        let namespace = self.look.namespace.clone();
        let ours = format!("{}={}", keys::OWNER_UID, self.look.subject);
        let url = ResourceUrl::custom(&rules.kind, Some(&namespace)).with_labels(&ours);
        let mut objects = Vec::new();
        for manifest in self.list(url).await? {
            let mut pods = Vec::new();
            if let Some(selector) = rules.selector(&manifest) {
                let url = ResourceUrl::namespaced(Kind::Pod, &namespace).with_labels(&selector);
                for manifest in self.list(url).await? {
                    if let Ok(Object::Pod(pod)) = Object::from_manifest(Kind::Pod, &manifest) {
                        pods.push(*pod);
                    }
                }
            }
            let mut object = rules.to_job(&manifest).map_err(ApiError::unknown)?;
            // Only its Events say why a claim is not bound.
            if rules.kind.is_core(CustomKind::CLAIMS) && manifest["status"]["phase"] == "Pending" {
                let about = format!("involvedObject.uid={}", object.meta.uid);
                let events = ResourceUrl::all(Resource::EVENTS, Some(&namespace));
                let events = self.list(events.with("fieldSelector", about)).await?;
                object.unbound = Unbound::from_events(&events);
            }
            objects.push((object, pods));
        }
        Ok(ProbeResult::Objects(objects))
    }

    async fn probe_tuned(&mut self, node: &str) -> ApiResult<ProbeResult> {
        let profiles = ResourceUrl::custom(&openshift("tuned", "profiles"), Some(TUNED_NAMESPACE));
        let listed = self.list(profiles.with_name_selector(node)).await;
        let listed = tolerate(&[ErrorKind::Refused(RefusalReason::UnknownKind)], listed)?;
        let profile = listed.iter().flatten().next();
        Ok(profile.map_or(ProbeResult::Absent, ProbeResult::from_tuned_profile))
    }
}

fn openshift(group: &str, plural: &str) -> CustomKind {
    CustomKind {
        api_version: format!("{group}.openshift.io/v1"),
        kind: String::new(),
        plural: plural.to_owned(),
    }
}
