//! Prometheus's range queries.

use benchfold_events::{Query, Span};

use super::FetchResult;
use crate::Credentials;
use crate::client::Endpoint;
use crate::error::{no_data, partial, unexpected, warned};
use crate::series::{Series, fields, items, labels, strings};

/// Prometheus refuses more than 11,000.
const MAX_POINTS: u64 = 1000;

pub(super) async fn fetch(query: &Query, credentials: &Credentials) -> FetchResult {
    let authorization = credentials.authorization("`token`, or `username` and `password`")?;
    let endpoint = Endpoint::for_provider(&query.provider, authorization)?;

    // Steps are counted back from the window's end, so the end is a point. The start is left out,
    // as its value was scraped before the window.
    let length_ms = Span::between(query.from, query.to).as_millis().max(1);
    let step_seconds = length_ms.div_ceil(MAX_POINTS * 1000);
    let steps = (length_ms - 1) / (step_seconds * 1000);
    let first = Span::seconds(steps * step_seconds).before(query.to);
    let [start, end] = [first, query.to].map(|time| time.format("%FT%T%.3fZ").to_string());
    let step = step_seconds.to_string();
    let form = [
        ("query", query.text.as_str()),
        ("start", &start),
        ("end", &end),
        ("step", &step),
        // Thanos and VictoriaMetrics would otherwise answer from the stores that are up.
        ("partial_response", "false"),
        ("deny_partial_response", "1"),
    ];
    let reply = endpoint.post_form("/api/v1/query_range", &form).await?;

    if reply["data"]["resultType"] != "matrix" {
        return Err(unexpected("holds no matrix"));
    }
    if reply["isPartial"] == true {
        return Err(partial("some of the provider's stores are away"));
    }
    // Older versions put harmless hints among the warnings.
    if let Some(warning) = strings(&reply["warnings"]).find(|it| !it.starts_with("PromQL info:")) {
        return Err(warned(warning));
    }
    let all = items(&reply["data"]["result"]).iter().map(|series| {
        if !series["histograms"].is_null() {
            let advice = "the series holds histograms; use a function such as histogram_quantile";
            return Err(no_data(advice));
        }
        let name = series["metric"]["__name__"].as_str().unwrap_or_default();
        let labels = labels(fields(&series["metric"]).filter(|(key, _)| *key != "__name__"));
        let points = items(&series["values"]).iter().map(|point| &point[1]);
        Ok(Series::new(format!("{name}{labels}"), points))
    });
    all.collect()
}
