//! `benchfold example`: the files of `examples/`, for a binary that has no checkout beside it.

use benchfold_report::{Exit, Table};
use clap::builder::PossibleValuesParser;

use crate::failure::Result;
use crate::terminal::output;

macro_rules! examples {
    ($($name:literal . $extension:ident),*) => {
        [$(($name, include_str!(concat!("../../examples/", $name, ".", stringify!($extension))))),*]
    };
}

/// Each name, with its file. The file's first comment describes it.
const EXAMPLES: [(&str, &str); 12] = examples![
    "quickstart".yaml,
    "loop".sh,
    "project".sh,
    "bisect".yaml,
    "capacity".yaml,
    "fio".yaml,
    "iperf3".yaml,
    "nightly".yaml,
    "pull-request".yaml,
    "redis".yaml,
    "search".yaml,
    "storage-classes".yaml
];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchfold example quickstart | benchfold run -
  benchfold example fio > fio.yaml
  benchfold example loop | sh")]
pub(crate) struct Args {
    /// The example to print [default: list them all]
    #[arg(value_parser = PossibleValuesParser::new(EXAMPLES.map(|it| it.0)))]
    name: Option<String>,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let mut table = Table::new(["NAME", "KIND", "SHOWS"]);
        for (name, text) in EXAMPLES {
            if self.name.as_deref() == Some(name) {
                return output::print(text.trim_end()).map(|()| Exit::Success);
            }
            let kind = if text.starts_with("#!") {
                "script"
            } else {
                "Scenario"
            };
            let about = text.lines().find_map(|it| it.strip_prefix("# "));
            table.row([name, kind, about.unwrap_or_default()].map(str::to_owned));
        }
        output::print(table).map(|()| Exit::Success)
    }
}
