//! Ways to reduce several numbers to one, such as the mean or a percentile.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How several numbers are reduced to one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum Reduce {
    /// Their mean.
    #[default]
    Mean,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// The last.
    Last,
    /// Their sum.
    Sum,
    /// This percentile, interpolated linearly.
    Percentile(f64),
}

impl Reduce {
    const NAMED: [(&str, Self); 5] = [
        ("mean", Self::Mean),
        ("min", Self::Min),
        ("max", Self::Max),
        ("last", Self::Last),
        ("sum", Self::Sum),
    ];

    /// Reduces `numbers`. `None` if there are none, or if one of them or the result is not finite.
    pub fn of(self, numbers: &[f64]) -> Option<f64> {
        let mut sorted = numbers.to_vec();
        sorted.sort_by(f64::total_cmp);
        let (least, greatest, sum) = (
            *sorted.first()?,
            *sorted.last()?,
            numbers.iter().sum::<f64>(),
        );
        let value = match self {
            Self::Mean => (sum / numbers.len() as f64).max(least).min(greatest),
            Self::Min => least,
            Self::Max => greatest,
            Self::Last => *numbers.last()?,
            Self::Sum => sum,
            Self::Percentile(percent) => {
                let rank = percent / 100.0 * (sorted.len() - 1) as f64;
                let (below, above) = (
                    sorted.get(rank.floor() as usize)?,
                    sorted.get(rank.ceil() as usize)?,
                );
                below + (above - below) * rank.fract()
            }
        };
        [least, greatest, value]
            .iter()
            .all(|number| number.is_finite())
            .then_some(value)
    }
}

impl TryFrom<String> for Reduce {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if let Some((_, reduce)) = Self::NAMED.iter().find(|(name, _)| *name == text) {
            return Ok(*reduce);
        }
        match text.strip_prefix('p').map(str::parse) {
            Some(Ok(percent @ 0.0..=100.0)) => Ok(Self::Percentile(percent)),
            _ => Err(format!(
                "`{text}` is no way to reduce; use mean, min, max, last, sum or a percentile such as p99.9"
            )),
        }
    }
}

impl From<Reduce> for String {
    fn from(reduce: Reduce) -> Self {
        reduce.to_string()
    }
}

impl fmt::Display for Reduce {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percentile(percent) => write!(f, "p{percent}"),
            named => f.write_str(
                Self::NAMED
                    .iter()
                    .find(|(_, reduce)| reduce == named)
                    .map_or("", |(name, _)| name),
            ),
        }
    }
}
