//! Checks, before anything runs, that the work can run on a host.

mod fields;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use benchfold_events::{
    FieldError, FieldPath, Fingerprint, JobSpec, Meta, Parameters, ScenarioSpec, Stage, Step,
    TemplateUsage, keys,
};
use benchfold_machine::{Experiment, PlannedJob, Workload};
use serde_json::json;

use crate::environment::{Environment, PodInfo};
use crate::spec::{Template, without_nulls};

type Checked<T = ()> = Result<T, FieldError>;

/// Refuses work that a host cannot honour, and collects what a user should know about the rest.
#[derive(Debug, Default)]
pub struct Preflight {
    ignored: BTreeSet<String>,
    unprobed_services: BTreeSet<String>,
}

/// The steps of one build and cell.
struct Trial {
    build: Option<String>,
    cell: Parameters,
    /// A digest of each step as it is written.
    written: String,
    /// A digest of each step without what a local run ignores.
    effective: String,
}

impl Preflight {
    /// Checks a lone BenchmarkJob's Job.
    pub fn job(&mut self, job: &Workload) -> Result<(), FieldError> {
        let path = FieldPath::spec();
        self.check_pod(job_spec(job, &path)?, &path).map(drop)
    }

    /// Checks the Jobs of the Scenario that has this `meta`.
    pub fn scenario(&mut self, experiment: &Experiment, meta: &Meta) -> Result<(), FieldError> {
        let spec = experiment.spec();
        if spec.tuning.is_some() {
            return Err(needs_cluster(&FieldPath::spec().field("tuning")));
        }
        let mut port_users = BTreeMap::new();
        for planned in experiment.preview_jobs(meta) {
            let PlannedJob { placement, job, .. } = planned?;
            let Some((step, path)) = spec.all_steps().find(|(it, _)| it.name == placement.step)
            else {
                continue;
            };
            let job = job_spec(&job, &path)?;
            let template = self.check_pod(job, &path)?;
            let mut probes = template.spec.all_containers().flat_map(|it| it.probes());
            if step.service && probes.next().is_none() {
                self.unprobed_services.insert(step.name.clone());
            }
            for port in template.spec.probed_ports().filter(|_| placement.trial > 0) {
                let last = port_users.insert(port, placement.trial);
                let gap = last.map_or(0, |last| placement.trial.abs_diff(last));
                if (1..spec.parallelism.unwrap_or(1)).contains(&gap) {
                    return Err(FieldPath::spec().field("parallelism").error(format!(
                        "trials that run together on one host cannot all listen on port {port}"
                    )));
                }
            }
        }
        // Trials that differ only by `{{ trial }}` or `{{ build }}`, as in a file's name, measure
        // the same thing. So both are set to constants before the trials are compared.
        let mut masked = ScenarioSpec::clone(spec);
        for (name, value) in [("trial", json!(1)), ("build", json!("build"))] {
            for step in &mut masked.steps {
                if !is_parameter(spec, name) && (name != "build" || !build_selects_program(step)) {
                    let parameters = &mut step.parameters.0;
                    parameters.entry(name.to_owned()).or_insert(value.clone());
                }
            }
            // A template may need the real values, for example as keys of a map.
            let masked = Experiment::check(&meta.name, &Arc::new(masked.clone()));
            let trials = first_repetition(masked.as_ref().unwrap_or(experiment), meta)?;
            check_distinct(trials.values())?;
        }
        Ok(())
    }

    /// The notes to show the user once, before the work starts.
    pub fn notes(&self) -> Vec<String> {
        let others = self.ignored.iter().filter(|it| !it.starts_with("image"));
        let others: Vec<_> = others.map(String::as_str).collect();
        let mut notes = vec!["commands run as processes of this host; images are ignored".into()];
        if !others.is_empty() {
            notes.push(format!("also ignored: {}", others.join(", ")));
        }
        notes.extend(self.unprobed_services.iter().map(|step| {
            format!("service {step} has no readinessProbe, so the next step may start too early")
        }));
        notes
    }

    fn check_pod(&mut self, job: &JobSpec, step: &FieldPath) -> Checked<Template> {
        let path = step.field("template");
        let template = Template::decode(&job.template, &path)?;
        let raw = &without_nulls(&job.template)["spec"];
        fields::check(&template.spec, raw, &path.field("spec"), &mut self.ignored)?;
        let port = template.spec.probed_ports().next();
        match port.filter(|_| job.parallelism > Some(1)) {
            Some(port) => Err(step.field("replicas").error(format!(
                "pods that run together on one host cannot all listen on port {port}"
            ))),
            None => Ok(template),
        }
    }
}

/// Whether the build's name says which program runs, or in which folder.
fn build_selects_program(step: &Step) -> bool {
    let template = without_nulls(&step.template);
    let containers = template["spec"]["containers"].as_array();
    let containers = containers.into_iter().flatten();
    let fields = containers.flat_map(|it| [&it["command"][0], &it["workingDir"]]);
    TemplateUsage::of(fields).get("build").is_some()
}

/// Whether an axis or a build defines a parameter with this built-in name.
fn is_parameter(spec: &ScenarioSpec, name: &str) -> bool {
    let mut builds = spec.builds.iter().map(|build| &build.parameters.0);
    spec.matrix.iter().any(|axis| axis.name == name) || builds.any(|it| it.contains_key(name))
}

/// The trials of the first repetition, by their numbers.
fn first_repetition(experiment: &Experiment, meta: &Meta) -> Checked<BTreeMap<u32, Trial>> {
    let mut trials = BTreeMap::new();
    for planned in experiment.preview_jobs(meta).map_while(Result::ok) {
        let placement = planned.placement;
        match (placement.stage, placement.repetition) {
            (Stage::Trial, 1) => {}
            (Stage::Trial, _) => break,
            _ => continue,
        }
        let job = job_spec(&planned.job, &FieldPath::spec())?;
        let trial = trials.entry(placement.trial).or_insert_with(|| Trial {
            build: placement.build,
            cell: planned.cell,
            written: String::new(),
            effective: String::new(),
        });
        trial.written += &written_fingerprint(job).to_string();
        let template = Template::decode(&job.template, &FieldPath::spec())?;
        trial.effective += &effective_fingerprint(template).to_string();
    }
    Ok(trials)
}

fn job_spec<'a>(workload: &'a Workload, step: &FieldPath) -> Checked<&'a JobSpec> {
    match workload {
        Workload::Job(job) => Ok(&job.spec),
        Workload::Custom(_) => Err(needs_cluster(&step.field("resource"))),
    }
}

fn needs_cluster(path: &FieldPath) -> FieldError {
    path.error("needs a cluster; use --backend kubernetes")
}

/// Leaves out our labels, which differ from Job to Job.
fn written_fingerprint(job: &JobSpec) -> Fingerprint {
    let mut template = without_nulls(&job.template);
    if let Some(labels) = template["metadata"]["labels"].as_object_mut() {
        labels.retain(|key, _| !key.starts_with(keys::PREFIX));
    }
    Fingerprint::of(&template.to_string())
}

/// Labels and annotations count only where a variable reads them.
fn effective_fingerprint(Template { metadata, spec }: Template) -> Fingerprint {
    let info = PodInfo {
        template: metadata,
        ..PodInfo::default()
    };
    let containers = spec.all_containers();
    let variables = containers.map(|it| Environment::of(it, &info));
    Fingerprint::of(&format!("{spec:?}{:?}", variables.collect::<Vec<_>>()))
}

/// Refuses trials that differ only in what is ignored. Identical ones pass: they measure noise.
fn check_distinct<'a>(trials: impl Iterator<Item = &'a Trial>) -> Checked {
    let mut seen = BTreeMap::new();
    for trial in trials {
        let earlier = *seen.entry(&trial.effective).or_insert(trial);
        if earlier.written == trial.written {
            continue;
        }
        let (field, which) = match (&earlier.build, &trial.build) {
            (Some(a), Some(b)) if a != b => ("builds", format!("builds `{a}` and `{b}`")),
            _ => {
                let (a, b) = (json!(earlier.cell), json!(trial.cell));
                ("matrix", format!("cells {a} and {b}"))
            }
        };
        return Err(FieldPath::spec().field(field).error(format!(
            "{which} differ only in what a local run ignores, such as images and resources, so \
             it would measure the same thing twice; use --backend kubernetes, or pick the program by a \
             parameter of its own"
        )));
    }
    Ok(())
}
