//! Converts Keptn's Analysis and AnalysisDefinition. All API versions are read alike, since they
//! agree on the fields that they share.

mod objectives;
mod provider;
mod query;

use std::ptr;

use benchfold_events::{FieldPath, Kind, Span, Time};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::ImportError;
use crate::input_object::{InputKind, InputObject};
use crate::input_set::{InputSet, Reference};
use crate::json::{escape_template, set_opt};
use crate::output::OutputObject;
use objectives::{Definition, ResolvedDefinition};
use query::Arguments;

pub(super) use provider::provider;

/// What a Go template prints for an unknown name.
const NO_VALUE: &str = "<no value>";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Analysis {
    analysis_definition: Reference,
    timeframe: Timeframe,
    #[serde(default)]
    args: Arguments,
}

#[derive(Deserialize)]
struct Timeframe {
    from: Option<Time>,
    to: Option<Time>,
    recent: Option<Span>,
}

/// Warns if an AnalysisValueTemplate is unused. It gives no object of its own, but becomes part of
/// the objectives that name it.
pub(super) fn template(input: &InputObject, inputs: &InputSet) -> Result<(), ImportError> {
    for referrer in inputs.of_kind(InputKind::KeptnDefinition) {
        let Definition { objectives, .. } = referrer.spec()?;
        let mut found = objectives.iter().filter_map(|it| {
            inputs.find(
                input.kind,
                &it.analysis_value_template_ref,
                referrer.namespace.as_deref(),
            )
        });
        if found.any(|it| ptr::eq(it, input)) {
            return Ok(());
        }
    }
    input.warn(&FieldPath::default(), format!("no AnalysisDefinition in the files uses this template `{}`, so its query is left out; give the definition too", input.name));
    Ok(())
}

pub(super) fn definition<'a>(
    input: &'a InputObject,
    inputs: &'a InputSet,
) -> Result<Vec<OutputObject<'a>>, ImportError> {
    let resolved = ResolvedDefinition::new(input, input, inputs)?;
    if let Some(spec) = resolved.shared_spec() {
        let definition = OutputObject::new(input, Kind::AnalysisDefinition, spec);
        return Ok(resolved.copies.into_iter().chain([definition]).collect());
    }
    let names = resolved
        .objectives
        .iter()
        .filter(|it| it.query.converted.is_none());
    let names: Vec<_> = names.map(|it| it.name.as_str()).collect();
    let cause = format!(
        "the query of `{}` has conditions or functions, which only an Analysis's arguments can settle",
        names.join("`, `")
    );
    for referrer in inputs.of_kind(InputKind::KeptnAnalysis) {
        let reference = referrer.spec::<Analysis>()?.analysis_definition;
        if inputs
            .find(input.kind, &reference, referrer.namespace.as_deref())
            .is_some_and(|it| ptr::eq(it, input))
        {
            input.warn(&FieldPath::spec(), format!("{cause}, so the objectives stand in each Analysis, and the definition is left out"));
            return Ok(Vec::new());
        }
    }
    Err(input.import_error(
        FieldPath::spec().error(format!("{cause}; give an Analysis that uses it too")),
    ))
}

pub(super) fn analysis<'a>(
    input: &'a InputObject,
    inputs: &'a InputSet,
) -> Result<Vec<OutputObject<'a>>, ImportError> {
    let Analysis {
        analysis_definition: reference,
        timeframe,
        args,
    } = input.spec()?;
    let (default_namespace, mut objects) = (input.namespace.as_deref(), Vec::new());
    let mut spec = json!({"definition": reference.name});
    match inputs.find(InputKind::KeptnDefinition, &reference, default_namespace) {
        None => {
            let missing = reference.describe_missing("AnalysisDefinition", default_namespace);
            input.warn(
                &FieldPath::spec().field("analysisDefinition"),
                format!("{missing}; import it too, into the namespace of this Analysis"),
            );
        }
        Some(definition) => {
            let resolved = ResolvedDefinition::new(definition, input, inputs)?;
            let (queries, is_same) = queries(input, &resolved, &args)?;
            let shared = resolved.shared_spec().filter(|_| is_same);
            let own = resolved.spec(queries);
            objects = resolved.copies;
            match shared {
                Some(shared) => {
                    let definition =
                        OutputObject::new(definition, Kind::AnalysisDefinition, shared);
                    spec["definition"] =
                        copy_into_namespace(definition, reference.namespace(), input, &mut objects)
                            .into();
                }
                None => {
                    input.warn(&FieldPath::spec().field("args"), "these shape the queries, which our arguments cannot; so the Analysis has objectives of its own, with the queries as Keptn would send them");
                    spec = own;
                }
            }
        }
    }
    if !spec["definition"].is_null() && !args.is_empty() {
        spec["args"] = json!(args);
    }
    // Keptn writes `0s` where there is none.
    let recent = timeframe.recent.filter(|span| *span != Span::default());
    set_opt(&mut spec, "recent", recent.map(|it| json!(it)));
    set_opt(&mut spec, "from", timeframe.from.map(|it| json!(it)));
    set_opt(&mut spec, "to", timeframe.to.map(|it| json!(it)));
    objects.push(OutputObject::new(input, Kind::Analysis, spec));
    Ok(objects)
}

/// The queries that Keptn would send, and whether the converted templates would send the same.
fn queries(
    input: &InputObject,
    resolved: &ResolvedDefinition,
    arguments: &Arguments,
) -> Result<(Vec<String>, bool), ImportError> {
    let (path, mut queries, mut is_same) = (FieldPath::spec().field("args"), Vec::new(), true);
    for objective in &resolved.objectives {
        let name = &objective.name;
        let keptn_query = (objective.query.render(arguments)).map_err(|error| {
            input.import_error(path.error(format!("in the query of `{name}`: {error}")))
        })?;
        if keptn_query.contains(NO_VALUE) {
            input.warn(&path, format!("the query of `{name}` needs an argument that is not here, so Keptn would send `{keptn_query}`; add it"));
        } else {
            let converted = objective.query.render_converted(arguments, objective.api);
            is_same &= converted.as_ref() == Some(&keptn_query);
        }
        queries.push(escape_template(&keptn_query));
    }
    Ok((queries, is_same))
}

/// Returns the name by which `referrer` can refer to `object`, which it expects in `namespace`.
/// Benchfold's references never cross namespaces, so `object` is added to `copies` under a new name
/// if need be.
fn copy_into_namespace<'a>(
    mut object: OutputObject<'a>,
    namespace: Option<&str>,
    referrer: &InputObject,
    copies: &mut Vec<OutputObject<'a>>,
) -> String {
    let is_elsewhere = |it: &&str| {
        referrer.namespace.as_deref() != Some(it) && object.namespace != referrer.namespace
    };
    let Some(namespace) = namespace.filter(is_elsewhere) else {
        return object.name;
    };
    let name = format!("{}-{namespace}", object.name);
    let secret = object.spec.get("secretName").and_then(Value::as_str);
    let advice = secret.map(|secret| format!("; copy the Secret `{secret}` there too"));
    referrer.warn(&FieldPath::spec(), format!(
        "references cannot cross namespaces, so the {} `{}` of `{namespace}` is copied into this object's namespace as `{name}`{}",
        object.kind, object.name, advice.unwrap_or_default()
    ));
    (object.name, object.namespace) = (name.clone(), referrer.namespace.clone());
    copies.push(object);
    name
}
