//! Tables, wrapped text and JSON for a terminal.

pub(crate) mod json;
pub(crate) mod layout;
pub(crate) mod table;
