//! What an unquoted scalar means to kubectl, which follows YAML 1.1 and then converts to JSON.

use serde_json::Value;

/// The null, boolean or number that `text` stands for, or `None` if it is a string.
pub(super) fn resolve(text: &str) -> Result<Option<Value>, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Some(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(false.into())
        }
        ".nan" | ".NaN" | ".NAN" | ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF"
        | "-.inf" | "-.Inf" | "-.INF" => {
            return Err(format!(
                "`{text}` is not a finite number; put it in quotes if it is text"
            ));
        }
        _ => parse_number(text),
    })
}

fn parse_number(text: &str) -> Option<Value> {
    // After a leading point, an underscore counts only between two digits.
    let is_digit = |c: char| c.is_ascii_digit();
    let is_misplaced = |(at, _): (usize, &str)| {
        !(text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
    };
    if text.starts_with('.') && text.match_indices('_').any(is_misplaced) {
        return None;
    }
    if !text.starts_with(|c| matches!(c, '0'..='9' | '+' | '-' | '.')) {
        return None;
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x', ..] => (16, &unsigned[2..]),
        [b'0', b'o', ..] => (8, &unsigned[2..]),
        [b'0', b'b', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let sign = if text.starts_with('-') { '-' } else { '+' };
    if let Ok(integer) = i64::from_str_radix(&format!("{sign}{digits}"), radix) {
        return Some(integer.into());
    }
    let decimal: f64 = text.parse().ok()?;
    // JSON written by Go has no `1.0`: a cluster gets the whole number.
    match decimal.to_string().parse::<i64>() {
        Ok(integer) => Some(integer.into()),
        Err(_) => decimal.is_finite().then(|| decimal.into()),
    }
}
