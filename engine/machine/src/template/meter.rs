//! Counts the work of rendering, so that no spec can hold the controller up.
//!
//! A unit is about the work of copying one value, or 128 bytes of text.

use std::cell::Cell;

use serde_json::Value;

const BYTES_PER_UNIT: u64 = 128;

pub(crate) struct Meter {
    spent: Cell<u64>,
    limit: u64,
}

impl Meter {
    pub(crate) fn for_template() -> Self {
        Self::new(1_000_000)
    }

    pub(super) fn new(limit: u64) -> Self {
        let spent = Cell::new(0);
        Self { spent, limit }
    }

    pub(crate) fn spent(&self) -> u64 {
        self.spent.get()
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.spent() > self.limit
    }

    pub(super) fn charge(&self, units: u64) -> Result<(), String> {
        self.spent.update(|spent| spent.saturating_add(units));
        match self.is_exhausted() {
            true => Err(format!(
                "rendering it takes more work than the limit of {} units; use fewer expressions, \
                 or smaller values in them",
                self.limit
            )),
            false => Ok(()),
        }
    }
}

/// The work of going through a value.
pub(crate) fn cost(value: &Value) -> u64 {
    1 + match value {
        Value::String(text) => cost_of_text(text),
        Value::Array(items) => items.iter().map(cost).sum(),
        Value::Object(fields) => cost_of_fields(fields),
        _ => 0,
    }
}

pub(crate) fn cost_of_fields<'a>(fields: impl IntoIterator<Item = (&'a String, &'a Value)>) -> u64 {
    let costs = fields.into_iter();
    costs.map(|(name, it)| cost_of_text(name) + cost(it)).sum()
}

fn cost_of_text(text: &str) -> u64 {
    text.len() as u64 / BYTES_PER_UNIT + text.matches("{{").count() as u64
}
