//! Helpers for lines of text, such as `key: value`.

use regex::Regex;

use super::MetricSink;
use super::metric_kind::MetricKind;
use crate::quantity::parse_number;

pub(crate) fn groups<'a, const N: usize>(regex: &Regex, line: &'a str) -> Option<[&'a str; N]> {
    let found = regex.is_match(line).then(|| regex.captures(line))??;
    Some(std::array::from_fn(|index| {
        found.get(index + 1).map_or("", |group| group.as_str())
    }))
}

/// The sides of `key: value` or `key = value`.
pub(crate) fn key_value(line: &str) -> Option<(&str, &str)> {
    let mut separators = [": ", " = ", ":\t"].into_iter();
    let (key, value) = separators.find_map(|it| line.split_once(it))?;
    Some((key.trim(), value.trim()))
}

pub(crate) fn first_word(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default()
}

/// A line of `key: number`: the key, the metric's name, the number's unit, and its kind.
pub(crate) type Field = (&'static str, &'static str, &'static str, MetricKind);

/// Records the value of `line` if it is one of `all`, and returns the metric's name.
pub(crate) fn put_field<'a>(
    line: &str,
    all: &'a [Field],
    sink: &mut MetricSink,
) -> Option<&'a str> {
    let (key, value) = key_value(line)?;
    let (_, name, unit, kind) = all.iter().find(|field| field.0 == key)?;
    let number = first_word(value).split('/').next()?;
    sink.put(name, Some(parse_number(number, unit)?), kind.clone());
    Some(name)
}
