//! The flags that say where a report goes, and what it may show.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use benchfold_report::{Format, Report, Secrets};
use clap::ValueEnum;

use crate::failure::{Failure, Result};
use crate::terminal::output;

/// With `is_list`, the JSON is a List even if there is only one report.
pub(crate) fn print_reports(
    format: Format,
    reports: &[Report],
    is_list: bool,
    secrets: Secrets,
) -> Result<()> {
    print_caveats(format, reports);
    output::to_stdout(|out| format.print(out, reports, is_list, secrets))
}

/// Prints the reports' caveats as warnings for CSV, which cannot hold them.
fn print_caveats(format: Format, reports: &[Report]) {
    if matches!(format, Format::Csv | Format::SummaryCsv) {
        for caveat in reports.iter().flat_map(Report::caveats) {
            output::note(format_args!("warning: {caveat}"));
        }
    }
}

#[derive(Clone)]
pub(crate) struct ReportFile {
    pub(crate) format: Format,
    path: PathBuf,
}

/// The path is checked before anything runs, since a typo would otherwise cost a whole Run.
impl FromStr for ReportFile {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = text.split_once('=');
        let named = named.and_then(|(name, path)| Some((Format::from_str(name, true).ok()?, path)));
        let extension = Path::new(text).extension().and_then(|it| it.to_str());
        let (format, path) = named
            .or_else(|| Some((Format::from_extension(extension?)?, text)))
            .ok_or(
                "expected a file that ends in .html, .md, .csv, .xml, .json or .txt, or \
                 FORMAT=FILE, such as markdown=comment",
            )?;
        let path = PathBuf::from(path);
        match path.parent().filter(|it| !it.as_os_str().is_empty()) {
            _ if path.as_os_str().is_empty() => Err("the file has no name".to_owned()),
            _ if path.is_dir() => Err("it is a folder".to_owned()),
            Some(it) if !it.is_dir() => Err(format!("there is no folder {}", it.display())),
            _ => Ok(Self { format, path }),
        }
    }
}

impl ReportFile {
    pub(crate) fn write(&self, reports: &[Report], is_list: bool, secrets: Secrets) -> Result<()> {
        print_caveats(self.format, reports);
        (self.format.render(reports, is_list, secrets))
            .and_then(|bytes| std::fs::write(&self.path, bytes))
            .map_err(|it| Failure::failed(format!("cannot write {}: {it}", self.path.display())))
    }
}
