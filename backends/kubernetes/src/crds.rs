//! The CustomResourceDefinitions, generated from the types.

use benchfold_events::{
    AnalysisSpec, AnalysisStatus, BenchmarkJobSpec, BenchmarkJobStatus, CommonStatus, Criteria,
    Kind, ProfileSpec, ProfileStatus, ProviderSpec, RunSpec, RunStatus, ScenarioSpec,
    ScenarioStatus, keys,
};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

const UNTYPED: &str = "x-kubernetes-preserve-unknown-fields";

/// The manifests of the CRDs, owners first.
pub fn crds() -> Vec<Value> {
    let verdict = || column("Verdict", ".status.verdict");
    let scenario = [
        column("Verdict", ".status.latestRun.verdict"),
        column("Jobs", ".status.latestRun.jobs"),
        column("Latest run", ".status.latestRun.name"),
        wide(column("Schedule", ".spec.schedule.cron")),
        wide(column("Next", ".status.schedule.next")),
        wide(column("Suspend", ".spec.suspend")),
    ];
    let run = [verdict(), column("Jobs", ".status.progress.jobs")];
    let job = [
        column("Step", ".spec.placement.step"),
        column("Trial", ".spec.placement.trial"),
        wide(column("Build", ".spec.placement.build")),
        wide(column("Job", ".status.attempts[-1:].job")),
    ];
    let analysis = [verdict(), column("Definition", ".spec.definition")];
    let provider = [column("Type", ".spec.type"), column("URL", ".spec.url")];
    let profile = [
        column("Level", ".status.level"),
        column("Target", ".spec.targetRef.name"),
    ];
    vec![
        crd::<ScenarioSpec, ScenarioStatus>(Kind::Scenario, &scenario),
        crd::<RunSpec, RunStatus>(Kind::Run, &run),
        crd::<BenchmarkJobSpec, BenchmarkJobStatus>(Kind::BenchmarkJob, &job),
        crd::<Criteria, CommonStatus>(Kind::AnalysisDefinition, &[]),
        crd::<AnalysisSpec, AnalysisStatus>(Kind::Analysis, &analysis),
        crd::<ProviderSpec, CommonStatus>(Kind::MetricsProvider, &provider),
        crd::<ProfileSpec, ProfileStatus>(Kind::Profile, &profile),
    ]
}

fn column(name: &str, path: &str) -> Value {
    json!({"name": name, "jsonPath": path, "type": "string"})
}

fn wide(mut column: Value) -> Value {
    column["priority"] = json!(1);
    column
}

fn crd<Spec: JsonSchema, Status: JsonSchema>(kind: Kind, own_columns: &[Value]) -> Value {
    let plural = kind.plural();
    let phase = column("Phase", ".status.phase");
    let first = [phase, column("Reason", ".status.reason")];
    let age = json!({"name": "Age", "jsonPath": ".metadata.creationTimestamp", "type": "date"});
    let last = [age, wide(column("Message", ".status.message"))];
    let spec = schema::<Spec>();
    let version = json!({
        "name": keys::API_VERSION.strip_prefix(keys::PREFIX),
        "served": true,
        "storage": true,
        "subresources": {"status": {}},
        "additionalPrinterColumns": ([&first[..], own_columns, &last].concat()),
        "schema": {"openAPIV3Schema": {
            "type": "object",
            "description": spec["description"],
            "required": ["spec"],
            "properties": {"spec": spec, "status": schema::<Status>()},
        }},
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{}", keys::GROUP)},
        "spec": {
            "group": keys::GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "plural": plural,
                "singular": kind.to_string().to_lowercase(),
                "shortNames": [kind.short_name()],
                "categories": ["benchfold"],
            },
            "versions": [version],
        },
    })
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>();
    structural(schema.as_value())
}

/// Converts JSON Schema to Kubernetes' structural schema. Defaults are left out: the server
/// would write them into specs, which changes their fingerprints.
fn structural(schema: &Value) -> Value {
    let mut kept = Map::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let mut not_null = (value.as_array().into_iter().flatten())
            .filter(|it| !it.is_null() && *it != "null" && it["type"] != "null");
        let value = match keyword.as_str() {
            // An `Option`. The server drops a null, so it needs no schema.
            "type" => not_null.next().unwrap_or(value).clone(),
            // Kubernetes has no schema for a choice of types.
            "anyOf" if not_null.clone().count() > 1 => continue,
            "anyOf" => {
                if let Some(Value::Object(inner)) = not_null.next().map(structural) {
                    kept = inner.into_iter().chain(kept).collect();
                }
                continue;
            }
            "oneOf" => {
                let variants = not_null.flat_map(|it| match it["enum"].as_array() {
                    Some(all) => all.clone(),
                    None => vec![it["const"].clone()],
                });
                kept.insert("enum".to_owned(), variants.collect());
                kept.insert("type".to_owned(), json!("string"));
                continue;
            }
            "enum" => not_null.cloned().collect(),
            "properties" => (value.as_object().into_iter().flatten())
                .map(|(name, property)| (name.clone(), structural(property)))
                .collect(),
            "additionalProperties" if value == true => {
                kept.insert(UNTYPED.to_owned(), json!(true));
                continue;
            }
            "items" | "additionalProperties" if value != false => structural(value),
            "description" => json!(value.as_str().map(|text| text.replace('\n', " "))),
            "format" if value == "date-time" => value.clone(),
            "required" | "pattern" | "minimum" | "maximum" => value.clone(),
            extension if extension.starts_with("x-kubernetes-") => value.clone(),
            _ => continue,
        };
        kept.insert(keyword.clone(), value);
    }
    if !kept.contains_key("type") {
        kept.extend([UNTYPED, "nullable"].map(|keyword| (keyword.to_owned(), json!(true))));
    }
    Value::Object(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each property below `schema`, with its path.
    fn properties<'a>(path: &str, schema: &'a Value) -> Vec<(String, &'a Value)> {
        let holder = schema
            .get("items")
            .or(schema.get("additionalProperties"))
            .unwrap_or(schema);
        let mut all = Vec::new();
        for (name, property) in holder["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{name}");
            all.extend(properties(&path, property));
            all.push((path, property));
        }
        all
    }

    #[test]
    fn every_field_is_typed_and_described_and_every_column_names_one() {
        for crd in crds() {
            let version = &crd["spec"]["versions"][0];
            let fields = properties("", &version["schema"]["openAPIV3Schema"]);
            for (path, field) in &fields {
                // A quantity is a number or text, and `file` a path or a list.
                let quantities = [
                    "fixedValue",
                    "results.file",
                    "Bound",
                    "threshold",
                    "capacity.resolution",
                    "capacity.from",
                    "capacity.to",
                    "range.from",
                    "range.to",
                    "spec.indicators.ideal",
                    "spec.indicators.broken",
                ];
                let is_quantity =
                    quantities.iter().any(|it| path.ends_with(it)) && !path.contains(".bisect.");
                assert!(
                    field["description"].is_string() && field["type"].is_string() != is_quantity,
                    "{path}"
                );
                let is_free = ["template", "manifest", "parameters", "runnerUp", "args"]
                    .iter()
                    .any(|it| path.ends_with(it));
                assert_eq!(field[UNTYPED] == true, is_free || is_quantity, "{path}");
            }
            for column in version["additionalPrinterColumns"].as_array().unwrap() {
                let path = column["jsonPath"].as_str().unwrap().replace("[-1:]", "");
                let is_known = fields.iter().any(|(known, _)| *known == path);
                assert!(is_known || path.starts_with(".metadata."), "{path}");
            }
        }
    }
}
