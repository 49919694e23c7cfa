//! The agent's lines in a container's output: `##benchfold-agent:UID:KIND:BASE64`.
//!
//! The UID is that of the pod's BenchmarkJob. So not even a tool that prints another pod's log can
//! pass for the agent.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use benchfold_events::Uid;
use memchr::{memchr, memmem};

use crate::{archive, report};

/// A line then fits into one atomic write to a pipe.
const CHUNK_BYTES: usize = 3000;
const MAX_LINE_BYTES: usize = 4096;
const PADDING_TAG: &str = "padding:";
/// More than a pipe and a runtime's copy buffers hold.
const PADDING_BYTES: usize = 160 << 10;

#[derive(Clone, Copy)]
pub(crate) enum FrameKind {
    Files,
    Report,
}

impl FrameKind {
    fn tag(self) -> &'static str {
        match self {
            Self::Files => "files:",
            Self::Report => "report:",
        }
    }
}

fn marker(owner: Uid) -> String {
    format!("##benchfold-agent:{owner}:")
}

pub(crate) fn encode(owner: Uid, kind: FrameKind, payload: &[u8]) -> String {
    let start = marker(owner) + kind.tag();
    let line = |chunk| format!("{start}{}\n", BASE64_STANDARD.encode(chunk));
    payload.chunks(CHUNK_BYTES).map(line).collect()
}

/// One long line that a terminal does not show. Any part of its end may be lost.
pub(crate) fn padding(owner: Uid) -> String {
    format!(
        "{}{PADDING_TAG}{}\n",
        marker(owner),
        "\r".repeat(PADDING_BYTES)
    )
}

/// Takes the frames out of an output that comes in pieces of any size.
pub(crate) struct FrameFilter {
    marker: String,
    /// What may be the start of a frame.
    pending: Vec<u8>,
    is_within_line: bool,
    is_in_padding: bool,
    pub(crate) files: Vec<u8>,
    pub(crate) report: Vec<u8>,
}

impl FrameFilter {
    pub(crate) fn new(owner: Uid) -> Self {
        Self {
            marker: marker(owner),
            pending: Vec::new(),
            is_within_line: false,
            is_in_padding: false,
            files: Vec::new(),
            report: Vec::new(),
        }
    }

    /// Returns the tool's own output.
    pub(crate) fn feed(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut input = std::mem::take(&mut self.pending);
        input.extend_from_slice(bytes);
        let (mut text, mut rest) = (Vec::new(), &input[..]);
        loop {
            if self.is_in_padding {
                let end = memchr(b'\n', rest);
                self.is_in_padding = end.is_none();
                rest = end.map_or(&[][..], |end| &rest[end + 1..]);
            }
            let Some(start) = memmem::find(rest, self.marker.as_bytes()) else {
                break;
            };
            text.extend_from_slice(&rest[..start]);
            rest = &rest[start..];
            if rest[self.marker.len()..].starts_with(PADDING_TAG.as_bytes()) {
                self.is_in_padding = true;
                continue;
            }
            let line = &rest[..rest.len().min(MAX_LINE_BYTES)];
            let length = match memchr(b'\n', line) {
                Some(end) if self.take(line[self.marker.len()..end].trim_ascii_end()) => {
                    // The tool's last line need not have ended.
                    if text.last().map_or(self.is_within_line, |it| *it != b'\n') {
                        text.push(b'\n');
                    }
                    rest = &rest[end + 1..];
                    continue;
                }
                None if line.len() < MAX_LINE_BYTES => return self.hold(rest, text),
                _ => self.marker.len(),
            };
            text.extend_from_slice(&rest[..length]);
            rest = &rest[length..];
        }
        let mut starts = rest.len().saturating_sub(self.marker.len())..rest.len();
        let start = starts.find(|it| self.marker.as_bytes().starts_with(&rest[*it..]));
        let (own, undecided) = rest.split_at(start.unwrap_or(rest.len()));
        text.extend_from_slice(own);
        self.hold(undecided, text)
    }

    /// Returns what was held back, unless it is a frame that was cut off.
    pub(crate) fn finish(&mut self) -> Vec<u8> {
        let rest = std::mem::take(&mut self.pending);
        if rest.len() < self.marker.len() {
            rest
        } else {
            Vec::new()
        }
    }

    fn hold(&mut self, undecided: &[u8], text: Vec<u8>) -> Vec<u8> {
        self.pending = undecided.to_vec();
        self.is_within_line = text.last().map_or(self.is_within_line, |it| *it != b'\n');
        text
    }

    /// Returns whether `body`, which follows a marker, is that of a frame.
    fn take(&mut self, body: &[u8]) -> bool {
        let kinds = [
            (FrameKind::Files, &mut self.files, archive::MAX_LOG_BYTES),
            (FrameKind::Report, &mut self.report, report::MAX_BYTES),
        ];
        kinds.into_iter().any(|(kind, payload, limit)| {
            let chunk = body.strip_prefix(kind.tag().as_bytes());
            let chunk = chunk.and_then(|it| BASE64_STANDARD.decode(it).ok());
            let room = limit - payload.len();
            chunk
                .map(|it| payload.extend(it.into_iter().take(room)))
                .is_some()
        })
    }
}
