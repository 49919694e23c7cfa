//! Refuses requests that lack the token of the printed URL. Loopback alone is no protection, since
//! every user of a machine can reach it.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use ring::rand::{self, SystemRandom};

use crate::WebError;

/// A variable keeps the token out of command lines, which other users can list.
const VARIABLE: &str = "BENCHFOLD_TOKEN";
const PARAMETER: &str = "token=";

/// An access token. Its characters need no escaping in a URL, a header or a cookie.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// A new token of 24 random bytes.
    pub fn random() -> Result<Self, WebError> {
        let bytes = rand::generate::<[u8; 24]>(&SystemRandom::new());
        let bytes =
            bytes.map_err(|_| WebError::unavailable("the system gives no random numbers"))?;
        Ok(Self(BASE64_URL_SAFE_NO_PAD.encode(bytes.expose())))
    }

    /// The token in `BENCHFOLD_TOKEN`, unless that is unset or empty.
    pub fn from_env() -> Result<Option<Self>, WebError> {
        let text = std::env::var_os(VARIABLE).unwrap_or_default();
        match text.to_string_lossy().trim() {
            "" => Ok(None),
            text => Self::parse(text).map(Some).ok_or_else(|| {
                WebError::bad_input(format!(
                    "{VARIABLE} may hold only letters, digits, `-`, `_` and `.`"
                ))
            }),
        }
    }

    pub(crate) fn from_uri(uri: &Uri) -> Option<Self> {
        pairs(uri).find_map(|it| Self::parse(it.strip_prefix(PARAMETER)?))
    }

    fn parse(text: &str) -> Option<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        text.chars().all(is_plain).then(|| Self(text.to_owned()))
    }

    pub(crate) fn parameter(&self) -> String {
        format!("{PARAMETER}{}", self.0)
    }

    pub(crate) fn bearer(&self) -> String {
        format!("Bearer {}", self.0)
    }

    /// Compares digests, so that the time taken reveals nothing about the token.
    fn matches(&self, other: &str) -> bool {
        digest(&SHA256, self.0.as_bytes()).as_ref() == digest(&SHA256, other.as_bytes()).as_ref()
    }
}

fn pairs(uri: &Uri) -> impl Iterator<Item = &str> {
    let pairs = uri.query().unwrap_or_default().split('&');
    pairs.filter(|it| !it.is_empty())
}

fn values(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter();
    values.filter_map(|it| it.to_str().ok())
}

/// A browser has one set of cookies for all ports of a host, so the cookie is named for `port`.
pub(crate) async fn guard(
    State((token, port)): State<(Token, u16)>,
    mut request: Request,
    next: Next,
) -> Response {
    let (uri, headers) = (request.uri().clone(), request.headers());
    let cookie = format!("benchfold-{port}=");
    let cookies = values(headers, header::COOKIE).flat_map(|it| it.split(';'));
    let cookies = cookies.filter_map(|it| it.trim().strip_prefix(&cookie));
    let bearers =
        values(headers, header::AUTHORIZATION).filter_map(|it| it.strip_prefix("Bearer "));
    let offered = Token::from_uri(&uri);
    let in_address = offered.iter().map(|it| it.0.as_str());
    if !(in_address.chain(cookies).chain(bearers)).any(|it| token.matches(it)) {
        let message = "the token is missing or wrong; use the whole address, with its ?token=, that \
                      the server printed at its latest start\n";
        return (StatusCode::FORBIDDEN, message).into_response();
    }
    if offered.is_none() {
        return next.run(request).await;
    }

    let query = Vec::from_iter(pairs(&uri).filter(|it| !it.starts_with(PARAMETER))).join("&");
    let mark = if query.is_empty() { "" } else { "?" };
    let is_browser = values(headers, header::ACCEPT).any(|it| it.contains("text/html"));
    let mut response = if is_browser {
        // Redirects to take the token out of the address bar, from which links are copied. The
        // target is relative, since a proxy may add a path.
        let page = uri.path().rsplit('/').next().unwrap_or_default();
        Redirect::to(&format!("./{page}{mark}{query}")).into_response()
    } else {
        *request.uri_mut() = (format!("{}{mark}{query}", uri.path()).parse()).unwrap_or(uri);
        next.run(request).await
    };
    let cookie = HeaderValue::try_from(format!("{cookie}{}; HttpOnly; SameSite=Lax", token.0));
    let headers = response.headers_mut();
    headers.extend(cookie.ok().map(|it| (header::SET_COOKIE, it)));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
