//! The formats in which a report is written.

mod csv;
pub mod html;
mod junit;
mod markdown;
mod summary_csv;
pub mod text;

use std::io::{self, Write};

use clap::ValueEnum;
use itertools::Itertools;
use serde_json::json;

use crate::data::caveats::is_of_worst_pod;
use crate::{Report, write_json};
pub use csv::escape_formula;
pub use markdown::syntax::escape as escape_markdown;

/// Whether the formats meant for publishing show possible secrets. By default they do not.
#[derive(Clone, Copy, Default, clap::Args)]
pub struct Secrets {
    /// Hide nothing in Markdown, HTML and JUnit: keep steps' output, quoted errors, commands and env values
    #[arg(long)]
    keep_secrets: bool,
}

/// A report's format. The comments on its variants are shown in `--help`.
#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    /// For a terminal
    #[default]
    Text,
    /// One file with plots, which needs no network
    Html,
    /// For a comment on a pull request
    #[value(alias = "md")]
    Markdown,
    /// A row for each sample
    Csv,
    /// A row for each cell, and a column for each metric
    SummaryCsv,
    /// XML for a CI system's test view
    Junit,
    /// The Run, with all results
    Json,
}

impl Format {
    /// The format for a file name's extension, in any case.
    pub fn from_extension(extension: &str) -> Option<Self> {
        Some(match extension.to_ascii_lowercase().as_str() {
            "html" => Self::Html,
            "md" => Self::Markdown,
            "csv" => Self::Csv,
            "summary.csv" => Self::SummaryCsv,
            "xml" => Self::Junit,
            "json" => Self::Json,
            "txt" => Self::Text,
            _ => return None,
        })
    }

    /// Renders `reports` for a file, without colours. With `is_list`, JSON is a List even for one.
    pub fn render(
        self,
        reports: &[Report],
        is_list: bool,
        secrets: Secrets,
    ) -> io::Result<Vec<u8>> {
        // Others will read these. The remaining formats are for whoever runs the command.
        let is_published = matches!(self, Self::Html | Self::Markdown | Self::Junit);
        let hide = || {
            let all = Option::from_iter(reports.iter().map(|it| it.hidden(self == Self::Html)));
            all.ok_or_else(|| io::Error::other("its secrets cannot be hidden"))
        };
        let hidden: Option<Vec<_>> = (is_published && !secrets.keep_secrets)
            .then(hide)
            .transpose()?;
        let reports = hidden.as_deref().unwrap_or(reports);
        let mut bytes = Vec::new();
        self.write(reports, is_list, &mut bytes).map(|()| bytes)
    }

    fn write(self, reports: &[Report], is_list: bool, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Text => out.write_all(benchfold_text::safe(summaries(reports)).as_bytes()),
            Self::Html => writeln!(out, "{}", html::file(reports).0),
            Self::Markdown => out.write_all(markdown::comment(reports).as_bytes()),
            Self::Csv => Ok(csv::write(reports, out)?),
            Self::SummaryCsv => Ok(summary_csv::write(reports, out)?),
            Self::Junit => writeln!(out, "{}", junit::document(reports)),
            Self::Json => {
                let items = Vec::from_iter(reports.iter().map(manifest));
                if let ([only], false) = (&items[..], is_list) {
                    return write_json(out, only);
                }
                write_json(
                    out,
                    &json!({"apiVersion": "v1", "kind": "List", "items": items}),
                )
            }
        }
    }

    /// Writes `reports` for standard output, where text has colours on a terminal.
    pub fn print(
        self,
        out: &mut dyn Write,
        reports: &[Report],
        is_list: bool,
        secrets: Secrets,
    ) -> io::Result<()> {
        match self {
            Self::Text => out.write_all(summaries(reports).as_bytes()),
            // It can be large, so it is not collected first.
            Self::Json => self.write(reports, is_list, out),
            _ => out.write_all(&self.render(reports, is_list, secrets)?),
        }
    }
}

/// The object, with `worstPod` on each result that is only the worst pod's percentile.
fn manifest(report: &Report) -> serde_json::Value {
    let mut manifest = report.object.to_manifest();
    let listed = manifest
        .pointer_mut("/status/results")
        .and_then(|it| it.as_array_mut());
    let results = listed
        .into_iter()
        .flatten()
        .zip(&report.status.summary.results);
    for (json, _) in results.filter(|it| is_of_worst_pod(it.1)) {
        json["worstPod"] = true.into();
    }
    manifest
}

fn summaries(reports: &[Report]) -> String {
    reports.iter().map(text::summary).join("\n")
}
