//! Tests on a real cluster, through kubectl and the built binary. `tests/run` starts the cluster
//! and runs them; plain `cargo test` shows them as ignored.

#![cfg(target_os = "linux")]

mod adaptive;
mod admission;
mod agent;
mod analysis;
mod api_faults;
mod artifacts;
#[path = "../cli/browser.rs"]
mod browser;
mod chart;
mod contract;
mod crashes;
mod disruptions;
mod edits;
mod experiments;
mod failover;
mod failures;
#[path = "../support/fixture.rs"]
mod fixture;
mod history;
mod import;
mod install;
mod interface;
mod investigations;
mod listen;
mod manual;
mod metrics;
mod objects;
mod operation;
mod other_kinds;
mod output;
#[path = "../support/page.rs"]
mod page;
mod pod_shape;
mod pull_requests;
mod recording;
mod releases;
mod run_command;
mod scenarios;
#[path = "../support/skip.rs"]
mod skip;
#[path = "../support/snapshot.rs"]
mod snapshot;
mod story;
mod support;
mod verdicts;
mod waits;
mod web;
