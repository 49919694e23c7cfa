//! A step, as a Scenario lists it and as a BenchmarkJob runs it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::HashSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::values::intern::intern;
use crate::{
    CustomResource, FilePattern, ImageDigest, Metric, Parameters, Results, Span, TemplateUsage,
    glob_matches, is_default,
};

/// A pod template. It is untyped, since `{{ … }}` may replace any value in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Map<String, Value>", into = "Map<String, Value>")]
pub struct PodTemplate {
    /// The template as JSON text. Parsed, it would take ten times the memory. The jobs of a step
    /// share one.
    json: Option<Arc<str>>,
}

impl PodTemplate {
    /// The template's fields. Each call parses them again.
    pub fn fields(&self) -> Map<String, Value> {
        let parsed = self.json.as_deref().map(serde_json::from_str);
        parsed.and_then(Result::ok).unwrap_or_default()
    }

    /// Whether it has no field.
    pub fn is_empty(&self) -> bool {
        self.json.is_none()
    }
}

impl From<Map<String, Value>> for PodTemplate {
    fn from(fields: Map<String, Value>) -> Self {
        thread_local! {
            static IN_USE: RefCell<HashSet<Arc<str>>> = RefCell::default();
        }
        let json = serde_json::to_string(&fields)
            .ok()
            .filter(|_| !fields.is_empty());
        Self {
            json: json.map(|it| IN_USE.with_borrow_mut(|in_use| intern(in_use, it))),
        }
    }
}

impl From<PodTemplate> for Map<String, Value> {
    fn from(template: PodTemplate) -> Self {
        template.fields()
    }
}

/// Gives [`Step`] and [`BenchmarkJobSpec`] the same fields. serde's `flatten` would lose the path
/// of an error, and would accept unknown fields.
macro_rules! share_fields {
    ($($(#[$attribute:meta])* $field:ident: $type:ty,)*) => {
        /// One step of a Scenario.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        pub struct Step {
            /// Its name, unique in the Scenario: lower-case letters, digits and hyphens, at most
            /// 63.
            pub name: String,
            /// In setup and teardown: runs the step once for each combination of these axes'
            /// values. `build` counts as an axis. If one fails, only the trials that have those
            /// values are left out.
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            pub for_each: Vec<String>,
            $($(#[$attribute])* pub $field: $type,)*
        }

        /// One step of one trial, or a standalone benchmark.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        pub struct BenchmarkJobSpec {
            $($(#[$attribute])* pub $field: $type,)*
            /// Its position in its Run. Set by the controller.
            #[serde(default, skip_serializing_if = "is_default")]
            pub placement: Option<Placement>,
        }

        impl From<&Step> for BenchmarkJobSpec {
            fn from(step: &Step) -> Self {
                Self { $($field: step.$field.clone(),)* placement: None }
            }
        }
    };
}

share_fields! {
    /// A complete pod template. `{{ name }}` in a value is replaced by a parameter.
    #[serde(default, skip_serializing_if = "is_default")]
    template: PodTemplate,
    /// An object to create instead of `template`: another operator's custom resource or, with
    /// `service`, one that later steps use, such as a volume.
    #[serde(default, skip_serializing_if = "is_default")]
    resource: Option<CustomResource>,
    /// Values for the template. They override inherited ones.
    #[serde(default, skip_serializing_if = "is_default")]
    parameters: Parameters,
    /// The container that is measured. Default: the first.
    #[serde(default, skip_serializing_if = "is_default")]
    container: Option<String>,
    /// How to read its results.
    #[serde(default, skip_serializing_if = "is_default")]
    results: Results,
    /// The longest that the measured container may run. Default: 24h.
    #[serde(default, skip_serializing_if = "is_default")]
    timeout: Option<Span>,
    /// The longest wait for the measured container to start, or for a service to be ready. Time
    /// in a queueing system does not count. Default: 10m.
    #[serde(default, skip_serializing_if = "is_default")]
    start_timeout: Option<Span>,
    /// How many times to retry the step after Error, OOMKilled or Timeout, unless it gave a
    /// complete result; at most 20. Disruptions have a separate budget. Default: 0.
    #[serde(default, skip_serializing_if = "is_default")]
    retries: u32,
    /// Whether the step is a server that later steps measure. The next step waits until it is
    /// ready, and finds it at `{{ services.NAME.host }}`. It is stopped when the steps after it
    /// have ended. With `resource`, the object has the name `{{ services.NAME.name }}`, and is
    /// then deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    service: bool,
    /// How many pods run together; at most 100. Default: 1.
    #[serde(default, skip_serializing_if = "is_default")]
    replicas: Option<u32>,
    /// How many pods run in all, `replicas` at a time; at most 100. Default: `replicas`.
    #[serde(default, skip_serializing_if = "is_default")]
    completions: Option<u32>,
    /// Whether the replicas' commands wait until all are ready, and then begin within 100 ms of each
    /// other.
    #[serde(default, skip_serializing_if = "is_default")]
    start_together: bool,
    /// Files of the measured container to keep, if the controller or the run has `--artifacts`. `*`
    /// stands for any part of a name, `**` for any folders, and a folder for all that it holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    artifacts: Vec<FilePattern>,
    /// Whether the agent runs the measured container's `command`, which gives a precise `duration`
    /// and the metrics `process_cpu`, `process_memory` and `process_throttled`. Default: only if the
    /// step needs it.
    #[serde(default, skip_serializing_if = "is_default")]
    agent: Option<bool>,
}

impl Step {
    /// The word in `forEach` that stands for the builds.
    pub const BUILD: &str = "build";

    /// Whether `forEach` has this axis, or [`Self::BUILD`].
    pub fn is_for_each(&self, axis: &str) -> bool {
        self.for_each.iter().any(|it| it == axis)
    }

    /// The values of `cell` that its `forEach` names.
    pub fn part_of(&self, mut cell: Parameters) -> Parameters {
        cell.0.retain(|axis, _| self.is_for_each(axis));
        cell
    }

    /// Whether it always has the agent, and the agent gives a metric that matches `pattern`.
    pub fn has_process_metric(&self, pattern: &str) -> bool {
        Metric::OF_PROCESS
            .iter()
            .any(|it| glob_matches(pattern, it.0))
            && BenchmarkJobSpec::from(self)
                .field_for_agent(false)
                .is_some()
    }

    /// The names that its template or manifest uses.
    pub fn usage(&self) -> TemplateUsage {
        TemplateUsage::of([&json!([self.template, self.resource])])
    }
}

impl BenchmarkJobSpec {
    /// The field for which it cannot run without the agent. `artifacts` counts if they are `kept`.
    pub fn field_for_agent(&self, kept: bool) -> Option<&'static str> {
        let fields = [
            ("results.file", self.results.file.is_some()),
            ("startTogether", self.start_together),
            ("artifacts", kept && !self.artifacts.is_empty()),
            ("agent", self.agent == Some(true)),
        ];
        fields.into_iter().find(|it| it.1).map(|it| it.0)
    }
}

/// A BenchmarkJob's position in its Run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Placement {
    /// Its number among all of the Run's jobs, from 0.
    pub index: u32,
    /// The step's name.
    pub step: String,
    /// The stage of the Run that the step belongs to.
    pub stage: Stage,
    /// The trial's number, from 1; 0 in setup and teardown.
    pub trial: u32,
    /// The repetition's number, from 1, or the warm-up round's; 0 in setup and teardown.
    pub repetition: u32,
    /// The build's name.
    #[serde(skip_serializing_if = "is_default")]
    pub build: Option<String>,
    /// The services that are ready, by step name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub services: BTreeMap<String, Service>,
    /// The labels of the tuned nodes that its pods must run on.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// The nodes that its pods must run on, because another build's did.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// The images that its pods pull by digest, with the digest that the Run first saw for each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pins: Vec<ImageDigest>,
    /// Whether its Job is deleted once it has succeeded and its result is stored.
    #[serde(skip_serializing_if = "is_default")]
    pub clean_up: bool,
    /// Whether its output lists an investigation's candidates.
    #[serde(skip_serializing_if = "is_default")]
    pub lists_candidates: bool,
    /// Whether its `duration` is judged, and so is worth measuring precisely.
    #[serde(skip_serializing_if = "is_default")]
    pub timed: bool,
}

/// The stage of a Run that a step belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Stage {
    /// Before the trials.
    Setup,
    /// Part of a trial whose results are discarded.
    Warmup,
    /// Part of a trial that gives a sample.
    #[default]
    Trial,
    /// After the trials.
    Teardown,
}

/// Where a service step can be reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Service {
    /// The address of its first pod, or the cluster IP of a Kubernetes Service. Empty if it has neither.
    pub host: String,
    /// The addresses of all of its pods.
    pub hosts: Vec<String>,
    /// The name of its object, if the step has a `resource`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
}

impl Service {
    /// What a template can name. Asking for the address of a volume is thus an error.
    pub fn to_template_value(&self) -> Value {
        match self.hosts.is_empty() {
            true => json!({"name": self.name}),
            false => json!(self),
        }
    }

    /// A service at these addresses, if it has any.
    pub fn new(hosts: Vec<String>, name: Option<String>) -> Self {
        let host = hosts.first().cloned().unwrap_or_default();
        Self { host, hosts, name }
    }
}
