//! A query to a metrics provider, and its answer.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ProviderSpec, Reduce, Time};

/// A query to send.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Query {
    /// Distinguishes it from the other queries of the same object. Backends ignore it.
    pub id: String,
    /// The namespace of the provider's Secret.
    pub namespace: String,
    /// The provider to send it to.
    pub provider: Arc<ProviderSpec>,
    /// The query in the provider's language, with its arguments filled in.
    pub text: String,
    /// The window's start.
    pub from: Time,
    /// The window's end.
    pub to: Time,
    /// How the points of its single series are reduced to one value.
    pub reduce: Reduce,
}

/// A provider's final answer to a query. A failure that may be temporary is
/// [`Outcome::Unknown`](crate::Outcome::Unknown) or [`Outcome::Refused`](crate::Outcome::Refused)
/// instead, and is retried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    /// A finite number.
    Value(f64),
    /// Why there is no value: no series, several series, NaN, or a query that the provider rejects.
    NoData(String),
}
