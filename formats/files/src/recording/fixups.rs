//! Coerces the values of a hand-written object and fills in defaults, where the meaning is clear.

use benchfold_events::json::text;
use benchfold_events::{FieldError, Fingerprint, Kind, Uid, keys};
use serde_json::{Value, json};

use crate::numbers::whole_number;

pub(super) const POD_PHASES: [&str; 5] = ["Pending", "Running", "Succeeded", "Failed", "Unknown"];
const JOB_UID_LABEL: &str = "batch.kubernetes.io/controller-uid";

/// The kind that an object or a reference names. Other groups have Runs and Jobs too.
pub(super) fn kind_of(object: &Value) -> Option<Kind> {
    let (name, version) = (text(&object["kind"]).trim(), object["apiVersion"].as_str());
    let is_named = |kind: &Kind| name.eq_ignore_ascii_case(&kind.to_string());
    let kind = Kind::ALL.into_iter().find(is_named);
    kind.filter(|kind| version.is_none_or(|version| kind.is_in_group_of(version)))
}

/// Rewrites values as the API server would write them. Otherwise they would count as unset, and an
/// exit code of `"0"` as a failure.
pub(super) fn coerce_values(object: &mut Value, kind: Option<Kind>) -> Result<(), String> {
    let coerce_number = |parent: &mut Value, path: &str| {
        if let Some(value) = parent.pointer_mut(path).filter(|it| !it.is_null()) {
            let name = path.rsplit('/').next().unwrap_or_default();
            let cause = || format!("{name}: expected a whole number, found {value}");
            *value = whole_number(value).ok_or_else(cause)?;
        }
        Ok::<_, String>(())
    };
    coerce_number(object, "/metadata/generation")?;
    coerce_number(object, "/metadata/deletionGracePeriodSeconds")?;
    if object["metadata"]["resourceVersion"].is_f64() {
        coerce_number(object, "/metadata/resourceVersion")?;
    }
    let (Some(Kind::Job | Kind::Pod), Some(status)) = (kind, object.get_mut("status")) else {
        return Ok(());
    };
    coerce_number(status, "/ready")?;
    for list in ["initContainerStatuses", "containerStatuses"] {
        for container in items(status, list) {
            coerce_number(container, "/restartCount")?;
            coerce_number(container, "/state/terminated/exitCode")?;
        }
    }
    for condition in items(status, "conditions").filter_map(|it| it.get_mut("status")) {
        coerce_enum(condition, "status", &["True", "False", "Unknown"])?;
    }
    let phase = status.get_mut("phase").filter(|it| !it.is_null());
    phase.map_or(Ok(()), |phase| coerce_enum(phase, "phase", &POD_PHASES))
}

fn items<'a>(parent: &'a mut Value, name: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    let items = parent.get_mut(name).and_then(Value::as_array_mut);
    items.into_iter().flatten()
}

/// Matches `value` to one of `known` in any case, also as a boolean: YAML reads `True` as one.
fn coerce_enum(value: &mut Value, what: &str, known: &[&str]) -> Result<(), String> {
    let written = value.as_str().map_or(value.to_string(), str::to_owned);
    match (known.iter()).find(|it| it.eq_ignore_ascii_case(written.trim())) {
        Some(word) => *value = (*word).into(),
        None if written.is_empty() => {}
        None => return Err(FieldError::unknown(what, &written, known.iter().copied())),
    }
    Ok(())
}

/// Fills in the namespace, versions, UIDs and owner. `object` and its `metadata` must be maps.
pub(super) fn fill_defaults(object: &mut Value, kind: Option<Kind>) {
    let metadata = &mut object["metadata"];
    if text(&metadata["namespace"]).is_empty() {
        metadata["namespace"] = "default".into();
    }
    let namespace = text(&metadata["namespace"]).to_owned();
    metadata["resourceVersion"] = match &metadata["resourceVersion"] {
        Value::Number(number) => number.to_string().into(),
        version if text(version).is_empty() => "0".into(),
        version => version.clone(),
    };
    let Some(kind) = kind else {
        return fill_reference(&mut object["involvedObject"], &namespace);
    };
    metadata["uid"] = uid(&metadata["uid"], kind, &namespace, &metadata["name"]);
    if metadata["generation"].is_null() && kind.api_version() == keys::API_VERSION {
        metadata["generation"] = 1.into();
    }
    for label in [JOB_UID_LABEL, keys::OWNER_UID] {
        let value = metadata.get_mut("labels").and_then(|it| it.get_mut(label));
        if let Some(value) = value {
            *value = uid(value, kind, "", &Value::Null);
        }
    }
    let labels = &metadata["labels"];
    let job = (labels.get("batch.kubernetes.io/job-name")).or(labels.get("job-name"));
    if let Some(job) = job.filter(|_| kind == Kind::Pod && metadata["ownerReferences"].is_null()) {
        metadata["ownerReferences"] =
            json!([{"kind": "Job", "name": job, "uid": labels[JOB_UID_LABEL]}]);
    }
    let owners = metadata["ownerReferences"].as_array_mut();
    if let Some([owner]) = owners.map(Vec::as_mut_slice) {
        fill_reference(owner, &namespace);
    }
}

fn fill_reference(reference: &mut Value, namespace: &str) {
    if let Some(kind) = kind_of(reference) {
        reference["kind"] = json!(kind);
        reference["apiVersion"] = kind.api_version().into();
        reference["uid"] = uid(&reference["uid"], kind, namespace, &reference["name"]);
        if reference["controller"].is_null() {
            reference["controller"] = true.into();
        }
    }
}

/// The given UID if it is valid, else a hash of the given text, or of the name if there is none.
fn uid(given: &Value, kind: Kind, namespace: &str, name: &Value) -> Value {
    let seed = match given {
        given if Uid::parse(text(given)).is_some() => return given.clone(),
        Value::Null => format!("{kind}/{namespace}/{name}"),
        given => given.to_string(),
    };
    let half = Fingerprint::of(&seed).to_string();
    json!(Uid::parse(&format!("{half}{}", Fingerprint::of(&half))))
}
