//! Sends the archive of large files to the storage.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use benchfold_tls::CRYPTO_PROVIDER;
use ureq::http::StatusCode;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, SendBody};

use crate::config::{Config, upload_variable};
use crate::pod::CERTIFICATES;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const BASE_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_DELAYS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];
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
        write: impl Fn(&mut dyn Write) -> io::Result<()> + Sync,
    ) -> io::Result<()> {
        let url = match self {
            Self::File(path) => return write(&mut fs::File::create(path)?),
            Self::Url(url) => url,
        };
        let deadline =
            Instant::now() + BASE_TIMEOUT + Duration::from_secs(size / MIN_BYTES_PER_SECOND);
        let mut status = put(url, size, &write, deadline)?;
        // S3 answers so now and then, and asks its clients to try again.
        for delay in RETRY_DELAYS {
            if status.is_server_error() {
                thread::sleep(delay);
                status = put(url, size, &write, deadline)?;
            }
        }
        match status.is_success() {
            true => Ok(()),
            false => Err(io::Error::other(format!("the server answered {status}"))),
        }
    }
}

fn put(
    url: &str,
    size: u64,
    write: &(impl Fn(&mut dyn Write) -> io::Result<()> + Sync),
    deadline: Instant,
) -> io::Result<StatusCode> {
    let (body, pipe) = io::pipe()?;
    thread::scope(|scope| {
        // If this fails, the body is shorter than announced, and so the request fails.
        scope.spawn(|| write(&mut BufWriter::new(pipe)));
        let request = client(deadline).put(url).header("content-length", size);
        match request.send(SendBody::from_owned_reader(body)) {
            Ok(response) => Ok(response.status()),
            // It would quote the signature.
            Err(ureq::Error::BadUri(_)) => Err(io::Error::other("the address is not valid")),
            Err(error) => Err(error.into_io()),
        }
    })
}

fn client(deadline: Instant) -> Agent {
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
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(deadline.saturating_duration_since(Instant::now())));
    config.build().into()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read};
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_server_error_is_tried_again_and_a_refusal_is_told_without_the_signature() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!(
            "http://{}/key?signature=secret",
            server.local_addr().unwrap()
        );
        let serving = thread::spawn(move || {
            [503, 200, 403].map(|status| {
                let mut stream = BufReader::new(server.accept().unwrap().0);
                (&mut stream)
                    .lines()
                    .find(|it| it.as_ref().unwrap().is_empty());
                let mut body = [0; 4];
                stream.read_exact(&mut body).unwrap();
                write!(
                    stream.get_mut(),
                    "HTTP/1.1 {status} \r\ncontent-length: 0\r\n\r\n"
                )
                .unwrap();
                body
            })
        });
        let send = || Destination::Url(url.clone()).send(4, |out| out.write_all(b"data"));
        send().unwrap();
        assert_eq!(
            send().unwrap_err().to_string(),
            "the server answered 403 Forbidden"
        );
        assert_eq!(serving.join().unwrap(), [*b"data"; 3]);
    }
}
