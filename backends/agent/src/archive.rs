//! Packs the files to keep as tar archives: small ones for the log, large ones for the storage.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use itertools::Itertools;

use crate::config::Config;
use crate::files::{File, Finder, MAX_FILES};
use crate::report::Report;
use crate::upload::Destination;

/// All the files of one pod.
pub(crate) const MAX_BYTES: u64 = 1 << 30;
/// A larger file goes straight to the storage, if there is an address for it.
const LARGE_BYTES: u64 = 1 << 20;
/// As text it takes a third more, which leaves room in a log that is rotated at 10 MiB.
pub(crate) const MAX_LOG_BYTES: usize = 4 << 20;

/// Sends the large files, and returns the compressed archive of the others.
pub(crate) fn collect(config: &Config, finder: &Finder, report: &mut Report) -> Vec<u8> {
    let files = select(config, finder, report);
    let destination = Destination::of(config);
    let mut packed = Vec::new();
    let is_large = |it: &File| it.bytes > LARGE_BYTES && destination.is_some();
    let (mut rest, mut cause) = (files, "the storage has no address for a pod".to_owned());
    rest.retain(|it| is_large(it) || !append(&mut packed, it));
    if let Some(destination) = destination.filter(|_| !rest.is_empty()) {
        let size = write(&rest, |_| Ok(io::repeat(0)), Counter(0)).map(|it| it.0);
        match size.and_then(|size| destination.send(size, |out| write(&rest, open, out).map(drop)))
        {
            Ok(()) => report.sent = rest.drain(..).map(|it| (it.name, it.bytes)).collect(),
            Err(error) => cause = format!("its upload failed: {error}"),
        }
        rest.retain(|it| it.bytes <= LARGE_BYTES || !append(&mut packed, it));
    }
    for File { name, .. } in rest {
        report.note(format!(
            "{name} does not fit into the log's 4 MiB, and {cause}"
        ));
    }
    packed
}

fn select(config: &Config, finder: &Finder, report: &mut Report) -> Vec<File> {
    let mut found = Vec::new();
    for pattern in &config.task.artifacts {
        // Results of earlier trials may pile up in a volume, and are not this attempt's.
        let is_result = config.task.results.files().contains(pattern);
        let mut files = finder.find(pattern);
        files.retain(|it| !it.as_ref().is_ok_and(|it| it.is_stale && is_result));
        if files.is_empty() {
            report.note(format!("{pattern} matches no file"));
        }
        found.extend(
            files
                .into_iter()
                .filter_map(|it| it.map_err(|cause| report.note(cause)).ok()),
        );
    }
    let (mut kept, mut room) = (Vec::new(), MAX_BYTES);
    let mut found = found.into_iter().unique_by(|it| it.name.clone());
    for file in found.by_ref().take(MAX_FILES) {
        let cause = match open(&file) {
            _ if file.is_stale && !file.is_in_pod => {
                "is in no volume, and the command did not write it".to_owned()
            }
            _ if file.bytes > room => "is past the limit of 1 GiB".to_owned(),
            Err(error) => format!("cannot be read: {error}"),
            Ok(_) => {
                room -= file.bytes;
                report
                    .roles
                    .stale
                    .extend(file.is_stale.then(|| file.name.clone()));
                kept.push(file);
                continue;
            }
        };
        report.note(format!("{} {cause}", file.name));
    }
    if let more @ 1.. = found.count() {
        report.note(format!("{more} files are past the limit of {MAX_FILES}"));
    }
    kept
}

fn open(file: &File) -> io::Result<std::fs::File> {
    std::fs::File::open(&file.path)
}

/// Each file keeps the size that it was found with, even if a sidecar still writes to it.
fn write<R: Read, W: Write>(
    files: &[File],
    open: impl Fn(&File) -> io::Result<R>,
    out: W,
) -> io::Result<W> {
    let mut archive = tar::Builder::new(out);
    for file in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(file.bytes);
        header.set_mode(0o644);
        let content = open(file)?.chain(io::repeat(0)).take(file.bytes);
        archive.append_data(&mut header, &file.name, content)?;
    }
    archive.into_inner()
}

/// Adds `file` as an archive of its own, so that one which does not fit costs no other. Returns
/// whether it did.
fn append(packed: &mut Vec<u8>, file: &File) -> bool {
    let mut room = vec![0; MAX_LOG_BYTES - packed.len()];
    let encoder = GzEncoder::new(io::Cursor::new(&mut room[..]), Compression::default());
    let written = write(std::slice::from_ref(file), open, encoder).and_then(GzEncoder::finish);
    let length = written.map(|it| it.position() as usize);
    length
        .map(|it| packed.extend_from_slice(&room[..it]))
        .is_ok()
}

struct Counter(u64);

impl Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
