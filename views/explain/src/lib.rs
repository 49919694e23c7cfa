//! One object's timeline in a log, with the cause of each decision: what `benchfold explain` prints.

mod account;
mod brevity;
mod clock;
mod history;
mod lineage;
mod milestones;
mod outputs;
mod stopwatch;
mod text;
pub mod wording;

pub use account::Account;
pub use clock::Clock;
pub use history::History;
pub use lineage::Lineage;
