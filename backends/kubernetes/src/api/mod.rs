//! Single requests to the API server: each is sent once, and each has a time-out.

mod error;
pub(crate) mod list;
mod retry;
mod url;

use std::time::Duration;

use benchfold_events::{Kind, Object, Refusal, Target};
use http::{Method, Request, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) use error::{Fault, Meaning};
pub(crate) use retry::{Outage, insist};
pub(crate) use url::{Address, Resource};

/// Our user agent and field manager.
pub(crate) const AGENT: &str = "benchfold";
/// The server gives an admission webhook up to 30 s, and its answer says more than our time-out.
pub(crate) const PATIENCE: Duration = Duration::from_secs(40);

#[derive(Clone)]
pub(crate) struct Api(pub(crate) kube::Client);

impl Api {
    pub(crate) async fn get(&self, address: &Address) -> Result<Value, Fault> {
        self.json(Method::GET, address, None).await
    }

    /// A create, a replace or a merge patch. A field that the server does not know is an error:
    /// dropped in silence, it would be written again for ever.
    pub(crate) async fn write(
        &self,
        method: Method,
        address: Address,
        body: &Value,
    ) -> Result<Value, Fault> {
        let address = address
            .with("fieldManager", AGENT)
            .with("fieldValidation", "Strict");
        self.json(method, &address, Some(body)).await
    }

    pub(crate) async fn delete(&self, address: &Address, options: &Value) -> Result<Value, Fault> {
        self.json(Method::DELETE, address, Some(options)).await
    }

    /// A response to be read piece by piece. It fails once the server is silent for `patience`.
    pub(crate) async fn stream(
        &self,
        address: &Address,
        patience: Duration,
    ) -> Result<Stream, Fault> {
        let body = within(patience, self.send(Method::GET, address, None)).await?;
        Ok(Stream { body, patience })
    }

    async fn json(
        &self,
        method: Method,
        address: &Address,
        body: Option<&Value>,
    ) -> Result<Value, Fault> {
        within(PATIENCE, async {
            let body = self.send(method, address, body).await?;
            let bytes = body.collect_bytes().await?;
            serde_json::from_slice(&bytes)
                .and_then(manifest)
                .map_err(unreadable)
        })
        .await
    }

    async fn send(
        &self,
        method: Method,
        address: &Address,
        body: Option<&Value>,
    ) -> Result<Body, Fault> {
        let content_type = match method {
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let bytes = body.map(Value::to_string).unwrap_or_default().into_bytes();
        let request = Request::builder()
            .method(method)
            .uri(address.uri())
            .header(header::USER_AGENT, AGENT)
            .header(header::CONTENT_TYPE, content_type)
            .body(Body::from(bytes))
            .map_err(kube::Error::HttpError)?;
        let (head, body) = self.0.send(request).await?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let body = body.collect_bytes().await?;
        let fault = Fault::of_response(&head, &body, address.resource);
        Err(match &address.custom {
            Some(kind) if fault.meaning == Meaning::Refused(Refusal::UnknownKind) => Fault::new(
                fault.meaning,
                format!(
                    "the cluster does not serve {kind} as {}; is its CRD installed?",
                    kind.api_version
                ),
            ),
            _ => fault,
        })
    }
}

pub(crate) struct Stream {
    body: Body,
    patience: Duration,
}

impl Stream {
    /// The next piece, or `None` at the end.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        let frame = within(self.patience, async {
            Ok(self.body.frame().await.transpose()?)
        });
        Ok(frame
            .await?
            .map(|frame| frame.into_data().unwrap_or_default().into()))
    }
}

pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let late = |_| {
        Fault::unknown(format!(
            "no answer from the API server in {} s",
            limit.as_secs()
        ))
    };
    tokio::time::timeout(limit, work).await.map_err(late)?
}

/// Reads an object. The API server stores deeper JSON than we can parse. Such a spec is replaced by
/// one that is merely too deep to be valid, so that the object can be told so.
pub(crate) fn manifest(raw: &RawValue) -> serde_json::Result<Value> {
    #[derive(serde::Deserialize)]
    struct Shallow {
        metadata: Value,
        status: Option<Value>,
    }
    serde_json::from_str(raw.get()).or_else(|_| {
        let Shallow { metadata, status } = serde_json::from_str(raw.get())?;
        let spec = (0..128).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
        Ok(serde_json::json!({"metadata": metadata, "spec": spec, "status": status}))
    })
}

pub(crate) fn unreadable(error: serde_json::Error) -> Fault {
    Fault::unknown(format!("the API server's answer cannot be read: {error}"))
}

pub(crate) fn object(kind: Kind, manifest: &Value) -> Result<Object, Fault> {
    Object::from_manifest(kind, manifest).map_err(Fault::unknown)
}

/// Makes a write apply only to this object, at this version.
pub(crate) fn preconditions(target: &Target) -> Value {
    serde_json::json!({"uid": target.uid, "resourceVersion": target.version.0.to_string()})
}
