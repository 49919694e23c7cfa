//! Evaluates what stands between `{{` and `}}`.
//!
//! Anyone who may create a Scenario has these run inside the controller, so nothing here may take
//! unbounded time or memory: the filters are few, and `*` cannot repeat text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use benchfold_events::FieldError;
use itertools::Itertools;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, filters};
use serde_json::Value;

use super::{MAX_BYTES, Meter, cost};

const MAX_EXPRESSION_LENGTH: usize = 256;
/// The units of work that compiling a short expression takes.
const COMPILE_COST: u64 = 10;

pub(crate) type Variables = BTreeMap<String, Value>;

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::empty();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("default", filters::default);
    environment.add_filter("int", filters::int);
    environment.add_filter("round", filters::round);
    environment.add_filter("length", filters::length);
    environment.add_filter("lower", filters::lower);
    environment.add_filter("upper", filters::upper);
    environment.add_filter("join", join);
    environment
});

fn join(items: Vec<minijinja::Value>, separator: Option<&str>) -> Result<String, Error> {
    let separator = separator.unwrap_or_default();
    if items.len().saturating_mul(separator.len()) > MAX_BYTES {
        let cause = "the joined text is too long";
        return Err(Error::new(ErrorKind::InvalidOperation, cause));
    }
    let text = |item| as_text(&serde_json::to_value(item).unwrap_or_default());
    Ok(items.iter().map(text).join(separator))
}

/// A value as it reads inside text. Lists and maps are JSON.
pub fn as_text(value: &Value) -> String {
    match (value, as_integer(value)) {
        (Value::String(text), _) => text.clone(),
        (_, Some(integer)) => integer.to_string(),
        _ => value.to_string(),
    }
}

/// The API server stores 4.0 as 4, so both must mean the same.
pub(super) fn as_integer(value: &Value) -> Option<i64> {
    let whole = value
        .as_f64()
        .filter(|it| it.fract() == 0.0 && it.abs() < 9e15);
    value.as_i64().or(whole.map(|number| number as i64))
}

/// Splits `text`, which follows a `{{`, at the matching `}}`.
pub(super) fn split_at_end(text: &str) -> Option<(&str, &str)> {
    let (mut quote, mut escaped, mut depth) = (None, false, 0_usize);
    for (at, c) in text.char_indices() {
        match (quote, c) {
            _ if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if open == c => quote = None,
            (None, '\'' | '"') => quote = Some(c),
            (None, '{') => depth += 1,
            (None, '}') if depth > 0 => depth -= 1,
            (None, '}') if text[at..].starts_with("}}") => {
                return Some((text[..at].trim(), &text[at + 2..]));
            }
            _ => {}
        }
    }
    None
}

pub(super) fn evaluate(source: &str, names: &Variables, meter: &Meter) -> Result<Value, String> {
    let is_path = source.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && source
            .chars()
            .all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.'));
    let by_path = || {
        let mut parts = source.split('.');
        let first = names.get(parts.next()?).filter(|_| is_path)?;
        parts.try_fold(first, |value, part| value.get(part))
    };
    // A parameter's name may hold hyphens or dots, which an expression would read otherwise.
    let value = match names.get(source).or_else(by_path) {
        Some(value) => value.clone(),
        // `n-1` and `true` only look like paths.
        None => compute(source, names, meter).map_err(|cause| {
            let unknown = (is_path && !meter.is_exhausted()).then(|| look_up(source, names));
            unknown.and_then(Result::err).unwrap_or(cause)
        })?,
    };
    meter.charge(cost(&value)).map(|()| value)
}

fn look_up<'a>(path: &str, names: &'a Variables) -> Result<&'a Value, String> {
    let mut parts = path.split('.');
    let first = parts.next().unwrap_or_default();
    let unknown = || FieldError::unknown("name", first, names.keys().map(String::as_str));
    parts.try_fold(names.get(first).ok_or_else(unknown)?, |value, part| {
        let known = value.as_object().into_iter().flatten().map(|it| &**it.0);
        let unknown = || format!("in `{path}`: {}", FieldError::unknown("name", part, known));
        value.get(part).ok_or_else(unknown)
    })
}

fn compute(source: &str, names: &Variables, meter: &Meter) -> Result<Value, String> {
    if source.len() > MAX_EXPRESSION_LENGTH {
        return Err(format!(
            "an expression is longer than the limit of {MAX_EXPRESSION_LENGTH} characters"
        ));
    }
    let failed = |error: Error| {
        let detail = error
            .detail()
            .map_or_else(|| error.kind().to_string(), str::to_owned);
        format!("`{{{{ {source} }}}}` cannot be worked out: {detail}")
    };
    // The compiler folds constants, so this comes before it.
    if multiplies(source) && !is_arithmetic(source) {
        return Err(only_numbers(source));
    }
    let hint = "; for the braces themselves, write {{ '{{' }}";
    let expression = ENVIRONMENT.compile_expression(source);
    let expression = expression.map_err(|error| failed(error) + hint)?;
    let used: BTreeSet<String> = expression.undeclared_variables(false).into_iter().collect();
    let used = used.iter().map(|name| Ok((name, look_up(name, names)?)));
    let used = used.collect::<Result<BTreeMap<_, _>, String>>()?;
    // Each few characters can be an operation on all that it uses.
    let operands: u64 = used.values().map(|it| cost(it)).sum();
    meter.charge((COMPILE_COST + operands) * (1 + source.len() as u64 / 16))?;
    let is_number = |path: &String| look_up(path, names).is_ok_and(Value::is_number);
    if multiplies(source) && !expression.undeclared_variables(true).iter().all(is_number) {
        return Err(only_numbers(source));
    }
    let value = expression.eval(Serde(&used)).map_err(failed)?;
    match serde_json::to_value(&value) {
        Ok(value) if !value.is_null() => Ok(value),
        _ => Err(format!("`{{{{ {source} }}}}` has no value")),
    }
}

/// Whether there may be a `*` outside quotes.
fn multiplies(source: &str) -> bool {
    let plain_literal = |quote: char| {
        let text = source
            .strip_prefix(quote)
            .and_then(|rest| rest.strip_suffix(quote));
        text.is_some_and(|text| !text.contains(quote))
    };
    source.contains('*') && !plain_literal('\'') && !plain_literal('"')
}

/// Whether the expression can make nothing but numbers out of numbers.
fn is_arithmetic(source: &str) -> bool {
    let numeric_filter = |it: &str| it.starts_with("int") || it.starts_with("round");
    !source.contains(['\'', '"', '[', '{', '~', ','])
        && source
            .split('|')
            .skip(1)
            .map(str::trim_start)
            .all(numeric_filter)
}

fn only_numbers(source: &str) -> String {
    format!("`{{{{ {source} }}}}` uses `*`, so it may hold only numbers")
}
