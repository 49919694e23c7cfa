//! Text handling that the readers of all formats share.

mod decode;
mod json_scanner;
mod safe;

pub use decode::decode;
pub use json_scanner::JsonScanner;
pub use safe::{safe, safe_line};
