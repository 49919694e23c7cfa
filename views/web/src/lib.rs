//! The read-only web pages of a log and of a results store, the server that offers them with a running
//! controller's log, and the client that reads that log.

mod assets;
mod client;
mod frame;
mod history;
mod log_index;
mod pages;
mod protocol;
mod server;
#[cfg(test)]
mod tests;
mod token;

use std::fmt::Display;

pub use client::RemoteLog;
pub use history::{CommitUrl, HistoryOptions, Written, write_site};
pub use log_index::{LogCopy, LogIndex, LogState, ObjectState};
pub use pages::{Freshness, ServedStore, Site, routes};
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
