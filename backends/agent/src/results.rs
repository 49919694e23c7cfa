//! Parses a step's result files.

use std::io::{self, BufRead, Read};
use std::path::Path;

use benchfold_events::{FilePattern, Output, Parser, ResultFiles, Results};
use benchfold_output::OutputReader;
use flate2::read::MultiGzDecoder;
use itertools::Itertools;
use serde_json::{Map, Value};

use crate::config::Mount;
use crate::files::{File, Finder, MAX_FILES};

/// As for the object that the `json` parser takes.
const MAX_JSON_BYTES: u64 = 4 << 20;

/// Parses the result files of a pod whose files were saved below `folder`, but for the `stale` ones.
pub fn parse_saved_files(results: &Results, folder: &Path, stale: &[String]) -> Output {
    let absolute = results
        .files()
        .iter()
        .map(|it| FilePattern(format!("/{}", it.parts().join("/"))));
    let results = Results {
        file: Some(ResultFiles::Several(absolute.collect())),
        ..results.clone()
    };
    let (path, folder) = ("/".into(), folder.to_owned());
    let mut finder = Finder::new(Some(vec![Mount { path, folder }]));
    finder.remember(results.files().iter(), |it| stale.contains(&it.name));
    match results.files().iter().find(|it| finder.find(it).is_empty()) {
        Some(file) => no_result(format!(
            "no file {file} was kept; only `results.file` and `artifacts` are"
        )),
        None => parse_files(&results, &finder).0,
    }
}

/// Also returns the names of the files.
pub(crate) fn parse_files(results: &Results, finder: &Finder) -> (Output, Vec<String>) {
    let files = find(results, finder);
    let names = files.iter().flatten().map(|it| it.name.clone()).collect();
    (
        files
            .and_then(|it| parse(results, &it))
            .unwrap_or_else(no_result),
        names,
    )
}

fn no_result(cause: String) -> Output {
    Output {
        no_result: Some(cause),
        ..Output::default()
    }
}

/// A file that the command did not write would pass off an earlier result as this one's.
fn find(results: &Results, finder: &Finder) -> Result<Vec<File>, String> {
    let mut all = Vec::new();
    for pattern in results.files() {
        let found: Vec<File> = finder.find(pattern).into_iter().try_collect()?;
        let (stale, mut fresh): (Vec<_>, Vec<_>) = found.into_iter().partition(|it| it.is_stale);
        match (fresh.is_empty(), stale.first()) {
            (false, _) => all.append(&mut fresh),
            (true, None) => return Err(finder.describe_missing(pattern)),
            (true, Some(File { name, .. })) => {
                return Err(format!(
                    "{name} was there before the command began, and has not changed"
                ));
            }
        }
    }
    match all.len() {
        ..=MAX_FILES => Ok(all.into_iter().unique_by(|it| it.path.clone()).collect()),
        _ => Err(format!(
            "there are more result files than the limit of {MAX_FILES}"
        )),
    }
}

fn parse(results: &Results, files: &[File]) -> Result<Output, String> {
    let mut reader = OutputReader::new(results);
    if results.parser == Some(Parser::Json) && files.len() > 1 {
        reader.feed(join_objects(files)?.to_string().as_bytes());
    } else {
        for file in files {
            let read = open(file).and_then(|mut text| reader.feed_all(&mut text));
            read.map_err(|error| unreadable(file, error))?;
            reader.feed(b"\n");
        }
    }
    let output = reader.finish(true);
    let place = match files {
        [only] => only.name.clone(),
        all => format!("the {} result files", all.len()),
    };
    Ok(Output {
        no_result: output.no_result.map(|cause| format!("in {place}: {cause}")),
        text: String::new(),
        cut: false,
        ..output
    })
}

fn open(file: &File) -> io::Result<impl BufRead + use<>> {
    let bytes = std::fs::File::open(&file.path)?;
    benchfold_text::decode(match file.name.ends_with(".gz") {
        true => Box::new(MultiGzDecoder::new(bytes)) as Box<dyn Read>,
        false => Box::new(bytes),
    })
}

/// The `json` parser takes one object. If two files share a key, each goes under its file's name.
fn join_objects(files: &[File]) -> Result<Value, String> {
    let mut objects: Vec<Map<String, Value>> = Vec::new();
    let mut text = Vec::new();
    for file in files {
        let (start, room) = (text.len(), MAX_JSON_BYTES + 1 - text.len() as u64);
        let read = open(file).and_then(|it| it.take(room).read_to_end(&mut text));
        read.map_err(|error| unreadable(file, error))?;
        if text.len() as u64 > MAX_JSON_BYTES {
            return Err("the result files hold more than the limit of 4 MiB of JSON".to_owned());
        }
        let object = serde_json::from_slice(&text[start..]).map_err(|error| {
            let (name, line) = (&file.name, error.line());
            format!("{name}:{line}: each of several files must be one JSON object")
        });
        objects.push(object?);
    }
    if objects.iter().flat_map(Map::keys).all_unique() {
        return Ok(objects.into_iter().flatten().collect());
    }
    let stem = |file: &File| {
        Path::new(&file.name)
            .file_stem()
            .unwrap_or_default()
            .display()
            .to_string()
    };
    let has_own_stems = files.iter().map(stem).all_unique();
    let names = files.iter().map(|it| {
        if has_own_stems {
            stem(it)
        } else {
            it.name.clone()
        }
    });
    Ok(names.zip(objects).collect())
}

fn unreadable(file: &File, error: io::Error) -> String {
    format!("{} cannot be read: {error}", file.name)
}
