//! Reads the objects that probes fetch: triggers' sources, Tuned Profiles, and steps' objects.

use serde_json::Value;

use super::workload::{condition, untagged};
use super::{meta, time};
use crate::json::{fields, items, text};
use crate::{
    Build, Cause, CustomKind, CustomRules, Job, JobEnd, LatestBuild, MAX_MESSAGE_BYTES,
    NoBuildReason, Parameters, ProbeResult, StatusRule, Trigger, TriggerKind, Unbound, keys,
    truncate,
};

impl Trigger {
    /// The build that the trigger's source offers. `manifests` holds the object that it names or,
    /// for a BuildConfig, all of its Builds.
    pub fn probe_result(&self, manifests: &[Value]) -> ProbeResult {
        let self_named = |value: String| (value.clone(), value, None);
        let found = match (self.kind, manifests.first()) {
            (TriggerKind::BuildConfig, _) => latest_build(manifests).map_err(NoBuildReason::from),
            (_, None) => return ProbeResult::Absent,
            (TriggerKind::ConfigMap, Some(it)) => self.value_in(it).map(self_named),
            (_, Some(it)) => self.image_of(it).map(self_named),
        };
        match found {
            Ok((name, image, time)) if image.len() <= MAX_MESSAGE_BYTES => {
                let parameters = Parameters([(self.parameter().to_owned(), image.into())].into());
                ProbeResult::Build(LatestBuild {
                    source: self.source(),
                    build: Build {
                        name,
                        parameters,
                        commit: None,
                    },
                    time,
                })
            }
            Ok(_) => ProbeResult::Unready {
                cause: format!("has a value longer than {MAX_MESSAGE_BYTES} bytes").into(),
            },
            Err(cause) => ProbeResult::Unready { cause },
        }
    }

    /// The kind and name of its source, as in `ConfigMap builds`.
    pub fn source(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }

    /// Trims the final line break and byte order mark that `kubectl create --from-file` keeps.
    fn value_in(&self, config_map: &Value) -> Result<String, NoBuildReason> {
        let key = self.key.as_deref().unwrap_or(self.parameter());
        let value = text(&config_map["data"][key]);
        match value.trim_start_matches('\u{feff}').trim() {
            "" => Err(format!("has no value under the key `{key}`").into()),
            value => Ok(value.to_owned()),
        }
    }

    fn image_of(&self, workload: &Value) -> Result<String, NoBuildReason> {
        let (spec, status) = (&workload["spec"], &workload["status"]);
        let name = self.container.as_deref();
        let container = items(&spec["template"]["spec"]["containers"])
            .find(|it| name.is_none_or(|name| it["name"] == name))
            .ok_or_else(|| format!("has no container `{}`", name.unwrap_or_default()))?;
        let wanted = spec["replicas"].as_u64().unwrap_or(1);
        let counts = ["replicas", "updatedReplicas", "availableReplicas"];
        let has_rolled_out = status["observedGeneration"].as_u64()
            >= workload["metadata"]["generation"].as_u64()
            && counts.iter().all(|count| status[count] == wanted);
        match wanted {
            0 => Err("is scaled to zero".to_owned().into()),
            _ if has_rolled_out => Ok(text(&container["image"]).to_owned()),
            _ => Err(NoBuildReason::RollingOut),
        }
    }
}

/// A tag moves on with the next Build, so the image is named by its digest where there is one.
fn latest_build(builds: &[Value]) -> Result<(String, String, Option<crate::Time>), String> {
    let completed = |build: &Value| time(&build["status"]["completionTimestamp"]);
    let latest = builds
        .iter()
        .filter(|build| build["status"]["phase"] == "Complete")
        .max_by_key(|it| (completed(it), time(&it["metadata"]["creationTimestamp"])))
        .ok_or("has no completed Build")?;
    let (name, status) = (text(&latest["metadata"]["name"]), &latest["status"]);
    let reference = text(&status["outputDockerImageReference"]);
    let image = match text(&status["output"]["to"]["imageDigest"]) {
        _ if reference.is_empty() => return Err(format!("has a Build {name} without an image")),
        digest if digest.is_empty() || reference.contains('@') => reference.to_owned(),
        digest => format!("{}@{digest}", untagged(reference)),
    };
    Ok((name.to_owned(), image, completed(latest)))
}

impl ProbeResult {
    /// Converts a Profile of OpenShift's Node Tuning Operator.
    pub fn from_tuned_profile(profile: &Value) -> Self {
        let status = &profile["status"];
        let degraded = condition(status, "Degraded", "True");
        let failure = degraded.or(condition(status, "Applied", "False"));
        Self::Tuned {
            profile: truncate(text(&status["tunedProfile"])),
            applied: degraded.is_none() && condition(status, "Applied", "True").is_some(),
            message: truncate(failure.map_or("", |it| text(&it["message"]))),
        }
    }
}

impl CustomRules {
    /// Converts a custom resource to a Job, whose `ready` says that the operator has written a
    /// status.
    pub fn to_job(&self, manifest: &Value) -> Result<Job, String> {
        let failed = self.failed.match_cause(manifest).map(JobEnd::Failed);
        let succeeded = self.succeeded.match_cause(manifest);
        let spec = &manifest["spec"];
        Ok(Job {
            meta: meta::read(&manifest["metadata"])?,
            suspended: spec["suspend"] == true || spec["runPolicy"]["suspend"] == true,
            ready: fields(&manifest["status"]).next().is_some(),
            end: failed.or(succeeded.map(|_| JobEnd::Complete)),
            address: (spec["clusterIP"].as_str())
                .filter(|it| self.kind.is_core(CustomKind::SERVICES) && *it != "None")
                .map(str::to_owned),
            ..Job::default()
        })
    }

    /// The label selector of the pods to read, once the object has the fields that it names.
    pub fn selector(&self, manifest: &Value) -> Option<String> {
        let term = |(key, value): (&String, &String)| {
            let values = match value.starts_with('.') {
                true => vec![field(manifest, value)?],
                false => value.split(',').map(str::to_owned).collect(),
            };
            let is_valid = |it: &String| keys::check_label(key, it, &Default::default()).is_ok();
            (values.iter().all(is_valid)).then(|| format!("{key} in ({})", values.join(",")))
        };
        let terms: Vec<_> = self.pods.iter().map(term).collect::<Option<_>>()?;
        Some(terms.join(",")).filter(|it| !it.is_empty())
    }
}

impl Unbound {
    /// Why a claim is not bound, by the Events about it. A failure counts most, since the routine
    /// Events go on beside it.
    pub fn from_events(events: &[Value]) -> Option<Self> {
        let is_failure = |it: &Value| it["type"] == "Warning" || it["reason"] == "FailedBinding";
        let rank = |it: &&Value| (is_failure(it), meta::version(&it["metadata"]));
        let event = events.iter().max_by_key(rank)?;
        Some(match text(&event["reason"]) {
            _ if is_failure(event) => Self::Failing(Cause::read(event)),
            "WaitForFirstConsumer" | "WaitForPodScheduled" => Self::WaitsForPod,
            _ => Self::Provisioning(Cause::read(event)),
        })
    }
}

impl StatusRule {
    fn match_cause(&self, manifest: &Value) -> Option<Cause> {
        if let Some(kind) = &self.condition {
            return condition(&manifest["status"], kind, "True").map(Cause::read);
        }
        let path = self.field.as_deref()?;
        let value = field(manifest, path).filter(|it| Some(it) == self.equals.as_ref())?;
        let message = match text(&manifest["status"]["message"]) {
            "" => format!("{path} is {value}"),
            message => message.to_owned(),
        };
        Some(Cause::bounded(&value, &message))
    }
}

fn field(manifest: &Value, path: &str) -> Option<String> {
    match manifest.pointer(&path.replace('.', "/"))? {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
