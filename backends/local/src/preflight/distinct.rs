//! Refuses builds or cells that would measure the same thing on a node.

use std::collections::BTreeMap;
use std::sync::Arc;

use benchfold_events::{
    FieldPath, Fingerprint, JobSpec, Meta, Parameters, ScenarioSpec, Stage, Step, TemplateUsage,
    keys,
};
use benchfold_machine::{Experiment, PlannedJob, Workload};
use serde_json::json;

use super::Checked;
use crate::environment::{Environment, PodInfo};
use crate::executor::Isolation;
use crate::spec::{Template, without_nulls};

/// The steps of one build and cell, with the setup that they need.
#[derive(Default)]
struct Trial {
    build: Option<String>,
    cell: Parameters,
    /// A digest of each step as it is written.
    written: String,
    /// A digest of each step without what a local run ignores.
    effective: String,
}

pub(super) fn check(experiment: &Experiment, meta: &Meta, isolation: Isolation) -> Checked {
    let spec = experiment.spec();
    // Trials that differ only by `{{ trial }}` or `{{ build }}`, as in a file's name, measure
    // the same thing. So both are set to constants before the trials are compared.
    let mut masked = ScenarioSpec::clone(spec);
    // A range's values have been listed, and a spec may not have both.
    let ranges = masked.matrix.iter_mut().filter(|it| it.range.is_some());
    ranges.for_each(|it| it.values.clear());
    for (name, value) in [("trial", json!(1)), ("build", json!("build"))] {
        for step in masked.setup.iter_mut().chain(&mut masked.steps) {
            if !is_parameter(spec, name)
                && (name != "build" || !build_selects_program(step, isolation))
            {
                let parameters = &mut step.parameters.0;
                parameters.entry(name.to_owned()).or_insert(value.clone());
            }
        }
        // A template may need the real values, for example as keys of a map.
        let masked = Experiment::check(&meta.name, &Arc::new(masked.clone()));
        let trials = first_repetition(masked.as_ref().unwrap_or(experiment), meta, isolation)?;
        check_distinct(trials.values(), isolation)?;
    }
    Ok(())
}

/// Whether the build's name says which program runs, or in which folder.
fn build_selects_program(step: &Step, isolation: Isolation) -> bool {
    let template = without_nulls(&step.template);
    let containers = template["spec"]["containers"].as_array();
    let containers = containers.into_iter().flatten();
    let fields = containers.flat_map(|it| {
        let image = (isolation == Isolation::Containers).then_some(&it["image"]);
        [&it["command"][0], &it["workingDir"]]
            .into_iter()
            .chain(image)
    });
    TemplateUsage::of(fields).get("build").is_some()
}

/// Whether an axis or a build defines a parameter with this built-in name.
fn is_parameter(spec: &ScenarioSpec, name: &str) -> bool {
    let mut builds = spec.builds.iter().map(|build| &build.parameters.0);
    spec.cell_names().any(|it| it == name) || builds.any(|it| it.contains_key(name))
}

/// The trials of the first repetition, by their numbers.
fn first_repetition(
    experiment: &Experiment,
    meta: &Meta,
    isolation: Isolation,
) -> Checked<BTreeMap<u32, Trial>> {
    let (mut trials, mut setup) = (BTreeMap::new(), BTreeMap::<_, Trial>::new());
    for planned in experiment.preview_jobs(meta).map_while(Result::ok) {
        let placement = &planned.placement;
        let trial = match (placement.stage, placement.repetition) {
            (Stage::Setup, _) => setup.entry(placement.index).or_default(),
            (Stage::Trial, 1) => trials.entry(placement.trial).or_insert_with(|| {
                let needed = planned.setup.iter().filter_map(|index| setup.get(index));
                Trial {
                    build: placement.build.clone(),
                    cell: planned.cell.clone(),
                    written: needed.clone().map(|it| &*it.written).collect(),
                    effective: needed.map(|it| &*it.effective).collect(),
                }
            }),
            (Stage::Trial, _) => break,
            _ => continue,
        };
        let [written, effective] = fingerprints(&planned, isolation)?;
        trial.written += &written.to_string();
        trial.effective += &effective.to_string();
    }
    Ok(trials)
}

/// A job as it is written, and without what a local run ignores.
fn fingerprints(planned: &PlannedJob, isolation: Isolation) -> Checked<[Fingerprint; 2]> {
    let texts = match &planned.job {
        Workload::Custom(new) => [(); 2].map(|()| json!(new.spec.manifest).to_string()),
        Workload::Job(new) => {
            let template = Template::decode(&new.spec.template, isolation, &FieldPath::spec())?;
            [written(&new.spec), effective(template)]
        }
    };
    // An object's name differs from trial to trial, whatever the object holds.
    let services = planned.placement.services.iter();
    let names = services.filter_map(|(step, it)| Some((it.name.as_ref()?, step)));
    let masked =
        |text| (names.clone()).fold(text, |text: String, (name, step)| text.replace(name, step));
    Ok(texts.map(|text| Fingerprint::of(&masked(text))))
}

/// Leaves out our labels, which differ from Job to Job.
fn written(job: &JobSpec) -> String {
    let mut template = without_nulls(&job.template);
    if let Some(labels) = template["metadata"]["labels"].as_object_mut() {
        labels.retain(|key, _| !key.starts_with(keys::PREFIX));
    }
    template.to_string()
}

/// Labels and annotations count only where a variable reads them.
fn effective(Template { metadata, spec }: Template) -> String {
    let info = PodInfo {
        template: metadata,
        ..PodInfo::default()
    };
    let containers = spec.all_containers();
    let variables = containers.map(|it| Environment::of(it, &info));
    format!("{spec:?}{:?}", variables.collect::<Vec<_>>())
}

/// Refuses trials that differ only in what is ignored. Identical ones pass: they measure noise.
fn check_distinct<'a>(trials: impl Iterator<Item = &'a Trial>, isolation: Isolation) -> Checked {
    let mut seen = BTreeMap::new();
    for trial in trials {
        let earlier = *seen.entry(&trial.effective).or_insert(trial);
        if earlier.written == trial.written {
            continue;
        }
        let (field, which) = match (&earlier.build, &trial.build) {
            (Some(a), Some(b)) if a != b => ("builds", format!("builds `{a}` and `{b}`")),
            _ => {
                let (a, b) = (json!(earlier.cell), json!(trial.cell));
                ("matrix", format!("cells {a} and {b}"))
            }
        };
        let (example, advice) = match isolation {
            Isolation::Processes => (
                "images and resources",
                "podman, docker or kubernetes, or pick the program by a parameter of its own",
            ),
            Isolation::Containers => ("requests and node selectors", "kubernetes"),
        };
        return Err(FieldPath::spec().field(field).error(format!(
            "{which} differ only in what a local run ignores, such as {example}, so it would \
             measure the same thing twice; use --backend {advice}"
        )));
    }
    Ok(())
}
