//! Which servers to trust, and why a handshake failed.

use std::io;
use std::sync::Arc;

use benchfold_tls::{Bundle, Trust};
use rustls::{AlertDescription, CertificateError, Error};
use tokio_rustls::TlsConnector;

use crate::error::ProviderError;

pub(crate) fn connector(ca_bundle: Option<&str>) -> Result<TlsConnector, ProviderError> {
    let trust = match ca_bundle.map(Bundle::of) {
        None => Trust::System,
        Some(Some(bundle)) => Trust::Bundle(bundle),
        Some(None) => {
            let cause = "`caBundle` must be certificates in PEM, not in base64";
            return Err(ProviderError::Refused(cause.to_owned()));
        }
    };
    match trust.client_config() {
        Ok(config) => Ok(Arc::new(config).into()),
        Err(error) => Err(ProviderError::unavailable(error.to_string())),
    }
}

/// Why TLS failed, if trying again will not help.
pub(crate) fn refusal(error: &io::Error) -> Option<String> {
    Some(match error.get_ref()?.downcast_ref()? {
        // The others say that it cannot be part of a chain, as a self-signed one often cannot.
        Error::InvalidCertificate(
            CertificateError::UnknownIssuer
            | CertificateError::BadSignature
            | CertificateError::Other(_),
        ) => "its certificate is not trusted; put that, or its CA's, into `caBundle`".to_owned(),
        Error::InvalidCertificate(cause) => format!("its certificate is refused: {cause}"),
        Error::AlertReceived(AlertDescription::CertificateRequired) => {
            "the server wants a client certificate".to_owned()
        }
        Error::InvalidMessage(_) => "the server does not speak TLS; check `url`".to_owned(),
        _ => return None,
    })
}
