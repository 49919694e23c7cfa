//! Reads the log of a running controller.

mod stored;

use std::error::Error;
use std::io::{self, Read};
use std::iter::successors;
use std::rc::Rc;
use std::sync::OnceLock;
use std::time::Duration;

use benchfold_core::Position;
use benchfold_files::{EventReader, Header, Record};
use benchfold_log::LogView;
use benchfold_text::safe_line;
use benchfold_tls::Trust;
use reqwest::blocking::{Client, Response};
use reqwest::{StatusCode, Url, header, redirect};

use crate::WebError;
use crate::protocol::END_HEADER;
use crate::token::Token;
use stored::StoredLog;

/// For connecting and, unless the log is followed, for each piece of the response.
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ERROR_BYTES: u64 = 300;

/// A controller's log, up to where it ended when it was opened.
pub struct RemoteLog {
    endpoint: Endpoint,
    /// The header that an export of the log would have.
    pub header: Header,
}

#[derive(Clone)]
struct Endpoint {
    /// Of the route `/log`, without a query.
    url: Url,
    /// The scheme, host and port, for messages.
    origin: String,
    token: Option<Token>,
    client: OnceLock<Client>,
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

    /// The log with its checkpoints, unless the controller is of a release that does not serve them.
    pub fn view(&self) -> Result<Option<LogView>, WebError> {
        let log = StoredLog::open(self.endpoint.clone(), self.header.end.unwrap_or_default())?;
        Ok(log.map(|it| LogView::new(self.header.world.as_str().into(), it)))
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
            client: OnceLock::new(),
            token: Token::from_uri(&text.parse().ok()?),
        })
    }

    /// Returns the log's end, and its records.
    fn read(
        &self,
        query: &str,
        timeout: Option<Duration>,
    ) -> Result<(u64, EventReader<'static>), WebError> {
        let response = self.accept(self.get(&format!("?{query}"), timeout)?)?;
        let end = response.headers().get(END_HEADER);
        let end = end.and_then(|it| it.to_str().ok()?.parse().ok());
        let end = end.ok_or_else(|| self.no_log(response.status()))?;
        let warn = Rc::new(|text| tracing::warn!("{text}"));
        let reader = EventReader::new(&self.origin, Body(response), warn);
        Ok((end, reader.map_err(WebError::unavailable)?))
    }

    fn accept(&self, response: Response) -> Result<Response, WebError> {
        match response.status() {
            StatusCode::OK => Ok(response),
            StatusCode::FORBIDDEN | StatusCode::SERVICE_UNAVAILABLE => {
                let mut text = Vec::new();
                let _ = response.take(MAX_ERROR_BYTES).read_to_end(&mut text);
                let text = safe_line(String::from_utf8_lossy(&text).trim());
                Err(WebError::unavailable(format!(
                    "{} refuses: {text}",
                    self.origin
                )))
            }
            status => Err(self.no_log(status)),
        }
    }

    fn no_log(&self, status: StatusCode) -> WebError {
        WebError::bad_input(format!(
            "{} answers {status}, and not with a log; name the URL that the controller prints as \
             it starts",
            self.origin
        ))
    }

    /// `rest` follows `/log`.
    fn get(&self, rest: &str, timeout: Option<Duration>) -> Result<Response, WebError> {
        self.send(rest, timeout).map_err(|error| {
            let cause = successors(Some(&*error), |it| (*it).source()).last();
            WebError::unavailable(format!(
                "no controller answers at {}: {}. One that runs prints its URL as it starts; for \
                 one that has stopped, name its log's folder",
                self.origin,
                cause.unwrap_or(&*error)
            ))
        })
    }

    fn send(&self, rest: &str, timeout: Option<Duration>) -> Result<Response, Box<dyn Error>> {
        // A command may ask for hundreds of parts, so they share a client and its connection.
        let client = match self.client.get().filter(|_| timeout.is_some()) {
            Some(client) => client.clone(),
            None => Client::builder()
                .tls_backend_preconfigured(Trust::System.client_config()?)
                .no_proxy()
                .redirect(redirect::Policy::none())
                .connect_timeout(TIMEOUT)
                .timeout(timeout)
                .build()?,
        };
        if timeout.is_some() {
            self.client.get_or_init(|| client.clone());
        }
        let mut request = client.get(format!("{}{rest}", self.url));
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
