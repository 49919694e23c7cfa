//! Opens one connection: to an address that has been checked, and with TLS if the URL says so.

use std::time::Duration;

use http::Uri;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::tls;
use crate::destination;
use crate::error::ProviderError;

/// For each address, so that a dead one leaves time for the next.
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(crate) async fn open(
    url: &Uri,
    ca_bundle: Option<&str>,
) -> Result<Box<dyn Stream>, ProviderError> {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    if url.scheme_str() == Some("http") {
        return Ok(Box::new(connect(host, port(url, 80)?).await?));
    }
    let connector = tls::connector(ca_bundle)?;
    let name = ServerName::try_from(host.to_owned())
        .map_err(|_| ProviderError::Refused(format!("{host} is no valid host name")))?;
    let plain = connect(host, port(url, 443)?).await?;
    let secured =
        connector
            .connect(name, plain)
            .await
            .map_err(|error| match tls::refusal(&error) {
                Some(message) => {
                    ProviderError::Refused(format!("TLS with {host} failed: {message}"))
                }
                None => ProviderError::unavailable(format!("TLS with {host} failed: {error}")),
            })?;
    Ok(Box::new(secured))
}

/// A port that cannot be read must not turn into the default one.
fn port(url: &Uri, default: u16) -> Result<u16, ProviderError> {
    let is_bare = url.authority().map(|it| it.as_str()) == url.host();
    (url.port_u16().or(is_bare.then_some(default))).ok_or_else(|| {
        ProviderError::Refused("the URL's port is not a number up to 65535".to_owned())
    })
}

/// The name is resolved once, so the addresses that are checked are those that are used.
async fn connect(host: &str, port: u16) -> Result<TcpStream, ProviderError> {
    let policy = destination::policy();
    policy
        .check_name(host, port)
        .map_err(ProviderError::Refused)?;
    let found = tokio::net::lookup_host((host, port)).await;
    let addresses: Vec<_> = found
        .map_err(|error| ProviderError::unavailable(format!("cannot resolve {host}: {error}")))?
        .collect();
    policy
        .check(host, &addresses)
        .map_err(ProviderError::Refused)?;
    let mut cause = "it has no address".to_owned();
    for address in addresses {
        match tokio::time::timeout(CONNECT_PATIENCE, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => return Ok(stream),
            Ok(Err(error)) => cause = error.to_string(),
            Err(_) => cause = format!("no answer in {} s", CONNECT_PATIENCE.as_secs()),
        }
    }
    Err(ProviderError::unavailable(format!(
        "cannot connect to {host}, port {port}: {cause}"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_port_is_not_the_default_one() {
        let port = |url: &str| port(&url.parse().ok()?, 80).ok();
        assert_eq!(port("http://metrics/a"), Some(80));
        assert_eq!(port("http://[::1]"), Some(80));
        assert_eq!(port("http://[::1]:9090"), Some(9090));
        assert_eq!(port("http://metrics:90900"), None);
    }
}
