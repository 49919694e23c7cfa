//! Runs Benchfold's Jobs without a cluster.
//!
//! [`Local`] joins the model cluster to a kubelet of its own, so the machine and its log are the
//! same as on Kubernetes. An [`executor`] runs that kubelet's containers, and [`Preflight`] finds
//! beforehand what it cannot. The program must call [`benchfold_agent::main`] when it is started
//! with the argument [`AGENT`].

mod backend;
mod environment;
pub mod executor;
mod objects;
mod pod;
mod preflight;
mod quantity;
mod spec;

pub use backend::{Checkouts, Local, Waker};
pub use executor::cleanup::TempFolder;
pub use preflight::Preflight;

/// The backend starts its own program with this argument, and those that follow it are for
/// [`benchfold_agent::main`].
pub const AGENT: &str = "agent";
