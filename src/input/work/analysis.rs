//! An item's objectives and queries, with the definitions and providers that its file holds.

use std::collections::BTreeMap;

use benchfold_events::{
    AnalysisSpec, Criteria, FieldError, FieldPath, Kind, Objective, ProviderSpec, Span, decode,
};
use benchfold_machine::{check_criteria_fit, preview_queries};
use benchfold_manifest::Manifest;
use serde_json::{Value, json};

use super::{WorkItem, WorkSpec};
use crate::failure::Result;
use crate::input::field_error;

/// Short, since the user is waiting, and nobody can fix a provider or its Secret meanwhile.
const LOCAL_DEADLINE: Span = Span::seconds(30);

impl WorkItem {
    /// Of several with the same kind and name, the one in the item's own namespace wins.
    pub(crate) fn visible_dependencies(&self) -> impl Iterator<Item = &Manifest> {
        let mut all = Vec::from_iter(self.dependencies.iter());
        let own = &self.manifest.namespace;
        all.sort_by_key(|it| (it.namespace == *own, it.namespace.is_none()));
        let last = BTreeMap::from_iter(all.into_iter().map(|it| ((it.kind, &it.name), it)));
        last.into_values()
    }

    fn dependency(&self, kind: Kind, name: &str) -> Option<&Manifest> {
        (self.visible_dependencies()).find(|it| it.kind == kind && it.name == name)
    }

    fn analysis(&self) -> Option<(&AnalysisSpec, FieldPath)> {
        match &self.work {
            WorkSpec::Scenario { spec, .. } => {
                Some((spec.analysis.as_ref()?, FieldPath::spec().field("analysis")))
            }
            WorkSpec::BenchmarkJob { .. } => None,
            WorkSpec::Analysis(spec) => Some((spec, FieldPath::spec())),
        }
    }

    /// The objectives, with the manifest and the path that hold them, unless the file lacks them.
    pub(super) fn criteria(&self) -> Option<(Criteria, &Manifest, FieldPath)> {
        let (spec, path) = self.analysis()?;
        let Some(name) = &spec.definition else {
            return Some((spec.inline_criteria(), &self.manifest, path));
        };
        let definition = self.dependency(Kind::AnalysisDefinition, name)?;
        let criteria = decode(&definition.spec, &FieldPath::spec()).ok()?;
        Some((criteria, definition, FieldPath::spec()))
    }

    /// Each query as it would be sent, with its objective. Empty if the file lacks the definition.
    pub(crate) fn queries(&self) -> Result<Vec<(Objective, String)>> {
        let Some(((spec, own_path), (criteria, manifest, path))) =
            self.analysis().zip(self.criteria())
        else {
            return Ok(Vec::new());
        };
        let bad_input = |mut error: FieldError| {
            if spec.definition.is_some() {
                let Manifest { kind, name, .. } = &self.manifest;
                let args = own_path.field("args");
                error.cause += &format!(" (for the {kind} `{name}`, with its {args})");
            }
            field_error(&self.file, manifest, &error)
        };
        let experiment = match &self.work {
            WorkSpec::Scenario { experiment, .. } => Some(experiment),
            _ => check_criteria_fit(&criteria, None, &path)
                .map(|()| None)
                .map_err(bad_input)?,
        };
        let providers = (self.visible_dependencies()).filter(|it| it.kind == Kind::MetricsProvider);
        let apis = providers.filter_map(|it| {
            let provider: ProviderSpec = decode(&it.spec, &FieldPath::spec()).ok()?;
            Some((it.name.as_str(), provider.api))
        });
        let (meta, apis) = (self.meta(), apis.collect());
        let texts = preview_queries(&meta, experiment, spec, (&criteria, &path), &apis);
        let texts = texts.map_err(bad_input)?;
        let with_query = criteria.objectives.iter().filter(|it| it.query.is_some());
        Ok(with_query.cycle().cloned().zip(texts).collect())
    }

    /// Fails if the file lacks a definition or provider: a local run has nowhere else to look.
    pub(crate) fn check_self_contained(&self) -> Result<()> {
        let Some((spec, path)) = self.analysis() else {
            return Ok(());
        };
        let missing = |path: FieldPath, kind: Kind, name: &str| {
            let cause = format!("the file has no {kind} `{name}`; add it as a further document");
            Err(self.bad_input(&path.error(cause)))
        };
        let Some((criteria, ..)) = self.criteria() else {
            let name = spec.definition.as_deref().unwrap_or_default();
            return missing(path.field("definition"), Kind::AnalysisDefinition, name);
        };
        let mut providers = criteria.objectives.iter().flat_map(|it| &it.provider);
        match providers.find(|name| self.dependency(Kind::MetricsProvider, name).is_none()) {
            Some(name) => missing(path, Kind::MetricsProvider, name),
            None => Ok(()),
        }
    }

    /// `spec` is a copy of the item's. It gets a deadline if it has queries and no deadline.
    pub(super) fn set_local_deadline(&self, spec: &mut Value) {
        let mut objectives = self.criteria().into_iter().flat_map(|it| it.0.objectives);
        if objectives.all(|it| it.query.is_none()) {
            return;
        }
        let analysis = match self.is_analysis() {
            true => spec,
            false => &mut spec["analysis"],
        };
        if analysis["deadline"].is_null() {
            analysis["deadline"] = json!(LOCAL_DEADLINE);
        }
    }
}
