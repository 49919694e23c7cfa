//! What `benchfold replay` shows of a log: its objects, their changes, and checks of its decisions.

mod changes;
mod edits;
mod expectation;
mod gaps;
mod items;
mod offline;
mod plain;
mod verification;

pub use changes::{Change, between};
pub use edits::Specs;
pub use expectation::{Expectation, Saved};
pub use gaps::Gaps;
pub use items::{Item, Seen, table};
pub use offline::Outlook;
pub use verification::Verification;
