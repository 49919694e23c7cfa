//! The formats, and the files that reports go to.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::ValueEnum;
use serde_json::json;

use super::{Report, SecretsFlag, csv, html, junit, markdown, text};
use crate::exit::Failure;
use crate::output;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(crate) enum Format {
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
    /// XML for a CI system's test view
    Junit,
    /// The Run, with all results
    Json,
}

impl Format {
    const EXTENSIONS: [(&str, Self); 6] = [
        ("html", Self::Html),
        ("md", Self::Markdown),
        ("csv", Self::Csv),
        ("xml", Self::Junit),
        ("json", Self::Json),
        ("txt", Self::Text),
    ];

    pub(crate) fn of_extension(extension: &str) -> Option<Self> {
        let mut all = Self::EXTENSIONS.into_iter();
        let found = all.find(|(known, _)| known.eq_ignore_ascii_case(extension));
        found.map(|(_, format)| format)
    }

    /// The others are for whoever runs the command, and for their programs.
    fn is_for_posting(self) -> bool {
        matches!(self, Self::Html | Self::Markdown | Self::Junit)
    }

    /// The content of a file. With `is_list`, JSON is a List even of one. Text has no colours.
    pub(crate) fn file(
        self,
        reports: &[Report],
        is_list: bool,
        secrets: SecretsFlag,
    ) -> io::Result<Vec<u8>> {
        let hidden: Vec<_>;
        let reports = match secrets.keep_secrets || !self.is_for_posting() {
            true => reports,
            false => {
                let all = Option::from_iter(reports.iter().map(|it| it.hidden(self)));
                hidden = all.ok_or_else(|| io::Error::other("its secrets cannot be hidden"))?;
                &hidden
            }
        };
        // It is the one format that cannot say so itself.
        if self == Self::Csv {
            for caveat in reports.iter().flat_map(Report::caveats) {
                output::note(format_args!("warning: {caveat}"));
            }
        }
        let mut bytes = Vec::new();
        self.write(reports, is_list, &mut bytes).map(|()| bytes)
    }

    fn write(self, reports: &[Report], is_list: bool, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Text => out.write_all(output::safe(summaries(reports)).as_bytes()),
            Self::Html => writeln!(out, "{}", html::file(reports).0),
            Self::Markdown => out.write_all(markdown::comment(reports).as_bytes()),
            Self::Csv => Ok(csv::write(reports, out)?),
            Self::Junit => writeln!(out, "{}", junit::document(reports)),
            Self::Json => {
                let items = Vec::from_iter(reports.iter().map(|it| it.object.to_manifest()));
                match items.as_slice() {
                    [only] if !is_list => output::write_json(out, only),
                    _ => {
                        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
                        output::write_json(out, &list)
                    }
                }
            }
        }
    }

    pub(crate) fn print(
        self,
        reports: &[Report],
        is_list: bool,
        secrets: SecretsFlag,
    ) -> Result<(), Failure> {
        output::to_stdout(|out| match self {
            Self::Text => out.write_all(summaries(reports).as_bytes()),
            // It can be large, so it is not collected first.
            Self::Json => self.write(reports, is_list, out),
            _ => out.write_all(&self.file(reports, is_list, secrets)?),
        })
    }
}

fn summaries(reports: &[Report]) -> String {
    Vec::from_iter(reports.iter().map(text::summary)).join("\n")
}

/// A file for a report, as in `out.html` or `markdown=summary`.
#[derive(Clone)]
pub(crate) struct Destination {
    pub(crate) format: Format,
    path: PathBuf,
}

/// It is checked before anything runs, since a slip would otherwise cost a whole Run.
impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = text.split_once('=');
        let named = named.and_then(|(name, path)| Some((Format::from_str(name, true).ok()?, path)));
        let extension = Path::new(text).extension().and_then(|it| it.to_str());
        let (format, path) = named
            .or_else(|| Some((Format::of_extension(extension?)?, text)))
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

impl Destination {
    pub(crate) fn write(
        &self,
        reports: &[Report],
        is_list: bool,
        secrets: SecretsFlag,
    ) -> Result<(), Failure> {
        (self.format.file(reports, is_list, secrets))
            .and_then(|bytes| std::fs::write(&self.path, bytes))
            .map_err(|it| Failure::failed(format!("cannot write {}: {it}", self.path.display())))
    }
}
