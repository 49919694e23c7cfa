//! One module for each API: how to send a query, and how to read the series in the reply.

mod datadog;
mod dql;
mod dynatrace;
mod elasticsearch;
mod prometheus;

use benchfold_events::{ProviderApi, Query};

use crate::Credentials;
use crate::error::Result;
use crate::series::Series;

type FetchResult = Result<Vec<Series>>;

pub(crate) async fn fetch(query: &Query, credentials: &Credentials) -> FetchResult {
    match query.provider.api {
        ProviderApi::Prometheus => prometheus::fetch(query, credentials).await,
        ProviderApi::Datadog => datadog::fetch(query, credentials).await,
        ProviderApi::Dynatrace => dynatrace::fetch(query, credentials).await,
        ProviderApi::Dql => dql::fetch(query, credentials).await,
        ProviderApi::Elasticsearch => elasticsearch::fetch(query, credentials).await,
    }
}
