//! Turns other projects' manifests into ours. Whatever does not carry over is reported, with its
//! place in the file.

mod cpe;
mod error;
mod go_template;
mod input_object;
mod input_set;
mod json;
mod katalyst;
mod keptn;
mod output;
mod unique_names;
mod vald;

use std::collections::BTreeSet;
use std::io::Read;

use benchfold_events::Problem;
use benchfold_manifest::Manifest;

use input_object::Foreign;
use input_set::Sources;
use output::Objects;

pub use error::ImportError;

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
            Foreign::KatalystSpd => katalyst::profile(source).map(|it| vec![it]),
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
    let objects = objects.into_sorted();
    if objects.is_empty() {
        notify("warning: these files give no object by themselves".to_owned());
    }
    let documents: Result<Vec<_>, _> = objects.iter().map(|it| it.checked_yaml(validate)).collect();
    Ok(documents?.join("---\n"))
}
