//! What the machine and a backend say to each other: events, actions and their outcomes.

mod action;
mod agent;
mod create;
mod event;
mod node_patch;
pub mod notes;
mod outcome;
mod policy;
mod probe;
mod query;
mod store;
mod warning;

pub use self::{
    action::*, agent::*, create::*, event::*, node_patch::*, outcome::*, policy::*, probe::*,
    query::*, store::*, warning::*,
};
