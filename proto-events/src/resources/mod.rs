//! What users write and read: the specs and statuses of our kinds, and the parts of Jobs, pods and
//! nodes that the machine uses. Their doc comments are also the descriptions in the CRDs.

mod analysis;
mod benchmark_job;
mod bisection;
mod builds;
mod custom;
mod files;
mod history;
mod investigation;
pub mod keys;
mod kind;
mod matrix;
mod meta;
mod notify;
mod object;
mod objective;
mod profile;
mod provider;
mod resource;
mod results;
mod run;
mod scenario;
mod schedule;
mod search;
mod status;
mod step;
mod summary;
mod trigger;
mod tuning;
mod workload;

pub use self::{
    analysis::*, benchmark_job::*, bisection::*, builds::*, custom::*, files::*, history::*,
    investigation::*, kind::*, matrix::*, meta::*, notify::*, object::*, objective::*, profile::*,
    provider::*, resource::*, results::*, run::*, scenario::*, schedule::*, search::*, status::*,
    step::*, summary::*, trigger::*, tuning::*, workload::*,
};
