//! Single HTTP requests that are answered with JSON. No redirect is followed.

mod connect;
mod tls;

use std::error::Error;
use std::fmt::Display;

use benchfold_events::{ProviderApi, ProviderSpec, Span};
use chrono::{DateTime, Utc};
use http::response::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri, header};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use serde_json::Value;

use crate::error::ProviderError;

pub(crate) const MAX_REPLY_BYTES: usize = 4 << 20;
/// Where the APIs put the words of an error, the most telling first.
const ERROR_MESSAGE_POINTERS: [&str; 7] = [
    "/error/root_cause/0/reason",
    "/error/reason",
    "/error/details/errorMessage",
    "/error/message",
    "/error_description",
    "/error",
    "/errors/0",
];

pub(crate) type Fields<'a> = [(&'a str, &'a str)];

pub(crate) struct Endpoint<'a> {
    url: &'a str,
    ca_bundle: Option<&'a str>,
    headers: HeaderMap,
}

impl<'a> Endpoint<'a> {
    pub(crate) fn for_provider(provider: &'a ProviderSpec) -> Result<Self, ProviderError> {
        let url = provider.url.trim_end_matches('/');
        let server = Self::new(url, provider.ca_bundle.as_deref());
        let usual = (provider.api == ProviderApi::Prometheus).then_some("x-scope-orgid");
        match provider.tenant_header.as_deref().or(usual) {
            Some(header) => server.header(header, provider.tenant.as_deref()),
            None => Ok(server),
        }
    }

    pub(crate) fn new(url: &'a str, ca_bundle: Option<&'a str>) -> Self {
        let headers = HeaderMap::new();
        Self {
            url,
            ca_bundle,
            headers,
        }
    }

    /// Adds a header to every request, if it has a value.
    pub(crate) fn header(mut self, name: &str, value: Option<&str>) -> Result<Self, ProviderError> {
        if let Some(value) = value {
            let value = HeaderValue::from_str(value).map_err(|_| {
                ProviderError::Refused(format!(
                    "the value for the header {name} holds a line break or a control character"
                ))
            })?;
            let name = HeaderName::try_from(name)
                .map_err(|_| ProviderError::Refused(format!("{name:?} is no name of a header")))?;
            self.headers.insert(name, value);
        }
        Ok(self)
    }

    pub(crate) async fn get(
        &self,
        path: &str,
        fields: &Fields<'_>,
    ) -> Result<Value, ProviderError> {
        self.send(&format!("{path}?{}", form(fields)), None).await
    }

    pub(crate) async fn post_form(
        &self,
        path: &str,
        all: &Fields<'_>,
    ) -> Result<Value, ProviderError> {
        let body = ("application/x-www-form-urlencoded", form(all));
        self.send(path, Some(body)).await
    }

    pub(crate) async fn post_json(&self, path: &str, body: &Value) -> Result<Value, ProviderError> {
        let body = ("application/json", body.to_string());
        self.send(path, Some(body)).await
    }

    /// Posts to the URL itself. Any success will do, whatever it says.
    pub(crate) async fn deliver(&self, body: &Value) -> Result<(), ProviderError> {
        let body = ("application/json", body.to_string());
        let (head, reply) = self.exchange("", Some(body)).await?;
        match failure(&head, &reply) {
            _ if head.status.is_success() => Ok(()),
            ProviderError::NoData(_) => Err(ProviderError::Refused(head.status.to_string())),
            error => Err(error),
        }
    }

    async fn send(&self, path: &str, body: Option<(&str, String)>) -> Result<Value, ProviderError> {
        let (head, reply) = self.exchange(path, body).await?;
        read(&head, &reply)
    }

    async fn exchange(
        &self,
        path: &str,
        body: Option<(&str, String)>,
    ) -> Result<(Parts, Vec<u8>), ProviderError> {
        let (url, request) = self.request(path, body).ok_or_else(|| {
            ProviderError::Refused("the URL is not valid, or too long with the query".to_owned())
        })?;
        let stream = TokioIo::new(connect::open(&url, self.ca_bundle).await?);
        let handshake = hyper::client::conn::http1::handshake(stream);
        let (mut sender, connection) = handshake.await.map_err(broken)?;
        let exchange = async {
            let response = sender.send_request(request).await.map_err(broken)?;
            let (head, mut body) = response.into_parts();
            let mut bytes = Vec::new();
            while bytes.len() <= MAX_REPLY_BYTES
                && let Some(frame) = body.frame().await
            {
                bytes.extend_from_slice(&frame.map_err(broken)?.into_data().unwrap_or_default());
            }
            Ok((head, bytes))
        };
        // Not a task of its own, so that a time-out closes it. Its errors reach the exchange.
        let drive = async {
            let _ = connection.await;
            std::future::pending().await
        };
        tokio::select! { reply = exchange => reply, never = drive => never }
    }

    fn request(&self, path: &str, body: Option<(&str, String)>) -> Option<(Uri, Request<String>)> {
        let url: Uri = format!("{}{path}", self.url).parse().ok()?;
        url.scheme_str()
            .filter(|it| ["http", "https"].contains(it))?;
        let mut request = Request::builder()
            .uri(url.path_and_query()?.as_str())
            .header(header::HOST, url.authority()?.as_str())
            .header(header::USER_AGENT, "benchfold")
            .header(header::ACCEPT, "application/json");
        request.headers_mut()?.extend(self.headers.clone());
        let request = match body {
            None => request.body(String::new()),
            Some((content_type, text)) => request
                .method(Method::POST)
                .header(header::CONTENT_TYPE, content_type)
                .body(text),
        };
        Some((url, request.ok()?))
    }
}

pub(crate) fn url_encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn form(fields: &Fields) -> String {
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.extend_pairs(fields).finish()
}

fn broken(error: hyper::Error) -> ProviderError {
    let cause = error.source().unwrap_or(&error);
    // In TLS 1.3, a server refuses its client only after the handshake.
    (cause.downcast_ref().and_then(tls::refusal))
        .map(|message| ProviderError::Refused(format!("TLS failed: {message}")))
        .unwrap_or_else(|| ProviderError::unavailable(format!("the connection failed: {cause}")))
}

/// What a reply says is wrong.
pub(crate) fn error_message(reply: &Value) -> Option<&str> {
    let mut strings = ERROR_MESSAGE_POINTERS.iter();
    strings.find_map(|source| reply.pointer(source)?.as_str().filter(|it| !it.is_empty()))
}

pub(crate) fn rejected(error_message: &str) -> ProviderError {
    ProviderError::NoData(format!("the provider rejects the query: {error_message}"))
}

/// A number from a part of the data would look real.
pub(crate) fn partial(cause: impl Display) -> ProviderError {
    ProviderError::NoData(format!("the answer is partial: {cause}"))
}

pub(crate) fn warned(warning: &str) -> ProviderError {
    ProviderError::NoData(format!("the provider warns: {warning}"))
}

fn read(head: &Parts, body: &[u8]) -> Result<Value, ProviderError> {
    if !head.status.is_success() {
        return Err(failure(head, body));
    }
    if body.len() > MAX_REPLY_BYTES {
        return Err(ProviderError::NoData(format!(
            "the reply is larger than the limit of {} MiB; aggregate the query to one series",
            MAX_REPLY_BYTES >> 20
        )));
    }
    serde_json::from_slice(body).map_err(|_| ProviderError::unexpected("is not JSON"))
}

fn failure(head: &Parts, body: &[u8]) -> ProviderError {
    let reply = serde_json::from_slice(body).unwrap_or_default();
    let (status, error_message) = (head.status, error_message(&reply));
    let text = String::from_utf8_lossy(body);
    let message = match error_message.unwrap_or(text.trim()) {
        page if page.is_empty() || page.starts_with(['<', '{']) => status.to_string(),
        message => format!("{status}: {message}"),
    };
    match (status.as_u16(), error_message) {
        // Without words in the API's own form, it is a proxy or the wrong server that speaks.
        (400 | 422, Some(error_message)) => rejected(error_message),
        (300..400, _) => ProviderError::Refused(format!(
            "{status}: redirects are not followed; give the final address as `url`"
        )),
        (408 | 429 | 499.., _) => ProviderError::Unavailable(message, retry_after(&head.headers)),
        _ => ProviderError::Refused(message),
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Span> {
    let header = (headers.get(header::RETRY_AFTER)).or(headers.get("x-ratelimit-reset"));
    let text = header?.to_str().ok()?;
    match text.parse::<u32>() {
        Ok(seconds) => Some(Span::seconds(seconds.into())),
        Err(_) => {
            let until = DateTime::parse_from_rfc2822(text).ok()?;
            Some(Span::between(Utc::now(), until.to_utc()))
        }
    }
}
