//! Reduces specs to what decisions read. A valid spec stays valid, and an invalid one invalid.

use std::collections::BTreeMap;
use std::sync::Arc;

use benchfold_events::json::{children, items};
use benchfold_events::{
    BenchmarkJob, FieldError, FieldPath, Fingerprint, Object, PodTemplate, ScenarioSpec, Spec, Step,
};
use benchfold_machine::{
    Experiment, Workload, check_criteria, check_profile, is_pod_template, preview_standalone_job,
};
use serde_json::{Value, json};

use super::HIDDEN;

/// Keeps only the containers' names, whether they have a command, and the grace period, which are
/// all that decisions read.
pub(super) fn redact_template(template: &Value) -> Value {
    const GRACE: &str = "terminationGracePeriodSeconds";
    if template.get(HIDDEN).is_some() {
        return json!({HIDDEN: true});
    }
    let names = items(&template["spec"]["containers"]).filter_map(|it| it["name"].as_str());
    let mut names: Vec<_> = names.filter(|name| !name.contains("{{")).collect();
    names.resize(names.len().max(1), "hidden");
    let containers = names.into_iter().map(|name| {
        let is_it = |it: &&Value| name == "hidden" || it["name"] == name;
        let mut own = items(&template["spec"]["containers"]).filter(is_it);
        match own.any(|it| it["command"].is_string() || !it["command"][0].is_null()) {
            true => json!({"name": name, "command": ["hidden"]}),
            false => json!({"name": name}),
        }
    });
    let mut spec = json!({"containers": Value::from_iter(containers)});
    if template["spec"][GRACE].is_u64() {
        spec[GRACE] = template["spec"][GRACE].clone();
    }
    json!({"spec": spec})
}

/// Keeps what decisions read of another operator's manifest: the kind, whether it has a pod
/// template, and the lengths of the names that a JobSet generates.
pub(super) fn redact_manifest(manifest: &Value) -> Value {
    fn has_template(value: &Value) -> bool {
        value.as_object().is_some_and(is_pod_template) || children(value).any(has_template)
    }
    let mut spec =
        json!(has_template(manifest).then(|| json!({"template": redact_template(&Value::Null)})));
    if let Some(jobs) = manifest["spec"]["replicatedJobs"].as_array() {
        let skeleton = |job: &Value| {
            let name = "x".repeat(job["name"].as_str().map_or(0, str::len));
            let spec = json!({"completions": job["template"]["spec"]["completions"].as_u64()});
            json!({"name": name, "replicas": job["replicas"].as_u64(), "template": {"spec": spec}})
        };
        spec["replicatedJobs"] = jobs.iter().map(skeleton).collect();
    }
    let [version, kind] = ["apiVersion", "kind"].map(|it| manifest[it].as_str());
    json!({"apiVersion": version, "kind": kind, "spec": spec})
}

/// Caches which Scenarios' specs are valid, since the check renders every cell.
#[derive(Default)]
pub(super) struct Validator(BTreeMap<String, Result<(), FieldError>>);

impl Validator {
    /// Records in the spec what redaction would lose: its validity, and its containers' names.
    pub(super) fn prepare(&mut self, object: &mut Object) {
        let name = object.meta().name.clone();
        match object {
            Object::Scenario(it) => {
                invalidate_on_error(&mut it.spec, |spec| self.check(&name, spec));
                (decoded_mut(&mut it.spec).into_iter().flat_map(steps)).for_each(name_container);
            }
            // An invalid Run still has its number, locks and webhook, so its spec must decode.
            Object::Run(it) => {
                if let Some(run) = decoded_mut(&mut it.spec) {
                    let is_valid = self.check(&name, &run.scenario).is_ok();
                    match Arc::make_mut(&mut run.scenario) {
                        spec if is_valid => steps(spec).for_each(name_container),
                        spec => redact_invalid(spec),
                    }
                }
            }
            Object::BenchmarkJob(it) => render(it),
            Object::MetricsProvider(it) => invalidate_on_error(&mut it.spec, |it| it.check()),
            Object::Profile(it) => invalidate_on_error(&mut it.spec, |it| check_profile(it)),
            Object::AnalysisDefinition(it) => {
                invalidate_on_error(&mut it.spec, |it| check_criteria(it, &FieldPath::spec()));
            }
            _ => {}
        }
    }

    pub(super) fn check(&mut self, name: &str, spec: &Arc<ScenarioSpec>) -> Result<(), FieldError> {
        let digest = Fingerprint::of(&json!([name, spec]).to_string()).to_string();
        let check = || Experiment::check(name, spec).map(drop);
        self.0.entry(digest).or_insert_with(check).clone()
    }
}

/// Keeps the spec invalid, and redacts the fields that only validation proves to hold names.
fn redact_invalid(spec: &mut ScenarioSpec) {
    let redact = |text: &mut String| {
        if text.contains(|c| !matches!(c, 'a'..='z' | '0'..='9' | '-' | '.')) {
            HIDDEN.clone_into(text);
        }
    };
    spec.schedule = None;
    (spec.locks.iter_mut().chain(&mut spec.profile)).for_each(redact);
    for step in steps(spec) {
        step.template = pod_template(json!({HIDDEN: true}));
        (step.container.iter_mut().chain([&mut step.name])).for_each(redact);
    }
}

fn render(job: &mut BenchmarkJob) {
    invalidate_on_error(&mut job.spec, |spec| {
        let path = FieldPath::spec().field("resource");
        (spec.resource.iter()).try_for_each(|it| it.rules(spec.service, &path).map(drop))
    });
    if let Some(spec) = decoded_mut(&mut job.spec) {
        match preview_standalone_job(&job.meta, spec) {
            Ok(Workload::Job(new)) => spec.template = new.spec.template,
            Ok(Workload::Custom(new)) => {
                let manifest = Arc::new(new.spec.manifest);
                (spec.resource.iter_mut()).for_each(|it| it.manifest = manifest.clone());
            }
            Err(_) => spec.template = pod_template(json!({HIDDEN: true})),
        }
    }
}

/// An expression may have given the measured container its name.
fn name_container(step: &mut Step) {
    if let (Some(name), None) = (&step.container, &step.resource) {
        let template = Value::Object(step.template.fields());
        let has_command = items(&template["spec"]["containers"]).any(|it| !it["command"].is_null());
        let container = json!({"name": name, "command": has_command.then_some("hidden")});
        step.template = pod_template(json!({"spec": {"containers": [container]}}));
    }
}

fn invalidate_on_error<S>(
    spec: &mut Spec<S>,
    check: impl FnOnce(&Arc<S>) -> Result<(), FieldError>,
) {
    if let Ok(Err(error)) = spec.get().map(check) {
        *spec = Spec::Invalid(error.to_string());
    }
}

fn decoded_mut<S: Clone>(spec: &mut Spec<S>) -> Option<&mut S> {
    match spec {
        Spec::Decoded(spec) => Some(Arc::make_mut(spec)),
        Spec::Invalid(_) => None,
    }
}

fn steps(spec: &mut ScenarioSpec) -> impl Iterator<Item = &mut Step> {
    (spec.setup.iter_mut().chain(&mut spec.steps)).chain(&mut spec.teardown)
}

fn pod_template(template: Value) -> PodTemplate {
    serde_json::from_value(template).unwrap_or_default()
}
