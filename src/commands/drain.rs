//! `benchfold drain`: clears the Runs that have finalizers, before the controller is uninstalled.

use std::time::Duration;

use benchfold_events::{Meta, Span};
use benchfold_kubernetes::{DrainAction, Shard};
use benchfold_report::Exit;

use crate::failure::Result;
use crate::flags::cluster::{self, ClusterFlags};
use crate::terminal::output;

#[derive(clap::Args)]
#[command(mut_arg("namespace", |flag| flag.help("Drain only this namespace [default: all]")))]
#[command(after_help = "Example:
  benchfold drain -n perf --timeout 0s")]
pub(crate) struct Args {
    /// How long a controller gets to clean up; give 0s if there is none
    #[arg(long, value_name = "DURATION", default_value = "4m")]
    timeout: Span,
    /// Drain only this shard; an empty name is the Runs of none [default: all]
    #[arg(long, value_name = "NAME", value_parser = parse_shard)]
    shard: Option<Shard>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    match text {
        "" => Ok(Shard::Unlabelled),
        name => cluster::shard_name(name).map(Shard::Named),
    }
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let shard = self.shard.unwrap_or(Shard::All);
        let cluster = self.cluster.connect()?.in_shard(shard);
        let timeout = Duration::from_millis(self.timeout.as_millis());
        let namespace = self.cluster.namespace.as_deref();
        benchfold_kubernetes::drain(&cluster, namespace, timeout, print_action)?;
        output::print("No Run waits for a controller.")?;
        Ok(Exit::Success)
    }
}

fn print_action(run: &Meta, action: DrainAction) {
    let run = format!("Run {}/{}", run.namespace, run.name);
    output::note(match action {
        DrainAction::Cancelled => format!("cancelled {run}"),
        DrainAction::Released(finalizers) => format!(
            "warning: released {run} from {}; that cleaning up is left to you",
            finalizers.join(" and ")
        ),
    });
}
