//! Where work runs: in a cluster, or through an executor.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use benchfold_containers::{Containers, Engine};
use benchfold_events::AgentTask;
use benchfold_local::executor::{Error, Executor, Host};
use benchfold_text::safe_line;

use crate::failure::{Failure, Result};
use crate::flags::cluster::ClusterFlags;
use crate::terminal::output;

const AGENT_VARIABLE: &str = "BENCHFOLD_AGENT_FILE";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Backend {
    /// As processes of this host; images are ignored
    Local,
    /// As containers of this host's Podman
    Podman,
    /// As containers of this host's Docker
    Docker,
    /// As Jobs, through the controller of a cluster
    Kubernetes,
}

#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    Backend(Backend),
    /// What makes the executor of another program.
    Custom(&'a dyn Fn() -> Result<Arc<dyn Executor>, Error>),
}

impl Target<'_> {
    pub(crate) fn is_cluster(self) -> bool {
        matches!(self, Self::Backend(Backend::Kubernetes))
    }

    /// `None` for a cluster.
    pub(crate) fn executor(self) -> Result<Option<Arc<dyn Executor>>> {
        let engine = match self {
            Self::Custom(connect) => return Ok(Some(connect()?)),
            Self::Backend(Backend::Kubernetes) => return Ok(None),
            Self::Backend(Backend::Local) => return Ok(Some(Arc::new(Host::new()?))),
            Self::Backend(Backend::Podman) => Engine::Podman,
            Self::Backend(Backend::Docker) => Engine::Docker,
        };
        let on_pull = |image: &str| output::note(format_args!("pulling {}", safe_line(image)));
        Ok(Some(Arc::new(Containers::new(engine, &agent()?, on_pull)?)))
    }

    /// Refuses the flags that are for another backend.
    pub(crate) fn check_flags(self, cluster: &ClusterFlags, log: Option<&Path>) -> Result<()> {
        let is_local = !self.is_cluster();
        let misuse = if is_local && (cluster.selects_cluster() || cluster.namespace.is_some()) {
            "--kubeconfig, --context and --namespace need --backend kubernetes"
        } else if !is_local && log.is_some() {
            "--log is for local runs; in a cluster, the controller keeps the log"
        } else if log.is_some_and(Path::is_file) {
            "--log names a file, and a log needs a folder"
        } else if log.is_some_and(|it| it.to_string_lossy().contains("://")) {
            "a local run's --log is a folder; `log import` can move it to PostgreSQL"
        } else {
            return Ok(());
        };
        Err(Failure::bad_input(misuse))
    }
}

/// The program that containers start with. Only one for Linux will do, as a release for macOS has.
fn agent() -> Result<PathBuf> {
    let given = env::var_os(AGENT_VARIABLE).filter(|it| !it.is_empty());
    let beside = || {
        env::current_exe()
            .unwrap_or_default()
            .with_file_name(AgentTask::NAME)
    };
    let path = given.map_or_else(beside, PathBuf::from);
    let mut magic = [0; 4];
    let cause = match File::open(&path).and_then(|mut it| it.read_exact(&mut magic)) {
        Ok(()) if &magic == b"\x7fELF" => return Ok(path),
        Err(_) if !path.is_file() => format!("there is no {}", path.display()),
        _ => format!("{} is none", path.display()),
    };
    Err(Failure::failed(format!(
        "containers need the Linux build of {}, and {cause}; a release has it beside benchfold, \
         as do `cargo build` and `cargo install` on Linux, and {AGENT_VARIABLE} names another",
        AgentTask::NAME,
    )))
}
