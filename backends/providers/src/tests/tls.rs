//! With certificates that `openssl` makes, as users make them.

use std::process::Command;
use std::time::Duration;

use benchfold_tls::{CRYPTO_PROVIDER, CaBundle};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection, StreamOwned, SupportedProtocolVersion};

use super::*;

const KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key";
const UNTRUSTED: &str = "refused: TLS with 127.0.0.1 failed: its certificate is not trusted; put that, or its CA's, into `caBundle`";

#[derive(Clone)]
struct Identity {
    certificate: String,
    key: String,
}

/// `script` writes the file `key`, and prints the certificate.
fn made_by(script: &str) -> Identity {
    let folder = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    let made = shell
        .args(["-c", script])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(made.status.success(), "{made:?}");
    Identity {
        certificate: String::from_utf8(made.stdout).unwrap(),
        key: std::fs::read_to_string(folder.path().join("key")).unwrap(),
    }
}

fn self_signed(flags: &str) -> Identity {
    made_by(&format!("openssl req -x509 -days 2 {KEY} {flags}"))
}

fn der(identity: &Identity) -> CertificateDer<'static> {
    CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap()
}

/// The URL of a server that answers once.
fn start(identity: &Identity, version: &'static SupportedProtocolVersion) -> String {
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
    let key = CRYPTO_PROVIDER.key_provider.load_private_key(key).unwrap();
    let both = SingleCertAndKey::from(CertifiedKey::new(vec![der(identity)], key));
    let config = ServerConfig::builder_with_provider(Arc::clone(&CRYPTO_PROVIDER));
    let config = config.with_protocol_versions(&[version]).unwrap();
    let config = config
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(both));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let connection = ServerConnection::new(Arc::new(config)).unwrap();
        let stream = StreamOwned::new(connection, listener.accept().unwrap().0);
        let reply = matrix(json!([{"values": [[1, "2"]]}]));
        let _ = serve(stream, &reply, &mpsc::channel().0);
    });
    url
}

/// What a query gives, over TLS 1.2 and 1.3 alike.
fn asked(server: &Identity, bundle: Option<&Identity>) -> String {
    let [old, new] = [&rustls::version::TLS12, &rustls::version::TLS13].map(|version| {
        let mut mock = MockServer::new(ProviderApi::Prometheus, &[]);
        mock.provider().url = start(server, version);
        mock.provider().ca_bundle = bundle.map(|it| it.certificate.clone());
        describe(mock.run_query(&[]))
    });
    assert_eq!(old, new);
    new
}

#[test]
fn a_servers_own_certificate_is_trusted_however_it_was_made() {
    let request = format!("openssl req {KEY} -subj /CN=127.0.0.1 -out request");
    for identity in [
        self_signed("-subj /CN=a -addext subjectAltName=IP:127.0.0.1"),
        self_signed("-subj /CN=127.0.0.1"),
        made_by("openssl req -x509 -newkey rsa:2048 -nodes -keyout key -subj /CN=127.0.0.1"),
        made_by(&format!(
            "{request} && openssl x509 -req -in request -signkey key"
        )),
    ] {
        assert_eq!(asked(&identity, Some(&identity)), "2");
    }
}

#[test]
fn another_certificate_or_another_key_is_not() {
    let [ours, other] = [(); 2].map(|()| self_signed("-subj /CN=127.0.0.1"));
    assert_eq!(asked(&ours, None), UNTRUSTED);
    assert_eq!(asked(&other, Some(&ours)), UNTRUSTED);
    let without_key = Identity {
        key: other.key,
        ..ours.clone()
    };
    assert_eq!(asked(&without_key, Some(&ours)), UNTRUSTED);
}

#[test]
fn its_name_dates_and_purpose_are_still_checked() {
    let holds = |flags: &str, name: &str, days: i64| {
        let identity = self_signed(flags);
        let seconds = UnixTime::now()
            .as_secs()
            .saturating_add_signed(days * 86_400);
        let time = UnixTime::since_unix_epoch(Duration::from_secs(seconds));
        let (bundle, name) = (
            CaBundle::from_pem(&identity.certificate),
            name.try_into().unwrap(),
        );
        (bundle.unwrap().verify(&der(&identity), &[], &name, time)).is_ok()
    };
    let named = "-subj /CN=a.test -addext subjectAltName=DNS:b.test";
    for (flags, name, days, expected) in [
        (named, "b.test", 1, true),
        (named, "b.test", 3, false),
        (named, "b.test", -1, false),
        (named, "a.test", 1, false),
        ("-subj /CN=A.test", "a.test", 1, true),
        ("-subj /CN=a.test", "b.test", 1, false),
        ("-subj '/CN=*.a.test'", "b.a.test", 1, true),
        ("-subj '/CN=*.a.test'", "c.b.a.test", 1, false),
        (
            "-subj /CN=a.test -addext extendedKeyUsage=clientAuth",
            "a.test",
            1,
            false,
        ),
    ] {
        assert_eq!(holds(flags, name, days), expected, "{flags} {name} {days}");
    }
}

#[tokio::test]
async fn a_webhook_has_a_bundle_of_its_own() {
    let identity = self_signed("-subj /CN=127.0.0.1");
    let mut post = super::webhook::post(None, "its job succeeded");
    let keys = || secret(&[("url", &start(&identity, &rustls::version::TLS13))]);
    let outcome = crate::post_webhook(&post, &keys()).await;
    assert!(describe(outcome).ends_with("into `caBundle`"));
    post.ca_bundle = Some(identity.certificate.clone());
    assert_eq!(crate::post_webhook(&post, &keys()).await, Outcome::Accepted);
}
