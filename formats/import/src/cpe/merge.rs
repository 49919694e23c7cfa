//! Finds one Benchfold template that gives each cell what CPE rendered for it.
//!
//! What the cells share is written once. A value gets the expressions of the skeleton (see
//! `render`) if they give the right result in every cell. Whatever else differs is looked up in a
//! table by the axes.

use std::iter::{once, zip};

use benchfold_events::escape_template;
use benchfold_machine::is_pod_template;
use itertools::Itertools;
use serde_json::value::Index;
use serde_json::{Map, Value};

use super::matrix::{Matrix, identifier, int_or_text};
use super::render::{MARKER, Rendered};

/// One field of one cell: its value in what CPE rendered, and in the skeleton.
type Pair<'a> = (&'a Value, &'a Value);

/// What Benchfold's templates do with a number that fills a whole field.
#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    /// The fields of a pod template have types, so a number becomes text where text is expected.
    BecomeText,
    Stay,
}

pub(super) struct Merger<'a> {
    matrix: &'a Matrix,
    rendered: &'a Rendered,
    /// The lookup tables so far, which become the Scenario's parameters.
    pub(super) tables: Map<String, Value>,
}

impl<'a> Merger<'a> {
    pub(super) fn new(matrix: &'a Matrix, rendered: &'a Rendered) -> Self {
        Self {
            matrix,
            rendered,
            tables: Map::new(),
        }
    }

    /// The template for the specs' part at the JSON `pointer`. A table for it is named `name`.
    pub(super) fn at(&mut self, pointer: &str, name: &str) -> Value {
        let part = |whole: &'a Value| whole.pointer(pointer).unwrap_or(&Value::Null);
        let cells = self.rendered.cells.iter();
        let pairs = cells.map(|cell| (part(&cell.spec), part(&cell.skeleton)));
        self.merge(&pairs.collect_vec(), name, Numbers::Stay)
    }

    fn merge(&mut self, pairs: &[Pair], name: &str, numbers: Numbers) -> Value {
        let first = pairs[0].0;
        let all =
            |predicate: &dyn Fn(&Value) -> bool| pairs.iter().all(|(value, _)| predicate(value));
        match first {
            Value::Object(fields)
                if all(&|it| it.as_object().is_some_and(|it| it.keys().eq(fields.keys()))) =>
            {
                let field = |key: &String| {
                    let numbers = match key.as_str() {
                        // A quantity may be a number or text.
                        "resources" => Numbers::Stay,
                        _ if is_pod_template(fields) => Numbers::BecomeText,
                        _ => numbers,
                    };
                    (key.clone(), self.merge(&below(pairs, key), key, numbers))
                };
                fields.keys().map(field).collect()
            }
            Value::Array(items)
                if all(&|it| it.as_array().is_some_and(|it| it.len() == items.len())) =>
            {
                let item = |index: usize| self.merge(&below(pairs, index), name, numbers);
                (0..items.len()).map(item).collect()
            }
            _ => match self.merge_by_skeleton(pairs, numbers) {
                Some(text) => text.into(),
                None if !all(&|it| it == first) => self.merge_by_table(pairs, name).into(),
                None if let Some(text) = first.as_str() => escape_template(text).into(),
                None => first.clone(),
            },
        }
    }

    fn merge_by_skeleton(&self, pairs: &[Pair], numbers: Numbers) -> Option<String> {
        let pieces: Vec<_> = pairs[0].1.as_str()?.split(MARKER).collect();
        let placeholders = &self.rendered.placeholders;
        let printed = self.rendered.cells.iter().map(|cell| {
            let value = |number: usize| cell.placeholder_values.get(number)?.clone();
            fill(&pieces, str::to_owned, value)
        });
        let printed: Vec<_> = printed.collect::<Option<_>>()?;
        let gives =
            |read: fn(&str) -> Value| zip(&printed, pairs).all(|(text, it)| read(text) == *it.0);
        let template = |suffix| {
            fill(&pieces, escape_template, |number| {
                let expression = &placeholders.get(number)?.expression;
                Some(format!("{{{{ {expression}{suffix} }}}}"))
            })
        };
        let is_lone_value = match pieces[..] {
            ["", number, ""] => placeholders.get(number.parse::<usize>().ok()?)?.is_value,
            // A brace before a placeholder would be read as a part of its `{{`.
            [ref before @ .., _] if before.iter().any(|it| it.ends_with('{')) => return None,
            _ => false,
        };
        match (is_lone_value, gives(|text| text.into())) {
            (true, _) if gives(int_or_text) => template(""),
            (true, true) if numbers == Numbers::Stay => template(" ~ ''"),
            (_, true) => template(""),
            (_, false) => None,
        }
    }

    fn merge_by_table(&mut self, pairs: &[Pair], name: &str) -> String {
        let matrix = self.matrix;
        let matters = |axis: &usize| {
            (0..pairs.len())
                .any(|cell| pairs[cell].0 != pairs[matrix.with_first_value(cell, *axis)].0)
        };
        let axes: Vec<_> = (0..matrix.0.len()).filter(matters).collect();
        let mut table = Value::Null;
        for (cell, (value, _)) in pairs.iter().enumerate() {
            let keys = axes.iter().map(|axis| matrix.value(cell, *axis));
            *keys.fold(&mut table, |table, key| &mut table[key]) = (*value).clone();
        }
        let is_free = |name: &String| {
            self.tables.get(name).is_none_or(|other| *other == table)
                && matrix.0.iter().all(|axis| axis.name != *name)
        };
        let prefix = format!("{:.40}_table", identifier(name));
        let numbered = (2..).map(|number| format!("{prefix}_{number}"));
        let name = once(prefix.clone()).chain(numbered).find(is_free);
        let name = name.unwrap_or_default();
        let key = |axis: &usize| format!("[{}]", matrix.0[*axis].key_expression());
        let expression = format!("{{{{ {name}{} }}}}", axes.iter().map(key).join(""));
        self.tables.insert(name, table);
        expression
    }
}

fn below<'a>(pairs: &[Pair<'a>], index: impl Index) -> Vec<Pair<'a>> {
    Vec::from_iter(pairs.iter().map(|it| (&it.0[&index], &it.1[&index])))
}

/// Joins `pieces`, in which literal text alternates with the numbers of placeholders.
fn fill(
    pieces: &[&str],
    text: fn(&str) -> String,
    placeholder: impl Fn(usize) -> Option<String>,
) -> Option<String> {
    let piece = |(index, piece): (usize, &&str)| match index % 2 {
        0 => Some(text(piece)),
        _ => placeholder(piece.parse().ok()?),
    };
    pieces.iter().enumerate().map(piece).collect()
}
