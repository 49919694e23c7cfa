//! The `benchfold` command.

mod checkout;
mod commands;
mod comparisons;
mod execution;
mod failure;
mod flags;
mod git;
#[cfg(test)]
mod help_examples;
mod host;
mod input;
mod log_location;
mod report_data;
mod source;
mod store_report;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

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

/// With glibc's allocator, allocating takes a third of a busy controller's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Continuous benchmarking for Kubernetes, and for your laptop.
#[derive(Parser)]
#[command(version, after_long_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    // The rest is a user's command, whose exit code is passed on.
    let mut arguments = std::env::args_os().skip(1);
    if arguments
        .next()
        .is_some_and(|it| it == benchfold_local::AGENT)
    {
        return benchfold_agent::main(arguments.collect());
    }
    let cli = Cli::parse();
    let format = match &cli.command {
        commands::Command::Controller(controller) => controller.log_format,
        _ => logging::Format::Text,
    };
    logging::init(format);
    let exit = cli.command.execute().unwrap_or_else(|failure| {
        match format {
            logging::Format::Text => output::note(format_args!("error: {}", failure.message)),
            logging::Format::Json => tracing::error!("{}", failure.message),
        }
        failure.exit
    });
    Stderr::finish(signals::was_signalled);
    ExitCode::from(exit as u8)
}
