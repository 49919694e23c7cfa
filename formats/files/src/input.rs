//! Opens the file, pipe or device that a user names, and limits those that may never end.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

/// Devices such as /dev/zero have no end, and none holds what we read.
const MAX_DEVICE_MIB: u64 = 64;

/// How much is read from a pipe or a device. A regular file has no such limit.
#[derive(Clone, Copy)]
pub struct PipeLimit {
    /// The limit on size, in MiB.
    pub mib: u64,
    /// The limit on lines, for a reader whose cost is per line.
    pub lines: Option<usize>,
}

/// An open file, pipe or device. Reads fail once it passes its [`PipeLimit`].
pub struct Input {
    file: File,
    limit: Option<PipeLimit>,
    bytes: u64,
    lines: usize,
}

impl Input {
    /// The name of `path` in messages.
    pub fn name(path: &Path) -> String {
        match path == Path::new("-") {
            true => "<stdin>".to_owned(),
            false => path.display().to_string(),
        }
    }

    /// Opens `path`, or standard input for `-`.
    pub fn open(path: &Path, mut limit: PipeLimit) -> io::Result<Self> {
        let file = match path == Path::new("-") {
            true => File::from(io::stdin().as_fd().try_clone_to_owned()?),
            false => File::open(path)?,
        };
        let kind = file.metadata()?.file_type();
        if kind.is_char_device() && !file.is_terminal() {
            limit.mib = limit.mib.min(MAX_DEVICE_MIB);
        }
        Ok(Self {
            file,
            limit: (!kind.is_file()).then_some(limit),
            bytes: 0,
            lines: 0,
        })
    }

    /// The content as UTF-8, decompressed and decoded if need be.
    pub fn into_text(self) -> io::Result<impl io::BufRead> {
        crate::gzip::decode(self)
    }

    /// A pipe is copied to an unnamed temporary file, which only this user can read.
    pub(crate) fn into_file(mut self) -> io::Result<File> {
        if self.limit.is_none() && self.file.stream_position()? == 0 {
            return Ok(self.file);
        }
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut self, &mut copy).map(|_| copy)
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        let Some(limit) = self.limit else {
            return Ok(count);
        };
        let exceeded = |limit| {
            Err(io::Error::other(format!(
                "it passes the limit of {limit} for a pipe or a device; if it has an end, save it \
                 to a file first"
            )))
        };
        self.bytes += count as u64;
        if self.bytes > limit.mib << 20 {
            return exceeded(format!("{} MiB", limit.mib));
        }
        if let Some(max_lines) = limit.lines {
            let is_end = |byte: &&u8| matches!(byte, b'\n' | b'\r');
            self.lines += buffer[..count].iter().filter(is_end).count();
            if self.lines > max_lines {
                return exceeded(format!("{max_lines} lines"));
            }
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn an_endless_pipe_is_refused_and_a_longer_file_is_not() {
        let text = b"noise\n".repeat(1 << 18);
        for (lines, cause) in [(None, "limit of 1 MiB"), (Some(99), "limit of 99 lines")] {
            let read = |source: &dyn AsRawFd| {
                let path = format!("/dev/fd/{}", source.as_raw_fd());
                let mut input = Input::open(path.as_ref(), PipeLimit { mib: 1, lines })?;
                io::copy(&mut input, &mut io::sink())
            };
            let (pipe, mut end) = io::pipe().unwrap();
            std::thread::spawn(move || while end.write_all(&b"noise\n".repeat(999)).is_ok() {});
            assert!(read(&pipe).unwrap_err().to_string().contains(cause));

            let mut file = tempfile::tempfile().unwrap();
            file.write_all(&text).and_then(|()| file.rewind()).unwrap();
            assert_eq!(read(&file).unwrap(), text.len() as u64);
        }
    }
}
