//! `benchfold parse`: tries a parser on a file.

use std::path::{Path, PathBuf};

use benchfold_events::{Better, JsonPath, Metric, Parser, Pattern, Place, Results};
use benchfold_output::{Measured, SavedOutputError, read_saved_output};
use serde_json::json;

use crate::exit::{Exit, Failure};
use crate::output::{self, OutputFlag, Table};
use crate::report::quantity::Quantity;

#[derive(clap::Args)]
#[command(mut_arg("parser", |parser| parser.required(true)))]
#[command(after_help = "Example:
  benchfold parse --parser fio fio.json")]
pub(crate) struct Parse {
    /// A tool's output; - for standard input
    file: PathBuf,
    #[command(flatten)]
    parser: ParserFlags,
    #[command(flatten)]
    output: OutputFlag,
}

/// How to parse output, for `#[command(flatten)]`.
#[derive(clap::Args)]
pub(crate) struct ParserFlags {
    #[arg(long, value_name = "NAME", help = parser_help())]
    parser: Option<Parser>,
    /// For json: a number to take, such as jobs.0.iops; may be repeated
    #[arg(long, value_name = "[NAME=]PATH", requires = "parser")]
    path: Vec<String>,
    /// For regex: an expression whose named groups are metrics; may be repeated
    #[arg(
        long,
        value_name = "REGEX",
        allow_hyphen_values = true,
        requires = "parser"
    )]
    pattern: Vec<String>,
    /// The unit in which the numbers of --path or --pattern are written, such as ms
    #[arg(long, requires = "parser")]
    unit: Option<String>,
    /// The good direction of the numbers of --path or --pattern
    #[arg(long, value_parser = ["lower", "higher"], requires = "parser")]
    better: Option<String>,
}

fn parser_help() -> String {
    format!(
        "One of {}",
        Parser::ALL.map(|parser| parser.to_string()).join(", ")
    )
}

impl Parse {
    pub(crate) fn execute(self) -> Result<Exit, Failure> {
        let measured = measure(&self.file, &self.parser.results()?.unwrap_or_default())?;
        let metrics: Vec<_> = measured.into_iter().map(|it| it.metric).collect();
        if metrics.len() > Metric::MOST {
            output::note(format_args!(
                "note: these are {} metrics, and a step may give {}",
                metrics.len(),
                Metric::MOST
            ));
        }
        if self.output.is_json() {
            output::print_json(&json!({ "metrics": metrics }))?;
            return Ok(Exit::Success);
        }
        let mut table = Table::new(["METRIC", "VALUE", "BETTER"]).right([1]);
        for metric in metrics {
            let better = match metric.better {
                Some(Better::Lower) => "lower",
                Some(Better::Higher) => "higher",
                None => "",
            };
            let value = Quantity::new(metric.value, &metric.unit).to_string();
            table.row([&metric.name, &value, better]);
        }
        output::print(table)?;
        Ok(Exit::Success)
    }
}

impl ParserFlags {
    /// Nothing without `--parser`.
    pub(crate) fn results(&self) -> Result<Option<Results>, Failure> {
        let Some(parser) = self.parser else {
            return Ok(None);
        };
        if self.path.is_empty() && self.pattern.is_empty() {
            if parser == Parser::Regex {
                return Err(Failure::bad_input(
                    r"--parser regex needs a --pattern, such as 'qps=(?<qps>\S+)'",
                ));
            } else if self.unit.is_some() || self.better.is_some() {
                return Err(Failure::bad_input(
                    "--unit and --better need a --path or a --pattern",
                ));
            }
        }
        let better = self.better.as_deref().map(|word| match word {
            "lower" => Better::Lower,
            _ => Better::Higher,
        });
        let path = |text: &String| {
            let (name, path) = text.split_once('=').unzip();
            JsonPath {
                path: path.unwrap_or(text).to_owned(),
                name: name.map(str::to_owned),
                unit: self.unit.clone(),
                better,
            }
        };
        let pattern = |text: &String| Pattern {
            pattern: text.clone(),
            unit: self.unit.clone(),
            better,
        };
        let results = Results {
            parser: Some(parser),
            paths: self.path.iter().map(path).collect(),
            patterns: self.pattern.iter().map(pattern).collect(),
            ..Results::default()
        };
        results
            .check(&Place::default())
            .map_err(Failure::bad_input)?;
        Ok(Some(results))
    }
}

/// The metrics in a file of output, or on standard input for `-`.
pub(crate) fn measure(path: &Path, results: &Results) -> Result<Vec<Measured>, Failure> {
    let (name, file) = crate::input::open(path)?;
    read_saved_output(results, file).map_err(|error| match error {
        SavedOutputError::Read(error) => Failure::bad_input(format!("{name}: {error}")),
        SavedOutputError::NoResult(cause) => Failure::failed(format!("{name}: NoResult: {cause}")),
    })
}
