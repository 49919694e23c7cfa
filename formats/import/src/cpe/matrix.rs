//! A Benchmark's axes, as CPE's templates and Benchfold's see them.

use std::collections::{BTreeMap, BTreeSet};

use gotmpl::ToValue;
use serde_json::{Value, json};

/// Words that a template expression cannot use as the name of an axis.
const RESERVED: [&str; 16] = [
    "and",
    "or",
    "not",
    "in",
    "is",
    "if",
    "else",
    "true",
    "false",
    "none",
    "True",
    "False",
    "None",
    "self",
    "loop",
    "benchfold",
];

pub(super) struct Axis {
    pub(super) cpe_name: String,
    /// The name in the Scenario: `cpe_name`, made into a valid identifier.
    pub(super) name: String,
    pub(super) is_configuration: bool,
    pub(super) shape: ValueShape,
    values: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ValueShape {
    Scalars,
    /// Every value has a `;`.
    Lists,
    /// Only some values have a `;`. All of them stay text.
    Mixed,
}

/// The axes. Cells are numbered as CPE orders them: the first axis changes fastest.
pub(super) struct Matrix(pub(super) Vec<Axis>);

impl Axis {
    pub(super) fn new(name: &str, mut values: Vec<String>, is_configuration: bool) -> Self {
        // CPE names a job by its values, so it runs a repeated one once.
        let mut seen = BTreeSet::new();
        values.retain(|value| seen.insert(value.clone()));
        let shape = match values.iter().filter(|value| value.contains(';')).count() {
            0 => ValueShape::Scalars,
            lists if lists == values.len() => ValueShape::Lists,
            _ => ValueShape::Mixed,
        };
        Self {
            cpe_name: name.to_owned(),
            name: identifier(name),
            is_configuration,
            shape,
            values,
        }
    }

    pub(super) fn values(&self) -> &[String] {
        &self.values
    }

    pub(super) fn to_spec(&self, optimize: bool) -> Value {
        let values = self.values.iter().map(|value| match self.shape {
            ValueShape::Lists => value.split(';').map(int_or_text).collect(),
            _ => int_or_text(value),
        });
        let mut axis = json!({"name": self.name, "values": values.collect::<Value>()});
        if optimize && self.is_configuration {
            axis["optimize"] = true.into();
        }
        axis
    }

    /// A template expression that gives the axis's value as CPE writes it, to look it up in a
    /// table.
    pub(super) fn key_expression(&self) -> String {
        match self.shape {
            ValueShape::Lists => format!("{} | join(';')", self.name),
            _ if self
                .values
                .iter()
                .all(|value| int_or_text(value).is_string()) =>
            {
                self.name.clone()
            }
            _ => format!("{} ~ ''", self.name),
        }
    }
}

impl Matrix {
    pub(super) fn cells(&self) -> usize {
        self.0
            .iter()
            .fold(1, |count, axis| count.saturating_mul(axis.values.len()))
    }

    pub(super) fn axis(&self, cpe_name: &str) -> Option<&Axis> {
        self.0.iter().find(|axis| axis.cpe_name == cpe_name)
    }

    /// How far apart two cells are that differ by one step on this axis.
    fn stride(&self, axis: usize) -> usize {
        self.0[..axis]
            .iter()
            .map(|axis| axis.values.len())
            .product()
    }

    fn position(&self, cell: usize, axis: usize) -> usize {
        cell / self.stride(axis) % self.0[axis].values.len()
    }

    pub(super) fn value(&self, cell: usize, axis: usize) -> &str {
        &self.0[axis].values[self.position(cell, axis)]
    }

    /// The cell like this one, but with the axis's first value.
    pub(super) fn with_first_value(&self, cell: usize, axis: usize) -> usize {
        cell - self.position(cell, axis) * self.stride(axis)
    }

    /// The data that CPE passes to its template for `cell`.
    pub(super) fn template_data(&self, cell: usize) -> gotmpl::Value {
        let entry = |(index, axis): (usize, &Axis)| {
            let parts: Vec<_> = self.value(cell, index).split(';').collect();
            let value = if let [only] = parts[..] {
                only.to_value()
            } else {
                parts.to_value()
            };
            (axis.cpe_name.clone(), value)
        };
        self.0
            .iter()
            .enumerate()
            .map(entry)
            .collect::<BTreeMap<_, _>>()
            .into()
    }

    /// Describes `cell` for a message, as in ` (with threads=4)`.
    pub(super) fn describe(&self, cell: usize) -> String {
        let pair = |(index, axis): (usize, &Axis)| {
            format!("{}={}", axis.cpe_name, self.value(cell, index))
        };
        let pairs: Vec<_> = self.0.iter().enumerate().map(pair).collect();
        if pairs.is_empty() {
            String::new()
        } else {
            format!(" (with {})", pairs.join(", "))
        }
    }
}

/// `text` as an integer if that prints the same, and otherwise as a string.
pub(super) fn int_or_text(text: &str) -> Value {
    let number = text
        .parse::<i32>()
        .ok()
        .filter(|number| number.to_string() == text);
    number.map_or_else(|| text.into(), Value::from)
}

pub(super) fn identifier(text: &str) -> String {
    let name = text.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let is_usable =
        name.starts_with(|c: char| !c.is_ascii_digit()) && !RESERVED.contains(&name.as_str());
    if is_usable { name } else { format!("_{name}") }
}
