//! `benchfold import`: converts other projects' manifests.

use std::path::PathBuf;

use benchfold_import::{ImportError, convert};
use benchfold_report::Exit;

use crate::failure::{Failure, Result};
use crate::input;
use crate::terminal::output;

const EXAMPLES: &str = "\
Examples:
  benchfold import old/*.yaml | kubectl apply -f -
  benchfold import benchmark.yaml operator.yaml > scenario.yaml && benchfold plan scenario.yaml
  kubectl get -A -o yaml analysisdefinitions.metrics.keptn.sh,analysisvaluetemplates,kmp | benchfold import -

Give objects that refer to each other together. Standard error names whatever has no equivalent
or changes its meaning. After an error, nothing is printed on standard output.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// YAML or JSON files, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let files = self.files.iter().map(|path| input::open(path));
        let files = files.map(|file| file.map_err(|it| ImportError(it.message)));
        let yaml =
            convert(files, input::work::validate, output::note).map_err(Failure::bad_input)?;
        output::to_stdout(|out| out.write_all(yaml.as_bytes()))?;
        Ok(Exit::Success)
    }
}
