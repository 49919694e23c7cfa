//! Numbers, badges and tables, as all formats show them.

pub(crate) mod badge;
pub(crate) mod grid;
pub(crate) mod groups;
pub mod parameters;
pub mod quantity;
