//! Checks, before anything runs, that the work can run without a cluster.

mod distinct;
mod fields;
mod files;

use std::collections::{BTreeMap, BTreeSet};

use benchfold_events::{BenchmarkJobSpec, CustomObject, FieldError, FieldPath, JobSpec, Meta, New};
use benchfold_machine::{Experiment, PlannedJob, Workload};

use crate::executor::{Isolation, Node};
use crate::objects::HostObject;
use crate::spec::{Template, without_nulls};

type Checked<T = ()> = Result<T, FieldError>;

/// Refuses work that a node cannot honour, and collects what a user should know about the rest.
#[derive(Debug)]
pub struct Preflight {
    node: Node,
    ignored: BTreeSet<String>,
    unprobed_services: BTreeSet<String>,
    /// The kinds of the objects that steps create.
    kinds: BTreeSet<String>,
    /// For each object's name, whether it is a claim.
    objects: BTreeMap<String, bool>,
}

impl Preflight {
    /// For work on this node.
    pub fn new(node: &Node) -> Self {
        Self {
            node: node.clone(),
            ignored: BTreeSet::new(),
            unprobed_services: BTreeSet::new(),
            kinds: BTreeSet::new(),
            objects: BTreeMap::new(),
        }
    }

    /// Whether pods have the node's ports and files in common.
    fn shares_node(&self) -> bool {
        self.node.isolation == Isolation::Processes
    }

    /// Checks a lone BenchmarkJob's Job.
    pub fn job(&mut self, job: &Workload, spec: &BenchmarkJobSpec) -> Result<(), FieldError> {
        let path = FieldPath::spec();
        match job {
            Workload::Job(new) => {
                let template = self.check_pod(&new.spec, &path)?;
                match self.shares_node() {
                    true => files::check(spec, &template, false, &path),
                    false => Ok(()),
                }
            }
            Workload::Custom(_) => Err(needs_cluster(&path.field("resource"))),
        }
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
            let job = match &job {
                Workload::Job(new) => &new.spec,
                Workload::Custom(new) => {
                    self.check_object(new, &path.field("resource"))?;
                    continue;
                }
            };
            let template = self.check_pod(job, &path)?;
            let mut probes = template.spec.all_containers().flat_map(|it| it.probes());
            if step.service && probes.next().is_none() {
                self.unprobed_services.insert(step.name.clone());
            }
            if !self.shares_node() {
                continue;
            }
            let has_neighbours = placement.trial > 0 && spec.parallelism > Some(1);
            files::check(&step.into(), &template, has_neighbours, &path)?;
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
        distinct::check(experiment, meta, self.node.isolation)
    }

    /// The kinds that the work creates, which the [`Policy`](benchfold_events::Policy) must allow.
    pub fn kinds(&self) -> BTreeSet<String> {
        self.kinds.clone()
    }

    /// The notes to show the user once, before the work starts.
    pub fn notes(&self) -> Vec<String> {
        let others = self.ignored.iter().filter(|it| !it.starts_with("image"));
        let others: Vec<_> = others.map(String::as_str).collect();
        let (mut notes, mut also) = (Vec::new(), "");
        if self.shares_node() {
            let node = match &*self.node.name {
                Node::THIS_HOST => "this host",
                name => name,
            };
            notes.push(format!(
                "commands run as processes of {node}; images are ignored"
            ));
            also = "also ";
        }
        if !others.is_empty() {
            notes.push(format!("{also}ignored: {}", others.join(", ")));
        }
        if self.objects.values().any(|is_claim| *is_claim) {
            notes.push(
                "each claim is a folder below TMPDIR, so all storage classes measure that one disk"
                    .into(),
            );
        }
        notes.extend(self.unprobed_services.iter().map(|step| {
            format!("service {step} has no readinessProbe, so the next step may start too early")
        }));
        notes
    }

    fn check_object(&mut self, new: &New<CustomObject>, path: &FieldPath) -> Checked {
        let object = HostObject::of(&new.spec, &path.field("manifest"))?;
        let is_claim = matches!(
            object.ok_or_else(|| needs_cluster(path))?,
            HostObject::Claim
        );
        self.objects.insert(new.name.clone(), is_claim);
        self.kinds.insert(new.spec.kind.to_string());
        Ok(())
    }

    fn check_pod(&mut self, job: &JobSpec, step: &FieldPath) -> Checked<Template> {
        let path = step.field("template");
        let isolation = self.node.isolation;
        let template = Template::decode(&job.template, isolation, &path)?;
        let raw = &without_nulls(&job.template)["spec"];
        let ignored = &mut self.ignored;
        fields::Checker { isolation, ignored }.check(&template.spec, raw, &path.field("spec"))?;
        for (index, volume) in template.spec.volumes.iter().enumerate() {
            let is_claim = volume.persistent_volume_claim.is_some();
            if let Some(name) = volume
                .object()
                .filter(|it| self.objects.get(*it) != Some(&is_claim))
            {
                let kind = if is_claim { "claim" } else { "ConfigMap" };
                return Err(path.field("spec").field("volumes").item(index).error(format!(
                    "a local run cannot give the {kind} `{name}`, as no earlier step creates it; \
                     add one with `resource` and `service: true`, or use `emptyDir`"
                )));
            }
        }
        let port = template.spec.probed_ports().next();
        match port.filter(|_| job.parallelism > Some(1) && self.shares_node()) {
            Some(port) => Err(step.field("replicas").error(format!(
                "pods that run together on one host cannot all listen on port {port}"
            ))),
            None => Ok(template),
        }
    }
}

fn needs_cluster(path: &FieldPath) -> FieldError {
    path.error("needs a cluster; use --backend kubernetes")
}
