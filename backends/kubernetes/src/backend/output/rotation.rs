//! Notices that a node has rotated a log. The kubelet then serves only the newest file, and gives
//! no sign of that.
//!
//! So the time of the first line is noted while the container runs, and compared at the end. For
//! the time before we looked there is only inference: an output that flows fast enough to have
//! filled a file by then counts as rotated.

use std::time::Duration;

use benchfold_events::{Span, Time};
use futures::TryFutureExt;
use tokio::time::Instant;

use super::timestamps::{LogExtent, TimestampStripper};
use crate::api::{Api, ApiResult, BodyStream, ResourceUrl};

/// The kubelet's default `containerLogMaxSize`.
pub(super) const LOG_FILE_BYTES: f64 = 10.0 * 1024.0 * 1024.0;
/// Less than this within one second is taken for a final report, from which no rate is inferred.
const BURST_BYTES: u64 = 1024 * 1024;
/// If we waited this long for the first line, the log was empty when we began to follow it.
const MIN_SILENCE: Duration = Duration::from_secs(2);
/// A silent container cannot be told from a dead connection, so we ask anew after this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const MAX_DELAY: Duration = Duration::from_secs(30);
/// Covers the watch's delay, `MIN_SILENCE`, and the rounding down of a container's start time.
const STARTUP_WINDOW: Span = Span::seconds(5);

/// The first line of a log, as it was seen while the container ran.
#[derive(Clone, Copy, Debug)]
pub(super) struct FirstLine {
    pub(super) written: Time,
    /// The log was empty when we began to look.
    awaited: bool,
}

pub(super) fn has_rotated(
    extent: &LogExtent,
    started: Option<Time>,
    seen: Option<FirstLine>,
) -> bool {
    match seen {
        Some(seen) if extent.first != Some(seen.written) => return true,
        Some(seen) if seen.awaited => return false,
        _ => {}
    }
    let (Some(started), Some(first), Some(last)) = (started, extent.first, extent.last) else {
        return false;
    };
    // A start time is rounded down to a whole second.
    let unseen_seconds = (first - started).as_seconds_f64() - 1.0;
    let seen_seconds = (last - first).as_seconds_f64();
    let has_rate = seen_seconds >= 1.0 || extent.bytes >= BURST_BYTES;
    has_rate && extent.bytes as f64 / seen_seconds.max(1.0) * unseen_seconds >= LOG_FILE_BYTES
}

/// Whether this is the first line that the container ever wrote. Before we looked, it may have
/// filled any number of files, unless we waited for the line or it was written right at the start.
pub(super) fn is_first_of_container(line: FirstLine, started: Time) -> bool {
    line.awaited || line.written <= started + STARTUP_WINDOW
}

/// Waits for the first line, and asks again until it gets one.
pub(super) async fn first_line(api: &Api, url: &ResourceUrl) -> FirstLine {
    let url = url.clone().with("follow", true).with("limitBytes", 64);
    let mut delay = Duration::from_millis(250);
    let mut silent_since = Instant::now();
    loop {
        let requested = Instant::now();
        let stream = api.stream(&url, IDLE_TIMEOUT);
        if let Ok(Some((written, _))) = stream.and_then(read_first_line).await {
            let awaited = silent_since.elapsed() >= MIN_SILENCE;
            return FirstLine { written, awaited };
        }
        if requested.elapsed() < IDLE_TIMEOUT {
            tokio::time::sleep(delay).await;
            delay = (delay * 2).min(MAX_DELAY);
            silent_since = Instant::now();
        }
    }
}

/// When a log's first line was written, and its start. It waits while the log is empty.
pub(super) async fn read_first_line(mut stream: BodyStream) -> ApiResult<Option<(Time, Vec<u8>)>> {
    let (mut lines, mut text) = (TimestampStripper::default(), Vec::new());
    while text.is_empty()
        && let Some(chunk) = stream.next().await?
    {
        text = lines.strip(&chunk);
    }
    let end = text.iter().position(|byte| *byte == b'\n');
    text.truncate(end.map_or(usize::MAX, |at| at + 1));
    Ok(lines.first().map(|written| (written, text)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    #[test]
    fn rotation_is_known_from_the_first_line_or_inferred_from_the_pace() {
        let at = |millis| Time::UNIX_EPOCH + Span::millis(millis);
        let seen = |millis, awaited| {
            Some(FirstLine {
                written: at(millis),
                awaited,
            })
        };
        for (case, seen, span, bytes, rotated) in [
            (
                "another first line",
                seen(100, false),
                Some((9000, 9001)),
                20,
                true,
            ),
            ("nothing is left", seen(100, false), None, 0, true),
            (
                "the same first line",
                seen(900, false),
                Some((900, 950)),
                9 * MIB,
                false,
            ),
            (
                "a late report, awaited",
                seen(60_000, true),
                Some((60_000, 60_100)),
                9 * MIB,
                false,
            ),
            (
                "a flood, seen too late",
                seen(30_000, false),
                Some((30_000, 35_000)),
                5 * MIB,
                true,
            ),
            (
                "a flood, unseen",
                None,
                Some((30_000, 30_500)),
                2 * MIB,
                true,
            ),
            (
                "a long trickle, unseen",
                None,
                Some((7_200_000, 7_260_000)),
                MIB / 8,
                true,
            ),
            (
                "a late report, unseen",
                None,
                Some((7_200_000, 7_200_005)),
                MIB / 8,
                false,
            ),
            (
                "chatter from the start, unseen",
                None,
                Some((1500, 60_000)),
                9 * MIB,
                false,
            ),
            ("no output", None, None, 0, false),
        ] {
            let mut extent = LogExtent::default();
            (extent.first, extent.last) = span.map(|(first, last)| (at(first), at(last))).unzip();
            extent.bytes = bytes;
            assert_eq!(has_rotated(&extent, Some(at(0)), seen), rotated, "{case}");
        }
    }
}
