//! Validates a manifest's `apiVersion`, `kind` and `metadata`.

use std::collections::BTreeMap;
use std::sync::Arc;

use benchfold_events::json::{fields, items};
use benchfold_events::{FieldError, FieldPath, Kind, decode, keys};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::node::Node;
use super::{Manifest, ManifestError, ManifestFile};

const MAX_MANIFESTS: usize = 1000;
const TOP_LEVEL_FIELDS: &str = "apiVersion kind metadata spec status";
const METADATA_FIELDS: &str = "name namespace labels annotations creationTimestamp \
    deletionGracePeriodSeconds deletionTimestamp finalizers generateName generation managedFields \
    ownerReferences resourceVersion selfLink uid";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Deserialize)]
struct Metadata {
    name: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

enum DocumentType {
    List,
    Ours(Kind),
    Other,
}

impl ManifestFile {
    pub(super) fn add(&mut self, node: &Arc<Node>) -> Result<(), ManifestError> {
        let value = node.value();
        if value.is_null() {
            return Ok(());
        }
        let locate = |error| node.locate(&error);
        match classify(&value).map_err(locate)? {
            DocumentType::List => {
                let missing = || locate(top_level("items").error("expected a list of manifests"));
                let items = node.list_items().ok_or_else(missing)?;
                items.iter().try_for_each(|item| self.add(item))?;
            }
            DocumentType::Ours(_) if self.manifests.len() == MAX_MANIFESTS => {
                return Err(node.position.error(format!(
                    "the file passes the limit of {MAX_MANIFESTS} manifests of ours"
                )));
            }
            DocumentType::Ours(kind) => {
                let new = parse_manifest(kind, value, node).map_err(locate)?;
                let same = |old: &&Manifest| {
                    (&old.name, old.kind, &old.namespace) == (&new.name, kind, &new.namespace)
                };
                if let Some(first) = self.manifests.iter().find(same) {
                    return Err(locate(top_level("metadata").field("name").error(format!(
                        "duplicate {kind} `{}`; the first is on line {}",
                        new.name, first.source.position.line
                    ))));
                }
                self.manifests.push(new);
            }
            DocumentType::Other => {
                let parts = [&value["kind"], &value["metadata"]["name"]];
                let name = parts.into_iter().filter_map(Value::as_str).join("/");
                self.skipped_objects.push((node.position, name));
            }
        }
        Ok(())
    }
}

fn top_level(field: &str) -> FieldPath {
    FieldPath::default().field(field)
}

fn classify(value: &Value) -> Result<DocumentType, FieldError> {
    if !value.is_object() {
        return Err(FieldPath::default()
            .error("expected a manifest: a map with apiVersion, kind, metadata and spec"));
    }
    let text = |field: &str, example: &str| {
        if value[field].is_null() {
            deny_unknown_fields(value, &FieldPath::default(), TOP_LEVEL_FIELDS)?;
            return Err(top_level(field).error(format!("missing; add `{field}: {example}`")));
        }
        decode::<String>(&value[field], &top_level(field))
    };
    let kind = text("kind", "Scenario")?;
    if kind == "List" || (kind.ends_with("List") && value["items"].is_array()) {
        return Ok(DocumentType::List);
    }
    let version = text("apiVersion", keys::API_VERSION)?;
    let ours = || Kind::ALL.into_iter().filter(|kind| kind.is_ours());
    let known = ours().find(|known| known.to_string() == kind);
    // Other projects have a `Run`, an `Analysis` or a `Profile` too.
    if !version.to_lowercase().contains("benchfold")
        && !matches!(known, Some(Kind::Scenario | Kind::BenchmarkJob))
    {
        return Ok(DocumentType::Other);
    }
    let Some(kind) = known else {
        let names: Vec<_> = ours().map(|kind| kind.to_string()).collect();
        let cause = FieldError::unknown("kind", &kind, names.iter().map(String::as_str));
        return Err(top_level("kind").error(cause));
    };
    if version != keys::API_VERSION {
        return Err(top_level("apiVersion").error(format!(
            "a {kind} has the apiVersion `{}`, not `{version}`",
            keys::API_VERSION
        )));
    }
    let is_owned_by_run =
        items(&value["metadata"]["ownerReferences"]).any(|it| it["kind"] == "Run");
    Ok(match is_owned_by_run || kind == Kind::Run {
        true => DocumentType::Other,
        false => DocumentType::Ours(kind),
    })
}

fn parse_manifest(kind: Kind, mut value: Value, node: &Arc<Node>) -> Result<Manifest, FieldError> {
    let path = top_level("metadata");
    deny_unknown_fields(&value, &FieldPath::default(), TOP_LEVEL_FIELDS)?;
    deny_unknown_fields(&value["metadata"], &path, METADATA_FIELDS)?;
    let mut part = |field: &str| {
        drop_nulls(&mut value[field]);
        match value[field].take() {
            Value::Null => Map::new().into(),
            part => part,
        }
    };
    let (metadata, spec) = (part("metadata"), part("spec"));
    let mut metadata: Metadata = decode(&metadata, &path)?;
    metadata.annotations.remove(LAST_APPLIED);
    let is_subdomain = metadata.name.split('.').all(is_dns_label);
    check_name(&metadata.name, is_subdomain, 253, "hyphens or dots")
        .map_err(|cause| path.field("name").error(cause))?;
    let namespace = Some(metadata.namespace).filter(|namespace| !namespace.is_empty());
    if let Some(namespace) = &namespace {
        check_name(namespace, is_dns_label(namespace), 63, "hyphens")
            .map_err(|cause| path.field("namespace").error(cause))?;
    }
    Ok(Manifest {
        kind,
        name: metadata.name,
        namespace,
        labels: metadata.labels,
        annotations: metadata.annotations,
        spec,
        source: node.clone(),
    })
}

fn deny_unknown_fields(value: &Value, path: &FieldPath, known: &str) -> Result<(), FieldError> {
    match fields(value).find(|(name, _)| !known.split(' ').contains(name.as_str())) {
        Some((name, _)) => {
            let cause = FieldError::unknown("field", name, known.split(' '));
            Err(path.field(name).error(cause))
        }
        None => Ok(()),
    }
}

fn is_dns_label(label: &str) -> bool {
    let allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-');
    !label.is_empty() && label.chars().all(allowed) && label.trim_matches('-') == label
}

fn check_name(name: &str, is_valid: bool, max_bytes: usize, joiners: &str) -> Result<(), String> {
    if name.len() > max_bytes {
        return Err(format!("is longer than {max_bytes} characters"));
    }
    if !is_valid {
        return Err(format!(
            "`{name}` is not a valid name; use lower-case letters and digits, joined by {joiners}"
        ));
    }
    Ok(())
}

/// The API server drops a field that is null, except where the schema leaves values untyped.
fn drop_nulls(value: &mut Value) {
    const UNTYPED: [&str; 4] = ["template", "parameters", "values", "exclude"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => fields.retain(|name, field| {
            if !UNTYPED.contains(&name.as_str()) {
                drop_nulls(field);
            }
            !field.is_null()
        }),
        _ => {}
    }
}
