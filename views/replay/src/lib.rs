//! What `benchfold replay` shows of a log: its objects, their changes, and checks of its decisions.
//! And how any reader skips the segments that it does not need.

mod changes;
mod dry_run;
mod edits;
mod expectation;
mod gaps;
mod items;
mod json_diff;
mod pass;
mod plain_workloads;
mod search;
mod segment;
mod verification;

pub use changes::{Change, changes_between};
pub use dry_run::DryRun;
pub use edits::EditTracker;
pub use expectation::{Expectation, SavedAnswer};
pub use gaps::Gaps;
pub use items::{Item, ObjectTracker, changed_object, item_table};
pub use pass::Pass;
pub use search::{Follower, follow};
pub use segment::{Block, Segment, collect_objects, records_in, state_at};
pub use verification::Verification;
