//! What every format needs of text.

mod decode;
mod safe;

pub use decode::decode;
pub use safe::{safe, safe_line};
