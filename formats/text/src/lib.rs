//! Text handling that the readers of all formats share.

mod decode;
mod json;
mod safe;

pub use decode::decode;
pub use json::{JsonScanner, escape_unprintable};
pub use safe::{safe, safe_line};
