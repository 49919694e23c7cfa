//! The converted objects: their names, their order and their YAML.

use std::collections::BTreeMap;

use benchfold_events::{Kind, Place, keys};
use benchfold_manifest::{ManifestFile, to_tidy_yaml};
use serde_json::{Value, json};

use crate::input_object::{Source, metadata, or_default};
use crate::json::put;
use crate::unique_names::Names;
use crate::{ImportError, Validate};

/// What others refer to comes first, so that nothing waits for it.
const ORDER: [Kind; 6] = [
    Kind::MetricsProvider,
    Kind::AnalysisDefinition,
    Kind::Profile,
    Kind::Scenario,
    Kind::BenchmarkJob,
    Kind::Analysis,
];

/// An object of ours, and what it was made from.
pub(crate) struct Converted<'a> {
    source: &'a Source,
    pub(crate) kind: Kind,
    pub(crate) namespace: Option<String>,
    pub(crate) name: String,
    pub(crate) spec: Value,
}

/// Objects of which no two have the same kind, namespace and name.
#[derive(Default)]
pub(crate) struct Objects<'a>(BTreeMap<(Kind, String), (Names, BTreeMap<String, Converted<'a>>)>);

impl<'a> Objects<'a> {
    /// Applied under one name, the second of two objects would replace the first.
    pub(crate) fn add(&mut self, mut new: Converted<'a>) {
        let namespace = or_default(&new.namespace).to_owned();
        let (names, siblings) = self.0.entry((new.kind, namespace)).or_default();
        let first = siblings.get(&new.name);
        if first.is_some_and(|first| first.spec == new.spec) {
            return;
        }
        new.name = names.unused(&new.name);
        if let Some(first) = first {
            let words = format!(
                "{} has this name too, so this {} is called `{}`",
                first.source, new.kind, new.name
            );
            new.source.warn(&metadata("name"), words);
        }
        siblings.insert(new.name.clone(), new);
    }

    /// In the order in which they should be applied.
    pub(crate) fn into_sorted(self) -> Vec<Converted<'a>> {
        let mut objects = Vec::from_iter(self.0.into_values().flat_map(|it| it.1.into_values()));
        let rank = |kind| ORDER.iter().position(|it| *it == kind);
        objects.sort_by_cached_key(|it| (rank(it.kind), it.namespace.clone(), it.name.clone()));
        objects
    }
}

impl<'a> Converted<'a> {
    /// Takes its name and namespace from `source`.
    pub(crate) fn new(source: &'a Source, kind: Kind, spec: Value) -> Self {
        Self {
            source,
            kind,
            namespace: source.namespace.clone(),
            name: source.name.clone(),
            spec,
        }
    }

    /// A placeholder or a passed limit is the user's to mend in the output, so it is no error.
    pub(crate) fn checked_yaml(&self, validate: Validate) -> Result<String, ImportError> {
        let mut metadata = self.source.labels_and_annotations();
        metadata["name"] = self.name.as_str().into();
        put(&mut metadata, "namespace", self.namespace.as_deref());
        let yaml = to_tidy_yaml(&json!({
            "apiVersion": keys::API_VERSION,
            "kind": self.kind.to_string(),
            "metadata": metadata,
            "spec": self.spec,
        }));
        let whole = Place::default();
        let file = ManifestFile::read(yaml.as_bytes()).map_err(|error| {
            self.source
                .refuse(whole.problem(format!("cannot become our {}: {error}", self.kind)))
        })?;
        for problem in file.manifests.iter().filter_map(|it| validate(it).err()) {
            let Self { kind, name, .. } = self;
            let words = format!(
                "edit the {kind} `{name}` in the output, or it will be InvalidSpec: {problem}"
            );
            self.source.warn(&whole, words);
        }
        Ok(yaml)
    }
}
