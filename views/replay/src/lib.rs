//! What `benchfold replay` shows of a log: its objects, their changes, and checks of its decisions.

mod changes;
mod dry_run;
mod edits;
mod expectation;
mod gaps;
mod items;
mod json_diff;
mod plain_workloads;
mod verification;

pub use changes::{Change, between};
pub use dry_run::Outlook;
pub use edits::Specs;
pub use expectation::{Expectation, Saved};
pub use gaps::Gaps;
pub use items::{Item, Seen, table};
pub use verification::Verification;
