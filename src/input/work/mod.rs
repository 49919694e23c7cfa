//! From a command's FILE and `--set` to checked Scenarios, BenchmarkJobs and Analyses.

mod analysis;
mod metric_names;

use std::path::Path;
use std::sync::Arc;

use benchfold_events::{
    AnalysisSpec, BenchmarkJobSpec, Kind, Meta, Place, Problem, ProviderSpec, ScenarioSpec, decode,
    keys,
};
use benchfold_machine::{
    Experiment, Workload, check_alone, check_criteria, check_fit, check_indicator_queries,
    check_profile, preview_alone, spec_warnings,
};
use benchfold_manifest::{Manifest, ManifestFile};

use super::{in_file, load};
use crate::failure::Failure;
use crate::flags::set::Settings;
use crate::terminal::output;

/// A Scenario, lone BenchmarkJob or lone Analysis that keeps every rule.
pub(crate) struct Item {
    /// Its kind, name, namespace, labels, annotations and raw spec, with the settings applied.
    pub(crate) manifest: Manifest,
    pub(crate) work: Work,
    /// The file's AnalysisDefinitions, MetricsProviders and Profiles, which go with it.
    pub(crate) companions: Arc<[Manifest]>,
    file: String,
}

/// An [`Item`]'s decoded spec, and what it would run.
pub(crate) enum Work {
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

/// Reads and checks the file at `path`, or standard input for `-`. Gives at least one item.
pub(crate) fn read(path: &Path, settings: &Settings) -> Result<Vec<Item>, Failure> {
    let (file, mut content) = load(path)?;
    note_others(&file, &content);
    if !content.manifests.iter().any(is_work) {
        return Err(Failure::bad_input(format!(
            "{file}: found no Scenario, BenchmarkJob or Analysis of {}",
            keys::API_VERSION
        )));
    }
    for warning in &content.warnings {
        output::note(format_args!("warning: {}", in_file(&file, warning).message));
    }
    for setting in &settings.set {
        let about = |text| format!("{file}: --set {setting}: {text}");
        match content.set(setting) {
            Ok(None) => {}
            Ok(Some(warning)) => output::note(format_args!("warning: {}", about(warning))),
            Err(cause) => return Err(Failure::bad_input(about(cause))),
        }
    }
    let (work, companions): (Vec<_>, Vec<_>) = content.manifests.into_iter().partition(is_work);
    for companion in &companions {
        check_companion(companion, &work)
            .map_err(|problem| in_file(&file, &companion.locate(&problem)))?;
    }
    let companions = Arc::<[Manifest]>::from(companions);
    let item = |manifest| match check(&manifest) {
        Ok(work) => Ok(Item {
            manifest,
            work,
            companions: Arc::clone(&companions),
            file: file.clone(),
        }),
        Err(problem) => Err(in_file(&file, &manifest.locate(&problem))),
    };
    let items: Vec<Item> = work.into_iter().map(item).collect::<Result<_, _>>()?;
    items.iter().try_for_each(|it| it.queries().map(drop))?;
    items.iter().for_each(Item::warn_of_unread);
    items.iter().try_for_each(Item::check_metric_names)?;
    Ok(items)
}

fn is_work(manifest: &Manifest) -> bool {
    matches!(
        manifest.kind,
        Kind::Scenario | Kind::BenchmarkJob | Kind::Analysis
    )
}

/// Checks a manifest of any kind by itself.
pub(crate) fn check_any(manifest: &Manifest) -> Result<(), Problem> {
    match is_work(manifest) {
        true => check(manifest).map(drop),
        false => check_companion(manifest, &[]),
    }
}

/// A definition must also fit the Scenarios of `work` that name it.
fn check_companion(manifest: &Manifest, work: &[Manifest]) -> Result<(), Problem> {
    let (spec, place) = (&manifest.spec, Place::spec());
    match manifest.kind {
        Kind::MetricsProvider => decode::<ProviderSpec>(spec, &place)?.check(),
        Kind::Profile => {
            let spec = decode(spec, &place)?;
            check_profile(&spec).and_then(|()| check_indicator_queries(&spec))
        }
        _ => {
            let criteria = decode(spec, &place)?;
            check_criteria(&criteria, &place)?;
            let users = work
                .iter()
                .filter(|it| it.spec["analysis"]["definition"] == manifest.name);
            let mut scenarios =
                users.filter_map(|it| decode::<ScenarioSpec>(&it.spec, &place).ok());
            scenarios.try_for_each(|scenario| check_fit(&criteria, Some(&scenario), &place))
        }
    }
}

impl Item {
    /// Its metadata as far as the file gives it: no UID, version or time.
    pub(crate) fn meta(&self) -> Meta {
        meta(&self.manifest)
    }

    /// The same, less what only makes sense in a cluster.
    pub(crate) fn on_this_host(&self) -> Result<Self, Failure> {
        let mut manifest = self.manifest.clone();
        for field in ["schedule", "suspend", "triggers", "locks", "notify"] {
            let spec = manifest.spec.as_object_mut();
            if spec.and_then(|it| it.remove(field)).is_some() {
                output::note(format_args!("note: a local run ignores spec.{field}"));
            }
        }
        self.limit_wait(&mut manifest.spec);
        Ok(Self {
            work: check(&manifest).map_err(|problem| self.refuse(&problem))?,
            manifest,
            companions: Arc::clone(&self.companions),
            file: self.file.clone(),
        })
    }

    fn warn_of_unread(&self) {
        let Work::Scenario { spec, .. } = &self.work else {
            return;
        };
        for problem in spec_warnings(spec) {
            output::note(format_args!("warning: {}", self.refuse(&problem).message));
        }
    }

    /// Reports `problem` at its line of the file, as bad input.
    pub(crate) fn refuse(&self, problem: &Problem) -> Failure {
        in_file(&self.file, &self.manifest.locate(problem))
    }
}

fn check(manifest: &Manifest) -> Result<Work, Problem> {
    if manifest.kind == Kind::Scenario {
        let spec = Arc::new(decode(&manifest.spec, &Place::spec())?);
        let experiment = Experiment::check(&manifest.name, &spec)?;
        return Ok(Work::Scenario { spec, experiment });
    }
    if manifest.kind == Kind::Analysis {
        let spec = decode(&manifest.spec, &Place::spec())?;
        return check_alone(&spec).map(|()| Work::Analysis(Box::new(spec)));
    }
    let spec = Arc::new(decode(&manifest.spec, &Place::spec())?);
    let job = Box::new(preview_alone(&meta(manifest), &spec)?);
    Ok(Work::BenchmarkJob { spec, job })
}

fn meta(manifest: &Manifest) -> Meta {
    let [labels, annotations] = [&manifest.labels, &manifest.annotations].map(|all| {
        let ours = all.iter().filter(|(key, _)| key.starts_with(keys::PREFIX));
        ours.collect()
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

fn note_others(file: &str, content: &ManifestFile) {
    const MOST_NOTED: usize = 10;
    for (position, other) in content.passed_over.iter().take(MOST_NOTED) {
        output::note(format_args!(
            "note: {file}:{position}: passing over {other}"
        ));
    }
    if let Some(more @ 1..) = content.passed_over.len().checked_sub(MOST_NOTED) {
        output::note(format_args!("note: {file}: passing over {more} more"));
    }
}
