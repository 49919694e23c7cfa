//! Converts manifests of Vald, CPE, Keptn and Katalyst to Benchfold's. Whatever does not carry over
//! is reported, with its position in the file.

mod cpe;
mod go_template;
mod input_object;
mod input_set;
mod json;
mod katalyst;
mod keptn;
mod output;
mod unique_names;
mod vald;

use std::io::Read;

use benchfold_events::FieldError;
use benchfold_manifest::Manifest;
use itertools::Itertools;

use input_object::InputKind;
use input_set::InputSet;
use output::OutputSet;

/// Why the files cannot be imported, with the position of each cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(pub String);

type Result<T, E = ImportError> = std::result::Result<T, E>;

/// Receives each line for the user, which starts with `warning:` or `note:`.
pub type Reporter = fn(String);

/// Finds what would make the controller refuse a converted manifest.
pub type Validator = fn(&Manifest) -> Result<(), FieldError>;

/// Converts all objects of `files`, each given with its name, to one YAML text. The error lists
/// every object that cannot be converted.
pub fn convert(
    files: impl Iterator<Item = Result<(String, impl Read)>>,
    validate: Validator,
    report: Reporter,
) -> Result<String> {
    let inputs = InputSet::read(files, report)?;
    let (mut objects, mut errors) = (OutputSet::default(), Vec::new());
    for input in inputs.iter() {
        let converted = match input.kind {
            InputKind::ValdScenario => vald::scenario(input).map(|it| vec![it]),
            InputKind::ValdJob => vald::standalone_job(input).map(|it| vec![it]),
            InputKind::CpeBenchmark => cpe::benchmark(input, &inputs).map(|it| vec![it]),
            InputKind::CpeOperator => cpe::operator(input, &inputs).map(|()| Vec::new()),
            InputKind::KeptnAnalysis => keptn::analysis(input, &inputs),
            InputKind::KeptnDefinition => keptn::definition(input, &inputs),
            InputKind::KeptnTemplate => keptn::template(input, &inputs).map(|()| Vec::new()),
            InputKind::KeptnProvider => keptn::provider(input).map(|it| vec![it]),
            InputKind::KatalystSpd => katalyst::profile(input).map(|it| vec![it]),
        };
        match converted {
            Ok(converted) => converted.into_iter().for_each(|it| objects.add(it)),
            Err(error) => errors.push(error.0),
        }
    }
    if !errors.is_empty() {
        return Err(ImportError(errors.iter().unique().join("\nerror: ")));
    }
    let objects = objects.into_sorted();
    if objects.is_empty() {
        report("warning: these files give no object by themselves".to_owned());
    }
    let documents = objects.iter().map(|it| it.to_validated_yaml(validate));
    documents.process_results(|mut all| all.join("---\n"))
}
