//! `benchfold parse`: tries a parser on a file.

use std::path::PathBuf;

use benchfold_events::Metric;
use benchfold_report::quantity::{Quantity, direction};
use benchfold_report::{Exit, Table};
use serde_json::json;

use crate::failure::Result;
use crate::flags::parser::ParserFlags;
use crate::input;
use crate::terminal::output::{self, OutputFlag};

#[derive(clap::Args)]
#[command(mut_arg("parser", |parser| parser.required(true)))]
#[command(after_help = "Example:
  benchfold parse --parser fio fio.json")]
pub(crate) struct Args {
    /// A tool's output; - for standard input
    file: PathBuf,
    #[command(flatten)]
    parser: ParserFlags,
    #[command(flatten)]
    output: OutputFlag,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let measured =
            input::parse_output(&self.file, &self.parser.results()?.unwrap_or_default())?;
        let metrics: Vec<_> = measured.into_iter().map(|it| it.metric).collect();
        if metrics.len() > Metric::MAX_PER_STEP {
            output::note(format_args!(
                "note: these are {} metrics, and a step may give {}",
                metrics.len(),
                Metric::MAX_PER_STEP
            ));
        }
        let mut table = Table::new(["METRIC", "VALUE", "BETTER"]).right([1]);
        for metric in &metrics {
            let value = Quantity::new(metric.value, &metric.unit).to_string();
            table.row([&metric.name, &value, direction(metric.better)]);
        }
        self.output.print(&json!({ "metrics": metrics }), table)?;
        Ok(Exit::Success)
    }
}
