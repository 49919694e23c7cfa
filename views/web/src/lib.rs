//! The read-only web page, the server that offers it with a running controller's log, and the
//! client that reads that log.

mod client;
mod log_index;
mod pages;
mod server;
#[cfg(test)]
mod tests;
mod token;

use std::fmt::Display;

pub use client::RemoteLog;
pub use log_index::{LogIndex, LogState, ObjectHistory, ObjectState};
pub use pages::{Site, routes};
pub use server::{Listener, Server, spawn};
pub use token::Token;

/// Why a log cannot be served or fetched.
#[derive(Debug, thiserror::Error)]
pub enum WebError {
    /// The user gave a wrong URL or token.
    #[error("{0}")]
    BadInput(String),
    /// The port or the other side cannot be used.
    #[error("{0}")]
    Unavailable(String),
}

impl WebError {
    fn bad_input(cause: impl Display) -> Self {
        Self::BadInput(cause.to_string())
    }

    fn unavailable(cause: impl Display) -> Self {
        Self::Unavailable(cause.to_string())
    }
}
