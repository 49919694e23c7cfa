//! Changes specs from the command line: their parameters, builds, matrix and repetitions.

mod parameter;

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use benchfold_events::json::{fields, items};
use benchfold_events::{FieldError, TemplateUsage, escape_template};
use serde_json::{Value, json};

use super::{ManifestFile, yaml};
pub use parameter::ParameterOverride;

/// What to change in a spec.
#[derive(Clone, Debug, Default)]
pub struct SpecOverrides {
    /// `NAME=VALUE`, for one of `spec.parameters`.
    pub parameters: Vec<ParameterOverride>,
    /// `BUILD.NAME=VALUE`, for a parameter of a build.
    pub builds: Vec<ParameterOverride>,
    /// `NAME=V1,V2`, for the values of an axis.
    pub matrix: Vec<ParameterOverride>,
    /// The number of repetitions.
    pub repetitions: Option<NonZeroU32>,
}

impl ManifestFile {
    /// Changes each manifest that has what an override names, and fails if none has. Returns a
    /// warning for each parameter that a matrix, a build or a step shadows.
    pub fn apply(&mut self, overrides: &SpecOverrides) -> Result<Vec<String>, String> {
        let mut warnings = Vec::new();
        for setting in &overrides.parameters {
            let about = |text| format!("--set {setting}: {text}");
            warnings.extend(self.set(setting).map_err(about)?.map(about));
        }
        let uses = self.uses();
        let specs = self.manifests.iter_mut().map(|it| &mut it.spec);
        let mut scenarios = Vec::from_iter(specs.filter(|it| it["steps"].is_array()));
        overrides.apply_to_experiments(&mut scenarios, &uses)?;
        Ok(warnings)
    }
}

impl SpecOverrides {
    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.names().next().is_none() && self.repetitions.is_none()
    }

    /// The names of the parameters and axes that it changes.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let of_builds = self.builds.iter().flat_map(|it| it.name.rsplit('.').next());
        let others = self.parameters.iter().chain(&self.matrix);
        others.map(|it| &*it.name).chain(of_builds)
    }

    /// Changes the spec of one Scenario, which must decode.
    pub fn apply_to(&self, spec: &mut Value) -> Result<(), String> {
        for setting in &self.parameters {
            spec["parameters"][&setting.name] = setting.resolve_in(spec)?;
        }
        let uses = TemplateUsage::of([&*spec]);
        self.apply_to_experiments(&mut [spec], &uses)
    }

    fn apply_to_experiments(
        &self,
        specs: &mut [&mut Value],
        uses: &TemplateUsage,
    ) -> Result<(), String> {
        for (at, it) in self.matrix.iter().enumerate() {
            let mut others = self.matrix[..at].iter().chain(&self.parameters);
            if others.any(|other| other.name == it.name) {
                return Err(format!(
                    "--matrix {it}: another flag sets it too; give all its values here, as in {it}=V1,V2"
                ));
            }
            set_axis(specs, it, uses).map_err(|cause| format!("--matrix {it}: {cause}"))?;
        }
        for it in &self.builds {
            set_build(specs, it, uses).map_err(|cause| format!("--build {it}: {cause}"))?;
        }
        let Some(count) = self.repetitions else {
            return Ok(());
        };
        if specs.is_empty() {
            return Err("--repetitions: only a Scenario has repetitions".to_owned());
        }
        for spec in specs {
            spec["repetitions"] = json!(count);
            let most = spec.pointer_mut("/analysis/maxRepetitions");
            if let Some(most) =
                most.filter(|it| it.as_u64().is_some_and(|it| it < count.get().into()))
            {
                *most = json!(count);
            }
        }
        Ok(())
    }
}

fn names_in<'a>(spec: &'a Value, list: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    items(&spec[list]).filter_map(|it| it["name"].as_str())
}

fn named<'a>(spec: &'a mut Value, list: &str, name: &str) -> Option<&'a mut Value> {
    let mut all = spec.get_mut(list)?.as_array_mut()?.iter_mut();
    all.find(|it| it["name"] == name)
}

/// A parameter that is no axis yet becomes one.
fn set_axis(
    specs: &mut [&mut Value],
    setting: &ParameterOverride,
    uses: &TemplateUsage,
) -> Result<(), String> {
    let (name, mut is_found) = (&*setting.name, false);
    for spec in specs.iter_mut() {
        let axis = named(spec, "matrix", name).map(|it| it["values"].clone());
        let Some(old) = axis.or_else(|| Some(json!([spec["parameters"].get(name)?]))) else {
            continue;
        };
        let values = axis_values(setting, &old, uses)?;
        // An entry about a value that has gone excludes nothing.
        if let Some(exclude) = spec.get_mut("exclude").and_then(Value::as_array_mut) {
            exclude.retain(|entry| entry.get(name).is_none_or(|it| values.contains(it)));
        }
        match named(spec, "matrix", name) {
            Some(axis) => {
                axis["values"] = values.into();
                axis.as_object_mut().map(|it| it.remove("range"));
            }
            None => {
                let axis = json!({"name": name, "values": values});
                spec["matrix"] = items(&spec["matrix"]).cloned().chain([axis]).collect();
                // Or a setup step would run with the default, for trials with other values.
                spec["parameters"].as_object_mut().map(|it| it.remove(name));
            }
        }
        is_found = true;
    }
    let known = specs
        .iter()
        .flat_map(|spec| names_in(spec, "matrix").chain(parameter::names(spec)));
    match is_found {
        true => Ok(()),
        false => Err(FieldError::unknown(
            "axis",
            name,
            BTreeSet::from_iter(known),
        )),
    }
}

/// A value that the axis has already keeps its type.
fn axis_values(
    setting: &ParameterOverride,
    old: &Value,
    uses: &TemplateUsage,
) -> Result<Vec<Value>, String> {
    if setting.text.starts_with(['[', '{']) && items(old).any(|it| it.is_array() || it.is_object())
    {
        let list = yaml::documents(&format!("[{}]", setting.text)).map_err(|it| it.cause)?;
        let list = list.first().map_or(Value::Null, |node| node.value());
        return Ok(items(&list).cloned().collect());
    }
    let written = |it: &Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
    let value = |text: &str| match items(old).find(|it| written(it) == text) {
        Some(known) => Ok(known.clone()),
        None if text.is_empty() => Err("has an empty value; expected NAME=V1,V2".to_owned()),
        None => parameter::typed(&setting.name, text, &Value::Null, uses),
    };
    setting.text.split(',').map(str::trim).map(value).collect()
}

fn set_build(
    specs: &mut [&mut Value],
    setting: &ParameterOverride,
    uses: &TemplateUsage,
) -> Result<(), String> {
    let known = BTreeSet::from_iter(specs.iter().flat_map(|it| names_in(it, "builds")));
    // A build's name may have dots, as in `7.4`.
    let splits = setting.name.rmatch_indices('.');
    let splits =
        Vec::from_iter(splits.map(|(at, _)| (&setting.name[..at], &setting.name[at + 1..])));
    let (build, key) = match (
        splits.iter().find(|it| known.contains(it.0)),
        splits.first(),
    ) {
        (Some(found), _) => *found,
        (None, _) if known.is_empty() => return Err("there are no spec.builds".to_owned()),
        (None, Some((build, _))) => return Err(FieldError::unknown("build", build, known)),
        (None, None) => return Err("expected BUILD.NAME=VALUE, as in head.image=app:2".to_owned()),
    };
    for spec in specs {
        let owners = items(&spec["builds"]).chain([&**spec]);
        let parameters = Vec::from_iter(owners.flat_map(|it| fields(&it["parameters"])));
        let old = parameters.iter().find(|(name, _)| *name == key);
        let value = match old {
            _ if names_in(spec, "builds").all(|it| it != build) => continue,
            Some((_, old)) => Some(parameter::typed(key, &setting.text, old, uses)?),
            None if key == "commit" => None,
            None if names_in(spec, "matrix").any(|it| it == key) => {
                return Err(format!(
                    "`{key}` belongs to the matrix; use --matrix {key}=V1,V2"
                ));
            }
            None => {
                let known = parameters.iter().map(|(name, _)| name.as_str());
                return Err(FieldError::unknown(
                    "parameter",
                    key,
                    BTreeSet::from_iter(known),
                ));
            }
        };
        // A build's values are templates, but what a command line gives is text.
        let text = |text: &str| Value::from(escape_template(text));
        match (named(spec, "builds", build), value) {
            (Some(build), None) => build["commit"] = text(&setting.text),
            (Some(build), Some(value))
                if build["parameters"].is_null() || build["parameters"].is_object() =>
            {
                build["parameters"][key] = value.as_str().map_or(value.clone(), text);
            }
            // Checking the spec will refuse it.
            _ => {}
        }
    }
    Ok(())
}
