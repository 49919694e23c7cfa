//! The flags and arguments that several commands share.

pub(crate) mod artifacts;
pub(crate) mod cluster;
pub(crate) mod history;
pub(crate) mod listen;
pub(crate) mod log_point;
pub(crate) mod object;
pub(crate) mod overrides;
pub(crate) mod parser;
pub(crate) mod policy;
pub(crate) mod report;
pub(crate) mod retention;
pub(crate) mod series;
