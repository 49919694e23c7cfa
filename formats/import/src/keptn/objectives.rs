//! An AnalysisDefinition with its templates and providers looked up.

use benchfold_events::{Bounds, FieldPath, ProviderApi, TotalScore};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::query::Query;
use super::{copy_into_namespace, provider};
use crate::input_object::{InputKind, InputObject, spec_field};
use crate::input_set::{InputSet, Reference};
use crate::json::set_opt;
use crate::output::OutputObject;
use crate::unique_names::UniqueNames;
use crate::{ImportError, Result};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Definition {
    #[serde(default)]
    pub(super) objectives: Vec<Objective>,
    total_score: Option<TotalScore>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Objective {
    pub(super) analysis_value_template_ref: Reference,
    #[serde(default)]
    target: Bounds,
    weight: Option<u32>,
    #[serde(default)]
    key_objective: bool,
}

#[derive(Deserialize)]
struct Template {
    provider: Reference,
    query: String,
}

/// A definition with its references resolved, for use in one namespace.
pub(super) struct ResolvedDefinition<'a> {
    pub(super) objectives: Vec<ResolvedObjective>,
    total_score: Option<TotalScore>,
    /// The providers that have to be copied into that namespace.
    pub(super) copies: Vec<OutputObject<'a>>,
}

pub(super) struct ResolvedObjective {
    pub(super) name: String,
    pub(super) query: Query,
    pub(super) api: ProviderApi,
    /// The converted objective, without its name and query.
    fields: Value,
}

impl<'a> ResolvedDefinition<'a> {
    /// `referrer` is the definition itself, or an Analysis that names it.
    pub(super) fn new(
        input: &'a InputObject,
        referrer: &'a InputObject,
        inputs: &'a InputSet,
    ) -> Result<Self> {
        let definition: Definition = input.spec()?;
        let mut names = UniqueNames::default();
        let (mut objectives, mut copies) = (Vec::new(), Vec::new());
        let namespace = input.namespace.as_deref();
        for (index, objective) in definition.objectives.iter().enumerate() {
            let path = spec_field("objectives").item(index);
            let reference = &objective.analysis_value_template_ref;
            let Some(template) = inputs.find(InputKind::KeptnTemplate, reference, namespace) else {
                return Err(missing_templates(input, &definition.objectives, inputs));
            };
            let Template { provider, query } = template.spec()?;
            let query =
                Query::parse(query).map_err(|it| template.error(&spec_field("query"), it))?;
            if reference.namespace().or(namespace) != namespace {
                let name = &reference.name;
                let message =
                    format!("the query of `{name}` is copied here from its own namespace");
                input.note(&path, message);
            }

            let mut fields = scoring_fields(input, objective, &path);
            let (api, name) = match inputs.find(InputKind::KeptnProvider, &provider, namespace) {
                Some(found) => {
                    let namespace = provider.namespace().or(namespace);
                    let converted = provider::provider(found)?;
                    let name = copy_into_namespace(converted, namespace, referrer, &mut copies);
                    (provider::api(found)?, name)
                }
                None => {
                    let missing = provider.describe_missing("KeptnMetricsProvider", namespace);
                    template.warn(&spec_field("provider"), format!("{missing}, and is taken for a Prometheus; give its file too, or create that MetricsProvider beside each Analysis"));
                    (ProviderApi::Prometheus, provider.name)
                }
            };
            let (reduce, difference) = provider::reduction(api);
            input.warn(&path, difference);
            (fields["provider"], fields["reduce"]) = (name.into(), reduce.into());
            let name = names.claim(&reference.name);
            objectives.push(ResolvedObjective {
                name,
                query,
                api,
                fields,
            });
        }
        Ok(Self {
            objectives,
            total_score: definition.total_score,
            copies,
        })
    }

    /// The spec of our AnalysisDefinition, unless a query needs more than our templates can do.
    pub(super) fn shared_spec(&self) -> Option<Value> {
        let queries = self.objectives.iter().map(|it| it.query.converted.clone());
        Some(self.spec(queries.collect::<Option<_>>()?))
    }

    pub(super) fn spec(&self, queries: Vec<String>) -> Value {
        let objectives = std::iter::zip(&self.objectives, queries).map(|(objective, query)| {
            let mut fields = objective.fields.clone();
            (fields["name"], fields["query"]) = (objective.name.as_str().into(), query.into());
            fields
        });
        let mut spec = json!({"objectives": objectives.collect::<Value>()});
        set_opt(&mut spec, "totalScore", self.total_score);
        spec
    }
}

/// Leaving out such objectives would weaken the gate.
fn missing_templates(
    input: &InputObject,
    objectives: &[Objective],
    inputs: &InputSet,
) -> ImportError {
    let (kind, namespace) = (InputKind::KeptnTemplate, input.namespace.as_deref());
    let missing = (objectives.iter().map(|it| &it.analysis_value_template_ref))
        .filter(|reference| inputs.find(kind, reference, namespace).is_none())
        .map(|reference| reference.describe_missing("AnalysisValueTemplate", namespace))
        .join("; ");
    let cause = missing + "; give the templates too, since their queries go into the objectives";
    input.error(&spec_field("objectives"), cause)
}

fn scoring_fields(input: &InputObject, objective: &Objective, path: &FieldPath) -> Value {
    let (name, mut fields) = (&objective.analysis_value_template_ref.name, json!({}));
    input.note(&FieldPath::default(), "a query that gives NaN or nothing makes the verdict Inconclusive, where Keptn would pass or wait; `or vector(0)` fills a gap in PromQL");
    let weight = objective.weight.filter(|weight| *weight != 1);
    set_opt(&mut fields, "weight", weight);
    if objective.key_objective {
        fields["keyObjective"] = true.into();
    }
    if objective.key_objective && objective.weight == Some(0) {
        input.warn(path, format!("under Keptn the key objective `{name}` always failed the analysis, since its weight is 0; now it does so only by its target"));
    }
    if objective.target != Bounds::default() {
        fields["target"] = json!(objective.target);
    } else if objective.weight != Some(0) {
        input.warn(path, format!("`{name}` has no target, and under Keptn still earns its weight; to keep the score it gets a target that nothing fails, which you may remove"));
        fields["target"] = json!({"failure": {"lessThan": {"fixedValue": "-1e308"}}});
    }
    fields
}
