//! Dynatrace's Metrics API, version 2.

use benchfold_events::Query;
use serde_json::Value;

use super::FetchResult;
use crate::Credentials;
use crate::client::Endpoint;
use crate::error::{ProviderError, partial, rejected, unexpected, warned};
use crate::series::{Series, fields, items, labels, strings};

/// Fields with the query's size as a fraction of Dynatrace's limit. Above 1, data is missing.
const RATIOS: [&str; 2] = ["dataPointCountRatio", "dimensionCountRatio"];

pub(super) async fn fetch(query: &Query, credentials: &Credentials) -> FetchResult {
    let token = (credentials.get("token")).ok_or_else(|| credentials.missing_keys("`token`"))?;
    let endpoint = Endpoint::for_provider(&query.provider, Some(format!("Api-Token {token}")))?;
    let [from, to] = [query.from, query.to].map(|time| time.timestamp_millis().to_string());
    let selector = query.text.as_str();
    let selection = [("metricSelector", selector), ("from", &from), ("to", &to)];
    let reply = match endpoint.get("/api/v2/metrics/query", &selection).await {
        // An unknown metric has the same status code as a wrong URL.
        Err(ProviderError::Refused(message))
            if message.starts_with("404") && message.contains("metric key") =>
        {
            return Err(rejected(&message));
        }
        reply => reply?,
    };

    let metrics = (reply["result"].as_array()).ok_or_else(|| unexpected("has no result"))?;
    // The reply warns of a filter on an unknown dimension, for example, but also of old syntax.
    let mut warnings = (metrics.iter().chain([&reply])).flat_map(|it| strings(&it["warnings"]));
    if let Some(warning) = warnings.find(|it| !it.contains("deprecated")) {
        return Err(warned(warning));
    }
    let is_truncated = |metric: &Value| RATIOS.iter().any(|it| metric[it].as_f64() > Some(1.0));
    if metrics.iter().any(is_truncated) || reply["nextPageKey"].is_string() {
        return Err(partial("the query reads more than Dynatrace allows"));
    }
    let all = metrics.iter().flat_map(|metric| {
        let name = metric["metricId"].as_str().unwrap_or_default();
        items(&metric["data"]).iter().map(move |series| {
            let labels = labels(fields(&series["dimensionMap"]));
            Series::new(format!("{name}{labels}"), items(&series["values"]))
        })
    });
    Ok(all.collect())
}
