//! What users write and read: the specs and statuses of our kinds, and the parts of Jobs, pods and
//! nodes that the machine uses. Their doc comments are also the descriptions in the CRDs.

pub(crate) mod analysis;
pub(crate) mod benchmark_job;
pub(crate) mod builds;
pub(crate) mod custom;
pub mod keys;
pub(crate) mod kind;
pub(crate) mod meta;
pub(crate) mod notify;
pub(crate) mod object;
pub(crate) mod objective;
pub(crate) mod profile;
pub(crate) mod provider;
pub(crate) mod resource;
pub(crate) mod results;
pub(crate) mod run;
pub(crate) mod scenario;
pub(crate) mod schedule;
pub(crate) mod status;
pub(crate) mod step;
pub(crate) mod summary;
pub(crate) mod trigger;
pub(crate) mod tuning;
pub(crate) mod workload;
