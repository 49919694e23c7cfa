//! The flags that say where to listen.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use benchfold_web::{Listener, Token};

use crate::failure::Result;

const DEFAULT_PORT: u16 = 7465;

#[derive(clap::Args)]
pub(crate) struct ListenFlags {
    /// Serve the web page and the log here, read-only, or `off` [default: 127.0.0.1:7465, or a
    /// free port if that is taken]
    #[arg(long, value_name = "ADDR", value_parser = parse_listen)]
    listen: Option<Listen>,
    /// Also answer to this host name, such as a Service's; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
}

/// `None` is `off`.
#[derive(Clone, Copy)]
struct Listen(Option<SocketAddr>);

fn parse_listen(text: &str) -> Result<Listen, &'static str> {
    let address = (text != "off").then(|| parse_address(text)).transpose();
    let help = "expected an address such as 127.0.0.1:7465 or 0.0.0.0:7465, a port, or `off`";
    address.map(Listen).or(Err(help))
}

/// Parses `HOST:PORT`, or a bare port, which is then on loopback.
pub(crate) fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let address = match text.strip_prefix("localhost:").unwrap_or(text).parse() {
        Ok(port) => Some(loopback(port)),
        Err(_) => text.to_socket_addrs().ok().and_then(|mut all| all.next()),
    };
    address.ok_or("expected an address such as 0.0.0.0:9465, or a port")
}

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// Whether readers need a random token, unless the environment gives one.
#[derive(Clone, Copy)]
pub(crate) enum Authentication {
    Token,
    Open,
}

impl Authentication {
    /// In a pod no token is needed: its loopback is private, and the cluster decides who may
    /// forward a port to it.
    pub(crate) fn for_controller() -> Self {
        match std::env::var_os("KUBERNETES_SERVICE_HOST") {
            Some(host) if !host.is_empty() => Self::Open,
            _ => Self::Token,
        }
    }
}

impl ListenFlags {
    pub(crate) fn bind(&self, authentication: Authentication) -> Result<Option<Listener>> {
        let token = match (Token::from_env()?, authentication) {
            (None, Authentication::Token) => Some(Token::random()?),
            (token, _) => token,
        };
        let bind = |address| Listener::bind(address, &self.allow_host, token.clone());
        Ok(match self.listen {
            Some(Listen(address)) => address.map(bind).transpose()?,
            None => Some(bind(loopback(DEFAULT_PORT)).or_else(|_| bind(loopback(0)))?),
        })
    }
}
