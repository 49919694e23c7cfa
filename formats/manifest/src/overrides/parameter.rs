//! Overrides parameters from the command line: `--set NAME=VALUE`.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use benchfold_events::json::{fields, items};
use benchfold_events::{FieldError, TemplateUsage};
use serde_json::Value;

use crate::parameter_literals::OWN_PARAMETERS;
use crate::{ManifestFile, scalar, yaml};

const MATRIX: &str = "the matrix";

/// A name and its new value, as `NAME=VALUE` gives them.
#[derive(Clone, Debug)]
pub struct ParameterOverride {
    pub(super) name: String,
    pub(super) text: String,
}

impl FromStr for ParameterOverride {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('=').filter(|(name, _)| !name.is_empty());
        let (name, text) = parts.ok_or("expected NAME=VALUE")?;
        Ok(Self {
            name: name.to_owned(),
            text: text.to_owned(),
        })
    }
}

/// Only the name, since the value may be long or secret.
impl fmt::Display for ParameterOverride {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl ParameterOverride {
    /// The parameter's new value, typed by how `spec` uses it.
    pub(super) fn resolve_in(&self, spec: &Value) -> Result<Value, String> {
        let (name, parameters) = (&self.name, &spec["parameters"]);
        let sets_it = |trigger: &Value| trigger["parameter"].as_str().unwrap_or("image") == name;
        let value = if items(&spec["triggers"]).any(sets_it) {
            Err(self.not_settable("a trigger"))
        } else if let Some(owner) = self.shadowed_by(spec) {
            Err(self.not_settable(&owner))
        } else if let Some(old) = parameters.get(name) {
            typed(name, &self.text, old, &TemplateUsage::of([spec]))
        } else {
            Err(FieldError::unknown("parameter", name, names(spec)))
        };
        value.map_err(|cause| format!("--set {name}: {cause}"))
    }

    fn not_settable(&self, owner: &str) -> String {
        let remedy = match owner {
            MATRIX => format!("use --matrix {self}=V1,V2"),
            _ if owner.ends_with("spec.builds") => format!("use --build BUILD.{self}=VALUE"),
            _ => "only spec.parameters can be set".to_owned(),
        };
        format!("`{self}` belongs to {owner}; {remedy}")
    }

    /// Describes the matrix, build or step whose own value for this name takes precedence, if any.
    fn shadowed_by(&self, spec: &Value) -> Option<String> {
        let sets = |item: &&Value| item["parameters"].get(&self.name).is_some();
        if items(&spec["matrix"]).any(|axis| axis["name"] == self.name) {
            return Some(MATRIX.to_owned());
        }
        OWN_PARAMETERS.into_iter().find_map(|list| {
            let name = items(&spec[list]).find(sets)?["name"].as_str()?;
            Some(format!("`{name}` in spec.{list}"))
        })
    }
}

/// The new value. It is a string unless another type loses nothing, or a template needs one.
pub(super) fn typed(
    name: &str,
    text: &str,
    old: &Value,
    uses: &TemplateUsage,
) -> Result<Value, String> {
    if (old.is_array() || old.is_object()) && text.starts_with(['[', '{']) {
        let documents = yaml::documents(text).map_err(|error| error.cause)?;
        return Ok(documents.first().map_or(Value::Null, |node| node.value()));
    }
    let round_trips = |value: &Value| match value {
        Value::Number(number) => number.to_string() == text && !text.contains('e'),
        Value::Bool(boolean) => boolean.to_string() == text,
        _ => false,
    };
    let typed = scalar::resolve(text).ok().flatten();
    let usage = uses.get(name).unwrap_or_default();
    match typed.filter(|it| !it.is_null()) {
        Some(value) if round_trips(&value) || usage.is_computed && !usage.is_printed => Ok(value),
        // As text, `no` would be true.
        Some(Value::Bool(boolean)) if usage.is_computed => Err(format!(
            "a template both tests this and writes it out; give {boolean}"
        )),
        _ => Ok(text.into()),
    }
}

pub(super) fn names(spec: &Value) -> impl Iterator<Item = &str> {
    fields(&spec["parameters"]).map(|(name, _)| name.as_str())
}

impl ManifestFile {
    /// Changes the parameter in each manifest that has it, and fails if none does. Returns a
    /// warning if a matrix, build or step shadows the new value.
    pub(crate) fn set(&mut self, setting: &ParameterOverride) -> Result<Option<String>, String> {
        let name = &setting.name;
        let (mut found, uses) = (false, self.uses());
        for manifest in &mut self.manifests {
            let parameters = manifest.spec.get_mut("parameters");
            if let Some(value) = parameters.and_then(|all| all.get_mut(name)) {
                *value = typed(name, &setting.text, value, &uses)?;
                found = true;
            }
        }
        let specs = || self.manifests.iter().map(|manifest| &manifest.spec);
        match (found, specs().find_map(|spec| setting.shadowed_by(spec))) {
            (true, other) => Ok(other.map(|other| format!("{other} keeps its own `{name}`"))),
            (false, Some(other)) => Err(setting.not_settable(&other)),
            (false, None) => {
                let known = BTreeSet::from_iter(specs().flat_map(names));
                Err(match known.is_empty() {
                    true => format!("unknown parameter `{name}`; the file has no spec.parameters"),
                    false => FieldError::unknown("parameter", name, known),
                })
            }
        }
    }
}
