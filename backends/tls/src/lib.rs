//! Which servers to trust, for the clients of metrics providers, webhooks and PostgreSQL.

mod bundle;
mod verifier;

use std::sync::{Arc, LazyLock};

use rustls::crypto::{self, CryptoProvider};
use rustls::{ClientConfig, Error, RootCertStore};

pub use bundle::CaBundle;
use verifier::Verifier;

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

/// ring, which the Kubernetes client uses too, so that only one crypto library is built.
#[allow(deprecated)]
pub static CRYPTO_PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(crypto::ring::default_provider()));

/// Whose certificate a client accepts.
pub enum Trust {
    /// Any certificate: the connection is encrypted, but the server is not authenticated.
    Anyone,
    /// Certificates signed by the system's CAs.
    System,
    /// Certificates in a user's CA bundle, or signed by it.
    CaBundle(CaBundle),
}

impl Trust {
    /// The rustls configuration of a client with this trust.
    pub fn client_config(self) -> Result<ClientConfig, Error> {
        let builder = ClientConfig::builder_with_provider(Arc::clone(&CRYPTO_PROVIDER))
            .with_safe_default_protocol_versions()?;
        let bundle = match self {
            Self::Anyone => None,
            Self::CaBundle(bundle) => Some(bundle),
            Self::System => {
                let builder = builder.with_root_certificates(Arc::clone(&SYSTEM_ROOTS));
                return Ok(builder.with_no_client_auth());
            }
        };
        let (builder, verifier) = (builder.dangerous(), Arc::new(Verifier(bundle)));
        let builder = builder.with_custom_certificate_verifier(verifier);
        Ok(builder.with_no_client_auth())
    }
}
