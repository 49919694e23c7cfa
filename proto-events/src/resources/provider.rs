//! The MetricsProvider kind: a server that answers queries.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommonStatus, FieldError, FieldPath, Resource, Span, is_default};

/// A MetricsProvider.
pub type MetricsProvider = Resource<ProviderSpec, CommonStatus>;

/// A server that answers queries, such as Prometheus, and how to authenticate to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ProviderSpec {
    /// The API that it speaks.
    #[serde(rename = "type")]
    pub api: ProviderApi,
    /// Its base URL, without credentials.
    pub url: String,
    /// The Secret with its credentials. It is read for each query, and never stored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_name: Option<String>,
    /// The tenant, sent in the header `tenantHeader`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tenant: Option<String>,
    /// The name of that header. Default for Prometheus: `X-Scope-OrgID`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tenant_header: Option<String>,
    /// How long the provider takes to ingest data, so that queries can see it. Default: 30s; 1m for
    /// Datadog, and 2m for Dynatrace and DQL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ingestion_delay: Option<Span>,
    /// PEM certificates to trust instead of the system's: those of a CA, or the server's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca_bundle: Option<String>,
    /// Elasticsearch: the indices to search. Default: all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub index: Option<String>,
    /// Elasticsearch: the field that the window applies to. Default: `@timestamp`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_field: Option<String>,
}

/// An API for queries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ProviderApi {
    /// Also Thanos, Cortex, Mimir and VictoriaMetrics.
    #[default]
    Prometheus,
    /// Datadog's metrics.
    Datadog,
    /// Dynatrace's metric selectors.
    Dynatrace,
    /// Dynatrace's query language.
    Dql,
    /// Elasticsearch's search API.
    Elasticsearch,
}

/// Headers that the request itself needs.
const RESERVED_HEADERS: &str = "accept authorization connection content-length content-type \
    dd-api-key dd-application-key host transfer-encoding";

impl ProviderSpec {
    /// Its `ingestionDelay`, or the default for its type.
    pub fn ingestion_delay(&self) -> Span {
        self.ingestion_delay.unwrap_or(match self.api {
            ProviderApi::Prometheus | ProviderApi::Elasticsearch => Span::seconds(30),
            ProviderApi::Datadog => Span::seconds(60),
            ProviderApi::Dynatrace | ProviderApi::Dql => Span::seconds(120),
        })
    }

    /// Checks the rules that decoding does not enforce.
    pub fn check(&self) -> Result<(), FieldError> {
        check_url(&self.url).map_err(|cause| FieldPath::spec().field("url").error(cause))?;
        let Some(name) = &self.tenant_header else {
            return Ok(());
        };
        let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        let is_named = |other: &str| other.eq_ignore_ascii_case(name);
        let cause = if name.is_empty() || !name.chars().all(is_token) {
            "must be the name of a header, such as THANOS-TENANT"
        } else if RESERVED_HEADERS.split_whitespace().any(is_named) {
            "names a header that the request itself needs"
        } else if self.tenant.is_none() {
            "needs a `tenant` to send"
        } else {
            return Ok(());
        };
        Err(FieldPath::spec().field("tenantHeader").error(cause))
    }
}

fn check_url(url: &str) -> Result<(), &'static str> {
    let rest = (url.strip_prefix("https://")).or_else(|| url.strip_prefix("http://"));
    match rest.and_then(|rest| rest.split('/').next()) {
        None | Some("") => Err("must begin with http:// or https:// and a host"),
        Some(authority) if authority.contains('@') => {
            Err("must not hold credentials; put them into a Secret, and name that in `secretName`")
        }
        Some(_) if url.contains(['?', '#', ' ']) => {
            Err("must not hold a query, a fragment or a space")
        }
        Some(_) if url.contains(['<', '>', '{', '}', '$']) => {
            Err("holds a placeholder; put the real value in its place")
        }
        Some(authority) if !is_host_and_port(authority) => {
            Err("needs a host name or an address, and a port only as a number up to 65535")
        }
        Some(_) => Ok(()),
    }
}

fn is_host_and_port(authority: &str) -> bool {
    let split = (authority.rsplit_once(':')).filter(|_| !authority.ends_with(']'));
    let (host, port) = split.unwrap_or((authority, "80"));
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    let is_host = match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => !host.is_empty() && !host.contains("..") && host.chars().all(is_name),
    };
    is_host && port.parse::<u16>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_needs_a_real_host() {
        for url in ["http://a_b.svc:9090/e/1", "http://[::1]", "https://[::1]:1"] {
            assert_eq!(check_url(url), Ok(()), "{url}");
        }
        for (url, words) in [
            ("https://<tenant>.example.com", "placeholder"),
            ("https://{id}.example.com", "placeholder"),
            ("https://example.com/e/${ID}", "placeholder"),
            ("https://[tenant].example.com", "host name"),
            ("https://%HOST%", "host name"),
            ("https://example.com:PORT", "port"),
        ] {
            assert!(check_url(url).unwrap_err().contains(words), "{url}");
        }
    }

    #[test]
    fn a_tenant_header_is_a_free_name_with_a_tenant() {
        let check = |header: &str, tenant: Option<&str>| {
            let spec = ProviderSpec {
                url: "http://a".to_owned(),
                tenant: tenant.map(str::to_owned),
                tenant_header: Some(header.to_owned()),
                ..ProviderSpec::default()
            };
            spec.check().is_ok()
        };
        assert!(check("THANOS-TENANT", Some("a")));
        assert!(!check("THANOS-TENANT", None));
        assert!(!check("Tenant: a", Some("a")) && !check("Host", Some("a")));
    }
}
