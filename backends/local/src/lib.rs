//! Runs Benchfold's Jobs as processes of this host.
//!
//! [`Local`] joins the model cluster to a kubelet of its own, so the machine and its log are the
//! same as on Kubernetes. [`Preflight`] finds beforehand what a host cannot run. The program must
//! call [`supervise`] when it is started with the argument [`SUPERVISE`], and
//! [`benchfold_agent::main`] after [`AGENT`].

mod backend;
mod environment;
mod objects;
mod pod;
mod preflight;
mod remove;
mod spec;
mod supervisor;
mod temp_folder;

pub use backend::{Local, Waker};
pub use pod::AGENT;
pub use preflight::Preflight;
pub use supervisor::{SUPERVISE, supervise};
pub use temp_folder::TempFolder;
