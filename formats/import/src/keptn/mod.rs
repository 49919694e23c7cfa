//! Converts Keptn's Analysis and AnalysisDefinition. All API versions are read alike, since they
//! agree on the fields that they share.

mod objectives;
mod provider;
mod query;

use benchfold_events::{FieldPath, Kind, Span, Time, escape_template};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Result;
use crate::input_object::{InputKind, InputObject, spec_field};
use crate::input_set::{InputSet, Reference};
use crate::json::set_opt;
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

/// Only warns if an AnalysisValueTemplate is unused: it becomes part of the objectives.
pub(super) fn template(input: &InputObject, inputs: &InputSet) -> Result<()> {
    for referrer in inputs.of_kind(InputKind::KeptnDefinition) {
        let Definition { objectives, .. } = referrer.spec()?;
        let mut references = objectives.iter().map(|it| &it.analysis_value_template_ref);
        if references.any(|it| inputs.refers_to(referrer, it, input)) {
            return Ok(());
        }
    }
    input.warn(&FieldPath::default(), format!("no AnalysisDefinition in the files uses this template `{}`, so its query is left out; give the definition too", input.name));
    Ok(())
}

pub(super) fn definition<'a>(
    input: &'a InputObject,
    inputs: &'a InputSet,
) -> Result<Vec<OutputObject<'a>>> {
    let resolved = ResolvedDefinition::new(input, input, inputs)?;
    if let Some(spec) = resolved.shared_spec() {
        let definition = OutputObject::new(input, Kind::AnalysisDefinition, spec);
        return Ok(resolved.copies.into_iter().chain([definition]).collect());
    }
    let unconverted = (resolved.objectives.iter()).filter(|it| it.query.converted.is_none());
    let names = unconverted.map(|it| &it.name).join("`, `");
    let cause = format!(
        "the query of `{names}` has conditions or functions, which only an Analysis's arguments can settle"
    );
    for referrer in inputs.of_kind(InputKind::KeptnAnalysis) {
        let reference = referrer.spec::<Analysis>()?.analysis_definition;
        if inputs.refers_to(referrer, &reference, input) {
            input.warn(&FieldPath::spec(), format!("{cause}, so the objectives stand in each Analysis, and the definition is left out"));
            return Ok(Vec::new());
        }
    }
    let cause = cause + "; give an Analysis that uses it too";
    Err(input.error(&FieldPath::spec(), cause))
}

pub(super) fn analysis<'a>(
    input: &'a InputObject,
    inputs: &'a InputSet,
) -> Result<Vec<OutputObject<'a>>> {
    let analysis: Analysis = input.spec()?;
    let (reference, args) = (analysis.analysis_definition, analysis.args);
    let (default_namespace, mut objects) = (input.namespace.as_deref(), Vec::new());
    let mut spec = json!({"definition": reference.name});
    match inputs.find(InputKind::KeptnDefinition, &reference, default_namespace) {
        None => {
            let missing = reference.describe_missing("AnalysisDefinition", default_namespace);
            let message = missing + "; import it too, into the namespace of this Analysis";
            input.warn(&spec_field("analysisDefinition"), message);
        }
        Some(definition) => {
            let resolved = ResolvedDefinition::new(definition, input, inputs)?;
            let (queries, is_same) = queries(input, &resolved, &args)?;
            let shared = resolved.shared_spec().filter(|_| is_same);
            let own = resolved.spec(queries);
            objects = resolved.copies;
            match shared {
                Some(shared) => {
                    let object = OutputObject::new(definition, Kind::AnalysisDefinition, shared);
                    let name =
                        copy_into_namespace(object, reference.namespace(), input, &mut objects);
                    spec["definition"] = name.into();
                }
                None => {
                    input.warn(&spec_field("args"), "these shape the queries, which our arguments cannot; so the Analysis has objectives of its own, with the queries as Keptn would send them");
                    spec = own;
                }
            }
        }
    }
    if !spec["definition"].is_null() && !args.is_empty() {
        spec["args"] = json!(args);
    }
    let Timeframe { from, to, recent } = analysis.timeframe;
    // Keptn writes `0s` where there is none.
    let recent = recent.filter(|span| *span != Span::default());
    set_opt(&mut spec, "recent", recent);
    set_opt(&mut spec, "from", from);
    set_opt(&mut spec, "to", to);
    objects.push(OutputObject::new(input, Kind::Analysis, spec));
    Ok(objects)
}

/// The queries that Keptn would send, and whether the converted templates would send the same.
fn queries(
    input: &InputObject,
    resolved: &ResolvedDefinition,
    arguments: &Arguments,
) -> Result<(Vec<String>, bool)> {
    let (path, mut queries, mut is_same) = (spec_field("args"), Vec::new(), true);
    for objective in &resolved.objectives {
        let name = &objective.name;
        let keptn_query = (objective.query.render(arguments))
            .map_err(|error| input.error(&path, format!("in the query of `{name}`: {error}")))?;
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

/// The name by which `referrer` can refer to `object`, which it expects in `namespace`. Our
/// references never cross namespaces, so `object` may be added to `copies` under a new name.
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
