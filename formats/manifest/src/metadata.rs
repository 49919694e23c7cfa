//! What surrounds a spec: `apiVersion`, `kind` and `metadata`.

use std::collections::BTreeMap;
use std::sync::Arc;

use benchfold_events::{Kind, Place, Problem, decode, keys};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::node::{Content, Node};
use super::{Manifest, ManifestError, ManifestFile};

const MOST_MANIFESTS: usize = 1000;
const FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
const METADATA: [&str; 15] = [
    "name",
    "namespace",
    "labels",
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];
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

enum Document {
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
        let locate = |problem| node.locate(&problem);
        match classify(&value).map_err(locate)? {
            Document::List => match node.field("items").map(|(_, items)| &items.content) {
                Some(Content::List(items)) => items.iter().try_for_each(|item| self.add(item))?,
                _ => return Err(locate(top("items").problem("expected a list of manifests"))),
            },
            Document::Ours(_) if self.manifests.len() == MOST_MANIFESTS => {
                return Err(node.position.error(format!(
                    "the file passes the limit of {MOST_MANIFESTS} manifests of ours"
                )));
            }
            Document::Ours(kind) => {
                let new = manifest(kind, value, node).map_err(locate)?;
                let same = |old: &&Manifest| {
                    (&old.name, old.kind, &old.namespace) == (&new.name, kind, &new.namespace)
                };
                if let Some(first) = self.manifests.iter().find(same) {
                    return Err(locate(top("metadata").field("name").problem(format!(
                        "duplicate {kind} `{}`; the first is on line {}",
                        new.name, first.source.position.line
                    ))));
                }
                self.manifests.push(new);
            }
            Document::Other => {
                let parts = [&value["kind"], &value["metadata"]["name"]];
                let parts: Vec<_> = parts.into_iter().filter_map(Value::as_str).collect();
                self.passed_over.push((node.position, parts.join("/")));
            }
        }
        Ok(())
    }
}

fn top(field: &str) -> Place {
    Place::default().field(field)
}

fn classify(value: &Value) -> Result<Document, Problem> {
    if !value.is_object() {
        return Err(Place::default()
            .problem("expected a manifest: a map with apiVersion, kind, metadata and spec"));
    }
    let text = |field: &str, example: &str| {
        if value[field].is_null() {
            refuse_unknown(value, &Place::default(), &FIELDS)?;
            return Err(top(field).problem(format!("missing; add `{field}: {example}`")));
        }
        decode::<String>(&value[field], &top(field))
    };
    let kind = text("kind", "Scenario")?;
    if kind == "List" || (kind.ends_with("List") && value["items"].is_array()) {
        return Ok(Document::List);
    }
    let version = text("apiVersion", keys::API_VERSION)?;
    let ours = || Kind::ALL.into_iter().filter(|kind| kind.is_ours());
    let known = ours().find(|known| known.to_string() == kind);
    // Other projects have a `Run`, an `Analysis` or a `Profile` too.
    if !version.to_lowercase().contains("benchfold")
        && !matches!(known, Some(Kind::Scenario | Kind::BenchmarkJob))
    {
        return Ok(Document::Other);
    }
    let Some(kind) = known else {
        let names: Vec<_> = ours().map(|kind| kind.to_string()).collect();
        return Err(top("kind").problem(Problem::unknown(
            "kind",
            &kind,
            names.iter().map(String::as_str),
        )));
    };
    if version != keys::API_VERSION {
        return Err(top("apiVersion").problem(format!(
            "a {kind} has the apiVersion `{}`, not `{version}`",
            keys::API_VERSION
        )));
    }
    let owners = value["metadata"]["ownerReferences"].as_array();
    let in_a_run = owners.is_some_and(|owners| owners.iter().any(|owner| owner["kind"] == "Run"));
    Ok(if in_a_run || kind == Kind::Run {
        Document::Other
    } else {
        Document::Ours(kind)
    })
}

fn manifest(kind: Kind, mut value: Value, source: &Arc<Node>) -> Result<Manifest, Problem> {
    let place = top("metadata");
    refuse_unknown(&value, &Place::default(), &FIELDS)?;
    refuse_unknown(&value["metadata"], &place, &METADATA)?;
    let mut part = |field: &str| {
        let mut part = value[field].take();
        drop_nulls(&mut part);
        if part.is_null() {
            Map::new().into()
        } else {
            part
        }
    };
    let (metadata, spec) = (part("metadata"), part("spec"));
    let mut metadata: Metadata = decode(&metadata, &place)?;
    metadata.annotations.remove(LAST_APPLIED);
    check_name(&metadata.name, &place.field("name"), Names::Dotted)?;
    let namespace = Some(metadata.namespace).filter(|namespace| !namespace.is_empty());
    if let Some(namespace) = &namespace {
        check_name(namespace, &place.field("namespace"), Names::Plain)?;
    }
    Ok(Manifest {
        kind,
        name: metadata.name,
        namespace,
        labels: metadata.labels,
        annotations: metadata.annotations,
        spec,
        source: source.clone(),
    })
}

fn refuse_unknown(value: &Value, place: &Place, known: &[&str]) -> Result<(), Problem> {
    let mut names = value.as_object().into_iter().flat_map(Map::keys);
    match names.find(|name| !known.contains(&name.as_str())) {
        Some(name) => {
            let cause = Problem::unknown("field", name, known.iter().copied());
            Err(place.field(name).problem(cause))
        }
        None => Ok(()),
    }
}

/// Kubernetes' DNS labels and DNS subdomains.
enum Names {
    Plain,
    Dotted,
}

fn check_name(name: &str, place: &Place, names: Names) -> Result<(), Problem> {
    let is_word = |word: &str| {
        let allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-');
        !word.is_empty() && word.chars().all(allowed) && word.trim_matches('-') == word
    };
    let (valid, longest, joiners) = match names {
        Names::Plain => (is_word(name), 63, "hyphens"),
        Names::Dotted => (name.split('.').all(is_word), 253, "hyphens or dots"),
    };
    if name.len() > longest {
        return Err(place.problem(format!("is longer than {longest} characters")));
    }
    if !valid {
        return Err(place.problem(format!(
            "`{name}` is not a valid name; use lower-case letters and digits, joined by {joiners}"
        )));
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
