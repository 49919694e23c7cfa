//! Steps that create an object instead of a Job: another operator's custom resource, or one that
//! later steps use, such as a volume.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use regex::regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{FieldError, FieldPath, is_default};

/// An object to create instead of a Job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CustomResource {
    /// Its manifest, without a name or a namespace. `{{ name }}` in a value is replaced by a
    /// parameter.
    pub manifest: Arc<Map<String, Value>>,
    /// Its kind's plural. Default: the kind in lower case, with s, es or ies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plural: Option<String>,
    /// A known operator, which supplies defaults for `succeeded`, `failed` and `pods`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preset: Option<Preset>,
    /// How to tell that the object has succeeded or, for a service, that it is ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub succeeded: Option<StatusRule>,
    /// How to tell that the object has failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed: Option<StatusRule>,
    /// The labels of the pods whose output is read. A value such as `.metadata.name` is replaced by
    /// that field of the object, and `a,b` matches either value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pods: BTreeMap<String, String>,
}

/// An operator whose rules are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Preset {
    /// JobSet. All pods are read.
    JobSet,
    /// Kubeflow's PyTorchJob, TFJob and the like. The master is read.
    Kubeflow,
    /// MPIJob. The launcher is read.
    MPIJob,
    /// benchmark-operator's Benchmark. All pods but servers are read.
    BenchmarkOperator,
    /// Kubeflow Trainer's TrainJob. The first node, or the launcher, is read.
    TrainJob,
}

/// A test of an object's status: either a `condition`, or a `field` and the value that it `equals`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusRule {
    /// The type of a condition in `status.conditions` that is True.
    #[serde(default, skip_serializing_if = "is_default")]
    pub condition: Option<String>,
    /// A path such as `.status.state`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub field: Option<String>,
    /// The field's value, as text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub equals: Option<String>,
}

/// The kind of a step's object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CustomKind {
    /// Its group and version.
    pub api_version: String,
    /// Its name.
    pub kind: String,
    /// Its plural name, as in API paths.
    pub plural: String,
}

impl CustomKind {
    /// The plural of PersistentVolumeClaim.
    pub const CLAIMS: &str = "persistentvolumeclaims";
    /// The plural of ConfigMap.
    pub const CONFIG_MAPS: &str = "configmaps";
    /// The plural of Service.
    pub const SERVICES: &str = "services";
    const CORE: &str = "v1";
    /// The other core kinds hold secrets, grant rights, or belong to the whole cluster.
    const CORE_KINDS: [(&str, &str); 5] = [
        ("PersistentVolumeClaim", Self::CLAIMS),
        ("ConfigMap", Self::CONFIG_MAPS),
        ("Service", Self::SERVICES),
        ("LimitRange", "limitranges"),
        ("ResourceQuota", "resourcequotas"),
    ];
    /// The groups whose objects grant rights, issue credentials, or change what the API accepts.
    const PRIVILEGED_GROUPS: [&str; 11] = [
        "admissionregistration.k8s.io",
        "apiextensions.k8s.io",
        "apiregistration.k8s.io",
        "authentication.k8s.io",
        "authorization.k8s.io",
        "authorization.openshift.io",
        "certificates.k8s.io",
        "oauth.openshift.io",
        "rbac.authorization.k8s.io",
        "security.openshift.io",
        "user.openshift.io",
    ];

    /// Whether it is this kind of Kubernetes' core group.
    pub fn is_core(&self, plural: &str) -> bool {
        self.api_version == Self::CORE && self.plural == plural
    }

    /// Refuses a kind, given as `PLURAL.GROUP` or a core kind's `PLURAL`, that no step may create.
    pub fn check_name(name: &str) -> Result<(), String> {
        let never = |what| Err(format!("a step may never create {name}, as {what}"));
        let core = Self::CORE_KINDS.map(|(_, plural)| plural);
        match name.split_once('.') {
            None if core.contains(&name) => Ok(()),
            None if name == "secrets" => never("no Secret may enter the log"),
            None if name == "serviceaccounts" => never("they grant rights"),
            None => {
                let known = FieldError::unknown("core kind", name, core);
                Err(format!("{known} (other kinds are written PLURAL.GROUP)"))
            }
            Some((_, crate::keys::GROUP)) => never("they are Benchfold's own"),
            Some((_, group)) if Self::PRIVILEGED_GROUPS.contains(&group) => {
                never("they grant rights")
            }
            Some(_) => Ok(()),
        }
    }
}

/// As in `jobsets.jobset.x-k8s.io`, or `configmaps` in the core group.
impl fmt::Display for CustomKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.api_version.split_once('/') {
            Some((group, _)) => write!(f, "{}.{group}", self.plural),
            None => f.write_str(&self.plural),
        }
    }
}

/// How to follow the objects of a [`CustomResource`], with its preset filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CustomRules {
    /// Their kind.
    pub kind: CustomKind,
    /// When one has succeeded, or a service is ready. An empty rule never holds.
    pub succeeded: StatusRule,
    /// When one has failed.
    pub failed: StatusRule,
    /// Which pods to read.
    pub pods: BTreeMap<String, String>,
}

/// A custom resource's manifest, with its parameters filled in and our labels added.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CustomObject {
    /// Its kind.
    pub kind: CustomKind,
    /// The manifest, except for the metadata that [`New`](crate::New) supplies.
    pub manifest: Map<String, Value>,
}

type PodLabels = Vec<(&'static str, &'static str)>;

impl StatusRule {
    fn field_is(field: &str, value: &str) -> Self {
        Self {
            condition: None,
            field: Some(field.to_owned()),
            equals: Some(value.to_owned()),
        }
    }
}

impl Preset {
    /// Gives `succeeded`, `failed` and `pods`.
    fn rules(self, kind: &CustomKind) -> (StatusRule, StatusRule, PodLabels) {
        let condition = |kind: &str| StatusRule {
            condition: Some(kind.to_owned()),
            ..StatusRule::default()
        };
        let state = |state| StatusRule::field_is(".status.state", state);
        let kubeflow = |role| {
            let name = ("training.kubeflow.org/job-name", ".metadata.name");
            vec![name, ("training.kubeflow.org/job-role", role)]
        };
        let job_set = ("jobset.sigs.k8s.io/jobset-name", ".metadata.name");
        let (succeeded, pods) = match self {
            Self::JobSet => ("Completed", vec![job_set]),
            Self::TrainJob => {
                // Beside a launcher, the nodes only serve, and are deleted when it ends.
                let jobs = ("jobset.sigs.k8s.io/replicatedjob-name", "launcher,node");
                let first = ("batch.kubernetes.io/job-completion-index", "0");
                ("Complete", vec![job_set, jobs, first])
            }
            Self::Kubeflow => ("Succeeded", kubeflow("master")),
            // This version is the training operator's.
            Self::MPIJob if kind.api_version == "kubeflow.org/v1" => {
                ("Succeeded", kubeflow("master"))
            }
            Self::MPIJob => ("Succeeded", kubeflow("launcher")),
            Self::BenchmarkOperator => {
                let pods = vec![("benchmark-uuid", ".status.uuid")];
                return (state("Complete"), state("Failed"), pods);
            }
        };
        (condition(succeeded), condition("Failed"), pods)
    }
}

impl CustomResource {
    /// Validates this resource, which is at `path`, and fills in its preset.
    pub fn rules(&self, is_service: bool, path: &FieldPath) -> Result<CustomRules, FieldError> {
        let kind = self.kind(path)?;
        if !is_service && kind.is_core(&kind.plural) {
            let cause = format!("a {} never ends; give the step `service: true`", kind.kind);
            return Err(path.error(cause));
        }
        if is_service && self.preset.is_some() {
            let cause = "says when an object ends, but a service runs until it is stopped";
            return Err(path.field("preset").error(cause));
        }
        let phase = |phase| Some(StatusRule::field_is(".status.phase", phase));
        let (succeeded, failed, pods) = match self.preset.map(|it| it.rules(&kind)) {
            Some((succeeded, failed, pods)) => (Some(succeeded), Some(failed), pods),
            None if kind.is_core(CustomKind::CLAIMS) => (phase("Bound"), phase("Lost"), Vec::new()),
            None => Default::default(),
        };
        let rule = |name: &str, own: &Option<StatusRule>, preset: Option<StatusRule>| {
            let path = path.field(name);
            let rule = match own.clone().or(preset) {
                Some(rule) => rule,
                None if is_service => return Ok(StatusRule::default()),
                None => return Err(path.error("is needed, unless a `preset` gives it")),
            };
            match (&rule.condition, &rule.field, &rule.equals) {
                (Some(_), None, None) => Ok(rule),
                (None, Some(field), Some(_)) if field.starts_with('.') => Ok(rule),
                _ => Err(path.error(
                    "needs either a `condition`, or a `field` such as .status.state and what it `equals`",
                )),
            }
        };
        for (key, value) in &self.pods {
            let value = if value.starts_with('.') { "" } else { value };
            for value in value.split(',') {
                crate::keys::check_label(key, value, &path.field("pods"))?;
            }
        }
        let pods = pods.into_iter().map(|(key, it)| (key.into(), it.into()));
        Ok(CustomRules {
            kind,
            succeeded: rule("succeeded", &self.succeeded, succeeded)?,
            failed: rule("failed", &self.failed, failed)?,
            pods: match self.pods.is_empty() {
                true => pods.collect(),
                false => self.pods.clone(),
            },
        })
    }

    /// The kind of this resource, which is at `path`. It accepts only what Kubernetes allows, since
    /// the names go into the path of API requests.
    pub fn kind(&self, path: &FieldPath) -> Result<CustomKind, FieldError> {
        let text = |field| self.manifest.get(field).and_then(Value::as_str);
        let is_word = |word: &str| regex!("^[a-zA-Z0-9][a-zA-Z0-9.-]*$").is_match(word);
        let wrong = |field, rule: &str| path.field("manifest").field(field).error(rule);
        let is_valid = |it: &&str| {
            *it == CustomKind::CORE || it.split('/').count() == 2 && it.split('/').all(is_word)
        };
        let api_version = text("apiVersion")
            .filter(is_valid)
            .ok_or_else(|| wrong("apiVersion", "must be v1 or GROUP/VERSION, as plain text"))?;
        let kind = text("kind").filter(|it| is_word(it));
        let kind = kind.ok_or_else(|| wrong("kind", "must be a kind's name, as plain text"))?;
        let singular = kind.to_lowercase();
        let plural = match (&self.plural, singular.strip_suffix('y')) {
            (Some(_), _) if api_version == CustomKind::CORE => {
                return Err(path.field("plural").error("a core kind needs none"));
            }
            (Some(plural), _) if is_word(plural) && !plural.contains('.') => plural.clone(),
            (Some(_), _) => return Err(path.field("plural").error("must be one word")),
            (None, Some(stem)) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
            (None, _) if singular.ends_with('s') => singular + "es",
            (None, _) => singular + "s",
        };
        let kind = CustomKind {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            plural,
        };
        CustomKind::check_name(&kind.to_string()).map_err(|cause| wrong("kind", &cause))?;
        let core = CustomKind::CORE_KINDS.map(|(kind, _)| kind);
        if api_version == CustomKind::CORE && !core.contains(&&*kind.kind) {
            return Err(wrong(
                "kind",
                &FieldError::unknown("kind", &kind.kind, core),
            ));
        }
        Ok(kind)
    }
}
