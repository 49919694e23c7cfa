//! The flags and arguments that several commands share.

pub(crate) mod cluster;
pub(crate) mod listen;
pub(crate) mod parser;
pub(crate) mod point;
pub(crate) mod policy;
pub(crate) mod reference;
pub(crate) mod report;
pub(crate) mod retention;
pub(crate) mod series;
