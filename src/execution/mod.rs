//! Runs work on a backend and shows its progress, for `run` and `bisect`.

pub(crate) mod kubernetes;
pub(crate) mod local;
mod progress;
mod tracker;

use std::path::Path;

use benchfold_events::Run;

use crate::failure::{Failure, Result};
use crate::flags::cluster::ClusterFlags;
pub(crate) use tracker::Tracker;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Backend {
    /// As processes of this host; images are ignored
    Local,
    /// As Jobs, through the controller of a cluster
    Kubernetes,
}

pub(crate) struct RunOutcome {
    pub(crate) trackers: Vec<Tracker>,
    /// What ended the work early. Everything measured before that is still reported.
    pub(crate) failure: Option<Failure>,
}

/// It is shown the Run after each change of it or of its jobs.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(&Run);

impl Backend {
    /// Refuses the flags that are for another backend.
    pub(crate) fn check_flags(self, cluster: &ClusterFlags, log: Option<&Path>) -> Result<()> {
        let is_local = self == Self::Local;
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
