//! Parses an output while it is written, since the node serves only its newest file afterwards.
//!
//! A followed log goes on into the next file. But a kubelet that has fallen behind skips files, and
//! gives no sign of that. So the first line of each file is noted as well, and the transcript
//! counts only if it has lines of them all.

use std::time::Duration;

use benchfold_events::{Output, Parser, Results, Time};
use benchfold_output::OutputReader;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::rotation::{FirstLine, has_rotated, head};
use super::split_lines::Openings;
use super::throttle::Throttle;
use super::timestamps::{Extent, Lines};
use crate::api::{self, Address, Api, Fault};

/// A container may be silent for as long as it runs.
const LONGEST_SILENCE: Duration = Duration::from_secs(7 * 24 * 3600);
/// A shorter output is taken to be in no danger of rotation.
const LONG_BYTES: u64 = 1024 * 1024;
const CHECKPOINT_BYTES: u64 = LONG_BYTES / 4;
/// The kubelet's least `containerLogMonitorInterval`. No file is the newest for less.
const SHORTEST_FILE_LIFE: Duration = Duration::from_secs(3);
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_secs(2);

/// The log of a running container.
pub(super) struct Log<'a> {
    pub(super) api: &'a Api,
    pub(super) address: Address,
    pub(super) results: &'a Results,
    pub(super) started: Time,
    pub(super) first_line: FirstLine,
    /// When we got that line.
    pub(super) since: Instant,
}

/// An output that was rotated, parsed from its first line on.
#[derive(Clone)]
pub(super) struct Transcript {
    pub(super) results: Results,
    pub(super) output: Output,
    /// Of the last stream.
    pub(super) extent: Extent,
    /// When the first line of the last file was written.
    pub(super) last_file: Time,
}

/// Why following gave no transcript.
pub(super) enum Stop {
    /// It may be begun again after this long, as nothing is known to have been rotated.
    Pause(Duration),
    /// A part is gone, or may be.
    Lost,
}

impl From<Fault> for Stop {
    fn from(_: Fault) -> Self {
        Self::Pause(RETRY_DELAY)
    }
}

/// What has been read so far.
struct Reading {
    reader: OutputReader,
    openings: Openings,
    bytes: u64,
    /// When the line at each multiple of `CHECKPOINT_BYTES` was written.
    checkpoints: Vec<Time>,
    throttle: Throttle,
}

impl Log<'_> {
    /// Follows it from its first line until its container ends.
    pub(super) async fn follow(&self) -> Result<Transcript, Stop> {
        let mut files = Files {
            starts: vec![self.first_line.written],
            first_lines: Vec::new(),
            seen: Instant::now(),
        };
        let mut reading = Reading {
            reader: OutputReader::new(self.results),
            openings: Openings::default(),
            bytes: 0,
            checkpoints: Vec::new(),
            throttle: Throttle::new(self.since, Instant::now()),
        };
        let mut extent = self.stream(&mut reading, &mut files).await?;
        // The connection may have ended before the container.
        if files.first_lines.is_empty() {
            return Err(Stop::Pause(RETRY_DELAY));
        }
        if has_rotated(&extent, Some(self.started), Some(self.first_line)) {
            return Err(Stop::Lost);
        }
        // A kubelet that is behind at the container's end stops with the file that it is in.
        if extent.last < files.starts.last().copied() {
            extent = self.stream(&mut reading, &mut files).await?;
        }
        // Go's parser can tell for certain whether its numbers have lost their name.
        let is_split = self.results.parser != Some(Parser::GoBench)
            && reading.openings.suggest_a_lost_start(&files.first_lines);
        match files.starts[..] {
            [.., last_file] if files.are_among(&reading.checkpoints) && !is_split => {
                Ok(Transcript {
                    results: self.results.clone(),
                    output: reading.reader.finish(true),
                    extent,
                    last_file,
                })
            }
            _ => Err(Stop::Lost),
        }
    }

    /// Reads from the start of the last of the `files` on, and adds those that come meanwhile.
    async fn stream(&self, reading: &mut Reading, files: &mut Files) -> Result<Extent, Stop> {
        let (start, is_long) = (files.starts.last().copied(), Notify::new());
        let address = self.address.clone().with("follow", true);
        let read = async {
            let mut stream = self.api.stream(&address, LONGEST_SILENCE).await?;
            let mut lines = Lines::default();
            while let Some(piece) = stream.next().await? {
                reading.feed(&mut lines, &piece);
                if lines.first().is_some() && lines.first() != start {
                    return Err(Stop::Lost);
                }
                if let Some(pause) = reading.throttle.pause(Instant::now(), reading.bytes) {
                    return Err(Stop::Pause(pause));
                }
                if reading.bytes >= LONG_BYTES {
                    is_long.notify_one();
                }
            }
            Ok(lines.finish()?)
        };
        let watch = async {
            is_long.notified().await;
            // A look that fails only makes the next one late.
            while files.look(self.api, &address).await.unwrap_or(true) {
                sleep(LOOK_INTERVAL).await;
            }
        };
        let extent = tokio::select! {
            extent = read => extent?,
            () = watch => return Err(Stop::Lost),
        };
        let last_look = api::within(api::PATIENCE, files.look(self.api, &address));
        match reading.bytes < LONG_BYTES || last_look.await? {
            true => Ok(extent),
            false => Err(Stop::Lost),
        }
    }
}

impl Reading {
    fn feed(&mut self, lines: &mut Lines, piece: &[u8]) {
        let text = lines.strip(piece);
        self.reader.feed(&text);
        self.openings.feed(&text);
        let before = self.bytes;
        self.bytes += piece.len() as u64;
        if before / CHECKPOINT_BYTES < self.bytes / CHECKPOINT_BYTES {
            self.checkpoints.extend(lines.last());
        }
    }
}

/// The files that a log has had.
struct Files {
    /// When the first line of each was written.
    starts: Vec<Time>,
    /// How each began that came of a rotation.
    first_lines: Vec<Vec<u8>>,
    /// When the last of them was known to be the newest.
    seen: Instant,
}

impl Files {
    /// Notes the newest file, once that has a line. Says whether none can have been missed.
    async fn look(&mut self, api: &Api, address: &Address) -> Result<bool, Fault> {
        let address = address.clone().with("limitBytes", 256);
        let stream = api.stream(&address, LONGEST_SILENCE).await?;
        let unseen = self.seen.elapsed();
        let Some((start, line)) = head(stream).await? else {
            return Err(Fault::unknown("the newest file is empty"));
        };
        self.seen = Instant::now();
        if self.starts.last() == Some(&start) {
            return Ok(true);
        }
        self.starts.push(start);
        self.first_lines.push(line);
        Ok(unseen < SHORTEST_FILE_LIFE)
    }

    /// Whether each rotated file has some of these lines. One is not enough: a file's last lines
    /// can be stamped later than the first of the next.
    fn are_among(&self, checkpoints: &[Time]) -> bool {
        self.starts.windows(2).all(|file| {
            let within = checkpoints
                .iter()
                .filter(|it| (file[0]..file[1]).contains(it));
            within.count() >= 2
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
        let files = Files {
            starts: [0, 3000, 6000].map(at).into(),
            first_lines: Vec::new(),
            seen: Instant::now(),
        };
        assert!(files.are_among(&[10, 2990, 3010, 3020].map(at)));
        assert!(!files.are_among(&[10, 2990, 3001, 6010, 6020].map(at)));
    }
}
