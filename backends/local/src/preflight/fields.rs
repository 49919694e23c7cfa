//! Which fields of a pod a host honours, which it ignores, and which it must refuse.

use std::collections::BTreeSet;

use benchfold_events::{Place, Problem};
use serde_json::Value;

use crate::environment::Identity;
use crate::spec::{ContainerSpec, PodSpec, Probe};

/// Checks the pod `spec`, which was decoded from `raw`, and adds the fields that have no effect.
pub(crate) fn check(
    spec: &PodSpec,
    raw: &Value,
    place: &Place,
    ignored: &mut BTreeSet<String>,
) -> Result<(), Problem> {
    for field in fields(raw) {
        match field {
            "containers" | "initContainers" | "volumes" => {}
            "restartPolicy" | "terminationGracePeriodSeconds" => {}
            "activeDeadlineSeconds" => {
                return Err(cannot(
                    place.field(field),
                    "keep it; use the step's `timeout`",
                ));
            }
            _ => drop(ignored.insert(field.to_owned())),
        }
    }
    for (index, volume) in raw["volumes"].as_array().into_iter().flatten().enumerate() {
        if let Some(kind) = fields(volume).find(|field| !["name", "emptyDir"].contains(field)) {
            let place = place.field("volumes").item(index).field(kind);
            return Err(cannot(place, "give any volume but `emptyDir`"));
        }
        ignored.extend(
            fields(&volume["emptyDir"])
                .filter(|it| *it != "medium")
                .map(String::from),
        );
    }
    for (list, containers) in [
        ("initContainers", &spec.init_containers),
        ("containers", &spec.containers),
    ] {
        for (index, container) in containers.iter().enumerate() {
            let place = place.field(list).item(index);
            check_fields(&raw[list][index], &place, ignored)?;
            check_container(container, spec, &place)?;
        }
    }
    Ok(())
}

fn fields(map: &Value) -> impl Iterator<Item = &str> {
    let fields = map.as_object().into_iter().flatten();
    let given = fields.filter(|(_, value)| value.as_array().is_none_or(|list| !list.is_empty()));
    given.map(|(name, _)| name.as_str())
}

fn cannot(place: Place, what: &str) -> Problem {
    place.problem(format!("a local run cannot {what}"))
}

fn check_fields(raw: &Value, place: &Place, ignored: &mut BTreeSet<String>) -> Result<(), Problem> {
    for field in fields(raw) {
        let what = match field {
            "name" | "command" | "args" | "env" | "workingDir" | "volumeMounts" | "ports" => {
                continue;
            }
            "startupProbe" | "readinessProbe" | "restartPolicy" | "terminationMessagePath" => {
                continue;
            }
            "envFrom" => "read Secrets or ConfigMaps; use `env` with a `value`",
            "lifecycle" => "run lifecycle hooks",
            "volumeDevices" => "give block devices",
            _ => {
                ignored.insert(field.to_owned());
                continue;
            }
        };
        return Err(cannot(place.field(field), what));
    }
    Ok(())
}

fn check_container(container: &ContainerSpec, pod: &PodSpec, place: &Place) -> Result<(), Problem> {
    if container.command.is_empty() {
        return Err(place
            .problem("needs a `command`: a local run ignores the image, and so its entry point"));
    }
    for (index, variable) in container.env.iter().enumerate() {
        let place = place.field("env").item(index).field("valueFrom");
        match variable.value_from.as_ref().map(|source| &source.field_ref) {
            Some(None) => {
                let what = "read Secrets, ConfigMaps, files or resources; give a `value`, or \
                            leave the variable out and export it";
                return Err(cannot(place, what));
            }
            Some(Some(field)) if Identity::default().field(&field.field_path).is_none() => {
                return Err(cannot(place, &format!("give `{}`", field.field_path)));
            }
            _ => {}
        }
    }
    for (index, mount) in container.volume_mounts.iter().enumerate() {
        let place = place.field("volumeMounts").item(index);
        let volumes = || pod.volumes.iter().map(|volume| volume.name.as_str());
        if !volumes().any(|name| name == mount.name) {
            let cause = Problem::unknown("volume", &mount.name, volumes());
            return Err(place.field("name").problem(cause));
        }
        if mount.mount_path.trim_matches('/').is_empty() {
            return Err(cannot(place.field("mountPath"), "replace the root folder"));
        }
    }
    for (field, probe) in [
        ("startupProbe", &container.startup_probe),
        ("readinessProbe", &container.readiness_probe),
    ] {
        if let Some(probe) = probe {
            check_probe(probe, container, place.field(field))?;
        }
    }
    Ok(())
}

fn check_probe(probe: &Probe, container: &ContainerSpec, place: Place) -> Result<(), Problem> {
    match (&probe.exec, probe.endpoint()) {
        (Some(exec), _) if exec.command.is_empty() => Err(place.problem("needs a `command`")),
        (Some(_), _) => Ok(()),
        (_, Some(endpoint)) if container.port(endpoint).is_none() => {
            Err(place.problem("its `port` must be a port number, or the name of one of `ports`"))
        }
        (_, Some(endpoint)) if endpoint.scheme != "HTTPS" => Ok(()),
        _ => Err(cannot(
            place,
            "probe by gRPC or HTTPS; use `tcpSocket` or `exec`",
        )),
    }
}
