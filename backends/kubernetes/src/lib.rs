//! Connects Benchfold to a Kubernetes cluster.
//!
//! Everything here blocks, and runs tokio inside. Objects travel as plain JSON, so that each is
//! decoded alone.

mod api;
mod backend;
mod client;
mod cluster;
mod crds;
mod election;
mod node_facts;
mod shard;
mod watch;

pub use backend::{KubernetesBackend, PodOptions};
pub use client::{
    DrainAction, LoneRun, RunError, RunSource, RunUpdate, apply, drain, run_and_wait, scenario,
};
pub use cluster::{Cluster, ClusterError, ClusterOptions};
pub use crds::crds;
pub use election::{Candidate, Leadership};
pub use node_facts::NodeFacts;
pub use shard::Shard;
pub use watch::ReadOnlyWatcher;
