//! Dynatrace's query language, through the Grail query API.

use std::time::Duration;

use benchfold_events::Query;
use serde_json::{Value, json};

use super::FetchResult;
use crate::Credentials;
use crate::client::Endpoint;
use crate::error::{ProviderError, Result, partial, refused, unavailable, unexpected, warned};
use crate::series::{Series, fields, items, labels};

const API: &str = "/platform/storage/query/v1";
/// How long the server may hold a request before it says that the query still runs.
const LONG_POLL_MS: u32 = 10_000;
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// What `timeseries` adds to each record.
const TIME_FIELDS: [&str; 2] = ["timeframe", "interval"];
/// DQL's unit of durations, in seconds.
const NANOSECOND: f64 = 1e-9;

pub(super) async fn fetch(query: &Query, credentials: &Credentials) -> FetchResult {
    let token = match credentials.get("token") {
        Some(token) => token.to_owned(),
        None => fetch_oauth_token(query, credentials).await?,
    };
    // The caller cannot redact a token that was fetched here.
    let redact = |text: &str| credentials.with_token(&token).redact(text);
    let result = run(query, &token).await;
    let mut all = result.map_err(|it| it.map_message(redact))?;
    for series in &mut all {
        series.label = redact(&series.label);
    }
    Ok(all)
}

/// OAuth's client credentials grant.
async fn fetch_oauth_token(query: &Query, credentials: &Credentials) -> Result<String> {
    let values = ["clientId", "clientSecret", "tokenUrl"].map(|key| credentials.get(key));
    let [Some(id), Some(secret), Some(url)] = values else {
        let keys = "`token`, or `clientId`, `clientSecret` and `tokenUrl`";
        return Err(credentials.missing_keys(keys));
    };
    let form = [
        ("grant_type", "client_credentials"),
        ("client_id", id),
        ("client_secret", secret),
    ];
    let endpoint = Endpoint::new(url, query.provider.ca_bundle.as_deref());
    let no_token = |message: &str| refused(format!("`tokenUrl` gives no token: {message}"));
    match endpoint.post_form("", &form).await {
        Ok(reply) => (reply["access_token"].as_str().filter(|it| !it.is_empty()))
            .map(str::to_owned)
            .ok_or_else(|| no_token("its reply has none")),
        Err(ProviderError::NoData(cause) | ProviderError::Refused(cause)) => Err(no_token(&cause)),
        Err(transient) => Err(transient),
    }
}

async fn run(query: &Query, token: &str) -> FetchResult {
    let endpoint = Endpoint::for_provider(&query.provider, Some(format!("Bearer {token}")))?;
    let [start, end] = [query.from, query.to].map(|time| time.format("%FT%T%.3fZ").to_string());
    let body = json!({
        "query": query.text,
        "defaultTimeframeStart": start,
        "defaultTimeframeEnd": end,
        "timezone": "UTC",
        "includeTypes": true,
        "requestTimeoutMilliseconds": LONG_POLL_MS,
    });
    let (execute, poll) = (format!("{API}/query:execute"), format!("{API}/query:poll"));
    let mut reply = endpoint.post_json(&execute, &body).await?;
    let request = reply["requestToken"].as_str().unwrap_or("").to_owned();
    let long_poll = LONG_POLL_MS.to_string();
    loop {
        match reply["state"].as_str() {
            Some("SUCCEEDED") => return read(query, &reply["result"]),
            Some("NOT_STARTED" | "RUNNING") => tokio::time::sleep(POLL_INTERVAL).await,
            Some(state) => return Err(unavailable(format!("the query ended as {state}"))),
            None => return Err(unexpected("has no state")),
        }
        let parameters = [
            ("request-token", &*request),
            ("request-timeout-milliseconds", &long_poll),
        ];
        reply = endpoint.get(&poll, &parameters).await?;
    }
}

fn read(query: &Query, result: &Value) -> FetchResult {
    // After a warning, such as of a scan that hit its limit, the number is wrong but looks real.
    let grail = &result["metadata"]["grail"];
    let is_warning = |note: &&Value| note["severity"].as_str().is_some_and(|it| it != "INFO");
    if let Some(note) = items(&grail["notifications"]).iter().find(is_warning) {
        return Err(warned(note["message"].as_str().unwrap_or_default()));
    }
    if grail["sampled"] == true && !query.text.contains("samplingRatio") {
        return Err(partial("the provider read only a sample of the records"));
    }
    let records = items(&result["records"]).iter();
    Ok(records.flat_map(|it| series_of(it, result)).collect())
}

/// A record's series: its field `value` or, without that, each numeric field.
fn series_of<'a>(record: &'a Value, result: &Value) -> Vec<Series> {
    let types = |name| (items(&result["types"]).iter()).map(move |it| &it["mappings"][name]);
    // Integers come as strings, so only their declared type distinguishes them from labels.
    let is_numeric = |(name, value): &(&'a str, &Value)| {
        let is_number =
            |it: &Value| matches!(it["type"].as_str(), Some("long" | "double" | "duration"));
        value.is_array() || value.is_number() || types(*name).any(is_number)
    };
    let is_duration = |it: &Value| {
        it["type"] == "duration" || it["types"][0]["mappings"]["element"]["type"] == "duration"
    };
    let own = fields(record).filter(|(name, _)| !TIME_FIELDS.contains(name));
    let (numbers, others): (Vec<_>, Vec<_>) = own.partition(is_numeric);
    let labels = labels(others.into_iter());
    let has_value = numbers.iter().any(|(name, _)| *name == "value");
    let chosen = (numbers.into_iter()).filter(|(name, _)| !has_value || *name == "value");
    let all = chosen.map(|(name, value)| {
        let points = (value.as_array()).map_or(std::slice::from_ref(value), Vec::as_slice);
        let series = Series::new(format!("{name}{labels}"), points);
        match types(name).any(is_duration) {
            true => series.scaled(NANOSECOND),
            false => series,
        }
    });
    all.collect()
}
