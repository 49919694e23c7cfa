//! The machine that makes every decision of Benchfold.
//!
//! [`Controller`] folds events into a view of the cluster, and plans one object at a time. It is
//! pure, so the same log gives the same decisions in a cluster, on a laptop and in the simulator.
//!
//! The modules form layers, and none uses a later one:
//!
//! 1. Helpers: `names`, `rules`, `status`, `images`, `cron`, `inspect`, `look_context`,
//!    `metric` and `template`.
//! 2. What a Run consists of: `workload` renders a step, `strategy` chooses the trials, and
//!    `experiment` lays the jobs out by index.
//! 3. Functions of specs and results: `query`, `judge`, `history`, `bisection`, `validation` and `what_if`.
//! 4. The cluster: `state` is the view of it, `samples` gathers a Run's samples from that,
//!    `planner` collects actions, and `provider` sends queries.
//! 5. A module for each kind: `scenario`, `run`, `benchmark_job`, `analysis`, `profile`, `node` and
//!    `config_kinds`.
//! 6. `controller`, which joins them, and `unmanaged`, which describes other people's Jobs and
//!    pods. `log` has the codec and the index of its records.

mod analysis;
mod benchmark_job;
mod bisection;
mod config_kinds;
mod controller;
mod cron;
mod experiment;
#[cfg(test)]
mod harness;
mod history;
mod images;
mod inspect;
mod judge;
mod log;
mod look_context;
mod metric;
mod names;
mod node;
mod planner;
mod profile;
mod provider;
mod query;
mod rules;
mod run;
mod samples;
mod scenario;
mod state;
mod status;
#[cfg(test)]
mod store_tests;
mod strategy;
mod template;
mod unmanaged;
mod validation;
mod what_if;
mod workload;

pub use benchmark_job::combine_pods;
pub use bisection::{
    bisect_defaults, bisection_spec, candidates_of, describe_last_pair, investigation_of,
    investigation_spec, metrics_named, metrics_of_alert,
};
pub use controller::Controller;
pub use experiment::{Experiment, PlannedJob};
pub use history::{
    Destination, one_off_history, record_of_saved_run, render_history, scope_of_run,
};
pub use judge::Reference;
pub use judge::margin::is_steering;
pub use judge::objective::{good_direction, resolution};
pub use judge::region::{bounds as target_bounds, missed_bound};
pub use judge::scoring::judge_values;
pub use log::index::{IndexPart, Mention, ObjectSummary, SegmentIndex, SegmentSummary};
pub use profile::declared::check_profile;
pub use run::summarise;
pub use scenario::{literal_history, spec_to_copy};
pub use state::Key;
pub use strategy::is_about_capacity;
pub use template::{as_text, is_pod_template, render_query};
pub use unmanaged::{status_of_job, status_of_pod};
pub use validation::criteria::{check_criteria, check_criteria_fit, check_standalone_analysis};
pub use validation::queries::{check_indicator_queries, preview_queries};
pub use validation::unused::spec_warnings;
pub use what_if::rejudge_run;
pub use workload::{Workload, preview_standalone_job};
