//! Reads the log of a running controller.

use std::error::Error;
use std::io::{self, Read};
use std::iter::successors;
use std::rc::Rc;
use std::time::Duration;

use benchfold_core::Position;
use benchfold_files::{EventReader, Header, Record};
use benchfold_text::safe_line;
use benchfold_tls::Trust;
use reqwest::blocking::{Client, Response};
use reqwest::{StatusCode, Url, header, redirect};

use crate::WebError;
use crate::server::END_HEADER;
use crate::token::Token;

/// For connecting and, unless the log is followed, for each piece of the response.
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ERROR_BYTES: u64 = 300;

/// A controller's log, up to where it ended when it was opened.
pub struct RemoteLog {
    endpoint: Endpoint,
    /// The header that an export of the log would have.
    pub header: Header,
}

struct Endpoint {
    /// Of the route `/log`, without a query.
    url: Url,
    /// The scheme, host and port, for messages.
    origin: String,
    token: Option<Token>,
}

impl RemoteLog {
    /// Whether a SOURCE is meant as a controller's URL.
    pub fn is_url(source: &str) -> bool {
        source.starts_with("http://") || source.starts_with("https://")
    }

    /// Asks the controller where its log ends. The token is the URL's, or else the environment's.
    pub fn open(url: &str) -> Result<Self, WebError> {
        let mut endpoint = Endpoint::parse(url).ok_or_else(|| {
            WebError::bad_input(
                "a controller's URL looks like http://127.0.0.1:7465/?token=TOKEN, with no TLS and \
                 no password; reach one in a cluster with `kubectl port-forward`",
            )
        })?;
        if endpoint.token.is_none() {
            endpoint.token = Token::from_env()?;
        }
        let (end, reader) = endpoint.read("end=0", Some(TIMEOUT))?;
        let mut header = reader.header().clone();
        header.end = Some(Position(end));
        Ok(Self { endpoint, header })
    }

    /// Every record, streamed. With `follow`, also each new one as soon as it is stored.
    pub fn records(&self, follow: bool) -> impl Iterator<Item = Result<Record, WebError>> {
        let read = match self.header.end.filter(|_| !follow) {
            Some(end) => self.endpoint.read(&format!("end={end}"), Some(TIMEOUT)),
            None => self.endpoint.read("follow=true", None),
        };
        let (reader, failure) = match read {
            Ok((_, reader)) => (Some(reader), None),
            Err(failure) => (None, Some(Err(failure))),
        };
        let records = reader.into_iter().flatten();
        (records.map(|it| it.map_err(WebError::unavailable))).chain(failure)
    }
}

impl Endpoint {
    fn parse(text: &str) -> Option<Self> {
        let given = Url::parse(text).ok()?;
        if given.scheme() != "http" || given.authority().contains('@') {
            return None;
        }
        let (host, port) = (given.host()?, given.port_or_known_default()?);
        let origin = format!("http://{host}:{port}");
        // A proxy, such as kubectl's, may serve it below a path.
        let base = given.path().trim_end_matches('/');
        let base = base.strip_suffix("/log").unwrap_or(base);
        Some(Self {
            url: format!("{origin}{base}/log").parse().ok()?,
            origin,
            token: Token::from_uri(&text.parse().ok()?),
        })
    }

    /// Returns the log's end, and its records.
    fn read(
        &self,
        query: &str,
        timeout: Option<Duration>,
    ) -> Result<(u64, EventReader<'static>), WebError> {
        let origin = &self.origin;
        let response = self.get(query, timeout).map_err(|error| {
            let cause = successors(Some(&*error), |it| (*it).source()).last();
            WebError::unavailable(format!(
                "no controller answers at {origin}: {}. One that runs prints its URL as it \
                 starts; for one that has stopped, name its log's folder",
                cause.unwrap_or(&*error)
            ))
        })?;
        let end = response.headers().get(END_HEADER);
        let end = end.and_then(|it| it.to_str().ok()?.parse().ok());
        match (response.status(), end) {
            (StatusCode::OK, Some(end)) => {
                let warn = Rc::new(|text| tracing::warn!("{text}"));
                let reader = EventReader::new(origin, Body(response), warn);
                Ok((end, reader.map_err(WebError::unavailable)?))
            }
            (StatusCode::FORBIDDEN | StatusCode::SERVICE_UNAVAILABLE, _) => {
                let mut text = Vec::new();
                let _ = response.take(MAX_ERROR_BYTES).read_to_end(&mut text);
                let text = safe_line(String::from_utf8_lossy(&text).trim());
                Err(WebError::unavailable(format!("{origin} refuses: {text}")))
            }
            (status, _) => Err(WebError::bad_input(format!(
                "{origin} answers {status}, and not with a log; name the URL that the controller \
                 prints as it starts"
            ))),
        }
    }

    fn get(&self, query: &str, timeout: Option<Duration>) -> Result<Response, Box<dyn Error>> {
        let client = Client::builder()
            .tls_backend_preconfigured(Trust::System.client_config()?)
            .no_proxy()
            .redirect(redirect::Policy::none())
            .connect_timeout(TIMEOUT)
            .timeout(timeout);
        let mut request = client.build()?.get(format!("{}?{query}", self.url));
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, token.bearer());
        }
        Ok(request.send()?)
    }
}

/// A response's body, with an error that says what a broken connection means here.
struct Body(Response);

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let cause = "the log broke off; the controller has stopped, or its output says why";
        self.0.read(buffer).map_err(|_| io::Error::other(cause))
    }
}
