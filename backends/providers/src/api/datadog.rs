//! Datadog's "query timeseries points".

use benchfold_events::{Query, Reduce};
use regex::regex;
use serde_json::Value;

use super::FetchResult;
use crate::Credentials;
use crate::client::Endpoint;
use crate::client::reply::error_message;
use crate::error::{Result, no_data, rejected, unexpected};
use crate::series::{Series, items};

/// How often Datadog's agent measures. A point that covers more is made of several values.
const RAW_INTERVAL_SECONDS: f64 = 15.0;

pub(super) async fn fetch(query: &Query, credentials: &Credentials) -> FetchResult {
    let (api_key, app_key) = (credentials.get("apiKey").zip(credentials.get("appKey")))
        .ok_or_else(|| credentials.missing_keys("`apiKey` and `appKey`"))?;
    let endpoint = Endpoint::for_provider(&query.provider, None)?
        .header("dd-api-key", Some(api_key))?
        .header("dd-application-key", Some(app_key))?;
    // It takes whole seconds, so the window is rounded outwards.
    let to = query.to.timestamp() + i64::from(query.to.timestamp_subsec_nanos() > 0);
    let (from, to) = (query.from.timestamp().to_string(), to.to_string());
    let text = with_rollup(query);
    let fields = [("from", &*from), ("to", &to), ("query", &text)];
    let reply = endpoint.get("/api/v1/query", &fields).await?;

    if reply["status"] != "ok" {
        return Err(error_message(&reply).map_or(unexpected("has no status"), rejected));
    }
    let all = items(&reply["series"]).iter().map(|series| {
        let [metric, scope] = ["metric", "scope"].map(|key| series[key].as_str().unwrap_or(""));
        let points = items(&series["pointlist"]).iter().map(|point| &point[1]);
        check_interval(series, &text, query.reduce)?;
        let factor = factor(&series["unit"], &text)?;
        Ok(Series::new(format!("{metric}{{{scope}}}"), points).scaled(factor))
    });
    all.collect()
}

/// Datadog makes each point the mean of its interval, unless it is told otherwise. That would hide
/// the peak from a `max`.
fn with_rollup(query: &Query) -> String {
    let one_metric = regex!(r"^((avg|sum|min|max):\s*)?[\w.]+\s*\{[^{}]*\}(\s*by\s*\{[^{}]*\})?$");
    match (query.reduce, query.text.trim()) {
        (Reduce::Min | Reduce::Max | Reduce::Sum, text) if one_metric.is_match(text) => {
            format!("{text}.rollup({})", query.reduce)
        }
        (_, text) => text.to_owned(),
    }
}

/// Points that are interval means support only `mean` and `last`, unless the query sets a rollup.
fn check_interval(series: &Value, text: &str, reduce: Reduce) -> Result<()> {
    let rollup = regex!(r"\.(rollup|as_count|as_rate)\(|\b(p[\d.]+|count):[\w.]+\s*\{");
    let seconds = series["interval"].as_f64().unwrap_or_default();
    let is_exact = matches!(reduce, Reduce::Mean | Reduce::Last) || seconds <= RAW_INTERVAL_SECONDS;
    match is_exact || rollup.is_match(text) {
        true => Ok(()),
        false => Err(no_data(format!(
            "its points are means over {seconds} s, which hide the true {reduce}; say how to make \
             them with .rollup(max), .rollup(avg) or the like after each metric"
        ))),
    }
}

/// The factor that converts a series to base units. `units` is a unit and an optional "per" unit.
fn factor(units: &Value, text: &str) -> Result<f64> {
    let scaled_by_number = regex!(r"(^|\})[^{}]*([*/][\s(]*[\d.]|\b[\d.]+[\s)]*\*)");
    let [unit, per] = [&units[0], &units[1]].map(|unit| match unit["name"].as_str() {
        // Datadog counts shares in percent, and we in fractions.
        Some("percent") => 0.01,
        Some("percent_nano") => 1e-11,
        Some("fraction" | "apdex") => 1.0,
        _ => unit["scale_factor"].as_f64().unwrap_or(1.0),
    });
    // The number may convert the unit, and Datadog would not know.
    if unit != per && scaled_by_number.is_match(text) {
        let name = units[0]["name"].as_str().unwrap_or_default();
        return Err(no_data(format!(
            "the query scales a metric in the unit {name}, so its own unit is unknown; leave the \
             number out, as values are brought to base units anyway"
        )));
    }
    Ok(unit / per)
}
