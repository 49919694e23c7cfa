//! `benchfold artifacts`: lists or fetches a Run's output and files. It needs only the storage.

use std::path::PathBuf;

use benchfold_artifacts::{Location, Storage, StoredAttempt};
use benchfold_events::{FieldError, Unit};
use benchfold_report::quantity::Quantity;
use benchfold_report::{Exit, Table};
use serde_json::json;

use crate::failure::{Failure, Result};
use crate::flags::artifacts::{self, ARTIFACTS_VARIABLE};
use crate::terminal::output::{self, OutputFlag};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchfold artifacts nightly-7-3f9a2 --artifacts s3://perf/artifacts
  benchfold artifacts nightly-7-3f9a2 --artifacts ./artifacts --to ./nightly-7")]
pub(crate) struct Args {
    /// The Run, as NAME, run/NAME or NAMESPACE/NAME; it may have been deleted
    run: String,
    /// Where the controller or the local run kept them: a folder or s3://BUCKET/PREFIX
    #[arg(long, value_name = "DIR|URL", env = ARTIFACTS_VARIABLE, hide_env_values = true)]
    artifacts: Location,
    /// The Run's namespace [default: any]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Copy them into this folder
    #[arg(long, value_name = "FOLDER")]
    to: Option<PathBuf>,
    #[command(flatten)]
    output: OutputFlag,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let storage = artifacts::open(&self.artifacts)?;
        let run = self.find_run(&storage)?;
        let attempts = storage.attempts(&run);
        let attempts = attempts.map_err(|error| artifacts::unreadable(&self.artifacts, &error))?;
        if let Some(folder) = &self.to {
            for attempt in &attempts {
                storage
                    .fetch(attempt, &folder.join(attempt.name()))
                    .map_err(|error| {
                        let (from, to) = (&attempt.url, folder.display());
                        Failure::failed(format!("cannot copy {from} to {to}: {error}"))
                    })?;
            }
        }
        match self.output.is_json() {
            true => output::print_json(&json!({"run": run, "attempts": attempts}))?,
            false => output::print(table(&attempts))?,
        }
        for attempt in attempts.iter().filter(|_| !self.output.is_json()) {
            for (pod, note) in &attempt.notes {
                output::note(format_args!("note: {}/{pod}: {note}", attempt.name()));
            }
        }
        if let Some(folder) = &self.to {
            output::note(format_args!("copied to {}", folder.display()));
        }
        Ok(Exit::Success)
    }

    /// The Run as `NAMESPACE/NAME`.
    fn find_run(&self, storage: &Storage) -> Result<String> {
        let (namespace, name) = match self.run.split_once('/') {
            Some(("run" | "runs", name)) => (self.namespace.as_deref(), name),
            Some((namespace, name)) => (Some(namespace), name),
            None => (self.namespace.as_deref(), &*self.run),
        };
        let all = storage.runs(namespace);
        let all = all.map_err(|error| artifacts::unreadable(&self.artifacts, &error))?;
        let names = || all.iter().filter_map(|it| it.split_once('/'));
        match Vec::from_iter(names().filter(|it| it.1 == name))[..] {
            [(namespace, _)] => Ok(format!("{namespace}/{name}")),
            [] => {
                let nearest = FieldError::nearest(name, names().map(|it| it.1));
                let hint = nearest.map_or("they may have expired".to_owned(), |it| {
                    format!("did you mean `{it}`?")
                });
                let place = &self.artifacts;
                Err(Failure::bad_input(format!(
                    "{place} has no artifacts of a Run `{name}`; {hint}"
                )))
            }
            _ => Err(Failure::bad_input(format!(
                "several namespaces have a Run `{name}`; choose one with --namespace"
            ))),
        }
    }
}

fn table(attempts: &[StoredAttempt]) -> Table {
    let headings = [
        "STEP",
        "BUILD",
        "TRIAL",
        "ATTEMPT",
        "ENDED",
        "KEPT UNTIL",
        "SIZE",
        "FILE",
    ];
    let mut table = Table::new(headings).right([2, 3, 6]);
    for stored in attempts {
        let it = &stored.attempt;
        for file in &stored.files {
            table.row([
                it.step.clone().unwrap_or_default(),
                it.build.clone().unwrap_or_default(),
                it.trial.to_string(),
                it.number.to_string(),
                it.reason
                    .map_or("Succeeded".to_owned(), |it| it.to_string()),
                stored.expires.format("%F").to_string(),
                Quantity::new(file.bytes as f64, &Unit("B".to_owned())).to_string(),
                format!("{}/{}", stored.name(), file.path),
            ]);
        }
    }
    table
}
