//! Which fields of a pod a node honours, which it ignores, and which it must refuse.

use std::collections::BTreeSet;

use benchfold_events::{FieldError, FieldPath};
use serde_json::Value;

use super::Checked;
use crate::environment::PodInfo;
use crate::executor::Isolation;
use crate::spec::{ContainerSpec, PodSpec, Probe};

/// Checks pods, and adds to `ignored` what has no effect.
pub(super) struct Checker<'a> {
    pub(super) isolation: Isolation,
    pub(super) ignored: &'a mut BTreeSet<String>,
}

impl Checker<'_> {
    /// `spec` was decoded from `raw`.
    pub(super) fn check(&mut self, spec: &PodSpec, raw: &Value, path: &FieldPath) -> Checked {
        for field in field_names(raw) {
            match field {
                "containers" | "initContainers" | "volumes" => {}
                "restartPolicy" | "terminationGracePeriodSeconds" => {}
                "activeDeadlineSeconds" => {
                    let what = "keep it; use the step's `timeout`";
                    return unsupported(path.field(field), what);
                }
                _ => self.note(field, &raw[field]),
            }
        }
        for (index, volume) in raw["volumes"].as_array().into_iter().flatten().enumerate() {
            self.check_volume(volume, &path.field("volumes").item(index))?;
        }
        for (list, containers) in [
            ("initContainers", &spec.init_containers),
            ("containers", &spec.containers),
        ] {
            for (index, container) in containers.iter().enumerate() {
                let path = path.field(list).item(index);
                self.check_fields(&raw[list][index], &path)?;
                self.check_program(container, &path)?;
                check_container(container, spec, &path)?;
            }
        }
        Ok(())
    }

    /// Notes a field that a process ignores, or those of its parts that a container ignores too.
    fn note(&mut self, field: &str, value: &Value) {
        let is_container = self.isolation == Isolation::Containers;
        match field {
            "image" | "imagePullPolicy" if is_container => {}
            "resources.limits.cpu" | "resources.limits.memory" => {}
            "securityContext.runAsUser" | "securityContext.runAsGroup" => {}
            "resources" | "resources.limits" | "securityContext" if is_container => {
                for part in field_names(value) {
                    self.note(&format!("{field}.{part}"), &value[part]);
                }
            }
            _ => _ = self.ignored.insert(field.to_owned()),
        }
    }

    fn check_volume(&mut self, volume: &Value, path: &FieldPath) -> Checked {
        let known = ["name", "emptyDir", "persistentVolumeClaim", "configMap"];
        let (also, listed) = match self.isolation {
            Isolation::Processes => (None, "`emptyDir`"),
            Isolation::Containers => (Some("hostPath"), "`emptyDir`, `hostPath`"),
        };
        if let Some(kind) = field_names(volume).find(|it| !known.contains(it) && also != Some(it)) {
            let what = format!(
                "give any volume but {listed}, or a claim or ConfigMap that a step creates"
            );
            return unsupported(path.field(kind), &what);
        }
        let settings = field_names(&volume["emptyDir"]).filter(|it| *it != "medium");
        self.ignored.extend(settings.map(String::from));
        Ok(())
    }

    fn check_fields(&mut self, raw: &Value, path: &FieldPath) -> Checked {
        for field in field_names(raw) {
            let what = match field {
                "name" | "command" | "args" | "env" | "workingDir" | "volumeMounts" => continue,
                "ports" | "startupProbe" | "readinessProbe" => continue,
                "restartPolicy" | "terminationMessagePath" => continue,
                "envFrom" => "read Secrets or ConfigMaps; use `env` with a `value`",
                "lifecycle" => "run lifecycle hooks",
                "volumeDevices" => "give block devices",
                _ => {
                    self.note(field, &raw[field]);
                    continue;
                }
            };
            return unsupported(path.field(field), what);
        }
        Ok(())
    }

    fn check_program(&self, container: &ContainerSpec, path: &FieldPath) -> Checked {
        match self.isolation {
            Isolation::Processes if container.command.is_empty() => Err(path.error(
                "needs a `command`: a local run ignores the image, and so its entry point, unless \
                 it has --backend podman or docker",
            )),
            Isolation::Containers if container.image.iter().all(String::is_empty) => {
                Err(path.error("needs an `image`"))
            }
            _ => Ok(()),
        }
    }
}

fn field_names(map: &Value) -> impl Iterator<Item = &str> {
    let fields = map.as_object().into_iter().flatten();
    let given = fields.filter(|(_, it)| it.as_array().is_none_or(|list| !list.is_empty()));
    given.map(|(name, _)| name.as_str())
}

fn unsupported(path: FieldPath, what: &str) -> Checked {
    Err(path.error(format!("a local run cannot {what}")))
}

fn check_container(container: &ContainerSpec, pod: &PodSpec, path: &FieldPath) -> Checked {
    for (index, variable) in container.env.iter().enumerate() {
        let path = path.field("env").item(index).field("valueFrom");
        match variable.value_from.as_ref().map(|source| &source.field_ref) {
            Some(None) => {
                let what = "read Secrets, ConfigMaps, files or resources; give a `value`, or \
                            leave the variable out and export it";
                return unsupported(path, what);
            }
            Some(Some(field)) if PodInfo::default().field(&field.field_path).is_none() => {
                return unsupported(path, &format!("give `{}`", field.field_path));
            }
            _ => {}
        }
    }
    for (index, mount) in container.volume_mounts.iter().enumerate() {
        let path = path.field("volumeMounts").item(index);
        let volumes = || pod.volumes.iter().map(|volume| volume.name.as_str());
        if !volumes().any(|name| name == mount.name) {
            let cause = FieldError::unknown("volume", &mount.name, volumes());
            return Err(path.field("name").error(cause));
        }
        if mount.mount_path.trim_matches('/').is_empty() {
            return unsupported(path.field("mountPath"), "replace the root folder");
        }
    }
    for (field, probe) in [
        ("startupProbe", &container.startup_probe),
        ("readinessProbe", &container.readiness_probe),
    ] {
        if let Some(probe) = probe {
            check_probe(probe, container, path.field(field))?;
        }
    }
    Ok(())
}

fn check_probe(probe: &Probe, container: &ContainerSpec, path: FieldPath) -> Checked {
    match (&probe.exec, probe.endpoint()) {
        (Some(exec), _) if exec.command.is_empty() => Err(path.error("needs a `command`")),
        (Some(_), _) => Ok(()),
        (_, Some(endpoint)) if container.port(endpoint).is_none() => {
            Err(path.error("its `port` must be a port number, or the name of one of `ports`"))
        }
        (_, Some(endpoint)) if endpoint.scheme != "HTTPS" => Ok(()),
        _ => unsupported(path, "probe by gRPC or HTTPS; use `tcpSocket` or `exec`"),
    }
}
