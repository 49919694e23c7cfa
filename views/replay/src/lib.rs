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

pub use changes::{Change, changes_between};
pub use dry_run::DryRun;
pub use edits::EditTracker;
pub use expectation::{Expectation, SavedAnswer};
pub use gaps::Gaps;
pub use items::{Item, ObjectTracker, changed_object, item_table};
pub use verification::Verification;
