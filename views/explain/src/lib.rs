//! One object's timeline in a log, with the cause of each decision: what `benchfold explain` prints.

mod clock;
mod condense;
pub mod describe;
mod durations;
mod explanation;
mod history;
mod lineage;
mod milestones;
mod output_tails;
mod text;

pub use explanation::Explanation;
pub use history::History;
pub use lineage::Lineage;
