//! The converted objects: their names, their order and their YAML.

use std::collections::BTreeMap;

use benchfold_events::{FieldPath, Kind, keys};
use benchfold_manifest::{ManifestFile, to_pretty_yaml};
use serde_json::{Value, json};

use crate::input_object::{InputObject, metadata, namespace_or_default};
use crate::json::set_opt;
use crate::unique_names::UniqueNames;
use crate::{Result, Validator};

/// Objects that others refer to come first, so that nothing waits for them.
const APPLY_ORDER: [Kind; 6] = [
    Kind::MetricsProvider,
    Kind::AnalysisDefinition,
    Kind::Profile,
    Kind::Scenario,
    Kind::BenchmarkJob,
    Kind::Analysis,
];

pub(crate) struct OutputObject<'a> {
    input: &'a InputObject,
    pub(crate) kind: Kind,
    pub(crate) namespace: Option<String>,
    pub(crate) name: String,
    pub(crate) spec: Value,
}

/// Objects of which no two have the same kind, namespace and name.
#[derive(Default)]
pub(crate) struct OutputSet<'a>(
    BTreeMap<(Kind, String), (UniqueNames, BTreeMap<String, OutputObject<'a>>)>,
);

impl<'a> OutputSet<'a> {
    /// Drops an exact duplicate, and renames a different object of the same name, which would
    /// replace the first when applied.
    pub(crate) fn add(&mut self, mut new: OutputObject<'a>) {
        let namespace = namespace_or_default(&new.namespace).to_owned();
        let (names, siblings) = self.0.entry((new.kind, namespace)).or_default();
        let first = siblings.get(&new.name);
        if first.is_some_and(|first| first.spec == new.spec) {
            return;
        }
        new.name = names.claim(&new.name);
        if let Some(first) = first {
            let message = format!(
                "{} has this name too, so this {} is called `{}`",
                first.input, new.kind, new.name
            );
            new.input.warn(&metadata("name"), message);
        }
        siblings.insert(new.name.clone(), new);
    }

    pub(crate) fn into_sorted(self) -> Vec<OutputObject<'a>> {
        let mut objects = Vec::from_iter(self.0.into_values().flat_map(|it| it.1.into_values()));
        let rank = |kind| APPLY_ORDER.iter().position(|it| *it == kind);
        objects.sort_by_cached_key(|it| (rank(it.kind), it.namespace.clone(), it.name.clone()));
        objects
    }
}

impl<'a> OutputObject<'a> {
    pub(crate) fn new(input: &'a InputObject, kind: Kind, spec: Value) -> Self {
        Self {
            input,
            kind,
            namespace: input.namespace.clone(),
            name: input.name.clone(),
            spec,
        }
    }

    /// A spec that `validate` rejects only gets a warning, since the user can fix it in the output.
    pub(crate) fn to_validated_yaml(&self, validate: Validator) -> Result<String> {
        let mut metadata = self.input.labels_and_annotations();
        metadata["name"] = self.name.as_str().into();
        set_opt(&mut metadata, "namespace", self.namespace.as_deref());
        let yaml = to_pretty_yaml(&json!({
            "apiVersion": keys::API_VERSION,
            "kind": self.kind,
            "metadata": metadata,
            "spec": self.spec,
        }));
        let root = FieldPath::default();
        let (input, kind, name) = (self.input, self.kind, &self.name);
        let file = ManifestFile::read(yaml.as_bytes())
            .map_err(|error| input.error(&root, format!("cannot become our {kind}: {error}")))?;
        for error in file.manifests.iter().filter_map(|it| validate(it).err()) {
            let message = format!(
                "edit the {kind} `{name}` in the output, or it will be InvalidSpec: {error}"
            );
            input.warn(&root, message);
        }
        Ok(yaml)
    }
}
