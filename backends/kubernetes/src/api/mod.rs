//! Single requests to the API server: each is sent once, and each has a timeout.
//!
//! kube gives the connection and authentication. Its typed calls and its watcher are not used: they
//! drop the `Retry-After` header, and fail a whole list if one object cannot be parsed.

mod error;
pub(crate) mod list;
mod parse;
mod retry;
mod url;

use std::time::Duration;

use benchfold_events::{Kind, Object, RefusalReason, Target};
use http::{Method, Request, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::{Value, json};

pub(crate) use error::{ApiError, ApiResult, ErrorKind, tolerate};
pub(crate) use parse::manifest;
pub(crate) use retry::{Backoff, retry};
pub(crate) use url::{Resource, ResourceUrl};

/// Our user agent and field manager.
pub(crate) const CLIENT_NAME: &str = "benchfold";
/// Longer than the 30 s that an admission webhook may take, so that we get the server's error.
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);

#[derive(Clone)]
pub(crate) struct Api(pub(crate) kube::Client);

impl Api {
    pub(crate) async fn get(&self, url: &ResourceUrl) -> ApiResult<Value> {
        self.json(Method::GET, url, None).await
    }

    pub(crate) async fn create(&self, url: &ResourceUrl, body: &Value) -> ApiResult<Value> {
        self.write(Method::POST, url, body).await
    }

    pub(crate) async fn replace(&self, url: &ResourceUrl, body: &Value) -> ApiResult<Value> {
        self.write(Method::PUT, url, body).await
    }

    pub(crate) async fn patch(&self, url: &ResourceUrl, body: &Value) -> ApiResult<Value> {
        self.write(Method::PATCH, url, body).await
    }

    /// A field that the server does not know is an error: if it were dropped silently, the
    /// controller would write it again for ever.
    async fn write(&self, method: Method, url: &ResourceUrl, body: &Value) -> ApiResult<Value> {
        let url = url.clone().with("fieldManager", CLIENT_NAME);
        let url = url.with("fieldValidation", "Strict");
        self.json(method, &url, Some(body)).await
    }

    pub(crate) async fn delete(&self, url: &ResourceUrl, options: &Value) -> ApiResult<Value> {
        self.json(Method::DELETE, url, Some(options)).await
    }

    /// Sets `spec.cancel`. A UID cannot be changed, so this fails on another Run with the same name.
    pub(crate) async fn cancel_run(&self, run: &Target) -> ApiResult<Value> {
        let patch = json!({"metadata": {"uid": run.uid}, "spec": {"cancel": true}});
        self.patch(&ResourceUrl::of(run), &patch).await
    }

    /// Opens a response to be read in chunks. It fails once the server is silent for `idle_timeout`.
    pub(crate) async fn stream(
        &self,
        url: &ResourceUrl,
        idle_timeout: Duration,
    ) -> ApiResult<BodyStream> {
        let body = with_timeout(idle_timeout, self.send(Method::GET, url, None)).await?;
        Ok(BodyStream { body, idle_timeout })
    }

    async fn json(
        &self,
        method: Method,
        url: &ResourceUrl,
        body: Option<&Value>,
    ) -> ApiResult<Value> {
        let exchange = async { Ok(self.send(method, url, body).await?.collect_bytes().await?) };
        let bytes = with_timeout(REQUEST_TIMEOUT, exchange).await?;
        manifest(&String::from_utf8_lossy(&bytes)).map_err(decode_error)
    }

    async fn send(
        &self,
        method: Method,
        url: &ResourceUrl,
        body: Option<&Value>,
    ) -> ApiResult<Body> {
        let content_type = match method {
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let bytes = body.map(Value::to_string).unwrap_or_default().into_bytes();
        let request = Request::builder()
            .method(method)
            .uri(url.path_and_query())
            .header(header::USER_AGENT, CLIENT_NAME)
            .header(header::CONTENT_TYPE, content_type)
            .body(Body::from(bytes))
            .map_err(kube::Error::HttpError)?;
        let (head, body) = self.0.send(request).await?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let body = body.collect_bytes().await?;
        let error = ApiError::from_response(&head, &body, url.resource);
        Err(match &url.custom {
            Some(kind) if error.kind == ErrorKind::Refused(RefusalReason::UnknownKind) => {
                let served = format!("{kind} as {}", kind.api_version);
                let message = format!("the cluster does not serve {served}; is its CRD installed?");
                ApiError::new(error.kind, message)
            }
            _ => error,
        })
    }
}

pub(crate) struct BodyStream {
    body: Body,
    idle_timeout: Duration,
}

impl BodyStream {
    pub(crate) async fn next(&mut self) -> ApiResult<Option<Vec<u8>>> {
        let frame = async { Ok(self.body.frame().await.transpose()?) };
        let frame = with_timeout(self.idle_timeout, frame).await?;
        Ok(frame.map(|it| it.into_data().unwrap_or_default().into()))
    }
}

pub(crate) async fn with_timeout<T>(
    limit: Duration,
    work: impl Future<Output = ApiResult<T>>,
) -> ApiResult<T> {
    let seconds = limit.as_secs();
    let timed_out = |_| ApiError::unknown(format!("no answer from the API server in {seconds} s"));
    tokio::time::timeout(limit, work).await.map_err(timed_out)?
}

pub(crate) fn decode_error(error: serde_json::Error) -> ApiError {
    ApiError::unknown(format!("the API server's answer cannot be read: {error}"))
}

pub(crate) fn object(kind: Kind, manifest: &Value) -> ApiResult<Object> {
    Object::from_manifest(kind, manifest).map_err(ApiError::unknown)
}

/// Makes a write apply only to this object, at this version.
pub(crate) fn preconditions(target: &Target) -> Value {
    json!({"uid": target.uid, "resourceVersion": target.version.0.to_string()})
}
