//! Writes YAML for people to edit: identifying keys first, and short collections on one line.

use itertools::Itertools;
use serde_json::{Map, Value};

use super::node::depth;
use super::scalar;

/// Keys in the order that people write them. The others go alphabetically where `*` is.
const KEY_ORDER: &str = "apiVersion kind name namespace metadata type url image command args parameters \
    matrix values provider query reduce start host port from failure lowBound step metric better ideal \
    definition targetRef preset job_type containers * volumes spec template manifest resource results steps best";
const MAX_FLOW_WIDTH: usize = 90;

/// YAML that kubectl reads back as `value`.
pub fn to_pretty_yaml(value: &Value) -> String {
    block(value, 0).unwrap_or_else(|| flow(value) + "\n")
}

fn sorted_fields(fields: &Map<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    let position = |key: &str| KEY_ORDER.split(' ').position(|known| known == key);
    (fields.iter()).sorted_by_cached_key(|(key, _)| position(key).or(position("*")))
}

/// A collection in block style, with a line for each entry. `None` if it is empty or a scalar.
fn block(value: &Value, indent: usize) -> Option<String> {
    let padding = " ".repeat(indent);
    let lines: String = match value {
        Value::Object(fields) => sorted_fields(fields)
            .map(|(key, field)| (string_scalar(key, false), entry(field, indent + 2)))
            .map(|(key, field)| format!("{padding}{key}:{field}"))
            .collect(),
        Value::Array(items) => (items.iter().map(|item| entry(item, indent + 2)))
            .map(|item| format!("{padding}- {}", item.trim_start_matches(['\n', ' '])))
            .collect(),
        _ => String::new(),
    };
    Some(lines).filter(|lines| !lines.is_empty())
}

/// The text after a key's colon or an item's dash.
fn entry(value: &Value, indent: usize) -> String {
    if let Value::String(value) = value {
        return literal_block(value, indent)
            .unwrap_or_else(|| format!(" {}\n", string_scalar(value, false)));
    }
    let line = flow(value);
    let is_short = line.len() <= MAX_FLOW_WIDTH && depth(value) <= 2 && !line.contains("\\n");
    match (!is_short).then(|| block(value, indent)).flatten() {
        Some(lines) => format!("\n{lines}"),
        None => format!(" {line}\n"),
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(value) => string_scalar(value, true),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        Value::Object(fields) => {
            let pair = |(key, field): (&String, _)| {
                format!("{}: {}", string_scalar(key, true), flow(field))
            };
            format!("{{{}}}", sorted_fields(fields).map(pair).join(", "))
        }
        _ => value.to_string(),
    }
}

/// A multi-line string as a `|` block, if it needs no indentation or keep indicator.
fn literal_block(value: &str, indent: usize) -> Option<String> {
    let body = value.strip_suffix('\n').unwrap_or(value);
    let chomp = if body == value { "-" } else { "" };
    let fits = value.contains('\n')
        && body.starts_with(|c: char| !c.is_whitespace())
        && !body.ends_with(char::is_whitespace)
        && body.chars().all(|c| c == '\n' || is_printable(c));
    let line = |line: &str| match line {
        "" => "\n".to_owned(),
        _ => format!("{:indent$}{line}\n", ""),
    };
    let lines = body.split('\n').map(line);
    fits.then(|| format!(" |{chomp}\n{}", String::from_iter(lines)))
}

fn is_printable(c: char) -> bool {
    !c.is_control() && (c.is_ascii() || c.is_alphanumeric())
}

/// Quotes `value` unless every version of YAML reads it as a string.
fn string_scalar(value: &str, in_flow: bool) -> String {
    let is_plain_char =
        |c: char| c.is_ascii_alphanumeric() || "_./-=+$()@".contains(c) || c == ':' && !in_flow;
    let has_letter = value.contains(|c: char| c.is_ascii_alphabetic());
    let may_be_time = value.contains(':') && value.starts_with(|c: char| c.is_ascii_digit());
    let is_plain = value.chars().all(is_plain_char)
        && has_letter
        && !value.starts_with(['@', ':'])
        && !value.starts_with("---")
        && !value.ends_with(':')
        && !may_be_time
        && value.parse::<f64>().is_err()
        && scalar::resolve(value) == Ok(None);
    if is_plain {
        return value.to_owned();
    }
    if value.contains(['"', '\\']) && value.chars().all(is_printable) {
        return format!("'{}'", value.replace('\'', "''"));
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        _ if is_printable(c) => c.to_string(),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    format!("\"{}\"", value.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::read_document;

    #[test]
    fn any_text_reads_back_wherever_it_stands() {
        let pieces = [
            "", " ", "\n", "a", "y", "no", "~", "1", "e3", "0x", ".", "-", "--", ":", "#", "'",
            "\"", "\\", "{{", ",", "<<", "@", "\t", "\r", "é", "\u{9b}", "\u{202e}", "😀",
            "a\n b\n",
        ];
        for text in pieces
            .iter()
            .flat_map(|a| pieces.map(|b| format!("{a}{b}")))
        {
            let long = "x".repeat(MAX_FLOW_WIDTH);
            let value = json!({
                "flow": {&text: [text]},
                "block": [[text, long], {&text: text, "long": long, "none": {}}],
            });
            let yaml = to_pretty_yaml(&value);
            assert_eq!(read_document(yaml.as_bytes()).ok(), Some(value), "{yaml}");
        }
    }

    #[test]
    fn names_come_first_and_short_collections_take_one_line() {
        let value =
            json!({"steps": [{"args": ["-n", "y"], "name": "a", "script": "b\nc\n"}], "kind": "K"});
        let expected = "kind: K\nsteps:\n  - name: a\n    args: [-n, \"y\"]\n    script: |\n      b\n      c\n";
        assert_eq!(to_pretty_yaml(&value), expected);
    }
}
