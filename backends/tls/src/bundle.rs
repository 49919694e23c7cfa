//! A CA bundle: the certificates that a user trusts instead of the system's.

use std::sync::Arc;

use rustls::client::danger::ServerCertVerifier;
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Error, RootCertStore};
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{ExtendedKeyUsage, SubjectAltName};
use x509_cert::{Certificate, TbsCertificate, Version};

use crate::CRYPTO_PROVIDER;

/// Trusts certificates signed by those in the bundle and, as curl and libpq do, the bundle's own.
/// WebPKI alone would refuse a server certificate that is marked as a CA, has only a common name,
/// or is X.509 version 1, as self-signed ones often are.
#[derive(Debug)]
pub struct CaBundle {
    certificates: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl CaBundle {
    /// Returns `None` if `pem` has no certificate.
    pub fn from_pem(pem: &str) -> Option<Self> {
        let pem = pem.trim_start_matches('\u{feff}').as_bytes();
        let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
        let (certificates, mut roots) = (certificates.ok()?, RootCertStore::empty());
        roots.add_parsable_certificates(certificates.iter().cloned());
        let cryptography = Arc::clone(&CRYPTO_PROVIDER);
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), cryptography);
        Some(Self {
            certificates,
            chains: chains.build().ok()?,
        })
    }

    /// Checks the certificate of the server called `name`.
    pub fn verify(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        now: UnixTime,
    ) -> Result<(), Error> {
        let Some(fields) = self.trusted_directly(certificate) else {
            let chain =
                (self.chains).verify_server_cert(certificate, intermediates, name, &[], now);
            return chain.map(drop);
        };
        check_dates(&fields, now)?;
        check_purpose(&fields)?;
        check_name(certificate, &fields, name)
    }

    /// The fields of `certificate`, if it is in the bundle, or is version 1 and signed by the bundle.
    fn trusted_directly(&self, certificate: &CertificateDer) -> Option<TbsCertificate> {
        let parsed = Certificate::from_der(certificate).ok()?;
        let (fields, signature) = (parsed.tbs_certificate, parsed.signature);
        let signed = fields.to_der().ok()?;
        let algorithms = CRYPTO_PROVIDER.signature_verification_algorithms.all;
        let is_issuer = |it: Certificate| {
            it.tbs_certificate.subject == fields.issuer
                && has_signed(&it, algorithms, &signed, signature.raw_bytes())
        };
        let is_trusted = self.certificates.iter().any(|it| {
            it == certificate
                || fields.version == Version::V1 && Certificate::from_der(it).is_ok_and(is_issuer)
        });
        is_trusted.then_some(fields)
    }
}

/// Checks a signature against the key in a certificate of any version.
pub(crate) fn has_signed(
    signer: &Certificate,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    let key = key.subject_public_key.raw_bytes();
    (algorithms.iter()).any(|it| it.verify_signature(key, message, signature).is_ok())
}

fn check_dates(fields: &TbsCertificate, time: UnixTime) -> Result<(), CertificateError> {
    let [not_before, not_after] = [fields.validity.not_before, fields.validity.not_after]
        .map(|it| UnixTime::since_unix_epoch(it.to_unix_duration()));
    match time {
        _ if time < not_before => Err(CertificateError::NotValidYetContext { time, not_before }),
        _ if time > not_after => Err(CertificateError::ExpiredContext { time, not_after }),
        _ => Ok(()),
    }
}

fn check_purpose(fields: &TbsCertificate) -> Result<(), CertificateError> {
    match fields.get::<ExtendedKeyUsage>() {
        Ok(None) => Ok(()),
        Ok(Some((_, purposes))) if purposes.0.contains(&rfc5280::ID_KP_SERVER_AUTH) => Ok(()),
        _ => Err(CertificateError::InvalidPurpose),
    }
}

/// The common name is used only if there is no DNS or IP subject alternative name.
fn check_name(
    certificate: &CertificateDer,
    fields: &TbsCertificate,
    name: &ServerName,
) -> Result<(), Error> {
    let is_host = |it: &_| matches!(it, GeneralName::DnsName(_) | GeneralName::IpAddress(_));
    let others = fields.get::<SubjectAltName>();
    let has_host = |(_, all): (bool, SubjectAltName)| all.0.iter().any(is_host);
    if others.map_or(true, |it| it.is_some_and(has_host)) {
        return verify_server_name(&ParsedCertificate::try_from(certificate)?, name);
    }
    let mut attributes = fields.subject.0.iter().flat_map(|it| it.0.iter());
    let common = attributes.rfind(|it| it.oid == rfc4519::CN);
    let common = String::from_utf8_lossy(common.map_or(&[], |it| it.value.value()));
    let host = name.to_str();
    let wildcard = (host.split_once('.'))
        .filter(|(_, domain)| matches!(name, ServerName::DnsName(_)) && domain.contains('.'))
        .map(|(_, domain)| format!("*.{domain}"));
    let mut forms = wildcard.as_deref().into_iter().chain([&*host]);
    match forms.any(|it| it.eq_ignore_ascii_case(&common)) {
        true => Ok(()),
        false => Err(Error::from(CertificateError::NotValidForNameContext {
            expected: name.to_owned(),
            presented: vec![common.into_owned()],
        })),
    }
}
