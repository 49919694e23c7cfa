//! An amount of a resource, as Kubernetes writes it. Here `500m` is a half, and no time.

use serde::Deserialize;
use serde_json::Value;

const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// In cores or bytes.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Quantity(f64);

impl Quantity {
    /// To Kubernetes, a limit of 0 is none.
    pub(crate) fn as_limit(self) -> Option<f64> {
        Some(self.0).filter(|it| *it > 0.0)
    }
}

impl TryFrom<Value> for Quantity {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
        let decimal = DECIMAL.iter().zip((-3..).map(|it| 1000_f64.powi(it)));
        let binary = BINARY.iter().zip((1..).map(|it| 1024_f64.powi(it)));
        let amount = decimal.chain(binary).find_map(|(suffix, factor)| {
            Some(text.strip_suffix(suffix)?.parse::<f64>().ok()? * factor)
        });
        let amount = amount.filter(|it| it.is_finite() && *it >= 0.0);
        (amount.map(Self)).ok_or(format!("`{text}` is no quantity, such as 2, 500m or 256Mi"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_suffix_of_kubernetes_is_read_and_no_other() {
        let read = |value: Value| Quantity::try_from(value).ok().map(|it| it.0);
        for (value, expected) in [
            (json!(2), 2.0),
            (json!(0.5), 0.5),
            (json!("500m"), 0.5),
            (json!("129e6"), 129e6),
            (json!("129M"), 129e6),
            (json!("1.5Gi"), 1_610_612_736.0),
            (json!("1E"), 1e18),
        ] {
            assert_eq!(read(value), Some(expected));
        }
        for text in ["", "1GB", "1K", "-1", "Mi", "inf", "nan", "1 Gi"] {
            assert_eq!(read(json!(text)), None, "{text}");
        }
    }
}
