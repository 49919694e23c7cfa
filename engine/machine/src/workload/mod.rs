//! Checks a BenchmarkJob's spec, fills in its defaults, and renders the object that runs it.

mod agent;
mod manifest;
mod operators;

use std::fmt;

use benchfold_events::json::children;
use benchfold_events::{
    Attempt, BenchmarkJobSpec, FieldError, FieldPath, JobSpec, Meta, Span, Time, keys,
};
use chrono::Timelike;
use serde_json::{Map, Value, json};

use crate::rules::refuse;
use crate::template::{Meter, Variables};
use crate::{names, rules, template};
pub use manifest::Workload;

const MAX_RETRIES: u32 = 20;
const DEFAULT_TIMEOUT: Span = Span::seconds(24 * 3600);
const DEFAULT_START_TIMEOUT: Span = Span::seconds(600);

/// Identifies an attempt of a BenchmarkJob. The order holds across edits of the spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AttemptId {
    pub(crate) generation: u64,
    pub(crate) number: usize,
}

impl AttemptId {
    pub(crate) const FIRST: Self = Self {
        generation: 1,
        number: 1,
    };

    pub(crate) fn of(meta: &Meta) -> Option<Self> {
        let (generation, number) = meta.label(keys::ATTEMPT)?.split_once('.')?;
        Some(Self {
            generation: generation.parse().ok()?,
            number: number.parse().ok()?,
        })
    }

    pub(crate) fn job_name(self, owner: &Meta) -> String {
        names::child(owner, &self.detail())
    }

    pub(crate) fn detail(self) -> String {
        match self.generation {
            1 => format!("a{}", self.number),
            generation => format!("g{generation}a{}", self.number),
        }
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.generation, self.number)
    }
}

/// Checks a BenchmarkJob that is applied alone, and returns the Job of its first attempt.
pub fn preview_standalone_job(
    meta: &Meta,
    spec: &BenchmarkJobSpec,
) -> Result<Workload, FieldError> {
    WorkloadSpec::new(meta, spec).check_and_render(AttemptId::FIRST)
}

/// A spec with its defaults filled in.
#[derive(Clone, Copy)]
pub(crate) struct WorkloadSpec<'a> {
    pub(crate) meta: &'a Meta,
    pub(crate) spec: &'a BenchmarkJobSpec,
}

impl<'a> WorkloadSpec<'a> {
    pub(crate) const MAX_PODS: u32 = 100;

    pub(crate) fn new(meta: &'a Meta, spec: &'a BenchmarkJobSpec) -> Self {
        Self { meta, spec }
    }

    pub(crate) fn timeout(self) -> Span {
        self.spec.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    pub(crate) fn start_timeout(self) -> Span {
        self.spec.start_timeout.unwrap_or(DEFAULT_START_TIMEOUT)
    }

    pub(crate) fn replicas(self) -> u32 {
        self.spec.replicas.unwrap_or(1)
    }

    pub(crate) fn completions(self) -> u32 {
        self.spec.completions.unwrap_or(self.replicas())
    }

    /// Whether its Job is deleted once it has succeeded.
    pub(crate) fn cleans_up(self) -> bool {
        self.spec.placement.iter().any(|it| it.clean_up)
    }

    /// Whether it is a service that is an object, such as a volume.
    pub(crate) fn is_object(self) -> bool {
        self.spec.service && self.spec.resource.is_some()
    }

    /// Pods from a manifest's templates have our labels, whatever `resource.pods` selects.
    pub(crate) fn has_pod_templates(self) -> bool {
        fn has_one(value: &Value) -> bool {
            value.as_object().is_some_and(template::is_pod_template) || children(value).any(has_one)
        }
        let mut resources = self.spec.resource.iter();
        resources.any(|it| it.manifest.values().any(has_one))
    }

    /// Whether, as a service, it has `host` and `hosts`.
    pub(crate) fn has_address(self) -> bool {
        self.spec.resource.is_none() || self.kind() == "Service" || self.has_pod_templates()
    }

    /// For a custom resource: by when its first pod must start, and by when it must end.
    pub(crate) fn custom_deadlines(self, attempt: &Attempt) -> [Time; 2] {
        let start = attempt.due_time + self.start_timeout();
        let end = deadline(attempt.start_time.unwrap_or(start), self.timeout());
        [start, end]
    }

    /// The measured container's name.
    pub(crate) fn container(self) -> String {
        if let Some(name) = &self.spec.container {
            return name.clone();
        }
        let template = Value::Object(self.spec.template.fields());
        let written = template["spec"]["containers"][0]["name"].as_str();
        if let Some(name) = written.filter(|name| !name.contains("{{")) {
            return name.to_owned();
        }
        // A template that does not render never had a pod to look at.
        let pod = self.render(&Meter::for_template()).unwrap_or_default();
        container_names(&pod).next().unwrap_or_default().to_owned()
    }

    /// How long its pods get to stop.
    pub(crate) fn grace(self) -> Span {
        let seconds = self
            .own_grace()
            .as_u64()
            .unwrap_or(JobSpec::GRACE_SECONDS.into());
        Span::seconds(seconds.min(u32::MAX.into()))
    }

    pub(crate) fn own_grace(self) -> Value {
        let template = Value::Object(self.spec.template.fields());
        template["spec"]["terminationGracePeriodSeconds"].clone()
    }

    /// Checks all but the template and `results`.
    pub(crate) fn check(self, path: &FieldPath) -> Result<(), FieldError> {
        let (spec, max) = (self.spec, Self::MAX_PODS);
        let zero = Some(Span::default());
        let is_custom = spec.resource.is_some();
        let rules = [
            (
                spec.template.is_empty() && !is_custom,
                "template",
                "is missing; a step needs a pod template, or a `resource`",
            ),
            (
                is_custom && !spec.template.is_empty(),
                "resource",
                "takes the place of `template`; give one of the two",
            ),
            (
                is_custom && spec.replicas.or(spec.completions).is_some(),
                "resource",
                "has no `replicas` or `completions`; its manifest says what runs",
            ),
            (
                spec.retries > MAX_RETRIES,
                "retries",
                &format!("must be at most {MAX_RETRIES}"),
            ),
            (
                !(1..=max).contains(&self.replicas()),
                "replicas",
                &format!("must be from 1 to {max}"),
            ),
            (
                !(self.replicas()..=max).contains(&self.completions()),
                "completions",
                &format!("must be from `replicas` to {max}"),
            ),
            (spec.timeout == zero, "timeout", "must be longer than zero"),
            (
                spec.start_timeout == zero,
                "startTimeout",
                "must be longer than zero",
            ),
            (
                spec.service && spec.completions.is_some(),
                "completions",
                "the pods of a service run together; use `replicas`",
            ),
            (
                spec.service && spec.results.parser.is_some(),
                "results",
                "a service is stopped, not parsed; measure it from a later step",
            ),
        ];
        rules::check(path, rules)?;
        self.check_agent_fields(path)
    }

    /// Returns the measured container's name.
    fn check_pod(self, pod: &Map<String, Value>, path: &FieldPath) -> Result<String, FieldError> {
        let pod_spec = path.field("template").field("spec");
        let Some(first) = container_names(pod).next() else {
            return refuse(&pod_spec, "containers", "needs at least one container");
        };
        let restart = pod.get("spec").and_then(|it| it["restartPolicy"].as_str());
        if restart.is_some_and(|policy| policy != "Never") {
            let rule =
                "must be Never, since a restart would mix two samples; use the step's `retries`";
            return refuse(&pod_spec, "restartPolicy", rule);
        }
        let container = self.spec.container.as_deref().unwrap_or(first);
        if container_names(pod).all(|name| name != container) {
            let cause = FieldError::unknown("container", container, container_names(pod));
            return Err(path.field("container").error(cause));
        }
        self.check_command(pod, container, path)?;
        Ok(container.to_owned())
    }

    fn render(self, meter: &Meter) -> Result<Map<String, Value>, FieldError> {
        template::render(&self.spec.template, &self.variables(), meter)
    }

    fn variables(self) -> Variables {
        let mut built_in = vec![
            ("namespace", json!(self.meta.namespace)),
            ("scenario", json!(self.meta.label(keys::SCENARIO))),
            ("run", json!(self.meta.label(keys::RUN))),
        ];
        if let Some(placement) = &self.spec.placement {
            built_in.extend([
                ("build", json!(placement.build)),
                ("step", json!(placement.step)),
                ("trial", json!(placement.trial)),
                ("repetition", json!(placement.repetition)),
                (
                    "services",
                    (placement.services.iter())
                        .map(|(name, it)| (name, it.to_template_value()))
                        .collect(),
                ),
            ]);
        }
        let known = built_in.into_iter().filter(|(_, value)| !value.is_null());
        let known = known.map(|(name, value)| (name.to_owned(), value));
        template::variables(known.collect(), &self.spec.parameters)
    }
}

fn container_names(pod: &Map<String, Value>) -> impl Iterator<Item = &str> {
    let containers = pod.get("spec").and_then(|it| it["containers"].as_array());
    let containers = containers.into_iter().flatten();
    containers.filter_map(|container| container["name"].as_str())
}

/// A kubelet rounds times down to the second, which must not shorten the timeout.
pub(crate) fn deadline(start: Time, timeout: Span) -> Time {
    start + timeout + Span::seconds(u64::from(start.nanosecond() == 0))
}
