//! How the `{{ }}` expressions in a manifest use each name, and how text is kept from being one.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::Value;

const BRACES: &str = "{{ '{{' }}";

/// A template that renders to exactly `text`.
pub fn escape_template(text: &str) -> String {
    text.replace("{{", BRACES)
}

/// The text that [`escape_template`] was given.
pub fn unescape_template(template: &str) -> String {
    template.replace(BRACES, "{{")
}

/// The usage of each name, and of each path such as `size.rows`. It errs on the side of finding a
/// use: any word of an expression counts.
#[derive(Debug, Default)]
pub struct TemplateUsage(BTreeMap<String, NameUsage>);

/// How expressions use one name or path. For a map or a list, this is about the value as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NameUsage {
    /// It is written out as text.
    pub is_printed: bool,
    /// It is calculated with, compared or tested.
    pub is_computed: bool,
    /// It is the whole expression, so a list or a map is passed on unchanged.
    pub is_whole: bool,
}

impl TemplateUsage {
    /// Collects the usage in every string within `values`.
    pub fn of<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        let (mut uses, mut forwarded) = (Self::default(), Vec::new());
        for value in values {
            uses.add(value, &mut forwarded);
        }
        for (key, source) in forwarded {
            let is_computed = uses.get(key).is_some_and(|it| it.is_computed);
            uses.entry_mut(source).is_computed |= is_computed;
        }
        uses
    }

    /// The usage of `path`. `None` if no expression mentions it or a part of it.
    pub fn get(&self, path: &str) -> Option<NameUsage> {
        self.0.get(path).copied()
    }

    /// Whether no expression mentions any name.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A parameter `a: "{{ b }}"` passes `b` to whatever uses `a`; `forwarded` gets such pairs.
    fn add<'a>(&mut self, value: &'a Value, forwarded: &mut Vec<(&'a str, &'a str)>) {
        match value {
            Value::String(text) => {
                let expressions = text.split("{{").skip(1);
                let sources = expressions.filter_map(|rest| rest.split("}}").next());
                sources.for_each(|source| self.add_expression(source.trim()));
            }
            Value::Array(items) => items.iter().for_each(|it| self.add(it, forwarded)),
            Value::Object(fields) => {
                let parameters = fields.get("parameters").and_then(Value::as_object);
                forwarded.extend(parameters.into_iter().flatten().filter_map(|(key, value)| {
                    let source = value.as_str()?.strip_prefix("{{")?.strip_suffix("}}")?;
                    Some((key.as_str(), source.trim()))
                }));
                fields.values().for_each(|it| self.add(it, forwarded));
            }
            _ => {}
        }
    }

    fn add_expression(&mut self, source: &str) {
        // A name that stands alone may hold any character.
        let whole = self.entry_mut(source);
        (whole.is_printed, whole.is_whole) = (true, true);
        let code = source.split(['\'', '"']).step_by(2).join(" ");
        let (value, choice) = code.split_once(" if ").unwrap_or((&code, ""));
        let (condition, other) = choice.split_once(" else ").unwrap_or((choice, ""));
        for (part, is_condition) in [(value, false), (condition, true), (other, false)] {
            let words = || part.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '.'));
            let has = |wanted: &[&str]| words().any(|it| wanted.contains(&it));
            let is_computed = is_condition
                || part.contains(['+', '-', '*', '/', '%', '<', '>', '='])
                || has(&["int", "round", "not", "in", "is"]);
            // `a or b` tests `a`, and may give it.
            let chooses = has(&["and", "or"]);
            for word in words().filter(|it| !it.is_empty()) {
                let usage = self.entry_mut(word);
                usage.is_computed |= is_computed || chooses;
                usage.is_printed |= !is_computed || part.contains('~');
            }
        }
    }

    fn entry_mut(&mut self, path: &str) -> &mut NameUsage {
        if let Some((name, _)) = path.split_once('.') {
            self.0.entry(name.to_owned()).or_default();
        }
        self.0.entry(path.to_owned()).or_default()
    }
}
