//! The machine that makes every decision of Benchfold.
//!
//! [`Controller`] folds events into a picture of the cluster, and plans one object at a time: a
//! module for each kind tells that kind's life. It is pure, so the same log gives the same
//! decisions in a cluster, on a laptop and in the simulator.

mod analysis;
mod benchmark_job;
mod controller;
mod cron;
mod experiment;
#[cfg(test)]
mod harness;
mod images;
mod inspect;
mod judge;
mod look_context;
mod names;
mod node;
mod planner;
mod profile;
mod provider;
mod query;
mod reference;
mod rules;
mod run;
mod samples;
mod scenario;
mod state;
mod status;
mod strategy;
mod template;
mod unmanaged;
mod validation;
mod what_if;
mod workload;

pub use benchmark_job::combine_pods;
pub use controller::Controller;
pub use experiment::{Experiment, PlannedJob};
pub use judge::objective::good_direction;
pub use judge::region::bounds as target_bounds;
pub use judge::scoring::judge_values;
pub use profile::declared::check_profile;
pub use run::summarise;
pub use state::Key;
pub use template::{as_text, is_pod_template, render_query};
pub use unmanaged::{standing_of_job, standing_of_pod};
pub use validation::criteria::{check_alone, check_criteria, check_fit};
pub use validation::queries::{check_indicator_queries, preview_queries};
pub use validation::unused::spec_warnings;
pub use what_if::judge_again;
pub use workload::{Workload, preview_alone};
