//! A query to a metrics provider, and its answer.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ProviderSpec, Reduce, Time};

/// A query to send.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Query {
    /// Tells it from the asker's other queries. Backends ignore it.
    pub id: String,
    /// The namespace of the provider's Secret.
    pub namespace: String,
    /// Where it goes.
    pub provider: Arc<ProviderSpec>,
    /// In the provider's language, with its arguments in place.
    pub text: String,
    /// The window's start.
    pub from: Time,
    /// The window's end.
    pub to: Time,
    /// How the points of its one series make a value.
    pub reduce: Reduce,
}

/// A provider's last word on a query. What may get better is [`Outcome::Unknown`](crate::Outcome::Unknown)
/// or [`Outcome::Refused`](crate::Outcome::Refused) instead, and is asked again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    /// A finite number.
    Value(f64),
    /// Why there is none: no series, several, NaN, or a query that the provider calls wrong.
    NoData(String),
}
