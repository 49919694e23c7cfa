//! Ways to reduce several numbers to one, such as the mean or a percentile.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

/// How several numbers are reduced to one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, Display)]
#[strum(serialize_all = "lowercase")]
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
    #[strum(to_string = "p{0}")]
    Percentile(f64),
}

impl Reduce {
    /// Reduces `numbers`. `None` if there are none, or if one of them or the result is not finite.
    pub fn of(self, numbers: &[f64]) -> Option<f64> {
        let mut sorted = numbers.to_vec();
        sorted.sort_by(f64::total_cmp);
        let (least, greatest) = (*sorted.first()?, *sorted.last()?);
        let sum: f64 = numbers.iter().sum();
        let value = match self {
            Self::Mean => (sum / numbers.len() as f64).max(least).min(greatest),
            Self::Min => least,
            Self::Max => greatest,
            Self::Last => *numbers.last()?,
            Self::Sum => sum,
            Self::Percentile(percent) => {
                let rank = percent / 100.0 * (sorted.len() - 1) as f64;
                let below = sorted.get(rank.floor() as usize)?;
                let above = sorted.get(rank.ceil() as usize)?;
                below + (above - below) * rank.fract()
            }
        };
        (least.is_finite() && greatest.is_finite() && value.is_finite()).then_some(value)
    }
}

impl TryFrom<String> for Reduce {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let named = [Self::Mean, Self::Min, Self::Max, Self::Last, Self::Sum];
        if let Some(reduce) = named.into_iter().find(|it| it.to_string() == text) {
            return Ok(reduce);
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
