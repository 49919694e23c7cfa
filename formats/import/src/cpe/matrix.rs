//! A Benchmark's axes, as CPE's templates and Benchfold's see them.

use std::collections::BTreeMap;

use gotmpl::ToValue;
use itertools::Itertools;
use serde_json::{Value, json};

/// Words that a template expression cannot use as the name of an axis.
const RESERVED: &str =
    "and or not in is if else true false none True False None self loop benchfold";

pub(super) struct Axis {
    pub(super) cpe_name: String,
    /// The name in the Scenario: `cpe_name`, made into a valid identifier.
    pub(super) name: String,
    pub(super) is_configuration: bool,
    pub(super) shape: ValueShape,
    pub(super) values: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ValueShape {
    Scalars,
    /// Every value has a `;`.
    Lists,
    /// Only some values have a `;`. All of them stay text.
    Mixed,
}

/// Cells are numbered as CPE orders them: the first axis changes fastest.
pub(super) struct Matrix(pub(super) Vec<Axis>);

impl Axis {
    pub(super) fn new(name: &str, values: Vec<String>, is_configuration: bool) -> Self {
        // CPE names a job by its values, so it runs a repeated one once.
        let values = values.into_iter().unique().collect_vec();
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

    /// An expression for the axis's value as CPE writes it, to look it up in a table.
    pub(super) fn key_expression(&self) -> String {
        match self.shape {
            ValueShape::Lists => format!("{} | join(';')", self.name),
            _ if self.values.iter().all(|it| int_or_text(it).is_string()) => self.name.clone(),
            _ => format!("{} ~ ''", self.name),
        }
    }
}

impl Matrix {
    pub(super) fn cells(&self) -> usize {
        let sizes = self.0.iter().map(|axis| axis.values.len());
        sizes.fold(1, usize::saturating_mul)
    }

    pub(super) fn axis(&self, cpe_name: &str) -> Option<&Axis> {
        self.0.iter().find(|axis| axis.cpe_name == cpe_name)
    }

    /// How far apart two cells are that differ by one step on this axis.
    fn stride(&self, axis: usize) -> usize {
        self.0[..axis].iter().map(|it| it.values.len()).product()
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

    fn values(&self, cell: usize) -> impl Iterator<Item = (&String, &str)> {
        (0..self.0.len()).map(move |axis| (&self.0[axis].cpe_name, self.value(cell, axis)))
    }

    /// The data that CPE passes to its template for `cell`.
    pub(super) fn template_data(&self, cell: usize) -> gotmpl::Value {
        let entry = |(name, value): (&String, &str)| match value.contains(';') {
            true => (name.clone(), value.split(';').collect_vec().to_value()),
            false => (name.clone(), value.to_value()),
        };
        BTreeMap::from_iter(self.values(cell).map(entry)).into()
    }

    /// As in ` (with threads=4)`.
    pub(super) fn describe(&self, cell: usize) -> String {
        let mut pairs = self.values(cell).map(|(name, it)| format!("{name}={it}"));
        match self.0.is_empty() {
            true => String::new(),
            false => format!(" (with {})", pairs.join(", ")),
        }
    }
}

/// `text` as an integer if that prints the same, and otherwise as a string.
pub(super) fn int_or_text(text: &str) -> Value {
    match text.parse::<i32>() {
        Ok(number) if number.to_string() == text => number.into(),
        _ => text.into(),
    }
}

pub(super) fn identifier(text: &str) -> String {
    let name = text.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let is_usable =
        name.starts_with(|c: char| !c.is_ascii_digit()) && !RESERVED.split(' ').contains(&*name);
    if is_usable { name } else { format!("_{name}") }
}
