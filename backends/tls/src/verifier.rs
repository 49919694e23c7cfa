//! Verifies a TLS handshake, even with an X.509 version 1 certificate, which rustls cannot parse.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme, crypto};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use crate::CRYPTO_PROVIDER;
use crate::bundle::{CaBundle, has_signed};

/// Without a bundle, any certificate is accepted, provided that the server holds its key.
#[derive(Debug)]
pub(crate) struct Verifier(pub(crate) Option<CaBundle>);

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(bundle) = &self.0 {
            bundle.verify(certificate, intermediates, name, now)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &CRYPTO_PROVIDER.signature_verification_algorithms;
        let Some(signer) = parse_unsupported(certificate) else {
            return crypto::verify_tls12_signature(message, certificate, signed, algorithms);
        };
        let mut schemes = algorithms.mapping.iter();
        let is_valid = schemes.any(|(scheme, algorithms)| {
            *scheme == signed.scheme && has_signed(&signer, algorithms, message, signed.signature())
        });
        (is_valid.then(HandshakeSignatureValid::assertion))
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &CRYPTO_PROVIDER.signature_verification_algorithms;
        let Some(signer) = parse_unsupported(certificate) else {
            return crypto::verify_tls13_signature(message, certificate, signed, algorithms);
        };
        let key = signer.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let algorithms = &CRYPTO_PROVIDER.signature_verification_algorithms;
        algorithms.supported_schemes()
    }
}

/// Parses a certificate that rustls cannot. Returns `None` for one that rustls can.
fn parse_unsupported(certificate: &CertificateDer) -> Option<Certificate> {
    ParsedCertificate::try_from(certificate).err()?;
    Certificate::from_der(certificate).ok()
}
