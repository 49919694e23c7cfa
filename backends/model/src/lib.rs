//! A model of a Kubernetes cluster, and the simulator that drives Benchfold on it.
//!
//! Nothing here does I/O or reads a clock: time is an argument, and randomness comes from a seed.

mod cluster;
mod random;
mod simulator;

pub use cluster::{Cluster, KubeletCommand, Propagation};
pub use simulator::{
    Fault, FaultGroup, Forecast, Invariant, Manifest, PodTimings, Simulation, Violation,
};
