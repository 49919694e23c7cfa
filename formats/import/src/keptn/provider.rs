//! Converts a KeptnMetricsProvider to a MetricsProvider.

use benchfold_events::{FieldError, Kind, ProviderApi};
use serde::Deserialize;
use serde_json::json;

use crate::Result;
use crate::input_object::{InputObject, spec_field};
use crate::output::OutputObject;

const TYPES: [(&str, ProviderApi); 7] = [
    ("prometheus", ProviderApi::Prometheus),
    ("thanos", ProviderApi::Prometheus),
    ("cortex", ProviderApi::Prometheus),
    ("datadog", ProviderApi::Datadog),
    ("dynatrace", ProviderApi::Dynatrace),
    ("dql", ProviderApi::Dql),
    ("elastic", ProviderApi::Elasticsearch),
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Provider {
    r#type: Option<String>,
    target_server: String,
    #[serde(default)]
    secret_key_ref: SecretKey,
    #[serde(default)]
    insecure_skip_tls_verify: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SecretKey {
    name: String,
    key: String,
    optional: bool,
}

pub(super) fn api(input: &InputObject) -> Result<ProviderApi> {
    let provider: Provider = input.spec()?;
    // Before v1alpha3 there was no `type`, and the object's name gave the type.
    let written = provider.r#type.as_ref().unwrap_or(&input.name);
    let known = TYPES.into_iter().find(|(name, _)| name == written);
    known.map(|(_, api)| api).ok_or_else(|| {
        let given = provider.r#type.unwrap_or_default();
        let cause = FieldError::unknown("type", &given, TYPES.map(|(name, _)| name));
        input.error(&spec_field("type"), cause)
    })
}

pub(crate) fn provider(input: &InputObject) -> Result<OutputObject<'_>> {
    let (provider, api): (Provider, _) = (input.spec()?, api(input)?);
    let mut url = provider.target_server.trim_end_matches('/');
    if api == ProviderApi::Dynatrace {
        url = url.strip_suffix("/api").unwrap_or(url);
    }
    let mut spec = json!({"type": api, "url": url});
    let secret = &provider.secret_key_ref;
    let (name, key) = (&secret.name, &secret.key);
    let path = spec_field("secretKeyRef");
    let keys = match api {
        ProviderApi::Prometheus => "the key `username`, with the value of `user`".to_owned(),
        ProviderApi::Datadog => "the keys `apiKey` and `appKey`, with the values of `DD_CLIENT_API_KEY` and `DD_CLIENT_APP_KEY`".to_owned(),
        ProviderApi::Dynatrace => format!("the key `token`, with the value of `{key}`"),
        ProviderApi::Dql => format!("the keys `clientSecret` and `tokenUrl`, with the `token` and `authUrl` in `{key}`, and `clientId`, with that token's first two parts"),
        // Here `key` is the credential itself, so it is shown nowhere.
        ProviderApi::Elasticsearch => "the key `apiKey`, with the API key that Keptn took from the text of `secretKeyRef.key`".to_owned(),
    };
    if name.is_empty() && !key.is_empty() {
        let message = format!("names no Secret; set `secretName` to one that has {keys}");
        input.warn(&path, message);
    } else if !name.is_empty() {
        spec["secretName"] = name.as_str().into();
        if (api, key.as_str()) != (ProviderApi::Dynatrace, "token") {
            input.warn(&path, format!("give the Secret `{name}` {keys}"));
        }
    }
    if secret.optional {
        let message = "queries wait for the Secret; remove `secretName` if there is none";
        input.warn(&path.field("optional"), message);
    }
    if provider.insecure_skip_tls_verify {
        let message =
            "certificates are always checked; put the server's own, or its CA's, into `caBundle`";
        input.warn(&spec_field("insecureSkipTlsVerify"), message);
    }
    Ok(OutputObject::new(input, Kind::MetricsProvider, spec))
}

/// The nearest `reduce` to what Keptn makes of a reply, and how the two differ.
pub(super) fn reduction(api: ProviderApi) -> (&'static str, &'static str) {
    match api {
        ProviderApi::Prometheus => (
            "mean",
            "Keptn judges only the first sample of a Prometheus series, from the window's start; this judges the mean over the window, so check `reduce`",
        ),
        ProviderApi::Datadog => (
            "mean",
            "Keptn takes Datadog's first series, and 0 if it has no points; here both several series and no points are NoData, so make the query give one series. Keptn also judges in the metric's own unit, and this in seconds, bytes, cores and fractions, so write each target with its unit, as in 600ms or 80%",
        ),
        ProviderApi::Dynatrace => (
            "mean",
            "Keptn averages all of Dynatrace's series, and takes 0 if there is none; here both are NoData, so make the selector give one series",
        ),
        ProviderApi::Dql => (
            "last",
            "Keptn takes any list of numbers in DQL's first record; here the query must give one record, with one such field or one called `value`",
        ),
        ProviderApi::Elasticsearch => (
            "last",
            "Keptn searches all time, and picks a number by `metricPath`; here the search is held to the window and must have one aggregation, so check it and the provider's `timeField`",
        ),
    }
}
