//! One module for each command.

mod alerts;
mod analyze;
mod artifacts;
mod bisect;
mod changes;
mod ci;
mod compare;
mod completions;
mod controller;
mod drain;
mod example;
mod explain;
mod history;
mod import;
mod init;
mod log;
mod manifests;
mod parse;
mod plan;
mod record;
mod replay;
mod report;
mod run;
mod simulate;
mod site;
mod ui;
mod what_if;

use std::sync::Arc;

use benchfold_local::executor::{Error, Executor};
use benchfold_report::Exit;

use crate::execution::{Backend, Target};
use crate::failure::Result;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a first Scenario and a CI recipe for the project in this folder
    Init(init::Args),
    /// List the built-in examples, or print one
    Example(example::Args),
    /// Run a Scenario or a BenchmarkJob, and print its results
    Run(Box<With<run::Args, BackendFlag>>),
    /// Gate a pull request and comment on it, or store the main branch's results
    #[command(mut_args = ci::describe_flag)]
    Ci(Box<With<ci::Args, BackendFlag>>),
    /// Keep results by commit: add, show, export and tidy them
    History(history::Args),
    /// Show the lasting changes in the history that need a person, and settle them
    Alerts(alerts::Args),
    /// Confirm a regression by measuring again, and find its commit
    #[command(mut_arg("backend", |it| it.default_value("local").help("Where to run it")))]
    Bisect(Box<With<bisect::Args, BackendFlag>>),
    /// Print a Run's results as text, HTML, Markdown, CSV, JUnit or JSON
    Report(report::Args),
    /// List or fetch a Run's raw output and files
    Artifacts(artifacts::Args),
    /// Show a log or a history as web pages, with plots and time travel
    Ui(ui::Args),
    /// Write the history's pages as static files
    Site(site::Args),
    /// Check a file, and show what would run
    Plan(plan::Args),
    /// Show how long a file would take, and what faults would do to it; runs nothing
    Simulate(simulate::Args),
    /// Turn a tool's output into metrics, as a step would
    Parse(parse::Args),
    /// Score objectives on given values
    Analyze(analyze::Args),
    /// Tell whether one set of samples is worse than another
    Compare(compare::Args),
    /// Find lasting shifts in a history of runs
    Changes(changes::Args),
    /// Turn manifests of Vald, CPE, Keptn or Katalyst into ours
    Import(import::Args),
    /// Run the controller against a cluster
    Controller(controller::Args),
    /// Print what a cluster needs to have installed
    Manifests(manifests::Args),
    /// Before uninstalling: cancel the Runs that have finalizers, and see those removed
    Drain(drain::Args),
    /// Show what a log recorded, and check its decisions; touches no cluster
    Replay(replay::Args),
    /// Tell what happened to one object, and why; touches no cluster
    Explain(explain::Args),
    /// Parse or judge a recorded Run again; runs nothing
    WhatIf(what_if::Args),
    /// Watch a cluster, read-only, into an event file
    Record(record::Args),
    /// Export, import or check a log
    Log(log::Args),
    /// Print a script that completes these commands in a shell
    Completions(completions::Args),
}

/// The commands of a program that has an executor of its own.
#[derive(clap::Subcommand)]
pub(crate) enum Custom<Flags: clap::Args> {
    /// Run a Scenario or a BenchmarkJob, and print its results
    #[command(mut_args = hide_cluster_flag)]
    Run(Box<With<run::Args, Flags>>),
    /// Confirm a regression by measuring again, and find its commit
    #[command(mut_args = hide_cluster_flag)]
    Bisect(Box<With<bisect::Args, Flags>>),
}

// A command, and the flags that say where it runs. A doc comment would become its help.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct With<Command: clap::Args, Flags: clap::Args> {
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    command: Command,
}

#[derive(clap::Args)]
pub(crate) struct BackendFlag {
    /// Where to run it [default: local, for a file]
    #[arg(long, value_enum)]
    backend: Option<Backend>,
}

fn hide_cluster_flag(flag: clap::Arg) -> clap::Arg {
    let is_hidden = flag.is_hide_set() || flag.get_help_heading() == Some("In a cluster");
    flag.hide(is_hidden)
}

impl<Flags: clap::Args> Custom<Flags> {
    pub(crate) fn execute(
        self,
        connect: impl Fn(&Flags) -> Result<Arc<dyn Executor>, Error>,
    ) -> Result<Exit> {
        match self {
            Self::Run(it) => (it.command).execute(Some(Target::Custom(&|| connect(&it.flags)))),
            Self::Bisect(it) => it.command.execute(Target::Custom(&|| connect(&it.flags))),
        }
    }
}

impl Command {
    pub(crate) fn execute(self) -> Result<Exit> {
        match self {
            Self::Run(it) => it.command.execute(it.flags.backend.map(Target::Backend)),
            Self::Init(command) => command.execute(),
            Self::Example(command) => command.execute(),
            Self::Ci(it) => {
                let backend = it.flags.backend.unwrap_or(Backend::Local);
                it.command.execute(Target::Backend(backend))
            }
            Self::History(command) => command.execute(),
            Self::Alerts(command) => command.execute(),
            Self::Bisect(it) => {
                let backend = it.flags.backend.unwrap_or(Backend::Local);
                it.command.execute(Target::Backend(backend))
            }
            Self::Report(command) => command.execute(),
            Self::Artifacts(command) => command.execute(),
            Self::Ui(command) => command.execute(),
            Self::Site(command) => command.execute(),
            Self::Completions(command) => command.execute(),
            Self::Parse(command) => command.execute(),
            Self::Analyze(command) => command.execute(),
            Self::WhatIf(command) => command.execute(),
            Self::Plan(command) => command.execute(),
            Self::Simulate(command) => command.execute(),
            Self::Compare(command) => command.execute(),
            Self::Changes(command) => command.execute(),
            Self::Import(command) => command.execute(),
            Self::Controller(command) => command.execute(),
            Self::Manifests(command) => command.execute(),
            Self::Drain(command) => command.execute(),
            Self::Replay(command) => command.execute(),
            Self::Explain(command) => command.execute(),
            Self::Record(command) => command.execute(),
            Self::Log(command) => command.execute(),
        }
    }
}
