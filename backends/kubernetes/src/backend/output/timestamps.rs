//! Takes the kubelet's timestamps off the lines of a log.
//!
//! Timestamps also distinguish output from the kubelet's own error messages, which have none, and
//! come in the same stream with status 200.

use std::io::BufRead;

use benchfold_events::Time;

use crate::api::{ApiError, ApiResult};

/// As in `2026-01-02T03:04:05.123456789+06:00` and a space.
const MAX_TIMESTAMP_BYTES: usize = 36;
const MAX_ERROR_BYTES: usize = 1024;
const TAIL_BYTES: usize = 64;
/// The container or its log file has been removed from the node.
const GONE: [&str; 2] = [
    "unable to retrieve container logs",
    "no such file or directory",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct LogExtent {
    pub(super) first: Option<Time>,
    pub(super) last: Option<Time>,
    pub(super) bytes: u64,
    last_line_bytes: u64,
    tail: Vec<u8>,
}

impl LogExtent {
    /// Whether the log ends with `last_record`. A node stores a long line as several records, and
    /// stamps the line with the time of the first.
    pub(super) fn ends_with(&self, last_record: &Self) -> bool {
        self.tail.ends_with(&last_record.tail)
            && (self.last == last_record.last || self.last_line_bytes > last_record.bytes)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Expecting {
    #[default]
    Timestamp,
    Text,
    KubeletError,
}

#[derive(Default)]
pub(super) struct TimestampStripper {
    expecting: Expecting,
    /// An incomplete timestamp, or the kubelet's error message.
    pending: Vec<u8>,
    last_timestamp: Vec<u8>,
    extent: LogExtent,
}

impl TimestampStripper {
    /// The container's own bytes in the next chunk of the log.
    pub(super) fn strip(&mut self, mut chunk: &[u8]) -> Vec<u8> {
        let mut text = Vec::with_capacity(chunk.len());
        // Reading from a slice cannot fail.
        while !chunk.is_empty() {
            match self.expecting {
                Expecting::Timestamp => {
                    let _ = chunk.read_until(b' ', &mut self.pending);
                    self.check_timestamp();
                }
                Expecting::Text => {
                    self.extent.last_line_bytes +=
                        chunk.read_until(b'\n', &mut text).unwrap_or(0) as u64;
                    if text.last() == Some(&b'\n') {
                        self.expecting = Expecting::Timestamp;
                    }
                }
                Expecting::KubeletError => {
                    self.pending.extend(std::mem::take(&mut chunk));
                    self.pending.truncate(MAX_ERROR_BYTES);
                }
            }
        }
        self.extent.bytes += text.len() as u64;
        let tail = &mut self.extent.tail;
        tail.extend(&text[text.len().saturating_sub(TAIL_BYTES)..]);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
        text
    }

    /// Only its shape is checked: there can be a hundred million of them.
    fn check_timestamp(&mut self) {
        let is_short = self.pending.len() <= MAX_TIMESTAMP_BYTES;
        match self.pending[..] {
            [_, _, _, _, b'-', _, _, b'-', _, _, b'T', .., b' '] if is_short => {
                std::mem::swap(&mut self.pending, &mut self.last_timestamp);
                self.pending.clear();
                self.extent.first = self.extent.first.or_else(|| time(&self.last_timestamp));
                self.extent.last_line_bytes = 0;
                self.expecting = Expecting::Text;
            }
            [.., last] if last != b' ' && is_short => {}
            _ => self.expecting = Expecting::KubeletError,
        }
    }

    /// When the first line was written, once that has been read.
    pub(super) fn first(&self) -> Option<Time> {
        self.extent.first
    }

    /// When the current line was written.
    pub(super) fn last(&self) -> Option<Time> {
        time(&self.last_timestamp)
    }

    pub(super) fn finish(mut self) -> ApiResult<LogExtent> {
        if self.pending.is_empty() {
            self.extent.last = self.last();
            return Ok(self.extent);
        }
        // After the first line, the pending text could be the tool's output, so it is not quoted.
        if self.extent.first.is_some() {
            return Err(ApiError::unknown("the node broke off the output"));
        }
        let message = String::from_utf8_lossy(&self.pending);
        let is_gone = GONE.iter().any(|words| message.contains(words));
        let message = format!("the node cannot give the output: {message}");
        Err(match is_gone {
            true => ApiError::not_found(message),
            false => ApiError::unknown(message),
        })
    }
}

fn time(stamp: &[u8]) -> Option<Time> {
    str::from_utf8(stamp).ok()?.trim_end().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::ErrorKind;

    const EARLY: &str = "2026-01-02T03:04:05.000000001Z";
    const LATE: &str = "2026-01-02T09:04:06.000000002+06:00";

    fn read(log: &str, chunk_bytes: usize) -> (Vec<u8>, ApiResult<LogExtent>) {
        let mut lines = TimestampStripper::default();
        let chunks = log.as_bytes().chunks(chunk_bytes);
        let text = chunks.flat_map(|chunk| lines.strip(chunk)).collect();
        (text, lines.finish())
    }

    fn extent(log: &str) -> LogExtent {
        read(log, 7).1.unwrap()
    }

    #[test]
    fn the_text_is_the_same_wherever_the_stream_is_split() {
        let log = format!("{EARLY} a b\r\n{EARLY} \n{EARLY} {EARLY} own\n{LATE} no end");
        for chunk_bytes in 1..=log.len() {
            let (text, extent) = read(&log, chunk_bytes);
            assert_eq!(text, format!("a b\r\n\n{EARLY} own\nno end").as_bytes());
            let extent = extent.unwrap();
            assert_eq!(
                (extent.first, extent.last),
                (EARLY.parse().ok(), LATE.parse().ok())
            );
        }
    }

    #[test]
    fn a_kubelets_complaint_is_not_output() {
        let gone = "unable to retrieve container logs for containerd://1";
        let (text, result) = read(gone, 5);
        assert_eq!(
            (text.len(), result.unwrap_err().kind),
            (0, ErrorKind::NotFound)
        );
        let (text, result) = read(&format!("{EARLY} a\nunexpected stream type"), 5);
        assert_eq!(
            (text.len(), result.unwrap_err().kind),
            (2, ErrorKind::Unknown)
        );
        let (text, _) = read(&format!("{EARLY} {gone}"), 5);
        assert_eq!(text, gone.as_bytes());
    }

    #[test]
    fn a_stream_that_ends_early_is_noticed() {
        let last = extent(&format!("{LATE} same\n"));
        assert!(extent(&format!("{EARLY} same\n{LATE} same\n")).ends_with(&last));
        assert!(extent(&format!("{EARLY} a long line ends the same\n")).ends_with(&last));
        assert!(extent("").ends_with(&extent("")));
        for cut in [
            format!("{EARLY} same\n"),
            format!("{EARLY} same\n{LATE} sa"),
            String::new(),
        ] {
            assert!(!extent(&cut).ends_with(&last), "{cut}");
        }
    }
}
