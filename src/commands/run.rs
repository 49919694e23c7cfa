//! `benchfold run`: runs a file's work, shows its progress, and prints what it measured.

use std::path::PathBuf;

use benchfold_events::History;
use benchfold_events::json::items;
use benchfold_report::Exit;
use serde_json::Value;

use crate::execution::{Backend, Target};
use crate::failure::{Failure, Result};
use crate::input::work;
use crate::measure::{Measured, RunFlags};
use crate::terminal::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchfold run examples/quickstart.yaml
  benchfold run gate.yaml --set image=cache:7.4 --report gate.html --report gate.md
  benchfold run gate.yaml --store benchfold.db --against main
  benchfold run gate.yaml --backend podman --build head.image=cache:pr-7
  benchfold run gate.yaml --backend kubernetes --build head.image=cache:pr-7 --replace
  benchfold run scenario/nightly -n perf")]
pub(crate) struct Args {
    /// A YAML or JSON file, - for standard input, or scenario/NAME to rerun one in the cluster
    file: PathBuf,
    #[command(flatten)]
    flags: RunFlags,
}

impl Args {
    pub(crate) fn execute(self, target: Option<Target>) -> Result<Exit> {
        let name = self.scenario_name();
        let target = target.unwrap_or(Target::Backend(match name {
            Some(_) => Backend::Kubernetes,
            None => Backend::Local,
        }));
        if name.is_some() && !target.is_cluster() {
            let cause = "scenario/NAME is in a cluster; a local run needs a file";
            return Err(Failure::bad_input(cause));
        }
        self.flags.check(target)?;
        self.flags.print(match name {
            Some(name) => self.flags.rerun(name, target)?,
            None => self.run_file(target)?,
        })
    }

    fn scenario_name(&self) -> Option<&str> {
        let name = self.file.to_str()?.strip_prefix("scenario/")?;
        (!name.is_empty() && !self.file.exists()).then_some(name)
    }

    fn run_file(&self, target: Target) -> Result<Measured> {
        let (given, store) = (self.flags.place.history(), self.flags.store(target)?);
        // Only `against` decides whether a spec is valid. The rest is added once it has been read.
        let against = |spec: &Value| History {
            against: given.against.clone().or_else(|| {
                (store.is_some() && lacks_a_base(spec)).then(|| {
                    output::note("note: judging against main, as --against names no other branch");
                    "main".to_owned()
                })
            }),
            ..History::default()
        };
        let items = work::read_with_history(&self.file, &self.flags.settings.overrides(), against)?;
        self.flags.run(&items, target, &given, store)
    }
}

/// Whether a Scenario has a `regression` objective, and nothing to compare with.
fn lacks_a_base(spec: &Value) -> bool {
    let bases = [
        &spec["builds"][1],
        &spec["profile"],
        &spec["history"]["against"],
    ];
    items(&spec["analysis"]["objectives"]).any(|it| !it["regression"].is_null())
        && bases.iter().all(|it| it.is_null())
}
