//! Numbers, badges and tables, as all formats show them.

pub(crate) mod badge;
pub(crate) mod grid;
pub mod parameters;
pub mod quantity;
