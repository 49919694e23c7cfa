//! What the machine and a backend say to each other: events, actions and their outcomes.

pub(crate) mod action;
pub(crate) mod create;
pub(crate) mod event;
pub(crate) mod node_patch;
pub mod notes;
pub(crate) mod outcome;
pub(crate) mod policy;
pub(crate) mod probe;
pub(crate) mod query;
pub(crate) mod warning;
