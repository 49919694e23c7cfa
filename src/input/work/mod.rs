//! Reads a FILE, applies `--set` and its like, and validates its Scenarios, BenchmarkJobs and Analyses.

mod analysis;
mod metric_names;
mod single_run;

use std::path::Path;
use std::sync::Arc;

use benchfold_events::json::fields;
use benchfold_events::{
    AnalysisSpec, BenchmarkJobSpec, FieldError, FieldPath, History, Kind, Meta, ProviderSpec,
    ScenarioSpec, decode, keys,
};
use benchfold_machine::{
    Experiment, Workload, check_criteria, check_criteria_fit, check_indicator_queries,
    check_profile, check_standalone_analysis, literal_history, preview_standalone_job,
    spec_warnings,
};
use benchfold_manifest::{Manifest, ManifestFile, SpecOverrides};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{field_error, read_manifests};
use crate::failure::{Failure, Result};
use crate::terminal::output;

pub(crate) struct WorkItem {
    /// With the overrides applied.
    pub(crate) manifest: Manifest,
    pub(crate) work: WorkSpec,
    /// The file's AnalysisDefinitions, MetricsProviders and Profiles, which are applied with it.
    pub(crate) dependencies: Arc<[Manifest]>,
    file: String,
}

pub(crate) enum WorkSpec {
    Scenario {
        spec: Arc<ScenarioSpec>,
        experiment: Experiment,
    },
    BenchmarkJob {
        spec: Arc<BenchmarkJobSpec>,
        job: Box<Workload>,
    },
    Analysis(Box<AnalysisSpec>),
}

/// Reads and validates the file at `path`. Returns at least one item.
pub(crate) fn read(path: &Path, overrides: &SpecOverrides) -> Result<Vec<WorkItem>> {
    read_with_history(path, overrides, |_| History::default())
}

/// Like [`read`], with the plain values that `history` gives for a spec in place of its own.
pub(crate) fn read_with_history(
    path: &Path,
    overrides: &SpecOverrides,
    history: impl Fn(&Value) -> History,
) -> Result<Vec<WorkItem>> {
    read_edited(path, overrides, |_, manifests| {
        for manifest in manifests.iter_mut().filter(|it| it.kind == Kind::Scenario) {
            set_history(manifest, &history(&manifest.spec));
        }
        Ok(())
    })
}

/// Reads a file that has one Scenario, and validates the spec that `derive` makes of that. It is
/// given the objectives of the file's definition as the Scenario's own.
pub(crate) fn read_one_scenario(
    path: &Path,
    overrides: &SpecOverrides,
    derive: impl FnOnce(&ScenarioSpec) -> Result<ScenarioSpec>,
) -> Result<WorkItem> {
    let items = read_edited(path, overrides, |file, manifests| {
        let (work, others): (Vec<_>, Vec<_>) =
            std::mem::take(manifests).into_iter().partition(is_work);
        let scenarios = work.into_iter().filter(|it| it.kind == Kind::Scenario);
        let mut scenario = scenarios.exactly_one().map_err(|all| {
            Failure::bad_input(format!(
                "{file}: has {} Scenarios, and one is needed",
                all.count()
            ))
        })?;
        single_run::inline_definition(&mut scenario, &others);
        let spec = decode(&scenario.spec, &FieldPath::spec());
        scenario.spec = json!(derive(
            &spec.map_err(|it| field_error(file, &scenario, &it))?
        )?);
        manifests.push(scenario);
        Ok(())
    });
    items.map(|mut it| it.swap_remove(0))
}

/// `edit` gets the file's name and its manifests, before they are validated.
fn read_edited(
    path: &Path,
    overrides: &SpecOverrides,
    edit: impl FnOnce(&str, &mut Vec<Manifest>) -> Result<()>,
) -> Result<Vec<WorkItem>> {
    let (file, mut content) = read_manifests(path)?;
    note_skipped(&file, &content);
    if !content.manifests.iter().any(is_work) {
        return Err(Failure::bad_input(format!(
            "{file}: found no Scenario, BenchmarkJob or Analysis of {}",
            keys::API_VERSION
        )));
    }
    for warning in &content.warnings {
        output::note(format_args!("warning: {}", warning.in_file(&file)));
    }
    let warnings = content.apply(overrides);
    for warning in warnings.map_err(|cause| Failure::bad_input(format!("{file}: {cause}")))? {
        output::note(format_args!("warning: {file}: {warning}"));
    }
    edit(&file, &mut content.manifests)?;
    let (work, dependencies): (Vec<_>, Vec<_>) = content.manifests.into_iter().partition(is_work);
    for dependency in &dependencies {
        check_dependency(dependency, &work).map_err(|it| field_error(&file, dependency, &it))?;
    }
    let dependencies = Arc::<[Manifest]>::from(dependencies);
    let item = |manifest| match check(&manifest) {
        Ok(work) => Ok(WorkItem {
            manifest,
            work,
            dependencies: Arc::clone(&dependencies),
            file: file.clone(),
        }),
        Err(error) => Err(field_error(&file, &manifest, &error)),
    };
    let items: Vec<WorkItem> = work.into_iter().map(item).try_collect()?;
    items.iter().try_for_each(|it| it.queries().map(drop))?;
    for item in &items {
        if let WorkSpec::Scenario { spec, .. } = &item.work {
            for error in spec_warnings(spec) {
                output::note(format_args!("warning: {}", item.bad_input(&error).message));
            }
        }
    }
    items.iter().try_for_each(WorkItem::check_metric_names)?;
    Ok(items)
}

fn set_history(manifest: &mut Manifest, history: &History) {
    let can_hold = manifest.spec.is_object()
        && (manifest.spec["history"].is_null() || manifest.spec["history"].is_object());
    if manifest.kind == Kind::Scenario && can_hold {
        for (name, value) in fields(&json!(literal_history(history))) {
            manifest.spec["history"][name] = value.clone();
        }
    }
}

fn is_work(manifest: &Manifest) -> bool {
    matches!(
        manifest.kind,
        Kind::Scenario | Kind::BenchmarkJob | Kind::Analysis
    )
}

/// Validates a manifest of any kind, without regard to other manifests.
pub(crate) fn validate(manifest: &Manifest) -> Result<(), FieldError> {
    match is_work(manifest) {
        true => check(manifest).map(drop),
        false => check_dependency(manifest, &[]),
    }
}

/// An AnalysisDefinition must also fit the Scenarios in `work` that name it.
fn check_dependency(manifest: &Manifest, work: &[Manifest]) -> Result<(), FieldError> {
    let (spec, path) = (&manifest.spec, FieldPath::spec());
    match manifest.kind {
        Kind::MetricsProvider => decode::<ProviderSpec>(spec, &path)?.check(),
        Kind::Profile => {
            let spec = decode(spec, &path)?;
            check_profile(&spec).and_then(|()| check_indicator_queries(&spec))
        }
        _ => {
            let criteria = decode(spec, &path)?;
            check_criteria(&criteria, &path)?;
            let refers = |it: &&Manifest| it.spec["analysis"]["definition"] == manifest.name;
            let scenario = |it: &Manifest| decode::<ScenarioSpec>(&it.spec, &path).ok();
            let mut scenarios = work.iter().filter(refers).filter_map(scenario);
            scenarios.try_for_each(|scenario| check_criteria_fit(&criteria, Some(&scenario), &path))
        }
    }
}

impl WorkItem {
    /// The item's metadata as far as the file gives it: no UID, version or time.
    pub(crate) fn meta(&self) -> Meta {
        meta(&self.manifest)
    }

    pub(crate) fn scenario(&self) -> Option<&ScenarioSpec> {
        match &self.work {
            WorkSpec::Scenario { spec, .. } => Some(spec),
            _ => None,
        }
    }

    pub(crate) fn is_analysis(&self) -> bool {
        self.manifest.kind == Kind::Analysis
    }

    pub(crate) fn bad_input(&self, error: &FieldError) -> Failure {
        field_error(&self.file, &self.manifest, error)
    }
}

fn check(manifest: &Manifest) -> Result<WorkSpec, FieldError> {
    let (spec, path) = (&manifest.spec, FieldPath::spec());
    if manifest.kind == Kind::Scenario {
        let spec = Arc::new(decode(spec, &path)?);
        let experiment = Experiment::check(&manifest.name, &spec)?;
        return Ok(WorkSpec::Scenario { spec, experiment });
    }
    if manifest.kind == Kind::Analysis {
        let spec = decode(spec, &path)?;
        return check_standalone_analysis(&spec).map(|()| WorkSpec::Analysis(Box::new(spec)));
    }
    let spec = Arc::new(decode(spec, &path)?);
    let job = Box::new(preview_standalone_job(&meta(manifest), &spec)?);
    Ok(WorkSpec::BenchmarkJob { spec, job })
}

fn meta(manifest: &Manifest) -> Meta {
    let [labels, annotations] = [&manifest.labels, &manifest.annotations].map(|all| {
        let own = all.iter().filter(|(key, _)| key.starts_with(keys::PREFIX));
        own.collect()
    });
    let namespace = manifest.namespace.as_deref().unwrap_or("default");
    Meta {
        namespace: namespace.to_owned(),
        name: manifest.name.clone(),
        generation: 1,
        labels,
        annotations,
        ..Meta::default()
    }
}

fn note_skipped(file: &str, content: &ManifestFile) {
    const MAX_NOTES: usize = 10;
    for (position, other) in content.skipped_objects.iter().take(MAX_NOTES) {
        output::note(format_args!(
            "note: {file}:{position}: passing over {other}"
        ));
    }
    if let Some(more @ 1..) = content.skipped_objects.len().checked_sub(MAX_NOTES) {
        output::note(format_args!("note: {file}: passing over {more} more"));
    }
}
