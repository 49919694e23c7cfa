//! Takes a supervisor's reports out of a stream that also has its command's output.

use std::io::{ErrorKind, Read, Write};

use benchfold_agent::supervisor::Report;
use memchr::{memchr, memmem};

/// How much is kept of what a relay wrote before the supervisor was ready. Its end has the error.
const MAX_NOISE_BYTES: usize = 800;
/// A report may quote the command's program and folder, which a pod's size bounds.
const MAX_REPORT_BYTES: usize = 4 << 20;

/// Copies the command's output to `output`, until the last report or the end of the stream. Returns
/// what came before the first report.
pub(super) fn split(
    mut stream: impl Read,
    marker: &[u8],
    mut output: impl Write,
    mut on_report: impl FnMut(Report),
) -> Vec<u8> {
    let (mut pending, mut noise, mut is_ready) = (Vec::new(), Vec::new(), false);
    let (mut buffer, finder) = (vec![0; 64 * 1024], memmem::Finder::new(marker));
    loop {
        let count = match stream.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            read => read.unwrap_or(0),
        };
        pending.extend_from_slice(&buffer[..count]);
        loop {
            let found = finder.find(&pending);
            // The end may be the start of a marker.
            let mut last = pending.len().saturating_sub(marker.len())..pending.len();
            let undecided = || last.find(|it| marker.starts_with(&pending[*it..]));
            let end = found.or_else(undecided).unwrap_or(pending.len());
            let to: &mut dyn Write = if is_ready { &mut output } else { &mut noise };
            to.write_all(&pending[..end]).ok();
            pending.drain(..end);
            noise.drain(..noise.len().saturating_sub(MAX_NOISE_BYTES));
            let Some(end) = found.and_then(|_| memchr(b'\n', &pending)) else {
                break;
            };
            let report = serde_json::from_slice(&pending[marker.len()..end]);
            let is_last = matches!(report, Ok(Report::Done(_)) | Err(_));
            report.into_iter().for_each(&mut on_report);
            if is_last {
                return noise;
            }
            pending.drain(..=end);
            is_ready = true;
        }
        if count == 0 || pending.len() > MAX_REPORT_BYTES {
            return noise;
        }
    }
}

#[cfg(test)]
mod tests {
    use benchfold_agent::supervisor::{Answer, send};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const MARKER: &str = "#mark";

    /// Gives at most so many bytes with each read.
    struct Trickle<'a>(&'a [u8], usize);

    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.read(&mut buffer[..self.1])
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(26),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn output_and_reports_come_apart_however_the_stream_is_cut(
            texts in prop::array::uniform4("(#|#m|#mar|x|\n){0,9}"),
            size in 1..40_usize,
        ) {
            let started = Report::Started(std::time::UNIX_EPOCH, 7);
            let reports = [Report::Ready, started, Report::Done(Answer::Probed(true))];
            let mut stream = Vec::new();
            for (text, report) in texts.iter().zip(&reports) {
                stream.extend(text.bytes());
                send(&mut stream, MARKER, report).unwrap();
            }
            stream.extend(texts[3].bytes());
            let (mut output, mut found) = (Vec::new(), Vec::new());
            let stream = Trickle(&stream, size);
            let noise = split(stream, MARKER.as_bytes(), &mut output, |it| found.push(it));
            prop_assert_eq!(noise, texts[0].as_bytes());
            prop_assert_eq!(output, texts[1..3].concat().into_bytes());
            prop_assert_eq!(found, reports);
        }
    }
}
