//! Lengths of time, written as in `1h30m`.

use std::borrow::Cow;
use std::fmt;
use std::ops::Add;
use std::str::FromStr;

use chrono::TimeDelta;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Time;

/// A length of time, to the millisecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(u64);

const UNITS: [(&str, u64); 5] = [
    ("d", 86_400_000),
    ("h", 3_600_000),
    ("m", 60_000),
    ("s", 1000),
    ("ms", 1),
];
const MAX_SPAN: Span = Span::seconds(3650 * 86_400);

impl Span {
    /// A span of `millis` milliseconds.
    pub const fn millis(millis: u64) -> Self {
        Self(millis)
    }

    /// A span of `seconds` seconds.
    pub const fn seconds(seconds: u64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    /// From `start` to `end`; zero if `end` comes first.
    pub fn between(start: Time, end: Time) -> Self {
        Self(u64::try_from((end - start).num_milliseconds()).unwrap_or(0))
    }

    /// The instant that is this long before `time`.
    pub fn before(self, time: Time) -> Time {
        self.to_delta()
            .and_then(|delta| time.checked_sub_signed(delta))
            .unwrap_or(Time::MIN_UTC)
    }

    fn to_delta(self) -> Option<TimeDelta> {
        TimeDelta::try_milliseconds(self.0.try_into().ok()?)
    }

    /// Its milliseconds.
    pub const fn as_millis(self) -> u64 {
        self.0
    }
}

/// Saturates: a time from a recording can be anything.
impl Add<Span> for Time {
    type Output = Time;

    fn add(self, span: Span) -> Time {
        span.to_delta()
            .and_then(|delta| self.checked_add_signed(delta))
            .unwrap_or(Time::MAX_UTC)
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bad = || format!("`{text}` is not a duration; write one such as 90s, 10m or 1h30m");
        let is_number = |c: char| c.is_ascii_digit() || c == '.';
        let (mut rest, mut millis) = (text, 0.0);
        loop {
            let (number, tail) = rest.split_at(rest.find(|c| !is_number(c)).ok_or_else(bad)?);
            let (unit, tail) = tail.split_at(tail.find(is_number).unwrap_or(tail.len()));
            let (_, scale) = UNITS.iter().find(|it| it.0 == unit).ok_or_else(bad)?;
            millis += number.parse::<f64>().map_err(|_| bad())? * *scale as f64;
            rest = tail;
            if rest.is_empty() {
                break;
            }
        }
        let span = Self(millis.round() as u64);
        if span > MAX_SPAN {
            return Err(format!("`{text}` is longer than the limit of {MAX_SPAN}"));
        }
        Ok(span)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0s");
        }
        let mut rest = self.0;
        for (unit, scale) in UNITS {
            if rest >= scale {
                write!(f, "{}{unit}", rest / scale)?;
                rest %= scale;
            }
        }
        Ok(())
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;
        impl de::Visitor<'_> for Text {
            type Value = Span;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a duration with its unit, such as 90s or 10m")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Span, E> {
                text.parse().map_err(E::custom)
            }
        }
        deserializer.deserialize_str(Text)
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": r"^([0-9]+(\.[0-9]+)?(d|h|m|s|ms))+$"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_and_written_in_their_shortest_form() {
        for (text, millis, written) in [
            ("90s", 90_000, "1m30s"),
            ("1.5h", 5_400_000, "1h30m"),
            ("1m500ms", 60_500, "1m500ms"),
            ("0s", 0, "0s"),
        ] {
            let span: Span = text.parse().unwrap();
            assert_eq!(
                (span.as_millis(), span.to_string().as_str()),
                (millis, written)
            );
        }
    }

    #[test]
    fn what_is_not_a_duration_is_refused() {
        for text in [
            "",
            "10",
            "s",
            "-1s",
            "1 m",
            "1.2.3s",
            "1w",
            "1m3",
            "99999999999999999999d",
        ] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
