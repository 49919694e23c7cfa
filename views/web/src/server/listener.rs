//! A bound port, with the host names and the token that it answers to.

use std::net::{SocketAddr, TcpListener};

use super::hosts::Hosts;
use crate::WebError;
use crate::token::Token;

/// A bound socket that is not served yet.
pub struct Listener {
    pub(super) socket: TcpListener,
    pub(super) hosts: Hosts,
    pub(super) address: SocketAddr,
    pub(super) token: Option<Token>,
}

impl Listener {
    /// Binds `address`. `names` are host names to accept besides localhost. Without a `token`,
    /// anyone who reaches the port may read.
    pub fn bind(
        address: SocketAddr,
        names: &[String],
        token: Option<Token>,
    ) -> Result<Self, WebError> {
        let bound =
            TcpListener::bind(address).and_then(|socket| Ok((socket.local_addr()?, socket)));
        let (address, socket) = bound.map_err(|error| {
            WebError::unavailable(format!(
                "cannot listen on {address}: {error}; give --listen another address, or `off`"
            ))
        })?;
        if !address.ip().is_loopback() && token.is_none() {
            tracing::warn!("whoever reaches {address} can read the log, with nothing hidden");
        }
        Ok(Self {
            socket,
            hosts: Hosts::new(address.ip(), names),
            address,
            token,
        })
    }

    /// The URL to open on this machine, with the token.
    pub fn url(&self) -> String {
        let query = (self.token.as_ref()).map(|it| format!("/?{}", it.parameter()));
        self.origin() + &query.unwrap_or_default()
    }

    /// The URL without the token, for messages.
    pub fn origin(&self) -> String {
        match self.address.ip().is_unspecified() {
            true => format!("http://localhost:{}", self.address.port()),
            false => format!("http://{}", self.address),
        }
    }
}
