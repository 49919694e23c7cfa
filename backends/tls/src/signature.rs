//! Checks a signature against the key in a certificate of any version.

use rustls::pki_types::SignatureVerificationAlgorithm;
use x509_cert::Certificate;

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
