//! Reads the log of a running controller.

use std::error::Error;
use std::io::{self, Read};
use std::rc::Rc;
use std::time::Duration;

use axum::http::{Request, Response, StatusCode, Uri, header};
use benchfold_core::Position;
use benchfold_files::{EventReader, Header};
use http_body_util::{BodyExt, Empty};
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::runtime::Runtime;

use crate::WebError;
use crate::server::END_HEADER;
use crate::token::Token;
use benchfold_files::Record;
use benchfold_text::safe_line;

/// For an answer to begin and, unless the log is followed, for each piece of it.
const PATIENCE: Duration = Duration::from_secs(30);
const SHOWN_BYTES: u64 = 300;

/// A controller's log, up to where it ended when it was opened.
pub struct Remote {
    url: Url,
    header: Header,
    end: u64,
}

struct Url {
    uri: Uri,
    /// The host and the port.
    address: String,
    token: Option<Token>,
}

impl Remote {
    /// Whether a SOURCE is meant as a controller's URL.
    pub fn is_url(source: &str) -> bool {
        source.starts_with("http://") || source.starts_with("https://")
    }

    pub fn open(url: &str) -> Result<Self, WebError> {
        let mut url = Url::parse(url).ok_or_else(|| {
            WebError::bad_input(
                "a controller's URL looks like http://127.0.0.1:7465/?token=TOKEN, with no TLS and \
                 no password; reach one in a cluster with `kubectl port-forward`",
            )
        })?;
        if url.token.is_none() {
            url.token = Token::from_env()?;
        }
        let (end, reader) = url.read("end=0", PATIENCE)?;
        let mut header = reader.header().clone();
        header.end = Some(Position(end));
        Ok(Self { url, header, end })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Every record, streamed. With `follow`, also each new one as soon as it is stored.
    pub fn records(&self, follow: bool) -> impl Iterator<Item = Result<Record, WebError>> {
        let read = match follow {
            true => self.url.read("follow=true", Duration::MAX),
            false => self.url.read(&format!("end={}", self.end), PATIENCE),
        };
        let (reader, failure) = match read {
            Ok((_, reader)) => (Some(reader), None),
            Err(failure) => (None, Some(Err(failure))),
        };
        let records = reader.into_iter().flatten();
        records
            .map(|it| it.map_err(WebError::unavailable))
            .chain(failure)
    }
}

impl Url {
    fn parse(text: &str) -> Option<Self> {
        let uri: Uri = text.parse().ok()?;
        let authority = uri.authority().filter(|it| !it.as_str().contains('@'))?;
        let address = match authority.as_str() == authority.host() {
            true => format!("{authority}:80"),
            false => format!("{}:{}", authority.host(), authority.port_u16()?),
        };
        let token = Token::from_uri(&uri);
        (uri.scheme_str() == Some("http")).then_some(Self {
            uri,
            address,
            token,
        })
    }

    /// Gives the log's end, and its records.
    fn read(
        &self,
        query: &str,
        patience: Duration,
    ) -> Result<(u64, EventReader<'static>), WebError> {
        let name = format!("http://{}", self.address);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let runtime = runtime.map_err(WebError::unavailable)?;
        let answer =
            runtime.block_on(async { tokio::time::timeout(PATIENCE, self.get(query)).await? });
        let (head, body) = answer.map(Response::into_parts).map_err(|error| {
            WebError::unavailable(format!(
                "no controller answers at {name}: {error}. One that runs prints its URL as it \
                 starts; for one that has stopped, name its log's folder"
            ))
        })?;
        let body = Body {
            body,
            piece: Bytes::new(),
            patience,
            runtime,
        };
        let end = head
            .headers
            .get(END_HEADER)
            .and_then(|it| it.to_str().ok()?.parse().ok());
        match (head.status, end) {
            (StatusCode::OK, Some(end)) => {
                let reader =
                    EventReader::new(&name, body, Rc::new(|text| tracing::warn!("{text}")));
                Ok((end, reader.map_err(WebError::unavailable)?))
            }
            (StatusCode::FORBIDDEN | StatusCode::SERVICE_UNAVAILABLE, _) => {
                let mut text = Vec::new();
                let _ = body.take(SHOWN_BYTES).read_to_end(&mut text);
                let text = safe_line(String::from_utf8_lossy(&text).trim());
                Err(WebError::unavailable(format!("{name} refuses: {text}")))
            }
            (status, _) => Err(WebError::bad_input(format!(
                "{name} answers {status}, and not with a log; name the URL that the controller \
                 prints as it starts"
            ))),
        }
    }

    async fn get(&self, query: &str) -> Result<Response<Incoming>, Box<dyn Error>> {
        let stream = TokioIo::new(TcpStream::connect(&self.address).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection);
        // A proxy, such as kubectl's, may serve it below a path.
        let base = self.uri.path().trim_end_matches('/');
        let base = base.strip_suffix("/log").unwrap_or(base);
        let mut request =
            Request::get(format!("{base}/log?{query}")).header(header::HOST, &self.address);
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, token.bearer());
        }
        Ok(sender
            .send_request(request.body(Empty::<Bytes>::new())?)
            .await?)
    }
}

/// A response's body, for a reader that blocks.
struct Body {
    body: Incoming,
    piece: Bytes,
    patience: Duration,
    runtime: Runtime,
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty() {
            let next = async { tokio::time::timeout(self.patience, self.body.frame()).await };
            match self.runtime.block_on(next) {
                Ok(Some(Ok(frame))) => self.piece = frame.into_data().unwrap_or_default(),
                Ok(None) => return Ok(0),
                Ok(Some(Err(_))) | Err(_) => {
                    return Err(io::Error::other(
                        "the log broke off; the controller has stopped, or its output says why",
                    ));
                }
            }
        }
        let piece = self.piece.split_to(buffer.len().min(self.piece.len()));
        buffer[..piece.len()].copy_from_slice(&piece);
        Ok(piece.len())
    }
}
