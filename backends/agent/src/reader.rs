//! Reads a measured container's output for a backend, with or without the agent's frames in it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use benchfold_events::{Output, Results, Uid};
use benchfold_output::{OutputReader, Stream};
use flate2::read::MultiGzDecoder;
use tempfile::NamedTempFile;

use crate::archive;
use crate::frame::FrameFilter;
use crate::report::{FileRoles, Report};

const MAX_OUTPUT_BYTES: u64 = 1 << 30;
/// What tar adds to the files of an archive, at most.
const MAX_HEADER_BYTES: u64 = 16 << 20;

/// An [`OutputReader`] that also understands the agent, and can keep all that it reads.
pub struct ContainerReader {
    output: OutputReader,
    has_files: bool,
    parses_output: bool,
    owner: Option<Uid>,
    frames: Option<FrameFilter>,
    from_message: Option<Report>,
    kept: Collected,
}

/// The output and the files of one container, ready to be saved.
#[derive(Clone, Default)]
pub struct Collected {
    output: Option<Arc<NamedTempFile>>,
    output_bytes: u64,
    /// The files that came through the log.
    packed: Vec<u8>,
    /// Where the agent has put its large files, if that is on this host.
    pub archive: Option<PathBuf>,
    /// The name and size of each file in the archive of large files.
    pub sent: Vec<(String, u64)>,
    /// Which files hold a result.
    pub roles: FileRoles,
    /// What is missing, and why.
    pub notes: Vec<String>,
}

impl ContainerReader {
    /// `owner` is set if the container has the agent, to the UID of its BenchmarkJob.
    pub fn new(results: &Results, owner: Option<Uid>) -> Self {
        let unparsed = results.without_parser();
        let has_files = results.file.is_some();
        Self {
            output: OutputReader::new(if has_files { &unparsed } else { results }),
            has_files,
            parses_output: results.is_in_output(),
            owner,
            frames: owner.map(FrameFilter::new),
            from_message: None,
            kept: Collected::default(),
        }
    }

    /// Has the output copied to a temporary file in `folder`, for [`Self::collected`].
    pub fn keep_output(&mut self, folder: &Path) {
        match NamedTempFile::new_in(folder) {
            Ok(file) => self.kept.output = Some(Arc::new(file)),
            Err(error) => self
                .kept
                .notes
                .push(format!("{}: {error}", Collected::MISSING)),
        }
    }

    /// Takes the next piece of the output, whose streams are merged.
    pub fn feed(&mut self, bytes: &[u8]) {
        let text = self.without_frames(bytes);
        self.output.feed(&text);
    }

    /// Like [`Self::feed`], for whole lines from a backend that keeps the two streams apart.
    pub fn feed_from(&mut self, stream: Stream, lines: &[u8]) {
        let text = self.without_frames(lines);
        self.output.feed_from(stream, &text);
    }

    fn without_frames(&mut self, bytes: &[u8]) -> Vec<u8> {
        let text = (self.frames.as_mut()).map_or_else(|| bytes.to_vec(), |it| it.feed(bytes));
        self.kept.append(&text);
        text
    }

    /// Takes the termination message of a container in a pod of so many `containers`.
    pub fn feed_termination_message(&mut self, bytes: &[u8], containers: usize) {
        self.output.set_container_count(containers);
        self.output.feed_termination_message(bytes);
        if let Some(mut frames) = self.owner.map(FrameFilter::new) {
            frames.feed(bytes);
            self.from_message = Report::from_bytes(&frames.report);
        }
    }

    fn report(&mut self) -> Option<Report> {
        // A log without the report has lost its end, and so perhaps the result.
        let copy = self.from_message.take().filter(|_| !self.parses_output);
        Report::from_bytes(&self.frames.as_ref()?.report).or(copy)
    }

    /// What there is to save so far.
    pub fn collected(&self) -> Collected {
        let mut kept = self.kept.clone();
        let Some(frames) = &self.frames else {
            return kept;
        };
        kept.packed.clone_from(&frames.files);
        let report = Report::from_bytes(&frames.report);
        if report.is_none() {
            let lost = Collected::MISSING;
            kept.notes.push(format!(
                "{lost}, and perhaps files: the agent's last line is not there"
            ));
        }
        if let Some(report) = report.as_ref().or(self.from_message.as_ref()) {
            kept.sent.clone_from(&report.sent);
            kept.roles = report.roles.clone();
            kept.notes.extend_from_slice(&report.notes);
        }
        kept
    }

    /// Ends the stream. `whole` is false if log rotation lost its start.
    pub fn finish(mut self, whole: bool) -> (Output, Collected) {
        let rest = self
            .frames
            .as_mut()
            .map(FrameFilter::finish)
            .unwrap_or_default();
        self.kept.append(&rest);
        self.output.feed(&rest);
        let (mut kept, report) = (self.collected(), self.report());
        if !whole {
            kept.notes.push(Collected::START_LOST.to_owned());
        }
        let (process, result) = report.map(|it| (it.process, it.result)).unzip();
        let printed = self.output.finish(whole);
        let unread = || Output {
            no_result: Some("the agent has read no result file".to_owned()),
            ..Output::default()
        };
        let output = match self.has_files {
            true => Output {
                text: printed.text,
                cut: printed.cut,
                process,
                ..result.flatten().unwrap_or_else(unread)
            },
            false => Output { process, ..printed },
        };
        (output, kept)
    }
}

impl Collected {
    /// The note on an output whose start was lost.
    pub const START_LOST: &str = "the start of the output was lost to log rotation";
    /// How the note on an output that lacks its end, or more, begins.
    pub const MISSING: &str = "output is missing";

    /// Nothing, for this reason.
    pub fn missing(cause: &str) -> Self {
        Self {
            notes: vec![format!("{}: {cause}", Self::MISSING)],
            ..Self::default()
        }
    }

    fn append(&mut self, text: &[u8]) {
        let Some(file) = self.output.as_ref().filter(|_| self.notes.is_empty()) else {
            return;
        };
        let written = match self.output_bytes + text.len() as u64 {
            ..=MAX_OUTPUT_BYTES => file.as_file().write_all(text),
            _ => Err(io::Error::other("its end is past the limit of 1 GiB")),
        };
        match written {
            Ok(()) => self.output_bytes += text.len() as u64,
            Err(error) => self.notes.push(format!("{}: {error}", Self::MISSING)),
        }
    }

    /// The output without the agent's frames, if it was kept.
    pub fn output(&self) -> Option<io::Result<impl Read + use<>>> {
        let file = File::open(self.output.as_ref()?.path());
        Some(file.map(|it| it.take(self.output_bytes)))
    }

    /// The tar archives that are on this host. Each may be several, one after the other.
    pub fn archives(&self) -> impl Iterator<Item = io::Result<Box<dyn Read + '_>>> {
        let limit = archive::MAX_BYTES + MAX_HEADER_BYTES;
        let packed = Some(&self.packed[..]).filter(|it| !it.is_empty());
        let packed =
            packed.map(|it| Ok(Box::new(MultiGzDecoder::new(it).take(limit)) as Box<dyn Read>));
        let large = self.archive.iter().filter(|_| !self.sent.is_empty());
        packed
            .into_iter()
            .chain(large.map(|it| Ok(Box::new(File::open(it)?) as Box<dyn Read>)))
    }
}
