//! The interface between a local run's kubelet and whatever runs its containers.

pub(crate) mod cleanup;
mod container;
mod files;
mod host;
mod reports;
mod session;
mod supervisor;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::SystemTime;

pub use benchfold_agent::Facts;
pub use benchfold_agent::supervisor::{Exit, HttpGet, TcpSocket};

pub use cleanup::Cleanup;
pub use container::{Container, Image, Limits, Mount, Pod, Probe, PullPolicy};
pub use files::{Files, HostFiles, Medium};
pub use host::Host;
pub use supervisor::Supervisor;

/// The address of a pod that shares its node's network.
pub(crate) const LOOPBACK: &str = "127.0.0.1";

/// Runs containers on one machine, the *node*.
///
/// For each pod, the kubelet calls [`prepare`](Self::prepare) once, and then [`start`](Self::start)
/// for each container in its turn. Order, restarts, timeouts and retries are the kubelet's work.
/// Every method may block, and several are called at once from different threads.
///
/// Nothing that an executor has started may outlast this process, even after `kill -9`.
/// [`Supervisor`] and [`Cleanup`] see to that.
pub trait Executor: Send + Sync {
    /// Describes the node.
    fn node(&self) -> &Node;

    /// The node's files, which hold the volumes.
    fn files(&self) -> &dyn Files;

    /// Pulls a pod's images and sets up its network. None of this is measured.
    fn prepare(&self, _pod: &Pod) -> Result<Sandbox, Error> {
        Ok(Sandbox::default())
    }

    /// Starts a container, and returns once its command runs.
    fn start(&self, container: &Container, output: Output) -> Result<Box<dyn Process>, Error>;

    /// Tries a probe once, from within `container`, and tells whether it passed.
    fn probe(&self, container: &Container, probe: &Probe) -> bool;
}

/// A container that has started.
pub trait Process: Send + Sync {
    /// When its command began.
    fn started(&self) -> SystemTime;

    /// Sends it a signal, without waiting. It may have ended.
    fn signal(&self, signal: Signal);

    /// Waits until the command has ended and all its output is written. It is called once.
    fn wait(&self) -> Result<Exit, Error>;

    /// Waits until nothing is left of the container. It is called once, after `wait`.
    fn remove(&self) {}
}

/// A container's two streams. A write blocks while the parser is behind, so copy them as they
/// come, and keep nothing.
pub struct Output {
    /// Its standard output.
    pub stdout: Box<dyn Write + Send>,
    /// Its standard error.
    pub stderr: Box<dyn Write + Send>,
}

/// How to stop a container.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Signal {
    /// SIGTERM.
    Terminate,
    /// SIGKILL, for all its processes.
    Kill,
}

/// The machine that runs the containers.
#[derive(Clone, Debug)]
pub struct Node {
    /// Its name in statuses and reports. Only this host may have [`Node::THIS_HOST`].
    pub name: String,
    /// What a container becomes there.
    pub isolation: Isolation,
    /// The command that starts the agent, as a container sees it.
    pub agent: Vec<String>,
    /// What the history records of it.
    pub facts: Facts,
}

impl Node {
    /// The name of the machine that Benchfold itself runs on.
    pub const THIS_HOST: &str = "localhost";
}

/// What a container becomes on a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Isolation {
    /// A process with the node's programs and network. A [`Container`] then has no image, mounts,
    /// limits or user, and the kubelet replaces the mount paths in its text.
    Processes,
    /// A container of its image, in a pod with an address of its own.
    Containers,
}

/// What a pod's containers share.
pub struct Sandbox {
    /// The address at which other pods reach it.
    pub address: String,
    /// For each image's name, its ID: `sha256:…`, or that after the repository and `@`.
    pub images: BTreeMap<String, String>,
    /// It is dropped once the containers are removed.
    pub guard: Box<dyn Send>,
}

impl Default for Sandbox {
    /// The node's own network, and no images.
    fn default() -> Self {
        Self {
            address: LOOPBACK.to_owned(),
            images: BTreeMap::new(),
            guard: Box::new(()),
        }
    }
}

/// Why an executor could not do something. The text is shown to the user.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The image of this name cannot be had, for this cause. The step fails with `ImagePull`.
    #[error("{0}: {1}")]
    Image(String, String),
    /// The node or the way to it failed. The attempt is `Disrupted`, and is repeated.
    #[error("{0}")]
    Disrupted(String),
    /// Anything else. The step fails with `Error`.
    #[error("{0}")]
    Failed(String),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
