//! The JSON lines that a supervisor and its parent exchange over the supervisor's standard input.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;

use benchfold_events::Time;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The parent's first line.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Run(CommandSpec),
    /// Remove this folder once the parent has closed the connection.
    Remove(PathBuf),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CommandSpec {
    pub(crate) argv: Vec<String>,
    /// Added to the supervisor's own environment. If a name repeats, the later value wins.
    pub(crate) env: Vec<(String, String)>,
    pub(crate) working_dir: Option<String>,
    /// Temporary folders to remove if the parent dies.
    pub(crate) scratch: Vec<PathBuf>,
}

/// The parent's further lines.
#[derive(Serialize, Deserialize)]
pub(crate) enum StopSignal {
    Terminate,
    Kill,
}

/// The supervisor's first line is a `Result` of this, or of why the command did not start.
#[derive(Serialize, Deserialize)]
pub(crate) struct Started {
    pub(crate) group: i32,
    pub(crate) at: Time,
}

/// The supervisor's last line. All of the command's descendants are gone by then.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ended {
    pub(crate) code: i32,
    /// The start plus what the monotonic clock measured.
    pub(crate) at: Time,
}

pub(crate) fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line)
}

/// Reads one message. The end of the stream is an error.
pub(crate) fn receive<T: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    from.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
