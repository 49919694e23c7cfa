//! Numbers with a suffix, as used for bounds: `600`, `"0.5"`, `500m`, `2Gi`, `250ms` or `5%`.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use crate::Unit;

/// A finite number, and how it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantity {
    text: String,
    value: f64,
}

const DECIMAL: [(&str, i32); 14] = [
    ("ns", -9),
    ("us", -6),
    ("ms", -3),
    ("s", 0),
    ("%", -2),
    ("n", -9),
    ("u", -6),
    ("m", -3),
    ("k", 3),
    ("M", 6),
    ("G", 9),
    ("T", 12),
    ("P", 15),
    ("E", 18),
];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

impl Quantity {
    /// Its value in base units.
    pub fn value(&self) -> f64 {
        self.value
    }

    /// Reads one, for a field that keeps only its value.
    pub(crate) fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        Ok(Self::deserialize(deserializer)?.value)
    }

    /// Whether it is written with `%`.
    pub fn is_percentage(&self) -> bool {
        self.suffix() == "%"
    }

    fn suffix(&self) -> &str {
        let is_suffix = |c: char| c.is_alphabetic() || c == '%';
        &self.text[self.text.trim_end_matches(is_suffix).len()..]
    }

    /// The base unit that it is written with, if any.
    pub fn unit(&self) -> Unit {
        match self.suffix().ends_with('s') {
            true => Unit::seconds(),
            false => Unit::default(),
        }
    }

    /// Rejects a suffix that makes no sense in `unit`, or that is ambiguous: for a time, `2m` could
    /// be taken for minutes or millions. An empty unit means a count or a ratio here.
    pub fn check_unit(&self, unit: &Unit) -> Result<(), String> {
        let (fitting, advice) = match unit.0.as_str() {
            "s" => (
                "ns us ms s n u k",
                "is in seconds; write a time such as 2ms or 120s",
            ),
            "B" | "B/s" => (
                "k M G T P E Ki Mi Gi Ti Pi Ei",
                "counts bytes; write a size such as 500M or 2Gi",
            ),
            "1/s" => (
                "n u k M G T P E",
                "is a rate; write a number such as 0.5 or 2M",
            ),
            "" => (
                "% n u m k M G T P E Ki Mi Gi Ti Pi Ei",
                "has no unit; write a number such as 250, 2M or 5%",
            ),
            _ => (
                "n u m k M G T P E",
                "has a unit of its own; write a number such as 0.5 or 2M",
            ),
        };
        match self.suffix().is_empty() || fitting.split(' ').any(|it| it == self.suffix()) {
            true => Ok(()),
            false => Err(format!("`{self}` does not fit a metric that {advice}")),
        }
    }

    /// Formats `value` with this quantity's suffix, for a message. For `29ms`, 0.03 becomes `30ms`.
    pub fn format_like(&self, value: f64, unit: &Unit) -> String {
        let suffix = self.suffix();
        let one = parse_value(&format!("1{suffix}")).unwrap_or(1.0);
        let round = |value: f64, decimals: usize| {
            let scaled = value / one;
            format!("{scaled:.decimals$e}").parse().unwrap_or(scaled)
        };
        // If the two differ, keep enough digits to show it.
        let is_apart = round(value, 6) != round(self.value, 6);
        let number = round(value, if is_apart { 6 } else { 14 });
        match unit.0.as_str() {
            _ if unit.0.is_empty() || *unit == self.unit() => format!("{number}{suffix}"),
            _ if suffix.is_empty() => format!("{number} {unit}"),
            "s" | "B" | "B/s" => format!("{number}{suffix}{unit}"),
            _ => format!("{number}{suffix} {unit}"),
        }
    }
}

/// The scale goes into the exponent, since 700 times 0.001 is not 0.7.
fn parse_value(text: &str) -> Option<f64> {
    let parse = |number: &str| number.parse::<f64>().ok();
    let binary = |(suffix, power): (&&str, u32)| {
        Some(parse(text.strip_suffix(suffix)?)? * (1_u64 << (10 * power)) as f64)
    };
    let decimal = |(suffix, power): &(&str, i32)| {
        let number = text.strip_suffix(suffix)?.trim_end();
        parse(&format!("{number}e{power}"))
    };
    parse(text)
        .or_else(|| BINARY.iter().zip(1..).find_map(binary))
        .or_else(|| DECIMAL.iter().find_map(decimal))
        .filter(|value| value.is_finite())
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let value = parse_value(text).ok_or_else(|| {
            format!("`{text}` is not a quantity; write one such as 600, 0.5, 250ms, 2Gi or 5%")
        })?;
        let text = text.to_owned();
        Ok(Self { text, value })
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(de::Error::custom)
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    /// Kubernetes has no type for "any number, or text".
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Value::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suffix_must_suit_the_unit() {
        for (unit, fitting, unfit) in [
            ("s", "2 2ms 30us 1e3", "2m 5Gi 5G 1%"),
            ("B/s", "512 1.5G 2Gi", "512m 3ms 1%"),
            ("1/s", "0.5 100k", "2m 2s 1Ki"),
            ("", "1% 500m 4Ki", "250ms"),
            ("cores", "500m", "5Gi 1s"),
        ] {
            let unit = Unit(unit.to_owned());
            let fits = |it: &str| it.parse::<Quantity>().unwrap().check_unit(&unit).is_ok();
            assert!(
                fitting.split(' ').all(fits) && !unfit.split(' ').any(fits),
                "{unit}"
            );
        }
    }

    #[test]
    fn a_value_is_expressed_as_its_bound_is() {
        for (bound, value, unit, expected) in [
            ("29ms", 0.03, "s", "30ms"),
            ("29ms", 0.029_000_000_1, "s", "29.0000001ms"),
            ("0.02", 0.031_234_567_89, "s", "0.03123457 s"),
            ("2Gi", 2_684_354_560.0, "B", "2.5GiB"),
            ("100k", 95_000.0, "1/s", "95k 1/s"),
            ("1%", 0.025, "", "2.5%"),
        ] {
            let bound: Quantity = bound.parse().unwrap();
            assert_eq!(bound.format_like(value, &Unit(unit.to_owned())), expected);
        }
    }

    #[test]
    fn quantities_are_exact() {
        for (text, value) in [
            ("700m", 0.7),
            ("1.1us", 1.1e-6),
            ("5%", 0.05),
            ("2Gi", 2_147_483_648.0),
            ("50M", 5e7),
            ("1e3", 1000.0),
            ("-3", -3.0),
        ] {
            assert_eq!(text.parse::<Quantity>().unwrap().value(), value, "{text}");
        }
        for text in ["", "NaN", "inf", "1GB", "m", "1,5"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }
}
