//! Adapts the objects of known operators, so that they are accepted and run their load only once.

use benchfold_events::CustomKind;
use serde_json::{Value, json};

/// The longest name of a pod, a host or a Service.
const MAX_LABEL_LENGTH: usize = 63;

/// An operator is recognised by its API group, whatever rules the step has.
#[derive(Clone, Copy)]
pub(super) enum Operator {
    JobSet,
    /// Kubeflow's training operator, and its MPI operator.
    Kubeflow,
    /// Kubeflow Trainer, which makes a JobSet of each TrainJob.
    Trainer,
}

impl Operator {
    pub(super) fn of(kind: &CustomKind) -> Option<Self> {
        match kind.api_version.split_once('/')?.0 {
            "jobset.x-k8s.io" => Some(Self::JobSet),
            "kubeflow.org" => Some(Self::Kubeflow),
            "trainer.kubeflow.org" => Some(Self::Trainer),
            _ => None,
        }
    }

    /// By their own defaults, operators run a failed pod again. What the manifest sets stays.
    pub(super) fn disable_retries(self, kind: &CustomKind, spec: &mut Value) {
        match self {
            Self::JobSet => {
                let jobs = spec.get_mut("replicatedJobs").and_then(Value::as_array_mut);
                let jobs = jobs.into_iter().flatten();
                for job in jobs.filter_map(|it| it.pointer_mut("/template/spec")) {
                    set_default(job, &["backoffLimit"], json!(0));
                    set_default(job, &["template", "spec", "restartPolicy"], json!("Never"));
                }
            }
            Self::Kubeflow => {
                let fields = spec.as_object_mut().into_iter().flatten();
                let roles = fields.filter(|(name, _)| name.ends_with("ReplicaSpecs"));
                for (_, role) in roles.filter_map(|(_, it)| it.as_object_mut()).flatten() {
                    set_default(role, &["restartPolicy"], json!("Never"));
                }
                // An MPIJob's launcher is a Job, except in v1.
                let limit: &[_] = match (&*kind.kind, &*kind.api_version) {
                    ("MPIJob", "kubeflow.org/v1") => return,
                    ("MPIJob", version) if version.contains("/v1alpha") => &["backoffLimit"],
                    ("MPIJob", _) => &["runPolicy", "backoffLimit"],
                    _ => return,
                };
                set_default(spec, limit, json!(0));
            }
            // Its Jobs come from a runtime, and a TrainJob has no say in their retries.
            Self::Trainer => {}
        }
    }

    /// How long an object's name may be, since the operator adds to it for Jobs, pods and Services.
    pub(super) fn max_name_length(self, spec: &Value) -> usize {
        let suffix = match self {
            Self::JobSet => {
                let jobs = spec["replicatedJobs"].as_array();
                let suffixes = jobs.into_iter().flatten().map(|job| {
                    let last = |count: &Value| count.as_u64().unwrap_or(1).saturating_sub(1);
                    let name = job["name"].as_str().unwrap_or_default();
                    let pod = last(&job["template"]["spec"]["completions"]);
                    format!("-{name}-{}-{pod}-xxxxx", last(&job["replicas"])).len()
                });
                suffixes.max().unwrap_or(0)
            }
            Self::Kubeflow => "-evaluator-99".len(),
            Self::Trainer => "-dataset-initializer-0-0-xxxxx".len(),
        };
        MAX_LABEL_LENGTH.saturating_sub(suffix)
    }
}

/// A value of the wrong type is left for the API server to refuse.
fn set_default(value: &mut Value, path: &[&str], default: Value) {
    match (value.as_object_mut(), path) {
        (Some(fields), [last]) => drop(fields.entry(*last).or_insert(default)),
        (Some(fields), [first, rest @ ..]) => {
            set_default(fields.entry(*first).or_insert(json!({})), rest, default);
        }
        _ => {}
    }
}
