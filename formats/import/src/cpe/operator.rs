//! BenchmarkOperator: the kind of a Benchmark's jobs, and how to read them.

use std::ptr;

use benchfold_events::{CustomResource, Place, Rules, decode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Benchmark;
use crate::ImportError;
use crate::input_object::{Foreign, Source};
use crate::input_set::{Reference, Sources};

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

/// An operator becomes part of the steps that name it.
pub(crate) fn operator(source: &Source, sources: &Sources) -> Result<(), ImportError> {
    let operator: Operator = source.spec()?;
    let (kind, deploy) = (&operator.kind, &operator.deploy_spec);
    if operator.crd.is_some() || !deploy["yaml"].is_null() || !deploy["helm"].is_null() {
        source.warn(&Place::spec().field("deploySpec"), format!("Benchfold does not install operators; install the CRD and the operator for the kind {kind} yourself, after you have deleted this object under CPE, which uninstalls its operator"));
    }
    for user in sources.of(Foreign::CpeBenchmark) {
        let reference = user.spec::<Benchmark>()?.benchmark_operator;
        if find(&reference, sources).is_some_and(|it| ptr::eq(it, source)) {
            return Ok(());
        }
    }
    source.note(&Place::default(), format!("no Benchmark in the files uses this BenchmarkOperator `{}`, and it gives no object by itself", source.name));
    Ok(())
}

/// An operator only says a kind, so one of that name in any namespace will do.
fn find<'a>(reference: &Reference, sources: &'a Sources) -> Option<&'a Source> {
    let exact = sources.find(Foreign::CpeOperator, reference, Some("default"));
    exact.or_else(|| {
        sources
            .of(Foreign::CpeOperator)
            .find(|it| it.name == reference.name)
    })
}

impl Operator {
    /// The one that the Benchmark `source` names.
    pub(super) fn of(
        source: &Source,
        reference: &Reference,
        sources: &Sources,
    ) -> Result<Self, ImportError> {
        let place = Place::spec().field("benchmarkOperator");
        let absent = reference.absent("BenchmarkOperator", Some("default"));
        match find(reference, sources) {
            Some(found) => {
                if sources
                    .find(found.kind, reference, Some("default"))
                    .is_none()
                {
                    source.note(&place, format!("{absent}; taking the one at {found}"));
                }
                found.spec()
            }
            None if reference.name == "none" => {
                source.note(
                    &place,
                    format!("{absent}; taking CPE's own, which runs Jobs"),
                );
                Ok(Self {
                    api_version: "batch/v1".to_owned(),
                    kind: "Job".to_owned(),
                    ..Self::default()
                })
            }
            None => Err(source.refuse(place.problem(format!(
                "{absent}; give it too, since it says which kind of job to create"
            )))),
        }
    }

    pub(super) fn runs_jobs(&self) -> bool {
        self.api_version == "batch/v1" && self.kind == "Job"
    }

    /// A step's `resource`, for the Benchmark `source`.
    pub(super) fn resource(&self, source: &Source, spec: Value) -> Value {
        let (api_version, kind, adaptor) = (&self.api_version, &self.kind, &self.adaptor);
        let place = Place::spec().field("benchmarkOperator");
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
            source.note(&place, "the pods to read are found by their labels; if your version of the operator sets others, say them in `resource.pods`");
        }
        resource["manifest"] = json!({"apiVersion": api_version, "kind": kind, "spec": spec});
        let decoded = decode::<CustomResource>(&resource, &place);
        if let Ok(Rules { kind, .. }) = decoded.and_then(|it| it.rules(&place)) {
            source.warn(
                &place,
                format!("the controller must have `--allow-kind {kind}`"),
            );
        }
        resource
    }
}
