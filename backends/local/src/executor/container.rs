//! What the kubelet asks an executor to run. Templates and `$(NAME)` are already expanded.

use std::path::PathBuf;
use std::time::Duration;

use benchfold_agent::supervisor::{HttpGet, TcpSocket};
use serde::Deserialize;

/// A pod that is about to start.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pod {
    /// Its UID.
    pub id: String,
    /// Its name, which is its host name too.
    pub name: String,
    /// The image of each container, in start order.
    pub images: Vec<Image>,
}

/// An image as a container names it.
#[derive(Clone, Debug)]
pub struct Image {
    /// Its name, as in `redis:7.4`.
    pub name: String,
    /// When to pull it.
    pub pull: PullPolicy,
}

/// A container's `imagePullPolicy`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum PullPolicy {
    /// Even if the node has it.
    Always,
    /// If the node lacks it.
    #[default]
    IfNotPresent,
    /// Not at all.
    Never,
}

/// A container to run. All its text is the user's, so no shell may interpret it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Container {
    /// The UID of its pod.
    pub pod: String,
    /// Its name within the pod.
    pub name: String,
    /// The name of its image.
    pub image: Option<String>,
    /// The program and its first arguments. If it is empty, the image's entry point runs.
    pub command: Vec<String>,
    /// The other arguments. If both lists are empty, the image's own are taken.
    pub args: Vec<String>,
    /// Variables to add. If a name repeats, the later value wins.
    pub env: Vec<(String, String)>,
    /// The folder to run in, if not the default.
    pub working_dir: Option<String>,
    /// The node's files that it sees.
    pub mounts: Vec<Mount>,
    /// What it may use.
    pub limits: Limits,
    /// The ID of its user, if not the image's.
    pub user: Option<u32>,
    /// The ID of its group, if not the user's.
    pub group: Option<u32>,
}

/// A file or folder of the node that a container sees.
#[derive(Clone, Debug)]
pub struct Mount {
    /// Its path on the node.
    pub source: PathBuf,
    /// Its path in the container.
    pub target: String,
    /// Whether the container may not change it.
    pub read_only: bool,
}

/// A container's `resources.limits`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// In cores.
    pub cpu: Option<f64>,
    /// In bytes.
    pub memory: Option<u64>,
}

/// One try of a startup or readiness probe, with the time after which it has failed.
#[derive(Clone, Debug)]
pub enum Probe {
    /// A command that must exit with 0. It gets the container's variables and working folder.
    Exec(Vec<String>, Duration),
    /// A connection.
    Tcp(TcpSocket, Duration),
    /// A request.
    Http(HttpGet, Duration),
}
