//! Parses an output while it is written, since the node serves only its newest file afterwards.
//!
//! A followed log goes on into the next file. But a kubelet that has fallen behind skips files, and
//! gives no sign of that. So the first line of each file is noted as well, and the result
//! counts only if it has lines from every file.

use std::time::Duration;

use benchfold_agent::{Collected, ContainerReader};
use benchfold_events::{Output, Parser, Results, Time, Uid};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::rotation::{FirstLine, has_rotated, read_first_line};
use super::split_lines::LineShapes;
use super::throttle::Throttle;
use super::timestamps::{LogExtent, TimestampStripper};
use crate::api::{self, Api, ApiError, ApiResult, ResourceUrl};

/// A container may be silent for as long as it runs.
const IDLE_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);
/// A shorter output is taken to be in no danger of rotation.
const ROTATION_RISK_BYTES: u64 = 1024 * 1024;
const CHECKPOINT_BYTES: u64 = ROTATION_RISK_BYTES / 4;
/// The kubelet's minimum `containerLogMonitorInterval`. It never rotates more often.
const MIN_ROTATION_INTERVAL: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_secs(2);

/// How an output is read, besides by its step's `results`.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    /// The BenchmarkJob, if the container has the agent.
    pub(super) agent: Option<Uid>,
    pub(super) is_kept: bool,
}

impl Reading {
    pub(super) fn reader(self, results: &Results) -> ContainerReader {
        let mut reader = ContainerReader::new(results, self.agent);
        if self.is_kept && results.captures() {
            reader.keep_output(&std::env::temp_dir());
        }
        reader
    }
}

pub(super) struct RunningLog<'a> {
    pub(super) api: &'a Api,
    pub(super) url: ResourceUrl,
    pub(super) results: &'a Results,
    pub(super) reading: Reading,
    pub(super) started: Time,
    pub(super) first_line: FirstLine,
    /// When the first line was received.
    pub(super) since: Instant,
}

/// An output that was rotated, parsed from its first line on.
#[derive(Clone)]
pub(super) struct FollowedOutput {
    pub(super) results: Results,
    pub(super) output: Output,
    pub(super) collected: Collected,
    /// The extent of the last stream that was read.
    pub(super) extent: LogExtent,
    /// When the first line of the last file was written.
    pub(super) last_file: Time,
}

pub(super) enum FollowError {
    /// Following may restart after this long, as nothing is known to have been rotated.
    Pause(Duration),
    /// Part of the log is, or may be, lost.
    Lost,
}

impl From<ApiError> for FollowError {
    fn from(_: ApiError) -> Self {
        Self::Pause(RETRY_DELAY)
    }
}

struct ReadState {
    reader: ContainerReader,
    shapes: LineShapes,
    bytes: u64,
    /// When the line at each multiple of `CHECKPOINT_BYTES` was written.
    checkpoints: Vec<Time>,
    throttle: Throttle,
}

impl RunningLog<'_> {
    /// Follows it from its first line until its container ends.
    pub(super) async fn follow(&self) -> Result<FollowedOutput, FollowError> {
        let mut files = LogFiles {
            starts: vec![self.first_line.written],
            first_lines: Vec::new(),
            seen: Instant::now(),
        };
        let mut state = ReadState {
            reader: self.reading.reader(self.results),
            shapes: LineShapes::default(),
            bytes: 0,
            checkpoints: Vec::new(),
            throttle: Throttle::new(self.since, Instant::now()),
        };
        let mut extent = self.stream(&mut state, &mut files).await?;
        // The connection may have ended before the container.
        if files.first_lines.is_empty() {
            return Err(FollowError::Pause(RETRY_DELAY));
        }
        if has_rotated(&extent, Some(self.started), Some(self.first_line)) {
            return Err(FollowError::Lost);
        }
        // A kubelet that is behind at the container's end stops with the file that it is in.
        if extent.last < files.starts.last().copied() {
            extent = self.stream(&mut state, &mut files).await?;
        }
        // The Go benchmark parser detects a split line itself, and exactly.
        let is_split = self.results.parser != Some(Parser::GoBench)
            && state.shapes.suggests_split_line(&files.first_lines);
        match files.starts[..] {
            [.., last_file] if files.are_covered_by(&state.checkpoints) && !is_split => {
                let (output, collected) = state.reader.finish(true);
                Ok(FollowedOutput {
                    results: self.results.clone(),
                    output,
                    collected,
                    extent,
                    last_file,
                })
            }
            _ => Err(FollowError::Lost),
        }
    }

    /// Reads from the start of the last of the `files` on, and adds those that come meanwhile.
    async fn stream(
        &self,
        state: &mut ReadState,
        files: &mut LogFiles,
    ) -> Result<LogExtent, FollowError> {
        let (start, is_long) = (files.starts.last().copied(), Notify::new());
        let url = self.url.clone().with("follow", true);
        let read = async {
            let mut stream = self.api.stream(&url, IDLE_TIMEOUT).await?;
            let mut lines = TimestampStripper::default();
            while let Some(chunk) = stream.next().await? {
                state.feed(&mut lines, &chunk);
                if lines.first().is_some() && lines.first() != start {
                    return Err(FollowError::Lost);
                }
                if let Some(pause) = state.throttle.pause(Instant::now(), state.bytes) {
                    return Err(FollowError::Pause(pause));
                }
                if state.bytes >= ROTATION_RISK_BYTES {
                    is_long.notify_one();
                }
            }
            Ok(lines.finish()?)
        };
        let watch = async {
            is_long.notified().await;
            // A failed poll is ignored: the next one notices if the gap was too long.
            while files.poll_newest(self.api, &url).await.unwrap_or(true) {
                sleep(POLL_INTERVAL).await;
            }
        };
        let extent = tokio::select! {
            extent = read => extent?,
            () = watch => return Err(FollowError::Lost),
        };
        let last_poll = api::with_timeout(api::REQUEST_TIMEOUT, files.poll_newest(self.api, &url));
        match state.bytes < ROTATION_RISK_BYTES || last_poll.await? {
            true => Ok(extent),
            false => Err(FollowError::Lost),
        }
    }
}

impl ReadState {
    fn feed(&mut self, lines: &mut TimestampStripper, chunk: &[u8]) {
        let text = lines.strip(chunk);
        self.reader.feed(&text);
        self.shapes.feed(&text);
        let before = self.bytes;
        self.bytes += chunk.len() as u64;
        if before / CHECKPOINT_BYTES < self.bytes / CHECKPOINT_BYTES {
            self.checkpoints.extend(lines.last());
        }
    }
}

/// The files that a log has had.
struct LogFiles {
    /// When the first line of each was written.
    starts: Vec<Time>,
    /// The start of the first line of each file after the first.
    first_lines: Vec<Vec<u8>>,
    /// When the last of them was known to be the newest.
    seen: Instant,
}

impl LogFiles {
    /// Records the newest file, once that has a line. Returns false if a file may have been missed.
    async fn poll_newest(&mut self, api: &Api, url: &ResourceUrl) -> ApiResult<bool> {
        let url = url.clone().with("limitBytes", 256);
        let stream = api.stream(&url, IDLE_TIMEOUT).await?;
        let unseen = self.seen.elapsed();
        let Some((start, line)) = read_first_line(stream).await? else {
            return Err(ApiError::unknown("the newest file is empty"));
        };
        self.seen = Instant::now();
        if self.starts.last() == Some(&start) {
            return Ok(true);
        }
        self.starts.push(start);
        self.first_lines.push(line);
        Ok(unseen < MIN_ROTATION_INTERVAL)
    }

    /// Whether each rotated file contains two checkpoints. One is not enough: a file's last lines
    /// can be stamped later than the first of the next.
    fn are_covered_by(&self, checkpoints: &[Time]) -> bool {
        self.starts.windows(2).all(|file| {
            let is_within = |it: &&Time| (file[0]..file[1]).contains(it);
            checkpoints.iter().filter(is_within).count() >= 2
        })
    }
}

#[cfg(test)]
mod tests {
    use benchfold_events::Span;

    use super::*;

    #[test]
    fn a_file_that_the_kubelet_skipped_is_noticed() {
        let at = |millis| Time::UNIX_EPOCH + Span::millis(millis);
        let files = LogFiles {
            starts: [0, 3000, 6000].map(at).into(),
            first_lines: Vec::new(),
            seen: Instant::now(),
        };
        assert!(files.are_covered_by(&[10, 2990, 3010, 3020].map(at)));
        assert!(!files.are_covered_by(&[10, 2990, 3001, 6010, 6020].map(at)));
    }
}
