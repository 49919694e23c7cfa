//! Reads and writes an object's `metadata`.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{kind_of, time, uid};
use crate::json::{fields, items, text};
use crate::{Labels, Meta, Owner, Span, Version, keys, truncate};

pub(super) fn read(metadata: &Value) -> Result<Meta, String> {
    let (namespace, name) = (text(&metadata["namespace"]), text(&metadata["name"]));
    if name.is_empty() {
        return Err("metadata.name is missing".to_owned());
    }
    let bad = |field: &str, what: &str| {
        let cause = format!("expected {what}, found {}", metadata[field]);
        truncate(&format!("{namespace}/{name}: metadata.{field}: {cause}"))
    };
    let grace_seconds = metadata["deletionGracePeriodSeconds"]
        .as_u64()
        .map(|seconds| u32::try_from(seconds).unwrap_or(u32::MAX));
    let grace = TimeDelta::seconds(grace_seconds.unwrap_or(0).into());
    Ok(Meta {
        namespace: namespace.to_owned(),
        name: name.to_owned(),
        uid: uid(&metadata["uid"]).ok_or_else(|| bad("uid", "a UUID"))?,
        version: version(metadata).ok_or_else(|| bad("resourceVersion", "a string of digits"))?,
        generation: metadata["generation"].as_u64().unwrap_or(0),
        created: time(&metadata["creationTimestamp"]).unwrap_or_default(),
        deleting: time(&metadata["deletionTimestamp"]).map(|deadline| deadline - grace),
        grace_seconds,
        finalizers: items(&metadata["finalizers"])
            .map(|finalizer| text(finalizer).to_owned())
            .collect(),
        owner: items(&metadata["ownerReferences"])
            .find(|reference| reference["controller"] == true)
            .and_then(owner),
        labels: entries(&metadata["labels"], keys::PREFIX),
        annotations: entries(&metadata["annotations"], keys::PREFIX),
    })
}

pub(super) fn write(meta: &Meta) -> Value {
    let grace = Span::seconds(meta.grace_seconds.unwrap_or(0).into());
    let owner = meta.owner.as_ref().map(|owner| [owner.to_reference()]);
    let mut metadata = json!({
        "namespace": meta.namespace,
        "name": meta.name,
        "uid": meta.uid,
        "resourceVersion": meta.version.0.to_string(),
        "generation": meta.generation,
        "creationTimestamp": meta.created,
        "deletionTimestamp": meta.deleting.map(|asked| asked + grace),
        "deletionGracePeriodSeconds": meta.grace_seconds,
        "finalizers": meta.finalizers,
        "ownerReferences": owner,
        "labels": meta.labels,
        "annotations": meta.annotations,
    });
    let unset = [Value::Null, json!([]), json!({})];
    if let Some(fields) = metadata.as_object_mut() {
        fields.retain(|_, value| !unset.contains(value));
    }
    metadata
}

pub(super) fn version(metadata: &Value) -> Option<Version> {
    text(&metadata["resourceVersion"]).parse().ok().map(Version)
}

fn owner(reference: &Value) -> Option<Owner> {
    Some(Owner {
        kind: kind_of(reference)?,
        name: text(&reference["name"]).to_owned(),
        uid: uid(&reference["uid"])?,
    })
}

pub(super) fn entries(map: &Value, prefix: &str) -> Labels {
    fields(map)
        .filter(|(key, _)| key.starts_with(prefix))
        .map(|(key, value)| (key, text(value)))
        .collect()
}
