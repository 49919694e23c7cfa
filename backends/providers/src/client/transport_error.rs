//! Describes a failed connection. reqwest's own message is never used, as it quotes the URL, which
//! may be a secret.

use std::error::Error;
use std::{io, iter};

use reqwest::Url;
use rustls::{AlertDescription, CertificateError};

use super::connect::{CONNECT_TIMEOUT, host_and_port};
use crate::error::{ProviderError, refused, unavailable};

pub(super) fn describe(error: reqwest::Error, url: &Url) -> ProviderError {
    let (error, (host, port)) = (error.without_url(), host_and_port(url));
    let root = causes(&error).last().unwrap_or(&error);
    let refusal = root.downcast_ref().and_then(tls_refusal);
    // The TLS connector wraps the handshake's I/O error in another.
    let mut io_errors = causes(&error).filter(|it| it.is::<io::Error>());
    let is_handshake = io_errors.nth(1).is_some();
    let message = match (error.is_connect(), &refusal) {
        (true, Some(why)) => format!("TLS with {host} failed: {why}"),
        // In TLS 1.3, a server refuses its client only after the handshake.
        (false, Some(why)) => format!("TLS failed: {why}"),
        (true, None) if is_handshake => format!("TLS with {host} failed: {root}"),
        (true, None) if error.is_timeout() => format!(
            "cannot connect to {host}, port {port}: no answer in {} s",
            CONNECT_TIMEOUT.as_secs()
        ),
        (true, None) => format!("cannot connect to {host}, port {port}: {root}"),
        (false, None) => format!("the connection failed: {root}"),
    };
    match refusal {
        Some(_) => refused(message),
        None => unavailable(message),
    }
}

/// The chain of causes. `io::Error::source` would skip the error that it wraps.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&it| match it.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => it.source(),
    })
}

/// Why TLS failed, if a retry will not help.
fn tls_refusal(error: &rustls::Error) -> Option<String> {
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};

    Some(match error {
        // The last two mean that it cannot be part of a chain, as a self-signed one often cannot.
        InvalidCertificate(
            CertificateError::UnknownIssuer
            | CertificateError::BadSignature
            | CertificateError::Other(_),
        ) => "its certificate is not trusted; put that, or its CA's, into `caBundle`".to_owned(),
        InvalidCertificate(cause) => format!("its certificate is refused: {cause}"),
        AlertReceived(AlertDescription::CertificateRequired) => {
            "the server wants a client certificate".to_owned()
        }
        InvalidMessage(_) => "the server does not speak TLS; check `url`".to_owned(),
        _ => return None,
    })
}
