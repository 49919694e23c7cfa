//! Sends tracing to standard error.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

use crate::terminal::stderr::Stderr;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    /// One object on each line
    Json,
}

pub(crate) fn init(format: Format) {
    let filter = EnvFilter::try_from_env("BENCHFOLD_LOG")
        .unwrap_or_else(|_| "warn,benchfold=info,kube_client=off".into());
    let lines = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(|| Stderr);
    match format {
        Format::Text => lines.with_ansi(std::io::stderr().is_terminal()).init(),
        Format::Json => lines.json().flatten_event(true).init(),
    }
}
