//! The `benchfold` command, as a library.
//!
//! To run Scenarios somewhere new, implement [`executor::Executor`], give it to [`main_with`], and
//! test it with the [`conformance`] suite. `docs/reference/extending.md` has an example.

mod checkout;
mod commands;
mod comparisons;
mod execution;
mod failure;
mod flags;
mod git;
mod help;
mod input;
mod log_location;
mod measure;
mod report_data;
mod repository;
mod source;
mod store_report;
mod terminal;

use std::process::ExitCode;
use std::sync::Arc;

pub use benchfold_conformance as conformance;
pub use benchfold_local::executor;
use benchfold_report::Exit;
use clap::Parser;

use executor::{Error, Executor};
use terminal::stderr::Stderr;
use terminal::{logging, output, signals};

const EXIT_CODES: &str = "\
Exit codes:
  0  succeeded; the verdict, if any, is Pass or Warning
  1  the verdict is Fail, a regression was found, a replay diverged or is not as expected, or a
     simulation broke an invariant
  2  bad usage or invalid input
  3  the work failed, was cancelled or never gave an objective's metric, or the cluster, log or
     store could not be used
  4  inconclusive: the data cannot tell, a recording has a gap, there is nothing to verify, or
     other logic wrote the part of a log that differs";

/// Continuous benchmarking for Kubernetes, and for your laptop.
#[derive(Parser)]
#[command(version, after_long_help = EXIT_CODES, help_template = help::template())]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// Runs a Scenario, or finds the commit that made it slower.
#[derive(Parser)]
#[command(after_long_help = EXIT_CODES)]
struct CustomCli<Flags: clap::Args> {
    #[command(subcommand)]
    command: commands::Custom<Flags>,
}

/// The `benchfold` command.
pub fn main() -> ExitCode {
    as_agent().unwrap_or_else(|| {
        let cli = Cli::parse();
        let format = match &cli.command {
            commands::Command::Controller(controller) => controller.log_format,
            _ => logging::Format::Text,
        };
        execute(format, || cli.command.execute())
    })
}

/// The commands `run` and `bisect`, with more `Flags`, on the executor that `connect` makes of those.
///
/// Call it first in `main`: the program also starts itself, to serve as the agent.
pub fn main_with<Flags: clap::Args, E: Executor + 'static>(
    connect: impl Fn(&Flags) -> Result<E, Error>,
) -> ExitCode {
    as_agent().unwrap_or_else(|| {
        let command = CustomCli::<Flags>::parse().command;
        let connect = |flags: &Flags| Ok(Arc::new(connect(flags)?) as Arc<dyn Executor>);
        execute(logging::Format::Text, || command.execute(connect))
    })
}

/// The other arguments may be a user's command, whose exit code is passed on.
fn as_agent() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    (arguments.next()? == benchfold_local::AGENT)
        .then(|| benchfold_agent::main(arguments.collect()))
}

fn execute(format: logging::Format, command: impl FnOnce() -> failure::Result<Exit>) -> ExitCode {
    logging::init(format);
    let exit = command().unwrap_or_else(|failure| {
        match format {
            logging::Format::Text => output::note(format_args!("error: {}", failure.message)),
            logging::Format::Json => tracing::error!("{}", failure.message),
        }
        failure.exit
    });
    Stderr::finish(signals::was_signalled);
    ExitCode::from(exit as u8)
}
