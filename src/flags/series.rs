//! What `compare` and `changes` share: their flags, and their way from files to series.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use benchfold_events::{Better, Parser, Problem, Results};
use benchfold_files::Input;
use benchfold_log::SledLog;
use benchfold_output::{DecimalMark, SavedOutput, align_outputs};
use benchfold_samples::{Runs, RunsError, Series};

use super::parser::measure;
use crate::failure::Failure;
use crate::input;
use crate::terminal::output;

/// A file's name, and its series.
type File = (String, Vec<Series>);

/// What one of several files is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileIs {
    /// More samples of what the other files of its folder measure.
    Samples,
    /// A later part of a history.
    Run,
}

/// For `#[command(flatten)]`.
#[derive(clap::Args)]
pub(crate) struct SeriesFlags {
    /// The good direction, lower or higher, of the metric NAME or of all whose direction neither
    /// the file nor the unit tells; may be repeated
    #[arg(long, value_name = "[NAME=]DIRECTION", value_parser = direction)]
    better: Vec<(Option<String>, Better)>,
    /// The least change that matters, as in 5% or 0.05
    #[arg(long, value_name = "CHANGE", default_value = "5%", value_parser = threshold)]
    pub(crate) threshold: f64,
    /// Judge only this metric; may be repeated
    #[arg(long, value_name = "NAME")]
    metric: Vec<String>,
    /// Read a tool's output with this parser, instead of CSV
    #[arg(long, value_name = "NAME")]
    pub(crate) parser: Option<Parser>,
    /// The CSV's decimal mark, point or comma, where its numbers do not show it
    #[arg(long, value_name = "MARK", conflicts_with = "parser")]
    decimal: Option<DecimalMark>,
}

fn direction(text: &str) -> Result<(Option<String>, Better), &'static str> {
    let (name, word) = text.rsplit_once('=').unzip();
    let better = match word.unwrap_or(text) {
        "lower" => Better::Lower,
        "higher" => Better::Higher,
        _ => return Err("expected `lower` or `higher`, alone or as in `qps=higher`"),
    };
    Ok((name.map(str::to_owned), better))
}

fn threshold(text: &str) -> Result<f64, String> {
    let percent = text.strip_suffix('%');
    match percent.unwrap_or(text).trim().parse::<f64>() {
        Ok(value) if percent.is_some() && value.is_finite() && value >= 0.0 => Ok(value / 100.0),
        Ok(value @ 0.0..1.0) => Ok(value),
        Ok(1.0..) if percent.is_none() => Err(format!("for a percentage, write {text}%")),
        _ => Err("expected a percentage such as 5%, or a fraction such as 0.05".to_owned()),
    }
}

impl SeriesFlags {
    /// For each path, the series of its file or of each file in its folder, with that file's name.
    pub(crate) fn read(&self, paths: &[&Path], each: FileIs) -> Result<Vec<Vec<File>>, Failure> {
        let groups = paths.iter().map(|path| files(path));
        let mut groups: Vec<_> = groups.collect::<Result<_, _>>()?;
        if each == FileIs::Run {
            groups = groups.into_iter().flatten().map(|it| vec![it]).collect();
        }
        let is_history = each == FileIs::Run && groups.len() == 1;
        match self.parser {
            Some(parser) => self.read_outputs(parser, &groups),
            None => read_each(&groups, |path| self.read_file(path, is_history)),
        }
    }

    fn read_outputs(
        &self,
        parser: Parser,
        groups: &[Vec<PathBuf>],
    ) -> Result<Vec<Vec<File>>, Failure> {
        if parser == Parser::Regex {
            return Err(Failure::bad_input(
                "the regex parser needs patterns, which this command does not take",
            ));
        }
        let results = Results {
            parser: Some(parser),
            ..Results::default()
        };
        let mut outputs = read_each(groups, |path| {
            measure(path, &results).map_err(|it| Failure::bad_input(it.message))
        })?;
        for note in align_outputs(&mut outputs) {
            output::note(format_args!("note: {note}"));
        }
        let mut summaries = lone_summaries(&outputs);
        summaries.retain(|name| !self.metric.contains(name));
        if !summaries.is_empty() {
            output::note(format_args!(
                "note: not compared, since the tool gives only one value: {}",
                some_of(summaries.iter())
            ));
        }
        let series = |(file, measured): SavedOutput| {
            let kept = measured.into_iter();
            let kept = kept.filter(|it| !summaries.contains(&it.metric.name));
            (file, kept.map(Series::from).collect())
        };
        let group = |outputs: Vec<_>| outputs.into_iter().map(series).collect();
        Ok(outputs.into_iter().map(group).collect())
    }

    fn read_file(&self, path: &Path, is_history: bool) -> Result<Vec<Series>, Failure> {
        let (file, source) = input::open(path)?;
        let runs = match is_history {
            true => Runs::read_history(source, self.decimal),
            false => Runs::read(source, self.decimal),
        };
        let runs = runs.map_err(|error| match error.line {
            Some(line) => Failure::bad_input(format!("{file}:{line}: {error}")),
            None => Failure::bad_input(format!("{file}: {error}")),
        })?;
        for note in runs.notes {
            output::note(format_args!("note: {file}: {note}"));
        }
        Ok(runs.series)
    }

    /// Applies `--better` and `--metric`. A name that `series` lacks is a mistake.
    pub(crate) fn choose(&self, mut series: Vec<Series>) -> Result<Vec<Series>, Failure> {
        let names = || series.iter().map(|it| it.name.as_str());
        // `qps` stands for `load/qps` and `warm/qps`, unless there is a plain `qps`.
        let meant = |asked: &String| {
            let (whole, end) = (names().any(|it| it == asked), format!("/{asked}"));
            let is_meant = |it: &&str| it == asked || !whole && it.ends_with(&end);
            let meant = BTreeSet::from_iter(names().filter(is_meant).map(str::to_owned));
            match meant.is_empty() {
                true => Err(Failure::bad_input(Problem::unknown(
                    "metric",
                    asked,
                    names(),
                ))),
                false => Ok(meant),
            }
        };
        let wanted: Vec<_> = self.metric.iter().map(meant).collect::<Result<_, _>>()?;
        let (mut directed, mut otherwise) = (Vec::new(), None);
        for (name, better) in &self.better {
            match name {
                Some(name) => directed.push((meant(name)?, *better)),
                None => otherwise = Some(*better),
            }
        }
        series.retain(|it| wanted.is_empty() || wanted.iter().any(|all| all.contains(&it.name)));
        for it in &mut series {
            let given = directed.iter().rfind(|(all, _)| all.contains(&it.name));
            it.better = given.map(|(_, it)| *it).or(it.better);
        }
        // `--better higher` is for `qps` and not for the `latency_ms` beside it. But where it would
        // apply to nothing, as for a lone `uptime_s`, it is meant to overrule the units.
        let mut open = Vec::from_iter(series.iter_mut().filter(|it| it.better.is_none()));
        let is_contrary = |it: &Series| {
            it.direction_by_unit()
                .is_some_and(|it| Some(it) != otherwise)
        };
        let overrules = open.iter().all(|it| is_contrary(it));
        let kept = open.iter().filter(|it| is_contrary(it)).map(|it| &it.name);
        let kept = Vec::from_iter(kept.filter(|_| otherwise.is_some() && !overrules));
        if !kept.is_empty() {
            output::note(format_args!(
                "note: the unit tells the good direction of {}; --better NAME=DIRECTION overrules it",
                some_of(kept.into_iter())
            ));
        }
        for it in &mut open {
            let stated = otherwise.filter(|_| overrules);
            it.better = stated.or(it.direction_by_unit()).or(otherwise);
        }
        Ok(series)
    }

    pub(crate) fn is_wanted(&self, name: &String) -> bool {
        self.metric.is_empty() || self.metric.contains(name)
    }
}

fn read_each<T>(
    groups: &[Vec<PathBuf>],
    read: impl Fn(&Path) -> Result<T, Failure>,
) -> Result<Vec<Vec<(String, T)>>, Failure> {
    let named = |path: &PathBuf| Ok((Input::name(path), read(path)?));
    let group = |paths: &Vec<_>| paths.iter().map(named).collect();
    groups.iter().map(group).collect()
}

/// A tool that lists its repetitions also prints figures of them all, such as their minimum. With
/// one file a side these come once, and would make every comparison inconclusive.
fn lone_summaries(outputs: &[Vec<SavedOutput>]) -> BTreeSet<String> {
    let files = Vec::from_iter(outputs.iter().flatten());
    let all = || files.iter().flat_map(|(_, measured)| measured);
    let summaries = all().filter(|it| it.is_summary && files.len() <= 2);
    let mut names = BTreeSet::from_iter(summaries.map(|it| it.metric.name.clone()));
    for repeated in all().filter(|it| it.samples.len() > 1) {
        names.remove(&repeated.metric.name);
    }
    names
}

/// The series that came of joining or adapting files, once its notes are shown.
pub(crate) fn noted(runs: Result<Runs, RunsError>) -> Result<Vec<Series>, Failure> {
    let runs = runs.map_err(Failure::bad_input)?;
    for note in runs.notes {
        output::note(format_args!("note: {note}"));
    }
    Ok(runs.series)
}

/// For metrics that may have changed, and of which nobody has said whether that is good.
pub(crate) fn ask_for_direction(names: &[&String]) {
    if let Some(first) = names.first() {
        output::note(format_args!(
            "note: nothing tells the good direction of {}; give --better higher or --better lower, \
             or for one metric --better '{first}=higher'",
            some_of(names.iter().copied())
        ));
    }
}

/// The values of the runs that have one.
pub(crate) fn present(values: &[f64]) -> Vec<f64> {
    values.iter().copied().filter(|it| it.is_finite()).collect()
}

/// The first few, for a message.
pub(crate) fn some_of<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    const MOST: usize = 5;
    let more = names.len().saturating_sub(MOST);
    let listed: Vec<_> = names.take(MOST).map(|name| format!("`{name}`")).collect();
    match more {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}

/// A threshold as the user would write it.
pub(crate) fn plain_percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1e8).round() / 1e6)
}

/// A folder's files in the order of their names, where `run-9` comes before `run-10`.
fn files(path: &Path) -> Result<Vec<PathBuf>, Failure> {
    if path == Path::new("-") || !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    if SledLog::exists(path) {
        return Err(Failure::bad_input(format!(
            "{} is a log; `benchfold report -o csv` writes a Run of it as a table",
            Input::name(path)
        )));
    }
    let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(|error| unreadable(path, &error))?;
    entries
        .retain(|it| it.path().is_file() && !it.file_name().as_encoded_bytes().starts_with(b"."));
    if entries.is_empty() {
        return Err(Failure::bad_input(format!(
            "{}: the folder holds no files",
            Input::name(path)
        )));
    }
    entries.sort_by_cached_key(|entry| {
        let name = entry.file_name().into_encoded_bytes();
        let parts = name.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        let padded = |part: &[u8]| match part[0].is_ascii_digit() {
            true => [&b"0".repeat(20usize.saturating_sub(part.len())), part].concat(),
            false => part.to_vec(),
        };
        (parts.flat_map(padded).collect::<Vec<_>>(), name)
    });
    Ok(entries.iter().map(fs::DirEntry::path).collect())
}

fn unreadable(path: &Path, error: &io::Error) -> Failure {
    Failure::bad_input(format!("{}: {error}", Input::name(path)))
}
