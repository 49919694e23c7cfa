//! `benchfold analyze`: scores an AnalysisDefinition on given values.

use std::path::{Path, PathBuf};

use benchfold_events::{Metric, Quantity};
use benchfold_machine::judge_values;
use benchfold_manifest::read_document;
use benchfold_report::{Exit, text, verdict};
use serde_json::Value;

use crate::failure::{Failure, Result};
use crate::input::{self, criteria};
use crate::terminal::output::OutputFlag;

#[derive(clap::Args)]
#[command(after_help = "Example:
  benchfold analyze objectives.yaml --values values.json")]
pub(crate) struct Args {
    /// A file with an AnalysisDefinition, or with a Scenario that has objectives; - for standard input
    file: PathBuf,
    /// A JSON or YAML map from each objective's metric, or else its name, to a value
    #[arg(long, value_name = "FILE")]
    values: PathBuf,
    #[command(flatten)]
    output: OutputFlag,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let criteria = criteria::read(&self.file)?;
        let judgement = judge_values(&criteria, &read_values(&self.values)?);
        let text = text::verdict_section(&judgement, &criteria.objectives).unwrap_or_default();
        self.output.print(&judgement, text)?;
        Ok(verdict::exit(&judgement))
    }
}

/// Reads the `--values` file. A value that is not a number becomes NaN, which is judged as NoData.
fn read_values(path: &Path) -> Result<Vec<Metric>> {
    let (file, source) = input::open(path)?;
    let document = read_document(source).map_err(|error| input::manifest_error(&file, &error))?;
    let Value::Object(map) = document else {
        return Err(Failure::bad_input(format!(
            "{file}: expected a map from metric to value, such as {{\"rps\": 1200}}"
        )));
    };
    let metric = |(name, value): (String, Value)| {
        if value.is_array() || value.is_object() {
            return Err(Failure::bad_input(format!(
                "{file}: {name}: expected a number, found a list or a map"
            )));
        }
        let quantity: Option<Quantity> = value.as_str().and_then(|it| it.trim().parse().ok());
        Ok(Metric {
            name,
            value: (quantity.as_ref().map(Quantity::value).or(value.as_f64())).unwrap_or(f64::NAN),
            unit: quantity.map(|it| it.unit()).unwrap_or_default(),
            ..Metric::default()
        })
    };
    map.into_iter().map(metric).collect()
}
