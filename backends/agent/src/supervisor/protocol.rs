//! What a backend and a supervisor tell each other.
//!
//! The backend writes JSON lines to the supervisor's input: a [`Greeting`], a [`Request`], and then
//! what that request allows. The supervisor's [`Report`]s are JSON lines within the command's own
//! output, each after the greeting's marker. So any program that relays the three standard streams
//! can stand between the two.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::probe::{HttpGet, TcpSocket};
use crate::host::Facts;

/// The backend's first line.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    /// The backend's version, which must be the supervisor's.
    pub version: String,
    /// A random text that the command cannot know.
    pub marker: String,
}

/// The backend's second line.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Run a command. [`Control`] lines follow, and their end kills it.
    Run(CommandSpec),
    /// Run a command without output, and kill it after this time.
    Exec(CommandSpec, Duration),
    /// Connect to a port within this time.
    Tcp(TcpSocket, Duration),
    /// Get a page within this time.
    Http(HttpGet, Duration),
    /// Tell of the machine.
    Describe,
    /// At the end of the input, run the last command that it listed, and remove this folder.
    CleanUp(Option<PathBuf>),
}

/// A command, and how to run it.
#[derive(Serialize, Deserialize)]
pub struct CommandSpec {
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// Added to the supervisor's own environment. If a name repeats, the later value wins.
    pub env: Vec<(String, String)>,
    /// Its working folder, if not the supervisor's.
    pub working_dir: Option<String>,
    /// Where the supervisor runs.
    pub place: Place,
    /// Temporary folders to remove if the backend dies.
    pub scratch: Vec<PathBuf>,
    /// The command is killed if no [`Control`] line comes for this long.
    pub lease: Option<Duration>,
}

/// Where a supervisor runs.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Place {
    /// Beside the backend.
    Host,
    /// On another machine.
    Remote,
    /// In a container that has only the command.
    Container,
}

/// A line for a supervisor whose command runs.
#[derive(Serialize, Deserialize)]
pub enum Control {
    /// Sends SIGTERM to the command's process group.
    Terminate,
    /// Kills all of it.
    Kill,
    /// Renews the lease.
    Heartbeat,
}

/// A line of the supervisor.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Report {
    /// The first on both streams. What came before is the relay's.
    Ready,
    /// The command has begun at this time, as the leader of this process group.
    Started(SystemTime, i32),
    /// The last on both streams.
    Done(Answer),
}

/// What came of a [`Request`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    /// The command has ended, and all its descendants are gone.
    Exited(Exit),
    /// Why the command did not start.
    NotStarted(String),
    /// Whether a port or a page answered.
    Probed(bool),
    /// The machine, and its time.
    Described(Facts, SystemTime),
}

/// How a container's command ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    /// Its exit code, or 128 plus the number of the signal that ended it.
    pub code: i32,
    /// How long it ran, by a monotonic clock. This is the step's `duration`.
    pub duration: Duration,
    /// Whether the kernel killed one of its processes for lack of memory.
    pub out_of_memory: bool,
}

/// Writes `prefix` and a message as one line, with one write.
pub fn send(mut to: impl Write, prefix: &str, message: &impl Serialize) -> io::Result<()> {
    let line = format!("{prefix}{}\n", serde_json::to_string(message)?);
    to.write_all(line.as_bytes())
}

/// Reads one message. The end of the stream is an error.
pub(super) fn receive<T: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    from.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
