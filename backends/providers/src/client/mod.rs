//! Sends single HTTP requests to providers and webhooks.

mod connect;
pub(crate) mod reply;
mod transport_error;

use benchfold_events::{ProviderApi, ProviderSpec};
use http::{HeaderMap, HeaderName, HeaderValue, header};
use serde_json::Value;

use crate::error::{Result, refused};
use reply::Reply;

type Fields<'a> = [(&'a str, &'a str)];

/// A base URL, and what every request to it needs.
pub(crate) struct Endpoint<'a> {
    url: &'a str,
    ca_bundle: Option<&'a str>,
    headers: HeaderMap,
}

impl<'a> Endpoint<'a> {
    pub(crate) fn for_provider(
        provider: &'a ProviderSpec,
        authorization: Option<String>,
    ) -> Result<Self> {
        let url = provider.url.trim_end_matches('/');
        let mut endpoint = Self::new(url, provider.ca_bundle.as_deref());
        let default_header = (provider.api == ProviderApi::Prometheus).then_some("x-scope-orgid");
        if let Some(header) = provider.tenant_header.as_deref().or(default_header) {
            endpoint = endpoint.header(header, provider.tenant.as_deref())?;
        }
        endpoint.header("authorization", authorization.as_deref())
    }

    pub(crate) fn new(url: &'a str, ca_bundle: Option<&'a str>) -> Self {
        let accept = (header::ACCEPT, HeaderValue::from_static("application/json"));
        let headers = HeaderMap::from_iter([accept]);
        Self {
            url,
            ca_bundle,
            headers,
        }
    }

    /// Adds a header to every request, if it has a value.
    pub(crate) fn header(mut self, name: &str, value: Option<&str>) -> Result<Self> {
        if let Some(value) = value {
            let fault = "holds a line break or a control character";
            let value = HeaderValue::from_str(value)
                .map_err(|_| refused(format!("the value for the header {name} {fault}")))?;
            let name = HeaderName::try_from(name)
                .map_err(|_| refused(format!("{name:?} is no name of a header")))?;
            self.headers.insert(name, value);
        }
        Ok(self)
    }

    pub(crate) async fn get(&self, path: &str, query: &Fields<'_>) -> Result<Value> {
        let path = format!("{path}?{}", form(query));
        self.send(&path, None).await?.json()
    }

    pub(crate) async fn post_form(&self, path: &str, fields: &Fields<'_>) -> Result<Value> {
        let body = ("application/x-www-form-urlencoded", form(fields));
        self.send(path, Some(body)).await?.json()
    }

    pub(crate) async fn post_json(&self, path: &str, body: &Value) -> Result<Value> {
        let body = ("application/json", body.to_string());
        self.send(path, Some(body)).await?.json()
    }

    /// Posts to the URL itself. Any 2xx status is a success, whatever the body.
    pub(crate) async fn deliver(&self, body: &Value) -> Result<()> {
        let body = ("application/json", body.to_string());
        self.send("", Some(body)).await?.check_status()
    }

    /// A GET or, given a content type and a body, a POST.
    async fn send(&self, path: &str, body: Option<(&str, String)>) -> Result<Reply> {
        let url = connect::parse_url(&format!("{}{path}", self.url))?;
        let client = connect::client_for(&url, self.ca_bundle).await?;
        let request = match body {
            None => client.get(url.clone()),
            Some((content_type, text)) => client
                .post(url.clone())
                .header(header::CONTENT_TYPE, content_type)
                .body(text),
        };
        let describe = |error| transport_error::describe(error, &url);
        let response = request.headers(self.headers.clone()).send().await;
        let reply = Reply::read(response.map_err(describe)?).await;
        reply.map_err(describe)
    }
}

fn form(fields: &Fields) -> String {
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.extend_pairs(fields).finish()
}

pub(crate) fn url_encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
