//! Prepares an item to be run once: on this host, or as a lone Run in a cluster.

use std::sync::Arc;

use benchfold_events::json::fields;
use benchfold_events::{History, Kind, ScenarioSpec};
use benchfold_manifest::Manifest;
use serde_json::json;

use super::{WorkItem, WorkSpec, check, set_history};
use crate::failure::Result;
use crate::terminal::output;

/// The fields by which a Scenario starts its own Runs.
const STARTERS: [&str; 3] = ["schedule", "suspend", "triggers"];

impl WorkItem {
    /// A copy of the item without the fields that only make sense in a cluster, and with the plain
    /// values of `history`.
    pub(crate) fn for_local_run(&self, history: &History) -> Result<Self> {
        let ignored = STARTERS.into_iter().chain(["locks", "notify"]);
        let mut manifest = self.without(ignored, "a local run");
        set_history(&mut manifest, history);
        self.set_local_deadline(&mut manifest.spec);
        self.with_manifest(manifest)
    }

    /// A copy with the plain values of `history`, and with the objectives of the file's definition.
    pub(crate) fn for_lone_run(&self, history: &History) -> Result<Self> {
        let mut manifest = self.without(STARTERS, "a Run of a file");
        set_history(&mut manifest, history);
        inline_definition(&mut manifest, self.visible_dependencies());
        self.with_manifest(manifest)
    }

    /// A copy of a Scenario with another spec.
    pub(crate) fn with_spec(&self, spec: &ScenarioSpec) -> Result<Self> {
        let mut manifest = self.manifest.clone();
        manifest.spec = json!(spec);
        self.with_manifest(manifest)
    }

    /// The branch that `history` or else the spec names.
    pub(crate) fn branch(&self, history: &History) -> Result<Option<String>> {
        match &self.work {
            WorkSpec::Scenario { spec, experiment }
                if history.branch.is_none()
                    && spec.history.iter().any(|it| it.branch.is_some()) =>
            {
                let preview = experiment.preview_history(&self.meta());
                Ok(Some(
                    preview.map_err(|it| self.bad_input(&it))?.0.scope.branch,
                ))
            }
            _ => Ok(history.branch.clone()),
        }
    }

    /// The branch whose history judges it.
    pub(crate) fn against(&self) -> Result<Option<String>> {
        let WorkSpec::Scenario { experiment, .. } = &self.work else {
            return Ok(None);
        };
        let preview = experiment.preview_history(&self.meta());
        Ok(preview.map_err(|it| self.bad_input(&it))?.0.against)
    }

    fn without(&self, ignored: impl IntoIterator<Item = &'static str>, who: &str) -> Manifest {
        let mut manifest = self.manifest.clone();
        for field in ignored {
            let spec = manifest.spec.as_object_mut();
            if spec.and_then(|it| it.remove(field)).is_some() {
                output::note(format_args!("note: {who} ignores spec.{field}"));
            }
        }
        manifest
    }

    fn with_manifest(&self, manifest: Manifest) -> Result<Self> {
        Ok(Self {
            work: check(&manifest).map_err(|error| self.bad_input(&error))?,
            manifest,
            dependencies: Arc::clone(&self.dependencies),
            file: self.file.clone(),
        })
    }
}

/// Replaces the name of a definition by its objectives, if it is among `others`.
pub(super) fn inline_definition<'a>(
    scenario: &mut Manifest,
    others: impl IntoIterator<Item = &'a Manifest>,
) {
    let name = scenario.spec["analysis"]["definition"].clone();
    if let Some(it) =
        (others.into_iter()).find(|it| it.kind == Kind::AnalysisDefinition && name == it.name)
        && let Some(analysis) = scenario.spec["analysis"].as_object_mut()
    {
        analysis.remove("definition");
        analysis.extend(fields(&it.spec).map(|(key, it)| (key.clone(), it.clone())));
    }
}
