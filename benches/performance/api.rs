//! A minimal Kubernetes client for the namespace `default`. Any failure ends the benchmark.

use std::path::Path;

use futures::{AsyncBufReadExt, Stream, StreamExt};
use http::{Method, Request, header};
use kube::config::Kubeconfig;
use kube::{Client, Config};
use serde_json::Value;

#[derive(Clone)]
pub(crate) struct Api(Client);

impl Api {
    pub(crate) async fn new(kubeconfig: &Path) -> Self {
        let file = Kubeconfig::read_from(kubeconfig).unwrap();
        let config = Config::from_custom_kubeconfig(file, &Default::default()).await;
        Self(config.unwrap().try_into().unwrap())
    }

    /// `path` begins with the resource, as in `pods/NAME/status`.
    pub(crate) async fn send(&self, method: Method, path: &str, body: &Value) -> Value {
        let answer = self.try_send(method, path, body).await;
        answer.unwrap_or_else(|| panic!("{path} is not there"))
    }

    /// `None` if the object has gone.
    pub(crate) async fn try_send(&self, method: Method, path: &str, body: &Value) -> Option<Value> {
        match self.0.request(request(method, path, body)).await {
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => None,
            answer => Some(answer.unwrap_or_else(|error| panic!("{path}: {error}"))),
        }
    }

    pub(crate) async fn create(&self, resource: &str, manifest: &Value) -> Value {
        self.send(Method::POST, resource, manifest).await
    }

    /// The type and the object of each watch event. Existing objects come first.
    pub(crate) async fn watch(
        &self,
        resource: &str,
    ) -> impl Stream<Item = (Value, Value)> + Unpin + use<> {
        let path = format!("{resource}?watch=true&resourceVersion=0&timeoutSeconds=86400");
        let stream = self
            .0
            .request_stream(request(Method::GET, &path, &Value::Null));
        Box::pin(stream.await.unwrap().lines().map(|line| {
            let mut change: Value = serde_json::from_str(&line.unwrap()).unwrap();
            (change["type"].take(), change["object"].take())
        }))
    }
}

fn request(method: Method, path: &str, body: &Value) -> Request<Vec<u8>> {
    let root = match path.split(['/', '?']).next().unwrap() {
        "namespaces" => "/api/v1",
        "pods" | "serviceaccounts" => "/api/v1/namespaces/default",
        "jobs" => "/apis/batch/v1/namespaces/default",
        _ => "/apis/benchfold.dev/v1alpha1/namespaces/default",
    };
    let content_type = match method {
        Method::PATCH => "application/merge-patch+json",
        _ => "application/json",
    };
    let body = Some(body).filter(|it| !it.is_null()).map(Value::to_string);
    Request::builder()
        .method(method)
        .uri(format!("{root}/{path}"))
        .header(header::CONTENT_TYPE, content_type)
        .body(body.unwrap_or_default().into_bytes())
        .unwrap()
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
