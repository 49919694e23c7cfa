//! A container's environment variables, the downward API, and Kubernetes' expansion of `$(NAME)`.

use benchfold_events::Meta;

use crate::executor::LOOPBACK;
use crate::spec::{ContainerSpec, Metadata};

const INDEX_KEY: &str = "batch.kubernetes.io/job-completion-index";

/// What the downward API tells a pod about itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct PodInfo {
    pub(crate) meta: Meta,
    pub(crate) template: Metadata,
    /// Set if its Job is indexed.
    pub(crate) index: Option<u32>,
    pub(crate) node: String,
    pub(crate) address: String,
}

impl PodInfo {
    pub(crate) fn field(&self, path: &str) -> Option<String> {
        let Self { meta, template, .. } = self;
        if let Some((map, key)) = path.strip_suffix("']").and_then(|p| p.split_once("['")) {
            let map = match map {
                "metadata.labels" => &template.labels,
                "metadata.annotations" => &template.annotations,
                _ => return None,
            };
            let value = match key {
                INDEX_KEY => self.index.map(|index| index.to_string()),
                "job-name" | "batch.kubernetes.io/job-name" => {
                    meta.owner.as_ref().map(|job| job.name.clone())
                }
                _ => map.get(key).cloned(),
            };
            return Some(value.unwrap_or_default());
        }
        Some(match path {
            "metadata.name" => meta.name.clone(),
            "metadata.namespace" => meta.namespace.clone(),
            "metadata.uid" => meta.uid.to_string(),
            "spec.nodeName" => self.node.clone(),
            "status.podIP" | "status.podIPs" => self.address.clone(),
            "status.hostIP" | "status.hostIPs" => LOOPBACK.to_owned(),
            _ => return None,
        })
    }
}

/// The variables that the manifest gives a container. `$(NAME)` does not see the host's
/// variables, just as it does not see an image's on a cluster.
#[derive(Debug, Default)]
pub(crate) struct Environment(pub(crate) Vec<(String, String)>);

impl Environment {
    pub(crate) fn of(container: &ContainerSpec, pod: &PodInfo) -> Self {
        let mut environment = Self::default();
        for variable in &container.env {
            let source = variable.value_from.as_ref();
            let value = match source.and_then(|source| source.field_ref.as_ref()) {
                Some(field) => pod.field(&field.field_path).unwrap_or_default(),
                None => environment.expand(&variable.value),
            };
            environment.0.push((variable.name.clone(), value));
        }
        // The Job controller appends it, so the container's own variables cannot refer to it.
        let name = "JOB_COMPLETION_INDEX";
        if let Some(index) = pod.index.filter(|_| environment.get(name).is_none()) {
            environment.0.push((name.to_owned(), index.to_string()));
        }
        environment
    }

    fn get(&self, name: &str) -> Option<&str> {
        let variable = self.0.iter().rfind(|(other, _)| other == name);
        variable.map(|(_, value)| value.as_str())
    }

    /// `$$` gives `$`. A reference to an unknown name stays as it is.
    pub(crate) fn expand(&self, mut text: &str) -> String {
        let mut expanded = String::with_capacity(text.len());
        while let Some((before, after)) = text.split_once('$') {
            expanded.push_str(before);
            let reference = after.strip_prefix('(').and_then(|r| r.split_once(')'));
            if let Some((name, rest)) = reference {
                match self.get(name) {
                    Some(value) => expanded.push_str(value),
                    None => expanded.extend(["$(", name, ")"]),
                }
                text = rest;
            } else {
                expanded.push('$');
                text = after.strip_prefix('$').unwrap_or(after);
            }
        }
        expanded + text
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn references_expand_as_in_kubernetes() {
        let pairs = [("A", "1"), ("B", "$(A)")];
        let environment = Environment(pairs.map(|(k, v)| (k.into(), v.into())).into());
        for (text, expected) in [
            ("$(A)-$(A)", "1-1"),
            ("$(B)", "$(A)"),
            ("$$(A)", "$(A)"),
            ("$$$(A)", "$1"),
            ("$(date) $A ${A} $", "$(date) $A ${A} $"),
            ("$((1 + $(A)))", "$((1 + $(A)))"),
            ("$(A $$", "$(A $"),
            ("$()", "$()"),
        ] {
            assert_eq!(environment.expand(text), expected, "{text}");
        }
    }

    #[test]
    fn a_variable_sees_only_those_before_it() {
        let container = json!({"env": [
            {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
            {"name": "URL", "value": "$(IP):$(PORT)/$(JOB_COMPLETION_INDEX)"},
            {"name": "PORT", "value": "80"},
        ]});
        let pod = PodInfo {
            index: Some(2),
            address: LOOPBACK.to_owned(),
            ..PodInfo::default()
        };
        let environment = Environment::of(&serde_json::from_value(container).unwrap(), &pod);
        assert_eq!(
            environment.expand("$(URL) $(JOB_COMPLETION_INDEX)"),
            "127.0.0.1:$(PORT)/$(JOB_COMPLETION_INDEX) 2"
        );
    }
}
