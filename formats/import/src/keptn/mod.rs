//! Keptn's analyses. Its versions have the same fields, as far as they have them.

mod objectives;
mod provider;
mod query;

use std::ptr;

use benchfold_events::{Kind, Place, Span, Time};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::ImportError;
use crate::input_object::{Foreign, Source};
use crate::input_set::{Reference, Sources};
use crate::json::{put, verbatim};
use crate::output::Converted;
use objectives::{Definition, Resolved};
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

/// A template becomes part of the objectives that name it.
pub(super) fn template(source: &Source, sources: &Sources) -> Result<(), ImportError> {
    for user in sources.of(Foreign::KeptnDefinition) {
        let Definition { objectives, .. } = user.spec()?;
        let mut found = objectives.iter().filter_map(|it| {
            sources.find(
                source.kind,
                &it.analysis_value_template_ref,
                user.namespace.as_deref(),
            )
        });
        if found.any(|it| ptr::eq(it, source)) {
            return Ok(());
        }
    }
    source.warn(&Place::default(), format!("no AnalysisDefinition in the files uses this template `{}`, so its query is left out; give the definition too", source.name));
    Ok(())
}

pub(super) fn definition<'a>(
    source: &'a Source,
    sources: &'a Sources,
) -> Result<Vec<Converted<'a>>, ImportError> {
    let resolved = Resolved::new(source, source, sources)?;
    if let Some(spec) = resolved.shared_spec() {
        let definition = Converted::new(source, Kind::AnalysisDefinition, spec);
        return Ok(resolved.copies.into_iter().chain([definition]).collect());
    }
    let names = resolved
        .objectives
        .iter()
        .filter(|it| it.query.ours.is_none());
    let names: Vec<_> = names.map(|it| it.name.as_str()).collect();
    let cause = format!(
        "the query of `{}` has conditions or functions, which only an Analysis's arguments can settle",
        names.join("`, `")
    );
    for user in sources.of(Foreign::KeptnAnalysis) {
        let reference = user.spec::<Analysis>()?.analysis_definition;
        if sources
            .find(source.kind, &reference, user.namespace.as_deref())
            .is_some_and(|it| ptr::eq(it, source))
        {
            source.warn(&Place::spec(), format!("{cause}, so the objectives stand in each Analysis, and the definition is left out"));
            return Ok(Vec::new());
        }
    }
    Err(source.refuse(Place::spec().problem(format!("{cause}; give an Analysis that uses it too"))))
}

pub(super) fn analysis<'a>(
    source: &'a Source,
    sources: &'a Sources,
) -> Result<Vec<Converted<'a>>, ImportError> {
    let Analysis {
        analysis_definition: reference,
        timeframe,
        args,
    } = source.spec()?;
    let (home, mut objects) = (source.namespace.as_deref(), Vec::new());
    let mut spec = json!({"definition": reference.name});
    match sources.find(Foreign::KeptnDefinition, &reference, home) {
        None => {
            let absent = reference.absent("AnalysisDefinition", home);
            source.warn(
                &Place::spec().field("analysisDefinition"),
                format!("{absent}; import it too, into the namespace of this Analysis"),
            );
        }
        Some(definition) => {
            let resolved = Resolved::new(definition, source, sources)?;
            let (queries, is_same) = queries(source, &resolved, &args)?;
            let shared = resolved.shared_spec().filter(|_| is_same);
            let own = resolved.spec(queries);
            objects = resolved.copies;
            match shared {
                Some(shared) => {
                    let definition = Converted::new(definition, Kind::AnalysisDefinition, shared);
                    spec["definition"] =
                        bring(definition, reference.namespace(), source, &mut objects).into();
                }
                None => {
                    source.warn(&Place::spec().field("args"), "these shape the queries, which our arguments cannot; so the Analysis has objectives of its own, with the queries as Keptn would send them");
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
    put(&mut spec, "recent", recent.map(|it| json!(it)));
    put(&mut spec, "from", timeframe.from.map(|it| json!(it)));
    put(&mut spec, "to", timeframe.to.map(|it| json!(it)));
    objects.push(Converted::new(source, Kind::Analysis, spec));
    Ok(objects)
}

/// What Keptn would send, and whether our templates would send the same.
fn queries(
    source: &Source,
    resolved: &Resolved,
    arguments: &Arguments,
) -> Result<(Vec<String>, bool), ImportError> {
    let (place, mut queries, mut is_same) = (Place::spec().field("args"), Vec::new(), true);
    for objective in &resolved.objectives {
        let name = &objective.name;
        let theirs = (objective.query.render(arguments)).map_err(|error| {
            source.refuse(place.problem(format!("in the query of `{name}`: {error}")))
        })?;
        if theirs.contains(NO_VALUE) {
            source.warn(&place, format!("the query of `{name}` needs an argument that is not here, so Keptn would send `{theirs}`; add it"));
        } else {
            let ours = objective.query.render_ours(arguments, objective.api);
            is_same &= ours.as_ref() == Some(&theirs);
        }
        queries.push(verbatim(&theirs));
    }
    Ok((queries, is_same))
}

/// Gives the name by which `user` reaches `object`, which it seeks in `namespace`. Our references
/// never cross namespaces, so that may be the name of a copy.
fn bring<'a>(
    mut object: Converted<'a>,
    namespace: Option<&str>,
    user: &Source,
    copies: &mut Vec<Converted<'a>>,
) -> String {
    let is_elsewhere =
        |it: &&str| user.namespace.as_deref() != Some(it) && object.namespace != user.namespace;
    let Some(namespace) = namespace.filter(is_elsewhere) else {
        return object.name;
    };
    let name = format!("{}-{namespace}", object.name);
    let secret = object.spec.get("secretName").and_then(Value::as_str);
    let advice = secret.map(|secret| format!("; copy the Secret `{secret}` there too"));
    user.warn(&Place::spec(), format!(
        "references cannot cross namespaces, so the {} `{}` of `{namespace}` is copied into this object's namespace as `{name}`{}",
        object.kind, object.name, advice.unwrap_or_default()
    ));
    (object.name, object.namespace) = (name.clone(), user.namespace.clone());
    copies.push(object);
    name
}
