//! Refuses requests for other host names, against DNS rebinding: a web page could point its own
//! name at this machine, and have a visitor's browser read the log.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

#[derive(Clone)]
pub(crate) struct Hosts {
    bound: IpAddr,
    names: Arc<[String]>,
}

impl Hosts {
    pub(crate) fn new(bound: IpAddr, names: &[String]) -> Self {
        let names = names.iter().cloned().chain(["localhost".into()]).collect();
        Self { bound, names }
    }

    /// Whether this `Host` header is allowed. The port is ignored, since forwarding changes it.
    pub(crate) fn allows(&self, header: &str) -> bool {
        let Ok(authority) = header.parse::<Authority>() else {
            return false;
        };
        let host = authority.host();
        match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) if ip.is_loopback() || ip == self.bound || self.bound.is_unspecified() => true,
            _ => self.names.iter().any(|it| it.eq_ignore_ascii_case(host)),
        }
    }
}

pub(crate) async fn guard(State(hosts): State<Hosts>, request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST);
    if host.is_some_and(|it| it.to_str().is_ok_and(|it| hosts.allows(it))) {
        return next.run(request).await;
    }
    let message = "this host name is not served; use localhost, or start the server with \
                  --allow-host NAME\n";
    (StatusCode::FORBIDDEN, message).into_response()
}
