//! Sends the archive of large files to the storage.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, thread};

use benchfold_tls::CRYPTO_PROVIDER;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, SendBody};

use crate::config::{Config, upload_variable};
use crate::pod::CERTIFICATES;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(15);
/// A slower upload is given up. The largest archive then still ends within the agent's time.
const MIN_BYTES_PER_SECOND: u64 = 2 << 20;

pub(crate) enum Destination {
    File(PathBuf),
    /// An address that is signed for one PUT.
    Url(String),
}

impl Destination {
    pub(crate) fn of(config: &Config) -> Option<Self> {
        let index = env::var("JOB_COMPLETION_INDEX").unwrap_or("0".to_owned());
        let url = env::var(upload_variable(index)).ok();
        (config.archive.clone().map(Self::File)).or(url.map(Self::Url))
    }

    /// Streams the `size` bytes that `write` gives.
    pub(crate) fn send(
        &self,
        size: u64,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
    ) -> io::Result<()> {
        let url = match self {
            Self::File(path) => return write(&mut fs::File::create(path)?),
            Self::Url(url) => url,
        };
        let (body, pipe) = io::pipe()?;
        thread::scope(|scope| {
            // If this fails, the body is shorter than announced, and so the request fails.
            scope.spawn(|| write(&mut BufWriter::new(pipe)));
            let request = client(size).put(url).header("content-length", size);
            let response = request.send(SendBody::from_owned_reader(body));
            match response.map(|it| it.status()) {
                Ok(status) if status.is_success() => Ok(()),
                Ok(status) => Err(io::Error::other(format!("the server answered {status}"))),
                // It would quote the signature.
                Err(ureq::Error::BadUri(_)) => Err(io::Error::other("the address is not valid")),
                Err(error) => Err(error.into_io()),
            }
        })
    }
}

fn client(size: u64) -> Agent {
    let own = env::current_exe().map(|it| it.with_file_name(CERTIFICATES));
    let bundles = own
        .into_iter()
        .chain(env::var_os("SSL_CERT_FILE").map(PathBuf::from));
    let pem = Vec::from_iter(bundles.flat_map(fs::read)).join(&b'\n');
    let roots = parse_pem(&pem).filter_map(|it| match it {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(CRYPTO_PROVIDER.clone())
        .root_certs(RootCerts::from(roots));
    let sending = RESPONSE_TIMEOUT + Duration::from_secs(size / MIN_BYTES_PER_SECOND);
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(sending + RESPONSE_TIMEOUT));
    config.build().into()
}
