//! BenchmarkOperator: the kind of a Benchmark's jobs, and how to read them.

use std::ptr;

use benchfold_events::{CustomResource, CustomRules, FieldPath, decode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Benchmark;
use crate::Result;
use crate::input_object::{InputKind, InputObject, spec_field};
use crate::input_set::{InputSet, Reference};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Operator {
    api_version: String,
    kind: String,
    #[serde(default)]
    adaptor: String,
    crd: Option<Value>,
    #[serde(default)]
    deploy_spec: Value,
}

/// Only reports, since a BenchmarkOperator becomes part of the steps that name it.
pub(crate) fn operator(input: &InputObject, inputs: &InputSet) -> Result<()> {
    let operator: Operator = input.spec()?;
    let (kind, deploy) = (&operator.kind, &operator.deploy_spec);
    if operator.crd.is_some() || !deploy["yaml"].is_null() || !deploy["helm"].is_null() {
        input.warn(&spec_field("deploySpec"), format!("Benchfold does not install operators; install the CRD and the operator for the kind {kind} yourself, after you have deleted this object under CPE, which uninstalls its operator"));
    }
    for referrer in inputs.of_kind(InputKind::CpeBenchmark) {
        let reference = referrer.spec::<Benchmark>()?.benchmark_operator;
        if find(&reference, inputs).is_some_and(|it| ptr::eq(it, input)) {
            return Ok(());
        }
    }
    input.note(&FieldPath::default(), format!("no Benchmark in the files uses this BenchmarkOperator `{}`, and it gives no object by itself", input.name));
    Ok(())
}

/// An operator only names a kind, so one of that name in any namespace will do.
fn find<'a>(reference: &Reference, inputs: &'a InputSet) -> Option<&'a InputObject> {
    let exact = inputs.find(InputKind::CpeOperator, reference, Some("default"));
    let mut all = inputs.of_kind(InputKind::CpeOperator);
    exact.or_else(|| all.find(|it| it.name == reference.name))
}

impl Operator {
    pub(super) fn resolve(
        input: &InputObject,
        reference: &Reference,
        inputs: &InputSet,
    ) -> Result<Self> {
        let path = spec_field("benchmarkOperator");
        let missing = reference.describe_missing("BenchmarkOperator", Some("default"));
        match find(reference, inputs) {
            Some(found) => {
                let exact = inputs.find(found.kind, reference, Some("default"));
                if exact.is_none() {
                    input.note(&path, format!("{missing}; taking the one at {found}"));
                }
                found.spec()
            }
            None if reference.name == "none" => {
                let message = format!("{missing}; taking CPE's own, which runs Jobs");
                input.note(&path, message);
                Ok(Self {
                    api_version: "batch/v1".to_owned(),
                    kind: "Job".to_owned(),
                    ..Self::default()
                })
            }
            None => Err(input.error(
                &path,
                missing + "; give it too, since it says which kind of job to create",
            )),
        }
    }

    pub(super) fn runs_jobs(&self) -> bool {
        self.api_version == "batch/v1" && self.kind == "Job"
    }

    pub(super) fn resource(&self, input: &InputObject, spec: Value) -> Value {
        let (api_version, kind, adaptor) = (&self.api_version, &self.kind, &self.adaptor);
        let path = spec_field("benchmarkOperator");
        let group = api_version.split('/').next().unwrap_or_default();
        let mut resource = match (adaptor.as_str(), group, kind.as_str()) {
            ("ripsaw", ..) | (_, "ripsaw.cloudbulldozer.io", _) => {
                json!({"preset": "BenchmarkOperator"})
            }
            ("mpi", ..) | (_, "kubeflow.org", "MPIJob") if api_version.contains("/v1alpha") => {
                json!({"preset": "MPIJob", "pods": {"mpi_job_name": ".metadata.name", "mpi_role_type": "launcher"}})
            }
            ("mpi", ..) | (_, "kubeflow.org", "MPIJob") => json!({"preset": "MPIJob"}),
            (_, "trainer.kubeflow.org", _) => json!({"preset": "TrainJob"}),
            ("kubeflow", ..) | (_, "kubeflow.org", _) => json!({"preset": "Kubeflow"}),
            (_, "jobset.x-k8s.io", _) => json!({"preset": "JobSet"}),
            _ => json!({
                "succeeded": {"condition": "Complete"},
                "failed": {"condition": "Failed"},
                "pods": {"job-name": ".metadata.name"},
            }),
        };
        if !self.runs_jobs() {
            input.note(&path, "the pods to read are found by their labels; if your version of the operator sets others, say them in `resource.pods`");
        }
        resource["manifest"] = json!({"apiVersion": api_version, "kind": kind, "spec": spec});
        let decoded = decode::<CustomResource>(&resource, &path);
        if let Ok(CustomRules { kind, .. }) = decoded.and_then(|it| it.rules(false, &path)) {
            let message = format!("the controller must have `--allow-kind {kind}`");
            input.warn(&path, message);
        }
        resource
    }
}
