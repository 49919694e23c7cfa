//! Everything around the machine: its process, the network, nodes, providers, store and users.
//!
//! A fault that belongs to a pod or a request is injected here, at the point where it can happen.

mod agent;
pub(super) mod controller;
pub(super) mod external;
pub(super) mod kubelet;
pub(super) mod output;
pub(super) mod provider;
pub(super) mod requests;
pub(super) mod store;
pub(super) mod users;
mod watches;
