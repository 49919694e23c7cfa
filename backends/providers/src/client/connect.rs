//! Builds an HTTP client that can connect only to addresses that the destination policy allows.

use std::net::SocketAddr;
use std::time::Duration;

use benchfold_tls::{CaBundle, Trust};
use http::Uri;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Url, redirect, retry};
use rustls::pki_types::ServerName;

use crate::destination;
use crate::error::{Result, refused, unavailable};

/// For each address, so that a dead one leaves time for the next.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Parses a URL strictly. [`Url`] alone would repair spaces and missing slashes, and reqwest would
/// send a user name in it as basic authentication.
pub(super) fn parse_url(text: &str) -> Result<Url> {
    let invalid = || refused("the URL is not valid, or too long with the query");
    let uri: Uri = text.parse().map_err(|_| invalid())?;
    let authority = uri.authority().ok_or_else(invalid)?;
    if !matches!(uri.scheme_str(), Some("http" | "https")) || authority.as_str().contains('@') {
        return Err(invalid());
    }
    // A port that cannot be read must not turn into the default one.
    if authority.port().is_none() && authority.as_str() != authority.host() {
        return Err(refused("the URL's port is not a number up to 65535"));
    }
    Url::parse(text).map_err(|_| invalid())
}

/// The host, without the brackets of an IPv6 address, and the port.
pub(super) fn host_and_port(url: &Url) -> (&str, u16) {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    (host, url.port_or_known_default().unwrap_or_default())
}

/// A client for one request to `url`. It uses no proxy, follows no redirect and does not retry.
pub(super) async fn client_for(url: &Url, ca_bundle: Option<&str>) -> Result<Client> {
    let (host, port) = host_and_port(url);
    let is_https = url.scheme() == "https";
    let not_pem = || refused("`caBundle` must be certificates in PEM, not in base64");
    let trust = match ca_bundle.filter(|_| is_https) {
        None => Trust::System,
        Some(pem) => Trust::CaBundle(CaBundle::from_pem(pem).ok_or_else(not_pem)?),
    };
    let tls = trust.client_config().map_err(unavailable)?;
    if is_https && ServerName::try_from(host).is_err() {
        return Err(refused(format!("{host} is no valid host name")));
    }
    let addresses = CheckedAddresses::look_up(host, port).await?;
    let builder = Client::builder();
    // reqwest's default of 30 s would end a slow query if a firewall drops keep-alive probes.
    #[cfg(target_os = "linux")]
    let builder = builder.tcp_user_timeout(None);
    builder
        // reqwest divides this among the addresses.
        .connect_timeout(CONNECT_TIMEOUT * addresses.0.len().max(1) as u32)
        .dns_resolver(addresses)
        .tls_backend_preconfigured(tls)
        .no_proxy()
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .user_agent("benchfold")
        .build()
        .map_err(unavailable)
}

/// A host's addresses, all allowed. As the client's resolver, it rules out a second DNS lookup,
/// which could give others.
struct CheckedAddresses(Vec<SocketAddr>);

impl CheckedAddresses {
    /// This runs before the request, as reqwest calls no resolver for an IP literal.
    async fn look_up(host: &str, port: u16) -> Result<Self> {
        let policy = destination::policy();
        policy.check_name(host, port).map_err(refused)?;
        let found = tokio::net::lookup_host((host, port)).await;
        let addresses: Vec<_> = found
            .map_err(|error| unavailable(format!("cannot resolve {host}: {error}")))?
            .collect();
        policy.check(host, &addresses).map_err(refused)?;
        Ok(Self(addresses))
    }
}

impl Resolve for CheckedAddresses {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses: Addrs = Box::new(self.0.clone().into_iter());
        Box::pin(async { Ok(addresses) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_port_is_not_the_default_one() {
        let port = |url: &str| Some(host_and_port(&parse_url(url).ok()?).1);
        assert_eq!(port("http://metrics/a"), Some(80));
        assert_eq!(port("http://[::1]"), Some(80));
        assert_eq!(port("http://[::1]:9090"), Some(9090));
        assert_eq!(port("http://metrics:90900"), None);
    }

    #[test]
    fn the_secret_part_of_a_webhook_url_is_sent_as_written() {
        for url in [
            "https://hooks.test/services/T0/B0/aB_c-D",
            "https://a.test/webhookb2/1-2@3-4/IncomingWebhook/5/6",
            "https://a.test:8443/invoke?sp=%2Ftriggers%2Fmanual&sig=a-B_c%3d",
            "https://a.test/v1/spaces/A/messages?key=a+b&token=c%2B=",
            "http://my_relay.perf.svc.:8080//bot1:A/send;a=b/?c={d}|[e]",
        ] {
            assert_eq!(parse_url(url).ok().unwrap().as_str(), url);
        }
    }

    /// Nothing is looked up or connected to.
    #[test]
    fn the_host_that_is_checked_is_the_one_that_reqwest_uses() {
        let host = |url: &str| Some(host_and_port(&parse_url(url).ok()?).0.to_owned());
        assert_eq!(host("http://0x7f.1/").unwrap(), "127.0.0.1");
        assert_eq!(host("http://[0::1]/").unwrap(), "::1");
        assert_eq!(
            host("https://XN--bcher-kva.test").unwrap(),
            "xn--bcher-kva.test"
        );
        for url in [
            "http://a:b@c:80",
            "http:///a",
            "http://a:",
            " http://a",
            "ftp://a",
        ] {
            assert_eq!(host(url), None, "{url}");
        }
    }
}
