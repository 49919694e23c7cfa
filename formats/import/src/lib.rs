//! Turns other projects' manifests into ours. Whatever does not carry over is reported, with its
//! place in the file.

mod cpe;
mod go;
mod katalyst;
mod keptn;
mod source;
mod sources;
mod vald;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use benchfold_events::{Kind, Place, Problem, keys};
use benchfold_manifest::{Manifest, ManifestError, ManifestFile, to_tidy_yaml};
use serde_json::{Value, json};

use source::{Foreign, Source};
use sources::Sources;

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
struct Converted<'a> {
    source: &'a Source,
    kind: Kind,
    namespace: Option<String>,
    name: String,
    spec: Value,
}

/// Why the files cannot be imported, with the place of each cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(pub String);

/// Takes a line that starts with `warning:` or `note:`.
pub type Notify = fn(String);

/// Finds what would make the controller refuse a converted manifest.
pub type Validate = fn(&Manifest) -> Result<(), Problem>;

/// Converts all objects of `files`, each given with its name, to one YAML text. The error lists
/// every object that cannot be converted.
pub fn convert(
    files: impl Iterator<Item = Result<(String, impl Read), ImportError>>,
    validate: Validate,
    notify: Notify,
) -> Result<String, ImportError> {
    let sources = Sources::read(files, notify)?;
    let (mut objects, mut errors, mut said) = (Objects::default(), Vec::new(), BTreeSet::new());
    for source in sources.iter() {
        let converted = match source.kind {
            Foreign::ValdScenario => vald::scenario(source).map(|it| vec![it]),
            Foreign::ValdJob => vald::lone_job(source).map(|it| vec![it]),
            Foreign::CpeBenchmark => cpe::benchmark(source, &sources).map(|it| vec![it]),
            Foreign::CpeOperator => cpe::operator(source, &sources).map(|()| Vec::new()),
            Foreign::KeptnAnalysis => keptn::analysis(source, &sources),
            Foreign::KeptnDefinition => keptn::definition(source, &sources),
            Foreign::KeptnTemplate => keptn::template(source, &sources).map(|()| Vec::new()),
            Foreign::KeptnProvider => keptn::provider(source).map(|it| vec![it]),
            Foreign::KatalystDescriptor => katalyst::profile(source).map(|it| vec![it]),
        };
        match converted {
            Ok(converted) => converted.into_iter().for_each(|it| objects.add(it)),
            Err(failure) if !said.insert(failure.0.clone()) => {}
            Err(failure) => errors.push(failure.0),
        }
    }
    if !errors.is_empty() {
        return Err(ImportError(errors.join("\nerror: ")));
    }
    let mut objects = Vec::from_iter(objects.0.into_values().flat_map(|it| it.1.into_values()));
    if objects.is_empty() {
        notify("warning: these files give no object by themselves".to_owned());
    }
    let rank = |kind| ORDER.iter().position(|it| *it == kind);
    objects.sort_by_cached_key(|it| (rank(it.kind), it.namespace.clone(), it.name.clone()));
    let documents: Result<Vec<_>, _> = objects.iter().map(|it| it.checked_yaml(validate)).collect();
    Ok(documents?.join("---\n"))
}

/// Objects of which no two have the same kind, namespace and name.
#[derive(Default)]
struct Objects<'a>(BTreeMap<(Kind, String), (Names, BTreeMap<String, Converted<'a>>)>);

impl<'a> Objects<'a> {
    /// Applied under one name, the second of two objects would replace the first.
    fn add(&mut self, mut new: Converted<'a>) {
        let namespace = source::or_default(&new.namespace).to_owned();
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
            new.source.warn(&source::metadata("name"), words);
        }
        siblings.insert(new.name.clone(), new);
    }
}

impl Converted<'_> {
    /// A placeholder or a passed limit is the user's to mend in the output, so it is no error.
    fn checked_yaml(&self, validate: Validate) -> Result<String, ImportError> {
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

/// The names that have been given out, each with the last number that a namesake got.
#[derive(Default)]
struct Names(BTreeMap<String, usize>);

impl Names {
    /// `name`, or else the first of `name-2`, `name-3` and so on that has not been given out.
    fn unused(&mut self, name: &str) -> String {
        let mut free = name.to_owned();
        while self.0.contains_key(&free)
            && let Some(number) = self.0.get_mut(name)
        {
            *number += 1;
            free = format!("{name}-{number}");
        }
        self.0.insert(free.clone(), 1);
        free
    }
}

/// Sets a field of a map, if there is a value for it.
fn put(map: &mut Value, field: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        map[field] = value.into();
    }
}

/// A template of ours that gives `text`.
fn verbatim(text: &str) -> String {
    text.replace("{{", "{{ '{{' }}")
}

/// To Kubernetes, a field without a value is an absent one.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        _ => {}
    }
}

/// Gives a step the pods of a Job with these counts.
fn put_pods(step: &mut Value, parallelism: Option<u32>, completions: Option<u32>) {
    let together = parallelism
        .unwrap_or(1)
        .min(completions.unwrap_or(u32::MAX));
    put(step, "replicas", Some(together).filter(|count| *count > 1));
    put(
        step,
        "completions",
        completions.filter(|count| *count > together),
    );
}

fn in_file(file: &str, error: &ManifestError) -> ImportError {
    ImportError(match error.position {
        Some(position) => format!("{file}:{position}: {error}"),
        None => format!("{file}: {error}"),
    })
}

fn missing(place: &Place, advice: &str) -> Problem {
    place.problem(format!("missing; {advice}"))
}
