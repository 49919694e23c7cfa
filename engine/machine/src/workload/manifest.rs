//! The object that does an attempt's work: a Job, or one of another operator's kind.

use std::collections::BTreeMap;

use benchfold_events::json::items;
use benchfold_events::{
    Action, CustomKind, CustomObject, CustomResource, FieldError, FieldPath, JobSpec, Kind, New,
    keys,
};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::operators::Operator;
use super::{AttemptId, WorkloadSpec, container_names};
use crate::template::{self, Meter, prefix_path};
use crate::{images, names};

/// The longest name that a StatefulSet may have. Other kinds allow more.
const MAX_OBJECT_NAME_BYTES: usize = 52;

/// What an attempt creates.
#[derive(Clone, Debug, PartialEq)]
pub enum Workload {
    /// A `batch/v1` Job.
    Job(New<JobSpec>),
    /// An object of another kind.
    Custom(New<CustomObject>),
}

impl Workload {
    /// The manifest to send.
    pub fn manifest(&self) -> Value {
        match self {
            Self::Job(new) => new.job_manifest(),
            Self::Custom(new) => new.custom_manifest(),
        }
    }

    /// `name` is the one that its attempt has stored, perhaps in an earlier release.
    pub(crate) fn create_action(self, name: String) -> Action {
        match self {
            Self::Job(new) => Action::CreateJob(Box::new(New { name, ..new })),
            Self::Custom(new) => Action::CreateCustom(Box::new(New { name, ..new })),
        }
    }
}

impl<'a> WorkloadSpec<'a> {
    pub(crate) fn kind(self) -> &'a str {
        let custom = self.spec.resource.as_ref();
        let kind = custom.and_then(|it| it.manifest.get("kind")?.as_str());
        kind.unwrap_or("Job")
    }

    pub(crate) fn name(self, attempt: AttemptId) -> String {
        let (path, meter) = (FieldPath::spec(), Meter::for_template());
        let custom = self.spec.resource.as_ref();
        if self.is_object() {
            return names::child_label(self.meta, &attempt.detail(), MAX_OBJECT_NAME_BYTES);
        }
        match custom.map(|it| self.custom(it, attempt, &path, &meter)) {
            Some(Ok(new)) => new.name,
            _ => attempt.job_name(self.meta),
        }
    }

    pub(crate) fn check_and_render(self, attempt: AttemptId) -> Result<Workload, FieldError> {
        let path = &FieldPath::spec();
        self.check(path)?;
        self.spec.results.check(&path.field("results"))?;
        self.render_job(attempt, path, &Meter::for_template())
    }

    /// The spec must have been checked.
    pub(crate) fn render_job(
        self,
        attempt: AttemptId,
        path: &FieldPath,
        meter: &Meter,
    ) -> Result<Workload, FieldError> {
        if let Some(resource) = &self.spec.resource {
            let new = self.custom(resource, attempt, &path.field("resource"), meter);
            return new.map(Workload::Custom);
        }
        let rendered = self.render(meter);
        let mut pod = rendered.map_err(prefix_path(path.field("template")))?;
        let container = self.check_pod(&pod, path)?;
        // Queueing systems look for their labels on the Job.
        let labels = self.label_pod_template(&mut pod, attempt, &container);
        pod.entry("spec").or_insert(Value::Null)["restartPolicy"] = "Never".into();
        let several = |count| (self.completions() > 1).then_some(count);
        // A pod fails if we stop it to make room, or if another container fails after the measured one.
        let may_outlive_pods = self.completions() > self.replicas()
            || self.completions() > 1 && !self.spec.service && container_names(&pod).count() > 1;
        let spec = JobSpec {
            backoff_limit: match may_outlive_pods {
                true => self.completions(),
                false => 0,
            },
            backoff_limit_per_index: may_outlive_pods.then_some(0),
            completions: several(self.completions()),
            parallelism: several(self.replicas()),
            completion_mode: several(0).map(|_| "Indexed".to_owned()),
            template: pod.into(),
            agent: None,
        };
        Ok(Workload::Job(self.child(attempt, labels, spec)))
    }

    fn custom(
        self,
        resource: &CustomResource,
        attempt: AttemptId,
        path: &FieldPath,
        meter: &Meter,
    ) -> Result<New<CustomObject>, FieldError> {
        let rules = resource.rules(self.spec.service, path)?;
        if self.spec.results.parser.is_some() && rules.pods.is_empty() {
            let rule = "is needed to say whose output is parsed, unless a `preset` gives it";
            return Err(path.field("pods").error(rule));
        }
        let rendered = template::render_manifest(&resource.manifest, &self.variables(), meter);
        let mut manifest = rendered.map_err(prefix_path(path.field("manifest")))?;
        let labels = self.labels(&manifest, attempt);
        manifest
            .values_mut()
            .for_each(|it| self.label_pod_templates(it, attempt));
        let kind = rules.kind;
        let mut new = self.child(attempt, labels, CustomObject { kind, manifest });
        let CustomObject { kind, manifest } = &mut new.spec;
        if self.is_object() {
            restore_text(kind, manifest);
            new.name = self.name(attempt);
        } else if let Some((operator, spec)) = Operator::of(kind).zip(manifest.get_mut("spec")) {
            operator.disable_retries(kind, spec);
            let max_bytes = operator.max_name_length(spec);
            new.name = names::child_label(self.meta, &attempt.detail(), max_bytes);
        }
        Ok(new)
    }

    fn child<S>(self, attempt: AttemptId, labels: BTreeMap<String, String>, spec: S) -> New<S> {
        let name = attempt.job_name(self.meta);
        New {
            labels,
            ..names::new_child(self.meta, Kind::BenchmarkJob, name, [], spec)
        }
    }

    /// The labels that the user wrote, and ours.
    fn labels(self, written: &Map<String, Value>, attempt: AttemptId) -> BTreeMap<String, String> {
        let metadata = written.get("metadata");
        let written = metadata.and_then(|it| it["labels"].as_object());
        let mut labels: BTreeMap<_, _> = (written.into_iter().flatten())
            .filter(|(key, _)| !key.starts_with(keys::PREFIX))
            .map(|(key, value)| (key.clone(), template::as_text(value)))
            .collect();
        for key in [keys::SCENARIO, keys::RUN, keys::STEP] {
            let value = self.meta.label(key);
            labels.extend(value.map(|it| (key.to_owned(), it.to_owned())));
        }
        labels.insert(keys::OWNER_UID.to_owned(), self.meta.uid.to_string());
        labels.insert(keys::ATTEMPT.to_owned(), attempt.to_string());
        labels
    }

    /// Labels a checked template, and pins it to its images and nodes. Returns its labels.
    fn label_pod_template(
        self,
        pod: &mut Map<String, Value>,
        attempt: AttemptId,
        container: &str,
    ) -> BTreeMap<String, String> {
        let labels = self.labels(pod, attempt);
        let metadata = pod.entry("metadata").or_insert_with(|| json!({}));
        metadata["labels"] = json!(labels);
        if self.spec.results.parser.is_some() {
            metadata["annotations"][keys::PARSED_CONTAINER] = container.into();
        }
        // With 0, a deleted pod vanishes while its containers run on, into the next trial.
        let spec = pod.get_mut("spec");
        if let Some(grace) = spec.and_then(|it| it.get_mut("terminationGracePeriodSeconds"))
            && *grace == 0
        {
            *grace = 1.into();
        }
        if let Some(placement) = &self.spec.placement {
            images::pin(pod, &placement.pins);
            for (key, value) in &placement.node_selector {
                pod.entry("spec").or_insert(Value::Null)["nodeSelector"][key] = json!(value);
            }
            if !placement.nodes.is_empty() {
                require_nodes(pod.entry("spec").or_insert(Value::Null), &placement.nodes);
            }
        }
        labels
    }

    fn label_pod_templates(self, value: &mut Value, attempt: AttemptId) {
        let label = |inner| self.label_pod_templates(inner, attempt);
        match value {
            Value::Object(pod) if template::is_pod_template(pod) => {
                let first = container_names(pod).next().unwrap_or_default().to_owned();
                let container = self.spec.container.as_ref().unwrap_or(&first);
                self.label_pod_template(pod, attempt, container);
            }
            Value::Object(fields) => fields.values_mut().for_each(label),
            Value::Array(items) => items.iter_mut().for_each(label),
            _ => {}
        }
    }
}

/// A lone expression keeps its type, but these fields of Kubernetes' own kinds hold only text.
fn restore_text(kind: &CustomKind, manifest: &mut Map<String, Value>) {
    let own = match &*kind.to_string() {
        CustomKind::CONFIG_MAPS => "/data",
        CustomKind::CLAIMS => "/spec/storageClassName",
        CustomKind::SERVICES => "/spec/selector",
        _ => "/spec/selector/matchLabels",
    };
    let mut whole = Value::Object(std::mem::take(manifest));
    for pointer in [own, "/metadata/annotations"] {
        let to_text = |value: &mut Value| *value = template::as_text(value).into();
        match whole.pointer_mut(pointer) {
            Some(Value::Object(fields)) => fields.values_mut().for_each(to_text),
            Some(number @ Value::Number(_)) => to_text(number),
            _ => {}
        }
    }
    if let Value::Object(fields) = whole {
        *manifest = fields;
    }
}

/// Narrows a pod's own node affinity to `nodes`. A term can name only one, and any term will do.
fn require_nodes(spec: &mut Value, nodes: &[String]) {
    let affinity = &mut spec["affinity"]["nodeAffinity"];
    let terms =
        &mut affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
    let mut own = Vec::from_iter(items(terms).cloned());
    own.resize(own.len().max(1), json!({}));
    let narrowed = own
        .into_iter()
        .cartesian_product(nodes)
        .map(|(mut term, node)| {
            let name = json!({"key": "metadata.name", "operator": "In", "values": [node]});
            term["matchFields"] = items(&term["matchFields"]).cloned().chain([name]).collect();
            term
        });
    *terms = narrowed.collect();
}
