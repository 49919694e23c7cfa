//! A container's output, parsed as it is written. It goes to disk only if it is to be kept.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use benchfold_agent::{Collected, ContainerReader};
use benchfold_events::{Output, Results, Uid};
use benchfold_output::Stream;

use crate::executor;

/// A longer line is passed on in pieces.
const MAX_LINE_BYTES: usize = 256 * 1024;

#[derive(Clone)]
pub(crate) struct Capture(Arc<Mutex<State>>);

struct Writer(Capture, Stream);

enum State {
    Open(Box<Open>),
    Closed(Box<(Output, Collected)>),
}

struct Open {
    reader: ContainerReader,
    /// Each stream's unfinished line. Merging only whole lines keeps a warning out of a result.
    partial: [Vec<u8>; 2],
    /// The latest output, for a read while the container still runs.
    tail: VecDeque<u8>,
}

impl Capture {
    /// `agent` is the BenchmarkJob, if the container has the agent.
    pub(crate) fn new(results: &Results, agent: Option<Uid>) -> Self {
        Self(Arc::new(Mutex::new(State::Open(Box::new(Open {
            reader: ContainerReader::new(results, agent),
            partial: Default::default(),
            tail: VecDeque::new(),
        })))))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn keep_output(&self, folder: &Path) {
        if let State::Open(open) = &mut *self.state() {
            open.reader.keep_output(folder);
        }
    }

    pub(crate) fn collected(&self) -> Collected {
        match &mut *self.state() {
            // Its attempt has ended, so nothing will wait for the rest of these lines.
            State::Open(open) => {
                open.flush();
                open.reader.collected()
            }
            State::Closed(closed) => closed.1.clone(),
        }
    }

    /// The streams that an executor writes to.
    pub(crate) fn output(&self) -> executor::Output {
        executor::Output {
            stdout: Box::new(Writer(self.clone(), Stream::Stdout)),
            stderr: Box::new(Writer(self.clone(), Stream::Stderr)),
        }
    }

    fn write(&self, stream: Stream, bytes: &[u8]) {
        if let State::Open(open) = &mut *self.state() {
            open.write(stream, bytes);
        }
    }

    /// A file that is missing or unreadable counts as an empty message.
    pub(crate) fn read_termination_message(&self, path: &Path) {
        let mut message = Vec::new();
        if let Ok(file) = File::open(path) {
            let mut start = file.take(Output::MAX_TEXT_BYTES as u64);
            start.read_to_end(&mut message).ok();
        }
        if let State::Open(open) = &mut *self.state() {
            open.reader.feed_termination_message(&message, 1);
        }
    }

    /// `complete` means that both streams were read to their ends.
    pub(crate) fn close(&self, complete: bool) {
        let mut state = self.state();
        let closed = match std::mem::replace(&mut *state, State::Closed(Box::default())) {
            State::Closed(closed) => closed,
            State::Open(mut open) => {
                open.flush();
                Box::new(open.reader.finish(complete))
            }
        };
        *state = State::Closed(closed);
    }

    pub(crate) fn read(&self, results: &Results, agent: Option<Uid>) -> Output {
        match &mut *self.state() {
            State::Closed(closed) if results.parser.is_some() => closed.0.clone(),
            State::Closed(closed) => Output {
                metrics: Vec::new(),
                distributions: Vec::new(),
                no_result: None,
                ..closed.0.clone()
            },
            State::Open(open) => {
                let mut reader = ContainerReader::new(results, agent);
                reader.feed(open.tail.make_contiguous());
                let lines = open.partial.iter().filter(|it| !it.is_empty());
                reader.feed(&Vec::from_iter(lines.map(Vec::as_slice)).join(&b'\n'));
                reader.finish(false).0
            }
        }
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(self.1, bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Open {
    /// Passes on the unfinished lines.
    fn flush(&mut self) {
        let [out, err] = std::mem::take(&mut self.partial);
        self.reader.feed_from(Stream::Stdout, &out);
        if !err.is_empty() {
            self.reader.feed(if out.is_empty() { b"" } else { b"\n" });
            self.reader.feed_from(Stream::Stderr, &err);
        }
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) {
        let line = &mut self.partial[stream as usize];
        line.extend_from_slice(bytes);
        let end = match bytes.iter().rev().position(|byte| *byte == b'\n') {
            Some(after_last) => line.len() - after_last,
            None if line.len() > MAX_LINE_BYTES => line.len(),
            None => return,
        };
        self.reader.feed_from(stream, &line[..end]);
        self.tail.extend(&line[..end]);
        line.drain(..end);
        let excess = self.tail.len().saturating_sub(Output::MAX_TEXT_BYTES);
        self.tail.drain(..excess);
    }
}

#[cfg(test)]
mod tests {
    use benchfold_events::Parser;

    use super::*;

    #[test]
    fn a_warning_does_not_split_a_line_of_results() {
        let results = Results {
            parser: Some(Parser::Json),
            ..Results::default()
        };
        let capture = Capture::new(&results, None);
        capture.write(Stream::Stdout, b"{\"qps\": 1");
        capture.write(Stream::Stderr, b"warning\n");
        capture.write(Stream::Stdout, b"2}");
        capture.close(true);
        let output = capture.read(&results, None);
        assert_eq!(output.text, "warning\n{\"qps\": 12}");
        assert_eq!(output.metrics[0].value, 12.0);
    }

    #[test]
    fn a_result_on_standard_output_wins_whatever_comes_later() {
        let results = Results {
            parser: Some(Parser::Json),
            ..Results::default()
        };
        for (out, expected) in [
            ("{\"qps\": 1}", "qps"),
            ("{\"qps\": 1}\n", "qps"),
            ("{\"qps\": 1, \"msg\": \"ok\"}", "qps"),
            ("text", "gc"),
        ] {
            for err in ["{\"gc\": 2}", "{\"gc\": 2}\n"] {
                let capture = Capture::new(&results, None);
                capture.write(Stream::Stdout, out.as_bytes());
                capture.write(Stream::Stderr, err.as_bytes());
                capture.close(true);
                assert_eq!(capture.read(&results, None).metrics[0].name, expected);
            }
        }
    }

    #[test]
    fn a_running_container_shows_its_unfinished_line() {
        let capture = Capture::new(&Results::default(), None);
        capture.write(Stream::Stdout, b"one\nloading...");
        assert_eq!(
            capture.read(&Results::default(), None).text,
            "one\nloading..."
        );
    }
}
